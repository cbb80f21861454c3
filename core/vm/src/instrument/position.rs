//! Where the VM is, in two words that a signal handler may read at any moment.
//!
//! The profiling interpreter keeps them up to date, and so does compiled code that has been asked to. They may be stale
//! or torn, so a reader must trust neither.

use std::mem::offset_of;

use crate::Vm;

#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Position {
    /// The address of an interpreted instruction, a tier's own number for a place, or [`Self::IN_FRAME`].
    pub place: usize,
    /// The address of the frame that the code was entered with.
    pub frame: usize,
}

impl Position {
    /// A call has just returned to the frame, which says itself what instruction it is at.
    pub const IN_FRAME: usize = 0;

    /// Offsets from the context register.
    pub const PLACE: i32 = (offset_of!(Vm, position) + offset_of!(Self, place)) as i32;
    pub const FRAME: i32 = (offset_of!(Vm, position) + offset_of!(Self, frame)) as i32;
}
