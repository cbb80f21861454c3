//! What the system records about a file, and changes to that record.

use std::fs::{self, File, Metadata, Permissions};
use std::io;
use std::os::unix::fs::{FileTypeExt, MetadataExt, PermissionsExt};

use jitlab_vm::builtin::{Library, OrFalse};
use jitlab_vm::{Array, Resource, Result, Str, Vm, builtin, builtins};
use rustix::fs::{Access, AtFlags, CWD, Mode, Timespec, Timestamps, access};

use super::streams::with_stream;
use super::{as_path, checked_path, or_warn, path_text};
use crate::process::inherited::Inherited;
use crate::running::{value_error, warn};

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
        is_executable,
        chmod,
        touch,
        umask,
        readlink,
        symlink,
        link,
        disk_free_space,
        disk_total_space,
    ],
    ..Library::EMPTY
};

fn status(vm: &mut Vm, filename: &Str, follows_links: bool) -> Result<Option<Metadata>> {
    let path = as_path(filename);
    let status = if follows_links { path.metadata() } else { path.symlink_metadata() }.ok();
    if status.is_none() && !filename.is_empty() {
        warn(vm, format_args!("{}stat failed for {filename}", if follows_links { "" } else { "L" }))?;
    }
    Ok(status)
}

const FIELDS: [&str; 13] =
    ["dev", "ino", "mode", "nlink", "uid", "gid", "rdev", "size", "atime", "mtime", "ctime", "blksize", "blocks"];

fn numbers(status: &Metadata) -> [i64; 13] {
    [
        status.dev() as i64,
        status.ino() as i64,
        status.mode().into(),
        status.nlink() as i64,
        status.uid().into(),
        status.gid().into(),
        status.rdev() as i64,
        status.size() as i64,
        status.atime(),
        status.mtime(),
        status.ctime(),
        status.blksize() as i64,
        status.blocks() as i64,
    ]
}

/// Each number under its position, then again under its name.
fn listed(numbers: [i64; 13]) -> Array {
    let mut fields = Array::from_iter(numbers);
    FIELDS.iter().zip(numbers).for_each(|(name, number)| fields.insert_named(name, number));
    fields
}

#[builtin]
fn stat(vm: &mut Vm, filename: &Str) -> Result<OrFalse<Array>> {
    Ok(OrFalse(status(vm, filename, true)?.as_ref().map(numbers).map(listed)))
}

#[builtin]
fn lstat(vm: &mut Vm, filename: &Str) -> Result<OrFalse<Array>> {
    Ok(OrFalse(status(vm, filename, false)?.as_ref().map(numbers).map(listed)))
}

#[builtin]
fn fstat(vm: &mut Vm, stream: &Resource) -> Result<OrFalse<Array>> {
    let fields = with_stream(vm, stream, |_, stream| match stream.memory_size() {
        Some(size) => Some([12, 0, 0o100666, 1, 0, 0, -1, size as i64, 0, 0, 0, -1, -1]),
        None => Some(numbers(&File::from(stream.descriptor()?).metadata().ok()?)),
    })?;
    Ok(OrFalse(fields.map(listed)))
}

macro_rules! fields {
    ($($name:ident: $field:ident;)*) => {$(
        #[builtin]
        fn $name(vm: &mut Vm, filename: &Str) -> Result<OrFalse<i64>> {
            Ok(OrFalse(status(vm, filename, true)?.map(|status| i128::from(status.$field()) as i64)))
        }
    )*};
}

fields! {
    filesize: size;
    filemtime: mtime;
    fileatime: atime;
    filectime: ctime;
    fileinode: ino;
    fileowner: uid;
    filegroup: gid;
    fileperms: mode;
}

#[builtin]
fn filetype(vm: &mut Vm, filename: &Str) -> Result<OrFalse<Str>> {
    let name = status(vm, filename, false)?.map(|status| match status.file_type() {
        kind if kind.is_symlink() => "link",
        kind if kind.is_dir() => "dir",
        kind if kind.is_fifo() => "fifo",
        kind if kind.is_char_device() => "char",
        kind if kind.is_block_device() => "block",
        kind if kind.is_socket() => "socket",
        _ => "file",
    });
    Ok(OrFalse(name.map(Str::from)))
}

#[builtin]
fn is_executable(filename: &Str) -> bool {
    access(as_path(filename), Access::EXEC_OK).is_ok()
}

#[builtin]
fn chmod(vm: &mut Vm, filename: &Str, permissions: i64) -> Result<bool> {
    let outcome = fs::set_permissions(checked_path(vm, filename, 1)?, Permissions::from_mode(permissions as u32));
    Ok(or_warn(vm, outcome, "", "")?.is_some())
}

#[builtin]
fn touch(vm: &mut Vm, filename: &Str, mtime: Option<i64>, atime: Option<i64>) -> Result<bool> {
    let path = checked_path(vm, filename, 1)?;
    if mtime.is_none() && atime.is_some() {
        return Err(value_error(vm, 2, "cannot be null when argument #3 ($atime) is an integer"));
    }
    if !path.exists()
        && or_warn(vm, File::create(path), "", &format!("Unable to create file {filename} because "))?.is_none()
    {
        return Ok(false);
    }
    let at =
        |time: Option<i64>| Timespec { tv_sec: time.unwrap_or(0), tv_nsec: time.map_or(rustix::fs::UTIME_NOW, |_| 0) };
    let times = Timestamps { last_access: at(atime.or(mtime)), last_modification: at(mtime) };
    let outcome = rustix::fs::utimensat(CWD, path, &times, AtFlags::empty()).map_err(io::Error::from);
    Ok(or_warn(vm, outcome, "", "Utime failed: ")?.is_some())
}

/// The system tells it only to whoever changes it.
pub(crate) fn current_umask() -> u32 {
    let mask = rustix::process::umask(Mode::all());
    rustix::process::umask(mask);
    mask.bits()
}

#[builtin]
fn umask(vm: &mut Vm, mask: Option<i64>) -> i64 {
    let previous = Mode::from_bits_truncate(current_umask());
    rustix::process::umask(mask.map_or(previous, |mask| Mode::from_bits_truncate(mask as u32 & 0o777)));
    vm.state::<Inherited>().umask.get_or_insert(previous);
    previous.bits().into()
}

#[builtin]
fn readlink(vm: &mut Vm, path: &Str) -> Result<OrFalse<Str>> {
    let outcome = checked_path(vm, path, 1)?.read_link();
    Ok(OrFalse(or_warn(vm, outcome, "", "")?.map(path_text)))
}

#[builtin]
fn symlink(vm: &mut Vm, target: &Str, link: &Str) -> Result<bool> {
    let outcome = std::os::unix::fs::symlink(checked_path(vm, target, 1)?, checked_path(vm, link, 2)?);
    Ok(or_warn(vm, outcome, "", "")?.is_some())
}

#[builtin]
fn link(vm: &mut Vm, target: &Str, link: &Str) -> Result<bool> {
    let outcome = fs::hard_link(checked_path(vm, target, 1)?, checked_path(vm, link, 2)?);
    Ok(or_warn(vm, outcome, "", "")?.is_some())
}

fn disk_space(vm: &mut Vm, directory: &Str, blocks: fn(&rustix::fs::StatVfs) -> u64) -> Result<OrFalse<f64>> {
    let outcome = rustix::fs::statvfs(checked_path(vm, directory, 1)?).map_err(io::Error::from);
    Ok(OrFalse(or_warn(vm, outcome, "", "")?.map(|disk| blocks(&disk) as f64 * disk.f_frsize as f64)))
}

#[builtin]
fn disk_free_space(vm: &mut Vm, directory: &Str) -> Result<OrFalse<f64>> {
    disk_space(vm, directory, |disk| disk.f_bavail)
}

#[builtin]
fn disk_total_space(vm: &mut Vm, directory: &Str) -> Result<OrFalse<f64>> {
    disk_space(vm, directory, |disk| disk.f_blocks)
}

#[cfg(test)]
mod tests {
    use crate::testing::php;

    #[test]
    fn a_file_is_made_copied_linked_and_found() {
        let folder = tempfile::tempdir().unwrap();
        let code = format!(
            r#"$in = {:?};
            touch("$in/a", 1000); chmod("$in/a", 0640); copy("$in/a", "$in/b"); symlink("a", "$in/c");
            for ($names = [], $folder = opendir($in); ($name = readdir($folder)) !== false;) $names[] = $name;
            sort($names);
            $found = array_map('basename', glob("$in/{{c,[ab]}}", GLOB_BRACE));
            echo filemtime("$in/c"), " ", decoct(stat("$in/a")["mode"]), filetype("$in/c"), readlink("$in/c");
            echo " ", implode($names), " ", implode($found);"#,
            folder.path()
        );
        assert_eq!(php(&code), "1000 100640linka ...abc cab");
    }
}
