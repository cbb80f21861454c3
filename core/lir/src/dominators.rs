//! The dominator tree, by Cooper, Harvey and Kennedy's iteration, numbered so that a query takes constant time.

use crate::{Block, Function};

const UNREACHED: u32 = u32::MAX;

pub struct Dominators {
    order: Vec<Block>,
    /// Each block's position in `order`. The other tables are indexed by it.
    rank: Vec<u32>,
    /// A subtree covers `first..first + size` of a preorder numbering.
    first: Vec<u32>,
    size: Vec<u32>,
}

impl Dominators {
    pub fn new(function: &Function) -> Self {
        let order = function.reverse_postorder();
        let mut rank = vec![UNREACHED; function.blocks.len()];
        for (position, block) in order.iter().enumerate() {
            rank[block.index()] = position as u32;
        }

        // Deepest first, so that a join of many branches off one long chain climbs the chain once.
        let mut predecessors = vec![Vec::new(); order.len()];
        for &block in order.iter().rev() {
            for edge in function.block(block).terminator.edges() {
                predecessors[rank[edge.block.index()] as usize].push(rank[block.index()]);
            }
        }
        let parent = immediate_dominators(&predecessors);

        let mut size = vec![1; order.len()];
        for node in (1..order.len()).rev() {
            size[parent[node] as usize] += size[node];
        }
        let mut first = vec![0; order.len()];
        let mut next_free = vec![1; order.len()];
        for node in 1..order.len() {
            first[node] = next_free[parent[node] as usize];
            next_free[parent[node] as usize] += size[node];
            next_free[node] = first[node] + 1;
        }
        Self { order, rank, first, size }
    }

    /// The reachable blocks, each after its dominators.
    pub fn reverse_postorder(&self) -> &[Block] {
        &self.order
    }

    /// A reachable block dominates itself. An unreachable one neither dominates nor is dominated.
    pub fn dominates(&self, above: Block, below: Block) -> bool {
        let (above, below) = (self.rank[above.index()], self.rank[below.index()]);
        if above == UNREACHED || below == UNREACHED {
            return false;
        }
        self.first[below as usize].wrapping_sub(self.first[above as usize]) < self.size[above as usize]
    }
}

fn immediate_dominators(predecessors: &[Vec<u32>]) -> Vec<u32> {
    let mut parent = vec![UNREACHED; predecessors.len()];
    parent[0] = 0;
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for node in 1..predecessors.len() {
            let known = predecessors[node].iter().copied().filter(|&from| parent[from as usize] != UNREACHED);
            let common = known.reduce(|a, b| common_ancestor(&parent, a, b)).expect("a predecessor comes earlier");
            changed |= std::mem::replace(&mut parent[node], common) != common;
        }
    }
    parent
}

fn common_ancestor(parent: &[u32], mut a: u32, mut b: u32) -> u32 {
    while a != b {
        if a > b {
            a = parent[a as usize];
        } else {
            b = parent[b as usize];
        }
    }
    a
}
