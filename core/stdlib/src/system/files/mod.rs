//! Local files, and the streams that read and write them.

pub(super) mod control;
pub(super) mod folders;
pub(super) mod paths;
pub(super) mod patterns;
pub(super) mod records;
pub(super) mod status;

mod stream;
pub(crate) mod streams;
pub(super) mod tree;

use std::ffi::OsStr;
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use jitlab_vm::{Result, Str, Vm};

use crate::running::{running_name, value_error};

fn as_path(name: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(name.strip_prefix(b"file://").unwrap_or(name)))
}

/// The path in the argument at this position.
fn checked_path<'a>(vm: &mut Vm, name: &'a [u8], argument: usize) -> Result<&'a Path> {
    if name.contains(&0) {
        Err(value_error(vm, argument, "must not contain any null bytes"))
    } else {
        Ok(as_path(name))
    }
}

fn path_text(path: impl AsRef<OsStr>) -> Str {
    path.as_ref().as_bytes().into()
}

/// The system's own words for an error.
fn reason(error: &io::Error) -> String {
    error.to_string().split(" (os error").next().unwrap_or_default().to_owned()
}

/// Turns a failure into the warning "function(subject): context reason".
fn or_warn<T>(vm: &mut Vm, outcome: io::Result<T>, subject: &str, context: &str) -> Result<Option<T>> {
    match outcome {
        Ok(value) => Ok(Some(value)),
        Err(error) => vm.warn(format!("{}({subject}): {context}{}", running_name(vm), reason(&error))).map(|()| None),
    }
}

pub(super) fn write_to_stderr(vm: &mut Vm, bytes: &[u8]) -> io::Result<()> {
    vm.output.flush();
    io::stderr().write_all(bytes)
}
