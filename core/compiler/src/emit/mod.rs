//! Collects a function's instructions as they are compiled, and makes its final code from them.

pub(crate) mod assemble;
pub(crate) mod builder;
