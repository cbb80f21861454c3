//! Block layout: hot blocks in order, each loop with its test at the bottom, and then the cold blocks.

use crate::Options;
use crate::cfg::Cfg;
use crate::id::BlockId;
use crate::regalloc::program::{Allocation, Program};

pub struct Layout {
    /// The blocks that have code.
    pub order: Vec<BlockId>,
    /// Where a jump to each block really goes, since one that only jumps on is skipped.
    pub destinations: Vec<BlockId>,
    /// Whether each block is the top of a hot loop, and so worth aligning.
    pub tops_loop: Vec<bool>,
}

pub fn arrange(program: &Program, cfg: &Cfg, allocation: &Allocation, options: &Options) -> Layout {
    let mut destinations: Vec<BlockId> = cfg.blocks().collect();
    // A block that a cycle returns to always stays, so even an empty loop has somewhere to jump.
    for block in cfg.blocks().rev().filter(|&block| !cfg.has_backward_edge(block)) {
        let data = &program.blocks[block];
        if let Some(next) = data.jump
            && data.insts.len() == 1
            && allocation.moves[data.insts.start].is_empty()
        {
            destinations[block] = destinations[next];
        }
    }
    let (cold, mut order): (Vec<BlockId>, Vec<BlockId>) = cfg
        .blocks()
        .filter(|&block| destinations[block] == block)
        .partition(|&block| options.cold_layout && program.blocks[block].cold);

    // Until they are rotated the blocks are sorted, so find every loop first.
    let headers = order.iter().enumerate().filter(|&(_, &block)| cfg.loops.is_header(block));
    let loops: Vec<_> = headers
        .map(|(start, &header)| {
            (header, start..order.partition_point(|&block| block <= cfg.last_block_of_loop(header)))
        })
        .collect();
    let mut tops_loop = vec![false; program.blocks.len()];
    for (header, range) in loops.into_iter().rev() {
        let body = &mut order[range];
        let leads_to = |block: BlockId| program.blocks[block].successors.iter().map(|&next| destinations[next]);
        let leaves = |next: BlockId| !cfg.loop_contains(header, next) && !program.blocks[next].cold;
        // Moving the first test that can leave to the bottom saves the jump back.
        if options.loop_rotation
            && leads_to(body[body.len() - 1]).eq([header])
            && let Some(test) = body.iter().position(|&block| leads_to(block).any(leaves))
            && cfg.loops.innermost(body[test]) == Some(header)
            && cfg.dominators.dominates(body[test], body[body.len() - 1])
        {
            body.rotate_left(test + 1);
        }
        tops_loop[body[0]] = true;
    }
    order.extend(cold);
    Layout { order, destinations, tops_loop }
}
