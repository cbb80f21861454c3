//! Reads and writes streams and whole files.

use std::io::SeekFrom;

use jitlab_vm::builtin::{Library, OrFalse};
use jitlab_vm::{Array, Engine, Kind, Resource, Result, Str, Value, Vm, builtin, builtins};

use super::backends::descriptor::{Descriptor, Source};
use super::backends::{Locking, lock};
use super::filters::Flush;
pub(crate) use super::stream::Amount;
use super::stream::{LineEnding, State, Stream};
use super::wrappers::{self, Opening, Wrapper, options};
use super::{as_path, checked_path, contexts, path_text, sys_get_temp_dir};
use crate::define_all;
use crate::running::{value_error, warn};
use crate::string::printf;

const USE_INCLUDE_PATH: i64 = 1;
const IGNORE_NEW_LINES: i64 = 2;
const SKIP_EMPTY_LINES: i64 = 4;
pub(crate) const APPEND: i64 = 8;
const NO_DEFAULT_CONTEXT: i64 = 16;

/// Reads the stream in the first argument.
#[inline]
pub(crate) fn read(vm: &mut Vm, resource: &Resource, amount: Amount) -> Result<Option<Str>> {
    Stream::of(vm, resource)?.read(vm, amount)
}

/// Opens a path or a URL, or gives nothing after a warning.
pub(crate) fn open(
    vm: &mut Vm,
    name: &Str,
    mode: &[u8],
    use_include_path: bool,
    context: Option<&Resource>,
) -> Result<Option<Resource>> {
    checked_path(vm, name, 1)?;
    let context = contexts::or_default(vm, context)?;
    let options = options::REPORT_ERRORS | if use_include_path { options::USE_PATH } else { 0 };
    wrappers::open(vm, Opening { name, mode, options, context: Some(&context) })
}

fn positive(vm: &mut Vm, length: i64) -> Result<usize> {
    if length > 0 { Ok(length as usize) } else { Err(value_error(vm, 2, "must be greater than 0")) }
}

#[builtin]
#[returns("")]
pub(crate) fn fopen(
    vm: &mut Vm,
    filename: &Str,
    mode: &Str,
    #[default(false)] use_include_path: bool,
    context: Option<&Resource>,
) -> Result<OrFalse<Resource>> {
    open(vm, filename, mode, use_include_path, context).map(OrFalse)
}

#[builtin]
#[returns("")]
fn tmpfile(vm: &mut Vm) -> OrFalse<Resource> {
    let file = tempfile::Builder::new().prefix("php").tempfile_in(as_path(&sys_get_temp_dir(vm)));
    OrFalse(file.ok().map(|file| {
        let (file, path) = file.into_parts();
        let uri = path_text(&path);
        let resource = Stream::create(vm, Descriptor::temporary(file.into(), path), b"r+b");
        let stream = Stream::opened(&resource);
        stream.wrapper.set(Some(Wrapper::Local));
        stream.uri.replace(Some(uri));
        resource
    }))
}

#[builtin]
pub(crate) fn fclose(vm: &mut Vm, stream: &Resource) -> Result<bool> {
    let stream = Stream::of(vm, stream)?;
    if !stream.may_be_closed_by_hand() {
        return warn(vm, "cannot close the provided stream, as it must not be manually closed").map(|()| false);
    }
    stream.close(vm).map(|()| true)
}

#[builtin]
pub(crate) fn fwrite(vm: &mut Vm, stream: &Resource, data: &Str, length: Option<i64>) -> Result<OrFalse<usize>> {
    let data = &data[..length.map_or(data.len(), |length| length.clamp(0, data.len() as i64) as usize)];
    Stream::of(vm, stream)?.write(vm, data).map(OrFalse)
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

#[builtin]
pub(crate) fn fflush(vm: &mut Vm, stream: &Resource) -> Result<bool> {
    Stream::of(vm, stream)?.flush(vm, Flush::Partial)
}

#[builtin]
pub(crate) fn fread(vm: &mut Vm, stream: &Resource, length: i64) -> Result<OrFalse<Str>> {
    let stream = Stream::of(vm, stream)?;
    let limit = positive(vm, length)?;
    stream.read(vm, Amount::Available(limit)).map(OrFalse)
}

#[builtin]
pub(crate) fn fgets(vm: &mut Vm, stream: &Resource, length: Option<i64>) -> Result<OrFalse<Str>> {
    let stream = Stream::of(vm, stream)?;
    let limit = positive(vm, length.unwrap_or(i64::MAX))? - 1;
    stream.read(vm, Amount::Line(limit)).map(OrFalse)
}

#[builtin]
pub(crate) fn fgetc(vm: &mut Vm, stream: &Resource) -> Result<OrFalse<Str>> {
    Ok(OrFalse(read(vm, stream, Amount::Available(1))?.filter(|byte| !byte.is_empty())))
}

/// Tells whether it moved, and warns if not.
pub(super) fn seek_or_warn(vm: &mut Vm, stream: Stream, target: SeekFrom, offset: i64) -> Result<bool> {
    let has_moved = stream.seek(vm, target)?;
    if !has_moved {
        warn(vm, format_args!("Failed to seek to position {offset} in the stream"))?;
    }
    Ok(has_moved)
}

#[builtin]
pub(crate) fn stream_get_contents(
    vm: &mut Vm,
    stream: &Resource,
    length: Option<i64>,
    #[default(-1_i64)] offset: i64,
) -> Result<OrFalse<Str>> {
    let stream = Stream::of(vm, stream)?;
    if length.is_some_and(|length| length < -1) {
        return Err(value_error(vm, 2, "must be greater than or equal to -1"));
    }
    // Going forwards works even on a stream that cannot seek.
    let target = match stream.position() {
        Some(position) if offset > position => SeekFrom::Current(offset - position),
        _ => SeekFrom::Start(offset as u64),
    };
    if offset >= 0 && stream.position() != Some(offset) && !seek_or_warn(vm, stream, target, offset)? {
        return Ok(OrFalse(None));
    }
    stream.read(vm, Amount::All(length.unwrap_or(-1) as usize)).map(OrFalse)
}

#[builtin]
pub(crate) fn feof(vm: &mut Vm, stream: &Resource) -> Result<bool> {
    Stream::of(vm, stream)?.is_at_end(vm)
}

#[builtin]
pub(crate) fn fseek(
    vm: &mut Vm,
    stream: &Resource,
    offset: i64,
    #[default(0_i64)]
    #[spelled("SEEK_SET")]
    whence: i64,
) -> Result<i64> {
    let stream = Stream::of(vm, stream)?;
    let target = match whence {
        0 => SeekFrom::Start(offset as u64),
        1 => SeekFrom::Current(offset),
        2 => SeekFrom::End(offset),
        _ => return Ok(-1),
    };
    Ok(if stream.seek(vm, target)? { 0 } else { -1 })
}

#[builtin]
pub(crate) fn rewind(vm: &mut Vm, stream: &Resource) -> Result<bool> {
    Ok(fseek(vm, stream, 0, 0)? == 0)
}

#[builtin]
pub(crate) fn ftell(vm: &mut Vm, stream: &Resource) -> Result<OrFalse<i64>> {
    Ok(OrFalse(Stream::of(vm, stream)?.position()))
}

#[builtin]
pub(crate) fn ftruncate(vm: &mut Vm, stream: &Resource, size: i64) -> Result<bool> {
    let stream = Stream::of(vm, stream)?;
    let size = u64::try_from(size).map_err(|_| value_error(vm, 2, "must be greater than or equal to 0"))?;
    match stream.backend().truncate(vm, size)? {
        Some(is_done) => Ok(is_done),
        None => warn(vm, "Can't truncate this stream!").map(|()| false),
    }
}

#[builtin]
pub(crate) fn file_get_contents(
    vm: &mut Vm,
    filename: &Str,
    #[default(false)] use_include_path: bool,
    context: Option<&Resource>,
    #[default(0_i64)] offset: i64,
    length: Option<i64>,
) -> Result<OrFalse<Str>> {
    let limit = usize::try_from(length.unwrap_or(i64::MAX));
    let limit = limit.map_err(|_| value_error(vm, 5, "must be greater than or equal to 0"))?;
    let Some(resource) = open(vm, filename, b"rb", use_include_path, context)? else { return Ok(OrFalse(None)) };
    Stream::opened(&resource).close_after(vm, |vm, stream| {
        if stream.backend().is_read_greedily() {
            stream.reads_ahead.set(false);
        }
        let target = u64::try_from(offset).map_or(SeekFrom::End(offset), SeekFrom::Start);
        if offset != 0 && !seek_or_warn(vm, stream, target, offset)? {
            return Ok(OrFalse(None));
        }
        stream.read(vm, Amount::All(limit)).map(OrFalse)
    })
}

/// A whole file, or nothing after a warning.
pub(crate) fn read_file(vm: &mut Vm, filename: &Str, use_include_path: bool) -> Result<Option<Str>> {
    Ok(file_get_contents(vm, filename, use_include_path, None, 0, None)?.0)
}

/// Prints the rest of a stream. It gives the length of that, or -1 if nothing could be read.
pub(crate) fn pass_through(vm: &mut Vm, stream: Stream) -> Result<i64> {
    let mut length = 0;
    let is_read = stream.pour(vm, usize::MAX, |vm, piece| {
        length += piece.len() as i64;
        vm.request.output.write(piece);
        vm.pass_on_full_buffers().map(|()| true)
    })?;
    Ok(if is_read || length > 0 { length } else { -1 })
}

/// Gives how much it has copied, or nothing for a failure.
pub(super) fn copy_stream(vm: &mut Vm, from: Stream, to: Stream, limit: usize) -> Result<Option<usize>> {
    let mut copied = Some(0);
    let is_read = from.pour(vm, limit, |vm, piece| {
        let is_whole = to.write(vm, piece)? == Some(piece.len());
        copied = copied.filter(|_| is_whole).map(|copied| copied + piece.len());
        Ok(is_whole)
    })?;
    Ok(copied.filter(|_| is_read))
}

#[builtin]
fn readfile(
    vm: &mut Vm,
    filename: &Str,
    #[default(false)] use_include_path: bool,
    context: Option<&Resource>,
) -> Result<OrFalse<i64>> {
    let resource = open(vm, filename, b"rb", use_include_path, context)?;
    resource.map(|resource| Stream::opened(&resource).close_after(vm, pass_through)).transpose().map(OrFalse)
}

#[builtin]
fn file(
    vm: &mut Vm,
    filename: &Str,
    #[default(0_i64)] flags: i64,
    context: Option<&Resource>,
) -> Result<OrFalse<Array>> {
    if flags & !(USE_INCLUDE_PATH | IGNORE_NEW_LINES | SKIP_EMPTY_LINES | NO_DEFAULT_CONTEXT) != 0 {
        return Err(value_error(vm, 2, "must be a valid flag value"));
    }
    let contents = file_get_contents(vm, filename, flags & USE_INCLUDE_PATH != 0, context, 0, None)?.0;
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
    context: Option<&Resource>,
) -> Result<OrFalse<usize>> {
    let source = data.as_resource().map(|source| Stream::of_argument(vm, source, 2)).transpose()?;
    let (appends, locks) = (flags & APPEND != 0, flags & lock::EXCLUSIVE != 0);
    let is_local = wrappers::scheme_of(filename).is_none_or(|scheme| scheme.eq_ignore_ascii_case(b"file"));
    let mode = match (appends, locks) {
        (true, _) => b"ab",
        (false, false) => b"wb",
        // A file that is to be locked must not be emptied until it is.
        (false, true) if is_local => b"cb",
        (false, true) => return warn(vm, "Exclusive locks may only be set for regular files").map(|()| OrFalse(None)),
    };
    let Some(resource) = open(vm, filename, mode, flags & USE_INCLUDE_PATH != 0, context)? else {
        return Ok(OrFalse(None));
    };
    let written = Stream::opened(&resource).close_after(vm, |vm, stream| {
        let backend = stream.backend();
        if locks && !(backend.can_lock(vm)? && matches!(backend.lock(vm, lock::EXCLUSIVE)?, Locking::Done)) {
            return warn(vm, "Exclusive locks are not supported for this stream").map(|()| None);
        }
        if locks && !appends {
            backend.truncate(vm, 0)?;
        }
        match source {
            Some(source) => copy_stream(vm, source, stream, usize::MAX),
            None => write_value(vm, stream, data),
        }
    });
    written.map(OrFalse)
}

fn write_value(vm: &mut Vm, stream: Stream, data: &Value) -> Result<Option<usize>> {
    let mut text = Str::empty();
    match data.kind() {
        Kind::Array(parts) => parts.values().try_for_each(|part| vm.to_str(part).map(|part| text.push_bytes(&part)))?,
        Kind::Object(object) if jitlab_vm::Class::of(object).magic.to_string.is_none() => return Ok(None),
        _ => text = vm.to_str(data)?,
    }
    match stream.write(vm, &text)? {
        Some(count) if count != text.len() => {
            let length = text.len();
            warn(vm, format_args!("Only {count} of {length} bytes written, possibly out of free disk space"))
                .map(|()| None)
        }
        written => Ok(written),
    }
}

fn open_standard_streams(vm: &mut Vm) {
    if crate::web::cgi::is_cgi(vm) {
        return;
    }
    let streams =
        [("STDIN", Source::Stdin, b"rb"), ("STDOUT", Source::Stdout, b"wb"), ("STDERR", Source::Stderr, b"wb")];
    for (id, (name, source, mode)) in (1..).zip(streams) {
        let descriptor = Descriptor::new(source);
        let position = descriptor.position();
        let resource = Resource::new(id, "stream", State::new(descriptor, mode));
        let stream = Stream::opened(&resource);
        stream.set_position(position);
        stream.wrapper.set(Some(Wrapper::Php));
        stream.uri.replace(Some(format!("php://{}", name.to_ascii_lowercase()).into()));
        vm.define(name, resource);
    }
}

fn close_resource(vm: &mut Vm, resource: &Resource) -> Result<()> {
    match Stream::if_open(resource) {
        Some(stream) => stream.close(vm),
        None => crate::process::children::close_pipes(vm, resource),
    }
}

fn start(engine: &mut Engine) {
    engine.close_resource = close_resource;
    define_all(
        engine,
        &[
            ("SEEK_SET", 0),
            ("SEEK_CUR", 1),
            ("SEEK_END", 2),
            ("FILE_USE_INCLUDE_PATH", USE_INCLUDE_PATH),
            ("FILE_IGNORE_NEW_LINES", IGNORE_NEW_LINES),
            ("FILE_SKIP_EMPTY_LINES", SKIP_EMPTY_LINES),
            ("FILE_APPEND", APPEND),
            ("FILE_NO_DEFAULT_CONTEXT", NO_DEFAULT_CONTEXT),
        ],
    );
    for name in ["FILE_TEXT", "FILE_BINARY"] {
        engine.define(name, 0_i64);
        engine.deprecate_constant(name, "since 8.1, as the constant has no effect");
    }
}

pub(super) static LIBRARY: Library = Library {
    functions: builtins![
        fopen,
        tmpfile,
        fclose,
        fwrite,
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
