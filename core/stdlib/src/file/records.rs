//! Reads and writes streams in pieces larger than bytes: records, formats and whole streams.

use std::io::SeekFrom;

use jitlab_vm::builtin::{Library, OrFalse};
use jitlab_vm::{Array, Resource, Result, Str, Value, Vm, builtin, builtins};

use super::stream::Stream;
use super::streams::{Amount, copy_stream, fgets, fwrite, pass_through, read, seek_or_warn};
use crate::running::value_error;
use crate::string::csv::Csv;
use crate::string::scanf::sscanf;

pub(super) static LIBRARY: Library = Library {
    functions: builtins![fgetcsv, fputcsv, fscanf, fpassthru, stream_get_line, stream_copy_to_stream],
    ..Library::EMPTY
};

#[builtin]
fn fgetcsv(
    vm: &mut Vm,
    stream: &Resource,
    length: Option<i64>,
    #[default(",")] separator: &Str,
    #[default("\"")] enclosure: &Str,
    escape: Option<&Str>,
) -> Result<OrFalse<Array>> {
    let csv = Csv::new(vm, 3, separator, enclosure, escape)?;
    let limit = match length.unwrap_or(0) {
        0 => usize::MAX,
        length @ 1.. if length < i64::MAX => length as usize,
        _ => return Err(value_error(vm, 2, &format!("must be between 0 and {}", i64::MAX - 1))),
    };
    let line = read(vm, stream, Amount::Line(limit))?;
    line.map(|line| csv.read(&line, || Ok(fgets(vm, stream, None)?.0))).transpose().map(OrFalse)
}

#[builtin]
fn fputcsv(
    vm: &mut Vm,
    stream: &Resource,
    fields: &Array,
    #[default(",")] separator: &Str,
    #[default("\"")] enclosure: &Str,
    escape: Option<&Str>,
    #[default("\n")] eol: &Str,
) -> Result<OrFalse<usize>> {
    let mut line = Csv::new(vm, 3, separator, enclosure, escape)?.write(vm, fields)?;
    line.push_bytes(eol);
    fwrite(vm, stream, &line, None)
}

#[builtin]
fn fscanf(vm: &mut Vm, stream: &Resource, format: &Str, #[php("&")] vars: &[Value]) -> Result<Value> {
    if Stream::if_open(stream).is_none() {
        return Err(super::invalid_resource(vm, "File-Handle"));
    }
    fgets(vm, stream, None)?.0.map_or(Ok(Value::FALSE), |line| sscanf(vm, &line, format, vars))
}

#[builtin]
pub(crate) fn fpassthru(vm: &mut Vm, stream: &Resource) -> Result<i64> {
    let stream = Stream::of(vm, stream)?;
    pass_through(vm, stream)
}

#[builtin]
fn stream_get_line(vm: &mut Vm, stream: &Resource, length: i64, #[default("")] ending: &Str) -> Result<OrFalse<Str>> {
    /// What a length of zero stands for.
    const DEFAULT_LIMIT: i64 = 8192;
    let limit = if length == 0 { DEFAULT_LIMIT } else { length };
    let limit = usize::try_from(limit).map_err(|_| value_error(vm, 2, "must be greater than or equal to 0"))?;
    read(vm, stream, Amount::Record(limit, ending)).map(OrFalse)
}

#[builtin]
fn stream_copy_to_stream(
    vm: &mut Vm,
    from: &Resource,
    to: &Resource,
    length: Option<i64>,
    #[default(0_i64)] offset: i64,
) -> Result<OrFalse<usize>> {
    let from = Stream::of(vm, from)?;
    let to = Stream::of_argument(vm, to, 2)?;
    if offset > 0 && !seek_or_warn(vm, from, SeekFrom::Start(offset as u64), offset)? {
        return Ok(OrFalse(None));
    }
    copy_stream(vm, from, to, length.unwrap_or(-1) as usize).map(OrFalse)
}

#[cfg(test)]
mod tests {
    use crate::testing::php;

    #[test]
    fn a_line_may_end_in_any_text() {
        let code = "$stream = fopen('data:,a-b--7 x', 'r');
            echo json_encode([stream_get_line($stream, 0, '--'), fscanf($stream, '%d %s'), fscanf($stream, '%d')]);";
        assert_eq!(php(code), r#"["a-b",[7,"x"],false]"#);
    }
}
