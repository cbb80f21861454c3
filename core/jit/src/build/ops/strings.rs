//! Building and writing strings: concatenation, appending in place, and `echo`.

use jitlab_bytecode::TypeSet;
use jitlab_hir::{Op, Routine};

use crate::Optimizations;
use crate::build::state::operands::{A, B, Target};
use crate::build::state::{Holder, Val};
use crate::build::{Attempt, Builder};

impl Builder<'_> {
    pub fn read_text(&mut self, index: usize) -> Attempt<Val> {
        self.read_as(index, TypeSet::STRING).or_else(|_| self.read_as(index, TypeSet::INT))
    }

    pub fn concat(&mut self) -> Attempt {
        self.require_switch(Optimizations::STRINGS)?;
        let dst = self.destination()?;
        let tail = self.read_text(B)?;
        if self.instr().dst == self.instr().a && !self.is_temp(A) {
            self.require_expected(A, TypeSet::STRING)?;
            self.append_to(dst, tail)?;
            self.consume_operands();
            return Ok(());
        }
        let head = self.read_text(A)?;
        let head = if head.is(TypeSet::INT) {
            self.compute(Op::Runtime(Routine::IntToString), &[head.value])
        } else {
            self.moved(A, head)
        };
        let text = if head.holder == Holder::Itself || tail.is(TypeSet::INT) {
            let head = self.owned(head);
            self.compute(Op::Runtime(Routine::Push), &[head.value, tail.value])
        } else {
            let spare = self.hir.word(self.op().x as usize);
            self.compute(Op::Runtime(Routine::Concat), &[head.value, tail.value, spare])
        };
        self.finish(dst, text)
    }

    pub fn echo(&mut self) -> Attempt {
        self.require_switch(Optimizations::STRINGS)?;
        let text = self.read_as(A, TypeSet::STRING)?;
        self.emit_checked(Op::Runtime(Routine::Echo), &[text.value]);
        // A write that fails ends the script.
        self.may_be_pending = true;
        self.consume_operands();
        Ok(())
    }

    /// Gives the new string, which the target holds.
    pub fn append_to(&mut self, target: Target, tail: Val) -> Attempt<Val> {
        let head = self.contents(target, TypeSet::STRING)?;
        self.prepare_to_change(target);
        let text = self.compute(Op::Runtime(Routine::Push), &[head.value, tail.value]);
        self.replace_in_place(target, text);
        Ok(text.held_by(Holder::Heap))
    }
}
