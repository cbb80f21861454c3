//! The `iconv` functions, which refuse the bad text that the `mb_` functions put up with.

use jitlab_vm::builtin::{Library, OrFalse};
use jitlab_vm::{Level, Result, Str, Vm, builtin, builtins};
use unicode_normalization::UnicodeNormalization;

use super::search::{mb_strpos, mb_strrpos};
use super::{mb_strlen, mb_substr};
use crate::running::{running_name, warn};
use crate::text::charset::{Charset, UTF8};

pub(super) static LIBRARY: Library =
    Library { functions: builtins![iconv, iconv_strlen, iconv_substr, iconv_strpos, iconv_strrpos], ..Library::EMPTY };

fn illegal<T>(vm: &mut Vm) -> Result<OrFalse<T>> {
    let message = format!("{}(): Detected an illegal character in input string", running_name(vm));
    vm.raise(Level::Notice, message).map(|()| OrFalse(None))
}

/// Something in ASCII that looks like the character.
fn lookalike(character: char) -> String {
    let spelled = [
        ("‘’‚′", "'"),
        ("“”„″", "\""),
        ("‐‑–−", "-"),
        ("—", "--"),
        ("«", "<<"),
        ("»", ">>"),
        ("€", "EUR"),
        ("©", "(c)"),
        ("®", "(R)"),
        ("ß", "ss"),
        ("æ", "ae"),
        ("Æ", "AE"),
        ("œ", "oe"),
        ("Œ", "OE"),
        ("ø", "o"),
        ("Ø", "O"),
        ("ł", "l"),
        ("Ł", "L"),
        ("đ", "d"),
        ("Đ", "D"),
    ];
    let unaccented =
        || Some(character.nfkd().filter(char::is_ascii).collect::<String>()).filter(|text| !text.is_empty());
    spelled
        .iter()
        .find(|row| row.0.contains(character))
        .map(|row| row.1.into())
        .or_else(unaccented)
        .unwrap_or("?".into())
}

/// What `//TRANSLIT` gives differs between C libraries. This is near to GNU's in a UTF-8 locale.
#[builtin]
fn iconv(vm: &mut Vm, from_encoding: &Str, to_encoding: &Str, string: &Str) -> Result<OrFalse<Str>> {
    let named =
        |name: &Str| Charset::named(name.split(|&byte| byte == b'/').next()?).or(name.is_empty().then_some(UTF8));
    let Some((from, to)) = named(from_encoding).zip(named(to_encoding)) else {
        let complaint =
            format!("Wrong encoding, conversion from \"{from_encoding}\" to \"{to_encoding}\" is not allowed");
        return warn(vm, complaint).map(|()| OrFalse(None));
    };
    let has = |option| to_encoding.lossy().to_ascii_uppercase().contains(option);
    let mut text = from.decode(string, "");
    if has("//TRANSLIT") {
        let spell =
            |character| if to.push(&mut Str::empty(), character) { character.into() } else { lookalike(character) };
        text = text.chars().map(spell).collect::<String>().into();
    }
    let converted = to.encode(&text, "");
    if has("//IGNORE") || (from.is_valid(string) && converted == to.encode(&text, "?")) {
        Ok(OrFalse(Some(converted)))
    } else {
        illegal(vm)
    }
}

fn if_valid<T>(
    vm: &mut Vm,
    text: &Str,
    encoding: Option<&Str>,
    work: impl FnOnce(&mut Vm) -> Result<Option<T>>,
) -> Result<OrFalse<T>> {
    if encoding.and_then(|name| Charset::named(name)).unwrap_or(UTF8).is_valid(text) {
        work(vm).map(OrFalse)
    } else {
        illegal(vm)
    }
}

#[builtin]
fn iconv_strlen(vm: &mut Vm, string: &Str, encoding: Option<&Str>) -> Result<OrFalse<usize>> {
    if_valid(vm, string, encoding, |vm| mb_strlen(vm, string, encoding).map(Some))
}

#[builtin]
fn iconv_substr(
    vm: &mut Vm,
    string: &Str,
    offset: i64,
    length: Option<i64>,
    encoding: Option<&Str>,
) -> Result<OrFalse<Str>> {
    if_valid(vm, string, encoding, |vm| mb_substr(vm, string, offset, length, encoding).map(Some))
}

#[builtin]
fn iconv_strpos(
    vm: &mut Vm,
    haystack: &Str,
    needle: &Str,
    #[default(0_i64)] offset: i64,
    encoding: Option<&Str>,
) -> Result<OrFalse<usize>> {
    if_valid(vm, haystack, encoding, |vm| {
        Ok(mb_strpos(vm, haystack, needle, offset, encoding)?.0.filter(|_| !needle.is_empty()))
    })
}

#[builtin]
fn iconv_strrpos(vm: &mut Vm, haystack: &Str, needle: &Str, encoding: Option<&Str>) -> Result<OrFalse<usize>> {
    if_valid(vm, haystack, encoding, |vm| {
        Ok(mb_strrpos(vm, haystack, needle, 0, encoding)?.0.filter(|_| !needle.is_empty()))
    })
}
