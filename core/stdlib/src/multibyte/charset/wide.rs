//! UTF-16, UTF-32, UCS-2 and UCS-4.

use super::{BAD, Encoder};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Unit {
    Ucs2,
    Utf16,
    Ucs4,
    Utf32,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Order {
    Big,
    Little,
    /// Big-endian, unless the text starts with a mark that says otherwise.
    Marked,
}

#[derive(Clone, Copy)]
pub(crate) struct Wide {
    pub unit: Unit,
    pub order: Order,
}

/// Joins surrogates into pairs.
pub(super) fn decode_utf16(units: impl Iterator<Item = u16>) -> impl Iterator<Item = u32> {
    char::decode_utf16(units).map(|character| character.map_or(BAD, u32::from))
}

/// Tells whether UTF-16 has the character.
#[inline]
pub(super) fn encode_utf16(code: u32, mut put: impl FnMut(u16)) -> bool {
    match (u16::try_from(code), char::from_u32(code)) {
        (Ok(unit), _) => put(unit),
        (_, Some(character)) => character.encode_utf16(&mut [0; 2]).iter().for_each(|&unit| put(unit)),
        _ => return false,
    }
    true
}

impl Wide {
    pub fn unit_size(self) -> usize {
        if matches!(self.unit, Unit::Ucs2 | Unit::Utf16) { 2 } else { 4 }
    }

    pub(super) fn fixed_width(self) -> Option<usize> {
        (self.unit != Unit::Utf16).then(|| self.unit_size())
    }

    /// Whether the text is little-endian, and what follows any mark of its byte order.
    pub fn read_mark(self, text: &[u8]) -> (bool, &[u8]) {
        match text.split_at_checked(self.unit_size()).filter(|_| self.order == Order::Marked) {
            Some((b"\xfe\xff" | b"\0\0\xfe\xff", rest)) => (false, rest),
            Some((b"\xff\xfe" | b"\xff\xfe\0\0", rest)) => (true, rest),
            _ => (self.order == Order::Little, text),
        }
    }

    pub(super) fn decode(self, text: &[u8]) -> Vec<u32> {
        let (is_little, text) = self.read_mark(text);
        let short = |&bytes: &[u8; 2]| if is_little { u16::from_le_bytes(bytes) } else { u16::from_be_bytes(bytes) };
        let long = |&bytes: &[u8; 4]| if is_little { u32::from_le_bytes(bytes) } else { u32::from_be_bytes(bytes) };
        let shorts = text.as_chunks().0.iter().map(short);
        let longs = text.as_chunks().0.iter().map(long);
        let mut codes = Vec::with_capacity(text.len() / self.unit_size() + 1);
        match self.unit {
            Unit::Ucs2 => codes.extend(shorts.map(u32::from)),
            Unit::Utf16 => codes.extend(decode_utf16(shorts)),
            Unit::Ucs4 => codes.extend(longs),
            Unit::Utf32 => codes.extend(longs.map(|code| char::from_u32(code).map_or(BAD, u32::from))),
        }
        if !text.len().is_multiple_of(self.unit_size()) {
            codes.push(BAD);
        }
        codes
    }
}

impl Encoder for Wide {
    #[inline]
    fn put(&mut self, code: u32, out: &mut Vec<u8>) -> bool {
        let is_little = self.order == Order::Little;
        match self.unit {
            Unit::Ucs2 if code > u16::MAX.into() => false,
            Unit::Ucs2 | Unit::Utf16 => encode_utf16(code, |unit| {
                out.extend_from_slice(&if is_little { unit.to_le_bytes() } else { unit.to_be_bytes() });
            }),
            Unit::Utf32 if code > char::MAX.into() => false,
            Unit::Ucs4 if code == BAD => false,
            Unit::Ucs4 | Unit::Utf32 => {
                out.extend_from_slice(&if is_little { code.to_le_bytes() } else { code.to_be_bytes() });
                true
            }
        }
    }
}
