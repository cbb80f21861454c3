//! Removes the nodes that no effect depends on, dead cycles of phis included, and counts the uses of the rest.

use crate::cfg::Cfg;
use crate::graph::{Graph, Op};
use crate::id::{BlockId, NodeId};

/// Returns how often each node is used. A floating node is dead if that is never.
pub fn remove(graph: &mut Graph, cfg: &Cfg) -> Vec<u32> {
    let keeps_all = !graph.options.dead_code;
    let is_root = |op: Op| op.has_effect() || keeps_all && !op.floats();
    let mut block_of_phi = vec![BlockId::ENTRY; graph.node_count()];
    let mut pending = Vec::with_capacity(graph.node_count());
    for (block, data) in cfg.blocks().zip(&graph.blocks) {
        for &phi in &data.phis {
            block_of_phi[phi] = block;
            if keeps_all {
                pending.push(phi);
            }
        }
        // A jump's inputs are used by the phis that take them, if those are alive.
        let roots = data.chain.iter().filter(|&&node| is_root(graph[node].op) && !matches!(graph[node].op, Op::Jump));
        roots.for_each(|&node| pending.push(node));
    }

    let mut uses = vec![0; graph.node_count()];
    while let Some(node) = pending.pop() {
        let mut count = |input: NodeId| {
            debug_assert!(!graph.is_replaced(input), "{node:?} still uses {input:?}");
            uses[input] += 1;
            if uses[input] == 1 && !is_root(graph[input].op) {
                pending.push(input);
            }
        };
        if let Op::Phi(_) = graph[node].op {
            cfg.predecessors[block_of_phi[node]].iter().for_each(|&from| count(graph.phi_input(node, from)));
        } else {
            graph.inputs(node).iter().for_each(|&input| count(input));
        }
    }

    let mut blocks = std::mem::take(&mut graph.blocks);
    for block in &mut blocks {
        block.phis.retain(|&phi| uses[phi] > 0 || keeps_all);
        block.chain.retain(|&mut node| uses[node] > 0 || is_root(graph[node].op));
    }
    graph.blocks = blocks;
    uses
}
