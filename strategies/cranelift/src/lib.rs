//! The Cranelift back end: LIR is translated to Cranelift's IR, and compiled straight to bytes.
//!
//! This crate is internal to jitlab.

mod cold_calls;
mod compiler;
mod imports;
mod loops;
mod options;
mod translate;

use jitlab_lir::Function;
use jitlab_machine::{CompileError, LirCodeGen, Reach, Relocatable};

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

    fn compile(&mut self, function: &Function, reach: Reach) -> Result<Relocatable, CompileError> {
        self.compiler().compile(function, reach)
    }

    fn own_ir(&mut self, function: &Function, reach: Reach) -> Option<String> {
        self.compile(function, reach).ok()?;
        Some(self.compiler().context.func.display().to_string())
    }
}
