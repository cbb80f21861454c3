//! Reads a stream through its buffer.
//!
//! `feof` is true once a read has met the end and the buffer is empty. So it shows how far each function reads ahead,
//! and they all do so as in PHP.

use std::io::{self, Read};

use jitlab_runtime::memory::heap;
use jitlab_vm::{Str, Vm};
use memchr::{memchr, memchr2, memmem};

use super::{BAD_DESCRIPTOR, Backing, MemoryKind, Stream};

const PAGE_SIZE: u64 = 4096;
/// Keeps the buffer small, however much a program asks for at once.
const LARGEST_READ: usize = 64 << 10;

/// What to read. Each has a limit in bytes.
#[derive(Clone, Copy)]
pub(crate) enum Amount<'a> {
    /// As `fread` does: standard input gives only what has arrived.
    Available(usize),
    /// As `stream_get_contents` does.
    All(usize),
    /// As `fpassthru` does: from the start of a page a file is mapped, and taking its last bytes does not meet its end.
    Mapped(usize),
    /// With its ending.
    Line(usize),
    /// Without its ending, which is skipped.
    Record(usize, &'a [u8]),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum LineEnding {
    /// With or without a carriage return before it.
    Lf,
    Cr,
    /// The first line decides.
    Undecided,
}

impl LineEnding {
    pub fn first_in(text: &[u8]) -> Option<Self> {
        match text[memchr2(b'\r', b'\n', text)?..] {
            [b'\n', ..] | [b'\r', b'\n', ..] => Some(Self::Lf),
            _ => Some(Self::Cr),
        }
    }
}

impl Stream {
    /// What the setting `auto_detect_line_endings` asks for.
    pub fn detect_line_ending(&mut self) {
        self.line_ending = LineEnding::Undecided;
    }

    pub fn is_at_end(&self) -> bool {
        self.has_met_end && self.unread().is_empty()
    }

    pub(super) fn unread(&self) -> &[u8] {
        &self.buffer[self.consumed..]
    }

    /// Gives nothing when there is no line or record left.
    pub fn read(&mut self, vm: &mut Vm, amount: Amount) -> io::Result<Option<Str>> {
        if matches!(self.backing, Backing::Stdin) {
            // A prompt must show before its answer is awaited.
            vm.request.output.flush();
        }
        match amount {
            Amount::Available(limit) => self.read_bytes(limit, !matches!(self.backing, Backing::Stdin)).map(Some),
            Amount::All(limit) => self.read_bytes(limit, true).map(Some),
            Amount::Mapped(limit) => {
                let is_mapped = self.file().is_some() && self.position.is_multiple_of(PAGE_SIZE);
                let had_met_end = self.has_met_end;
                let text = self.read_bytes(limit, true)?;
                if is_mapped && !text.is_empty() {
                    self.has_met_end = had_met_end;
                }
                Ok(Some(text))
            }
            Amount::Line(limit) => self.read_line(limit).map(|line| Some(line).filter(|line| !line.is_empty())),
            Amount::Record(limit, ending) => self.read_record(limit, ending),
        }
    }

    /// Adds up to `wanted` bytes to the buffer, with one read, and gives their number.
    fn fill(&mut self, wanted: usize) -> io::Result<usize> {
        self.buffer.drain(..self.consumed);
        self.consumed = 0;
        let start = self.buffer.len();
        let room = match &self.backing {
            Backing::Memory { bytes, .. } => {
                wanted.min(bytes.get_ref().len().saturating_sub(bytes.position() as usize))
            }
            _ => wanted,
        };
        heap::require(start + room);
        self.buffer.resize(start + room, 0);
        let space = &mut self.buffer[start..];
        let outcome = match &mut self.backing {
            Backing::File(file) | Backing::Spilled { file, .. } => file.read(space),
            Backing::Device(device) => device.read(space),
            Backing::Memory { bytes, .. } => bytes.read(space),
            Backing::Stdin => io::stdin().read(space),
            _ => Err(io::Error::from_raw_os_error(BAD_DESCRIPTOR)),
        };
        self.buffer.truncate(start + outcome.as_ref().unwrap_or(&0));
        // A loop that waits for the end of a folder, say, must not go on for ever.
        let count = outcome.inspect_err(|error| self.has_met_end |= error.raw_os_error() != Some(BAD_DESCRIPTOR))?;
        self.has_met_end = match self.backing {
            Backing::Memory { kind: MemoryKind::Temp { .. } | MemoryKind::Data, .. } | Backing::Spilled { .. } => {
                count < wanted
            }
            Backing::Device(_) => count < wanted,
            _ => count == 0,
        };
        Ok(count)
    }

    fn consume(&mut self, length: usize, text: &mut Str) {
        text.push_bytes(&self.unread()[..length]);
        self.skip(length);
    }

    fn skip(&mut self, length: usize) {
        self.consumed += length;
        self.position += length as u64;
    }

    fn read_bytes(&mut self, limit: usize, waits_for_all: bool) -> io::Result<Str> {
        let reads_ahead = !matches!(self.backing, Backing::Memory { .. } | Backing::Spilled { .. });
        let mut text = Str::empty();
        loop {
            self.consume(self.unread().len().min(limit - text.len()), &mut text);
            let missing = limit - text.len();
            if missing == 0 || (!waits_for_all && !text.is_empty()) {
                return Ok(text);
            }
            if self.fill(if reads_ahead { self.chunk_size } else { missing.min(LARGEST_READ) })? == 0 {
                return Ok(text);
            }
        }
    }

    fn read_line(&mut self, limit: usize) -> io::Result<Str> {
        let mut line = Str::empty();
        loop {
            let room = limit - line.len();
            let end = self.end_of_line();
            self.consume(end.unwrap_or(self.unread().len()).min(room), &mut line);
            if end.is_some() || line.len() == limit || self.fill(self.chunk_size)? == 0 {
                return Ok(line);
            }
        }
    }

    /// The length of the first line in the buffer, if its ending is there.
    fn end_of_line(&mut self) -> Option<usize> {
        if self.line_ending == LineEnding::Undecided {
            self.line_ending = LineEnding::first_in(self.unread())?;
        }
        let ending = if self.line_ending == LineEnding::Cr { b'\r' } else { b'\n' };
        memchr(ending, self.unread()).map(|at| at + 1)
    }

    fn read_record(&mut self, limit: usize, ending: &[u8]) -> io::Result<Option<Str>> {
        let mut record = Str::empty();
        let mut searched = 0;
        loop {
            let window = &self.unread()[..self.unread().len().min(limit)];
            if let Some(at) = memmem::find(&window[searched..], ending).filter(|_| !ending.is_empty()) {
                self.consume(searched + at, &mut record);
                self.skip(ending.len());
                return Ok(Some(record));
            }
            let length = window.len();
            searched = length.saturating_sub(ending.len());
            if length == limit || self.fill(self.chunk_size)? == 0 {
                self.consume(length, &mut record);
                return Ok(Some(record).filter(|record| !record.is_empty()));
            }
        }
    }
}
