//! The character sets that `mb_`, `iconv` and the HTML functions convert between.
//!
//! Text is decoded to *codes*, which are numbers and not Rust's characters: UCS-2 and UCS-4 can hold surrogates, and
//! [`BAD`] marks each sequence that is not valid.

mod catalog;
mod iso2022;
pub(super) mod table;
pub(super) mod transfer;
mod utf7;
pub(super) mod utf8;
mod wide;

use self::catalog::BYTES;
pub(crate) use self::catalog::UTF8;
pub(super) use self::catalog::{ASCII, IN_MBSTRING, LATIN1};
use self::table::Table;
use self::transfer::Transfer;
pub(crate) use self::utf8::{next_utf8, repair_utf8};
pub(super) use self::wide::Wide;

pub(crate) const BAD: u32 = u32::MAX;

#[derive(Clone, Copy)]
pub(crate) enum Form {
    Utf8,
    Ascii,
    /// Each byte is the character of its number.
    Latin1,
    Wide(Wide),
    Table(&'static Table),
    Utf7 {
        is_imap: bool,
    },
    /// The extended form also has half-width kana and JIS X 0212.
    Iso2022Jp {
        is_extended: bool,
    },
    Transfer(Transfer),
}

pub(crate) struct Charset {
    pub name: &'static str,
    /// Empty if it has none.
    pub mime_name: &'static str,
    /// With spaces between.
    pub aliases: &'static str,
    pub form: Form,
}

impl PartialEq for Charset {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

trait Encoder {
    /// Tells whether the set has the character. If not, it writes nothing.
    fn put(&mut self, code: u32, out: &mut Vec<u8>) -> bool;

    /// Returns to the state in which a text starts.
    fn finish(&mut self, _out: &mut Vec<u8>) {}
}

/// The encoder of a set that has the codes below this one, each as a byte.
struct BytesBelow(u32);

impl Encoder for BytesBelow {
    #[inline]
    fn put(&mut self, code: u32, out: &mut Vec<u8>) -> bool {
        if code < self.0 {
            out.push(code as u8);
        }
        code < self.0
    }
}

fn run_encoder(mut encoder: impl Encoder, codes: &[u32], replace: &mut dyn FnMut(u32) -> Vec<u32>) -> Vec<u8> {
    let mut out = Vec::with_capacity(codes.len() + codes.len() / 2);
    for &code in codes {
        if encoder.put(code, &mut out) {
            continue;
        }
        for replacement in replace(code) {
            if !encoder.put(replacement, &mut out) {
                encoder.put('?'.into(), &mut out);
            }
        }
    }
    encoder.finish(&mut out);
    out
}

pub(crate) fn codes_of(text: &str) -> Vec<u32> {
    text.chars().map(u32::from).collect()
}

impl Charset {
    /// The size of every character, if they all have the same.
    pub fn fixed_width(&self) -> Option<usize> {
        match self.form {
            Form::Ascii | Form::Latin1 | Form::Transfer(Transfer::Uuencode) => Some(1),
            Form::Wide(wide) => wide.fixed_width(),
            Form::Table(table) if table.is_single_byte() => Some(1),
            _ => None,
        }
    }

    /// The size of a character by its first byte, for sets in which that tells it.
    pub fn width_by_first_byte(&self) -> Option<fn(u8) -> usize> {
        match self.form {
            Form::Utf8 => Some(utf8::promised_width),
            Form::Table(table) if !table.has_four_byte_characters() => Some(table.width),
            _ => None,
        }
    }

    pub fn is_utf8(&self) -> bool {
        matches!(self.form, Form::Utf8)
    }

    /// Whether ASCII text is the same in this set.
    pub fn extends_ascii(&self) -> bool {
        matches!(self.form, Form::Utf8 | Form::Ascii | Form::Latin1 | Form::Table(_))
    }

    /// The others are ways to carry bytes, which are never guessed.
    pub fn is_for_text(&self) -> bool {
        !matches!(self.form, Form::Transfer(_)) && !matches!(self.name, "7bit" | "8bit")
    }

    /// The sets in which to read and to write. A transfer encoding wraps bytes, whatever set the other side names.
    pub fn for_conversion_to<'a>(&'a self, target: &'a Self) -> (&'a Self, &'a Self) {
        use Transfer::{Base64, QuotedPrintable, Uuencode};
        match (self.form, target.form) {
            (_, Form::Transfer(Base64 | QuotedPrintable)) => (BYTES, target),
            (Form::Transfer(Base64 | QuotedPrintable | Uuencode), _) => (self, BYTES),
            _ => (self, target),
        }
    }

    pub fn has_shift_states(&self) -> bool {
        matches!(self.form, Form::Utf7 { .. } | Form::Iso2022Jp { .. })
    }

    pub fn decode(&self, text: &[u8]) -> Vec<u32> {
        match self.form {
            Form::Utf8 => utf8::decode(text),
            Form::Ascii => text.iter().map(|&byte| if byte.is_ascii() { byte.into() } else { BAD }).collect(),
            Form::Latin1 => text.iter().map(|&byte| byte.into()).collect(),
            Form::Wide(wide) => wide.decode(text),
            Form::Table(table) => table.decode(text),
            Form::Utf7 { is_imap } => utf7::decode(text, is_imap),
            Form::Iso2022Jp { .. } => iso2022::decode(text),
            Form::Transfer(transfer) => transfer.decode(text),
        }
    }

    /// `replace` gives what stands for [`BAD`], or for a character that the set lacks.
    pub fn encode(&self, codes: &[u32], mut replace: impl FnMut(u32) -> Vec<u32>) -> Vec<u8> {
        let replace = &mut replace;
        match self.form {
            Form::Utf8 => run_encoder(utf8::Writer, codes, replace),
            Form::Ascii => run_encoder(BytesBelow(0x80), codes, replace),
            Form::Latin1 => run_encoder(BytesBelow(0x100), codes, replace),
            Form::Wide(wide) => run_encoder(wide, codes, replace),
            Form::Table(table) => run_encoder(table.writer(), codes, replace),
            Form::Utf7 { is_imap } => run_encoder(utf7::Writer::new(is_imap), codes, replace),
            Form::Iso2022Jp { is_extended } => run_encoder(iso2022::Writer::new(is_extended), codes, replace),
            Form::Transfer(Transfer::HtmlEntities) => run_encoder(transfer::EntityWriter, codes, replace),
            Form::Transfer(transfer) => transfer.wrap(&run_encoder(BytesBelow(0x100), codes, replace)),
        }
    }

    /// Gives nothing if the set lacks one of the characters.
    pub fn encode_exactly(&self, codes: &[u32]) -> Option<Vec<u8>> {
        let mut is_exact = true;
        let bytes = self.encode(codes, |_| {
            is_exact = false;
            Vec::new()
        });
        is_exact.then_some(bytes)
    }

    pub fn is_valid(&self, text: &[u8]) -> bool {
        match self.form {
            Form::Utf8 => utf8::is_valid(text),
            Form::Ascii => text.is_ascii(),
            Form::Utf7 { is_imap: false } if !text.iter().all(|&byte| utf7::may_be_bare(byte)) => false,
            Form::Iso2022Jp { is_extended } => iso2022::is_valid(text, is_extended),
            _ => !self.decode(text).contains(&BAD),
        }
    }

    /// Whether converting the text to `target` is sure to give the same bytes.
    pub fn reads_alike(&self, text: &[u8], target: &Self) -> bool {
        if self.is_utf8() && target.is_utf8() {
            return utf8::is_valid(text);
        }
        self.extends_ascii() && target.extends_ascii() && text.is_ascii()
    }
}
