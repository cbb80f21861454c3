//! Reads a folder, an entry at a time or all at once.

use std::io::SeekFrom;

use jitlab_vm::builtin::{BuiltinClass, Library, OrFalse, methods};
use jitlab_vm::{Array, Object, Resource, Result, Str, Vm, builtin, builtins};

use super::stream::Stream;
use super::{checked_path, contexts, reason, wrappers};
use crate::define_all;
use crate::running::{value_error, warn};

pub(super) static LIBRARY: Library = Library {
    functions: builtins![opendir, readdir, rewinddir, closedir, dir, scandir],
    classes: &[BuiltinClass {
        methods: Directory::METHODS,
        ..BuiltinClass::new(
            "Directory",
            "final class Directory { public readonly string $path; public readonly mixed $handle; }",
        )
    }],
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

const SORT_ASCENDING: i64 = 0;
const SORT_NONE: i64 = 2;

/// What the functions use when they are given no folder.
#[derive(Default)]
struct LastOpened(Option<Resource>);

fn listing(vm: &mut Vm, handle: Option<&Resource>) -> Result<Resource> {
    if handle.is_none() {
        let advice = "instead the last opened directory stream should be provided";
        vm.deprecated(format!("{}: Passing null is deprecated, {advice}", vm.origin()))?;
    }
    let handle = handle.cloned().or_else(|| vm.state::<LastOpened>().0.clone());
    let handle = handle.ok_or_else(|| vm.type_error("No resource supplied"))?;
    if !Stream::of(vm, &handle)?.backend().is_listing() {
        return Err(vm.argument_error("TypeError", 1, "must be a valid Directory resource"));
    }
    Ok(handle)
}

#[builtin]
#[returns("")]
pub(crate) fn opendir(vm: &mut Vm, directory: &Str, context: Option<&Resource>) -> Result<OrFalse<Resource>> {
    checked_path(vm, directory, 1)?;
    let context = contexts::or_default(vm, context)?;
    let handle = if directory.is_empty() { None } else { wrappers::open_listing(vm, directory, &context)?.ok() };
    if handle.is_some() {
        vm.state::<LastOpened>().0.clone_from(&handle);
    }
    Ok(OrFalse(handle))
}

#[builtin]
pub(crate) fn readdir(vm: &mut Vm, dir_handle: Option<&Resource>) -> Result<OrFalse<Str>> {
    Stream::opened(&listing(vm, dir_handle)?).backend().next_entry(vm).map(OrFalse)
}

#[builtin]
pub(crate) fn rewinddir(vm: &mut Vm, dir_handle: Option<&Resource>) -> Result<()> {
    Stream::opened(&listing(vm, dir_handle)?).seek(vm, SeekFrom::Start(0)).map(drop)
}

#[builtin]
pub(crate) fn closedir(vm: &mut Vm, dir_handle: Option<&Resource>) -> Result<()> {
    let handle = listing(vm, dir_handle)?;
    vm.state::<LastOpened>().0.take_if(|last| last.id() == handle.id());
    Stream::opened(&handle).close(vm)
}

#[builtin]
fn scandir(
    vm: &mut Vm,
    directory: &Str,
    #[default(SORT_ASCENDING)]
    #[spelled("SCANDIR_SORT_ASCENDING")]
    sorting_order: i64,
    context: Option<&Resource>,
) -> Result<OrFalse<Array>> {
    checked_path(vm, directory, 1)?;
    if directory.is_empty() {
        return Err(value_error(vm, 1, "must not be empty"));
    }
    let context = contexts::or_default(vm, context)?;
    let handle = match wrappers::open_listing(vm, directory, &context)? {
        Ok(handle) => handle,
        Err(error) => {
            let number = error.raw_os_error().unwrap_or(0);
            return warn(vm, format_args!("(errno {number}): {}", reason(&error))).map(|()| OrFalse(None));
        }
    };
    let mut names = Stream::opened(&handle).close_after(vm, |vm, stream| {
        std::iter::from_fn(|| stream.backend().next_entry(vm).transpose()).collect::<Result<Vec<Str>>>()
    })?;
    match sorting_order {
        SORT_NONE => {}
        SORT_ASCENDING => names.sort_by(|a, b| a.cmp(b)),
        _ => names.sort_by(|a, b| b.cmp(a)),
    }
    Ok(OrFalse(Some(names.into_iter().collect())))
}

#[builtin]
#[returns("Directory|false")]
fn dir(vm: &mut Vm, directory: &Str, context: Option<&Resource>) -> Result<OrFalse<Object>> {
    let Some(handle) = opendir(vm, directory, context)?.0 else { return Ok(OrFalse(None)) };
    let class = vm.builtin_class("Directory");
    vm.initialize_class(class)?;
    let object = vm.new_object(class);
    object.replace_slot(Directory::PATH, directory.into());
    object.replace_slot(Directory::HANDLE, handle.into());
    Ok(OrFalse(Some(object)))
}

struct Directory;

impl Directory {
    const PATH: usize = 0;
    const HANDLE: usize = 1;

    fn handle(vm: &mut Vm, this: &Object) -> Result<Resource> {
        let handle = this.slots()[Self::HANDLE].as_resource().cloned();
        let handle = handle.ok_or_else(|| vm.error("Internal directory stream has been altered"))?;
        if Stream::if_open(&handle).is_none() {
            return Err(
                vm.type_error(format!("{}: cannot use Directory resource after it has been closed", vm.origin()))
            );
        }
        Ok(handle)
    }
}

#[methods(METHODS)]
impl Directory {
    fn close(vm: &mut Vm, this: &Object) -> Result<()> {
        let handle = Directory::handle(vm, this)?;
        closedir(vm, Some(&handle))
    }

    fn rewind(vm: &mut Vm, this: &Object) -> Result<()> {
        let handle = Directory::handle(vm, this)?;
        rewinddir(vm, Some(&handle))
    }

    fn read(vm: &mut Vm, this: &Object) -> Result<OrFalse<Str>> {
        let handle = Directory::handle(vm, this)?;
        readdir(vm, Some(&handle))
    }
}
