//! Files, folders and streams.
//!
//! A name goes to one of the [`wrappers`], which opens one of the [`backends`]. A [`stream`] adds PHP's buffer and
//! [`filters`] to that backend. The other modules hold the built-in functions.

#[cfg(feature = "sqlite")]
pub(crate) mod adapters;
mod attributes;
pub(crate) mod backends;
pub(crate) mod contexts;
pub(crate) mod control;
pub(crate) mod filters;
pub(crate) mod folders;
mod paths;
mod patterns;
pub(crate) mod records;
mod select;
pub(crate) mod status;
pub(crate) mod stream;
pub(crate) mod streams;
mod tree;
pub(crate) mod wrappers;

use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use jitlab_vm::builtin::Library;
pub(crate) use jitlab_vm::system_reason as reason;
use jitlab_vm::{Resource, Result, Str, Thrown, Vm};

use crate::running::value_error;

pub(crate) use attributes::current_umask;
pub(crate) use tree::sys_get_temp_dir;

pub(crate) static LIBRARIES: &[&Library] = &[
    &attributes::LIBRARY,
    &contexts::LIBRARY,
    &control::ALIASES,
    &control::LIBRARY,
    &filters::LIBRARY,
    &filters::user::LIBRARY,
    &folders::LIBRARY,
    &paths::LIBRARY,
    &patterns::LIBRARY,
    &records::LIBRARY,
    &select::LIBRARY,
    &status::LIBRARY,
    &streams::LIBRARY,
    &tree::LIBRARY,
    &wrappers::registry::LIBRARY,
];

/// A path of this length or more is too long for the system.
const MAX_PATH_LENGTH: usize = 4096;

/// The command line's standard streams have the numbers below this.
const FIRST_RESOURCE_ID: u32 = 4;

#[derive(Default)]
struct ResourceCount(u32);

pub(crate) fn new_resource(vm: &mut Vm, kind: &'static str, state: impl std::any::Any) -> Resource {
    let count = &mut vm.state::<ResourceCount>().0;
    let id = FIRST_RESOURCE_ID.wrapping_add(*count);
    *count = count.wrapping_add(1);
    Resource::new(id, kind, state)
}

/// The state of a resource that is open and of the right type, which PHP's message calls `description`.
pub(crate) fn state_of<'a, T: 'static>(vm: &mut Vm, resource: &'a Resource, description: &str) -> Result<&'a T> {
    resource.state().filter(|_| resource.kind() != "Unknown").ok_or_else(|| invalid_resource(vm, description))
}

#[cold]
pub(crate) fn invalid_resource(vm: &mut Vm, description: &str) -> Thrown {
    vm.type_error(format!("{}: supplied resource is not a valid {description} resource", vm.origin()))
}

pub(crate) fn as_path(name: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(name))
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
fn or_warn<T>(
    vm: &mut Vm,
    outcome: std::result::Result<T, impl Into<io::Error>>,
    subject: &[u8],
    context: &str,
) -> Result<Option<T>> {
    match outcome {
        Ok(value) => Ok(Some(value)),
        Err(error) => warn_about(vm, subject, &format!("{context}{}", reason(&error.into()))).map(|()| None),
    }
}

/// The warning "function(subject): complaint".
#[cold]
fn warn_about(vm: &mut Vm, subject: &[u8], complaint: &str) -> Result<()> {
    let origin = vm.origin();
    let function = origin.trim_end_matches("()");
    vm.warn(Str::concat(&[function.as_bytes(), b"(", subject, b"): ", complaint.as_bytes()]))
}
