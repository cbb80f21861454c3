//! Upper, lower and title case, and case folding.
//!
//! Rust has Unicode's full mappings to upper and lower case. The other mappings are derived from those two.

use jitlab_vm::builtin::Library;
use jitlab_vm::{Result, Str, Vm, builtin, builtins};
use unicode_properties::{GeneralCategory, UnicodeGeneralCategory};

use super::charset::{Charset, utf8};
use super::codec::Codec;
use crate::running::value_error;
use crate::string::bytes::{lowercase, map_bytes};

pub(super) static LIBRARY: Library = Library {
    functions: builtins![mb_strtolower, mb_strtoupper, mb_convert_case, mb_ucfirst, mb_lcfirst],
    start: |engine| {
        for (mode, name) in (0..).zip(["UPPER", "LOWER", "TITLE", "FOLD"]) {
            engine.define(format!("MB_CASE_{name}"), mode);
            engine.define(format!("MB_CASE_{name}_SIMPLE"), mode | SIMPLE);
        }
    },
    ..Library::EMPTY
};

const UPPER: i64 = 0;
const LOWER: i64 = 1;
const TITLE: i64 = 2;
const FOLD: i64 = 3;
/// Maps each character to exactly one.
const SIMPLE: i64 = 4;

/// Turkish pairs the dotted letters i, and the dotless ones.
fn is_turkish(charset: &Charset) -> bool {
    charset.name == "ISO-8859-9"
}

fn only(mut characters: impl ExactSizeIterator<Item = char>) -> Option<char> {
    if characters.len() == 1 { characters.next() } else { None }
}

/// The one character that is a Greek letter's title case, for those that have an iota below.
fn title_with_iota(character: char) -> Option<char> {
    match character {
        'ᾀ'..='ᾯ' => char::from_u32(u32::from(character) | 8),
        'ᾳ' | 'ᾼ' => Some('ᾼ'),
        'ῃ' | 'ῌ' => Some('ῌ'),
        'ῳ' | 'ῼ' => Some('ῼ'),
        _ => None,
    }
}

/// The title case of the letters for which that is one character, and not their upper case.
fn special_title(character: char) -> Option<char> {
    match character {
        // These come in rows of upper, title and lower.
        'Ǆ'..='ǌ' | 'Ǳ'..='ǳ' => "ǅǈǋǲ".chars().find(|&title| u32::from(title).abs_diff(character.into()) <= 1),
        // Georgian has capitals, but starts no word with one.
        'ა'..='ჿ' => Some(character),
        _ => title_with_iota(character),
    }
}

fn simple_upper(character: char) -> char {
    only(character.to_uppercase()).or_else(|| title_with_iota(character)).unwrap_or(character)
}

fn simple_lower(character: char) -> char {
    character.to_lowercase().next().unwrap_or(character)
}

pub(super) fn simple_fold(character: char) -> char {
    match character {
        'ı' | 'İ' => character,
        // These have no single capital, but a twin.
        '\u{1fd3}' => '\u{390}',
        '\u{1fe3}' => '\u{3b0}',
        'ﬅ' => 'ﬆ',
        // Cherokee had only its capitals when the foldings were frozen.
        'Ꭰ'..='ᏽ' | 'ꭰ'..='ꮿ' => simple_upper(character),
        _ => simple_lower(simple_upper(character)),
    }
}

fn push_full_title(out: &mut Vec<u32>, character: char) {
    let mut upper = character.to_uppercase();
    let has_iota_below = matches!(character, 'ᾲ'..='ῷ') && upper.clone().last() == Some('Ι');
    if character == 'ŉ' {
        return out.extend(upper.map(u32::from));
    }
    out.extend(upper.next().map(u32::from));
    let small = |later| if has_iota_below && later == 'Ι' { '\u{345}' } else { simple_lower(later) };
    out.extend(upper.map(small).map(u32::from));
}

fn push_in_case(out: &mut Vec<u32>, character: char, mode: i64) {
    let is_simple = mode & SIMPLE != 0;
    match mode & !SIMPLE {
        TITLE if let Some(title) = special_title(character) => out.push(title.into()),
        UPPER | TITLE if is_simple => out.push(simple_upper(character).into()),
        LOWER if is_simple => out.push(simple_lower(character).into()),
        UPPER => out.extend(character.to_uppercase().map(u32::from)),
        LOWER => out.extend(character.to_lowercase().map(u32::from)),
        TITLE => push_full_title(out, character),
        _ if is_simple => out.push(simple_fold(character).into()),
        _ if character == 'ı' => out.push(character.into()),
        _ => out.extend(character.to_lowercase().flat_map(char::to_uppercase).map(simple_fold).map(u32::from)),
    }
}

/// Whether the character is a letter with case. Gives nothing for the marks and apostrophes that words may contain.
fn is_cased(code: u32) -> Option<bool> {
    use GeneralCategory::{EnclosingMark, Format, ModifierLetter, ModifierSymbol, NonspacingMark, TitlecaseLetter};
    let Some(character) = char::from_u32(code) else { return Some(false) };
    match character {
        '\'' | '.' | ':' | '^' | '`' => None,
        '\0'..='\x7f' => Some(character.is_ascii_alphabetic()),
        '\u{b7}' | '\u{387}' | '\u{55f}' | '\u{5f4}' | '‘' | '’' | '\u{2024}' | '\u{2027}' => None,
        '\u{fe13}' | '\u{fe52}' | '\u{fe55}' | '＇' | '．' | '：' => None,
        _ => match character.general_category() {
            NonspacingMark | EnclosingMark | Format | ModifierLetter | ModifierSymbol => None,
            category => Some(category == TitlecaseLetter || character.is_lowercase() || character.is_uppercase()),
        },
    }
}

fn ends_word(codes: &[u32], at: usize) -> bool {
    /// PHP looks back no further for a letter.
    const LOOKBEHIND: usize = 64;
    let follows_letter = codes[..at].iter().rev().take(LOOKBEHIND).find_map(|&code| is_cased(code)) == Some(true);
    follows_letter && codes[at + 1..].iter().find_map(|&code| is_cased(code)) != Some(true)
}

fn in_case(codes: &[u32], mode: i64, is_turkish: bool) -> Vec<u32> {
    let mut out = Vec::with_capacity(codes.len());
    let mut in_word = false;
    for (at, &code) in codes.iter().enumerate() {
        let own_mode = if in_word { LOWER | mode & SIMPLE } else { mode };
        let raises = matches!(own_mode & !SIMPLE, UPPER | TITLE);
        match char::from_u32(code) {
            None => out.push(code),
            Some('i') if is_turkish && raises => out.push('İ'.into()),
            Some('I') if is_turkish && !raises => out.push('ı'.into()),
            Some('İ') if is_turkish && !raises => out.push('i'.into()),
            Some(ascii @ '\0'..='\x7f') if raises => out.push(ascii.to_ascii_uppercase().into()),
            Some(ascii @ '\0'..='\x7f') => out.push(ascii.to_ascii_lowercase().into()),
            Some('Σ') if own_mode == LOWER && ends_word(codes, at) => out.push('ς'.into()),
            Some(character) => push_in_case(&mut out, character, own_mode),
        }
        if mode & !SIMPLE == TITLE {
            in_word = is_cased(code).unwrap_or(in_word);
        }
    }
    out
}

/// The text as UTF-8 in which to search without regard to case. Each character keeps its position.
pub(super) fn folded(charset: &Charset, text: &[u8]) -> Vec<u8> {
    if charset.is_utf8() && text.is_ascii() {
        return text.to_ascii_lowercase();
    }
    utf8::marking_faults(&in_case(&charset.decode(text), FOLD | SIMPLE, is_turkish(charset)))
}

fn convert(codec: Codec, string: &Str, mode: i64) -> Str {
    let is_ascii = codec.charset.is_utf8() && string.is_ascii();
    match mode & !SIMPLE {
        UPPER if is_ascii => map_bytes(string, |byte| byte.to_ascii_uppercase()),
        LOWER | FOLD if is_ascii => lowercase(string),
        _ => codec.encode(&in_case(&codec.decode(string), mode, is_turkish(codec.charset))),
    }
}

#[builtin]
fn mb_strtolower(vm: &mut Vm, string: &Str, encoding: Option<&Str>) -> Result<Str> {
    Ok(convert(Codec::new(vm, 2, encoding)?, string, LOWER))
}

#[builtin]
fn mb_strtoupper(vm: &mut Vm, string: &Str, encoding: Option<&Str>) -> Result<Str> {
    Ok(convert(Codec::new(vm, 2, encoding)?, string, UPPER))
}

#[builtin]
fn mb_convert_case(vm: &mut Vm, string: &Str, mode: i64, encoding: Option<&Str>) -> Result<Str> {
    let codec = Codec::new(vm, 3, encoding)?;
    if !(UPPER..=FOLD | SIMPLE).contains(&mode) {
        return Err(value_error(vm, 2, "must be one of the MB_CASE_* constants"));
    }
    Ok(convert(codec, string, mode))
}

fn with_first_in_case(codec: Codec, string: &Str, mode: i64) -> Str {
    let first = codec.substring(string, 0, Some(1));
    let changed = convert(codec, &first, mode);
    // Bad sequences survive if there is nothing to do.
    if changed == first { string.clone() } else { Str::concat(&[&changed, &codec.substring(string, 1, None)]) }
}

#[builtin]
fn mb_ucfirst(vm: &mut Vm, string: &Str, encoding: Option<&Str>) -> Result<Str> {
    Ok(with_first_in_case(Codec::new(vm, 2, encoding)?, string, TITLE))
}

#[builtin]
fn mb_lcfirst(vm: &mut Vm, string: &Str, encoding: Option<&Str>) -> Result<Str> {
    Ok(with_first_in_case(Codec::new(vm, 2, encoding)?, string, LOWER))
}
