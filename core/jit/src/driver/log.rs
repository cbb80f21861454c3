//! What is remembered of each compilation, to name generated code in a profile and to chart compile latency.

use std::ops::Range;

use jitlab_bytecode::Pc;
use jitlab_vm::Function;

pub struct Compilation {
    pub function: &'static Function,
    /// The instruction at which the code starts.
    pub first: Pc,
    /// All the code memory that the back end took.
    pub addresses: Range<usize>,
    /// Bytecode instructions, inlined ones included.
    pub ops: u64,
    pub code_bytes: u64,
    pub compile_ns: u64,
    /// The back end's own part of `compile_ns`. The rest is lowering.
    pub backend_ns: u64,
}

impl Compilation {
    pub fn line(&self) -> u32 {
        self.function.linked().bytecode.code[self.first as usize].line
    }
}
