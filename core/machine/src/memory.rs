//! Executable memory that is never writable and executable at once.
//!
//! It is one anonymous mapping, flipped with `mprotect`: a dual mapping runs stale code under Valgrind.

use crate::{Code, CompileError};

const PAGE: usize = 4096;
/// How much is made writable at a time. Only that counts against a limit on the process's data.
const STEP: usize = 1 << 20;

pub struct CodeMemory {
    base: *mut u8,
    capacity: usize,
    used: usize,
    /// Everything below this offset is executable, and the rest up to `opened` is writable.
    sealed: usize,
    opened: usize,
}

impl CodeMemory {
    pub const FUNCTION_ALIGNMENT: usize = 32;

    pub fn new(capacity: usize) -> std::io::Result<Self> {
        let capacity = capacity.next_multiple_of(PAGE);
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
        let hint = std::ptr::without_provenance_mut(address_near_helpers(capacity));
        // SAFETY: a fresh anonymous mapping aliases nothing, since the kernel ignores a hint that is taken.
        let base = unsafe { libc::mmap(hint, capacity.max(PAGE), libc::PROT_NONE, flags, -1, 0) };
        if base == libc::MAP_FAILED {
            return Err(std::io::Error::last_os_error());
        }
        Ok(Self { base: base.cast(), capacity, used: 0, sealed: 0, opened: 0 })
    }

    /// Writable bytes. Code on the same page cannot run until [`Self::seal`].
    pub fn allocate(&mut self, size: usize, alignment: usize) -> Result<*mut u8, CompileError> {
        let start = self.used.next_multiple_of(alignment);
        if start.saturating_add(size) > self.capacity {
            return Err(CompileError::MemoryFull);
        }
        if start + size > self.opened {
            let end = (start + size).next_multiple_of(STEP).min(self.capacity);
            // SAFETY: the range is whole pages of our own mapping, which hold nothing yet.
            let status = unsafe {
                libc::mprotect(self.base.add(self.opened).cast(), end - self.opened, libc::PROT_READ | libc::PROT_WRITE)
            };
            self.opened = if status == 0 { end } else { return Err(CompileError::MemoryFull) };
        }
        let page = start / PAGE * PAGE;
        if page < self.sealed {
            self.protect(page..self.sealed, libc::PROT_WRITE);
            self.sealed = page;
        }
        self.used = start + size;
        Ok(self.base.wrapping_add(start))
    }

    /// Makes everything allocated so far executable.
    pub fn seal(&mut self) {
        let end = self.used.next_multiple_of(PAGE);
        if self.sealed < end {
            self.protect(self.sealed..end, libc::PROT_EXEC);
            self.sealed = end;
        }
    }

    /// The address at which the next [`Self::install`] puts its code.
    pub fn next_address(&self) -> usize {
        self.base as usize + self.used.next_multiple_of(Self::FUNCTION_ALIGNMENT)
    }

    /// Copies in a finished function that starts at its first byte.
    pub fn install(&mut self, bytes: &[u8]) -> Result<Code, CompileError> {
        let entry = self.allocate(bytes.len(), Self::FUNCTION_ALIGNMENT)?;
        // SAFETY: `allocate` gave this many writable bytes that nothing else refers to.
        unsafe { entry.copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) };
        self.seal();
        Ok(Code { entry, size: bytes.len() })
    }

    /// Whether a 32-bit displacement leads to `address` from anywhere in this memory.
    pub fn reaches(&self, address: u64) -> bool {
        let ends = [self.base as u64, self.base as u64 + self.capacity as u64];
        ends.iter().all(|end| end.abs_diff(address) <= i32::MAX as u64)
    }

    /// The bytes from `address`, which is in this memory, to the end of all that has been allocated.
    pub fn bytes_from(&self, address: *const u8) -> &[u8] {
        // SAFETY: the used part of the mapping is readable, and is written only while the memory is borrowed to do so.
        let used = unsafe { std::slice::from_raw_parts(self.base, self.used) };
        &used[address as usize - self.base as usize..]
    }

    pub fn used(&self) -> usize {
        self.used
    }

    fn protect(&mut self, range: std::ops::Range<usize>, access: libc::c_int) {
        // SAFETY: the range is whole pages of our own mapping.
        let status =
            unsafe { libc::mprotect(self.base.add(range.start).cast(), range.len(), libc::PROT_READ | access) };
        assert_eq!(status, 0, "mprotect of code memory failed: {}", std::io::Error::last_os_error());
    }
}

/// A place beside this executable, from which generated code reaches the helpers in it with direct calls.
fn address_near_helpers(capacity: usize) -> usize {
    const ROOM_FOR_EXECUTABLE: usize = 512 << 20;
    let here = address_near_helpers as *const () as usize / PAGE * PAGE;
    // The C heap grows above the executable, so below is better. Valgrind loads it too low for that.
    here.checked_sub(ROOM_FOR_EXECUTABLE.saturating_add(capacity)).unwrap_or(here + ROOM_FOR_EXECUTABLE)
}

impl Drop for CodeMemory {
    fn drop(&mut self) {
        // SAFETY: the mapping is ours, and its owner outlives every use of the code in it.
        unsafe { libc::munmap(self.base.cast(), self.capacity.max(PAGE)) };
    }
}
