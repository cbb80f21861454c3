//! Local files, and the streams that read and write them.

#[cfg(feature = "sqlite")]
pub(crate) mod adapters;
mod control;
mod folders;
mod paths;
mod patterns;
mod records;
mod status;
mod stream;
pub(crate) mod streams;
mod tree;

use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use jitlab_vm::builtin::Library;
pub(crate) use jitlab_vm::system_reason as reason;
use jitlab_vm::{Result, Str, Vm};

use crate::running::{running_name, value_error};

pub(crate) use status::current_umask;
pub(crate) use tree::sys_get_temp_dir;

pub(crate) static LIBRARIES: &[&Library] = &[
    &control::LIBRARY,
    &folders::LIBRARY,
    &paths::LIBRARY,
    &patterns::LIBRARY,
    &records::LIBRARY,
    &status::LIBRARY,
    &streams::LIBRARY,
    &tree::LIBRARY,
];

pub(crate) fn as_path(name: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(name.strip_prefix(b"file://").unwrap_or(name)))
}

/// The path in the argument at this position.
pub(crate) fn checked_path<'a>(vm: &mut Vm, name: &'a [u8], argument: usize) -> Result<&'a Path> {
    if name.contains(&0) {
        Err(value_error(vm, argument, "must not contain any null bytes"))
    } else {
        Ok(as_path(name))
    }
}

pub(crate) fn path_text(path: impl AsRef<OsStr>) -> Str {
    path.as_ref().as_bytes().into()
}

/// Turns a failure into the warning "function(subject): context reason".
fn or_warn<T>(vm: &mut Vm, outcome: io::Result<T>, subject: &str, context: &str) -> Result<Option<T>> {
    match outcome {
        Ok(value) => Ok(Some(value)),
        Err(error) => vm.warn(format!("{}({subject}): {context}{}", running_name(vm), reason(&error))).map(|()| None),
    }
}
