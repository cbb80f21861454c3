//! Evaluates instructions on literals.
//!
//! Each function gives `None` unless PHP's answer is certain and comes with no warning, deprecation or exception.
//! So floats are never turned into text, which depends on the `precision` setting, and NaN is never coerced, which
//! warns.

use std::borrow::Cow;
use std::cmp::Ordering;

use jitlab_bytecode::Literal::{self, Array, Bool, Float, Int, Null, Str};
use jitlab_bytecode::{BinaryOp, CastKind, Comparison, Instr, LiteralKey, Opcode, TypeSet, UpdateOp};

/// Without a limit, forty lines of `$s .= $s` would fill the memory.
const LONGEST_STRING: usize = 1024;

/// A literal array is a list of entries, so each look into it is a search.
const LONGEST_SEARCH: usize = 64;

/// The result of an instruction that does nothing but compute it from `a`, and from `b` if it has one.
pub fn result(instr: &Instr, a: &Literal, b: Option<&Literal>) -> Option<Literal> {
    Some(match (instr.op, a) {
        (Opcode::Move | Opcode::MoveQuiet, _) => a.clone(),
        (Opcode::Compare, _) => Bool(compare(Comparison::decode(instr.x), a, b?)?),
        (Opcode::Spaceship, _) => Int(order(a, b?)? as i64),
        (Opcode::Not, _) => Bool(!a.truth()?),
        (Opcode::BitNot, Int(a)) => Int(!a),
        (Opcode::Cast, _) => cast(CastKind::decode(instr.x), a)?,
        (Opcode::TypeIs, _) => Bool(tested_types(instr).contains(TypeSet::of(a))),
        (Opcode::Isset, _) => Bool(*a != Null),
        (Opcode::Count, Array(elements)) => Int(elements.len() as i64),
        (Opcode::Strlen, Str(bytes)) => Int(bytes.len() as i64),
        (Opcode::GetDim | Opcode::GetDimQuiet | Opcode::GetListItem, Array(entries)) => element(entries, b?)?.clone(),
        (op, _) => binary(op.binary()?, a, b?)?,
    })
}

/// Whether a branch jumps.
pub fn jumps(instr: &Instr, a: &Literal, b: Option<&Literal>) -> Option<bool> {
    Some(match instr.op {
        Opcode::JumpIfTrue => a.truth()?,
        Opcode::JumpIfFalse => !a.truth()?,
        Opcode::JumpIfCompare => compare(Comparison::decode(instr.x), a, b?)?,
        Opcode::JumpUnlessCompare => !compare(Comparison::decode(instr.x), a, b?)?,
        Opcode::JumpIfType => tested_types(instr).contains(TypeSet::of(a)),
        _ => return None,
    })
}

/// The new value of a place that held `old`.
pub fn update(op: UpdateOp, old: &Literal, operand: Option<&Literal>) -> Option<Literal> {
    match op.binary() {
        Some(op) => binary(op, old, operand?),
        None => binary(if op.is_increment() { BinaryOp::Add } else { BinaryOp::Sub }, old, &Int(1)),
    }
}

/// The immediate of `TypeIs` and `JumpIfType`.
pub fn tested_types(instr: &Instr) -> TypeSet {
    TypeSet::from_bits_truncate(instr.x as u16)
}

fn element<'a>(entries: &'a [(LiteralKey, Literal)], key: &Literal) -> Option<&'a Literal> {
    let is_wanted = |candidate: &LiteralKey| match (candidate, key) {
        (LiteralKey::Int(candidate), Int(key)) => candidate == key,
        (LiteralKey::Str(candidate), Str(key)) => candidate == key,
        _ => false,
    };
    entries.iter().take(LONGEST_SEARCH).find(|(key, _)| is_wanted(key)).map(|(_, element)| element)
}

fn binary(op: BinaryOp, a: &Literal, b: &Literal) -> Option<Literal> {
    match (op, a, b) {
        (BinaryOp::Concat, ..) => {
            let a = text(a)?;
            let b = text(b)?;
            (a.len() + b.len() <= LONGEST_STRING).then(|| Str([a, b].concat().into()))
        }
        (_, &Int(a), &Int(b)) => integer(op, a, b).map(Int).or_else(|| float(op, a as f64, b as f64)),
        _ => float(op, number(a)?, number(b)?),
    }
}

/// `None` also where the result is a float: an overflow, or a division with a remainder.
fn integer(op: BinaryOp, a: i64, b: i64) -> Option<i64> {
    match op {
        BinaryOp::Add => a.checked_add(b),
        BinaryOp::Sub => a.checked_sub(b),
        BinaryOp::Mul => a.checked_mul(b),
        BinaryOp::Div => (a.checked_rem(b)? == 0).then(|| a / b),
        BinaryOp::Mod => (b != 0).then(|| a.wrapping_rem(b)),
        BinaryOp::Pow => a.checked_pow(b.try_into().ok()?),
        BinaryOp::BitAnd => Some(a & b),
        BinaryOp::BitOr => Some(a | b),
        BinaryOp::BitXor => Some(a ^ b),
        BinaryOp::Shl => (b >= 0).then(|| if b < 64 { a << b } else { 0 }),
        BinaryOp::Shr => (b >= 0).then(|| a >> b.min(63)),
        BinaryOp::Concat => None,
    }
}

fn float(op: BinaryOp, a: f64, b: f64) -> Option<Literal> {
    let result = match op {
        BinaryOp::Add => a + b,
        BinaryOp::Sub => a - b,
        BinaryOp::Mul => a * b,
        BinaryOp::Div if b != 0.0 => a / b,
        _ => return None,
    };
    // Rust does not promise which NaN comes out, and `pack` can tell them apart.
    (!result.is_nan()).then_some(Float(result))
}

fn compare(comparison: Comparison, a: &Literal, b: &Literal) -> Option<bool> {
    let identical = || (!matches!((a, b), (Array(_), Array(_)))).then(|| a == b);
    Some(match comparison {
        Comparison::Identical => identical()?,
        Comparison::NotIdentical => !identical()?,
        Comparison::Equal => order(a, b)?.is_eq(),
        Comparison::NotEqual => order(a, b)?.is_ne(),
        Comparison::Less => order(a, b)?.is_lt(),
        Comparison::LessOrEqual => order(a, b)?.is_le(),
    })
}

/// Whether the first byte is enough to tell that the string is not numeric.
pub fn is_plainly_text(bytes: &[u8]) -> bool {
    bytes.first().is_none_or(u8::is_ascii_alphabetic)
}

fn order(a: &Literal, b: &Literal) -> Option<Ordering> {
    match (a, b) {
        (Int(a), Int(b)) => Some(a.cmp(b)),
        (Str(a), Str(b)) => (is_plainly_text(a) || is_plainly_text(b)).then(|| a.cmp(b)),
        (Bool(_), _) | (_, Bool(_)) | (Null, Null) => Some(a.truth()?.cmp(&b.truth()?)),
        _ => number(a)?.partial_cmp(&number(b)?),
    }
}

fn cast(kind: CastKind, value: &Literal) -> Option<Literal> {
    Some(match (kind, value) {
        (CastKind::Bool, _) => Bool(value.truth()?),
        (CastKind::Int, Null | Bool(_)) => Int(value.truth()?.into()),
        (CastKind::Int, &Int(value)) => Int(value),
        (CastKind::Int, &Float(value)) if value.abs() < i64::MAX as f64 => Int(value as i64),
        (CastKind::Float, _) => Float(number(value)?),
        (CastKind::String, _) => Str(text(value)?.into()),
        _ => return None,
    })
}

fn number(value: &Literal) -> Option<f64> {
    match *value {
        Int(value) => Some(value as f64),
        Float(value) => Some(value),
        _ => None,
    }
}

/// What `echo` prints for it.
pub fn text(value: &Literal) -> Option<Cow<'_, [u8]>> {
    match value {
        Null | Bool(false) => Some(Cow::Borrowed(b"")),
        Bool(true) => Some(Cow::Borrowed(b"1")),
        Int(value) => Some(Cow::Owned(value.to_string().into_bytes())),
        Str(bytes) => Some(Cow::Borrowed(bytes)),
        Float(_) | Array(_) => None,
    }
}
