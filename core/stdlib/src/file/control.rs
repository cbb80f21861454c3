//! A stream's description, settings and locks.

use jitlab_vm::builtin::{Builtin, Library};
use jitlab_vm::{Array, Ref, Resource, Result, Value, Vm, builtin, builtins};

use super::backends::descriptor::duplicate;
use super::backends::{Cast, Locking, Setting, lock};
use super::filters::Flush;
use super::stream::Stream;
use super::wrappers::{self, Wrapper};
use crate::define_all;
use crate::running::{value_error, warn};

pub(super) static LIBRARY: Library = Library {
    functions: builtins![
        stream_get_meta_data,
        stream_isatty,
        stream_is_local,
        stream_supports_lock,
        stream_get_transports,
        stream_set_blocking,
        stream_set_chunk_size,
        stream_set_timeout,
        socket_set_timeout,
        stream_set_read_buffer,
        stream_set_write_buffer,
        flock,
        fsync,
        fdatasync
    ],
    start: |engine| {
        define_all(
            engine,
            &[
                ("LOCK_SH", lock::SHARED),
                ("LOCK_EX", lock::EXCLUSIVE),
                ("LOCK_UN", lock::RELEASE),
                ("LOCK_NB", lock::NOT_BLOCKING),
            ],
        );
    },
    ..Library::EMPTY
};

pub(super) static ALIASES: Library = Library {
    functions: &[
        Builtin { name: "diskfreespace", ..super::attributes::disk_free_space::BUILTIN },
        Builtin { name: "fputs", ..super::streams::fwrite::BUILTIN },
        Builtin { name: "is_writeable", ..super::status::is_writable::BUILTIN },
        Builtin { name: "set_file_buffer", ..stream_set_write_buffer::BUILTIN },
        Builtin { name: "socket_get_status", ..stream_get_meta_data::BUILTIN },
        Builtin { name: "socket_set_blocking", ..stream_set_blocking::BUILTIN },
        Builtin { name: "stream_register_wrapper", ..wrappers::registry::stream_wrapper_register::BUILTIN },
    ],
    ..Library::EMPTY
};

#[builtin]
fn stream_get_meta_data(vm: &mut Vm, stream: &Resource) -> Result<Array> {
    Stream::of(vm, stream)?.describe(vm)
}

#[builtin]
fn stream_isatty(vm: &mut Vm, stream: &Resource) -> Result<bool> {
    let descriptor = Stream::of(vm, stream)?.quiet_descriptor(vm)?;
    // SAFETY: the call takes any number.
    Ok(descriptor.is_some_and(|number| unsafe { libc::isatty(number) } == 1))
}

#[builtin]
fn stream_is_local(vm: &mut Vm, #[shown("")] stream: &Value) -> Result<bool> {
    let wrapper = match stream.as_resource() {
        Some(resource) => Stream::of(vm, resource)?.wrapper.get(),
        None => {
            let name = vm.to_str(stream)?;
            // These are remote, though no wrapper here opens them.
            let is_network =
                |scheme: &[u8]| matches!(&scheme.to_ascii_lowercase()[..], b"http" | b"https" | b"ftp" | b"ftps");
            if wrappers::scheme_of(&name).is_some_and(is_network) {
                return Ok(false);
            }
            wrappers::locate(vm, &name, 0)?.map(|(wrapper, _)| wrapper)
        }
    };
    Ok(wrapper.is_some_and(|wrapper| !Wrapper::is_remote(wrapper)))
}

#[builtin]
fn stream_supports_lock(vm: &mut Vm, stream: &Resource) -> Result<bool> {
    Stream::of(vm, stream)?.backend().can_lock(vm)
}

/// There are no sockets.
#[builtin]
fn stream_get_transports() -> Array {
    Array::new()
}

fn configure(vm: &mut Vm, stream: &Resource, setting: Setting) -> Result<Option<bool>> {
    Stream::of(vm, stream)?.backend().configure(vm, setting)
}

#[builtin]
fn stream_set_blocking(vm: &mut Vm, stream: &Resource, enable: bool) -> Result<bool> {
    Ok(configure(vm, stream, Setting::Blocking(enable))?.unwrap_or(true))
}

#[builtin]
fn stream_set_timeout(
    vm: &mut Vm,
    stream: &Resource,
    seconds: i64,
    #[default(0_i64)] microseconds: i64,
) -> Result<bool> {
    const MILLION: i64 = 1_000_000;
    let seconds = seconds.saturating_add(microseconds / MILLION);
    Ok(configure(vm, stream, Setting::Timeout { seconds, microseconds: microseconds % MILLION })?.unwrap_or(false))
}

#[builtin]
fn socket_set_timeout(
    vm: &mut Vm,
    stream: &Resource,
    seconds: i64,
    #[default(0_i64)] microseconds: i64,
) -> Result<bool> {
    vm.deprecated("Function socket_set_timeout() is deprecated since 8.5, use stream_set_timeout() instead")?;
    stream_set_timeout(vm, stream, seconds, microseconds)
}

#[builtin]
fn stream_set_chunk_size(vm: &mut Vm, stream: &Resource, size: i64) -> Result<usize> {
    if size <= 0 {
        return Err(value_error(vm, 2, "must be greater than 0"));
    }
    if size > i32::MAX.into() {
        return Err(value_error(vm, 2, "is too large"));
    }
    Ok(Stream::of(vm, stream)?.chunk_size.replace(size as usize))
}

#[builtin]
fn stream_set_read_buffer(vm: &mut Vm, stream: &Resource, size: i64) -> Result<i64> {
    let answer = configure(vm, stream, Setting::ReadBuffer(size))?;
    if answer.is_none() {
        Stream::opened(stream).reads_ahead.set(size != 0);
    }
    Ok(if answer == Some(false) { -1 } else { 0 })
}

#[builtin]
fn stream_set_write_buffer(vm: &mut Vm, stream: &Resource, size: i64) -> Result<i64> {
    Ok(if configure(vm, stream, Setting::WriteBuffer(size))? == Some(true) { 0 } else { -1 })
}

#[builtin]
pub(crate) fn flock(vm: &mut Vm, stream: &Resource, operation: i64, would_block: Option<&Ref>) -> Result<bool> {
    let stream = Stream::of(vm, stream)?;
    if operation & lock::RELEASE == 0 {
        return Err(value_error(vm, 2, "must be one of LOCK_SH, LOCK_EX, or LOCK_UN"));
    }
    let outcome = stream.backend().lock(vm, operation & (lock::RELEASE | lock::NOT_BLOCKING))?;
    if let Some(would_block) = would_block {
        vm.assign_reference(would_block, i64::from(matches!(outcome, Locking::WouldBlock)).into())?;
    }
    Ok(matches!(outcome, Locking::Done))
}

fn synchronize(vm: &mut Vm, stream: &Resource, sync: fn(&std::fs::File) -> std::io::Result<()>) -> Result<bool> {
    let stream = Stream::of(vm, stream)?;
    if stream.backend_as::<super::backends::descriptor::Descriptor>().is_none() {
        return warn(vm, "Can't fsync this stream!").map(|()| false);
    }
    stream.flush(vm, Flush::Partial)?;
    let descriptor = stream.backend().descriptor(vm, Cast::Plain)?;
    Ok(descriptor.is_some_and(|number| duplicate(number, 0).and_then(|file| sync(&file.into())).is_ok()))
}

#[builtin]
fn fsync(vm: &mut Vm, stream: &Resource) -> Result<bool> {
    synchronize(vm, stream, std::fs::File::sync_all)
}

#[builtin]
fn fdatasync(vm: &mut Vm, stream: &Resource) -> Result<bool> {
    synchronize(vm, stream, std::fs::File::sync_data)
}
