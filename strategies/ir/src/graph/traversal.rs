//! Views of the graph between passes, when nodes may still name inputs that were replaced and nothing is scheduled.
//!
//! They serve the printer and the verifier, and so are plain rather than fast.

use crate::graph::{Graph, Op};
use crate::id::{BlockId, NodeId};

impl Graph {
    pub fn live_phis(&self, block: BlockId) -> impl Iterator<Item = NodeId> {
        self.blocks[block].phis.iter().copied().filter(|&phi| !self.is_replaced(phi))
    }

    /// What now stands for the inputs of `node`, which is in `block`. A jump has one for each phi that is left.
    pub fn current_inputs(&self, block: BlockId, node: NodeId) -> Vec<NodeId> {
        let current = |input| self.peek_resolved(input);
        if self[node].op == Op::Jump {
            self.live_phis(self.blocks[block].successors[0]).map(|phi| current(self.phi_input(phi, block))).collect()
        } else {
            self.inputs(node).iter().copied().map(current).collect()
        }
    }

    /// Each block's chain, with every floating node but the constants just before its first user.
    pub fn inputs_first(&self) -> Vec<Vec<NodeId>> {
        let mut is_listed = vec![false; self.node_count()];
        let list_block = |block: BlockId| {
            let mut listed = Vec::new();
            let mut pending: Vec<_> = self.blocks[block].chain.iter().rev().map(|&node| (node, false)).collect();
            while let Some((node, has_inputs_listed)) = pending.pop() {
                if has_inputs_listed {
                    listed.push(node);
                } else if !(self[node].op.floats() && std::mem::replace(&mut is_listed[node], true)) {
                    pending.push((node, true));
                    let is_computed = |&input: &NodeId| self[input].op.floats() && self.as_constant(input).is_none();
                    let inputs = self.current_inputs(block, node).into_iter().rev().filter(is_computed);
                    pending.extend(inputs.map(|input| (input, false)));
                }
            }
            listed
        };
        (0..self.blocks.len()).map(BlockId::new).map(list_block).collect()
    }
}
