//! The `Generator` class, as PHP code sees it.

use jitlab_bytecode::FunctionFlags;
use jitlab_runtime::{Array, Object, Str, Value};

use super::{Generator, Wake};
use crate::builtin::{BuiltinClass, Library};
use crate::errors::throwable::Unwinding;
use crate::{Result, Vm, builtin, builtins};

fn primed<'a>(vm: &mut Vm, this: &'a Object) -> Result<&'a Generator> {
    let generator = Generator::of(this).expect("only generator functions make generators");
    vm.prime(generator).map(|()| generator)
}

#[builtin]
fn rewind(vm: &mut Vm, this: &Object) -> Result<()> {
    primed(vm, this).and_then(|generator| vm.rewind_generator(generator))
}

#[builtin]
fn valid(vm: &mut Vm, this: &Object) -> Result<bool> {
    Ok(!primed(vm, this)?.is_finished())
}

#[builtin]
fn current(vm: &mut Vm, this: &Object) -> Result<Value> {
    primed(vm, this).map(Generator::current)
}

#[builtin]
fn key(vm: &mut Vm, this: &Object) -> Result<Value> {
    primed(vm, this).map(Generator::key)
}

#[builtin]
fn next(vm: &mut Vm, this: &Object) -> Result<()> {
    primed(vm, this).and_then(|generator| vm.advance(generator))
}

#[builtin]
fn send(vm: &mut Vm, this: &Object, value: &Value) -> Result<Value> {
    let generator = primed(vm, this)?;
    vm.wake(generator, Wake::Send(value.clone())).map(|()| generator.current())
}

#[builtin]
fn throw(vm: &mut Vm, this: &Object, #[php("Throwable")] exception: &Object) -> Result<Value> {
    let generator = primed(vm, this)?;
    vm.wake(generator, Wake::Throw(Unwinding::Exception(exception.clone()))).map(|()| generator.current())
}

#[builtin("getReturn")]
fn get_return(vm: &mut Vm, this: &Object) -> Result<Value> {
    let returned = primed(vm, this)?.values.borrow().returned.clone();
    returned.ok_or_else(|| vm.throw_new("Exception", "Cannot get return value of a generator that hasn't returned"))
}

#[builtin("__debugInfo")]
fn describe(this: &Object) -> Array {
    let mut fields = Array::new();
    if let Some(function) = Generator::of(this).map(Generator::function) {
        let class = function.scope.filter(|_| !function.flags.contains(FunctionFlags::CLOSURE));
        let name = class.map_or(function.name.to_str(), |class| Str::concat(&[&class.name, b"::", &function.name]));
        fields.insert_named("function", name);
    }
    fields
}

pub(crate) static LIBRARY: Library = Library {
    classes: &[
        BuiltinClass {
            methods: builtins![rewind, valid, current, key, next, send, throw, get_return, describe],
            hidden_slots: 1,
            ..BuiltinClass::new("Generator", "final class Generator implements Iterator {}")
        },
        BuiltinClass::new("ClosedGeneratorException", "class ClosedGeneratorException extends Exception {}"),
    ],
    ..Library::EMPTY
};
