//! PHP's own format for values: `serialize` and `unserialize`.
//!
//! Values are numbered from 1 in the order that they are written. `r:n` repeats an object, and `R:n` a reference.

mod read;
mod write;

use jitlab_vm::builtin::{BuiltinClass, Library};
use jitlab_vm::{Array, Class, Function, Modifiers, Result, Str, Value, Vm, builtin, builtins};

pub(crate) use self::read::restore;

/// Stands in for an object whose class is missing or not allowed, and keeps that class's name in a property.
const INCOMPLETE_CLASS: &str = "__PHP_Incomplete_Class";
const INCOMPLETE_NAME: &str = "__PHP_Incomplete_Class_Name";

fn method(class: &Class, lowercase_name: &str) -> Option<&'static Function> {
    class.methods.get(lowercase_name.as_bytes()).copied()
}

/// State in hidden slots would be lost, unless the class has `own_method` to deal with it. As in PHP, files are
/// always refused.
fn require_serializable(vm: &mut Vm, class: &Class, own_method: &str, action: &str) -> Result<()> {
    let hides_state = class.slots.iter().any(Option::is_none) && method(class, own_method).is_none();
    if hides_state || class.is_named(b"SplFileInfo") || class.modifiers.contains(Modifiers::ANONYMOUS) {
        return Err(vm.throw_new("Exception", format!("{action} of '{}' is not allowed", class.display_name())));
    }
    Ok(())
}

#[builtin]
fn serialize(vm: &mut Vm, value: &Value) -> Result<Str> {
    write::write(vm, value)
}

#[builtin]
fn unserialize(vm: &mut Vm, data: &Str, #[default(Array::new())] options: &Array) -> Result<Value> {
    read::read(vm, data, options)
}

pub(crate) static LIBRARIES: &[&Library] = &[&LIBRARY];

static LIBRARY: Library = Library {
    functions: builtins![serialize, unserialize],
    classes: &[BuiltinClass::new(INCOMPLETE_CLASS, "#[AllowDynamicProperties] final class __PHP_Incomplete_Class {}")],
    ..Library::EMPTY
};
