//! The `mb_`, `iconv` and `grapheme_` functions, which decode their text and work on Rust's strings.

mod case;
pub(crate) mod charset;
mod conversion;
mod graphemes;
pub(crate) mod iconv;
mod search;
mod settings;
mod transliteration;

use std::borrow::Cow;

use jitlab_vm::builtin::{Library, OrFalse};
use jitlab_vm::{Array, Result, Str, Vm, builtin, builtins};
use unicode_width::UnicodeWidthChar;

pub(crate) use conversion::charsets_named;
pub(crate) use settings::{follow_setting, internal_encoding, substitute_named};

use self::charset::{Charset, Form, UTF8};
use crate::running::value_error;
use crate::string::bytes::{clamped_range, exact_offset, slice};
use crate::string::pieces::chunk_length;
use crate::string::shape::{PAD_RIGHT, pad_sides};

pub(crate) static LIBRARIES: &[&Library] =
    &[&LIBRARY, &case::LIBRARY, &conversion::LIBRARY, &graphemes::LIBRARY, &search::LIBRARY];

static LIBRARY: Library = Library {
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

#[derive(Clone, Copy)]
struct Codec {
    charset: &'static Charset,
    /// What stands for a bad sequence, or for a character that the set lacks.
    substitute: Option<char>,
}

/// The request's own is the default.
impl Default for Codec {
    fn default() -> Self {
        Self { charset: UTF8, substitute: Some('?') }
    }
}

impl Codec {
    fn new(vm: &mut Vm, argument: usize, encoding: Option<&Str>) -> Result<Self> {
        let default = *vm.state::<Self>();
        let Some(name) = encoding else { return Ok(default) };
        let charset = Charset::named(name);
        let charset =
            charset.ok_or_else(|| value_error(vm, argument, &format!("must be a valid encoding, \"{name}\" given")))?;
        Ok(Self { charset, ..default })
    }

    fn decode(self, text: &[u8]) -> Cow<'_, str> {
        self.charset.decode(text, self.substitute.unwrap_or('?').encode_utf8(&mut [0; 4]))
    }

    fn encode(self, text: &str) -> Str {
        self.charset.encode(text, &String::from_iter(self.substitute))
    }
}

fn byte_offset(text: &str, characters: usize) -> usize {
    text.char_indices().nth(characters).map_or(text.len(), |(at, _)| at)
}

#[builtin]
fn mb_strlen(vm: &mut Vm, string: &Str, encoding: Option<&Str>) -> Result<usize> {
    let codec = Codec::new(vm, 2, encoding)?;
    Ok(if codec.charset.is_bytewise(string) { string.len() } else { codec.decode(string).chars().count() })
}

#[builtin]
fn mb_substr(vm: &mut Vm, string: &Str, start: i64, length: Option<i64>, encoding: Option<&Str>) -> Result<Str> {
    let codec = Codec::new(vm, 4, encoding)?;
    if codec.charset.is_bytewise(string) {
        return Ok(slice(string, clamped_range(string.len(), start, length)));
    }
    let text = codec.decode(string);
    let range = clamped_range(text.chars().count(), start, length);
    let rest = &text[byte_offset(&text, range.start)..];
    Ok(codec.encode(&rest[..byte_offset(rest, range.len())]))
}

/// Where the character of UTF-8 that has this byte begins, or the end of the text.
fn character_start(text: &[u8], offset: usize) -> usize {
    if offset >= text.len() {
        return text.len();
    }
    text[..=offset].iter().rposition(|byte| !matches!(byte, 0x80..=0xbf)).unwrap_or(0)
}

#[builtin]
fn mb_strcut(vm: &mut Vm, string: &Str, start: i64, length: Option<i64>, encoding: Option<&Str>) -> Result<Str> {
    let (codec, range) = (Codec::new(vm, 4, encoding)?, clamped_range(string.len(), start, length));
    let (mut cut, mut end) = (Str::empty(), 0);
    let room = length.and_then(|length| usize::try_from(length).ok()).unwrap_or(if length.is_none() {
        usize::MAX
    } else {
        range.len()
    });
    if codec.charset.form == Form::Utf8 {
        let start = character_start(string, range.start);
        let end = character_start(string, start.saturating_add(room));
        return Ok(slice(string, start..end.max(start)));
    }
    for character in codec.decode(string).split_inclusive(|_| true).map(|character| codec.encode(character)) {
        end += character.len();
        if end > range.start {
            if cut.len() + character.len() > room {
                break;
            }
            cut.push_bytes(&character);
        }
    }
    Ok(cut)
}

/// Cuts by what each first byte promises, so bad sequences are kept as they are.
fn split_utf8(mut text: &[u8], characters: usize) -> Array {
    let mut chunks = Array::new();
    while !text.is_empty() {
        let mut end = 0;
        for _ in 0..characters {
            end += match text.get(end) {
                None => break,
                Some(0xc2..=0xdf) => 2,
                Some(0xe0..=0xef) => 3,
                Some(0xf0..=0xf4) => 4,
                Some(_) => 1,
            };
        }
        let (chunk, rest) = text.split_at(end.min(text.len()));
        chunks.push(Str::from(chunk));
        text = rest;
    }
    chunks
}

#[builtin]
fn mb_str_split(vm: &mut Vm, string: &Str, #[default(1_i64)] length: i64, encoding: Option<&Str>) -> Result<Array> {
    let (length, codec, mut seen) =
        (chunk_length(length).map_err(|bad| bad.throw(vm))?, Codec::new(vm, 3, encoding)?, 0_usize);
    if codec.charset.form == Form::Utf8 {
        return Ok(split_utf8(string, length));
    }
    let ends_chunk = |_| {
        seen += 1;
        seen.is_multiple_of(length)
    };
    Ok(codec.decode(string).split_inclusive(ends_chunk).map(|chunk| codec.encode(chunk)).collect())
}

#[builtin]
fn mb_ord(vm: &mut Vm, string: &Str, encoding: Option<&Str>) -> Result<OrFalse<i64>> {
    if string.is_empty() {
        return Err(value_error(vm, 1, "must not be empty"));
    }
    let charset = Codec::new(vm, 2, encoding)?.charset;
    let first = |substitute| charset.decode(&string[..string.len().min(8)], substitute).chars().next();
    Ok(OrFalse(first("?").filter(|_| first("?") == first("!")).map(|character| u32::from(character).into())))
}

#[builtin]
fn mb_chr(vm: &mut Vm, codepoint: i64, encoding: Option<&Str>) -> Result<OrFalse<Str>> {
    let (charset, mut text) = (Codec::new(vm, 2, encoding)?.charset, Str::empty());
    let character = u32::try_from(codepoint).ok().and_then(char::from_u32);
    Ok(OrFalse(character.is_some_and(|character| charset.push(&mut text, character)).then_some(text)))
}

/// PHP knows only narrow and wide.
fn width(text: &str) -> usize {
    text.chars().map(|character| if character.width() == Some(2) { 2 } else { 1 }).sum()
}

#[builtin]
fn mb_strwidth(vm: &mut Vm, string: &Str, encoding: Option<&Str>) -> Result<usize> {
    Ok(width(&Codec::new(vm, 2, encoding)?.decode(string)))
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
    let (text, marker) = (codec.decode(string), codec.decode(trim_marker));
    let start = exact_offset(text.chars().count(), start).ok_or_else(|| value_error(vm, 2, "is out of range"))?;
    let text = &text[byte_offset(&text, start)..];
    let whole = self::width(text);
    if width < 0 {
        vm.deprecated("mb_strimwidth(): passing a negative integer to argument #3 ($width) is deprecated")?;
    }
    let room = usize::try_from(width)
        .ok()
        .or(exact_offset(whole, width))
        .ok_or_else(|| value_error(vm, 3, "is out of range"))?;
    if whole <= room {
        return Ok(codec.encode(text));
    }
    let mut used = self::width(&marker);
    let fits = |character: &&str| {
        used += self::width(character);
        used <= room
    };
    Ok(codec.encode(&text.split_inclusive(|_| true).take_while(fits).chain([&*marker]).collect::<String>()))
}

#[builtin]
fn mb_str_pad(
    vm: &mut Vm,
    string: &Str,
    length: i64,
    #[default(" ")] pad_string: &Str,
    #[default(PAD_RIGHT)] pad_type: i64,
    encoding: Option<&Str>,
) -> Result<Str> {
    let codec = Codec::new(vm, 5, encoding)?;
    let missing = (length.max(0) as usize).saturating_sub(mb_strlen(vm, string, encoding)?);
    if missing == 0 {
        return Ok(string.clone());
    }
    let (left, right) = pad_sides(vm, missing, pad_string, pad_type)?;
    jitlab_runtime::memory::heap::require(missing);
    let padding = |len| codec.encode(&codec.decode(pad_string).chars().cycle().take(len).collect::<String>());
    Ok(Str::concat(&[&padding(left), string, &padding(right)]))
}

macro_rules! trims {
    ($($name:ident: $method:ident;)*) => {$(
        #[builtin]
        fn $name(vm: &mut Vm, string: &Str, characters: Option<&Str>, encoding: Option<&Str>) -> Result<Str> {
            let codec = Codec::new(vm, 3, encoding)?;
            let listed = characters.map(|characters| codec.decode(characters));
            let is_trimmed = |character: char| match &listed {
                Some(listed) => listed.contains(character),
                None => character.is_whitespace() || matches!(character, '\0' | '\u{180e}'),
            };
            let text = codec.decode(string);
            let trimmed = text.$method(is_trimmed);
            // Bad sequences survive if there is nothing to do.
            Ok(if trimmed.len() == text.len() { string.clone() } else { codec.encode(trimmed) })
        }
    )*};
}

trims! {
    mb_trim: trim_matches;
    mb_ltrim: trim_start_matches;
    mb_rtrim: trim_end_matches;
}

#[cfg(test)]
mod tests {
    use crate::testing::json_of;

    #[test]
    fn positions_are_in_characters() {
        assert_eq!(
            json_of(
                r#"mb_strlen("añb"), mb_substr("añbé", 2, 1), mb_strpos("ññx", "x"), mb_convert_case("it's éA", MB_CASE_TITLE)"#
            ),
            r#"[3,"b",2,"It's \u00c9a"]"#
        );
    }
}
