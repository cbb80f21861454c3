//! The Cranelift back end: LIR is translated to Cranelift's IR, and `cranelift-jit` links the result in code memory.
//!
//! This crate is internal to jitlab.

mod cold_calls;
mod compiler;
mod loops;
mod module;
mod options;
mod translate;

use jitlab_lir::Function;
use jitlab_machine::{Code, CodeMemory, CompileError, LirCodeGen};

use compiler::Compiler;
pub use options::{Allocator, Level, Options};

#[derive(Default)]
pub struct Cranelift {
    options: Options,
    compiler: Option<Compiler>,
}

impl Cranelift {
    pub fn new(options: Options) -> Self {
        Self { options, compiler: None }
    }

    fn compiler(&mut self) -> &mut Compiler {
        self.compiler.get_or_insert_with(|| Compiler::new(self.options))
    }
}

impl LirCodeGen for Cranelift {
    fn initialize(&mut self) {
        self.compiler();
    }

    fn compile(&mut self, function: &Function, memory: &mut CodeMemory) -> Result<Code, CompileError> {
        self.compiler().compile(function, memory)
    }

    fn own_ir(&mut self, _: &Function) -> Option<String> {
        Some(self.compiler().context.func.display().to_string())
    }
}
