//! Writes the graph. Nodes are numbered in order, and constants are written where they are used.

use super::Mnemonic;
use crate::graph::{Graph, Op};
use crate::id::{BlockId, NodeId};
use crate::schedule::Schedule;
use jitlab_lir::Type;
use std::fmt::{Display, Formatter, Result};

pub struct Listing<'a> {
    graph: &'a Graph,
    /// By block.
    nodes: Vec<Vec<NodeId>>,
    numbers: Vec<usize>,
}

impl<'a> Listing<'a> {
    pub fn scheduled(graph: &'a Graph, schedule: &Schedule) -> Self {
        Self::new(graph, schedule.spans.iter().map(|span| schedule.order[span.clone()].to_vec()).collect())
    }

    /// A floating node is shown before its first user, which says nothing of where it will run.
    pub fn unscheduled(graph: &'a Graph) -> Self {
        Self::new(graph, graph.inputs_first())
    }

    fn new(graph: &'a Graph, nodes: Vec<Vec<NodeId>>) -> Self {
        let mut numbers = vec![0; graph.node_count()];
        let all = (0..)
            .map(BlockId)
            .zip(&nodes)
            .flat_map(|(block, nodes)| graph.live_phis(block).chain(nodes.iter().copied()));
        for (number, node) in all.filter(|&node| graph[node].ty.is_some()).enumerate() {
            numbers[node] = number;
        }
        Self { graph, nodes, numbers }
    }

    fn name(&self, node: NodeId) -> String {
        match self.graph[node].op {
            Op::Constant(value, Type::I64) => value.to_string(),
            Op::Constant(value, Type::Bool) => (value != 0).to_string(),
            Op::Constant(bits, Type::F64) => match f64::from_bits(bits as u64) {
                nan if nan.is_nan() => format!("nan.{bits:x}"),
                float => format!("{float:?}"),
            },
            _ => format!("n{}", self.numbers[node]),
        }
    }

    /// The operation does not say what type a phi or a call has. It is `i64` unless written.
    fn definition(&self, node: NodeId) -> String {
        match (self.graph[node].op, self.graph[node].ty) {
            (Op::Phi(_) | Op::Call { .. }, Some(ty)) if ty != Type::I64 => format!("{}: {ty}", self.name(node)),
            _ => self.name(node),
        }
    }

    fn write_node(&self, f: &mut Formatter, block: BlockId, node: NodeId) -> Result {
        let graph = self.graph;
        let successors = &self.graph.blocks[block].successors;
        let result = graph[node].ty.map(|_| format!("{} = ", self.definition(node))).unwrap_or_default();
        write!(f, "    {result}{}", Mnemonic(graph[node].op))?;
        let inputs = list(graph.current_inputs(block, node).into_iter().map(|input| self.name(input)));
        match graph[node].op {
            Op::Jump => writeln!(f, " {:?}{inputs}", successors[0]),
            Op::Branch | Op::Switch => writeln!(f, "{inputs} {successors:?}"),
            _ => writeln!(f, "{inputs}"),
        }
    }
}

impl Display for Listing<'_> {
    fn fmt(&self, f: &mut Formatter) -> Result {
        for (block, nodes) in (0..).map(BlockId).zip(&self.nodes) {
            let phis = list(self.graph.live_phis(block).map(|phi| self.definition(phi)));
            writeln!(f, "{block:?}{phis}{}:", if self.graph.blocks[block].cold { " cold" } else { "" })?;
            nodes.iter().try_for_each(|&node| self.write_node(f, block, node))?;
        }
        Ok(())
    }
}

/// A list in parentheses, or nothing.
fn list(items: impl Iterator<Item = String>) -> String {
    let items: Vec<String> = items.collect();
    if items.is_empty() { String::new() } else { format!("({})", items.join(", ")) }
}
