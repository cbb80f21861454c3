//! The dominator tree, by Cooper, Harvey and Kennedy's iteration, numbered so that a query is one comparison.

use crate::{Id, Predecessors};

pub struct Dominators<N> {
    parents: Vec<N>,
    subtrees: Vec<Subtree>,
}

/// The nodes that one node dominates, as a range of the tree's preorder.
#[derive(Clone, Copy)]
struct Subtree {
    start: u32,
    size: u32,
}

impl<N: Id> Dominators<N> {
    pub fn new(predecessors: &Predecessors<N>) -> Self {
        let mut parents = vec![N::new(0); predecessors.key_count()];
        sweep(predecessors, &mut parents, Edges::Forward);
        let tree = Self::from_parents(parents);
        // An edge that goes back to a dominator changes nothing, so one sweep is enough unless a cycle has two entries.
        let is_reducible = |node| predecessors[node].iter().all(|&from| from < node || tree.dominates(node, from));
        if predecessors.keys().all(is_reducible) {
            return tree;
        }
        let mut parents = tree.parents;
        while sweep(predecessors, &mut parents, Edges::All) {}
        Self::from_parents(parents)
    }

    fn from_parents(parents: Vec<N>) -> Self {
        let mut subtrees = vec![Subtree { start: 0, size: 1 }; parents.len()];
        // A subtree first learns where it starts within its parent's, which is after the siblings seen so far.
        for (node, parent) in parents.iter().enumerate().skip(1).rev() {
            subtrees[node].start = subtrees[parent.index()].size;
            subtrees[parent.index()].size += subtrees[node].size;
        }
        for (node, parent) in parents.iter().enumerate().skip(1) {
            subtrees[node].start += subtrees[parent.index()].start;
        }
        Self { parents, subtrees }
    }

    /// The immediate dominator. The entry is its own.
    pub fn parent(&self, node: N) -> N {
        self.parents[node.index()]
    }

    /// A node dominates itself.
    pub fn dominates(&self, above: N, below: N) -> bool {
        let subtree = self.subtrees[above.index()];
        self.subtrees[below.index()].start.wrapping_sub(subtree.start) < subtree.size
    }

    /// The deepest node that dominates both.
    pub fn common_ancestor(&self, mut a: N, b: N) -> N {
        if self.dominates(b, a) {
            return b;
        }
        while !self.dominates(a, b) {
            a = self.parent(a);
        }
        a
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Edges {
    Forward,
    All,
}

/// Returns whether it changed any node's parent.
fn sweep<N: Id>(predecessors: &Predecessors<N>, parents: &mut [N], edges: Edges) -> bool {
    let mut changed = false;
    for node in predecessors.keys().skip(1) {
        // Last to first, so that a join of many branches off one long chain climbs the chain only once.
        let sources = predecessors[node].iter().rev().copied().filter(|&from| from < node || edges == Edges::All);
        let parent = sources.reduce(|a, b| intersect(parents, a, b)).expect("a predecessor comes earlier");
        changed |= parents[node.index()] != parent;
        parents[node.index()] = parent;
    }
    changed
}

fn intersect<N: Id>(parents: &[N], mut a: N, mut b: N) -> N {
    while a != b {
        if a > b {
            a = parents[a.index()];
        } else {
            b = parents[b.index()];
        }
    }
    a
}
