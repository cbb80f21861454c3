//! Rewrites the few spellings that the parser reads otherwise than PHP does. No line is added or lost.

use std::borrow::Cow;

use memchr::memmem;
use php_lexer::{Lexer, Token, TokenKind};

pub fn for_parser(mut text: Cow<'_, str>, has_short_tags: bool) -> Cow<'_, str> {
    if has_short_tags && memmem::find_iter(text.as_bytes(), "<?").any(|at| long_tag_length(&text[at..]).is_none()) {
        text = with_long_tags(&text).into();
    }
    let contains = |needle: &str| memmem::find(text.as_bytes(), needle.as_bytes()).is_some();
    if (contains("<<<") && contains("\\\"")) || contains("\\`") {
        text = with_quotes_respelled(&text).into();
    }
    text
}

/// Works round two escapes that the parser misreads: in a heredoc `\"` is none, and between backticks `` \` `` is one.
fn with_quotes_respelled(text: &str) -> String {
    let (mut respelled, mut copied) = (String::with_capacity(text.len()), 0);
    for token in php_lexer::lex_all(text).0 {
        let (mut at, bytes) = (token.span.start as usize, &text.as_bytes()[..token.span.end as usize]);
        while at < bytes.len() && matches!(token.kind, TokenKind::Heredoc | TokenKind::BacktickString) {
            let spelling = match (&bytes[at..], token.kind) {
                ([b'\\', b'"', ..], _) => Some(r#"\\""#),
                ([b'\\', b'`', ..], TokenKind::BacktickString) => Some(r"\x60"),
                _ => None,
            };
            if let Some(spelling) = spelling {
                respelled.extend([&text[copied..at], spelling]);
                copied = at + 2;
            }
            at += if bytes[at] == b'\\' { 2 } else { 1 };
        }
    }
    respelled + &text[copied..]
}

/// The length of the `<?php` or `<?=` that `text` starts with.
fn long_tag_length(text: &str) -> Option<usize> {
    let ends_there = text.as_bytes().get("<?php".len()).is_none_or(u8::is_ascii_whitespace);
    let starts_with = |tag: &str| text.get(..tag.len()).is_some_and(|start| start.eq_ignore_ascii_case(tag));
    ["<?=", "<?php"].into_iter().find(|&tag| starts_with(tag) && (tag == "<?=" || ends_there)).map(str::len)
}

/// Unless `php.ini` forbids it, `<?` alone opens code. The parser does not know that tag, so it is written out.
fn with_long_tags(text: &str) -> String {
    let (mut long, mut copied) = (String::with_capacity(text.len()), 0);
    while let Some(tag) = text[copied..].find("<?").map(|distance| copied + distance) {
        let length = long_tag_length(&text[tag..]);
        let code = tag + length.unwrap_or("<?".len());
        let mut lexer = Lexer::new_at(text, code);
        let last = std::iter::repeat_with(|| lexer.next_token())
            .find(|token| matches!(token.kind, TokenKind::CloseTag | TokenKind::HaltCompiler | TokenKind::Eof));
        let end = last.filter(|it| it.kind == TokenKind::CloseTag).map_or(text.len(), |it| it.span.end as usize);
        long.extend([&text[copied..code], if length.is_none() { "php " } else { "" }, &text[code..end]]);
        copied = end;
    }
    long + &text[copied..]
}

/// Joins `else if` into `elseif`. Whatever follows the two words keeps its offset.
pub fn with_elseif(text: &str) -> String {
    let mut tokens = php_lexer::lex_all(text).0;
    tokens.retain(|token| !token.kind.is_comment());
    let mut respelled = String::with_capacity(text.len());
    for (index, token) in tokens.iter().enumerate().filter(|(_, token)| token.kind == TokenKind::Else) {
        let [keyword, rest @ ..] = &tokens[index + 1..] else { break };
        // `else if (…):` opens a statement of its own, which ends at an `endif`.
        if keyword.kind != TokenKind::If || kind_after_parentheses(rest) == Some(TokenKind::Colon) {
            continue;
        }
        let between = &text[token.span.end as usize..keyword.span.start as usize];
        let before = &text[respelled.len()..token.span.start as usize];
        respelled.extend([before, "elseif", between]);
    }
    let copied = respelled.len();
    respelled + &text[copied..]
}

/// `tokens` starts with an opening parenthesis.
fn kind_after_parentheses(tokens: &[Token]) -> Option<TokenKind> {
    let mut depth = 0;
    let closing = tokens.iter().position(|token| {
        depth += i32::from(token.kind == TokenKind::LeftParen) - i32::from(token.kind == TokenKind::RightParen);
        depth == 0
    })?;
    tokens.get(closing + 1).map(|token| token.kind)
}
