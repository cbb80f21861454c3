//! Makes a step through nested `yield from`s cost the same at any depth.
//!
//! A generator that only its delegator holds cannot be woken by anyone else. A *chain* is a run of those below a
//! generator, its *head*, each of which has itself delegated. The head remembers the chain's *end*, and wakes that
//! directly. Their frames stay linked in the meantime, so a backtrace still shows them all.

use std::cell::Cell;
use std::ptr::null_mut;

use jitlab_runtime::{ObjectFlags, Value};

use super::{Generator, Source, State, Wake};
use crate::errors::throwable::Unwinding;
use crate::{Result, Vm};

/// Whatever may free a generator of a chain, or wake it out of turn, dissolves the chain first.
#[derive(Default)]
pub(super) struct Link {
    /// In a head that has a chain.
    end: Cell<Option<*const Generator>>,
    /// In a generator that is in one.
    delegator: Cell<Option<*const Generator>>,
}

impl Generator {
    /// Itself, if it has no chain.
    #[inline]
    pub(super) fn end_of_chain(&self) -> &Self {
        // SAFETY: the head holds each generator of its chain, through their sources.
        self.link.end.get().map_or(self, |end| unsafe { &*end })
    }

    fn delegator(&self) -> Option<&Self> {
        // SAFETY: the link is cleared before the delegator is dropped.
        self.link.delegator.get().map(|delegator| unsafe { &*delegator })
    }

    /// What it draws on, if that may join a chain.
    fn private_delegator_below(&self) -> Option<&Self> {
        let values = self.values.borrow();
        let Some(Source::Generator(object)) = &values.source else { return None };
        let inner =
            Self::of(object).filter(|_| object.ref_count() == 1 && !object.has_flag(ObjectFlags::WEAKLY_HELD))?;
        let delegates = matches!(inner.values.borrow().source, Some(Source::Generator(_)));
        // SAFETY: the source holds it.
        (delegates && inner.state.get() == State::Suspended).then(|| unsafe { &*std::ptr::from_ref(inner) })
    }

    fn set_caller(&self, caller: Option<&Self>) {
        // SAFETY: the buffer is as long as a frame, whether or not it holds one now.
        unsafe { (*self.saved_frame()).caller = caller.map_or(null_mut(), Self::saved_frame) };
    }

    fn lengthen_chain(&self) {
        while let Some(inner) = self.end_of_chain().private_delegator_below() {
            let end = self.end_of_chain();
            end.set_caller(end.delegator());
            inner.link.delegator.set(Some(end));
            // It may have had a chain of its own, whose links are made again in turn.
            inner.dissolve_own_chain();
            self.link.end.set(Some(inner));
        }
    }

    /// Takes the last generator out.
    fn shorten_chain(&self) {
        let end = self.end_of_chain();
        let delegator = end.link.delegator.take();
        end.set_caller(None);
        self.link.end.set(delegator.filter(|&delegator| !std::ptr::eq(delegator, self)));
    }

    fn dissolve_own_chain(&self) {
        while self.link.end.get().is_some() {
            self.shorten_chain();
        }
    }

    /// That which it heads, or is in.
    #[inline]
    pub(super) fn dissolve_chain(&self) {
        let head = std::iter::successors(Some(self), |generator| generator.delegator()).last();
        head.unwrap_or(self).dissolve_own_chain();
    }
}

impl Vm {
    /// Wakes a generator that draws on something.
    #[inline(never)]
    pub(super) fn wake_chain(&mut self, head: &Generator, wake: Wake) -> Result<()> {
        self.settle()?;
        if head.state.get() != State::Suspended {
            return self.resume(head, wake);
        }
        if head.delegator().is_some() || !matches!(wake, Wake::Send(_) | Wake::Throw(Unwinding::Exception(_))) {
            head.dissolve_chain();
            return self.resume(head, wake);
        }
        head.lengthen_chain();
        if head.link.end.get().is_none() {
            return self.resume(head, wake);
        }
        head.past_first_yield.set(true);
        head.state.set(State::Delegating);
        let top = self.stack_top().max(self.reserved);
        let (caller, reserved) = (self.frame, std::mem::replace(&mut self.reserved, top));
        // SAFETY: the frame is saved, and stays so while it is delegating.
        unsafe { (*head.saved_frame()).caller = caller };
        let outcome = self.wake_ends(head, wake);
        (self.frame, self.reserved) = (caller, reserved);
        head.set_caller(None);
        head.state.set(State::Suspended);
        outcome?.map_or(Ok(()), |wake| self.resume(head, wake))
    }

    /// Wakes the end of the chain, and after each one that finishes, the one before. If all do, it gives what the head
    /// is to be woken with.
    fn wake_ends(&mut self, head: &Generator, mut wake: Wake) -> Result<Option<Wake>> {
        while let Some(delegator) = head.end_of_chain().delegator() {
            let end = head.end_of_chain();
            self.frame = delegator.saved_frame();
            end.set_caller(None);
            let outcome = self.resume(end, wake);
            if !end.is_finished() {
                return outcome.map(|()| None);
            }
            head.shorten_chain();
            wake = match outcome {
                Ok(()) => Wake::Send(Value::NULL),
                Err(_) => Wake::Throw(self.unwinding.take().expect("the generator has thrown")),
            };
        }
        Ok(Some(wake))
    }
}
