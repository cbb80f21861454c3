//! Local scheduling: threads the floating nodes of each block into its control chain.
//!
//! They keep the order of the source where they can. The processor reorders them anyway, and the source's order
//! seldom keeps a variable's old and new values alive together, which would cost a move.

use crate::graph::{Graph, Op};
use crate::id::{BlockId, NodeId};
use std::ops::Range;

const UNSCHEDULED: u32 = u32::MAX;

pub struct Schedule {
    /// Every live node but the phis and constants, block after block.
    pub order: Vec<NodeId>,
    /// Each block's part of `order`.
    pub spans: Vec<Range<usize>>,
    /// Each node's index in `order`.
    pub positions: Vec<u32>,
    pub blocks: Vec<BlockId>,
    pub uses: Vec<u32>,
}

pub fn order(graph: &Graph, blocks: Vec<BlockId>, uses: Vec<u32>) -> Schedule {
    let mut floating: Vec<_> =
        graph.computed_floating_nodes(&uses).map(|node| (blocks[node], graph[node].rank, node)).collect();
    floating.sort_unstable();
    let mut floating = floating.into_iter().peekable();

    let positions = vec![UNSCHEDULED; graph.node_count()];
    let mut schedule = Schedule {
        order: Vec::with_capacity(graph.node_count()),
        spans: Vec::with_capacity(graph.blocks.len()),
        positions,
        blocks,
        uses,
    };
    let mut pending = Vec::new();
    for (index, block) in graph.blocks.iter().enumerate() {
        let start = schedule.order.len();
        // Joined blocks may be out of the source's order, and then a rank says nothing about what has run.
        let is_ranked = block.chain.is_sorted_by_key(|&pinned| graph[pinned].rank);
        for &pinned in &block.chain {
            let limit = match is_ranked {
                _ if pinned == block.terminator() => u32::MAX,
                true => graph[pinned].rank,
                false => 0,
            };
            while let Some((.., node)) = floating.next_if(|&(block, rank, _)| block.index() == index && rank < limit) {
                schedule.append(graph, node, &mut pending);
            }
            schedule.append(graph, pinned, &mut pending);
        }
        schedule.spans.push(start..schedule.order.len());
    }
    schedule
}

impl Schedule {
    /// Appends `root`, after any of its inputs that value numbering took from later in the source.
    fn append(&mut self, graph: &Graph, root: NodeId, pending: &mut Vec<NodeId>) {
        pending.push(root);
        while let Some(&node) = pending.last() {
            let waiting = pending.len();
            if graph[node].op != Op::Jump {
                let is_missing = |&&input: &&NodeId| {
                    self.positions[input] == UNSCHEDULED && graph[input].op.floats() && !graph.inputs(input).is_empty()
                };
                graph.inputs(node).iter().filter(is_missing).for_each(|&input| pending.push(input));
            }
            if pending.len() == waiting {
                pending.pop();
                if self.positions[node] == UNSCHEDULED {
                    self.positions[node] = self.order.len() as u32;
                    self.order.push(node);
                }
            }
        }
    }
}
