//! Frees a value whose count has reached zero, and whatever only it held.
//!
//! Recursion is bounded, so a list of any length can be freed. An object with a destructor is handed to the VM instead.

use std::mem::ManuallyDrop;
use std::ptr::NonNull;

use crate::heap::heap;
use crate::{Array, Object, ObjectFlags, Ref, Str, Tag, Value};

const MAX_DEPTH: u32 = 200;

/// # Safety
/// `payload` is a block of the kind that `tag` names, and its count has just reached zero.
#[inline(never)]
pub unsafe extern "C" fn destroy(payload: *mut u8, tag: Tag) {
    // SAFETY: nothing refers to the block any more, and the tag says how to free it.
    unsafe {
        if tag == Tag::String {
            return Str::free(payload.cast());
        }
        destroy_container(payload, tag, 0);
    }
    while let Some(value) = heap().postponed.pop() {
        release(value, 0);
    }
}

#[inline(always)]
fn release(value: Value, depth: u32) {
    let value = ManuallyDrop::new(value);
    if !value.tag.is_counted() {
        return;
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
            _ if depth > MAX_DEPTH => {
                *payload.cast::<u32>() = 1;
                heap().postponed.push(Value { payload, tag });
            }
            Tag::Object => {
                let object = ManuallyDrop::new(Object(block.cast()));
                if object.has_flag(ObjectFlags::NEEDS_DESTRUCTOR) {
                    heap().doomed.push((*object).clone());
                    heap().pending = true;
                    return;
                }
                object.clear(|value| release(value, depth));
                object.free_block();
            }
            Tag::Array => {
                let mut array = ManuallyDrop::new(Array(block.cast()));
                array.row().iter().for_each(|value| release(std::ptr::read(value), depth));
                for entry in array.entries() {
                    release(std::ptr::read(&entry.value), depth);
                    release(std::ptr::read(&entry.key), depth);
                }
                array.free_blocks();
            }
            Tag::Ref => release(Ref::free(payload.cast()), depth),
            _ => drop(Box::from_raw(payload.cast::<crate::resource::ResourceData>())),
        }
    }
}
