//! `strip_tags`.

use std::ops::Range;

use jitlab_vm::{Array, Result, Str, Value, Vm, builtin};

use crate::string::bytes::{find, is_space, lowercase};
use crate::string::escapes::unescape;

/// The length of the tag, comment or processing instruction that `text` starts with, if it ends.
fn markup_length(text: &[u8]) -> Option<usize> {
    if text.starts_with(b"<!--") {
        return find(text, b"-->").map(|at| at + 3);
    }
    let is_code = text.starts_with(b"<?") && !text.get(2..5).is_some_and(|name| name.eq_ignore_ascii_case(b"xml"));
    let (mut quote, mut depth, mut parentheses) = (None, 0, 0_isize);
    for (at, &byte) in text.iter().enumerate() {
        match byte {
            b'"' | b'\'' if is_code && text[at - 1] == b'\\' => {}
            _ if quote.is_some() => quote = quote.filter(|&open| open != byte),
            b'"' | b'\'' => quote = Some(byte),
            b'<' if !is_code && !text.get(at + 1).copied().is_some_and(is_space) => depth += 1,
            b'(' => parentheses += 1,
            b')' => parentheses -= 1,
            b'>' if depth == 1 || (is_code && parentheses == 0 && text[at - 1] == b'?') => return Some(at + 1),
            b'>' if !is_code => depth -= 1,
            _ => {}
        }
    }
    None
}

fn tag_name(tag: &[u8]) -> Range<usize> {
    let start = if tag.starts_with(b"</") { 2 } else { 1 };
    let len = tag[start..].iter().take_while(|&&byte| !is_space(byte) && byte != b'>').count();
    start..start + len - usize::from(tag[start..start + len].ends_with(b"/"))
}

/// Unlike `strip_tags`, this takes a `<` with a space after it for the start of a tag too, and drops null bytes.
pub(crate) fn strip_tags_of_any_shape(text: &Str) -> Str {
    let text = Str::from(Vec::from_iter(text.iter().copied().filter(|&byte| byte != 0)));
    unescape(&text, b'<', |rest, _| {
        let markup = &text[text.len() - rest.len() - 1..];
        let is_spaced = rest.first().copied().is_some_and(is_space);
        let end = if is_spaced { memchr::memchr(b'>', markup) } else { markup_length(markup).map(|len| len - 1) };
        Some(end.unwrap_or(rest.len()))
    })
}

#[builtin]
pub(super) fn strip_tags(
    vm: &mut Vm,
    string: &Str,
    #[php("array|string")] allowed_tags: Option<&Value>,
) -> Result<Str> {
    let mut allowed = allowed_tags.and_then(Value::as_str).cloned().unwrap_or_default();
    for name in allowed_tags.and_then(Value::as_array).into_iter().flat_map(Array::values) {
        allowed.push_bytes(&Str::concat(&[b"<", &vm.to_str(&name.copied())?, b">"]));
    }
    let allowed = lowercase(&allowed);
    let stripped = unescape(string, b'<', |rest, out| {
        if rest.first().copied().is_some_and(is_space) {
            return None;
        }
        let markup = &string[string.len() - rest.len() - 1..];
        let Some(len) = markup_length(markup) else { return Some(rest.len()) };
        let mut tag = &markup[..len];
        while tag.starts_with(b"<<") && tag.ends_with(b">>") {
            tag = &tag[1..tag.len() - 1];
        }
        if !allowed.is_empty() && find(&allowed, &lowercase(&Str::concat(&[b"<", &tag[tag_name(tag)], b">"]))).is_some()
        {
            out.push_bytes(tag);
        }
        Some(len - 1)
    });
    Ok(unescape(&stripped, 0, |_, _| Some(0)))
}
