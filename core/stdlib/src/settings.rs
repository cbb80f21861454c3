//! PHP's settings: which exist, their defaults, and the `ini_` functions. The VM stores the values.

use jitlab_vm::builtin::{Builtin, Library, OrFalse};
use jitlab_vm::{Array, Result, Str, Value, Vm, builtin};
use rustc_hash::FxHashMap;

pub(crate) static LIBRARY: Library = Library {
    functions: &[
        ini_get::BUILTIN,
        ini_set::BUILTIN,
        Builtin { name: "ini_alter", ..ini_set::BUILTIN },
        ini_restore::BUILTIN,
        ini_get_all::BUILTIN,
        ini_parse_quantity::BUILTIN,
        get_cfg_var::BUILTIN,
        get_include_path::BUILTIN,
        set_include_path::BUILTIN,
        php_ini_loaded_file::BUILTIN,
        Builtin { name: "php_ini_scanned_files", ..php_ini_loaded_file::BUILTIN },
    ],
    start: |vm| crate::define_all(vm, &[("INI_USER", 1), ("INI_PERDIR", 2), ("INI_SYSTEM", 4), ("INI_ALL", ANYWHERE)]),
    ..Library::EMPTY
};

const ANYWHERE: i64 = 7;
const AT_START: i64 = 6;

/// Those that a program may change, with the values of `php -n`.
const CHANGEABLE: &[(&str, &str)] = &[
    ("arg_separator.output", "&"),
    ("assert.active", "1"),
    ("assert.bail", "0"),
    ("assert.callback", ""),
    ("assert.exception", "1"),
    ("assert.warning", "1"),
    ("auto_detect_line_endings", "0"),
    ("date.timezone", "UTC"),
    ("default_charset", "UTF-8"),
    ("default_mimetype", "text/html"),
    ("display_errors", "1"),
    ("display_startup_errors", "1"),
    ("docref_ext", ""),
    ("docref_root", ""),
    ("error_append_string", ""),
    ("error_log", ""),
    ("error_prepend_string", ""),
    ("error_reporting", ""),
    ("fatal_error_backtraces", "1"),
    ("fiber.stack_size", ""),
    ("highlight.comment", "#FF8000"),
    ("highlight.default", "#0000BB"),
    ("highlight.html", "#000000"),
    ("highlight.keyword", "#007700"),
    ("highlight.string", "#DD0000"),
    ("html_errors", "0"),
    ("ignore_repeated_errors", "0"),
    ("ignore_repeated_source", "0"),
    ("ignore_user_abort", "0"),
    ("implicit_flush", "1"),
    ("input_encoding", ""),
    ("internal_encoding", ""),
    ("log_errors", "0"),
    ("max_execution_time", "0"),
    ("open_basedir", ""),
    ("output_encoding", ""),
    ("pcre.backtrack_limit", "1000000"),
    ("pcre.jit", "1"),
    ("pcre.recursion_limit", "100000"),
    ("unserialize_callback_func", ""),
    ("unserialize_max_depth", "4096"),
    ("zend.assertions", "1"),
    ("zend.enable_gc", "1"),
    ("zend.exception_ignore_args", "0"),
    ("zend.exception_string_param_max_len", "15"),
];

/// Those that only `-d` sets.
const FIXED: &[(&str, &str)] = &[
    ("allow_url_fopen", "1"),
    ("allow_url_include", "0"),
    ("arg_separator.input", "&"),
    ("disable_functions", ""),
    ("max_input_nesting_level", "64"),
    ("max_input_vars", "1000"),
    ("output_buffering", "0"),
    ("post_max_size", "8M"),
    ("request_order", ""),
    ("short_open_tag", "1"),
    ("sys_temp_dir", ""),
    ("upload_max_filesize", "2M"),
    ("variables_order", "EGPCS"),
];

/// What the changed settings were when the program started.
#[derive(Default)]
struct Originals(FxHashMap<String, String>);

pub(crate) fn get<'a>(vm: &'a Vm, name: &str) -> Option<&'a str> {
    vm.ini(name).or_else(|| CHANGEABLE.iter().chain(FIXED).find(|setting| setting.0 == name).map(|setting| setting.1))
}

pub(crate) fn is_on(vm: &Vm, name: &str) -> bool {
    let value = get(vm, name).unwrap_or_default();
    ["on", "yes", "true"].iter().any(|word| value.eq_ignore_ascii_case(word))
        || value.parse().is_ok_and(|number: i64| number != 0)
}

fn access(name: &str) -> i64 {
    if FIXED.iter().any(|setting| setting.0 == name) { AT_START } else { ANYWHERE }
}

#[builtin]
fn ini_get(vm: &mut Vm, option: &Str) -> OrFalse<Str> {
    OrFalse(get(vm, &option.lossy()).map(Str::from))
}

#[builtin]
fn ini_set(vm: &mut Vm, option: &Str, #[php("string|int|float|bool|null")] value: &Value) -> Result<OrFalse<Str>> {
    let (name, value) = (option.lossy(), vm.to_str(value)?);
    let is_valid = match &*name {
        "precision" | "serialize_precision" => !value.lossy().parse().is_ok_and(|digits: i64| digits < -1),
        "zend.exception_string_param_max_len" => value.lossy().parse().is_ok_and(|len: u32| len <= 1_000_000),
        "fiber.stack_size" if value.starts_with(b"-") => {
            vm.warn("fiber.stack_size must be a positive number").map(|()| false)?
        }
        "include_path" | "arg_separator.output" => !value.is_empty(),
        _ => access(&name) == ANYWHERE,
    };
    let Some(previous) = get(vm, &name).filter(|_| is_valid).map(str::to_owned) else { return Ok(OrFalse(None)) };
    vm.state::<Originals>().0.entry(name.to_string()).or_insert_with(|| previous.clone());
    vm.set_ini(&name, &value.lossy());
    Ok(OrFalse(Some(previous.into())))
}

#[builtin]
fn ini_restore(vm: &mut Vm, option: &Str) {
    if let Some((name, original)) = vm.state::<Originals>().0.remove_entry(&*option.lossy()) {
        vm.set_ini(&name, &original);
    }
}

#[builtin]
fn ini_get_all(vm: &mut Vm, extension: Option<&Str>, #[default(true)] details: bool) -> Array {
    let kept_by_the_vm = ["include_path", "memory_limit", "precision", "serialize_precision"];
    let mut names: Vec<_> = CHANGEABLE.iter().chain(FIXED).map(|setting| setting.0).chain(kept_by_the_vm).collect();
    names.retain(|name| extension.is_none_or(|extension| name.starts_with(&format!("{extension}."))));
    names.sort_unstable();
    let mut all = Array::new();
    for name in names {
        let local = Value::from(get(vm, name));
        let global = vm.state::<Originals>().0.get(name).map_or(local.clone(), |original| original.as_str().into());
        let detailed = [("global_value", global), ("local_value", local.clone()), ("access", access(name).into())];
        all.insert_named(name, if details { crate::record(detailed).into() } else { local });
    }
    all
}

#[builtin]
fn ini_parse_quantity(shorthand: &Str) -> i64 {
    let shift = match shorthand.trim_ascii().last().map(u8::to_ascii_lowercase) {
        Some(b'k') => 10,
        Some(b'm') => 20,
        Some(b'g') => 30,
        _ => 0,
    };
    crate::system::types::parse_in_base(shorthand, 0) << shift
}

/// No file of settings is ever read, so only `-d` counts.
#[builtin]
fn get_cfg_var(vm: &mut Vm, option: &Str) -> OrFalse<Str> {
    let original = vm.state::<Originals>().0.get(&*option.lossy()).cloned();
    OrFalse(original.as_deref().or(vm.ini(&option.lossy())).map(Str::from))
}

#[builtin]
fn php_ini_loaded_file() -> OrFalse<Str> {
    OrFalse(None)
}

#[builtin]
fn get_include_path(vm: &mut Vm) -> OrFalse<Str> {
    ini_get(vm, &"include_path".into())
}

#[builtin]
fn set_include_path(vm: &mut Vm, include_path: &Str) -> Result<OrFalse<Str>> {
    ini_set(vm, &"include_path".into(), &include_path.into())
}

#[cfg(test)]
mod tests {
    use crate::testing::php;

    #[test]
    fn only_known_and_changeable_settings_change_and_can_be_restored() {
        let code =
            "echo json_encode([ini_set('html_errors', 1), ini_set('short_open_tag', 0), ini_set('precision', -2),
            ini_get('html_errors'), ini_restore('html_errors'), ini_get('html_errors'), ini_parse_quantity('2k')]);";
        assert_eq!(php(code), r#"["0",false,false,"1",null,"0",2048]"#);
    }
}
