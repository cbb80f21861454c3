//! An array's internal pointer.

use jitlab_runtime::WeakObject;
use jitlab_vm::builtin::Library;
use jitlab_vm::{Array, Class, Ref, Result, Value, Vm, builtin, builtins};
use rustc_hash::FxHashMap;

use super::elements::{not_an_array, try_change_array};
use crate::running::running_name;

pub(super) static LIBRARY: Library =
    Library { functions: builtins![current, pos, key, reset, end, next, prev], ..Library::EMPTY };

fn position(array: &Array) -> Option<usize> {
    array.next_from(array.pointer()).map(|(position, _)| position)
}

/// The pointers of the objects that have been treated as arrays, by their ids.
#[derive(Default)]
struct ObjectPointers(FxHashMap<u32, (WeakObject, usize)>);

/// Lends out an object's public properties as an array with the object's pointer.
#[cold]
fn with_properties(vm: &mut Vm, value: &Value, work: impl FnOnce(&mut Array) -> Value) -> Result<Value> {
    let object = value.as_object().ok_or_else(|| not_an_array(vm, 1, value))?;
    let name = running_name(vm);
    vm.deprecated(format!("{name}(): Calling {name}() on an object is deprecated"))?;
    let (mut properties, pointers) = (Class::visible_properties(object, None), &mut vm.state::<ObjectPointers>().0);
    let known = pointers.get(&object.id()).filter(|(owner, _)| owner.upgrade().is_some());
    properties.set_pointer(known.map_or(0, |known| known.1).min(properties.end()));
    let result = work(&mut properties);
    pointers.insert(object.id(), (object.downgrade(), position(&properties).unwrap_or(usize::MAX)));
    Ok(result)
}

#[inline]
fn read(vm: &mut Vm, value: &Value, look: impl FnOnce(&Array) -> Value) -> Result<Value> {
    match value.as_array() {
        Some(array) => Ok(look(array)),
        None => with_properties(vm, value, |properties| look(properties)),
    }
}

fn element(array: &Array) -> Value {
    array.next_from(array.pointer()).map_or(Value::FALSE, |(_, value)| value.copied())
}

#[builtin]
fn current(vm: &mut Vm, #[shown("object|array")] array: &Value) -> Result<Value> {
    read(vm, array, element)
}

#[builtin]
fn pos(vm: &mut Vm, #[shown("object|array")] array: &Value) -> Result<Value> {
    read(vm, array, element)
}

#[builtin]
#[returns("string|int|null")]
fn key(vm: &mut Vm, #[shown("object|array")] array: &Value) -> Result<Value> {
    read(vm, array, |array| position(array).map(|position| array.key_at(position)).into())
}

/// Moves the pointer to the element that `target` finds, or past the end.
fn move_to(vm: &mut Vm, array: &Ref, target: impl Fn(&Array) -> Option<(usize, &Value)>) -> Result<Value> {
    let step = |array: &mut Array| {
        array.set_pointer(target(array).map_or(array.end(), |(position, _)| position));
        element(array)
    };
    try_change_array(array, step).map_or_else(|| with_properties(vm, &array.get(), step), Ok)
}

#[builtin]
fn reset(vm: &mut Vm, #[shown("object|array")] array: &Ref) -> Result<Value> {
    move_to(vm, array, |array| array.next_from(0))
}

#[builtin]
fn end(vm: &mut Vm, #[shown("object|array")] array: &Ref) -> Result<Value> {
    move_to(vm, array, |array| array.previous_from(array.end()))
}

#[builtin]
fn next(vm: &mut Vm, #[shown("object|array")] array: &Ref) -> Result<Value> {
    move_to(vm, array, |array| array.next_from(position(array)? + 1))
}

#[builtin]
fn prev(vm: &mut Vm, #[shown("object|array")] array: &Ref) -> Result<Value> {
    move_to(vm, array, |array| array.previous_from(position(array)?))
}

#[cfg(test)]
mod tests {
    use crate::testing::php;

    #[test]
    fn the_pointer_skips_holes_and_stays_past_the_end() {
        let code = "$a = [1, 2, 3]; unset($a[1]);
            echo json_encode([next($a), key($a), next($a), prev($a), key($a), end($a), prev($a), reset($a)]);";
        assert_eq!(php(code), "[3,2,false,false,null,3,1,1]");
    }
}
