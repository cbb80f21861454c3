//! Special files, access to files, and terminals.

use std::ffi::CString;
use std::os::fd::RawFd;

use jitlab_vm::builtin::{Library, OrFalse};
use jitlab_vm::{Engine, Result, Str, Value, Vm, builtin, builtins, type_name};
use nix::errno::Errno;

use super::{checked, noting, succeeds};
use crate::define_all;
use crate::file::backends::Cast;
use crate::file::stream::Stream;
use crate::file::{checked_path, path_text};
use crate::running::{value_error, warn};

pub(super) static LIBRARY: Library = Library {
    functions: builtins![
        posix_ctermid,
        posix_ttyname,
        posix_isatty,
        posix_getcwd,
        posix_mkfifo,
        posix_mknod,
        posix_access,
        posix_eaccess
    ],
    start,
    ..Library::EMPTY
};

fn start(engine: &mut Engine) {
    let access = [
        ("POSIX_F_OK", libc::F_OK),
        ("POSIX_X_OK", libc::X_OK),
        ("POSIX_W_OK", libc::W_OK),
        ("POSIX_R_OK", libc::R_OK),
    ];
    define_all(engine, &access.map(|(name, number)| (name, number.into())));
    let kinds = [
        ("POSIX_S_IFREG", libc::S_IFREG),
        ("POSIX_S_IFCHR", libc::S_IFCHR),
        ("POSIX_S_IFBLK", libc::S_IFBLK),
        ("POSIX_S_IFIFO", libc::S_IFIFO),
        ("POSIX_S_IFSOCK", libc::S_IFSOCK),
    ];
    define_all(engine, &kinds.map(|(name, number)| (name, number.into())));
}

/// The path in the first argument.
pub(super) fn path_argument(vm: &mut Vm, path: &Str) -> Result<CString> {
    checked_path(vm, path, 1)?;
    Ok(CString::new(&path[..]).expect("the path has no null byte"))
}

/// The first argument, which is a stream or a number. It gives nothing after a warning.
pub(super) fn descriptor_argument(vm: &mut Vm, argument: &Value) -> Result<Option<RawFd>> {
    if let Some(resource) = argument.as_resource() {
        let stream = Stream::of(vm, resource)?;
        let backend = stream.backend();
        let descriptor = backend.descriptor(vm, Cast::Select)?;
        if descriptor.is_none() {
            warn(vm, format_args!("Could not use stream of type '{}'", backend.kind()))?;
        }
        return Ok(descriptor);
    }
    if argument.as_array().is_some() || argument.as_object().is_some() {
        let given = type_name(argument);
        let complaint = format_args!("Argument #1 ($file_descriptor) must be of type int|resource, {given} given");
        return warn(vm, complaint).map(|()| None);
    }
    // The system refuses a negative number, as it does any other that is not open.
    Ok(Some(RawFd::try_from(vm.to_int(argument)?).unwrap_or(-1)))
}

fn is_terminal(vm: &mut Vm, descriptor: RawFd) -> bool {
    // SAFETY: the call takes any number.
    let is_terminal = unsafe { libc::isatty(descriptor) } == 1;
    is_terminal || succeeds::<()>(vm, Err(Errno::last()))
}

#[builtin]
fn posix_isatty(vm: &mut Vm, #[shown("")] file_descriptor: &Value) -> Result<bool> {
    Ok(descriptor_argument(vm, file_descriptor)?.is_some_and(|descriptor| is_terminal(vm, descriptor)))
}

#[builtin]
fn posix_ttyname(vm: &mut Vm, #[shown("")] file_descriptor: &Value) -> Result<OrFalse<Str>> {
    let terminal = descriptor_argument(vm, file_descriptor)?.filter(|&descriptor| is_terminal(vm, descriptor));
    let name = terminal.and_then(|descriptor| std::fs::read_link(format!("/proc/self/fd/{descriptor}")).ok());
    Ok(OrFalse(name.map(path_text)))
}

/// Linux has one name for the terminal of any process.
#[builtin]
fn posix_ctermid() -> OrFalse<Str> {
    OrFalse(Some("/dev/tty".into()))
}

#[builtin]
fn posix_getcwd(vm: &mut Vm) -> OrFalse<Str> {
    noting(vm, nix::unistd::getcwd().map(path_text))
}

#[builtin]
fn posix_mkfifo(vm: &mut Vm, filename: &Str, permissions: i64) -> Result<bool> {
    posix_mknod(vm, filename, i64::from(libc::S_IFIFO) | permissions, 0, 0)
}

#[builtin]
fn posix_mknod(
    vm: &mut Vm,
    filename: &Str,
    flags: i64,
    #[default(0_i64)] major: i64,
    #[default(0_i64)] minor: i64,
) -> Result<bool> {
    let path = path_argument(vm, filename)?;
    let mode = flags as libc::mode_t;
    if matches!(mode & libc::S_IFMT, libc::S_IFCHR | libc::S_IFBLK) && major == 0 {
        return Err(value_error(vm, 3, "cannot be null for the POSIX_S_IFCHR and POSIX_S_IFBLK modes"));
    }
    // SAFETY: the path ends with a null byte.
    let outcome = checked(unsafe { libc::mknod(path.as_ptr(), mode, libc::makedev(major as u32, minor as u32)) });
    Ok(succeeds(vm, outcome))
}

#[builtin]
fn posix_access(vm: &mut Vm, filename: &Str, #[default(0_i64)] flags: i64) -> Result<bool> {
    let path = path_argument(vm, filename)?;
    // SAFETY: the path ends with a null byte.
    let outcome = checked(unsafe { libc::access(path.as_ptr(), flags as i32) });
    Ok(succeeds(vm, outcome))
}

#[builtin]
fn posix_eaccess(vm: &mut Vm, filename: &Str, #[default(0_i64)] flags: i64) -> Result<bool> {
    let path = path_argument(vm, filename)?;
    if path.is_empty() {
        return Err(value_error(vm, 1, "must not be empty"));
    }
    // SAFETY: the path ends with a null byte.
    let outcome = checked(unsafe { libc::eaccess(path.as_ptr(), flags as i32) });
    Ok(succeeds(vm, outcome))
}
