//! Which values a setting takes, and what PHP says about them.

use jitlab_runtime::memory::heap;
use jitlab_vm::request::settings::{Quantity, Setting, ValueType};
use jitlab_vm::{Level, Str, Vm};

use crate::multibyte;

/// PHP's heap grows by this much, so no limit can be lower.
const HEAP_CHUNK: usize = 2 << 20;
const LONGEST_SHOWN_ARGUMENT: i64 = 1_000_000;

/// Why jitlab cannot do what PHP would do with this value.
pub(super) fn refusal(setting: &Setting, value: &[u8]) -> Option<String> {
    let is_supported = match setting.name {
        "error_log" => value != b"syslog",
        _ => setting.supports(value),
    };
    (!is_supported).then(|| format!("jitlab does not implement the setting {}={}", setting.name, Str::from(value)))
}

pub(super) struct Verdict {
    pub is_valid: bool,
    pub complaints: Vec<(Level, String)>,
}

/// `function` is the built-in that makes the change, or none for the command line.
pub(super) fn judge(vm: &mut Vm, setting: &Setting, value: &[u8], function: Option<&str>) -> Verdict {
    let name = setting.name;
    let origin = function.map_or("PHP Startup".to_owned(), |function| format!("{function}()"));
    let number = setting.value_type.number(value);
    let shown = Str::from(value);
    let mut complaints = Vec::from_iter(deprecation(setting, value, &origin).map(|text| (Level::Deprecated, text)));
    let mut warn = |message| complaints.push((Level::Warning, message));
    if setting.value_type == ValueType::Quantity
        && let Some(complaint) = Quantity::parse(value).complaint
    {
        warn(format!("Invalid \"{name}\" setting. {complaint}"));
    }
    let mut reject = |message| {
        warn(message);
        false
    };
    let is_valid = match name {
        "arg_separator.input" | "arg_separator.output" | "include_path" => !value.is_empty(),
        "default_charset" | "default_mimetype" => !value.iter().any(|byte| b"\0\r\n".contains(byte)),
        "max_input_nesting_level" | "max_input_vars" => number >= 0,
        "precision" | "serialize_precision" => number >= -1,
        "zend.exception_string_param_max_len" => (0..=LONGEST_SHOWN_ARGUMENT).contains(&number),
        "date.timezone" if !crate::date::is_zone_name(value) => {
            let current = Str::from(vm.ini(name));
            reject(format!("{origin}: Invalid date.timezone value '{shown}', using '{current}' instead"))
        }
        "fiber.stack_size" if number < 0 => reject("fiber.stack_size must be a positive number".to_owned()),
        "memory_limit" => {
            let usage = heap::used_bytes().max(HEAP_CHUNK);
            number as usize >= usage
                || reject(format!(
                    "Failed to set memory limit to {number} bytes (Current memory usage is {usage} bytes)"
                ))
        }
        "zend.assertions"
            if function.is_some() && number != vm.ini_number(name) && number.min(vm.ini_number(name)) < 0 =>
        {
            reject("zend.assertions may be completely enabled or disabled only in php.ini".to_owned())
        }
        _ => {
            let (is_valid, complaint) = multibyte::judge_setting(vm, name, value);
            complaint.into_iter().for_each(|complaint| warn(format!("{origin}: {complaint}")));
            is_valid
        }
    };
    Verdict { is_valid, complaints }
}

fn deprecation(setting: &Setting, value: &[u8], origin: &str) -> Option<String> {
    let name = setting.name;
    let default = setting.default.unwrap_or_default().as_bytes();
    let is_default = match setting.value_type {
        ValueType::Text => value == default,
        value_type => value_type.number(value) == value_type.number(default),
    };
    match name {
        "iconv.input_encoding"
        | "iconv.internal_encoding"
        | "iconv.output_encoding"
        | "mbstring.http_input"
        | "mbstring.http_output"
        | "mbstring.internal_encoding" => Some(format!("{origin}: Use of {name} is deprecated")),
        _ if is_default => None,
        _ if name.starts_with("assert.") => Some(format!("{origin}: {name} INI setting is deprecated")),
        "auto_detect_line_endings" => Some(format!("{name} is deprecated")),
        "allow_url_include" | "report_memleaks" => Some(format!("{origin}: Directive '{name}' is deprecated")),
        _ => None,
    }
}
