//! Decides what to compile and when, hands it to a back end, and keeps the record.

pub(crate) mod checks;
pub(crate) mod codegen;
pub(crate) mod engine;
pub mod evidence;
mod job;
pub(crate) mod log;
mod policy;
pub(crate) mod saved;
pub(crate) mod settings;
pub(crate) mod slow_paths;
pub(crate) mod thread;
mod tracing;
