//! UTF-8, with ways to count and skip characters that do not decode them.

use std::ops::Range;

use super::{BAD, Encoder};
use crate::string::bytes::clamped_range;

pub(crate) fn as_str(text: &[u8]) -> Option<&str> {
    simdutf8::basic::from_utf8(text).ok()
}

pub(crate) fn is_valid(text: &[u8]) -> bool {
    as_str(text).is_some()
}

pub(super) fn decode(text: &[u8]) -> Vec<u32> {
    let mut codes = Vec::with_capacity(text.len());
    if let Some(valid) = as_str(text) {
        valid.chars().for_each(|character| codes.push(character.into()));
        return codes;
    }
    for chunk in text.utf8_chunks() {
        codes.extend(chunk.valid().chars().map(u32::from));
        if !chunk.invalid().is_empty() {
            codes.push(BAD);
        }
    }
    codes
}

/// As in PHP, it writes a surrogate like any other code.
pub(super) struct Writer;

impl Encoder for Writer {
    #[inline]
    fn put(&mut self, code: u32, out: &mut Vec<u8>) -> bool {
        let six_bits = |shift: u32| 0x80 | (code >> shift) as u8 & 0x3f;
        match code {
            ..0x80 => out.push(code as u8),
            0x80..0x800 => out.extend_from_slice(&[0xc0 | (code >> 6) as u8, six_bits(0)]),
            0x800..0x1_0000 => out.extend_from_slice(&[0xe0 | (code >> 12) as u8, six_bits(6), six_bits(0)]),
            0x1_0000..0x11_0000 => {
                out.extend_from_slice(&[0xf0 | (code >> 18) as u8, six_bits(12), six_bits(6), six_bits(0)]);
            }
            _ => return false,
        }
        true
    }
}

/// Writes a byte that no character has for each bad code, so that it matches only another such.
pub(crate) fn marking_faults(codes: &[u32]) -> Vec<u8> {
    let mut out = Vec::with_capacity(codes.len());
    for &code in codes {
        if !Writer.put(code, &mut out) {
            out.push(0xff);
        }
    }
    out
}

#[inline]
pub(crate) fn promised_width(first: u8) -> usize {
    match first {
        0xc2..=0xdf => 2,
        0xe0..=0xef => 3,
        0xf0..=0xf4 => 4,
        _ => 1,
    }
}

#[inline(always)]
pub(crate) fn starts_character(byte: u8) -> bool {
    byte as i8 >= -0x40
}

/// Small enough for its count to fit a byte, so that the loop becomes vector instructions.
const BLOCK: usize = 64;

#[inline(always)]
fn count_in_block(block: &[u8]) -> usize {
    block.iter().fold(0_u8, |count, &byte| count.wrapping_add(starts_character(byte).into())).into()
}

/// How many characters there are, if the text is valid.
pub(crate) fn count(text: &[u8]) -> usize {
    let (blocks, rest) = text.as_chunks::<BLOCK>();
    blocks.iter().map(|block| count_in_block(block)).sum::<usize>() + count_in_block(rest)
}

/// Where the text goes on after this many characters. Gives nothing if it has fewer.
pub(crate) fn skip(text: &[u8], mut characters: usize) -> Option<usize> {
    let mut start = 0;
    for block in text.as_chunks::<BLOCK>().0 {
        let Some(left) = characters.checked_sub(count_in_block(block)) else { break };
        characters = left;
        start += BLOCK;
    }
    (start..text.len()).filter(|&at| starts_character(text[at])).chain([text.len()]).nth(characters)
}

/// Where the last so many characters start. Gives nothing if the text has fewer.
pub(crate) fn skip_back(text: &[u8], characters: usize) -> Option<usize> {
    let starts = (0..text.len()).rev().filter(|&at| starts_character(text[at]));
    [text.len()].into_iter().chain(starts).nth(characters)
}

/// The bytes of a part that is named as in `substr`. Gives nothing if a bad sequence could have moved or changed it.
pub(crate) fn substring(text: &[u8], start: i64, length: Option<i64>) -> Option<Range<usize>> {
    let counts_from_end = start < 0 || length.is_some_and(|length| length < 0);
    if counts_from_end && !is_valid(text) {
        return None;
    }
    // A text has no more characters than bytes.
    let characters = clamped_range(if counts_from_end { count(text) } else { text.len() }, start, length);
    let first = skip(text, characters.start).unwrap_or(text.len());
    let end = skip(&text[first..], characters.len()).map_or(text.len(), |len| first + len);
    (counts_from_end || is_valid(&text[..end])).then_some(first..end)
}

/// The first character of UTF-8 and its length. A bad sequence runs up to a byte that could start a good one.
pub(crate) fn next_utf8(text: &[u8]) -> (Option<char>, usize) {
    let promised = promised_width(text[0]);
    let len = 1 + text[1..].iter().take(promised - 1).take_while(|byte| !matches!(byte, ..0x7f | 0xc2..=0xf4)).count();
    (str::from_utf8(&text[..len]).ok().and_then(|valid| valid.chars().next()), len)
}

/// The text with `substitute` for each bad sequence, as [`next_utf8`] cuts them.
pub(crate) fn repair_utf8(mut text: &[u8], substitute: Option<char>) -> String {
    let mut repaired = String::with_capacity(text.len());
    while !text.is_empty() {
        let (character, len) = next_utf8(text);
        repaired.extend(character.or(substitute));
        text = &text[len..];
    }
    repaired
}
