//! Removes the pinned nodes whose outcome is already known: loads, stores, guards, checks and branches.
//!
//! It is one walk over the blocks in order, because each discovery feeds the next: a forwarded load folds a
//! comparison, which decides a branch, which leaves a phi with one input.

mod facts;
mod memory;
mod refold;

use crate::cfg::Cfg;
use crate::graph::{Access, Graph, Op};
use crate::id::{BlockId, NodeId};
use crate::passes::fold::{bits_of_result, evaluate_with, wrapping};
use crate::passes::phis;
use facts::{Dominating, Facts};
use jitlab_lir::{CheckedOp, IntOp, Type, UnaryOp, Width};
use memory::{KnownMemory, Snapshot};
use refold::Refolder;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

/// Deep enough to decide `tag & mask == 0` from a known tag.
const CONDITION_DEPTH: u32 = 2;

/// Returns whether it removed an edge. Afterwards no node in use has a replaced input.
pub fn eliminate(graph: &mut Graph, cfg: &Cfg) -> bool {
    let mut walk = Walk {
        memory_after: vec![None; graph.blocks.len()],
        refolder: Refolder::new(graph),
        facts: Facts::new(graph, cfg),
        graph,
        cfg,
        block: BlockId::ENTRY,
        memory: KnownMemory::default(),
        first_computations: FxHashMap::default(),
        computations: Dominating::default(),
        removed_edge: false,
    };
    for block in cfg.blocks() {
        if walk.enter(block) {
            walk.visit_chain();
        }
    }
    walk.removed_edge
}

/// An operation, the type of its result, and its operands.
type Computation = (Op, Option<Type>, SmallVec<[NodeId; 4]>);

enum Outcome {
    Keep,
    Remove,
    Replace(NodeId),
    /// The node always takes its exit, whose values follow this many operands.
    Leave {
        status: u32,
        operands: u32,
    },
}

struct Walk<'a> {
    graph: &'a mut Graph,
    cfg: &'a Cfg,
    block: BlockId,
    memory: KnownMemory,
    /// `None` for a block that the walk has not passed, or found unreachable.
    memory_after: Vec<Option<Snapshot>>,
    facts: Facts<'a>,
    refolder: Refolder,
    /// Value numbering for pinned nodes. Equal ones are filed under the first of them.
    first_computations: FxHashMap<Computation, NodeId>,
    computations: Dominating<NodeId>,
    removed_edge: bool,
}

impl Walk<'_> {
    /// Gathers what is known at the start of `block`, and returns whether it may still be reached.
    fn enter(&mut self, block: BlockId) -> bool {
        self.block = block;
        self.facts.block = block;
        let still_leads_here = |&from: &BlockId| {
            self.memory_after[from].is_some()
                && match self.graph.blocks[from].successors[..] {
                    [] => false,
                    [only] => only == block,
                    _ => true,
                }
        };
        let mut sources = SmallVec::<[BlockId; 8]>::new();
        self.cfg
            .earlier_predecessors(block)
            .iter()
            .copied()
            .filter(still_leads_here)
            .for_each(|from| sources.push(from));
        if block == BlockId::ENTRY || self.cfg.is_irreducible_entry(block) {
            self.memory.clear();
        } else if sources.is_empty() {
            return false;
        } else {
            self.merge_memory(&sources);
            self.learn_from_edge(sources[0]);
        }
        let complete = !self.cfg.has_backward_edge(block);
        phis::simplify_block(self.graph, block, if complete { &sources } else { &[] });
        true
    }

    fn merge_memory(&mut self, sources: &[BlockId]) {
        self.memory.merge(sources.iter().filter_map(|&from| self.memory_after[from].clone()));
        if self.cfg.loops.is_header(self.block) {
            for &node in self.cfg.blocks_of_loop(self.block).flat_map(|block| &self.graph.blocks[block].chain) {
                if self.memory.is_empty() {
                    break;
                }
                self.memory.forget_written_by(self.graph, node);
            }
        }
    }

    fn learn_from_edge(&mut self, from: BlockId) {
        let from = &self.graph.blocks[from];
        let value = match self.graph[from.terminator()].op {
            Op::Branch => usize::from(from.successors[0] == self.block),
            Op::Switch => match from.successors.iter().position(|&case| case == self.block) {
                Some(case) if case + 1 < from.successors.len() => case,
                _ => return,
            },
            _ => return,
        };
        self.facts.learn(self.graph, self.graph.input(from.terminator(), 0), value as i64);
    }

    fn visit_chain(&mut self) {
        let mut chain = std::mem::take(&mut self.graph.blocks[self.block].chain);
        let mut has_left = false;
        chain.retain(|&mut node| {
            if has_left {
                return false;
            }
            self.update_inputs(node);
            match self.visit(node) {
                Outcome::Keep => return true,
                Outcome::Remove => {}
                Outcome::Replace(value) => self.graph.replace(node, value),
                Outcome::Leave { status, operands } => {
                    self.graph.rewrite(node, Op::Exit { status }, operands);
                    self.graph.blocks[self.block].successors.clear();
                    has_left = true;
                    self.removed_edge = true;
                }
            }
            has_left
        });
        self.graph.blocks[self.block].chain = chain;
        self.simplify_choice();
        self.memory_after[self.block] = Some(self.memory.save());
    }

    fn update_inputs(&mut self, node: NodeId) {
        // A constant in place of a phi's input would only hide that the phi is redundant.
        let substitutes = self.graph[node].op != Op::Jump;
        for index in 0..self.graph.inputs(node).len() {
            let old = self.graph.input(node, index);
            if self.graph.as_constant(old).is_none() {
                let current = self.refolder.current(self.graph, old);
                let new = if substitutes { self.substitute(current) } else { current };
                if new != old {
                    self.graph.inputs_mut(node)[index] = new;
                }
            }
        }
        self.graph.rank = self.graph[node].rank;
    }

    /// The constant that `node` is known to be here, if it is small enough to be cheaper than a register.
    fn substitute(&mut self, node: NodeId) -> NodeId {
        if let Some(ty) = self.graph[node].ty
            && self.graph.as_constant(node).is_none()
            && let Some(value) = self.facts.value(self.graph, node, if ty == Type::Bool { CONDITION_DEPTH } else { 0 })
            && i32::try_from(value).is_ok()
        {
            return self.graph.constant(value, ty);
        }
        node
    }

    fn visit(&mut self, node: NodeId) -> Outcome {
        match self.graph[node].op {
            Op::Load(access) => self.visit_load(node, access),
            Op::Store(access) => self.visit_store(node, access),
            Op::Guard { expected, status } => self.visit_guard(node, expected, status),
            Op::Checked { op, status } => self.visit_checked(node, op, status),
            Op::Divide(op) => self.visit_divide(node, op),
            op @ Op::Call { pure: true, .. } => self.reuse(node, op, self.graph.inputs(node).len()),
            _ => {
                self.memory.forget_written_by(self.graph, node);
                Outcome::Keep
            }
        }
    }

    /// Moves a constant that is added to the base into the offset, so that neighbouring fields share a base.
    fn split_address(&mut self, node: NodeId, access: &mut Access) -> NodeId {
        if let Some((base, addend)) = self.graph.as_int_with_constant(self.graph.input(node, 0), IntOp::Add)
            && let Ok(offset) = i32::try_from(addend.wrapping_add(access.offset.into()))
        {
            access.offset = offset;
            self.graph.inputs_mut(node)[0] = base;
        }
        self.graph.input(node, 0)
    }

    fn visit_load(&mut self, node: NodeId, mut access: Access) -> Outcome {
        let base = self.split_address(node, &mut access);
        self.graph.rewrite(node, Op::Load(access), 0);
        let ty = self.graph[node].ty;
        if let Some(value) = self.memory.read(self.graph, base, access, ty) {
            return Outcome::Replace(self.substitute(value));
        }
        self.memory.remember(self.graph, base, access, node);
        Outcome::Keep
    }

    fn visit_store(&mut self, node: NodeId, mut access: Access) -> Outcome {
        let base = self.split_address(node, &mut access);
        let mut value = self.graph.input(node, 1);
        // Memory holds bits, so a value is stored from the kind of register that it is in.
        (value, access.width) = match (access.width, self.graph[value].op) {
            (Width::I64, Op::Unary(UnaryOp::FloatToBits)) => (self.graph.input(value, 0), Width::F64),
            (Width::F64, Op::Unary(UnaryOp::FloatFromBits)) => (self.graph.input(value, 0), Width::I64),
            _ => (value, access.width),
        };
        self.graph.inputs_mut(node)[1] = value;
        self.graph.rewrite(node, Op::Store(access), 0);
        if self.memory.content(base, access).is_some_and(|old| self.substitute(old) == value) {
            return Outcome::Remove;
        }
        self.memory.forget_written_by(self.graph, node);
        self.memory.remember(self.graph, base, access, value);
        Outcome::Keep
    }

    fn visit_guard(&mut self, node: NodeId, mut expected: bool, status: u32) -> Outcome {
        let written = self.graph.input(node, 0);
        match self.decided(written) {
            Some(value) if value == i64::from(expected) => return Outcome::Remove,
            Some(_) => return Outcome::Leave { status, operands: 1 },
            None => {}
        }
        // The exit is only taken for one value of the condition, so it need not keep the condition in a register.
        if let Some(index) = self.graph.inputs(node).iter().rposition(|&input| input == written).filter(|&at| at > 0) {
            self.graph.inputs_mut(node)[index] = self.graph.bool(!expected);
        }
        expected ^= self.strip_negation(node);
        self.graph.rewrite(node, Op::Guard { expected, status }, 0);
        self.facts.learn(self.graph, self.graph.input(node, 0), expected.into());
        Outcome::Keep
    }

    /// The value of a guard's or branch's input, if the test can go.
    fn decided(&self, input: NodeId) -> Option<i64> {
        self.graph.as_constant(input).filter(|_| self.graph.options.branches)
    }

    /// Makes `node` test `c` in place of `!c`, and returns whether it did.
    fn strip_negation(&mut self, node: NodeId) -> bool {
        let Some(condition) = self.graph.as_unary(self.graph.input(node, 0), UnaryOp::Not) else { return false };
        self.graph.inputs_mut(node)[0] = condition;
        true
    }

    fn visit_checked(&mut self, node: NodeId, op: CheckedOp, status: u32) -> Outcome {
        if self.graph.should_swap(self.graph[node].op, self.graph.input(node, 0), self.graph.input(node, 1)) {
            self.graph.inputs_mut(node).swap(0, 1);
        }
        let x = self.graph.input(node, 0);
        let y = self.graph.input(node, 1);
        if self.graph.options.overflow_checks {
            let overflows = evaluate_with(Op::Overflows(op), &[x, y], |input| self.graph.as_constant(input));
            if overflows == Some(1) {
                return Outcome::Leave { status, operands: 2 };
            }
            let bits = [x, y].map(|operand| self.facts.bits(self.graph, operand));
            if overflows == Some(0)
                || self.graph.cannot_overflow(op, [x, y], bits)
                || self.facts.is_safe_step(op, x, self.graph.as_constant(y))
            {
                let result = self.graph.fold(Op::Int(wrapping(op)), &[x, y]);
                self.facts.learn_bits(self.graph, result, bits_of_result(op, bits));
                return Outcome::Replace(result);
            }
        }
        if op == CheckedOp::Mul && self.graph.as_constant(y) == Some(2) && self.graph.options.fold_integers {
            self.graph.inputs_mut(node)[1] = x;
            self.graph.rewrite(node, Op::Checked { op: CheckedOp::Add, status }, 0);
            return self.reuse(node, Op::Overflows(CheckedOp::Add), 2);
        }
        self.reuse(node, Op::Overflows(op), 2)
    }

    fn visit_divide(&mut self, node: NodeId, op: IntOp) -> Outcome {
        let x = self.graph.input(node, 0);
        let divisor = self.graph.input(node, 1);
        match self.graph.as_constant(divisor).and_then(|divisor| self.graph.divide_by_constant(op, x, divisor)) {
            Some(value) => Outcome::Replace(value),
            None => self.reuse(node, Op::Divide(op), 2),
        }
    }

    /// Replaces `node` by a dominating node of the same `kind` with the same first `operands` inputs.
    fn reuse(&mut self, node: NodeId, kind: Op, operands: usize) -> Outcome {
        if !self.graph.options.value_numbering {
            return Outcome::Keep;
        }
        let key = (kind, self.graph[node].ty, self.graph.inputs(node)[..operands].into());
        let first = *self.first_computations.entry(key).or_insert(node);
        if let Some(earlier) = self.computations.get(self.cfg, first, self.block) {
            return Outcome::Replace(earlier);
        }
        self.computations.record(first, self.block, node);
        Outcome::Keep
    }

    fn simplify_choice(&mut self) {
        let terminator = self.graph.blocks[self.block].terminator();
        if !matches!(self.graph[terminator].op, Op::Branch | Op::Switch) {
            return;
        }
        let has_one_way = self.graph.blocks[self.block].successors.len() == 1;
        if let Some(value) = self.decided(self.graph.input(terminator, 0)).or(has_one_way.then_some(0)) {
            self.graph.blocks[self.block].successors =
                smallvec::smallvec![self.graph.chosen_successor(self.block, value)];
            self.graph.rewrite(terminator, Op::Jump, 1);
            self.removed_edge = true;
        } else if self.strip_negation(terminator) {
            self.graph.blocks[self.block].successors.swap(0, 1);
        }
    }
}
