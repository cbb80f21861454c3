//! Fills the superglobals from the CGI variables and the body.

use std::os::unix::ffi::OsStringExt;

use jitlab_vm::builtin::Library;
use jitlab_vm::{Array, Result, Str, Value, Vm, builtin, builtins};

use super::body::{self, PARSE_EXCEPTION};
use super::uploads;
use super::variables::{Variables, key_path, most_variables, too_many_variables};
use crate::running::value_error;
use crate::string::bytes::cut;
use crate::string::escapes::{base64_decode, rawurldecode};
use crate::string::filter;

pub(crate) static LIBRARY: Library = Library {
    functions: builtins![filter_has_var, filter_input, filter_input_array],
    start: |engine| {
        let sources = [("INPUT_POST", POST), ("INPUT_GET", GET), ("INPUT_COOKIE", COOKIE)];
        crate::define_all(engine, &sources);
        crate::define_all(engine, &[("INPUT_ENV", ENV), ("INPUT_SERVER", SERVER)]);
    },
    ..Library::EMPTY
};

const POST: i64 = 0;
const GET: i64 = 1;
const COOKIE: i64 = 2;
const ENV: i64 = 4;
const SERVER: i64 = 5;

/// The variables as they came, whatever the script has done to its superglobals.
#[derive(Clone, Default)]
struct Input {
    get: Array,
    post: Array,
    cookies: Array,
    server: Array,
}

/// A CGI variable, which is empty if it is missing.
pub(crate) fn variable(name: &str) -> Vec<u8> {
    std::env::var_os(name).unwrap_or_default().into_vec()
}

pub(super) fn read_request(vm: &mut Vm) -> Result<()> {
    let mut input = Input::default();
    let mut files = Array::new();
    if vm.variables_order_has(b'G') {
        input.get = query(vm)?;
    }
    if vm.variables_order_has(b'P') {
        (input.post, files) = form(vm)?;
    }
    if vm.variables_order_has(b'C') {
        input.cookies = cookies(vm)?;
    }
    if vm.variables_order_has(b'S') {
        input.server = server_variables(vm);
    }
    let merged = merged_input(vm, &input);
    vm.set_request_variables(merged);
    *vm.state::<Input>() = input.clone();
    let Input { get, post, cookies, server } = input;
    for (name, array) in [("_GET", get), ("_POST", post), ("_COOKIE", cookies), ("_FILES", files), ("_SERVER", server)]
    {
        vm.request.globals.replace(&name.into(), array.into());
    }
    Ok(())
}

/// A warning about the request, before any PHP has run. Later, in `request_parse_body`, it is an exception.
pub(super) fn complain(vm: &mut Vm, complaint: impl std::fmt::Display) -> Result<()> {
    if vm.frames().next().is_some() {
        return Err(vm.throw_new(PARSE_EXCEPTION, complaint.to_string()));
    }
    let shows_errors = Str::from(vm.ini("display_errors"));
    if !vm.ini_is_on("display_startup_errors") {
        vm.set_ini("display_errors", Some(b"0"));
    }
    let outcome = vm.warn(format!("PHP Request Startup: {complaint}"));
    vm.set_ini("display_errors", Some(&shows_errors));
    outcome
}

/// `is_whole` is false if there were too many variables.
pub(super) fn finish(vm: &mut Vm, variables: Variables, is_whole: bool) -> Result<Array> {
    // PHP does not show a visitor this limit.
    if variables.was_too_deep && !vm.ini_is_on("display_errors") {
        let most = vm.ini_number("max_input_nesting_level");
        let advice = "To increase the limit change max_input_nesting_level in php.ini.";
        complain(vm, format_args!("Input variable nesting level exceeded {most}. {advice}"))?;
    }
    if !is_whole {
        let complaint = too_many_variables(vm);
        complain(vm, complaint)?;
    }
    Ok(variables.array)
}

fn query(vm: &mut Vm) -> Result<Array> {
    let mut variables = Variables::new(vm);
    let is_whole = variables.add_encoded(&variable("QUERY_STRING"), vm.ini("arg_separator.input"), most_variables(vm));
    finish(vm, variables, is_whole)
}

/// `$_POST` and `$_FILES`.
fn form(vm: &mut Vm) -> Result<(Array, Array)> {
    let content_type = variable("CONTENT_TYPE");
    let is_post = variable("REQUEST_METHOD").eq_ignore_ascii_case(b"POST");
    if !is_post || content_type.is_empty() || !vm.ini_is_on("enable_post_data_reading") {
        return Ok(Default::default());
    }
    Ok(parse_body(vm, &content_type)?.unwrap_or_default())
}

/// The fields and the files. Gives nothing if the body is not a form.
pub(super) fn parse_body(vm: &mut Vm, content_type: &[u8]) -> Result<Option<(Array, Array)>> {
    let (length, most) = (body::declared_length(), vm.ini_number("post_max_size"));
    if most > 0 && length > most as u64 {
        complain(vm, format_args!("POST Content-Length of {length} bytes exceeds the limit of {most} bytes"))?;
        return Ok(None);
    }
    let body = match body::read(vm) {
        Ok(body) => body,
        Err(error) => return Err(vm.fatal(format!("The request's body could not be read: {error}"))),
    };
    let kind = content_type.split(|byte| b";, ".contains(byte)).next().unwrap_or_default().to_ascii_lowercase();
    match &kind[..] {
        b"application/x-www-form-urlencoded" => {
            let mut variables = Variables::new(vm);
            let most = most_variables(vm);
            // PHP keeps the field that breaks the limit.
            variables.add_encoded(&body, b"&", most.saturating_add(1));
            let is_whole = body.split(|&byte| byte == b'&').filter(|pair| !pair.is_empty()).nth(most).is_none();
            Ok(Some((finish(vm, variables, is_whole)?, Array::new())))
        }
        b"multipart/form-data" => uploads::read_form(vm, content_type, &body).map(Some),
        _ => Ok(None),
    }
}

fn cookies(vm: &mut Vm) -> Result<Array> {
    let header = variable("HTTP_COOKIE");
    let pairs = header.split(|&byte| byte == b';').map(|pair| cut(pair.trim_ascii_start(), b'='));
    let mut pairs = pairs.filter(|(name, _)| !name.is_empty());
    let mut variables = Variables::new(vm);
    for (name, value) in pairs.by_ref().take(most_variables(vm)) {
        let path = key_path(name);
        // A browser sends the cookie with the most specific path first.
        if path.len() > 1 || variables.array.get(&path[0]).is_none() {
            variables.add(&path, rawurldecode(&value.unwrap_or_default().into()).into());
        }
    }
    finish(vm, variables, pairs.next().is_none())
}

fn server_variables(vm: &Vm) -> Array {
    let mut server = jitlab_vm::environment();
    server.insert_named("PHP_SELF", Str::concat(&[&variable("SCRIPT_NAME"), &variable("PATH_INFO")]));
    add_credentials(&mut server, &variable("HTTP_AUTHORIZATION"));
    jitlab_vm::add_request_time(&mut server);
    if vm.ini_is_on("register_argc_argv") {
        let query = variable("QUERY_STRING");
        let words: Array = query.split(|&byte| byte == b'+').filter(|_| !query.is_empty()).collect();
        server.insert_named("argv", &words);
        server.insert_named("argc", words.len());
    }
    server
}

fn add_credentials(server: &mut Array, authorization: &[u8]) {
    let (scheme, Some(credentials)) = cut(authorization, b' ') else { return };
    if scheme.eq_ignore_ascii_case(b"Digest") {
        server.insert_named("PHP_AUTH_DIGEST", credentials);
    } else if scheme.eq_ignore_ascii_case(b"Basic")
        && let Some(decoded) = base64_decode(&credentials.into(), false).0
        && let (user, Some(password)) = cut(&decoded, b':')
    {
        server.insert_named("PHP_AUTH_USER", user);
        if !password.is_empty() {
            server.insert_named("PHP_AUTH_PW", password);
        }
    }
}

/// `$_REQUEST`.
fn merged_input(vm: &Vm, input: &Input) -> Array {
    let order = vm.ini_or_null("request_order").unwrap_or(vm.ini("variables_order")).to_ascii_uppercase();
    let mut merged = Array::new();
    for (position, letter) in order.iter().enumerate() {
        match letter {
            _ if order[..position].contains(letter) => {}
            b'G' => merge(&mut merged, &input.get),
            b'P' => merge(&mut merged, &input.post),
            b'C' => merge(&mut merged, &input.cookies),
            _ => {}
        }
    }
    merged
}

fn merge(into: &mut Array, from: &Array) {
    for (key, value) in from.iter() {
        let slot = into.entry(key);
        match (slot.as_array_mut(), value.as_array()) {
            (Some(into), Some(from)) => merge(into, from),
            _ => *slot = value.clone(),
        }
    }
}

fn variables_from(vm: &mut Vm, source: i64) -> Result<Array> {
    let input = vm.state::<Input>();
    Ok(match source {
        POST => input.post.clone(),
        GET => input.get.clone(),
        COOKIE => input.cookies.clone(),
        SERVER if !input.server.is_empty() => input.server.clone(),
        SERVER | ENV => jitlab_vm::environment(),
        _ => return Err(value_error(vm, 1, "must be an INPUT_* constant")),
    })
}

#[builtin]
fn filter_has_var(vm: &mut Vm, input_type: i64, var_name: &Str) -> Result<bool> {
    Ok(variables_from(vm, input_type)?.get(var_name).is_some())
}

#[builtin]
fn filter_input(
    vm: &mut Vm,
    r#type: i64,
    var_name: &Str,
    #[default(filter::DEFAULT)]
    #[spelled("FILTER_DEFAULT")]
    filter: i64,
    #[php("array|int")]
    #[default(0_i64)]
    options: &Value,
) -> Result<Value> {
    let found = variables_from(vm, r#type)?.get(var_name).cloned();
    filter::filter_found(vm, var_name, found, filter, options)
}

#[builtin]
#[returns("array|false|null")]
fn filter_input_array(
    vm: &mut Vm,
    r#type: i64,
    #[php("array|int")]
    #[default(filter::DEFAULT)]
    #[spelled("FILTER_DEFAULT")]
    options: &Value,
    #[default(true)] add_empty: bool,
) -> Result<Value> {
    let variables = variables_from(vm, r#type)?;
    if variables.is_empty() { Ok(Value::NULL) } else { filter::filter_var_array(vm, &variables, options, add_empty) }
}
