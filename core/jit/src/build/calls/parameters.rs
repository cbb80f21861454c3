//! Passing arguments, and what a callee does with its optional parameters and its captures.

use jitlab_bytecode::TypeSet;
use jitlab_hir::{Cell, Check, Op, Refusal, Value};
use jitlab_lir::IntCondition;
use jitlab_vm::closure_slots;

use super::CLOSURE_SLOT;
use super::windows::closure_cell;
use crate::build::state::operands::{A, B};
use crate::build::state::{Address, Holder};
use crate::build::{Attempt, Builder, require};

impl Builder<'_> {
    /// Whether the callee of a window takes the current argument by reference.
    fn wants_reference(&mut self, window: u32) -> Value {
        let position = self.instr().x;
        if let Some(callee) = self.state[window].known.callee() {
            return self.hir.bool(callee.takes_by_ref(position));
        }
        let function = self.function_of(window);
        self.emit(Op::TakesReference(position), &[function])
    }

    pub fn jump_if_by_ref(&mut self) -> Attempt {
        require(!self.has(B), Refusal::NamedArgument)?;
        let wants_reference = self.wants_reference(self.required_slot(A)?);
        self.jump_if(wants_reference, |_| {});
        Ok(())
    }

    pub fn send_var(&mut self) -> Attempt {
        let wants_reference = self.wants_reference(self.required_slot(B)?);
        match self.hir.bits(wants_reference) {
            Some(0) => {}
            Some(_) => return self.make_reference(),
            None => {
                require(!self.seen_result().in_reference(), Refusal::SometimesReference)?;
                self.guard_not(Check::Convention, wants_reference);
            }
        }
        self.r#move()
    }

    pub fn jump_if_passed(&mut self) -> Attempt {
        let slot = self.required_slot(A)?;
        let parameter = self.value_in(slot);
        let was_passed = self.has_type(parameter, TypeSet::UNDEF.complement());
        self.jump_if(was_passed, |this| this.learn_of_slot(slot, TypeSet::UNDEF.complement()));
        if self.is_open {
            self.learn_of_slot(slot, TypeSet::UNDEF);
        }
        Ok(())
    }

    pub fn load_capture(&mut self) -> Attempt {
        let slot = self.required_slot(A)?;
        require(self.state[slot].types == TypeSet::UNDEF, Refusal::OperandTypes)?;
        let holder = self.scope().base + CLOSURE_SLOT;
        let closure = if self.is_inlined() { self.value_in(holder).value } else { self.emit(Op::OwnClosure, &[]) };
        let captures = self.load(closure_cell(closure, closure_slots::CAPTURES), TypeSet::ARRAY).value;
        let number = self.hir.int(self.instr().x.into());
        let length = self.emit(Op::RowLength, &[captures]);
        let was_captured = self.compare(IntCondition::Below, number, length);
        self.guard(Check::Present, was_captured);
        let row = self.emit(Op::Row, &[captures]);
        let seen = self.seen_result();
        let types = match (seen.in_reference(), seen.outside_reference()) {
            (true, false) => TypeSet::REF,
            (false, true) => self.expected_result(TypeSet::VARIABLE),
            _ => TypeSet::VARIABLE,
        };
        let value = self.load_expecting(Address::new(Cell::Element(self.instr().x), row), types)?;
        self.set(slot, value.held_by(Holder::Slot(holder)));
        Ok(())
    }
}
