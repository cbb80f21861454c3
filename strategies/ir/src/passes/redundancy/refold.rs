//! Brings floating nodes up to date: one whose input was replaced is folded again, and replaced in its turn.

use crate::graph::Graph;
use crate::id::NodeId;

pub struct Refolder {
    is_current: Vec<bool>,
    pending: Vec<NodeId>,
}

impl Refolder {
    pub fn new(graph: &Graph) -> Self {
        Self { is_current: vec![false; graph.node_count()], pending: Vec::new() }
    }

    /// The node that now stands for `root`. The pinned nodes that it depends on must be final.
    #[inline]
    pub fn current(&mut self, graph: &mut Graph, root: NodeId) -> NodeId {
        let root = graph.resolve(root);
        if self.is_stale(graph, root) { self.refold(graph, root) } else { root }
    }

    fn refold(&mut self, graph: &mut Graph, root: NodeId) -> NodeId {
        self.pending.push(root);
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
            if inputs.iter().ne(graph.inputs(node)) {
                graph.rank = graph[node].rank;
                let folded = graph.fold(graph[node].op, inputs);
                graph.replace(node, folded);
            }
            let current = graph.resolve(node);
            if self.is_current.len() <= current.index() {
                self.is_current.resize(graph.node_count(), false);
            }
            self.is_current[current] = true;
            self.pending.pop();
        }
        graph.resolve(root)
    }

    fn is_stale(&self, graph: &Graph, node: NodeId) -> bool {
        graph[node].op.floats() && graph.as_constant(node).is_none() && self.is_current.get(node.index()) != Some(&true)
    }
}
