//! Decides where values are stored to their slots, and which slots those are.

use super::intervals::Intervals;
use super::webs::Webs;
use super::{Phase, Plan, PlannedMove, slot_of};
use crate::Options;
use crate::cfg::Cfg;
use crate::id::ValueId;
use crate::regalloc::program::{Location, Program};
use std::cmp::Reverse;
use std::collections::BinaryHeap;

/// The scan stores a value wherever it loses its register. A value never changes, so one store at its definition does
/// as well: this keeps whichever runs less often, and neither if the slot is never read.
pub fn place(program: &Program, cfg: &Cfg, intervals: &Intervals, plan: &mut Plan, options: &Options) {
    let mut is_read = vec![false; program.value_count()];
    for location in plan.locations.iter().chain(plan.moves.iter().map(|planned| &planned.from)) {
        if let &Location::Slot(value) = location {
            is_read[ValueId(value)] = true;
        }
    }
    let mut cost = vec![0.0; program.value_count()];
    let mut block = 0;
    for planned in &plan.moves {
        while program.blocks[block].insts.end <= planned.before {
            block += 1;
        }
        if let Some(value) = planned.spills {
            cost[value] += cfg.frequency[block];
        }
    }

    let is_better_at_definition =
        |value: ValueId| options.spill_placement && cost[value] > cfg.frequency[intervals.definitions[value].0];
    let mut at_definitions = Vec::new();
    plan.moves.retain(|planned| match planned.spills {
        Some(value) if is_read[value] && is_better_at_definition(value) => {
            at_definitions.push(value);
            false
        }
        Some(value) => is_read[value],
        None => true,
    });
    at_definitions.sort_unstable();
    at_definitions.dedup();
    plan.moves.extend(at_definitions.into_iter().map(|value| PlannedMove {
        before: intervals.definitions[value].1.div_ceil(2) as usize,
        phase: Phase::AfterDefinition,
        to: slot_of(value),
        from: plan.homes[value].expect("a stored value has a definition"),
        spills: Some(value),
    }));
    plan.moves.sort_by_key(|planned| (planned.before, planned.phase));
}

/// Gives each web that needs a slot the lowest one that is free throughout its life. Returns how many there are.
pub fn number_slots(webs: &Webs, plan: &mut Plan) -> u32 {
    let mut lives = Vec::new();
    let mut slots = vec![None; plan.homes.len()];
    for_each_slot(plan, |&mut value| {
        let web = webs.of(ValueId(value));
        if slots[web].replace(0).is_none() {
            let spans = webs.spans(web);
            lives.push((spans[0].start, spans[spans.len() - 1].end, web));
        }
    });
    lives.sort_unstable();

    let mut count = 0;
    let mut free = BinaryHeap::new();
    let mut taken = BinaryHeap::new();
    for (start, end, web) in lives {
        while let Some(&Reverse((until, slot))) = taken.peek()
            && until <= start
        {
            taken.pop();
            free.push(Reverse(slot));
        }
        let slot = free.pop().map_or(count, |Reverse(slot)| slot);
        count = count.max(slot + 1);
        taken.push(Reverse((end, slot)));
        slots[web] = Some(slot);
    }
    for_each_slot(plan, |slot| *slot = slots[webs.of(ValueId(*slot))].expect("numbered above"));
    count
}

fn for_each_slot(plan: &mut Plan, mut visit: impl FnMut(&mut u32)) {
    let in_moves = plan.moves.iter_mut().flat_map(|planned| [&mut planned.to, &mut planned.from]);
    for location in plan.locations.iter_mut().chain(plan.homes.iter_mut().flatten()).chain(in_moves) {
        if let Location::Slot(slot) = location {
            visit(slot);
        }
    }
}
