//! Source text on its way through the parser, which takes UTF-8 where PHP takes bytes.
//!
//! In a file that is not UTF-8, each stray byte becomes one of 128 private-use code points, and turns back into that
//! byte in every name and string.

mod lines;
pub(crate) mod nesting;
mod respell;

use std::borrow::Cow;
use std::hash::BuildHasher;

use jitlab_bytecode::{Bytes, stand_ins};
use php_ast::{Attribute, Comment, CommentKind, Span, StmtKind};
use php_lexer::{Lexer, TokenKind};
use php_rs_parser::bumpalo::Bump;
use php_rs_parser::{ArenaParseResult, ParseOptions, PhpVersion};
use rustc_hash::FxBuildHasher;

use self::lines::Lines;
use crate::{Dialect, SourceKind, Stmt};

/// How many bytes before a closure its doc comment may end. The bound keeps a long list of closures linear.
const MAX_DOC_DISTANCE: usize = 500;

pub struct Source<'a> {
    text: Cow<'a, str>,
    kind: SourceKind,
    pub dialect: &'a Dialect,
    has_stand_ins: bool,
    original_length: usize,
    lines: Lines,
}

pub fn is_doc_comment(comment: &str) -> bool {
    comment.strip_prefix("/**").is_some_and(|rest| rest.starts_with(|next: char| next.is_ascii_whitespace()))
}

impl<'a> Source<'a> {
    pub fn new(bytes: &'a [u8], kind: SourceKind, dialect: &'a Dialect) -> Self {
        let mut text = stand_ins::encode(bytes);
        let has_stand_ins = matches!(text, Cow::Owned(_));
        if kind == SourceKind::Eval {
            text = format!("<?php {text}").into();
        }
        let text = respell::for_parser(text, !dialect.forbids_short_tags);
        Self { lines: Lines::of(text.as_bytes()), kind, dialect, text, has_stand_ins, original_length: bytes.len() }
    }

    /// The parser counts each `else if` as one more level of nesting, and `elseif` as none.
    pub fn flatten_else_if_chains(&mut self) {
        self.text = respell::with_elseif(&self.text).into();
    }

    pub fn parse<'t>(&'t self, arena: &'t Bump) -> ArenaParseResult<'t, 't> {
        let options = ParseOptions::default().version(PhpVersion::Php85).source_map(false);
        php_rs_parser::parse_arena_with(arena, &self.text, &options)
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    /// Where the numbering of anonymous classes starts. The `eval`s of one line share a file name, so their code has to
    /// keep their classes apart.
    pub fn first_class_number(&self) -> u32 {
        if self.kind == SourceKind::Eval { FxBuildHasher.hash_one(&self.text) as u32 / 2 } else { 0 }
    }

    /// A declaration from its keyword on, which is where PHP takes it to start: attributes and modifiers are left out.
    pub fn past_modifiers(&self, declaration: Span, attributes: &[Attribute]) -> Span {
        use TokenKind::{Class, Enum_, Eof, Fn_, Function, Interface, Trait};
        let start = attributes.last().map_or(declaration.start, |last| last.span.end);
        let mut lexer = Lexer::new_at(&self.text, start as usize);
        let keyword = std::iter::repeat_with(|| lexer.next_token())
            .find(|token| matches!(token.kind, Function | Fn_ | Class | Interface | Trait | Enum_ | Eof));
        Span::new(keyword.map_or(start, |token| token.span.start).min(declaration.end), declaration.end)
    }

    pub fn is_followed_by_colon(&self, offset: u32) -> bool {
        let mut lexer = Lexer::new_at(&self.text, offset as usize);
        let next = std::iter::repeat_with(|| lexer.next_token().kind).find(|kind| !kind.is_comment());
        next == Some(TokenKind::Colon)
    }

    pub fn line(&self, offset: u32) -> u32 {
        self.lines.number_at(offset)
    }

    pub fn last_line(&self, span: Span) -> u32 {
        self.line(span.end.saturating_sub(1))
    }

    /// The doc comment of a closure or hook, for which the tree has none. As in PHP, it may stand before the start of
    /// the statement, as in `/** … */ $f = function () {}`.
    pub fn doc_comment_before(&self, offset: u32) -> Option<Comment<'_>> {
        let before = &self.text[..offset as usize];
        let distance = before.bytes().rev().take(MAX_DOC_DISTANCE).position(|byte| b"/;{}".contains(&byte))?;
        let end = before.len() - distance;
        let start = before[..end].strip_suffix("*/")?.rfind("/*")?;
        let text = &before[start..end];
        is_doc_comment(text).then_some(Comment {
            kind: CommentKind::Doc,
            text,
            span: Span::new(start as u32, end as u32),
        })
    }

    /// A doc comment with only white space between it and `offset`, as in `const /** … */ NAME`.
    pub fn doc_comment_ending_at(&self, offset: u32) -> Option<Comment<'_>> {
        let is_adjacent = self.text.get(..offset as usize)?.trim_end().ends_with("*/");
        if is_adjacent { self.doc_comment_before(offset) } else { None }
    }

    pub fn slice(&self, span: Span) -> &str {
        self.text.get(span.start as usize..span.end as usize).unwrap_or_default()
    }

    /// The bytes that the file had where the parser saw `parsed`.
    pub fn original(&self, parsed: &[u8]) -> Bytes {
        if self.has_stand_ins { stand_ins::decode(parsed).into() } else { parsed.into() }
    }

    /// Where the data after `__halt_compiler();` starts, if that is what `statement` is.
    pub fn halt_offset(&self, statement: &Stmt) -> Option<usize> {
        let StmtKind::HaltCompiler(data) = statement.kind else { return None };
        Some(self.original_length - self.original(data.as_bytes()).len())
    }
}
