//! Strings, regular expressions and hashes.

pub(crate) mod bytes;
mod compare;
mod ctype;
mod digest;
pub(crate) mod escapes;
mod html;
mod locale;
mod multibyte;
mod pack;
mod pcre;
mod pieces;
pub(crate) mod printf;
mod replace;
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
    &multibyte::LIBRARY,
    &url::LIBRARY,
    &pack::LIBRARY,
    &pcre::LIBRARY,
    &pcre::matching::LIBRARY,
    &pcre::replacing::LIBRARY,
    &pieces::LIBRARY,
    &printf::LIBRARY,
    &replace::LIBRARY,
    &search::LIBRARY,
    &shape::LIBRARY,
];

/// The values of a list of PHP expressions.
#[cfg(test)]
fn json_of(expressions: &str) -> String {
    crate::testing::php(&format!("echo json_encode([{expressions}]);"))
}
