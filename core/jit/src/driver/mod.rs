//! Decides what to compile and when, hands it to a back end, and keeps the record.

pub(crate) mod codegen;
pub(crate) mod engine;
pub mod evidence;
pub(crate) mod log;
mod policy;
pub(crate) mod settings;
pub(crate) mod slow_paths;
