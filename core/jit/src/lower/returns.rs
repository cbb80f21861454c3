//! Returns: releases a frame, real or inlined, in PHP's order.

use jitlab_bytecode::{FunctionFlags, THIS_SLOT, TypeSet};
use jitlab_lir::{IntCondition, IntOp, Terminator, Width};
use jitlab_vm::frame::Frame;
use jitlab_vm::tier::Status;

use super::builder::memory;
use super::calls::CLOSURE_SLOT;
use super::operands::A;
use super::state::{Holder, Val};
use super::{Lowerer, helpers};
use crate::exit::Resume;

impl Lowerer<'_> {
    pub fn r#return(&mut self) -> Option<()> {
        (!self.function().flags.intersects(FunctionFlags::DYNAMIC_VARIABLES | FunctionFlags::RETURNS_REF))
            .then_some(())?;
        let (base, result) = (self.scope().base, self.read(A)?);
        let result = self.moved(A, result);
        // A variable that is about to be released can give its count to the result.
        let is_same =
            |slot: u32| self.state[slot].words == Some((result.payload, result.tag)) && !self.state[slot].is_borrowed();
        let result = match result.holder {
            Holder::Slot(slot) if self.variable_slots().contains(&slot) && is_same(slot) => {
                result.held_by(self.take(slot).holder)
            }
            _ => result,
        };
        if self.is_inlined() {
            self.return_inlined(base, result)
        } else {
            self.return_natively(result)
        }
        Some(())
    }

    fn release_variables(&mut self) {
        self.variable_slots().for_each(|slot| self.clear(slot));
    }

    fn release_header(&mut self, base: u32) {
        self.clear(base + THIS_SLOT);
        self.clear(base + CLOSURE_SLOT);
    }

    fn return_inlined(&mut self, base: u32, result: Val) {
        self.set(base, result);
        self.release_variables();
        self.release_header(base);
        self.state.truncate(base + 1);
        // Destructors run in the caller, as part of its call.
        let mut scope = self.scopes.pop().expect("the scope is inlined");
        self.settle(Resume::Settle);
        scope.returns.push(self.suspend());
        self.scopes.push(scope);
    }

    fn return_natively(&mut self, result: Val) {
        let result = self.owned(result);
        let flags = self.b.load(Width::U32, self.frame, Frame::FLAGS, memory::FRAME);
        let (is_closure, frame) = (self.function().flags.contains(FunctionFlags::CLOSURE), self.frame);
        self.release_variables();
        // Extra arguments go before `$this`. Without one they can wait for the test that follows.
        if is_closure || self.function().scope.is_some() {
            let extras = self.b.with(IntOp::And, flags, Frame::HAS_EXTRAS);
            let has_extras = self.b.test(IntCondition::NotEqual, extras, 0);
            self.b.rarely(has_extras, |b| {
                b.call(helpers::RELEASE_EXTRAS, &[frame]);
            });
        }
        self.release_header(0);
        self.escape_all();
        let attached = self.b.with(IntOp::And, flags, Frame::HAS_CLOSURE | Frame::HAS_EXTRAS);
        let (has_attachments, done) =
            (self.b.test(IntCondition::NotEqual, attached, 0), self.b.int(Status::DONE.0 as i64));
        let status_if_pending = |b: &mut super::Builder| {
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
