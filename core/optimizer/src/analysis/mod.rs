//! What can be learnt about a function without changing it. Each analysis builds on the one before:
//! `cfg`, `dominators`, `ssa`, `inference`.

mod callees;
mod cfg;
mod dominators;
mod inference;
mod knowledge;
mod phi_placement;
mod ssa;
pub mod type_rules;

pub use callees::Callees;
pub use cfg::Cfg;
pub use inference::Inference;
pub use ssa::{Definition, Ssa, User, Value};
