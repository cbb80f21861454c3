//! Backslashes, percent signs, hexadecimal and base 64.

use std::fmt::Write;

use base64::Engine;
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};
use jitlab_vm::builtin::{Library, OrFalse};
use jitlab_vm::{Result, Str, Vm, builtin, builtins};
use nix::unistd::{SysconfVar, sysconf};

use super::bytes::{ByteSet, escape_bytes, map_bytes};
use crate::hash::hex;
use crate::running::{value_error, warn};

pub(super) static LIBRARY: Library = Library {
    functions: builtins![
        addslashes,
        stripslashes,
        addcslashes,
        stripcslashes,
        quotemeta,
        escapeshellarg,
        escapeshellcmd,
        urlencode,
        rawurlencode,
        urldecode,
        rawurldecode,
        bin2hex,
        hex2bin,
        base64_encode,
        base64_decode,
    ],
    ..Library::EMPTY
};

/// The letters that stand for the bytes 7 to 13 in C.
const CONTROL_LETTERS: &[u8] = b"abtnvfr";

/// Rewrites what follows each `marker`. `read` writes what it means, and says how many bytes it took.
pub(crate) fn unescape(text: &Str, marker: u8, read: impl Fn(&[u8], &mut Str) -> Option<usize>) -> Str {
    let (mut out, mut rest) = (None, &text[..]);
    while let Some(at) = memchr::memchr(marker, rest) {
        let out = out.get_or_insert_with(|| Str::with_capacity(text.len()));
        out.push_bytes(&rest[..at]);
        rest = &rest[at + 1..];
        match read(rest, out) {
            Some(taken) => rest = &rest[taken..],
            None => out.push(marker),
        }
    }
    let Some(mut out) = out else { return text.clone() };
    out.push_bytes(rest);
    out.shrunk()
}

/// The value and the length of the run of at most `most` digits that `text` starts with.
pub(crate) fn leading_digits(text: &[u8], radix: u32, most: usize) -> (u32, usize) {
    let digits = text.iter().take(most).map_while(|&byte| char::from(byte).to_digit(radix));
    digits.fold((0, 0), |(value, len), digit| (value.saturating_mul(radix).saturating_add(digit), len + 1))
}

pub(crate) fn hex_byte(text: &[u8]) -> Option<u8> {
    const DIGITS: [u8; 256] = {
        let (mut digits, mut byte) = ([u8::MAX; 256], 0);
        while byte < digits.len() {
            if let Some(digit) = (byte as u8 as char).to_digit(16) {
                digits[byte] = digit as u8;
            }
            byte += 1;
        }
        digits
    };
    let [high, low] = text.first_chunk()?.map(|byte| DIGITS[usize::from(byte)]);
    (high | low < 16).then_some(high << 4 | low)
}

#[builtin(pure)]
pub(super) fn addslashes(string: &Str) -> Str {
    let special = |byte| (byte == 0) | (byte == b'\'') | (byte == b'"') | (byte == b'\\');
    escape_bytes(string, special, |byte, out| out.push_bytes(&[b'\\', if byte == 0 { b'0' } else { byte }]))
}

#[builtin(pure)]
fn stripslashes(string: &Str) -> Str {
    unescape(string, b'\\', |rest, out| {
        Some(rest.first().map_or(0, |&byte| {
            out.push(if byte == b'0' { 0 } else { byte });
            1
        }))
    })
}

#[builtin]
fn addcslashes(vm: &mut Vm, string: &Str, characters: &Str) -> Result<Str> {
    let special = ByteSet::with_ranges(vm, characters)?;
    let escape = |byte, out: &mut Str| match byte {
        b' '..=b'~' => out.push_bytes(&[b'\\', byte]),
        7..=13 => out.push_bytes(&[b'\\', CONTROL_LETTERS[usize::from(byte) - 7]]),
        _ => write!(out, "\\{byte:03o}").expect("a string takes any text"),
    };
    Ok(escape_bytes(string, |byte| special.contains(byte), escape))
}

#[builtin]
fn stripcslashes(string: &Str) -> Str {
    unescape(string, b'\\', |rest, out| {
        let (value, taken) = match *rest {
            [] => return None,
            [b'x', digit, ..] if digit.is_ascii_hexdigit() => {
                let (value, len) = leading_digits(&rest[1..], 16, 2);
                (value, len + 1)
            }
            [b'0'..=b'7', ..] => leading_digits(rest, 8, 3),
            [byte, ..] => (memchr::memchr(byte, CONTROL_LETTERS).map_or(byte.into(), |index| index as u32 + 7), 1),
        };
        out.push(value as u8);
        Some(taken)
    })
}

#[builtin]
fn quotemeta(string: &Str) -> Str {
    escape_bytes(string, |byte| b".\\+*?[^$()]".contains(&byte), |byte, out| out.push_bytes(&[b'\\', byte]))
}

/// Bytes that are not UTF-8 are dropped.
fn shell_text(vm: &mut Vm, subject: &str, text: &Str) -> Result<String> {
    if text.contains(&0) {
        return Err(value_error(vm, 1, "must not contain any null bytes"));
    }
    let longest = sysconf(SysconfVar::ARG_MAX).ok().flatten().unwrap_or(i64::MAX);
    // Two quotes and a null byte must fit too.
    if text.len() as i64 + 3 > longest {
        return Err(vm.throw_new("ValueError", format!("{subject} exceeds the allowed length of {longest} bytes")));
    }
    Ok(crate::multibyte::charset::repair_utf8(text, None))
}

#[builtin]
fn escapeshellarg(vm: &mut Vm, arg: &Str) -> Result<Str> {
    Ok(format!("'{}'", shell_text(vm, "Argument", arg)?.replace('\'', r"'\''")).into())
}

#[builtin]
fn escapeshellcmd(vm: &mut Vm, command: &Str) -> Result<Str> {
    let (text, mut out, mut open_quote) = (shell_text(vm, "Command", command)?, String::new(), None);
    for (at, character) in text.char_indices() {
        match character {
            '"' | '\'' if open_quote == Some(character) => open_quote = None,
            '"' | '\'' if open_quote.is_none() && text[at + 1..].contains(character) => open_quote = Some(character),
            _ if "\"'#&;`|*?~<>^()[]{}$\\\n".contains(character) => out.push('\\'),
            _ => {}
        }
        out.push(character);
    }
    Ok(out.into())
}

pub(super) fn push_percent_escape(byte: u8, out: &mut Str) {
    let digit = |value: u8| b"0123456789ABCDEF"[usize::from(value)];
    out.push_bytes(&[b'%', digit(byte >> 4), digit(byte & 15)]);
}

#[builtin(pure)]
pub(super) fn urlencode(string: &Str) -> Str {
    let special = |byte: u8| !byte.is_ascii_alphanumeric() && !matches!(byte, b'-' | b'.' | b'_');
    escape_bytes(
        string,
        special,
        |byte, out| if byte == b' ' { out.push(b'+') } else { push_percent_escape(byte, out) },
    )
}

#[builtin(pure)]
pub(crate) fn rawurlencode(string: &Str) -> Str {
    let special = |byte: u8| !byte.is_ascii_alphanumeric() && !matches!(byte, b'-' | b'.' | b'_' | b'~');
    escape_bytes(string, special, push_percent_escape)
}

#[builtin(pure)]
pub(crate) fn urldecode(string: &Str) -> Str {
    rawurldecode(&map_bytes(string, |byte| if byte == b'+' { b' ' } else { byte }))
}

#[builtin(pure)]
pub(crate) fn rawurldecode(string: &Str) -> Str {
    unescape(string, b'%', |rest, out| {
        out.push(hex_byte(rest)?);
        Some(2)
    })
}

#[builtin(pure)]
fn bin2hex(string: &Str) -> Str {
    hex(string)
}

#[builtin(pure)]
fn hex2bin(vm: &mut Vm, string: &Str) -> Result<OrFalse<Str>> {
    let mut bytes = vec![0; string.len().div_ceil(2)];
    let decoded =
        bytes.iter_mut().zip(string.chunks(2)).try_for_each(|(byte, digits)| hex_byte(digits).map(|it| *byte = it));
    let bytes = decoded.and(Some(bytes));
    match bytes {
        Some(_) => {}
        None if string.len() % 2 == 1 => warn(vm, "Hexadecimal input string must have an even length")?,
        None => warn(vm, "Input string must be hexadecimal string")?,
    }
    Ok(OrFalse(bytes.map(Str::from)))
}

const BASE64: GeneralPurpose = GeneralPurpose::new(
    &base64::alphabet::STANDARD,
    GeneralPurposeConfig::new()
        .with_decode_allow_trailing_bits(true)
        .with_decode_padding_mode(DecodePaddingMode::Indifferent),
);

#[builtin(pure)]
fn base64_encode(string: &Str) -> Str {
    BASE64.encode(string).into()
}

#[builtin(pure)]
pub(crate) fn base64_decode(string: &Str, #[default(false)] strict: bool) -> OrFalse<Str> {
    // Most input has nothing to skip.
    if let Some(bytes) = string.len().is_multiple_of(4).then(|| BASE64.decode(&string[..]).ok()).flatten() {
        return OrFalse(Some(bytes.into()));
    }
    let mut digits = string.to_vec();
    if strict {
        digits.retain(|byte| !b" \t\r\n".contains(byte));
        if digits.ends_with(b"=") && !digits.len().is_multiple_of(4) {
            return OrFalse(None);
        }
    } else {
        digits.retain(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'/'));
        digits.truncate(digits.len() - usize::from(digits.len() % 4 == 1));
    }
    OrFalse(BASE64.decode(digits).ok().map(Str::from))
}

#[cfg(test)]
mod tests {
    use crate::testing::json_of;

    #[test]
    fn encodings() {
        assert_eq!(
            json_of(
                r#"urlencode("a b~"), urldecode("%41+%4"), base64_decode("YQ=", true), base64_decode("Y Q"), stripcslashes('\x41\101')"#
            ),
            r#"["a+b%7E","A %4",false,"a","AA"]"#
        );
    }
}
