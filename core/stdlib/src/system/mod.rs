//! Variables, classes, functions, errors, output and files.

mod assertions;
mod classes;
mod dump;
mod errors;
mod files;
mod functions;
mod json;
mod output;
mod process;
mod serialization;
pub(crate) mod symbols;
mod types;

use jitlab_vm::builtin::Library;
use jitlab_vm::{Thrown, Vm};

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

fn define_all(vm: &mut Vm, constants: &[(&str, i64)]) {
    for &(name, value) in constants {
        vm.define(name, value);
    }
}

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
