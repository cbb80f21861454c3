//! Moves invariant guards, loads and computations out of loops.
//!
//! A guard that is moved exits to the frame state that the builder leaves before each loop. If it keeps failing there,
//! the builder leaves none the next time. Only what runs on every turn is moved, and in its order, so a load still
//! follows the guards that make it safe.

use jitlab_lir::IntOp;

use crate::cfg::{Cfg, Loop};
use crate::{Block, Function, Memory, Op, Terminator, Value};

pub(super) fn run(function: &mut Function) -> bool {
    let cfg = Cfg::of(function);
    let mut has_changed = false;
    // Inner loops first, so that what leaves one may leave the next too.
    for found in cfg.loops().iter().rev().filter(|found| !found.is_irreducible) {
        has_changed |= hoist(function, &cfg, found).is_some_and(|count| count > 0);
    }
    has_changed
}

/// Gives how many instructions it has moved.
fn hoist(function: &mut Function, cfg: &Cfg, found: &Loop) -> Option<usize> {
    let (latches, entries): (Vec<Block>, Vec<Block>) =
        cfg.predecessors(found.header).partition(|&from| cfg.goes_back(from, found.header));
    let &[preheader] = &entries[..] else { return None };
    let state =
        function[preheader].insts.last().copied().filter(|&last| matches!(function[last].op, Op::FrameState(_)))?;
    let written = found.writes(function) | Memory::FRAME;
    // What a loop that runs other PHP keeps in registers is only spilled.
    if written.contains(Memory::ENGINE) {
        return None;
    }
    let mut is_variant = vec![false; function.value_count()];
    for &block in &found.body {
        for value in function[block].params.iter().chain(&function[block].insts) {
            is_variant[value.index()] = true;
        }
    }

    let before = function[preheader].insts.len();
    for &block in found.body.iter().filter(|&&block| latches.iter().all(|&latch| cfg.dominates(block, latch))) {
        let mut insts = std::mem::take(&mut function[block].insts);
        insts.retain(|&value| {
            if function[value].args.iter().any(|arg| is_variant[arg.index()]) || !can_move(function, value, written) {
                return true;
            }
            function[value].state = function[value].state.and(Some(state));
            function[preheader].insts.push(value);
            is_variant[value.index()] = false;
            false
        });
        function[block].insts = insts;
        // What follows such a branch may be safe only because of it.
        if let Terminator::Branch(subject, _) | Terminator::Switch(subject, _) = function[block].terminator
            && !is_variant[subject.index()]
        {
            break;
        }
    }
    Some(function[preheader].insts.len() - before)
}

fn can_move(function: &Function, value: Value, written: Memory) -> bool {
    let effects = function.effects(value);
    // A branch may be all that shows the type, or that the divisor is not zero.
    let needs_its_place =
        matches!(function[value].op, Op::FrameState(_) | Op::Refine | Op::Int(IntOp::Div | IntOp::Rem));
    let is_unchecked_load = matches!(function[value].op, Op::Load { .. }) && function[value].state.is_none();
    effects.writes.is_empty() && !effects.reads.intersects(written) && !needs_its_place && !is_unchecked_load
}
