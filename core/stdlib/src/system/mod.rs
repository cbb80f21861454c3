//! Variables, classes, functions, errors, output, files, serialization and the process.

mod assertions;
mod autoload;
mod classes;
mod clocks;
mod dump;
pub(crate) mod errors;
pub(crate) mod files;
mod functions;
mod headers;
mod json;
mod options;
mod output;
pub(crate) mod process;
pub(crate) mod serialization;
pub(crate) mod symbols;
pub(crate) mod types;

use jitlab_vm::builtin::Library;
use jitlab_vm::{Thrown, Vm};

use crate::define_all;
use crate::running::value_error;

pub(crate) static LIBRARIES: &[&Library] = &[
    &assertions::LIBRARY,
    &classes::LIBRARY,
    &autoload::LIBRARY,
    &dump::LIBRARY,
    &errors::LIBRARY,
    &clocks::LIBRARY,
    &options::LIBRARY,
    &files::control::LIBRARY,
    &files::folders::LIBRARY,
    &files::paths::LIBRARY,
    &files::patterns::LIBRARY,
    &files::records::LIBRARY,
    &files::status::LIBRARY,
    &files::streams::LIBRARY,
    &files::tree::LIBRARY,
    &functions::LIBRARY,
    &headers::LIBRARY,
    &json::LIBRARY,
    &output::LIBRARY,
    &process::LIBRARY,
    &serialization::LIBRARY,
    &symbols::LIBRARY,
    &types::LIBRARY,
];

/// Refuses an option that PHP has and we lack.
fn unsupported(vm: &mut Vm, argument: usize) -> Thrown {
    value_error(vm, argument, "has a value that jitlab does not support")
}
