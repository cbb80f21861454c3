//! Folding rules. Every floating node is made here, so none exists that a rule could simplify.
//!
//! A rule is one match arm. The operands of a commutative operation are sorted first, with a constant on the right.

mod divide;
mod evaluate;

pub use evaluate::evaluate;

use crate::Options;
use crate::graph::{Graph, Op, Relation};
use crate::id::NodeId;
use evaluate::{from_bits, to_bits};
use jitlab_lir::IntOp::{self, Add, And, Mul, Or, Shl, ShrSigned, ShrUnsigned, Sub, Xor};
use jitlab_lir::UnaryOp::{self, Abs, BoolToInt, Ceil, FloatFromBits, FloatToBits, Floor, IntToFloat, Not};
use jitlab_lir::{CheckedOp, FloatCondition, FloatOp, Type};

impl Graph {
    /// The simplest node that computes `op` of `inputs`.
    pub fn fold(&mut self, op: Op, inputs: &[NodeId]) -> NodeId {
        if let &[a, b] = inputs
            && self.should_swap(op, a, b)
        {
            return self.fold(op, &[b, a]);
        }
        let Options { fold_constants, fold_integers, fold_floats, fold_conditions, overflow_checks, .. } = self.options;
        if fold_constants
            && let Some(value) = evaluate_with(op, inputs, |input| self.as_constant(input))
            && let Some(ty) = self.type_of(op, inputs)
        {
            return self.constant(value, ty);
        }
        let simpler = match (op, inputs) {
            (Op::Int(op), &[x, y]) if fold_integers => match self.as_constant(y) {
                Some(c) => self.fold_int_with_constant(op, x, c),
                None => self.fold_int(op, x, y),
            },
            (Op::Float(op), &[x, y]) if fold_floats => self.fold_float(op, x, y),
            (Op::Unary(Not), &[x]) if fold_conditions => self.as_unary(x, Not),
            (Op::Unary(op), &[x]) if fold_floats => self.fold_unary(op, x),
            (Op::Compare(relation), &[x, y]) if fold_conditions => self.fold_compare(relation, x, y),
            // Selection has no instruction for this one.
            (Op::FloatCompare(FloatCondition::NotEqual), _) => {
                Some(self.fold_negated(Op::FloatCompare(FloatCondition::Equal), inputs))
            }
            (Op::Overflows(op), &[x, y])
                if overflow_checks && self.cannot_overflow(op, [x, y], [self[x].bits, self[y].bits]) =>
            {
                Some(self.bool(false))
            }
            (Op::Select, &[condition, x, y]) if fold_conditions => self.fold_select(condition, x, y),
            _ => None,
        };
        simpler.unwrap_or_else(|| self.intern(op, inputs))
    }

    pub fn fold_negated(&mut self, op: Op, inputs: &[NodeId]) -> NodeId {
        let condition = self.fold(op, inputs);
        self.not(condition)
    }

    pub fn should_swap(&self, op: Op, left: NodeId, right: NodeId) -> bool {
        let key = |node| (self.as_constant(node).is_some(), node);
        op.commutes() && key(left) > key(right)
    }

    /// `bits` bounds the two operands, as `Node::bits` does.
    pub fn cannot_overflow(&self, op: CheckedOp, [x, y]: [NodeId; 2], bits: [u8; 2]) -> bool {
        match (op, self.as_constant(y)) {
            (_, Some(0)) | (CheckedOp::Mul, Some(1)) => true,
            (CheckedOp::Sub, _) => x == y || bits[0].max(bits[1]) < 64,
            (CheckedOp::Add, Some(..0)) => bits[0] < 64,
            _ => bits_of_result(op, bits) < 64,
        }
    }

    fn with_constant(&mut self, op: IntOp, x: NodeId, constant: i64) -> NodeId {
        let constant = self.int(constant);
        self.fold(Op::Int(op), &[x, constant])
    }

    fn negate(&mut self, x: NodeId) -> NodeId {
        let zero = self.int(0);
        self.fold(Op::Int(Sub), &[zero, x])
    }

    fn not(&mut self, condition: NodeId) -> NodeId {
        self.fold(Op::Unary(Not), &[condition])
    }

    /// The bits that may be set in `x`.
    fn possible_bits(&self, x: NodeId) -> i64 {
        u64::MAX.unbounded_shr(64 - u32::from(self[x].bits)) as i64
    }

    fn fold_int_with_constant(&mut self, op: IntOp, x: NodeId, c: i64) -> Option<NodeId> {
        let possible = self.possible_bits(x);
        Some(match (op, c) {
            (Add | Or | Xor | Shl | ShrSigned | ShrUnsigned, 0) | (Mul, 1) => x,
            (Mul, 0) | (Or, -1) => self.int(c),
            (Sub, _) => self.with_constant(Add, x, c.wrapping_neg()),
            (Mul, -1) => self.negate(x),
            (Mul, _) if c.count_ones() == 1 => self.with_constant(Shl, x, c.trailing_zeros().into()),
            (And, _) if possible & c == possible => x,
            (And, _) if possible & c == 0 => self.int(0),
            (Shl | ShrSigned | ShrUnsigned, ..0 | 64..) => self.with_constant(op, x, c & 63),
            (ShrSigned, _) if possible >= 0 => self.with_constant(ShrUnsigned, x, c),
            (ShrUnsigned, _) if possible as u64 >> c == 0 => self.int(0),
            (Add | Mul | And | Or | Xor, _) if let Some((y, d)) = self.as_int_with_constant(x, op) => {
                self.with_constant(op, y, evaluate(Op::Int(op), &[c, d])?)
            }
            (Shl | ShrSigned | ShrUnsigned, _)
                if let Some((y, d)) = self.as_int_with_constant(x, op)
                    && c + d < 64 =>
            {
                self.with_constant(op, y, c + d)
            }
            _ => return None,
        })
    }

    fn fold_int(&mut self, op: IntOp, x: NodeId, y: NodeId) -> Option<NodeId> {
        Some(match op {
            Sub | Xor if x == y => self.int(0),
            And | Or if x == y => x,
            Sub if let Some((a, b)) = self.as_binary(x, Op::Int(Add))
                && (a == y || b == y) =>
            {
                if a == y {
                    b
                } else {
                    a
                }
            }
            Shl | ShrSigned | ShrUnsigned if let Some((count, 63)) = self.as_int_with_constant(y, And) => {
                self.fold(Op::Int(op), &[x, count])
            }
            _ => return None,
        })
    }

    fn fold_float(&mut self, op: FloatOp, x: NodeId, y: NodeId) -> Option<NodeId> {
        const FRACTION: i64 = (1 << 52) - 1;
        let bits = self.as_constant(y)?;
        let c = from_bits(bits);
        Some(match op {
            FloatOp::Mul if c == 1.0 => x,
            FloatOp::Mul if c == 2.0 => self.fold(Op::Float(FloatOp::Add), &[x, x]),
            // Only a power of two has an exact reciprocal.
            FloatOp::Div if bits & FRACTION == 0 && c.is_normal() && c.recip().is_normal() => {
                let reciprocal = self.constant(to_bits(c.recip()), Type::F64);
                self.fold(Op::Float(FloatOp::Mul), &[x, reciprocal])
            }
            _ => return None,
        })
    }

    fn fold_unary(&self, op: UnaryOp, x: NodeId) -> Option<NodeId> {
        let Op::Unary(inner) = self[x].op else { return None };
        match (op, inner) {
            (FloatFromBits, FloatToBits) | (FloatToBits, FloatFromBits) => Some(self.input(x, 0)),
            (Abs, Abs) | (Floor | Ceil, Floor | Ceil | IntToFloat) => Some(x),
            _ => None,
        }
    }

    fn fold_compare(&mut self, relation: Relation, x: NodeId, y: NodeId) -> Option<NodeId> {
        use Relation::{Below, Equal, Less};
        let greatest = self.possible_bits(x);
        Some(match (relation, self.as_constant(y)) {
            _ if x == y => self.bool(relation == Equal),
            (Equal, Some(c)) => return self.fold_equals_constant(x, c),
            (Below, Some(0)) => self.bool(false),
            (Less, Some(..=0)) if greatest >= 0 => self.bool(false),
            (Less | Below, Some(c)) if (0..c).contains(&greatest) => self.bool(true),
            _ => return None,
        })
    }

    fn fold_equals_constant(&mut self, x: NodeId, c: i64) -> Option<NodeId> {
        let equal = Op::Compare(Relation::Equal);
        Some(match self[x].op {
            _ if c & !self.possible_bits(x) != 0 => self.bool(false),
            Op::Unary(BoolToInt) if c == 1 => self.input(x, 0),
            Op::Unary(BoolToInt) => self.not(self.input(x, 0)),
            Op::Select
                if let &[condition, a, b] = self.inputs(x)
                    && let (Some(a), Some(b)) = (self.as_constant(a), self.as_constant(b)) =>
            {
                let inputs = [condition, self.bool(a == c), self.bool(b == c)];
                self.fold(Op::Select, &inputs)
            }
            // Whether a remainder is zero does not depend on its sign.
            Op::Int(Sub) if c == 0 => {
                let (dividend, divisor) = self.as_remainder_by_power_of_two(x)?;
                let inputs = [self.with_constant(And, dividend, divisor - 1), self.int(0)];
                self.fold(equal, &inputs)
            }
            _ => return None,
        })
    }

    fn fold_select(&mut self, condition: NodeId, x: NodeId, y: NodeId) -> Option<NodeId> {
        use Op::Constant;
        Some(match (self[condition].op, self[x].op, self[y].op) {
            _ if x == y => x,
            (Constant(0, _), ..) => y,
            (Constant(..), ..) => x,
            (Op::Unary(Not), ..) => self.fold(Op::Select, &[self.input(condition, 0), y, x]),
            (_, Constant(1, Type::Bool), Constant(0, _)) => condition,
            (_, Constant(0, Type::Bool), Constant(1, _)) => self.not(condition),
            (_, Constant(1, Type::I64), Constant(0, _)) => self.fold(Op::Unary(BoolToInt), &[condition]),
            _ => return None,
        })
    }
}

/// Evaluates `op`, if `value_of` knows each of its at most three inputs.
pub fn evaluate_with(op: Op, inputs: &[NodeId], value_of: impl Fn(NodeId) -> Option<i64>) -> Option<i64> {
    let mut values = [0; 3];
    for (value, &input) in values.iter_mut().zip(inputs) {
        *value = value_of(input)?;
    }
    evaluate(op, &values[..inputs.len()])
}

/// Bounds the result by the `bits` of the operands. 64 or more says nothing.
pub fn bits_of_result(op: CheckedOp, [x, y]: [u8; 2]) -> u8 {
    match op {
        CheckedOp::Add => x.max(y) + 1,
        CheckedOp::Sub => 64,
        CheckedOp::Mul => x + y,
    }
}

/// The operation without its overflow check.
pub fn wrapping(op: CheckedOp) -> IntOp {
    match op {
        CheckedOp::Add => Add,
        CheckedOp::Sub => Sub,
        CheckedOp::Mul => Mul,
    }
}
