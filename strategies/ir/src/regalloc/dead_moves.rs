//! Drops the moves into registers that nothing reads, such as an edge's reload of a value that the next call evicts.
//!
//! This lets the scan be generous at joins. It is ordinary backward liveness, over machine registers.

use super::{Plan, PlannedMove, happen_together, register_of};
use crate::Options;
use crate::id::BlockId;
use crate::regalloc::program::{Program, RegisterSet};

/// Returns, for each instruction, the registers that are live after it.
pub fn remove(program: &Program, plan: &mut Plan, options: &Options) -> Vec<RegisterSet> {
    let effects: Vec<Effect> = (0..program.insts.len()).map(|inst| effect(program, plan, inst)).collect();
    let mut live_in = vec![RegisterSet::EMPTY; program.blocks.len()];
    let mut live_after = vec![RegisterSet::EMPTY; program.insts.len()];
    let mut is_needed = vec![false; plan.moves.len()];
    let has_cycle =
        |(index, block): (usize, &crate::regalloc::program::Block)| block.jump.is_some_and(|to| to.index() <= index);
    let has_cycles = program.blocks.iter().enumerate().any(has_cycle);
    loop {
        let mut changed = false;
        let mut groups = plan.moves.chunk_by(happen_together).rev().peekable();
        let mut unvisited = plan.moves.len();
        for (index, block) in program.blocks.iter().enumerate().rev() {
            let mut live = block.successors.iter().fold(RegisterSet::EMPTY, |live, &to| live | live_in[to]);
            for inst in block.insts.clone().rev() {
                live_after[inst] = live;
                live = (live - effects[inst].writes) | effects[inst].reads;
                while let Some(group) = groups.next_if(|group| group[0].before == inst) {
                    unvisited -= group.len();
                    live = live_before(group, live, &mut is_needed[unvisited..], options);
                }
            }
            changed |= std::mem::replace(&mut live_in[BlockId::new(index)], live) != live;
        }
        if !(changed && has_cycles) {
            break;
        }
    }
    let mut is_needed = is_needed.into_iter();
    plan.moves.retain(|_| is_needed.next() == Some(true));
    live_after
}

#[derive(Default)]
struct Effect {
    reads: RegisterSet,
    writes: RegisterSet,
}

fn effect(program: &Program, plan: &Plan, inst: usize) -> Effect {
    let mut effect = Effect::default();
    for (id, operand) in program.operands_of(inst) {
        if let Some(register) = register_of(plan.locations[id]) {
            let is_result = operand.role == crate::regalloc::program::Role::Result;
            if is_result { &mut effect.writes } else { &mut effect.reads }.insert(register);
        }
    }
    effect
}

fn live_before(group: &[PlannedMove], live: RegisterSet, is_needed: &mut [bool], options: &Options) -> RegisterSet {
    let mut effect = Effect::default();
    for (planned, is_needed) in group.iter().zip(is_needed) {
        *is_needed = !options.dead_moves || register_of(planned.to).is_none_or(|to| live.contains(to));
        if *is_needed {
            register_of(planned.to).into_iter().for_each(|to| effect.writes.insert(to));
            register_of(planned.from).into_iter().for_each(|from| effect.reads.insert(from));
        }
    }
    (live - effect.writes) | effect.reads
}
