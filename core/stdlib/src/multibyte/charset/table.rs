//! Sets that are a table of sequences: those of one byte, and the East Asian ones.
//!
//! `encoding_rs` has the web's version of each, which is mostly Microsoft's. A table is built from that on first use,
//! with the adjustments that make it the set that PHP means. Lookups are then one load in either direction.

use std::sync::OnceLock;

use encoding_rs::Encoding;

use super::{BAD, Encoder};

/// Takes a sequence and the web's character for it, and gives this set's.
type Adjust = fn(u16, Option<char>) -> Option<char>;

pub(crate) struct Table {
    source: &'static Encoding,
    /// The size of a sequence, by its first byte.
    pub width: fn(u8) -> usize,
    adjust: Adjust,
    /// Characters that are written as the sequence of a similar one.
    approximations: &'static [(char, char)],
    maps: OnceLock<Maps>,
}

/// A sequence is numbered by its bytes. One of three drops its first, and the top bits of the others.
struct Maps {
    codes: Vec<u16>,
    sequences: Vec<u16>,
}

/// In either map.
const NONE: u16 = u16::MAX;
/// The first byte of JIS X 0212 in EUC-JP.
const THIRD_PLANE: u8 = 0x8f;
const TOP_BITS: u16 = 0x8080;

pub(super) fn unchanged(_: u16, character: Option<char>) -> Option<char> {
    character
}

/// The web fills the bytes that Windows leaves unassigned with control characters.
pub(super) fn without_c1_controls(_: u16, character: Option<char>) -> Option<char> {
    character.filter(|character| !matches!(character, '\u{80}'..='\u{9f}'))
}

fn upper_half(characters: &str, byte: u16) -> Option<char> {
    characters.chars().nth(usize::from(byte) - 0x80)
}

const CP437_UPPER_HALF: &str = "ÇüéâäàåçêëèïîìÄÅÉæÆôöòûùÿÖÜ¢£¥₧ƒáíóúñÑªº¿⌐¬½¼¡«»░▒▓│┤╡╢╖╕╣║╗╝╜╛┐\
     └┴┬├─┼╞╟╚╔╩╦╠═╬╧╨╤╥╙╘╒╓╫╪┘┌█▄▌▐▀αßΓπΣσµτΦΘΩδ∞φε∩≡±≥≤⌠⌡÷≈°∙·√ⁿ²■\u{a0}";
const CP850_UPPER_HALF: &str = "ÇüéâäàåçêëèïîìÄÅÉæÆôöòûùÿÖÜø£Ø×ƒáíóúñÑªº¿®¬½¼¡«»░▒▓│┤ÁÂÀ©╣║╗╝¢¥┐\
     └┴┬├─┼ãÃ╚╔╩╦╠═╬¤ðÐÊËÈıÍÎÏ┘┌█▄¦Ì▀ÓßÔÒõÕµþÞÚÛÙýÝ¯´\u{ad}±‗¾¶§÷¸°¨·¹³²■\u{a0}";

pub(super) static CP437: Table =
    Table::single_byte(&encoding_rs::IBM866_INIT, |byte, _| upper_half(CP437_UPPER_HALF, byte));
pub(super) static CP850: Table =
    Table::single_byte(&encoding_rs::IBM866_INIT, |byte, _| upper_half(CP850_UPPER_HALF, byte));
pub(super) static ISO_8859_9: Table = Table::single_byte(&encoding_rs::WINDOWS_1254_INIT, |byte, character| {
    if byte < 0xa0 { char::from_u32(byte.into()) } else { character }
});
pub(super) static KOI8_U: Table = Table::single_byte(&encoding_rs::KOI8_U_INIT, |byte, character| match byte {
    0xae => Some('╝'),
    0xbe => Some('╬'),
    _ => character,
});

/// Where Microsoft and the Japanese standard read the same sequence differently, in that order.
const MICROSOFT_AND_JIS: [(char, char); 6] =
    [('～', '〜'), ('∥', '‖'), ('－', '−'), ('￠', '¢'), ('￡', '£'), ('￢', '¬')];
const JAPANESE_APPROXIMATIONS: &[(char, char)] = &[('¥', '￥'), ('‾', '￣'), ('¯', '￣')];

fn as_in_jis(character: Option<char>) -> Option<char> {
    MICROSOFT_AND_JIS.iter().find(|pair| Some(pair.0) == character).map(|pair| pair.1).or(character)
}

fn shift_jis_width(first: u8) -> usize {
    1 + usize::from(matches!(first, 0x81..=0x9f | 0xe0..=0xfc))
}

fn euc_jp_width(first: u8) -> usize {
    match first {
        THIRD_PLANE => 3,
        0x8e => 2,
        _ => euc_width(first),
    }
}

fn euc_width(first: u8) -> usize {
    1 + usize::from(matches!(first, 0xa1..=0xfe))
}

fn double_byte_width(first: u8) -> usize {
    1 + usize::from(matches!(first, 0x81..=0xfe))
}

fn only_in_euc(sequence: u16, character: Option<char>) -> Option<char> {
    character.filter(|_| sequence.to_be_bytes().iter().all(|&byte| byte >= 0xa1))
}

pub(super) static SHIFT_JIS: Table =
    Table::japanese(&encoding_rs::SHIFT_JIS_INIT, shift_jis_width, JAPANESE_APPROXIMATIONS, |sequence, character| {
        as_in_jis(character).filter(|_| !matches!(sequence, 0x80 | 0x8700..0x8800 | 0xed00..))
    });
pub(super) static CP932: Table = Table::japanese(
    &encoding_rs::SHIFT_JIS_INIT,
    shift_jis_width,
    &[('¥', '\\'), ('‾', '~'), ('¯', '￣')],
    without_c1_controls,
);
pub(in crate::multibyte) static EUC_JP: Table =
    Table::japanese(&encoding_rs::EUC_JP_INIT, euc_jp_width, JAPANESE_APPROXIMATIONS, |sequence, character| {
        let is_third_plane = sequence & TOP_BITS == 0;
        match sequence {
            0xad00..0xae00 | 0xf900.. => None,
            _ if is_third_plane => character,
            _ => as_in_jis(character),
        }
    });
pub(super) static EUC_JP_WINDOWS: Table =
    Table::japanese(&encoding_rs::EUC_JP_INIT, euc_jp_width, JAPANESE_APPROXIMATIONS, unchanged);
pub(super) static CP51932: Table = Table::japanese(
    &encoding_rs::EUC_JP_INIT,
    |first| if first == THIRD_PLANE { 1 } else { euc_jp_width(first) },
    JAPANESE_APPROXIMATIONS,
    unchanged,
);
pub(in crate::multibyte) static EUC_CN: Table =
    Table::new(&encoding_rs::GBK_INIT, euc_width, |sequence, character| match sequence {
        0xa1a4 => Some('・'),
        0xa1aa => Some('―'),
        // GBK added these.
        0xa2a1..=0xa2aa | 0xa2e3 | 0xa6d9..=0xa6ff | 0xa8bb..=0xa8c0 => None,
        _ => only_in_euc(sequence, character).filter(|character| !matches!(character, '\u{e000}'..='\u{f8ff}')),
    });
pub(super) static CP936: Table = Table::new(&encoding_rs::GBK_INIT, double_byte_width, unchanged);
pub(super) static GB18030: Table = Table::new(&encoding_rs::GB18030_INIT, double_byte_width, |sequence, character| {
    character.filter(|_| sequence != 0x80)
});
pub(in crate::multibyte) static BIG5: Table =
    Table::new(&encoding_rs::BIG5_INIT, euc_width, |sequence, character| character.filter(|_| sequence < 0xfa00));
pub(super) static BIG5_HKSCS: Table = Table::new(&encoding_rs::BIG5_INIT, double_byte_width, unchanged);
pub(in crate::multibyte) static EUC_KR: Table = Table::new(&encoding_rs::EUC_KR_INIT, euc_width, only_in_euc);
pub(super) static UHC: Table = Table::new(&encoding_rs::EUC_KR_INIT, double_byte_width, unchanged);

impl Table {
    const fn new(source: &'static Encoding, width: fn(u8) -> usize, adjust: Adjust) -> Self {
        Self::japanese(source, width, &[], adjust)
    }

    const fn japanese(
        source: &'static Encoding,
        width: fn(u8) -> usize,
        approximations: &'static [(char, char)],
        adjust: Adjust,
    ) -> Self {
        Self { source, width, adjust, approximations, maps: OnceLock::new() }
    }

    pub(super) const fn single_byte(source: &'static Encoding, adjust: Adjust) -> Self {
        Self::new(source, |_| 1, adjust)
    }

    pub fn is_single_byte(&self) -> bool {
        self.source.is_single_byte()
    }

    /// These are too many for the table, and come from the source each time.
    pub(super) fn has_four_byte_characters(&self) -> bool {
        self.source == encoding_rs::GB18030
    }

    fn in_source(&self, bytes: &[u8]) -> Option<char> {
        let mut units = [0; 4];
        let mut decoder = self.source.new_decoder_without_bom_handling();
        let (outcome, _, len) = decoder.decode_to_utf16_without_replacement(bytes, &mut units, true);
        let mut characters = char::decode_utf16(units[..len].iter().copied());
        let first = characters.next()?.ok()?;
        (outcome == encoding_rs::DecoderResult::InputEmpty && characters.next().is_none()).then_some(first)
    }

    /// The bytes of a sequence, and how many they are.
    #[inline]
    fn bytes_of(sequence: u16) -> ([u8; 3], usize) {
        match sequence.to_be_bytes() {
            [0, only] => ([only, 0, 0], 1),
            [first @ 0x80..=0xff, second] => ([first, second, 0], 2),
            [second, third] => ([THIRD_PLANE, second | 0x80, third | 0x80], 3),
        }
    }

    fn build(&self) -> Maps {
        let count = if self.is_single_byte() { 0x100 } else { NONE };
        let mut maps = Maps { codes: (0..0x80).collect(), sequences: (0..0x80).collect() };
        maps.codes.resize(usize::from(count) + 1, NONE);
        for sequence in 0x80..count {
            let (bytes, len) = Self::bytes_of(sequence);
            if (self.width)(bytes[0]) != len || (len == 3 && sequence & TOP_BITS != 0) {
                continue;
            }
            let Some(character) = (self.adjust)(sequence, self.in_source(&bytes[..len])) else { continue };
            let Ok(code) = u16::try_from(u32::from(character)) else { continue };
            maps.codes[usize::from(sequence)] = code;
            let is_preferred = || *self.source.encode(character.encode_utf8(&mut [0; 4])).0 == bytes[..len];
            if maps.sequence(code.into()).is_none() || is_preferred() {
                maps.set_sequence(character, sequence);
            }
        }
        if !self.approximations.is_empty() {
            let swapped = MICROSOFT_AND_JIS.map(|(microsoft, jis)| (jis, microsoft));
            for &(missing, similar) in self.approximations.iter().chain(&MICROSOFT_AND_JIS).chain(&swapped) {
                if let (None, Some(sequence)) = (maps.sequence(missing.into()), maps.sequence(similar.into())) {
                    maps.set_sequence(missing, sequence);
                }
            }
        }
        maps
    }

    fn maps(&self) -> &Maps {
        self.maps.get_or_init(|| self.build())
    }

    pub(super) fn code(&self, sequence: u16) -> u32 {
        self.maps().code(sequence)
    }

    pub fn sequence(&self, code: u32) -> Option<u16> {
        self.maps().sequence(code)
    }

    /// A sequence that is not valid still takes as many bytes as its first one promises.
    pub(super) fn decode(&self, mut text: &[u8]) -> Vec<u32> {
        let maps = self.maps();
        if self.is_single_byte() {
            return text.iter().map(|&byte| maps.code(byte.into())).collect();
        }
        let mut codes = Vec::with_capacity(text.len());
        while let Some(&first) = text.first() {
            let width = match text {
                [0..=0x7f, ..] => 1,
                [0x81..=0xfe, b'0'..=b'9', ..] if self.has_four_byte_characters() => 4,
                _ => (self.width)(first),
            };
            let (bytes, rest) = text.split_at(width.min(text.len()));
            codes.push(match *bytes {
                _ if bytes.len() < width => BAD,
                [only] => maps.code(only.into()),
                [first, second] => maps.code(u16::from_be_bytes([first, second])),
                [_, second @ 0xa1..=0xff, third @ 0xa1..=0xff] => {
                    maps.code(u16::from_be_bytes([second, third]) & !TOP_BITS)
                }
                _ => self.in_source(bytes).map_or(BAD, u32::from),
            });
            text = rest;
        }
        codes
    }

    pub(super) fn writer(&self) -> Writer<'_> {
        Writer { table: self, maps: self.maps() }
    }
}

impl Maps {
    #[inline]
    fn code(&self, sequence: u16) -> u32 {
        match self.codes[usize::from(sequence)] {
            NONE => BAD,
            code => code.into(),
        }
    }

    #[inline]
    fn sequence(&self, code: u32) -> Option<u16> {
        self.sequences.get(code as usize).copied().filter(|&sequence| sequence != NONE)
    }

    fn set_sequence(&mut self, character: char, sequence: u16) {
        let index = character as usize;
        self.sequences.resize(self.sequences.len().max(index + 1), NONE);
        self.sequences[index] = sequence;
    }
}

pub(super) struct Writer<'a> {
    table: &'a Table,
    maps: &'a Maps,
}

impl Encoder for Writer<'_> {
    #[inline]
    fn put(&mut self, code: u32, out: &mut Vec<u8>) -> bool {
        match self.maps.sequence(code) {
            Some(byte @ ..0x100) => out.push(byte as u8),
            Some(sequence) => {
                let (bytes, len) = Table::bytes_of(sequence);
                out.extend_from_slice(&bytes[..len]);
            }
            None => {
                let character = char::from_u32(code).filter(|_| self.table.has_four_byte_characters());
                let Some(character) = character else { return false };
                let mut buffer = [0; 4];
                let (bytes, _, false) = self.table.source.encode(character.encode_utf8(&mut buffer)) else {
                    return false;
                };
                out.extend_from_slice(&bytes);
            }
        }
        true
    }
}
