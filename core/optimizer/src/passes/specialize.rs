//! `specialize`: replaces an instruction by a cheaper one that means the same for the types and ranges it is given.
//!
//! There are no typed opcodes. The interpreter and the JIT choose typed code from the facts instead.

use jitlab_bytecode::{Comparison, Instr, Literal, Opcode, Operand, TypeSet};
use jitlab_semantics::number;

use crate::{Knowledge, Unit};

pub fn run(unit: &mut Unit) {
    let Some(inference) = unit.inference() else { return };
    for pc in unit.pcs().filter(|&pc| inference.is_reached(pc)) {
        match specialized(unit, unit.instr(pc), inference.input(pc, 0), inference.input(pc, 1)) {
            Some(cheaper) if cheaper.inputs() == unit.instr(pc).inputs() => unit.respell(pc, cheaper),
            Some(cheaper) => _ = unit.replace(pc, cheaper),
            None => {}
        }
    }
}

fn specialized(unit: &mut Unit, instr: Instr, a: &Knowledge, b: &Knowledge) -> Option<Instr> {
    let constant = match unit.function().literal(instr.b) {
        Some(&Literal::Int(constant)) => Some(constant),
        _ => None,
    };
    let power_of_two = constant.filter(|&constant| constant > 1 && constant.count_ones() == 1);
    let mut with_literal = |op, literal| Instr { op, b: unit.add_literal(literal), ..instr };
    Some(match instr.op {
        Opcode::Compare | Opcode::JumpIfCompare | Opcode::JumpUnlessCompare if equal_means_identical(a, b) => {
            let strict = match Comparison::decode(instr.x) {
                Comparison::Equal => Comparison::Identical,
                Comparison::NotEqual => Comparison::NotIdentical,
                _ => return None,
            };
            Instr { x: strict as u32, ..instr }
        }
        // The remainder of a negative number is negative, which a mask does not give.
        Opcode::Mod if a.is(TypeSet::INT) && a.range.min >= 0 => {
            with_literal(Opcode::BitAnd, Literal::Int(power_of_two? - 1))
        }
        // Only a power of two has an exact reciprocal.
        Opcode::Div
            if a.is(TypeSet::FLOAT)
                && let Some(divisor) = power_of_two =>
        {
            with_literal(Opcode::Mul, Literal::Float(1.0 / divisor as f64))
        }
        Opcode::Add | Opcode::Sub | Opcode::Mul | Opcode::Div if a.is(TypeSet::FLOAT) => {
            with_literal(instr.op, Literal::Float(constant? as f64))
        }
        Opcode::Pow if a.is(TypeSet::NUMBER) && constant == Some(2) && matches!(instr.a, Operand::Var(_)) => {
            Instr { op: Opcode::Mul, b: instr.a, ..instr }
        }
        Opcode::GetListItem if a.is(TypeSet::ARRAY) => Instr { op: Opcode::GetDim, ..instr },
        _ => return None,
    })
}

/// Two strings are compared as numbers only if both are numeric.
fn equal_means_identical(a: &Knowledge, b: &Knowledge) -> bool {
    let is_word =
        |known: &Knowledge| matches!(known.literal(), Some(Literal::Str(text)) if number::parse(&text).is_none());
    let both = |types| a.is(types) && b.is(types);
    both(TypeSet::INT) || both(TypeSet::BOOL) || (both(TypeSet::STRING) && (is_word(a) || is_word(b)))
}
