//! A stream's description, locks and contexts. No option of a context means anything to a local file.

use std::cell::RefCell;
use std::fs::{File, TryLockError};
use std::io::IsTerminal;

use jitlab_vm::builtin::Library;
use jitlab_vm::{Array, Key, Ref, Resource, Result, Str, Value, Vm, builtin, builtins};

use super::stream::is_remote;
use super::streams::{new_resource, with_stream};
use crate::define_all;
use crate::running::value_error;

pub(super) static LIBRARY: Library = Library {
    functions: builtins![
        stream_get_meta_data,
        stream_isatty,
        stream_is_local,
        stream_supports_lock,
        stream_get_wrappers,
        stream_set_blocking,
        stream_set_chunk_size,
        stream_set_timeout,
        stream_set_read_buffer,
        stream_set_write_buffer,
        flock,
        fsync,
        stream_context_create,
        stream_context_get_default,
        stream_context_get_options,
        stream_context_set_option,
        stream_context_set_options,
    ],
    start: |engine| define_all(engine, &[("LOCK_SH", SHARED), ("LOCK_UN", UNLOCK), ("LOCK_NB", NOT_BLOCKING)]),
    ..Library::EMPTY
};

const SHARED: i64 = 1;
const UNLOCK: i64 = 3;
const NOT_BLOCKING: i64 = 4;

#[builtin]
fn stream_get_meta_data(vm: &mut Vm, stream: &Resource) -> Result<Array> {
    with_stream(vm, stream, |_, stream| stream.describe())
}

#[builtin]
fn stream_isatty(vm: &mut Vm, stream: &Resource) -> Result<bool> {
    with_stream(vm, stream, |_, stream| stream.descriptor().is_some_and(|descriptor| descriptor.is_terminal()))
}

#[builtin]
fn stream_is_local(stream: &Value) -> bool {
    !stream.as_str().is_some_and(|name| is_remote(name) && !name.starts_with(b"php:"))
}

#[builtin]
fn stream_supports_lock(vm: &mut Vm, stream: &Resource) -> Result<bool> {
    with_stream(vm, stream, |_, stream| stream.file().is_some())
}

#[builtin]
fn stream_get_wrappers() -> Array {
    Array::from_iter(["php", "file", "data"])
}

/// Every stream blocks, and cannot be told not to.
#[builtin]
fn stream_set_blocking(vm: &mut Vm, stream: &Resource, enable: bool) -> Result<bool> {
    with_stream(vm, stream, |_, _| enable)
}

/// Only sockets can time out.
#[builtin]
fn stream_set_timeout(
    vm: &mut Vm,
    stream: &Resource,
    _seconds: i64,
    #[default(0_i64)] _microseconds: i64,
) -> Result<bool> {
    with_stream(vm, stream, |_, _| false)
}

/// Writes are never split, so the size shows only in how far reads go ahead.
#[builtin]
fn stream_set_chunk_size(vm: &mut Vm, stream: &Resource, size: i64) -> Result<usize> {
    if size <= 0 {
        return Err(value_error(vm, 2, "must be greater than 0"));
    }
    if size > i32::MAX.into() {
        return Err(value_error(vm, 2, "is too large"));
    }
    with_stream(vm, stream, |_, stream| std::mem::replace(&mut stream.chunk_size, size as usize))
}

/// Gives -1, since the buffers are fixed.
#[builtin]
fn stream_set_read_buffer(vm: &mut Vm, stream: &Resource, _size: i64) -> Result<i64> {
    with_stream(vm, stream, |_, _| -1)
}

#[builtin]
fn stream_set_write_buffer(vm: &mut Vm, stream: &Resource, size: i64) -> Result<i64> {
    stream_set_read_buffer(vm, stream, size)
}

#[builtin]
fn flock(vm: &mut Vm, stream: &Resource, operation: i64, would_block: Option<&Ref>) -> Result<bool> {
    let lock: fn(&File) -> std::result::Result<(), TryLockError> =
        match (operation & UNLOCK, operation & NOT_BLOCKING == 0) {
            (0, _) => return Err(value_error(vm, 2, "must be one of LOCK_SH, LOCK_EX, or LOCK_UN")),
            (UNLOCK, _) => |file| file.unlock().map_err(TryLockError::Error),
            (SHARED, true) => |file| file.lock_shared().map_err(TryLockError::Error),
            (SHARED, false) => File::try_lock_shared,
            (_, true) => |file| file.lock().map_err(TryLockError::Error),
            (_, false) => File::try_lock,
        };
    let outcome = with_stream(vm, stream, |_, stream| stream.file().map(lock))?;
    if let Some(would_block) = would_block {
        vm.assign_reference(would_block, i64::from(matches!(outcome, Some(Err(TryLockError::WouldBlock)))).into())?;
    }
    Ok(matches!(outcome, Some(Ok(()))))
}

#[builtin]
fn fsync(vm: &mut Vm, stream: &Resource) -> Result<bool> {
    with_stream(vm, stream, |_, stream| stream.file().is_some_and(|file| file.sync_all().is_ok()))
}

/// Options by wrapper, then by name.
type Context = RefCell<Array>;

#[derive(Default)]
struct DefaultContext(Option<Resource>);

fn context_of<'a>(vm: &mut Vm, resource: &'a Resource) -> Result<&'a Context> {
    resource.state().ok_or_else(|| vm.argument_error("TypeError", 1, "must be a valid stream/context"))
}

#[builtin]
fn stream_context_create(vm: &mut Vm, options: Option<&Array>, _params: Option<&Array>) -> Result<Resource> {
    let context = new_resource(vm, "stream-context", Context::default());
    options.map(|options| stream_context_set_options(vm, &context, options)).transpose()?;
    Ok(context)
}

#[builtin]
fn stream_context_get_default(vm: &mut Vm, options: Option<&Array>) -> Result<Resource> {
    let context = vm.state::<DefaultContext>().0.clone().map_or_else(|| stream_context_create(vm, None, None), Ok)?;
    vm.state::<DefaultContext>().0 = Some(context.clone());
    options.map(|options| stream_context_set_options(vm, &context, options)).transpose()?;
    Ok(context)
}

#[builtin]
fn stream_context_get_options(stream_or_context: &Resource) -> Array {
    stream_or_context.state::<Context>().map(|options| options.borrow().clone()).unwrap_or_default()
}

fn set_option(context: &Context, wrapper: Key, name: Key, value: Value) {
    let mut wrappers = context.borrow_mut();
    let mut options = wrappers.entry(wrapper).take().into_array().unwrap_or_default();
    options.insert(name, value);
    wrappers.insert(wrapper, options);
}

#[builtin]
fn stream_context_set_options(vm: &mut Vm, context: &Resource, options: &Array) -> Result<bool> {
    let context = context_of(vm, context)?;
    for (wrapper, options) in options.iter() {
        let form = "Options should have the form [\"wrappername\"][\"optionname\"] = $value";
        let options = options.dereferenced().as_array().ok_or_else(|| vm.throw_new("ValueError", form))?;
        options.iter().for_each(|(name, value)| set_option(context, wrapper, name, value.copied()));
    }
    Ok(true)
}

#[builtin]
fn stream_context_set_option(
    vm: &mut Vm,
    context: &Resource,
    wrapper_or_options: &Str,
    option_name: &Str,
    value: &Value,
) -> Result<bool> {
    set_option(context_of(vm, context)?, wrapper_or_options.into(), option_name.into(), value.clone());
    Ok(true)
}
