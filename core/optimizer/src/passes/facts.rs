//! `facts`: publishes the inferred types and ranges, for the interpreter and the JIT.

use jitlab_bytecode::{Bounds, Facts, TypeSet};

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
        Facts {
            inputs: inputs.map(|input| or_unknown(input.types)),
            overwritten: or_unknown(overwritten),
            result: or_unknown(inference.types(names.result)),
            bounds: inputs.map(bounds),
        }
    });
    let facts = facts.collect();
    unit.publish(facts);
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
