//! Executable memory that is never writable and executable at once.
//!
//! It is one anonymous mapping, flipped with `mprotect`: a dual mapping runs stale code under Valgrind.

use crate::{Code, CompileError};

const PAGE: usize = 4096;
const FUNCTION_ALIGNMENT: usize = 32;

pub struct CodeMemory {
    base: *mut u8,
    capacity: usize,
    used: usize,
    /// Everything below this offset is executable, and everything above it writable.
    sealed: usize,
}

impl CodeMemory {
    pub fn new(capacity: usize) -> std::io::Result<Self> {
        let capacity = capacity.next_multiple_of(PAGE);
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
        // SAFETY: a fresh anonymous mapping aliases nothing.
        let base =
            unsafe { libc::mmap(std::ptr::null_mut(), capacity, libc::PROT_READ | libc::PROT_WRITE, flags, -1, 0) };
        if base == libc::MAP_FAILED {
            return Err(std::io::Error::last_os_error());
        }
        Ok(Self { base: base.cast(), capacity, used: 0, sealed: 0 })
    }

    /// Writable bytes. Code on the same page cannot run until [`Self::seal`].
    pub fn allocate(&mut self, size: usize, alignment: usize) -> Result<*mut u8, CompileError> {
        let start = self.used.next_multiple_of(alignment);
        if start.saturating_add(size) > self.capacity {
            return Err(CompileError::MemoryFull);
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
        self.protect(self.sealed..end, libc::PROT_EXEC);
        self.sealed = end;
    }

    /// The address at which the next [`Self::install`] puts its code.
    pub fn next_address(&self) -> usize {
        self.base as usize + self.used.next_multiple_of(FUNCTION_ALIGNMENT)
    }

    /// Copies in a finished function that starts at its first byte.
    pub fn install(&mut self, bytes: &[u8]) -> Result<Code, CompileError> {
        let entry = self.allocate(bytes.len(), FUNCTION_ALIGNMENT)?;
        // SAFETY: `allocate` gave this many writable bytes that nothing else refers to.
        unsafe { entry.copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) };
        self.seal();
        Ok(Code { entry, size: bytes.len() })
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

impl Drop for CodeMemory {
    fn drop(&mut self) {
        // SAFETY: the mapping is ours, and its owner outlives every use of the code in it.
        unsafe { libc::munmap(self.base.cast(), self.capacity) };
    }
}
