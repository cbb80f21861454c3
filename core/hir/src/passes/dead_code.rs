//! Removes the instructions and parameters that nothing with an effect depends on.

use jitlab_graph::{Lists, reverse_postorder};

use crate::{Function, Terminator, Value};

pub(super) fn run(function: &mut Function) -> bool {
    let order = reverse_postorder(function);
    let mut work: Vec<Value> = Vec::new();
    let mut passed = Vec::new();
    for &block in &order {
        work.extend(function[block].insts.iter().filter(|&&value| function.is_pinned(value)));
        match &function[block].terminator {
            Terminator::Jump(target, args) => {
                passed.extend(function[*target].params.iter().copied().zip(args.iter().copied()))
            }
            terminator => work.extend(terminator.operands()),
        }
    }
    let arguments = Lists::group(function.value_count(), passed.iter().copied());
    let mut is_live = vec![false; function.value_count()];
    while let Some(value) = work.pop() {
        if !std::mem::replace(&mut is_live[value.index()], true) {
            let operands = function[value].args.iter().chain(&function[value].state).chain(&arguments[value]);
            work.extend(operands.filter(|operand| !is_live[operand.index()]));
        }
    }

    let mut has_changed = passed.iter().any(|(param, _)| !is_live[param.index()]);
    if has_changed {
        function.retain_params(&order, |_, param| is_live[param.index()]);
    }
    for &block in &order {
        let insts = &mut function[block].insts;
        let before = insts.len();
        insts.retain(|value| is_live[value.index()]);
        has_changed |= insts.len() < before;
    }
    has_changed
}
