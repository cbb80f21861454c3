//! The string functions, which work on bytes.

mod addresses;
pub(crate) mod bytes;
mod compare;
pub(crate) mod csv;
pub(crate) mod ctype;
pub(crate) mod escapes;
pub(crate) mod filter;
pub(crate) mod ini;
mod locale;
pub(crate) mod mail;
mod number_format;
mod pack;
mod phonetic;
pub(crate) mod pieces;
pub(crate) mod printf;
pub(crate) mod replace;
pub(crate) mod scanf;
pub(crate) mod search;
pub(crate) mod shape;
mod url;
mod versions;

use jitlab_vm::builtin::Library;

static ALIASES: Library =
    Library { functions: &[compare::STRCOLL, pieces::JOIN, search::STRCHR, shape::CHOP], ..Library::EMPTY };

pub(crate) static LIBRARIES: &[&Library] = &[
    &ALIASES,
    &addresses::LIBRARY,
    &compare::LIBRARY,
    &csv::LIBRARY,
    &escapes::LIBRARY,
    &ini::LIBRARY,
    &locale::LIBRARY,
    &mail::LIBRARY,
    &number_format::LIBRARY,
    &pack::LIBRARY,
    &phonetic::LIBRARY,
    &pieces::LIBRARY,
    &printf::LIBRARY,
    &replace::LIBRARY,
    &scanf::LIBRARY,
    &search::LIBRARY,
    &shape::LIBRARY,
    &url::LIBRARY,
    &versions::LIBRARY,
];
