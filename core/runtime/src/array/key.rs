//! Array keys.

use jitlab_semantics::key::integer_key;

use crate::{Str, Value};

/// `Key::from(&string)` makes `"7"` the key `7`. `Key::Str` keeps the string as it is, as a table of properties must.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Key<'a> {
    Int(i64),
    Str(&'a Str),
}

impl Key<'_> {
    pub fn to_str(self) -> Str {
        match self {
            Key::Int(index) => crate::number::int_to_str(index),
            Key::Str(name) => name.clone(),
        }
    }
}

impl From<i64> for Key<'_> {
    #[inline(always)]
    fn from(index: i64) -> Self {
        Self::Int(index)
    }
}

impl<'a> From<&'a Str> for Key<'a> {
    #[inline(always)]
    fn from(name: &'a Str) -> Self {
        integer_key(name).map_or(Self::Str(name), Self::Int)
    }
}

impl From<Key<'_>> for Value {
    #[inline(always)]
    fn from(key: Key) -> Self {
        match key {
            Key::Int(index) => index.into(),
            Key::Str(name) => name.into(),
        }
    }
}
