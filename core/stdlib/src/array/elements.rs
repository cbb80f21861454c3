//! How the array functions reach their arguments, and move elements from one array to another.

use jitlab_vm::{Array, Key, Kind, Ref, Result, Thrown, Value, Vm, type_name};

/// The most elements that an array may have.
pub(super) const MAX_LEN: i64 = 1 << 30;

/// The next depth, for a function that takes an array that is nested too deeply for one that contains itself.
pub(crate) fn deeper(vm: &mut Vm, depth: usize) -> Result<usize> {
    if vm.can_recurse(depth) { Ok(depth + 1) } else { Err(vm.error("Recursion detected")) }
}

pub(crate) fn not_an_array(vm: &mut Vm, number: usize, value: &Value) -> Thrown {
    vm.argument_error("TypeError", number, format!("must be of type array, {} given", type_name(value)))
}

pub(crate) fn no_next_index(vm: &mut Vm) -> Thrown {
    vm.error("Cannot add element to the array as the next element is already occupied")
}

/// The array in the first argument, which is passed by reference.
pub(crate) fn read_array(vm: &mut Vm, reference: &Ref) -> Result<Array> {
    reference.get().into_array().map_err(|other| not_an_array(vm, 1, &other))
}

/// Changes the array in a reference in place, if it holds one. `change` must not run PHP.
#[inline]
pub(super) fn try_change_array<R>(reference: &Ref, change: impl FnOnce(&mut Array) -> R) -> Option<R> {
    let mut value = reference.replace(Value::NULL);
    let result = value.as_array_mut().map(change);
    reference.replace(value);
    result
}

/// [`try_change_array`] for the first argument.
#[inline]
pub(super) fn change_array<R>(vm: &mut Vm, reference: &Ref, change: impl FnOnce(&mut Array) -> R) -> Result<R> {
    try_change_array(reference, change).ok_or_else(|| not_an_array(vm, 1, &reference.get()))
}

/// Variadic arguments that have been checked to be arrays.
pub(super) fn each_array(arguments: &[Value]) -> impl Iterator<Item = &Array> + Clone {
    arguments.iter().filter_map(Value::as_array)
}

/// The key that an integer or a string stands for.
#[inline]
pub(crate) fn as_key(value: &Value) -> Option<Key<'_>> {
    match value.kind() {
        Kind::Int(index) => Some(Key::Int(index)),
        Kind::Str(name) => Some(name.into()),
        _ => None,
    }
}

/// `$array[$key] = $value`, for a key of any type.
pub(crate) fn insert_at_offset(vm: &mut Vm, array: &mut Array, key: &Value, value: Value) -> Result<()> {
    if let Some(key) = as_key(key) {
        array.insert(key, value);
        return Ok(());
    }
    let key = vm.to_key(key, "on array")?;
    array.insert(as_key(&key).expect("an offset converts to an integer or a string"), value);
    Ok(())
}

/// Adds an element under its string key, or else under the next index.
#[inline]
pub(super) fn add_renumbered(array: &mut Array, key: Key, value: Value) {
    match key {
        Key::Int(_) => drop(array.push(value)),
        Key::Str(_) => array.insert(key, value),
    }
}

/// An array of these elements. Integer keys are renumbered unless they are to be preserved.
pub(super) fn gather<'a>(elements: impl Iterator<Item = (Key<'a>, &'a Value)>, preserve_keys: bool) -> Array {
    let mut array = Array::new();
    for (key, value) in elements {
        if preserve_keys {
            array.insert(key, value.element_copy());
        } else {
            add_renumbered(&mut array, key, value.element_copy());
        }
    }
    array
}

/// A list with room for exactly `len` values, for iterators that cannot tell their length.
#[inline]
pub(crate) fn list_of<V: Into<Value>>(len: usize, values: impl Iterator<Item = V>) -> Array {
    Array::with_values(len, values)
}
