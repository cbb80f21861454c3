//! The limits of the process, of the system and of its file systems.

use jitlab_vm::builtin::{Library, OrFalse};
use jitlab_vm::{Array, Engine, Result, Str, Value, Vm, builtin, builtins};
use nix::errno::Errno;

use super::files::{descriptor_argument, path_argument};
use super::{checked, noting, succeeds};
use crate::define_all;
use crate::running::value_error;

pub(super) static LIBRARY: Library = Library {
    functions: builtins![posix_getrlimit, posix_setrlimit, posix_sysconf, posix_pathconf, posix_fpathconf],
    start,
    ..Library::EMPTY
};

fn start(engine: &mut Engine) {
    let resources = [
        ("POSIX_RLIMIT_AS", libc::RLIMIT_AS),
        ("POSIX_RLIMIT_CORE", libc::RLIMIT_CORE),
        ("POSIX_RLIMIT_CPU", libc::RLIMIT_CPU),
        ("POSIX_RLIMIT_DATA", libc::RLIMIT_DATA),
        ("POSIX_RLIMIT_FSIZE", libc::RLIMIT_FSIZE),
        ("POSIX_RLIMIT_LOCKS", libc::RLIMIT_LOCKS),
        ("POSIX_RLIMIT_MEMLOCK", libc::RLIMIT_MEMLOCK),
        ("POSIX_RLIMIT_MSGQUEUE", libc::RLIMIT_MSGQUEUE),
        ("POSIX_RLIMIT_NICE", libc::RLIMIT_NICE),
        ("POSIX_RLIMIT_NOFILE", libc::RLIMIT_NOFILE),
        ("POSIX_RLIMIT_NPROC", libc::RLIMIT_NPROC),
        ("POSIX_RLIMIT_RSS", libc::RLIMIT_RSS),
        ("POSIX_RLIMIT_RTPRIO", libc::RLIMIT_RTPRIO),
        ("POSIX_RLIMIT_RTTIME", libc::RLIMIT_RTTIME),
        ("POSIX_RLIMIT_SIGPENDING", libc::RLIMIT_SIGPENDING),
        ("POSIX_RLIMIT_STACK", libc::RLIMIT_STACK),
    ];
    define_all(engine, &resources.map(|(name, number)| (name, number.into())));
    engine.define("POSIX_RLIMIT_INFINITY", libc::RLIM_INFINITY.cast_signed());
    let variables = [
        ("POSIX_SC_ARG_MAX", libc::_SC_ARG_MAX),
        ("POSIX_SC_CHILD_MAX", libc::_SC_CHILD_MAX),
        ("POSIX_SC_CLK_TCK", libc::_SC_CLK_TCK),
        ("POSIX_SC_OPEN_MAX", libc::_SC_OPEN_MAX),
        ("POSIX_SC_PAGESIZE", libc::_SC_PAGESIZE),
        ("POSIX_SC_NPROCESSORS_CONF", libc::_SC_NPROCESSORS_CONF),
        ("POSIX_SC_NPROCESSORS_ONLN", libc::_SC_NPROCESSORS_ONLN),
        ("POSIX_PC_LINK_MAX", libc::_PC_LINK_MAX),
        ("POSIX_PC_MAX_CANON", libc::_PC_MAX_CANON),
        ("POSIX_PC_MAX_INPUT", libc::_PC_MAX_INPUT),
        ("POSIX_PC_NAME_MAX", libc::_PC_NAME_MAX),
        ("POSIX_PC_PATH_MAX", libc::_PC_PATH_MAX),
        ("POSIX_PC_PIPE_BUF", libc::_PC_PIPE_BUF),
        ("POSIX_PC_CHOWN_RESTRICTED", libc::_PC_CHOWN_RESTRICTED),
        ("POSIX_PC_NO_TRUNC", libc::_PC_NO_TRUNC),
        ("POSIX_PC_ALLOC_SIZE_MIN", libc::_PC_ALLOC_SIZE_MIN),
        ("POSIX_PC_SYMLINK_MAX", libc::_PC_SYMLINK_MAX),
    ];
    define_all(engine, &variables.map(|(name, number)| (name, number.into())));
}

/// The resources that `posix_getrlimit` lists, by its names for them.
const LISTED: [(&str, u32); 10] = [
    ("core", libc::RLIMIT_CORE),
    ("data", libc::RLIMIT_DATA),
    ("stack", libc::RLIMIT_STACK),
    ("totalmem", libc::RLIMIT_AS),
    ("rss", libc::RLIMIT_RSS),
    ("maxproc", libc::RLIMIT_NPROC),
    ("memlock", libc::RLIMIT_MEMLOCK),
    ("cpu", libc::RLIMIT_CPU),
    ("filesize", libc::RLIMIT_FSIZE),
    ("openfiles", libc::RLIMIT_NOFILE),
];

/// The soft limit and the hard one.
fn limits_of(resource: u32) -> nix::Result<[Value; 2]> {
    let mut limits = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: the call fills in the structure that it is given.
    checked(unsafe { libc::getrlimit(resource, &mut limits) })?;
    let shown = |limit| if limit == libc::RLIM_INFINITY { "unlimited".into() } else { Value::from(limit as i64) };
    Ok([limits.rlim_cur, limits.rlim_max].map(shown))
}

fn all_limits() -> nix::Result<Array> {
    let mut all = Array::new();
    for (name, resource) in LISTED {
        let [soft, hard] = limits_of(resource)?;
        all.insert_named(&format!("soft {name}"), soft);
        all.insert_named(&format!("hard {name}"), hard);
    }
    Ok(all)
}

#[builtin]
fn posix_getrlimit(vm: &mut Vm, resource: Option<i64>) -> OrFalse<Array> {
    noting(vm, resource.map_or_else(all_limits, |resource| limits_of(resource as u32).map(Array::from_iter)))
}

#[builtin]
fn posix_setrlimit(vm: &mut Vm, resource: i64, soft_limit: i64, hard_limit: i64) -> Result<bool> {
    for (argument, limit) in [(2, soft_limit), (3, hard_limit)] {
        if limit < -1 {
            return Err(value_error(vm, argument, "must be greater or equal to -1"));
        }
    }
    if hard_limit > -1 && soft_limit > hard_limit {
        return Err(value_error(vm, 2, &format!("must be lower or equal to {hard_limit}")));
    }
    let limits = libc::rlimit { rlim_cur: soft_limit.cast_unsigned(), rlim_max: hard_limit.cast_unsigned() };
    // SAFETY: the call only reads the structure.
    let outcome = checked(unsafe { libc::setrlimit(resource as u32, &limits) });
    Ok(succeeds(vm, outcome))
}

#[builtin]
fn posix_sysconf(conf_id: i64) -> i64 {
    // SAFETY: the call takes any number.
    unsafe { libc::sysconf(conf_id as i32) }
}

/// The answer is also -1 where there is no limit, and only the error's number tells that from a failure.
fn file_system_limit(vm: &mut Vm, ask: impl FnOnce() -> i64) -> OrFalse<i64> {
    Errno::clear();
    let limit = ask();
    let outcome = if Errno::last_raw() == 0 { Ok(limit) } else { checked(limit) };
    noting(vm, outcome)
}

#[builtin]
fn posix_pathconf(vm: &mut Vm, path: &Str, name: i64) -> Result<OrFalse<i64>> {
    let path = path_argument(vm, path)?;
    if path.is_empty() {
        return Err(value_error(vm, 1, "must not be empty"));
    }
    // SAFETY: the path ends with a null byte.
    Ok(file_system_limit(vm, || unsafe { libc::pathconf(path.as_ptr(), name as i32) }))
}

#[builtin]
fn posix_fpathconf(vm: &mut Vm, #[shown("")] file_descriptor: &Value, name: i64) -> Result<OrFalse<i64>> {
    let Some(descriptor) = descriptor_argument(vm, file_descriptor)? else { return Ok(OrFalse(None)) };
    // SAFETY: the call takes any numbers.
    Ok(file_system_limit(vm, || unsafe { libc::fpathconf(descriptor, name as i32) }))
}
