//! Strings, regular expressions and hashes.

mod addresses;
pub(crate) mod bytes;
pub(crate) mod charset;
mod compare;
pub(crate) mod csv;
mod ctype;
mod digest;
pub(crate) mod escapes;
mod filter;
mod hashers;
mod html;
mod ini;
mod locale;
mod mail;
pub(crate) mod multibyte;
mod number_format;
mod pack;
mod pcre;
mod phonetic;
mod pieces;
pub(crate) mod printf;
mod replace;
pub(crate) mod scanf;
mod search;
mod shape;
mod url;

use jitlab_vm::builtin::Library;

static ALIASES: Library =
    Library { functions: &[compare::STRCOLL, pieces::JOIN, search::STRCHR, shape::CHOP], ..Library::EMPTY };

pub(crate) static LIBRARIES: &[&Library] = &[
    &ALIASES,
    &compare::LIBRARY,
    &ctype::LIBRARY,
    &digest::LIBRARY,
    &escapes::LIBRARY,
    &html::LIBRARY,
    &locale::LIBRARY,
    &addresses::LIBRARY,
    &csv::LIBRARY,
    &filter::LIBRARY,
    &ini::LIBRARY,
    &mail::LIBRARY,
    &phonetic::LIBRARY,
    &scanf::LIBRARY,
    &url::LIBRARY,
    &pack::LIBRARY,
    &pcre::LIBRARY,
    &pcre::matching::LIBRARY,
    &pcre::replacing::LIBRARY,
    &pieces::LIBRARY,
    &printf::LIBRARY,
    &number_format::LIBRARY,
    &replace::LIBRARY,
    &search::LIBRARY,
    &shape::LIBRARY,
];

/// The values of a list of PHP expressions.
#[cfg(test)]
fn json_of(expressions: &str) -> String {
    crate::testing::php(&format!("echo json_encode([{expressions}]);"))
}
