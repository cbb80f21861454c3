//! `get_meta_tags`, which reads a page as loose tokens and not as HTML: it even finds the tags in a comment.

use jitlab_vm::builtin::OrFalse;
use jitlab_vm::{Array, Result, Str, Vm, builtin};

use crate::file::streams::read_file;

/// These become underscores in a name.
const UNSAFE_IN_NAME: &[u8] = b".\\+*?[^]$() ";

#[derive(Clone, Copy, PartialEq)]
enum Token<'a> {
    Word(&'a [u8]),
    Quoted(&'a [u8]),
    Mark(u8),
}

fn tokens(mut rest: &[u8]) -> impl Iterator<Item = Token<'_>> {
    std::iter::from_fn(move || {
        let start = rest.iter().position(|byte| !b"\n\r\t".contains(byte))?;
        rest = &rest[start..];
        let (token, length) = match rest[0] {
            quote @ (b'"' | b'\'') => {
                // An apostrophe in the text must not swallow the next tag.
                let end = memchr::memchr3(quote, b'<', b'>', &rest[1..]).map_or(rest.len(), |end| end + 1);
                (Token::Quoted(&rest[1..end]), end + usize::from(rest.get(end) == Some(&quote)))
            }
            first if first.is_ascii_alphanumeric() => {
                let length =
                    rest.iter().take_while(|byte| byte.is_ascii_alphanumeric() || b"-_.:".contains(byte)).count();
                (Token::Word(&rest[..length]), length)
            }
            mark => (Token::Mark(mark), 1),
        };
        rest = &rest[length..];
        Some(token)
    })
}

fn attribute<'a>(tag: &[Token<'a>], name: &[u8]) -> Option<&'a [u8]> {
    tag.windows(3).rev().find_map(|tokens| match *tokens {
        [Token::Word(word), Token::Mark(b'='), Token::Word(value) | Token::Quoted(value)] => {
            word.eq_ignore_ascii_case(name).then_some(value)
        }
        _ => None,
    })
}

fn meta_tags(page: &[u8]) -> Array {
    let tokens: Vec<_> = tokens(page).collect();
    let mut found = Array::new();
    for piece in tokens.split(|&token| token == Token::Mark(b'<')).skip(1) {
        let Some(end) = piece.iter().position(|&token| token == Token::Mark(b'>')) else { continue };
        match &piece[..end] {
            [Token::Mark(b'/'), Token::Word(word), ..] if word.eq_ignore_ascii_case(b"head") => break,
            [Token::Word(word), attributes @ ..] if word.eq_ignore_ascii_case(b"meta") => {
                let Some(name) = attribute(attributes, b"name") else { continue };
                let safe = |byte: &u8| if UNSAFE_IN_NAME.contains(byte) { b'_' } else { byte.to_ascii_lowercase() };
                let name = Str::from(name.iter().map(safe).collect::<Vec<_>>());
                found.insert(&name, attribute(attributes, b"content").unwrap_or_default());
            }
            _ => {}
        }
    }
    found
}

#[builtin]
pub(super) fn get_meta_tags(
    vm: &mut Vm,
    filename: &Str,
    #[default(false)] use_include_path: bool,
) -> Result<OrFalse<Array>> {
    Ok(OrFalse(read_file(vm, filename, use_include_path)?.map(|page| meta_tags(&page))))
}
