//! Guesses the set of a text: each candidate reads it, and gets demerits for what is bad or unusual in the result.

use jitlab_vm::builtin::{Library, OrFalse};
use jitlab_vm::{Array, Result, Str, Value, Vm, builtin, builtins};

use super::charset::{BAD, Charset, IN_MBSTRING, table};
use super::language::Language;
use super::settings::Settings;
use crate::running::{argument_count, value_error};

pub(super) static LIBRARY: Library =
    Library { functions: builtins![mb_detect_order, mb_detect_encoding], ..Library::EMPTY };

// PHP's weights.
const BAD_SEQUENCE: usize = 1000;
const BAD_SHIFTS: usize = 500;
const ASTRAL: usize = 40;
const RARE: usize = 30;
const PUNCTUATION: usize = 6;
/// How much more plainly a text must read in the last candidate than in the first.
const PREFERENCE: f64 = 0.3;

type Named = std::result::Result<Vec<&'static Charset>, Str>;

/// The error is a name that is unknown.
fn charsets_of<'a>(names: impl Iterator<Item = &'a [u8]>, language: &Language) -> Named {
    let mut charsets = Vec::new();
    let mut automatic = Some(language);
    for name in names {
        if name.eq_ignore_ascii_case(b"auto") {
            charsets.extend(automatic.take().into_iter().flat_map(Language::detection_order));
        } else {
            charsets.push(Charset::named(name).ok_or_else(|| Str::from(name))?);
        }
    }
    Ok(charsets)
}

/// Reads names with commas between.
pub(super) fn charsets_named(list: &[u8], language: &Language) -> Named {
    let list = match list {
        [] => return Ok(Vec::new()),
        [b'"', unquoted @ .., b'"'] if !unquoted.is_empty() => unquoted,
        _ => list,
    };
    charsets_of(list.split(|&byte| byte == b',').map(<[u8]>::trim_ascii), language)
}

/// Reads an argument that is an array of names, or a string of them.
pub(super) fn candidates(vm: &mut Vm, argument: usize, list: &Value) -> Result<Vec<&'static Charset>> {
    let language = vm.state::<Settings>().language;
    let named = match list.as_array() {
        Some(names) => {
            let names = names.values().map(|name| vm.to_str(&name.copied())).collect::<Result<Vec<_>>>()?;
            charsets_of(names.iter().map(|name| &name[..]), language)
        }
        None => charsets_named(&vm.to_str(list)?, language),
    };
    match named {
        Err(name) => Err(value_error(vm, argument, &format!("contains invalid encoding \"{name}\""))),
        Ok(charsets) if charsets.is_empty() => Err(value_error(vm, argument, "must specify at least one encoding")),
        Ok(charsets) => Ok(charsets),
    }
}

pub(super) fn names_of(charsets: &[&Charset]) -> Array {
    charsets.iter().map(|charset| charset.name).collect()
}

/// Whether an ideograph or a Korean syllable is among those that a national standard lists as frequent.
fn is_frequent(code: u32) -> bool {
    let first_levels = [
        (&table::EUC_JP, 0xb0a1..=0xcfd3),
        (&table::EUC_CN, 0xb0a1..=0xd7f9),
        (&table::BIG5, 0xa440..=0xc67e),
        (&table::EUC_KR, 0xb0a1..=0xc8fe),
    ];
    first_levels.iter().any(|(table, level)| table.sequence(code).is_some_and(|sequence| level.contains(&sequence)))
}

fn is_common(character: char) -> bool {
    match character {
        ' '..='~' | '¡'..='¬' | '®'..='ÿ' => true,
        'Ā'..='ſ' => "ĄąĆćČčĎďĘęĚěĞğİıŁłŃńŇňŐőŘřŚśŞşŠšŤťŮůŰűŹźŻżŽž".contains(character),
        // Accents, Greek, Cyrillic, Hebrew and Arabic.
        '\u{300}'..='\u{304}' | '\u{370}'..='\u{45f}' | 'Ґ' | 'ґ' | '\u{5d0}'..='\u{5ea}' | '\u{627}'..='\u{64a}' => {
            true
        }
        '\u{2010}'..='\u{2037}' | '₫' | '€' | '™' => true,
        // East Asian punctuation, kana and full-width forms.
        '\u{3000}'..='\u{30fc}' | '\u{ff01}'..='\u{ff5e}' | '\u{ff61}'..='\u{ff9f}' => true,
        '\u{4e00}'..='\u{9fff}' | '\u{ac00}'..='\u{d7a3}' => is_frequent(character.into()),
        _ => false,
    }
}

fn demerits_of(code: u32) -> usize {
    match code {
        BAD => BAD_SEQUENCE,
        0x1_0000.. => ASTRAL,
        0x21..=0x2f => PUNCTUATION,
        _ if char::from_u32(code).is_some_and(is_common) => 1,
        _ => RARE,
    }
}

fn demerits(charset: &Charset, text: &[u8]) -> usize {
    const BYTE_ORDER_MARK: u32 = 0xfeff;
    let codes = charset.decode(text);
    let codes = codes.strip_prefix(&[BYTE_ORDER_MARK]).unwrap_or(&codes);
    let has_bad_shifts = charset.has_shift_states() && !charset.is_valid(text);
    codes.iter().copied().map(demerits_of).sum::<usize>() + if has_bad_shifts { BAD_SHIFTS } else { 0 }
}

/// The likeliest set of texts that all have the same. A strict guess takes only a set in which they are all valid.
pub(super) fn guess(charsets: &[&'static Charset], texts: &[Str], is_strict: bool) -> Option<&'static Charset> {
    // The list of all sets is in no order of preference.
    let preference = if charsets.iter().copied().eq(&IN_MBSTRING) { 0.0 } else { PREFERENCE };
    let charsets: Vec<_> = charsets.iter().copied().filter(|charset| charset.is_for_text()).collect();
    let step = preference / charsets.len() as f64;
    let may_be = |&(_, charset): &(usize, &Charset)| !is_strict || texts.iter().all(|text| charset.is_valid(text));
    let possible: Vec<_> = charsets.into_iter().enumerate().filter(may_be).collect();
    let reads_as_ascii = |charset: &Charset| charset.extends_ascii() && texts.iter().all(|text| text.is_ascii());
    if possible.len() == 1 || possible.iter().all(|(_, charset)| reads_as_ascii(charset)) {
        return possible.first().map(|&(_, charset)| charset);
    }
    let score = |&(place, charset): &(usize, &Charset)| {
        let total: usize = texts.iter().map(|text| demerits(charset, text)).sum();
        (total as f64 * (1.0 + step * place as f64)) as u64
    };
    possible.into_iter().min_by_key(score).map(|(_, charset)| charset)
}

/// The set from which to convert. If there is only one candidate, the texts are taken to be in it.
pub(super) fn source_of(vm: &Vm, charsets: &[&'static Charset], texts: &[Str]) -> Option<&'static Charset> {
    match charsets {
        [only] => Some(only),
        _ => guess(charsets, texts, vm.ini_is_on("mbstring.strict_detection")),
    }
}

#[builtin]
#[returns("array|bool")]
fn mb_detect_order(vm: &mut Vm, #[php("array|string")] encoding: Option<&Value>) -> Result<Value> {
    let Some(list) = encoding else { return Ok(names_of(&vm.state::<Settings>().detection_order).into()) };
    vm.state::<Settings>().detection_order = candidates(vm, 1, list)?;
    Ok(Value::TRUE)
}

#[builtin]
fn mb_detect_encoding(
    vm: &mut Vm,
    string: &Str,
    #[php("array|string")] encodings: Option<&Value>,
    #[default(false)] strict: bool,
) -> Result<OrFalse<Str>> {
    let charsets = match encodings {
        Some(list) => candidates(vm, 2, list)?,
        None => vm.state::<Settings>().detection_order.clone(),
    };
    let is_strict = if argument_count(vm) > 2 { strict } else { vm.ini_is_on("mbstring.strict_detection") };
    Ok(OrFalse(guess(&charsets, std::slice::from_ref(string), is_strict).map(|charset| charset.name.into())))
}
