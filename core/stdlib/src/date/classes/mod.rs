//! The date classes, and what they share: their errors, and the forms in which they are shown and serialized.

/// Declares a method, and a function that takes the object first.
macro_rules! twins {
    ($(
        #[method($php_name:literal), function($function:ident, $class:literal) $(, returns($declared:literal))?]
        fn $name:ident($vm:ident, $this:ident $(, $(#[$attribute:meta])* $argument:ident: $type:ty)*) -> $result:ty
        $body:block
    )*) => {$(
        #[builtin($php_name)]
        $(#[returns($declared)])?
        fn $name($vm: &mut Vm, $this: &Object $(, $(#[$attribute])* $argument: $type)*) -> $result $body

        #[builtin]
        $(#[returns($declared)])?
        fn $function(vm: &mut Vm, #[php($class)] object: &Object $(, $(#[$attribute])* $argument: $type)*) -> $result {
            $name(vm, object $(, $argument)*)
        }
    )*};
}

pub(super) mod date_time;
pub(super) mod interval;
pub(super) mod period;
pub(super) mod time_zone;

use jitlab_vm::builtin::{Builtin, BuiltinClass, Library};
use jitlab_vm::class::handlers::Purpose;
use jitlab_vm::{Array, Class, Key, Object, Result, Str, Thrown, Value, Vm};

macro_rules! subclass {
    ($name:literal, $parent:literal) => {
        BuiltinClass::new($name, concat!("class ", $name, " extends ", $parent, " {}"))
    };
}

pub(super) static LIBRARY: Library = Library {
    classes: &[
        php_class!("DateTimeInterface"),
        subclass!("DateError", "Error"),
        subclass!("DateObjectError", "DateError"),
        subclass!("DateRangeError", "DateError"),
        subclass!("DateException", "Exception"),
        subclass!("DateInvalidTimeZoneException", "DateException"),
        subclass!("DateInvalidOperationException", "DateException"),
        subclass!("DateMalformedStringException", "DateException"),
        subclass!("DateMalformedIntervalStringException", "DateException"),
        subclass!("DateMalformedPeriodStringException", "DateException"),
    ],
    ..Library::EMPTY
};

const fn returning(method: Builtin, declared: &'static str) -> Builtin {
    Builtin { declared_result: Some(declared), ..method }
}

/// The built-in class that the object's is or extends.
fn base_name(object: &Object) -> &'static [u8] {
    &Class::of(object).root().name
}

fn is_date(object: &Object) -> bool {
    matches!(base_name(object), b"DateTime" | b"DateTimeImmutable")
}

#[cold]
fn uninitialized(vm: &mut Vm, object: &Object) -> Thrown {
    let class = Class::of(object);
    let inheritance = if class.is_builtin { String::new() } else { format!(" (inheriting {})", class.root().name) };
    uninitialized_type(vm, &format!("{}{inheritance}", class.display_name()))
}

#[cold]
fn uninitialized_type(vm: &mut Vm, name: &str) -> Thrown {
    let complaint = "has not been correctly initialized by calling parent::__construct() in its constructor";
    vm.throw_new("DateObjectError", format!("Object of type {name} {complaint}"))
}

/// The class that declares the running method.
fn declaring_class(vm: &Vm) -> &'static Class {
    vm.frames().next().and_then(|frame| frame.function.scope).expect("a method is running")
}

#[cold]
fn invalid_data(vm: &mut Vm) -> Thrown {
    vm.error(format!("Invalid serialization data for {} object", declaring_class(vm).name))
}

fn field<'a>(data: &'a Array, name: &str) -> Option<&'a Value> {
    data.get_named(name.as_bytes()).map(Value::dereferenced)
}

fn text_field<'a>(data: &'a Array, name: &str) -> Option<&'a Str> {
    field(data, name)?.as_str()
}

/// The properties that a program has added, and then the state, which wins over a property of the same name.
fn with_state(vm: &Vm, object: &Object, purpose: Purpose, state: &Array) -> Array {
    let mut shown = match purpose {
        Purpose::Enumeration => Class::visible_properties(object, vm.scope()),
        Purpose::Cast | Purpose::Dump => vm.to_array(&object.into()),
    };
    if shown.is_empty() {
        return state.clone();
    }
    for (name, value) in state.iter() {
        shown.insert(name, value.clone());
    }
    shown
}

/// What `__serialize` gives: the state, and then the properties that a program has added.
fn serialized(vm: &Vm, object: &Object, mut state: Array) -> Array {
    state.unite(&vm.to_array(&object.into()));
    state
}

/// Sets the properties that [`serialized`] has added after those with these names.
fn restore_properties(vm: &mut Vm, object: &Object, data: &Array, state: &[&str]) -> Result<()> {
    for (key, value) in data.iter() {
        let Key::Str(name) = key else { continue };
        let is_state = state.iter().any(|known| known.as_bytes() == &name[..]);
        let owner = name.strip_prefix(b"\0").map(super::up_to_nul);
        let is_foreign = owner.is_some_and(|owner| owner != b"*" && !Class::of(object).is_named(owner));
        if !is_state && !is_foreign {
            crate::serialize::restore(vm, object, name, value.clone())?;
        }
    }
    Ok(())
}

/// Why `__wakeup` is deprecated.
const WAKEUP_ADVICE: &str =
    "this method is obsolete, as serialization hooks are provided by __unserialize() and __serialize()";
