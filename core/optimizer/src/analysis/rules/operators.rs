//! The types and ranges of arithmetic, casts and updates. The operands are slots, which are read here.

use jitlab_bytecode::{BinaryOp, CastKind, TypeSet, UpdateOp};

use super::when;
use crate::analysis::{Knowledge, Range};
use crate::evaluate;

/// What arithmetic takes as an int.
const INT_LIKE: TypeSet = TypeSet::INT.union(TypeSet::BOOL).union(TypeSet::NULL);

pub fn binary(op: BinaryOp, a: &Knowledge, b: &Knowledge) -> Knowledge {
    let (x, y) = (a.read_types(), b.read_types());
    let bitwise = |operator: fn(Range, Range) -> Range| {
        let ints = if x | y == TypeSet::STRING { Range::EMPTY } else { operator(converted(a), converted(b)) };
        Knowledge::from(ints).or(x & y & TypeSet::STRING)
    };
    match op {
        BinaryOp::Add if x == TypeSet::ARRAY || y == TypeSet::ARRAY => TypeSet::ARRAY.into(),
        BinaryOp::Add => arithmetic(a, b, |x, y| x + y).or(x & y & TypeSet::ARRAY),
        BinaryOp::Sub => arithmetic(a, b, |x, y| x - y),
        BinaryOp::Mul => arithmetic(a, b, |x, y| x * y),
        BinaryOp::Div | BinaryOp::Pow => {
            (TypeSet::FLOAT | when(!ints(a).is_empty() && !ints(b).is_empty(), TypeSet::INT)).into()
        }
        BinaryOp::Mod => converted(a).remainder(converted(b)).into(),
        BinaryOp::Shl => converted(a).shifted_left(converted(b)).into(),
        BinaryOp::Shr => converted(a).shifted_right(converted(b)).into(),
        BinaryOp::BitAnd => bitwise(Range::and),
        BinaryOp::BitOr | BinaryOp::BitXor => bitwise(Range::or),
        BinaryOp::Concat => TypeSet::STRING.into(),
    }
}

/// A result that does not fit in an int is a float.
fn arithmetic(a: &Knowledge, b: &Knowledge, operator: fn(i128, i128) -> i128) -> Knowledge {
    let (range, may_overflow) = ints(a).combine(ints(b), operator);
    Knowledge::from(range).or(when(may_overflow || !INT_LIKE.contains(a.read_types() | b.read_types()), TypeSet::FLOAT))
}

/// The ints that arithmetic may take the operand for. A float stays a float, and an array throws.
fn ints(operand: &Knowledge) -> Range {
    let types = operand.read_types();
    if !(INT_LIKE | TypeSet::FLOAT | TypeSet::ARRAY).contains(types) {
        Range::FULL
    } else if types.intersects(INT_LIKE - TypeSet::INT) {
        operand.range.union(Range::new(0, 1))
    } else {
        operand.range
    }
}

/// The ints that the operand may give where nothing else will do.
fn converted(operand: &Knowledge) -> Range {
    if INT_LIKE.contains(operand.read_types()) { ints(operand) } else { Range::FULL }
}

pub fn bit_not(a: &Knowledge) -> Knowledge {
    let Range { min, max } = converted(a);
    let ints = if a.read_types() == TypeSet::STRING { Range::EMPTY } else { Range::new(!max, !min) };
    Knowledge::from(ints).or(a.read_types() & TypeSet::STRING)
}

/// What a variable holds after an update.
pub fn updated(op: UpdateOp, a: &Knowledge, b: &Knowledge) -> Knowledge {
    if let Some(literal) = a.literal().and_then(|old| evaluate::update(op, &old, b.literal().as_ref())) {
        return literal.into();
    }
    if let Some(op) = op.binary() {
        return binary(op, a, b);
    }
    let (old, step) = (a.read(), Range::only(if op.is_increment() { 1 } else { -1 }));
    let (stepped, may_overflow) = old.range.combine(step, |x, y| x + y);
    // Booleans stay as they are, and so does null under `--`. A string may be numeric.
    Knowledge::from(old.types - TypeSet::INT)
        .or(stepped)
        .or(when(may_overflow, TypeSet::FLOAT))
        .or(if old.types.contains(TypeSet::NULL) { Range::only(1) } else { Range::EMPTY })
        .or(when(old.types.contains(TypeSet::STRING), TypeSet::NUMBER))
}

pub fn cast(kind: CastKind, a: &Knowledge) -> Knowledge {
    match kind {
        _ if cast_types(kind).contains(a.read_types()) => a.read(),
        CastKind::Int => converted(a).into(),
        _ => cast_types(kind).into(),
    }
}

pub fn cast_types(kind: CastKind) -> TypeSet {
    match kind {
        CastKind::Bool => TypeSet::BOOL,
        CastKind::Int => TypeSet::INT,
        CastKind::Float => TypeSet::FLOAT,
        CastKind::String => TypeSet::STRING,
        CastKind::Array => TypeSet::ARRAY,
        CastKind::Object => TypeSet::OBJECT,
    }
}
