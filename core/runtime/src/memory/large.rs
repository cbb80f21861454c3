//! Blocks that are too large for a size class. They come from the system, and are listed so that all can go at once.

use std::cell::Cell;
use std::ptr::null_mut;

/// It stands before each block.
#[repr(C, align(16))]
struct Links {
    previous: *mut Links,
    next: *mut Links,
}

pub(super) struct LargeBlocks {
    first: Cell<*mut Links>,
}

impl LargeBlocks {
    pub const fn new() -> Self {
        Self { first: Cell::new(null_mut()) }
    }

    /// Gives null, and leaves the block as it was, if the system has no more.
    ///
    /// # Safety
    /// `block` is null, which asks for a fresh one, or it came from here.
    pub unsafe fn resize(&self, block: *mut u8, size: usize) -> *mut u8 {
        let Some(total) = size.checked_add(size_of::<Links>()) else { return null_mut() };
        // SAFETY: a block's links are just before it, and start what `realloc` gave.
        unsafe {
            let old = if block.is_null() { null_mut() } else { self.unlink(block) };
            let resized = libc::realloc(old.cast(), total).cast::<Links>();
            if !resized.is_null() {
                prefer_huge_pages(resized.addr(), total);
                return self.link(resized);
            }
            if !old.is_null() {
                self.link(old);
            }
            null_mut()
        }
    }

    /// # Safety
    /// `block` came from here, and is not used again.
    #[inline(never)]
    pub unsafe fn free(&self, block: *mut u8) {
        // SAFETY: as in `resize`.
        unsafe { libc::free(self.unlink(block).cast()) };
    }

    /// # Safety
    /// No block is used again.
    pub unsafe fn free_all(&self) {
        while !self.first.get().is_null() {
            // SAFETY: a listed block follows its links.
            unsafe { self.free(self.first.get().add(1).cast()) };
        }
    }

    /// Gives the block that follows the links.
    unsafe fn link(&self, links: *mut Links) -> *mut u8 {
        let next = self.first.replace(links);
        // SAFETY: the caller passes room for the links, and each listed block is alive.
        unsafe {
            links.write(Links { previous: null_mut(), next });
            if !next.is_null() {
                (*next).previous = links;
            }
            links.add(1).cast()
        }
    }

    unsafe fn unlink(&self, block: *mut u8) -> *mut Links {
        // SAFETY: the caller passes a listed block, and its neighbours are alive.
        unsafe {
            let links = block.cast::<Links>().sub(1);
            let Links { previous, next } = links.read();
            if previous.is_null() {
                self.first.set(next);
            } else {
                (*previous).next = next;
            }
            if !next.is_null() {
                (*next).previous = previous;
            }
            links
        }
    }
}

/// A block of several huge pages is then filled with few faults, and walked with few misses of the TLB.
fn prefer_huge_pages(address: usize, size: usize) {
    const LEAST_SIZE: usize = 4 << 20;
    if size >= LEAST_SIZE {
        // SAFETY: the pages are mapped, and the advice changes no byte. The kernel is free to decline.
        unsafe {
            let start = address - address % libc::sysconf(libc::_SC_PAGESIZE) as usize;
            let end = address + libc::malloc_usable_size(address as *mut _);
            libc::madvise(start as *mut _, end - start, libc::MADV_HUGEPAGE);
        }
    }
}
