//! The transfer encodings and HTML entities, which mbstring treats as character sets.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::{BAD, Encoder};
use crate::html::entity::{Entity, HTML4, names, read_entity};
use crate::string::escapes::hex_byte;
use crate::string::mail::uudecode;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Transfer {
    Base64,
    QuotedPrintable,
    Uuencode,
    HtmlEntities,
}

const BASE64_LINE: usize = 76;
const QUOTED_LINE: usize = 72;

impl Transfer {
    /// What it is called in PHP's deprecation, and the functions to use instead.
    pub fn deprecation(self) -> (&'static str, &'static str) {
        match self {
            Self::Base64 => ("Base64", "base64_encode/base64_decode"),
            Self::QuotedPrintable => ("QPrint", "quoted_printable_encode/quoted_printable_decode"),
            Self::Uuencode => ("Uuencode", "convert_uuencode/convert_uudecode"),
            Self::HtmlEntities => {
                ("HTML entities", "htmlspecialchars, htmlentities, or mb_encode_numericentity/mb_decode_numericentity")
            }
        }
    }

    pub fn decode(self, text: &[u8]) -> Vec<u32> {
        match self {
            Self::Base64 => decode_base64(text),
            Self::QuotedPrintable => decode_quoted(text),
            Self::Uuencode => {
                let mut lines = text.split_inclusive(|&byte| byte == b'\n');
                lines.find(|line| line.starts_with(b"begin "));
                let body = lines.collect::<Vec<_>>().concat();
                uudecode(&body).unwrap_or_default().iter().map(|&byte| byte.into()).collect()
            }
            Self::HtmlEntities => decode_entities(text),
        }
    }

    /// Encodes bytes, in lines that mail can carry.
    pub(super) fn wrap(self, bytes: &[u8]) -> Vec<u8> {
        match self {
            Self::Base64 => {
                STANDARD.encode(bytes).as_bytes().chunks(BASE64_LINE).collect::<Vec<_>>().join(&b"\r\n"[..])
            }
            Self::QuotedPrintable => encode_quoted(bytes),
            Self::Uuencode => {
                let body = crate::string::mail::convert_uuencode(&bytes.into());
                [b"begin 0644 filename\n", body.strip_suffix(b"`\n").unwrap_or_default()].concat()
            }
            Self::HtmlEntities => bytes.to_vec(),
        }
    }
}

pub(crate) fn base64_digit(byte: u8) -> Option<u8> {
    match byte {
        b'A'..=b'Z' => Some(byte - b'A'),
        b'a'..=b'z' => Some(byte - b'a' + 26),
        b'0'..=b'9' => Some(byte - b'0' + 52),
        b'+' => Some(62),
        b'/' => Some(63),
        _ => None,
    }
}

/// The bits of base 64 digits that do not yet make a whole unit.
#[derive(Default)]
pub(super) struct Bits {
    value: u32,
    len: u32,
}

impl Bits {
    /// Gives a unit of `width` bits, if this digit completes one.
    pub fn add(&mut self, digit: u8, width: u32) -> Option<u16> {
        self.value = self.value << 6 | u32::from(digit);
        self.len += 6;
        self.len = self.len.checked_sub(width)?;
        let unit = self.value >> self.len;
        self.value &= (1 << self.len) - 1;
        Some(unit as u16)
    }

    pub fn is_padding(&self) -> bool {
        self.len < 6 && self.value == 0
    }
}

fn decode_base64(text: &[u8]) -> Vec<u32> {
    let mut bits = Bits::default();
    let digits = text.iter().filter(|byte| !b"\r\n \t=".contains(byte));
    digits.filter_map(|&byte| base64_digit(byte).map_or(Some(BAD), |digit| bits.add(digit, 8).map(u32::from))).collect()
}

fn decode_quoted(mut text: &[u8]) -> Vec<u32> {
    let mut codes = Vec::with_capacity(text.len());
    while let Some(&first) = text.first() {
        let (byte, len) = match text {
            [b'=', digits @ ..] if let Some(byte) = hex_byte(digits) => (Some(byte), 3),
            [b'=', b'\r', b'\n', ..] => (None, 3),
            [b'=', b'\r' | b'\n', ..] => (None, 2),
            _ => (Some(first), 1),
        };
        codes.extend(byte.map(u32::from));
        text = &text[len..];
    }
    codes
}

fn encode_quoted(bytes: &[u8]) -> Vec<u8> {
    let mut out = Vec::with_capacity(bytes.len());
    let mut line_start = 0;
    for &byte in bytes.iter().filter(|&&byte| byte != b'\r') {
        let ends_line = matches!(byte, b'\0' | b'\n');
        if !ends_line && out.len() - line_start >= QUOTED_LINE {
            out.extend(b"=\r\n");
            line_start = out.len();
        }
        match byte {
            b'\n' => out.extend(b"\r\n"),
            b'=' | 0x80.. => out.extend(format!("={byte:02X}").bytes()),
            _ => out.push(byte),
        }
        if ends_line {
            line_start = out.len();
        }
    }
    out
}

fn decode_entities(mut text: &[u8]) -> Vec<u32> {
    let mut codes = Vec::with_capacity(text.len());
    while let Some(&byte) = text.split_off_first() {
        let Some((entity, len)) = (byte == b'&').then(|| read_entity(text, HTML4)).flatten() else {
            codes.push(byte.into());
            continue;
        };
        match entity {
            Entity::Named(characters) => codes.extend(characters.chars().map(u32::from)),
            Entity::Numeric(code) => codes.push(code),
        }
        text = &text[len..];
    }
    codes
}

pub(super) struct EntityWriter;

impl Encoder for EntityWriter {
    fn put(&mut self, code: u32, out: &mut Vec<u8>) -> bool {
        let name = |character: char| names(HTML4).get(&*character.encode_utf8(&mut [0; 4]));
        match code {
            BAD => return false,
            ..0x80 => out.push(code as u8),
            _ if let Some(name) = char::from_u32(code).and_then(name) => out.extend(format!("&{name};").bytes()),
            _ => out.extend(format!("&#{code};").bytes()),
        }
        true
    }
}
