//! Counts the checks that compiled code runs, which is how the papers on basic block versioning compare strategies.
//!
//! What the interpreter, a helper or a built-in checks is not counted.

use std::cell::Cell;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy)]
pub enum Checked {
    /// A test of a value's tag, whether it guards, branches, or asks if the value is counted.
    Type,
    /// Any other test that may leave the fast path: of a class, a bound, an overflow, pending work and so on.
    Guard,
    /// One added to a reference count, or taken from it.
    Count,
}

#[derive(Default)]
pub(crate) struct CheckCounters([Cell<u64>; 3]);

/// Where generated code adds to the counters.
#[derive(Clone, Copy)]
pub struct CounterAddresses(usize);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct CheckCounts {
    pub type_tests: u64,
    pub other_guards: u64,
    pub count_operations: u64,
}

impl CheckCounters {
    pub fn addresses(&self) -> CounterAddresses {
        CounterAddresses(self.0.as_ptr() as usize)
    }

    pub fn counts(&self) -> CheckCounts {
        let [type_tests, other_guards, count_operations] = self.0.each_ref().map(Cell::get);
        CheckCounts { type_tests, other_guards, count_operations }
    }
}

impl CounterAddresses {
    pub fn of(self, checked: Checked) -> usize {
        self.0 + checked as usize * size_of::<u64>()
    }
}
