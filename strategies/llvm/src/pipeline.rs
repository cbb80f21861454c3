//! Sets LLVM up, and chooses its passes.
//!
//! LIR is SSA already and has nothing to inline, and its guards defeat the vectorizers, so the short pipeline
//! leaves out most of `-O2`.

use std::ffi::CStr;
use std::sync::Once;

use inkwell::OptimizationLevel;
use inkwell::context::Context;
use inkwell::llvm_sys::support::LLVMParseCommandLineOptions;
use inkwell::module::Module;
use inkwell::passes::PassBuilderOptions;
use inkwell::targets::{CodeModel, FileType, InitializationConfig, RelocMode, Target, TargetMachine, TargetTriple};
use jitlab_lir::Function;
use jitlab_machine::{Choice, CompileError, Reach, Relocatable};

use crate::{CPU, ENTRY, Level, Options, link, llvm_error, translate};

const SIMPLIFY: &str = "early-cse<memssa>,simplifycfg,instcombine<no-verify-fixpoint>,jump-threading";
const LOOPS: &str = "loop-mssa(loop-rotate,licm)";
const REDUNDANCY: &str = "gvn,correlated-propagation,dse,instcombine<no-verify-fixpoint>,adce,simplifycfg";

/// Loop passes need loop-closed SSA, whose cost is the product of a loop's exits and the values that leave it.
const MOST_EXITS_FOR_LOOP_PASSES: usize = 200;

/// The passes of the code generator can be chosen only as on a command line.
const CODE_GENERATOR_OPTIONS: [&CStr; 3] = [
    c"jitlab",
    // Exits keep the original counters alive, so strength reduction adds to them instead of replacing them.
    c"-disable-lsr",
    // It is slow on functions with many blocks, and spends registers on addresses that only cold code uses.
    c"-disable-constant-hoisting",
];

pub struct Pipeline {
    options: Options,
    machine: TargetMachine,
}

impl Pipeline {
    pub fn new(options: Options) -> Self {
        static PROCESS_WIDE: Once = Once::new();
        PROCESS_WIDE.call_once(|| {
            Target::initialize_x86(&InitializationConfig::default());
            let options = CODE_GENERATOR_OPTIONS.map(CStr::as_ptr);
            // SAFETY: these are C strings, and no compile can be reading the options yet.
            unsafe { LLVMParseCommandLineOptions(options.len() as i32, options.as_ptr(), c"".as_ptr()) };
        });
        let triple = TargetTriple::create("x86_64-unknown-linux-gnu");
        let machine = Target::from_triple(&triple)
            .expect("the x86 target is built in")
            .create_target_machine(&triple, CPU, "", effort(options.level), RelocMode::PIC, CodeModel::Small)
            .expect("LLVM knows this processor");
        Self { options, machine }
    }

    pub fn compile(&self, function: &Function, reach: Reach) -> Result<Relocatable, CompileError> {
        // A context never frees its constants and metadata, so each compile has its own.
        let context = Context::create();
        let module = self.optimized_module(function, &context)?;
        let object = self.machine.write_to_memory_buffer(&module, FileType::Object).map_err(llvm_error)?;
        link::link(object.as_slice(), reach)
    }

    pub fn optimized_module<'ctx>(
        &self,
        function: &Function,
        context: &'ctx Context,
    ) -> Result<Module<'ctx>, CompileError> {
        let module = context.create_module(ENTRY);
        module.set_triple(&self.machine.get_triple());
        module.set_data_layout(&self.machine.get_target_data().get_data_layout());
        translate::translate(function, context, &module).map_err(llvm_error)?;
        if self.options.verify {
            module.verify().map_err(llvm_error)?;
        }
        module.run_passes(&self.passes(function), &self.machine, PassBuilderOptions::create()).map_err(llvm_error)?;
        Ok(module)
    }

    fn passes(&self, function: &Function) -> String {
        match self.options.level {
            Level::Short if function.exits.len() > MOST_EXITS_FOR_LOOP_PASSES => {
                format!("function({SIMPLIFY},{REDUNDANCY})")
            }
            Level::Short => format!("function({SIMPLIFY},{LOOPS},{REDUNDANCY})"),
            level => format!("default<{}>", level.name()),
        }
    }
}

/// How hard the code generator tries.
fn effort(level: Level) -> OptimizationLevel {
    match level {
        Level::O0 => OptimizationLevel::None,
        Level::O1 => OptimizationLevel::Less,
        Level::O2 | Level::Short => OptimizationLevel::Default,
        Level::O3 => OptimizationLevel::Aggressive,
    }
}
