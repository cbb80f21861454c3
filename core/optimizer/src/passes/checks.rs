//! `checks`: removes the checks of types and of by-reference arguments whose outcome inference has proved.

use jitlab_bytecode::{CastKind, FunctionFlags, Instr, Opcode, Operand, Pc, TypeDecl, TypeSet};

use crate::analysis::{Inference, type_rules};
use crate::unit::Unit;

pub fn run(unit: &mut Unit) {
    let Some(inference) = unit.inference() else { return };
    for pc in unit.pcs().filter(|&pc| inference.is_reached(pc)) {
        let instr = unit.instr(pc);
        let function = unit.function();
        let subject = inference.input(function, pc, 0);
        // Reading an undefined variable warns, and the warning must stay.
        let is_defined = !subject.types.contains(TypeSet::UNDEF);
        let is_always = |types: TypeSet| is_defined && types.contains(subject.read_types());
        let satisfies = |declared: &Option<TypeDecl>| declared.as_ref().is_some_and(|it| is_always(it.types));
        let consumes = matches!(instr.a, Operand::Temp(_));
        match (instr.op, instr.a) {
            (Opcode::CheckParam, Operand::Var(index)) => {
                let param = &function.signature.params[index as usize];
                if !param.variadic && satisfies(&param.ty) {
                    unit.remove(pc);
                }
            }
            (Opcode::CheckReturn, _)
                if !function.flags.contains(FunctionFlags::RETURNS_REF) && satisfies(&function.signature.returns) =>
            {
                pass_through(unit, &inference, pc);
            }
            (Opcode::Cast, _) if is_always(type_rules::cast(CastKind::decode(instr.x))) => {
                pass_through(unit, &inference, pc);
            }
            (Opcode::TypeIs | Opcode::Isset, _) if !consumes && (is_defined || instr.op == Opcode::Isset) => {
                if let Some(outcome) = inference.ssa.names(pc).result.and_then(|it| inference.value(it).literal()) {
                    let outcome = unit.add_literal(outcome);
                    unit.replace_with_move(pc, outcome);
                }
            }
            (Opcode::JumpIfType, _) if !is_defined => {}
            (Opcode::JumpIfType | Opcode::JumpIfPassed | Opcode::JumpIfByRef, _) => match inference.jumps(pc) {
                Some(jumps) if !consumes => unit.settle_branch(pc, jumps),
                Some(false) => unit.replace_with_free(pc, instr.a),
                _ => {}
            },
            (Opcode::SendVar, _) if type_rules::is_by_ref(&instr, &inference.input(function, pc, 1)) == Some(false) => {
                unit.replace_with_move(pc, instr.a);
            }
            _ => {}
        }
    }
}

/// Replaces an instruction whose result is its operand, without even a `Move` where that is possible.
fn pass_through(unit: &mut Unit, inference: &Inference, pc: Pc) {
    let (Instr { dst, a, .. }, next) = (unit.instr(pc), unit.instr(pc + 1));
    // A `Move` from a reference is what takes the value out of it.
    let is_plain = TypeSet::MIXED.contains(inference.input(unit.function(), pc, 0).types);
    let is_returned = next.op == Opcode::Return && next.a == dst && !inference.ssa.cfg.starts_block(pc + 1);
    if !is_plain || !matches!(dst, Operand::Temp(_)) {
        unit.replace_with_move(pc, a);
    } else if dst == a {
        unit.remove(pc);
    } else if is_returned && !unit.function().flags.contains(FunctionFlags::RETURNS_REF) {
        unit.remove(pc);
        unit.replace(pc + 1, Instr { a, ..next });
    } else {
        unit.replace_with_move(pc, a);
    }
}
