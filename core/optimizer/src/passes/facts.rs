//! `facts`: publishes the inferred types and ranges, for the interpreter and the JIT.

use jitlab_bytecode::{Bounds, Facts, Opcode, TypeSet};

use crate::{Knowledge, Unit};

pub fn run(unit: &mut Unit) {
    let Some(inference) = unit.inference() else { return };
    // No types at all means that the instruction never completes. Readers are spared that case.
    let or_unknown = |types: TypeSet| if types.is_empty() { TypeSet::all() } else { types };
    let facts = unit.pcs().map(|pc| {
        if !inference.is_reached(pc) {
            return Facts::UNKNOWN;
        }
        let names = inference.ssa.names(pc);
        let inputs = [inference.input(pc, 0), inference.input(pc, 1), inference.input(pc, 2)];
        let mut overwritten = inference.types(names.overwritten);
        // In `$a = $a++` the variable changes between the start of the instruction and its assignment.
        if unit.instr(pc).dst == unit.instr(pc).a {
            overwritten |= inputs[0].types;
        }
        let instr = unit.instr(pc);
        if !instr.inputs().contains(&instr.dst) {
            overwritten = when_dead(overwritten);
        }
        let mut types = inputs.map(|input| or_unknown(input.types));
        if instr.op == Opcode::Unset {
            types[0] = when_dead(types[0]);
        }
        Facts {
            inputs: types,
            overwritten: or_unknown(overwritten),
            result: or_unknown(inference.types(names.result)),
            bounds: inputs.map(bounds),
        }
    });
    let facts = facts.collect();
    unit.publish(facts);
}

/// What a variable of these types may hold if nothing will read it: compiled code keeps only what it must release.
fn when_dead(types: TypeSet) -> TypeSet {
    if TypeSet::COUNTED.contains(types) { types } else { types | TypeSet::UNDEF }
}

fn bounds(slot: &Knowledge) -> Bounds {
    let mut bounds = Bounds::empty();
    if !slot.range.is_empty() && !slot.types.contains(TypeSet::REF) {
        bounds.set(Bounds::NON_NEGATIVE, slot.range.min >= 0);
        bounds.set(Bounds::POSITIVE, slot.range.min > 0);
        bounds.set(Bounds::SHIFT_COUNT, slot.range.is_within(0, 63));
    }
    bounds
}
