//! Where machine code lives, and what a back end that reads LIR must do.
//!
//! These sit below the VM, so that the crate graph itself shows that such a back end knows no PHP.
//!
//! Each back end exports an `Options` struct and is made by `new(options)`. The [`Options`] trait lists and sets the
//! tunables of any of them: `Options::default().describe()` gives names, help and allowed values, and
//! `options.set(name, value)` returns whether the name was its own. `options.rs` has an example.
//!
//! This crate is internal to jitlab.

#[cfg(feature = "conformance")]
pub mod conformance;
mod memory;
mod options;
mod relocatable;
pub mod x64;

pub use memory::CodeMemory;
pub use options::{Choice, Options, Tunable};
pub use relocatable::{Reach, Relocatable, Relocation};

/// One of at most 32 registers, of all classes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Register(pub u8);

impl Register {
    #[inline]
    pub fn index(self) -> usize {
        self.0.into()
    }
}

/// A compiled function in [`CodeMemory`].
#[derive(Clone, Copy, Debug)]
pub struct Code {
    pub entry: *const u8,
    /// Bytes of instructions and of the constants and tables that they use.
    pub size: usize,
}

#[derive(Debug, thiserror::Error)]
pub enum CompileError {
    #[error("the code memory is full")]
    MemoryFull,
    #[error("{0}")]
    Backend(String),
}

/// A back end that turns LIR into x86-64-v3 code, whatever else the host supports.
pub trait LirCodeGen {
    /// One-time set-up, called before the first `compile` so that it can be timed apart.
    fn initialize(&mut self) {}

    /// `reach` says which callees the code may name by their distance.
    fn compile(&mut self, function: &jitlab_lir::Function, reach: Reach) -> Result<Relocatable, CompileError>;

    /// The back end's own IR for `function`, optimized, as text.
    fn own_ir(&mut self, _function: &jitlab_lir::Function, _reach: Reach) -> Option<String> {
        None
    }
}
