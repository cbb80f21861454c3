//! The helpers that only templates call. Most take values by address, because a template keeps its values in the frame.

use jitlab_runtime::{Array, Key, Str, Value, number};

use super::signature::InRegisters;
use super::{Borrowed, key_of};

/// Null if there is no such element.
pub extern "C" fn find_element(array: Borrowed<Array>, key: &Value) -> *const Value {
    array.get(key_of(key)).map_or(std::ptr::null(), std::ptr::from_ref)
}

/// As [`find_element`], for a name that stands for no integer.
pub extern "C" fn find_named_element(array: Borrowed<Array>, name: Borrowed<Str>) -> *const Value {
    array.get(Key::Str(&name)).map_or(std::ptr::null(), std::ptr::from_ref)
}

/// Without a key it appends, and gives null if there is no next index.
pub extern "C" fn element_to_write(array: &mut Array, key: Option<&Value>) -> *mut Value {
    match key {
        Some(key) => array.entry(key_of(key)),
        None => array.append().map_or(std::ptr::null_mut(), std::ptr::from_mut),
    }
}

/// The array is unshared, so it stays where it is.
pub extern "C" fn find_or_add_element(mut array: Borrowed<Array>, key: &Value) -> *mut Value {
    array.entry(key_of(key))
}

/// Returned in `rax` and `rdx`.
#[repr(C)]
pub struct NextElement {
    /// Null at the end.
    value: *const Value,
    position_after: usize,
}

impl InRegisters for NextElement {}

pub extern "C" fn next_element(array: Borrowed<Array>, position: usize) -> NextElement {
    match array.next_from(position) {
        Some((found, value)) => NextElement { value, position_after: found + 1 },
        None => NextElement { value: std::ptr::null(), position_after: position },
    }
}

/// `tail` is an integer or a string.
pub extern "C" fn push_value(mut head: Str, tail: &Value) -> Str {
    match tail.as_str().cloned() {
        Some(tail) if head.is_empty() => return tail,
        // The clone makes `head` copy itself when both are one string.
        Some(tail) => head.push_bytes(&tail),
        None => number::with_int_digits(tail.payload() as i64, |digits| head.push_bytes(digits)),
    }
    head
}

/// Negative, zero or positive, by bytes.
pub extern "C" fn order_strings(a: Borrowed<Str>, b: Borrowed<Str>) -> i32 {
    match (a.first(), b.first()) {
        (Some(&a), Some(&b)) if a != b => i32::from(a) - i32::from(b),
        _ => a[..].cmp(&b[..]) as i32,
    }
}

/// Zero if they are identical.
pub extern "C" fn differ(a: &Value, b: &Value) -> i32 {
    (!a.is_identical(b)).into()
}
