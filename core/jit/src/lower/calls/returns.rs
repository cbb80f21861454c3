//! Returns: releases a frame, real or inlined, in PHP's order.

use jitlab_bytecode::{FunctionFlags, Operand, THIS_SLOT, TypeSet};
use jitlab_lir::{IntCondition, IntOp, Terminator, Value, Width};
use jitlab_vm::Tag;
use jitlab_vm::call::frame::{Frame, FrameFlags};
use jitlab_vm::code::profile::Event;
use jitlab_vm::tier::Status;

use super::CLOSURE_SLOT;
use crate::deopt::exit::Resume;
use crate::helpers;
use crate::lower::Lowerer;
use crate::lower::builder::memory;
use crate::lower::state::operands::A;
use crate::lower::state::ownership::MAY_HOLD_OBJECTS;
use crate::lower::state::{Holder, Val};

impl Lowerer<'_> {
    pub fn r#return(&mut self) -> Option<()> {
        if self.function().flags.intersects(FunctionFlags::DYNAMIC_VARIABLES | FunctionFlags::RETURNS_REF) {
            return None;
        }
        let result = self.read(A)?;
        if self.is_inlined() {
            self.return_inlined(result);
        } else {
            self.return_natively(result);
        }
        Some(())
    }

    /// Consumes the operand. A variable that is about to be released gives its count to the result, and is named.
    fn take_result(&mut self, result: Val) -> (Val, Option<u32>) {
        let result = self.moved(A, result);
        let is_same =
            |slot: u32| self.state[slot].words == Some((result.payload, result.tag)) && !self.state[slot].is_borrowed();
        match result.holder {
            Holder::Slot(slot) if self.variable_slots().contains(&slot) && is_same(slot) => {
                (result.held_by(self.take(slot).holder), Some(slot))
            }
            _ => (result, None),
        }
    }

    fn release_header(&mut self, base: u32) {
        self.clear(base + THIS_SLOT);
        self.clear(base + CLOSURE_SLOT);
    }

    fn return_inlined(&mut self, result: Val) {
        let base = self.scope().base;
        let call = self.inlined_calls().pop().expect("the scope is inlined").call;
        let result = if !call.callee_flags().contains(FrameFlags::DISCARDS_RESULT) {
            self.take_result(result).0
        } else {
            self.consume_operands();
            Val::bare(&mut self.b, Tag::Null)
        };
        self.set(base, result);
        self.variable_slots().for_each(|slot| self.clear(slot));
        self.release_header(base);
        self.state.truncate(base + 1);
        // Destructors run in the caller, as part of its call.
        let mut scope = self.scopes.pop().expect("the scope is inlined");
        self.settle(Resume::Settle);
        scope.returns.push(self.suspend());
        self.scopes.push(scope);
    }

    /// Releases the variables, and gives the result with a count of its own, or null if the caller discards it.
    fn release_variables(&mut self, result: Val, flags: Value) -> Val {
        let discards = self.b.with(IntOp::And, flags, FrameFlags::DISCARDS_RESULT.bits());
        let is_wanted = self.b.test(IntCondition::Equal, discards, 0);
        // Only a result that may be the last to hold an object shows when it is released.
        let is_observable =
            result.types.intersects(MAY_HOLD_OBJECTS) && matches!(self.instr().a, Operand::Var(_) | Operand::Temp(_));
        let may_be_discarded = is_observable && self.op().profile.has(Event::DISCARDED);
        if is_observable && !may_be_discarded {
            self.guard(is_wanted);
        }
        let (result, donor) = self.take_result(result);
        let mut result = self.owned(result);
        let variables = self.variable_slots();
        let turn = donor.unwrap_or(variables.start);
        (variables.start..turn).for_each(|slot| self.clear(slot));
        if may_be_discarded {
            self.own_borrowed(Holder::Heap);
            let is_discarded = self.b.not(is_wanted);
            let payload = result.bits(&mut self.b);
            let [tag] = self.b.either(is_discarded, false, [result.tag], |b| {
                b.call(helpers::RELEASE_IN_ORDER, &[payload, result.tag]);
                [b.int(Tag::Null as i64)]
            });
            result = Val { types: result.types | TypeSet::NULL, payload, tag, ..result };
            self.may_be_pending = true;
        }
        (turn..variables.end).for_each(|slot| self.clear(slot));
        result
    }

    fn return_natively(&mut self, result: Val) {
        let frame = self.frame;
        let flags = self.b.load(Width::U32, frame, Frame::FLAGS, memory::FRAME);
        let is_closure = self.function().flags.contains(FunctionFlags::CLOSURE);
        let result = self.release_variables(result, flags);
        // Extra arguments go before `$this`. Without one they can wait for the test that follows.
        if is_closure || self.function().scope.is_some() {
            let extras = self.b.with(IntOp::And, flags, FrameFlags::HAS_EXTRAS.bits());
            let has_extras = self.b.test(IntCondition::NotEqual, extras, 0);
            self.b.rarely(has_extras, |b| {
                b.call(helpers::RELEASE_EXTRAS, &[frame]);
            });
        }
        self.release_header(0);
        self.escape_all();
        let attached = self.b.with(IntOp::And, flags, (FrameFlags::HAS_CLOSURE | FrameFlags::HAS_EXTRAS).bits());
        let (has_attachments, done) =
            (self.b.test(IntCondition::NotEqual, attached, 0), self.b.int(Status::DONE.0 as i64));
        let status_if_pending = |b: &mut crate::lower::Builder| {
            let is_pending = b.pending_flag();
            b.with(IntOp::Mul, is_pending, Status::LEFT.0 as i64)
        };
        let may_be_pending = std::mem::take(&mut self.may_be_pending);
        let [status] = self.b.either(has_attachments, !is_closure, [done], |b| {
            b.call(helpers::RELEASE_ATTACHMENTS, &[frame]);
            [if may_be_pending { done } else { status_if_pending(b) }]
        });
        let status = if may_be_pending { status_if_pending(&mut self.b) } else { status };
        self.cell(0).store(&mut self.b, result, TypeSet::all());
        self.b.end(Terminator::Return(status));
        self.is_open = false;
    }
}
