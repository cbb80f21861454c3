//! Frees a value whose count has reached zero, and whatever only it held.
//!
//! PHP frees depth first, and runs each destructor on the spot. Here releasing never runs PHP, so an object with a
//! destructor joins a queue for the VM. Programs can see the order, in their destructors and in the ids of new objects,
//! so every release after it joins the queue too.
//!
//! The same queue bounds recursion, so that a list of any length can be freed.

use std::cell::Cell;
use std::mem::ManuallyDrop;
use std::ptr::NonNull;

use crate::array::ArrayFlags;
use crate::memory::heap::{self, heap};
use crate::{Array, Object, ObjectFlags, Ref, Resource, Str, Tag, Value};

const MAX_DEPTH: u32 = 200;

/// Counts that are still to be released, oldest first.
pub(crate) struct ReleaseQueue {
    is_active: Cell<bool>,
    values: Cell<Vec<Value>>,
}

impl ReleaseQueue {
    pub const fn new() -> Self {
        Self { is_active: Cell::new(false), values: Cell::new(Vec::new()) }
    }

    /// From now on no array, object, reference or resource is freed.
    pub fn hold_everything(&self) {
        self.is_active.set(true);
    }

    pub fn forget_everything(&self) {
        self.values.take().into_iter().for_each(std::mem::forget);
        self.is_active.set(false);
    }

    fn starts_with_destructor(&self) -> bool {
        let values = self.values.take();
        let awaits_destructor = values.first().is_some_and(Value::awaits_destructor);
        self.values.set(values);
        awaits_destructor
    }
}

/// Whether releases are being queued.
#[inline(always)]
pub fn is_queueing() -> bool {
    heap().release_queue.is_active.get()
}

/// The queued releases, oldest first. Each value owns one count.
pub fn take_queue() -> Vec<Value> {
    heap().release_queue.is_active.set(false);
    heap().release_queue.values.take()
}

impl Value {
    /// Drops one of several values whose order a program can see, such as the variables of a frame.
    ///
    /// A plain drop queues only the last count. That is too late when a queued object holds this value too.
    #[inline(always)]
    pub fn release_in_order(self) {
        if self.tag.is_counted() && self.tag != Tag::String && is_queueing() {
            enqueue(self);
        }
    }

    /// Whether releasing this count means running a destructor, or closing a resource that needs it.
    pub fn awaits_destructor(&self) -> bool {
        if let Some(resource) = self.as_resource() {
            return resource.ref_count() == 1 && resource.needs_closing();
        }
        self.as_object().is_some_and(|object| object.ref_count() == 1 && object.has_flag(ObjectFlags::NEEDS_DESTRUCTOR))
    }
}

/// # Safety
/// `payload` is a block of the kind that `tag` names, and its count has just reached zero.
#[inline(never)]
pub unsafe extern "C" fn destroy(payload: *mut u8, tag: Tag) {
    // SAFETY: nothing refers to the block any more, and the tag says how to free it.
    unsafe {
        if tag == Tag::String {
            return Str::free(payload.cast());
        }
        if is_queueing() {
            return enqueue_unowned(payload, tag);
        }
        destroy_container(payload, tag, 0);
    }
    if is_queueing() {
        drain_until_destructor();
    }
}

#[cold]
#[inline(never)]
fn enqueue(value: Value) {
    let queue = &heap().release_queue;
    let mut values = queue.values.take();
    values.push(value);
    queue.values.set(values);
    queue.is_active.set(true);
}

/// # Safety
/// As for [`destroy`].
#[cold]
unsafe fn enqueue_unowned(payload: *mut u8, tag: Tag) {
    // SAFETY: the block is alive and starts with its count, which the queue now owns.
    unsafe { payload.cast::<u32>().write(1) };
    enqueue(Value { payload, tag });
}

/// Finishes what was queued only for being too deep. The rest of the queue is the VM's.
#[cold]
#[inline(never)]
fn drain_until_destructor() {
    let mut stack = Vec::new();
    while !heap().release_queue.starts_with_destructor() {
        stack.extend(take_queue().into_iter().rev());
        let Some(value) = stack.pop() else { return };
        release(value, 0);
    }
    stack.into_iter().rev().for_each(enqueue);
}

#[inline(always)]
fn release(value: Value, depth: u32) {
    let value = ManuallyDrop::new(value);
    if !value.tag.is_counted() {
        return;
    }
    if value.tag != Tag::String && is_queueing() {
        return enqueue(ManuallyDrop::into_inner(value));
    }
    // SAFETY: the value owns one count, and the last owner destroys the block.
    unsafe {
        let count = value.payload.cast::<u32>();
        *count -= 1;
        match (*count, value.tag) {
            (0, Tag::String) => Str::free(value.payload.cast()),
            (0, tag) => destroy_container(value.payload, tag, depth + 1),
            _ => {}
        }
    }
}

/// # Safety
/// As for [`destroy`], and the block is not a string.
unsafe fn destroy_container(payload: *mut u8, tag: Tag, depth: u32) {
    // SAFETY: the block is what the tag says and is unreachable, so the handles made here are its only users.
    unsafe {
        let block = NonNull::new_unchecked(payload);
        match tag {
            Tag::Object => {
                let object = ManuallyDrop::new(Object(block.cast()));
                if object.has_flag(ObjectFlags::NEEDS_DESTRUCTOR) {
                    heap::set_pending(true);
                    return enqueue_unowned(payload, tag);
                }
                if depth > MAX_DEPTH {
                    return enqueue_unowned(payload, tag);
                }
                object.clear(|value| release(value, depth));
                // Its id becomes free after those of the objects that it held.
                if is_queueing() { enqueue_unowned(payload, tag) } else { object.free_block() }
            }
            _ if depth > MAX_DEPTH => enqueue_unowned(payload, tag),
            Tag::Array => {
                let mut array = ManuallyDrop::new(Array(block.cast()));
                array.row().iter().for_each(|value| release(std::ptr::read(value), depth));
                array.entries().iter().for_each(|entry| release(std::ptr::read(&entry.value), depth));
                if array.has_flag(ArrayFlags::COUNTS_KEYS) {
                    array.entries().iter().for_each(|entry| release(std::ptr::read(&entry.key), depth));
                }
                array.free_blocks();
            }
            Tag::Ref => release(Ref::free(payload.cast()), depth),
            _ if ManuallyDrop::new(Resource(block.cast())).needs_closing() => {
                heap::set_pending(true);
                enqueue_unowned(payload, tag);
            }
            _ => Resource::free(payload.cast()),
        }
    }
}
