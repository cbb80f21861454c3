//! Searches that count in characters. They all work on UTF-8, in which a match of bytes is a match of characters.

use std::borrow::Cow;

use jitlab_vm::builtin::{Library, OrFalse};
use jitlab_vm::{Array, Result, Str, Vm, builtin, builtins};

use super::case::folded;
use super::charset::utf8;
use super::codec::Codec;
use crate::running::value_error;
use crate::string::bytes::{find, occurrences};
use crate::string::search::find_last;

pub(super) static LIBRARY: Library = Library {
    functions: builtins![
        mb_strpos,
        mb_strrpos,
        mb_stripos,
        mb_strripos,
        mb_strstr,
        mb_strrchr,
        mb_stristr,
        mb_strrichr,
        mb_substr_count,
        mb_split
    ],
    ..Library::EMPTY
};

macro_rules! searches {
    ($($position:ident, $part:ident: ignores_case = $ignores_case:literal, from_end = $from_end:literal;)*) => {$(
        #[builtin]
        fn $position(
            vm: &mut Vm,
            haystack: &Str,
            needle: &Str,
            #[default(0_i64)] offset: i64,
            encoding: Option<&Str>,
        ) -> Result<OrFalse<usize>> {
            let codec = Codec::new(vm, 4, encoding)?;
            let [haystack, needle] = [haystack, needle].map(|text| searchable(codec, text, $ignores_case));
            position(vm, &haystack, &needle, offset, $from_end).map(OrFalse)
        }

        #[builtin]
        fn $part(
            vm: &mut Vm,
            haystack: &Str,
            needle: &Str,
            #[default(false)] before_needle: bool,
            encoding: Option<&Str>,
        ) -> Result<OrFalse<Str>> {
            let Some(at) = $position(vm, haystack, needle, 0, encoding)?.0 else { return Ok(OrFalse(None)) };
            let (start, length) = if before_needle { (0, Some(at as i64)) } else { (at as i64, None) };
            Ok(OrFalse(Some(Codec::new(vm, 4, encoding)?.substring(haystack, start, length))))
        }
    )*};
}

searches! {
    mb_strpos, mb_strstr: ignores_case = false, from_end = false;
    mb_strrpos, mb_strrchr: ignores_case = false, from_end = true;
    mb_stripos, mb_stristr: ignores_case = true, from_end = false;
    mb_strripos, mb_strrichr: ignores_case = true, from_end = true;
}

fn searchable(codec: Codec, text: &[u8], ignores_case: bool) -> Cow<'_, [u8]> {
    if ignores_case { folded(codec.charset, text).into() } else { codec.searchable(text) }
}

/// `offset` is the third argument of the running built-in.
pub(super) fn position(vm: &mut Vm, text: &[u8], needle: &[u8], offset: i64, from_end: bool) -> Result<Option<usize>> {
    let distance = offset.unsigned_abs() as usize;
    let start = if offset < 0 { utf8::skip_back(text, distance) } else { utf8::skip(text, distance) };
    let start = start.ok_or_else(|| value_error(vm, 3, "must be contained in argument #1 ($haystack)"))?;
    let found = if from_end {
        find_last(text, needle, start, offset < 0)
    } else {
        find(&text[start..], needle).map(|at| start + at)
    };
    let (counted_bytes, counted) = if offset < 0 { (0, 0) } else { (start, distance) };
    Ok(found.map(|at| counted + utf8::count(&text[counted_bytes..at])))
}

#[builtin]
fn mb_substr_count(vm: &mut Vm, haystack: &Str, needle: &Str, encoding: Option<&Str>) -> Result<usize> {
    if needle.is_empty() {
        return Err(value_error(vm, 2, "must not be empty"));
    }
    let codec = Codec::new(vm, 3, encoding)?;
    let [haystack, needle] = [haystack, needle].map(|text| match codec.charset {
        charset if charset.is_utf8() && !utf8::is_valid(text) => utf8::marking_faults(&charset.decode(text)).into(),
        _ => codec.searchable(text),
    });
    // Its bytes may all have been escape sequences.
    if needle.is_empty() {
        return Err(value_error(vm, 2, "must not be empty"));
    }
    Ok(occurrences(&haystack, &needle).count())
}

/// The pattern goes to PCRE, where PHP has Oniguruma. They agree on all the usual syntax. Both texts are UTF-8.
#[builtin]
fn mb_split(vm: &mut Vm, pattern: &Str, string: &Str, #[default(-1_i64)] limit: i64) -> Result<OrFalse<Array>> {
    let pattern = Str::concat(&[b"\x01", pattern, b"\x01su"]);
    let matches = if utf8::is_valid(string) { crate::pcre::match_ranges(vm, &pattern, string)? } else { None };
    let Some(matches) = matches else { return Ok(OrFalse(None)) };
    let most_cuts = usize::try_from(limit).map_or(usize::MAX, |limit| limit.saturating_sub(1));
    let mut pieces = Array::new();
    let mut piece_start = 0;
    let mut search_start = 0;
    for found in matches {
        if search_start >= string.len() || pieces.len() == most_cuts {
            break;
        }
        // An empty match cuts only if the search has had to move to find it.
        if found.end > search_start {
            pieces.push(&string[piece_start..found.start.max(piece_start)]);
            piece_start = found.end;
        }
        let step = string.get(found.end).filter(|_| found.is_empty()).map_or(0, |&first| utf8::promised_width(first));
        search_start = found.end + step;
    }
    pieces.push(&string[piece_start..]);
    Ok(OrFalse(Some(pieces)))
}
