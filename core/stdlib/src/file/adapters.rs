//! Streams for other families of built-ins, over bytes that have no name.

use jitlab_vm::{Resource, Vm};

pub(crate) use super::stream::Device;
use super::stream::Stream;
use super::streams::{Slot, new_resource};

/// A stream that reads a copy of the bytes.
pub(crate) fn memory_stream(vm: &mut Vm, bytes: &[u8]) -> Resource {
    new_resource(vm, "stream", Slot::new(Some(Stream::of_bytes(b"", bytes.to_vec()))))
}

pub(crate) fn device_stream(vm: &mut Vm, device: Box<dyn Device>, mode: &str) -> Resource {
    new_resource(vm, "stream", Slot::new(Some(Stream::of_device(device, mode.as_bytes()))))
}

pub(crate) fn is_open_stream(resource: &Resource) -> bool {
    resource.state::<Slot>().is_some_and(|slot| slot.borrow().is_some())
}
