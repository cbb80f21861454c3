//! The `ini_` functions, and settings from the command line. The VM has the table of settings, and their values.

mod validation;

use jitlab_vm::builtin::{Builtin, Library, OrFalse};
use jitlab_vm::request::settings::{Access, Quantity, SETTINGS, Setting};
use jitlab_vm::{Array, Kind, Result, Str, Value, Vm, builtin};
use rustc_hash::FxHashMap;

use crate::extensions::extension_loaded;
use crate::multibyte;
use crate::running::{running_name, warn};
use crate::string::ini;
use crate::web::cgi;
use validation::{Verdict, judge, refusal};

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
        php_ini_scanned_files::BUILTIN,
    ],
    start: |engine| {
        crate::define_all(
            engine,
            &[("INI_USER", 1), ("INI_PERDIR", 2), ("INI_SYSTEM", 4), ("INI_ALL", Access::All as i64)],
        )
    },
    ..Library::EMPTY
};

/// What the command line gave, by name. The names need not be those of settings.
#[derive(Default)]
struct Configuration(Array);

/// What the settings were when the program started, for those that the command line changed.
#[derive(Default)]
struct StartingValues(FxHashMap<&'static str, Vec<u8>>);

/// Among the flags, this name stands for `-c`. Its value is the file's path, as it is.
pub const INI_FILE: &str = "cfg_file_path";

/// Applies the `-d` flags of a command line, before any PHP runs. The error names a flag that is refused.
pub fn configure(vm: &mut Vm, flags: &[(String, String)]) -> std::result::Result<(), String> {
    if cgi::is_cgi(vm) {
        for (name, value) in cgi::DEFAULTS {
            vm.set_ini(name, Some(value.as_bytes()));
            vm.state::<StartingValues>().0.insert(name, value.into());
        }
    }
    for (name, text) in flags {
        if name == INI_FILE {
            read_ini_file(vm, text)?;
            continue;
        }
        let value = ini::command_line_value(vm, text.as_bytes()).map_err(|fault| {
            format!("-d {name}={text}: {fault}; put the value in double quotes to have it as it is")
        })?;
        let configuration = &mut vm.state::<Configuration>().0;
        match name.trim().strip_suffix(']').and_then(|name| name.split_once('[')) {
            Some((name, key)) => add_element(configuration.entry(&Str::from(name)), key, value),
            None => configuration.insert(&Str::from(name.trim()), value),
        }
    }
    let mut complaints = Vec::new();
    // PHP complains in the order in which it declares the settings, where these come after `assert.warning`.
    let is_late = |setting: &&Setting| matches!(setting.name, "assert.callback" | "assert.exception");
    for setting in SETTINGS.iter().filter(|setting| !is_late(setting)).chain(SETTINGS.iter().filter(is_late)) {
        let Some(value) = configured(vm, setting.name.as_bytes()) else { continue };
        if let Some(reason) = refusal(setting, &value) {
            return Err(reason);
        }
        let verdict = judge(vm, setting, &value, None);
        complaints.extend(verdict.complaints);
        if verdict.is_valid {
            store(vm, setting, Some(&value));
            vm.state::<StartingValues>().0.insert(setting.name, value.to_vec());
        }
    }
    let disabled = Str::from(vm.ini("disable_functions"));
    for name in disabled.split(|byte| b", ".contains(byte)) {
        vm.engine.disable_function(name);
    }
    if vm.ini_is_on("display_startup_errors") {
        for (level, message) in complaints {
            vm.raise(level, message).expect("there is no error handler yet");
        }
    }
    Ok(())
}

/// Reads `name[key]=value`, in which an empty key appends.
fn add_element(slot: &mut Value, key: &str, value: Str) {
    let mut array = slot.take().into_array().unwrap_or_default();
    if key.is_empty() {
        array.push(value);
    } else {
        array.insert(&Str::from(key), value);
    }
    *slot = array.into();
}

fn read_ini_file(vm: &mut Vm, path: &str) -> std::result::Result<(), String> {
    let text = std::fs::read(path).map_err(|error| format!("could not read {path}: {error}"))?;
    let entries = ini::parse(vm, &text, path, false, 0).expect("there is no error handler yet");
    let entries = entries.0.ok_or_else(|| format!("{path} has a syntax error"))?;
    let configuration = &mut vm.state::<Configuration>().0;
    entries.iter().for_each(|(name, value)| configuration.insert(name, value.clone()));
    configuration.insert_named(INI_FILE, path);
    Ok(())
}

pub(crate) fn configured(vm: &mut Vm, name: &[u8]) -> Option<Str> {
    vm.state::<Configuration>().0.get(&Str::from(name))?.as_str().cloned()
}

pub(crate) fn starting_value(vm: &mut Vm, setting: &Setting) -> Option<Str> {
    let changed = vm.state::<StartingValues>().0.get(setting.name).map(|value| value[..].into());
    changed.or(setting.default.map(Str::from))
}

/// Also tells the libraries whose functions can override the setting.
fn store(vm: &mut Vm, setting: &Setting, value: Option<&[u8]>) {
    vm.set_ini(setting.name, value);
    match setting.name {
        "assert.callback" => crate::language::assertions::forget_callback(vm),
        "date.timezone" => crate::date::follow_setting(vm),
        name => multibyte::follow_setting(vm, name),
    }
}

#[builtin]
fn ini_get(vm: &mut Vm, option: &Str) -> OrFalse<Str> {
    OrFalse(vm.find_setting(option).map(|setting| vm.ini(setting.name).into()))
}

#[builtin]
fn ini_set(vm: &mut Vm, option: &Str, value: &Value) -> Result<OrFalse<Str>> {
    // PHP checks this by hand, and does not say what it was given.
    if matches!(value.kind(), Kind::Array(_) | Kind::Object(_) | Kind::Resource(_)) {
        return Err(vm.argument_error("TypeError", 2, "must be of type string|int|float|bool|null"));
    }
    let value = vm.to_str(value)?;
    change_setting(vm, option, &value).map(OrFalse)
}

/// Gives the previous value, if the program may change the setting and it takes this one.
pub(crate) fn change_setting(vm: &mut Vm, name: &[u8], value: &[u8]) -> Result<Option<Str>> {
    let Some(setting) = vm.find_setting(name).filter(|setting| setting.access == Access::All) else { return Ok(None) };
    let function = running_name(vm);
    if let Some(reason) = refusal(setting, value) {
        return Err(vm.throw_new("ValueError", format!("{function}(): {reason}")));
    }
    let Verdict { is_valid, complaints } = judge(vm, setting, value, Some(&function));
    for (level, message) in complaints {
        vm.raise(level, message)?;
    }
    if !is_valid {
        return Ok(None);
    }
    let previous = vm.ini(setting.name).into();
    store(vm, setting, Some(value));
    Ok(Some(previous))
}

#[builtin]
fn ini_restore(vm: &mut Vm, option: &Str) {
    let Some(setting) = vm.find_setting(option) else { return };
    let original = starting_value(vm, setting);
    if vm.ini_or_null(setting.name) != original.as_deref() {
        store(vm, setting, original.as_deref());
    }
}

#[builtin]
fn ini_get_all(vm: &mut Vm, extension: Option<&Str>, #[default(true)] details: bool) -> Result<OrFalse<Array>> {
    if let Some(extension) = extension.filter(|extension| !extension_loaded(extension)) {
        return warn(vm, format_args!("Extension \"{extension}\" cannot be found")).map(|()| OrFalse(None));
    }
    let mut all = Array::new();
    for setting in SETTINGS {
        if extension.is_some_and(|wanted| **wanted != *b"core" && **wanted != *extension_of(setting).as_bytes()) {
            continue;
        }
        let local = Value::from(vm.ini_or_null(setting.name));
        if details {
            let global = starting_value(vm, setting).into();
            let fields = [("global_value", global), ("local_value", local), ("access", (setting.access as i64).into())];
            all.insert_named(setting.name, crate::record(fields));
        } else {
            all.insert_named(setting.name, local);
        }
    }
    Ok(OrFalse(Some(all)))
}

/// In lower case. Any other word means the core.
pub(crate) fn extension_of(setting: &Setting) -> &'static str {
    match setting.name.split_once('.').map_or(setting.name, |(prefix, _)| prefix) {
        "assert"
        | "auto_detect_line_endings"
        | "default_socket_timeout"
        | "from"
        | "unserialize_max_depth"
        | "user_agent" => "standard",
        prefix => prefix,
    }
}

#[builtin]
fn ini_parse_quantity(vm: &mut Vm, shorthand: &Str) -> Result<i64> {
    let quantity = Quantity::parse(shorthand);
    if let Some(complaint) = quantity.complaint {
        vm.warn(complaint)?;
    }
    Ok(quantity.value)
}

#[builtin]
#[returns("array|string|false")]
fn get_cfg_var(vm: &mut Vm, option: &Str) -> Value {
    vm.state::<Configuration>().0.get(option).cloned().unwrap_or(Value::FALSE)
}

#[builtin]
fn php_ini_loaded_file(vm: &mut Vm) -> OrFalse<Str> {
    OrFalse(configured(vm, INI_FILE.as_bytes()))
}

/// No folder is searched for more settings.
#[builtin]
fn php_ini_scanned_files() -> OrFalse<Str> {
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
