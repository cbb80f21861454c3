//! Reads and writes streams in pieces larger than bytes: records, formats and whole streams.

use std::io::SeekFrom;

use jitlab_vm::builtin::{Library, OrFalse};
use jitlab_vm::{Array, Resource, Result, Str, Value, Vm, builtin, builtins};

use super::streams::{Amount, fgets, fwrite, read, with_stream};
use crate::running::{value_error, warn};
use crate::string::csv::Csv;
use crate::string::scanf::sscanf;

pub(super) static LIBRARY: Library = Library {
    functions: builtins![fgetcsv, fputcsv, fscanf, fpassthru, stream_get_line, stream_copy_to_stream],
    ..Library::EMPTY
};

/// Zero stands for no limit.
fn limit(vm: &mut Vm, length: i64) -> Result<usize> {
    let length = usize::try_from(length).map_err(|_| value_error(vm, 2, "must be greater than or equal to 0"))?;
    Ok(if length == 0 { usize::MAX } else { length })
}

#[builtin]
fn fgetcsv(
    vm: &mut Vm,
    stream: &Resource,
    length: Option<i64>,
    #[default(",")] separator: &Str,
    #[default("\"")] enclosure: &Str,
    escape: Option<&Str>,
) -> Result<OrFalse<Array>> {
    let (csv, limit) = (Csv::new(vm, 3, "one", separator, enclosure, escape)?, limit(vm, length.unwrap_or(0))?);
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
    let mut line = Csv::new(vm, 3, "one", separator, enclosure, escape)?.write(vm, fields)?;
    line.push_bytes(eol);
    fwrite(vm, stream, &line, None)
}

#[builtin]
fn fscanf(vm: &mut Vm, stream: &Resource, format: &Str, #[php("&")] vars: &[Value]) -> Result<Value> {
    fgets(vm, stream, None)?.0.map_or(Ok(Value::FALSE), |line| sscanf(vm, &line, format, vars))
}

#[builtin]
fn fpassthru(vm: &mut Vm, stream: &Resource) -> Result<usize> {
    let rest = read(vm, stream, Amount::Mapped(usize::MAX))?.unwrap_or_default();
    vm.request.output.write(&rest);
    Ok(rest.len())
}

#[builtin]
fn stream_get_line(vm: &mut Vm, stream: &Resource, length: i64, #[default("")] ending: &Str) -> Result<OrFalse<Str>> {
    /// What a length of zero stands for.
    const DEFAULT_LIMIT: usize = 8192;
    let limit = if length == 0 { DEFAULT_LIMIT } else { limit(vm, length)? };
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
    if offset > 0 && !with_stream(vm, from, |_, stream| stream.seek(SeekFrom::Start(offset as u64)))? {
        return warn(vm, format_args!("Failed to seek to position {offset} in the stream")).map(|()| OrFalse(None));
    }
    let data = read(vm, from, Amount::Mapped(length.unwrap_or(-1) as usize))?;
    data.map_or(Ok(OrFalse(None)), |data| fwrite(vm, to, &data, None))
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
