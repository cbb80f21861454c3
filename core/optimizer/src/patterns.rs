//! Rewrites of jumps, echoes and operands that more than one pass makes.
//!
//! `cfg` and `fold` apply them where literals and neighbouring instructions are enough to tell. `peephole` and `sccp`
//! apply the same ones with what inference knows.

use jitlab_bytecode::{CastKind, Function, FunctionFlags, Instr, Literal, Opcode, Operand, Pc, TypeSet};

use crate::analysis::Cfg;
use crate::{Unit, evaluate};

/// The first instruction after `pc` that is not a `Nop`, if control can reach it in no other way.
pub fn follower(unit: &Unit, cfg: &Cfg, pc: Pc) -> Option<Pc> {
    (pc + 1..unit.pcs().end)
        .take_while(|&next| !cfg.starts_block(next))
        .find(|&next| unit.instr(next).op != Opcode::Nop)
}

/// Whether the opcode may jump backwards. Only these count a loop's turns and poll for pending work.
pub fn may_close_loop(op: Opcode) -> bool {
    op == Opcode::Jump || opposite(op).is_some()
}

/// The comparison itself is kept: `!($a < $b)` is not `$a >= $b` when one is NaN.
pub fn opposite(op: Opcode) -> Option<Opcode> {
    match op {
        Opcode::JumpIfTrue => Some(Opcode::JumpIfFalse),
        Opcode::JumpIfFalse => Some(Opcode::JumpIfTrue),
        Opcode::JumpIfCompare => Some(Opcode::JumpUnlessCompare),
        Opcode::JumpUnlessCompare => Some(Opcode::JumpIfCompare),
        _ => None,
    }
}

/// Replaces a branch that has no effect, and always goes one way, if one instruction can do that and free its operands.
pub fn settle_branch(unit: &mut Unit, pc: Pc, jumps: bool) {
    let Instr { target, line, .. } = unit.instr(pc);
    let mut consumed = unit.instr(pc).consumed();
    let replacement = match (consumed.next(), consumed.next(), jumps) {
        (None, _, true) => (pc, Instr { target, ..Instr::new(Opcode::Jump, line) }),
        (None, _, false) => unit.removal(pc),
        (Some(temp), None, false) => unit.release(pc, Operand::Temp(temp)),
        _ => return,
    };
    unit.replace_all(&[replacement]);
}

/// Whether a branch may be able to do the opcode's work itself.
pub fn is_test(op: Opcode) -> bool {
    matches!(op, Opcode::Not | Opcode::Cast | Opcode::Compare | Opcode::TypeIs)
}

/// Makes one branch of the test at `pc` and the branch on its truth at `next`. Nothing else may need the test's result.
pub fn fuse_test_and_branch(unit: &mut Unit, pc: Pc, next: Pc) {
    let test = unit.instr(pc);
    let branch = unit.instr(next);
    if !matches!(branch.op, Opcode::JumpIfTrue | Opcode::JumpIfFalse) || branch.a != test.dst {
        return;
    }
    let on_true = branch.op == Opcode::JumpIfTrue;
    let (op, x) = match test.op {
        Opcode::Compare => (if on_true { Opcode::JumpIfCompare } else { Opcode::JumpUnlessCompare }, test.x),
        Opcode::Not => (if on_true { Opcode::JumpIfFalse } else { Opcode::JumpIfTrue }, 0),
        Opcode::Cast if CastKind::decode(test.x) == CastKind::Bool => (branch.op, 0),
        Opcode::TypeIs if branch.target > next => {
            let tested = evaluate::tested_types(&test);
            (Opcode::JumpIfType, if on_true { tested } else { TypeSet::MIXED - tested }.bits().into())
        }
        _ => return,
    };
    unit.replace_all(&[unit.removal(pc), (next, Instr { op, x, dst: Operand::None, target: branch.target, ..test })]);
}

/// Makes one `Echo` of each run of them whose operands are `known`. The text is a new literal, since others may share
/// the old ones.
pub fn merge_echoes(unit: &mut Unit, cfg: &Cfg, known: impl Fn(&Unit, Pc) -> Option<Literal>) {
    let text_at = |unit: &Unit, pc: Pc| match unit.instr(pc) {
        Instr { op: Opcode::Echo, a, .. } if !matches!(a, Operand::Temp(_)) => {
            known(unit, pc).filter(|literal| evaluate::text(literal).is_some())
        }
        _ => None,
    };
    if unit.is_hooked(Opcode::Echo) || unit.function().code.iter().all(|instr| instr.op != Opcode::Echo) {
        return;
    }
    for first in unit.pcs() {
        let Some(literal) = text_at(unit, first) else { continue };
        let mut parts = vec![literal];
        let mut last = first;
        while let Some(next) = follower(unit, cfg, last)
            && let Some(literal) = text_at(unit, next)
        {
            parts.push(literal);
            unit.remove(next);
            last = next;
        }
        if last != first {
            let text: Vec<_> = parts.iter().filter_map(evaluate::text).collect();
            let a = unit.add_literal(Literal::Str(text.concat().into()));
            unit.replace(first, Instr { a, ..unit.instr(first) });
        }
    }
}

/// Whether a literal as operand `position` means the same as a slot that holds it.
///
/// That is not so for names, which as literals are already resolved: `new $class` with `'static'` is not `new static`.
pub fn accepts_literal(function: &Function, instr: &Instr, position: usize, literal: &Literal) -> bool {
    use Opcode::*;
    match (instr.op, position) {
        (Move | MoveQuiet | Compare | Spaceship | Not | BitNot | Cast | TypeIs | Isset | Count | Strlen | Echo, _)
        | (JumpIfTrue | JumpIfFalse | JumpIfCompare | JumpUnlessCompare | JumpIfType, _)
        | (Assign | Update | AddElement, 1)
        | (SetDim | UpdateDim | SetProp | UpdateProp, 2) => true,
        (Return | CheckReturn, _) => !function.flags.contains(FunctionFlags::RETURNS_REF),
        (GetDim | GetDimQuiet | IssetDim | DimPlace | SetDim | UpdateDim | UnsetDim, 1) | (AddElement, 2) => {
            matches!(literal, Literal::Int(_))
        }
        (op, _) => op.binary().is_some(),
    }
}

/// `instr` with another operand `position`.
pub fn with_input(instr: Instr, position: usize, operand: Operand) -> Instr {
    let mut inputs = instr.inputs();
    inputs[position] = operand;
    let [a, b, c] = inputs;
    Instr { a, b, c, ..instr }
}
