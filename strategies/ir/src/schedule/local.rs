//! Local scheduling: threads the floating nodes of each block into its control chain.
//!
//! They keep the order of the source where they can. The processor reorders them anyway, and the source's order
//! seldom keeps a variable's old and new values alive together, which would cost a move.

use crate::graph::Graph;
use crate::id::{BlockId, NodeId};
use jitlab_graph::Lists;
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

pub fn order(graph: &Graph, floating: &[NodeId], blocks: Vec<BlockId>, uses: Vec<u32>) -> Schedule {
    let by_block: Vec<_> = floating.iter().map(|&node| (blocks[node], (graph[node].rank, node))).collect();
    let mut by_block = Lists::group(graph.blocks.len(), by_block.iter().copied());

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
        let floating = &mut by_block[BlockId::new(index)];
        floating.sort_unstable();
        let (&terminator, body) = block.chain.split_last().expect("a block has a terminator");
        if floating.is_empty() {
            body.iter().for_each(|&pinned| schedule.push(pinned));
        } else {
            // Joined blocks may be out of the source's order, and then a rank says nothing about what has run.
            let is_ranked = block.chain.is_sorted_by_key(|&pinned| graph[pinned].rank);
            let mut floating = floating.iter().peekable();
            for &pinned in body {
                while let Some(&(_, node)) = floating.next_if(|&&(rank, _)| is_ranked && rank < graph[pinned].rank) {
                    schedule.append(graph, node, &mut pending);
                }
                schedule.append(graph, pinned, &mut pending);
            }
            floating.for_each(|&(_, node)| schedule.append(graph, node, &mut pending));
        }
        schedule.push(terminator);
        schedule.spans.push(start..schedule.order.len());
    }
    schedule
}

impl Schedule {
    /// Appends `node`, after any of its inputs that value numbering took from later in the source.
    fn append(&mut self, graph: &Graph, mut node: NodeId, waiting: &mut Vec<NodeId>) {
        loop {
            let is_missing = |&&input: &&NodeId| {
                self.positions[input] == UNSCHEDULED && graph[input].op.floats() && !graph.inputs(input).is_empty()
            };
            if let Some(&input) = graph.inputs(node).iter().rfind(is_missing) {
                waiting.push(std::mem::replace(&mut node, input));
                continue;
            }
            if self.positions[node] == UNSCHEDULED {
                self.push(node);
            }
            let Some(user) = waiting.pop() else { return };
            node = user;
        }
    }

    fn push(&mut self, node: NodeId) {
        self.positions[node] = self.order.len() as u32;
        self.order.push(node);
    }
}
