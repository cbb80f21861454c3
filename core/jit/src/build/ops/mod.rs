//! The specialised form of each instruction, by subject, and the call of its generic implementation.

mod arithmetic;
pub(super) mod arrays;
mod comparisons;
mod declared_types;
mod generic;
mod iteration;
mod objects;
mod references;
mod slots;
mod strings;
mod variables;
mod verification;
