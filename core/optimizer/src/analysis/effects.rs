//! Which instructions do nothing that a program can observe, given what their operands are.

use jitlab_bytecode::{Effects, Operand, Pc, Role, TypeSet};

use super::inference::Inference;
use crate::Unit;

/// Whether the instruction does nothing but define values, branch and consume its temporaries: it cannot warn, throw or
/// run PHP.
pub fn is_silent(unit: &Unit, inference: &Inference, pc: Pc) -> bool {
    let instr = unit.instr(pc);
    let info = instr.op.info();
    let types = [0, 1, 2].map(|position| inference.input(pc, position).types);
    if unit.is_hooked(instr.op) || instr.may_run_php(types, inference.input(pc, 1).range.min) {
        return false;
    }
    if !matches!(info.roles[0], Role::Place | Role::Variable) {
        return info.effects.is_empty();
    }
    // Changing a variable defines a value too, if nothing else can see the variable and nothing is released.
    (Effects::UPDATES | Effects::OVERWRITES).contains(info.effects)
        && matches!(instr.a, Operand::Var(_))
        && !unit.is_exposed(instr.a)
        && !types[0].intersects(TypeSet::COUNTED)
}
