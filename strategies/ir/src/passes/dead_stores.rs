//! Removes the stores that their own block overwrites before anything can look: a load, a call or an exit.

use crate::graph::{Access, Graph, Op, bytes_of};
use crate::id::NodeId;

/// Bounds the cost of each access.
const CAPACITY: usize = 16;

pub fn remove(graph: &mut Graph) {
    if !graph.options.dead_stores {
        return;
    }
    let mut blocks = std::mem::take(&mut graph.blocks);
    // The places that are written further down, and not read before that.
    let mut overwritten: Vec<(NodeId, Access)> = Vec::new();
    // A store, another and the terminator make three.
    for block in blocks.iter_mut().filter(|block| block.chain.len() >= 3) {
        for index in (0..block.chain.len()).rev() {
            let node = block.chain[index];
            match graph[node].op {
                Op::Store(access) => {
                    let base = graph.input(node, 0);
                    let covers = |&(later_base, later): &(NodeId, Access)| {
                        (later_base, later.offset) == (base, access.offset)
                            && bytes_of(later.width) >= bytes_of(access.width)
                    };
                    if overwritten.iter().any(covers) {
                        block.chain[index] = NodeId::NONE;
                    } else if overwritten.len() < CAPACITY {
                        overwritten.push((base, access));
                    }
                }
                Op::Load(access) => {
                    overwritten.retain(|&place| !graph.may_overlap(place, (graph.input(node, 0), access)))
                }
                op if op.has_effect() => overwritten.clear(),
                _ => {}
            }
        }
        block.chain.retain(|&mut node| node != NodeId::NONE);
    }
    graph.blocks = blocks;
}
