//! Reads and writes streams and whole files.

use std::cell::RefCell;
use std::io::{self, SeekFrom};

use jitlab_vm::builtin::{Library, OrFalse};
use jitlab_vm::{Array, Engine, Kind, Level, Resource, Result, Str, Value, Vm, builtin, builtins};

pub(crate) use super::stream::Amount;
use super::stream::{LineEnding, Stream, temp_limit};
use super::{checked_path, or_warn, path_text, reason};
use crate::define_all;
use crate::running::{running_name, value_error, warn};
use crate::string::printf;

const USE_INCLUDE_PATH: i64 = 1;
const IGNORE_NEW_LINES: i64 = 2;
const SKIP_EMPTY_LINES: i64 = 4;
pub(crate) const APPEND: i64 = 8;
const LOCK_EXCLUSIVE: i64 = 2;
/// PHP's command line has used the numbers below this by the time a script opens a file.
const FIRST_ID: u32 = 5;

/// Empty once the stream is closed.
pub(super) type Slot = RefCell<Option<Stream>>;

#[derive(Default)]
struct OpenedCount(u32);

/// `work` must not run PHP, which could reach the same stream.
pub(super) fn with_stream<T>(
    vm: &mut Vm,
    resource: &Resource,
    work: impl FnOnce(&mut Vm, &mut Stream) -> T,
) -> Result<T> {
    // A stream stays borrowed for good if memory has run out in the middle of work on it.
    let slot = resource.state::<Slot>().and_then(|slot| slot.try_borrow_mut().ok());
    let outcome = slot.and_then(|mut slot| slot.as_mut().map(|stream| work(vm, stream)));
    outcome.ok_or_else(|| vm.argument_error("TypeError", 1, "must be an open stream resource"))
}

fn or_notice<T>(vm: &mut Vm, outcome: io::Result<T>, action: &str, size: usize) -> Result<Option<T>> {
    let Err(error) = &outcome else { return Ok(outcome.ok()) };
    // A device gives its own words.
    if let Some(complaint) = error.get_ref() {
        return warn(vm, complaint).map(|()| None);
    }
    let (name, number) = (running_name(vm), error.raw_os_error().unwrap_or(0));
    let message = format!("{name}(): {action} of {size} bytes failed with errno={number} {}", reason(error));
    vm.raise(Level::Notice, message).map(|()| None)
}

fn or_read_notice(vm: &mut Vm, outcome: io::Result<Option<Str>>) -> Result<Option<Str>> {
    or_notice(vm, outcome, "Read", 8192).map(Option::flatten)
}

pub(crate) fn read(vm: &mut Vm, resource: &Resource, amount: Amount) -> Result<Option<Str>> {
    let outcome = with_stream(vm, resource, |vm, stream| stream.read(vm, amount))?;
    or_read_notice(vm, outcome)
}

fn open(vm: &mut Vm, name: &Str, mode: &[u8], use_include_path: bool) -> Result<Option<Stream>> {
    checked_path(vm, name, 1)?;
    if name.is_empty() {
        return Err(vm.throw_new("ValueError", "Path must not be empty"));
    }
    if temp_limit(name).is_some_and(|limit| limit < 0) {
        // PHP blames the second argument, whatever that is.
        return Err(value_error(vm, 2, "must be greater than or equal to 0"));
    }
    let found = use_include_path.then(|| vm.resolve_include_path(name).ok().map(path_text)).flatten();
    let outcome = if name.starts_with(b"data:") && !vm.ini_is_on("allow_url_fopen") {
        warn(vm, "data:// wrapper is disabled in the server configuration by allow_url_fopen=0")?;
        Err(io::Error::other("no suitable wrapper could be found"))
    } else if name.eq_ignore_ascii_case(b"php://input") {
        crate::web::raw_body(vm).map(|body| Stream::of_bytes(name, body))
    } else {
        Stream::open(found.as_ref().unwrap_or(name), mode)
    };
    let mut stream = or_warn(vm, outcome, &name.to_string(), "Failed to open stream: ")?;
    if let Some(stream) = stream.as_mut().filter(|_| vm.ini_is_on("auto_detect_line_endings")) {
        stream.detect_line_ending();
    }
    Ok(stream)
}

fn positive(vm: &mut Vm, length: i64) -> Result<usize> {
    if length > 0 { Ok(length as usize) } else { Err(value_error(vm, 2, "must be greater than 0")) }
}

#[builtin]
fn fopen(
    vm: &mut Vm,
    filename: &Str,
    mode: &Str,
    #[default(false)] use_include_path: bool,
    _context: Option<&Resource>,
) -> Result<OrFalse<Resource>> {
    Ok(OrFalse(
        open(vm, filename, mode, use_include_path)?.map(|stream| new_resource(vm, "stream", Slot::new(Some(stream)))),
    ))
}

pub(super) fn new_resource(vm: &mut Vm, kind: &'static str, state: impl std::any::Any) -> Resource {
    let opened = &mut vm.state::<OpenedCount>().0;
    *opened += 1;
    Resource::new(FIRST_ID + *opened - 1, kind, state)
}

#[builtin]
fn tmpfile(vm: &mut Vm) -> OrFalse<Resource> {
    OrFalse(Stream::temporary().ok().map(|stream| new_resource(vm, "stream", Slot::new(Some(stream)))))
}

#[builtin]
fn fclose(vm: &mut Vm, stream: &Resource) -> Result<bool> {
    with_stream(vm, stream, |_, _| ())?;
    stream.mark_closed();
    Ok(stream.state::<Slot>().and_then(Slot::take).is_some())
}

#[builtin]
pub(super) fn fwrite(vm: &mut Vm, stream: &Resource, data: &Str, length: Option<i64>) -> Result<OrFalse<usize>> {
    let data = &data[..length.map_or(data.len(), |length| length.clamp(0, data.len() as i64) as usize)];
    let outcome = with_stream(vm, stream, |vm, stream| stream.write(vm, data))?;
    Ok(OrFalse(or_notice(vm, outcome, "Write", data.len())?))
}

#[builtin]
fn fputs(vm: &mut Vm, stream: &Resource, data: &Str, length: Option<i64>) -> Result<OrFalse<usize>> {
    fwrite(vm, stream, data, length)
}

#[builtin]
fn fprintf(vm: &mut Vm, stream: &Resource, format: &Str, values: &[Value]) -> Result<usize> {
    let text = printf::format(vm, format, values)?;
    fwrite(vm, stream, &text, None).map(|_| text.len())
}

#[builtin]
fn vfprintf(vm: &mut Vm, stream: &Resource, format: &Str, values: &Array) -> Result<usize> {
    let text = printf::format_array(vm, format, values)?;
    fwrite(vm, stream, &text, None).map(|_| text.len())
}

/// Of all streams, only standard output holds writes back.
#[builtin]
fn fflush(vm: &mut Vm, stream: &Resource) -> Result<bool> {
    with_stream(vm, stream, |vm, _| vm.request.output.flush()).map(|()| true)
}

#[builtin]
fn fread(vm: &mut Vm, stream: &Resource, length: i64) -> Result<OrFalse<Str>> {
    let limit = positive(vm, length)?;
    read(vm, stream, Amount::Available(limit)).map(OrFalse)
}

#[builtin]
pub(super) fn fgets(vm: &mut Vm, stream: &Resource, length: Option<i64>) -> Result<OrFalse<Str>> {
    let limit = positive(vm, length.unwrap_or(i64::MAX))? - 1;
    read(vm, stream, Amount::Line(limit)).map(OrFalse)
}

#[builtin]
fn fgetc(vm: &mut Vm, stream: &Resource) -> Result<OrFalse<Str>> {
    Ok(OrFalse(read(vm, stream, Amount::Available(1))?.filter(|byte| !byte.is_empty())))
}

#[builtin]
pub(super) fn stream_get_contents(
    vm: &mut Vm,
    stream: &Resource,
    length: Option<i64>,
    #[default(-1_i64)] offset: i64,
) -> Result<OrFalse<Str>> {
    if length.is_some_and(|length| length < -1) {
        return Err(value_error(vm, 2, "must be greater than or equal to -1"));
    }
    if offset >= 0 && fseek(vm, stream, offset, 0)? != 0 {
        vm.warn(format!("stream_get_contents(): Failed to seek to position {offset} in the stream"))?;
        return Ok(OrFalse(None));
    }
    Ok(OrFalse(Some(read(vm, stream, Amount::All(length.unwrap_or(-1) as usize))?.unwrap_or_default())))
}

#[builtin]
fn feof(vm: &mut Vm, stream: &Resource) -> Result<bool> {
    with_stream(vm, stream, |_, stream| stream.is_at_end())
}

#[builtin]
fn fseek(vm: &mut Vm, stream: &Resource, offset: i64, #[default(0_i64)] whence: i64) -> Result<i64> {
    let target = match whence {
        0 => u64::try_from(offset).ok().map(SeekFrom::Start),
        1 => Some(SeekFrom::Current(offset)),
        2 => Some(SeekFrom::End(offset)),
        _ => None,
    };
    with_stream(vm, stream, |_, stream| if target.is_some_and(|target| stream.seek(target)) { 0 } else { -1 })
}

#[builtin]
fn rewind(vm: &mut Vm, stream: &Resource) -> Result<bool> {
    Ok(fseek(vm, stream, 0, 0)? == 0)
}

#[builtin]
fn ftell(vm: &mut Vm, stream: &Resource) -> Result<OrFalse<i64>> {
    with_stream(vm, stream, |_, stream| Some(stream.position()? as i64)).map(OrFalse)
}

#[builtin]
fn ftruncate(vm: &mut Vm, stream: &Resource, size: i64) -> Result<bool> {
    let size = usize::try_from(size).map_err(|_| value_error(vm, 2, "must be greater than or equal to 0"))?;
    with_stream(vm, stream, |_, stream| stream.truncate(size).is_ok())
}

#[builtin]
fn file_get_contents(
    vm: &mut Vm,
    filename: &Str,
    #[default(false)] use_include_path: bool,
    _context: Option<&Resource>,
    #[default(0_i64)] offset: i64,
    length: Option<i64>,
) -> Result<OrFalse<Str>> {
    let limit = usize::try_from(length.unwrap_or(i64::MAX));
    let limit = limit.map_err(|_| value_error(vm, 5, "must be greater than or equal to 0"))?;
    let Some(mut stream) = open(vm, filename, b"r", use_include_path)? else { return Ok(OrFalse(None)) };
    if offset != 0 && !stream.seek(u64::try_from(offset).map_or(SeekFrom::End(offset), SeekFrom::Start)) {
        vm.warn(format!("file_get_contents(): Failed to seek to position {offset} in the stream"))?;
        return Ok(OrFalse(None));
    }
    let outcome = stream.read(vm, Amount::All(limit));
    Ok(OrFalse(Some(or_read_notice(vm, outcome)?.unwrap_or_default())))
}

/// A whole file, or nothing after a warning.
pub(crate) fn read_file(vm: &mut Vm, filename: &Str, use_include_path: bool) -> Result<Option<Str>> {
    Ok(file_get_contents(vm, filename, use_include_path, None, 0, None)?.0)
}

#[builtin]
fn readfile(
    vm: &mut Vm,
    filename: &Str,
    #[default(false)] use_include_path: bool,
    _context: Option<&Resource>,
) -> Result<OrFalse<usize>> {
    let contents = file_get_contents(vm, filename, use_include_path, None, 0, None)?.0;
    Ok(OrFalse(contents.inspect(|contents| vm.request.output.write(contents)).map(|contents| contents.len())))
}

#[builtin]
fn file(
    vm: &mut Vm,
    filename: &Str,
    #[default(0_i64)] flags: i64,
    _context: Option<&Resource>,
) -> Result<OrFalse<Array>> {
    if flags & !(USE_INCLUDE_PATH | IGNORE_NEW_LINES | SKIP_EMPTY_LINES) != 0 {
        return Err(value_error(vm, 2, "must be a valid flag value"));
    }
    let contents = file_get_contents(vm, filename, flags & USE_INCLUDE_PATH != 0, None, 0, None)?.0;
    Ok(OrFalse(contents.map(|contents| {
        let has_cr_endings =
            vm.ini_is_on("auto_detect_line_endings") && LineEnding::first_in(&contents) == Some(LineEnding::Cr);
        let ending = if has_cr_endings { b'\r' } else { b'\n' };
        let lines = contents.split_inclusive(|&byte| byte == ending).map(|line| match line {
            [bare @ .., b'\r'] if has_cr_endings && flags & IGNORE_NEW_LINES != 0 => bare,
            [bare @ .., b'\r', b'\n'] | [bare @ .., b'\n'] if flags & IGNORE_NEW_LINES != 0 => bare,
            _ => line,
        });
        lines.filter(|line| !line.is_empty() || flags & SKIP_EMPTY_LINES == 0).collect()
    })))
}

#[builtin]
pub(crate) fn file_put_contents(
    vm: &mut Vm,
    filename: &Str,
    data: &Value,
    #[default(0_i64)] flags: i64,
    _context: Option<&Resource>,
) -> Result<OrFalse<usize>> {
    let mut text = Str::empty();
    match data.kind() {
        Kind::Array(parts) => parts.values().try_for_each(|part| vm.to_str(part).map(|part| text.push_bytes(&part)))?,
        Kind::Resource(source) => text = read(vm, source, Amount::All(usize::MAX))?.unwrap_or_default(),
        _ => text = vm.to_str(data)?,
    }
    let (appends, locks) = (flags & APPEND != 0, flags & LOCK_EXCLUSIVE != 0);
    // A file that is to be locked must not be emptied until it is.
    let mode = if appends {
        b"a"
    } else if locks {
        b"c"
    } else {
        b"w"
    };
    let Some(mut stream) = open(vm, filename, mode, flags & USE_INCLUDE_PATH != 0)? else { return Ok(OrFalse(None)) };
    let outcome = match stream.file().filter(|_| locks) {
        Some(file) => file.lock().and_then(|()| if appends { Ok(()) } else { file.set_len(0) }),
        None => Ok(()),
    };
    let outcome = outcome.and_then(|()| stream.write(vm, &text));
    Ok(OrFalse(or_notice(vm, outcome, "Write", text.len())?))
}

fn open_standard_streams(vm: &mut Vm) {
    if crate::web::cgi::is_cgi(vm) {
        return;
    }
    let streams = [("STDIN", "php://stdin", b"r"), ("STDOUT", "php://stdout", b"w"), ("STDERR", "php://stderr", b"w")];
    for (id, (name, url, mode)) in (1..).zip(streams) {
        vm.define(name, Resource::new(id, "stream", Slot::new(Stream::open(url.as_bytes(), mode).ok())));
    }
}

fn start(engine: &mut Engine) {
    define_all(
        engine,
        &[
            ("SEEK_SET", 0),
            ("SEEK_CUR", 1),
            ("SEEK_END", 2),
            ("LOCK_EX", LOCK_EXCLUSIVE),
            ("FILE_USE_INCLUDE_PATH", USE_INCLUDE_PATH),
            ("FILE_IGNORE_NEW_LINES", IGNORE_NEW_LINES),
            ("FILE_SKIP_EMPTY_LINES", SKIP_EMPTY_LINES),
            ("FILE_APPEND", APPEND),
        ],
    );
}

pub(super) static LIBRARY: Library = Library {
    functions: builtins![
        fopen,
        tmpfile,
        fclose,
        fwrite,
        fputs,
        fprintf,
        vfprintf,
        fflush,
        fread,
        fgets,
        fgetc,
        stream_get_contents,
        feof,
        fseek,
        rewind,
        ftell,
        ftruncate,
        file_get_contents,
        readfile,
        file,
        file_put_contents,
    ],
    start,
    begin_request: open_standard_streams,
    ..Library::EMPTY
};

#[cfg(test)]
mod tests {
    use crate::testing::php;

    #[test]
    fn the_end_is_known_only_after_reading_it() {
        let code = r#"
            $stream = fopen("php://memory", "w+");
            fwrite($stream, "one\ntwo\n");
            rewind($stream);
            echo json_encode([fgets($stream), fread($stream, 2), fgets($stream), feof($stream), fgetc($stream), feof($stream)]);
            fclose($stream);
            try { ftell($stream); } catch (TypeError $error) { echo $error->getMessage(); }
        "#;
        assert_eq!(
            php(code),
            r#"["one\n","tw","o\n",false,false,true]ftell(): Argument #1 ($stream) must be an open stream resource"#
        );
    }

    #[test]
    fn formatted_writes_give_their_length() {
        assert_eq!(php(r#"echo fprintf(STDOUT, "%03d|", 7), vfprintf(STDOUT, "|%s|", ["a"]);"#), "007|4|a|3");
    }

    #[test]
    fn only_php_output_is_buffered() {
        let code = r#"
            ob_start();
            file_put_contents("php://output", "buffered");
            fwrite(STDOUT, "direct ");
        "#;
        assert_eq!(php(code), "direct buffered");
    }
}
