//! Low-level SSA that knows no PHP. Lowering writes it, and three back ends read it.
//!
//! This crate is internal to jitlab.

mod dead_code;
mod evaluator;
mod exit_stores;
mod function;
mod instruction;
mod text;
mod verifier;

pub use evaluator::{Outcome, Trap, evaluate};
pub use exit_stores::ExitStores;
pub use function::{Block, BlockData, Exit, ExitData, Function, Type, Value};
pub use instruction::{
    AliasClass, AliasSet, Call, Callee, CheckedOp, Edge, FloatCondition, FloatOp, Inst, IntCondition, IntOp, Memory,
    Op, Terminator, UnaryOp, Width,
};
pub use text::{ParseError, parse};
pub use verifier::{VerifyError, verify};
