//! Removes the phis that can only ever hold one value, such as those of variables that a loop does not assign.

use crate::cfg::Cfg;
use crate::graph::Graph;
use crate::id::{BlockId, NodeId};

/// Returns whether it removed any.
pub fn remove_redundant(graph: &mut Graph, cfg: &Cfg) -> bool {
    let mut removed_any = false;
    // Removing an inner loop's phi can make the outer loop's redundant, so this takes a sweep for each level.
    while cfg.blocks().fold(false, |removed, block| removed | simplify_block(graph, block, &cfg.predecessors[block])) {
        removed_any = true;
    }
    removed_any
}

/// Removes the phis of `block` whose inputs from `predecessors` agree.
pub fn simplify_block(graph: &mut Graph, block: BlockId, predecessors: &[BlockId]) -> bool {
    if graph.blocks[block].phis.is_empty() {
        return false;
    }
    let mut phis = std::mem::take(&mut graph.blocks[block].phis);
    let before = phis.len();
    phis.retain(|&phi| {
        if let Some(value) = only_input(graph, phi, predecessors) {
            graph.replace(phi, value);
        }
        !graph.is_replaced(phi)
    });
    let removed = phis.len() < before;
    graph.blocks[block].phis = phis;
    removed
}

fn only_input(graph: &mut Graph, phi: NodeId, predecessors: &[BlockId]) -> Option<NodeId> {
    if graph.is_replaced(phi) || !graph.options.phis {
        return None;
    }
    let inputs = predecessors.iter().map(|&from| graph.resolve(graph.phi_input(phi, from)));
    let mut others = inputs.filter(|&input| input != phi);
    let first = others.next()?;
    others.all(|input| input == first).then_some(first)
}
