//! The scheduled graph as text. Nodes are numbered in order, and constants are written where they are used.

use crate::graph::{Access, Graph, Op};
use crate::id::{BlockId, NodeId};
use crate::schedule::Schedule;
use jitlab_lir::Type;
use std::fmt::{Display, Formatter, Result};

pub struct Listing<'a> {
    graph: &'a Graph,
    schedule: &'a Schedule,
    numbers: Vec<usize>,
}

impl<'a> Listing<'a> {
    pub fn new(graph: &'a Graph, schedule: &'a Schedule) -> Self {
        let mut numbers = vec![0; graph.node_count()];
        let blocks = graph.blocks.iter().zip(&schedule.spans);
        let nodes = blocks.flat_map(|(block, span)| block.phis.iter().chain(&schedule.order[span.clone()]));
        for (number, &node) in nodes.filter(|&&node| graph[node].ty.is_some()).enumerate() {
            numbers[node] = number;
        }
        Self { graph, schedule, numbers }
    }

    fn name(&self, node: NodeId) -> String {
        match self.graph[node].op {
            Op::Constant(value, Type::I64) => value.to_string(),
            Op::Constant(value, Type::Bool) => (value != 0).to_string(),
            Op::Constant(bits, Type::F64) => format!("{:?}", f64::from_bits(bits as u64)),
            _ => format!("n{}", self.numbers[node]),
        }
    }

    /// A list in parentheses, or nothing.
    fn list(&self, nodes: impl IntoIterator<Item = NodeId>) -> String {
        let names: Vec<String> = nodes.into_iter().map(|node| self.name(node)).collect();
        if names.is_empty() { String::new() } else { format!("({})", names.join(", ")) }
    }

    fn write_node(&self, f: &mut Formatter, block: BlockId, node: NodeId) -> Result {
        let (graph, successors) = (self.graph, &self.graph.blocks[block].successors);
        let result = graph[node].ty.map(|_| format!("{} = ", self.name(node))).unwrap_or_default();
        write!(f, "    {result}{}", mnemonic(graph[node].op).to_lowercase())?;
        let inputs = self.list(graph.inputs(node).iter().copied());
        match graph[node].op {
            Op::Jump => {
                let inputs = graph.blocks[successors[0]].phis.iter().map(|&phi| graph.phi_input(phi, block));
                writeln!(f, " {:?}{}", successors[0], self.list(inputs))
            }
            Op::Branch | Op::Switch => writeln!(f, "{inputs} {successors:?}"),
            _ => writeln!(f, "{inputs}"),
        }
    }
}

impl Display for Listing<'_> {
    fn fmt(&self, f: &mut Formatter) -> Result {
        for (index, (block, span)) in self.graph.blocks.iter().zip(&self.schedule.spans).enumerate() {
            writeln!(f, "b{index}{}:{}", self.list(block.phis.iter().copied()), if block.cold { " cold" } else { "" })?;
            for &node in &self.schedule.order[span.clone()] {
                self.write_node(f, BlockId::new(index), node)?;
            }
        }
        Ok(())
    }
}

fn mnemonic(op: Op) -> String {
    let memory = |Access { width, class, offset }| format!("{width:?}.c{}{offset:+}", class.0);
    match op {
        Op::Int(op) | Op::Divide(op) => format!("{op:?}"),
        Op::Float(op) => format!("f{op:?}"),
        Op::Unary(op) => format!("{op:?}"),
        Op::Compare(relation) => format!("{relation:?}"),
        Op::FloatCompare(condition) => format!("f{condition:?}"),
        Op::Overflows(op) => format!("overflows.{op:?}"),
        Op::Parameter(index) => format!("parameter.{index}"),
        Op::Checked { op, status } => format!("checked.{op:?}.exit{status}"),
        Op::Load(access) => format!("load.{}", memory(access)),
        Op::Store(access) => format!("store.{}", memory(access)),
        Op::Call { pure, .. } => (if pure { "call.pure" } else { "call" }).to_owned(),
        Op::Guard { expected, status } => format!("guard.{expected}.exit{status}"),
        Op::Exit { status } => format!("exit{status}"),
        _ => format!("{op:?}"),
    }
}
