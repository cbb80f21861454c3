//! The state of SPL's objects: hidden slots, and how it joins the properties when it is dumped or serialized.
//!
//! What is in a hidden slot is counted against `memory_limit`, traced by the collector and copied by `clone`.

use jitlab_vm::builtin::Receiver;
use jitlab_vm::{Array, Class, Object, Result, Str, Thrown, Value, Vm};

use crate::serialize::restore;

/// Typed access to hidden slots, each of which starts out undefined.
pub(super) trait HiddenSlots {
    /// Zero at first.
    fn int_in(&self, slot: usize) -> i64;

    /// Null at first.
    fn value_in(&self, slot: usize) -> Value;

    /// Empty at first.
    fn str_in(&self, slot: usize) -> Str;

    /// Empty at first. A write to the slot's array copies it for as long as this lives.
    fn array_in(&self, slot: usize) -> Array;

    /// The elements of the list in this slot. They must not be held while PHP runs.
    fn list_in(&self, slot: usize) -> &[Value];

    fn put(&self, slot: usize, value: impl Into<Value>);
}

impl HiddenSlots for Object {
    #[inline(always)]
    fn int_in(&self, slot: usize) -> i64 {
        self.slots()[slot].as_int().unwrap_or(0)
    }

    #[inline(always)]
    fn value_in(&self, slot: usize) -> Value {
        let value = &self.slots()[slot];
        if value.is_undef() { Value::NULL } else { value.clone() }
    }

    #[inline(always)]
    fn str_in(&self, slot: usize) -> Str {
        self.slots()[slot].as_str().cloned().unwrap_or_default()
    }

    #[inline(always)]
    fn array_in(&self, slot: usize) -> Array {
        self.slots()[slot].as_array().cloned().unwrap_or_default()
    }

    #[inline(always)]
    fn list_in(&self, slot: usize) -> &[Value] {
        self.slots()[slot].as_array().map_or(&[], Array::packed_row)
    }

    #[inline(always)]
    fn put(&self, slot: usize, value: impl Into<Value>) {
        self.replace_slot(slot, value.into());
    }
}

/// Declares the `self` of a class's methods, as a wrapper of its object. `$check` gets the VM and the object first.
macro_rules! receiver {
    ($(#[$doc:meta])* $name:ident $(, $check:path)?) => {
        $(#[$doc])*
        #[derive(Clone)]
        pub(in crate::spl) struct $name(jitlab_vm::Object);

        impl jitlab_vm::builtin::Receiver for $name {
            #[inline(always)]
            fn of_object(_vm: &mut jitlab_vm::Vm, object: &jitlab_vm::Object) -> jitlab_vm::Result<Self> {
                $($check(_vm, object)?;)?
                Ok(Self(object.clone()))
            }
        }
    };
}
pub(super) use receiver;

/// Runs a method's body for a handler, which has no frame.
#[inline(always)]
pub(super) fn as_method<S: Receiver, T>(
    vm: &mut Vm,
    object: &Object,
    body: impl FnOnce(&S, &mut Vm) -> Result<T>,
) -> Result<T> {
    body(&S::of_object(vm, object)?, vm)
}

/// Whether the object's class has replaced the built-in method of this lower-case name.
#[inline]
pub(super) fn overrides(vm: &mut Vm, object: &Object, method: &'static str) -> bool {
    let class = Class::of(object);
    !class.is_builtin && vm.method_named(class, method).is_some_and(|method| !method.is_builtin())
}

/// Those that a subclass or the program has added, with the keys of `(array)`.
pub(super) fn properties(vm: &Vm, object: &Object) -> Array {
    vm.to_array(&object.into())
}

pub(super) fn restore_properties(vm: &mut Vm, object: &Object, properties: &Array) -> Result<()> {
    properties.iter().try_for_each(|(name, value)| restore(vm, object, &name.to_str(), value.clone()))
}

/// Adds fields to a dump, as if they were private properties of `class`.
pub(super) fn with_private_fields<const N: usize>(mut shown: Array, class: &str, fields: [(&str, Value); N]) -> Array {
    for (name, value) in fields {
        shown.insert(&Str::concat(&[b"\0", class.as_bytes(), b"\0", name.as_bytes()]), value);
    }
    shown
}

/// The first elements of what `__unserialize` was given. A missing one is undefined.
pub(super) fn serialized_fields<const N: usize>(data: &Array) -> [Value; N] {
    std::array::from_fn(|index| data.get(index as i64).map_or(Value::UNDEF, Value::copied))
}

#[cold]
pub(super) fn ill_typed_data(vm: &mut Vm) -> Thrown {
    vm.throw_new("UnexpectedValueException", "Incomplete or ill-typed serialization data")
}

#[cold]
pub(super) fn seek_out_of_range(vm: &mut Vm, position: i64) -> Thrown {
    vm.throw_new("OutOfBoundsException", format!("Seek position {position} is out of range"))
}
