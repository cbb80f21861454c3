//! The functions that both lowered code and the template back end call. None of them runs PHP.

use jitlab_vm::{Array, Class, Key, Object, Value, Vm};

/// `key` is an integer or a string.
#[inline]
pub fn key_of(key: &Value) -> Key<'_> {
    key.as_str().map_or(Key::Int(key.payload() as i64), Key::from)
}

pub extern "C" fn new_array(capacity: usize) -> Array {
    Array::with_capacity(capacity)
}

pub extern "C" fn new_object(vm: &mut Vm, class: &'static Class) -> Object {
    vm.new_object(class)
}

/// # Safety
/// `keys` are an instruction's [planned keys](jitlab_vm::code::op::Op::planned_keys).
pub unsafe extern "C" fn copy_of_keys(keys: &Array) -> Array {
    // SAFETY: planned keys are strings, with null for values.
    unsafe { keys.copy_of_keys() }
}
