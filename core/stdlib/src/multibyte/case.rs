//! Upper, lower and title case.

use jitlab_vm::builtin::Library;
use jitlab_vm::{Result, Str, Vm, builtin, builtins};

use super::{Codec, byte_offset};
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
pub(super) const FOLD_SIMPLE: i64 = FOLD | SIMPLE;

/// The letters whose title case is not their upper case come in rows of upper, title and lower.
fn title_digraph(character: char) -> Option<char> {
    ['ǅ', 'ǈ', 'ǋ', 'ǲ'].into_iter().find(|&title| u32::from(title).abs_diff(character.into()) <= 1)
}

fn push_in_case(out: &mut String, character: char, mode: i64) {
    let (start, mut upper) = (out.len(), character.to_uppercase());
    match mode & !SIMPLE {
        UPPER => out.extend(upper),
        TITLE if let Some(digraph) = title_digraph(character) => out.push(digraph),
        TITLE => out.extend(upper.next().into_iter().chain(upper.flat_map(char::to_lowercase))),
        FOLD if character != 'ı' => {
            out.extend(character.to_lowercase().flat_map(char::to_uppercase).flat_map(char::to_lowercase))
        }
        _ => out.extend(character.to_lowercase()),
    }
    if mode & SIMPLE != 0 && out[start..].chars().count() > 1 {
        out.truncate(start);
        // The capital sharp s and its like fold to their small letter, whose full folding is longer.
        let mut lower = character.to_lowercase();
        let small = if mode == FOLD_SIMPLE && lower.len() == 1 { lower.next() } else { None };
        out.push(small.unwrap_or(character));
    }
}

pub(super) fn in_case(text: &str, mode: i64) -> String {
    if mode == LOWER {
        // Unlike the mapping of one character, this knows the final sigma.
        return text.to_lowercase();
    }
    let (mut out, mut in_word) = (String::with_capacity(text.len()), false);
    for (at, character) in text.char_indices() {
        let is_final_sigma = character == 'Σ'
            && mode == TITLE
            && in_word
            && !text[at + 'Σ'.len_utf8()..].starts_with(char::is_alphabetic);
        push_in_case(
            &mut out,
            if is_final_sigma { 'ς' } else { character },
            if in_word && mode & !SIMPLE == TITLE { LOWER | mode & SIMPLE } else { mode },
        );
        // Apostrophes, points and combining marks neither start a word nor end one.
        if !matches!(character, '\'' | '.' | ':' | '^' | '`' | '\u{ad}' | '\u{b7}' | '\u{2b0}'..='\u{36f}' | '‘' | '’')
        {
            in_word = character.is_lowercase() || character.is_uppercase();
        }
    }
    out
}

fn convert(codec: Codec, string: &Str, mode: i64) -> Str {
    let is_ascii = string.is_ascii() && codec.charset.is_bytewise(string);
    match mode & !SIMPLE {
        UPPER if is_ascii => map_bytes(string, |byte| byte.to_ascii_uppercase()),
        LOWER | FOLD if is_ascii => lowercase(string),
        _ => codec.encode(&in_case(&codec.decode(string), mode)),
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
    if !(UPPER..=FOLD_SIMPLE).contains(&mode) {
        return Err(value_error(vm, 2, "must be one of the MB_CASE_* constants"));
    }
    Ok(convert(codec, string, mode))
}

fn with_first_in_case(codec: Codec, string: &Str, mode: i64) -> Str {
    let text = codec.decode(string);
    let (first, rest) = text.split_at(byte_offset(&text, 1));
    let changed = in_case(first, mode);
    // Bad sequences survive if there is nothing to do.
    if changed == first { string.clone() } else { codec.encode(&(changed + rest)) }
}

#[builtin]
fn mb_ucfirst(vm: &mut Vm, string: &Str, encoding: Option<&Str>) -> Result<Str> {
    Ok(with_first_in_case(Codec::new(vm, 2, encoding)?, string, TITLE))
}

#[builtin]
fn mb_lcfirst(vm: &mut Vm, string: &Str, encoding: Option<&Str>) -> Result<Str> {
    Ok(with_first_in_case(Codec::new(vm, 2, encoding)?, string, LOWER))
}
