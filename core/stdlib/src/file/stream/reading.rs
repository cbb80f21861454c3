//! Reads a stream through its buffer.
//!
//! `feof` is true once a read has met the end and the buffer is empty, and a script's own wrappers see each read. So
//! it shows how far each function reads ahead, and they all do so as in PHP.

use jitlab_runtime::memory::heap;
use jitlab_vm::{Result, Str, Vm};
use memchr::{memchr, memchr2, memmem};

use super::{DEFAULT_CHUNK_SIZE, Direction, Stream};
use crate::file::backends::Progress;
use crate::file::backends::descriptor::Descriptor;
use crate::file::filters::{Flush, Verdict};

const PAGE_SIZE: i64 = 4096;
/// Keeps the buffer small, however much a program asks for at once.
const LARGEST_READ: usize = 256 << 10;

/// What to read. Each has a limit in bytes.
#[derive(Clone, Copy)]
pub(crate) enum Amount<'a> {
    /// As `fread` does: a pipe gives only what has arrived.
    Available(usize),
    /// As `stream_get_contents` does.
    All(usize),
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

/// Bytes that have been read ahead.
#[derive(Default)]
pub(super) struct Buffer {
    bytes: Vec<u8>,
    /// The program has had those before this.
    start: usize,
}

impl Buffer {
    pub fn unread(&self) -> &[u8] {
        &self.bytes[self.start..]
    }

    pub fn clear(&mut self) {
        self.bytes.clear();
        self.start = 0;
    }

    /// Drops what has been read, and gives the vector to append to.
    fn compacted(&mut self) -> &mut Vec<u8> {
        self.bytes.drain(..self.start);
        self.start = 0;
        &mut self.bytes
    }
}

impl Stream<'_> {
    pub fn is_at_end(self, vm: &mut Vm) -> Result<bool> {
        if self.unread_length() > 0 {
            return Ok(false);
        }
        if !self.has_met_end.get() && self.backend().has_ended(vm)? {
            self.has_met_end.set(true);
        }
        Ok(self.has_met_end.get())
    }

    #[inline]
    pub fn unread_length(self) -> usize {
        self.buffer.borrow().unread().len()
    }

    /// Gives nothing for a failure, and when there is no line or record left.
    #[inline]
    pub fn read(self, vm: &mut Vm, amount: Amount) -> Result<Option<Str>> {
        match amount {
            Amount::Available(limit) if limit <= self.unread_length() => Ok(Some(self.take(limit))),
            Amount::Available(limit) => {
                let mut text = Str::empty();
                Ok(self.read_into(vm, limit, &mut text)?.map(|_| text))
            }
            Amount::All(limit) => self.read_all(vm, limit).map(Some),
            Amount::Line(limit) => self.read_line(vm, limit),
            Amount::Record(limit, ending) => self.read_record(vm, limit, ending),
        }
    }

    /// Hands on up to `limit` bytes a piece at a time, while `take` gives true. Tells whether no read has failed.
    pub fn pour(
        self,
        vm: &mut Vm,
        mut limit: usize,
        mut take: impl FnMut(&mut Vm, &[u8]) -> Result<bool>,
    ) -> Result<bool> {
        // PHP maps a file from the start of a page, and taking its last bytes in that way does not meet its end.
        let is_file = self.backend_as::<Descriptor>().is_some() && !self.is_filtered();
        let is_mapped = is_file && self.state.position.get() % PAGE_SIZE == 0;
        let had_met_end = self.has_met_end.get();
        let mut has_poured = false;
        while limit > 0 {
            let piece = self.read(vm, Amount::Available(limit.min(DEFAULT_CHUNK_SIZE)))?;
            let Some(piece) = piece else { return Ok(false) };
            if piece.is_empty() || !take(vm, &piece)? {
                break;
            }
            has_poured = true;
            limit -= piece.len();
        }
        if is_mapped && has_poured && self.backend().is_read_greedily() {
            self.has_met_end.set(had_met_end);
        }
        Ok(true)
    }

    /// One read from the backend.
    fn read_backend(self, vm: &mut Vm, bytes: &mut Vec<u8>, wanted: usize) -> Result<Progress> {
        if bytes.len() + wanted > LARGEST_READ {
            heap::require(bytes.len() + wanted);
        }
        let progress = self.backend().read(vm, bytes, wanted).inspect_err(|_| self.has_met_end.set(true))?;
        match progress {
            Progress::Ended | Progress::FailedForGood => self.has_met_end.set(true),
            Progress::Open if self.backend_as::<Descriptor>().is_some() => self.has_met_end.set(false),
            Progress::Open | Progress::Failed => {}
        }
        Ok(progress)
    }

    /// Adds to the buffer, for a reader that wants it to hold `wanted` bytes. Tells whether that went without failure.
    fn fill(self, vm: &mut Vm, wanted: usize, size_of_read: usize) -> Result<bool> {
        if !self.read_filters.borrow().is_empty() {
            return self.fill_through_filters(vm, wanted);
        }
        let mut buffer = self.buffer.take();
        let outcome = self.read_backend(vm, buffer.compacted(), size_of_read);
        self.buffer.replace(buffer);
        Ok(!outcome?.is_failure())
    }

    fn fill_through_filters(self, vm: &mut Vm, wanted: usize) -> Result<bool> {
        let chunk_size = self.chunk_size.get();
        let mut chunk = Vec::new();
        while !self.has_met_end.get() && self.unread_length() < wanted.min(chunk_size) {
            chunk.clear();
            if self.read_backend(vm, &mut chunk, chunk_size)?.is_failure() && self.unread_length() == 0 {
                return Ok(false);
            }
            let flush = match (self.has_met_end.get(), chunk.is_empty()) {
                (true, _) => Flush::Closing,
                (false, true) => Flush::Partial,
                (false, false) => Flush::None,
            };
            let passage = self.run_filters(vm, Direction::Read, 0, &chunk, flush)?;
            if passage.verdict == Verdict::Fatal {
                self.has_met_end.set(true);
                return Ok(false);
            }
            self.add_to_buffer(&passage.buckets);
            if chunk.is_empty() {
                break;
            }
        }
        Ok(true)
    }

    pub(super) fn add_to_buffer(self, buckets: &[Str]) {
        heap::require(self.unread_length());
        let mut buffer = self.buffer.borrow_mut();
        let bytes = buffer.compacted();
        buckets.iter().for_each(|bucket| bytes.extend_from_slice(bucket));
    }

    #[inline]
    pub(super) fn skip(self, length: usize) {
        self.buffer.borrow_mut().start += length;
        self.state.position.update(|position| position.wrapping_add(length as i64));
    }

    #[inline]
    fn take(self, length: usize) -> Str {
        let text = self.buffer.borrow().unread()[..length].into();
        self.skip(length);
        text
    }

    /// Moves up to `limit` bytes from the buffer, and gives their number.
    fn take_into(self, limit: usize, text: &mut Str) -> usize {
        let length = self.unread_length().min(limit);
        if text.is_empty() && text.ref_count() != 1 {
            *text = self.take(length);
        } else {
            text.push_bytes(&self.buffer.borrow().unread()[..length]);
            self.skip(length);
        }
        length
    }

    /// As `fread`. It gives how much it has appended, or nothing if it has failed at once.
    fn read_into(self, vm: &mut Vm, limit: usize, text: &mut Str) -> Result<Option<usize>> {
        let mut count = self.take_into(limit, text);
        while count < limit {
            let missing = limit - count;
            let chunk_size = self.chunk_size.get();
            let size_of_read =
                if self.reads_ahead.get() && chunk_size > 1 { chunk_size } else { missing.min(LARGEST_READ) };
            if !self.fill(vm, missing, size_of_read)? {
                return Ok(Some(count).filter(|&count| count > 0));
            }
            let added = self.take_into(missing, text);
            count += added;
            if added == 0 || !self.backend().is_read_greedily() {
                break;
            }
        }
        Ok(Some(count))
    }

    fn read_all(self, vm: &mut Vm, limit: usize) -> Result<Str> {
        /// Below this limit PHP asks for the end before each read, and does not ask for the size.
        const SMALL: usize = 4 * DEFAULT_CHUNK_SIZE;
        if limit < SMALL {
            let mut text = Str::empty();
            while text.len() < limit && !self.is_at_end(vm)? {
                if self.read_into(vm, limit - text.len(), &mut text)?.unwrap_or(0) == 0 {
                    break;
                }
            }
            return Ok(text);
        }
        let size = self.backend().status(vm)?.map_or(0, |status| status.size());
        let expected = limit.min(size.saturating_sub(self.state.position.get()).max(0) as usize);
        // Only the system's own sizes can be trusted.
        let is_greedy = self.backend().is_read_greedily();
        let mut text = if is_greedy && expected > 0 { Str::with_capacity(expected) } else { Str::empty() };
        while text.len() < limit {
            let step = expected.saturating_sub(text.len()).saturating_add(DEFAULT_CHUNK_SIZE).min(limit - text.len());
            let count = self.read_into(vm, step, &mut text)?.unwrap_or(0);
            if count == 0 || (is_greedy && count < step) {
                break;
            }
        }
        Ok(text.shrunk())
    }

    fn read_line(self, vm: &mut Vm, limit: usize) -> Result<Option<Str>> {
        let mut line = Str::empty();
        loop {
            let end = self.end_of_line(limit - line.len());
            self.take_into(end.unwrap_or(limit - line.len()), &mut line);
            if end.is_some() || line.len() == limit || self.has_met_end.get() {
                break;
            }
            let chunk_size = self.chunk_size.get();
            if !self.fill(vm, limit - line.len(), chunk_size)? && self.is_filtered() {
                return Ok(None);
            }
            if self.unread_length() == 0 {
                break;
            }
        }
        Ok(Some(line).filter(|line| !line.is_empty()))
    }

    /// The length of the first line in the buffer, if its ending is within the limit.
    fn end_of_line(self, limit: usize) -> Option<usize> {
        let buffer = self.buffer.borrow();
        let unread = buffer.unread();
        if self.line_ending.get() == LineEnding::Undecided {
            self.line_ending.set(LineEnding::first_in(unread)?);
        }
        let ending = if self.line_ending.get() == LineEnding::Cr { b'\r' } else { b'\n' };
        memchr(ending, &unread[..unread.len().min(limit)]).map(|at| at + 1)
    }

    fn read_record(self, vm: &mut Vm, limit: usize, ending: &[u8]) -> Result<Option<Str>> {
        let mut searched = 0;
        loop {
            let length = self.unread_length().min(limit);
            let start = searched.min(length);
            let found = memmem::find(&self.buffer.borrow().unread()[start..length], ending);
            if let Some(at) = found.filter(|_| !ending.is_empty()) {
                let record = self.take(start + at);
                self.skip(ending.len());
                return Ok(Some(record));
            }
            if length == limit {
                return Ok(Some(self.take(limit)));
            }
            searched = length.saturating_sub(ending.len());
            let chunk_size = self.chunk_size.get();
            if !self.fill(vm, limit.min(length + chunk_size), chunk_size)? && self.is_filtered() {
                return Ok(None);
            }
            if self.unread_length() == length {
                // A stream that does not block may yet complete the record.
                let is_last = length > 0 && self.has_met_end.get();
                return Ok(is_last.then(|| self.take(length)));
            }
        }
    }
}
