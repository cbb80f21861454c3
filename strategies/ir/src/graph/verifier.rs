//! Checks what every pass may assume of the graph, and must leave true.
//!
//! Blocks ([`structure`]):
//!
//! - A chain holds pinned nodes other than phis, and its last node, alone, is a terminator.
//! - A jump has one successor, a branch two, a switch at least one, and other terminators none.
//! - The entry is not cold, has no phis and no predecessors, and holds all the parameters, each once.
//! - No edge is critical: a block with phis or with several predecessors is reached only by jumps.
//! - A jump has an input for each phi of its successor, of the same type.
//!
//! Order and values ([`graph`]):
//!
//! - A block comes after its dominator, and the blocks of a loop are consecutive.
//! - A pinned node stands in one place, and has not been replaced.
//! - A node has the number and types of inputs that its operation takes.
//! - A floating node's inputs have smaller ids than it has.
//! - Every pinned node that a node depends on, directly or through floating nodes, comes before it on all paths.

use crate::cfg::Cfg;
use crate::graph::text::Mnemonic;
use crate::graph::{Graph, Op};
use crate::id::{BlockId, NodeId};
use jitlab_lir::Type::{self, Bool, F64, I64};

const INT_ARGUMENTS: usize = 6;
const FLOAT_ARGUMENTS: usize = 8;

type Check = Result<(), String>;

macro_rules! require {
    ($condition:expr, $($message:tt)+) => {
        if !$condition {
            return Err(format!($($message)+));
        }
    };
}

/// What must hold before a [`Cfg`] can be made.
pub fn structure(graph: &Graph) -> Check {
    require!(!graph.blocks.is_empty(), "the graph has no block");
    let mut entering_edges = vec![0; graph.blocks.len()];
    for &successor in graph.blocks.iter().flat_map(|block| &block.successors) {
        require!(successor.index() < graph.blocks.len(), "{successor:?} does not exist");
        entering_edges[successor] += 1;
    }
    let entry = &graph.blocks[BlockId::ENTRY];
    require!(entering_edges[0] == 0, "an edge leads to the entry");
    require!(entry.phis.is_empty() && !entry.cold, "the entry has phis or is cold");
    (0..graph.blocks.len()).map(BlockId::new).try_for_each(|block| {
        let checked = chain(graph, block).and_then(|()| edges(graph, block, &entering_edges));
        checked.map_err(|problem| format!("{block:?}: {problem}"))
    })
}

fn chain(graph: &Graph, block: BlockId) -> Check {
    let chain = &graph.blocks[block].chain;
    require!(chain.last().is_some_and(|&last| graph[last].op.ends_block()), "there is no terminator");
    let mut is_taken = [false; INT_ARGUMENTS];
    for op in chain[..chain.len() - 1].iter().map(|&node| graph[node].op) {
        require!(!op.floats() && !op.ends_block() && !matches!(op, Op::Phi(_)), "`{}` is out of place", Mnemonic(op));
        if let Op::Parameter(index) = op {
            let is_new = is_taken.get_mut(usize::from(index)).is_some_and(|taken| !std::mem::replace(taken, true));
            require!(is_new && block == BlockId::ENTRY, "parameter {index} is repeated, too high or not in the entry");
        }
    }
    Ok(())
}

fn edges(graph: &Graph, block: BlockId, entering_edges: &[u32]) -> Check {
    let terminator = graph.blocks[block].terminator();
    let successors = &graph.blocks[block].successors;
    let op = graph[terminator].op;
    let expected = match op {
        Op::Jump => 1,
        Op::Branch => 2,
        Op::Switch => successors.len().max(1),
        _ => 0,
    };
    require!(successors.len() == expected, "`{}` has {} successors", Mnemonic(op), successors.len());
    for &successor in successors {
        let is_join = entering_edges[successor.index()] > 1 || !graph.blocks[successor].phis.is_empty();
        require!(op == Op::Jump || !is_join, "the edge to {successor:?} is critical");
        for phi in graph.live_phis(successor) {
            let Op::Phi(index) = graph[phi].op else { return Err(format!("{successor:?} has a phi that is none")) };
            let passed = graph.inputs(terminator).get(index as usize).and_then(|&input| graph[input].ty);
            require!(passed == graph[phi].ty, "the jump has no input of the right type for phi {index}");
        }
    }
    Ok(())
}

/// A block, and an index into its list of nodes. Phis and constants are at zero, and the list starts at one.
type Position = (BlockId, usize);

pub fn graph(graph: &Graph, cfg: &Cfg) -> Check {
    structure(graph)?;
    // By node: from where its value can be had. For a floating node that is where its last input can.
    let mut available: Vec<Option<Position>> =
        graph.node_ids().map(|node| graph.as_constant(node).map(|_| (BlockId::ENTRY, 0))).collect();
    let precedes = |a: Position, b: Position| a <= b && cfg.dominators.dominates(a.0, b.0);
    for (block, nodes) in cfg.blocks().zip(graph.inputs_first()) {
        require!(block == BlockId::ENTRY || cfg.dominators.parent(block) < block, "{block:?} precedes its dominator");
        require!(
            cfg.loops.around(block).all(|header| cfg.loop_contains(header, block)),
            "{block:?} is outside its loop"
        );
        graph.live_phis(block).for_each(|phi| available[phi] = Some((block, 0)));
        for (index, node) in (1..).zip(nodes) {
            let op = graph[node].op;
            let inputs = graph.current_inputs(block, node);
            let place = || format!("{block:?}: `{}`", Mnemonic(op));
            operands(graph, op, &inputs).map_err(|problem| format!("{}: {problem}", place()))?;
            require!(available[node].is_none() && !graph.is_replaced(node), "{} is repeated or replaced", place());
            let mut position = (block, index);
            if op.floats() {
                require!(graph.inputs(node).iter().all(|&input| input < node), "{} is older than an input", place());
                position = inputs.iter().filter_map(|&input| available[input]).max().unwrap_or(position);
            }
            let is_ready = |&input: &NodeId| available[input].is_some_and(|from| precedes(from, position));
            require!(inputs.iter().all(is_ready), "{} has an input that is not defined on every path to it", place());
            available[node] = Some(position);
        }
    }
    Ok(())
}

/// Checks the number and the types of a node's inputs.
pub fn operands(graph: &Graph, op: Op, inputs: &[NodeId]) -> Check {
    let types: Option<Vec<Type>> = inputs.iter().map(|&input| graph[input].ty).collect();
    let types = types.ok_or("an input has no value")?;
    let arms = types.get(1).copied().unwrap_or(I64);
    let (fixed, takes_more): (&[Type], bool) = match op {
        Op::Constant(..) | Op::Parameter(_) | Op::Phi(_) | Op::Unreachable => (&[], false),
        Op::Int(_) | Op::MulHigh | Op::Compare(_) | Op::Overflows(_) | Op::Divide(_) => (&[I64, I64], false),
        Op::Float(_) | Op::FloatCompare(_) => (&[F64, F64], false),
        Op::Unary(op) => (&[op.operand_type()], false),
        Op::Select => (&[Bool, arms, arms], false),
        Op::Load(_) | Op::Switch | Op::Return => (&[I64], false),
        Op::Store(access) => (&[I64, access.width.value_type()], false),
        Op::Branch => (&[Bool], false),
        Op::Checked { .. } => (&[I64, I64], true),
        Op::Call { .. } => (&[I64], true),
        Op::Guard { .. } => (&[Bool], true),
        Op::Jump | Op::Exit { .. } => (&[], true),
    };
    let list = |types: &[Type]| types.iter().map(Type::to_string).collect::<Vec<_>>().join(", ");
    let fits = if takes_more { types.starts_with(fixed) } else { types == fixed };
    require!(fits, "expected inputs ({}), found ({})", list(fixed), list(&types));
    if let Op::Call { .. } = op {
        let count = |ty| types[1..].iter().filter(|&&argument| argument == ty).count();
        require!(
            count(I64) <= INT_ARGUMENTS && count(F64) <= FLOAT_ARGUMENTS && count(Bool) == 0,
            "a call passes at most {INT_ARGUMENTS} i64 and {FLOAT_ARGUMENTS} f64, and no bool"
        );
    }
    Ok(())
}
