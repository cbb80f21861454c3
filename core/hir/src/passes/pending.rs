//! Removes each look at the pending flag where nothing since the last can have raised it.
//!
//! The builder adds one after any release that may reach an object. Other passes remove such releases, or find that
//! they are of strings and numbers.

use crate::cfg::Cfg;
use crate::{Function, Memory, Op};

pub(super) fn run(function: &mut Function) -> bool {
    let cfg = Cfg::of(function);
    let mut is_pending_after = vec![false; function.blocks.len()];
    let mut has_changed = false;
    for &block in &cfg.order {
        // A loop goes round only between two instructions of the bytecode, where nothing is pending.
        let mut is_pending = cfg.predecessors(block).any(|from| is_pending_after[from.index()]);
        let mut insts = std::mem::take(&mut function[block].insts);
        insts.retain(|&value| {
            match &mut function[value].op {
                Op::Settle => {
                    has_changed |= !is_pending;
                    return std::mem::take(&mut is_pending);
                }
                Op::DecRef { in_order: waits }
                | Op::ReleaseId { in_order: waits, .. }
                | Op::Leave { may_be_pending: waits, .. } => {
                    has_changed |= *waits && !is_pending;
                    *waits &= is_pending;
                }
                _ => {}
            }
            is_pending |= function.effects(value).writes.contains(Memory::PENDING);
            true
        });
        function[block].insts = insts;
        is_pending_after[block.index()] = is_pending;
    }
    has_changed
}
