//! Our own optimizing back end: a sea of nodes, global code motion and linear scan. Start reading at `pipeline.rs`.
//!
//! This crate is internal to jitlab.

#![forbid(unsafe_code)]

mod cfg;
mod graph;
mod id;
mod input;
mod options;
mod passes;
mod pipeline;
mod regalloc;
mod schedule;
mod target;

use jitlab_lir::Function;
use jitlab_machine::{CompileError, LirCodeGen, Reach, Relocatable};

pub use input::Input;
pub use options::Options;

#[derive(Debug, Default)]
pub struct Ir {
    options: Options,
}

impl Ir {
    pub fn new(options: Options) -> Self {
        Self { options }
    }
}

impl LirCodeGen for Ir {
    fn compile(&mut self, function: &Function, reach: Reach) -> Result<Relocatable, CompileError> {
        Input::from_lir(function, self.options).compile(function.exit_buffer, reach)
    }

    fn own_ir(&mut self, function: &Function, _: Reach) -> Option<String> {
        Some(dump(function, self.options))
    }
}

/// The optimized graph of `function` as text, in the order in which it would run.
pub fn dump(function: &Function, options: Options) -> String {
    Input::from_lir(function, options).dump().unwrap_or_else(|error| error.to_string())
}
