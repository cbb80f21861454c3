//! An array's internal pointer.

use jitlab_vm::builtin::Library;
use jitlab_vm::{Array, Ref, Result, Value, Vm, builtin, builtins};

use super::elements::change_array;

pub(super) static LIBRARY: Library =
    Library { functions: builtins![current, pos, key, reset, end, next, prev], ..Library::EMPTY };

fn position(array: &Array) -> Option<usize> {
    array.next_from(array.pointer()).map(|(position, _)| position)
}

#[builtin]
fn current(array: &Array) -> Value {
    array.next_from(array.pointer()).map_or(Value::FALSE, |(_, value)| value.copied())
}

#[builtin]
fn pos(array: &Array) -> Value {
    current(array)
}

#[builtin]
fn key(array: &Array) -> Option<Value> {
    position(array).map(|position| array.key_at(position).into())
}

/// Moves the pointer to the element that `target` finds, or past the end.
fn move_to(vm: &mut Vm, array: &Ref, target: impl FnOnce(&Array) -> Option<(usize, &Value)>) -> Result<Value> {
    change_array(vm, array, |array| {
        array.set_pointer(target(array).map_or(array.end(), |(position, _)| position));
        current(array)
    })
}

#[builtin]
fn reset(vm: &mut Vm, array: &Ref) -> Result<Value> {
    move_to(vm, array, |array| array.next_from(0))
}

#[builtin]
fn end(vm: &mut Vm, array: &Ref) -> Result<Value> {
    move_to(vm, array, |array| array.previous_from(array.end()))
}

#[builtin]
fn next(vm: &mut Vm, array: &Ref) -> Result<Value> {
    move_to(vm, array, |array| array.next_from(position(array)? + 1))
}

#[builtin]
fn prev(vm: &mut Vm, array: &Ref) -> Result<Value> {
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
