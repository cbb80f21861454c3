//! Stream filters: what one is, how it is found by name, and the functions that add and remove one.

mod convert;
pub(super) mod user;

use std::cell::RefCell;

use jitlab_runtime::WeakResource;
use jitlab_vm::builtin::{Library, OrFalse};
use jitlab_vm::{Array, Resource, Result, Str, Value, Vm, builtin, builtins};

use super::stream::{Direction, Stream, in_any_case};
use super::{invalid_resource, new_resource, state_of};
use crate::define_all;
use crate::running::warn;
use crate::string::shape::{str_rot13, strtolower, strtoupper};

pub(super) static LIBRARY: Library = Library {
    functions: builtins![stream_filter_append, stream_filter_prepend, stream_filter_remove, stream_get_filters],
    start: |engine| {
        define_all(
            engine,
            &[
                ("STREAM_FILTER_READ", READ),
                ("STREAM_FILTER_WRITE", WRITE),
                ("STREAM_FILTER_ALL", READ | WRITE),
                ("PSFS_PASS_ON", Verdict::PassOn as i64),
                ("PSFS_FEED_ME", Verdict::FeedMe as i64),
                ("PSFS_ERR_FATAL", Verdict::Fatal as i64),
                ("PSFS_FLAG_NORMAL", Flush::None as i64),
                ("PSFS_FLAG_FLUSH_INC", Flush::Partial as i64),
                ("PSFS_FLAG_FLUSH_CLOSE", Flush::Closing as i64),
            ],
        );
    },
    ..Library::EMPTY
};

const READ: i64 = 1;
const WRITE: i64 = 2;

/// The numbers are PHP's.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Flush {
    None = 0,
    Partial = 1,
    Closing = 2,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Verdict {
    Fatal = 0,
    FeedMe = 1,
    PassOn = 2,
}

/// What has come of one call of a filter.
pub(crate) struct Passage {
    pub verdict: Verdict,
    pub buckets: Vec<Str>,
    pub consumed: usize,
}

pub(crate) trait Filter {
    fn run(&self, vm: &mut Vm, stream: &Resource, buckets: Vec<Str>, flush: Flush) -> Result<Passage>;

    fn close(&self, _vm: &mut Vm) -> Result<()> {
        Ok(())
    }
}

/// A built-in filter, which runs no PHP.
pub(crate) trait Conversion: 'static {
    /// Gives nothing if the input is not valid.
    fn convert(&mut self, input: Str, flush: Flush) -> Option<Str>;

    /// Says why it gave nothing.
    fn complaint(&self) -> Complaint {
        Box::new(|_| Ok(()))
    }
}

/// It is raised once the filter is no longer borrowed, because an error handler may use the stream.
pub(crate) type Complaint = Box<dyn FnOnce(&mut Vm) -> Result<()>>;

impl<T: Conversion> Filter for RefCell<T> {
    fn run(&self, vm: &mut Vm, _: &Resource, buckets: Vec<Str>, flush: Flush) -> Result<Passage> {
        let input = Str::concat(&buckets.iter().map(|bucket| &bucket[..]).collect::<Vec<_>>());
        let consumed = input.len();
        // It stays borrowed for good if memory has run out in the middle of a conversion.
        let output = self.try_borrow_mut().ok().and_then(|mut conversion| conversion.convert(input, flush));
        let verdict = match &output {
            Some(output) if output.is_empty() && flush == Flush::None => Verdict::FeedMe,
            Some(_) => Verdict::PassOn,
            None => {
                let complain = self.try_borrow().ok().map(|conversion| conversion.complaint());
                complain.map_or(Ok(()), |complain| complain(vm))?;
                Verdict::Fatal
            }
        };
        Ok(Passage { verdict, buckets: output.into_iter().filter(|output| !output.is_empty()).collect(), consumed })
    }
}

pub(crate) fn boxed(conversion: impl Conversion) -> Option<Box<dyn Filter>> {
    Some(Box::new(RefCell::new(conversion)))
}

impl Conversion for fn(&Str) -> Str {
    fn convert(&mut self, input: Str, _: Flush) -> Option<Str> {
        Some(self(&input))
    }
}

/// Takes the filter's whole name and its parameters, which may be undefined.
type Factory = fn(&mut Vm, &Str, &Value) -> Result<Option<Box<dyn Filter>>>;

const BUILT_IN: [(&str, Factory); 7] = [
    ("zlib.*", crate::zlib::create_filter),
    ("convert.iconv.*", crate::multibyte::iconv_filter::create),
    ("string.rot13", |_, _, _| Ok(boxed(str_rot13 as fn(&Str) -> Str))),
    ("string.toupper", |_, _, _| Ok(boxed(strtoupper as fn(&Str) -> Str))),
    ("string.tolower", |_, _, _| Ok(boxed(strtolower as fn(&Str) -> Str))),
    ("convert.*", convert::create),
    ("dechunk", |_, _, _| Ok(boxed(convert::Dechunk::default()))),
];

fn built_in(pattern: &[u8]) -> Option<Factory> {
    BUILT_IN.iter().find(|(name, _)| name.as_bytes() == pattern).map(|&(_, factory)| factory)
}

/// `a.b.c` is looked for under that name, then under `a.b.*` and `a.*`. A failure is reported.
pub(super) fn create(vm: &mut Vm, name: &Str, parameters: &Value) -> Result<Option<Box<dyn Filter>>> {
    let wildcards = memchr::memrchr_iter(b'.', name).map(|dot| Str::concat(&[&name[..dot], b".*"]));
    for pattern in std::iter::once(name.clone()).chain(wildcards) {
        let outcome = match (built_in(&pattern), user::class_for(vm, &pattern)) {
            (Some(factory), _) => factory(vm, name, parameters),
            (None, Some(class)) => user::create(vm, &class, name, parameters),
            (None, None) => continue,
        };
        if let Ok(Some(_)) = outcome {
            return outcome;
        }
        return in_any_case(vm, outcome, |vm| warn(vm, format_args!("Unable to create or locate filter \"{name}\"")));
    }
    warn(vm, format_args!("Unable to locate filter \"{name}\"")).map(|()| None)
}

fn directions(reads: bool, writes: bool) -> &'static [Direction] {
    match (reads, writes) {
        (true, true) => &[Direction::Read, Direction::Write],
        (true, false) => &[Direction::Read],
        (false, true) => &[Direction::Write],
        (false, false) => &[],
    }
}

/// The chains that a stream with this mode uses.
pub(super) fn directions_of(mode: &[u8]) -> &'static [Direction] {
    directions(mode.iter().any(|letter| b"r+".contains(letter)), mode.iter().any(|letter| b"wa+".contains(letter)))
}

/// What a filter's resource holds.
struct Attachment {
    stream: WeakResource,
    direction: Direction,
}

fn attach(
    vm: &mut Vm,
    stream: &Resource,
    name: &Str,
    mode: i64,
    parameters: &Value,
    at_end: bool,
) -> Result<Option<Resource>> {
    let stream = Stream::of(vm, stream)?;
    let chains = if mode & (READ | WRITE) == 0 {
        directions_of(stream.mode())
    } else {
        directions(mode & READ != 0, mode & WRITE != 0)
    };
    let mut last = None;
    for &direction in chains {
        let Some(filter) = create(vm, name, parameters)? else { return Ok(None) };
        let link = if at_end {
            stream.append_filter(vm, direction, filter)?
        } else {
            Some(stream.prepend_filter(direction, filter))
        };
        let Some(link) = link else { return Ok(None) };
        last = Some((link, direction));
    }
    Ok(last.map(|(link, direction)| {
        let attachment = Attachment { stream: stream.resource.downgrade(), direction };
        link.handle.get_or_init(|| new_resource(vm, "stream filter", attachment)).clone()
    }))
}

#[builtin]
#[returns("")]
fn stream_filter_append(
    vm: &mut Vm,
    stream: &Resource,
    filter_name: &Str,
    #[default(0_i64)] mode: i64,
    #[default(Value::UNDEF)] params: &Value,
) -> Result<OrFalse<Resource>> {
    attach(vm, stream, filter_name, mode, params, true).map(OrFalse)
}

#[builtin]
#[returns("")]
fn stream_filter_prepend(
    vm: &mut Vm,
    stream: &Resource,
    filter_name: &Str,
    #[default(0_i64)] mode: i64,
    #[default(Value::UNDEF)] params: &Value,
) -> Result<OrFalse<Resource>> {
    attach(vm, stream, filter_name, mode, params, false).map(OrFalse)
}

#[builtin]
fn stream_filter_remove(vm: &mut Vm, stream_filter: &Resource) -> Result<bool> {
    let attachment: &Attachment = state_of(vm, stream_filter, "stream filter")?;
    let stream = attachment.stream.upgrade().ok_or_else(|| invalid_resource(vm, "stream filter"))?;
    if Stream::of(vm, &stream)?.remove_filter(vm, attachment.direction, stream_filter)? {
        return Ok(true);
    }
    warn(vm, "Unable to flush filter, not removing").map(|()| false)
}

#[builtin]
fn stream_get_filters(vm: &mut Vm) -> Array {
    BUILT_IN.iter().map(|&(name, _)| Value::from(name)).chain(user::names(vm)).collect()
}
