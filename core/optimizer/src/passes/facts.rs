//! `facts`: publishes the inferred types, for the JIT.

use jitlab_bytecode::{Facts, TypeSet};

use crate::unit::Unit;

pub fn run(unit: &mut Unit) {
    let Some(inference) = unit.inference() else { return };
    // No types at all means that the instruction never completes. Readers are spared that case.
    let or_unknown = |types: TypeSet| if types.is_empty() { TypeSet::all() } else { types };
    let facts = unit.pcs().map(|pc| {
        if !inference.is_reached(pc) {
            return Facts::UNKNOWN;
        }
        let names = inference.ssa.names(pc);
        let inputs = [0, 1, 2].map(|position| inference.input(unit.function(), pc, position).types);
        let mut overwritten = inference.types(names.overwritten);
        // In `$a = $a++` the variable changes between the start of the instruction and its assignment.
        if unit.instr(pc).dst == unit.instr(pc).a {
            overwritten |= inputs[0];
        }
        Facts {
            inputs: inputs.map(or_unknown),
            overwritten: or_unknown(overwritten),
            result: or_unknown(inference.types(names.result)),
        }
    });
    let facts = facts.collect();
    unit.publish(facts);
}
