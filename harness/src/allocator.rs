//! The binary's allocator: the system's, behind a free list for each size.
//!
//! Compilers make and drop many small tables. The fast allocators of other crates return memory on a timer, so their
//! instruction counts do not repeat.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::ptr::null_mut;
use std::sync::atomic::{AtomicUsize, Ordering};

const SMALLEST: usize = 16;
const LARGEST: usize = 32 << 10;
const HUGE_PAGE: usize = 2 << 20;
/// A list that holds this much gives further blocks back to the system. It bounds what a thread strands when it ends.
static LIST_BYTES: AtomicUsize = AtomicUsize::new(64 << 10);

pub struct BlockCache;

struct FreeList {
    first: Cell<*mut u8>,
    bytes: Cell<usize>,
}

thread_local! {
    static LISTS: [FreeList; list_number(LARGEST) + 1] =
        const { [const { FreeList { first: Cell::new(null_mut()), bytes: Cell::new(0) } }; _] };
}

/// Blocks come in four sizes between one power of two and the next. This is the logarithm of the step between them.
const fn step_bits(size: usize) -> u32 {
    ((size - 1) | (4 * SMALLEST)).ilog2() - 2
}

const fn list_number(size: usize) -> usize {
    4 * step_bits(size) as usize + ((size - 1) >> step_bits(size))
}

/// For each multiple of the smallest size, the number of its list and the size of that list's blocks. Some processors
/// are slow to take a logarithm.
static CLASSES: [(u16, u16); LARGEST / SMALLEST] = {
    let (mut classes, mut index) = ([(0, 0); _], 0);
    while index < classes.len() {
        let size = (index + 1) * SMALLEST;
        classes[index] = (list_number(size) as u16, size.next_multiple_of(1 << step_bits(size)) as u16);
        index += 1;
    }
    classes
};

/// The block that serves a request, unless that goes straight to the system.
#[inline(always)]
fn block_for(request: Layout) -> Option<Layout> {
    let &(_, size) = CLASSES.get((request.size() - 1) / SMALLEST).filter(|_| request.align() <= SMALLEST)?;
    Layout::from_size_align(size.into(), SMALLEST).ok()
}

#[inline(always)]
fn with_list<R>(request: Layout, work: impl FnOnce(&FreeList) -> R) -> R {
    LISTS.with(|lists| work(&lists[usize::from(CLASSES[(request.size() - 1) / SMALLEST].0)]))
}

/// By default the system's allocator gives large blocks back at once, and each use of them then faults its pages in.
pub fn keep_freed_pages() {
    // SAFETY: these only set thresholds.
    unsafe {
        libc::mallopt(libc::M_MMAP_THRESHOLD, 4 << 20);
        libc::mallopt(libc::M_TRIM_THRESHOLD, 32 << 20);
    }
}

/// Asks for huge pages under what the system's allocator holds so far. A request walks tens of megabytes of compiled
/// code and classes, and would miss the TLB all the way.
pub(crate) fn use_huge_pages() {
    // SAFETY: the range is the C heap, and the advice changes no byte. The kernel is free to decline.
    unsafe {
        let (end, size) = (libc::sbrk(0).addr(), libc::mallinfo2().arena);
        let start = end.saturating_sub(size).next_multiple_of(HUGE_PAGE);
        libc::madvise(start as *mut _, end.saturating_sub(start), libc::MADV_COLLAPSE);
    }
}

/// From now on a freed block goes straight back to the system, where Memcheck sees it.
pub(crate) fn keep_no_blocks() {
    LIST_BYTES.store(0, Ordering::Relaxed);
}

/// Rust would abort, with a signal.
#[inline(always)]
fn or_exit(address: *mut u8) -> *mut u8 {
    const LAST_WORDS: &[u8] = b"error: out of memory: the system, or a limit such as `ulimit -d`, allows no more\n";
    if address.is_null() {
        // SAFETY: the message is that long, and neither call allocates.
        unsafe {
            libc::write(libc::STDERR_FILENO, LAST_WORDS.as_ptr().cast(), LAST_WORDS.len());
            libc::_exit(255);
        }
    }
    address
}

// SAFETY: every block comes from the system with the layout of `block_for`, or else with the caller's, and goes back
// with the same one. A block is on a list only while it is free.
unsafe impl GlobalAlloc for BlockCache {
    unsafe fn alloc(&self, request: Layout) -> *mut u8 {
        // SAFETY: neither size is zero, and a free block's first word is the next free block.
        unsafe {
            let Some(block) = block_for(request) else { return or_exit(System.alloc(request)) };
            with_list(request, |list| {
                let first = list.first.get();
                if first.is_null() {
                    return or_exit(System.alloc(block));
                }
                list.first.set(first.cast::<*mut u8>().read());
                list.bytes.update(|bytes| bytes - block.size());
                first
            })
        }
    }

    unsafe fn dealloc(&self, address: *mut u8, request: Layout) {
        // SAFETY: the block is ours again, and holds at least a pointer.
        unsafe {
            let Some(block) = block_for(request) else { return System.dealloc(address, request) };
            with_list(request, |list| {
                if list.bytes.get() >= LIST_BYTES.load(Ordering::Relaxed) {
                    return System.dealloc(address, block);
                }
                address.cast::<*mut u8>().write(list.first.replace(address));
                list.bytes.update(|bytes| bytes + block.size());
            });
        }
    }

    unsafe fn alloc_zeroed(&self, request: Layout) -> *mut u8 {
        // SAFETY: the size is not zero, and the block has that many bytes.
        unsafe {
            if block_for(request).is_none() {
                return or_exit(System.alloc_zeroed(request));
            }
            let address = self.alloc(request);
            address.write_bytes(0, request.size());
            address
        }
    }

    unsafe fn realloc(&self, address: *mut u8, old: Layout, size: usize) -> *mut u8 {
        // SAFETY: the caller vouches for the block and for the new size, and the two blocks are distinct.
        unsafe {
            let new = Layout::from_size_align_unchecked(size, old.align());
            match (block_for(old), block_for(new)) {
                (None, None) => or_exit(System.realloc(address, old, size)),
                (before, after) if before == after => address,
                _ => {
                    let moved = self.alloc(new);
                    moved.copy_from_nonoverlapping(address, old.size().min(size));
                    self.dealloc(address, old);
                    moved
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[global_allocator]
    static ALLOCATOR: BlockCache = BlockCache;

    #[test]
    fn a_vector_keeps_its_bytes_through_every_size() {
        let mut bytes = Vec::new();
        for count in 0..4 * LARGEST {
            bytes.push(count as u8);
        }
        while !bytes.is_empty() {
            bytes.truncate(bytes.len() / 3);
            bytes.shrink_to_fit();
            assert!(bytes.iter().enumerate().all(|(index, &byte)| byte == index as u8));
        }
    }

    #[test]
    fn each_list_holds_blocks_of_one_size_that_wastes_little() {
        let mut sizes = std::collections::HashMap::new();
        for size in 1..=LARGEST {
            let block = block_for(Layout::array::<u8>(size).unwrap()).unwrap().size();
            assert!((size..size + (size / 4).max(SMALLEST)).contains(&block), "{size} gets {block}");
            assert_eq!(*sizes.entry(list_number(block)).or_insert(block), block);
        }
    }

    #[test]
    fn a_reused_block_is_zeroed_on_request() {
        let dirty = std::hint::black_box(vec![0xff_u8; 100]);
        let address = dirty.as_ptr();
        drop(dirty);
        let clean = std::hint::black_box(vec![0_u8; 110]);
        assert_eq!((clean.as_ptr(), &clean[..]), (address, &[0; 110][..]));
    }
}
