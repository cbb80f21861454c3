//! The `php://` URLs.

use jitlab_runtime::number::{self, Number};
use jitlab_vm::{Resource, Result, Str, Value, Vm};
use rustix::process::{Resource as Limited, getrlimit};

use super::{Opened, Opening, operation_failed, options};
use crate::file::backends::Echo;
use crate::file::backends::descriptor::{Descriptor, Source, duplicate};
use crate::file::backends::memory::{Constant, Memory, Temporary};
use crate::file::stream::{Direction, Stream, in_any_case};
use crate::file::{filters, reason};
use crate::running::{value_error, warn};
use crate::string::escapes::urldecode;

const DEFAULT_TEMP_LIMIT: i64 = 2 << 20;

pub(super) fn open(vm: &mut Vm, opening: Opening) -> Result<Opened> {
    let mode = opening.mode;
    let path = &opening.name[b"php://".len()..];
    let lowercase = path.to_ascii_lowercase();
    let is_outside_data =
        [&b"input"[..], b"stdin", b"fd/", b"memory", b"temp"].iter().any(|name| lowercase.starts_with(name));
    if is_outside_data && opening.options & options::FOR_INCLUDE != 0 && !vm.ini_is_on("allow_url_include") {
        return Ok(operation_failed());
    }
    Ok(match &lowercase[..] {
        b"stdin" => Ok(Descriptor::new(Source::Stdin).into_stream(vm, mode)),
        b"stdout" => Ok(Descriptor::new(Source::Stdout).into_stream(vm, mode)),
        b"stderr" => Ok(Descriptor::new(Source::Stderr).into_stream(vm, mode)),
        b"output" => Ok(Stream::create(vm, Echo, b"wb")),
        b"input" => match crate::web::raw_body(vm) {
            Ok(body) => Ok(Stream::create(vm, Constant::input(body.into()), b"rb")),
            Err(error) => Err(reason(&error)),
        },
        b"memory" => {
            let memory = Memory::new(mode);
            let mode = memory.mode();
            Ok(Stream::create(vm, memory, mode))
        }
        name if let Some(rest) = name.strip_prefix(b"temp") => Ok(open_temporary(vm, rest, mode)?),
        name if let Some(number) = name.strip_prefix(b"fd/") => open_descriptor(vm, number, mode),
        name if name.starts_with(b"filter/") => open_filtered(vm, &path[b"filter".len()..], opening)?,
        _ => warn(vm, "Invalid php:// URL specified").map(|()| operation_failed())?,
    })
}

/// As C's `strtol` reads it.
fn leading_integer(text: &[u8]) -> i64 {
    let text = text.trim_ascii_start();
    let sign = usize::from(matches!(text.first(), Some(b'+' | b'-')));
    let end = sign + text[sign..].iter().take_while(|byte| byte.is_ascii_digit()).count();
    match number::parse(&text[..end]) {
        Some(Number::Int(limit)) => limit,
        Some(Number::Float(overflowed)) => overflowed as i64,
        None => 0,
    }
}

fn open_temporary(vm: &mut Vm, rest: &[u8], mode: &[u8]) -> Result<Resource> {
    let limit = rest.strip_prefix(b"/maxmemory:").map_or(DEFAULT_TEMP_LIMIT, leading_integer);
    // PHP blames the second argument, whatever that is.
    let limit = usize::try_from(limit).map_err(|_| value_error(vm, 2, "must be greater than or equal to 0"))?;
    let memory = Memory::new(mode);
    let mode = memory.mode();
    Ok(Stream::create(vm, Temporary::new(memory, limit), mode))
}

fn open_descriptor(vm: &mut Vm, number: &[u8], mode: &[u8]) -> Opened {
    if crate::web::cgi::is_cgi(vm) {
        return operation_failed();
    }
    let number = str::from_utf8(number).ok().and_then(|number| number.parse::<i64>().ok());
    let number = number.ok_or("php://fd/ stream must be specified in the form php://fd/<orig fd>")?;
    let limit = getrlimit(Limited::Nofile).current.unwrap_or(u64::MAX).min(i32::MAX as u64) as i64;
    let source = match number {
        1 => Source::Stdout,
        _ if (0..limit).contains(&number) => Source::Pipe(duplicate(number as i32, 0).map_err(|error| {
            let cause = format!("[{}]: {}", error.raw_os_error().unwrap_or(0), reason(&error));
            format!("Error duping file descriptor {number}; possibly it doesn't exist: {cause}")
        })?),
        _ => return Err(format!("The file descriptors must be non-negative numbers smaller than {limit}")),
    };
    Ok(Descriptor::new(source).into_stream(vm, mode))
}

/// `path` is as in `/read=a|b/write=c/d/resource=name`.
fn open_filtered(vm: &mut Vm, path: &[u8], opening: Opening) -> Result<Opened> {
    const MARK: &[u8] = b"/resource=";
    let Some(end) = memchr::memmem::find(path, MARK) else { return Err(vm.error("No URL resource specified")) };
    let name = Str::from(&path[end + MARK.len()..]);
    let Some(resource) = super::open(vm, Opening { name: &name, ..opening })? else { return Ok(operation_failed()) };
    let stream = Stream::opened(&resource);
    for part in path[..end].split(|&byte| byte == b'/') {
        let part = urldecode(&part.into());
        let after =
            |prefix: &[u8]| part.split_at_checked(prefix.len()).filter(|(start, _)| start.eq_ignore_ascii_case(prefix));
        let (names, directions) = match (after(b"read="), after(b"write=")) {
            (Some((_, names)), _) => (names, &[Direction::Read][..]),
            (_, Some((_, names))) => (names, &[Direction::Write][..]),
            _ => (&part[..], filters::directions_of(opening.mode)),
        };
        for name in names.split(|&byte| byte == b'|').filter(|name| !name.is_empty()) {
            for &direction in directions {
                add_filter(vm, stream, direction, &name.into())?;
            }
        }
    }
    Ok(Ok(resource))
}

fn add_filter(vm: &mut Vm, stream: Stream, direction: Direction, name: &Str) -> Result<()> {
    match filters::create(vm, name, &Value::UNDEF) {
        Ok(Some(filter)) => stream.append_filter(vm, direction, filter).map(drop),
        failure => in_any_case(vm, failure.map(drop), |vm| warn(vm, format_args!("Unable to create filter ({name})"))),
    }
}
