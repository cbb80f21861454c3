//! Global code motion: gives each floating node a block, as late as its uses allow and outside every loop it can leave.
//!
//! Loads and divisions are pinned, so nothing here can move one above the guard that makes it safe.

use crate::cfg::Cfg;
use crate::graph::{Graph, Op};
use crate::id::{BlockId, NodeId};

/// Frequencies are guesses, so a block that is within this factor of another counts as running as often.
const SAME_FREQUENCY_RATIO: f32 = 1.25;

/// Returns the block of each live node. Constants belong to none, and are said to be in the entry.
pub fn place(graph: &Graph, cfg: &Cfg, floating: &[NodeId], uses: &[u32]) -> Vec<BlockId> {
    let mut blocks = vec![BlockId::ENTRY; graph.node_count()];
    // The last block that dominates all the uses seen so far.
    let mut latest = vec![None; graph.node_count()];
    let note_use = |latest: &mut Vec<Option<BlockId>>, input: NodeId, block| {
        if graph[input].op.floats() && graph.as_constant(input).is_none() {
            latest[input] = Some(latest[input].map_or(block, |other| cfg.dominators.common_ancestor(other, block)));
        }
    };
    for block in cfg.blocks() {
        for &phi in &graph.blocks[block].phis {
            blocks[phi] = block;
            cfg.predecessors[block].iter().for_each(|&from| note_use(&mut latest, graph.phi_input(phi, from), from));
        }
        for &node in graph.blocks[block].chain.iter().filter(|&&node| graph[node].op != Op::Jump) {
            blocks[node] = block;
            graph.inputs(node).iter().for_each(|&input| note_use(&mut latest, input, block));
        }
    }

    // Ids order floating nodes after their inputs, so neither direction needs a search.
    for &node in floating {
        blocks[node] = earliest(graph, &blocks, node);
    }
    for &node in floating.iter().rev() {
        let block = hoist(graph, cfg, blocks[node], latest[node].expect("a live node has a use"));
        blocks[node] = block;
        graph.inputs(node).iter().for_each(|&input| note_use(&mut latest, input, block));
    }
    for &node in floating {
        // Sinking the only use of a value saves no register, and no time either unless the block runs less often.
        let early = earliest(graph, &blocks, node);
        let late = blocks[node];
        let frees_a_register = |&input: &NodeId| uses[input.index()] == 1 && graph.as_constant(input).is_none();
        if cfg.loops.innermost(early) == cfg.loops.innermost(late)
            && cfg.frequency[early] < SAME_FREQUENCY_RATIO * cfg.frequency[late]
            && graph.inputs(node).iter().any(frees_a_register)
        {
            blocks[node] = early;
        }
    }
    blocks
}

/// The blocks of a node's inputs all dominate its uses, so the last in order is the deepest in the dominator tree.
fn earliest(graph: &Graph, blocks: &[BlockId], node: NodeId) -> BlockId {
    graph.inputs(node).iter().map(|input| blocks[input.index()]).max().unwrap_or(BlockId::ENTRY)
}

fn hoist(graph: &Graph, cfg: &Cfg, earliest: BlockId, mut block: BlockId) -> BlockId {
    // What only cold code needs must not take a register through the hot loop around it.
    while graph.options.hoisting
        && !graph.blocks[block].cold
        && let Some(header) = cfg.loops.innermost(block)
        && earliest < header
    {
        block = cfg.dominators.parent(header);
    }
    block
}
