//! Changes a file's permissions, owners and times, and deals with links and disks.

use std::fs;

use jitlab_vm::builtin::{Library, OrFalse};
use jitlab_vm::{Result, Str, Value, Vm, builtin, builtins};
use rustix::fs::Mode;

use super::wrappers::{self, Change};
use super::{checked_path, or_warn, path_text};
use crate::process::inherited::Inherited;
use crate::running::value_error;

pub(super) static LIBRARY: Library = Library {
    functions: builtins![
        chmod,
        chown,
        lchown,
        chgrp,
        lchgrp,
        touch,
        umask,
        readlink,
        linkinfo,
        symlink,
        link,
        disk_free_space,
        disk_total_space
    ],
    ..Library::EMPTY
};

fn change(vm: &mut Vm, filename: &Str, change: Change) -> Result<bool> {
    checked_path(vm, filename, 1)?;
    wrappers::change(vm, filename, change, None)
}

#[builtin]
fn chmod(vm: &mut Vm, filename: &Str, permissions: i64) -> Result<bool> {
    change(vm, filename, Change::Permissions(permissions))
}

#[builtin]
fn chown(vm: &mut Vm, filename: &Str, #[php("string|int")] user: &Value) -> Result<bool> {
    change(vm, filename, Change::Owner { who: user, follows_links: true })
}

#[builtin]
fn lchown(vm: &mut Vm, filename: &Str, #[php("string|int")] user: &Value) -> Result<bool> {
    change(vm, filename, Change::Owner { who: user, follows_links: false })
}

#[builtin]
fn chgrp(vm: &mut Vm, filename: &Str, #[php("string|int")] group: &Value) -> Result<bool> {
    change(vm, filename, Change::Group { who: group, follows_links: true })
}

#[builtin]
fn lchgrp(vm: &mut Vm, filename: &Str, #[php("string|int")] group: &Value) -> Result<bool> {
    change(vm, filename, Change::Group { who: group, follows_links: false })
}

#[builtin]
fn touch(vm: &mut Vm, filename: &Str, mtime: Option<i64>, atime: Option<i64>) -> Result<bool> {
    if mtime.is_none() && atime.is_some() {
        return Err(value_error(vm, 2, "cannot be null when argument #3 ($atime) is an integer"));
    }
    let times = mtime.map(|mtime| (mtime, atime.unwrap_or(mtime)));
    Ok(!filename.is_empty() && change(vm, filename, Change::Touch(times))?)
}

#[builtin]
fn linkinfo(vm: &mut Vm, path: &Str) -> Result<OrFalse<i64>> {
    let outcome = rustix::fs::lstat(checked_path(vm, path, 1)?);
    Ok(OrFalse(Some(or_warn(vm, outcome, b"", "")?.map_or(-1, |status| status.st_dev as i64))))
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
    Ok(OrFalse(or_warn(vm, outcome, b"", "")?.map(path_text)))
}

#[builtin]
fn symlink(vm: &mut Vm, target: &Str, link: &Str) -> Result<bool> {
    let outcome = std::os::unix::fs::symlink(checked_path(vm, target, 1)?, checked_path(vm, link, 2)?);
    Ok(or_warn(vm, outcome, b"", "")?.is_some())
}

#[builtin]
fn link(vm: &mut Vm, target: &Str, link: &Str) -> Result<bool> {
    let outcome = fs::hard_link(checked_path(vm, target, 1)?, checked_path(vm, link, 2)?);
    Ok(or_warn(vm, outcome, b"", "")?.is_some())
}

fn disk_space(vm: &mut Vm, directory: &Str, blocks: fn(&rustix::fs::StatVfs) -> u64) -> Result<OrFalse<f64>> {
    if directory.is_empty() {
        return Ok(OrFalse(None));
    }
    let outcome = rustix::fs::statvfs(checked_path(vm, directory, 1)?);
    Ok(OrFalse(or_warn(vm, outcome, b"", "")?.map(|disk| blocks(&disk) as f64 * disk.f_frsize as f64)))
}

#[builtin]
pub(super) fn disk_free_space(vm: &mut Vm, directory: &Str) -> Result<OrFalse<f64>> {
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
