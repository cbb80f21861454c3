//! A stream whose operations are methods of an object, from a wrapper that the script has registered.

use std::cell::Cell;
use std::io::SeekFrom;
use std::os::fd::RawFd;

use jitlab_runtime::Tag;
use jitlab_vm::{Callable, Class, Object, Result, Str, Value, Vm, type_name};

use super::{Backend, Cast, Locking, Progress, Setting, Sought};
use crate::file::status::Status;
use crate::file::stream::{DEFAULT_CHUNK_SIZE, Stream};
use crate::running::warn;

/// The options of `stream_set_option`, and the values for its buffers.
pub(crate) mod option {
    pub const BLOCKING: i64 = 1;
    pub const READ_BUFFER: i64 = 2;
    pub const WRITE_BUFFER: i64 = 3;
    pub const READ_TIMEOUT: i64 = 4;

    pub const NO_BUFFER: i64 = 0;
    pub const LINE_BUFFER: i64 = 1;
    pub const FULL_BUFFER: i64 = 2;
}

/// An object of a wrapper's or a filter's class, which need not have any of the methods that it is asked for.
pub(crate) struct Handler(pub Object);

impl Handler {
    fn method(&self, vm: &mut Vm, name: &str) -> Result<Option<Callable>> {
        let pair = jitlab_vm::Array::from_iter([Value::from(&self.0), name.into()]);
        Ok(vm.resolve_callable(&pair.into())?.ok())
    }

    /// Gives nothing if there is no such method.
    pub fn call<const N: usize>(&self, vm: &mut Vm, name: &str, arguments: [Value; N]) -> Result<Option<Value>> {
        let declared = Class::of(&self.0).methods.get(name.as_bytes()).copied();
        let result = match declared.filter(|method| method.is_visible_from(None) && !method.is_static()) {
            Some(method) => vm.call_on(&self.0, method, arguments)?,
            None => match self.method(vm, name)? {
                Some(method) => vm.call(&method, arguments)?,
                None => return Ok(None),
            },
        };
        Ok(Some(result.into_dereferenced()))
    }

    /// As [`Self::call`], with a warning if there is no such method.
    pub fn require<const N: usize>(&self, vm: &mut Vm, name: &str, arguments: [Value; N]) -> Result<Option<Value>> {
        let result = self.call(vm, name, arguments)?;
        if result.is_none() {
            self.complain(vm, name, "is not implemented!")?;
        }
        Ok(result)
    }

    /// Sets a property, whatever its visibility.
    pub fn set(&self, vm: &mut Vm, name: &str, value: Value) -> Result<()> {
        let class = Class::of(&self.0);
        let assign = |vm: &mut Vm| vm.set_property(&self.0, &name.into(), value).map(drop);
        match class.property_named(name.as_bytes()) {
            Some(property) if !property.is_visible_from(None) && vm.frames().next().is_some() => {
                vm.within_class(property.class, assign)
            }
            _ => assign(vm),
        }
    }

    pub fn full_name(&self, method: &str) -> String {
        format!("{}::{method}", Class::of(&self.0).display_name())
    }

    #[cold]
    fn complain(&self, vm: &mut Vm, method: &str, complaint: &str) -> Result<()> {
        warn(vm, format_args!("{} {complaint}", self.full_name(method)))
    }
}

pub(crate) struct UserStream {
    handler: Handler,
    /// It is taken to be until its `stream_seek` is found to be missing.
    is_seekable: Cell<bool>,
    is_casting: Cell<bool>,
}

impl UserStream {
    pub fn new(handler: Handler) -> Self {
        Self { handler, is_seekable: true.into(), is_casting: false.into() }
    }

    /// Gives nothing, after a warning, if the method does not say.
    fn ask_for_end(&self, vm: &mut Vm) -> Result<Option<Value>> {
        let answer = self.handler.call(vm, "stream_eof", [])?;
        if answer.is_none() {
            self.handler.complain(vm, "stream_eof", "is not implemented! Assuming EOF")?;
        }
        Ok(answer)
    }

    /// Warns about an answer that is no boolean.
    fn as_boolean(&self, vm: &mut Vm, method: &str, answer: &Value) -> Result<Option<bool>> {
        if matches!(answer.tag(), Tag::True | Tag::False) {
            return Ok(Some(answer.is_truthy()));
        }
        let complaint = format!("value must be of type bool, {} given", type_name(answer));
        self.handler.complain(vm, method, &complaint).map(|()| None)
    }
}

impl Backend for UserStream {
    fn kind(&self) -> &'static str {
        "user-space"
    }

    fn read(&self, vm: &mut Vm, buffer: &mut Vec<u8>, wanted: usize) -> Result<Progress> {
        let result = self.handler.call(vm, "stream_read", [wanted.into()])?;
        let Some(result) = result.filter(|result| result.tag() != Tag::False) else { return Ok(Progress::Failed) };
        let data = vm.to_str(&result)?;
        let length = data.len();
        if length > wanted {
            let excess = length - wanted;
            let complaint = format!(
                "- read {excess} bytes more data than requested ({length} read, {wanted} max) - excess data will be lost"
            );
            self.handler.complain(vm, "stream_read", &complaint)?;
        }
        let Some(has_ended) = self.ask_for_end(vm)? else { return Ok(Progress::FailedForGood) };
        buffer.extend_from_slice(&data[..length.min(wanted)]);
        Ok(Progress::ended_if(has_ended.is_truthy()))
    }

    fn has_ended(&self, vm: &mut Vm) -> Result<bool> {
        let Some(answer) = self.ask_for_end(vm)? else { return Ok(true) };
        Ok(self.as_boolean(vm, "stream_eof", &answer)?.unwrap_or(true))
    }

    fn write(&self, vm: &mut Vm, data: &[u8]) -> Result<Option<usize>> {
        let result = self.handler.require(vm, "stream_write", [data.into()])?;
        let Some(result) = result.filter(|result| result.tag() != Tag::False) else { return Ok(None) };
        let Ok(written) = usize::try_from(vm.to_int(&result)?) else { return Ok(None) };
        let given = data.len();
        if written > given {
            let excess = written - given;
            let complaint = format!("wrote {excess} bytes more data than requested ({written} written, {given} max)");
            self.handler.complain(vm, "stream_write", &complaint)?;
        }
        Ok(Some(written.min(given)))
    }

    fn is_written_in_chunks(&self) -> bool {
        true
    }

    fn flush(&self, vm: &mut Vm) -> Result<bool> {
        Ok(self.handler.call(vm, "stream_flush", [])?.is_some_and(|result| result.is_truthy()))
    }

    fn close(&self, vm: &mut Vm) -> Result<()> {
        self.handler.call(vm, "stream_close", []).map(drop)
    }

    fn is_seekable(&self) -> bool {
        self.is_seekable.get()
    }

    fn seek(&self, vm: &mut Vm, target: SeekFrom) -> Result<Sought> {
        let (offset, whence) = match target {
            SeekFrom::Start(offset) => (offset as i64, libc::SEEK_SET),
            SeekFrom::Current(offset) => (offset, libc::SEEK_CUR),
            SeekFrom::End(offset) => (offset, libc::SEEK_END),
        };
        let result = self.handler.call(vm, "stream_seek", [offset.into(), i64::from(whence).into()])?;
        self.is_seekable.set(result.is_some());
        if !result.is_some_and(|result| result.is_truthy()) {
            return Ok(Sought::Refused);
        }
        let position = self.handler.require(vm, "stream_tell", [])?;
        Ok(position.and_then(|position| position.as_int()).map_or(Sought::Refused, Sought::At))
    }

    fn status(&self, vm: &mut Vm) -> Result<Option<Status>> {
        let result = self.handler.require(vm, "stream_stat", [])?;
        Status::from_answer(vm, result)
    }

    fn truncate(&self, vm: &mut Vm, size: u64) -> Result<Option<bool>> {
        let Some(answer) = self.handler.call(vm, "stream_truncate", [(size as i64).into()])? else { return Ok(None) };
        Ok(Some(self.as_boolean(vm, "stream_truncate", &answer)?.unwrap_or(false)))
    }

    fn can_lock(&self, vm: &mut Vm) -> Result<bool> {
        let answer = self.handler.call(vm, "stream_lock", [0_i64.into()])?;
        Ok(answer.is_none_or(|answer| answer.tag() != Tag::False))
    }

    fn lock(&self, vm: &mut Vm, operation: i64) -> Result<Locking> {
        let answer = self.handler.require(vm, "stream_lock", [operation.into()])?;
        Ok(if answer.is_some_and(|answer| answer.tag() == Tag::True) { Locking::Done } else { Locking::Failed })
    }

    fn configure(&self, vm: &mut Vm, setting: Setting) -> Result<Option<bool>> {
        let buffer = |option, size| match size {
            0 => (option, option::NO_BUFFER, DEFAULT_CHUNK_SIZE.into()),
            _ => (option, option::FULL_BUFFER, Value::from(size)),
        };
        let (option, first, second) = match setting {
            Setting::Blocking(blocks) => (option::BLOCKING, blocks.into(), Value::NULL),
            Setting::ReadBuffer(size) => buffer(option::READ_BUFFER, size),
            Setting::WriteBuffer(size) => buffer(option::WRITE_BUFFER, size),
            Setting::Timeout { seconds, microseconds } => (option::READ_TIMEOUT, seconds, microseconds.into()),
        };
        let answer = self.handler.require(vm, "stream_set_option", [option.into(), first.into(), second])?;
        Ok(Some(answer.is_some_and(|answer| answer.is_truthy())))
    }

    fn descriptor(&self, vm: &mut Vm, cast: Cast) -> Result<Option<RawFd>> {
        const METHOD: &str = "stream_cast";
        if self.is_casting.get() {
            return Ok(None);
        }
        let answer = self.handler.require(vm, METHOD, [(cast as i64).into()])?;
        let Some(answer) = answer.filter(Value::is_truthy) else { return Ok(None) };
        let Some(inner) = answer.as_resource().and_then(Stream::if_open) else {
            return self.handler.complain(vm, METHOD, "must return a stream resource").map(|()| None);
        };
        if std::ptr::addr_eq(&*inner.backend(), self) {
            return self.handler.complain(vm, METHOD, "must not return itself").map(|()| None);
        }
        self.is_casting.set(true);
        let outcome = inner.descriptor_or_warn(vm, cast);
        self.is_casting.set(false);
        outcome
    }

    fn wrapper_data(&self) -> Option<Value> {
        Some((&self.handler.0).into())
    }
}

pub(crate) struct UserListing(pub Handler);

impl Backend for UserListing {
    fn kind(&self) -> &'static str {
        "user-space-dir"
    }

    fn close(&self, vm: &mut Vm) -> Result<()> {
        self.0.call(vm, "dir_closedir", []).map(drop)
    }

    fn is_seekable(&self) -> bool {
        true
    }

    fn seek(&self, vm: &mut Vm, _: SeekFrom) -> Result<Sought> {
        self.0.call(vm, "dir_rewinddir", []).map(|_| Sought::At(0))
    }

    fn wrapper_data(&self) -> Option<Value> {
        Some((&self.0.0).into())
    }

    fn is_listing(&self) -> bool {
        true
    }

    fn next_entry(&self, vm: &mut Vm) -> Result<Option<Str>> {
        let entry = self.0.require(vm, "dir_readdir", [])?;
        entry.filter(|entry| !matches!(entry.tag(), Tag::True | Tag::False)).map(|name| vm.to_str(&name)).transpose()
    }
}
