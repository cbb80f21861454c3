//! PHP's rules for numbers, and the values and strings that they make.

pub use jitlab_semantics::number::*;

use crate::{Str, Value};

impl From<Number> for Value {
    #[inline]
    fn from(number: Number) -> Self {
        match number {
            Number::Int(value) => value.into(),
            Number::Float(value) => value.into(),
        }
    }
}

pub fn int_to_str(value: i64) -> Str {
    with_int_digits(value, |digits| digits.into())
}
