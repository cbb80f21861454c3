//! Users and groups: those of the process, and the system's tables of them.

use std::ffi::{CStr, CString};

use jitlab_vm::builtin::{Library, OrFalse};
use jitlab_vm::{Array, Str, Vm, builtin, builtins};
use nix::errno::Errno;
use nix::unistd::{self, Gid, Group, Uid, User};

use super::{noting, succeeds};
use crate::file::path_text;
use crate::record;

pub(super) static LIBRARY: Library = Library {
    functions: builtins![
        posix_getuid,
        posix_setuid,
        posix_geteuid,
        posix_seteuid,
        posix_getgid,
        posix_setgid,
        posix_getegid,
        posix_setegid,
        posix_getgroups,
        posix_getlogin,
        posix_getgrnam,
        posix_getgrgid,
        posix_getpwnam,
        posix_getpwuid,
        posix_initgroups
    ],
    ..Library::EMPTY
};

fn user(number: i64) -> Uid {
    Uid::from_raw(number as u32)
}

fn group(number: i64) -> Gid {
    Gid::from_raw(number as u32)
}

#[builtin]
fn posix_getuid() -> i64 {
    unistd::getuid().as_raw().into()
}

#[builtin]
fn posix_geteuid() -> i64 {
    unistd::geteuid().as_raw().into()
}

#[builtin]
fn posix_getgid() -> i64 {
    unistd::getgid().as_raw().into()
}

#[builtin]
fn posix_getegid() -> i64 {
    unistd::getegid().as_raw().into()
}

#[builtin]
fn posix_setuid(vm: &mut Vm, user_id: i64) -> bool {
    succeeds(vm, unistd::setuid(user(user_id)))
}

#[builtin]
fn posix_seteuid(vm: &mut Vm, user_id: i64) -> bool {
    succeeds(vm, unistd::seteuid(user(user_id)))
}

#[builtin]
fn posix_setgid(vm: &mut Vm, group_id: i64) -> bool {
    succeeds(vm, unistd::setgid(group(group_id)))
}

#[builtin]
fn posix_setegid(vm: &mut Vm, group_id: i64) -> bool {
    succeeds(vm, unistd::setegid(group(group_id)))
}

#[builtin]
fn posix_getgroups(vm: &mut Vm) -> OrFalse<Array> {
    noting(vm, unistd::getgroups().map(|groups| groups.iter().map(|group| i64::from(group.as_raw())).collect()))
}

#[builtin]
fn posix_initgroups(username: &Str, group_id: i64) -> bool {
    let name = CString::new(&username[..]).ok().filter(|name| !name.is_empty());
    name.is_some_and(|name| unistd::initgroups(&name, group(group_id)).is_ok())
}

#[builtin]
fn posix_getlogin(vm: &mut Vm) -> OrFalse<Str> {
    // SAFETY: the call gives null, or a string that lasts until it is called again.
    let name = unsafe { libc::getlogin().as_ref().map(|name| Str::from(CStr::from_ptr(name).to_bytes())) };
    noting(vm, name.ok_or_else(Errno::last))
}

fn describe_user(vm: &mut Vm, found: nix::Result<Option<User>>) -> OrFalse<Array> {
    OrFalse(noting(vm, found).0.flatten().map(|user| {
        record([
            ("name", user.name.as_str().into()),
            ("passwd", user.passwd.as_bytes().into()),
            ("uid", i64::from(user.uid.as_raw()).into()),
            ("gid", i64::from(user.gid.as_raw()).into()),
            ("gecos", user.gecos.as_bytes().into()),
            ("dir", path_text(&user.dir).into()),
            ("shell", path_text(&user.shell).into()),
        ])
    }))
}

fn describe_group(vm: &mut Vm, found: nix::Result<Option<Group>>) -> OrFalse<Array> {
    OrFalse(noting(vm, found).0.flatten().map(|group| {
        record([
            ("name", group.name.as_str().into()),
            ("passwd", group.passwd.as_bytes().into()),
            ("members", Array::from_iter(group.mem.iter().map(String::as_str)).into()),
            ("gid", i64::from(group.gid.as_raw()).into()),
        ])
    }))
}

#[builtin]
fn posix_getpwnam(vm: &mut Vm, username: &Str) -> OrFalse<Array> {
    describe_user(vm, User::from_name(&String::from_utf8_lossy(username)))
}

#[builtin]
fn posix_getpwuid(vm: &mut Vm, user_id: i64) -> OrFalse<Array> {
    describe_user(vm, User::from_uid(user(user_id)))
}

#[builtin]
fn posix_getgrnam(vm: &mut Vm, name: &Str) -> OrFalse<Array> {
    describe_group(vm, Group::from_name(&String::from_utf8_lossy(name)))
}

#[builtin]
fn posix_getgrgid(vm: &mut Vm, group_id: i64) -> OrFalse<Array> {
    describe_group(vm, Group::from_gid(group(group_id)))
}
