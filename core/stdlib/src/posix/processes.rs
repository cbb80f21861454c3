//! Processes, their groups and sessions, and the system that they run on.

use std::ffi::CStr;

use jitlab_vm::builtin::{Library, OrFalse};
use jitlab_vm::{Array, Result, Str, Vm, builtin, builtins};
use nix::unistd::{self, Pid};

use super::{checked, noting, succeeds};
use crate::record;
use crate::running::value_error;

pub(super) static LIBRARY: Library = Library {
    functions: builtins![
        posix_kill,
        posix_getpid,
        posix_getppid,
        posix_getpgrp,
        posix_setsid,
        posix_setpgid,
        posix_getpgid,
        posix_getsid,
        posix_uname,
        posix_times
    ],
    ..Library::EMPTY
};

/// A number that wrapped round would name some other process.
fn process_argument(vm: &mut Vm, number: i64, argument: usize, least: i32) -> Result<Pid> {
    let number = i32::try_from(number).ok().filter(|&number| number >= least);
    number
        .map(Pid::from_raw)
        .ok_or_else(|| value_error(vm, argument, &format!("must be between {least} and {}", i32::MAX)))
}

fn number_of(process: Pid) -> i64 {
    process.as_raw().into()
}

#[builtin]
fn posix_kill(vm: &mut Vm, process_id: i64, signal: i64) -> Result<bool> {
    let process = process_argument(vm, process_id, 1, i32::MIN)?;
    // The signal may end this process.
    vm.request.output.flush();
    // SAFETY: the call takes any numbers.
    let outcome = checked(unsafe { libc::kill(process.as_raw(), signal as i32) });
    Ok(succeeds(vm, outcome))
}

#[builtin]
fn posix_getpid() -> i64 {
    number_of(unistd::getpid())
}

#[builtin]
fn posix_getppid() -> i64 {
    number_of(unistd::getppid())
}

#[builtin]
fn posix_getpgrp() -> i64 {
    number_of(unistd::getpgrp())
}

#[builtin]
fn posix_setsid(vm: &mut Vm) -> i64 {
    noting(vm, unistd::setsid()).0.map_or(-1, number_of)
}

#[builtin]
fn posix_setpgid(vm: &mut Vm, process_id: i64, process_group_id: i64) -> Result<bool> {
    let process = process_argument(vm, process_id, 1, 0)?;
    let group = process_argument(vm, process_group_id, 2, 0)?;
    Ok(succeeds(vm, unistd::setpgid(process, group)))
}

#[builtin]
fn posix_getpgid(vm: &mut Vm, process_id: i64) -> OrFalse<i64> {
    noting(vm, unistd::getpgid(Some(Pid::from_raw(process_id as i32))).map(number_of))
}

#[builtin]
fn posix_getsid(vm: &mut Vm, process_id: i64) -> Result<OrFalse<i64>> {
    let process = process_argument(vm, process_id, 1, 0)?;
    Ok(noting(vm, unistd::getsid(Some(process)).map(number_of)))
}

#[builtin]
fn posix_uname() -> OrFalse<Array> {
    let system = rustix::system::uname();
    let fields: [(&str, &CStr); 6] = [
        ("sysname", system.sysname()),
        ("nodename", system.nodename()),
        ("release", system.release()),
        ("version", system.version()),
        ("machine", system.machine()),
        ("domainname", system.domainname()),
    ];
    OrFalse(Some(record(fields.map(|(name, text)| (name, Str::from(text.to_bytes()).into())))))
}

#[builtin]
fn posix_times() -> OrFalse<Array> {
    let mut times = libc::tms { tms_utime: 0, tms_stime: 0, tms_cutime: 0, tms_cstime: 0 };
    // SAFETY: the call fills in the structure that it is given.
    let ticks = unsafe { libc::times(&mut times) };
    let fields = [
        ("ticks", ticks),
        ("utime", times.tms_utime),
        ("stime", times.tms_stime),
        ("cutime", times.tms_cutime),
        ("cstime", times.tms_cstime),
    ];
    OrFalse(Some(record(fields.map(|(name, ticks)| (name, ticks.into())))))
}
