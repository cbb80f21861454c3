//! The primitives under the string functions: searching, sets of bytes, and PHP's way of naming a part of a string.

use std::ops::Range;

use jitlab_vm::{Result, Str, Vm};
use memchr::arch::all::packedpair::Pair;
use memchr::arch::x86_64::sse2::packedpair::Finder;
use memchr::memmem;
use smallvec::SmallVec;

use crate::running::warn;

/// Most strings are short, and then choosing the widest instructions costs more than they save.
#[inline(always)]
fn find_byte(haystack: &[u8], byte: u8) -> Option<usize> {
    match memchr::arch::x86_64::sse2::memchr::One::new(byte) {
        Some(searcher) if haystack.len() < 128 => searcher.find(haystack),
        _ => memchr::memchr(byte, haystack),
    }
}

/// As `position`, testing a block of bytes at a time so that a simple test becomes vector instructions.
#[inline(always)]
pub(crate) fn find_special(text: &[u8], is_special: impl Fn(u8) -> bool) -> Option<usize> {
    let is_plain = |block: &&[u8; 16]| !block.iter().fold(false, |any, &byte| any | is_special(byte));
    let start = 16 * text.as_chunks().0.iter().take_while(is_plain).count();
    text[start..].iter().position(|&byte| is_special(byte)).map(|at| start + at)
}

/// False starts that are put up with before paying for a searcher that is linear at worst.
const PATIENCE: usize = 8;

pub(crate) fn find_from_end(haystack: &[u8], needle: &[u8]) -> Option<usize> {
    let [first, rest @ ..] = needle else { return Some(haystack.len()) };
    let mut end = haystack.len().checked_sub(rest.len())?;
    for _ in 0..PATIENCE {
        end = memchr::memrchr(*first, &haystack[..end])?;
        if haystack[end + 1..].starts_with(rest) {
            return Some(end);
        }
    }
    memmem::rfind(&haystack[..end + rest.len()], needle)
}

#[inline]
pub(crate) fn find(haystack: &[u8], needle: &[u8]) -> Option<usize> {
    let [first, rest @ ..] = needle else { return Some(0) };
    // Two bytes at once make far fewer false starts. A short needle bounds what each costs.
    if (2..=32).contains(&needle.len())
        && let Some(finder) =
            Pair::with_indices(needle, 0, rest.len() as u8).and_then(|it| Finder::with_pair(needle, it))
        && haystack.len() >= finder.min_haystack_len()
    {
        return finder.find(haystack, needle);
    }
    let starts = &haystack[..haystack.len().checked_sub(rest.len())?];
    let mut from = 0;
    for _ in 0..PATIENCE {
        let at = from + find_byte(&starts[from..], *first)?;
        if rest.is_empty() || (haystack[at + 1] == rest[0] && haystack[at + 1..].starts_with(rest)) {
            return Some(at);
        }
        from = at + 1;
    }
    memmem::find(&haystack[from..], needle).map(|at| from + at)
}

/// What is before the first `separator`, and what is after it if there is one.
pub(crate) fn cut(text: &[u8], separator: u8) -> (&[u8], Option<&[u8]>) {
    memchr::memchr(separator, text).map_or((text, None), |at| (&text[..at], Some(&text[at + 1..])))
}

/// Where a needle that is not empty occurs, without overlaps.
#[inline]
pub(crate) fn occurrences<'a>(haystack: &'a [u8], needle: &'a [u8]) -> impl Iterator<Item = usize> + 'a {
    let mut from = 0;
    std::iter::from_fn(move || {
        let at = from + find(&haystack[from..], needle)?;
        from = at + needle.len();
        Some(at)
    })
}

/// A part of `text`, shared with it if it is the whole.
#[inline]
pub(crate) fn slice(text: &Str, range: Range<usize>) -> Str {
    if range.len() == text.len() { text.clone() } else { text[range].into() }
}

/// The part that `substr` takes from `len` items: negative numbers count from the end, and both ends are clamped.
#[inline]
pub(crate) fn clamped_range(len: usize, offset: i64, length: Option<i64>) -> Range<usize> {
    let within = |len: usize, position: i64| match usize::try_from(position) {
        Ok(position) => position.min(len),
        Err(_) => len.saturating_sub(position.unsigned_abs() as usize),
    };
    let start = within(len, offset);
    start..length.map_or(len, |length| start + within(len - start, length))
}

/// An offset that counts from the end if it is negative, and must lie within `len`.
#[inline]
pub(crate) fn exact_offset(len: usize, offset: i64) -> Option<usize> {
    let distance = offset.unsigned_abs() as usize;
    (distance <= len).then(|| if offset < 0 { len - distance } else { distance })
}

/// `text` with `change` applied to each byte, shared with it if none changes.
#[inline]
pub(crate) fn map_bytes(text: &Str, change: impl Fn(u8) -> u8) -> Str {
    let mut result = text.clone();
    if let Some(first) = find_special(text, |byte| change(byte) != byte) {
        result.bytes_mut()[first..].iter_mut().for_each(|byte| *byte = change(*byte));
    }
    result
}

/// As [`find`], in any case of ASCII. Its time follows the distance to the match, and not the haystack's length.
pub(crate) fn find_in_any_case(haystack: &[u8], needle: &[u8]) -> Option<usize> {
    let needle = lowercase_copy(needle);
    let (mut start, mut stride) = (0, FIRST_STRIDE.max(needle.len()));
    loop {
        let end = haystack.len().min(start + stride + needle.len());
        match find(&lowercase_copy(&haystack[start..end]), &needle) {
            None if end < haystack.len() => (start, stride) = (start + stride, 2 * stride),
            found => return found.map(|at| start + at),
        }
    }
}

/// As [`find_in_any_case`], from the end.
pub(crate) fn find_last_in_any_case(haystack: &[u8], needle: &[u8]) -> Option<usize> {
    let needle = lowercase_copy(needle);
    let (mut end, mut stride) = (haystack.len(), FIRST_STRIDE.max(needle.len()));
    loop {
        let start = end.saturating_sub(stride + needle.len());
        match find_from_end(&lowercase_copy(&haystack[start..end]), &needle) {
            None if start > 0 => (end, stride) = (end - stride, 2 * stride),
            found => return found.map(|at| start + at),
        }
    }
}

/// A search in any case looks at lower-case copies of stretches of the haystack, each twice as long as the last.
const FIRST_STRIDE: usize = 48;

#[inline]
fn lowercase_copy(text: &[u8]) -> SmallVec<[u8; 2 * FIRST_STRIDE]> {
    let mut copy = SmallVec::from_slice(text);
    copy.make_ascii_lowercase();
    copy
}

pub(crate) fn lowercase(text: &Str) -> Str {
    map_bytes(text, |byte| byte.to_ascii_lowercase())
}

/// `text` with each byte that is `special` replaced by what `escape` writes for it, shared with it if there is none.
#[inline]
pub(crate) fn escape_bytes(text: &Str, special: impl Fn(u8) -> bool, escape: impl Fn(u8, &mut Str)) -> Str {
    let Some(first) = find_special(text, &special) else { return text.clone() };
    let mut out = Str::with_capacity(text.len() + text.len() / 4 + 8);
    let (mut copied, mut next) = (0, Some(first));
    while let Some(at) = next {
        out.push_bytes(&text[copied..at]);
        escape(text[at], &mut out);
        copied = at + 1;
        next = find_special(&text[copied..], &special).map(|distance| copied + distance);
    }
    out.push_bytes(&text[copied..]);
    out.shrunk()
}

/// Appends `len` bytes of a repeated pattern.
pub(crate) fn push_cycled(out: &mut Str, pattern: &[u8], len: usize) {
    if let [byte] = pattern {
        let block = [*byte; 256];
        (0..len).step_by(block.len()).for_each(|done| out.push_bytes(&block[..block.len().min(len - done)]));
    } else if len > 0 {
        (0..len).step_by(pattern.len()).for_each(|done| out.push_bytes(&pattern[..pattern.len().min(len - done)]));
    }
}

/// C's `isspace`, which unlike Rust's takes in the vertical tab.
pub(crate) fn is_space(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t'..=b'\r')
}

#[derive(Clone, Copy, Default)]
pub(crate) struct ByteSet([u64; 4]);

impl ByteSet {
    #[inline]
    pub const fn of(bytes: &[u8]) -> Self {
        let (mut set, mut index) = (Self([0; 4]), 0);
        while index < bytes.len() {
            set.insert(bytes[index]);
            index += 1;
        }
        set
    }

    /// Reads a list in which `a..z` is a range.
    #[inline]
    pub fn with_ranges(vm: &mut Vm, list: &[u8]) -> Result<Self> {
        let (mut set, mut at) = (Self::default(), 0);
        while at < list.len() {
            match list[at..] {
                [low, b'.', b'.', high, ..] if low <= high => {
                    (low..=high).for_each(|byte| set.insert(byte));
                    at += 3;
                }
                [b'.', b'.', ..] => warn(vm, format_args!("Invalid '..'-range{}", range_fault(list, at)))?,
                _ => set.insert(list[at]),
            }
            at += 1;
        }
        Ok(set)
    }

    #[inline]
    pub const fn insert(&mut self, byte: u8) {
        self.0[byte as usize / 64] |= 1 << (byte % 64);
    }

    #[inline]
    pub fn contains(&self, byte: u8) -> bool {
        self.0[byte as usize / 64] >> (byte % 64) & 1 != 0
    }

    pub fn members(self) -> impl Iterator<Item = u8> {
        (0..4_u8).flat_map(move |word| {
            let mut bits = self.0[usize::from(word)];
            std::iter::from_fn(move || {
                let lowest = (bits != 0).then(|| bits.trailing_zeros() as u8)?;
                bits &= bits - 1;
                Some(64 * word + lowest)
            })
        })
    }
}

fn range_fault(list: &[u8], dots: usize) -> &'static str {
    match list.get(dots + 2) {
        _ if dots == 0 => ", no character to the left of '..'",
        None => ", no character to the right of '..'",
        Some(&high) if list[dots - 1] > high => ", '..'-range needs to be incrementing",
        Some(_) => "",
    }
}
