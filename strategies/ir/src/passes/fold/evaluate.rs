//! What each operation gives for constant inputs.
//!
//! It shares no arithmetic with LIR's evaluator, so the conformance tests compare two independent implementations.

use crate::graph::{Op, Relation};
use jitlab_lir::{CheckedOp, FloatCondition, FloatOp, IntOp, UnaryOp};

/// `None` if the operation is not a function of these inputs, or would trap or leave by its exit.
pub fn evaluate(op: Op, inputs: &[i64]) -> Option<i64> {
    Some(match (op, inputs) {
        (Op::Constant(value, _), _) => value,
        (Op::Int(op) | Op::Divide(op), &[a, b]) => int(op, a, b)?,
        (Op::MulHigh, &[a, b]) => ((i128::from(a) * i128::from(b)) >> 64) as i64,
        (Op::Float(op), &[a, b]) => to_bits(float(op, from_bits(a), from_bits(b))),
        (Op::Unary(op), &[a]) => unary(op, a),
        (Op::Compare(Relation::Equal), &[a, b]) => (a == b).into(),
        (Op::Compare(Relation::Less), &[a, b]) => (a < b).into(),
        (Op::Compare(Relation::Below), &[a, b]) => ((a as u64) < b as u64).into(),
        (Op::FloatCompare(condition), &[a, b]) => compare_floats(condition, from_bits(a), from_bits(b)).into(),
        (Op::Overflows(op), &[a, b]) => checked(op, a, b).is_none().into(),
        (Op::Checked { op, .. }, &[a, b]) => checked(op, a, b)?,
        (Op::Select, &[0, _, if_false]) => if_false,
        (Op::Select, &[_, if_true, _]) => if_true,
        _ => return None,
    })
}

pub fn from_bits(bits: i64) -> f64 {
    f64::from_bits(bits as u64)
}

pub fn to_bits(value: f64) -> i64 {
    value.to_bits() as i64
}

fn int(op: IntOp, a: i64, b: i64) -> Option<i64> {
    Some(match op {
        IntOp::Add => a.wrapping_add(b),
        IntOp::Sub => a.wrapping_sub(b),
        IntOp::Mul => a.wrapping_mul(b),
        IntOp::Div => a.checked_div(b)?,
        IntOp::Rem => a.checked_rem(b)?,
        IntOp::And => a & b,
        IntOp::Or => a | b,
        IntOp::Xor => a ^ b,
        IntOp::Shl => a.wrapping_shl(b as u32),
        IntOp::ShrSigned => a.wrapping_shr(b as u32),
        IntOp::ShrUnsigned => (a as u64).wrapping_shr(b as u32) as i64,
    })
}

fn checked(op: CheckedOp, a: i64, b: i64) -> Option<i64> {
    match op {
        CheckedOp::Add => a.checked_add(b),
        CheckedOp::Sub => a.checked_sub(b),
        CheckedOp::Mul => a.checked_mul(b),
    }
}

fn float(op: FloatOp, a: f64, b: f64) -> f64 {
    match op {
        FloatOp::Add => a + b,
        FloatOp::Sub => a - b,
        FloatOp::Mul => a * b,
        FloatOp::Div => a / b,
    }
}

fn compare_floats(condition: FloatCondition, a: f64, b: f64) -> bool {
    match condition {
        FloatCondition::Equal => a == b,
        FloatCondition::NotEqual => a != b,
        FloatCondition::Less => a < b,
        FloatCondition::LessOrEqual => a <= b,
    }
}

fn unary(op: UnaryOp, a: i64) -> i64 {
    let float = from_bits(a);
    match op {
        UnaryOp::Not => a ^ 1,
        UnaryOp::BoolToInt | UnaryOp::FloatFromBits | UnaryOp::FloatToBits => a,
        UnaryOp::IntToFloat => to_bits(a as f64),
        UnaryOp::FloatToInt if float.abs() < -(i64::MIN as f64) => float as i64,
        UnaryOp::FloatToInt => i64::MIN,
        UnaryOp::Abs => to_bits(float.abs()),
        UnaryOp::Sqrt => to_bits(float.sqrt()),
        UnaryOp::Floor => to_bits(float.floor()),
        UnaryOp::Ceil => to_bits(float.ceil()),
    }
}
