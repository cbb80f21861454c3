//! Checks of arguments whose declared type says less than the method demands.

use jitlab_vm::builtin::Argument;
use jitlab_vm::{Class, Result, Str, Thrown, TypeSet, Value, Vm, type_name};

use crate::running::running_name;

#[cold]
pub(super) fn wrong_type(vm: &mut Vm, number: usize, wanted: &str, given: &Value) -> Thrown {
    vm.argument_error("TypeError", number, format!("must be of type {wanted}, {} given", type_name(given)))
}

/// Coerces the first argument as if it had been declared as `wanted`. Null becomes undefined, with a deprecation.
fn coerce_offset(vm: &mut Vm, offset: &Value, name: &str, wanted: &str, tags: TypeSet) -> Result<Value> {
    if offset.is_null() {
        let method = running_name(vm);
        vm.deprecated(format!("{method}(): Passing null to parameter #1 (${name}) of type {wanted} is deprecated"))?;
        return Ok(Value::UNDEF);
    }
    vm.argument_as(offset, tags)?.ok_or_else(|| wrong_type(vm, 1, wanted, offset))
}

/// An `$index`, which `ArrayAccess` does not let a method declare as an integer.
pub(super) fn index_argument(vm: &mut Vm, index: &Value, wanted: &str) -> Result<i64> {
    Ok(coerce_offset(vm, index, "index", wanted, TypeSet::INT)?.as_int().unwrap_or(0))
}

/// A `$key`, which `ArrayAccess` does not let a method declare as a string.
pub(super) fn key_argument(vm: &mut Vm, key: &Value) -> Result<Str> {
    Ok(coerce_offset(vm, key, "key", "string", TypeSet::STRING)?.into_str().unwrap_or_default())
}

/// The class that argument `number` names, which must be `base` or extend it.
pub(super) fn class_argument(vm: &mut Vm, number: usize, name: &Str, base: &str) -> Result<&'static Class> {
    if let Some(class) = vm.find_class(name, true)?.filter(|class| class.is_named(base.as_bytes())) {
        return Ok(class);
    }
    let method = vm.frames().next().expect("a method is running").function;
    let declared = method.signature.params[number - 1].ty.as_ref();
    let or_null = if declared.is_some_and(|ty| ty.types.contains(TypeSet::NULL)) { " or null" } else { "" };
    let complaint = format!("must be a class name derived from {base}{or_null}, {name} given");
    Err(vm.argument_error("TypeError", number, complaint))
}

/// Declared as `object|array`, though a complaint names only `array`.
pub(super) struct ArrayOrObject<'a>(pub &'a Value);

impl<'a> Argument<'a> for ArrayOrObject<'a> {
    const DECLARED: &'static str = "object|array";
    const TAGS: TypeSet = TypeSet::MIXED;

    fn from_checked(vm: &mut Vm, value: &'a Value, index: usize) -> Result<Self> {
        if value.as_array().is_none() && value.as_object().is_none() {
            return Err(wrong_type(vm, index + 1, "array", value));
        }
        Ok(Self(value))
    }
}
