//! SPL's iterators, most of which wrap other iterators.
//!
//! As in PHP, an outer iterator drives its inner one as `foreach` would, and keeps a copy of the current key and value.

mod append;
mod caching;
mod filter;
pub(super) mod functions;
mod multiple;
mod outer;
mod recursive;
mod regex;
mod sequence;
mod tree;

use jitlab_vm::builtin::{BuiltinClass, Library};

pub(super) static LIBRARY: Library = Library {
    classes: &[
        BuiltinClass::new(
            "OuterIterator",
            "interface OuterIterator extends Iterator { function getInnerIterator(): ?Iterator; }",
        ),
        BuiltinClass::new(
            "SeekableIterator",
            "interface SeekableIterator extends Iterator { function seek(int $offset): void; }",
        ),
        BuiltinClass::new(
            "RecursiveIterator",
            "interface RecursiveIterator extends Iterator {
                function hasChildren(): bool;
                function getChildren(): ?RecursiveIterator;
            }",
        ),
        outer::CLASS,
        filter::FILTER,
        filter::CALLBACK_FILTER,
        filter::RECURSIVE_CALLBACK_FILTER,
        filter::RECURSIVE_FILTER,
        filter::PARENT,
        regex::REGEX,
        regex::RECURSIVE_REGEX,
        sequence::EMPTY,
        sequence::LIMIT,
        sequence::INFINITE,
        sequence::NO_REWIND,
        caching::CACHING,
        caching::RECURSIVE_CACHING,
        append::CLASS,
        multiple::CLASS,
        recursive::CLASS,
        tree::CLASS,
    ],
    ..Library::EMPTY
};
