//! `exit`. It is an opcode, so that a hook can intercept it, and the function of that name runs the opcode.

use jitlab_runtime::Value;

use crate::builtin::{Builtin, Library};
use crate::{Callable, Function, Result, Thrown, Vm, builtin, builtins};

/// The function that runs the opcode.
#[derive(Default)]
struct ExitFunction(Option<&'static Function>);

/// What the opcode does. As a function it gets PHP's coercion, messages and backtrace.
#[builtin("exit")]
fn end(
    vm: &mut Vm,
    #[php("string|int")]
    #[default(0_i64)]
    status: &Value,
) -> Result<()> {
    status.as_str().inspect(|message| vm.request.output.write(message));
    Err(vm.exit(status.as_int().unwrap_or(0) as i32))
}

#[builtin]
fn exit(
    vm: &mut Vm,
    #[php("string|int")]
    #[default(0_i64)]
    status: &Value,
) -> Result<Value> {
    let function = match vm.engine.cached::<ExitFunction>().0 {
        Some(function) => function,
        None => {
            let function = vm.builtin_written_in_php("return fn ($status) => exit($status);");
            *vm.engine.cached::<ExitFunction>().0.insert(function)
        }
    };
    vm.call(&Callable::new(function, Value::UNDEF), [status.clone()])
}

#[builtin]
fn die(
    vm: &mut Vm,
    #[php("string|int")]
    #[default(0_i64)]
    status: &Value,
) -> Result<Value> {
    exit(vm, status)
}

impl Vm {
    /// `status` is undefined if there is none.
    pub(crate) fn exit_with(&mut self, status: Value) -> Thrown {
        static END: Builtin = end::BUILTIN;
        let function = self.engine.cache.function_of(&END);
        let outcome = self.call(&Callable::new(function, Value::UNDEF), Some(status).filter(|it| !it.is_undef()));
        outcome.expect_err("it always unwinds")
    }
}

pub(crate) static LIBRARY: Library = Library { functions: builtins![exit, die], ..Library::EMPTY };
