//! Strings, regular expressions and hashes.

mod bytes;
mod digest;
mod pieces;
pub(crate) mod printf;
mod replace;
mod search;
mod shape;

use jitlab_vm::builtin::Library;

static ALIASES: Library = Library { functions: &[pieces::JOIN, search::STRCHR, shape::CHOP], ..Library::EMPTY };

pub(crate) static LIBRARIES: &[&Library] = &[
    &ALIASES,
    &digest::LIBRARY,
    &pieces::LIBRARY,
    &printf::LIBRARY,
    &replace::LIBRARY,
    &search::LIBRARY,
    &shape::LIBRARY,
];
