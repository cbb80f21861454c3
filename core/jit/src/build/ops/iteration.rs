//! `foreach` over an array.

use jitlab_bytecode::TypeSet;
use jitlab_hir::{Check, Op, Value};
use jitlab_lir::{IntCondition, IntOp};

use super::arrays::element_at;
use crate::Optimizations;
use crate::build::state::operands::{A, likely};
use crate::build::state::{Holder, Val};
use crate::build::{Attempt, Builder, require};

impl Builder<'_> {
    pub fn iter_init(&mut self) -> Attempt {
        self.require_switch(Optimizations::FOREACH)?;
        let array = self.read_as(A, TypeSet::ARRAY)?;
        let slot = self.result_slot()?;
        let array = self.moved(A, array);
        let start = self.int(0);
        self.set(slot, array);
        self.set(slot + 1, start);
        Ok(())
    }

    /// The array and the position of the iterator in operand `a`.
    fn iterator(&mut self) -> Attempt<(Val, Value)> {
        self.require_switch(Optimizations::FOREACH)?;
        let slot = self.required_slot(A)?;
        require(likely(self.seen(A), self.state[slot].types) == TypeSet::ARRAY, self.unexpected_types())?;
        self.narrow_slot(slot, TypeSet::ARRAY)?;
        Ok((self.value_in(slot), self.value_in(slot + 1).value))
    }

    fn walks_plain_row(&self) -> bool {
        !self.seen(A).hash_table() && self.trusts_profile()
    }

    fn step(&mut self, op: IntOp, position: Value) -> Val {
        let one = self.hir.int(1);
        self.compute(Op::Int(op), &[position, one])
    }

    pub fn iter_next(&mut self) -> Attempt {
        let dst = self.destination()?;
        let (array, mut position) = self.iterator()?;
        let element = if self.walks_plain_row() {
            let is_inside = self.is_in_row(array, position);
            let is_over = self.not(is_inside);
            self.jump_if(is_over, |this| {
                let [length, in_row] = [Op::Length, Op::RowLength].map(|op| this.emit(op, &[array.value]));
                let was_packed = this.compare(IntCondition::BelowOrEqual, length, in_row);
                this.guard(Check::Bounds, was_packed);
            });
            self.packed_element(array, position)
        } else {
            position = self.emit(Op::NextPosition, &[array.value, position]);
            let is_over = self.compare_with(IntCondition::Less, position, 0);
            self.jump_if(is_over, |_| {});
            element_at(self.emit(Op::EntryAt, &[array.value, position]))
        };
        let value = self.read_member(element, false, false)?;
        let next = self.step(IntOp::Add, position);
        self.set(self.required_slot(A)? + 1, next);
        self.finish(dst, value)
    }

    pub fn iter_key(&mut self) -> Attempt {
        let dst = self.destination()?;
        let (array, next) = self.iterator()?;
        let position = self.step(IntOp::Sub, next);
        if self.walks_plain_row() {
            let is_packed = self.is_in_row(array, position.value);
            self.guard(Check::Bounds, is_packed);
            return self.finish(dst, position);
        }
        let key = self.compute(Op::KeyAt, &[array.value, position.value]).held_by(Holder::Heap);
        let key = self.guard_type(key, self.expected_result(key.types))?;
        self.finish(dst, key)
    }
}
