//! A stream over a file descriptor: a file, a pipe, a terminal or one of the standard streams.

use std::cell::{Cell, OnceCell};
use std::io::{self, SeekFrom};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd, RawFd};
use std::process::Child;

use jitlab_vm::{Resource, Result, Vm};
use rustix::fs::{self, FlockOperation, OFlags};
use rustix::io::{Errno, retry_on_intr};
use tempfile::TempPath;

use super::{Backend, Cast, Locking, Progress, Setting, Sought, lock};
use crate::file::reason;
use crate::file::status::{Status, forget_status};
use crate::file::stream::Stream;
use crate::running::notice;

pub(crate) enum Source {
    /// It was opened by its path.
    File(OwnedFd),
    /// Reading it may wait.
    Pipe(OwnedFd),
    Stdin,
    Stdout,
    Stderr,
}

pub(crate) struct Descriptor {
    source: Source,
    is_seekable: OnceCell<bool>,
    /// Deletes the file.
    _temporary: Option<TempPath>,
    /// The other end of `popen`'s pipe. It comes after `source`, so that the pipe is closed before the wait.
    command: AwaitedChild,
}

/// Is waited for when it is dropped.
struct AwaitedChild(Cell<Option<Child>>);

impl Drop for AwaitedChild {
    fn drop(&mut self) {
        if let Some(child) = self.0.get_mut() {
            child.wait().ok();
        }
    }
}

impl Descriptor {
    pub fn new(source: Source) -> Self {
        Self { source, is_seekable: OnceCell::new(), _temporary: None, command: AwaitedChild(Cell::new(None)) }
    }

    pub fn temporary(file: OwnedFd, path: TempPath) -> Self {
        Self { _temporary: Some(path), ..Self::new(Source::File(file)) }
    }

    pub fn of_command(pipe: OwnedFd, child: Child) -> Self {
        Self { command: AwaitedChild(Cell::new(Some(child))), ..Self::new(Source::Pipe(pipe)) }
    }

    pub fn take_command(&self) -> Option<Child> {
        self.command.0.take()
    }

    /// Negative if it has none.
    pub fn position(&self) -> i64 {
        fs::tell(self).map_or(-1, |position| position as i64)
    }

    /// A stream that goes on from wherever the descriptor is.
    pub fn into_stream(self, vm: &mut Vm, mode: &[u8]) -> Resource {
        let position = self.position();
        let resource = Stream::create(vm, self, mode);
        Stream::opened(&resource).set_position(position);
        resource
    }

    fn note_use(&self, vm: &mut Vm) {
        if matches!(self.source, Source::File(_)) {
            forget_status(vm);
        }
    }
}

impl AsFd for Descriptor {
    fn as_fd(&self) -> BorrowedFd<'_> {
        match &self.source {
            Source::File(file) | Source::Pipe(file) => file.as_fd(),
            Source::Stdin => rustix::stdio::stdin(),
            Source::Stdout => rustix::stdio::stdout(),
            Source::Stderr => rustix::stdio::stderr(),
        }
    }
}

/// A copy of a descriptor that is known only by its number, and may not be open.
pub(crate) fn duplicate(number: RawFd, lowest: RawFd) -> io::Result<OwnedFd> {
    use std::os::fd::FromRawFd;
    // SAFETY: the call takes any numbers, and touches no memory.
    let copy = unsafe { libc::fcntl(number, libc::F_DUPFD_CLOEXEC, lowest) };
    if copy < 0 {
        return Err(io::Error::last_os_error());
    }
    // SAFETY: the descriptor is new, so nothing else owns it.
    Ok(unsafe { OwnedFd::from_raw_fd(copy) })
}

#[cold]
fn report(vm: &mut Vm, action: &str, size: usize, error: Errno) -> Result<()> {
    let number = error.raw_os_error();
    notice(vm, format_args!("{action} of {size} bytes failed with errno={number} {}", reason(&error.into())))
}

impl Backend for Descriptor {
    fn kind(&self) -> &'static str {
        "STDIO"
    }

    fn read(&self, vm: &mut Vm, buffer: &mut Vec<u8>, wanted: usize) -> Result<Progress> {
        self.note_use(vm);
        if !matches!(self.source, Source::File(_)) {
            // A prompt must show before its answer is awaited.
            vm.request.output.flush();
        }
        buffer.reserve(wanted);
        let space = &mut buffer.spare_capacity_mut()[..wanted];
        match retry_on_intr(|| rustix::io::read(self, &mut *space).map(|(filled, _)| filled.len())) {
            Ok(count) => {
                // SAFETY: the read has filled so many bytes after the old length.
                unsafe { buffer.set_len(buffer.len() + count) };
                Ok(Progress::ended_if(count == 0))
            }
            Err(Errno::AGAIN) => Ok(Progress::Open),
            Err(error) => {
                report(vm, "Read", wanted, error)?;
                Ok(if error == Errno::BADF { Progress::Failed } else { Progress::FailedForGood })
            }
        }
    }

    fn is_read_greedily(&self) -> bool {
        matches!(self.source, Source::File(_))
    }

    fn write(&self, vm: &mut Vm, data: &[u8]) -> Result<Option<usize>> {
        if matches!(self.source, Source::Stdout) {
            vm.request.output.write_past_buffers(data);
            return Ok(Some(data.len()));
        }
        self.note_use(vm);
        // This may be our own standard output under another name, or lead to a process that shares it.
        vm.request.output.flush();
        match retry_on_intr(|| rustix::io::write(self, data)) {
            Ok(count) => Ok(Some(count)),
            Err(Errno::AGAIN) => Ok(Some(0)),
            Err(error) => report(vm, "Write", data.len(), error).map(|()| None),
        }
    }

    /// Only standard output holds writes back.
    fn flush(&self, vm: &mut Vm) -> Result<bool> {
        self.note_use(vm);
        if matches!(self.source, Source::Stdout) {
            vm.request.output.flush();
        }
        Ok(true)
    }

    fn is_seekable(&self) -> bool {
        *self.is_seekable.get_or_init(|| self.position() >= 0)
    }

    fn seek(&self, vm: &mut Vm, target: SeekFrom) -> Result<Sought> {
        if matches!(self.source, Source::Stdout) {
            vm.request.output.flush();
        }
        let target = match target {
            SeekFrom::Start(offset) => fs::SeekFrom::Start(offset),
            SeekFrom::Current(offset) => fs::SeekFrom::Current(offset),
            SeekFrom::End(offset) => fs::SeekFrom::End(offset),
        };
        Ok(fs::seek(self, target).map_or(Sought::Refused, |position| Sought::At(position as i64)))
    }

    fn status(&self, _: &mut Vm) -> Result<Option<Status>> {
        Ok(fs::fstat(self).ok().map(Status::from))
    }

    fn truncate(&self, vm: &mut Vm, size: u64) -> Result<Option<bool>> {
        self.note_use(vm);
        Ok(Some(fs::ftruncate(self, size).is_ok()))
    }

    fn can_lock(&self, _: &mut Vm) -> Result<bool> {
        Ok(true)
    }

    fn lock(&self, _: &mut Vm, operation: i64) -> Result<Locking> {
        let waits = operation & lock::NOT_BLOCKING == 0;
        let operation = match operation & !lock::NOT_BLOCKING {
            lock::SHARED if waits => FlockOperation::LockShared,
            lock::SHARED => FlockOperation::NonBlockingLockShared,
            lock::EXCLUSIVE if waits => FlockOperation::LockExclusive,
            lock::EXCLUSIVE => FlockOperation::NonBlockingLockExclusive,
            _ => FlockOperation::Unlock,
        };
        Ok(match fs::flock(self, operation) {
            Ok(()) => Locking::Done,
            Err(Errno::WOULDBLOCK) => Locking::WouldBlock,
            Err(_) => Locking::Failed,
        })
    }

    fn configure(&self, _: &mut Vm, setting: Setting) -> Result<Option<bool>> {
        let Setting::Blocking(blocks) = setting else { return Ok(None) };
        let outcome = fs::fcntl_getfl(self).and_then(|mut flags| {
            flags.set(OFlags::NONBLOCK, !blocks);
            fs::fcntl_setfl(self, flags)
        });
        Ok(Some(outcome.is_ok()))
    }

    fn descriptor(&self, _: &mut Vm, _: Cast) -> Result<Option<RawFd>> {
        Ok(Some(self.as_fd().as_raw_fd()))
    }

    fn is_blocking(&self) -> bool {
        fs::fcntl_getfl(self).is_ok_and(|flags| !flags.contains(OFlags::NONBLOCK))
    }
}
