//! Which instructions do nothing that a program can observe, given what their operands are.

use jitlab_bytecode::{CastKind, Comparison, Opcode, Operand, Pc, TypeSet, UpdateOp};

use super::inference::Inference;
use crate::Unit;

/// Whether the instruction does nothing but define values, branch and consume its temporaries: it cannot warn, throw or
/// run PHP.
pub fn is_silent(unit: &Unit, inference: &Inference, pc: Pc) -> bool {
    let instr = unit.instr(pc);
    let a = inference.input(pc, 0).types;
    let b = inference.input(pc, 1);
    let both = |types: TypeSet| types.contains(a | b.types);
    // NaN warns when it is coerced to a boolean.
    let has_quiet_truth = || (TypeSet::MIXED - TypeSet::FLOAT - TypeSet::OBJECT).contains(a);
    let b_is_at_least = |least| b.is(TypeSet::INT) && b.range.min >= least;
    let changes_local = || matches!(instr.a, Operand::Var(_)) && !unit.is_exposed(instr.a);
    match instr.op {
        op if unit.is_hooked(op) => false,
        Opcode::Nop | Opcode::Free | Opcode::MoveQuiet | Opcode::Isset => true,
        Opcode::Move | Opcode::TypeIs | Opcode::JumpIfType => !a.contains(TypeSet::UNDEF),
        Opcode::Add | Opcode::Sub | Opcode::Mul => both(TypeSet::NUMBER),
        Opcode::Div => both(TypeSet::NUMBER) && b_is_at_least(1),
        Opcode::Mod => both(TypeSet::INT) && b_is_at_least(1),
        Opcode::Shl | Opcode::Shr => both(TypeSet::INT) && b_is_at_least(0),
        Opcode::BitAnd | Opcode::BitOr | Opcode::BitXor => both(TypeSet::INT),
        Opcode::BitNot => a == TypeSet::INT,
        Opcode::Compare | Opcode::JumpIfCompare | Opcode::JumpUnlessCompare => match Comparison::decode(instr.x) {
            // Comparing arrays that contain themselves is an error.
            Comparison::Identical | Comparison::NotIdentical => {
                both(TypeSet::MIXED) && !(a & b.types).contains(TypeSet::ARRAY)
            }
            _ => both(TypeSet::NUMBER) || both(TypeSet::STRING),
        },
        Opcode::Spaceship => both(TypeSet::NUMBER) || both(TypeSet::STRING),
        Opcode::Not | Opcode::JumpIfTrue | Opcode::JumpIfFalse => has_quiet_truth(),
        Opcode::Cast => match CastKind::decode(instr.x) {
            CastKind::Bool => has_quiet_truth(),
            CastKind::Float => TypeSet::NUMBER.contains(a),
            _ => false,
        },
        Opcode::Count => a == TypeSet::ARRAY,
        Opcode::Strlen => a == TypeSet::STRING,
        Opcode::Update => {
            changes_local() && UpdateOp::decode(instr.x).binary().is_none() && TypeSet::NUMBER.contains(a)
        }
        Opcode::Unset => changes_local() && !a.intersects(TypeSet::COUNTED),
        _ => false,
    }
}
