//! Low-level SSA that knows no PHP. Lowering writes it, and three back ends read it.
//!
//! This crate is internal to jitlab.

mod function;
mod instruction;

pub use function::{Block, BlockData, Exit, ExitData, Function, Type, Value};
pub use instruction::{
    AliasClass, AliasSet, Call, Callee, CheckedOp, Edge, FloatCondition, FloatOp, Inst, IntCondition, IntOp, Memory,
    Op, Terminator, UnaryOp, Width,
};
