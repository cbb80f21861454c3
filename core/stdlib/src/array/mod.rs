//! The array functions.

mod build;
pub(crate) mod callbacks;
pub(crate) mod elements;
mod hybrid_sort;
pub(crate) mod natural;
mod pointer;
mod range;
mod reshape;
mod search;
mod sequence;
mod sets;
pub(crate) mod sort;

use jitlab_vm::builtin::Library;

pub(crate) static LIBRARIES: &[&Library] = &[
    &build::LIBRARY,
    &callbacks::LIBRARY,
    &pointer::LIBRARY,
    &range::LIBRARY,
    &reshape::LIBRARY,
    &search::LIBRARY,
    &sequence::LIBRARY,
    &sets::LIBRARY,
    &sort::LIBRARY,
];
