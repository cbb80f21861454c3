//! The LLVM back end: LIR is translated to LLVM's IR, optimized, compiled to an object file, and linked.
//!
//! This crate is internal to jitlab.

mod cold_calls;
mod constructors;
mod effects;
mod link;
mod options;
mod pipeline;
mod translate;

use jitlab_lir::Function;
use jitlab_machine::{CompileError, LirCodeGen, Reach, Relocatable};

pub use options::{Level, Options};
use pipeline::Pipeline;

const CPU: &str = "x86-64-v3";
/// The name of the one function in each module.
const ENTRY: &str = "region";

#[derive(Default)]
pub struct Llvm {
    options: Options,
    pipeline: Option<Pipeline>,
}

impl Llvm {
    pub fn new(options: Options) -> Self {
        Self { options, pipeline: None }
    }

    fn pipeline(&mut self) -> &Pipeline {
        constructors::run_once();
        self.pipeline.get_or_insert_with(|| Pipeline::new(self.options))
    }
}

impl LirCodeGen for Llvm {
    fn initialize(&mut self) {
        self.pipeline();
    }

    fn compile(&mut self, function: &Function, reach: Reach) -> Result<Relocatable, CompileError> {
        self.pipeline().compile(function, reach)
    }

    fn own_ir(&mut self, function: &Function, _: Reach) -> Option<String> {
        let (pipeline, context) = (self.pipeline(), inkwell::context::Context::create());
        let module = pipeline.optimized_module(function, &context).ok()?;
        Some(module.print_to_string().to_string())
    }
}

fn llvm_error(error: impl std::fmt::Display) -> CompileError {
    CompileError::Backend(format!("LLVM: {error}"))
}
