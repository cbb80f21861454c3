//! Turns the parser's diagnostics into the one error that PHP would report.
//!
//! PHP parses a whole file before it compiles any of it, so a syntax error comes before every broken rule.

mod syntax;
mod tokens;

use std::ops::ControlFlow;

use php_ast::visitor::{Visitor, walk_expr};
use php_ast::{ExprKind, Span};
use php_lexer::TokenKind;
use php_rs_parser::diagnostics::{ForbiddenRule, ParseError, Phase};

use self::tokens::Tokens;
use crate::expressions::condition::skips_right_side;
use crate::source::{Source, nesting};
use crate::{CompileError, ErrorKind, Expr, Stmt};

pub const TOO_DEEP: &str = "Code cannot be nested more than 512 levels deep";

/// Fails with a syntax error or a tree too deep to walk. Otherwise gives the first broken rule, which leaves the tree
/// whole.
pub fn review<'a>(
    source: &'a Source<'a>,
    errors: &[ParseError],
    statements: &[Stmt<'a>],
) -> Result<Option<CompileError>, CompileError> {
    if errors.is_empty() {
        return nesting::check(source, statements).map(|()| None);
    }
    let tokens = Tokens::new(source);
    if let Some(error) = errors.iter().find(|error| is_syntax_error(&tokens, error)) {
        return Err(tokens.syntax_error(error));
    }
    nesting::check(source, statements)?;
    let mut skipped = SkippedCode::default();
    let _ = statements.iter().try_for_each(|statement| skipped.visit_stmt(statement));
    let counted = errors.iter().filter(|error| !skipped.contains(error.span()));
    Ok(counted.min_by_key(|error| lateness(error)).map(|error| broken_rule(&tokens, error)))
}

fn is_syntax_error(tokens: &Tokens, error: &ParseError) -> bool {
    use TokenKind::{False, Identifier, Null, Parent_, Self_, True};
    let kind = tokens.kind(tokens.index_at(error.span().start));
    let is_callable = tokens.source.slice(error.span()).eq_ignore_ascii_case("callable");
    match error.forbidden_rule() {
        // To PHP these words are no keywords, but names that it refuses later.
        Some(ForbiddenRule::ReservedClassName | ForbiddenRule::KeywordAsDeclarationName) => {
            !matches!(kind, Identifier | Self_ | Parent_ | True | False | Null) || is_callable
        }
        Some(ForbiddenRule::ReferenceToNonReferenceable) => {
            tokens.kind_before(tokens.index_at(error.span().start)) == TokenKind::Ampersand
        }
        _ => error.phase() == Phase::Parse,
    }
}

fn broken_rule(tokens: &Tokens, error: &ParseError) -> CompileError {
    let at = tokens.index_at(error.span().start);
    let mut message = error.to_string();
    let mut place = error.span().start;
    match error.forbidden_rule() {
        Some(ForbiddenRule::KeywordAsDeclarationName) if tokens.kind_before(at) == TokenKind::Const => {
            message = format!("Cannot redeclare constant '{}'", tokens.text(at));
        }
        Some(ForbiddenRule::VirtualPropertyAsymmetricVisibility) => {
            message = message.replacen("get-only", "Read-only", 1).replacen("set-only", "Write-only", 1);
            place = first_hook(tokens, at);
        }
        Some(ForbiddenRule::ClassFetchOnLiteral) if is_in_constant(tokens, at) && message.ends_with("array") => {
            message = "(expression)::class cannot be used in constant expressions".to_owned();
        }
        Some(ForbiddenRule::UnparenthesizedNestedTernary) => message = nested_ternary(tokens, error.span(), message),
        Some(ForbiddenRule::VirtualPropertyDefault | ForbiddenRule::StaticPropertyHooks) => {
            place = first_hook(tokens, at)
        }
        Some(ForbiddenRule::NestedNamespace) if tokens.kind(at + 2) == TokenKind::Semicolon => {
            message = "Cannot mix bracketed namespace declarations with unbracketed namespace declarations".to_owned();
        }
        Some(ForbiddenRule::NamespaceNotFirst) => {
            let keyword = (at..).find(|&it| matches!(tokens.kind(it), TokenKind::Namespace | TokenKind::Eof));
            place = tokens.get(keyword.unwrap_or(at)).span.start;
        }
        _ if let Some(target) = attribute_target(tokens, at) => place = tokens.get(target).span.start,
        _ => {}
    }
    CompileError::new(ErrorKind::Fatal, message, tokens.source.line(place))
}

/// PHP checks some rules only after others that the same code may break.
fn lateness(error: &ParseError) -> u8 {
    match error.forbidden_rule() {
        Some(ForbiddenRule::CodeOutsideNamespace | ForbiddenRule::AbstractMemberInConcreteClass) => 2,
        Some(ForbiddenRule::NestedNamespace | ForbiddenRule::MissingHookBody) => 1,
        _ => 0,
    }
}

fn first_hook(tokens: &Tokens, property: usize) -> u32 {
    let brace = (property..).find(|&index| matches!(tokens.kind(index), TokenKind::LeftBrace | TokenKind::Eof));
    tokens.get(brace.map_or(property, |brace| brace + 1)).span.start
}

fn is_in_constant(tokens: &Tokens, at: usize) -> bool {
    let start = tokens.last_of(at, |kind| matches!(kind, TokenKind::Const | TokenKind::Semicolon));
    start.is_some_and(|start| tokens.kind(start) == TokenKind::Const)
}

/// A mistake in an attribute has the line of the declaration after it.
fn attribute_target(tokens: &Tokens, at: usize) -> Option<usize> {
    let mut around = std::iter::successors(Some(at), |&inner| tokens.enclosing(inner)).take(3);
    let mut next = around.find(|&index| tokens.kind(index) == TokenKind::HashBracket)?;
    while tokens.kind(next) == TokenKind::HashBracket {
        next = tokens.after_group(next);
    }
    Some(next)
}

fn nested_ternary(tokens: &Tokens, span: Span, both_are_long: String) -> String {
    let at = tokens.index_at(span.start);
    let is_question = |index: &usize| tokens.kind(*index) == TokenKind::Question;
    let outer = (at..tokens.index_at(span.end).max(at + 1)).rev().find(is_question);
    let inner = outer.and_then(|outer| (0..outer).rev().find(is_question));
    let is_short = |question: Option<usize>| question.is_some_and(|it| tokens.kind(it + 1) == TokenKind::Colon);
    let [written, left, right] = match (is_short(inner), is_short(outer)) {
        (true, false) => ["a ?: b ? c : d", "(a ?: b) ? c : d", "a ?: (b ? c : d)"],
        (false, true) => ["a ? b : c ?: d", "(a ? b : c) ?: d", "a ? b : (c ?: d)"],
        _ => return both_are_long,
    };
    format!("Unparenthesized `{written}` is not supported. Use either `{left}` or `{right}`")
}

/// The right sides of `false && …` and its like. PHP never compiles them, so they can break no rule.
#[derive(Default)]
struct SkippedCode(Vec<Span>);

impl SkippedCode {
    fn contains(&self, span: Span) -> bool {
        self.0.iter().any(|skipped| (skipped.start..skipped.end).contains(&span.start))
    }
}

impl<'a> Visitor<'a, 'a> for SkippedCode {
    type Break = ();

    fn visit_expr(&mut self, expr: &Expr<'a>) -> ControlFlow<()> {
        if let ExprKind::Binary(binary) = &expr.kind
            && skips_right_side(binary)
        {
            self.0.push(binary.right.span);
        }
        walk_expr(self, expr)
    }
}
