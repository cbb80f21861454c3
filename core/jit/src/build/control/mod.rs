//! Control flow: branches, joins, loops and jump tables.

pub(crate) mod loops;
mod merge;
mod switches;
