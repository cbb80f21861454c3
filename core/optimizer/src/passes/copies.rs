//! `copies`: reads an original in place of its copy, and writes a result straight to where it is copied.
//!
//! A variable's copy is left for `dce`, which knows whether it keeps something alive.

use jitlab_bytecode::{Function, FunctionFlags, Instr, Opcode, Operand, Output, Pc, Role, TypeSet};

use crate::analysis::{Cfg, Inference, Value};
use crate::table::Table;
use crate::{Unit, patterns};

pub fn run(unit: &mut Unit) {
    let Some(inference) = unit.inference() else { return };
    if unit.pcs().any(|pc| copied_variable(unit, &inference, pc).is_some()) {
        propagate_variables(unit, &inference);
    }
    for pc in unit.pcs().filter(|&pc| inference.is_reached(pc)) {
        if matches!(unit.instr(pc).dst, Operand::Temp(_))
            && unit.instr(pc).op.info().output == Output::Value
            && let Some(next) = patterns::follower(unit, &inference.ssa.cfg, pc)
        {
            bypass_temporary(unit, &inference, pc, next);
        }
    }
}

/// The variable that the instruction copies to another, if both are plain.
fn copied_variable(unit: &Unit, inference: &Inference, pc: Pc) -> Option<u32> {
    let Instr { op: Opcode::Move, dst: Operand::Var(_), a: Operand::Var(original), .. } = unit.instr(pc) else {
        return None;
    };
    let is_plain = inference.input(pc, 0).is(TypeSet::MIXED)
        && TypeSet::MIXED.contains(inference.types(inference.ssa.names(pc).assigned));
    (is_plain && !unit.is_hooked(Opcode::Move)).then_some(original)
}

/// Walks the dominator tree with each variable's current name, which shows whether an original has changed since.
fn propagate_variables(unit: &mut Unit, inference: &Inference) {
    let ssa = &inference.ssa;
    let mut current: Vec<Option<Value>> = vec![None; unit.function().variables.len()];
    let mut shadowed: Vec<(u32, Option<Value>)> = Vec::new();
    let mut originals: Table<Value, Option<(u32, Option<Value>)>> = Table::filled(ssa.definitions.len(), None);
    let mut work = vec![(Cfg::entry(), 0)];
    while let Some((block, depth)) = work.pop() {
        for (variable, name) in shadowed.drain(depth..).rev() {
            current[variable as usize] = name;
        }
        let mut rename = |current: &mut [_], operand, name: Option<Value>| {
            if let (Operand::Var(variable), Some(_)) = (operand, name) {
                shadowed.push((variable, std::mem::replace(&mut current[variable as usize], name)));
            }
        };
        for (operand, phi) in ssa.phis(block) {
            rename(&mut current, operand, Some(phi));
        }
        for pc in ssa.cfg.pcs(block) {
            let names = ssa.names(pc);
            for (position, value) in names.inputs.into_iter().enumerate() {
                if let Some((original, name)) = value.and_then(|value| originals[value])
                    && current[original as usize] == name
                    && let Some(instr) = reading(unit.function(), unit.instr(pc), position, Operand::Var(original))
                {
                    unit.replace(pc, instr);
                }
            }
            if let Some((original, copy)) = copied_variable(unit, inference, pc).zip(names.assigned) {
                originals[copy] = Some((original, current[original as usize]));
            }
            rename(&mut current, unit.instr(pc).a, names.changed);
            rename(&mut current, unit.instr(pc).dst, names.assigned);
        }
        work.extend(ssa.children[block].iter().map(|&child| (child, shadowed.len())));
    }
}

/// Joins the instruction that writes a temporary to the next one, which consumes it, if either is only a copy.
fn bypass_temporary(unit: &mut Unit, inference: &Inference, pc: Pc, next: Pc) {
    let first = unit.instr(pc);
    let second = unit.instr(next);
    let Some(position) = second.inputs().iter().position(|&input| input == first.dst) else { return };
    if first.op == Opcode::Move && matches!(first.a, Operand::Var(_)) && inference.input(pc, 0).is(TypeSet::MIXED) {
        let is_peeked_too = matches!(first.dst, Operand::Temp(temp) if second.inputs().contains(&Operand::Peek(temp)));
        if let Some(instr) = reading(unit.function(), second, position, first.a).filter(|_| !is_peeked_too) {
            unit.replace_all(&[unit.removal(pc), (next, instr)]);
        }
    } else if second.op == Opcode::Move
        && first.op.info().roles[0] != Role::Place
        && !first.inputs().contains(&second.dst)
        && inference.input(next, 0).is(TypeSet::MIXED)
        // An assignment can throw, and its line shows then.
        && first.line == second.line
        && matches!(second.dst, Operand::Var(_))
    {
        unit.replace_all(&[(pc, Instr { dst: second.dst, ..first }), unit.removal(next)]);
    }
}

/// `instr` with `variable` as operand `position`, if it only reads the value there and leaves `variable` alone.
fn reading(function: &Function, instr: Instr, position: usize, variable: Operand) -> Option<Instr> {
    let only_reads = match instr.op.info().roles[position] {
        Role::Read | Role::Quiet | Role::Optional => true,
        Role::Element => matches!(instr.op, Opcode::AddElement | Opcode::Return),
        _ => false,
    };
    let returns_ref = function.flags.contains(FunctionFlags::RETURNS_REF);
    // A test narrows the variable that it names, and an assignment to an operand works in place.
    let is_tied = instr.op.jumps() || (matches!(instr.dst, Operand::Var(_)) && instr.dst == instr.inputs()[position]);
    let is_written = instr.dst == variable || (instr.a == variable && instr.op.info().roles[0] == Role::Place);
    (only_reads && !returns_ref && !is_tied && !is_written).then(|| patterns::with_input(instr, position, variable))
}
