//! Brings floating nodes up to date: one whose input was replaced is folded again, and replaced in its turn.

use crate::graph::Graph;
use crate::id::NodeId;

#[derive(Default)]
pub struct Refolder {
    is_current: Vec<bool>,
    pending: Vec<NodeId>,
}

impl Refolder {
    /// The node that now stands for `root`. The pinned nodes that it depends on must be final.
    pub fn current(&mut self, graph: &mut Graph, root: NodeId) -> NodeId {
        let root = graph.resolve(root);
        if self.is_stale(graph, root) {
            self.pending.push(root);
        }
        while let Some(&node) = self.pending.last() {
            let count = graph.inputs(node).len();
            let mut inputs = [NodeId::NONE; 3];
            let inputs = &mut inputs[..count];
            for (index, input) in inputs.iter_mut().enumerate() {
                *input = graph.resolve(graph.input(node, index));
            }
            if let Some(&stale) = inputs.iter().find(|&&input| self.is_stale(graph, input)) {
                self.pending.push(stale);
                continue;
            }
            if inputs != graph.inputs(node) {
                graph.rank = graph[node].rank;
                let folded = graph.fold(graph[node].op, inputs);
                graph.replace(node, folded);
            }
            let current = graph.resolve(node);
            self.is_current.resize(graph.node_count(), false);
            self.is_current[current] = true;
            self.pending.pop();
        }
        graph.resolve(root)
    }

    fn is_stale(&self, graph: &Graph, node: NodeId) -> bool {
        self.is_current.get(node.index()) != Some(&true) && graph[node].op.floats()
    }
}
