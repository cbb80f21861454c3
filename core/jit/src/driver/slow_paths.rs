//! Where compiled code has had to call a generic implementation or to exit, and how often.

use std::cell::Cell;

use jitlab_hir::Resume;
use jitlab_vm::Function;
use jitlab_vm::code::op::Op;
use rustc_hash::FxHashMap;

use crate::Jit;

pub struct SlowPath {
    pub function: &'static Function,
    pub line: u32,
    pub opcode: &'static str,
    pub reason: &'static str,
    pub count: u64,
}

/// A counter for each instruction, which compiled code increments.
#[derive(Default)]
pub(crate) struct GenericCounts(FxHashMap<*const Op, (&'static Function, &'static Op, Box<Cell<u64>>)>);

impl GenericCounts {
    pub fn counter(&mut self, function: &'static Function, op: &'static Op) -> *mut u64 {
        self.0.entry(op).or_insert_with(|| (function, op, Box::default())).2.as_ptr()
    }
}

impl Jit {
    /// The commonest first. Generic implementations are among them only with [`crate::Settings::counts_slow_paths`].
    pub fn slow_paths(&self) -> Vec<SlowPath> {
        let generic =
            self.exits.generic_counts.0.values().map(|(function, op, count)| (*function, *op, "generic", count.get()));
        let exits = self.exits.records.iter().filter(|record| record.total > 0).map(|record| {
            let reason = match record.resume {
                Resume::Retry => "exit: a guard failed",
                Resume::Unreached => "exit: not in the region",
                Resume::Settle | Resume::SettleJump => "exit: work was pending",
                Resume::Entry => "exit: a variable's type changed",
                Resume::CountedOut => "exit: its counter ran out",
                Resume::Unwind => "exit: an exception",
            };
            (self.exits.function_of(record), record.op, reason, record.total)
        });
        let mut paths: FxHashMap<_, SlowPath> = FxHashMap::default();
        for (function, op, reason, count) in generic.chain(exits).filter(|&(.., count)| count > 0) {
            let line = function.linked().bytecode.code[function.linked().pc_of(op) as usize].line;
            let path = SlowPath { function, line, opcode: op.opcode.info().name, reason, count: 0 };
            paths.entry((std::ptr::from_ref(op), reason)).or_insert(path).count += count;
        }
        let mut paths: Vec<_> = paths.into_values().collect();
        paths.sort_by_cached_key(|it| {
            (std::cmp::Reverse(it.count), it.function.full_name(), it.line, it.opcode, it.reason)
        });
        paths
    }
}
