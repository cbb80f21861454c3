//! The `posix` extension: system calls that report a failure by their result and a number that is kept for later.

mod files;
mod limits;
mod processes;
mod users;

use jitlab_vm::builtin::{Builtin, Library, OrFalse};
use jitlab_vm::{Str, Vm, builtin};
use nix::errno::Errno;

pub(crate) static LIBRARIES: &[&Library] =
    &[&processes::LIBRARY, &users::LIBRARY, &files::LIBRARY, &limits::LIBRARY, &LIBRARY];

static LIBRARY: Library = Library {
    functions: &[
        posix_get_last_error::BUILTIN,
        Builtin { name: "posix_errno", ..posix_get_last_error::BUILTIN },
        posix_strerror::BUILTIN,
    ],
    ..Library::EMPTY
};

#[derive(Default)]
struct LastError(i32);

/// Keeps the number of a failure.
fn noting<T>(vm: &mut Vm, outcome: nix::Result<T>) -> OrFalse<T> {
    OrFalse(outcome.inspect_err(|&error| vm.state::<LastError>().0 = error as i32).ok())
}

fn succeeds<T>(vm: &mut Vm, outcome: nix::Result<T>) -> bool {
    noting(vm, outcome).0.is_some()
}

#[builtin]
fn posix_get_last_error(vm: &mut Vm) -> i64 {
    vm.state::<LastError>().0.into()
}

#[builtin]
fn posix_strerror(error_code: i64) -> Str {
    crate::file::reason(&std::io::Error::from_raw_os_error(error_code as i32)).into()
}

/// The outcome of a call into libc that gives -1 for a failure.
fn checked(result: impl Into<i64>) -> nix::Result<i64> {
    Errno::result(result.into())
}
