//! Looks at and changes the tree of folders and files.

use std::fs::{self, DirBuilder, Metadata};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};

use jitlab_vm::builtin::{Library, OrFalse};
use jitlab_vm::{Array, Result, Str, Vm, builtin, builtins};
use rustix::fs::{Access, access};

use super::{as_path, checked_path, or_warn, path_text, reason};
use crate::system::process::getenv;
use crate::system::{define_all, running_name, unsupported, value_error};

const SORT_ASCENDING: i64 = 0;
const SORT_NONE: i64 = 2;
const GLOB_MARK: i64 = 8;
const GLOB_ONLY_FOLDERS: i64 = 1 << 30;

#[builtin]
fn file_exists(filename: &Str) -> bool {
    as_path(filename).exists()
}

#[builtin]
fn is_file(filename: &Str) -> bool {
    as_path(filename).is_file()
}

#[builtin]
fn is_dir(filename: &Str) -> bool {
    as_path(filename).is_dir()
}

#[builtin]
fn realpath(vm: &mut Vm, path: &Str) -> Result<OrFalse<Str>> {
    let path = checked_path(vm, if path.is_empty() { b"." } else { path }, 1)?;
    Ok(OrFalse(path.canonicalize().ok().map(path_text)))
}

#[builtin]
fn stream_resolve_include_path(vm: &mut Vm, filename: &Str) -> Result<OrFalse<Str>> {
    checked_path(vm, filename, 1)?;
    Ok(OrFalse(vm.resolve_include_path(filename).ok().map(path_text)))
}

#[builtin]
fn getcwd() -> OrFalse<Str> {
    OrFalse(std::env::current_dir().ok().map(path_text))
}

#[builtin]
fn is_link(filename: &Str) -> bool {
    as_path(filename).is_symlink()
}

#[builtin]
fn is_readable(filename: &Str) -> bool {
    access(as_path(filename), Access::READ_OK).is_ok()
}

#[builtin]
fn is_writable(filename: &Str) -> bool {
    access(as_path(filename), Access::WRITE_OK).is_ok()
}

fn status_field(vm: &mut Vm, filename: &Str, field: fn(&Metadata) -> i64) -> Result<OrFalse<i64>> {
    let status = as_path(filename).metadata().ok();
    if status.is_none() && !filename.is_empty() {
        vm.warn(format!("{}(): stat failed for {filename}", running_name(vm)))?;
    }
    Ok(OrFalse(status.as_ref().map(field)))
}

#[builtin]
fn filesize(vm: &mut Vm, filename: &Str) -> Result<OrFalse<i64>> {
    status_field(vm, filename, |status| status.len() as i64)
}

#[builtin]
fn filemtime(vm: &mut Vm, filename: &Str) -> Result<OrFalse<i64>> {
    status_field(vm, filename, Metadata::mtime)
}

/// Nothing about files is cached, so there is never anything to clear.
#[builtin]
fn clearstatcache(#[default(false)] _clear_realpath_cache: bool, #[default("")] _filename: &Str) {}

#[builtin]
fn chdir(vm: &mut Vm, directory: &Str) -> Result<bool> {
    let Err(error) = std::env::set_current_dir(checked_path(vm, directory, 1)?) else { return Ok(true) };
    vm.warn(format!("chdir(): {} (errno {})", reason(&error), error.raw_os_error().unwrap_or(0))).map(|()| false)
}

#[builtin]
fn mkdir(
    vm: &mut Vm,
    directory: &Str,
    #[default(0o777_i64)] permissions: i64,
    #[default(false)] recursive: bool,
) -> Result<bool> {
    let path = checked_path(vm, directory, 1)?;
    // Even when it makes parents, PHP fails on a folder that exists.
    let outcome = DirBuilder::new()
        .mode(permissions as u32)
        .recursive(recursive && path.parent().is_some() && !path.exists())
        .create(path);
    Ok(or_warn(vm, outcome, "", "")?.is_some())
}

#[builtin]
fn rmdir(vm: &mut Vm, directory: &Str) -> Result<bool> {
    let outcome = fs::remove_dir(checked_path(vm, directory, 1)?);
    Ok(or_warn(vm, outcome, &directory.lossy(), "")?.is_some())
}

#[builtin]
fn unlink(vm: &mut Vm, filename: &Str) -> Result<bool> {
    let outcome = fs::remove_file(checked_path(vm, filename, 1)?);
    Ok(or_warn(vm, outcome, &filename.lossy(), "")?.is_some())
}

#[builtin]
fn rename(vm: &mut Vm, from: &Str, to: &Str) -> Result<bool> {
    let outcome = fs::rename(checked_path(vm, from, 1)?, checked_path(vm, to, 2)?);
    Ok(or_warn(vm, outcome, &format!("{from},{to}"), "")?.is_some())
}

#[builtin]
fn sys_get_temp_dir(vm: &mut Vm) -> Str {
    let setting = getenv(vm, Some(&"TMPDIR".into()), false).into_str().ok().filter(|folder| !folder.is_empty());
    setting.map_or_else(|| "/tmp".into(), |folder| folder.strip_suffix(b"/").unwrap_or(&folder).into())
}

#[builtin]
fn scandir(vm: &mut Vm, directory: &Str, #[default(SORT_ASCENDING)] sorting_order: i64) -> Result<OrFalse<Array>> {
    if directory.is_empty() {
        return Err(value_error(vm, 1, "must not be empty"));
    }
    let mut names = vec![Str::from("."), Str::from("..")];
    let listing = checked_path(vm, directory, 1)?.read_dir();
    let outcome = listing.and_then(|mut entries| {
        entries.try_for_each(|entry| entry.map(|entry| names.push(path_text(entry.file_name()))))
    });
    if let Err(error) = outcome {
        vm.warn(format!("scandir({directory}): Failed to open directory: {}", reason(&error)))?;
        vm.warn(format!("scandir(): (errno {}): {}", error.raw_os_error().unwrap_or(0), reason(&error)))?;
        return Ok(OrFalse(None));
    }
    match sorting_order {
        SORT_NONE => {}
        SORT_ASCENDING => names.sort_by(|a, b| a.cmp(b)),
        _ => names.sort_by(|a, b| b.cmp(a)),
    }
    Ok(OrFalse(Some(names.into_iter().collect())))
}

/// Walks a component at a time, so that the results keep the pattern's own spelling, as C's `glob` does.
fn expand(pattern: &[u8]) -> Vec<Vec<u8>> {
    let options = glob::MatchOptions { require_literal_leading_dot: true, ..glob::MatchOptions::new() };
    let mut paths = vec![Vec::new()];
    for piece in pattern.split_inclusive(|&byte| byte == b'/') {
        let (component, slash) = piece.split_at(piece.len() - usize::from(piece.ends_with(b"/")));
        let has_wildcard = memchr::memchr3(b'*', b'?', b'[', component).is_some();
        let Some(matcher) = glob::Pattern::new(&String::from_utf8_lossy(component)).ok().filter(|_| has_wildcard)
        else {
            paths.iter_mut().for_each(|path| path.extend(piece));
            continue;
        };
        for folder in std::mem::take(&mut paths) {
            let entries = as_path(&[&folder[..], b"."].concat()).read_dir().into_iter().flatten().flatten();
            let names = entries
                .map(|entry| entry.file_name())
                .filter(|name| matcher.matches_with(&name.to_string_lossy(), options));
            paths.extend(names.map(|name| [&folder[..], name.as_encoded_bytes(), slash].concat()));
        }
    }
    paths.retain(|path| as_path(path).symlink_metadata().is_ok());
    paths.sort();
    paths
}

#[builtin("glob")]
fn find_paths(vm: &mut Vm, pattern: &Str, #[default(0_i64)] flags: i64) -> Result<Array> {
    checked_path(vm, pattern, 1)?;
    if flags & !(GLOB_MARK | GLOB_ONLY_FOLDERS) != 0 {
        return Err(unsupported(vm, 2));
    }
    let paths = expand(pattern).into_iter().filter(|path| flags & GLOB_ONLY_FOLDERS == 0 || as_path(path).is_dir());
    let is_marked = |path: &[u8]| flags & GLOB_MARK != 0 && !path.ends_with(b"/") && as_path(path).is_dir();
    Ok(paths.map(|path| Str::concat(&[&path, if is_marked(&path) { b"/" } else { b"" }])).collect())
}

pub(in crate::system) static LIBRARY: Library = Library {
    functions: builtins![
        file_exists,
        is_file,
        is_dir,
        realpath,
        stream_resolve_include_path,
        getcwd,
        is_link,
        is_readable,
        is_writable,
        filesize,
        filemtime,
        clearstatcache,
        chdir,
        mkdir,
        rmdir,
        unlink,
        rename,
        sys_get_temp_dir,
        scandir,
        find_paths
    ],
    classes: &[],
    start: |vm| {
        define_all(
            vm,
            &[
                ("SCANDIR_SORT_ASCENDING", SORT_ASCENDING),
                ("SCANDIR_SORT_DESCENDING", 1),
                ("SCANDIR_SORT_NONE", SORT_NONE),
                ("GLOB_MARK", GLOB_MARK),
                ("GLOB_ONLYDIR", GLOB_ONLY_FOLDERS),
            ],
        );
    },
};

#[cfg(test)]
mod tests {
    use crate::testing::php;

    #[test]
    fn files_are_made_listed_and_removed() {
        let folder = tempfile::tempdir().unwrap();
        let code = r#"
            mkdir("$root/a/b", recursive: true);
            file_put_contents("$root/f.txt", ["one\r\n", "\ntwo"]);
            file_put_contents("$root/f.txt", "!", FILE_APPEND | LOCK_EX);
            $stream = fopen("$root/f.txt", "r+");
            fwrite($stream, fread($stream, 1));
            echo json_encode([file("$root/f.txt", FILE_IGNORE_NEW_LINES | FILE_SKIP_EMPTY_LINES), scandir($root)]);
            echo json_encode([glob("$root/./*/[a-c]") === ["$root/./a/b"], unlink("$root/f.txt"), @rmdir($root)]);
        "#;
        let output = php(&format!("$root = '{}'; {code}", folder.path().display()));
        assert_eq!(output, r#"[["ooe","two!"],[".","..","a","f.txt"]][true,true,false]"#);
    }
}
