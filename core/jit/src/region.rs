//! A region: the part of a function that is compiled as one piece of code.

use jitlab_bytecode::{Pc, TypeSet};
use jitlab_vm::op::Op;
use jitlab_vm::profile::Profile;
use jitlab_vm::tier::Start;
use jitlab_vm::{Function, Linked};

/// All that can be reached from the start without an exception, less what has never run if that is to be left out.
pub struct Region {
    pub function: &'static Function,
    pub start: Start,
    /// What each variable has held on entering the region midway. Empty if nothing is to be guessed.
    pub(crate) entry_types: Vec<TypeSet>,
    pub(crate) only_what_has_run: bool,
    included: Vec<bool>,
    predecessors: Vec<u32>,
}

impl Region {
    pub(crate) fn new(function: &'static Function, start: Start, only_what_has_run: bool) -> Self {
        let linked = function.linked();
        let length = linked.ops.len();
        let mut region = Self {
            function,
            start,
            entry_types: Vec::new(),
            only_what_has_run,
            included: vec![false; length],
            predecessors: vec![0; length],
        };
        let mut work = vec![region.first()];
        while let Some(pc) = work.pop() {
            region.predecessors[pc as usize] += 1;
            let is_wanted =
                !only_what_has_run || pc == region.first() || linked.ops[pc as usize].profile.has(Profile::RAN);
            if is_wanted && !std::mem::replace(&mut region.included[pc as usize], true) {
                work.extend(linked.bytecode.successors(pc));
            }
        }
        region
    }

    pub fn linked(&self) -> &'static Linked {
        self.function.linked()
    }

    pub fn op(&self, pc: Pc) -> &'static Op {
        &self.linked().ops[pc as usize]
    }

    /// The instruction at which the code starts.
    pub fn first(&self) -> Pc {
        match self.start {
            Start::Entry => 0,
            Start::Midway { pc, .. } => pc,
        }
    }

    pub fn includes(&self, pc: Pc) -> bool {
        self.included[pc as usize]
    }

    /// The included instructions, in order.
    pub fn instructions(&self) -> impl Iterator<Item = Pc> {
        (0..self.included.len() as Pc).filter(|&pc| self.includes(pc))
    }

    /// Whether more than one edge leads here, counting the way into the region.
    pub fn is_join(&self, pc: Pc) -> bool {
        self.predecessors[pc as usize] > 1
    }

    /// For profilers and listings.
    pub fn name(&self) -> String {
        let line = self.linked().bytecode.code[self.first() as usize].line;
        let name = if self.function.name.is_empty() { "{main}".to_owned() } else { self.function.full_name() };
        format!("{name}:{line}")
    }
}
