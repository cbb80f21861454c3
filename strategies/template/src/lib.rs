//! The template back end: a piece of machine code for each instruction, in one pass, with all values in the frame.
//!
//! A template does the cases that the profile makes likely, and leaves the rest to the opcode's generic implementation.
//! It never guesses in a way that needs undoing, so its code exits only where the region ends.

/// Appends instructions to an [`Emitter`].
macro_rules! emit {
    ($emitter:ident $($instructions:tt)*) => {{
        #[allow(unused_imports, reason = "only some instructions name a label")]
        use dynasmrt::{DynasmApi, DynasmLabelApi};
        dynasmrt::dynasm!($emitter.asm; .arch x64 $($instructions)*)
    }};
}

mod emitter;
mod operands;
mod ownership;
mod routines;
mod templates;

use jitlab_jit::{Code, CodeGen, CodeMemory, CompileError, Unit};

use crate::emitter::Emitter;

#[derive(Default)]
pub struct Template;

impl CodeGen for Template {
    fn compile(&mut self, unit: &Unit, memory: &mut CodeMemory) -> Result<Code, CompileError> {
        let mut emitter = Emitter::new(unit, memory);
        emitter.prologue();
        for pc in unit.region().instructions() {
            emitter.instruction(pc);
        }
        let bytes = emitter.finish(unit)?;
        memory.install(&bytes)
    }
}
