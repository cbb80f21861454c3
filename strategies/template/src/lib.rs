//! The template back end: a piece of machine code for each instruction, in one pass, with all values in the frame.
//!
//! A template does the cases that the profile makes likely, and leaves the rest to the opcode's generic implementation.
//! It never guesses in a way that needs undoing, so no wrong guess makes its code exit.
//!
//! This crate is internal to jitlab.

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
mod templates;

use dynasmrt::VecAssembler;
use jitlab_jit::{Code, CodeGen, CodeMemory, CompileError, Unit};

use crate::emitter::Emitter;

#[derive(Default)]
pub struct Template;

impl CodeGen for Template {
    fn compile(&mut self, unit: &Unit, memory: &mut CodeMemory) -> Result<Code, CompileError> {
        let mut asm = VecAssembler::new(memory.next_address());
        // A callee that a trace goes through gets a real frame, and code of its own that is called directly.
        let mut waiting = vec![(unit.region(), asm.new_dynamic_label())];
        while let Some((region, label)) = waiting.pop() {
            let mut emitter = Emitter::new(unit, region, memory, asm);
            emitter.bind(label);
            emitter.prologue();
            for pc in region.instructions() {
                emitter.instruction(pc);
            }
            waiting.append(&mut emitter.callees);
            asm = emitter.finish();
        }
        memory.install(&asm.finalize().map_err(|error| CompileError::Backend(error.to_string()))?)
    }
}
