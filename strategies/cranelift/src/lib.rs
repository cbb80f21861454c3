//! The Cranelift back end: LIR is translated to Cranelift's IR, and `cranelift-jit` links the result in code memory.
//!
//! This crate is internal to jitlab.

mod cold_calls;
mod loops;
mod module;
mod translate;

use cranelift_codegen::Context;
use cranelift_codegen::isa::{self, OwnedTargetIsa};
use cranelift_codegen::settings::{self, Configurable};
use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext};
use jitlab_lir::Function;
use jitlab_machine::{Code, CodeMemory, CompileError, LirCodeGen};

#[derive(Default)]
pub struct Cranelift {
    compiler: Option<Compiler>,
}

struct Compiler {
    isa: OwnedTargetIsa,
    /// These two are kept for their buffers.
    context: Context,
    builder_context: FunctionBuilderContext,
}

impl Compiler {
    fn new() -> Self {
        let mut shared = settings::builder();
        let verify = if cfg!(debug_assertions) { "true" } else { "false" };
        for (name, value) in [("opt_level", "speed"), ("enable_verifier", verify), ("unwind_info", "false")] {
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
}

impl LirCodeGen for Cranelift {
    fn initialize(&mut self) {
        self.compiler.get_or_insert_with(Compiler::new);
    }

    fn compile(&mut self, function: &Function, memory: &mut CodeMemory) -> Result<Code, CompileError> {
        let Compiler { isa, context, builder_context } = self.compiler.get_or_insert_with(Compiler::new);
        let mut module = module::Module::new(isa.clone(), memory);
        context.clear();
        let mut builder = FunctionBuilder::new(&mut context.func, builder_context);
        translate::translate(function, &mut builder, &mut module);
        builder.finalize(isa.frontend_config());
        module.link(context)
    }
}
