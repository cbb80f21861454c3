//! The character sets that `mb_`, `iconv` and the HTML functions convert between.

use std::borrow::Cow;

use encoding_rs::Encoding;
use jitlab_vm::Str;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Form {
    Utf8,
    Ascii,
    /// Each byte is the character of its number.
    Latin1,
    Wide {
        unit: usize,
        is_big_endian: bool,
    },
    Table(&'static Encoding),
}

pub(crate) struct Charset {
    /// PHP's name, then the others.
    pub names: &'static str,
    pub form: Form,
}

const fn wide(names: &'static str, unit: usize, is_big_endian: bool) -> Charset {
    Charset { names, form: Form::Wide { unit, is_big_endian } }
}

const fn table(names: &'static str, encoding: &'static Encoding) -> Charset {
    Charset { names, form: Form::Table(encoding) }
}

pub(crate) static UTF8: &Charset = &ALL[0];
pub(super) static LATIN1: &Charset = &ALL[1];
pub(crate) static ALL: [Charset; 26] = [
    Charset { names: "UTF-8 utf8", form: Form::Utf8 },
    Charset { names: "ISO-8859-1 ISO8859-1 latin1", form: Form::Latin1 },
    Charset { names: "ASCII US-ASCII", form: Form::Ascii },
    Charset { names: "8bit binary", form: Form::Latin1 },
    wide("UTF-16 utf16 UCS-2", 2, true),
    wide("UTF-16BE UCS-2BE", 2, true),
    wide("UTF-16LE UCS-2LE", 2, false),
    wide("UTF-32 utf32 UCS-4", 4, true),
    wide("UTF-32BE UCS-4BE", 4, true),
    wide("UTF-32LE UCS-4LE", 4, false),
    table("ISO-8859-2 ISO8859-2 latin2", &encoding_rs::ISO_8859_2_INIT),
    table("ISO-8859-5 ISO8859-5", &encoding_rs::ISO_8859_5_INIT),
    table("ISO-8859-7 ISO8859-7", &encoding_rs::ISO_8859_7_INIT),
    table("ISO-8859-15 ISO8859-15", &encoding_rs::ISO_8859_15_INIT),
    table("Windows-1250 cp1250", &encoding_rs::WINDOWS_1250_INIT),
    table("Windows-1251 cp1251 win-1251", &encoding_rs::WINDOWS_1251_INIT),
    table("Windows-1252 cp1252 1252", &encoding_rs::WINDOWS_1252_INIT),
    table("CP866 866 ibm866", &encoding_rs::IBM866_INIT),
    table("KOI8-R koi8r koi8-ru", &encoding_rs::KOI8_R_INIT),
    table("MacRoman macintosh", &encoding_rs::MACINTOSH_INIT),
    table("SJIS Shift_JIS SJIS-win CP932 932", &encoding_rs::SHIFT_JIS_INIT),
    table("EUC-JP eucjp eucJP-win", &encoding_rs::EUC_JP_INIT),
    table("EUC-KR", &encoding_rs::EUC_KR_INIT),
    table("BIG-5 big5 950 BIG5-HKSCS", &encoding_rs::BIG5_INIT),
    table("CP936 GBK GB2312 936", &encoding_rs::GBK_INIT),
    table("GB18030", &encoding_rs::GB18030_INIT),
];

impl Charset {
    pub fn named(name: &[u8]) -> Option<&'static Self> {
        if name == b"UTF-8" {
            return Some(UTF8);
        }
        ALL.iter().find(|charset| charset.names.split(' ').any(|known| known.as_bytes().eq_ignore_ascii_case(name)))
    }

    pub fn name(&self) -> &'static str {
        self.names.split(' ').next().unwrap_or_default()
    }

    /// Whether each byte of the text is a character.
    pub fn is_bytewise(&self, text: &[u8]) -> bool {
        match self.form {
            Form::Wide { .. } => false,
            Form::Ascii | Form::Latin1 => true,
            _ => text.is_ascii(),
        }
    }

    /// The text, with `substitute` for each sequence that is not valid.
    pub fn decode<'a>(&self, text: &'a [u8], substitute: &str) -> Cow<'a, str> {
        let mut out = String::new();
        let mut add = |character: Option<char>| match character {
            Some(character) => out.push(character),
            None => out.push_str(substitute),
        };
        match self.form {
            Form::Utf8 if let Ok(text) = str::from_utf8(text) => return text.into(),
            Form::Utf8 => {
                for chunk in text.utf8_chunks() {
                    chunk.valid().chars().map(Some).chain(chunk.invalid().first().map(|_| None)).for_each(&mut add);
                }
            }
            Form::Ascii => text.iter().for_each(|&byte| add(byte.is_ascii().then_some(byte.into()))),
            Form::Latin1 => text.iter().for_each(|&byte| add(Some(byte.into()))),
            Form::Wide { unit, is_big_endian } => {
                let (text, is_big_endian) = self.after_byte_order_mark(text, unit).unwrap_or((text, is_big_endian));
                let number = |bytes: &[u8]| {
                    let append = |number: u32, &byte: &u8| number << 8 | u32::from(byte);
                    if is_big_endian { bytes.iter().fold(0, append) } else { bytes.iter().rfold(0, append) }
                };
                let units = text.chunks_exact(unit).map(number);
                if unit == 2 {
                    char::decode_utf16(units.map(|unit| unit as u16)).map(Result::ok).for_each(&mut add);
                } else {
                    units.map(char::from_u32).for_each(&mut add);
                }
                if !text.len().is_multiple_of(unit) {
                    add(None);
                }
            }
            Form::Table(encoding) => {
                return encoding.decode_without_bom_handling(text).0.replace('\u{fffd}', substitute).into();
            }
        }
        out.into()
    }

    /// Only the sets whose names give no byte order look for a mark.
    fn after_byte_order_mark<'a>(&self, text: &'a [u8], unit: usize) -> Option<(&'a [u8], bool)> {
        match text.split_at_checked(unit).filter(|_| !self.name().ends_with('E'))? {
            (b"\xfe\xff" | b"\0\0\xfe\xff", rest) => Some((rest, true)),
            (b"\xff\xfe" | b"\xff\xfe\0\0", rest) => Some((rest, false)),
            _ => None,
        }
    }

    pub fn is_valid(&self, text: &[u8]) -> bool {
        self.decode(text, "").len() == self.decode(text, "?").len()
    }

    /// Tells whether this set has the character.
    pub fn push(&self, out: &mut Str, character: char) -> bool {
        let mut buffer = [0; 4];
        match self.form {
            Form::Utf8 => out.push_bytes(character.encode_utf8(&mut buffer).as_bytes()),
            Form::Ascii if !character.is_ascii() => return false,
            Form::Ascii | Form::Latin1 => return u8::try_from(character).map(|byte| out.push(byte)).is_ok(),
            Form::Wide { unit: 2, is_big_endian } => {
                for unit in character.encode_utf16(&mut [0; 2]) {
                    out.push_bytes(&if is_big_endian { unit.to_be_bytes() } else { unit.to_le_bytes() });
                }
            }
            Form::Wide { is_big_endian: true, .. } => out.push_bytes(&u32::from(character).to_be_bytes()),
            Form::Wide { .. } => out.push_bytes(&u32::from(character).to_le_bytes()),
            Form::Table(encoding) => match encoding.encode(character.encode_utf8(&mut buffer)) {
                (bytes, _, false) => out.push_bytes(&bytes),
                _ => return false,
            },
        }
        true
    }

    pub fn encode(&self, text: &str, substitute: &str) -> Str {
        if self.form == Form::Utf8 {
            return text.into();
        }
        let mut out = Str::with_capacity(text.len());
        for character in text.chars() {
            if !self.push(&mut out, character) {
                substitute
                    .chars()
                    .for_each(|substitute| _ = self.push(&mut out, substitute) || self.push(&mut out, '?'));
            }
        }
        out.shrunk()
    }
}

/// The first character of UTF-8 and its length. A bad sequence runs up to a byte that could start a good one.
pub(crate) fn next_utf8(text: &[u8]) -> (Option<char>, usize) {
    let promised = match text[0] {
        0xc2..=0xdf => 2,
        0xe0..=0xef => 3,
        0xf0..=0xf4 => 4,
        _ => 1,
    };
    let len = 1 + text[1..].iter().take(promised - 1).take_while(|byte| !matches!(byte, ..0x7f | 0xc2..=0xf4)).count();
    (str::from_utf8(&text[..len]).ok().and_then(|valid| valid.chars().next()), len)
}

/// The text with `substitute` for each bad sequence, as [`next_utf8`] cuts them.
pub(crate) fn repair_utf8(mut text: &[u8], substitute: Option<char>) -> String {
    let mut repaired = String::with_capacity(text.len());
    while !text.is_empty() {
        let (character, len) = next_utf8(text);
        repaired.extend(character.or(substitute));
        text = &text[len..];
    }
    repaired
}
