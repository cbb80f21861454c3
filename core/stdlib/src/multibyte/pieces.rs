//! Measures, cuts, pads and trims text by its characters.

use std::ops::Range;

use jitlab_vm::builtin::{Library, OrFalse};
use jitlab_vm::{Array, Result, Str, Vm, builtin, builtins};
use rustc_hash::FxHashSet;
use unicode_width::UnicodeWidthChar;

use super::charset::{BAD, Charset, Form, Wide, utf8};
use super::codec::Codec;
use crate::running::{deprecate, running_name, value_error};
use crate::string::bytes::{clamped_range, exact_offset, slice};
use crate::string::pieces::chunk_length;
use crate::string::shape::{PAD_RIGHT, pad_sides};

pub(super) static LIBRARY: Library = Library {
    functions: builtins![
        mb_strlen,
        mb_substr,
        mb_strcut,
        mb_str_split,
        mb_ord,
        mb_chr,
        mb_strwidth,
        mb_strimwidth,
        mb_str_pad,
        mb_trim,
        mb_ltrim,
        mb_rtrim
    ],
    ..Library::EMPTY
};

/// In bytes, in any set without shift states.
const LONGEST_CHARACTER: usize = 4;

#[builtin]
fn mb_strlen(vm: &mut Vm, string: &Str, encoding: Option<&Str>) -> Result<usize> {
    Ok(Codec::new(vm, 2, encoding)?.length(string))
}

#[builtin]
fn mb_substr(vm: &mut Vm, string: &Str, start: i64, length: Option<i64>, encoding: Option<&Str>) -> Result<Str> {
    if let Some(index) = [Some(start), length].iter().position(|&number| number == Some(i64::MIN)) {
        return Err(value_error(vm, index + 2, &format!("must be between {} and {}", i64::MIN + 1, i64::MAX)));
    }
    Ok(Codec::new(vm, 4, encoding)?.substring(string, start, length))
}

/// The start of the character that has the byte at `offset`, looking no further back than `from`. Gives nothing for a
/// set in which that takes decoding.
fn character_start(charset: &Charset, text: &[u8], from: usize, offset: usize) -> Option<usize> {
    match charset.form {
        _ if let Some(width) = charset.fixed_width() => Some(offset - offset % width),
        Form::Wide(wide) => Some(utf16_character_start(wide, text, offset).max(from)),
        _ if offset == text.len() && !charset.has_shift_states() => Some(offset),
        Form::Utf8 => Some((from..=offset).rfind(|&at| utf8::starts_character(text[at])).unwrap_or(from)),
        _ => {
            let width = charset.width_by_first_byte()?;
            let next = |&at: &usize| Some(at + width(text[at])).filter(|&next| next <= offset);
            std::iter::successors(Some(from), next).last()
        }
    }
}

fn utf16_character_start(wide: Wide, text: &[u8], offset: usize) -> usize {
    let unit_start = offset & !1;
    let is_little_endian = wide.read_mark(text).0;
    let is_second_half = matches!(text.get(unit_start + usize::from(is_little_endian)), Some(0xdc..=0xdf));
    if is_second_half { unit_start.saturating_sub(2) } else { unit_start }
}

/// How many of the first `codes` fit in `room` bytes, with whatever closes the text.
pub(super) fn count_that_fits(codes: &[u32], room: usize, size: impl Fn(&[u32]) -> usize) -> usize {
    let (mut fitting, mut too_many) = (0, codes.len().min(room) + 1);
    while fitting + 1 < too_many {
        let middle = fitting.midpoint(too_many);
        if size(&codes[..middle]) <= room { fitting = middle } else { too_many = middle }
    }
    fitting
}

#[builtin]
fn mb_strcut(vm: &mut Vm, string: &Str, start: i64, length: Option<i64>, encoding: Option<&Str>) -> Result<Str> {
    let codec = Codec::new(vm, 4, encoding)?;
    let range = clamped_range(string.len(), start, length);
    let room = length.map_or(string.len(), |length| usize::try_from(length).unwrap_or(range.len()));
    // PHP measures UTF-16 from an odd start, though it then cuts from the even one before.
    let is_utf16 = matches!(codec.charset.form, Form::Wide(_)) && codec.charset.fixed_width().is_none();
    let room = if is_utf16 { range.len() } else { room };
    if room == 0 || start > string.len() as i64 {
        return Ok(Str::empty());
    }
    let by_bytes = || {
        let start = character_start(codec.charset, string, 0, range.start)?;
        let end = character_start(codec.charset, string, start, string.len().min(start + room))?;
        Some(start..end)
    };
    if let Some(range) = by_bytes() {
        return Ok(slice(string, range));
    }
    let mut skipped = codec.decode(&string[..range.start]);
    skipped.pop_if(|last| *last == BAD);
    let codes = codec.decode(string);
    let codes = codes.get(skipped.len()..).unwrap_or_default();
    let count = count_that_fits(codes, room, |codes| codec.encode(codes).len());
    Ok(codec.encode(&codes[..count]))
}

/// Cuts by what each first byte promises, so bad sequences are kept as they are.
fn split_by_first_bytes(mut text: &[u8], characters: usize, width: impl Fn(u8) -> usize) -> Array {
    let mut chunks = Array::new();
    while !text.is_empty() {
        let mut end = 0;
        for _ in 0..characters {
            let Some(&first) = text.get(end) else { break };
            end += width(first);
        }
        let (chunk, rest) = text.split_at(end.min(text.len()));
        chunks.push(Str::from(chunk));
        text = rest;
    }
    chunks
}

#[builtin]
fn mb_str_split(vm: &mut Vm, string: &Str, #[default(1_i64)] length: i64, encoding: Option<&Str>) -> Result<Array> {
    let length = chunk_length(length).map_err(|bad| bad.throw(vm))?;
    if length > u32::MAX as usize / LONGEST_CHARACTER {
        return Err(value_error(vm, 2, "is too large"));
    }
    let codec = Codec::new(vm, 3, encoding)?;
    Ok(match codec.charset {
        charset if charset.is_utf8() => split_by_first_bytes(string, length, utf8::promised_width),
        charset if let Some(width) = charset.fixed_width() => string.chunks(length * width).collect(),
        charset if let Some(width) = charset.width_by_first_byte() => split_by_first_bytes(string, length, width),
        _ => codec.decode(string).chunks(length).map(|chunk| codec.encode(chunk)).collect(),
    })
}

/// A set in which a character has bytes of its own.
fn stateless_charset(vm: &mut Vm, encoding: Option<&Str>) -> Result<&'static Charset> {
    let charset = Codec::new(vm, 2, encoding)?.charset;
    if charset.has_shift_states() || matches!(charset.form, Form::Transfer(_)) {
        let message = format!("{}() does not support the \"{}\" encoding", running_name(vm), charset.name);
        return Err(vm.throw_new("ValueError", message));
    }
    Ok(charset)
}

#[builtin]
fn mb_ord(vm: &mut Vm, string: &Str, encoding: Option<&Str>) -> Result<OrFalse<i64>> {
    if string.is_empty() {
        return Err(value_error(vm, 1, "must not be empty"));
    }
    let charset = stateless_charset(vm, encoding)?;
    if charset.is_utf8() {
        return Ok(OrFalse(utf8::next_utf8(string).0.map(|character| character as i64)));
    }
    // The first character may follow a byte-order mark.
    let codes = charset.decode(&string[..string.len().min(2 * LONGEST_CHARACTER)]);
    Ok(OrFalse(codes.first().filter(|&&code| code != BAD).map(|&code| code.into())))
}

#[builtin]
fn mb_chr(vm: &mut Vm, codepoint: i64, encoding: Option<&Str>) -> Result<OrFalse<Str>> {
    let charset = stateless_charset(vm, encoding)?;
    let code = u32::try_from(codepoint).ok().filter(|&code| code <= char::MAX.into());
    if charset.is_utf8() {
        let character = code.and_then(char::from_u32);
        return Ok(OrFalse(character.map(|character| character.encode_utf8(&mut [0; 4]).as_bytes().into())));
    }
    Ok(OrFalse(code.and_then(|code| charset.encode_exactly(&[code])).map(Str::from)))
}

/// PHP goes by the East Asian width alone, where a terminal also knows marks that take no room.
fn width_of(code: u32) -> usize {
    const FIRST_WIDE: u32 = 0x1100;
    let is_wide = match code {
        ..FIRST_WIDE | 0x17a4 => false,
        0x115f | 0x302a..=0x302f | 0x3099 | 0x309a | 0x3164 | 0x16fe4 | 0x16ff0 | 0x16ff1 => true,
        _ => char::from_u32(code).and_then(char::width) == Some(2),
    };
    1 + usize::from(is_wide)
}

fn total_width(codes: &[u32]) -> usize {
    codes.iter().copied().map(width_of).sum()
}

#[builtin]
fn mb_strwidth(vm: &mut Vm, string: &Str, encoding: Option<&Str>) -> Result<usize> {
    let codec = Codec::new(vm, 2, encoding)?;
    if codec.charset.extends_ascii() && string.is_ascii() {
        return Ok(string.len());
    }
    Ok(total_width(&codec.decode(string)))
}

/// All of the text, or a part that is sure to be wider than `width` after `start` characters.
fn needed_for_width<'a>(charset: &Charset, text: &'a [u8], start: i64, width: i64) -> &'a [u8] {
    if start < 0 || width < 0 || !charset.extends_ascii() {
        return text;
    }
    let characters = (start as usize + width as usize).saturating_add(1);
    &text[..text.len().min(characters.saturating_mul(LONGEST_CHARACTER))]
}

#[builtin]
fn mb_strimwidth(
    vm: &mut Vm,
    string: &Str,
    start: i64,
    width: i64,
    #[default("")] trim_marker: &Str,
    encoding: Option<&Str>,
) -> Result<Str> {
    let codec = Codec::new(vm, 5, encoding)?;
    let codes = codec.decode(needed_for_width(codec.charset, string, start, width));
    let start = exact_offset(codes.len(), start).ok_or_else(|| value_error(vm, 2, "is out of range"))?;
    let codes = &codes[start..];
    let whole = total_width(codes);
    if width < 0 {
        deprecate(vm, "passing a negative integer to argument #3 ($width) is deprecated")?;
    }
    let room = usize::try_from(width).ok().or(exact_offset(whole, width));
    let room = room.ok_or_else(|| value_error(vm, 3, "is out of range"))?;
    if whole <= room {
        let is_unchanged = start == 0 && !codes.contains(&BAD);
        return Ok(if is_unchanged { string.clone() } else { codec.encode(codes) });
    }
    let marker = codec.decode(trim_marker);
    let mut used = total_width(&marker);
    let fits = |&&code: &&u32| {
        used += width_of(code);
        used <= room
    };
    let kept = codes.iter().take_while(fits).count();
    Ok(Str::concat(&[&codec.encode(&codes[..kept]), trim_marker]))
}

#[builtin]
fn mb_str_pad(
    vm: &mut Vm,
    string: &Str,
    length: i64,
    #[default(" ")] pad_string: &Str,
    #[default(PAD_RIGHT)]
    #[spelled("STR_PAD_RIGHT")]
    pad_type: i64,
    encoding: Option<&Str>,
) -> Result<Str> {
    let codec = Codec::new(vm, 5, encoding)?;
    let missing = (length.max(0) as usize).saturating_sub(codec.length(string));
    if missing == 0 {
        return Ok(string.clone());
    }
    let pad_length = codec.length(pad_string);
    let (left, right) = pad_sides(vm, missing, if pad_length == 0 { b"" } else { pad_string }, pad_type)?;
    let size = (missing / pad_length).checked_mul(pad_string.len()).filter(|&size| isize::try_from(size).is_ok());
    jitlab_runtime::memory::heap::require(size.ok_or_else(|| vm.error("String size overflow"))?);
    let padding = |characters: usize| {
        let part = codec.substring(pad_string, 0, Some((characters % pad_length) as i64));
        [&pad_string.repeat(characters / pad_length)[..], &part].concat()
    };
    Ok(Str::concat(&[&padding(left), string, &padding(right)]))
}

#[derive(Clone, Copy, PartialEq)]
enum Ends {
    Left,
    Right,
    Both,
}

/// What is left of `0..len` after trimming. `characters` gives the code and the size of each.
fn untrimmed(
    mut characters: impl DoubleEndedIterator<Item = (u32, usize)>,
    len: usize,
    ends: Ends,
    is_trimmed: impl Fn(u32) -> bool,
) -> Range<usize> {
    let size_if_trimmed = |(code, size)| is_trimmed(code).then_some(size);
    let mut range = 0..len;
    if ends != Ends::Right {
        range.start += characters.by_ref().map_while(size_if_trimmed).sum::<usize>();
    }
    if ends != Ends::Left {
        range.end -= characters.rev().map_while(size_if_trimmed).sum::<usize>();
    }
    range
}

fn trim(codec: Codec, string: &Str, characters: Option<&Str>, ends: Ends) -> Str {
    let listed: Option<FxHashSet<u32>> = characters.map(|list| codec.decode(list).into_iter().collect());
    let is_trimmed = |code: u32| match &listed {
        Some(listed) => listed.contains(&code),
        None => matches!(code, 0 | 0x180e) || char::from_u32(code).is_some_and(char::is_whitespace),
    };
    if codec.charset.is_utf8()
        && let Some(text) = utf8::as_str(string)
    {
        let characters = text.chars().map(|character| (character.into(), character.len_utf8()));
        return slice(string, untrimmed(characters, text.len(), ends, is_trimmed));
    }
    let codes = codec.decode(string);
    let range = untrimmed(codes.iter().map(|&code| (code, 1)), codes.len(), ends, is_trimmed);
    // Bad sequences survive if there is nothing to do.
    if range.len() == codes.len() {
        return string.clone();
    }
    codec.substring(string, range.start as i64, Some(range.len() as i64))
}

macro_rules! trims {
    ($($name:ident: $ends:expr;)*) => {$(
        #[builtin]
        fn $name(vm: &mut Vm, string: &Str, characters: Option<&Str>, encoding: Option<&Str>) -> Result<Str> {
            Ok(trim(Codec::new(vm, 3, encoding)?, string, characters, $ends))
        }
    )*};
}

trims! {
    mb_trim: Ends::Both;
    mb_ltrim: Ends::Left;
    mb_rtrim: Ends::Right;
}

#[cfg(test)]
mod tests {
    use crate::testing::json_of;

    #[test]
    fn positions_are_in_characters() {
        let calls = r#"mb_strlen("añb"), mb_substr("añbé", 2, 1), mb_strpos("ññx", "x")"#;
        assert_eq!(json_of(calls), r#"[3,"b",2]"#);
    }
}
