//! `peephole`: simplifies single instructions and neighbouring pairs, with what inference knows of their operands.

use jitlab_bytecode::{CastKind, Comparison, Instr, Literal, Opcode, Operand, Pc, TypeSet};

use crate::analysis::{Inference, is_silent};
use crate::{Unit, patterns};

pub fn run(unit: &mut Unit) {
    let Some(inference) = unit.inference() else { return };
    let cfg = &inference.ssa.cfg;
    patterns::merge_echoes(unit, cfg, |_, pc| inference.input(pc, 0).literal());
    for pc in unit.pcs().filter(|&pc| inference.is_reached(pc)) {
        if unit.instr(pc).op.jumps() {
            simplify_branch(unit, &inference, pc);
        } else if let Some(operand) = identity(unit, &inference, pc) {
            unit.replace_with_move(pc, operand);
        }
    }
    // This comes last, since it moves operands from one instruction to another.
    for pc in unit.pcs().filter(|&pc| inference.is_reached(pc)) {
        if patterns::is_test(unit.instr(pc).op)
            && let Some(next) = patterns::follower(unit, cfg, pc)
            && is_read_once(unit, &inference, pc)
        {
            patterns::fuse_test_and_branch(unit, pc, next);
            if let Some(joined) = joined(unit.instr(pc), unit.instr(next)) {
                unit.replace_all(&[unit.removal(pc), (next, joined)]);
            }
        }
    }
}

/// Removes a test that always goes one way, or whose two ways are the same.
fn simplify_branch(unit: &mut Unit, inference: &Inference, pc: Pc) {
    let jumps = if unit.instr(pc).target == pc + 1 { Some(false) } else { inference.jumps(pc) };
    if let Some(jumps) = jumps.filter(|_| is_silent(unit, inference, pc)) {
        patterns::settle_branch(unit, pc, jumps);
    }
}

/// The operand that is the instruction's result. For floats `+ 0` is no identity: it turns -0.0 into 0.0.
fn identity(unit: &Unit, inference: &Inference, pc: Pc) -> Option<Operand> {
    use Opcode::{Add, BitOr, BitXor, Concat, Div, Mul, Shl, Shr, Sub};
    let instr = unit.instr(pc);
    let leaves_alone = |kept: usize, neutral: Operand| {
        let types = match (instr.op, unit.function().literal(neutral)) {
            (Add | BitOr | BitXor, Some(Literal::Int(0))) => TypeSet::INT,
            (Shl | Shr, Some(Literal::Int(0))) if kept == 0 => TypeSet::INT,
            (Mul, Some(Literal::Int(1))) => TypeSet::NUMBER,
            (Sub, Some(Literal::Int(0))) | (Div, Some(Literal::Int(1))) if kept == 0 => TypeSet::NUMBER,
            (Concat, Some(Literal::Str(text))) if text.is_empty() => TypeSet::STRING,
            _ => return false,
        };
        inference.input(pc, kept).is(types)
    };
    instr.op.binary()?;
    leaves_alone(0, instr.b).then_some(instr.a).or_else(|| leaves_alone(1, instr.a).then_some(instr.b))
}

/// Whether the result need not be stored if its one reader gets it some other way.
fn is_read_once(unit: &Unit, inference: &Inference, pc: Pc) -> bool {
    let dst = unit.instr(pc).dst;
    let names = inference.ssa.names(pc);
    matches!(dst, Operand::Temp(_))
        || (names.assigned.is_some_and(|value| inference.ssa.users[value].len() == 1)
            && !unit.is_exposed(dst)
            && !inference.types(names.overwritten).intersects(TypeSet::COUNTED))
}

/// One instruction for `first` and for `second`, which consumes its result.
fn joined(first: Instr, second: Instr) -> Option<Instr> {
    if !matches!(first.dst, Operand::Temp(_)) || second.a != first.dst {
        return None;
    }
    let (op, x) = match (first.op, second.op) {
        (Opcode::Not, Opcode::Not) => (Opcode::Cast, CastKind::Bool as u32),
        (Opcode::Cast, Opcode::Not) if first.x == CastKind::Bool as u32 => (Opcode::Not, 0),
        (Opcode::Cast, Opcode::Echo) if first.x == CastKind::String as u32 => (Opcode::Echo, 0),
        (Opcode::Compare, Opcode::Not) => (Opcode::Compare, negation(Comparison::decode(first.x))? as u32),
        _ => return None,
    };
    Some(Instr { op, x, dst: second.dst, ..first })
}

/// An order has none: with NaN, both `<` and `>=` are false.
fn negation(comparison: Comparison) -> Option<Comparison> {
    match comparison {
        Comparison::Equal => Some(Comparison::NotEqual),
        Comparison::NotEqual => Some(Comparison::Equal),
        Comparison::Identical => Some(Comparison::NotIdentical),
        Comparison::NotIdentical => Some(Comparison::Identical),
        Comparison::Less | Comparison::LessOrEqual => None,
    }
}
