//! Frame states: what an exit must write for the interpreter to take over.
//!
//! One lists only the slots for which the frame in memory is not enough. Its instruction's site gives the frames.

use jitlab_graph::id;
use jitlab_vm::Class;

id!(
    /// The description that belongs to one `FrameState` instruction.
    StateId, "state"
);

#[derive(Clone)]
pub struct FrameState {
    pub resume: Resume,
    pub slots: Vec<SlotState>,
    pub objects: Vec<VirtualObject>,
}

/// What happens once the frame is whole again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Resume {
    /// A guess about the instruction was wrong, and the interpreter runs it.
    Retry,
    /// The instruction is not in the region.
    Unreached,
    /// The instruction is done, and has left work pending.
    Settle,
    /// As `Settle`, and the instruction takes its jump.
    SettleJump,
    /// The frame's variables do not have the types that the region was entered with before.
    Entry,
    /// The region is hot enough for the next tier, or it is time to look at the time limit.
    CountedOut,
    /// The instruction has thrown.
    Unwind,
}

#[derive(Clone, Copy)]
pub struct SlotState {
    pub slot: u32,
    pub source: Source,
    /// The code holds the value without a count, so the exit adds one.
    pub is_borrowed: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Source {
    /// An index into the instruction's operands.
    Operand(u32),
    /// An index into [`FrameState::objects`].
    Object(u32),
}

/// An object or a list that has no memory, and that the exit materializes.
#[derive(Clone)]
pub struct VirtualObject {
    /// An object's class, and the operand that is its id. A list has neither.
    pub identity: Option<(&'static Class, u32)>,
    pub count: u32,
    /// A list that is still being built has room for more than its values.
    pub capacity: u32,
    pub values: Vec<Source>,
}
