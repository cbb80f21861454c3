//! Which way a branch goes, and what going that way shows about its operands.

use jitlab_bytecode::{Comparison, Instr, Opcode, Operand, TypeSet};

use super::{Inputs, is_by_ref};
use crate::analysis::{Knowledge, Range};
use crate::evaluate;

/// Whether a branch jumps, if that is certain.
pub fn jumps(instr: &Instr, [a, b, _]: Inputs) -> Option<bool> {
    let on_literals = || evaluate::jumps(instr, &a.literal()?, b.literal().as_ref());
    match instr.op {
        Opcode::JumpIfByRef if instr.b == Operand::None => is_by_ref(instr, a),
        Opcode::JumpIfType | Opcode::JumpIfPassed => {
            let may = |jump| a.types.intersects(types_that_go(instr, a.types, jump));
            (may(true) != may(false)).then(|| may(true))
        }
        Opcode::JumpIfCompare | Opcode::JumpUnlessCompare => on_literals().or_else(|| {
            comparison(Comparison::decode(instr.x), a, b).map(|holds| holds == (instr.op == Opcode::JumpIfCompare))
        }),
        _ => on_literals(),
    }
}

/// Whether a comparison holds, if the types or the ranges of its operands decide that.
pub fn comparison(comparison: Comparison, a: &Knowledge, b: &Knowledge) -> Option<bool> {
    let are_ints = a.is(TypeSet::INT) && b.is(TypeSet::INT);
    let ints_differ = are_ints && a.range.intersection(b.range).is_empty();
    let decided = |always: bool, never: bool| (are_ints && (always || never)).then_some(always);
    match comparison {
        Comparison::Identical | Comparison::NotIdentical => (ints_differ || !a.read_types().intersects(b.read_types()))
            .then_some(comparison == Comparison::NotIdentical),
        Comparison::Equal | Comparison::NotEqual => ints_differ.then_some(comparison == Comparison::NotEqual),
        Comparison::Less => decided(a.range.max < b.range.min, a.range.min >= b.range.max),
        Comparison::LessOrEqual => decided(a.range.max <= b.range.min, a.range.min > b.range.max),
    }
}

/// Whether the instruction is a branch on `<` or `<=`.
pub fn tests_order(instr: &Instr) -> bool {
    matches!(instr.op, Opcode::JumpIfCompare | Opcode::JumpUnlessCompare)
        && matches!(Comparison::decode(instr.x), Comparison::Less | Comparison::LessOrEqual)
}

/// The operands of which more is known once the instruction has branched.
pub fn narrowed(instr: &Instr) -> [Operand; 2] {
    match instr.op {
        Opcode::JumpIfType | Opcode::JumpIfPassed => [instr.a, Operand::None],
        _ if tests_order(instr) => [instr.a, instr.b],
        _ => [Operand::None; 2],
    }
}

/// The types that the slot `a`, which has `types`, can have once `instr` has jumped or has not.
pub fn types_that_go(instr: &Instr, types: TypeSet, jump: bool) -> TypeSet {
    match instr.op {
        Opcode::JumpIfPassed if jump => !TypeSet::UNDEF,
        Opcode::JumpIfPassed => TypeSet::UNDEF,
        Opcode::JumpIfType if (TypeSet::MIXED | TypeSet::UNDEF).contains(types) => {
            let mut tested = evaluate::tested_types(instr);
            tested.set(TypeSet::UNDEF, tested.contains(TypeSet::NULL));
            if jump { tested } else { !tested }
        }
        _ => TypeSet::all(),
    }
}

/// The ints that operand `position` can be once `instr` has jumped or has not.
///
/// Only a comparison with an int shows anything: every int is less than some float.
pub fn range_that_goes(instr: &Instr, inputs: Inputs, position: usize, jump: bool) -> Range {
    if !tests_order(instr) || inputs[position].types.contains(TypeSet::REF) || !inputs[1 - position].is(TypeSet::INT) {
        return Range::FULL;
    }
    let (other, holds) = (inputs[1 - position].range, jump == (instr.op == Opcode::JumpIfCompare));
    // If `a < b` fails then `b <= a`, and if `a <= b` fails then `b < a`.
    let gap = i64::from(holds == (Comparison::decode(instr.x) == Comparison::Less));
    if holds == (position == 0) {
        other.max.checked_sub(gap).map_or(Range::EMPTY, |max| Range::new(i64::MIN, max))
    } else {
        other.min.checked_add(gap).map_or(Range::EMPTY, |min| Range::new(min, i64::MAX))
    }
}
