//! The part of `intl` that string libraries need: normal forms, and text counted in characters as readers see them.

use jitlab_vm::builtin::{Builtin, BuiltinClass, Library, OrFalse};
use jitlab_vm::{Array, Ref, Result, Str, Vm, builtin, builtins};
use unicode_normalization::UnicodeNormalization;
use unicode_segmentation::UnicodeSegmentation;

use super::case::simple_fold;
use crate::running::value_error;
use crate::string::bytes::{clamped_range, exact_offset};
use crate::string::pieces::chunk_length;
use crate::string::search::haystack_offset;

pub(super) static LIBRARY: Library = Library {
    functions: builtins![
        normalizer_normalize,
        normalizer_is_normalized,
        grapheme_strlen,
        grapheme_substr,
        grapheme_str_split,
        grapheme_extract,
        grapheme_strpos,
        grapheme_stripos,
        grapheme_strrpos,
        grapheme_strripos,
        grapheme_strstr,
        grapheme_stristr,
    ],
    classes: &[BuiltinClass {
        methods: &[
            Builtin { name: "static normalize", ..normalizer_normalize::BUILTIN },
            Builtin { name: "static isNormalized", ..normalizer_is_normalized::BUILTIN },
        ],
        ..BuiltinClass::new(
            "Normalizer",
            "class Normalizer {
                const int FORM_D = 4, NFD = 4, FORM_KD = 8, NFKD = 8, FORM_C = 16, NFC = 16, FORM_KC = 32, NFKC = 32;
            }",
        )
    }],
    start: |engine| {
        crate::define_all(
            engine,
            &[("GRAPHEME_EXTR_COUNT", 0), ("GRAPHEME_EXTR_MAXBYTES", 1), ("GRAPHEME_EXTR_MAXCHARS", 2)],
        )
    },
    ..Library::EMPTY
};

const NFD: i64 = 4;
const NFKD: i64 = 8;
const NFC: i64 = 16;
const NFKC: i64 = 32;

#[builtin]
fn normalizer_normalize(vm: &mut Vm, string: &Str, #[default(NFC)] form: i64) -> Result<OrFalse<Str>> {
    let normalize: fn(&str) -> String = match form {
        NFD => |text| text.nfd().collect(),
        NFKD => |text| text.nfkd().collect(),
        NFC => |text| text.nfc().collect(),
        NFKC => |text| text.nfkc().collect(),
        _ => return Err(value_error(vm, 2, "must be a a valid normalization form")),
    };
    Ok(OrFalse(if string.is_ascii() {
        Some(string.clone())
    } else {
        str::from_utf8(string).ok().map(|text| normalize(text).into())
    }))
}

#[builtin]
fn normalizer_is_normalized(vm: &mut Vm, string: &Str, #[default(NFC)] form: i64) -> Result<bool> {
    Ok(normalizer_normalize(vm, string, form)?.0.as_ref() == Some(string))
}

fn clusters(text: &[u8]) -> Option<Vec<&str>> {
    Some(str::from_utf8(text).ok()?.graphemes(true).collect())
}

#[builtin]
fn grapheme_strlen(string: &Str) -> Option<usize> {
    clusters(string).map(|clusters| clusters.len())
}

#[builtin]
fn grapheme_substr(string: &Str, offset: i64, length: Option<i64>) -> OrFalse<Str> {
    OrFalse(clusters(string).map(|clusters| clusters[clamped_range(clusters.len(), offset, length)].concat().into()))
}

#[builtin]
fn grapheme_str_split(vm: &mut Vm, string: &Str, #[default(1_i64)] length: i64) -> Result<OrFalse<Array>> {
    let length = chunk_length(length).map_err(|bad| bad.throw(vm))?;
    Ok(OrFalse(
        clusters(string).map(|clusters| clusters.chunks(length).map(|chunk| Str::from(chunk.concat())).collect()),
    ))
}

#[builtin]
fn grapheme_extract(
    vm: &mut Vm,
    haystack: &Str,
    size: i64,
    #[default(0_i64)] r#type: i64,
    #[default(0_i64)] offset: i64,
    next: Option<&Ref>,
) -> Result<OrFalse<Str>> {
    let measure: fn(&str) -> usize = match r#type {
        0 => |_| 1,
        1 => str::len,
        2 => |cluster| cluster.chars().count(),
        _ => {
            return Err(value_error(
                vm,
                3,
                "must be one of GRAPHEME_EXTR_COUNT, GRAPHEME_EXTR_MAXBYTES, or GRAPHEME_EXTR_MAXCHARS",
            ));
        }
    };
    let size = usize::try_from(size).map_err(|_| value_error(vm, 2, "must be greater than or equal to 0"))?;
    let start = exact_offset(haystack.len(), offset).filter(|&start| start < haystack.len());
    let Some((text, start)) = str::from_utf8(haystack).ok().zip(start) else { return Ok(OrFalse(None)) };
    let (start, mut used) = (text.ceil_char_boundary(start), 0);
    let fits = |cluster: &&str| {
        used += measure(cluster);
        used <= size
    };
    let extract: String = text[start..].graphemes(true).take_while(fits).collect();
    next.map(|next| vm.assign_reference(next, (start + extract.len()).into())).transpose()?;
    Ok(OrFalse(Some(extract.into())))
}

macro_rules! positions {
    ($($name:ident: ignores_case = $ignores_case:literal, from_end = $from_end:literal;)*) => {$(
        #[builtin]
        fn $name(vm: &mut Vm, haystack: &Str, needle: &Str, #[default(0_i64)] offset: i64) -> Result<OrFalse<usize>> {
            position(vm, [haystack, needle], offset, $ignores_case, $from_end).map(OrFalse)
        }
    )*};
}

positions! {
    grapheme_strpos: ignores_case = false, from_end = false;
    grapheme_stripos: ignores_case = true, from_end = false;
    grapheme_strrpos: ignores_case = false, from_end = true;
    grapheme_strripos: ignores_case = true, from_end = true;
}

fn position(vm: &mut Vm, texts: [&Str; 2], offset: i64, ignores_case: bool, from_end: bool) -> Result<Option<usize>> {
    let key = |cluster: &str| {
        if ignores_case { cluster.chars().map(simple_fold).nfc().collect() } else { cluster.nfc().collect() }
    };
    let keys = texts.map(|text| Some(clusters(text)?.into_iter().map(key).collect::<Vec<String>>()));
    let [Some(haystack), Some(needle)] = keys else { return Ok(None) };
    let bound = haystack_offset(3, haystack.len(), offset).map_err(|bad| bad.throw(vm))?;
    let starts = if from_end && offset < 0 { 0..=bound } else { bound..=haystack.len() };
    let mut found = starts.filter(|&start| haystack[start..].starts_with(&needle));
    Ok(if from_end { found.next_back() } else { found.next() })
}

fn part(haystack: &Str, found: OrFalse<usize>, is_before: bool) -> OrFalse<Str> {
    let Some(at) = found.0.map(|at| at as i64) else { return OrFalse(None) };
    if is_before { grapheme_substr(haystack, 0, Some(at)) } else { grapheme_substr(haystack, at, None) }
}

#[builtin]
fn grapheme_strstr(
    vm: &mut Vm,
    haystack: &Str,
    needle: &Str,
    #[default(false)]
    #[named("beforeNeedle")]
    before_needle: bool,
) -> Result<OrFalse<Str>> {
    Ok(part(haystack, grapheme_strpos(vm, haystack, needle, 0)?, before_needle))
}

#[builtin]
fn grapheme_stristr(
    vm: &mut Vm,
    haystack: &Str,
    needle: &Str,
    #[default(false)] before_needle: bool,
) -> Result<OrFalse<Str>> {
    Ok(part(haystack, grapheme_stripos(vm, haystack, needle, 0)?, before_needle))
}

#[cfg(test)]
mod tests {
    use crate::testing::json_of;

    #[test]
    fn a_letter_and_its_accent_are_one() {
        let calls = r#"grapheme_strlen("e\u{301}a"), grapheme_strpos("xe\u{301}", "é"), grapheme_strpos("e\u{301}",
            "e"), Normalizer::normalize("e\u{301}") === "é""#;
        assert_eq!(json_of(calls), "[2,1,false,true]");
    }
}
