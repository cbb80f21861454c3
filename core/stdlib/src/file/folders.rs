//! Reads a folder an entry at a time.

use std::cell::Cell;
use std::io;
use std::path::Path;

use jitlab_vm::builtin::{BuiltinClass, Library, OrFalse};
use jitlab_vm::{Object, Resource, Result, Str, Vm, builtin, builtins};

use super::streams::new_resource;
use super::{checked_path, or_warn, path_text};
use crate::running::running_name;

pub(super) static LIBRARY: Library = Library {
    functions: builtins![opendir, readdir, rewinddir, closedir, dir],
    classes: &[BuiltinClass::new(
        "Directory",
        "final class Directory {
            public readonly string $path;
            public readonly mixed $handle;
            function close(): void { closedir($this->handle); }
            function rewind(): void { rewinddir($this->handle); }
            function read(): string|false { return readdir($this->handle); }
        }",
    )],
    ..Library::EMPTY
};

struct Folder {
    path: Str,
    unread: Cell<std::vec::IntoIter<Str>>,
}

/// What the functions use when they are given no folder.
#[derive(Default)]
struct LastOpened(Option<Resource>);

/// In the system's own order, with `.` and `..`.
pub(super) fn entries(path: &Path) -> io::Result<Vec<Str>> {
    use rustix::fs::{Dir, Mode, OFlags};
    let folder = Dir::new(rustix::fs::open(path, OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty())?)?;
    folder.map(|entry| Ok(entry?.file_name().to_bytes().into())).collect()
}

fn with_folder<T>(vm: &mut Vm, handle: Option<&Resource>, work: impl FnOnce(&Resource, &Folder) -> T) -> Result<T> {
    if handle.is_none() {
        let name = running_name(vm);
        vm.deprecated(format!(
            "{name}(): Passing null is deprecated, instead the last opened directory stream should be provided"
        ))?;
    }
    let handle = handle
        .cloned()
        .or_else(|| vm.state::<LastOpened>().0.clone())
        .ok_or_else(|| vm.type_error("No resource supplied"))?;
    let outcome = handle.state().filter(|_| handle.kind() == "stream").map(|folder| work(&handle, folder));
    outcome.ok_or_else(|| vm.argument_error("TypeError", 1, "must be a valid Directory resource"))
}

#[builtin]
fn opendir(vm: &mut Vm, directory: &Str, _context: Option<&Resource>) -> Result<OrFalse<Resource>> {
    let path = checked_path(vm, directory, 1)?;
    let names = or_warn(vm, entries(path), &directory.to_string(), "Failed to open directory: ")?;
    let handle = names
        .map(|names| new_resource(vm, "stream", Folder { path: path_text(path), unread: names.into_iter().into() }));
    vm.state::<LastOpened>().0.clone_from(&handle);
    Ok(OrFalse(handle))
}

#[builtin]
fn readdir(vm: &mut Vm, dir_handle: Option<&Resource>) -> Result<OrFalse<Str>> {
    with_folder(vm, dir_handle, |_, folder| {
        let mut unread = folder.unread.take();
        let name = unread.next();
        folder.unread.set(unread);
        OrFalse(name)
    })
}

#[builtin]
fn rewinddir(vm: &mut Vm, dir_handle: Option<&Resource>) -> Result<()> {
    with_folder(vm, dir_handle, |_, folder| {
        folder.unread.set(entries(super::as_path(&folder.path)).unwrap_or_default().into_iter())
    })
}

#[builtin]
fn closedir(vm: &mut Vm, dir_handle: Option<&Resource>) -> Result<()> {
    with_folder(vm, dir_handle, |handle, _| handle.mark_closed())
}

#[builtin]
fn dir(vm: &mut Vm, directory: &Str, context: Option<&Resource>) -> Result<OrFalse<Object>> {
    let Some(handle) = opendir(vm, directory, context)?.0 else { return Ok(OrFalse(None)) };
    let class = vm.builtin_class("Directory");
    let object = vm.instantiate(class)?;
    object.replace_slot(0, directory.into());
    object.replace_slot(1, handle.into());
    Ok(OrFalse(Some(object)))
}
