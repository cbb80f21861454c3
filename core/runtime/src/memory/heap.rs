//! The request's heap: an allocator with size classes, and the rest of what values share.
//!
//! It is our own so that it can enforce `memory_limit`, be emptied at once, and repeat its instruction counts exactly.

use std::alloc::{Layout, handle_alloc_error};
use std::arch::asm;
use std::cell::{Cell, RefCell};
use std::mem::ManuallyDrop;
use std::ptr::null_mut;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use super::collector::MINIMUM_BUDGET;
use super::large::LargeBlocks;
use super::pages::{self, CHUNK, FreeLists, GRAIN, LARGEST_CLASS, Pages};
use super::release::ReleaseQueue;
use crate::array::Cursors;
use crate::object::table::ObjectTable;
use crate::object::weak::Watchers;
use crate::value::reference::{RefData, RefTables};
use crate::value::resource::Resources;
use crate::value::string::SmallStrings;

/// With fewer bytes than this on the free lists, a heap that has to grow does not look for empty pages.
const LEAST_WORTH_RECLAIMING: usize = 4 << 20;

/// Ends the request when the heap would pass its limit, given the limit and the size that was asked for. The limit is
/// `usize::MAX` if it is the system that has no more.
pub type Exhausted = fn(usize, usize) -> !;

#[repr(C)]
pub(crate) struct Heap {
    /// Set when the VM has work to do at the end of the current instruction. A signal handler may set it.
    pub pending: AtomicBool,
    /// Larger blocks go back to the system. It is zero if all do.
    largest_listed: Cell<usize>,
    used: Cell<usize>,
    /// How many more objects and references may come to life before the collector should run.
    pub collector_budget: Cell<isize>,
    pub release_queue: ReleaseQueue,
    pub objects: ObjectTable,
    free_lists: FreeLists,
    pages: RefCell<Pages>,
    large: LargeBlocks,
    /// The part of `used` that is not in pages.
    used_outside_pages: Cell<usize>,
    /// What counts against the limit: chunks, and all that is outside pages.
    reserved: Cell<usize>,
    peak: Cell<usize>,
    /// The peak since the program last reset it.
    recent_peak: Cell<usize>,
    limit: Cell<usize>,
    /// A heap that has to grow looks for empty pages first if the free lists hold more bytes than this.
    worth_reclaiming: Cell<usize>,
    exhausted: Cell<Option<Exhausted>>,
    can_abandon: Cell<bool>,
    pub refs: RefCell<RefTables>,
    pub cursors: RefCell<Cursors>,
    /// By the id of the object that they watch.
    pub watchers: RefCell<Vec<Watchers>>,
    pub resources: Resources,
    pub small_strings: SmallStrings,
}

thread_local! {
    // Never dropped, so that reaching it costs one address computation.
    static HEAP: ManuallyDrop<Heap> = const {
        ManuallyDrop::new(Heap {
            pending: AtomicBool::new(false),
            largest_listed: Cell::new(LARGEST_CLASS),
            used: Cell::new(0),
            collector_budget: Cell::new(MINIMUM_BUDGET),
            release_queue: ReleaseQueue::new(),
            objects: ObjectTable::new(),
            free_lists: [const { Cell::new(null_mut()) }; _],
            pages: RefCell::new(Pages::new()),
            large: LargeBlocks::new(),
            used_outside_pages: Cell::new(0),
            reserved: Cell::new(0),
            peak: Cell::new(0),
            recent_peak: Cell::new(0),
            limit: Cell::new(usize::MAX),
            worth_reclaiming: Cell::new(LEAST_WORTH_RECLAIMING),
            exhausted: Cell::new(None),
            can_abandon: Cell::new(true),
            refs: RefCell::new(RefTables::new()),
            cursors: RefCell::new(Cursors::new()),
            watchers: RefCell::new(Vec::new()),
            resources: Resources::new(),
            small_strings: SmallStrings::new(),
        })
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
        let address = HEAP.with(|heap| std::ptr::from_ref(heap).expose_provenance());
        HEAP_OFFSET.store(address.wrapping_sub(thread_pointer), Ordering::Relaxed);
    }
    find_heap
};

#[inline(always)]
pub(crate) fn heap() -> &'static Heap {
    let address;
    // SAFETY: neither word changes once a thread is running. The heap is never dropped, and cannot leave its thread.
    unsafe {
        asm!(
            "mov {address}, qword ptr [rip + {offset}]",
            "add {address}, qword ptr fs:[0]",
            address = out(reg) address,
            offset = sym HEAP_OFFSET,
            options(pure, nomem, nostack),
        );
        &*std::ptr::with_exposed_provenance(address)
    }
}

#[inline(always)]
pub fn is_pending() -> bool {
    heap().pending.load(Ordering::Relaxed)
}

#[inline(always)]
pub fn set_pending(pending: bool) {
    heap().pending.store(pending, Ordering::Relaxed);
}

/// The flag behind [`is_pending`], for generated code and signal handlers. It lasts as long as the thread.
pub fn pending_flag() -> *const AtomicBool {
    &raw const heap().pending
}

pub fn set_limit(limit: usize, exhausted: Exhausted) {
    heap().limit.set(limit);
    heap().exhausted.set(Some(exhausted));
}

/// Runs work that must not be abandoned half done. The next block that the request asks for may then be refused.
pub fn without_limit<R>(work: impl FnOnce() -> R) -> R {
    let limit = heap().limit.replace(usize::MAX);
    let could_abandon = heap().can_abandon.replace(false);
    let result = work();
    heap().limit.set(limit);
    heap().can_abandon.set(could_abandon);
    result
}

/// False inside [`without_limit`], where only the system can run out.
pub fn can_abandon() -> bool {
    heap().can_abandon.get()
}

/// From now on each value is a block of the system's own, so that Memcheck sees its bounds and its lifetime.
pub fn use_system_blocks() {
    assert_eq!(reserved_bytes(), 0, "a block from a page would be given to the system");
    heap().largest_listed.set(0);
}

#[inline(always)]
pub fn uses_system_blocks() -> bool {
    heap().largest_listed.get() == 0
}

pub fn used_bytes() -> usize {
    heap().used.get()
}

/// What counts against the limit.
pub fn reserved_bytes() -> usize {
    heap().reserved.get()
}

/// The most that this request's heap has taken from the system.
pub fn peak_bytes() -> usize {
    heap().peak.get()
}

/// As [`peak_bytes`], since the last [`reset_recent_peak`].
pub fn recent_peak_bytes() -> usize {
    heap().recent_peak.get()
}

pub fn reset_recent_peak() {
    heap().recent_peak.set(reserved_bytes());
}

/// Whether the heap may take this much more from the system.
pub fn has_room_for(size: usize) -> bool {
    let fits = || size <= heap().limit.get().saturating_sub(reserved_bytes());
    let is_new_peak = reserved_bytes().saturating_add(size) > peak_bytes();
    if !fits() || (is_new_peak && free_listed_bytes() > heap().worth_reclaiming.get()) {
        reclaim_empty_pages();
    }
    fits()
}

/// Refuses a size that could never fit, before anyone spends time or system memory on it.
pub fn require(size: usize) {
    if !has_room_for(size) {
        exhausted(size);
    }
}

/// Counts memory that is not the heap's own, such as a stack, against the limit. It does not check that limit.
pub fn charge(size: usize) {
    heap().used.update(|used| used + size);
    heap().used_outside_pages.update(|used| used + size);
    add_reserved(size);
}

/// Undoes a [`charge`].
#[inline]
pub fn refund(size: usize) {
    heap().used.update(|used| used - size);
    heap().used_outside_pages.update(|used| used - size);
    heap().reserved.update(|reserved| reserved - size);
}

fn add_reserved(size: usize) {
    heap().reserved.update(|reserved| reserved + size);
    for peak in [&heap().peak, &heap().recent_peak] {
        peak.update(|peak| peak.max(reserved_bytes()));
    }
}

fn free_listed_bytes() -> usize {
    let used_in_pages = used_bytes() - heap().used_outside_pages.get();
    heap().pages.borrow().bytes_in_use().saturating_sub(used_in_pages)
}

#[cold]
/// Gives the pages without live blocks back, and tells how many bytes they had.
pub fn reclaim_empty_pages() -> usize {
    let freed = heap().pages.borrow_mut().reclaim(&heap().free_lists);
    heap().reserved.update(|reserved| reserved - freed);
    // The free blocks that are left share their pages with live ones. Doubling keeps the cost of counting them linear.
    heap().worth_reclaiming.set(LEAST_WORTH_RECLAIMING.max(2 * free_listed_bytes()));
    freed
}

/// Ends the request, which has asked for more than its limit allows.
#[cold]
pub fn exhausted(size: usize) -> ! {
    match heap().exhausted.get() {
        Some(report) => report(heap().limit.replace(usize::MAX), size),
        None => handle_alloc_error(Layout::new::<u8>()),
    }
}

/// Ends the request, which has asked for more than the system has.
#[cold]
pub fn system_exhausted(size: usize) -> ! {
    heap().limit.set(usize::MAX);
    exhausted(size)
}

/// How many bytes a request for `size` really gets.
#[inline]
pub(crate) fn usable_size(size: usize) -> usize {
    size.next_multiple_of(GRAIN)
}

/// `size` is not zero.
#[inline(always)]
pub(crate) fn allocate(size: usize) -> *mut u8 {
    if size > LARGEST_CLASS {
        // SAFETY: a null block asks for a fresh one.
        return unsafe { resize_large(null_mut(), 0, size) };
    }
    let class = size.div_ceil(GRAIN);
    allocate_in_class(class, class * GRAIN)
}

/// `size` is that of the class's blocks.
#[inline(always)]
pub(crate) fn allocate_in_class(class: usize, size: usize) -> *mut u8 {
    let heap = heap();
    let block = heap.free_lists[class].get();
    if block.is_null() {
        return allocate_from_new_page(class);
    }
    heap.used.update(|used| used + size);
    // SAFETY: a free block's first word is the next free block.
    heap.free_lists[class].set(unsafe { block.cast::<*mut u8>().read() });
    block
}

/// # Safety
/// `block` came from this thread's [`allocate`] with this `size`, and is not used again.
#[inline(always)]
pub(crate) unsafe fn free(block: *mut u8, size: usize) {
    let class = size.div_ceil(GRAIN);
    // SAFETY: as the caller promises.
    unsafe { free_in_class(block, class, class * GRAIN) };
}

/// # Safety
/// `block` is of this class and this size, or is a large block of this size, and is not used again.
#[inline(always)]
pub(crate) unsafe fn free_in_class(block: *mut u8, class: usize, size: usize) {
    let heap = heap();
    if size > heap.largest_listed.get() {
        // SAFETY: as the caller promises.
        return unsafe { free_large(block, size) };
    }
    heap.used.update(|used| used - size);
    // SAFETY: each size up to `largest_listed` has a list. The block is ours again, and holds at least a pointer.
    unsafe { block.cast::<*mut u8>().write(heap.free_lists.get_unchecked(class).replace(block)) };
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
fn allocate_from_new_page(class: usize) -> *mut u8 {
    let size = pages::block_size(class);
    if uses_system_blocks() {
        // SAFETY: a null block asks for a fresh one.
        return unsafe { resize_large(null_mut(), 0, size) };
    }
    let pages = &heap().pages;
    if !pages.borrow().has_empty_page() {
        let has_room = has_room_for(CHUNK);
        // Looking for room may have found empty pages.
        if !pages.borrow().has_empty_page() {
            if !has_room {
                exhausted(size);
            }
            if !pages.borrow_mut().add_chunk() {
                system_exhausted(size);
            }
            add_reserved(CHUNK);
        }
    }
    heap().free_lists[class].set(pages.borrow_mut().cut_page(class));
    allocate_in_class(class, size)
}

/// # Safety
/// `block` is null and `size` is zero, or `block` came from here with that `size`. `new_size` is larger.
#[inline(never)]
unsafe fn resize_large(block: *mut u8, size: usize, new_size: usize) -> *mut u8 {
    let growth = usable_size(new_size) - usable_size(size);
    require(growth);
    // SAFETY: as the caller promises.
    let resized = unsafe { heap().large.resize(block, new_size) };
    if resized.is_null() {
        system_exhausted(new_size);
    }
    charge(growth);
    resized
}

/// # Safety
/// `block` came from [`resize_large`] with a size that rounds up to this one, and is not used again.
#[inline(never)]
unsafe fn free_large(block: *mut u8, size: usize) {
    refund(size);
    // SAFETY: as the caller promises.
    unsafe { heap().large.free(block) };
}

/// The cells of the pages that hold references, both the free ones and the live ones.
pub(crate) fn for_each_reference_cell(visit: impl FnMut(*mut RefData)) {
    heap().pages.borrow().reference_cells().for_each(visit);
}

/// Counts a new object or reference towards the next collection.
#[inline(always)]
pub(crate) fn spend_collector_budget() {
    let budget = &heap().collector_budget;
    budget.update(|left| left - 1);
    if budget.get() < 0 {
        set_pending(true);
    }
}

#[inline(always)]
pub(crate) fn refund_collector_budget() {
    heap().collector_budget.update(|left| left + 1);
}

/// Frees every value at once, as a request ends. `let_go` drops whatever still holds any.
///
/// No array or object is freed by itself meanwhile. Only what objects and resources own outside the heap is dropped.
///
/// # Safety
/// No value that is on this thread's heap is used or dropped afterwards.
pub unsafe fn reset(let_go: impl FnOnce()) {
    let heap = heap();
    heap.limit.set(usize::MAX);
    heap.exhausted.set(None);
    heap.release_queue.hold_everything();
    let_go();
    crate::object::drop_native_states();
    heap.resources.drop_states();
    // SAFETY: as the caller promises.
    unsafe {
        heap.resources.free_all();
        heap.pages.borrow_mut().reset();
        heap.large.free_all();
    }
    crate::object::weak::forget_all();
    // Those that are left belong to loops that the end of the request has cut short.
    heap.cursors.replace(Cursors::new());
    heap.release_queue.forget_everything();
    heap.objects.clear();
    heap.refs.replace(RefTables::new());
    heap.small_strings.restore_counts();
    heap.free_lists.iter().for_each(|list| list.set(null_mut()));
    for bytes in [&heap.used, &heap.used_outside_pages, &heap.reserved, &heap.peak, &heap.recent_peak] {
        bytes.set(0);
    }
    heap.worth_reclaiming.set(LEAST_WORTH_RECLAIMING);
    heap.collector_budget.set(MINIMUM_BUDGET);
    set_pending(false);
}
