//! The JIT: chooses regions of hot bytecode, hands them to a back end, and rebuilds frames when their code exits.
//!
//! This crate is internal to jitlab.

mod codegen;
mod engine;
mod exit;
mod log;
mod lower;
mod region;

pub use codegen::{CodeGen, Compiled, FromLir, Unit, Watched, Watcher};
pub use engine::{Jit, Settings, Stats};
pub use jitlab_machine::{Code, CodeMemory, CompileError};
pub use log::Compilation;
pub use region::Region;
