//! Narrows the type of each parameter to what its arguments can be, and folds the guards, tests and counts that this
//! decides.
//!
//! Inference is optimistic, so a value that a loop only passes round keeps the type that it came in with.

use jitlab_bytecode::TypeSet;
use jitlab_graph::reverse_postorder;

use crate::types::result_type;
use crate::{Block, Function, Op, Terminator, Type, Value};

/// A folded branch takes an argument from a parameter, which may then be narrower. Later rounds find little.
const MAX_ROUNDS: usize = 3;

pub(super) fn run(function: &mut Function) -> bool {
    let mut has_changed = false;
    for _ in 0..MAX_ROUNDS {
        let order = reverse_postorder(function);
        let has_removed = remove_redundant_params(function, &order);
        let has_narrowed = narrow(function, &order);
        if !(has_removed || has_narrowed) {
            break;
        }
        has_changed = true;
        for &block in &order {
            function.rewrite(block, Function::refold);
        }
        function.mark_replacements_applied();
    }
    has_changed
}

fn jumps<'a>(function: &'a Function, order: &'a [Block]) -> impl Iterator<Item = (Value, Value)> + 'a {
    order.iter().flat_map(|&block| {
        let (params, args): (&[Value], &[Value]) = match &function[block].terminator {
            Terminator::Jump(target, args) => (&function[*target].params, args),
            _ => (&[], &[]),
        };
        params.iter().copied().zip(args.iter().copied())
    })
}

/// Replaces each parameter that is only ever given one value, or itself.
fn remove_redundant_params(function: &mut Function, order: &[Block]) -> bool {
    let mut edges: Vec<(Value, Value)> = jumps(function, order).collect();
    edges.sort_unstable();
    let mut has_changed = false;
    loop {
        let mut has_found = false;
        for group in edges.chunk_by(|a, b| a.0 == b.0) {
            let param = group[0].0;
            let mut others = group.iter().map(|&(_, arg)| function.resolve(arg)).filter(|&arg| arg != param);
            let only = others.next().filter(|&first| others.all(|arg| arg == first));
            if let Some(only) = only.filter(|_| function.resolve(param) == param) {
                function.replace(param, only);
                has_found = true;
            }
        }
        if !has_found {
            break;
        }
        has_changed = true;
    }
    if has_changed {
        function.retain_params(order, |function, param| function.resolve(param) == param);
    }
    has_changed
}

fn narrow(function: &mut Function, order: &[Block]) -> bool {
    let follows_operands = |op| matches!(op, Op::GuardType | Op::Refine | Op::Select | Op::Unreference | Op::Number(_));
    let insts = order.iter().flat_map(|&block| &function[block].insts);
    let derived: Vec<Value> = insts.copied().filter(|&value| follows_operands(function[value].op)).collect();
    let edges: Vec<(Value, Value)> =
        jumps(function, order).filter(|&(param, _)| function[param].ty != Type::Word).collect();
    let inferred = || edges.iter().map(|&(param, _)| param).chain(derived.iter().copied());

    let mut types: Vec<TypeSet> =
        (0..function.value_count() as u32).map(|index| function.types(Value(index))).collect();
    for value in inferred() {
        types[value.index()] = TypeSet::empty();
    }
    let mut has_widened = true;
    while std::mem::take(&mut has_widened) {
        let mut widen = |types: &mut [TypeSet], value: Value, more: TypeSet| {
            let more = more & function.types(value);
            has_widened |= !types[value.index()].contains(more);
            types[value.index()] |= more;
        };
        for &(param, arg) in &edges {
            let more = types[function.resolve(arg).index()];
            widen(&mut types, param, more);
        }
        for &value in &derived {
            let inst = &function[value];
            let type_of_arg = |index: usize| types[function.resolve(inst.args[index]).index()];
            // Arithmetic that has yet to see an operand could still turn out to be on floats.
            let is_waiting =
                matches!(inst.op, Op::Number(_)) && (type_of_arg(0).is_empty() || type_of_arg(1).is_empty());
            if !is_waiting {
                let more = result_type(inst.op, |index| type_of_arg(index).into()).types();
                widen(&mut types, value, more);
            }
        }
    }

    let mut has_changed = false;
    // What has no type at all cannot be reached, and folding finds that.
    for value in inferred().filter(|value| !types[value.index()].is_empty()) {
        has_changed |= function.types(value) != types[value.index()];
        function[value].ty = types[value.index()].into();
    }
    has_changed
}
