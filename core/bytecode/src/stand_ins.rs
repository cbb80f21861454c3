//! Carries PHP's bytes through Rust's strings, which the parser and `format!` need, without losing any.
//!
//! A byte that is not UTF-8 stands as a private-use character. So do the bytes of those characters themselves, which
//! makes [`decode`] the exact inverse of [`encode`].

use std::borrow::Cow;

/// Byte `b`, which is at least 0x80, stands as the code point `BASE + b`.
const BASE: u32 = 0x10_A700;
/// What each stand-in starts with in UTF-8.
const LEAD_BYTE: u8 = 0xF4;

fn stand_in(byte: u8) -> char {
    char::from_u32(BASE + u32::from(byte)).expect("the stand-ins are code points")
}

fn byte_behind(character: char) -> Option<u8> {
    let offset = u32::from(character).checked_sub(BASE)?;
    u8::try_from(offset).ok().filter(|byte| !byte.is_ascii())
}

pub fn encode(bytes: &[u8]) -> Cow<'_, str> {
    if let Ok(text) = str::from_utf8(bytes)
        && !bytes.contains(&LEAD_BYTE)
    {
        return text.into();
    }
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        for character in chunk.valid().chars() {
            match byte_behind(character) {
                Some(_) => text.extend(character.encode_utf8(&mut [0; 4]).bytes().map(stand_in)),
                None => text.push(character),
            }
        }
        text.extend(chunk.invalid().iter().copied().map(stand_in));
    }
    text.into()
}

/// Bytes of `encoded` that are not UTF-8 stay as they are.
pub fn decode(encoded: &[u8]) -> Cow<'_, [u8]> {
    if !encoded.contains(&LEAD_BYTE) {
        return encoded.into();
    }
    let mut bytes = Vec::with_capacity(encoded.len());
    for chunk in encoded.utf8_chunks() {
        for character in chunk.valid().chars() {
            match byte_behind(character) {
                Some(byte) => bytes.push(byte),
                None => bytes.extend(character.encode_utf8(&mut [0; 4]).bytes()),
            }
        }
        bytes.extend(chunk.invalid());
    }
    bytes.into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_bytes_come_back_even_those_of_a_stand_in() {
        for bytes in [&b"caf\xe9"[..], "café".as_bytes(), "\u{10a7e9}".as_bytes(), b"\xf4\x8a\x9f", b""] {
            assert_eq!(&*decode(encode(bytes).as_bytes()), bytes);
        }
    }
}
