//! Returns: releases a frame, real or inlined, in PHP's order.

use jitlab_bytecode::{FunctionFlags, Operand, THIS_SLOT, TypeSet};
use jitlab_hir::{Check, MAY_HOLD_OBJECTS, Op, Refusal, Resume, Site, Terminator, Value};
use jitlab_lir::{IntCondition, IntOp};
use jitlab_vm::Tag;
use jitlab_vm::call::frame::FrameFlags;
use jitlab_vm::code::profile::Event;

use super::CLOSURE_SLOT;
use crate::build::state::operands::A;
use crate::build::state::{Address, Holder, Val};
use crate::build::{Attempt, Builder, require};

impl Builder<'_> {
    pub fn r#return(&mut self) -> Attempt {
        let flags = self.function().flags;
        require(!flags.contains(FunctionFlags::DYNAMIC_VARIABLES), Refusal::DynamicVariables)?;
        require(!flags.contains(FunctionFlags::RETURNS_REF), Refusal::NoFastPath)?;
        let result = self.read(A)?;
        match self.scope().caller {
            Some(call) => self.return_inlined(result, call),
            None => self.return_natively(result),
        }
        Ok(())
    }

    /// Consumes the operand. A variable that is about to be released gives its count to the result, and is named.
    fn take_result(&mut self, result: Val) -> (Val, Option<u32>) {
        let result = self.moved(A, result);
        match result.holder {
            Holder::Slot(slot)
                if self.variable_slots().contains(&slot)
                    && self.holds(slot, result.value)
                    && !self.state[slot].is_borrowed() =>
            {
                (result.held_by(self.take(slot).holder), Some(slot))
            }
            _ => (result, None),
        }
    }

    fn clear_all(&mut self, slots: impl IntoIterator<Item = u32>) {
        for slot in slots {
            self.clear(slot);
        }
    }

    fn return_inlined(&mut self, result: Val, call: Site) {
        let base = self.scope().base;
        let result = if self.hir.sites[call.index()].op.callee_flags().contains(FrameFlags::DISCARDS_RESULT) {
            self.consume_operands();
            self.bare(Tag::Null)
        } else {
            self.take_result(result).0
        };
        self.set(base, result);
        self.clear_all(self.variable_slots());
        self.clear_all([base + THIS_SLOT, base + CLOSURE_SLOT]);
        self.state.truncate(base + 1);
        // Destructors run in the caller, as part of its call.
        let mut scope = self.scopes.pop().expect("the scope is inlined");
        self.settle(Resume::Settle);
        scope.returns.push(self.suspend());
        self.scopes.push(scope);
    }

    fn discards_result(&mut self, flags: Value) -> Value {
        let flag = self.hir.word(FrameFlags::DISCARDS_RESULT.bits() as usize);
        let bit = self.emit(Op::Int(IntOp::And), &[flags, flag]);
        self.compare_with(IntCondition::NotEqual, bit, 0)
    }

    /// Releases the variables, and gives the result with a count of its own, or null if the caller discards it.
    fn release_variables(&mut self, result: Val, flags: Value) -> Val {
        // Only a result that may be the last to hold an object shows when it is released.
        let is_observable =
            result.types.intersects(MAY_HOLD_OBJECTS) && matches!(self.instr().a, Operand::Var(_) | Operand::Temp(_));
        let may_be_discarded = is_observable && self.op().profile.has(Event::DISCARDED);
        if is_observable && !may_be_discarded {
            let is_discarded = self.discards_result(flags);
            self.guard_not(Check::Convention, is_discarded);
        }
        let (result, donor) = self.take_result(result);
        let mut result = self.owned(result);
        let variables = self.variable_slots();
        let turn = donor.unwrap_or(variables.start);
        self.clear_all(variables.start..turn);
        if may_be_discarded {
            self.own_borrowed(Holder::Heap);
            let is_discarded = self.discards_result(flags);
            result = self.compute(Op::ReleaseIf, &[result.value, is_discarded]);
            self.may_be_pending = true;
        }
        self.clear_all(turn..variables.end);
        result
    }

    fn return_natively(&mut self, result: Val) {
        let flags = self.emit(Op::FrameFlags, &[]);
        let is_closure = self.function().flags.contains(FunctionFlags::CLOSURE);
        let result = self.release_variables(result, flags);
        // Extra arguments go before `$this`. Without one they can wait for the test that follows.
        if is_closure || self.function().scope.is_some() {
            self.emit(Op::ReleaseExtras, &[flags]);
        }
        self.clear_all([THIS_SLOT, CLOSURE_SLOT]);
        let may_be_pending = std::mem::take(&mut self.may_be_pending);
        let status = self.emit(Op::Leave { is_closure, may_be_pending }, &[flags]);
        self.store_in(Address::of_slot(0), result, TypeSet::all());
        self.end(Terminator::Return(status));
    }
}
