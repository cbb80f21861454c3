//! The `iconv` functions, which refuse the bad text that the `mb_` functions put up with.

use jitlab_vm::builtin::{Library, OrFalse};
use jitlab_vm::{Level, Result, Str, Vm, builtin, builtins};

use super::search::{mb_strpos, mb_strrpos};
use super::transliteration::transliterate;
use super::{internal_encoding, mb_strlen, mb_substr};
use crate::multibyte::charset::{Charset, Form, UTF8};
use crate::running::{running_name, warn};

pub(crate) static LIBRARY: Library =
    Library { functions: builtins![iconv, iconv_strlen, iconv_substr, iconv_strpos, iconv_strrpos], ..Library::EMPTY };

const BYTE_ORDER_MARK: char = '\u{feff}';
const ILLEGAL: &str = "an illegal character";
const INCOMPLETE: &str = "an incomplete multibyte character";

fn refuse<T>(vm: &mut Vm, fault: &str) -> Result<OrFalse<T>> {
    let message = format!("{}(): Detected {fault} in input string", running_name(vm));
    vm.raise(Level::Notice, message).map(|()| OrFalse(None))
}

/// What is first wrong with the text, if anything.
fn fault_in(text: &[u8], charset: &Charset) -> Option<&'static str> {
    match charset.form {
        Form::Utf8 => str::from_utf8(text).err().map(|error| error.error_len().map_or(INCOMPLETE, |_| ILLEGAL)),
        _ => (!charset.is_valid(text)).then_some(ILLEGAL),
    }
}

#[builtin]
fn iconv(vm: &mut Vm, from_encoding: &Str, to_encoding: &Str, string: &Str) -> Result<OrFalse<Str>> {
    let named =
        |name: &Str| Charset::named(name.split(|&byte| byte == b'/').next()?).or(name.is_empty().then_some(UTF8));
    let Some((from, to)) = named(from_encoding).zip(named(to_encoding)) else {
        let complaint =
            format!("Wrong encoding, conversion from \"{from_encoding}\" to \"{to_encoding}\" is not allowed");
        return warn(vm, complaint).map(|()| OrFalse(None));
    };
    let options = to_encoding.lossy().to_ascii_uppercase();
    let transliterates = options.contains("//TRANSLIT");
    let ignores = options.contains("//IGNORE");
    if let Some(fault) = fault_in(string, from).filter(|&fault| !ignores || fault == INCOMPLETE) {
        return refuse(vm, fault);
    }
    let mut converted = Str::with_capacity(string.len());
    let name = options.split('/').next().unwrap_or_default();
    if matches!(name, "UTF-16" | "UTF-32") && !string.is_empty() {
        to.push(&mut converted, BYTE_ORDER_MARK);
    }
    for character in from.decode(string, "").chars() {
        if to.push(&mut converted, character) {
            continue;
        }
        let spelling = if transliterates { transliterate(character, to) } else { None };
        match spelling {
            Some(spelling) => converted.push_bytes(&spelling),
            None if ignores => {}
            None => return refuse(vm, ILLEGAL),
        }
    }
    Ok(OrFalse(Some(converted.shrunk())))
}

/// Gives `work` the name of the text's encoding, if the text is valid in it.
fn if_valid<T>(
    vm: &mut Vm,
    text: &Str,
    encoding: Option<&Str>,
    work: impl FnOnce(&mut Vm, Option<&Str>) -> Result<Option<T>>,
) -> Result<OrFalse<T>> {
    let setting = Some(vm.ini("iconv.internal_encoding")).filter(|name| !name.is_empty()).or(internal_encoding(vm));
    let encoding = encoding.cloned().unwrap_or_else(|| setting.unwrap_or(b"UTF-8").into());
    match fault_in(text, Charset::named(&encoding).unwrap_or(UTF8)) {
        Some(fault) => refuse(vm, fault),
        None => work(vm, Some(&encoding)).map(OrFalse),
    }
}

#[builtin]
fn iconv_strlen(vm: &mut Vm, string: &Str, encoding: Option<&Str>) -> Result<OrFalse<usize>> {
    if_valid(vm, string, encoding, |vm, encoding| mb_strlen(vm, string, encoding).map(Some))
}

#[builtin]
fn iconv_substr(
    vm: &mut Vm,
    string: &Str,
    offset: i64,
    length: Option<i64>,
    encoding: Option<&Str>,
) -> Result<OrFalse<Str>> {
    if_valid(vm, string, encoding, |vm, encoding| mb_substr(vm, string, offset, length, encoding).map(Some))
}

#[builtin]
fn iconv_strpos(
    vm: &mut Vm,
    haystack: &Str,
    needle: &Str,
    #[default(0_i64)] offset: i64,
    encoding: Option<&Str>,
) -> Result<OrFalse<usize>> {
    if_valid(vm, haystack, encoding, |vm, encoding| {
        Ok(mb_strpos(vm, haystack, needle, offset, encoding)?.0.filter(|_| !needle.is_empty()))
    })
}

#[builtin]
fn iconv_strrpos(vm: &mut Vm, haystack: &Str, needle: &Str, encoding: Option<&Str>) -> Result<OrFalse<usize>> {
    if_valid(vm, haystack, encoding, |vm, encoding| {
        Ok(mb_strrpos(vm, haystack, needle, 0, encoding)?.0.filter(|_| !needle.is_empty()))
    })
}
