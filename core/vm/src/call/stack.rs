//! The stacks that PHP runs on. The request has one, and each fiber another. They start small, and grow as PHP's do.
//!
//! Frames lie in *segments*, which count against `memory_limit`. A call that finds no room moves its window to a new
//! segment, and returns to the old one when it ends.
//!
//! ```text
//! | frames …                      | slack                                    |
//! base                          limit   one frame, its inlined calls, and a spread
//! ```
//!
//! A frame starts below the limit, so a call checks only that. A large frame takes the slow way, which checks its size.
//!
//! Compiled code has a native frame for each of these, and checks no native limit. So whoever enters a segment makes
//! sure of native room in proportion to it, on a further native stack if need be.

use std::mem::offset_of;

use corosensei::stack::{DefaultStack, Stack as _};
use jitlab_bytecode::HEADER_SLOTS;
use jitlab_runtime::Value;
use jitlab_runtime::memory::heap;

use crate::call::frame::Frame;
use crate::mapping::Mapping;
use crate::{Result, Thrown, Vm};

/// A frame of more slots than this is large. Inlined calls may reach as far again past the end of a frame.
pub const SMALL_FRAME_SLOTS: u32 = 1024;
const SLACK_BYTES: usize = 3 * SMALL_FRAME_SLOTS as usize * size_of::<Value>() + size_of::<Frame>();

// The first segments are the size of PHP's. Each further one is twice the last, up to the largest.
const REQUEST_SEGMENT_BYTES: usize = 256 << 10;
const FIBER_SEGMENT_BYTES: usize = 16 << 10;
const LARGEST_SEGMENT_BYTES: usize = 1 << 20;

/// An unoptimized build takes many times the native stack for the same work.
pub(crate) const NATIVE_SCALE: usize = if cfg!(debug_assertions) { 8 } else { 1 };
const REQUEST_NATIVE_BYTES: usize = NATIVE_SCALE * (64 << 20);
/// In a release build this is PHP's 2 MiB.
const FIBER_NATIVE_BYTES: usize = NATIVE_BYTES_PER_BYTE * FIBER_SEGMENT_BYTES + NATIVE_RESERVE + (768 << 10);
/// The shortest frame is 64 bytes, so this allows each native frame of compiled code 4 KiB.
const NATIVE_BYTES_PER_BYTE: usize = 64;
/// For the Rust code that runs between two looks at the native stack.
const NATIVE_RESERVE: usize = NATIVE_SCALE * (256 << 10);

/// How many calls from Rust may be under way. PHP's own stack runs out after 9,000 to 22,000, by the kind of call.
const DEEPEST_CALLBACKS: i32 = 25_000;
/// How deeply a built-in follows nested values. PHP's own stack runs out sooner.
const DEEPEST_NESTING: usize = 100_000;
/// Mapping a stack costs more than a short fiber's whole life.
const SPARES: usize = 16;

struct Segment(Mapping);

impl Segment {
    /// Those below the limit.
    fn bytes(&self) -> usize {
        self.0.len() - SLACK_BYTES
    }
}

pub(crate) struct Stack {
    /// Of the current segment.
    pub base: *mut Frame,
    /// A frame may not start at or past this address.
    pub limit: *mut Frame,
    /// Where the current native stack is nearly used up.
    native_floor: usize,
    /// Above this, the native stack has room for all the frames that the segment can hold.
    native_mark: usize,
    /// The current one is last.
    segments: Vec<Segment>,
    /// Those beyond the first, which its coroutine owns.
    native_stacks: Vec<DefaultStack>,
}

/// One that has room for nothing.
impl Default for Stack {
    fn default() -> Self {
        Self {
            base: std::ptr::null_mut(),
            limit: std::ptr::null_mut(),
            native_floor: usize::MAX,
            native_mark: usize::MAX,
            segments: Vec::new(),
            native_stacks: Vec::new(),
        }
    }
}

impl Stack {
    /// Whether a frame of so many slots may start there.
    #[inline(always)]
    pub fn has_room(&self, frame: *mut Frame, slots: u32) -> bool {
        Frame::slot(frame, slots.saturating_sub(SMALL_FRAME_SLOTS)).cast() < self.limit
    }

    #[inline(always)]
    pub fn has_native_room(&self) -> bool {
        native_position() > self.native_mark
    }

    #[inline]
    fn holds(&self, frame: *const Frame) -> bool {
        (frame as usize).wrapping_sub(self.base as usize) < self.segment_bytes() + SLACK_BYTES
    }

    #[inline]
    fn segment_bytes(&self) -> usize {
        self.limit as usize - self.base as usize
    }

    /// What compiled code may need for the frames of the current segment.
    fn native_bytes_wanted(&self) -> usize {
        NATIVE_BYTES_PER_BYTE * self.segment_bytes().min(LARGEST_SEGMENT_BYTES)
    }

    fn push(&mut self, segment: Segment) {
        heap::charge(segment.bytes());
        self.segments.push(segment);
        self.follow_current_segment();
    }

    fn pop(&mut self) -> Option<Segment> {
        let segment = self.segments.pop()?;
        heap::refund(segment.bytes());
        self.follow_current_segment();
        Some(segment)
    }

    fn follow_current_segment(&mut self) {
        let current = self.segments.last();
        self.base = current.map_or(std::ptr::null_mut(), |segment| segment.0.start().as_ptr().cast());
        self.limit = self.base.wrapping_byte_add(current.map_or(0, Segment::bytes));
        self.set_native_floor(self.native_floor);
    }

    fn set_native_floor(&mut self, floor: usize) {
        self.native_floor = floor;
        self.native_mark = floor.saturating_add(self.native_bytes_wanted());
    }

    /// The frame at the very bottom.
    pub fn root(&self) -> *mut Frame {
        self.segments[0].0.start().as_ptr().cast()
    }

    /// Whether a whole header can be read there.
    pub fn has_header_at(&self, frame: *const Frame) -> bool {
        let offset_in = |segment: &Segment| (frame as usize).wrapping_sub(segment.0.start().addr().get());
        frame.is_aligned() && self.segments.iter().any(|it| offset_in(it) <= it.0.len() - size_of::<Frame>())
    }
}

impl Drop for Stack {
    fn drop(&mut self) {
        while self.pop().is_some() {}
    }
}

#[inline(always)]
fn native_position() -> usize {
    let marker = 0_u8;
    std::ptr::from_ref(&marker) as usize
}

fn floor_of(stack: &DefaultStack) -> usize {
    stack.limit().get() + NATIVE_RESERVE
}

/// Stacks that are not in use, the latest last.
#[derive(Default)]
pub(crate) struct SpareStacks {
    segments: Vec<Segment>,
    native: Vec<DefaultStack>,
}

impl SpareStacks {
    fn take_segment(&mut self, bytes: usize) -> std::io::Result<Segment> {
        match self.segments.iter().rposition(|segment| segment.bytes() == bytes) {
            Some(position) => Ok(self.segments.remove(position)),
            None => Mapping::new(bytes + SLACK_BYTES).map(Segment),
        }
    }

    fn take_native(&mut self, bytes: usize) -> std::io::Result<DefaultStack> {
        let size = |stack: &DefaultStack| stack.base().get() - stack.limit().get();
        if let Some(position) = self.native.iter().rposition(|stack| (bytes..2 * bytes).contains(&size(stack))) {
            return Ok(self.native.remove(position));
        }
        // Under a limit on the address space, the spares may be what is in the way.
        DefaultStack::new(bytes).or_else(|_| {
            self.native.clear();
            DefaultStack::new(bytes)
        })
    }

    fn put_segment(&mut self, segment: Segment) {
        keep_latest(&mut self.segments, segment);
    }

    fn put_native(&mut self, stack: DefaultStack) {
        keep_latest(&mut self.native, stack);
    }

    pub fn for_fiber(&mut self) -> std::io::Result<(Stack, DefaultStack)> {
        heap::require(FIBER_SEGMENT_BYTES);
        let native = self.take_native(FIBER_NATIVE_BYTES)?;
        let mut stack = Stack::default();
        stack.push(self.take_segment(FIBER_SEGMENT_BYTES)?);
        stack.set_native_floor(floor_of(&native));
        Ok((stack, native))
    }

    pub fn put_back(&mut self, mut stack: Stack, native: Option<DefaultStack>) {
        while let Some(segment) = stack.pop() {
            self.put_segment(segment);
        }
        native.into_iter().for_each(|native| self.put_native(native));
    }
}

fn keep_latest<T>(spares: &mut Vec<T>, spare: T) {
    if spares.len() == SPARES {
        spares.remove(0);
    }
    spares.push(spare);
}

impl Vm {
    /// Where generated code finds the address that a frame must start below.
    pub const STACK_LIMIT: i32 = (offset_of!(Self, stack) + offset_of!(Stack, limit)) as i32;

    /// Makes sure of the request's first segment, and gives the native stack that a stage of it is to run on.
    pub(crate) fn open_stack(&mut self) -> DefaultStack {
        let spares = &mut self.engine.spare_stacks;
        if self.stack.segments.is_empty() {
            let segment = spares.take_segment(REQUEST_SEGMENT_BYTES);
            self.stack.push(segment.unwrap_or_else(|_| heap::system_exhausted(REQUEST_SEGMENT_BYTES)));
        }
        let native = spares.take_native(REQUEST_NATIVE_BYTES);
        let native = native.unwrap_or_else(|_| heap::system_exhausted(REQUEST_NATIVE_BYTES));
        self.stack.set_native_floor(floor_of(&native));
        native
    }

    pub(crate) fn close_stack(&mut self, native: DefaultStack) {
        self.stack.set_native_floor(usize::MAX);
        self.engine.spare_stacks.put_native(native);
    }

    /// The request is over.
    pub(crate) fn release_stack(&mut self) {
        self.engine.spare_stacks.put_back(std::mem::take(&mut self.stack), None);
    }

    /// Runs Rust code that recurses without looking at the native stack, and needs up to so many bytes of it.
    pub(crate) fn with_native_room<R>(&mut self, bytes: usize, work: impl FnOnce(&mut Self) -> R) -> R {
        if native_position().saturating_sub(self.stack.native_floor) > bytes {
            return work(self);
        }
        // Twice that leaves room for the work to come here again, and powers of two let spares fit.
        let size = (2 * bytes).next_power_of_two().max(2 * NATIVE_RESERVE);
        let native = self.engine.spare_stacks.take_native(size).unwrap_or_else(|_| heap::system_exhausted(size));
        let outer_floor = self.stack.native_floor;
        self.stack.set_native_floor(floor_of(&native));
        let borrowed = BorrowedStack::of(&native);
        // The VM keeps it, so that it is freed even if this call never returns.
        self.stack.native_stacks.push(native);
        let result = corosensei::on_stack(borrowed, || work(self));
        let native = self.stack.native_stacks.pop().expect("it was pushed above");
        self.engine.spare_stacks.put_native(native);
        self.stack.set_native_floor(outer_floor);
        result
    }

    /// Runs `work` where [`Stack::has_native_room`] holds.
    #[cold]
    #[inline(never)]
    pub(crate) fn with_room_for_compiled_code<R>(&mut self, work: impl FnOnce(&mut Self) -> R) -> R {
        // The work looks again from a little further down.
        self.with_native_room(self.stack.native_bytes_wanted() + NATIVE_RESERVE, work)
    }

    /// Runs `work` with the top of the stack at the base of a new segment, which has room for a frame of so many slots.
    #[cold]
    #[inline(never)]
    fn in_new_segment<R>(&mut self, slots: u32, work: impl FnOnce(&mut Self) -> R) -> R {
        let usual = (2 * self.stack.segment_bytes()).clamp(FIBER_SEGMENT_BYTES, LARGEST_SEGMENT_BYTES);
        let bytes = usual.max(slots as usize * size_of::<Value>()).next_power_of_two();
        heap::require(bytes);
        let segment = self.engine.spare_stacks.take_segment(bytes).unwrap_or_else(|_| heap::system_exhausted(bytes));
        self.stack.push(segment);
        let reserved = std::mem::take(&mut self.reserved);
        let result = self.with_room_for_compiled_code(work);
        self.reserved = reserved;
        let segment = self.stack.pop().expect("it was pushed above");
        self.engine.spare_stacks.put_segment(segment);
        result
    }

    /// Runs `call` on a copy of the window that has room for so many slots, and copies the result back.
    ///
    /// # Safety
    /// The window is open and holds `count` arguments, which `call` consumes. If it succeeds, it leaves a result.
    #[cold]
    pub(crate) unsafe fn with_moved_window(
        &mut self,
        window: *mut Frame,
        count: u32,
        slots: u32,
        call: impl FnOnce(&mut Self, *mut Frame) -> Result<()>,
    ) -> Result<()> {
        let length = HEADER_SLOTS + count;
        self.in_new_segment(slots.max(length), |vm| {
            let moved = vm.stack.base;
            // SAFETY: the new segment has room for the window, which is not used again but for its result.
            unsafe {
                Frame::slot(moved, 0).copy_from_nonoverlapping(Frame::slot(window, 0), length as usize);
                call(vm, moved)?;
                Frame::slot(window, 0).write(Frame::slot(moved, 0).read());
            }
            Ok(())
        })
    }

    /// Where a call from Rust puts a frame of so many slots. Without room, it must ask [`Self::with_more_room`].
    #[inline(always)]
    pub(crate) fn room_for_frame(&self, slots: u32) -> Option<*mut Frame> {
        let top = self.stack_top().max(self.reserved);
        let has_room = self.stack.has_room(top, slots) && self.stack.has_native_room();
        (has_room && self.nesting < DEEPEST_CALLBACKS).then_some(top)
    }

    /// Runs `retry` where [`Self::room_for_frame`] succeeds, or throws if calls from Rust are nested too deeply.
    #[cold]
    #[inline(never)]
    pub(crate) fn with_more_room<R>(&mut self, slots: u32, retry: impl FnOnce(&mut Self) -> Result<R>) -> Result<R> {
        if self.nesting >= DEEPEST_CALLBACKS {
            return Err(self.stack_overflow());
        }
        if self.stack.has_room(self.stack_top().max(self.reserved), slots) {
            return self.with_room_for_compiled_code(retry);
        }
        self.in_new_segment(slots, retry)
    }

    fn stack_overflow(&mut self) -> Thrown {
        // Making the exception may take a call of its own.
        let nesting = std::mem::take(&mut self.nesting);
        let thrown = self.error(format!("Maximum call stack size of {nesting} callbacks reached. Infinite recursion?"));
        self.nesting = nesting;
        thrown
    }

    /// Whether a built-in that is `depth` levels inside a value may go one deeper.
    #[inline]
    pub fn can_recurse(&self, depth: usize) -> bool {
        depth < DEEPEST_NESTING && native_position() > self.stack.native_floor
    }

    /// Throws unless [`Self::can_recurse`].
    #[inline]
    pub fn check_recursion(&mut self, depth: usize) -> Result<()> {
        if self.can_recurse(depth) {
            return Ok(());
        }
        Err(self.error(format!("Maximum call stack size of {depth} levels reached. Infinite recursion?")))
    }

    /// The end of the innermost frame. A generator's frame in `yield from` is not here, and reserves its room.
    #[inline]
    pub(crate) fn stack_top(&self) -> *mut Frame {
        let Some(frame) = self.frames().next().filter(|&frame| self.stack.holds(frame)) else { return self.stack.base };
        let start = std::ptr::from_ref(frame).cast_mut();
        match frame.function.slot_count {
            0 => Frame::variable(start, frame.argument_count).cast(),
            slots => Frame::slot(start, slots).cast(),
        }
    }
}

/// The bounds of a native stack that something else keeps.
struct BorrowedStack {
    base: corosensei::stack::StackPointer,
    limit: corosensei::stack::StackPointer,
}

impl BorrowedStack {
    fn of(stack: &DefaultStack) -> Self {
        Self { base: stack.base(), limit: stack.limit() }
    }
}

// SAFETY: the bounds are those of a stack with a guard page, which is kept for as long as anything runs on it.
unsafe impl corosensei::stack::Stack for BorrowedStack {
    fn base(&self) -> corosensei::stack::StackPointer {
        self.base
    }

    fn limit(&self) -> corosensei::stack::StackPointer {
        self.limit
    }
}
