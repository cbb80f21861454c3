//! Making and binding references: by-reference arguments, `global` and `static`.

use jitlab_bytecode::{Opcode, Operand, TypeSet, VariableScope};
use jitlab_lir::IntCondition;
use jitlab_vm::Tag;

use crate::helpers;
use crate::lower::Lowerer;
use crate::lower::state::operands::{A, B};
use crate::lower::state::{Cell, Holder, Known, Val};

impl Lowerer<'_> {
    /// Hands on the reference that a variable or a place is, having made it one if need be.
    pub fn make_reference(&mut self) -> Option<()> {
        let (dst, slot, seen) = (self.destination()?, self.input_slot(A)?, self.seen(A));
        if self.is_temp(A) {
            (self.state[slot].known == Known::HeapPlace).then_some(())?;
            let cell = Cell::on_heap(self.value_in(slot).payload, 0);
            let reference = self.reference_in(cell);
            return self.finish(dst, reference.held_by(Holder::Heap));
        }
        if self.state[slot].types == TypeSet::REF || (seen.in_reference() && !seen.outside_reference()) {
            self.narrow_slot(slot, TypeSet::REF)?;
        } else {
            // The value moves into the reference, so what borrows it from the variable must stop.
            self.isolate(slot);
            self.store(slot);
            let reference = self.reference_in(self.cell(slot));
            self.set(slot, reference);
        }
        let reference = self.borrow(slot);
        self.finish(dst, reference)
    }

    fn reference_in(&mut self, cell: Cell) -> Val {
        let (tag, address) = (cell.load_tag(&mut self.b), self.address_of(cell));
        let is_plain = self.b.test(IntCondition::NotEqual, tag, Tag::Ref as i64);
        let payload = self.b.choose(
            is_plain,
            false,
            |b| b.call(helpers::MAKE_REFERENCE, &[address]),
            |b| cell.load(b, tag, TypeSet::REF, Holder::Itself).payload,
        );
        // The collector may have become due.
        self.may_be_pending = true;
        Val::new(&mut self.b, Tag::Ref, payload)
    }

    pub fn bind_reference(&mut self) -> Option<()> {
        let (variable, source) = (self.input_slot(A)?, self.input_slot(B)?);
        let is_likely = self.state[source].types == TypeSet::REF || !self.seen(B).outside_reference();
        (matches!(self.instr().a, Operand::Var(_)) && is_likely).then_some(())?;
        self.narrow_slot(source, TypeSet::REF)?;
        let reference = self.take(source);
        self.overwrite(variable, reference);
        Some(())
    }

    pub fn bind_static(&mut self) -> Option<()> {
        let (variable, slot) = (self.input_slot(A)?, self.function().static_slot(self.instr().x)?);
        let reference = self.load_settled(slot);
        let reference = self.guard_type(reference, TypeSet::REF)?;
        self.overwrite(variable, reference);
        let always = self.b.bool(true);
        self.jump_if(always, |_| {});
        Some(())
    }

    /// A global with a literal name. Top-level code may have it in a register, so it is left to the generic path there.
    pub fn global(&mut self) -> Option<()> {
        let is_global = VariableScope::decode(self.instr().x) == VariableScope::Global;
        (is_global && self.dynamic_variables().is_empty() && !self.is_wary()).then_some(())?;
        let (dst, name) = (self.destination()?, self.op().literal(A)?.as_str()?);
        let name = self.b.address(name.address());
        let cell = Cell::on_heap(self.b.call(helpers::FIND_GLOBAL, &[self.vm_pointer, name]), 0);
        let tag = cell.load_tag(&mut self.b);
        self.guard_that(IntCondition::NotEqual, tag, Tag::Undef as i64);
        if self.instr().op == Opcode::VariablePlace {
            return self.finish_with_place(dst, cell);
        }
        let cell = self.through_reference(cell);
        let value = self.load_expecting(cell, self.expected_result(TypeSet::MIXED))?;
        self.finish(dst, value)
    }
}
