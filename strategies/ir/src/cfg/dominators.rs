//! The dominator tree, by Cooper, Harvey and Kennedy's iteration, numbered so that a query is one comparison.

use super::Predecessors;
use crate::id::BlockId;

pub struct Dominators {
    parent: Vec<BlockId>,
    /// A block's subtree is the `size` blocks from its `preorder` number on.
    preorder: Vec<u32>,
    size: Vec<u32>,
}

impl Dominators {
    /// Each block but the entry must come after one of its predecessors.
    pub fn new(predecessors: &Predecessors) -> Self {
        let count = predecessors.count();
        let mut parent = vec![BlockId::ENTRY; count];
        sweep(predecessors, &mut parent, false);
        let tree = Self::number(parent);
        // An edge that goes back to a dominator changes nothing, so one sweep is enough unless a cycle has two entries.
        let is_settled = |block| predecessors[block].iter().all(|&from| from < block || tree.dominates(block, from));
        if (0..count).map(BlockId::new).all(is_settled) {
            return tree;
        }
        let mut parent = tree.parent;
        while sweep(predecessors, &mut parent, true) {}
        Self::number(parent)
    }

    fn number(parent: Vec<BlockId>) -> Self {
        let mut size = vec![1; parent.len()];
        for block in (1..parent.len()).rev() {
            let subtree = size[block];
            size[parent[block]] += subtree;
        }
        let mut preorder = vec![0; parent.len()];
        let mut next_child = vec![1; parent.len()];
        for block in 1..parent.len() {
            preorder[block] = next_child[parent[block]];
            next_child[parent[block]] += size[block];
            next_child[block] = preorder[block] + 1;
        }
        Self { parent, preorder, size }
    }

    pub fn parent(&self, block: BlockId) -> BlockId {
        self.parent[block]
    }

    /// A block dominates itself.
    pub fn dominates(&self, above: BlockId, below: BlockId) -> bool {
        self.preorder[below].wrapping_sub(self.preorder[above]) < self.size[above]
    }

    pub fn common_ancestor(&self, mut a: BlockId, b: BlockId) -> BlockId {
        if self.dominates(b, a) {
            return b;
        }
        while !self.dominates(a, b) {
            a = self.parent[a];
        }
        a
    }
}

/// Returns whether it changed any block's parent.
fn sweep(predecessors: &Predecessors, parent: &mut [BlockId], follows_backward_edges: bool) -> bool {
    let mut changed = false;
    for block in (1..parent.len()).map(BlockId::new) {
        // Last to first, so that a block with many predecessors climbs the tree only once.
        let candidates =
            predecessors[block].iter().rev().copied().filter(|&from| from < block || follows_backward_edges);
        let dominator = candidates.reduce(|a, b| intersect(parent, a, b)).expect("an earlier predecessor");
        changed |= std::mem::replace(&mut parent[block.index()], dominator) != dominator;
    }
    changed
}

fn intersect(parent: &[BlockId], mut a: BlockId, mut b: BlockId) -> BlockId {
    while a != b {
        (a, b) = (parent[a.max(b).index()], a.min(b));
    }
    a
}
