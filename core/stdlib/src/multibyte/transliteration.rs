//! `//TRANSLIT`: how a character is spelled in a charset that lacks it.
//!
//! C libraries differ here. This follows GNU libiconv, which the reference PHP is built with.

use std::sync::LazyLock;

use rustc_hash::FxHashMap;
use unicode_normalization::UnicodeNormalization;

use crate::multibyte::charset::{Charset, codes_of};

/// Each character's spellings, with spaces between.
static SPELLINGS: LazyLock<FxHashMap<u32, &str>> = LazyLock::new(|| {
    let row = |line: &'static str| {
        let (code, spellings) = line.split_once(' ').expect("a row has a spelling");
        (u32::from_str_radix(code, 16).expect("a row starts with a code point"), spellings)
    };
    include_str!("transliterations.txt").lines().filter(|line| !line.starts_with('#')).map(row).collect()
});

/// Gives nothing if there is no spelling that `charset` can hold.
pub(super) fn transliterate(character: char, charset: &Charset) -> Option<Vec<u32>> {
    let encode = |spelling: &str| Some(codes_of(spelling)).filter(|codes| charset.encode_exactly(codes).is_some());
    let is_opening_quote = matches!(character, '‘' | '‚' | 'ʻ');
    match (SPELLINGS.get(&character.into()), character) {
        // A grave accent opens a quotation only where an acute one can close it.
        (Some(_), _) if is_opening_quote && encode("´").is_none() => encode("‘").or_else(|| encode("'")),
        (Some(spellings), _) => spellings.split(' ').find_map(|spelling| encode(&spelling.replace('␣', " "))),
        // Full-width and mathematical forms of ASCII.
        (None, '\u{ff01}'..='\u{ff5e}' | '\u{1d400}'..='\u{1d7ff}') => {
            Some(character.nfkc().collect::<String>()).filter(|plain| plain.is_ascii()).and_then(|plain| encode(&plain))
        }
        _ => None,
    }
}
