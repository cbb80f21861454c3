//! The JIT: chooses regions of hot bytecode, hands them to a back end, and rebuilds frames when their code exits.
//!
//! This crate is internal to jitlab.

mod build;
mod deopt;
mod driver;
pub mod helpers;
mod lower;
mod region;

pub use driver::checks::{CheckCounts, Checked, CounterAddresses};
pub use driver::codegen::{CodeGen, Compiled, FromLir, Unit, Watcher};
pub use driver::engine::{Jit, Stats};
pub use driver::evidence;
pub use driver::log::Compilation;
pub use driver::saved::SavedProfile;
pub use driver::settings::{CompileThread, Mode, Optimizations, Settings};
pub use driver::slow_paths::SlowPath;
pub use driver::thread::NewLirCodeGen;
pub use jitlab_hir::tags;
pub use jitlab_machine::{CompileError, Relocatable};
pub use region::Region;
