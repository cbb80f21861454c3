//! The sorts of `ArrayObject` and `ArrayIterator`, each of which runs the function of its name on a copy.

use jitlab_vm::{Array, Callable, Class, Key, Object, Ref, Result, Value, Vm, builtin};

use super::elements::require_not_sorting;
use super::table::{Table, change_array, owner};
use super::{FLAGS, IS_SORTING};
use crate::spl::state::HiddenSlots;

fn sort(vm: &mut Vm, this: &Object, name: &str, argument: Option<Value>) -> Result<bool> {
    let Some(function) = vm.find_function(name.as_bytes()) else {
        return Err(vm.error(format!("Cannot call method {name} when function {name} is disabled")));
    };
    require_not_sorting(vm, this)?;
    let elements = Ref::new(Table::of(this).to_array().into());
    this.put(FLAGS, this.int_in(FLAGS) | IS_SORTING);
    let outcome = vm.call(&Callable::of_function(function), std::iter::once((&elements).into()).chain(argument));
    this.put(FLAGS, this.int_in(FLAGS) & !IS_SORTING);
    outcome?;
    let sorted = elements.get().into_array().unwrap_or_default();
    match Table::of(this).object() {
        Some(object) => reorder_properties(vm, &object, &sorted)?,
        None => change_array(owner(this), |array| *array = sorted),
    }
    Ok(true)
}

/// Declared properties have fixed slots, and so a fixed order.
fn reorder_properties(vm: &mut Vm, object: &Object, sorted: &Array) -> Result<()> {
    let (all, dynamic) = (Table::Properties(object).to_array(), object.dynamic_properties().map_or(0, Array::len));
    let declared = all.len().saturating_sub(dynamic);
    if all.iter().zip(sorted.iter()).take(declared).any(|(old, new)| old.0 != new.0) {
        let class = Class::of(object).display_name();
        return Err(vm.error(format!("jitlab cannot reorder the declared properties of {class}")));
    }
    let mut reordered = Array::new();
    for (key, value) in sorted.iter().skip(declared) {
        reordered.insert(Key::Str(&key.to_str()), value.clone());
    }
    object.with_dynamic_properties(|dynamic| *dynamic = reordered);
    Ok(())
}

macro_rules! sorts {
    ($($name:ident($($(#[$attribute:meta])* $argument:ident: $type:ty)?) => $passed:expr;)*) => {$(
        #[builtin]
        #[returns("true")]
        pub(super) fn $name(vm: &mut Vm, this: &Object, $($(#[$attribute])* $argument: $type)?) -> Result<bool> {
            sort(vm, this, stringify!($name), $passed)
        }
    )*};
}

sorts! {
    asort(#[default(0_i64)] flags: i64) => Some(flags.into());
    ksort(#[default(0_i64)] flags: i64) => Some(flags.into());
    uasort(#[php("callable")] callback: &Value) => Some(callback.clone());
    uksort(#[php("callable")] callback: &Value) => Some(callback.clone());
    natsort() => None;
    natcasesort() => None;
}
