//! The wrapper for the machine's own files.

use std::fs::{self, DirBuilder};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, chown, lchown};
use std::path::{Component, Path, PathBuf};

use jitlab_vm::{Kind, Result, Str, Value, Vm};
use nix::unistd::{Group, User};
use rustix::fs::{AtFlags, CWD, Mode, OFlags, Timespec, Timestamps};
use rustix::io::Errno;

use super::{Change, Opened, Opening, scheme_of};
use crate::file::backends::descriptor::{Descriptor, Source};
use crate::file::status::{Status, forget_status};
use crate::file::stream::Stream;
use crate::file::{MAX_PATH_LENGTH, as_path, or_warn, path_text, reason};
use crate::running::warn;

const NEW_FILE_PERMISSIONS: Mode = Mode::from_raw_mode(0o666);

/// The path in a `file://` URL, unless that names another host.
pub(in crate::file) fn path_of_url(url: &[u8]) -> Option<&[u8]> {
    const LOCAL_HOST: &[u8] = b"localhost/";
    let rest = &url[b"file://".len()..];
    match rest.get(..LOCAL_HOST.len()) {
        Some(host) if host.eq_ignore_ascii_case(LOCAL_HOST) => Some(&rest[LOCAL_HOST.len() - 1..]),
        _ => Some(rest).filter(|path| path.is_empty() || path.starts_with(b"/")),
    }
}

/// The absolute path that is left when each `..` has taken away the name before it, whether or not that exists.
pub(in crate::file) fn normalized(path: &[u8]) -> io::Result<PathBuf> {
    let mut normal = PathBuf::new();
    for component in std::path::absolute(as_path(path))?.components() {
        match component {
            Component::ParentDir => drop(normal.pop()),
            _ => normal.push(component),
        }
    }
    Ok(normal)
}

/// A name with an unknown scheme is a relative path, which is taken as opening it would take it.
#[inline]
pub(in crate::file) fn path_to_check(name: &Str) -> Str {
    scheme_of(name).and_then(|_| normalized(name).ok()).map_or_else(|| name.clone(), path_text)
}

fn flags_of(mode: &[u8]) -> Option<OFlags> {
    let creation = match mode.first()? {
        b'r' => OFlags::empty(),
        b'w' => OFlags::CREATE | OFlags::TRUNC,
        b'a' => OFlags::CREATE | OFlags::APPEND,
        b'x' => OFlags::CREATE | OFlags::EXCL,
        b'c' => OFlags::CREATE,
        _ => return None,
    };
    let access = match mode {
        _ if mode.contains(&b'+') => OFlags::RDWR,
        [b'r', ..] => OFlags::RDONLY,
        _ => OFlags::WRONLY,
    };
    let waiting = if mode.contains(&b'n') { OFlags::NONBLOCK } else { OFlags::empty() };
    Some(creation | access | waiting | OFlags::CLOEXEC)
}

pub(super) fn open(vm: &mut Vm, opening: Opening) -> Opened {
    let Opening { name, mode, .. } = opening;
    let flags = flags_of(mode).ok_or_else(|| format!("`{}' is not a valid mode for fopen", Str::from(mode)))?;
    let outcome = match rustix::fs::open(&name[..], flags, NEW_FILE_PERMISSIONS) {
        Err(Errno::NAMETOOLONG) if name.len() >= MAX_PATH_LENGTH - 1 => Err(Errno::INVAL.into()),
        // PHP lets `..` lead out of a folder that does not exist.
        Err(Errno::NOENT) if memchr::memmem::find(name, b"/../").is_some() => {
            normalized(name).and_then(|path| Ok(rustix::fs::open(path, flags, NEW_FILE_PERMISSIONS)?))
        }
        outcome => outcome.map_err(io::Error::from),
    };
    let file = outcome.map_err(|error| reason(&error))?;
    forget_status(vm);
    Ok(Stream::create(vm, Descriptor::new(Source::File(file)), mode))
}

pub(super) fn status(name: &Str, follows_links: bool) -> Option<Status> {
    let path = &path_to_check(name)[..];
    if follows_links { rustix::fs::stat(path) } else { rustix::fs::lstat(path) }.ok().map(Status::from)
}

pub(super) fn change(vm: &mut Vm, name: &Str, change: Change) -> Result<bool> {
    let path = as_path(name);
    if matches!(change, Change::Unlink | Change::Rename { .. } | Change::RemoveFolder) {
        vm.forget_real_paths();
    }
    let done = match change {
        Change::Unlink => or_warn(vm, fs::remove_file(path), name, "")?,
        Change::Rename { to } => or_warn(vm, rename(path, as_path(to)), &[&name[..], b",", to].concat(), "")?,
        Change::MakeFolder { is_recursive: true, .. } if name.is_empty() => warn(vm, "Invalid path").map(|()| None)?,
        Change::MakeFolder { permissions, is_recursive } => {
            or_warn(vm, make_folder(name, permissions as u32, is_recursive), b"", "")?
        }
        Change::RemoveFolder => or_warn(vm, fs::remove_dir(path), name, "")?,
        Change::Touch(times) => touch(vm, name, times)?,
        Change::Permissions(bits) => or_warn(vm, rustix::fs::chmod(path, Mode::from_raw_mode(bits as u32)), b"", "")?,
        Change::Owner { who, follows_links } => {
            let find = |name: &str| Some(User::from_name(name).ok()??.uid.as_raw());
            let Some(user) = number_of(vm, who, "uid", find)? else { return Ok(false) };
            or_warn(vm, set_owners(path, Some(user), None, follows_links), b"", "")?
        }
        Change::Group { who, follows_links } => {
            let find = |name: &str| Some(Group::from_name(name).ok()??.gid.as_raw());
            let Some(group) = number_of(vm, who, "gid", find)? else { return Ok(false) };
            or_warn(vm, set_owners(path, None, Some(group), follows_links), b"", "")?
        }
    };
    Ok(done.is_some())
}

/// A file that goes to another device is copied.
fn rename(from: &Path, to: &Path) -> io::Result<()> {
    match fs::rename(from, to) {
        Err(error) if error.kind() == ErrorKind::CrossesDevices && from.is_file() => {
            let status = from.metadata()?;
            fs::copy(from, to)?;
            // Only a privileged user can keep the owners.
            chown(to, Some(status.uid()), Some(status.gid())).ok();
            fs::remove_file(from)
        }
        outcome => outcome,
    }
}

/// Even when it makes parents, this fails on a folder that exists.
fn make_folder(name: &[u8], permissions: u32, makes_parents: bool) -> io::Result<()> {
    let mut builder = DirBuilder::new();
    builder.mode(permissions);
    if !makes_parents {
        return builder.create(as_path(name));
    }
    let path = normalized(name)?;
    if let Some(parent) = path.parent().filter(|parent| !parent.exists()) {
        builder.recursive(true).create(parent)?;
    }
    builder.recursive(false).create(path)
}

fn touch(vm: &mut Vm, name: &Str, times: Option<(i64, i64)>) -> Result<Option<()>> {
    let path = as_path(name);
    if !path.exists() {
        let created = fs::File::create(path);
        if or_warn(vm, created, b"", &format!("Unable to create file {name} because "))?.is_none() {
            return Ok(None);
        }
    }
    let now = Timespec { tv_sec: 0, tv_nsec: rustix::fs::UTIME_NOW };
    let at = |tv_sec| Timespec { tv_sec, tv_nsec: 0 };
    let (last_modification, last_access) =
        times.map_or((now, now), |(modified, accessed)| (at(modified), at(accessed)));
    let outcome = rustix::fs::utimensat(CWD, path, &Timestamps { last_access, last_modification }, AtFlags::empty());
    or_warn(vm, outcome, b"", "Utime failed: ")
}

/// The number of a user or a group that may be given by name.
fn number_of(vm: &mut Vm, who: &Value, kind: &str, find: impl Fn(&str) -> Option<u32>) -> Result<Option<u32>> {
    let Kind::Str(name) = who.kind() else { return Ok(who.as_int().map(|number| number as u32)) };
    let number = find(&name.lossy());
    if number.is_none() {
        warn(vm, format_args!("Unable to find {kind} for {name}"))?;
    }
    Ok(number)
}

fn set_owners(path: &Path, user: Option<u32>, group: Option<u32>, follows_links: bool) -> io::Result<()> {
    if follows_links { chown(path, user, group) } else { lchown(path, user, group) }
}
