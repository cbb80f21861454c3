//! HTTP headers, which PHP's command line accepts and never sends. Only the status can be read back.

use jitlab_vm::builtin::Library;
use jitlab_vm::{Array, Ref, Result, Str, Value, Vm, builtin, builtins};

pub(super) static LIBRARY: Library = Library {
    functions: builtins![header, header_remove, headers_list, headers_sent, http_response_code],
    ..Library::EMPTY
};

#[derive(Default)]
struct ResponseCode(Option<i64>);

/// Warns, and tells, if output has begun.
fn is_too_late(vm: &mut Vm, complaint: &str) -> Result<bool> {
    let Some((file, line)) = vm.request.output.began_at.clone() else { return Ok(false) };
    let place = if file.is_empty() { String::new() } else { format!(" by (output started at {file}:{line})") };
    vm.warn(format!("{complaint} - headers already sent{place}")).map(|()| true)
}

#[builtin]
fn header(
    vm: &mut Vm,
    header: &Str,
    #[default(true)] _replace: bool,
    #[default(0_i64)] response_code: i64,
) -> Result<()> {
    if is_too_late(vm, "Cannot modify header information")? {
        return Ok(());
    }
    if header.trim_ascii_end().iter().any(|byte| b"\r\n".contains(byte)) {
        return vm.warn("Header may not contain more than a single header, new line detected");
    }
    let (line, code) = (header.lossy().to_ascii_lowercase(), &mut vm.state::<ResponseCode>().0);
    if response_code != 0 {
        *code = Some(response_code);
    } else if line.starts_with("http/") {
        *code = line.split_whitespace().nth(1).and_then(|digits| digits.parse().ok());
    } else if line.starts_with("location:") && !matches!(code, Some(201 | 300..400)) {
        *code = Some(302);
    }
    Ok(())
}

#[builtin]
fn header_remove(vm: &mut Vm, _name: Option<&Str>) -> Result<()> {
    is_too_late(vm, "Cannot modify header information").map(drop)
}

#[builtin]
fn headers_list() -> Array {
    Array::new()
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
    if response_code != 0 && is_too_late(vm, "http_response_code(): Cannot set response code")? {
        return Ok(Value::FALSE);
    }
    let code = &mut vm.state::<ResponseCode>().0;
    Ok(match response_code {
        0 => code.map_or(Value::FALSE, Value::from),
        _ => code.replace(response_code).map_or(Value::TRUE, Value::from),
    })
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
}
