//! Looks at and changes the tree of folders and files.

use jitlab_vm::builtin::{Library, OrFalse};
use jitlab_vm::{Resource, Result, Str, Vm, builtin, builtins};
use rustix::fs::FileType;

use super::status::{Status, forget_status};
use super::stream::Stream;
use super::streams::{copy_stream, open};
use super::wrappers::{self, Change, status_flags};
use super::{as_path, checked_path, contexts, path_text, paths, reason};
use crate::process::getenv;
use crate::process::inherited::Inherited;
use crate::running::{notice, warn};

#[builtin]
fn realpath(vm: &mut Vm, path: &Str) -> Result<OrFalse<Str>> {
    let path = checked_path(vm, if path.is_empty() { b"." } else { path }, 1)?;
    Ok(OrFalse(vm.real_path(path).ok().map(path_text)))
}

#[builtin]
fn stream_resolve_include_path(vm: &mut Vm, filename: &Str) -> Result<OrFalse<Str>> {
    checked_path(vm, filename, 1)?;
    wrappers::resolve_include_path(vm, filename).map(OrFalse)
}

#[builtin]
pub(crate) fn getcwd() -> OrFalse<Str> {
    OrFalse(std::env::current_dir().ok().map(path_text))
}

#[builtin]
fn chdir(vm: &mut Vm, directory: &Str) -> Result<bool> {
    forget_status(vm);
    let inherited = &mut vm.state::<Inherited>().folder;
    *inherited = inherited.take().or_else(|| std::env::current_dir().ok());
    let Err(error) = std::env::set_current_dir(checked_path(vm, directory, 1)?) else { return Ok(true) };
    vm.warn(format!("chdir(): {} (errno {})", reason(&error), error.raw_os_error().unwrap_or(0))).map(|()| false)
}

fn change(vm: &mut Vm, name: &Str, change: Change, context: Option<&Resource>) -> Result<bool> {
    checked_path(vm, name, 1)?;
    let context = contexts::or_default(vm, context)?;
    wrappers::change(vm, name, change, Some(&context))
}

#[builtin]
fn mkdir(
    vm: &mut Vm,
    directory: &Str,
    #[default(0o777_i64)]
    #[spelled("0777")]
    permissions: i64,
    #[default(false)] recursive: bool,
    context: Option<&Resource>,
) -> Result<bool> {
    change(vm, directory, Change::MakeFolder { permissions, is_recursive: recursive }, context)
}

#[builtin]
fn rmdir(vm: &mut Vm, directory: &Str, context: Option<&Resource>) -> Result<bool> {
    change(vm, directory, Change::RemoveFolder, context)
}

#[builtin]
fn unlink(vm: &mut Vm, filename: &Str, context: Option<&Resource>) -> Result<bool> {
    change(vm, filename, Change::Unlink, context)
}

#[builtin]
fn rename(vm: &mut Vm, from: &Str, to: &Str, context: Option<&Resource>) -> Result<bool> {
    checked_path(vm, from, 1)?;
    checked_path(vm, to, 2)?;
    change(vm, from, Change::Rename { to }, context)
}

#[builtin]
pub(crate) fn sys_get_temp_dir(vm: &mut Vm) -> Str {
    let from_environment = getenv(vm, Some(&"TMPDIR".into()), false).into_str().unwrap_or_default();
    let setting = [vm.ini("sys_temp_dir").into(), from_environment].into_iter().find(|folder: &Str| !folder.is_empty());
    setting.map_or_else(|| "/tmp".into(), |folder| folder.strip_suffix(b"/").unwrap_or(&folder).into())
}

fn fresh_status(vm: &mut Vm, name: &Str, flags: i64, context: &Resource) -> Result<Option<Status>> {
    let Some((wrapper, path)) = wrappers::locate(vm, name, 0)? else { return Ok(None) };
    wrapper.status(vm, &path, flags, Some(context))
}

#[builtin]
fn copy(vm: &mut Vm, from: &Str, to: &Str, context: Option<&Resource>) -> Result<bool> {
    checked_path(vm, from, 1)?;
    checked_path(vm, to, 2)?;
    let context = contexts::or_default(vm, context)?;
    if let Some(source) = fresh_status(vm, from, 0, &context)? {
        if source.file_type() == FileType::Directory {
            return warn(vm, "The first argument to copy() function cannot be a directory").map(|()| false);
        }
        match fresh_status(vm, to, status_flags::QUIET, &context)? {
            Some(target) if target.file_type() == FileType::Directory => {
                return warn(vm, "The second argument to copy() function cannot be a directory").map(|()| false);
            }
            Some(target) if target.is_same_file(&source) => return Ok(false),
            _ => {}
        }
    }
    let Some(source) = open(vm, from, b"rb", false, Some(&context))? else { return Ok(false) };
    let Some(target) = open(vm, to, b"wb", false, Some(&context))? else { return Ok(false) };
    let copied = Stream::opened(&target).close_after(vm, |vm, target| {
        Stream::opened(&source).close_after(vm, |vm, source| copy_stream(vm, source, target, usize::MAX))
    });
    Ok(copied?.is_some())
}

#[builtin]
fn tempnam(vm: &mut Vm, directory: &Str, prefix: &Str) -> Result<OrFalse<Str>> {
    const LONGEST_PREFIX: usize = 63;
    const RANDOM_LETTERS: usize = 19;
    checked_path(vm, directory, 1)?;
    checked_path(vm, prefix, 2)?;
    let prefix = paths::last_component(prefix);
    let mut builder = tempfile::Builder::new();
    builder.prefix(as_path(&prefix[..prefix.len().min(LONGEST_PREFIX)])).rand_bytes(RANDOM_LETTERS);
    let create = |folder: &[u8]| builder.tempfile_in(as_path(folder).canonicalize().ok()?).ok()?.keep().ok();
    let mut created = create(directory);
    if created.is_none() {
        created = create(&sys_get_temp_dir(vm));
        if !directory.is_empty() {
            notice(vm, "file created in the system's temporary directory")?;
        }
    }
    Ok(OrFalse(created.map(|(_, path)| path_text(path))))
}

pub(super) static LIBRARY: Library = Library {
    functions: builtins![
        realpath,
        stream_resolve_include_path,
        getcwd,
        copy,
        tempnam,
        chdir,
        mkdir,
        rmdir,
        unlink,
        rename,
        sys_get_temp_dir
    ],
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
