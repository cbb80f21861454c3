//! What the system says of the script, the load and its tables of services, and the title of the process.

use std::ffi::{CString, OsStr};
use std::fs::Metadata;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;

use jitlab_vm::builtin::{Library, OrFalse};
use jitlab_vm::{Array, Result, Str, Vm, builtin, builtins};
use nix::unistd::User;

use crate::running::{value_error, warn};
use crate::string::bytes::cut;

pub(super) static LIBRARY: Library = Library {
    functions: builtins![
        getmyuid,
        getmygid,
        getmyinode,
        getlastmod,
        get_current_user,
        sys_getloadavg,
        ftok,
        getservbyname,
        getservbyport,
        getprotobyname,
        getprotobynumber,
        cli_set_process_title,
        cli_get_process_title
    ],
    start: |engine| engine.define("PHP_CLI_PROCESS_TITLE", true),
    ..Library::EMPTY
};

fn script_status(vm: &Vm) -> Option<Metadata> {
    std::fs::metadata(OsStr::from_bytes(vm.included_files().next()?)).ok()
}

#[builtin]
fn getmyuid(vm: &mut Vm) -> OrFalse<i64> {
    OrFalse(script_status(vm).map(|status| status.uid().into()))
}

#[builtin]
fn getmygid(vm: &mut Vm) -> OrFalse<i64> {
    OrFalse(script_status(vm).map(|status| status.gid().into()))
}

#[builtin]
fn getmyinode(vm: &mut Vm) -> OrFalse<i64> {
    OrFalse(script_status(vm).map(|status| status.ino().cast_signed()))
}

#[builtin]
fn getlastmod(vm: &mut Vm) -> OrFalse<i64> {
    OrFalse(script_status(vm).map(|status| status.mtime()))
}

/// The owner of the script, who need not be the one who runs it.
#[builtin]
fn get_current_user(vm: &mut Vm) -> Str {
    let owner = script_status(vm).and_then(|status| User::from_uid(status.uid().into()).ok()?);
    owner.map_or_else(Str::empty, |owner| owner.name.into())
}

#[builtin]
fn sys_getloadavg() -> OrFalse<Array> {
    let averages = |text: String| text.split(' ').take(3).map(|load| load.parse::<f64>().ok()).collect();
    OrFalse(std::fs::read_to_string("/proc/loadavg").ok().and_then(averages))
}

#[builtin]
fn ftok(vm: &mut Vm, filename: &Str, project_id: &Str) -> Result<i64> {
    if filename.is_empty() {
        return Err(value_error(vm, 1, "must not be empty"));
    }
    if filename.contains(&0) {
        return Err(value_error(vm, 1, "must not contain any null bytes"));
    }
    let [project] = project_id[..] else { return Err(value_error(vm, 2, "must be a single character")) };
    match rustix::fs::stat(&filename[..]) {
        Ok(status) => {
            let [low, high] = (status.st_ino as u16).to_le_bytes();
            Ok(i32::from_le_bytes([low, high, status.st_dev as u8, project]).into())
        }
        Err(error) => {
            let reason = nix::errno::Errno::from_raw(error.raw_os_error()).desc();
            warn(vm, format_args!("ftok() failed - {reason}")).map(|()| -1)
        }
    }
}

/// A line of `/etc/services` or `/etc/protocols`, which has a name, a number and then other names.
struct Entry {
    names: Vec<String>,
    number: i64,
}

/// The entries of a table. In that of services, the number is followed by a slash and the protocol.
fn entries(path: &str, protocol: &[u8]) -> Vec<Entry> {
    let entry = |line: &str| {
        let mut words = line.split('#').next()?.split_ascii_whitespace();
        let name = words.next()?;
        let number = words.next()?;
        let (number, own_protocol) = number.split_once('/').unwrap_or((number, ""));
        let names = [name].into_iter().chain(words).map(str::to_owned).collect();
        (own_protocol.as_bytes() == protocol).then_some(Entry { names, number: number.parse().ok()? })
    };
    std::fs::read_to_string(path).unwrap_or_default().lines().filter_map(entry).collect()
}

fn number_of(entries: Vec<Entry>, name: &[u8]) -> OrFalse<i64> {
    let is_named = |entry: &&Entry| entry.names.iter().any(|known| known.as_bytes() == name);
    OrFalse(entries.iter().find(is_named).map(|entry| entry.number))
}

fn name_of(entries: Vec<Entry>, number: i64) -> OrFalse<Str> {
    OrFalse(entries.iter().find(|entry| entry.number == number).map(|entry| entry.names[0].as_str().into()))
}

#[builtin]
fn getservbyname(service: &Str, protocol: &Str) -> OrFalse<i64> {
    number_of(entries("/etc/services", protocol), service)
}

#[builtin]
fn getservbyport(port: i64, protocol: &Str) -> OrFalse<Str> {
    name_of(entries("/etc/services", protocol), (port as u16).into())
}

#[builtin]
fn getprotobyname(protocol: &Str) -> OrFalse<i64> {
    number_of(entries("/etc/protocols", b""), protocol)
}

#[builtin]
fn getprotobynumber(protocol: i64) -> OrFalse<Str> {
    name_of(entries("/etc/protocols", b""), protocol)
}

#[derive(Default)]
struct Title(Str);

/// Names the thread, of which `ps` and `top` show 15 bytes. PHP overwrites the command line instead.
#[builtin]
fn cli_set_process_title(vm: &mut Vm, title: &Str) -> bool {
    let title = cut(title, 0).0;
    vm.state::<Title>().0 = title.into();
    CString::new(title).is_ok_and(|name| nix::sys::prctl::set_name(&name).is_ok())
}

#[builtin]
fn cli_get_process_title(vm: &mut Vm) -> Option<Str> {
    Some(vm.state::<Title>().0.clone())
}
