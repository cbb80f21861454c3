//! Puts unserialized properties back into an object, whatever their visibility, hooks or `readonly`.

use jitlab_vm::class::Property;
use jitlab_vm::{Class, Key, Modifiers, Object, Result, Str, Value, Vm};

/// Splits `\0Class\0name` or `\0*\0name`, as a private or protected property is written.
pub(super) fn unmangle(key: &[u8]) -> Option<(&[u8], &[u8])> {
    let marked = key.strip_prefix(b"\0")?;
    // The name of an anonymous class has a NUL of its own.
    let end = memchr::memrchr(0, marked).filter(|&end| end > 0 && end + 1 < marked.len())?;
    Some((&marked[..end], &marked[end + 1..]))
}

/// The property that a key names. Its visibility may have changed since the key was written.
pub(super) fn declared_property(class: &Class, key: &[u8]) -> Option<&'static Property> {
    let (owner, name) = unmangle(key).unwrap_or((b"*", key));
    let found = if owner == b"*" || owner.eq_ignore_ascii_case(&class.name) {
        class.properties.get(name).copied()
    } else {
        class.slots.iter().flatten().copied().find(|property| property.key_in_array[..] == *key)
    };
    found.filter(|property| !property.is_static())
}

/// Complains of a property that the class does not declare, if it must.
pub(super) fn check_dynamic(vm: &mut Vm, class: &Class, key: &[u8]) -> Result<()> {
    if class.modifiers.contains(Modifiers::ALLOW_DYNAMIC_PROPERTIES) {
        return Ok(());
    }
    let name = format!("{}::${}", class.name, Str::from(unmangle(key).map_or(key, |(_, name)| name)));
    if class.modifiers.contains(Modifiers::READONLY) {
        return Err(vm.error(format!("Cannot create dynamic property {name}")));
    }
    vm.deprecated(format!("Creation of dynamic property {name} is deprecated"))
}

pub(super) fn store_dynamic(object: &Object, key: &Str, value: Value) {
    object.with_dynamic_properties(|properties| properties.insert(Key::Str(key), value));
}

/// Sets one property, for a built-in `__unserialize`.
pub(crate) fn restore(vm: &mut Vm, object: &Object, key: &Str, value: Value) -> Result<()> {
    let class = Class::of(object);
    match declared_property(class, key) {
        Some(property) if property.is_virtual() => vm.set_property(object, &property.name, value.copied()).map(drop),
        Some(property) => vm.restore_property(object, property, value),
        None => check_dynamic(vm, class, key).map(|()| store_dynamic(object, key, value)),
    }
}
