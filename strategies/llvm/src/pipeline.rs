//! Sets LLVM up, and chooses its passes.
//!
//! LIR is SSA already and has nothing to inline, and its guards defeat the vectorizers, so most of `-O2` is left out.

use std::ffi::CStr;
use std::sync::Once;

use inkwell::OptimizationLevel;
use inkwell::context::Context;
use inkwell::llvm_sys::support::LLVMParseCommandLineOptions;
use inkwell::module::Module;
use inkwell::passes::PassBuilderOptions;
use inkwell::targets::{CodeModel, InitializationConfig, RelocMode, Target, TargetMachine, TargetTriple};
use jitlab_machine::CompileError;

use crate::{CPU, ENTRY, llvm_error};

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
    /// Gives the optimizer its costs. MCJIT makes a machine of its own.
    machine: TargetMachine,
}

impl Pipeline {
    pub fn new() -> Self {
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
            .create_target_machine(&triple, CPU, "", OptimizationLevel::Default, RelocMode::Static, CodeModel::Large)
            .expect("LLVM knows this processor");
        Self { machine }
    }

    pub fn create_module<'ctx>(&self, context: &'ctx Context) -> Module<'ctx> {
        let module = context.create_module(ENTRY);
        module.set_triple(&self.machine.get_triple());
        module.set_data_layout(&self.machine.get_target_data().get_data_layout());
        module
    }

    pub fn optimize(&self, module: &Module, exits: usize) -> Result<(), CompileError> {
        let stages: &[&str] =
            if exits <= MOST_EXITS_FOR_LOOP_PASSES { &[SIMPLIFY, LOOPS, REDUNDANCY] } else { &[SIMPLIFY, REDUNDANCY] };
        let passes = format!("function({})", stages.join(","));
        module.run_passes(&passes, &self.machine, PassBuilderOptions::create()).map_err(llvm_error)
    }
}
