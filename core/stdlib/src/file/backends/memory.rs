//! Streams over bytes in memory: `php://memory`, `php://temp`, `php://input` and `data:`.

use std::cell::{Cell, OnceCell};
use std::io::{self, Seek, SeekFrom, Write};
use std::os::fd::RawFd;

use jitlab_runtime::memory::heap;
use jitlab_vm::{Array, Result, Str, Vm};

use super::descriptor::{Descriptor, Source};
use super::{Backend, Cast, Locking, Progress, Sought};
use crate::file::status::Status;
use crate::file::{as_path, sys_get_temp_dir};
use crate::running::warn;

pub(crate) struct Memory {
    /// A string, so that it counts against the memory limit.
    bytes: Cell<Str>,
    position: Cell<usize>,
    is_writable: bool,
    appends: bool,
}

impl Memory {
    pub fn new(mode: &[u8]) -> Self {
        let is_writable = mode.iter().any(|letter| b"wa+".contains(letter));
        Self { is_writable, appends: mode.contains(&b'a'), ..Self::read_only(Str::empty()) }
    }

    pub fn read_only(bytes: Str) -> Self {
        Self { bytes: bytes.into(), position: 0.into(), is_writable: false, appends: false }
    }

    /// As the stream reports it.
    pub fn mode(&self) -> &'static [u8] {
        match (self.is_writable, self.appends) {
            (_, true) => b"a+b",
            (true, false) => b"w+b",
            (false, false) => b"rb",
        }
    }

    fn with_bytes<T>(&self, work: impl FnOnce(&mut Str) -> T) -> T {
        let mut bytes = self.bytes.take();
        let result = work(&mut bytes);
        self.bytes.set(bytes);
        result
    }

    fn size(&self) -> usize {
        self.with_bytes(|bytes| bytes.len())
    }

    /// Gives how many bytes it has appended.
    fn copy_to(&self, buffer: &mut Vec<u8>, wanted: usize) -> usize {
        self.with_bytes(|bytes| {
            let rest = bytes.get(self.position.get()..).unwrap_or_default();
            let count = rest.len().min(wanted);
            buffer.extend_from_slice(&rest[..count]);
            self.position.update(|position| position + count);
            count
        })
    }
}

/// Adds zeros until it has at least this length.
fn pad(bytes: &mut Str, length: usize) {
    const ZEROS: [u8; 512] = [0; _];
    if length > bytes.len() {
        heap::require(length - bytes.len());
    }
    while bytes.len() < length {
        bytes.push_bytes(&ZEROS[..ZEROS.len().min(length - bytes.len())]);
    }
}

impl Backend for Memory {
    fn kind(&self) -> &'static str {
        "MEMORY"
    }

    fn read(&self, _: &mut Vm, buffer: &mut Vec<u8>, wanted: usize) -> Result<Progress> {
        Ok(Progress::ended_if(self.copy_to(buffer, wanted) == 0))
    }

    fn wants_read_ahead(&self) -> bool {
        false
    }

    fn is_read_greedily(&self) -> bool {
        true
    }

    fn write(&self, _: &mut Vm, data: &[u8]) -> Result<Option<usize>> {
        if !self.is_writable {
            return Ok(None);
        }
        self.with_bytes(|bytes| {
            let start = if self.appends { bytes.len() } else { self.position.get() };
            pad(bytes, start);
            let (overwriting, added) = data.split_at(data.len().min(bytes.len() - start));
            if !overwriting.is_empty() {
                bytes.bytes_mut()[start..][..overwriting.len()].copy_from_slice(overwriting);
            }
            bytes.push_bytes(added);
            self.position.set(start + data.len());
        });
        Ok(Some(data.len()))
    }

    fn is_seekable(&self) -> bool {
        true
    }

    fn seek(&self, _: &mut Vm, target: SeekFrom) -> Result<Sought> {
        let position = match target {
            SeekFrom::Start(offset) => offset as i64,
            SeekFrom::Current(offset) => offset.saturating_add(self.position.get() as i64),
            SeekFrom::End(offset) => offset.saturating_add(self.size() as i64),
        };
        self.position.set(position.max(0) as usize);
        Ok(if position < 0 { Sought::Lost } else { Sought::At(position) })
    }

    fn status(&self, _: &mut Vm) -> Result<Option<Status>> {
        Ok(Some(Status::of_memory(self.size(), self.is_writable)))
    }

    fn truncate(&self, _: &mut Vm, size: u64) -> Result<Option<bool>> {
        let size = size as usize;
        if self.is_writable {
            self.with_bytes(|bytes| match bytes.get(..size) {
                Some(kept) => {
                    *bytes = kept.into();
                    self.position.update(|position| position.min(size));
                }
                None => pad(bytes, size),
            });
        }
        Ok(Some(self.is_writable))
    }
}

/// `php://temp`, which moves to a file when a write reaches its limit, or when a descriptor is wanted.
pub(crate) struct Temporary {
    memory: Memory,
    limit: usize,
    /// How far appending has taken the memory's position past the one that `ftell` gives, which the file starts at.
    lead: Cell<usize>,
    file: OnceCell<Descriptor>,
}

impl Temporary {
    pub fn new(memory: Memory, limit: usize) -> Self {
        Self { memory, limit, lead: Cell::new(0), file: OnceCell::new() }
    }

    fn current(&self) -> &dyn Backend {
        self.file.get().map_or(&self.memory, |file| file)
    }

    fn told_position(&self) -> usize {
        self.memory.position.get().saturating_sub(self.lead.get())
    }

    /// Tells whether the bytes are in a file now. As in PHP, the file does not append, whatever the mode.
    fn spill(&self, vm: &mut Vm) -> Result<bool> {
        if self.file.get().is_some() {
            return Ok(true);
        }
        let folder = sys_get_temp_dir(vm);
        let outcome = self.memory.with_bytes(|bytes| -> io::Result<_> {
            let mut file = tempfile::tempfile_in(as_path(&folder))?;
            file.write_all(bytes)?;
            file.seek(SeekFrom::Start(self.told_position() as u64))?;
            *bytes = Str::empty();
            Ok(file)
        });
        let Ok(file) = outcome else {
            let complaint = "Unable to create temporary file, Check permissions in temporary files directory.";
            return warn(vm, complaint).map(|()| false);
        };
        self.file.get_or_init(|| Descriptor::new(Source::File(file.into())));
        Ok(true)
    }
}

impl Backend for Temporary {
    fn kind(&self) -> &'static str {
        "TEMP"
    }

    fn read(&self, vm: &mut Vm, buffer: &mut Vec<u8>, wanted: usize) -> Result<Progress> {
        let before = buffer.len();
        let progress = self.current().read(vm, buffer, wanted)?;
        Ok(if progress == Progress::Open { Progress::ended_if(buffer.len() - before < wanted) } else { progress })
    }

    fn wants_read_ahead(&self) -> bool {
        false
    }

    fn is_read_greedily(&self) -> bool {
        true
    }

    fn write(&self, vm: &mut Vm, data: &[u8]) -> Result<Option<usize>> {
        let end = self.told_position().saturating_add(data.len());
        if end >= self.limit && !self.spill(vm)? {
            return Ok(Some(0));
        }
        let written = self.current().write(vm, data);
        self.lead.set(self.memory.position.get().saturating_sub(end));
        written
    }

    fn is_seekable(&self) -> bool {
        true
    }

    fn seek(&self, vm: &mut Vm, target: SeekFrom) -> Result<Sought> {
        self.lead.set(0);
        self.current().seek(vm, target)
    }

    fn status(&self, vm: &mut Vm) -> Result<Option<Status>> {
        self.current().status(vm)
    }

    fn truncate(&self, vm: &mut Vm, size: u64) -> Result<Option<bool>> {
        self.current().truncate(vm, size)
    }

    fn can_lock(&self, vm: &mut Vm) -> Result<bool> {
        self.current().can_lock(vm)
    }

    fn lock(&self, vm: &mut Vm, operation: i64) -> Result<Locking> {
        self.current().lock(vm, operation)
    }

    fn descriptor(&self, vm: &mut Vm, cast: Cast) -> Result<Option<RawFd>> {
        self.spill(vm)?;
        self.current().descriptor(vm, cast)
    }

    fn own_description(&self) -> Option<Array> {
        Some(Array::new())
    }
}

/// Bytes that cannot be written.
pub(crate) struct Constant {
    memory: Memory,
    /// The media type and parameters of a `data:` URL. `php://input` has none.
    description: Option<Array>,
}

impl Constant {
    pub fn input(body: Str) -> Self {
        Self { memory: Memory::read_only(body), description: None }
    }

    pub fn data(bytes: Str, description: Array) -> Self {
        Self { memory: Memory::read_only(bytes), description: Some(description) }
    }
}

impl Backend for Constant {
    fn kind(&self) -> &'static str {
        if self.description.is_some() { "RFC2397" } else { "Input" }
    }

    fn read(&self, _: &mut Vm, buffer: &mut Vec<u8>, wanted: usize) -> Result<Progress> {
        let count = self.memory.copy_to(buffer, wanted);
        Ok(Progress::ended_if(if self.description.is_some() { count < wanted } else { count == 0 }))
    }

    fn wants_read_ahead(&self) -> bool {
        false
    }

    fn is_read_greedily(&self) -> bool {
        self.description.is_some()
    }

    fn is_seekable(&self) -> bool {
        true
    }

    fn seek(&self, vm: &mut Vm, target: SeekFrom) -> Result<Sought> {
        self.memory.seek(vm, target)
    }

    fn status(&self, _: &mut Vm) -> Result<Option<Status>> {
        Ok(self.description.as_ref().map(|_| Status::of_memory(self.memory.size(), true)))
    }

    fn own_description(&self) -> Option<Array> {
        self.description.clone()
    }
}
