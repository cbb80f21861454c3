//! The checks that Reflection makes before it hands a request about lazy objects to the VM.

use jitlab_runtime::ObjectFlags;
use jitlab_vm::class::members::lazy::LazyOptions;
use jitlab_vm::{Callable, Class, Object, Result, Value, Vm, type_name};

use super::exception;

const SKIP_INITIALIZATION_ON_SERIALIZE: i64 = 8;
const SKIP_DESTRUCTOR: i64 = 16;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Strategy {
    Ghost,
    Proxy,
}

pub(super) fn create(
    vm: &mut Vm,
    class: &'static Class,
    strategy: Strategy,
    initializer: Callable,
    flags: i64,
) -> Result<Object> {
    let options = options(vm, strategy, initializer, flags, 1)?;
    if options.skips_destructor {
        return Err(vm.argument_error("ReflectionException", 2, "does not accept ReflectionClass::SKIP_DESTRUCTOR"));
    }
    vm.new_lazy(class, options)
}

pub(super) fn reset(
    vm: &mut Vm,
    object: &Object,
    class: &'static Class,
    strategy: Strategy,
    initializer: Callable,
    flags: i64,
) -> Result<()> {
    require_instance(vm, object, class)?;
    let options = options(vm, strategy, initializer, flags, 2)?;
    if object.has_flag(ObjectFlags::LAZY) {
        return Err(exception(vm, "Object is already lazy"));
    }
    vm.reset_as_lazy(object, class, options)
}

/// The initializer is argument `number` of the running method, and the flags follow it.
fn options(vm: &mut Vm, strategy: Strategy, callable: Callable, flags: i64, number: usize) -> Result<LazyOptions> {
    if flags & !(SKIP_INITIALIZATION_ON_SERIALIZE | SKIP_DESTRUCTOR) != 0 {
        return Err(vm.argument_error("ReflectionException", number + 1, "contains invalid flags"));
    }
    let arguments = vm.frames().next().expect("a built-in is running").arguments();
    Ok(LazyOptions {
        is_proxy: strategy == Strategy::Proxy,
        initializer: arguments.get(number as i64 - 1).map(Value::copied).into(),
        callable,
        skips_initialization_on_serialize: flags & SKIP_INITIALIZATION_ON_SERIALIZE != 0,
        skips_destructor: flags & SKIP_DESTRUCTOR != 0,
    })
}

/// Checks the first argument.
pub(super) fn require_instance(vm: &mut Vm, object: &Object, class: &Class) -> Result<()> {
    if Class::of(object).is_a(class) {
        return Ok(());
    }
    let complaint = format!("must be of type {}, {} given", class.display_name(), type_name(&object.into()));
    Err(vm.argument_error("TypeError", 1, complaint))
}
