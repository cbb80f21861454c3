//! Arrays, iterators and mathematics.

mod bases;
mod build;
mod callbacks;
pub(crate) mod elements;
mod hybrid_sort;
mod iterators;
mod math;
pub(crate) mod natural;
mod pointer;
mod random;
mod randomizer;
mod range;
mod reshape;
mod rounding;
mod search;
mod sequence;
mod sets;
mod sort;
pub(crate) mod spl;

use jitlab_vm::builtin::Library;

pub(crate) static LIBRARIES: &[&Library] = &[
    &bases::LIBRARY,
    &build::LIBRARY,
    &callbacks::LIBRARY,
    &iterators::LIBRARY,
    &math::LIBRARY,
    &pointer::LIBRARY,
    &random::LIBRARY,
    &randomizer::LIBRARY,
    &range::LIBRARY,
    &reshape::LIBRARY,
    &rounding::LIBRARY,
    &search::LIBRARY,
    &sequence::LIBRARY,
    &sets::LIBRARY,
    &sort::LIBRARY,
    &spl::LIBRARY,
];
