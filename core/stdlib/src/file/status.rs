//! What the system records about a file, and PHP's cache of the last such record.

use jitlab_vm::builtin::{Library, OrFalse};
use jitlab_vm::{Array, Resource, Result, Str, Value, Vm, builtin, builtins};
use rustix::fs::{Access, FileType, Stat, access};
use rustix::process::{getgid, getgroups, getuid};

use super::path_text;
use super::stream::Stream;
use super::wrappers::{Wrapper, local, locate, status_flags};
use crate::running::{notice, warn};

pub(super) static LIBRARY: Library = Library {
    functions: builtins![
        stat,
        lstat,
        fstat,
        filesize,
        filemtime,
        fileatime,
        filectime,
        fileinode,
        fileowner,
        filegroup,
        fileperms,
        filetype,
        file_exists,
        is_file,
        is_dir,
        is_link,
        is_readable,
        is_writable,
        is_executable,
        clearstatcache,
        realpath_cache_get,
        realpath_cache_size
    ],
    ..Library::EMPTY
};

const FIELDS: [&str; 13] =
    ["dev", "ino", "mode", "nlink", "uid", "gid", "rdev", "size", "atime", "mtime", "ctime", "blksize", "blocks"];

// Places in `FIELDS`.
const DEVICE: usize = 0;
const INODE: usize = 1;
const MODE: usize = 2;
const OWNER: usize = 4;
const GROUP: usize = 5;
const SIZE: usize = 7;
const ACCESSED: usize = 8;
const MODIFIED: usize = 9;
const CHANGED: usize = 10;

#[derive(Clone, Copy)]
pub(crate) struct Status([i64; FIELDS.len()]);

impl From<Stat> for Status {
    fn from(status: Stat) -> Self {
        let numbers: [i128; _] = [
            status.st_dev.into(),
            status.st_ino.into(),
            status.st_mode.into(),
            status.st_nlink.into(),
            status.st_uid.into(),
            status.st_gid.into(),
            status.st_rdev.into(),
            status.st_size.into(),
            status.st_atime.into(),
            status.st_mtime.into(),
            status.st_ctime.into(),
            status.st_blksize.into(),
            status.st_blocks.into(),
        ];
        Self(numbers.map(|number| number as i64))
    }
}

impl Status {
    pub fn of_memory(size: usize, is_writable: bool) -> Self {
        let mode = if is_writable { 0o100666 } else { 0o100444 };
        Self([12, 0, mode, 1, 0, 0, -1, size as i64, 0, 0, 0, -1, -1])
    }

    /// From what a script's wrapper has returned.
    pub(super) fn from_answer(vm: &mut Vm, answer: Option<Value>) -> Result<Option<Self>> {
        let Some(fields) = answer.as_ref().and_then(Value::as_array) else { return Ok(None) };
        let mut numbers = [0; FIELDS.len()];
        for (number, name) in numbers.iter_mut().zip(FIELDS) {
            *number = fields.get_named(name.as_bytes()).map_or(Ok(0), |value| vm.to_int(value))?;
        }
        Ok(Some(Self(numbers)))
    }

    pub fn size(&self) -> i64 {
        self.0[SIZE]
    }

    pub fn file_type(&self) -> FileType {
        FileType::from_raw_mode(self.0[MODE] as u32)
    }

    pub fn is_same_file(&self, other: &Self) -> bool {
        self.0[INODE] != 0 && self.0[INODE] == other.0[INODE] && self.0[DEVICE] == other.0[DEVICE]
    }

    /// By the permission bits alone.
    fn allows(&self, wanted: Access) -> bool {
        let is_its_group = |group: rustix::fs::Gid| i64::from(group.as_raw()) == self.0[GROUP];
        let shift = if i64::from(getuid().as_raw()) == self.0[OWNER] {
            6
        } else if is_its_group(getgid()) || getgroups().unwrap_or_default().into_iter().any(is_its_group) {
            3
        } else {
            0
        };
        (self.0[MODE] >> shift) & i64::from(wanted.bits()) == i64::from(wanted.bits())
    }

    /// Each number under its position, then again under its name.
    fn listed(self) -> Array {
        let mut fields = Array::from_iter(self.0);
        FIELDS.iter().zip(self.0).for_each(|(name, number)| fields.insert_named(name, number));
        fields
    }
}

/// The last name that `stat` has found, and the last that `lstat` has. The request says whether they still hold.
#[derive(Default)]
struct Cache {
    target: Option<(Str, Status)>,
    link: Option<(Str, Status)>,
}

#[inline]
pub(crate) fn forget_status(vm: &mut Vm) {
    vm.request.is_stat_cache_valid = false;
}

fn cache(vm: &mut Vm) -> &mut Cache {
    let was_valid = std::mem::replace(&mut vm.request.is_stat_cache_valid, true);
    let cache = vm.state::<Cache>();
    if !was_valid {
        *cache = Cache::default();
    }
    cache
}

/// It warns of a failure, unless the flags say to be quiet.
pub(crate) fn status(vm: &mut Vm, filename: &Str, flags: i64) -> Result<Option<Status>> {
    let is_of_link = flags & status_flags::LINK != 0;
    let is_quiet = flags & status_flags::QUIET != 0;
    let known = if is_of_link { &cache(vm).link } else { &cache(vm).target };
    if let Some((_, status)) = known.as_ref().filter(|(name, _)| name == filename) {
        return Ok(Some(*status));
    }
    if filename.is_empty() || filename.contains(&0) {
        if !is_quiet && !filename.is_empty() {
            warn(vm, "Filename contains null byte")?;
        }
        return Ok(None);
    }
    let found = match locate(vm, filename, 0)? {
        Some((wrapper, path)) => wrapper.status(vm, &path, flags | status_flags::FOR_CACHE, None)?,
        None => None,
    };
    let Some(status) = found else {
        if !is_quiet {
            warn(vm, format_args!("{}stat failed for {filename}", if is_of_link { "L" } else { "" }))?;
        }
        return Ok(None);
    };
    let cache = cache(vm);
    if is_of_link {
        cache.link = Some((filename.clone(), status));
    }
    if !is_of_link || status.file_type() != FileType::Symlink {
        cache.target = Some((filename.clone(), status));
    }
    Ok(Some(status))
}

#[builtin]
fn stat(vm: &mut Vm, filename: &Str) -> Result<OrFalse<Array>> {
    Ok(OrFalse(status(vm, filename, 0)?.map(Status::listed)))
}

#[builtin]
fn lstat(vm: &mut Vm, filename: &Str) -> Result<OrFalse<Array>> {
    Ok(OrFalse(status(vm, filename, status_flags::LINK)?.map(Status::listed)))
}

#[builtin]
pub(crate) fn fstat(vm: &mut Vm, stream: &Resource) -> Result<OrFalse<Array>> {
    Ok(OrFalse(Stream::of(vm, stream)?.backend().status(vm)?.map(Status::listed)))
}

macro_rules! fields {
    ($($name:ident: $field:ident;)*) => {$(
        #[builtin]
        fn $name(vm: &mut Vm, filename: &Str) -> Result<OrFalse<i64>> {
            Ok(OrFalse(status(vm, filename, 0)?.map(|status| status.0[$field])))
        }
    )*};
}

fields! {
    filesize: SIZE;
    filemtime: MODIFIED;
    fileatime: ACCESSED;
    filectime: CHANGED;
    fileinode: INODE;
    fileowner: OWNER;
    filegroup: GROUP;
    fileperms: MODE;
}

#[builtin]
fn filetype(vm: &mut Vm, filename: &Str) -> Result<OrFalse<Str>> {
    let Some(status) = status(vm, filename, status_flags::LINK)? else { return Ok(OrFalse(None)) };
    let name = match status.file_type() {
        FileType::Symlink => "link",
        FileType::Directory => "dir",
        FileType::Fifo => "fifo",
        FileType::CharacterDevice => "char",
        FileType::BlockDevice => "block",
        FileType::Socket => "socket",
        FileType::RegularFile => "file",
        FileType::Unknown => {
            notice(vm, format_args!("Unknown file type ({})", status.0[MODE] & i64::from(libc::S_IFMT)))?;
            "unknown"
        }
    };
    Ok(OrFalse(Some(name.into())))
}

#[builtin]
fn is_file(vm: &mut Vm, filename: &Str) -> Result<bool> {
    Ok(status(vm, filename, status_flags::QUIET)?.is_some_and(|status| status.file_type() == FileType::RegularFile))
}

#[builtin]
fn is_dir(vm: &mut Vm, filename: &Str) -> Result<bool> {
    Ok(status(vm, filename, status_flags::QUIET)?.is_some_and(|status| status.file_type() == FileType::Directory))
}

#[builtin]
fn is_link(vm: &mut Vm, filename: &Str) -> Result<bool> {
    Ok(status(vm, filename, status_flags::LINK | status_flags::QUIET)?
        .is_some_and(|status| status.file_type() == FileType::Symlink))
}

/// For a local file the system is asked, and nothing is cached.
fn is_accessible(vm: &mut Vm, filename: &Str, wanted: Access) -> Result<bool> {
    if filename.contains(&0) {
        return Ok(false);
    }
    Ok(match locate(vm, filename, 0)? {
        Some((Wrapper::Local, path)) => access(&local::path_to_check(&path)[..], wanted).is_ok(),
        Some(_) => status(vm, filename, status_flags::QUIET)?.is_some_and(|status| status.allows(wanted)),
        None => false,
    })
}

#[builtin]
fn file_exists(vm: &mut Vm, filename: &Str) -> Result<bool> {
    is_accessible(vm, filename, Access::EXISTS)
}

#[builtin]
fn is_readable(vm: &mut Vm, filename: &Str) -> Result<bool> {
    is_accessible(vm, filename, Access::READ_OK)
}

#[builtin]
pub(super) fn is_writable(vm: &mut Vm, filename: &Str) -> Result<bool> {
    is_accessible(vm, filename, Access::WRITE_OK)
}

#[builtin]
fn is_executable(vm: &mut Vm, filename: &Str) -> Result<bool> {
    is_accessible(vm, filename, Access::EXEC_OK)
}

/// All real paths are forgotten, even if only one is named.
#[builtin]
fn clearstatcache(
    vm: &mut Vm,
    #[default(false)] clear_realpath_cache: bool,
    #[default("")] filename: &Str,
) -> Result<()> {
    super::checked_path(vm, filename, 2)?;
    forget_status(vm);
    if clear_realpath_cache {
        vm.forget_real_paths();
    }
    Ok(())
}

#[builtin]
fn realpath_cache_get(vm: &mut Vm) -> Array {
    let (known, lifetime) = vm.known_real_paths();
    let expires = jiff::Timestamp::now().as_second().saturating_add(lifetime);
    let mut entries = Array::new();
    for (path, real) in known {
        let path = path_text(path);
        let entry = crate::record([
            ("key", i64::from(path.hash_code()).into()),
            ("is_dir", real.is_dir().into()),
            ("realpath", path_text(real).into()),
            ("expires", expires.into()),
        ]);
        entries.insert(&path, entry);
    }
    entries
}

#[builtin]
fn realpath_cache_size(vm: &mut Vm) -> usize {
    vm.known_real_paths().0.map(|(path, real)| path.len() + real.as_os_str().len()).sum()
}
