//! Jump threading: where paths join only to branch on a value that each brings, each path branches for itself.
//!
//! A comparison with a fast and a slow path has this shape. Joined, its result would have to be put in a register and
//! tested again; apart, each path compares and jumps, or already knows where it is going.

use crate::cfg::Cfg;
use crate::graph::{Block, Graph, Op};
use crate::id::{BlockId, NodeId};
use crate::passes::dead_code;
use jitlab_lir::Type;
use smallvec::{SmallVec, smallvec};

/// How many operations with a constant may lie between the phi and the branch.
const MAX_STEPS: usize = 2;

/// A branch on `steps` of `phi`, the last step first.
struct Candidate {
    join: BlockId,
    phi: NodeId,
    steps: SmallVec<[NodeId; MAX_STEPS]>,
}

/// Returns how often the joins that it removed would have run, if it removed any. No node in use may have a replaced
/// input.
pub fn run(graph: &mut Graph, cfg: &Cfg) -> Option<f32> {
    if !graph.options.threading {
        return None;
    }
    let mut candidates: Vec<Candidate> = cfg.blocks().filter_map(|block| candidate(graph, cfg, block)).collect();
    if !candidates.is_empty() {
        // Any other use of what the join defines would need new phis further down.
        let uses = dead_code::remove(graph, cfg);
        candidates.retain(|Candidate { join, phi, steps }| {
            graph.blocks[*join].phis == [*phi] && uses[*phi] == 1 && steps.iter().all(|&step| uses[step] == 1)
        });
    }
    for candidate in &candidates {
        cfg.predecessors[candidate.join].iter().for_each(|&from| branch_early(graph, candidate, from));
    }
    candidates.iter().map(|candidate| cfg.frequency[candidate.join]).reduce(|a, b| a + b)
}

fn candidate(graph: &Graph, cfg: &Cfg, join: BlockId) -> Option<Candidate> {
    let block = &graph.blocks[join];
    if block.chain.len() > 1 || graph[block.terminator()].op != Op::Branch || cfg.has_backward_edge(join) {
        return None;
    }
    let mut node = graph.input(block.terminator(), 0);
    let mut steps = SmallVec::new();
    while !block.phis.contains(&node) {
        let &[left, right] = graph.inputs(node) else { return None };
        if !graph[node].op.floats() || graph.as_constant(right).is_none() || steps.len() == MAX_STEPS {
            return None;
        }
        steps.push(std::mem::replace(&mut node, left));
    }
    let is_known = |&from: &BlockId| graph.as_constant(graph.phi_input(node, from)).is_some();
    let gains = graph[node].ty == Some(Type::Bool) || cfg.predecessors[join].iter().any(is_known);
    gains.then_some(Candidate { join, phi: node, steps })
}

/// Replaces the jump from `from` to the join with a copy of the join's branch.
fn branch_early(graph: &mut Graph, candidate: &Candidate, from: BlockId) {
    graph.rank = graph[graph.blocks[from].terminator()].rank;
    let input = graph.phi_input(candidate.phi, from);
    let condition = candidate
        .steps
        .iter()
        .rev()
        .fold(input, |left, &step| graph.fold(graph[step].op, &[left, graph.input(step, 1)]));
    graph.blocks[from].chain.pop();
    if let Some(value) = graph.as_constant(condition) {
        let jump = graph.add(Op::Jump, None, &[]);
        graph.blocks[from].successors[0] = graph.chosen_successor(candidate.join, value);
        return graph.blocks[from].chain.push(jump);
    }
    let mut successors = SmallVec::<[BlockId; 2]>::from_slice(&graph.blocks[candidate.join].successors);
    for target in &mut successors {
        let cold = graph.blocks[from].cold || graph.blocks[*target].cold;
        let chain = smallvec![graph.add(Op::Jump, None, &[])];
        graph.blocks.push(Block { phis: Vec::new(), chain, successors: smallvec![*target], cold });
        *target = BlockId::new(graph.blocks.len() - 1);
    }
    let branch = graph.add(Op::Branch, None, &[condition]);
    let block = &mut graph.blocks[from];
    block.chain.push(branch);
    block.successors = successors;
}
