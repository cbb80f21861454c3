//! The dominator tree and dominance frontiers of the reachable blocks.
//!
//! The tree is found by iterating to a fixed point in reverse postorder, which also handles irreducible loops.

use super::cfg::{Block, Cfg};
use crate::table::{Groups, Table};

pub struct Dominators {
    pub children: Groups<Block, Block>,
    /// For each block, the joins where its dominance ends.
    pub frontier: Groups<Block, Block>,
    /// One for each edge from a reachable block.
    pub predecessors: Groups<Block, Block>,
}

impl Dominators {
    pub fn of(cfg: &Cfg) -> Self {
        let count = cfg.block_count();
        let edges = cfg.order.iter().flat_map(|&block| cfg.outgoing(block));
        let predecessors = Groups::new(count, edges.map(|(_, edge)| (edge.to, edge.from)));
        let parents = immediate_dominators(cfg, &predecessors);

        let mut frontier = Vec::new();
        let mut latest_join = Table::filled(count, Cfg::entry());
        for &join in &cfg.order[1..] {
            for &(mut block) in &predecessors[join] {
                while block != parents[join] && latest_join[block] != join {
                    latest_join[block] = join;
                    frontier.push((block, join));
                    block = parents[block];
                }
            }
        }
        Self {
            children: Groups::new(count, cfg.order[1..].iter().map(|&block| (parents[block], block))),
            frontier: Groups::new(count, frontier.iter().copied()),
            predecessors,
        }
    }
}

fn immediate_dominators(cfg: &Cfg, predecessors: &Groups<Block, Block>) -> Table<Block, Block> {
    let mut rank = Table::filled(cfg.block_count(), 0);
    for (index, &block) in cfg.order.iter().enumerate() {
        rank[block] = index;
    }
    let mut parents = Table::filled(cfg.block_count(), Cfg::entry());
    // The first round has parents only for the blocks before this one, so it leaves out the edges that go back.
    for round in 0.. {
        let mut changed = round == 0;
        for &block in &cfg.order[1..] {
            // Latest first: the arms of a long `elseif` chain then cost one climb in all, and not one each.
            let known = predecessors[block].iter().rev().copied().filter(|&from| round > 0 || rank[from] < rank[block]);
            let common_ancestor = |mut a: Block, mut b: Block| {
                while a != b {
                    if rank[a] > rank[b] { a = parents[a] } else { b = parents[b] }
                }
                a
            };
            let parent = known.reduce(common_ancestor).expect("the search reached the block from an earlier one");
            changed |= std::mem::replace(&mut parents[block], parent) != parent;
        }
        if !changed {
            break;
        }
    }
    parents
}
