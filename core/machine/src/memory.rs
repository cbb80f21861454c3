//! Executable memory that is never writable and executable at once.
//!
//! It is one anonymous mapping, flipped with `mprotect`: a dual mapping runs stale code under Valgrind.

use std::ops::Range;

use rustix::mm::{self, MapFlags, MprotectFlags, ProtFlags};
use rustix::param::page_size;

use crate::{Code, CompileError, Reach, Relocatable};

/// How much is made writable at a time, in whole pages. Only that counts against a limit on the process's data.
const STEP: usize = 1 << 20;
const HUGE_PAGE: usize = 2 << 20;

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
    /// No function is as large as this, which bounds the distances inside it.
    pub const FUNCTION_SIZE_LIMIT: usize = 1 << 27;

    pub fn new(capacity: usize) -> std::io::Result<Self> {
        let capacity = capacity.next_multiple_of(page_size());
        let flags = MapFlags::PRIVATE | MapFlags::NORESERVE;
        let hint = std::ptr::without_provenance_mut(address_near_helpers(capacity));
        // SAFETY: a fresh anonymous mapping aliases nothing, since the kernel ignores a hint that is taken.
        let base = unsafe { mm::mmap_anonymous(hint, capacity.max(page_size()), ProtFlags::empty(), flags)? };
        Ok(Self { base: base.cast(), capacity, used: 0, sealed: 0, opened: 0 })
    }

    /// Writable bytes. Code on the same page cannot run until [`Self::seal`].
    pub fn allocate(&mut self, size: usize, alignment: usize) -> Result<*mut u8, CompileError> {
        let start = self.used.next_multiple_of(alignment);
        if start.saturating_add(size) > self.capacity {
            return Err(CompileError::MemoryFull);
        }
        if size >= Self::FUNCTION_SIZE_LIMIT {
            return Err(CompileError::Backend(format!("the code would take {size} bytes, which is too many")));
        }
        if start + size > self.opened {
            let end = (start + size).next_multiple_of(STEP).min(self.capacity);
            self.protect(self.opened..end, MprotectFlags::WRITE).map_err(|_| CompileError::MemoryFull)?;
            self.opened = end;
        }
        let page = start_of_page(start);
        if page < self.sealed {
            self.protect(page..self.sealed, MprotectFlags::WRITE).expect("code memory can be made writable");
            self.sealed = page;
        }
        self.used = start + size;
        Ok(self.base.wrapping_add(start))
    }

    /// Frees all the code, none of which may run again.
    pub fn clear(&mut self) {
        let flags = MapFlags::PRIVATE | MapFlags::NORESERVE | MapFlags::FIXED;
        // SAFETY: the range is this mapping's own, and fresh pages take the place of its code.
        let fresh =
            unsafe { mm::mmap_anonymous(self.base.cast(), self.opened.max(page_size()), ProtFlags::empty(), flags) };
        fresh.expect("code memory can be mapped again");
        (self.used, self.sealed, self.opened) = (0, 0, 0);
    }

    /// Makes everything allocated so far executable.
    pub fn seal(&mut self) {
        let end = self.used.next_multiple_of(page_size());
        if self.sealed < end {
            self.protect(self.sealed..end, MprotectFlags::EXEC).expect("code memory can be made executable");
            self.collapse_finished_pages();
            self.sealed = end;
        }
    }

    /// A web request runs megabytes of code once each, and would miss the TLB all the way.
    fn collapse_finished_pages(&self) {
        let block_of = |offset: usize| (self.base as usize + offset) / HUGE_PAGE * HUGE_PAGE;
        let finished = block_of(self.sealed).max(self.base as usize)..block_of(self.used);
        if !finished.is_empty() {
            // SAFETY: the range is in our own mapping, and the advice changes no byte. The kernel is free to decline.
            unsafe { libc::madvise(finished.start as *mut _, finished.len(), libc::MADV_COLLAPSE) };
        }
    }

    /// The address at which the next [`Self::install`] puts its code.
    pub fn next_address(&self) -> usize {
        self.base as usize + self.used.next_multiple_of(Self::FUNCTION_ALIGNMENT)
    }

    /// Copies in a finished function, and makes it executable. Other code may be on the stack meanwhile.
    pub fn install(&mut self, code: Relocatable) -> Result<Code, CompileError> {
        let entry = self.allocate(code.bytes.len(), Self::FUNCTION_ALIGNMENT)?;
        let bytes = code.into_bytes_at(entry.addr());
        // SAFETY: that many bytes have just been allocated, and are writable.
        unsafe { entry.copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) };
        self.seal();
        Ok(Code { entry, size: bytes.len() })
    }

    pub fn reach(&self) -> Reach {
        Reach::from_all_of(self.base.addr(), self.capacity)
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

    /// Makes `pages` readable, and gives them `access` besides.
    fn protect(&mut self, pages: Range<usize>, access: MprotectFlags) -> rustix::io::Result<()> {
        // SAFETY: the range is whole pages of our own mapping.
        unsafe { mm::mprotect(self.base.add(pages.start).cast(), pages.len(), MprotectFlags::READ | access) }
    }
}

fn start_of_page(address: usize) -> usize {
    address - address % page_size()
}

/// A place beside this executable, from which generated code reaches the helpers in it with direct calls.
fn address_near_helpers(capacity: usize) -> usize {
    const ROOM_FOR_EXECUTABLE: usize = 512 << 20;
    let here = start_of_page(address_near_helpers as *const () as usize);
    // The C heap grows above the executable, so below is better. Valgrind may load it too low for that.
    here.checked_sub(ROOM_FOR_EXECUTABLE.saturating_add(capacity)).unwrap_or(here + ROOM_FOR_EXECUTABLE)
}

impl Drop for CodeMemory {
    fn drop(&mut self) {
        // SAFETY: the mapping is ours, and its owner outlives every use of the code in it.
        let _ = unsafe { mm::munmap(self.base.cast(), self.capacity.max(page_size())) };
    }
}
