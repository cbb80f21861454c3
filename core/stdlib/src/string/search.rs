//! Finding and counting within strings.

use std::ops::Range;

use jitlab_vm::builtin::{BadArgument, Builtin, Library, OrBadArgument, OrFalse};
use jitlab_vm::{Array, Result, Str, Value, Vm, builtin, builtins};

use super::bytes::{
    ByteSet, clamped_range, exact_offset, find, find_from_end, find_in_any_case, find_last_in_any_case, occurrences,
    slice,
};
use crate::running::value_error;

pub(super) static LIBRARY: Library = Library {
    functions: builtins![
        str_contains,
        str_starts_with,
        str_ends_with,
        strpos,
        stripos,
        strrpos,
        strripos,
        strstr,
        stristr,
        strrchr,
        strpbrk,
        strspn,
        strcspn,
        substr_count,
        count_chars,
        str_word_count,
    ],
    ..Library::EMPTY
};

pub(super) const STRCHR: Builtin = Builtin { name: "strchr", ..strstr::BUILTIN };

#[builtin(pure)]
fn str_contains(haystack: &Str, needle: &Str) -> bool {
    find(haystack, needle).is_some()
}

#[builtin(pure)]
fn str_starts_with(haystack: &Str, needle: &Str) -> bool {
    haystack.starts_with(needle)
}

#[builtin(pure)]
fn str_ends_with(haystack: &Str, needle: &Str) -> bool {
    haystack.ends_with(needle)
}

#[inline]
pub(crate) fn haystack_offset(argument: usize, len: usize, offset: i64) -> OrBadArgument<usize> {
    exact_offset(len, offset).ok_or_else(|| BadArgument::new(argument, "must be contained in argument #1 ($haystack)"))
}

#[builtin(pure)]
fn strpos(haystack: &Str, needle: &Str, #[default(0_i64)] offset: i64) -> OrBadArgument<OrFalse<usize>> {
    let start = haystack_offset(3, haystack.len(), offset)?;
    Ok(OrFalse(find(&haystack[start..], needle).map(|at| start + at)))
}

#[builtin(pure)]
fn stripos(haystack: &Str, needle: &Str, #[default(0_i64)] offset: i64) -> OrBadArgument<OrFalse<usize>> {
    let start = haystack_offset(3, haystack.len(), offset)?;
    Ok(OrFalse(find_in_any_case(&haystack[start..], needle).map(|at| start + at)))
}

/// The last match that starts at or after `bound`, or at or before it.
pub(crate) fn find_last(haystack: &[u8], needle: &[u8], bound: usize, is_upper_bound: bool) -> Option<usize> {
    let range = range_of_last(haystack, needle, bound, is_upper_bound);
    find_from_end(&haystack[range.clone()], needle).map(|at| range.start + at)
}

fn range_of_last(haystack: &[u8], needle: &[u8], bound: usize, is_upper_bound: bool) -> Range<usize> {
    if is_upper_bound { 0..haystack.len().min(bound + needle.len()) } else { bound..haystack.len() }
}

#[builtin(pure)]
fn strrpos(haystack: &Str, needle: &Str, #[default(0_i64)] offset: i64) -> OrBadArgument<OrFalse<usize>> {
    let bound = haystack_offset(3, haystack.len(), offset)?;
    Ok(OrFalse(find_last(haystack, needle, bound, offset < 0)))
}

#[builtin(pure)]
fn strripos(haystack: &Str, needle: &Str, #[default(0_i64)] offset: i64) -> OrBadArgument<OrFalse<usize>> {
    let range = range_of_last(haystack, needle, haystack_offset(3, haystack.len(), offset)?, offset < 0);
    Ok(OrFalse(find_last_in_any_case(&haystack[range.clone()], needle).map(|at| range.start + at)))
}

fn side_of(haystack: &Str, found: Option<usize>, before: bool) -> OrFalse<Str> {
    OrFalse(found.map(|at| slice(haystack, if before { 0..at } else { at..haystack.len() })))
}

#[builtin(pure)]
fn strstr(haystack: &Str, needle: &Str, #[default(false)] before_needle: bool) -> OrFalse<Str> {
    side_of(haystack, find(haystack, needle), before_needle)
}

#[builtin]
fn stristr(haystack: &Str, needle: &Str, #[default(false)] before_needle: bool) -> OrFalse<Str> {
    side_of(haystack, find_in_any_case(haystack, needle), before_needle)
}

#[builtin]
fn strrchr(haystack: &Str, needle: &Str, #[default(false)] before_needle: bool) -> OrFalse<Str> {
    side_of(haystack, memchr::memrchr(needle.first().copied().unwrap_or(0), haystack), before_needle)
}

#[inline]
fn find_any(text: &[u8], characters: &[u8]) -> Option<usize> {
    match *characters {
        [a] => memchr::memchr(a, text),
        [a, b] => memchr::memchr2(a, b, text),
        [a, b, c] => memchr::memchr3(a, b, c, text),
        _ => {
            let mut is_wanted = [false; 256];
            characters.iter().for_each(|&byte| is_wanted[usize::from(byte)] = true);
            text.iter().position(|&byte| is_wanted[usize::from(byte)])
        }
    }
}

#[builtin]
fn strpbrk(string: &Str, characters: &Str) -> OrBadArgument<OrFalse<Str>> {
    if characters.is_empty() {
        return Err(BadArgument::new(2, "must be a non-empty string"));
    }
    Ok(side_of(string, find_any(string, characters), false))
}

#[builtin(pure)]
fn strspn(string: &Str, characters: &Str, #[default(0_i64)] offset: i64, length: Option<i64>) -> usize {
    let set = ByteSet::of(characters);
    string[clamped_range(string.len(), offset, length)].iter().take_while(|&&byte| set.contains(byte)).count()
}

#[builtin(pure)]
fn strcspn(string: &Str, characters: &Str, #[default(0_i64)] offset: i64, length: Option<i64>) -> usize {
    let part = &string[clamped_range(string.len(), offset, length)];
    find_any(part, characters).unwrap_or(part.len())
}

#[builtin(pure)]
fn substr_count(
    haystack: &Str,
    needle: &Str,
    #[default(0_i64)] offset: i64,
    length: Option<i64>,
) -> OrBadArgument<usize> {
    if needle.is_empty() {
        return Err(BadArgument::new(2, "must not be empty"));
    }
    let mut part = &haystack[haystack_offset(3, haystack.len(), offset)?..];
    if let Some(length) = length {
        part = &part[..haystack_offset(4, part.len(), length)?];
    }
    Ok(match **needle {
        [byte] => memchr::memchr_iter(byte, part).count(),
        _ => occurrences(part, needle).count(),
    })
}

#[builtin]
#[returns("array|string")]
fn count_chars(string: &Str, #[default(0_i64)] mode: i64) -> OrBadArgument<Value> {
    if !(0..=4).contains(&mode) {
        return Err(BadArgument::new(2, "must be between 0 and 4 (inclusive)"));
    }
    if mode == 3 {
        return Ok(Str::from(ByteSet::of(string).members().collect::<Vec<u8>>()).into());
    }
    let mut counts = [0_i64; 256];
    string.iter().for_each(|&byte| counts[usize::from(byte)] += 1);
    let wanted = (0..=u8::MAX).filter(|&byte| mode == 0 || (counts[usize::from(byte)] > 0) == (mode % 2 == 1));
    if mode == 4 {
        return Ok(Str::from(wanted.collect::<Vec<u8>>()).into());
    }
    let mut table = Array::new();
    wanted.for_each(|byte| table.insert(i64::from(byte), counts[usize::from(byte)]));
    Ok(table.into())
}

fn words(text: &[u8], extra: ByteSet) -> impl Iterator<Item = Range<usize>> {
    let in_word = move |byte: &u8| byte.is_ascii_alphabetic() || b"'-".contains(byte) || extra.contains(*byte);
    let mut at = usize::from(text.first().is_some_and(|byte| b"'-".contains(byte) && !extra.contains(*byte)));
    let end = text.len() - usize::from(text.ends_with(b"-") && !extra.contains(b'-'));
    std::iter::from_fn(move || {
        let start = at + text.get(at..end)?.iter().position(in_word)?;
        at = start + text[start..end].iter().take_while(|byte| in_word(byte)).count();
        Some(start..at)
    })
}

#[builtin]
#[returns("array|int")]
fn str_word_count(vm: &mut Vm, string: &Str, #[default(0_i64)] format: i64, characters: Option<&Str>) -> Result<Value> {
    let words = words(string, ByteSet::with_ranges(vm, characters.map_or(b"", |list| list))?);
    match format {
        0 => Ok(words.count().into()),
        1 => Ok(words.map(|word| slice(string, word)).collect::<Array>().into()),
        2 => {
            let mut by_offset = Array::new();
            words.for_each(|word| by_offset.insert(word.start as i64, slice(string, word)));
            Ok(by_offset.into())
        }
        _ => Err(value_error(vm, 2, "must be a valid format value")),
    }
}

#[cfg(test)]
mod tests {
    use crate::testing::json_of;

    #[test]
    fn offsets_count_from_either_end() {
        assert_eq!(
            json_of(
                r#"strpos("abcabc", "bc", -3), strrpos("abcabc", "bc", -3), stripos("aBc", "b"), strpos("a", "b")"#
            ),
            r#"[4,1,1,false]"#
        );
    }

    #[test]
    fn spans_and_counts() {
        assert_eq!(
            json_of(
                r#"strspn("42 a", "0123456789"), strcspn("abcd", "d", 1), strpbrk("a*b", "_*"), substr_count("aaaaa", "aa")"#
            ),
            r#"[2,2,"*b",2]"#
        );
    }

    #[test]
    fn many_false_starts_still_find_the_needle() {
        assert_eq!(json_of(r#"strpos(str_repeat("a", 40) . "b", "aab")"#), r#"[38]"#);
    }
}
