//! Lets a structure that is written in PHP dump and serialize the properties that a program has added to it.

use jitlab_vm::builtin::{Builtin, BuiltinClass};
use jitlab_vm::{Array, Class, Object, Result, Vm, builtin, builtins};

use crate::system::serialization::restore;

pub(super) const fn with_added_properties(class: BuiltinClass) -> BuiltinClass {
    const METHODS: &[Builtin] = builtins![added_properties, restore_properties];
    BuiltinClass { methods: METHODS, ..class }
}

/// As `(array)` would give them, without the private ones of built-in classes.
#[builtin("addedProperties")]
pub(crate) fn added_properties(vm: &mut Vm, this: &Object) -> Array {
    let mut properties = vm.to_array(&this.into());
    for own in Class::of(this).slots.iter().flatten().filter(|property| property.class.is_builtin) {
        properties.remove(&jitlab_vm::Str::concat(&[b"\0", &own.class.name, b"\0", &own.name]));
    }
    properties
}

#[builtin("restoreProperties")]
pub(super) fn restore_properties(vm: &mut Vm, this: &Object, properties: &Array) -> Result<()> {
    properties.iter().try_for_each(|(name, value)| restore(vm, this, &name.to_str(), value.clone()))
}
