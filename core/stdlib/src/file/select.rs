//! Waits until streams are ready.

use std::time::Duration;

use jitlab_vm::builtin::{Library, OrFalse};
use jitlab_vm::{Array, Ref, Result, Value, Vm, builtin, builtins, type_name};
use libc::{POLLERR, POLLHUP, POLLIN, POLLOUT, POLLPRI, pollfd};

use super::backends::Cast;
use super::reason;
use super::stream::Stream;
use crate::running::{value_error, warn};

pub(super) static LIBRARY: Library = Library { functions: builtins![stream_select], ..Library::EMPTY };

fn stream_in(value: &Value) -> Option<Stream<'_>> {
    Stream::if_open(value.dereferenced().as_resource()?)
}

fn timeout_of(vm: &mut Vm, seconds: Option<i64>, microseconds: i64) -> Result<Option<Duration>> {
    match seconds {
        None if microseconds != 0 => Err(value_error(vm, 5, "must be null when argument #4 ($seconds) is null")),
        None => Ok(None),
        Some(..0) => Err(value_error(vm, 4, "must be greater than or equal to 0")),
        Some(_) if microseconds < 0 => Err(value_error(vm, 5, "must be greater than or equal to 0")),
        Some(seconds) => Ok(Some(Duration::from_secs(seconds as u64) + Duration::from_micros(microseconds as u64))),
    }
}

/// An entry with a negative descriptor is ignored.
fn poll(entries: &mut [pollfd], timeout: Option<Duration>) -> std::io::Result<()> {
    let start = std::time::Instant::now();
    loop {
        let left = timeout.map(|timeout| timeout.saturating_sub(start.elapsed()));
        let milliseconds = left.map_or(-1, |left| left.as_micros().div_ceil(1000).min(i32::MAX as u128) as i32);
        // SAFETY: the pointer and the length are a slice's.
        if unsafe { libc::poll(entries.as_mut_ptr(), entries.len() as libc::nfds_t, milliseconds) } >= 0 {
            return Ok(());
        }
        let error = std::io::Error::last_os_error();
        // The timer of standard output interrupts, and is none of the script's business.
        if error.kind() != std::io::ErrorKind::Interrupted {
            return Err(error);
        }
    }
}

#[builtin]
fn stream_select(
    vm: &mut Vm,
    read: &Ref,
    write: &Ref,
    except: &Ref,
    #[php("?int")] seconds: &Value,
    microseconds: Option<i64>,
) -> Result<OrFalse<usize>> {
    let mut sets = Vec::new();
    let mut entries = Vec::new();
    for (argument, (variable, events)) in
        (1..).zip([(read, POLLIN | POLLHUP | POLLERR), (write, POLLOUT | POLLERR), (except, POLLPRI)])
    {
        let streams = match variable.get().into_array() {
            Ok(streams) => streams,
            Err(other) if other.is_null() => continue,
            Err(other) => {
                let complaint = format!("must be of type ?array, {} given", type_name(&other));
                return Err(vm.argument_error("TypeError", argument, complaint));
            }
        };
        for value in streams.values() {
            let stream = stream_in(value).ok_or_else(|| super::invalid_resource(vm, "stream"))?;
            entries.push(pollfd { fd: stream.descriptor_or_warn(vm, Cast::Select)?.unwrap_or(-1), events, revents: 0 });
        }
        sets.push((variable, streams));
    }
    if entries.iter().all(|entry| entry.fd < 0) {
        return Err(vm.throw_new("ValueError", "No stream arrays were passed"));
    }
    let timeout = timeout_of(vm, seconds.as_int(), microseconds.unwrap_or(0))?;
    // What has been read ahead is ready, whatever its descriptor says.
    for (entry, value) in entries.iter_mut().zip(sets.iter().flat_map(|(_, streams)| streams.values())) {
        if stream_in(value).is_some_and(|stream| stream.unread_length() > 0) {
            entry.revents = entry.events & POLLIN;
        }
    }
    if entries.iter().all(|entry| entry.revents == 0) {
        vm.request.output.flush();
        if let Err(error) = poll(&mut entries, timeout) {
            let number = error.raw_os_error().unwrap_or(0);
            return warn(vm, format_args!("Unable to select [{number}]: {}", reason(&error))).map(|()| OrFalse(None));
        }
    }
    let mut entries = entries.iter();
    let mut count = 0;
    for (variable, streams) in sets {
        let mut ready = Array::new();
        for ((key, stream), entry) in streams.iter().zip(&mut entries) {
            if entry.revents & entry.events != 0 {
                ready.insert(key, stream.copied());
            }
        }
        count += ready.len();
        vm.assign_reference(variable, ready.into())?;
    }
    Ok(OrFalse(Some(count)))
}
