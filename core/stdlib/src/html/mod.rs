//! Escapes and unescapes HTML.

pub(crate) mod entity;
mod meta;
mod tags;

use entity::{Entity, HTML4, HTML5, XHTML, XML, allows_character, allows_number, read_entity};
use jitlab_vm::builtin::Library;
use jitlab_vm::{Array, Level, Result, Str, Vm, builtin, builtins};
pub(crate) use tags::strip_tags_of_any_shape;

use crate::multibyte::charset::{Charset, Form, UTF8, codes_of, next_utf8};
use crate::multibyte::general_encoding;
use crate::running::warn;
use crate::string::bytes::escape_bytes;
use crate::string::escapes::unescape;

pub(crate) static LIBRARIES: &[&Library] = &[&LIBRARY];

static LIBRARY: Library = Library {
    functions: builtins![
        htmlspecialchars,
        htmlentities,
        htmlspecialchars_decode,
        html_entity_decode,
        get_html_translation_table,
        meta::get_meta_tags,
        tags::strip_tags
    ],
    start: |engine| {
        crate::define_all(
            engine,
            &[
                ("ENT_NOQUOTES", 0),
                ("ENT_COMPAT", DOUBLE_QUOTES),
                ("ENT_QUOTES", SINGLE_QUOTES | DOUBLE_QUOTES),
                ("ENT_IGNORE", IGNORE),
                ("ENT_SUBSTITUTE", SUBSTITUTE),
                ("ENT_DISALLOWED", DISALLOWED),
                ("ENT_HTML401", HTML4),
                ("ENT_XML1", XML),
                ("ENT_XHTML", XHTML),
                ("ENT_HTML5", HTML5),
                ("HTML_SPECIALCHARS", 0),
                ("HTML_ENTITIES", ALL_ENTITIES),
            ],
        );
    },
    ..Library::EMPTY
};

const SINGLE_QUOTES: i64 = 1;
const DOUBLE_QUOTES: i64 = 2;
const IGNORE: i64 = 4;
const SUBSTITUTE: i64 = 8;
const DOCUMENT_MASK: i64 = 48;
const DISALLOWED: i64 = 128;
const DEFAULT_FLAGS: i64 = SINGLE_QUOTES | DOUBLE_QUOTES | SUBSTITUTE;
const ALL_ENTITIES: i64 = 1;

/// Stands for a character that is copied as it is: any document allows it, and none has a name for it.
const NAMELESS: char = '\u{4e00}';

/// The HTML functions know fewer sets than mbstring, and some by other names.
fn charset_named(name: &[u8]) -> Option<&'static Charset> {
    const KNOWN: [(&str, &str); 13] = [
        ("UTF-8", "utf8"),
        ("ISO-8859-1", "ISO8859-1"),
        ("ISO-8859-5", "ISO8859-5"),
        ("ISO-8859-15", "ISO8859-15"),
        ("Windows-1251", "cp1251 win-1251"),
        ("Windows-1252", "cp1252 1252"),
        ("CP866", "866 ibm866"),
        ("KOI8-R", "koi8r koi8-ru"),
        ("MacRoman", ""),
        ("SJIS", "Shift_JIS SJIS-win CP932 932"),
        ("EUC-JP", "eucjp eucJP-win"),
        ("BIG-5", "big5 950 BIG5-HKSCS"),
        ("CP936", "GB2312 936"),
    ];
    let is_named = |known: &str| known.as_bytes().eq_ignore_ascii_case(name);
    let (own, _) = KNOWN.iter().find(|(own, others)| is_named(own) || others.split(' ').any(is_named))?;
    Charset::named_in_iconv(own.as_bytes())
}

#[derive(Clone, Copy)]
struct Dialect {
    flags: i64,
    charset: &'static Charset,
    /// Whether there are entities for more than the characters of markup.
    has_all_entities: bool,
}

impl Dialect {
    fn new(vm: &mut Vm, flags: i64, encoding: Option<&Str>, wants_all_entities: bool) -> Result<Self> {
        let name = encoding.map(|name| &name[..]).filter(|name| !name.is_empty());
        let name = name.unwrap_or_else(|| general_encoding(vm, "internal_encoding"));
        let charset = match charset_named(name) {
            Some(charset) => charset,
            None => {
                let name = Str::from(name);
                warn(vm, format_args!("Charset \"{name}\" is not supported, assuming UTF-8"))?;
                UTF8
            }
        };
        let dialect = Self { flags, charset, has_all_entities: wants_all_entities };
        Ok(Self { has_all_entities: wants_all_entities && dialect.document() != XML && !dialect.is_asian(), ..dialect })
    }

    fn document(self) -> i64 {
        self.flags & DOCUMENT_MASK
    }

    fn is_asian(self) -> bool {
        matches!(self.charset.form, Form::Table(encoding) if !encoding.is_single_byte())
    }

    fn skips(self, byte: u8) -> bool {
        (byte == b'"' && self.flags & DOUBLE_QUOTES == 0) || (byte == b'\'' && self.flags & SINGLE_QUOTES == 0)
    }

    fn markup_entity(self, byte: u8) -> Option<&'static [u8]> {
        Some(match byte {
            _ if self.skips(byte) => return None,
            b'&' => b"&amp;",
            b'<' => b"&lt;",
            b'>' => b"&gt;",
            b'"' => b"&quot;",
            b'\'' if self.document() == HTML4 || (self.document() == XHTML && self.has_all_entities) => b"&#039;",
            b'\'' => b"&apos;",
            _ => return None,
        })
    }

    /// PHP's table for the Macintosh has no delete character.
    fn has(self, character: char) -> bool {
        self.charset.name != "MacRoman" || character != '\u{7f}'
    }

    /// The first character, or nothing for a bad sequence, and its length.
    fn next(self, text: &[u8]) -> (Option<char>, usize) {
        let (len, is_valid) = match (self.charset.name, text) {
            ("UTF-8", _) => return next_utf8(text),
            (_, [byte @ ..0x7f, ..]) => return (Some((*byte).into()), 1),
            _ if !self.is_asian() => {
                let character = char::from_u32(self.charset.decode(&text[..1])[0]);
                return (character.filter(|&character| self.has(character)).or(Some(NAMELESS)), 1);
            }
            ("SJIS", [0x81..=0x9f | 0xe0..=0xfc, 0x40..=0x7e | 0x80..=0xfc, ..]) => (2, true),
            ("SJIS", [0x81..=0x9f | 0xe0..=0xfc, 0xfd..=0xff, ..]) => (2, false),
            ("SJIS", [byte, ..]) => (1, matches!(byte, 0x7f | 0xa1..=0xdf)),
            ("EUC-JP", [0xa1..=0xfe, 0xa1..=0xfe, ..] | [0x8e, 0xa1..=0xdf, ..])
            | ("CP936", [0xa1..=0xfe, 0xa1..=0xfe, ..]) => (2, true),
            ("EUC-JP", [0x8f, 0xa1..=0xfe, 0xa1..=0xfe, ..]) => (3, true),
            ("EUC-JP", [0xa1..=0xfe | 0x8e | 0x8f, 0xa0 | 0xff, ..])
            | ("CP936", [0xa1..=0xfe, 0x8e | 0x8f | 0xa0 | 0xff, ..]) => (2, false),
            ("BIG-5", [0x81..=0xfe, 0x40..=0x7e | 0xa1..=0xfe, ..]) => (2, true),
            ("BIG-5", [byte, ..]) => (1, !matches!(byte, 0x81..=0xfe)),
            (_, bytes) => (1, !matches!(bytes[0], 0x8e | 0x8f | 0xa0..)),
        };
        (is_valid.then_some(NAMELESS), len)
    }

    /// The name for the character, or for it and the next, with how many bytes of `rest` that takes.
    fn name(self, character: char, rest: &[u8]) -> Option<(&'static str, usize)> {
        let names = entity::names(self.document());
        if self.document() == HTML5
            && !rest.is_empty()
            && let (Some(second), len) = self.next(rest)
            && let Some(name) = names.get(&*String::from_iter([character, second]))
        {
            return Some((name, len));
        }
        names.get(&*character.encode_utf8(&mut [0; 4])).map(|&name| (name, 0))
    }

    /// The length of a valid entity whose `&` came just before `text`.
    fn existing_entity(self, text: &[u8]) -> Option<usize> {
        match read_entity(text, self.document())? {
            (Entity::Numeric(code), _) if self.flags & DISALLOWED != 0 && !allows_number(code, self.document()) => None,
            (_, len) => Some(len),
        }
    }

    fn escape(self, text: &Str, double_encode: bool) -> Str {
        let is_sound = self.charset.is_utf8() && (text.is_ascii() || str::from_utf8(text).is_ok());
        if is_sound && double_encode && !self.has_all_entities && self.flags & DISALLOWED == 0 {
            // A quote that is to be left alone is stood in for by a byte that is special anyway.
            let [double, single] = [b'"', b'\''].map(|quote| self.markup_entity(quote).map_or(b'&', |_| quote));
            let is_special =
                |byte| (byte == b'&') | (byte == b'<') | (byte == b'>') | (byte == double) | (byte == single);
            let write = |byte, out: &mut Str| out.push_bytes(self.markup_entity(byte).unwrap_or_default());
            return escape_bytes(text, is_special, write);
        }
        let replacement = if self.charset.is_utf8() { "\u{fffd}" } else { "&#xFFFD;" }.as_bytes();
        // HTML 5 has an entity for `fj`.
        let is_never_escaped = |byte: u8| byte == b' ' || (byte.is_ascii_alphanumeric() && byte != b'f');
        let (mut out, mut rest) = (Str::with_capacity(text.len()), &text[..]);
        while let Some(&first) = rest.first() {
            let words = rest.iter().take_while(|&&byte| is_sound && is_never_escaped(byte)).count();
            if words > 0 {
                out.push_bytes(&rest[..words]);
                rest = &rest[words..];
                continue;
            }
            let (character, mut len) = self.next(rest);
            match character {
                None if self.flags & IGNORE != 0 => {}
                None if self.flags & SUBSTITUTE != 0 => out.push_bytes(replacement),
                None => return Str::empty(),
                Some('&') if !double_encode && let Some(more) = self.existing_entity(&rest[1..]) => {
                    len += more;
                    out.push_bytes(&rest[..len]);
                }
                Some(_) if self.skips(first) => out.push(first),
                Some(character)
                    if self.has_all_entities
                        && let Some((name, more)) = self.name(character, &rest[len..]) =>
                {
                    len += more;
                    [b"&", name.as_bytes(), b";"].into_iter().for_each(|part| out.push_bytes(part));
                }
                Some(character) if self.flags & DISALLOWED != 0 && self.forbids(character) => {
                    out.push_bytes(replacement)
                }
                Some(_) => out.push_bytes(self.markup_entity(first).unwrap_or(&rest[..len])),
            }
            rest = &rest[len..];
        }
        out.shrunk()
    }

    fn forbids(self, character: char) -> bool {
        let is_known = character < '~' || self.has_all_entities || !matches!(self.charset.form, Form::Table(_));
        is_known && !allows_character(character.into(), self.document())
    }

    fn encoded(self, characters: &str) -> Option<Str> {
        let bytes = self.charset.encode_exactly(&codes_of(characters))?;
        characters.chars().all(|character| self.has(character)).then(|| bytes.into())
    }

    fn unescape(self, text: &Str, only_markup: bool) -> Str {
        let document = self.document();
        unescape(text, b'&', |rest, out| {
            let (entity, len) = read_entity(rest, if only_markup && document == HTML5 { XML } else { document })?;
            let mut buffer = [0; 4];
            let characters = match entity {
                Entity::Named(characters) => characters,
                Entity::Numeric(code) if allows_character(code, document) && allows_number(code, document) => {
                    char::from_u32(code)?.encode_utf8(&mut buffer)
                }
                Entity::Numeric(_) => return None,
            };
            let first = characters.as_bytes()[0];
            if self.skips(first) || (only_markup && self.markup_entity(first).is_none()) {
                return None;
            }
            match self.charset.form {
                Form::Utf8 => out.push_bytes(characters.as_bytes()),
                _ if characters.chars().count() > 1 => return None,
                // Asian sets share only the printable part of ASCII, and not all of that.
                _ if self.is_asian() && (!matches!(first, b' '..=b'}') || first == b'\\') => return None,
                _ => out.push_bytes(&self.encoded(characters)?),
            }
            Some(len)
        })
    }
}

#[builtin]
fn htmlspecialchars(
    vm: &mut Vm,
    string: &Str,
    #[default(DEFAULT_FLAGS)]
    #[spelled("ENT_QUOTES | ENT_SUBSTITUTE | ENT_HTML401")]
    flags: i64,
    encoding: Option<&Str>,
    #[default(true)] double_encode: bool,
) -> Result<Str> {
    Ok(Dialect::new(vm, flags, encoding, false)?.escape(string, double_encode))
}

#[builtin]
pub(crate) fn htmlentities(
    vm: &mut Vm,
    string: &Str,
    #[default(DEFAULT_FLAGS)]
    #[spelled("ENT_QUOTES | ENT_SUBSTITUTE | ENT_HTML401")]
    flags: i64,
    encoding: Option<&Str>,
    #[default(true)] double_encode: bool,
) -> Result<Str> {
    let dialect = Dialect::new(vm, flags, encoding, true)?;
    if dialect.is_asian() {
        let message = "htmlentities(): Only basic entities substitution is supported for multi-byte encodings other \
            than UTF-8; functionality is equivalent to htmlspecialchars";
        vm.raise(Level::Notice, message)?;
    }
    Ok(dialect.escape(string, double_encode))
}

#[builtin]
fn htmlspecialchars_decode(
    string: &Str,
    #[default(DEFAULT_FLAGS)]
    #[spelled("ENT_QUOTES | ENT_SUBSTITUTE | ENT_HTML401")]
    flags: i64,
) -> Str {
    Dialect { flags, charset: UTF8, has_all_entities: false }.unescape(string, true)
}

#[builtin]
fn html_entity_decode(
    vm: &mut Vm,
    string: &Str,
    #[default(DEFAULT_FLAGS)]
    #[spelled("ENT_QUOTES | ENT_SUBSTITUTE | ENT_HTML401")]
    flags: i64,
    encoding: Option<&Str>,
) -> Result<Str> {
    let dialect = Dialect::new(vm, flags, encoding, true)?;
    Ok(dialect.unescape(string, false))
}

#[builtin]
fn get_html_translation_table(
    vm: &mut Vm,
    #[default(0_i64)]
    #[spelled("HTML_SPECIALCHARS")]
    table: i64,
    #[default(DEFAULT_FLAGS)]
    #[spelled("ENT_QUOTES | ENT_SUBSTITUTE | ENT_HTML401")]
    flags: i64,
    #[default("UTF-8")] encoding: &Str,
) -> Result<Array> {
    let dialect = Dialect::new(vm, flags, Some(encoding), table == ALL_ENTITIES)?;
    let mut texts = vec!["\"", "&", "'", "<", ">"];
    if dialect.has_all_entities {
        texts.extend(entity::names(dialect.document()).keys());
    }
    texts.sort_unstable();
    let mut translations = Array::new();
    for text in texts.into_iter().filter_map(|text| dialect.encoded(text)).filter(|text| !dialect.skips(text[0])) {
        translations.insert(&text, dialect.escape(&text, true));
    }
    Ok(translations)
}

#[cfg(test)]
mod tests {
    use crate::testing::json_of;

    #[test]
    fn entities_are_escaped_once_on_request() {
        assert_eq!(
            json_of(
                r#"htmlspecialchars("<&amp;&x;'", double_encode: false), htmlentities("é"),
            html_entity_decode("&#65;&lt;&apos;")"#
            ),
            r#"["&lt;&amp;&amp;x;&#039;","&eacute;","A<&apos;"]"#
        );
    }

    #[test]
    fn tags_are_stripped_unless_allowed() {
        assert_eq!(json_of(r#"strip_tags("<p a='>'>1 < 2<!-- > --><B>x</B><br/>", "<b>")"#), r#"["1 < 2<B>x<\/B>"]"#);
    }

    #[test]
    fn entities_follow_the_charset_and_the_document() {
        let calls = r#"htmlentities("\x80", 0, "cp1252"), bin2hex(html_entity_decode("&eacute;&euro;",
            0, "ISO-8859-1")),
            htmlentities("fj\n", ENT_HTML5), count(get_html_translation_table(HTML_ENTITIES))"#;
        assert_eq!(json_of(calls), r#"["&euro;","e9266575726f3b","&fjlig;&NewLine;",253]"#);
    }
}
