//! Control flow: puts the blocks in order, and finds their dominators, loops and frequencies.
//!
//! In that order a block comes after its dominators, only an edge that closes a cycle goes backwards, and the blocks
//! of a loop are consecutive. Every later phase walks the blocks by id and relies on all three.

mod loops;

use crate::graph::{Graph, Op};
use crate::id::BlockId;
use jitlab_graph::{Dominators, Lists, LoopForest, Predecessors, reverse_postorder};

/// LIR carries no counts, so every loop is taken to go round this often.
const ASSUMED_ITERATIONS: f32 = 8.0;
/// The weight of an edge to a cold block, where an ordinary edge has one.
const COLD_ODDS: f32 = 1e-4;
/// Another walk over this many nodes is worth it for code that runs once in a call.
const NODES_WORTH_ONE_RUN: f32 = 500.0;
/// These keep a frequency positive and finite, however deeply branches and loops nest.
const MIN_FREQUENCY: f32 = 1e-20;
const MAX_FREQUENCY: f32 = 1e20;

pub struct Cfg {
    pub predecessors: Predecessors<BlockId>,
    pub dominators: Dominators<BlockId>,
    pub loops: LoopForest<BlockId>,
    /// A guess at how often each block runs in one call.
    pub frequency: Vec<f32>,
}

impl Cfg {
    /// Drops unreachable blocks, joins straight lines and renumbers what is left.
    pub fn tidy(graph: &mut Graph) -> Self {
        let mut order = reverse_postorder(&ControlFlow(graph));
        join_straight_lines(graph, &mut order);
        renumber(graph, &order);
        let mut cfg = Self::analyze(graph);
        if let Some(order) = cfg.order_with_contiguous_loops() {
            renumber(graph, &order);
            cfg = Self::analyze(graph);
        }
        cfg.estimate_frequencies(graph);
        cfg
    }

    pub fn blocks(&self) -> impl DoubleEndedIterator<Item = BlockId> + use<> {
        self.predecessors.keys()
    }

    /// The predecessors that a walk in order has passed when it reaches `block`.
    pub fn earlier_predecessors(&self, block: BlockId) -> &[BlockId] {
        let all = &self.predecessors[block];
        &all[..all.partition_point(|&from| from < block)]
    }

    /// Whether improving code that runs this often in a call is worth another walk over the whole of `graph`.
    pub fn is_worth_a_walk(runs: f32, graph: &Graph) -> bool {
        runs * NODES_WORTH_ONE_RUN >= graph.node_count() as f32
    }

    pub fn has_backward_edge(&self, block: BlockId) -> bool {
        self.predecessors[block].last().is_some_and(|&from| from >= block)
    }

    /// Whether `block` is on a cycle that can be entered elsewhere too.
    pub fn is_irreducible_entry(&self, block: BlockId) -> bool {
        self.predecessors[block].iter().any(|&from| from > block && !self.dominators.dominates(block, from))
    }

    fn analyze(graph: &Graph) -> Self {
        let mut edges = Vec::with_capacity(2 * graph.blocks.len());
        for (index, block) in graph.blocks.iter().enumerate() {
            for &successor in &block.successors {
                edges.push((successor, BlockId::new(index)));
            }
        }
        let predecessors = Lists::group(graph.blocks.len(), edges.iter().copied());
        let dominators = Dominators::new(&predecessors);
        let loops = LoopForest::new(&predecessors, &dominators);
        Self { predecessors, dominators, loops, frequency: Vec::new() }
    }

    fn estimate_frequencies(&mut self, graph: &Graph) {
        let mut frequency = vec![0.0_f32; graph.blocks.len()];
        frequency[BlockId::ENTRY] = 1.0;
        for block in self.blocks() {
            let goes_round = self.predecessors[block].iter().any(|&from| from >= block && !graph.blocks[from].cold);
            let iterations = if self.loops.is_header(block) && goes_round { ASSUMED_ITERATIONS } else { 1.0 };
            frequency[block] = (frequency[block] * iterations).clamp(MIN_FREQUENCY, MAX_FREQUENCY);
            if let [next] = graph.blocks[block].successors[..] {
                let share = if next > block { frequency[block] } else { 0.0 };
                frequency[next] += share;
                continue;
            }
            let left_loop = |to| self.loops.innermost(block).filter(|&header| !self.loop_contains(header, to));
            // Code that is entered in an inner loop has one header for that and for the loops round it.
            let is_latch = |to: BlockId| {
                graph.blocks[to].chain.len() == 1 && matches!(graph.blocks[to].successors[..], [next] if next <= block)
            };
            let has_latch = graph.blocks[block].successors.iter().any(|&to| is_latch(to));
            let odds = |to: BlockId| match graph[graph.blocks[to].terminator()].op {
                _ if graph.blocks[to].cold => COLD_ODDS,
                Op::Exit { .. } | Op::Unreachable => 1.0 / ASSUMED_ITERATIONS,
                _ if left_loop(to).is_some() || (has_latch && !is_latch(to)) => 1.0 / ASSUMED_ITERATIONS,
                _ => 1.0,
            };
            let successors = &graph.blocks[block].successors;
            let total: f32 = successors.iter().map(|&to| odds(to)).sum();
            for &to in successors.iter().filter(|&&to| to > block) {
                let share = frequency[block] * odds(to) / total;
                frequency[to] += share;
            }
        }
        self.frequency = frequency;
    }
}

/// The blocks of a graph and the edges between them.
struct ControlFlow<'a>(&'a Graph);

impl jitlab_graph::Graph for ControlFlow<'_> {
    type Node = BlockId;

    fn node_count(&self) -> usize {
        self.0.blocks.len()
    }

    fn entry(&self) -> BlockId {
        BlockId::ENTRY
    }

    fn successors(&self, block: BlockId) -> impl DoubleEndedIterator<Item = BlockId> {
        self.0.blocks[block].successors.iter().copied()
    }
}

/// Appends to each block a successor that only it jumps to, and takes that successor out of `order`.
fn join_straight_lines(graph: &mut Graph, order: &mut Vec<BlockId>) {
    let mut entering_edges = vec![0; graph.blocks.len()];
    for &successor in order.iter().flat_map(|&block| &graph.blocks[block].successors) {
        entering_edges[successor] += 1;
    }
    order.retain(|&block| {
        while let [next] = graph.blocks[block].successors[..]
            && entering_edges[next] == 1
            && graph[graph.blocks[block].terminator()].op == Op::Jump
            && graph.blocks[next].phis.is_empty()
            && graph.blocks[next].cold == graph.blocks[block].cold
        {
            let next = std::mem::take(&mut graph.blocks[next]);
            let block = &mut graph.blocks[block];
            block.chain.pop();
            block.chain.extend_from_slice(&next.chain);
            block.successors = next.successors;
        }
        !graph.blocks[block].chain.is_empty()
    });
}

/// Keeps only the blocks of `order`, in that order.
fn renumber(graph: &mut Graph, order: &[BlockId]) {
    let mut positions = vec![BlockId::ENTRY; graph.blocks.len()];
    for (position, &block) in order.iter().enumerate() {
        positions[block] = BlockId::new(position);
    }
    graph.blocks = order.iter().map(|&block| std::mem::take(&mut graph.blocks[block])).collect();
    for block in &mut graph.blocks {
        block.successors.iter_mut().for_each(|successor| *successor = positions[*successor]);
    }
}
