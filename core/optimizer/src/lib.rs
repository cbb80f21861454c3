//! Passes over bytecode, and the analyses behind them.
//!
//! Start at `passes`, which lists them. A pass reads and changes one function through a `Unit`, which computes analyses
//! on demand and drops them at the first change. So any list of passes is valid, in any order and with any repeats.
//!
//! This crate is internal to jitlab.

mod analysis;
mod fold;
mod passes;
mod pipeline;
mod table;
mod unit;

pub use pipeline::{Pipeline, UnknownPass};

/// What the optimizer may ask about built-in functions.
pub trait Builtins {
    /// The by-reference flags and the return type must be exact: compiled code relies on them unchecked.
    fn signature(&self, lowercase_name: &[u8]) -> Option<&jitlab_bytecode::Signature>;
}
