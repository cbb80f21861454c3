//! Sets Cranelift up for x86-64-v3, and takes a function through it.

use cranelift_codegen::Context;
use cranelift_codegen::isa::{self, OwnedTargetIsa};
use cranelift_codegen::settings::{self, Configurable};
use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext};
use jitlab_lir::Function;
use jitlab_machine::{Choice, CompileError, Reach, Relocatable};

use crate::{Allocator, Options, imports, translate};

pub struct Compiler {
    pub isa: OwnedTargetIsa,
    /// These two are kept for their buffers.
    pub context: Context,
    builder_context: FunctionBuilderContext,
}

impl Compiler {
    pub fn new(options: Options) -> Self {
        let allocator = match options.allocator {
            Allocator::Backtracking => "backtracking",
            Allocator::SinglePass => "single_pass",
        };
        let mut shared = settings::builder();
        for (name, value) in [
            ("opt_level", options.level.name()),
            ("regalloc_algorithm", allocator),
            ("enable_verifier", options.verify.name()),
            ("unwind_info", "off"),
        ] {
            shared.set(name, value).expect("Cranelift has this setting");
        }
        let mut target = isa::lookup_by_name("x86_64-unknown-linux-gnu").expect("the x86 back end is built in");
        // Cranelift's preset for this level leaves out AVX.
        for feature in ["x86-64-v3", "has_avx"] {
            target.enable(feature).expect("Cranelift has this feature");
        }
        let isa = target.finish(settings::Flags::new(shared)).expect("the settings agree");
        Self { isa, context: Context::new(), builder_context: FunctionBuilderContext::new() }
    }

    /// Leaves the optimized function in `self.context`.
    pub fn compile(&mut self, function: &Function, reach: Reach) -> Result<Relocatable, CompileError> {
        self.context.clear();
        let mut builder = FunctionBuilder::new(&mut self.context.func, &mut self.builder_context);
        translate::translate(function, &mut builder, reach);
        builder.finalize(self.isa.frontend_config());
        // Only the debug form has the verifier's findings.
        let failure = |error| CompileError::Backend(format!("Cranelift: {error:?}"));
        self.context.compile(&*self.isa, &mut Default::default()).map_err(|error| failure(error.inner))?;
        let code = self.context.compiled_code().expect("the function has just been compiled");
        let relocations = code.buffer.relocs().iter().map(|reloc| imports::relocation(&self.context.func, reloc));
        Ok(Relocatable { bytes: code.code_buffer().to_vec(), relocations: relocations.collect::<Result<_, _>>()? })
    }
}
