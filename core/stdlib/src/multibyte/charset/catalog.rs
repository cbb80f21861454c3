//! Which character sets there are, and what mbstring and iconv call them.

use super::table::{self, Table};
use super::transfer::Transfer;
use super::wide::{Order, Unit, Wide};
use super::{Charset, Form};

const fn charset(name: &'static str, mime_name: &'static str, aliases: &'static str, form: Form) -> Charset {
    Charset { name, mime_name, aliases, form }
}

const fn wide(unit: Unit, order: Order) -> Form {
    Form::Wide(Wide { unit, order })
}

macro_rules! single_byte {
    ($encoding:ident) => {
        single_byte!($encoding, table::unchanged)
    };
    ($encoding:ident, $adjust:path) => {{
        static TABLE: Table = Table::single_byte(&encoding_rs::$encoding, $adjust);
        Form::Table(&TABLE)
    }};
}

macro_rules! windows {
    ($encoding:ident) => {
        single_byte!($encoding, table::without_c1_controls)
    };
}

pub(crate) static BYTES: &Charset = &IN_MBSTRING[5];
pub(crate) static UTF8: &Charset = &IN_MBSTRING[18];
pub(crate) static ASCII: &Charset = &IN_MBSTRING[21];
pub(crate) static LATIN1: &Charset = &IN_MBSTRING[33];

const ASCII_ALIASES: &str =
    "ANSI_X3.4-1968 iso-ir-6 ANSI_X3.4-1986 ISO_646.irv:1991 US-ASCII ISO646-US us IBM367 IBM-367 cp367 csASCII";

/// In the order of `mb_list_encodings`.
pub(crate) static IN_MBSTRING: [Charset; 58] = [
    charset("BASE64", "BASE64", "", Form::Transfer(Transfer::Base64)),
    charset("UUENCODE", "x-uuencode", "", Form::Transfer(Transfer::Uuencode)),
    charset("HTML-ENTITIES", "HTML-ENTITIES", "HTML html", Form::Transfer(Transfer::HtmlEntities)),
    charset("Quoted-Printable", "Quoted-Printable", "qprint", Form::Transfer(Transfer::QuotedPrintable)),
    charset("7bit", "7bit", "", Form::Ascii),
    charset("8bit", "8bit", "binary", Form::Latin1),
    charset("UCS-4", "UCS-4", "ISO-10646-UCS-4 UCS4", wide(Unit::Ucs4, Order::Marked)),
    charset("UCS-4BE", "UCS-4BE", "byte4be", wide(Unit::Ucs4, Order::Big)),
    charset("UCS-4LE", "UCS-4LE", "byte4le", wide(Unit::Ucs4, Order::Little)),
    charset("UCS-2", "UCS-2", "ISO-10646-UCS-2 UCS2 UNICODE", wide(Unit::Ucs2, Order::Marked)),
    charset("UCS-2BE", "UCS-2BE", "byte2be", wide(Unit::Ucs2, Order::Big)),
    charset("UCS-2LE", "UCS-2LE", "byte2le", wide(Unit::Ucs2, Order::Little)),
    charset("UTF-32", "UTF-32", "utf32", wide(Unit::Utf32, Order::Marked)),
    charset("UTF-32BE", "UTF-32BE", "", wide(Unit::Utf32, Order::Big)),
    charset("UTF-32LE", "UTF-32LE", "", wide(Unit::Utf32, Order::Little)),
    charset("UTF-16", "UTF-16", "utf16", wide(Unit::Utf16, Order::Marked)),
    charset("UTF-16BE", "UTF-16BE", "", wide(Unit::Utf16, Order::Big)),
    charset("UTF-16LE", "UTF-16LE", "", wide(Unit::Utf16, Order::Little)),
    charset("UTF-8", "UTF-8", "utf8", Form::Utf8),
    charset("UTF-7", "UTF-7", "utf7", Form::Utf7 { is_imap: false }),
    charset("UTF7-IMAP", "", "mUTF-7", Form::Utf7 { is_imap: true }),
    charset("ASCII", "US-ASCII", ASCII_ALIASES, Form::Ascii),
    charset("EUC-JP", "EUC-JP", "EUC EUC_JP eucJP x-euc-jp", Form::Table(&table::EUC_JP)),
    charset("SJIS", "Shift_JIS", "x-sjis SHIFT-JIS", Form::Table(&table::SHIFT_JIS)),
    charset("eucJP-win", "EUC-JP", "eucJP-open eucJP-ms", Form::Table(&table::EUC_JP_WINDOWS)),
    charset("CP932", "Shift_JIS", "MS932 Windows-31J MS_Kanji", Form::Table(&table::CP932)),
    charset("SJIS-win", "Shift_JIS", "SJIS-ms SJIS-open", Form::Table(&table::CP932)),
    charset("CP51932", "CP51932", "cp51932", Form::Table(&table::CP51932)),
    charset("JIS", "ISO-2022-JP", "", Form::Iso2022Jp { is_extended: true }),
    charset("ISO-2022-JP", "ISO-2022-JP", "", Form::Iso2022Jp { is_extended: false }),
    charset("GB18030", "GB18030", "gb-18030 gb-18030-2000", Form::Table(&table::GB18030)),
    charset("Windows-1252", "Windows-1252", "cp1252", single_byte!(WINDOWS_1252_INIT)),
    charset("Windows-1254", "Windows-1254", "CP1254 CP-1254 WINDOWS-1254", windows!(WINDOWS_1254_INIT)),
    charset("ISO-8859-1", "ISO-8859-1", "ISO8859-1 latin1", Form::Latin1),
    charset("ISO-8859-2", "ISO-8859-2", "ISO8859-2 latin2", single_byte!(ISO_8859_2_INIT)),
    charset("ISO-8859-3", "ISO-8859-3", "ISO8859-3 latin3", single_byte!(ISO_8859_3_INIT)),
    charset("ISO-8859-4", "ISO-8859-4", "ISO8859-4 latin4", single_byte!(ISO_8859_4_INIT)),
    charset("ISO-8859-5", "ISO-8859-5", "ISO8859-5 cyrillic", single_byte!(ISO_8859_5_INIT)),
    charset("ISO-8859-6", "ISO-8859-6", "ISO8859-6 arabic", single_byte!(ISO_8859_6_INIT)),
    charset("ISO-8859-7", "ISO-8859-7", "ISO8859-7 greek", single_byte!(ISO_8859_7_INIT)),
    charset("ISO-8859-8", "ISO-8859-8", "ISO8859-8 hebrew", single_byte!(ISO_8859_8_INIT)),
    charset("ISO-8859-9", "ISO-8859-9", "ISO8859-9 latin5", Form::Table(&table::ISO_8859_9)),
    charset("ISO-8859-10", "ISO-8859-10", "ISO8859-10 latin6", single_byte!(ISO_8859_10_INIT)),
    charset("ISO-8859-13", "ISO-8859-13", "ISO8859-13", single_byte!(ISO_8859_13_INIT)),
    charset("ISO-8859-14", "ISO-8859-14", "ISO8859-14 latin8", single_byte!(ISO_8859_14_INIT)),
    charset("ISO-8859-15", "ISO-8859-15", "ISO8859-15", single_byte!(ISO_8859_15_INIT)),
    charset("ISO-8859-16", "ISO-8859-16", "ISO8859-16", single_byte!(ISO_8859_16_INIT)),
    charset("EUC-CN", "CN-GB", "CN-GB EUC_CN eucCN x-euc-cn gb2312", Form::Table(&table::EUC_CN)),
    charset("CP936", "CP936", "CP-936 GBK", Form::Table(&table::CP936)),
    charset("BIG-5", "BIG5", "CN-BIG5 BIG-FIVE BIGFIVE", Form::Table(&table::BIG5)),
    charset("CP950", "BIG5", "", Form::Table(&table::BIG5)),
    charset("EUC-KR", "EUC-KR", "EUC_KR eucKR x-euc-kr", Form::Table(&table::EUC_KR)),
    charset("UHC", "UHC", "CP949", Form::Table(&table::UHC)),
    charset("Windows-1251", "Windows-1251", "CP1251 CP-1251 WINDOWS-1251", windows!(WINDOWS_1251_INIT)),
    charset("CP866", "CP866", "CP-866 IBM866 IBM-866", single_byte!(IBM866_INIT)),
    charset("KOI8-R", "KOI8-R", "KOI8R", single_byte!(KOI8_R_INIT)),
    charset("KOI8-U", "KOI8-U", "KOI8U", Form::Table(&table::KOI8_U)),
    charset("CP850", "CP850", "CP-850 IBM850 IBM-850", Form::Table(&table::CP850)),
];

/// These come before mbstring's sets of the same name.
static ONLY_IN_ICONV: [Charset; 13] = [
    charset("Windows-1250", "", "CP1250 MS-EE", windows!(WINDOWS_1250_INIT)),
    charset("Windows-1252", "", "CP1252 MS-ANSI", windows!(WINDOWS_1252_INIT)),
    charset("Windows-1253", "", "CP1253 MS-GREEK", windows!(WINDOWS_1253_INIT)),
    charset("Windows-1255", "", "CP1255 MS-HEBR", windows!(WINDOWS_1255_INIT)),
    charset("Windows-1256", "", "CP1256 MS-ARAB", windows!(WINDOWS_1256_INIT)),
    charset("Windows-1257", "", "CP1257 WINBALTRIM", windows!(WINDOWS_1257_INIT)),
    charset("Windows-1258", "", "CP1258", windows!(WINDOWS_1258_INIT)),
    charset("Windows-874", "", "CP874 TIS-620 ISO-8859-11", windows!(WINDOWS_874_INIT)),
    charset("ISO-8859-15", "", "LATIN-9", single_byte!(ISO_8859_15_INIT)),
    charset("MacRoman", "", "macintosh mac", single_byte!(MACINTOSH_INIT)),
    charset("MacCyrillic", "", "", single_byte!(X_MAC_CYRILLIC_INIT)),
    charset("CP437", "", "IBM437 437", Form::Table(&table::CP437)),
    charset("BIG5-HKSCS", "", "BIG5HKSCS", Form::Table(&table::BIG5_HKSCS)),
];

fn find(charsets: &'static [Charset], name: &[u8]) -> Option<&'static Charset> {
    let is_named = |known: &str| !name.is_empty() && known.as_bytes().eq_ignore_ascii_case(name);
    let by = |matches: &dyn Fn(&Charset) -> bool| charsets.iter().find(|charset| matches(charset));
    by(&|charset| is_named(charset.name))
        .or_else(|| by(&|charset| is_named(charset.mime_name)))
        .or_else(|| by(&|charset| charset.aliases.split(' ').any(is_named)))
}

impl Charset {
    /// The set that mbstring knows by this name.
    pub fn named(name: &[u8]) -> Option<&'static Self> {
        if name.eq_ignore_ascii_case(b"UTF-8") { Some(UTF8) } else { find(&IN_MBSTRING, name) }
    }

    /// The set that iconv knows by this name.
    pub fn named_in_iconv(name: &[u8]) -> Option<&'static Self> {
        if name.eq_ignore_ascii_case(b"UTF-8") {
            return Some(UTF8);
        }
        if let Some(part) = name.to_ascii_uppercase().strip_prefix(b"ISO_8859") {
            return Self::named_in_iconv(&[b"ISO-8859", part].concat());
        }
        find(&ONLY_IN_ICONV, name).or_else(|| Self::named(name).filter(|charset| charset.is_for_text()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_named_sets_are_at_their_places() {
        assert_eq!([BYTES, UTF8, ASCII, LATIN1].map(|set| set.name), ["8bit", "UTF-8", "ASCII", "ISO-8859-1"]);
    }
}
