//! The `mb_` functions, for UTF-8.

use jitlab_vm::builtin::{Library, OrFalse};
use jitlab_vm::{Array, Result, Str, Vm, builtin, builtins};

use super::bytes::{clamped_range, find, lowercase, map_bytes, slice, value_error};
use super::pieces::chunk_length;
use super::search::{find_last, haystack_offset};

pub(super) static LIBRARY: Library = Library {
    functions: builtins![
        mb_strlen,
        mb_substr,
        mb_str_split,
        mb_strpos,
        mb_strrpos,
        mb_strtolower,
        mb_strtoupper,
        mb_convert_case,
        mb_ord,
        mb_chr,
        mb_check_encoding,
        mb_internal_encoding,
    ],
    start: |vm| {
        vm.define("MB_CASE_UPPER", UPPER);
        vm.define("MB_CASE_LOWER", LOWER);
        vm.define("MB_CASE_TITLE", TITLE);
    },
    ..Library::EMPTY
};

const UPPER: i64 = 0;
const LOWER: i64 = 1;
const TITLE: i64 = 2;

#[inline]
pub(super) fn require_utf8(vm: &mut Vm, argument: usize, encoding: Option<&Str>) -> Result<()> {
    match encoding {
        Some(name) if !name.eq_ignore_ascii_case(b"UTF-8") && !name.eq_ignore_ascii_case(b"UTF8") => {
            Err(value_error(vm, argument, &format!("must be a supported encoding (UTF-8), \"{name}\" given")))
        }
        _ => Ok(()),
    }
}

/// Whether the encoding is `8bit`, which code names in order to count bytes, rather than UTF-8.
fn is_binary(vm: &mut Vm, argument: usize, encoding: Option<&Str>) -> Result<bool> {
    if encoding.is_some_and(|name| name.eq_ignore_ascii_case(b"8bit")) {
        return Ok(true);
    }
    require_utf8(vm, argument, encoding).map(|()| false)
}

/// The text, with a question mark for each sequence that is not UTF-8.
fn decoded(text: &[u8]) -> std::borrow::Cow<'_, str> {
    let repair =
        || text.utf8_chunks().flat_map(|chunk| [chunk.valid(), &"?"[..chunk.invalid().len().min(1)]]).collect();
    str::from_utf8(text).map_or_else(|_| repair(), Into::into)
}

fn byte_offset(text: &str, characters: usize) -> usize {
    text.char_indices().nth(characters).map_or(text.len(), |(at, _)| at)
}

#[builtin]
fn mb_strlen(vm: &mut Vm, string: &Str, encoding: Option<&Str>) -> Result<usize> {
    Ok(if is_binary(vm, 2, encoding)? { string.len() } else { decoded(string).chars().count() })
}

#[builtin]
fn mb_substr(vm: &mut Vm, string: &Str, start: i64, length: Option<i64>, encoding: Option<&Str>) -> Result<Str> {
    if is_binary(vm, 4, encoding)? || string.is_ascii() {
        return Ok(slice(string, clamped_range(string.len(), start, length)));
    }
    let text = decoded(string);
    let range = clamped_range(text.chars().count(), start, length);
    let rest = &text[byte_offset(&text, range.start)..];
    Ok(rest[..byte_offset(rest, range.len())].into())
}

#[builtin]
fn mb_str_split(vm: &mut Vm, string: &Str, #[default(1_i64)] length: i64, encoding: Option<&Str>) -> Result<Array> {
    let length = chunk_length(vm, length)?;
    require_utf8(vm, 3, encoding)?;
    let (text, mut seen) = (decoded(string), 0_usize);
    let ends_chunk = |_| {
        seen += 1;
        seen.is_multiple_of(length)
    };
    Ok(text.split_inclusive(ends_chunk).collect())
}

/// Runs a search that works in bytes, from an offset and to a result that are in characters.
fn position(
    vm: &mut Vm,
    haystack: &[u8],
    offset: i64,
    encoding: Option<&Str>,
    search: impl FnOnce(&[u8], usize) -> Option<usize>,
) -> Result<OrFalse<usize>> {
    require_utf8(vm, 4, encoding)?;
    let text = decoded(haystack);
    let start = byte_offset(&text, haystack_offset(vm, 3, text.chars().count(), offset)?);
    Ok(OrFalse(search(text.as_bytes(), start).map(|at| text[..at].chars().count())))
}

#[builtin]
fn mb_strpos(
    vm: &mut Vm,
    haystack: &Str,
    needle: &Str,
    #[default(0_i64)] offset: i64,
    encoding: Option<&Str>,
) -> Result<OrFalse<usize>> {
    position(vm, haystack, offset, encoding, |text, start| {
        Some(start + find(&text[start..], decoded(needle).as_bytes())?)
    })
}

#[builtin]
fn mb_strrpos(
    vm: &mut Vm,
    haystack: &Str,
    needle: &Str,
    #[default(0_i64)] offset: i64,
    encoding: Option<&Str>,
) -> Result<OrFalse<usize>> {
    position(vm, haystack, offset, encoding, |text, bound| {
        find_last(text, decoded(needle).as_bytes(), bound, offset < 0)
    })
}

#[builtin]
fn mb_strtolower(vm: &mut Vm, string: &Str, encoding: Option<&Str>) -> Result<Str> {
    require_utf8(vm, 2, encoding)?;
    Ok(if string.is_ascii() { lowercase(string) } else { decoded(string).to_lowercase().into() })
}

#[builtin]
fn mb_strtoupper(vm: &mut Vm, string: &Str, encoding: Option<&Str>) -> Result<Str> {
    require_utf8(vm, 2, encoding)?;
    Ok(if string.is_ascii() {
        map_bytes(string, |byte| byte.to_ascii_uppercase())
    } else {
        decoded(string).to_uppercase().into()
    })
}

fn title_case(text: &str) -> String {
    let (mut out, mut in_word) = (String::with_capacity(text.len()), false);
    for character in text.chars() {
        if in_word {
            out.extend(character.to_lowercase());
        } else {
            let mut upper = character.to_uppercase();
            out.extend(upper.next());
            out.extend(upper.flat_map(char::to_lowercase));
        }
        // Apostrophes, points and combining marks neither start a word nor end one.
        if !matches!(character, '\'' | '.' | ':' | '^' | '`' | '\u{ad}' | '\u{b7}' | '\u{2b0}'..='\u{36f}' | '‘' | '’')
        {
            in_word = character.is_lowercase() || character.is_uppercase();
        }
    }
    out
}

#[builtin]
fn mb_convert_case(vm: &mut Vm, string: &Str, mode: i64, encoding: Option<&Str>) -> Result<Str> {
    require_utf8(vm, 3, encoding)?;
    match mode {
        UPPER => mb_strtoupper(vm, string, None),
        LOWER => mb_strtolower(vm, string, None),
        TITLE => Ok(title_case(&decoded(string)).into()),
        _ => Err(value_error(vm, 2, "must be one of the MB_CASE_* constants")),
    }
}

#[builtin]
fn mb_ord(vm: &mut Vm, string: &Str, encoding: Option<&Str>) -> Result<OrFalse<i64>> {
    let first = string.utf8_chunks().next().ok_or_else(|| value_error(vm, 1, "must not be empty"))?;
    require_utf8(vm, 2, encoding)?;
    Ok(OrFalse(first.valid().chars().next().map(|character| u32::from(character).into())))
}

#[builtin]
fn mb_chr(vm: &mut Vm, codepoint: i64, encoding: Option<&Str>) -> Result<OrFalse<Str>> {
    require_utf8(vm, 2, encoding)?;
    Ok(OrFalse(u32::try_from(codepoint).ok().and_then(char::from_u32).map(|character| character.to_string().into())))
}

#[builtin]
fn mb_check_encoding(vm: &mut Vm, value: &Str, encoding: Option<&Str>) -> Result<bool> {
    if encoding.is_some_and(|name| name.eq_ignore_ascii_case(b"ASCII")) {
        return Ok(value.is_ascii());
    }
    Ok(is_binary(vm, 2, encoding)? || str::from_utf8(value).is_ok())
}

#[builtin]
fn mb_internal_encoding(vm: &mut Vm, encoding: Option<&Str>) -> Result<jitlab_vm::Value> {
    require_utf8(vm, 1, encoding)?;
    Ok(if encoding.is_some() { true.into() } else { "UTF-8".into() })
}

#[cfg(test)]
mod tests {
    use crate::text::json_of;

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
