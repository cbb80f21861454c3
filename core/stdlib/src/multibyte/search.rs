//! Searches that count in characters.

use jitlab_vm::builtin::{Library, OrFalse};
use jitlab_vm::{Result, Str, Vm, builtin, builtins};

use super::case::{FOLD_SIMPLE, in_case};
use super::{Codec, byte_offset, mb_substr};
use crate::running::value_error;
use crate::string::bytes::find;
use crate::string::search::{find_last, haystack_offset};

pub(super) static LIBRARY: Library = Library {
    functions: builtins![
        mb_strpos,
        mb_strrpos,
        mb_stripos,
        mb_strripos,
        mb_strstr,
        mb_strrchr,
        mb_stristr,
        mb_strrichr,
        mb_substr_count
    ],
    ..Library::EMPTY
};

macro_rules! searches {
    ($($position:ident, $part:ident: ignores_case = $ignores_case:literal, from_end = $from_end:literal;)*) => {$(
        #[builtin]
        pub(super) fn $position(
            vm: &mut Vm,
            haystack: &Str,
            needle: &Str,
            #[default(0_i64)] offset: i64,
            encoding: Option<&Str>,
        ) -> Result<OrFalse<usize>> {
            let codec = Codec::new(vm, 4, encoding)?;
            let [text, needle] = [haystack, needle].map(|text| match codec.decode(text) {
                text if $ignores_case => in_case(&text, FOLD_SIMPLE).into(),
                text => text,
            });
            position(vm, &text, needle.as_bytes(), offset, $from_end).map(OrFalse)
        }

        #[builtin]
        fn $part(
            vm: &mut Vm,
            haystack: &Str,
            needle: &Str,
            #[default(false)] before_needle: bool,
            encoding: Option<&Str>,
        ) -> Result<OrFalse<Str>> {
            let Some(at) = $position(vm, haystack, needle, 0, encoding)?.0 else { return Ok(OrFalse(None)) };
            let (start, length) = if before_needle { (0, Some(at as i64)) } else { (at as i64, None) };
            Ok(OrFalse(Some(mb_substr(vm, haystack, start, length, encoding)?)))
        }
    )*};
}

searches! {
    mb_strpos, mb_strstr: ignores_case = false, from_end = false;
    mb_strrpos, mb_strrchr: ignores_case = false, from_end = true;
    mb_stripos, mb_stristr: ignores_case = true, from_end = false;
    mb_strripos, mb_strrichr: ignores_case = true, from_end = true;
}

fn position(vm: &mut Vm, text: &str, needle: &[u8], offset: i64, from_end: bool) -> Result<Option<usize>> {
    let (bytes, start) = (
        text.as_bytes(),
        byte_offset(text, haystack_offset(3, text.chars().count(), offset).map_err(|bad| bad.throw(vm))?),
    );
    let found = if from_end {
        find_last(bytes, needle, start, offset < 0)
    } else {
        find(&bytes[start..], needle).map(|at| start + at)
    };
    Ok(found.map(|at| text[..at].chars().count()))
}

#[builtin]
fn mb_substr_count(vm: &mut Vm, haystack: &Str, needle: &Str, encoding: Option<&Str>) -> Result<usize> {
    if needle.is_empty() {
        return Err(value_error(vm, 2, "must not be empty"));
    }
    let codec = Codec::new(vm, 3, encoding)?;
    Ok(codec.decode(haystack).matches(&*codec.decode(needle)).count())
}
