//! The memory that frames live in. The request has one stack, and each fiber another.

use std::mem::offset_of;

use crate::call::frame::Frame;
use crate::{Result, Vm};

/// As large as PHP's default memory limit, at which its own stack would end.
pub(crate) const MAIN_STACK_BYTES: usize = 128 << 20;
/// Room past the limit for the largest frame, so that a call need only check where its frame starts.
pub(crate) const MAX_FRAME_BYTES: usize = 64 << 20;
/// Less native stack than this, and a call from Rust is refused.
const NATIVE_RESERVE: usize = 1 << 20;
/// How deeply a built-in follows nested values. PHP's own stack runs out sooner.
const DEEPEST_NESTING: usize = 100_000;

pub(crate) struct Stack {
    pub base: *mut Frame,
    /// A frame may not start at or past this address.
    pub limit: *mut Frame,
    /// Where the native stack that goes with this one is nearly used up.
    native_floor: usize,
}

impl Stack {
    /// Only the pages that are used cost memory.
    pub fn new(bytes: usize) -> std::io::Result<Self> {
        let access = libc::PROT_READ | libc::PROT_WRITE;
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
        // SAFETY: a fresh anonymous mapping aliases nothing.
        let base = unsafe { libc::mmap(std::ptr::null_mut(), bytes + 2 * MAX_FRAME_BYTES, access, flags, -1, 0) };
        if base == libc::MAP_FAILED {
            return Err(std::io::Error::last_os_error());
        }
        Ok(Self { base: base.cast(), limit: base.wrapping_byte_add(bytes).cast(), native_floor: 0 })
    }

    /// Says that the native stack has this many bytes left.
    pub fn set_native_room(&mut self, bytes: usize) {
        self.native_floor = native_position().saturating_sub(bytes) + NATIVE_RESERVE;
    }

    #[inline]
    pub fn has_room_at(&self, top: *mut Frame) -> bool {
        top < self.limit && native_position() > self.native_floor
    }

    #[inline]
    fn holds(&self, frame: *const Frame) -> bool {
        (frame as usize).wrapping_sub(self.base as usize) < self.mapped_bytes()
    }

    #[inline]
    fn mapped_bytes(&self) -> usize {
        self.limit as usize - self.base as usize + 2 * MAX_FRAME_BYTES
    }
}

#[inline(always)]
fn native_position() -> usize {
    let marker = 0_u8;
    std::ptr::from_ref(&marker) as usize
}

impl Drop for Stack {
    fn drop(&mut self) {
        // SAFETY: the mapping is ours, and whatever ran on it is over.
        unsafe { libc::munmap(self.base.cast(), self.mapped_bytes()) };
    }
}

impl Vm {
    /// Where generated code finds the address that a frame must start below.
    pub const STACK_LIMIT: i32 = (offset_of!(Self, stack) + offset_of!(Stack, limit)) as i32;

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

    /// Where a call from Rust puts its frame. A generator's frame in `yield from` is not here, and reserves its room.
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
