//! The `mb_`, `iconv` and `grapheme_` functions, which count in characters and convert between character sets.

mod case;
pub(crate) mod charset;
mod codec;
mod conversion;
mod detection;
mod entities;
mod graphemes;
mod http;
pub(crate) mod iconv;
pub(crate) mod iconv_filter;
pub(crate) mod iconv_mime;
mod kana;
mod language;
mod mime;
mod pieces;
mod search;
mod settings;
mod transliteration;

use jitlab_vm::builtin::Library;

pub(crate) use self::settings::{follow_setting, general_encoding, judge_setting};

pub(crate) static LIBRARIES: &[&Library] = &[
    &case::LIBRARY,
    &conversion::LIBRARY,
    &detection::LIBRARY,
    &entities::LIBRARY,
    &graphemes::LIBRARY,
    &http::LIBRARY,
    &kana::LIBRARY,
    &mime::LIBRARY,
    &pieces::LIBRARY,
    &search::LIBRARY,
    &settings::LIBRARY,
];
