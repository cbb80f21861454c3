//! What a program may ask about itself: its variables, functions, classes and errors.

pub(crate) mod assertions;
mod autoload;
mod classes;
pub(crate) mod dump;
pub(crate) mod errors;
mod functions;
pub(crate) mod symbols;
pub(crate) mod types;

use jitlab_vm::builtin::Library;

pub(crate) static LIBRARIES: &[&Library] = &[
    &assertions::LIBRARY,
    &autoload::LIBRARY,
    &classes::LIBRARY,
    &dump::LIBRARY,
    &errors::LIBRARY,
    &functions::LIBRARY,
    &symbols::LIBRARY,
    &types::LIBRARY,
];
