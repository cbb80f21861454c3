//! The stack frame, and calls.
//!
//! From the top: the return address, the callee-saved registers that are used, padding, and the spill slots. There is
//! no frame pointer, and a function that needs none of these has no prologue.

use super::Emitter;
use crate::id::OperandId;
use crate::regalloc::parallel_move;
use crate::regalloc::program::{Allocation, Location, Move, Register, RegisterSet};
use crate::target::x64::instruction::Source;
use crate::target::x64::{CALLEE_SAVED, CALLER_SAVED, Code, FLOATS, INTS, RAX, RSP, SCRATCH, is_float};
use jitlab_lir::Width;
use jitlab_machine::x64::{Alu, Field, Input, Place};
use std::ops::Range;

pub struct Frame {
    saved: RegisterSet,
    /// The words below the saved registers.
    words: usize,
    /// The words below those: the registers that a cold call preserves, or an exit's status.
    pub extra_words: usize,
}

impl Frame {
    pub fn new(code: &Code, allocation: &Allocation) -> Self {
        let saved = allocation.used_registers & CALLEE_SAVED;
        let mut frame = Self { saved, words: allocation.slot_count as usize, extra_words: 0 };
        if code.program.insts.iter().any(|inst| inst.evicts() == CALLER_SAVED) {
            frame.words += frame.padding(0);
        }
        frame
    }

    pub fn slot(&self, slot: u32) -> Place {
        Place::at(RSP, 8 * (self.extra_words as i32 + slot as i32))
    }

    /// The words that would align the stack for a call, after `pushed` more.
    fn padding(&self, pushed: usize) -> usize {
        (1 + self.saved.len() + self.words + pushed) % 2
    }
}

impl Emitter<'_> {
    pub(super) fn prologue(&mut self) {
        self.save(self.frame.saved, self.frame.words);
    }

    pub(super) fn epilogue(&mut self) {
        const RET: u8 = 0xc3;
        self.restore(self.frame.saved, self.frame.words);
        self.asm.bytes(&[RET]);
    }

    pub(super) fn call(&mut self, callee: Source, arguments: Range<u32>) {
        let result = self.code.program.result_of(self.inst).map(|(id, operand)| (self.register(id), operand.hint));
        // Nothing is live in these across a hot call. A cold call saves them itself, so hot code need not avoid them.
        let mut preserved = self.allocation.live_after[self.inst] & CALLER_SAVED;
        result.into_iter().for_each(|(register, _)| preserved.remove(register));
        let words = (preserved & FLOATS).len() + self.frame.padding(preserved.len());
        self.save(preserved, words);
        self.frame.extra_words = (preserved & INTS).len() + words;

        self.pass_and_call(callee, arguments);
        if let Some((to, Some(returned))) = result {
            self.asm.load(to, Place::Register(returned));
        }

        self.frame.extra_words = 0;
        self.restore(preserved, words);
    }

    fn pass_and_call(&mut self, callee: Source, arguments: Range<u32>) {
        let mut moves = std::mem::take(&mut self.arguments);
        let pass = |argument: OperandId| {
            let register = self.code.program.operands[argument].hint.expect("an argument has its register");
            Move { to: Location::Register(register), from: self.location(argument) }
        };
        moves.extend(arguments.map(OperandId).map(pass));
        let (mut pointer, displacement) = match callee {
            Source::Memory(address) => (self.location(address.base), Some(address.displacement)),
            Source::Operand(operand) => (self.location(operand), None),
            Source::Immediate(address) => (Location::Constant(address.into()), None),
        };
        if moves.iter().any(|step| step.to == pointer && step.from != pointer) {
            let from = std::mem::replace(&mut pointer, Location::Register(RAX));
            moves.push(Move { to: pointer, from });
        }
        parallel_move::sequence(&mut moves, SCRATCH, |step| self.emit_move(step));
        self.arguments = moves;
        let target = match (pointer, displacement) {
            (Location::Register(base), Some(displacement)) => Place::at(base, displacement),
            (Location::Constant(address), _) if self.asm.call_near(address) => return,
            _ => self.place_of(pointer),
        };
        self.asm.op(Width::U32, &[0xff], Field::Digit(2), target);
    }

    /// Pushes the integer `registers`, and then reserves `words`, in the first of which it stores the others.
    fn save(&mut self, registers: RegisterSet, words: usize) {
        registers.iter().filter(|&register| !is_float(register)).for_each(|register| self.asm.push(register));
        self.move_stack(Alu::Sub, words);
        for (register, place) in float_homes(registers) {
            self.asm.store(Width::F64, place, Input::Place(Place::Register(register)));
        }
    }

    fn restore(&mut self, registers: RegisterSet, words: usize) {
        float_homes(registers).for_each(|(register, place)| self.asm.load(register, place));
        self.move_stack(Alu::Add, words);
        (registers & INTS).descending().for_each(|register| self.asm.pop(register));
    }

    fn move_stack(&mut self, op: Alu, words: usize) {
        match (op, words) {
            (_, 0) => {}
            (Alu::Sub, 1) => self.asm.push(RAX),
            (_, 1) => self.asm.pop(SCRATCH),
            _ => self.asm.alu(op, Width::I64, Place::Register(RSP), Input::Immediate(8 * words as i32)),
        }
    }
}

fn float_homes(registers: RegisterSet) -> impl Iterator<Item = (Register, Place)> {
    (registers & FLOATS).iter().zip((0..).map(|word| Place::at(RSP, 8 * word)))
}
