//! Writes to a stream, and moves its position. Writes are not buffered.

use std::io::SeekFrom;

use jitlab_vm::{Result, Str, Vm};

use super::{Direction, Stream};
use crate::file::backends::Sought;
use crate::file::filters::{Flush, Verdict};
use crate::running::warn;

impl Stream<'_> {
    /// Gives how much was taken, or nothing for a failure.
    #[inline]
    pub fn write(self, vm: &mut Vm, data: &[u8]) -> Result<Option<usize>> {
        if data.is_empty() {
            return Ok(Some(0));
        }
        let written = if self.write_filters.borrow().is_empty() {
            self.write_to_backend(vm, data)?
        } else {
            self.write_through_filters(vm, data, Flush::None)?
        };
        if written != Some(0) {
            self.needs_flush.set(true);
        }
        Ok(written)
    }

    fn write_to_backend(self, vm: &mut Vm, data: &[u8]) -> Result<Option<usize>> {
        self.forget_read_ahead(vm)?;
        let backend = self.backend();
        let most = if backend.is_written_in_chunks() { self.chunk_size.get() } else { usize::MAX };
        let mut rest = data;
        while !rest.is_empty() {
            match backend.write(vm, &rest[..rest.len().min(most)])? {
                None if rest.len() == data.len() => return Ok(None),
                None | Some(0) => break,
                Some(count) => {
                    rest = &rest[count..];
                    self.state.position.update(|position| position.wrapping_add(count as i64));
                }
            }
        }
        Ok(Some(data.len() - rest.len()))
    }

    /// Tells whether no write has failed.
    pub(super) fn write_buckets(self, vm: &mut Vm, buckets: &[Str]) -> Result<bool> {
        let mut is_whole = true;
        for bucket in buckets {
            is_whole &= self.write_to_backend(vm, bucket)?.is_some();
        }
        Ok(is_whole)
    }

    fn write_through_filters(self, vm: &mut Vm, data: &[u8], flush: Flush) -> Result<Option<usize>> {
        let passage = self.run_filters(vm, Direction::Write, 0, data, flush)?;
        let is_written = passage.verdict != Verdict::Fatal && self.write_buckets(vm, &passage.buckets)?;
        Ok(is_written.then_some(passage.consumed))
    }

    pub fn flush(self, vm: &mut Vm, flush: Flush) -> Result<bool> {
        if !self.write_filters.borrow().is_empty() {
            self.write_through_filters(vm, b"", flush)?;
        }
        self.needs_flush.set(false);
        self.backend().flush(vm)
    }

    /// Moves the backend's own position back to where the program believes it is.
    #[inline]
    pub fn forget_read_ahead(self, vm: &mut Vm) -> Result<()> {
        if self.unread_length() > 0 && self.backend().is_seekable() {
            self.buffer.borrow_mut().clear();
            self.seek_backend(vm, SeekFrom::Start(self.state.position.get() as u64))?;
        }
        Ok(())
    }

    /// Passes the request on as it is, and tells whether it was granted.
    pub fn seek_backend(self, vm: &mut Vm, target: SeekFrom) -> Result<bool> {
        let (position, has_moved) = match self.backend().seek(vm, target)? {
            Sought::At(position) => (position, true),
            Sought::Lost => (-1, false),
            Sought::Refused => return Ok(false),
        };
        self.set_position(position);
        self.buffer.borrow_mut().clear();
        Ok(has_moved)
    }

    /// Tells whether it moved.
    pub fn seek(self, vm: &mut Vm, target: SeekFrom) -> Result<bool> {
        let has_moved = self.move_to(vm, target)?;
        if has_moved {
            self.has_met_end.set(false);
        }
        Ok(has_moved)
    }

    fn move_to(self, vm: &mut Vm, target: SeekFrom) -> Result<bool> {
        let position = self.state.position.get();
        let (distance, absolute) = match target {
            SeekFrom::Start(offset) => ((offset as i64).saturating_sub(position), target),
            SeekFrom::Current(offset) => (offset, SeekFrom::Start(position.saturating_add(offset) as u64)),
            SeekFrom::End(_) => (0, target),
        };
        if self.reads_ahead.get() && distance > 0 && distance as usize <= self.unread_length() {
            self.skip(distance as usize);
            return Ok(true);
        }
        let backend = self.backend();
        if backend.is_seekable() {
            if !self.write_filters.borrow().is_empty() {
                self.flush(vm, Flush::Partial)?;
            }
            let has_moved = self.seek_backend(vm, absolute)?;
            // A script's wrapper may only now have turned out to lack the method.
            if has_moved || backend.is_seekable() {
                return Ok(has_moved);
            }
        }
        if let SeekFrom::Current(distance @ 0..) = target {
            self.pour(vm, distance as usize, |_, _| Ok(true))?;
            return Ok(self.state.position.get().wrapping_sub(position) == distance);
        }
        warn(vm, "Stream does not support seeking").map(|()| false)
    }
}
