//! `assert`, and its old settings.

use jitlab_vm::builtin::Library;
use jitlab_vm::{Diagnostic, Engine, Level, Result, Str, Value, Vm, builtin, builtins};

use crate::running::value_error;

/// By the value of its `ASSERT_*` constant, from 1.
const OPTIONS: [(&str, &str); 5] = [
    ("ASSERT_ACTIVE", "assert.active"),
    ("ASSERT_CALLBACK", "assert.callback"),
    ("ASSERT_BAIL", "assert.bail"),
    ("ASSERT_WARNING", "assert.warning"),
    ("ASSERT_EXCEPTION", "assert.exception"),
];

/// From `assert_options`, which takes any callable where the setting takes only a name.
#[derive(Default)]
struct Callback(Option<Value>);

pub(crate) fn forget_callback(vm: &mut Vm) {
    vm.state::<Callback>().0 = None;
}

fn callback(vm: &mut Vm) -> Value {
    let from_setting = Some(vm.ini("assert.callback")).filter(|name| !name.is_empty()).map(Value::from);
    vm.state::<Callback>().0.clone().or(from_setting).into()
}

#[builtin]
fn assert(vm: &mut Vm, assertion: &Value, #[php("Throwable|string")] description: Option<&Value>) -> Result<bool> {
    if assertion.is_truthy() || vm.ini_number("zend.assertions") <= 0 || !vm.ini_is_on("assert.active") {
        return Ok(true);
    }
    if let Some(exception) = description.and_then(Value::as_object) {
        return Err(vm.throw(exception.clone()));
    }
    let description = description.and_then(Value::as_str);
    let notified = notify_callback(vm, description);
    let complained = match notified.map_err(|thrown| vm.catch(thrown)) {
        Err(Err(ending)) => return Err(ending),
        Err(Ok(exception)) => complain(vm, description).and_then(|()| Err(vm.throw(exception))),
        Ok(()) => complain(vm, description),
    };
    if !vm.ini_is_on("assert.bail") {
        return complained.map(|()| false);
    }
    if let Err(thrown) = complained {
        let exception = vm.catch(thrown)?;
        let diagnostic = vm.describe_uncaught(&exception)?;
        vm.display(Diagnostic { level: Level::Warning, ..diagnostic });
    }
    Err(vm.exit(0))
}

fn notify_callback(vm: &mut Vm, description: Option<&Str>) -> Result<()> {
    let value = callback(vm);
    if value.is_null() {
        return Ok(());
    }
    let name = super::functions::name_of_callable(vm, &value)?.unwrap_or_default();
    let callable = vm.resolve_callable(&value)?.map_err(|why| vm.error(format!("Invalid callback {name}, {why}")))?;
    let (file, line) = vm.location();
    let arguments = [file.into(), i64::from(line).into(), Value::NULL].into_iter().chain(description.map(Value::from));
    vm.call(&callable, arguments).map(drop)
}

fn complain(vm: &mut Vm, description: Option<&Str>) -> Result<()> {
    match description {
        _ if vm.ini_is_on("assert.exception") => {
            Err(vm.throw_new("AssertionError", description.cloned().unwrap_or_else(|| "assert(false)".into())))
        }
        _ if !vm.ini_is_on("assert.warning") => Ok(()),
        Some(text) => vm.warn(Str::concat(&[b"assert(): ", text, b" failed"])),
        None => vm.warn("assert(): Assertion failed"),
    }
}

#[builtin]
#[deprecation("8.3", "")]
fn assert_options(vm: &mut Vm, option: i64, #[default(Value::UNDEF)] value: &Value) -> Result<Value> {
    let value = Some(value).filter(|value| !value.is_undef());
    let Some(&(_, setting)) = usize::try_from(option.wrapping_sub(1)).ok().and_then(|index| OPTIONS.get(index)) else {
        return Err(value_error(vm, 1, "must be an ASSERT_* constant"));
    };
    if setting == "assert.callback" {
        let old = callback(vm);
        value.inspect(|&new| vm.state::<Callback>().0 = Some(new.clone()));
        return Ok(old);
    }
    let old = i64::from(vm.ini_is_on(setting));
    if let Some(new) = value {
        let text = vm.to_str(new)?;
        vm.set_ini(setting, Some(&text));
    }
    Ok(old.into())
}

fn start(engine: &mut Engine) {
    for (number, (constant, _)) in (1_i64..).zip(OPTIONS) {
        engine.define(constant, number);
        engine.deprecate_constant(constant, "since 8.3, as assert_options() is deprecated");
    }
}

pub(super) static LIBRARY: Library = Library { functions: builtins![assert, assert_options], start, ..Library::EMPTY };

#[cfg(test)]
mod tests {
    use crate::testing::php;

    #[test]
    fn assertions_throw_until_turned_off() {
        let code = r#"
            try { assert(1 > 2); } catch (AssertionError $error) { echo $error->getMessage(); }
            try { assert(false, new Exception(" own")); } catch (Exception $error) { echo $error->getMessage(); }
            ini_set("zend.assertions", 0);
            assert(false);
        "#;
        assert_eq!(php(code), "assert(1 > 2) own");
    }

    #[test]
    fn a_callback_hears_of_a_failure_that_does_not_throw() {
        let code = r#"
            @assert_options(ASSERT_EXCEPTION, 0);
            @assert_options(ASSERT_WARNING, 0);
            @assert_options(ASSERT_CALLBACK, function ($file, $line, $code, $text) { echo $text; });
            var_export(assert(false, "why "));
        "#;
        assert_eq!(php(code), "why false");
    }
}
