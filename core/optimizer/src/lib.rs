//! Passes over bytecode, and the analyses behind them.
//!
//! This crate is internal to jitlab.

mod pipeline;

pub use pipeline::{Pipeline, UnknownPass};

/// What the optimizer may ask about built-in functions.
pub trait Builtins {
    /// The by-reference flags and the return type must be exact: compiled code relies on them unchecked.
    fn signature(&self, lowercase_name: &[u8]) -> Option<&jitlab_bytecode::Signature>;
}
