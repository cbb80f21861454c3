//! What can be learnt about a function without changing it. Each analysis builds on the one before:
//! `cfg`, `dominance`, `ssa`, `inference`, `effects`. Only `callees` looks at the rest of the file.

mod callees;
mod cfg;
mod dominance;
mod effects;
mod inference;
mod knowledge;
mod phi_placement;
mod range;
pub mod rules;
mod ssa;

pub use callees::{Callee, Callees};
pub use cfg::{Block, Cfg, EdgeKind};
pub use effects::is_silent;
pub use inference::Inference;
pub use knowledge::{ANY_KEY, Knowledge, is_relative_class};
pub use range::Range;
pub use ssa::{Definition, Ssa, User, Value};
