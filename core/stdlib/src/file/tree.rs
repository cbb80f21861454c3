//! Looks at and changes the tree of folders and files.

use std::fs::{self, DirBuilder};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};

use jitlab_vm::builtin::{Library, OrFalse};
use jitlab_vm::{Array, Level, Resource, Result, Str, Vm, builtin, builtins};
use rustix::fs::{Access, access};

use super::streams::{file_put_contents, read_file};
use super::{as_path, checked_path, or_warn, path_text, reason};
use crate::define_all;
use crate::process::getenv;
use crate::process::inherited::Inherited;
use crate::running::value_error;

const SORT_ASCENDING: i64 = 0;
const SORT_NONE: i64 = 2;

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
    Ok(OrFalse(vm.real_path(path).ok().map(path_text)))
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

/// Only real paths are cached. What `stat` says is always fresh.
#[builtin]
fn clearstatcache(vm: &mut Vm, #[default(false)] clear_realpath_cache: bool, #[default("")] _filename: &Str) {
    if clear_realpath_cache {
        vm.forget_real_paths();
    }
}

#[builtin]
fn chdir(vm: &mut Vm, directory: &Str) -> Result<bool> {
    let inherited = &mut vm.state::<Inherited>().folder;
    *inherited = inherited.take().or_else(|| std::env::current_dir().ok());
    let Err(error) = std::env::set_current_dir(checked_path(vm, directory, 1)?) else { return Ok(true) };
    vm.warn(format!("chdir(): {} (errno {})", reason(&error), error.raw_os_error().unwrap_or(0))).map(|()| false)
}

#[builtin]
fn mkdir(
    vm: &mut Vm,
    directory: &Str,
    #[default(0o777_i64)] permissions: i64,
    #[default(false)] recursive: bool,
    _context: Option<&Resource>,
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
fn rmdir(vm: &mut Vm, directory: &Str, _context: Option<&Resource>) -> Result<bool> {
    vm.forget_real_paths();
    let outcome = fs::remove_dir(checked_path(vm, directory, 1)?);
    Ok(or_warn(vm, outcome, &directory.to_string(), "")?.is_some())
}

#[builtin]
fn unlink(vm: &mut Vm, filename: &Str, _context: Option<&Resource>) -> Result<bool> {
    vm.forget_real_paths();
    let outcome = fs::remove_file(checked_path(vm, filename, 1)?);
    Ok(or_warn(vm, outcome, &filename.to_string(), "")?.is_some())
}

#[builtin]
fn rename(vm: &mut Vm, from: &Str, to: &Str, _context: Option<&Resource>) -> Result<bool> {
    vm.forget_real_paths();
    let outcome = fs::rename(checked_path(vm, from, 1)?, checked_path(vm, to, 2)?);
    Ok(or_warn(vm, outcome, &format!("{from},{to}"), "")?.is_some())
}

#[builtin]
pub(crate) fn sys_get_temp_dir(vm: &mut Vm) -> Str {
    let from_environment = getenv(vm, Some(&"TMPDIR".into()), false).into_str().unwrap_or_default();
    let setting = [vm.ini("sys_temp_dir").into(), from_environment].into_iter().find(|folder: &Str| !folder.is_empty());
    setting.map_or_else(|| "/tmp".into(), |folder| folder.strip_suffix(b"/").unwrap_or(&folder).into())
}

#[builtin]
fn scandir(
    vm: &mut Vm,
    directory: &Str,
    #[default(SORT_ASCENDING)] sorting_order: i64,
    _context: Option<&Resource>,
) -> Result<OrFalse<Array>> {
    if directory.is_empty() {
        return Err(value_error(vm, 1, "must not be empty"));
    }
    let mut names = match super::folders::entries(checked_path(vm, directory, 1)?) {
        Ok(names) => names,
        Err(error) => {
            vm.warn(format!("scandir({directory}): Failed to open directory: {}", reason(&error)))?;
            vm.warn(format!("scandir(): (errno {}): {}", error.raw_os_error().unwrap_or(0), reason(&error)))?;
            return Ok(OrFalse(None));
        }
    };
    match sorting_order {
        SORT_NONE => {}
        SORT_ASCENDING => names.sort_by(|a, b| a.cmp(b)),
        _ => names.sort_by(|a, b| b.cmp(a)),
    }
    Ok(OrFalse(Some(names.into_iter().collect())))
}

#[builtin]
fn copy(vm: &mut Vm, from: &Str, to: &Str, _context: Option<&Resource>) -> Result<bool> {
    let identity = |name| as_path(name).metadata().ok().map(|status| (status.dev(), status.ino()));
    if is_dir(from) {
        return vm.warn("copy(): The first argument to copy() function cannot be a directory").map(|()| false);
    }
    match read_file(vm, from, false)? {
        Some(data) if identity(from).is_none() || identity(from) != identity(to) => {
            Ok(file_put_contents(vm, to, &data.into(), 0, None)?.0.is_some())
        }
        _ => Ok(false),
    }
}

#[builtin]
fn tempnam(vm: &mut Vm, directory: &Str, prefix: &Str) -> Result<OrFalse<Str>> {
    checked_path(vm, prefix, 2)?;
    let create = |folder: &[u8]| {
        let name = as_path(prefix).file_name().unwrap_or_default();
        tempfile::Builder::new().prefix(name).tempfile_in(as_path(folder).canonicalize().ok()?).ok()?.keep().ok()
    };
    let mut created = create(directory);
    if created.is_none() {
        created = create(&sys_get_temp_dir(vm));
        if !directory.is_empty() {
            vm.raise(Level::Notice, "tempnam(): file created in the system's temporary directory")?;
        }
    }
    Ok(OrFalse(created.map(|(_, path)| path_text(path))))
}

#[builtin]
fn is_writeable(filename: &Str) -> bool {
    is_writable(filename)
}

pub(super) static LIBRARY: Library = Library {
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
        is_writeable,
        copy,
        tempnam,
        clearstatcache,
        chdir,
        mkdir,
        rmdir,
        unlink,
        rename,
        sys_get_temp_dir,
        scandir
    ],
    start: |engine| {
        define_all(
            engine,
            &[
                ("SCANDIR_SORT_ASCENDING", SORT_ASCENDING),
                ("SCANDIR_SORT_DESCENDING", 1),
                ("SCANDIR_SORT_NONE", SORT_NONE),
            ],
        );
    },
    ..Library::EMPTY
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
