//! The LLVM back end: LIR is translated to LLVM's IR, optimized by a short pipeline, and linked by MCJIT.
//!
//! This crate is internal to jitlab.

mod effects;
mod link;
mod pipeline;
mod translate;

use inkwell::context::Context;
use jitlab_lir::Function;
use jitlab_machine::{Code, CodeMemory, CompileError, LirCodeGen};

use pipeline::Pipeline;

const CPU: &str = "x86-64-v3";
/// The name of the one function in each module.
const ENTRY: &str = "region";
/// The name of the one global. As a plain number, its address would be built again for each store.
const EXIT_BUFFER: &str = "exit_buffer";

#[derive(Default)]
pub struct Llvm {
    pipeline: Option<Pipeline>,
}

impl LirCodeGen for Llvm {
    fn initialize(&mut self) {
        self.pipeline.get_or_insert_with(Pipeline::new);
    }

    fn compile(&mut self, function: &Function, memory: &mut CodeMemory) -> Result<Code, CompileError> {
        let pipeline = self.pipeline.get_or_insert_with(Pipeline::new);
        // A context never frees its constants and metadata, so each compile has its own.
        let context = Context::create();
        let module = pipeline.create_module(&context);
        translate::translate(function, &context, &module).map_err(llvm_error)?;
        if cfg!(debug_assertions) {
            module.verify().map_err(llvm_error)?;
        }
        pipeline.optimize(&module, function.exits.len())?;
        link::link(&module, function.exit_buffer, memory)
    }
}

fn llvm_error(error: impl std::fmt::Display) -> CompileError {
    CompileError::Backend(format!("LLVM: {error}"))
}
