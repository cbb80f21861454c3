//! `checks`: removes the checks of types and classes whose outcome inference has proved.

use jitlab_bytecode::{CastKind, FunctionFlags, Instr, Literal, Opcode, Operand, Pc, TypeDecl, TypeSet};

use crate::analysis::{Inference, Knowledge, is_relative_class, rules};
use crate::{Unit, patterns};

pub fn run(unit: &mut Unit) {
    let Some(inference) = unit.inference() else { return };
    for pc in unit.pcs().filter(|&pc| inference.is_reached(pc)) {
        let instr = unit.instr(pc);
        let function = unit.function();
        let subject = inference.input(pc, 0);
        // Reading an undefined variable warns, and the warning must stay.
        let is_defined = !subject.types.contains(TypeSet::UNDEF);
        let satisfies = |declared: &Option<TypeDecl>| {
            is_defined && declared.as_ref().is_some_and(|it| rules::satisfies(function, &subject.read(), it))
        };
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
            (Opcode::Cast, _) if subject.is(rules::cast_types(CastKind::decode(instr.x))) => {
                pass_through(unit, &inference, pc);
            }
            (Opcode::Isset, _) => give_outcome(unit, &inference, pc),
            (Opcode::TypeIs, _) if is_defined => give_outcome(unit, &inference, pc),
            // `self` and its kin throw outside a class.
            (Opcode::InstanceOf, _)
                if is_defined
                    && matches!(function.literal(instr.b), Some(Literal::Str(name)) if !is_relative_class(name)) =>
            {
                give_outcome(unit, &inference, pc);
            }
            (Opcode::JumpIfType, _) if !is_defined => {}
            (Opcode::JumpIfType | Opcode::JumpIfPassed, _) if let Some(jumps) = inference.jumps(pc) => {
                patterns::settle_branch(unit, pc, jumps);
            }
            _ => {}
        }
    }
}

fn give_outcome(unit: &mut Unit, inference: &Inference, pc: Pc) {
    if let Some(outcome) = inference.result(pc).and_then(Knowledge::literal)
        && unit.instr(pc).consumed().next().is_none()
    {
        let outcome = unit.add_literal(outcome);
        unit.replace_with_move(pc, outcome);
    }
}

/// Replaces an instruction whose result is its operand, without even a `Move` where that is possible.
fn pass_through(unit: &mut Unit, inference: &Inference, pc: Pc) {
    let Instr { dst, a, .. } = unit.instr(pc);
    let next = unit.instr(pc + 1);
    // A `Move` from a reference is what takes the value out of it.
    let is_plain = inference.input(pc, 0).is(TypeSet::MIXED) && matches!(dst, Operand::Temp(_));
    let is_returned = next.op == Opcode::Return
        && next.a == dst
        && !inference.ssa.cfg.starts_block(pc + 1)
        && !unit.function().flags.contains(FunctionFlags::RETURNS_REF);
    if is_plain && dst == a {
        unit.remove(pc);
    } else if !(is_plain && is_returned && unit.replace_all(&[unit.removal(pc), (pc + 1, Instr { a, ..next })])) {
        unit.replace_with_move(pc, a);
    }
}
