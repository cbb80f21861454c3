//! The list of autoloaders, and the default one.

use jitlab_vm::builtin::Library;
use jitlab_vm::{Array, Callable, Level, Result, Str, Vm, builtin, builtins};

#[builtin]
fn spl_autoload_register(
    vm: &mut Vm,
    callback: Option<Callable>,
    #[default(true)] throw: bool,
    #[default(false)] prepend: bool,
) -> Result<bool> {
    if !throw {
        let message = "spl_autoload_register(): Argument #2 ($do_throw) has been ignored, \
                       spl_autoload_register() will always throw";
        vm.raise(Level::Notice, message)?;
    }
    let default = vm.find_function(b"spl_autoload").map(Callable::of_function);
    let callback = callback.or(default).expect("spl_autoload is a built-in");
    if is_autoload_call(&callback) {
        return Err(vm.argument_error("ValueError", 1, "must not be the spl_autoload_call() function"));
    }
    if !vm.request.autoloaders.iter().any(|known| known.is_same(&callback)) {
        vm.request.autoloaders.insert(if prepend { 0 } else { vm.request.autoloaders.len() }, callback);
    }
    Ok(true)
}

fn is_autoload_call(callback: &Callable) -> bool {
    callback.function.scope.is_none() && callback.function.name[..] == *b"spl_autoload_call"
}

#[builtin]
fn spl_autoload_unregister(vm: &mut Vm, callback: Callable) -> Result<bool> {
    if is_autoload_call(&callback) {
        vm.deprecated(
            "spl_autoload_unregister(): Using spl_autoload_call() as a callback for spl_autoload_unregister() is \
             deprecated, to remove all registered autoloaders, call spl_autoload_unregister() for all values returned \
             from spl_autoload_functions()",
        )?;
        vm.request.autoloaders.clear();
        return Ok(true);
    }
    let position = vm.request.autoloaders.iter().position(|known| known.is_same(&callback));
    Ok(position.map(|position| vm.request.autoloaders.remove(position)).is_some())
}

/// Separated by commas.
struct AutoloadExtensions(Str);

impl Default for AutoloadExtensions {
    fn default() -> Self {
        Self(".inc,.php".into())
    }
}

#[builtin]
fn spl_autoload_extensions(vm: &mut Vm, file_extensions: Option<&Str>) -> Str {
    let current = &mut vm.state::<AutoloadExtensions>().0;
    if let Some(extensions) = file_extensions {
        current.clone_from(extensions);
    }
    current.clone()
}

/// The default autoloader, which looks along `include_path` for the class's name in lower case.
#[builtin]
fn spl_autoload(vm: &mut Vm, class: &Str, file_extensions: Option<&Str>) -> Result<()> {
    let extensions = file_extensions.unwrap_or(&vm.state::<AutoloadExtensions>().0).clone();
    let stem: Vec<u8> =
        class.iter().map(|&byte| if byte == b'\\' { b'/' } else { byte.to_ascii_lowercase() }).collect();
    for extension in extensions.split(|&byte| byte == b',') {
        let file = Str::concat(&[&stem, extension]);
        if vm.resolve_include_path(&file).is_ok_and(|path| path.is_file()) {
            vm.include_apart(&file)?;
            if vm.find_class(class, false)?.is_some() {
                break;
            }
        }
    }
    Ok(())
}

#[builtin]
fn spl_autoload_functions(vm: &mut Vm) -> Array {
    let shown = |loader: &Callable| match loader.object() {
        Some(invokable) if loader.closure.is_none() && loader.name()[..] == *b"__invoke" => invokable.into(),
        _ => loader.to_value(),
    };
    vm.request.autoloaders.iter().map(shown).collect()
}

#[builtin]
fn spl_autoload_call(vm: &mut Vm, class: &Str) -> Result<()> {
    vm.find_class(class, true).map(drop)
}

pub(crate) static LIBRARY: Library = Library {
    functions: builtins![
        spl_autoload_register,
        spl_autoload_unregister,
        spl_autoload_functions,
        spl_autoload_call,
        spl_autoload_extensions,
        spl_autoload,
    ],
    ..Library::EMPTY
};

#[cfg(test)]
mod tests {
    use crate::testing::php;

    #[test]
    fn autoloaders_run_in_order_until_one_declares() {
        let code = r#"
            spl_autoload_register(function ($name) { echo "second "; class_alias("Real", $name); });
            spl_autoload_register(function () { echo "never "; });
            spl_autoload_register(function () { echo "first "; }, prepend: true);
            class Real {}
            echo json_encode([class_exists("Other", false), class_exists("Other"), get_class(new Other)]);
        "#;
        assert_eq!(php(code), r#"first second [false,true,"Real"]"#);
    }
}
