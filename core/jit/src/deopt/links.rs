//! The code of each side region, kept where other code can load it and so go there with no snapshot.

use std::cell::Cell;

use jitlab_bytecode::Pc;
use jitlab_vm::Function;
use jitlab_vm::tier::Entry;
use rustc_hash::FxHashMap;

/// By the function's address, and the instruction at which the region starts.
#[derive(Default)]
pub(crate) struct Links(FxHashMap<(usize, Pc), Box<Cell<Option<Entry>>>>);

impl Links {
    pub fn code_at(&self, function: &Function, pc: Pc) -> Option<Entry> {
        self.0.get(&(function.address(), pc))?.get()
    }

    /// It stays at its address for as long as any code does.
    pub fn cell(&mut self, function: &Function, pc: Pc) -> &Cell<Option<Entry>> {
        self.0.entry((function.address(), pc)).or_default()
    }
}
