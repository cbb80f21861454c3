//! Sparse conditional constant propagation: finds the phis that stay constant round a loop.
//!
//! Folding is pessimistic, since it meets a loop's phi before the loop's body. This pass assumes that every value is
//! constant and every block unreachable until it sees otherwise. It replaces only phis: folding does the rest.

use crate::cfg::Cfg;
use crate::graph::{Graph, Op};
use crate::id::{BlockId, NodeId};
use crate::passes::fold::evaluate_with;
use jitlab_graph::Lists;
use jitlab_lir::{CheckedOp, IntOp};

#[derive(Clone, Copy, PartialEq)]
enum Lattice {
    Unseen,
    Constant(i64),
    Varying,
}

#[derive(Clone, Copy)]
enum User {
    /// A node that computes its value from its inputs.
    Node(NodeId),
    Phi(NodeId, BlockId),
    /// The block's `Branch` or `Switch`.
    Choice(BlockId),
}

/// Returns whether it replaced anything. No node in use may have a replaced input.
pub fn run(graph: &mut Graph, cfg: &Cfg) -> bool {
    if !graph.options.sccp
        || !cfg.blocks().any(|block| {
            cfg.has_backward_edge(block)
                && Cfg::is_worth_a_walk(cfg.frequency[block], graph)
                && has_promising_phi(graph, cfg, block)
        })
    {
        return false;
    }
    let values = Solver::solve(graph, cfg);
    let mut changed = false;
    for block in cfg.blocks() {
        for index in 0..graph.blocks[block].phis.len() {
            let phi = graph.blocks[block].phis[index];
            if let (Lattice::Constant(value), Some(ty)) = (values[phi], graph[phi].ty) {
                let constant = graph.constant(value, ty);
                graph.replace(phi, constant);
                changed = true;
            }
        }
    }
    changed
}

/// Optimism has to start from a constant that enters a cycle, and is wasted on a phi that plainly changes.
fn has_promising_phi(graph: &Graph, cfg: &Cfg, block: BlockId) -> bool {
    graph.blocks[block].phis.iter().any(|&phi| {
        let mut inputs = cfg.predecessors[block].iter().map(|&from| graph.phi_input(phi, from));
        let Some(constant) = inputs.clone().find(|&input| graph.as_constant(input).is_some()) else { return false };
        inputs.all(|input| match (graph[input].op, graph.inputs(input)) {
            (Op::Constant(..), _) => input == constant,
            (Op::Load(_) | Op::Call { .. }, _) => false,
            (Op::Int(IntOp::Add) | Op::Checked { op: CheckedOp::Add | CheckedOp::Sub, .. }, &[x, step, ..]) => {
                x != phi || graph.as_constant(step).is_none()
            }
            _ => true,
        })
    })
}

/// The inputs that decide the node's value, or `None` if they do not.
fn operands(graph: &Graph, node: NodeId) -> Option<&[NodeId]> {
    match graph[node].op {
        Op::Checked { .. } | Op::Divide(_) => Some(&graph.inputs(node)[..2]),
        op => op.floats().then(|| graph.inputs(node)),
    }
}

fn find_users(graph: &Graph, cfg: &Cfg) -> Lists<NodeId, User> {
    let mut users = Vec::with_capacity(graph.node_count());
    for node in graph.node_ids().filter(|&node| !graph.is_replaced(node)) {
        users.extend(operands(graph, node).into_iter().flatten().map(|&input| (input, User::Node(node))));
    }
    for block in cfg.blocks() {
        for &phi in &graph.blocks[block].phis {
            users
                .extend(cfg.predecessors[block].iter().map(|&from| (graph.phi_input(phi, from), User::Phi(phi, from))));
        }
        let terminator = graph.blocks[block].terminator();
        if matches!(graph[terminator].op, Op::Branch | Op::Switch) {
            users.push((graph.input(terminator, 0), User::Choice(block)));
        }
    }
    Lists::group(graph.node_count(), users.iter().copied())
}

struct Solver<'a> {
    graph: &'a Graph,
    values: Vec<Lattice>,
    reachable: Vec<bool>,
    changed_nodes: Vec<NodeId>,
    reached_blocks: Vec<BlockId>,
}

impl<'a> Solver<'a> {
    fn solve(graph: &'a Graph, cfg: &Cfg) -> Vec<Lattice> {
        let users = find_users(graph, cfg);
        let values = vec![Lattice::Unseen; graph.node_count()];
        let reachable = vec![false; graph.blocks.len()];
        let mut solver = Self { graph, values, reachable, changed_nodes: Vec::new(), reached_blocks: Vec::new() };
        for node in graph.node_ids() {
            match graph[node].op {
                Op::Constant(value, _) => solver.lower(node, Lattice::Constant(value)),
                Op::Parameter(_) | Op::Load(_) | Op::Call { .. } => solver.lower(node, Lattice::Varying),
                _ => {}
            }
        }
        solver.reach(BlockId::ENTRY);
        loop {
            if let Some(block) = solver.reached_blocks.pop() {
                solver.visit_terminator(block);
            } else if let Some(node) = solver.changed_nodes.pop() {
                users[node].iter().for_each(|&user| solver.visit_user(user, node));
            } else {
                return solver.values;
            }
        }
    }

    fn visit_user(&mut self, user: User, input: NodeId) {
        match user {
            User::Node(node) => self.lower(node, self.evaluate(node)),
            User::Phi(phi, from) if self.reachable[from] => self.lower(phi, self.values[input]),
            User::Choice(block) if self.reachable[block] => self.visit_terminator(block),
            User::Phi(..) | User::Choice(_) => {}
        }
    }

    fn evaluate(&self, node: NodeId) -> Lattice {
        let op = self.graph[node].op;
        let inputs = operands(self.graph, node).unwrap_or_default();
        if inputs.iter().any(|&input| self.values[input] == Lattice::Unseen) {
            return Lattice::Unseen;
        }
        let constant = |input| if let Lattice::Constant(value) = self.values[input] { Some(value) } else { None };
        match (op, constant(inputs[0])) {
            (Op::Select, Some(condition)) => self.values[inputs[if condition == 0 { 2 } else { 1 }]],
            _ => evaluate_with(op, inputs, constant).map_or(Lattice::Varying, Lattice::Constant),
        }
    }

    fn visit_terminator(&mut self, block: BlockId) {
        let graph = self.graph;
        let terminator = graph.blocks[block].terminator();
        let successors = &graph.blocks[block].successors;
        match graph[terminator].op {
            Op::Jump => {
                for &phi in &graph.blocks[successors[0]].phis {
                    self.lower(phi, self.values[graph.phi_input(phi, block)]);
                }
                self.reach(successors[0]);
            }
            Op::Branch | Op::Switch => match self.values[graph.input(terminator, 0)] {
                Lattice::Unseen => {}
                Lattice::Constant(value) => self.reach(graph.chosen_successor(block, value)),
                Lattice::Varying => successors.iter().for_each(|&successor| self.reach(successor)),
            },
            _ => {}
        }
    }

    fn reach(&mut self, block: BlockId) {
        if !std::mem::replace(&mut self.reachable[block], true) {
            self.reached_blocks.push(block);
        }
    }

    /// Values only move down the lattice, so each node changes at most twice.
    fn lower(&mut self, node: NodeId, value: Lattice) {
        self.values[node] = match (self.values[node], value) {
            (Lattice::Varying, _) | (_, Lattice::Unseen) => return,
            (old, new) if old == new => return,
            (Lattice::Unseen, new) => new,
            _ => Lattice::Varying,
        };
        self.changed_nodes.push(node);
    }
}
