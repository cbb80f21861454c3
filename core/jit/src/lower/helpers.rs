//! The functions that lowered code calls, each with the memory that it may write.
//!
//! Only those that write everything may run PHP. A handle that is passed as `ManuallyDrop` is borrowed.

use std::mem::ManuallyDrop;

use jitlab_lir::AliasSet;
use jitlab_runtime::number::with_int_digits;
use jitlab_vm::{Array, Class, Object, Str, Type, Value, tier};

use super::builder::memory::{ARRAY, COUNT, PAYLOAD, PENDING, STRING, TAG};

#[derive(Clone, Copy)]
pub struct Helper {
    pub address: *const (),
    pub writes: AliasSet,
}

const READS: AliasSet = AliasSet::NONE;
const FREES: AliasSet = READS.with(COUNT).with(PENDING);
const MAKES_STRING: AliasSet = READS.with(COUNT).with(STRING);
const CHANGES_ARRAY: AliasSet = READS.with(COUNT).with(ARRAY).with(PAYLOAD).with(TAG);
pub const RUNS_PHP: AliasSet = AliasSet::ALL;

macro_rules! helpers {
    ($($name:ident: $function:path, $writes:expr;)*) => {
        $(pub const $name: Helper = Helper { address: $function as *const (), writes: $writes };)*
    };
}

helpers! {
    DESTROY: jitlab_runtime::destroy, FREES;
    RELEASE_ATTACHMENTS: tier::release_attachments, FREES.with(super::builder::memory::FRAME);
    RESUME: tier::resume, RUNS_PHP;
    CALL_BUILTIN: tier::call_builtin, RUNS_PHP;
    NEW_OBJECT: new_object, FREES;
    ADMITS_CLASS: admits_class, READS;
    NEW_ARRAY: new_array, READS;
    SEPARATE: separate, READS.with(COUNT);
    FIND_INDEX: find_index, READS;
    FIND_NAME: find_name, READS;
    ENTRY_AT_INDEX: entry_at_index, CHANGES_ARRAY;
    ENTRY_AT_NAME: entry_at_name, CHANGES_ARRAY;
    APPEND: append, CHANGES_ARRAY;
    NEXT_POSITION: next_position, READS;
    CONCAT: concat, READS;
    PUSH_STRING: push_string, MAKES_STRING;
    PUSH_INT: push_int, MAKES_STRING;
    INT_TO_STRING: int_to_string, READS.with(COUNT);
    SAME_BYTES: same_bytes, READS;
    COMPARE_STRINGS: compare_strings, READS;
}

/// What a lookup gives for a missing element.
pub fn missing() -> usize {
    static MISSING: [u64; 2] = [0, jitlab_vm::Tag::Undef as u64];
    MISSING.as_ptr() as usize
}

type Borrowed<T> = ManuallyDrop<T>;

extern "C" fn new_object(class: &'static Class) -> Object {
    class.new_object()
}

extern "C" fn admits_class(ty: &Type, class: &Class) -> u64 {
    ty.admits(class, None).into()
}

extern "C" fn new_array(capacity: usize) -> Array {
    Array::with_capacity(capacity)
}

extern "C" fn separate(mut array: Array) -> Array {
    array.separate();
    array
}

fn place_or_missing(element: Option<&Value>) -> usize {
    element.map_or_else(missing, |element| std::ptr::from_ref(element) as usize)
}

extern "C" fn find_index(array: Borrowed<Array>, index: i64) -> usize {
    place_or_missing(array.get(index))
}

extern "C" fn find_name(array: Borrowed<Array>, name: Borrowed<Str>) -> usize {
    place_or_missing(array.get(&*name))
}

// The arrays of the next three are not shared, so they stay where they are.

extern "C" fn entry_at_index(mut array: Borrowed<Array>, index: i64) -> *mut Value {
    array.entry(index)
}

extern "C" fn entry_at_name(mut array: Borrowed<Array>, name: Borrowed<Str>) -> *mut Value {
    array.entry(&*name)
}

extern "C" fn append(mut array: Borrowed<Array>) -> usize {
    place_or_missing(array.append().as_deref())
}

/// Negative at the end.
extern "C" fn next_position(array: Borrowed<Array>, position: usize) -> i64 {
    array.next_from(position).map_or(-1, |(found, _)| found as i64)
}

extern "C" fn concat(head: Borrowed<Str>, tail: Borrowed<Str>) -> Str {
    Str::concat(&[&head, &tail])
}

extern "C" fn push_string(mut head: Str, tail: Borrowed<Str>) -> Str {
    // The count makes `head` copy itself if both are one string.
    head.push_bytes(&Str::clone(&tail));
    head
}

extern "C" fn push_int(mut head: Str, tail: i64) -> Str {
    with_int_digits(tail, |digits| head.push_bytes(digits));
    head
}

extern "C" fn int_to_string(int: i64) -> Str {
    jitlab_runtime::number::int_to_str(int)
}

extern "C" fn same_bytes(a: Borrowed<Str>, b: Borrowed<Str>) -> u64 {
    (*a == *b).into()
}

extern "C" fn compare_strings(a: Borrowed<Str>, b: Borrowed<Str>) -> i64 {
    jitlab_vm::compare_strings(&a, &b) as i64
}
