//! The helpers that make arrays and objects.

use jitlab_vm::{Array, Class, Object, Vm};

pub extern "C" fn new_array(capacity: usize) -> Array {
    Array::with_capacity(capacity)
}

pub extern "C" fn new_object(vm: &mut Vm, class: &'static Class) -> Object {
    vm.new_object(class)
}

pub extern "C" fn copy_of_keys(keys: &Array) -> Array {
    keys.copy_of_keys()
}
