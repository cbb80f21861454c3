//! HTML entities, in UTF-8, and `strip_tags`.

use std::ops::Range;
use std::sync::LazyLock;

use jitlab_vm::builtin::Library;
use jitlab_vm::{Array, Result, Str, Value, Vm, builtin, builtins};
use rustc_hash::FxHashMap;

use super::bytes::{escape_bytes, find, is_space, lowercase, value_error};
use super::escapes::{leading_digits, unescape};
use super::multibyte::require_utf8;

pub(super) static LIBRARY: Library = Library {
    functions: builtins![htmlspecialchars, htmlentities, htmlspecialchars_decode, html_entity_decode, strip_tags],
    start: |vm| {
        let quotes =
            [("ENT_NOQUOTES", 0), ("ENT_COMPAT", DOUBLE_QUOTES), ("ENT_QUOTES", SINGLE_QUOTES | DOUBLE_QUOTES)];
        let faults = [("ENT_IGNORE", IGNORE), ("ENT_SUBSTITUTE", SUBSTITUTE)];
        let documents = [("ENT_HTML401", HTML4), ("ENT_XML1", XML), ("ENT_XHTML", XHTML), ("ENT_HTML5", HTML5)];
        for (name, value) in quotes.into_iter().chain(faults).chain(documents) {
            vm.define(name, value);
        }
    },
    ..Library::EMPTY
};

const SINGLE_QUOTES: i64 = 1;
const DOUBLE_QUOTES: i64 = 2;
const IGNORE: i64 = 4;
const SUBSTITUTE: i64 = 8;
const HTML4: i64 = 0;
const XML: i64 = 16;
const XHTML: i64 = 32;
const HTML5: i64 = 48;
const DOCUMENT_MASK: i64 = 48;
const DEFAULT_FLAGS: i64 = SINGLE_QUOTES | DOUBLE_QUOTES | SUBSTITUTE;

type Entities = FxHashMap<&'static str, &'static str>;

static HTML5_ENTITIES: LazyLock<Entities> = LazyLock::new(|| {
    let terminated = |entity: &entities::Entity| Some((entity.entity[1..].strip_suffix(';')?, entity.characters));
    entities::ENTITIES.iter().filter_map(terminated).collect()
});

static HTML4_ENTITIES: LazyLock<Entities> = LazyLock::new(|| {
    let names = include_str!("html4_entities.txt").split_whitespace();
    // HTML 5 gave the angle brackets other characters.
    names.map(|name| (name, HTML5_ENTITIES[name])).chain([("lang", "\u{2329}"), ("rang", "\u{232a}")]).collect()
});

static HTML4_NAMES: LazyLock<Entities> =
    LazyLock::new(|| HTML4_ENTITIES.iter().map(|(&name, &text)| (text, name)).collect());

enum Entity {
    Named(&'static str),
    Numeric(u32),
}

/// Reads the entity whose `&` came just before `text`, and gives its length.
fn read_entity(text: &[u8], document: i64) -> Option<(Entity, usize)> {
    let (entity, len) = if let Some(number) = text.strip_prefix(b"#") {
        let is_hex = matches!(number, [b'x' | b'X', ..]);
        let (code, len) = leading_digits(&number[is_hex.into()..], if is_hex { 16 } else { 10 }, usize::MAX);
        (len > 0 && code <= char::MAX.into()).then_some((Entity::Numeric(code), 1 + usize::from(is_hex) + len))?
    } else {
        let len = text.iter().take_while(|byte| byte.is_ascii_alphanumeric()).count();
        let characters = match str::from_utf8(&text[..len]).ok()? {
            "amp" => "&",
            "lt" => "<",
            "gt" => ">",
            "quot" => "\"",
            "apos" if document != HTML4 => "'",
            _ if document == XML => return None,
            name => if document == HTML5 { &HTML5_ENTITIES } else { &HTML4_ENTITIES }.get(name)?,
        };
        (Entity::Named(characters), len)
    };
    (text.get(len) == Some(&b';')).then_some((entity, len + 1))
}

fn may_be_decoded(code: u32, document: i64) -> bool {
    match (code, document) {
        (0x20..=0x7e | 9 | 10, _) | (12, HTML5) => true,
        (13, _) => document != HTML5,
        (0xa0.., HTML4) => true,
        (0xa0.., HTML5) => code & 0xffff < 0xfffe && !(0xfdd0..=0xfdef).contains(&code),
        (0x7f.., XML | XHTML) => !matches!(code, 0xfffe | 0xffff),
        _ => false,
    }
}

fn is_special(byte: u8, flags: i64) -> bool {
    match byte {
        b'"' => flags & DOUBLE_QUOTES != 0,
        b'\'' => flags & SINGLE_QUOTES != 0,
        _ => matches!(byte, b'&' | b'<' | b'>'),
    }
}

/// Drops or replaces what is not UTF-8, or gives nothing if the flags allow neither.
fn repaired(text: &Str, flags: i64) -> Str {
    if text.is_ascii() || str::from_utf8(text).is_ok() {
        text.clone()
    } else if flags & IGNORE != 0 {
        text.utf8_chunks().map(|chunk| chunk.valid()).collect::<String>().into()
    } else if flags & SUBSTITUTE != 0 {
        text.lossy().as_ref().into()
    } else {
        Str::empty()
    }
}

#[builtin]
fn htmlspecialchars(
    vm: &mut Vm,
    string: &Str,
    #[default(DEFAULT_FLAGS)] flags: i64,
    encoding: Option<&Str>,
    #[default(true)] double_encode: bool,
) -> Result<Str> {
    require_utf8(vm, 3, encoding.filter(|name| !name.is_empty()))?;
    let (mut text, document) = (repaired(string, flags), flags & DOCUMENT_MASK);
    if !double_encode {
        text = unescape(&text, b'&', |rest, out| {
            out.push_bytes(if read_entity(rest, document).is_some() { b"&" } else { b"&amp;" });
            Some(0)
        });
    }
    let escape = |byte, out: &mut Str| {
        out.push_bytes(match byte {
            b'&' => b"&amp;",
            b'<' => b"&lt;",
            b'>' => b"&gt;",
            b'"' => b"&quot;",
            _ if document == HTML4 => b"&#039;",
            _ => b"&apos;",
        });
    };
    Ok(escape_bytes(&text, |byte| is_special(byte, flags) && (double_encode || byte != b'&'), escape))
}

#[builtin]
fn htmlentities(
    vm: &mut Vm,
    string: &Str,
    #[default(DEFAULT_FLAGS)] flags: i64,
    encoding: Option<&Str>,
    #[default(true)] double_encode: bool,
) -> Result<Str> {
    let flags = match flags & DOCUMENT_MASK {
        HTML5 => return Err(value_error(vm, 2, "cannot have ENT_HTML5, which is not supported")),
        XML => return htmlspecialchars(vm, string, flags, encoding, double_encode),
        _ => flags & !DOCUMENT_MASK,
    };
    let (escaped, mut out) = (htmlspecialchars(vm, string, flags, encoding, double_encode)?, Str::empty());
    for character in escaped.lossy().split_inclusive(|_| true) {
        match HTML4_NAMES.get(character) {
            Some(name) => out.push_bytes(&Str::concat(&[b"&", name.as_bytes(), b";"])),
            None => out.push_bytes(character.as_bytes()),
        }
    }
    Ok(out)
}

fn decode(text: &Str, flags: i64, only_special: bool) -> Str {
    let document = flags & DOCUMENT_MASK;
    unescape(text, b'&', |rest, out| {
        let (entity, len) = read_entity(rest, if only_special && document == HTML5 { XML } else { document })?;
        let mut buffer = [0; 4];
        let characters = match entity {
            Entity::Named(characters) => characters,
            Entity::Numeric(code) => {
                char::from_u32(code).filter(|_| may_be_decoded(code, document))?.encode_utf8(&mut buffer)
            }
        };
        let first = characters.as_bytes()[0];
        let is_wanted = is_special(first, flags) || !(only_special || matches!(first, b'"' | b'\''));
        is_wanted.then(|| out.push_bytes(characters.as_bytes())).map(|()| len)
    })
}

#[builtin]
fn htmlspecialchars_decode(string: &Str, #[default(DEFAULT_FLAGS)] flags: i64) -> Str {
    decode(string, flags, true)
}

#[builtin]
fn html_entity_decode(
    vm: &mut Vm,
    string: &Str,
    #[default(DEFAULT_FLAGS)] flags: i64,
    encoding: Option<&Str>,
) -> Result<Str> {
    require_utf8(vm, 3, encoding.filter(|name| !name.is_empty()))?;
    Ok(decode(string, flags, false))
}

/// The length of the tag, comment or processing instruction that `text` starts with, if it ends.
fn markup_length(text: &[u8]) -> Option<usize> {
    if text.starts_with(b"<!--") {
        return find(text, b"-->").map(|at| at + 3);
    }
    let is_code = text.starts_with(b"<?") && !text.get(2..5).is_some_and(|name| name.eq_ignore_ascii_case(b"xml"));
    let (mut quote, mut depth) = (None, 0);
    for (at, &byte) in text.iter().enumerate() {
        match byte {
            b'"' | b'\'' if is_code && text[at - 1] == b'\\' => {}
            _ if quote.is_some() => quote = quote.filter(|&open| open != byte),
            b'"' | b'\'' => quote = Some(byte),
            b'<' if !is_code && !text.get(at + 1).copied().is_some_and(is_space) => depth += 1,
            b'>' if depth == 1 || (is_code && text[at - 1] == b'?') => return Some(at + 1),
            b'>' if !is_code => depth -= 1,
            _ => {}
        }
    }
    None
}

fn tag_name(tag: &[u8]) -> Range<usize> {
    let start = if tag.starts_with(b"</") { 2 } else { 1 };
    let len = tag[start..].iter().take_while(|&&byte| !is_space(byte) && byte != b'>').count();
    start..start + len - usize::from(tag[start..start + len].ends_with(b"/"))
}

#[builtin]
fn strip_tags(vm: &mut Vm, string: &Str, #[php("array|string")] allowed_tags: Option<&Value>) -> Result<Str> {
    let mut allowed = allowed_tags.and_then(Value::as_str).cloned().unwrap_or_default();
    for name in allowed_tags.and_then(Value::as_array).into_iter().flat_map(Array::values) {
        allowed.push_bytes(&Str::concat(&[b"<", &vm.to_str(&name.copied())?, b">"]));
    }
    let allowed = lowercase(&allowed);
    let stripped = unescape(string, b'<', |rest, out| {
        if rest.first().copied().is_some_and(is_space) {
            return None;
        }
        let markup = &string[string.len() - rest.len() - 1..];
        let Some(len) = markup_length(markup) else { return Some(rest.len()) };
        let mut tag = &markup[..len];
        while tag.starts_with(b"<<") && tag.ends_with(b">>") {
            tag = &tag[1..tag.len() - 1];
        }
        if !allowed.is_empty() && find(&allowed, &lowercase(&Str::concat(&[b"<", &tag[tag_name(tag)], b">"]))).is_some()
        {
            out.push_bytes(tag);
        }
        Some(len - 1)
    });
    Ok(unescape(&stripped, 0, |_, _| Some(0)))
}

#[cfg(test)]
mod tests {
    use crate::text::json_of;

    #[test]
    fn entities_are_escaped_once_on_request() {
        assert_eq!(
            json_of(
                r#"htmlspecialchars("<&amp;&x;'", double_encode: false), htmlentities("é"), html_entity_decode("&#65;&lt;&apos;")"#
            ),
            r#"["&lt;&amp;&amp;x;&#039;","&eacute;","A<&apos;"]"#
        );
    }

    #[test]
    fn tags_are_stripped_unless_allowed() {
        assert_eq!(json_of(r#"strip_tags("<p a='>'>1 < 2<!-- > --><B>x</B><br/>", "<b>")"#), r#"["1 < 2<B>x<\/B>"]"#);
    }
}
