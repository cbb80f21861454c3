//! The size-class allocator, and the rest of a thread's heap state.
//!
//! It is our own so that it can enforce `memory_limit` and so that its instruction counts repeat exactly.

use std::alloc::{Layout, handle_alloc_error};
use std::arch::asm;
use std::cell::UnsafeCell;
use std::mem::ManuallyDrop;
use std::ptr::null_mut;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::Value;
use crate::object::ObjectTable;
use crate::value::reference::RefPool;
use crate::value::string::{SmallStrings, fresh_small_strings};

const GRAIN: usize = 16;
const LARGEST_CLASS: usize = 2048;
const CHUNK: usize = 256 * 1024;

/// What happens when the heap would pass its limit, given the limit and the request. The limit is `usize::MAX` if it
/// is the system that has no more.
pub type Exhausted = fn(usize, usize) -> !;

pub(crate) struct Heap {
    /// Set when the VM has work to do at the end of the current instruction.
    pub pending: bool,
    /// Larger blocks go back to the system. It is zero if all do.
    largest_listed: usize,
    free_lists: [*mut u8; LARGEST_CLASS / GRAIN + 1],
    chunk_next: *mut u8,
    chunk_left: usize,
    used: usize,
    /// Chunks and large blocks.
    reserved: usize,
    peak: usize,
    limit: usize,
    exhausted: Option<Exhausted>,
    /// How many more objects and references may come to life before the collector should run.
    pub collector_budget: isize,
    pub objects: ObjectTable,
    pub refs: RefPool,
    /// Counts that are still to be released, oldest first: see [`crate::memory::release`].
    pub release_queue: Vec<Value>,
    pub small_strings: SmallStrings,
}

thread_local! {
    // Never dropped, so that reaching it costs one address computation.
    static HEAP: UnsafeCell<ManuallyDrop<Heap>> = const {
        UnsafeCell::new(ManuallyDrop::new(Heap {
            pending: false,
            largest_listed: LARGEST_CLASS,
            free_lists: [null_mut(); LARGEST_CLASS / GRAIN + 1],
            chunk_next: null_mut(),
            chunk_left: 0,
            used: 0,
            reserved: 0,
            peak: 0,
            limit: usize::MAX,
            exhausted: None,
            collector_budget: crate::memory::collector::MINIMUM_BUDGET,
            objects: ObjectTable::new(),
            refs: RefPool::new(),
            release_queue: Vec::new(),
            small_strings: fresh_small_strings(),
        }))
    };
}

/// How far [`HEAP`] is from the thread pointer, which in an executable is the same for every thread.
///
/// A library crate reaches a thread-local through what the compiler takes for a call, and saves registers around it.
static HEAP_OFFSET: AtomicUsize = AtomicUsize::new(0);

#[used]
#[unsafe(link_section = ".init_array")]
static FIND_HEAP_BEFORE_MAIN: extern "C" fn() = {
    extern "C" fn find_heap() {
        let thread_pointer: usize;
        // SAFETY: by the x86-64 ABI, the word at `fs:0` is the thread pointer.
        unsafe { asm!("mov {}, qword ptr fs:[0]", out(reg) thread_pointer, options(nostack, preserves_flags)) };
        HEAP_OFFSET
            .store(HEAP.with(UnsafeCell::get).expose_provenance().wrapping_sub(thread_pointer), Ordering::Relaxed);
    }
    find_heap
};

#[inline(always)]
pub(crate) fn heap_pointer() -> *mut Heap {
    let heap;
    // SAFETY: neither word changes once a thread is running.
    unsafe {
        asm!(
            "mov {heap}, qword ptr [rip + {offset}]",
            "add {heap}, qword ptr fs:[0]",
            heap = out(reg) heap,
            offset = sym HEAP_OFFSET,
            options(pure, nomem, nostack),
        );
    }
    std::ptr::with_exposed_provenance_mut(heap)
}

/// Callers must not keep the reference across anything that allocates or releases.
#[inline(always)]
pub(crate) fn heap() -> &'static mut Heap {
    // SAFETY: the heap is this thread's alone and is never dropped, and callers use the reference briefly.
    unsafe { &mut *heap_pointer() }
}

#[inline(always)]
pub fn is_pending() -> bool {
    heap().pending
}

#[inline]
pub fn set_pending(pending: bool) {
    heap().pending = pending;
}

/// The address of the flag behind [`is_pending`], for generated code.
pub fn pending_flag() -> *const bool {
    &raw const heap().pending
}

pub fn set_limit(limit: usize, exhausted: Exhausted) {
    heap().limit = limit;
    heap().exhausted = Some(exhausted);
}

/// From now on each value is a block of the system's own, so that Memcheck sees its bounds and its lifetime.
pub fn use_system_blocks() {
    assert_eq!(heap().reserved, 0, "a block from a chunk would be given to the system");
    heap().largest_listed = 0;
}

#[inline(always)]
pub fn uses_system_blocks() -> bool {
    heap().largest_listed == 0
}

pub fn used_bytes() -> usize {
    heap().used
}

/// The most that the heap has taken from the system.
pub fn peak_bytes() -> usize {
    heap().peak
}

/// Refuses a size that could never fit, before anyone spends time or system memory on it.
pub fn require(size: usize) {
    if size > heap().limit.saturating_sub(heap().reserved) {
        exhausted(size);
    }
}

#[cold]
pub(crate) fn exhausted(size: usize) -> ! {
    match heap().exhausted {
        Some(report) => report(std::mem::replace(&mut heap().limit, usize::MAX), size),
        None => handle_alloc_error(Layout::new::<u8>()),
    }
}

/// How many bytes a request for `size` really gets.
#[inline]
pub(crate) fn usable_size(size: usize) -> usize {
    size.next_multiple_of(GRAIN)
}

#[inline(always)]
pub(crate) fn allocate(size: usize) -> *mut u8 {
    if size > LARGEST_CLASS {
        // SAFETY: a null block with no size is what `realloc` takes for a fresh allocation.
        return unsafe { resize_large(null_mut(), 0, size) };
    }
    let heap = heap();
    let class = size.div_ceil(GRAIN);
    heap.used += class * GRAIN;
    let block = heap.free_lists[class];
    if block.is_null() {
        return carve(class * GRAIN);
    }
    // SAFETY: a free block's first word is the next free block.
    heap.free_lists[class] = unsafe { block.cast::<*mut u8>().read() };
    block
}

/// # Safety
/// `block` came from this thread's [`allocate`] with this `size`, and is not used again.
#[inline(always)]
pub(crate) unsafe fn free(block: *mut u8, size: usize) {
    let heap = heap();
    if size > heap.largest_listed {
        heap.used -= size;
        heap.reserved -= size;
        // SAFETY: large blocks come from `realloc`.
        return unsafe { libc::free(block.cast()) };
    }
    let class = size.div_ceil(GRAIN);
    heap.used -= class * GRAIN;
    // SAFETY: each size up to `largest_listed` has a list. The block is ours again, and holds at least a pointer.
    unsafe { block.cast::<*mut u8>().write(std::mem::replace(heap.free_lists.get_unchecked_mut(class), block)) };
}

/// # Safety
/// As for [`free`], and `new_size` is larger than `size`.
pub(crate) unsafe fn grow(block: *mut u8, size: usize, new_size: usize) -> *mut u8 {
    // SAFETY: the caller vouches for the block, and the new one is larger and distinct.
    unsafe {
        if size > LARGEST_CLASS {
            return resize_large(block, size, new_size);
        }
        let larger = allocate(new_size);
        larger.copy_from_nonoverlapping(block, size);
        free(block, size);
        larger
    }
}

#[inline(never)]
fn carve(size: usize) -> *mut u8 {
    if uses_system_blocks() {
        heap().used -= size;
        // SAFETY: a null block asks for a fresh one.
        return unsafe { resize_large(null_mut(), 0, size) };
    }
    if heap().chunk_left < size {
        // SAFETY: a null block asks for a fresh one.
        heap().chunk_next = unsafe { resize_large(null_mut(), 0, CHUNK) };
        heap().chunk_left = CHUNK;
        heap().used -= CHUNK;
    }
    let heap = heap();
    let block = heap.chunk_next;
    heap.chunk_next = block.wrapping_add(size);
    heap.chunk_left -= size;
    block
}

/// # Safety
/// `block` is null and `size` is zero, or `block` came from here with that `size`. `new_size` is larger.
#[inline(never)]
unsafe fn resize_large(block: *mut u8, size: usize, new_size: usize) -> *mut u8 {
    require(new_size - size);
    // SAFETY: the caller passes null or a block from an earlier call.
    let resized = unsafe { libc::realloc(block.cast(), new_size) };
    if resized.is_null() {
        heap().limit = usize::MAX;
        exhausted(new_size);
    }
    let heap = heap();
    heap.used += new_size - size;
    heap.reserved += new_size - size;
    heap.peak = heap.peak.max(heap.reserved);
    resized.cast()
}

/// Counts a new object or reference towards the next collection.
#[inline(always)]
pub(crate) fn spend_collector_budget() {
    let heap = heap();
    heap.collector_budget -= 1;
    if heap.collector_budget < 0 {
        heap.pending = true;
    }
}
