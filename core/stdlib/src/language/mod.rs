//! What a program may ask about itself: its variables, functions, classes and errors.

pub(crate) mod assertions;
pub(crate) mod autoload;
pub(crate) mod classes;
pub(crate) mod dump;
pub(crate) mod errors;
mod functions;
pub(crate) mod symbols;
pub(crate) mod types;

use jitlab_vm::builtin::Library;

/// Those that PHP counts as its core, and not as the standard extension.
pub(crate) static CORE_LIBRARIES: &[&Library] = &[&classes::LIBRARY, &errors::LIBRARY];

pub(crate) static LIBRARIES: &[&Library] =
    &[&assertions::LIBRARY, &dump::LIBRARY, &functions::LIBRARY, &symbols::LIBRARY, &types::LIBRARY];
