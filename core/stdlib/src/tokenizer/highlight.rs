//! Source in colour, and source without its comments.

use jitlab_vm::builtin::{Builtin, Library};
use jitlab_vm::{Result, Str, Value, Vm, builtin};

use super::kinds::*;
use super::tokens;
use crate::file::streams::read_file;
use crate::running::warn;

pub(super) static LIBRARY: Library = Library {
    functions: &[highlight_string::BUILTIN, highlight_file::BUILTIN, SHOW_SOURCE, php_strip_whitespace::BUILTIN],
    ..Library::EMPTY
};

const SHOW_SOURCE: Builtin = Builtin { name: "show_source", ..highlight_file::BUILTIN };
const PLAIN: &str = "highlight.html";

fn colour_setting(kind: u16) -> &'static str {
    match kind {
        T_INLINE_HTML => PLAIN,
        T_COMMENT | T_DOC_COMMENT => "highlight.comment",
        T_ENCAPSED_AND_WHITESPACE | T_CONSTANT_ENCAPSED_STRING => "highlight.string",
        _ if kind == u16::from(b'"') => "highlight.string",
        T_OPEN_TAG..=T_CLOSE_TAG | T_LINE..=T_NS_C | T_LNUMBER..=T_NUM_STRING => "highlight.default",
        _ => "highlight.keyword",
    }
}

#[builtin]
#[returns("string|true")]
fn highlight_string(vm: &mut Vm, string: &Str, #[default(false)] r#return: bool) -> Result<Value> {
    let colour = |vm: &Vm, setting| format!(" style=\"color: {}\">", Str::from(vm.ini(setting)));
    let (mut html, mut current) = (Str::from(format!("<pre><code{}", colour(vm, PLAIN))), PLAIN);
    for token in tokens(vm, string, 0)? {
        let wanted = if token.kind == T_WHITESPACE { current } else { colour_setting(token.kind) };
        if wanted != current && current != PLAIN {
            html.push_bytes(b"</span>");
        }
        if wanted != current && wanted != PLAIN {
            html.push_bytes(format!("<span{}", colour(vm, wanted)).as_bytes());
        }
        current = wanted;
        for byte in token.text.chunks(1) {
            html.push_bytes(match byte {
                b"<" => b"&lt;",
                b">" => b"&gt;",
                b"&" => b"&amp;",
                b"\t" => b"    ",
                _ => byte,
            });
        }
    }
    html.push_bytes(if current == PLAIN { b"</code></pre>" } else { b"</span></code></pre>" });
    if r#return {
        return Ok(html.into());
    }
    vm.request.output.write(&html);
    Ok(Value::TRUE)
}

#[builtin]
#[returns("string|bool")]
fn highlight_file(vm: &mut Vm, filename: &Str, #[default(false)] r#return: bool) -> Result<Value> {
    match read_file(vm, filename, true)? {
        Some(source) => highlight_string(vm, &source, r#return),
        None => warn(vm, format_args!("Failed opening '{filename}' for highlighting")).map(|()| Value::FALSE),
    }
}

#[builtin]
fn php_strip_whitespace(vm: &mut Vm, filename: &Str) -> Result<Str> {
    let source = read_file(vm, filename, true)?.unwrap_or_default();
    let (mut stripped, mut after_space) = (Str::empty(), false);
    let mut tokens = tokens(vm, &source, 0)?.into_iter();
    while let Some(token) = tokens.next() {
        match token.kind {
            T_COMMENT | T_DOC_COMMENT => continue,
            T_WHITESPACE if after_space => {}
            T_WHITESPACE => stripped.push(b' '),
            T_END_HEREDOC => {
                let follower = tokens.next().filter(|next| next.kind != T_WHITESPACE);
                stripped.push_bytes(&[token.text, follower.map_or(b"", |next| next.text), b"\n"].concat());
            }
            _ => stripped.push_bytes(token.text),
        }
        after_space = matches!(token.kind, T_WHITESPACE | T_END_HEREDOC);
    }
    Ok(stripped)
}

#[cfg(test)]
mod tests {
    use crate::testing::php;

    #[test]
    fn neighbours_of_one_colour_share_a_span() {
        let expected =
            r#"<pre><code style="color: #000000">a<span style="color: #0000BB">&lt;?php $b </span></code></pre>"#;
        assert_eq!(php("highlight_string('a<?php $b ');"), expected);
    }
}
