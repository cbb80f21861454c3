//! What can be behind a stream.
//!
//! Any method that takes the VM may run PHP, which may use or close the same stream. So a backend is shared, and
//! holds no borrow across such a call. It reports its own failures.

pub(crate) mod descriptor;
pub(super) mod listing;
pub(super) mod memory;
pub(super) mod user;

use std::any::Any;
use std::io::SeekFrom;
use std::os::fd::RawFd;

use jitlab_vm::{Array, Result, Str, Value, Vm};

use super::status::Status;
use crate::running::notice;

/// How a read went.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Progress {
    /// More may follow, even if nothing came this time.
    Open,
    Ended,
    Failed,
    /// It counts as the end too, so that a loop that waits for the end stops.
    FailedForGood,
}

impl Progress {
    pub fn ended_if(has_ended: bool) -> Self {
        if has_ended { Self::Ended } else { Self::Open }
    }

    pub fn is_failure(self) -> bool {
        matches!(self, Self::Failed | Self::FailedForGood)
    }
}

pub(crate) enum Sought {
    At(i64),
    Refused,
    /// It was refused, and the position is now unknown.
    Lost,
}

/// What the functions `stream_set_*` ask for. A size of zero means no buffer.
#[derive(Clone, Copy)]
pub(crate) enum Setting {
    Blocking(bool),
    ReadBuffer(i64),
    WriteBuffer(i64),
    Timeout { seconds: i64, microseconds: i64 },
}

/// What a descriptor is wanted for. The numbers are PHP's.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Cast {
    Plain = 0,
    Select = 3,
}

pub(crate) enum Locking {
    Done,
    WouldBlock,
    Failed,
}

/// The operations of `flock`.
pub(crate) mod lock {
    pub const SHARED: i64 = 1;
    pub const EXCLUSIVE: i64 = 2;
    pub const RELEASE: i64 = 3;
    pub const NOT_BLOCKING: i64 = 4;
}

pub(crate) trait Backend: Any {
    /// The `stream_type` of `stream_get_meta_data`.
    fn kind(&self) -> &'static str;

    /// Appends at most `wanted` bytes.
    fn read(&self, _vm: &mut Vm, _buffer: &mut Vec<u8>, _wanted: usize) -> Result<Progress> {
        Ok(Progress::Failed)
    }

    /// Whether the stream reads a chunk at a time, and keeps what has not been asked for yet.
    fn wants_read_ahead(&self) -> bool {
        true
    }

    /// Whether `fread` goes on until it has its length, because reading never waits.
    fn is_read_greedily(&self) -> bool {
        false
    }

    /// Is asked by `feof` when no read has met the end.
    fn has_ended(&self, _vm: &mut Vm) -> Result<bool> {
        Ok(false)
    }

    /// Gives how much it took, or nothing for a failure.
    fn write(&self, vm: &mut Vm, _data: &[u8]) -> Result<Option<usize>> {
        notice(vm, "Stream is not writable").map(|()| None)
    }

    /// Whether it must be given no more than a chunk at a time.
    fn is_written_in_chunks(&self) -> bool {
        false
    }

    fn flush(&self, _vm: &mut Vm) -> Result<bool> {
        Ok(true)
    }

    /// What is left to do before it is dropped. This is called only if the resource needs closing or is closed by hand.
    fn close(&self, _vm: &mut Vm) -> Result<()> {
        Ok(())
    }

    fn is_seekable(&self) -> bool {
        false
    }

    /// A position from the start is negative when seen as an `i64` if the program has asked for that.
    fn seek(&self, _vm: &mut Vm, _target: SeekFrom) -> Result<Sought> {
        Ok(Sought::Refused)
    }

    fn status(&self, _vm: &mut Vm) -> Result<Option<Status>> {
        Ok(None)
    }

    /// Gives nothing if it cannot be truncated at all.
    fn truncate(&self, _vm: &mut Vm, _size: u64) -> Result<Option<bool>> {
        Ok(None)
    }

    fn can_lock(&self, _vm: &mut Vm) -> Result<bool> {
        Ok(false)
    }

    fn lock(&self, _vm: &mut Vm, _operation: i64) -> Result<Locking> {
        Ok(Locking::Failed)
    }

    /// Gives nothing for a setting that it does not know.
    fn configure(&self, _vm: &mut Vm, _setting: Setting) -> Result<Option<bool>> {
        Ok(None)
    }

    /// It may be closed by the next PHP that runs.
    fn descriptor(&self, _vm: &mut Vm, _cast: Cast) -> Result<Option<RawFd>> {
        Ok(None)
    }

    fn is_blocking(&self) -> bool {
        true
    }

    /// What `stream_get_meta_data` begins with, if that is not the usual state.
    fn own_description(&self) -> Option<Array> {
        None
    }

    fn wrapper_data(&self) -> Option<Value> {
        None
    }

    fn is_listing(&self) -> bool {
        false
    }

    fn next_entry(&self, _vm: &mut Vm) -> Result<Option<Str>> {
        Ok(None)
    }
}

/// What is left of a stream that has been closed, for the operations that were under way.
pub(super) struct Closed;

impl Backend for Closed {
    fn kind(&self) -> &'static str {
        "closed"
    }
}

/// `php://output`, which writes where `echo` does.
pub(super) struct Echo;

impl Backend for Echo {
    fn kind(&self) -> &'static str {
        "Output"
    }

    fn read(&self, _: &mut Vm, _: &mut Vec<u8>, _: usize) -> Result<Progress> {
        Ok(Progress::FailedForGood)
    }

    fn write(&self, vm: &mut Vm, data: &[u8]) -> Result<Option<usize>> {
        vm.request.output.write(data);
        Ok(Some(data.len()))
    }
}
