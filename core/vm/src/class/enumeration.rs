//! The methods that every enum has.

use jitlab_bytecode::Modifiers;
use jitlab_runtime::{Array, Value};

use crate::builtin::Builtin;
use crate::{Class, Result, Vm, builtin, builtins};

const VALUE_SLOT: usize = 1;

pub(super) fn methods(is_backed: bool) -> &'static [Builtin] {
    static METHODS: &[Builtin] = builtins![cases, from, try_from];
    if is_backed { METHODS } else { &METHODS[..1] }
}

fn called_enum(vm: &Vm) -> &'static Class {
    vm.frames().next().and_then(|frame| frame.function.scope).expect("an enum's method is running")
}

#[builtin("static cases")]
fn cases(vm: &mut Vm) -> Result<Array> {
    let cases = called_enum(vm).constants.values().filter(|constant| constant.modifiers.contains(Modifiers::CASE));
    cases
        .map(|case| vm.constant_value(case))
        .collect::<Result<Vec<_>>>()
        .map(|values| values.into_iter().cloned().collect())
}

/// The case with this value, and the value as the backing type.
fn find_case(vm: &mut Vm, value: &Value) -> Result<(Option<Value>, Value)> {
    let backing =
        called_enum(vm).slots[VALUE_SLOT].and_then(|property| property.ty.as_ref()).expect("the enum is backed");
    let mut value = value.clone();
    if !vm.conform(backing, &mut value, vm.caller_is_strict())? {
        return Err(vm.argument_error(
            "TypeError",
            1,
            format!("must be of type {}, {} given", backing.decl.text, crate::type_name(&value)),
        ));
    }
    let has_value = |case: &&Value| case.as_object().is_some_and(|case| case.slots()[VALUE_SLOT].is_identical(&value));
    Ok((cases(vm)?.values().find(has_value).cloned(), value))
}

#[builtin("static from")]
fn from(vm: &mut Vm, value: &Value) -> Result<Value> {
    let (case, value) = find_case(vm, value)?;
    case.ok_or_else(|| {
        let shown = value.as_str().map_or_else(|| (value.payload() as i64).to_string(), |text| format!("\"{text}\""));
        vm.throw_new("ValueError", format!("{shown} is not a valid backing value for enum {}", called_enum(vm).name))
    })
}

#[builtin("static tryFrom")]
fn try_from(vm: &mut Vm, value: &Value) -> Result<Option<Value>> {
    Ok(find_case(vm, value)?.0)
}
