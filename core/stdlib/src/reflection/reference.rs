//! `ReflectionReference`, which tells whether two elements of arrays are the same variable.

use std::hash::{BuildHasher, RandomState};

use jitlab_vm::builtin::{Library, methods};
use jitlab_vm::{Array, Key, Native, Object, Result, Str, Value, Vm};

use super::{Reflected, exception, optional_object, receiver, reflector};

/// Holds the reference, so that no other can take its address.
#[derive(Clone)]
struct ReflectedReference(Value);

/// Keeps addresses out of a program's sight.
#[derive(Default)]
struct IdKey(RandomState);

const ID_BYTES: usize = 20;

receiver!(ReflectedReference);

impl Native for ReflectedReference {
    fn trace(&self, visit: &mut dyn FnMut(&Value)) {
        visit(&self.0);
    }
}

impl Reflected for ReflectedReference {
    fn class_name(&self) -> &'static str {
        "ReflectionReference"
    }

    fn public_properties(&self) -> [Option<Str>; 2] {
        [None, None]
    }
}

#[methods(METHODS)]
impl ReflectedReference {
    #[returns("?ReflectionReference")]
    fn from_array_element(vm: &mut Vm, array: &Array, #[php("string|int")] key: &Value) -> Result<Option<Object>> {
        let element = key.as_str().map(Key::Str).or(key.as_int().map(Key::Int)).and_then(|key| array.get(key));
        let element = element.ok_or_else(|| exception(vm, "Array key not found"))?;
        // A reference that nothing else shares is a plain value, unless it is how the array holds itself.
        let holds_array = || element.dereferenced().as_array().is_some_and(|inner| inner.address() == array.address());
        let is_shared = element.as_reference().is_some_and(|reference| reference.ref_count() > 1 || holds_array());
        optional_object(vm, is_shared.then(|| Self(element.clone())))
    }

    fn get_id(&self, vm: &mut Vm) -> Str {
        let key = &vm.state::<IdKey>().0;
        let words = (0_u8..).flat_map(|word| key.hash_one((self.0.payload(), word)).to_le_bytes());
        words.take(ID_BYTES).collect::<Vec<u8>>().into()
    }

    #[php("private __clone")]
    fn refuse_clone(vm: &mut Vm, _this: &Object) -> Result<()> {
        Err(exception(vm, "Cannot clone object using __clone()"))
    }

    #[php("private __construct")]
    fn refuse_construction(vm: &mut Vm, _this: &Object) -> Result<()> {
        Err(exception(vm, "Use ReflectionReference::fromArrayElement() instead"))
    }
}

pub(super) static LIBRARY: Library = Library {
    classes: &[reflector("ReflectionReference", "final class ReflectionReference {}", ReflectedReference::METHODS)],
    ..Library::EMPTY
};
