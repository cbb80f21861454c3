//! The order of numbers and of strings.

use std::cmp::Ordering;

use crate::number::{self, Number};

/// PHP calls values that have no order "greater", whichever way round they are.
pub const UNORDERED: Ordering = Ordering::Greater;

/// `$a <=> $b` for two numbers.
#[inline]
pub fn compare_numbers(a: Number, b: Number) -> Ordering {
    match (a, b) {
        (Number::Int(a), Number::Int(b)) => a.cmp(&b),
        _ => a.to_float().partial_cmp(&b.to_float()).unwrap_or(UNORDERED),
    }
}

/// A quick test by the first bytes. Strings that fail it compare as bytes.
#[inline(always)]
pub fn may_both_be_numeric(a: &[u8], b: &[u8]) -> bool {
    [a, b].iter().all(|text| text.first().is_some_and(|&first| first <= b'9'))
}

/// `$a <=> $b` for two strings, which compare as numbers if both are numeric.
#[inline]
pub fn compare_strings(a: &[u8], b: &[u8]) -> Ordering {
    if may_both_be_numeric(a, b) { compare_if_numeric(a, b) } else { a.first().cmp(&b.first()).then_with(|| a.cmp(b)) }
}

fn compare_if_numeric(a: &[u8], b: &[u8]) -> Ordering {
    // Integers too large to tell apart as floats are compared as text.
    let overflowed = |text: &[u8], number| {
        matches!(number, Number::Float(float)
            if float.is_infinite() || !text.iter().any(|byte| b".eE".contains(byte)))
    };
    match number::parse(a).and_then(|a| Some((a, number::parse(b)?))) {
        Some((Number::Int(_), y)) if overflowed(b, y) => compare_numbers(Number::Int(0), y),
        Some((x, Number::Int(_))) if overflowed(a, x) => compare_numbers(x, Number::Int(0)),
        Some((x, y)) if !(x == y && overflowed(a, x) && overflowed(b, y)) => compare_numbers(x, y),
        _ => a.cmp(b),
    }
}
