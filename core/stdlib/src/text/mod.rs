//! Strings, regular expressions and hashes.

mod bytes;
mod compare;
mod ctype;
mod digest;
mod escapes;
mod pcre;
mod pieces;
pub(crate) mod printf;
mod replace;
mod search;
mod shape;

use jitlab_vm::builtin::Library;

static ALIASES: Library =
    Library { functions: &[compare::STRCOLL, pieces::JOIN, search::STRCHR, shape::CHOP], ..Library::EMPTY };

pub(crate) static LIBRARIES: &[&Library] = &[
    &ALIASES,
    &compare::LIBRARY,
    &ctype::LIBRARY,
    &digest::LIBRARY,
    &escapes::LIBRARY,
    &pcre::LIBRARY,
    &pcre::matching::LIBRARY,
    &pcre::replacing::LIBRARY,
    &pieces::LIBRARY,
    &printf::LIBRARY,
    &replace::LIBRARY,
    &search::LIBRARY,
    &shape::LIBRARY,
];
