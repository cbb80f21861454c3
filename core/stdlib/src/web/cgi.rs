//! What makes an engine `php-cgi`: the request is in the environment and on stdin, and the response goes to stdout.

use std::path::Path;

use jitlab_vm::builtin::Library;
use jitlab_vm::{Array, Engine, Str, Vm, builtin, builtins};

use super::head::{self, Head};
use super::input;
use super::uploads::Uploads;
use crate::process::settings::configured;
use crate::string::bytes::map_bytes;

/// An engine that has this, after the other libraries, serves web requests.
pub static LIBRARY: Library = Library {
    functions: builtins![getallheaders, apache_request_headers, apache_response_headers],
    start,
    ..Library::EMPTY
};

/// Where the settings differ from those of the command line.
pub(crate) const DEFAULTS: [(&str, &str); 3] =
    [("html_errors", "1"), ("implicit_flush", "0"), ("max_execution_time", "30")];
pub(crate) const SERVER_API: &str = "cgi-fcgi";

#[derive(Default)]
struct IsCgi(bool);

pub(crate) fn is_cgi(vm: &mut Vm) -> bool {
    vm.engine.state::<IsCgi>().0
}

fn start(engine: &mut Engine) {
    engine.state::<IsCgi>().0 = true;
    engine.define("PHP_SAPI", SERVER_API);
    engine.on_fatal_error = head::note_fatal_error;
}

/// Runs a script for the request, and gives the exit status. Each call sees the same request.
pub fn serve(vm: &mut Vm, script: &Path, source: &[u8]) -> i32 {
    let checks = configured(vm, b"opcache.validate_timestamps");
    let switch = jitlab_vm::request::settings::ValueType::Switch;
    vm.engine.checks_files = checks.is_none_or(|text| switch.number(&text) != 0);
    head::begin_response(vm);
    let status = vm.run_request(script, source, input::read_request);
    vm.state::<Uploads>().remove_files();
    status
}

/// `HTTP_ACCEPT_LANGUAGE` is `Accept-Language`.
fn header_name(variable: &[u8]) -> Option<Str> {
    let words = match variable {
        b"CONTENT_TYPE" | b"CONTENT_LENGTH" => variable,
        _ => variable.strip_prefix(b"HTTP_").filter(|rest| !rest.is_empty())?,
    };
    let mut name = map_bytes(&words.into(), |byte| if byte == b'_' { b'-' } else { byte }).to_vec();
    for word in name.split_mut(|&byte| byte == b'-').filter(|word| !word.is_empty()) {
        word[1..].make_ascii_lowercase();
    }
    Some(name.into())
}

#[builtin]
fn getallheaders(_vm: &mut Vm) -> Array {
    let mut headers = Array::new();
    for (variable, value) in jitlab_vm::environment().iter() {
        if let Some(name) = header_name(&variable.to_str()) {
            headers.insert(&name, value.clone());
        }
    }
    headers
}

#[builtin]
fn apache_request_headers(vm: &mut Vm) -> Array {
    getallheaders(vm)
}

#[builtin]
fn apache_response_headers(vm: &mut Vm) -> Array {
    let mut headers = Array::new();
    for (name, value) in vm.state::<Head>().lines.iter().filter_map(|line| head::split(line)) {
        headers.insert(&Str::from(name.trim_ascii_end()), value);
    }
    headers
}
