//! UTF-7, and the variant of it in which IMAP names mailboxes. Both put runs of UTF-16 in base 64.

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;

use super::transfer::{Bits, base64_digit};
use super::wide::{decode_utf16, encode_utf16};
use super::{BAD, Encoder};

fn shift_byte(is_imap: bool) -> u8 {
    if is_imap { b'&' } else { b'+' }
}

fn is_printable(code: u32) -> bool {
    matches!(code, 0x20..0x7f)
}

/// Whether the standard lets UTF-7 hold this byte. The decoder is more lenient.
pub(super) fn may_be_bare(byte: u8) -> bool {
    matches!(byte, b'\0' | b'\t' | b'\n' | b'\r' | b' '..=b'}') && byte != b'\\'
}

pub(super) fn decode(mut text: &[u8], is_imap: bool) -> Vec<u32> {
    let mut codes = Vec::with_capacity(text.len());
    while let Some(&byte) = text.split_off_first() {
        if byte != shift_byte(is_imap) {
            let is_bare = if is_imap { is_printable(byte.into()) } else { byte.is_ascii() };
            codes.push(if is_bare { byte.into() } else { BAD });
        } else if let Some(rest) = text.strip_prefix(b"-") {
            codes.push(byte.into());
            text = rest;
        } else {
            decode_run(&mut text, is_imap, &mut codes);
        }
    }
    codes
}

fn decode_run(text: &mut &[u8], is_imap: bool, codes: &mut Vec<u32>) {
    let digit = |&byte: &u8| match byte {
        b',' if is_imap => base64_digit(b'/'),
        b'/' if is_imap => None,
        _ => base64_digit(byte),
    };
    let mut bits = Bits::default();
    let mut units = Vec::new();
    while let Some(digit) = text.first().and_then(digit) {
        units.extend(bits.add(digit, 16));
        text.split_off_first();
    }
    let ends_in_half_a_pair = units.pop_if(|last| matches!(last, 0xd800..0xdc00)).is_some();
    let decoded = decode_utf16(units.into_iter());
    codes.extend(decoded.map(|code| if is_imap && is_printable(code) && code != '&'.into() { BAD } else { code }));
    let is_closed = text.first() == Some(&b'-');
    if ends_in_half_a_pair || !bits.is_padding() || (is_imap && !is_closed) {
        codes.push(BAD);
    }
    if is_closed || is_imap {
        text.split_off_first();
    }
}

pub(super) struct Writer {
    is_imap: bool,
    /// The UTF-16 of the run that is open.
    run: Vec<u8>,
}

/// After these, a run needs no hyphen to close it.
const CLOSERS: &[u8] = b" \t\r\n'(),.:?";

impl Writer {
    pub fn new(is_imap: bool) -> Self {
        Self { is_imap, run: Vec::new() }
    }

    fn is_written_bare(&self, byte: u8) -> bool {
        if self.is_imap {
            return is_printable(byte.into());
        }
        byte.is_ascii_alphanumeric() || b"\0/-".contains(&byte) || CLOSERS.contains(&byte)
    }

    fn close_run(&mut self, needs_hyphen: bool, out: &mut Vec<u8>) {
        if self.run.is_empty() {
            return;
        }
        let digits = STANDARD_NO_PAD.encode(std::mem::take(&mut self.run));
        out.push(shift_byte(self.is_imap));
        out.extend(digits.bytes().map(|digit| if self.is_imap && digit == b'/' { b',' } else { digit }));
        if needs_hyphen {
            out.push(b'-');
        }
    }
}

impl Encoder for Writer {
    fn put(&mut self, code: u32, out: &mut Vec<u8>) -> bool {
        let Some(byte) = u8::try_from(code).ok().filter(|&byte| self.is_written_bare(byte)) else {
            return encode_utf16(code, |unit| self.run.extend(unit.to_be_bytes()));
        };
        self.close_run(self.is_imap || !CLOSERS.contains(&byte), out);
        out.push(byte);
        if byte == shift_byte(self.is_imap) {
            out.push(b'-');
        }
        true
    }

    fn finish(&mut self, out: &mut Vec<u8>) {
        self.close_run(true, out);
    }
}
