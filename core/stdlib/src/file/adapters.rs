//! Streams for other families of built-ins, over bytes that have no name.

use std::cell::RefCell;
use std::io::{Read, Seek, SeekFrom, Write};

use jitlab_vm::{Resource, Result, Vm};

use super::backends::memory::Memory;
use super::backends::{Backend, Progress, Sought};
use super::status::Status;
use super::stream::Stream;
use crate::running::warn;

/// Bytes of a fixed size, such as a blob in a database. Its errors are shown as warnings.
pub(crate) trait Device: Read + Write + Seek {
    /// The `stream_type` of `stream_get_meta_data`.
    fn kind(&self) -> &'static str;
    fn size(&self) -> usize;
}

impl Backend for RefCell<Box<dyn Device>> {
    fn kind(&self) -> &'static str {
        self.borrow().kind()
    }

    fn read(&self, vm: &mut Vm, buffer: &mut Vec<u8>, wanted: usize) -> Result<Progress> {
        let outcome = self.borrow_mut().as_mut().take(wanted as u64).read_to_end(buffer);
        match outcome {
            Ok(count) => Ok(Progress::ended_if(count < wanted)),
            Err(error) => warn(vm, error).map(|()| Progress::Failed),
        }
    }

    fn write(&self, vm: &mut Vm, data: &[u8]) -> Result<Option<usize>> {
        let outcome = self.borrow_mut().write(data);
        outcome.map(Some).or_else(|error| warn(vm, error).map(|()| None))
    }

    fn is_seekable(&self) -> bool {
        true
    }

    fn seek(&self, _: &mut Vm, target: SeekFrom) -> Result<Sought> {
        Ok(self.borrow_mut().seek(target).map_or(Sought::Refused, |position| Sought::At(position as i64)))
    }

    fn status(&self, _: &mut Vm) -> Result<Option<Status>> {
        Ok(Some(Status::of_memory(self.borrow().size(), true)))
    }
}

/// A stream that reads a copy of the bytes.
pub(crate) fn memory_stream(vm: &mut Vm, bytes: &[u8]) -> Resource {
    Stream::create(vm, Memory::read_only(bytes.into()), b"rb")
}

pub(crate) fn device_stream(vm: &mut Vm, device: Box<dyn Device>, mode: &str) -> Resource {
    Stream::create(vm, RefCell::new(device), mode.as_bytes())
}

pub(crate) fn is_open_stream(resource: &Resource) -> bool {
    Stream::if_open(resource).is_some()
}
