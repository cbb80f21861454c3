//! The request's body. It is read from stdin once, when it is first wanted, so that a repeated request has it too.

use std::io::{self, Read};
use std::rc::Rc;

use jitlab_runtime::memory::heap;
use jitlab_vm::builtin::{BuiltinClass, Library};
use jitlab_vm::request::settings::ValueType;
use jitlab_vm::{Array, Kind, Result, Str, Vm, builtin, builtins, type_name};

use super::cgi::is_cgi;
use super::input::{parse_body, variable};

pub(super) static LIBRARY: Library = Library {
    functions: builtins![request_parse_body],
    classes: &[BuiltinClass::new(PARSE_EXCEPTION, "class RequestParseBodyException extends Exception {}")],
    ..Library::EMPTY
};

pub(super) const PARSE_EXCEPTION: &str = "RequestParseBodyException";

#[derive(Default)]
struct Body(Option<Rc<[u8]>>);

/// As in PHP, a body that has been taken apart into uploads cannot be read again.
#[derive(Default)]
pub(super) struct IsConsumed(pub bool);

pub(super) fn declared_length() -> u64 {
    ValueType::Integer.number(&variable("CONTENT_LENGTH")).try_into().unwrap_or(0)
}

pub(super) fn read(vm: &mut Vm) -> io::Result<Rc<[u8]>> {
    if let Some(body) = &vm.engine.state::<Body>().0 {
        return Ok(Rc::clone(body));
    }
    let length = declared_length();
    heap::require(length as usize);
    let mut bytes = Vec::new();
    io::stdin().take(length).read_to_end(&mut bytes)?;
    Ok(Rc::clone(vm.engine.state::<Body>().0.insert(bytes.into())))
}

/// What `php://input` holds.
pub(crate) fn raw_body(vm: &mut Vm) -> io::Result<Vec<u8>> {
    if !is_cgi(vm) || vm.state::<IsConsumed>().0 {
        return Ok(Vec::new());
    }
    Ok(read(vm)?.to_vec())
}

/// The settings that the options of `request_parse_body` stand in for.
const LIMITS: [&str; 5] =
    ["max_file_uploads", "max_input_vars", "max_multipart_body_parts", "post_max_size", "upload_max_filesize"];

fn limits_in(vm: &mut Vm, options: &Array) -> Result<Vec<(&'static str, Str)>> {
    let mut limits = Vec::new();
    for (key, value) in options.iter() {
        let name = key.to_str();
        let Some(setting) = LIMITS.into_iter().find(|known| name.eq_ignore_ascii_case(known.as_bytes())) else {
            return Err(vm.throw_new("ValueError", format!("Invalid key \"{name}\" in $options argument")));
        };
        if !matches!(value.kind(), Kind::Int(_) | Kind::Str(_)) {
            return Err(vm.throw_new("ValueError", format!("Invalid {} value in $options argument", type_name(value))));
        }
        limits.push((setting, vm.to_str(&value.copied())?));
    }
    Ok(limits)
}

/// Reads a form whatever the method, where PHP by itself reads only that of a POST.
#[builtin]
fn request_parse_body(vm: &mut Vm, options: Option<&Array>) -> Result<Array> {
    let limits = limits_in(vm, options.unwrap_or(&Array::new()))?;
    let content_type = variable("CONTENT_TYPE");
    if content_type.is_empty() || !is_cgi(vm) {
        return Err(vm.throw_new(PARSE_EXCEPTION, "Request does not provide a content type"));
    }
    let usual = LIMITS.map(|setting| (setting, Str::from(vm.ini(setting))));
    limits.iter().for_each(|(setting, value)| vm.set_ini(setting, Some(value)));
    let form = if vm.state::<IsConsumed>().0 { Ok(Some(Default::default())) } else { parse_body(vm, &content_type) };
    usual.iter().for_each(|(setting, value)| vm.set_ini(setting, Some(value)));
    let Some((fields, files)) = form? else {
        let message = format!("Content-Type \"{}\" is not supported", Str::from(content_type));
        return Err(vm.throw_new(PARSE_EXCEPTION, message));
    };
    Ok(Array::from_iter([fields, files]))
}
