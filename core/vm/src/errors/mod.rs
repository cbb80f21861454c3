//! What interrupts a program: diagnostics, exceptions, and work that waits for the end of an instruction.

pub(crate) mod backtrace;
pub(crate) mod diagnostics;
pub(crate) mod pending;
pub(crate) mod throwable;
pub(crate) mod unwind;
