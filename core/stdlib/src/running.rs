//! The built-in that is running: how it was called, and complaints in its name.

use jitlab_vm::{Class, Level, Result, Thrown, Value, Vm};

/// What `static` means in the running built-in method.
pub(crate) fn called_class(vm: &Vm) -> &'static Class {
    vm.frames().next().and_then(|frame| frame.called_class()).expect("a method is running")
}

/// Tells an omitted argument from a null one.
pub(crate) fn has_arguments(vm: &Vm) -> bool {
    argument_count(vm) > 0
}

pub(crate) fn argument_count(vm: &Vm) -> u32 {
    vm.frames().next().map_or(0, |frame| frame.argument_count)
}

#[cold]
pub(crate) fn value_error(vm: &mut Vm, argument: usize, complaint: &str) -> Thrown {
    vm.argument_error("ValueError", argument, complaint)
}

pub(crate) fn running_name(vm: &Vm) -> String {
    vm.frames().next().expect("a built-in is running").function.full_name()
}

/// Warns in the name of the running built-in.
#[cold]
pub(crate) fn warn(vm: &mut Vm, complaint: impl std::fmt::Display) -> Result<()> {
    vm.warn(format!("{}: {complaint}", vm.origin()))
}

#[cold]
pub(crate) fn notice(vm: &mut Vm, complaint: impl std::fmt::Display) -> Result<()> {
    vm.raise(Level::Notice, format!("{}: {complaint}", vm.origin()))
}

/// Deprecates a way of calling the running built-in, in its name.
#[cold]
pub(crate) fn deprecate(vm: &mut Vm, complaint: impl std::fmt::Display) -> Result<()> {
    let name = running_name(vm);
    vm.deprecated(format!("{name}(): {complaint}"))
}

/// Refuses an option that PHP has and we lack.
pub(crate) fn unsupported(vm: &mut Vm, argument: usize) -> Thrown {
    value_error(vm, argument, "has a value that jitlab does not support")
}

/// Runs a built-in function in the frame of the running built-in, so that its warnings come in that one's name.
///
/// The arguments must need no coercion, and the function must not be variadic. `disable_functions` does not apply.
pub(crate) fn delegate_to<const N: usize>(vm: &mut Vm, function: &str, mut arguments: [Value; N]) -> Result<Value> {
    let function = vm.engine.builtin(function.as_bytes()).expect("the function is built in");
    (function.call)(vm, &mut arguments)
}
