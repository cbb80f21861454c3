//! The template back end: a piece of machine code for each instruction, in one pass, with all values in the frame.
//!
//! A template does the cases that the profile makes likely, and leaves the rest to the opcode's generic implementation.
//! It never guesses in a way that needs undoing, so no wrong guess makes its code exit.
//!
//! This crate is internal to jitlab.

#![forbid(unsafe_code)]

mod emitter;
mod masm;
mod operands;
mod ownership;
mod templates;

use jitlab_jit::{CodeGen, CompileError, Relocatable, Unit};

use crate::emitter::Emitter;
use crate::masm::MacroAssembler;

#[derive(Default)]
pub struct Template;

impl CodeGen for Template {
    fn compile(&mut self, unit: &Unit) -> Result<Relocatable, CompileError> {
        let mut asm = MacroAssembler::new(unit);
        // A callee that a trace goes through gets a real frame, and code of its own that is called directly.
        let mut waiting = vec![(unit.region(), asm.label())];
        while let Some((region, label)) = waiting.pop() {
            asm.bind(label);
            let mut emitter = Emitter::new(unit, region, asm);
            emitter.prologue();
            for pc in region.instructions() {
                emitter.instruction(pc);
            }
            waiting.append(&mut emitter.callees);
            asm = emitter.finish();
        }
        asm.finish()
    }
}
