//! Functions and instructions in the form that runs, with the caches and profiles that stand beside them.

pub(crate) mod function;
mod inline_cache;
pub(crate) mod name_cache;
pub mod op;
pub mod profile;
