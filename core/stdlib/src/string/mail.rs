//! The encodings of old mail: quoted-printable, uuencode and visual Hebrew.

use std::fmt::Write;

use jitlab_vm::builtin::{Library, OrFalse};
use jitlab_vm::{Result, Str, Vm, builtin, builtins};

use super::escapes::{hex_byte, unescape};
use crate::running::warn;

pub(super) static LIBRARY: Library = Library {
    functions: builtins![quoted_printable_encode, quoted_printable_decode, convert_uuencode, convert_uudecode, hebrev],
    ..Library::EMPTY
};

#[builtin]
fn quoted_printable_encode(string: &Str) -> Str {
    const LINE: usize = 75;
    let (mut out, mut column, mut rest) = (Str::with_capacity(string.len()), 0, &string[..]);
    while let Some(&byte) = rest.split_off_first() {
        if let (b'\r', [b'\n', after @ ..]) = (byte, rest) {
            out.push_bytes(b"\r\n");
            (column, rest) = (0, after);
            continue;
        }
        let is_plain = matches!(byte, b' '..=b'~') && byte != b'=' && !(byte == b' ' && rest.starts_with(b"\r"));
        // A character of UTF-8 is kept on one line.
        let (width, reserved) = match byte {
            _ if is_plain => (1, 1),
            ..0x80 => (3, 3),
            0x80..0xe0 => (3, 6),
            0xe0..0xf0 => (3, 9),
            0xf0..0xf5 => (3, 12),
            _ => (3, 0),
        };
        if reserved > 0 && column + reserved > LINE {
            out.push_bytes(b"=\r\n");
            column = 0;
        }
        column += width;
        if is_plain { out.push(byte) } else { write!(out, "={byte:02X}").expect("a string takes any text") }
    }
    out
}

#[builtin]
fn quoted_printable_decode(string: &Str) -> Str {
    unescape(string, b'=', |rest, out| {
        if let Some(byte) = hex_byte(rest) {
            out.push(byte);
            return Some(2);
        }
        let blanks = rest.iter().take_while(|byte| b" \t".contains(byte)).count();
        match rest[blanks..] {
            [] => Some(blanks),
            [b'\r', b'\n', ..] => Some(blanks + 2),
            [b'\r' | b'\n', ..] => Some(blanks + 1),
            _ => None,
        }
    })
}

const UU_LINE: usize = 45;

#[builtin]
pub(crate) fn convert_uuencode(string: &Str) -> Str {
    let digit = |bits: usize| if bits & 63 == 0 { b'`' } else { b' ' + (bits & 63) as u8 };
    let mut out = Str::empty();
    for line in string.chunks(UU_LINE).chain([&b""[..]]) {
        out.push(digit(line.len()));
        for group in line.chunks(3) {
            let bits = (0..3).fold(0, |bits, at| bits << 8 | group.get(at).map_or(0, |&byte| usize::from(byte)));
            out.push_bytes(&[18, 12, 6, 0].map(|shift| digit(bits >> shift)));
        }
        out.push(b'\n');
    }
    out
}

pub(crate) fn uudecode(mut text: &[u8]) -> Option<Str> {
    let (value, mut out) = (|digit: &u8| usize::from(digit.wrapping_sub(b' ') & 63), Str::empty());
    while let Some(len) = text.split_off_first().map(value) {
        let groups = text.split_off(..len.div_ceil(3) * 4)?.chunks(4);
        let bytes = groups.map(|group| group.iter().fold(0, |bits, digit| bits << 6 | value(digit)));
        bytes.flat_map(|bits| [16, 8, 0].map(|shift| (bits >> shift) as u8)).take(len).for_each(|byte| out.push(byte));
        if len < UU_LINE {
            break;
        }
        text.split_off_first();
    }
    Some(out)
}

#[builtin]
fn convert_uudecode(vm: &mut Vm, string: &Str) -> Result<OrFalse<Str>> {
    match uudecode(string).filter(|_| !string.is_empty()) {
        None => warn(vm, "Argument #1 ($data) is not a valid uuencoded string").map(|()| OrFalse(None)),
        decoded => Ok(OrFalse(decoded)),
    }
}

/// The whole text from right to left, in which each run of other scripts reads forwards.
fn visual_order(text: &[u8]) -> Vec<u8> {
    let is_hebrew = |byte: u8| (224..=250).contains(&byte);
    let is_neutral = |byte: u8| byte.is_ascii_punctuation() || byte == b' ' || byte == b'\t';
    let mirrored = |byte: &u8| memchr::memchr(*byte, b"()[]<>\\/{}").map_or(*byte, |at| b")(][></\\}{"[at]);
    let (mut out, mut start, mut in_hebrew) = (Vec::new(), 0, is_hebrew(text[0]));
    while start < text.len() {
        let first = usize::from(start == 0);
        let belongs = |&&byte: &&u8| {
            if in_hebrew {
                is_hebrew(byte) || is_neutral(byte) || byte == b'\n'
            } else {
                !is_hebrew(byte) && byte != b'\n'
            }
        };
        let mut run = &text[start..][..first + text[start + first..].iter().take_while(belongs).count()];
        if in_hebrew {
            out.extend(run.iter().map(mirrored));
        } else {
            while let [kept @ .., last] = run
                && !kept.is_empty()
                && is_neutral(*last)
                && !b"/-".contains(last)
            {
                run = kept;
            }
            out.extend(run.iter().rev());
        }
        (start, in_hebrew) = (start + run.len(), !in_hebrew);
    }
    out.reverse();
    out
}

#[builtin]
fn hebrev(string: &Str, #[default(0_i64)] max_chars_per_line: i64) -> Str {
    if string.is_empty() {
        return Str::empty();
    }
    let is_newline = |byte: u8| byte == b'\n' || byte == b'\r';
    let (mut text, mut out) = (visual_order(string), Str::empty());
    let mut end = text.len();
    while end > 0 {
        let (mut start, mut count) = (end - 1, 0);
        while start > 0 && (max_chars_per_line == 0 || count < max_chars_per_line) {
            (start, count) = (start - 1, count + 1);
            if is_newline(text[start]) {
                let more = text[..start].iter().rev().take_while(|&&byte| is_newline(byte)).count();
                (start, count) = (start - more, count + more as i64);
                break;
            }
        }
        if max_chars_per_line >= 0 && count >= max_chars_per_line {
            start += text[start..][..count as usize].iter().position(|byte| b" \t\r\n".contains(byte)).unwrap_or(0);
        }
        if b" \t".contains(&text[start]) {
            text[start] = b'\n';
        }
        let (breaks, line) =
            text[start..end].split_at(text[start..end].iter().take_while(|&&byte| is_newline(byte)).count());
        out.push_bytes(&[line, breaks].concat());
        end = start;
    }
    out
}

#[cfg(test)]
mod tests {
    use crate::testing::php;

    #[test]
    fn any_bytes_survive_each_encoding() {
        let code = "$bytes = implode(array_map('chr', range(0, 255)));
            for ($len = 1; $len <= 256; $len += 17) {
                $text = substr($bytes, -$len);
                echo (int) (convert_uudecode(convert_uuencode($text)) === $text
            && quoted_printable_decode(quoted_printable_encode($text)) === $text);
            }";
        assert_eq!(php(code), "1".repeat(16));
    }
}
