//! Source text on its way through the parser, which takes UTF-8 where PHP takes bytes.
//!
//! In a file that is not UTF-8, each stray byte becomes one of the last 128 code points, and turns back into that byte
//! in every name and string.

use std::borrow::Cow;

use jitlab_bytecode::Bytes;
use php_ast::{Comment, CommentKind, Span, StmtKind};
use php_rs_parser::bumpalo::Bump;
use php_rs_parser::diagnostics::{ForbiddenRule, ParseError, Phase};
use php_rs_parser::source_map::SourceMap;
use php_rs_parser::{ParseOptions, PhpVersion};

use crate::{CompileError, ErrorKind, SourceKind, Stmt};

/// Byte `b`, which is at least 0x80, stands as the code point `STAND_IN_BASE + b`.
const STAND_IN_BASE: u32 = 0x10_FF00;

pub struct Source<'a> {
    text: Cow<'a, str>,
    has_stand_ins: bool,
    original_length: usize,
    lines: SourceMap,
}

fn stand_in(byte: u8) -> char {
    char::from_u32(STAND_IN_BASE + u32::from(byte)).expect("the last code point is 0x10FFFF")
}

fn byte_behind(character: char) -> Option<u8> {
    let offset = u32::from(character).checked_sub(STAND_IN_BASE)?;
    u8::try_from(offset).ok().filter(|byte| !byte.is_ascii())
}

fn with_stand_ins(bytes: &[u8]) -> String {
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        for character in chunk.valid().chars() {
            match byte_behind(character) {
                Some(_) => text.extend(character.encode_utf8(&mut [0; 4]).bytes().map(stand_in)),
                None => text.push(character),
            }
        }
        text.extend(chunk.invalid().iter().copied().map(stand_in));
    }
    text
}

/// In a heredoc `\"` is no escape, but the parser takes it for one, so its backslash is doubled.
fn with_heredoc_quotes_kept(text: &str) -> String {
    let (mut kept, mut copied) = (String::with_capacity(text.len()), 0);
    for token in php_lexer::lex_all(text).0.iter().filter(|token| token.kind == php_lexer::TokenKind::Heredoc) {
        let (mut at, bytes) = (token.span.start as usize, &text.as_bytes()[..token.span.end as usize]);
        while at < bytes.len() {
            at = match &bytes[at..] {
                [b'\\', b'"', ..] => {
                    kept.extend([&text[copied..at], "\\"]);
                    copied = at;
                    at + 2
                }
                [b'\\', ..] => at + 2,
                _ => at + 1,
            };
        }
    }
    kept + &text[copied..]
}

impl<'a> Source<'a> {
    pub fn new(bytes: &'a [u8], kind: SourceKind) -> Self {
        let mut text = str::from_utf8(bytes).map_or_else(|_| Cow::Owned(with_stand_ins(bytes)), Cow::Borrowed);
        let has_stand_ins = matches!(text, Cow::Owned(_));
        if kind == SourceKind::Eval {
            text = format!("<?php {text}").into();
        }
        if text.contains("<<<") && text.contains("\\\"") {
            text = with_heredoc_quotes_kept(&text).into();
        }
        Self { lines: SourceMap::new(&text), text, has_stand_ins, original_length: bytes.len() }
    }

    pub fn parse<'t>(&'t self, arena: &'t Bump) -> Result<php_ast::Program<'t, 't>, CompileError> {
        let options = ParseOptions::default().version(PhpVersion::Php85).source_map(false);
        let parsed = php_rs_parser::parse_arena_with(arena, &self.text, &options);
        // PHP parses the whole file before it compiles any of it.
        match parsed.errors.iter().min_by_key(|error| error.phase() == Phase::Compile) {
            Some(error) => Err(self.rejection(error)),
            None => Ok(parsed.program),
        }
    }

    fn rejection(&self, error: &ParseError) -> CompileError {
        use ForbiddenRule::{
            AbstractFinalConflict, DuplicateModifier, InvalidConstantModifier, ModifierNotAllowed,
            MultipleSetVisibilityModifiers, MultipleVisibilityModifiers,
        };
        let (kind, message) = match error.forbidden_rule() {
            None => (ErrorKind::Parse, self.syntax_message(error)),
            Some(
                AbstractFinalConflict
                | DuplicateModifier
                | InvalidConstantModifier
                | ModifierNotAllowed
                | MultipleSetVisibilityModifiers
                | MultipleVisibilityModifiers,
            ) => (ErrorKind::Fatal, error.to_string()),
            Some(rule) if rule.phase() == Phase::Compile => (ErrorKind::Fatal, error.to_string()),
            Some(_) => (ErrorKind::Parse, error.to_string()),
        };
        CompileError { kind, message, line: self.line(error.span().start) }
    }

    fn syntax_message(&self, error: &ParseError) -> String {
        let ParseError::Expected { expected, found, span, .. } = error else { return format!("syntax error, {error}") };
        // The parser describes a fixed token in single quotes, and any other by its kind.
        let token = |description: &str| Some(description.strip_prefix('\'')?.strip_suffix('\'')?.to_owned());
        let unexpected = match (token(found), self.slice(*span)) {
            (Some(token), _) => format!("token \"{token}\""),
            (None, "") => found.to_string(),
            (None, text) => format!("{found} \"{}\"", text.lines().next().unwrap_or(text)),
        };
        let expecting = token(expected).map(|token| format!(", expecting \"{token}\"")).unwrap_or_default();
        format!("syntax error, unexpected {unexpected}{expecting}")
    }

    pub fn line(&self, offset: u32) -> u32 {
        self.lines.offset_to_line_col(offset).line + 1
    }

    pub fn last_line(&self, span: Span) -> u32 {
        self.line(span.end.saturating_sub(1))
    }

    /// The doc comment of a closure or hook, for which the tree has none. As in PHP, it may stand before the start of
    /// the statement, as in `/** … */ $f = function () {}`.
    pub fn doc_comment_before(&self, offset: u32) -> Option<Comment<'_>> {
        let before = &self.text[..offset as usize];
        let end = before.rfind(['/', ';', '{', '}'])? + 1;
        let start = before[..end].strip_suffix("*/")?.rfind("/*")?;
        let text = &before[start..end];
        let is_doc = text.strip_prefix("/**")?.starts_with(|next: char| next.is_ascii_whitespace());
        is_doc.then_some(Comment { kind: CommentKind::Doc, text, span: Span::new(start as u32, end as u32) })
    }

    pub fn slice(&self, span: Span) -> &str {
        self.text.get(span.start as usize..span.end as usize).unwrap_or_default()
    }

    /// The bytes that the file had where the parser saw `parsed`.
    pub fn original(&self, parsed: &[u8]) -> Bytes {
        if !self.has_stand_ins {
            return parsed.into();
        }
        let mut bytes = Vec::with_capacity(parsed.len());
        for chunk in parsed.utf8_chunks() {
            for character in chunk.valid().chars() {
                match byte_behind(character) {
                    Some(byte) => bytes.push(byte),
                    None => bytes.extend(character.encode_utf8(&mut [0; 4]).bytes()),
                }
            }
            bytes.extend(chunk.invalid());
        }
        bytes.into()
    }

    /// Where the data after `__halt_compiler();` starts, if that is what `statement` is.
    pub fn halt_offset(&self, statement: &Stmt) -> Option<usize> {
        let StmtKind::HaltCompiler(data) = statement.kind else { return None };
        Some(self.original_length - self.original(data.as_bytes()).len())
    }
}
