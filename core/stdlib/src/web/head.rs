//! The status and the headers of the response, which go out before its first byte.

use jitlab_vm::{Callable, Result, Str, Vm};

use super::cgi::is_cgi;
use super::input::variable;

const OK: i64 = 200;
const NOT_MODIFIED: i64 = 304;
const SERVER_ERROR: i64 = 500;

#[derive(Default)]
pub(super) struct Head {
    /// The command line has none until the script sets one.
    pub code: Option<i64>,
    /// As in `HTTP/1.1 404 Not Found`.
    pub status_line: Option<Str>,
    /// The command line keeps none.
    pub lines: Vec<Str>,
    /// The `Content-Type` that the script has chosen, without parameters, even if it has removed that since.
    pub own_type: Option<Str>,
    /// Runs just before the head is sent, and may still change it.
    pub callback: Option<Callable>,
}

impl Head {
    pub fn set_code(&mut self, code: i64) {
        if self.code.replace(code) != Some(code) {
            self.status_line = None;
        }
    }

    pub fn remove(&mut self, name: &[u8]) {
        self.lines.retain(|line| !is_named(line, name));
    }

    /// The line that tells the server the status, unless it is the usual one or the script has written that itself.
    fn status(&self) -> Option<Vec<u8>> {
        let code = self.code.filter(|&code| code != OK)?;
        if let Some(line) = &self.status_line
            && let Some(space) = memchr::memchr(b' ', line)
        {
            return Some([b"Status:", &line[space..]].concat());
        }
        if self.lines.iter().any(|line| is_named(line, b"Status")) {
            return None;
        }
        let reason = u16::try_from(code).ok().and_then(reason_for);
        Some(reason.map_or(format!("Status: {code}"), |reason| format!("Status: {code} {reason}")).into())
    }

    fn text(&self) -> Vec<u8> {
        let status = self.status();
        let mut has_status = status.is_some();
        let mut code = self.status_line.as_ref().map_or(self.code, |line| code_in(line));
        let mut text = Vec::new();
        if let Some(status) = status {
            text.extend([&status[..], b"\r\n"].concat());
        }
        for line in &self.lines {
            if is_named(line, b"Status") {
                if std::mem::replace(&mut has_status, true) {
                    continue;
                }
                code = code_in(line);
            }
            if code != Some(NOT_MODIFIED) || !is_named(line, b"Content-Type") {
                text.extend([&line[..], b"\r\n"].concat());
            }
        }
        text.extend(b"\r\n");
        text
    }
}

/// A header's name and value.
pub(super) fn split(line: &[u8]) -> Option<(&[u8], &[u8])> {
    let colon = memchr::memchr(b':', line)?;
    Some((&line[..colon], line[colon + 1..].trim_ascii_start()))
}

fn is_named(line: &[u8], wanted: &[u8]) -> bool {
    split(line).is_some_and(|(name, _)| name.eq_ignore_ascii_case(wanted))
}

/// The number after the first space.
pub(super) fn code_in(line: &[u8]) -> Option<i64> {
    let rest = line[memchr::memchr(b' ', line)?..].trim_ascii_start();
    Some(jitlab_vm::request::settings::ValueType::Integer.number(rest))
}

/// PHP keeps the older names of a few.
fn reason_for(code: u16) -> Option<&'static str> {
    match code {
        203 => Some("Non-Authoritative Information"),
        413 => Some("Request Entity Too Large"),
        414 => Some("Request-URI Too Long"),
        416 => Some("Requested Range Not Satisfiable"),
        418 => None,
        _ => http::StatusCode::from_u16(code).ok()?.canonical_reason(),
    }
}

pub(super) fn begin_response(vm: &mut Vm) {
    let signature = vm.ini_is_on("expose_php").then(|| format!("X-Powered-By: PHP/{}", crate::process::VERSION));
    let head = vm.state::<Head>();
    head.code = Some(OK);
    head.lines.extend(signature.as_deref().map(Str::from));
    vm.request.output.wait_for_head(send);
}

/// An error that the visitor cannot see must not pass for success.
pub(super) fn note_fatal_error(vm: &mut Vm) {
    let is_hidden = !vm.ini_is_on("display_errors") && vm.request.output.began_at.is_none();
    let head = vm.state::<Head>();
    if is_hidden && head.code == Some(OK) {
        head.code = Some(SERVER_ERROR);
        head.status_line = Some("HTTP/1.0 500 Internal Server Error".into());
    }
}

pub(crate) fn chosen_media_type(vm: &mut Vm) -> Option<Str> {
    vm.state::<Head>().own_type.clone()
}

fn default_type(vm: &Vm) -> Option<Str> {
    let (kind, charset) = (vm.ini("default_mimetype"), vm.ini("default_charset"));
    let is_text = kind.get(..5).is_some_and(|start| start.eq_ignore_ascii_case(b"text/"));
    let parameter = if is_text && !charset.is_empty() { [b"; charset=", charset].concat() } else { Vec::new() };
    (!kind.is_empty()).then(|| Str::concat(&[b"Content-type: ", kind, &parameter]))
}

pub(super) fn send(vm: &mut Vm) -> Result<()> {
    let is_cgi = is_cgi(vm);
    let default_type = default_type(vm);
    let head = vm.state::<Head>();
    if is_cgi && head.own_type.is_none() && head.code != Some(NOT_MODIFIED) {
        head.lines.extend(default_type);
    }
    let outcome = match head.callback.take() {
        Some(callback) => vm.call(&callback, []).map(drop),
        None => Ok(()),
    };
    if is_cgi {
        let text = vm.state::<Head>().text();
        vm.request.output.write_past_buffers(&text);
        vm.request.output.omits_body = variable("REQUEST_METHOD").eq_ignore_ascii_case(b"HEAD");
    }
    outcome
}
