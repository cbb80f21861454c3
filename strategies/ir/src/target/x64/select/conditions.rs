//! Turns a `Bool` into flags. Each user of a comparison repeats it, which is cheaper than keeping its result.

use super::Selector;
use crate::graph::{Op, Relation, bytes_of};
use crate::id::NodeId;
use crate::regalloc::program::Role;
use crate::target::x64::instruction::{Condition, Source, Test};
use jitlab_lir::{FloatCondition, IntOp, UnaryOp, Width};
use jitlab_machine::x64::{Alu, Flag};

impl Selector<'_> {
    pub(super) fn is_computed_condition(&self, node: NodeId) -> bool {
        matches!(self.graph[node].op, Op::Compare(_) | Op::FloatCompare(_) | Op::Overflows(_) | Op::Unary(UnaryOp::Not))
    }

    pub(super) fn condition(&mut self, node: NodeId) -> Condition {
        self.may_fuse &= self.schedule.uses[node] == 1;
        match (self.graph[node].op, self.graph.inputs(node)) {
            (Op::Unary(UnaryOp::Not), &[inner]) => self.condition(inner).negated(),
            (Op::Compare(relation), &[x, y]) => self.compare(relation, x, y),
            (Op::FloatCompare(FloatCondition::Equal), &[x, y]) => {
                let test = Test::FloatsEqual(self.operand(x, Role::Register), self.memory_or_operand(y));
                Condition { test, flag: Flag::EQUAL }
            }
            // Swapped, because NaN sets the flags as "below" does.
            (Op::FloatCompare(condition), &[x, y]) => {
                let test = Test::Floats(self.operand(y, Role::Register), self.memory_or_operand(x));
                Condition {
                    test,
                    flag: if condition == FloatCondition::Less { Flag::ABOVE } else { Flag::BELOW.negated() },
                }
            }
            (Op::Overflows(op), &[x, y]) => {
                Condition { test: Test::Overflow(op, self.memory_or_operand(x), self.source(y)), flag: Flag::OVERFLOW }
            }
            _ => {
                let value = Source::Operand(self.operand(node, Role::Any));
                Condition {
                    test: Test::Alu(Alu::Compare, Width::I64, value, Source::Immediate(0)),
                    flag: Flag::EQUAL.negated(),
                }
            }
        }
    }

    /// The condition of a guard or branch, which unlike a floating node can take over the store before it.
    pub(super) fn branch_condition(&mut self, node: NodeId) -> Condition {
        self.count_down(node).unwrap_or_else(|| self.condition(node))
    }

    /// `sub [count], 1; jz`: the release of a reference, whether it tests the old count or the new.
    fn count_down(&mut self, condition: NodeId) -> Option<Condition> {
        let graph = self.graph;
        let schedule = self.schedule;
        let (tested, expected) = graph.as_binary(condition, Op::Compare(Relation::Equal))?;
        let before = &schedule.order[schedule.spans[self.block].start..schedule.positions[self.root] as usize];
        let store = *before.iter().rev().find(|&&node| !graph[node].op.floats())?;

        let root = std::mem::replace(&mut self.root, store);
        let update = self.as_update(store);
        self.root = root;
        let (old, Alu::Add, step) = update? else { return None };
        let new = graph.input(store, 1);
        // The narrow result is zero exactly when the wide one is, only if the step is small and downwards.
        let amount = graph.as_constant(step).filter(|step| (-127..0).contains(step))?;
        let tests_for_zero = [(new, Some(0)), (old, Some(-amount))].contains(&(tested, graph.as_constant(expected)));
        let is_private = schedule.uses[condition] == 1 && schedule.uses[old] + schedule.uses[new] == 3;
        if !tests_for_zero || !is_private {
            return None;
        }
        self.is_wanted[store] = false;
        Some(Condition { test: self.update(store, Alu::Add, step), flag: Flag::EQUAL })
    }

    fn compare(&mut self, relation: Relation, x: NodeId, y: NodeId) -> Condition {
        if relation == Relation::Equal
            && self.graph.as_constant(y) == Some(0)
            && self.schedule.uses[x] == 1
            && let Some((value, mask)) = self.graph.as_binary(x, Op::Int(IntOp::And))
        {
            return Condition { test: self.test_bits(value, mask), flag: Flag::EQUAL };
        }
        let swaps = self.immediate(x).is_some();
        let (x, y) = if swaps { (y, x) } else { (x, y) };
        let (width, left, right) = match self.immediate(y) {
            Some(immediate) => {
                let (width, left) = self.against_immediate(x, immediate);
                (width, left, Source::Immediate(immediate))
            }
            None if self.is_fusable_word(x) => (Width::I64, self.memory_or_operand(x), self.immediate_or_register(y)),
            None => (Width::I64, Source::Operand(self.operand(x, Role::Register)), self.memory_or_operand(y)),
        };
        // Narrow memory is unsigned.
        let flag = match (relation, swaps) {
            (Relation::Equal, _) => Flag::EQUAL,
            (Relation::Less, false) if width == Width::I64 => Flag::LESS,
            (Relation::Less, true) if width == Width::I64 => Flag::GREATER,
            (_, false) => Flag::BELOW,
            (_, true) => Flag::ABOVE,
        };
        Condition { test: Test::Alu(Alu::Compare, width, left, right), flag }
    }

    fn test_bits(&mut self, value: NodeId, mask: NodeId) -> Test {
        let Some(immediate) = self.immediate(mask) else {
            return Test::Bits(Width::I64, self.memory_or_operand(mask), self.immediate_or_register(value));
        };
        let (width, mut left) = self.against_immediate(value, immediate);
        let byte = (immediate.trailing_zeros() / 8) as i32;
        match &mut left {
            _ if immediate < 0 => Test::Bits(width, left, Source::Immediate(immediate)),
            Source::Memory(address) if immediate >> (8 * byte) < 256 && address.displacement < i32::MAX - 8 => {
                address.displacement += byte;
                Test::Bits(Width::U8, left, Source::Immediate(immediate >> (8 * byte)))
            }
            Source::Memory(_) => Test::Bits(width, left, Source::Immediate(immediate)),
            _ => Test::Bits(if immediate < 256 { Width::U8 } else { Width::U32 }, left, Source::Immediate(immediate)),
        }
    }

    /// A load of any width can stay in memory if the immediate fits that width.
    fn against_immediate(&mut self, node: NodeId, immediate: i32) -> (Width, Source) {
        match self.fusable_width(node) {
            Some(width) if width == Width::I64 || i64::from(immediate) >> (8 * bytes_of(width)) == 0 => {
                (width, Source::Memory(self.address_of(node)))
            }
            _ => (Width::I64, Source::Operand(self.operand(node, Role::Any))),
        }
    }
}
