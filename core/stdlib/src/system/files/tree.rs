//! Looks at and changes the tree of folders and files.

use jitlab_vm::builtin::{Library, OrFalse};
use jitlab_vm::{Result, Str, Vm, builtin, builtins};

use super::{as_path, checked_path, path_text};

#[builtin]
fn file_exists(filename: &Str) -> bool {
    as_path(filename).exists()
}

#[builtin]
fn is_file(filename: &Str) -> bool {
    as_path(filename).is_file()
}

#[builtin]
fn is_dir(filename: &Str) -> bool {
    as_path(filename).is_dir()
}

#[builtin]
fn realpath(vm: &mut Vm, path: &Str) -> Result<OrFalse<Str>> {
    let path = checked_path(vm, if path.is_empty() { b"." } else { path }, 1)?;
    Ok(OrFalse(path.canonicalize().ok().map(path_text)))
}

#[builtin]
fn stream_resolve_include_path(vm: &mut Vm, filename: &Str) -> Result<OrFalse<Str>> {
    checked_path(vm, filename, 1)?;
    Ok(OrFalse(vm.resolve_include_path(filename).ok().map(path_text)))
}

#[builtin]
fn getcwd() -> OrFalse<Str> {
    OrFalse(std::env::current_dir().ok().map(path_text))
}

pub(in crate::system) static LIBRARY: Library = Library {
    functions: builtins![file_exists, is_file, is_dir, realpath, stream_resolve_include_path, getcwd],
    ..Library::EMPTY
};
