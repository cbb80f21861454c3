//! Code that can be suspended: generators, which keep one frame, and fibers, which keep whole stacks.

pub(crate) mod fiber;
pub(crate) mod generator;
