//! Control flow: branches, joins, loops, jump tables, versions of blocks, and links to side regions.

mod links;
pub(crate) mod loops;
mod merge;
mod switches;
mod versions;
