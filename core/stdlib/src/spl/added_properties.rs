//! Lets a structure that is written in PHP dump and serialize the properties that a program has added to it.

use jitlab_vm::builtin::{Builtin, BuiltinClass};
use jitlab_vm::{Array, Object, Result, Vm, builtin, builtins};

use crate::serialize::restore;

pub(super) const fn with_added_properties(class: BuiltinClass) -> BuiltinClass {
    const METHODS: &[Builtin] = builtins![added_properties, restore_properties];
    BuiltinClass { methods: METHODS, ..class }
}

#[builtin("addedProperties")]
pub(crate) fn added_properties(vm: &mut Vm, this: &Object) -> Array {
    vm.to_array(&this.into())
}

#[builtin("restoreProperties")]
pub(super) fn restore_properties(vm: &mut Vm, this: &Object, properties: &Array) -> Result<()> {
    properties.iter().try_for_each(|(name, value)| restore(vm, this, &name.to_str(), value.clone()))
}
