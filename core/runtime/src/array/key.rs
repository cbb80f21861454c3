//! Array keys, and the rule that makes `"7"` the key `7`.

use crate::{Str, Value};

/// `Key::from(&string)` applies PHP's rule. `Key::Str` keeps the string as it is, as a table of properties must.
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
        match name.first() {
            Some(b'-' | b'0'..=b'9') => canonical_int(name).map_or(Self::Str(name), Self::Int),
            _ => Self::Str(name),
        }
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

fn canonical_int(text: &[u8]) -> Option<i64> {
    match text.strip_prefix(b"-").unwrap_or(text) {
        [b'0'] if text.len() == 1 => Some(0),
        [b'1'..=b'9', rest @ ..] if rest.len() < 19 && rest.iter().all(u8::is_ascii_digit) => {
            std::str::from_utf8(text).ok()?.parse().ok()
        }
        _ => None,
    }
}
