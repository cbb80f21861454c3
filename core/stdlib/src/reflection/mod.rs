//! Reflection: objects that describe classes, functions and their parts.
//!
//! Each such object holds a small Rust value that points at the VM's own description, and its methods are those of
//! that value. Nothing is copied or computed until it is asked for.

mod attribute;
mod attribute_classes;
mod class;
mod class_constant;
mod constant;
mod coroutines;
mod enumeration;
mod extension;
mod function;
mod lazy;
mod method;
mod parameter;
mod property;
mod reference;
#[cfg(test)]
mod tests;
mod text;
mod types;

use jitlab_vm::builtin::{BuiltinClass, Library, OrFalse, methods};
use jitlab_vm::class::Property;
use jitlab_vm::class::handlers::Handlers;
use jitlab_vm::class::introspection::Annotated;
use jitlab_vm::{Array, Class, Message, Modifiers, Native, Object, Result, Str, Thrown, Value, Visibility, Vm};

/// The attributes that belong to the language.
pub(crate) static CORE_LIBRARIES: &[&Library] = &[&attribute_classes::LIBRARY];

/// In the order in which PHP lists their classes.
pub(crate) static LIBRARIES: &[&Library] = &[
    &LIBRARY,
    &function::LIBRARY,
    &coroutines::GENERATOR_LIBRARY,
    &parameter::LIBRARY,
    &types::LIBRARY,
    &method::LIBRARY,
    &class::LIBRARY,
    &property::LIBRARY,
    &class_constant::LIBRARY,
    &extension::LIBRARY,
    &reference::LIBRARY,
    &attribute::LIBRARY,
    &enumeration::LIBRARY,
    &coroutines::FIBER_LIBRARY,
    &constant::LIBRARY,
    &property::HOOK_LIBRARY,
];

/// The bits of `getModifiers()`.
mod modifier {
    pub const PUBLIC: i64 = 1;
    pub const PROTECTED: i64 = 2;
    pub const PRIVATE: i64 = 4;
    pub const STATIC: i64 = 16;
    pub const FINAL: i64 = 32;
    pub const ABSTRACT: i64 = 64;
    pub const READONLY: i64 = 128;
    pub const VIRTUAL: i64 = 512;
    pub const PROTECTED_SET: i64 = 2048;
    pub const PRIVATE_SET: i64 = 4096;
    pub const READONLY_CLASS: i64 = 65536;
}

fn modifier_bits(visibility: Visibility, modifiers: Modifiers) -> i64 {
    let others = [
        (Modifiers::STATIC, modifier::STATIC),
        (Modifiers::FINAL, modifier::FINAL),
        (Modifiers::ABSTRACT, modifier::ABSTRACT),
        (Modifiers::READONLY, modifier::READONLY),
        (Modifiers::VIRTUAL, modifier::VIRTUAL),
    ];
    let visibility = [modifier::PUBLIC, modifier::PROTECTED, modifier::PRIVATE][visibility as usize];
    others.iter().filter(|(flag, _)| modifiers.contains(*flag)).fold(visibility, |bits, (_, bit)| bits | bit)
}

/// The state of a reflection object. It is in the one hidden slot, and `$name` and `$class` follow it.
trait Reflected: Native + Clone {
    /// The class of a new object that holds this.
    fn class_name(&self) -> &'static str;

    fn public_properties(&self) -> [Option<Str>; 2];

    /// The work of a constructor.
    fn attach_to(self, object: &Object) {
        for (index, value) in self.public_properties().into_iter().flatten().enumerate() {
            object.replace_slot(1 + index, value.into());
        }
        object.set_native(Box::new(self));
    }

    fn into_object(self, vm: &mut Vm) -> Result<Object> {
        let class_name = self.class_name();
        self.into_object_of(vm, class_name)
    }

    fn into_object_of(self, vm: &mut Vm, class_name: &str) -> Result<Object> {
        let class = vm.builtin_class(class_name);
        vm.instantiate(class).inspect(|object| self.attach_to(object))
    }
}

/// Lets a type be the `self` of methods.
macro_rules! receiver {
    ($state:ty) => {
        impl jitlab_vm::builtin::Receiver for $state {
            fn of_object(vm: &mut jitlab_vm::Vm, object: &jitlab_vm::Object) -> jitlab_vm::Result<Self> {
                // A subclass's constructor may not have called its parent's.
                let state = object.native::<Self>().cloned();
                state.ok_or_else(|| vm.error("Internal error: Failed to retrieve the reflection object"))
            }
        }
    };
}
use receiver;

const fn reflector(
    name: &'static str,
    source: &'static str,
    methods: &'static [jitlab_vm::builtin::Builtin],
) -> BuiltinClass {
    BuiltinClass { methods, hidden_slots: 1, handlers: Some(&HANDLERS), ..BuiltinClass::new(name, source) }
}

const HANDLERS: Handlers =
    Handlers { before_assign: Some(refuse_assignment), is_cloneable: false, is_serializable: false, ..Handlers::NONE };

/// `$name` and `$class` only mirror the state.
fn refuse_assignment(vm: &mut Vm, object: &Object, property: &Property) -> Result<()> {
    let class = Class::of(object).display_name();
    Err(exception(vm, format!("Cannot set read-only property {class}::${}", property.name)))
}

fn optional_object(vm: &mut Vm, state: Option<impl Reflected>) -> Result<Option<Object>> {
    state.map(|state| state.into_object(vm)).transpose()
}

fn list_of(vm: &mut Vm, states: impl IntoIterator<Item = impl Reflected>) -> Result<Array> {
    states.into_iter().map(|state| state.into_object(vm)).collect()
}

fn exception(vm: &mut Vm, message: impl Into<Message>) -> Thrown {
    vm.throw_new("ReflectionException", message)
}

/// PHP gives some of its exceptions about missing classes the code -1.
fn exception_with_code(vm: &mut Vm, message: String, code: i64) -> Thrown {
    let class = vm.builtin_class("ReflectionException");
    vm.construct(class, [Str::from_formatted(&message).into(), code.into()])
        .map_or_else(|thrown| thrown, |error| vm.throw(error))
}

/// The class of an object, or the class that a string names. `code` is for the exception.
fn class_from(vm: &mut Vm, object_or_name: &Value, code: i64) -> Result<&'static Class> {
    if let Some(object) = object_or_name.as_object() {
        return Ok(Class::of(object));
    }
    let name = vm.to_str(object_or_name)?;
    vm.find_class(&name, true)?.ok_or_else(|| exception_with_code(vm, format!("Class \"{name}\" does not exist"), code))
}

/// The namespace and the short name.
fn split_name(name: &[u8]) -> (&[u8], &[u8]) {
    memchr::memrchr(b'\\', name).map_or((&[], name), |at| (&name[..at], &name[at + 1..]))
}

fn doc_comment(annotated: Option<Annotated>) -> OrFalse<Str> {
    OrFalse(written_comment(annotated).map(Str::from))
}

/// A built-in has none to show.
fn written_comment(annotated: Option<Annotated>) -> Option<&'static [u8]> {
    annotated.filter(|annotated| annotated.context.file().is_some())?.annotations.doc_comment.as_deref()
}

fn is_marked_deprecated(annotated: Option<Annotated>) -> bool {
    annotated.is_some_and(|annotated| annotated.annotations.attribute("Deprecated").is_some())
}

struct Reflection;

#[methods(METHODS)]
impl Reflection {
    fn get_modifier_names(modifiers: i64) -> Array {
        let names = [
            (modifier::ABSTRACT, "abstract"),
            (modifier::FINAL, "final"),
            (modifier::VIRTUAL, "virtual"),
            (modifier::PUBLIC, "public"),
            (modifier::PRIVATE, "private"),
            (modifier::PROTECTED, "protected"),
            (modifier::PROTECTED_SET, "protected(set)"),
            (modifier::PRIVATE_SET, "private(set)"),
            (modifier::STATIC, "static"),
            (modifier::READONLY | modifier::READONLY_CLASS, "readonly"),
        ];
        // A visibility counts only if no other of its kind is given.
        let rivals = |bit: i64| match bit {
            modifier::PUBLIC | modifier::PROTECTED | modifier::PRIVATE => {
                modifier::PUBLIC | modifier::PROTECTED | modifier::PRIVATE
            }
            modifier::PROTECTED_SET | modifier::PRIVATE_SET => modifier::PROTECTED_SET | modifier::PRIVATE_SET,
            _ => 0,
        };
        let applies = |bits: i64| modifiers & bits != 0 && modifiers & rivals(bits) & !bits == 0;
        names.into_iter().filter(|&(bits, _)| applies(bits)).map(|(_, name)| name).collect()
    }
}

static LIBRARY: Library = Library {
    classes: &[
        BuiltinClass::new("ReflectionException", "class ReflectionException extends Exception {}"),
        BuiltinClass { methods: Reflection::METHODS, ..BuiltinClass::new("Reflection", "class Reflection {}") },
        BuiltinClass::new("Reflector", "interface Reflector extends Stringable {}"),
    ],
    ..Library::EMPTY
};
