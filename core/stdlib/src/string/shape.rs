//! Changing a string's case, ends and layout.

use jitlab_vm::builtin::{Builtin, Library};
use jitlab_vm::{Result, Str, Vm, builtin, builtins};

use super::bytes::{ByteSet, lowercase, map_bytes, push_cycled, slice};
use crate::running::value_error;

pub(super) static LIBRARY: Library = Library {
    functions: builtins![
        strtolower,
        strtoupper,
        ucfirst,
        lcfirst,
        ucwords,
        trim,
        ltrim,
        rtrim,
        str_repeat,
        str_pad,
        strrev,
        str_rot13,
        wordwrap,
        nl2br,
        str_increment,
        str_decrement,
    ],
    start: |engine| {
        engine.define("STR_PAD_LEFT", PAD_LEFT);
        engine.define("STR_PAD_RIGHT", PAD_RIGHT);
        engine.define("STR_PAD_BOTH", PAD_BOTH);
    },
    ..Library::EMPTY
};

pub(super) const CHOP: Builtin = Builtin { name: "chop", ..rtrim::BUILTIN };

const PAD_LEFT: i64 = 0;
pub(crate) const PAD_RIGHT: i64 = 1;
const PAD_BOTH: i64 = 2;

#[builtin(pure)]
pub(crate) fn strtolower(string: &Str) -> Str {
    lowercase(string)
}

#[builtin(pure)]
pub(crate) fn strtoupper(string: &Str) -> Str {
    map_bytes(string, |byte| byte.to_ascii_uppercase())
}

fn map_first(text: &Str, change: fn(&u8) -> u8) -> Str {
    match text.split_first() {
        Some((first, rest)) if change(first) != *first => Str::concat(&[&[change(first)], rest]),
        _ => text.clone(),
    }
}

#[builtin(pure)]
fn ucfirst(string: &Str) -> Str {
    map_first(string, u8::to_ascii_uppercase)
}

#[builtin(pure)]
fn lcfirst(string: &Str) -> Str {
    map_first(string, u8::to_ascii_lowercase)
}

#[builtin(pure)]
fn ucwords(vm: &mut Vm, string: &Str, #[default(" \t\r\n\x0c\x0b")] separators: &Str) -> Result<Str> {
    let separators = ByteSet::with_ranges(vm, separators)?;
    let (mut result, mut starts_word) = (string.clone(), true);
    for byte in result.bytes_mut() {
        if starts_word {
            byte.make_ascii_uppercase();
        }
        starts_word = separators.contains(*byte);
    }
    Ok(result)
}

const BLANK_BYTES: &[u8] = b" \n\r\t\x0b\0";

#[inline]
fn trim_ends(vm: &mut Vm, text: &Str, characters: &[u8], left: bool, right: bool) -> Result<Str> {
    let set = match characters {
        BLANK_BYTES => const { ByteSet::of(BLANK_BYTES) },
        [byte] => return Ok(trim_where(text, left, right, |other| other == *byte)),
        &[a, b] if characters != b".." => return Ok(trim_where(text, left, right, |byte| byte == a || byte == b)),
        _ => ByteSet::with_ranges(vm, characters)?,
    };
    Ok(trim_where(text, left, right, |byte| set.contains(byte)))
}

#[inline(always)]
fn trim_where(text: &Str, left: bool, right: bool, is_trimmed: impl Fn(u8) -> bool) -> Str {
    let is_trimmed = |byte: &&u8| is_trimmed(**byte);
    let start = if left { text.iter().take_while(is_trimmed).count() } else { 0 };
    let dropped = if right { text[start..].iter().rev().take_while(is_trimmed).count() } else { 0 };
    slice(text, start..text.len() - dropped)
}

#[builtin(pure)]
fn trim(vm: &mut Vm, string: &Str, #[default(BLANK_BYTES)] characters: &Str) -> Result<Str> {
    trim_ends(vm, string, characters, true, true)
}

#[builtin(pure)]
fn ltrim(vm: &mut Vm, string: &Str, #[default(BLANK_BYTES)] characters: &Str) -> Result<Str> {
    trim_ends(vm, string, characters, true, false)
}

#[builtin(pure)]
fn rtrim(vm: &mut Vm, string: &Str, #[default(BLANK_BYTES)] characters: &Str) -> Result<Str> {
    trim_ends(vm, string, characters, false, true)
}

#[builtin]
fn str_repeat(vm: &mut Vm, string: &Str, times: i64) -> Result<Str> {
    let times = usize::try_from(times).map_err(|_| value_error(vm, 2, "must be greater than or equal to 0"))?;
    Ok(match string.len().saturating_mul(times) {
        0 => Str::empty(),
        _ if times == 1 => string.clone(),
        len => {
            let mut out = Str::with_capacity(len);
            push_cycled(&mut out, string, len);
            out
        }
    })
}

/// How much of `missing` goes on the left and on the right.
pub(crate) fn pad_sides(vm: &mut Vm, missing: usize, pad_string: &[u8], pad_type: i64) -> Result<(usize, usize)> {
    let left = match pad_type {
        _ if pad_string.is_empty() => return Err(value_error(vm, 3, "must not be empty")),
        PAD_LEFT => missing,
        PAD_RIGHT => 0,
        PAD_BOTH => missing / 2,
        _ => return Err(value_error(vm, 4, "must be STR_PAD_LEFT, STR_PAD_RIGHT, or STR_PAD_BOTH")),
    };
    Ok((left, missing - left))
}

#[builtin]
fn str_pad(
    vm: &mut Vm,
    string: &Str,
    length: i64,
    #[default(" ")] pad_string: &Str,
    #[default(PAD_RIGHT)]
    #[spelled("STR_PAD_RIGHT")]
    pad_type: i64,
) -> Result<Str> {
    if length <= string.len() as i64 {
        return Ok(string.clone());
    }
    let (left, right) = pad_sides(vm, length as usize - string.len(), pad_string, pad_type)?;
    let mut out = Str::with_capacity(length as usize);
    push_cycled(&mut out, pad_string, left);
    out.push_bytes(string);
    push_cycled(&mut out, pad_string, right);
    Ok(out)
}

#[builtin(pure)]
fn strrev(string: &Str) -> Str {
    let mut reversed = string.clone();
    reversed.bytes_mut().reverse();
    reversed
}

#[builtin]
pub(crate) fn str_rot13(string: &Str) -> Str {
    map_bytes(string, |byte| match byte.to_ascii_lowercase() {
        b'a'..=b'm' => byte + 13,
        b'n'..=b'z' => byte - 13,
        _ => byte,
    })
}

#[builtin]
fn wordwrap(
    vm: &mut Vm,
    string: &Str,
    #[default(75_i64)] width: i64,
    #[default("\n")] r#break: &Str,
    #[default(false)] cut_long_words: bool,
) -> Result<Str> {
    if string.is_empty() {
        return Ok(Str::empty());
    }
    if r#break.is_empty() {
        return Err(value_error(vm, 3, "must not be empty"));
    }
    if width == 0 && cut_long_words {
        return Err(value_error(vm, 4, "cannot be true when argument #2 ($width) is 0"));
    }
    let may_end_in_break = r#break.len() == 1 && !cut_long_words;
    let mut out = Str::with_capacity(string.len());
    let (mut line, mut space, mut at) = (0, 0, 0);
    while at < string.len() {
        let is_full = (at - line) as i64 >= width;
        // Where this line ends and the next starts.
        let is_break = string[at] == r#break[0] && string[at..].starts_with(r#break);
        let cut = if is_break && (may_end_in_break || at + r#break.len() < string.len()) {
            let end = at;
            at += r#break.len() - 1;
            Some((end, at + 1))
        } else if string[at] == b' ' {
            space = at;
            is_full.then_some((at, at + 1))
        } else if is_full && line < space {
            Some((space, space + 1))
        } else {
            (is_full && cut_long_words).then_some((at, at))
        };
        if let Some((end, next)) = cut {
            out.push_bytes(&string[line..end]);
            out.push_bytes(r#break);
            line = next;
        }
        at += 1;
    }
    out.push_bytes(&string[line..]);
    Ok(out)
}

#[builtin]
fn nl2br(string: &Str, #[default(true)] use_xhtml: bool) -> Str {
    let (mut out, mut rest) = (Str::empty(), &string[..]);
    while let Some(at) = memchr::memchr2(b'\r', b'\n', rest) {
        let end = at + if matches!(rest[at..], [b'\r', b'\n', ..] | [b'\n', b'\r', ..]) { 2 } else { 1 };
        for part in [&rest[..at], if use_xhtml { b"<br />" } else { b"<br>" }, &rest[at..end]] {
            out.push_bytes(part);
        }
        rest = &rest[end..];
    }
    if out.is_empty() {
        return string.clone();
    }
    out.push_bytes(rest);
    out
}

/// Steps a string like an odometer whose wheels turn over as in `wraps`. Says whether every wheel turned over.
fn turn(vm: &mut Vm, text: &Str, wraps: [(u8, u8); 3], step: i8) -> Result<(Str, bool)> {
    if text.is_empty() {
        return Err(value_error(vm, 1, "must not be empty"));
    }
    if !text.iter().all(u8::is_ascii_alphanumeric) {
        return Err(value_error(vm, 1, "must be composed only of alphanumeric ASCII characters"));
    }
    let mut turned = text.clone();
    let carried = turned.bytes_mut().iter_mut().rev().all(|byte| {
        let wrap = wraps.iter().find(|(from, _)| from == byte);
        *byte = wrap.map_or(byte.wrapping_add_signed(step), |&(_, to)| to);
        wrap.is_some()
    });
    Ok((turned, carried))
}

#[builtin]
fn str_increment(vm: &mut Vm, string: &Str) -> Result<Str> {
    let (turned, carried) = turn(vm, string, [(b'z', b'a'), (b'Z', b'A'), (b'9', b'0')], 1)?;
    Ok(if carried { Str::concat(&[&[turned[0].max(b'1')], &turned]) } else { turned })
}

#[builtin]
fn str_decrement(vm: &mut Vm, string: &Str) -> Result<Str> {
    let (turned, borrowed) = turn(vm, string, [(b'a', b'z'), (b'A', b'Z'), (b'0', b'9')], -1)?;
    if string[0] == b'0' || (borrowed && string.len() == 1) {
        return Err(value_error(vm, 1, &format!("\"{string}\" is out of decrement range")));
    }
    Ok(if borrowed || (turned[0] == b'0' && turned.len() > 1) { turned[1..].into() } else { turned })
}

#[cfg(test)]
mod tests {
    use crate::testing::json_of;

    #[test]
    fn trimming_and_padding() {
        assert_eq!(
            json_of(r#"trim("abxcb", "a..c"), chop(" a \n"), str_pad("x", 6, "ab", STR_PAD_BOTH), ucwords("a b-c")"#),
            r#"["x"," a","abxaba","A B-c"]"#
        );
    }

    #[test]
    fn long_words_are_cut_on_request() {
        assert_eq!(
            json_of(r#"wordwrap("a looooong word", 4, "|", true), wordwrap("a looooong word", 4, "|")"#),
            r#"["a|looo|oong|word","a|looooong|word"]"#
        );
    }
}
