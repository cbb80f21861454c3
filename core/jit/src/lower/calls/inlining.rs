//! Inlining. The call's window becomes the callee's frame, as in a real call, but only in the state.

use std::rc::Rc;

use jitlab_bytecode::{Opcode, TypeSet};
use jitlab_lir::IntCondition;
use jitlab_vm::Function;
use jitlab_vm::builtin::Effects;
use jitlab_vm::code::profile::Event;
use jitlab_vm::tier::Start;

use crate::lower::state::operands::A;
use crate::lower::state::{Known, Val};
use crate::lower::{Lowerer, MAX_FAILURES};
use crate::region::Origin;
use crate::region::flow::Flow;
use crate::region::trace::{MAX_RECURSION, can_be_inlined};
use crate::{Optimizations, Region};

const MAX_DEPTH: usize = 5;
/// Instructions that one region may take in from its callees, in multiples of the largest that it may inline.
const BUDGET: usize = 10;
/// A call that has seen more functions than this inlines none.
const MAX_CALLEES: usize = 4;

impl Lowerer<'_> {
    /// What the current call is to inline: what a trace went through, or else what is small.
    pub fn callees_to_inline(&mut self, exact: Option<&'static Function>) -> Vec<Rc<Flow>> {
        let (region, pc) = (self.scope().flow.region.clone(), self.scope().pc);
        let is_allowed = self.may(Optimizations::INLINING | Optimizations::REGISTERS)
            && (exact.is_some() || self.may(Optimizations::POLYMORPHIC_INLINING))
            && !self.is_wary();
        let mut flows: Vec<_> = match region.origin {
            Origin::Trace if is_allowed => region.callees_at(pc).map(|callee| self.flow_of(callee)).collect(),
            Origin::Profile if is_allowed => {
                let mut callees: Vec<_> =
                    exact.map_or_else(|| region.linked().likely_callees(pc).collect(), |it| vec![it]);
                let mut seen = rustc_hash::FxHashSet::default();
                callees.retain(|callee| seen.insert(callee.address()));
                callees.iter().filter(|_| seen.len() <= MAX_CALLEES).filter_map(|it| self.flow_if_small(it)).collect()
            }
            _ => Vec::new(),
        };
        flows.retain(|flow| {
            exact.is_none_or(|it| it.address() == flow.region.function.address()) && returns_plainly(flow)
        });
        flows
    }

    fn flow_if_small(&mut self, callee: &'static Function) -> Option<Rc<Flow>> {
        let largest = self.settings.inline_size as usize;
        let frames_of_callee = self.scopes.iter().filter(|scope| scope.function.address() == callee.address()).count();
        let is_candidate = can_be_inlined(callee)
            && callee.linked().ops.len() <= 8 * largest
            && callee.linked().ops[0].profile.has(Event::RAN)
            && self.scopes.len() <= MAX_DEPTH
            && frames_of_callee < MAX_RECURSION;
        let size = || callee.linked().ops.iter().filter(|op| op.profile.has(Event::RAN)).count();
        let is_worthwhile =
            || size() <= largest / 3 || frames_of_callee > 0 || needs_no_frame(callee, largest, MAX_DEPTH);
        (is_candidate && is_worthwhile()).then_some(())?;
        let analyse = || Flow::of(Region::of_function(callee, Start::Entry, true).into()).into();
        let flow = self.lessons.flows.entry(callee.address()).or_insert_with(analyse).clone();
        (flow.order.len() <= largest && self.inlined_instructions + flow.order.len() <= BUDGET * largest)
            .then_some(flow)
    }

    pub fn inline(&mut self, flow: Rc<Flow>, window: u32) {
        let callee = flow.region.function;
        self.complete_window(callee, window);
        self.inlined_instructions += flow.order.len();
        self.push_scope(flow, window);
        self.leave_undefined(callee.param_count);
        self.walk();
        let returns = self.scopes.pop().map(|scope| scope.returns).unwrap_or_default();
        if !returns.is_empty() {
            self.join(returns);
        }
    }

    /// Tests for each callee in turn. Any other is called as `direct` is, or without that by the VM.
    pub fn inline_each(&mut self, flows: Vec<Rc<Flow>>, direct: Option<&'static Function>, window: u32) {
        let is_inlined =
            |callee: &Function| flows.iter().any(|flow| flow.region.function.address() == callee.address());
        let has_seen_others = !self.function().linked().likely_callees(self.scope().pc).all(is_inlined);
        let (head, mut ends) = (self.value_in(window), Vec::new());
        for (index, flow) in flows.iter().enumerate() {
            let address = flow.region.function.address();
            let is_callee = self.b.test(IntCondition::Equal, head.payload, address as i64);
            let otherwise = if has_seen_others || index + 1 < flows.len() {
                self.split(is_callee)
            } else {
                self.guard(is_callee);
                None
            };
            let payload = self.b.address(address);
            self.set(window, Val { payload, known: Known::Callee(flow.region.function), ..head });
            self.inline(flow.clone(), window);
            ends.extend(self.is_open.then(|| self.suspend()));
            otherwise.into_iter().for_each(|path| self.resume(path));
        }
        if has_seen_others {
            match direct {
                Some(callee) => self.call_directly(callee, false, window),
                None => self.call_unknown(window),
            }
            ends.extend(self.is_open.then(|| self.suspend()));
        }
        if !ends.is_empty() {
            self.join(ends);
        }
    }
}

/// Whether all that the function has called is small, and so on, or is a built-in that runs no PHP. Any other call
/// brings its frame into view, and then inlining it saves too little to pay for more than a few instructions.
fn needs_no_frame(function: &Function, largest: usize, depth: usize) -> bool {
    let linked = function.linked();
    let ran = (0..).zip(linked.ops).filter(|(_, op)| op.profile.has(Event::RAN));
    let is_light = |callee: &Function| match callee.builtin() {
        Some(builtin) => !builtin.effects().contains(Effects::RUNS_PHP) || builtin.intrinsic.is_some(),
        None => can_be_inlined(callee) && depth > 0 && needs_no_frame(callee, largest, depth - 1),
    };
    linked.ops.len() <= 8 * largest
        && ran.clone().count() <= largest
        && ran.filter(|(_, op)| op.opcode == Opcode::Call).all(|(pc, _)| {
            linked.likely_callees(pc).nth(MAX_CALLEES).is_none() && linked.likely_callees(pc).all(is_light)
        })
}

/// An inlined `Return` cannot fall back on its generic implementation.
fn returns_plainly(flow: &Flow) -> bool {
    flow.order.iter().map(|&pc| flow.region.op(pc)).filter(|op| op.opcode == Opcode::Return).all(|op| {
        !op.is_hooked
            && op.profile.failures.get() < MAX_FAILURES
            && !op.profile.inputs[A].get().types().contains(TypeSet::UNDEF)
    })
}
