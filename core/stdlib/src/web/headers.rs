//! The functions that change the head of the response. The command line accepts them, and sends nothing.

use jitlab_vm::builtin::Library;
use jitlab_vm::{Array, Callable, Ref, Result, Str, Value, Vm, builtin, builtins};

use super::cgi::is_cgi;
use super::head::{self, Head};
use crate::string::bytes::cut;

pub(super) static LIBRARY: Library = Library {
    functions: builtins![
        header,
        header_remove,
        header_register_callback,
        headers_list,
        headers_sent,
        http_response_code
    ],
    ..Library::EMPTY
};

/// Warns, and tells, if output has begun. `by` comes before the place where it did.
fn is_too_late(vm: &mut Vm, complaint: &str, by: &str) -> Result<bool> {
    let Some((file, line)) = vm.request.output.began_at.clone() else { return Ok(false) };
    let place = if file.is_empty() { String::new() } else { format!("{by} (output started at {file}:{line})") };
    vm.warn(format!("{complaint} - headers already sent{place}")).map(|()| true)
}

fn can_modify(vm: &mut Vm) -> Result<bool> {
    is_too_late(vm, "Cannot modify header information", " by").map(|is_late| !is_late)
}

/// Adds a line to the head, and tells whether it could. A `code` of zero leaves the status to the line.
pub(crate) fn add(vm: &mut Vm, line: &[u8], replaces: bool, code: i64) -> Result<bool> {
    if !can_modify(vm)? || line.is_empty() {
        return Ok(false);
    }
    let mut line = Str::from(line.trim_ascii_end());
    match line.iter().find(|byte| b"\r\n\0".contains(byte)) {
        Some(0) => return vm.warn("Header may not contain NUL bytes").map(|()| false),
        Some(_) => {
            return vm.warn("Header may not contain more than a single header, new line detected").map(|()| false);
        }
        None => {}
    }
    let keeps_lines = is_cgi(vm);
    let charset = Str::from(vm.ini("default_charset"));
    let head = vm.state::<Head>();
    if line.get(..5).is_some_and(|start| start.eq_ignore_ascii_case(b"HTTP/")) {
        head.code = if code == 0 { head::code_in(&line).or(Some(200)) } else { Some(code) };
        head.status_line = Some(line);
        return Ok(true);
    }
    let name = head::split(&line).map(|(name, _)| name.to_ascii_lowercase());
    match name.as_deref() {
        Some(b"content-type") => {
            head.own_type = head::split(&line).map(|(_, value)| cut(value, b';').0.trim_ascii().into());
            line = with_charset(line, &charset);
        }
        Some(b"location") if !matches!(head.code, Some(201 | 300..400)) => head.set_code(302),
        Some(b"www-authenticate") => head.set_code(401),
        _ => {}
    }
    if code != 0 {
        head.set_code(code);
    }
    if let Some(name) = name.filter(|_| replaces) {
        head.remove(&name);
    }
    if keeps_lines {
        head.lines.push(line);
    }
    Ok(true)
}

/// A `Content-Type` of text gets the default charset, unless it has one.
fn with_charset(line: Str, charset: &[u8]) -> Str {
    let (_, kind) = head::split(&line).unwrap_or_default();
    if charset.is_empty() || !kind.starts_with(b"text/") || memchr::memmem::find(kind, b"charset=").is_some() {
        return line;
    }
    Str::concat(&[b"Content-type: ", kind, b";charset=", charset])
}

#[builtin]
fn header(
    vm: &mut Vm,
    header: &Str,
    #[default(true)] replace: bool,
    #[default(0_i64)] response_code: i64,
) -> Result<()> {
    add(vm, header, replace, response_code).map(drop)
}

#[builtin]
fn header_remove(vm: &mut Vm, name: Option<&Str>) -> Result<()> {
    if !can_modify(vm)? {
        return Ok(());
    }
    match name {
        Some(name) if name.contains(&b':') => return vm.warn("Header to delete may not contain colon."),
        Some(name) => vm.state::<Head>().remove(name.trim_ascii_end()),
        None => vm.state::<Head>().lines.clear(),
    }
    Ok(())
}

#[builtin]
fn header_register_callback(vm: &mut Vm, callback: Callable) -> bool {
    if vm.request.output.began_at.is_none() {
        vm.state::<Head>().callback = Some(callback);
        vm.request.output.wait_for_head(head::send);
    }
    true
}

#[builtin]
fn headers_list(vm: &mut Vm) -> Array {
    vm.state::<Head>().lines.iter().collect()
}

#[builtin]
fn headers_sent(vm: &mut Vm, filename: Option<&Ref>, line: Option<&Ref>) -> Result<bool> {
    let (file, number) = vm.request.output.began_at.clone().unwrap_or_default();
    filename.map(|filename| vm.assign_reference(filename, file.into())).transpose()?;
    line.map(|line| vm.assign_reference(line, i64::from(number).into())).transpose()?;
    Ok(vm.request.output.began_at.is_some())
}

#[builtin]
fn http_response_code(vm: &mut Vm, #[default(0_i64)] response_code: i64) -> Result<Value> {
    if response_code == 0 {
        return Ok(vm.state::<Head>().code.map_or(Value::FALSE, Value::from));
    }
    if is_too_late(vm, "http_response_code(): Cannot set response code", "")? {
        return Ok(Value::FALSE);
    }
    if vm.state::<Head>().status_line.is_some() {
        vm.warn("http_response_code(): Calling http_response_code() after header('HTTP/...') has no effect")?;
    }
    Ok(vm.state::<Head>().code.replace(response_code).map_or(Value::TRUE, Value::from))
}

#[cfg(test)]
mod tests {
    use crate::testing::php;

    #[test]
    fn headers_are_sent_with_the_first_output_that_no_buffer_holds() {
        let code = "ob_start(); echo 'a'; header('Location: /'); $early = headers_sent(); ob_end_flush();
            echo json_encode([$early, headers_sent(), http_response_code()]);";
        assert_eq!(php(code), "a[false,true,302]");
    }

    #[test]
    fn the_command_line_runs_the_callback_before_its_first_output() {
        assert_eq!(php("header_register_callback(fn () => print 'head '); echo 'body', ' tail';"), "head body tail");
    }
}
