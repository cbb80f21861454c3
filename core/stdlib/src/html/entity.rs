//! The entities of each kind of document, and the characters that each allows.

use std::sync::LazyLock;

use rustc_hash::FxHashMap;

use crate::string::escapes::leading_digits;

pub(crate) const HTML4: i64 = 0;
pub(super) const XML: i64 = 16;
pub(super) const XHTML: i64 = 32;
pub(super) const HTML5: i64 = 48;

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

/// Where a character has several names, PHP writes the one in the list.
static HTML5_NAMES: LazyLock<Entities> = LazyLock::new(|| {
    let preferred = include_str!("html5_preferred_names.txt").split_whitespace();
    HTML5_ENTITIES.keys().copied().chain(preferred).map(|name| (HTML5_ENTITIES[name], name)).collect()
});

/// By the characters that they stand for.
pub(crate) fn names(document: i64) -> &'static Entities {
    if document == HTML5 { &HTML5_NAMES } else { &HTML4_NAMES }
}

pub(crate) enum Entity {
    Named(&'static str),
    Numeric(u32),
}

/// Reads the entity whose `&` came just before `text`, and gives its length.
pub(crate) fn read_entity(text: &[u8], document: i64) -> Option<(Entity, usize)> {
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

pub(super) fn allows_character(code: u32, document: i64) -> bool {
    match (code, document) {
        (0x20..=0x7e | 9 | 10 | 13, _) | (12, HTML5) => true,
        (0xd800..=0xdfff, _) => false,
        (0xa0.., HTML4) => true,
        (0xa0.., HTML5) => !is_noncharacter(code),
        (0x7f.., XML | XHTML) => !matches!(code, 0xfffe | 0xffff),
        _ => false,
    }
}

fn is_noncharacter(code: u32) -> bool {
    code & 0xffff >= 0xfffe || (0xfdd0..=0xfdef).contains(&code)
}

pub(super) fn allows_number(code: u32, document: i64) -> bool {
    match (code, document) {
        (_, HTML4) | (0xd800..=0xdfff, HTML5) => true,
        (13, HTML5) => false,
        _ => allows_character(code, document),
    }
}
