//! Deoptimization: leaves compiled code when a guard fails, and rebuilds the frames for the interpreter.

pub(crate) mod exit;
mod links;
pub(crate) mod snapshot;
pub(crate) mod stress;
