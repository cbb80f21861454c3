//! Variables, classes, functions, errors, output and files.

mod assertions;
mod classes;
mod dump;
mod errors;
pub(crate) mod files;
mod functions;
mod json;
mod output;
mod process;
pub(crate) mod serialization;
pub(crate) mod symbols;
pub(crate) mod types;

use jitlab_vm::builtin::Library;
use jitlab_vm::{Thrown, Vm};

use crate::define_all;

pub(crate) static LIBRARIES: &[&Library] = &[
    &assertions::LIBRARY,
    &classes::LIBRARY,
    &dump::LIBRARY,
    &errors::LIBRARY,
    &files::paths::LIBRARY,
    &files::streams::LIBRARY,
    &files::tree::LIBRARY,
    &functions::LIBRARY,
    &json::LIBRARY,
    &output::LIBRARY,
    &process::LIBRARY,
    &serialization::LIBRARY,
    &symbols::LIBRARY,
    &types::LIBRARY,
];

/// The name of the running built-in, which starts its messages.
fn running_name(vm: &Vm) -> String {
    vm.frames().next().expect("a built-in is running").function.full_name()
}

fn value_error(vm: &mut Vm, argument: usize, complaint: &str) -> Thrown {
    vm.argument_error("ValueError", argument, complaint)
}

/// Refuses an option that PHP has and we lack.
fn unsupported(vm: &mut Vm, argument: usize) -> Thrown {
    value_error(vm, argument, "has a value that jitlab does not support")
}
