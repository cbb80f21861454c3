//! HIR: a typed SSA graph of PHP's operations, in which guards, reference counts and frame states are instructions.
//!
//! The JIT builds it from a region and its profile, runs a [`Pipeline`] of passes over it, and lowers each instruction
//! to LIR by itself. It knows what PHP's values are, and not how they are laid out.
//!
//! This crate is internal to jitlab.

#![forbid(unsafe_code)]

mod cfg;
mod effects;
mod fold;
mod frame_state;
mod function;
mod instruction;
mod passes;
mod pipeline;
mod refusal;
pub mod tags;
mod text;
mod types;
mod verifier;

pub use effects::{Effects, MAY_HOLD_OBJECTS, Memory};
pub use fold::{Outcome, fold};
pub use frame_state::{FrameState, Resume, SlotState, Source, StateId, VirtualObject};
pub use function::{
    Block, BlockData, CaseTable, Function, Inst, Name, Site, SiteData, Terminator, TypeTest, TypeTestId, Value,
};
pub use instruction::{BuiltinCall, Cell, Check, Constant, Op, Routine, Static};
pub use passes::Pass;
pub use pipeline::{Pipeline, UnknownPass};
pub use refusal::Refusal;
pub use text::Line;
pub use types::Type;
pub use verifier::verify;
