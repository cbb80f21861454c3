//! `dce`: removes the instructions and the stores that nothing can observe.
//!
//! Everything is dead until it is found to be needed, so values that only feed each other round a loop go too.
//!
//! A value can be observed without being read. Backtraces show parameters, hooks see every variable, and whatever holds
//! a counted value decides when that value's destructor runs and its memory is freed. So no store to such a variable is
//! removed, and none that keeps or lets go of a counted value.

use jitlab_bytecode::{Instr, Opcode, Operand, Output, Pc, TypeSet};

use crate::analysis::{Definition, Inference, User, Value, is_silent};
use crate::table::Table;
use crate::unit::Unit;

pub fn run(unit: &mut Unit) {
    let Some(inference) = unit.inference() else { return };
    let needed = Needed::find(unit, &inference);
    let mut replacements = Vec::new();
    for pc in inference.ssa.cfg.reachable_pcs() {
        let instr = unit.instr(pc);
        let names = inference.ssa.names(pc);
        let without_result = Instr { dst: Operand::None, ..instr };
        if needed.instrs[pc as usize] {
            if names.stored_in(instr.dst).is_some_and(|value| !needed.values[value]) {
                replacements.push((pc, without_result));
            }
            continue;
        }
        // The temporaries that are still written must still be consumed.
        let mut to_free = instr.inputs().into_iter().zip(names.inputs).filter(|&(operand, value)| {
            matches!(operand, Operand::Temp(_)) && value.is_some_and(|value| needed.values[value])
        });
        replacements.push(match (to_free.next(), to_free.next()) {
            (None, _) => unit.removal(pc),
            (Some((temp, _)), None) => unit.release(pc, temp),
            (Some(_), Some(_)) => (pc, without_result),
        });
    }
    unit.replace_all(&replacements);
}

struct Needed {
    instrs: Vec<bool>,
    values: Table<Value, bool>,
}

impl Needed {
    fn find(unit: &Unit, inference: &Inference) -> Self {
        let function = unit.function();
        let ssa = &inference.ssa;
        let mut instrs = vec![false; function.code.len()];
        let mut work = Vec::new();
        for pc in ssa.cfg.reachable_pcs() {
            let instr = &function.code[pc as usize];
            let stored = ssa.names(pc).stored_in(instr.dst);
            // A variable that SSA does not follow may be read by anyone.
            let is_shared = stored.is_none() && instr.dst != Operand::None;
            if is_shared || instr.op.jumps() || !is_silent(unit, inference, pc) {
                instrs[pc as usize] = true;
                work.extend(ssa.names(pc).inputs.into_iter().flatten());
            }
            work.extend(stored.filter(|&value| must_be_stored(unit, inference, pc, value)));
            // A temporary that is changed in place is still there afterwards, under its new name.
            work.extend(ssa.names(pc).changed.filter(|_| matches!(instr.a, Operand::Peek(_))));
        }

        let merged_by = ssa.merged_values();
        let mut values = Table::filled(ssa.definitions.len(), false);
        while let Some(value) = work.pop() {
            if std::mem::replace(&mut values[value], true) {
                continue;
            }
            work.extend_from_slice(&merged_by[value]);
            if let Definition::Instr(pc) = ssa.definitions[value] {
                instrs[pc as usize] = true;
                work.extend(ssa.names(pc).inputs.into_iter().flatten());
            }
        }
        // A temporary that no instruction wrote is there whether it is wanted or not.
        for (value, _) in ssa.definitions.iter().filter(|(_, definition)| **definition == Definition::Phi) {
            values[value] = true;
        }
        Self { instrs, values }
    }
}

/// Whether `dst` must be written even if no operand reads it.
fn must_be_stored(unit: &Unit, inference: &Inference, pc: Pc, value: Value) -> bool {
    let instr = unit.instr(pc);
    let names = inference.ssa.names(pc);
    let is_counted = |value| inference.types(value).intersects(TypeSet::COUNTED);
    let is_literal = instr.op == Opcode::Move && matches!(instr.a, Operand::Const(_));
    if instr.op.info().output != Output::Value || unit.is_hooked(instr.op) || (is_counted(names.result) && !is_literal)
    {
        return true;
    }
    if let Operand::Var(_) = instr.dst {
        return unit.is_exposed(instr.dst) || is_counted(names.overwritten);
    }
    // Paths that join must agree on which temporaries are alive, and a call takes its arguments without naming them.
    inference.ssa.users[value].iter().any(|&user| match user {
        User::Phi(_) => true,
        User::Instr(pc) => !inference.ssa.names(pc).inputs.contains(&Some(value)),
    })
}
