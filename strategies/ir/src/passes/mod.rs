//! The optimizations of the graph. `pipeline.rs` gives their order, except that `fold` runs whenever a node is made.

pub mod dead_code;
pub mod dead_stores;
pub mod fold;
pub mod phis;
pub mod redundancy;
pub mod sccp;
pub mod threading;
