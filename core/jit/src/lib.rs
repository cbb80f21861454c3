//! The JIT: chooses regions of hot bytecode, hands them to a back end, and rebuilds frames when their code exits.
//!
//! This crate is internal to jitlab.

mod codegen;
mod engine;
mod exit;
mod log;
mod lower;
mod policy;
mod region;
pub mod routines;
mod settings;
mod slow_paths;
mod snapshot;
mod stress;
pub mod tags;
mod trace;

pub use codegen::{CodeGen, Compiled, FromLir, Unit, Watched, Watcher};
pub use engine::{Jit, Stats};
pub use jitlab_machine::{Code, CodeMemory, CompileError};
pub use log::Compilation;
pub use region::Region;
pub use settings::{Mode, Optimizations, Settings};
pub use slow_paths::SlowPath;
