//! Functions and instructions in the form that runs, with the caches and profiles that stand beside them.

pub mod cache;
pub(crate) mod function;
pub(crate) mod name_cache;
pub mod op;
pub mod profile;
mod requirements;
