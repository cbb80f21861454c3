//! Inlining. The call's window becomes the callee's frame, as in a real call, but only in the state.

use std::rc::Rc;

use jitlab_bytecode::{Opcode, TypeSet};
use jitlab_hir::{Check, Op, Refusal};
use jitlab_lir::IntCondition;
use jitlab_vm::{Function, SMALL_FRAME_SLOTS};

use super::CLOSURE_SLOT;
use super::ranking::distinct_callees;
use crate::Optimizations;
use crate::build::state::operands::A;
use crate::build::state::{Known, Val};
use crate::build::{Attempt, Builder, MAX_FAILURES, require};
use crate::region::Origin;
use crate::region::callees::MAX_CALLEES;
use crate::region::flow::Flow;

impl Builder<'_> {
    /// What the current call is to inline, and why it does not inline any other.
    pub fn callees_to_inline(&mut self, exact: Option<&'static Function>, window: u32) -> (Vec<Rc<Flow>>, Refusal) {
        let mut refusal = Refusal::UnknownCallee;
        let mut flows = Vec::new();
        for candidate in self.candidates(exact, window).unwrap_or_else(|refusal| vec![Err(refusal)]) {
            match candidate.and_then(|flow| self.require_fit(&flow, window).map(|()| flow)) {
                Ok(flow) => flows.push(flow),
                Err(reason) => refusal = reason,
            }
        }
        (flows, refusal)
    }

    /// What a trace went through, or else what the ranking has chosen.
    fn candidates(&mut self, exact: Option<&'static Function>, window: u32) -> Attempt<Vec<Attempt<Rc<Flow>>>> {
        self.require_switch(Optimizations::INLINING | Optimizations::REGISTERS)?;
        require(exact.is_some() || self.may(Optimizations::POLYMORPHIC_INLINING), Refusal::SwitchedOff)?;
        require(!self.has_deoptimized(), Refusal::Deoptimized)?;
        // A generic instruction may have put a closure in the window, and an inlined callee would know nothing of it.
        let head = self.value_in(window).value;
        let flags = self.emit(Op::TagWord, &[head]);
        require(
            self.hir.bits(flags).is_some() || !self.state[window + CLOSURE_SLOT].is_dead(),
            Refusal::UnknownCallee,
        )?;

        let region = self.scope().flow.region.clone();
        let pc = self.scope().pc;
        match region.origin {
            Origin::Everything => Err(Refusal::NeverRan),
            Origin::Trace => {
                let recorded =
                    region.callees_at(pc).filter(|callee| exact.is_none_or(|exact| exact == callee.function));
                let flows = Vec::from_iter(recorded.map(|callee| Ok(self.flow_of(callee))));
                require(!flows.is_empty(), Refusal::NotRecorded)?;
                Ok(flows)
            }
            Origin::Profile => {
                let callees = exact.map_or_else(|| distinct_callees(&region, pc), |callee| vec![callee]);
                require(callees.len() <= MAX_CALLEES, Refusal::TooManyCallees)?;
                let planned = self.analyses.plan.get(&self.position()).map_or(&[][..], Vec::as_slice);
                let decision = |callee| {
                    let found = planned.iter().find(|&&(planned, _)| planned == callee);
                    found.map_or(Err(Refusal::UnknownCallee), |(_, decision)| decision.clone())
                };
                Ok(callees.into_iter().map(decision).collect())
            }
        }
    }

    fn require_fit(&self, flow: &Flow, window: u32) -> Attempt {
        let callee = flow.region.function;
        require(returns_plainly(flow), Refusal::UnusualReturn)?;
        // The stack has only so much room past the frame that was checked against its limit.
        require(
            window + callee.slot_count <= self.scopes[0].function.slot_count + SMALL_FRAME_SLOTS,
            Refusal::TooDeep,
        )?;
        require(self.accepts_window(callee, window), Refusal::ArgumentsDoNotFit)
    }

    pub fn inline(&mut self, flow: Rc<Flow>, window: u32) {
        let callee = flow.region.function;
        self.complete_window(callee, window);
        self.inlined_instructions += flow.order.len();
        let site = self.site();
        self.push_scope(flow, window, Some(site));
        self.leave_undefined(callee.param_count);
        self.walk();
        let returns = self.scopes.pop().map(|scope| scope.returns).unwrap_or_default();
        if !returns.is_empty() {
            self.join(returns);
        }
    }

    /// Tests for each callee in turn. Any other that has been seen is called, for the reason given.
    pub fn inline_each(&mut self, flows: Vec<Rc<Flow>>, window: u32, refusal: Refusal) {
        let is_inlined = |callee: &Function| flows.iter().any(|flow| flow.region.function == callee);
        let has_seen_others = !self.function().linked().likely_callees(self.scope().pc).all(is_inlined);
        let head = self.value_in(window).value;
        let function = self.function_of(window);
        let flags = self.emit(Op::TagWord, &[head]);
        let mut ends = Vec::new();
        for (index, flow) in flows.iter().enumerate() {
            let callee = self.hir.callee(flow.region.function);
            let is_callee = self.compare(IntCondition::Equal, function, callee);
            let otherwise = if has_seen_others || index + 1 < flows.len() {
                self.split(is_callee)
            } else {
                self.guard(Check::Callee, is_callee);
                None
            };
            let exact = self.compute(Op::Pack, &[callee, flags]);
            self.set(window, Val { known: Known::Callee(flow.region.function), ..exact });
            self.inline(flow.clone(), window);
            if self.is_open {
                ends.push(self.suspend());
            }
            if let Some(path) = otherwise {
                self.resume(path);
            }
        }
        if has_seen_others {
            self.call_out(window, refusal);
            ends.push(self.suspend());
        }
        if !ends.is_empty() {
            self.join(ends);
        }
    }
}

/// An inlined `Return` cannot fall back on its generic implementation.
fn returns_plainly(flow: &Flow) -> bool {
    flow.order.iter().map(|&pc| flow.region.op(pc)).filter(|op| op.opcode == Opcode::Return).all(|op| {
        !op.is_hooked
            && op.profile.failures.get() < MAX_FAILURES
            && !op.profile.inputs[A].get().types().contains(TypeSet::UNDEF)
    })
}
