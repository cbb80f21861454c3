//! Back ends of your own, which turn [LIR](lir) into x86-64 machine code and need know no PHP.
//!
//! Register one with [`Jitlab::backend`](crate::Jitlab::backend), and name it in `--backend`.

use std::ops::Range;

use jitlab_machine::{CompileError, LirCodeGen, Reach, Relocatable, conformance};

/// What a back end reads. `docs/lir.md` describes it.
pub mod lir {
    pub use jitlab_lir::{
        AliasClass, AliasSet, Block, BlockData, Call, Callee, CheckedOp, Edge, Exit, ExitData, FloatCondition, FloatOp,
        Function, Inst, IntCondition, IntOp, Memory, Op, Terminator, Type, UnaryOp, Value, Width,
    };
}

/// A code generator.
pub trait Backend {
    /// Gives code that starts at its first byte and can run at any address that is a multiple of 32.
    ///
    /// After an error the region stays interpreted, and the message is shown.
    fn compile(&mut self, function: &lir::Function) -> Result<Vec<u8>, String>;
}

/// Runs the tests that jitlab's own back ends pass: written cases, and a generated function for each seed.
///
/// # Panics
/// At the first function whose code does not do what LIR says, which it prints.
pub fn check_conformance(backend: impl Backend, seeds: Range<u64>) {
    let backend = &mut Adapter(backend);
    conformance::check_text_cases(backend);
    conformance::check_many_exits(backend);
    conformance::check_generated(backend, seeds);
}

/// Shows a [`Backend`] to the JIT.
pub(crate) struct Adapter<B>(pub(crate) B);

impl<B: Backend> LirCodeGen for Adapter<B> {
    fn compile(&mut self, function: &lir::Function, _: Reach) -> Result<Relocatable, CompileError> {
        self.0.compile(function).map(Relocatable::from).map_err(CompileError::Backend)
    }
}
