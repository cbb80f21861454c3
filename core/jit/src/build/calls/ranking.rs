//! Chooses which calls a region inlines in function mode.
//!
//! The sites are taken in the order of how often they run for each instruction that they would add, until the budget
//! is spent. So the limits decide only about the least valuable, and not about whichever comes last in the code.

use std::cmp::Ordering;
use std::collections::BinaryHeap;
use std::rc::Rc;

use jitlab_bytecode::Opcode;
use jitlab_hir::Refusal;
use jitlab_vm::Function;
use jitlab_vm::tier::Start;
use rustc_hash::FxHashMap;

use crate::Region;
use crate::build::{Attempt, Position, require};
use crate::region::callees::check_callee;
use crate::region::flow::Flow;

/// Instructions that one region may take in from its callees, in multiples of the largest that it may inline.
const BUDGET: usize = 10;

/// For each call, by its position: what to inline for each of its callees, or why not.
pub type Plan = FxHashMap<Position, Vec<(&'static Function, Attempt<Rc<Flow>>)>>;

struct Candidate {
    position: Position,
    /// The region's function, and those that are inlined on the way here.
    callers: Vec<&'static Function>,
    flow: Rc<Flow>,
    /// How often it is called, on the scale of the region's own counts.
    frequency: f64,
    /// Breaks ties, in favour of what was found first.
    number: usize,
}

struct Ranking {
    largest: usize,
    waiting: BinaryHeap<Candidate>,
    found: usize,
    /// By the callee's address.
    flows: FxHashMap<usize, Attempt<Rc<Flow>>>,
    plan: Plan,
}

/// `largest` is `inline-size`.
pub fn plan(region: &Region, largest: usize) -> Plan {
    let mut ranking =
        Ranking { largest, waiting: BinaryHeap::new(), found: 0, flows: FxHashMap::default(), plan: Plan::default() };
    ranking.find_calls(region, &[], &[region.function], 1.0);
    let mut budget = BUDGET * largest;
    while let Some(Candidate { position, mut callers, flow, frequency, .. }) = ranking.waiting.pop() {
        let callee = flow.region.function;
        let Some(left) = budget.checked_sub(flow.order.len()) else {
            ranking.decide(position, callee, Err(Refusal::OverBudget));
            continue;
        };
        budget = left;
        callers.push(callee);
        ranking.find_calls(&flow.region, &position, &callers, frequency / f64::from(callee.interpreted_calls().max(1)));
        ranking.decide(position, callee, Ok(flow));
    }
    ranking.plan
}

impl Ranking {
    fn decide(&mut self, position: Position, callee: &'static Function, decision: Attempt<Rc<Flow>>) {
        self.plan.entry(position).or_default().push((callee, decision));
    }

    /// `scale` turns the counts of this region's profile into frequencies.
    fn find_calls(
        &mut self,
        region: &Region,
        above: &[*const jitlab_vm::code::op::Op],
        callers: &[&'static Function],
        scale: f64,
    ) {
        for pc in region.instructions() {
            let op = region.op(pc);
            if !matches!(op.opcode, Opcode::Call | Opcode::CallForRef) {
                continue;
            }
            let callees = distinct_callees(region, pc);
            let share = scale * f64::from(op.runs()) / callees.len() as f64;
            for callee in callees.into_iter().filter(|callee| !callee.is_builtin()) {
                let position = [above, &[std::ptr::from_ref(op)]].concat();
                match self.consider(callee, callers) {
                    Ok(flow) => {
                        self.found += 1;
                        let callers = callers.to_vec();
                        self.waiting.push(Candidate { position, callers, flow, frequency: share, number: self.found });
                    }
                    Err(refusal) => self.decide(position, callee, Err(refusal)),
                }
            }
        }
    }

    fn consider(&mut self, callee: &'static Function, callers: &[&'static Function]) -> Attempt<Rc<Flow>> {
        let largest = self.largest;
        check_callee(callee, callers, largest)?;
        let analyse = || {
            let flow = Flow::of(Region::of_function(callee, Start::Entry, true).into());
            require(flow.order.len() <= largest, Refusal::TooLarge).map(|()| flow.into())
        };
        self.flows.entry(callee.address()).or_insert_with(analyse).clone()
    }
}

/// In the order in which the call first saw them.
pub fn distinct_callees(region: &Region, pc: jitlab_bytecode::Pc) -> Vec<&'static Function> {
    let mut callees = Vec::new();
    for callee in region.linked().likely_callees(pc) {
        if !callees.contains(&callee) {
            callees.push(callee);
        }
    }
    callees
}

impl Candidate {
    fn worth(&self) -> f64 {
        self.frequency / self.flow.order.len() as f64
    }
}

impl Ord for Candidate {
    fn cmp(&self, other: &Self) -> Ordering {
        self.worth().total_cmp(&other.worth()).then(other.number.cmp(&self.number))
    }
}

impl PartialOrd for Candidate {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Candidate {
    fn eq(&self, other: &Self) -> bool {
        self.number == other.number
    }
}

impl Eq for Candidate {}
