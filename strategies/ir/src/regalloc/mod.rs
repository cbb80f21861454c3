//! Register allocation: a linear scan that splits an interval wherever it runs short, and gives the rest a second
//! chance at its next use (Traub, Holloway and Smith's binpacking).
//!
//! Each block starts from the registers of its most frequent predecessor, and the other edges pay for the moves. So a
//! cold block adapts to the hot code around it, never the other way round.

mod block_entry;
mod check;
mod dead_moves;
mod intervals;
pub mod parallel_move;
pub mod program;
mod scan;
mod spills;
mod webs;

pub use check::check;

use crate::Options;
use crate::cfg::Cfg;
use crate::id::ValueId;
use intervals::Intervals;
use jitlab_graph::Lists;
use program::{Allocation, Location, Move, Program, Register, RegisterSet, Role, Target};
use webs::Webs;

pub fn allocate(program: &Program, cfg: &Cfg, target: &Target, options: &Options) -> Allocation {
    let intervals = Intervals::new(program, cfg);
    let mut webs = Webs::new(program, &intervals);
    if options.coalescing {
        webs.coalesce(program, cfg);
    }
    let mut plan = scan::run(program, cfg, target, &intervals, &webs);
    let live_after = dead_moves::remove(program, &mut plan, options);
    spills::place(program, cfg, &intervals, &mut plan, options);
    let slot_count = spills::number_slots(&webs, &mut plan);
    let moves = sequence_moves(program, target, &plan);

    let results = program.operands.iter().zip(&plan.locations).filter(|(operand, _)| operand.role == Role::Result);
    let written = results.map(|(_, &location)| location).chain(plan.moves.iter().map(|planned| planned.to));
    let mut used_registers = RegisterSet::EMPTY;
    written.filter_map(register_of).for_each(|register| used_registers.insert(register));

    Allocation { locations: plan.locations, moves, live_after, homes: plan.homes, slot_count, used_registers }
}

/// The allocation while it is being made. Until slots are numbered, `Slot(n)` is the slot of value `n`.
struct Plan {
    locations: Vec<Location>,
    /// By value: where its definition leaves it.
    homes: Vec<Option<Location>>,
    moves: Vec<PlannedMove>,
}

#[derive(Clone, Copy)]
struct PlannedMove {
    before: usize,
    phase: Phase,
    to: Location,
    from: Location,
    /// The value, if this stores it to its own slot. Such a store may yet be moved or dropped.
    spills: Option<ValueId>,
}

/// The order of the moves before one instruction.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Phase {
    AfterDefinition,
    InOrder,
    /// These happen all at once.
    Edge,
}

fn slot_of(value: ValueId) -> Location {
    Location::Slot(value.0)
}

fn register_of(location: Location) -> Option<Register> {
    match location {
        Location::Register(register) => Some(register),
        _ => None,
    }
}

fn sequence_moves(program: &Program, target: &Target, plan: &Plan) -> Lists<usize, Move> {
    let mut ordered = Vec::with_capacity(plan.moves.len());
    let mut parallel = Vec::new();
    for group in plan.moves.chunk_by(happen_together) {
        parallel.extend(group.iter().map(|&PlannedMove { to, from, .. }| Move { to, from }));
        parallel_move::sequence(&mut parallel, target.scratch, |next| ordered.push((group[0].before, next)));
    }
    Lists::group(program.insts.len(), ordered.iter().copied())
}

fn happen_together(a: &PlannedMove, b: &PlannedMove) -> bool {
    a.before == b.before && a.phase == Phase::Edge && b.phase == Phase::Edge
}
