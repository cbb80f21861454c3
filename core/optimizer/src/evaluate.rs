//! Evaluates instructions on literals.
//!
//! Each function gives `None` unless PHP's answer is certain and comes with no warning, deprecation or exception.
//! So floats are never turned into text, which depends on the `precision` setting, and NaN is never coerced, which
//! warns.

use std::borrow::Cow;
use std::cmp::Ordering;

use jitlab_bytecode::Literal::{self, Array, Bool, Float, Int, Null, Str};
use jitlab_bytecode::{BinaryOp, CastKind, Comparison, Instr, LiteralKey, Opcode, TypeSet, UpdateOp};
use jitlab_semantics::arithmetic;
use jitlab_semantics::compare::{compare_numbers, compare_strings};
use jitlab_semantics::number::{fits_int, float_to_int, with_int_digits};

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
        _ => arithmetic::fold(op, a.as_number()?, b.as_number()?).map(Literal::from),
    }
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

fn order(a: &Literal, b: &Literal) -> Option<Ordering> {
    match (a, b) {
        (Str(a), Str(b)) => Some(compare_strings(a, b)),
        (Bool(_), _) | (_, Bool(_)) | (Null, Null) => Some(a.truth()?.cmp(&b.truth()?)),
        _ => Some(compare_numbers(a.as_number()?, b.as_number()?)),
    }
}

fn cast(kind: CastKind, value: &Literal) -> Option<Literal> {
    Some(match (kind, value) {
        (CastKind::Bool, _) => Bool(value.truth()?),
        (CastKind::Int, Null | Bool(_)) => Int(value.truth()?.into()),
        (CastKind::Int, &Int(value)) => Int(value),
        (CastKind::Int, &Float(value)) if fits_int(value) => Int(float_to_int(value)),
        (CastKind::Float, _) => Float(value.as_number()?.to_float()),
        (CastKind::String, _) => Str(text(value)?.into()),
        _ => return None,
    })
}

/// What `echo` prints for it.
pub fn text(value: &Literal) -> Option<Cow<'_, [u8]>> {
    match value {
        Null | Bool(false) => Some(Cow::Borrowed(b"")),
        Bool(true) => Some(Cow::Borrowed(b"1")),
        Int(value) => Some(Cow::Owned(with_int_digits(*value, <[u8]>::to_vec))),
        Str(bytes) => Some(Cow::Borrowed(bytes)),
        Float(_) | Array(_) => None,
    }
}
