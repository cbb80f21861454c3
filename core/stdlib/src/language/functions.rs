//! Calls functions given as values, and reads the caller's arguments.

use jitlab_bytecode::FunctionFlags;
use jitlab_vm::builtin::Library;
use jitlab_vm::call::frame::{Frame, FrameFlags};
use jitlab_vm::{Arguments, Array, Callable, Class, Kind, Ref, Result, Str, Value, Vm, builtin, builtins};

use crate::running::{running_name, value_error};

#[builtin]
fn function_exists(vm: &mut Vm, function: &Str) -> bool {
    vm.find_function(function).is_some()
}

/// The name of what `value` would call, if it has the form of a callable.
pub(super) fn name_of_callable(vm: &mut Vm, value: &Value) -> Result<Option<Str>> {
    let method = |class: &[u8], name: &[u8]| Str::concat(&[class, b"::", name]);
    Ok(match value.kind() {
        Kind::Str(name) => Some(name.clone()),
        Kind::Array(pair) => match (pair.len(), pair.get(0).map(Value::kind), pair.get(1).map(Value::kind)) {
            (2, Some(Kind::Object(object)), Some(Kind::Str(name))) => Some(method(&Class::of(object).name, name)),
            (2, Some(Kind::Str(class)), Some(Kind::Str(name))) => Some(method(class, name)),
            _ => None,
        },
        Kind::Object(object) => vm.resolve_callable(value)?.ok().map(|callable| match callable.closure {
            Some(_) if callable.function.name.starts_with(b"{closure") => callable.function.name.to_str(),
            Some(_) => Str::from_formatted(&callable.function.full_name()),
            None => method(&Class::of(object).name, b"__invoke"),
        }),
        _ => None,
    })
}

#[builtin]
fn is_callable(
    vm: &mut Vm,
    value: &Value,
    #[default(false)] syntax_only: bool,
    callable_name: Option<&Ref>,
) -> Result<bool> {
    if let Some(target) = callable_name {
        let name = match (name_of_callable(vm, value)?, value.kind()) {
            (Some(name), _) => name,
            (_, Kind::Array(_)) => "Array".into(),
            (_, Kind::Object(object)) => Str::concat(&[&Class::of(object).name, b"::__invoke"]),
            _ => vm.to_str(value)?,
        };
        vm.assign_reference(target, name.into())?;
    }
    Ok(if syntax_only { name_of_callable(vm, value)?.is_some() } else { vm.resolve_callable(value)?.is_ok() })
}

#[builtin]
fn call_user_func(vm: &mut Vm, callback: Callable, args: &[Value]) -> Result<Value> {
    if vm.extra_named_arguments().is_some() {
        return vm.call_with_array(&callback, &vm.with_named_arguments(args));
    }
    vm.call_transparently(&callback, Arguments::Positional(args))
}

#[builtin]
fn call_user_func_array(vm: &mut Vm, callback: Callable, args: &Array) -> Result<Value> {
    vm.call_transparently(&callback, Arguments::Array(args))
}

#[builtin]
fn forward_static_call(vm: &mut Vm, callback: Callable, args: &[Value]) -> Result<Value> {
    if vm.scope().is_none() {
        return Err(vm.error("Cannot call forward_static_call() when no class scope is active"));
    }
    forward_static_call_array(vm, callback, &vm.with_named_arguments(args))
}

#[builtin]
fn forward_static_call_array(vm: &mut Vm, mut callback: Callable, args: &Array) -> Result<Value> {
    if let Some(called) = vm.relative_class(b"static") {
        callback.forward_called_class(called);
    }
    vm.call_with_array(&callback, args)
}

/// Reads from the frame of the PHP function that made this call.
fn from_caller<T>(vm: &mut Vm, outside: &str, read: impl FnOnce(&Frame) -> T) -> Result<T> {
    let is_direct = vm.frames().next().is_some_and(|frame| frame.has_flag(FrameFlags::NAMED));
    let complaint = match vm.frames().nth(1) {
        _ if !is_direct => format!("Cannot call {}() dynamically", running_name(vm)),
        Some(caller) if !caller.function.flags.contains(FunctionFlags::TOP_LEVEL) => return Ok(read(caller)),
        _ => format!("{}() {outside}", running_name(vm)),
    };
    Err(vm.error(complaint))
}

#[builtin]
fn func_get_args(vm: &mut Vm) -> Result<Array> {
    from_caller(vm, "cannot be called from the global scope", Frame::arguments)
}

#[builtin]
fn func_num_args(vm: &mut Vm) -> Result<usize> {
    from_caller(vm, "must be called from a function context", |caller| caller.argument_count as usize)
}

#[builtin]
fn func_get_arg(vm: &mut Vm, position: i64) -> Result<Value> {
    if position < 0 {
        return Err(value_error(vm, 1, "must be greater than or equal to 0"));
    }
    from_caller(vm, "cannot be called from the global scope", Frame::arguments)?.get(position).cloned().ok_or_else(
        || {
            let complaint = "must be less than the number of the arguments passed to the currently executed function";
            vm.argument_error("Error", 1, complaint)
        },
    )
}

#[builtin]
fn register_shutdown_function(vm: &mut Vm, callback: Callable, args: &[Value]) {
    vm.request.shutdown_functions.push((callback, args.to_vec()));
}

#[builtin]
fn register_tick_function(vm: &mut Vm, callback: Callable, args: &[Value]) -> bool {
    vm.add_tick_function(callback, args.to_vec());
    true
}

#[builtin]
fn unregister_tick_function(vm: &mut Vm, callback: Callable) -> Result<()> {
    vm.remove_tick_function(&callback)
}

pub(super) static LIBRARY: Library = Library {
    functions: builtins![
        function_exists,
        is_callable,
        call_user_func,
        call_user_func_array,
        forward_static_call,
        forward_static_call_array,
        func_get_args,
        func_num_args,
        func_get_arg,
        register_shutdown_function,
        register_tick_function,
        unregister_tick_function,
    ],
    ..Library::EMPTY
};

#[cfg(test)]
mod tests {
    use crate::testing::php;

    #[test]
    fn callbacks_take_named_arguments_and_references() {
        let code = r#"
            function f($a, $b = 0, $c = 0) { $a++; echo json_encode(func_get_args()), func_num_args(); }
            call_user_func("f", 1, c: 3);
            call_user_func_array(function (&$target) { $target = "set"; }, [&$variable]);
            echo $variable, json_encode([is_callable(["X", "y"], true, $name), is_callable("missing"), $name]);
        "#;
        assert_eq!(php(code), r#"[2,0,3]3set[true,false,"X::y"]"#);
    }
}
