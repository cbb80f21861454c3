//! ISO-2022-JP, in which escape sequences switch between the sets that make up EUC-JP.

use super::table::EUC_JP;
use super::{BAD, Encoder};

#[derive(Clone, Copy, PartialEq)]
enum Set {
    Ascii,
    /// ASCII with a yen sign and an overline.
    Roman,
    Kana,
    Kanji,
    RareKanji,
}

/// The first for each set is the one that is written.
const SWITCHES: [(&[u8], Set); 11] = [
    (b"\x1b(B", Set::Ascii),
    (b"\x1b(J", Set::Roman),
    (b"\x1b(I", Set::Kana),
    (b"\x1b$B", Set::Kanji),
    (b"\x1b$(D", Set::RareKanji),
    (b"\x1b(H", Set::Ascii),
    (b"\x1b$@", Set::Kanji),
    (b"\x1b$(B", Set::Kanji),
    (b"\x1b$(@", Set::Kanji),
    (b"\x0e", Set::Kana),
    (b"\x0f", Set::Ascii),
];
const ESCAPE: u8 = 0x1b;
/// What EUC-JP puts before a half-width kana.
const KANA_PLANE: u8 = 0x8e;

/// `switched` is told of each set that the text switches to.
fn read(mut text: &[u8], mut switched: impl FnMut(Set)) -> Vec<u32> {
    let mut codes = Vec::with_capacity(text.len());
    let mut set = Set::Ascii;
    let kana = |byte: u8| EUC_JP.code(u16::from_be_bytes([KANA_PLANE, byte | 0x80]));
    while let Some(&first) = text.first() {
        if first <= ESCAPE
            && let Some(&(switch, next)) = SWITCHES.iter().find(|(switch, _)| text.starts_with(switch))
        {
            set = next;
            switched(set);
            text = &text[switch.len()..];
            continue;
        }
        let (code, len) = match (set, text) {
            (_, [ESCAPE, _] | [ESCAPE, b'$', b'(']) => (BAD, text.len()),
            (_, [ESCAPE, ..]) => (BAD, 1),
            (Set::Roman, [b'\\', ..]) => ('¥'.into(), 1),
            (Set::Roman, [b'~', ..]) => ('‾'.into(), 1),
            (Set::Kana, [0x21..=0x5f, ..]) | (_, [0xa1..=0xdf, ..]) => (kana(first), 1),
            (Set::Kanji, &[0x21..=0x7e, second @ 0x21..=0x7e, ..]) => {
                (EUC_JP.code(u16::from_be_bytes([first | 0x80, second | 0x80])), 2)
            }
            (Set::RareKanji, &[0x21..=0x7e, second @ 0x21..=0x7e, ..]) => {
                (EUC_JP.code(u16::from_be_bytes([first, second])), 2)
            }
            (Set::Kanji | Set::RareKanji, [0x21..=0x7e, ..]) => (BAD, 2),
            (_, [..0x80, ..]) => (first.into(), 1),
            _ => (BAD, 1),
        };
        codes.push(code);
        text = text.get(len..).unwrap_or_default();
    }
    codes
}

pub(super) fn decode(text: &[u8]) -> Vec<u32> {
    read(text, |_| {})
}

/// Valid text also ends in ASCII, and uses only the sets of its form.
pub(super) fn is_valid(text: &[u8], is_extended: bool) -> bool {
    let mut last = Set::Ascii;
    let mut needs_extended = !text.is_ascii();
    let codes = read(text, |set| {
        last = set;
        needs_extended |= matches!(set, Set::Kana | Set::RareKanji);
    });
    last == Set::Ascii && (is_extended || !needs_extended) && !codes.contains(&BAD)
}

pub(super) struct Writer {
    is_extended: bool,
    set: Set,
}

impl Writer {
    pub fn new(is_extended: bool) -> Self {
        Self { is_extended, set: Set::Ascii }
    }

    fn write(&mut self, set: Set, bytes: &[u8], out: &mut Vec<u8>) {
        if std::mem::replace(&mut self.set, set) != set {
            out.extend(SWITCHES.iter().find(|switch| switch.1 == set).expect("each set has a switch").0);
        }
        out.extend(bytes.iter().map(|byte| byte & 0x7f));
    }
}

impl Encoder for Writer {
    fn put(&mut self, code: u32, out: &mut Vec<u8>) -> bool {
        let Some(sequence) = EUC_JP.sequence(code).map(u16::to_be_bytes) else { return false };
        match sequence {
            [0, byte] => self.write(Set::Ascii, &[byte], out),
            _ if code == '¥'.into() => self.write(Set::Roman, b"\\", out),
            _ if code == '‾'.into() && self.is_extended => self.write(Set::Roman, b"~", out),
            [0xa1..=0xff, _] => self.write(Set::Kanji, &sequence, out),
            _ if !self.is_extended => return false,
            [KANA_PLANE, byte] => self.write(Set::Kana, &[byte], out),
            _ => self.write(Set::RareKanji, &sequence, out),
        }
        true
    }

    fn finish(&mut self, out: &mut Vec<u8>) {
        self.write(Set::Ascii, b"", out);
    }
}
