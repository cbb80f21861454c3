//! Error and exception handlers, and backtraces.

use jitlab_vm::builtin::Library;
use jitlab_vm::{Array, Callable, Engine, Level, Result, Str, TraceOptions, Value, Vm, builtin, builtins};

use crate::define_all;
use crate::running::value_error;

pub(crate) const PROVIDE_OBJECT: i64 = 1;
const IGNORE_ARGUMENTS: i64 = 2;

/// One kind of handler, each as the program spelt it and as the VM calls it.
struct HandlerStack<T> {
    spelling: Value,
    replaced: Vec<(Value, Option<T>)>,
}

impl<T> Default for HandlerStack<T> {
    fn default() -> Self {
        Self { spelling: Value::NULL, replaced: Vec::new() }
    }
}

impl<T> HandlerStack<T> {
    /// Gives the spelling of the handler that was replaced.
    fn push(&mut self, spelling: Value, replaced: Option<T>) -> Value {
        let previous = std::mem::replace(&mut self.spelling, spelling);
        // The VM takes a handler away while it runs.
        let previous = if replaced.is_some() { previous } else { Value::NULL };
        self.replaced.push((previous.clone(), replaced));
        previous
    }

    fn pop(&mut self) -> Option<T> {
        let (spelling, handler) = self.replaced.pop().unwrap_or_default();
        self.spelling = spelling;
        handler
    }
}

type ErrorHandlers = HandlerStack<(Callable, i64)>;
type ExceptionHandlers = HandlerStack<Callable>;

fn resolve_handler(vm: &mut Vm, callback: &Value) -> Result<Option<Callable>> {
    if callback.is_null() {
        return Ok(None);
    }
    let invalid = |reason| format!("must be a valid callback or null, {reason}");
    vm.resolve_callable(callback)?.map(Some).map_err(|reason| vm.argument_error("TypeError", 1, invalid(reason)))
}

#[builtin]
#[returns("")]
fn set_error_handler(
    vm: &mut Vm,
    #[shown("?callable")] callback: &Value,
    #[default(Level::ALL)]
    #[spelled("E_ALL")]
    error_levels: i64,
) -> Result<Value> {
    let handler = resolve_handler(vm, callback)?.map(|handler| (handler, error_levels));
    let replaced = std::mem::replace(&mut vm.request.error_handler, handler);
    Ok(vm.state::<ErrorHandlers>().push(callback.clone(), replaced))
}

#[builtin]
#[returns("true")]
fn restore_error_handler(vm: &mut Vm) -> bool {
    vm.request.error_handler = vm.state::<ErrorHandlers>().pop();
    true
}

#[builtin]
#[returns("?callable")]
fn get_error_handler(vm: &mut Vm) -> Value {
    vm.request.error_handler.is_some().then(|| vm.state::<ErrorHandlers>().spelling.clone()).into()
}

#[builtin]
#[returns("")]
fn set_exception_handler(vm: &mut Vm, #[shown("?callable")] callback: &Value) -> Result<Value> {
    let handler = resolve_handler(vm, callback)?;
    let replaced = std::mem::replace(&mut vm.request.exception_handler, handler);
    Ok(vm.state::<ExceptionHandlers>().push(callback.clone(), replaced))
}

#[builtin]
#[returns("true")]
fn restore_exception_handler(vm: &mut Vm) -> bool {
    vm.request.exception_handler = vm.state::<ExceptionHandlers>().pop();
    true
}

#[builtin]
#[returns("?callable")]
fn get_exception_handler(vm: &mut Vm) -> Value {
    vm.request.exception_handler.is_some().then(|| vm.state::<ExceptionHandlers>().spelling.clone()).into()
}

#[builtin]
fn error_reporting(vm: &mut Vm, error_level: Option<i64>) -> i64 {
    let previous = vm.request.error_reporting;
    if let Some(level) = error_level {
        vm.set_ini("error_reporting", Some(level.to_string().as_bytes()));
    }
    previous
}

#[builtin]
#[returns("true")]
fn trigger_error(
    vm: &mut Vm,
    message: &Str,
    #[default(Level::UserNotice as i64)]
    #[spelled("E_USER_NOTICE")]
    error_level: i64,
) -> Result<bool> {
    let levels = [Level::UserError, Level::UserWarning, Level::UserNotice, Level::UserDeprecated];
    let level = levels.into_iter().find(|&level| level as i64 == error_level).ok_or_else(|| {
        value_error(vm, 2, "must be one of E_USER_ERROR, E_USER_WARNING, E_USER_NOTICE, or E_USER_DEPRECATED")
    })?;
    if level == Level::UserError {
        vm.deprecated(
            "Passing E_USER_ERROR to trigger_error() is deprecated since 8.4, \
             throw an exception or call exit with a string message instead",
        )?;
    }
    vm.raise(level, message.clone()).map(|()| true)
}

#[builtin]
#[returns("true")]
fn user_error(
    vm: &mut Vm,
    message: &Str,
    #[default(Level::UserNotice as i64)]
    #[spelled("E_USER_NOTICE")]
    error_level: i64,
) -> Result<bool> {
    trigger_error(vm, message, error_level)
}

#[builtin]
fn error_get_last(vm: &mut Vm) -> Option<Array> {
    let error = vm.request.last_error.as_ref()?;
    let mut fields = Array::new();
    fields.insert_named("type", error.level as i64);
    fields.insert_named("message", &error.message);
    fields.insert_named("file", &error.file);
    fields.insert_named("line", i64::from(error.line));
    if let Some(backtrace) = &vm.request.fatal_backtrace {
        fields.insert_named("trace", backtrace);
    }
    Some(fields)
}

#[builtin]
fn error_clear_last(vm: &mut Vm) {
    vm.request.last_error = None;
}

/// Reads the `DEBUG_BACKTRACE_*` flags.
pub(crate) fn trace_options(flags: i64) -> TraceOptions {
    let (with_objects, without_arguments) = (flags & PROVIDE_OBJECT != 0, flags & IGNORE_ARGUMENTS != 0);
    TraceOptions { with_objects, without_arguments, ..TraceOptions::default() }
}

#[builtin]
fn debug_backtrace(
    vm: &mut Vm,
    #[default(PROVIDE_OBJECT)]
    #[spelled("DEBUG_BACKTRACE_PROVIDE_OBJECT")]
    options: i64,
    #[default(0_i64)] limit: i64,
) -> Array {
    let Ok(limit) = usize::try_from(limit) else { return Array::new() };
    vm.backtrace(TraceOptions { skip: 1, limit, ..trace_options(options) })
}

#[builtin]
fn debug_print_backtrace(vm: &mut Vm, #[default(0_i64)] options: i64, #[default(0_i64)] limit: i64) {
    let trace = debug_backtrace(vm, options, limit);
    let text = vm.format_backtrace(&trace);
    vm.request.output.write(&text);
}

fn start(engine: &mut Engine) {
    define_all(
        engine,
        &[
            ("E_ERROR", Level::Error as i64),
            ("E_WARNING", Level::Warning as i64),
            ("E_PARSE", Level::Parse as i64),
            ("E_NOTICE", Level::Notice as i64),
            ("E_CORE_ERROR", 16),
            ("E_CORE_WARNING", 32),
            ("E_COMPILE_ERROR", Level::CompileError as i64),
            ("E_COMPILE_WARNING", Level::CompileWarning as i64),
            ("E_USER_ERROR", Level::UserError as i64),
            ("E_USER_WARNING", Level::UserWarning as i64),
            ("E_USER_NOTICE", Level::UserNotice as i64),
            ("E_STRICT", 2048),
            ("E_RECOVERABLE_ERROR", 4096),
            ("E_DEPRECATED", Level::Deprecated as i64),
            ("E_USER_DEPRECATED", Level::UserDeprecated as i64),
            ("E_ALL", Level::ALL),
            ("DEBUG_BACKTRACE_PROVIDE_OBJECT", PROVIDE_OBJECT),
            ("DEBUG_BACKTRACE_IGNORE_ARGS", IGNORE_ARGUMENTS),
        ],
    );
    engine.deprecate_constant("E_STRICT", "since 8.4, the error level was removed");
}

pub(super) static LIBRARY: Library = Library {
    functions: builtins![
        set_error_handler,
        restore_error_handler,
        get_error_handler,
        set_exception_handler,
        restore_exception_handler,
        get_exception_handler,
        error_reporting,
        trigger_error,
        user_error,
        error_get_last,
        error_clear_last,
        debug_backtrace,
        debug_print_backtrace,
    ],
    start,
    ..Library::EMPTY
};

#[cfg(test)]
mod tests {
    use crate::testing::php;

    #[test]
    fn handlers_form_a_stack() {
        let code = r#"
            function outer($level, $message) { echo "outer $level $message,"; }
            set_error_handler("outer");
            echo set_error_handler(function () { echo "inner,"; }), ",";
            trigger_error("a");
            restore_error_handler();
            trigger_error("b", E_USER_WARNING);
            restore_error_handler();
            @trigger_error("c");
            echo error_get_last()["message"];
        "#;
        assert_eq!(php(code), "outer,inner,outer 512 b,c");
    }
}
