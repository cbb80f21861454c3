//! Syntax errors in PHP's words.
//!
//! The unexpected token is named as PHP names it. What was expected depends on the state of PHP's own parser, and is
//! given only where the surroundings make it plain.

use php_ast::Span;
use php_lexer::TokenKind;
use php_rs_parser::diagnostics::{ForbiddenRule, ParseError};

use super::tokens::Tokens;
use crate::{CompileError, ErrorKind};

const COMMA_OR_SEMICOLON: &str = r#""," or ";""#;
const DEREFERENCE: &str = r#""->" or "?->" or "[""#;

impl Tokens<'_> {
    fn error(&self, kind: ErrorKind, message: impl Into<String>, index: usize) -> CompileError {
        CompileError::new(kind, message, self.line(index))
    }

    fn unexpected(&self, index: usize, expected: &str) -> CompileError {
        match self.bracket_mismatch(index) {
            Some(message) => self.error(ErrorKind::Parse, message, index),
            None => self.error(ErrorKind::Parse, syntax_message(&self.describe(index), expected), index),
        }
    }

    pub fn syntax_error(&self, error: &ParseError) -> CompileError {
        let at = self.index_at(error.span().start);
        if let Some(error) = self.unfinished_heredoc(at) {
            return error;
        }
        match error {
            ParseError::Expected { expected, .. } => self.misplaced(at, expected),
            ParseError::ExpectedAfter { after, .. } if after == "expression" => match self.kind_before(at) {
                TokenKind::Readonly => self.unexpected(at, r#""abstract" or "final" or "readonly" or "class""#),
                _ => self.unexpected(at, ""),
            },
            ParseError::ExpectedAfter { expected, .. } => self.misplaced(at, expected),
            ParseError::UnclosedDelimiter { .. } => self.unexpected(at, self.expected_after_expression(at)),
            ParseError::UnmatchedDelimiter { .. } => self.unexpected(at, ""),
            ParseError::UnterminatedString { span, .. } => self.unterminated_string(*span),
            ParseError::NestingTooDeep { .. } => self.error(ErrorKind::Fatal, super::TOO_DEEP, at),
            _ => self.forbidden(error, at),
        }
    }

    fn misplaced(&self, at: usize, expected: &str) -> CompileError {
        let (kind, before, text) = (self.kind(at), self.kind_before(at), self.text(at));
        if let Some(error) = self.misplaced_declaration(at, expected) {
            return error;
        }
        if let Some(expected) = self.expected_in_group_use(at) {
            return self.unexpected(at, expected);
        }
        let is_after_comma = before == TokenKind::Comma;
        match expected {
            "'\\'" if self.kind_before(at.saturating_sub(1)) == TokenKind::New => self.unexpected(at - 1, r#"":""#),
            "'\\'" if self.kind_before(at.saturating_sub(1)) == TokenKind::Namespace => {
                self.error(ErrorKind::Fatal, format!("Cannot use '{}' as namespace name", self.text(at - 1)), at)
            }
            "class name" if matches!(kind, TokenKind::Abstract | TokenKind::Final) && before == TokenKind::New => {
                self.error(ErrorKind::Modifiers, format!("Cannot use the {text} modifier on an anonymous class"), at)
            }
            "variable" if kind == TokenKind::Abstract => {
                self.error(ErrorKind::Modifiers, "Cannot use the abstract modifier on a parameter", at)
            }
            "identifier" if text == "<?=" => self.error(ErrorKind::Parse, "Cannot use \"<?=\" as an identifier", at),
            "identifier" if matches!(before, TokenKind::DoubleColon | TokenKind::HashBracket) => {
                self.unexpected(at, "")
            }
            "class name" if before == TokenKind::New => self.unexpected(at, ""),
            "identifier" | "class name" | "interface name" | "trait name" => self.unexpected(at, "identifier"),
            "variable" if before == TokenKind::Global && kind == TokenKind::Variable => {
                self.unexpected(at + 1, COMMA_OR_SEMICOLON)
            }
            "variable" => self.unexpected(at, "variable"),
            "member name" => self.unexpected(at, r#"identifier or variable or "{" or "$""#),
            "class member" => self.unexpected(at, r#""function""#),
            "namespace name" => self.unexpected(at, r#""{""#),
            "expression" if is_after_comma => self.unexpected(at, self.closer_of_list(at)),
            "expression" if self.starts_top_level_statement(at) => self.unexpected(at, "end of file"),
            "';'" => self.unexpected(at, self.expected_after_expression(at)),
            "'&'" => self.unexpected(at, r#"token "&""#),
            fixed if fixed.starts_with('\'') => self.unexpected(at, &fixed.replace('\'', "\"")),
            _ => self.unexpected(at, ""),
        }
    }

    /// Mistakes that PHP's grammar lets through, for its compiler to name.
    fn misplaced_declaration(&self, at: usize, expected: &str) -> Option<CompileError> {
        let message = match (expected, self.kind(at)) {
            ("class member", TokenKind::Case) => "Case can only be used in enums".to_owned(),
            ("'get' or 'set'", TokenKind::Identifier) => {
                let hooks = self.enclosing(at)?;
                let property = self.last_of(hooks, |kind| kind == TokenKind::Variable)?;
                let class = self.last_of(hooks, |kind| {
                    matches!(kind, TokenKind::Class | TokenKind::Interface | TokenKind::Trait)
                })?;
                let namespace = self.last_of(class, |kind| kind == TokenKind::Namespace);
                let namespace =
                    namespace.map(|keyword| keyword + 1).filter(|&name| self.kind(name) == TokenKind::Identifier);
                let class = crate::names::qualify(namespace.map_or("", |name| self.text(name)), self.text(class + 1));
                let (hook, property) = (self.text(at), self.text(property));
                format!("Unknown hook \"{hook}\" for property {class}::{property}, expected \"get\" or \"set\"")
            }
            _ => return None,
        };
        Some(self.error(ErrorKind::Fatal, message, at))
    }

    fn expected_in_group_use(&self, at: usize) -> Option<&'static str> {
        let brace = self.enclosing(at).filter(|&brace| self.kind_before(brace) == TokenKind::Backslash)?;
        let keyword = self.last_of(brace, |kind| kind == TokenKind::Use)?;
        Some(match self.kind(keyword + 1) {
            _ if at > brace + 1 => r#""}""#,
            TokenKind::Function | TokenKind::Const => "identifier or namespaced name",
            _ => r#"identifier or namespaced name or "function" or "const""#,
        })
    }

    fn starts_top_level_statement(&self, at: usize) -> bool {
        matches!(self.kind_before(at), TokenKind::OpenTag | TokenKind::Semicolon | TokenKind::RightBrace)
            && self.enclosing(at).is_none()
    }

    /// The bracket that ends the arguments, parameters or array around a token.
    fn closer_of_list(&self, at: usize) -> &'static str {
        use TokenKind::{Array, Fn_, Function, Identifier, LeftBracket, LeftParen, RightBracket, RightParen, Variable};
        match self.enclosing(at).map(|opener| (self.kind_before(opener), self.kind(opener))) {
            Some((_, LeftBracket)) => r#""]""#,
            Some((Identifier | Variable | RightParen | RightBracket | Function | Fn_ | Array, LeftParen)) => r#"")""#,
            _ => "",
        }
    }

    fn expected_after_expression(&self, at: usize) -> &'static str {
        use TokenKind::{
            Break, Const, Continue, Echo, Global, Goto, LeftBrace, OpenTag, Private, Protected, Public, Return,
            RightBrace, Semicolon, Static, Use,
        };
        if self.enclosing(at).is_some_and(|opener| self.kind(opener) != LeftBrace) {
            return self.closer_of_list(at);
        }
        let last_statement = self.last_of(at, |kind| matches!(kind, Semicolon | LeftBrace | RightBrace | OpenTag));
        match self.kind(last_statement.map_or(0, |end| end + 1)) {
            Echo | Const | Global | Static | Use | Public | Protected | Private => COMMA_OR_SEMICOLON,
            Return | Break | Continue | Goto => r#"";""#,
            _ => "",
        }
    }

    fn forbidden(&self, error: &ParseError, at: usize) -> CompileError {
        let (span, message) = (error.span(), error.to_string());
        let after = self.index_at(span.end);
        // Within a string, the tokens say nothing about the place.
        let in_place = |message: String| CompileError::new(ErrorKind::Parse, message, self.source.line(span.start));
        let Some(rule) = error.forbidden_rule() else { return in_place(message) };
        match rule {
            ForbiddenRule::AbstractFinalConflict
            | ForbiddenRule::DuplicateModifier
            | ForbiddenRule::InvalidConstantModifier
            | ForbiddenRule::ModifierNotAllowed
            | ForbiddenRule::MultipleSetVisibilityModifiers
            | ForbiddenRule::MultipleVisibilityModifiers => self.error(ErrorKind::Modifiers, message, at),
            ForbiddenRule::OutermostScopeOnly if self.kind(at) == TokenKind::HaltCompiler => {
                self.error(ErrorKind::Modifiers, message, at)
            }
            ForbiddenRule::KeywordAsDeclarationName | ForbiddenRule::ReservedClassName => {
                self.unexpected(at, if self.kind_before(at) == TokenKind::Function { r#""(""# } else { "identifier" })
            }
            ForbiddenRule::OutermostScopeOnly
            | ForbiddenRule::InvalidAssignTarget
            | ForbiddenRule::IncDecAsAssignTarget
            | ForbiddenRule::CompoundAssignToDestructuring
            | ForbiddenRule::NonAssociativeChain
            | ForbiddenRule::CallTimePassByReference
            | ForbiddenRule::StaticTypePosition => self.unexpected(at, ""),
            ForbiddenRule::IncDecNonVariable | ForbiddenRule::InvalidDereference => self.unexpected(after, ""),
            ForbiddenRule::InvalidWriteContext => self.unexpected(after, DEREFERENCE),
            ForbiddenRule::ListOutsideDestructuring => self.unexpected(after, r#""=""#),
            ForbiddenRule::ReferenceAssignNew => self.unexpected(after, r#""(""#),
            ForbiddenRule::ParenthesizedIntersectionOutsideUnion => self.unexpected(after, r#""|""#),
            ForbiddenRule::WhitespaceInNamespacedName => self.unexpected(at + 1, ""),
            ForbiddenRule::UnparenthesizedNewDereference if self.kind(at) == TokenKind::DoubleColon => {
                self.unexpected(at + 1, r#"variable or "$""#)
            }
            ForbiddenRule::CurlyOffsetAccess if self.kind(at) != TokenKind::LeftBrace => {
                in_place(syntax_message(r#"token "{""#, DEREFERENCE))
            }
            ForbiddenRule::UnparenthesizedNewDereference | ForbiddenRule::CurlyOffsetAccess => {
                self.unexpected(at, self.expected_after_expression(at))
            }
            ForbiddenRule::VoidCastInExpression if self.kind_before(at) == TokenKind::Semicolon => {
                self.unexpected(after, r#"",""#)
            }
            ForbiddenRule::VoidCastInExpression => in_place(syntax_message(r#"token "(void)""#, "")),
            ForbiddenRule::UnexpectedCast | ForbiddenRule::UnexpectedCharacter => {
                in_place(format!("syntax error, {message}"))
            }
            ForbiddenRule::InvalidInterpolationOffset => {
                in_place(syntax_message(r#"string content """#, r#""-" or identifier or variable or number"#))
            }
            ForbiddenRule::InvalidNumericLiteral => in_place(match stray_letters(self.source.slice(span)) {
                Some(letters) => {
                    syntax_message(&format!("identifier \"{letters}\""), self.expected_after_expression(at))
                }
                None => message,
            }),
            ForbiddenRule::RealCast => in_place("The (real) cast has been removed, use (float) instead".to_owned()),
            ForbiddenRule::UnterminatedComment => {
                in_place(format!("Unterminated comment starting line {}", self.source.line(span.start)))
            }
            ForbiddenRule::InvalidCodepointEscape => in_place(message.replace(": empty code point", "")),
            ForbiddenRule::HeredocBodyIndentation => {
                let last_line = self.text(at).lines().next_back().unwrap_or_default();
                let level = last_line.len() - last_line.trim_start().len();
                in_place(format!("{message} (expecting an indentation level of at least {level})"))
            }
            ForbiddenRule::MixedHeredocIndentation
                if self.source.line(span.start) == self.source.last_line(self.get(at).span) =>
            {
                CompileError::new(ErrorKind::Parse, message, self.line(at) + 1)
            }
            _ => in_place(message),
        }
    }

    fn at_end_of_file(&self, expected: &str) -> CompileError {
        let line = self.source.line(self.source.text().len() as u32);
        CompileError::new(ErrorKind::Parse, syntax_message("end of file", expected), line)
    }

    /// The lexer takes the start of a heredoc that has no end for operators.
    fn unfinished_heredoc(&self, at: usize) -> Option<CompileError> {
        let shift = (at.saturating_sub(2)..=at).find(|&index| self.kind(index) == TokenKind::ShiftLeft)?;
        let rest = self.source.text()[self.get(shift).span.start as usize..].strip_prefix("<<<")?;
        let (label, body) = rest.split_once('\n')?;
        Some(match body {
            _ if label.matches(['"', '\'']).count() == 1 => self.unexpected(shift, ""),
            "" => self.at_end_of_file(""),
            _ => self.at_end_of_file(r#"variable or heredoc end or "${" or "{$""#),
        })
    }

    fn unterminated_string(&self, span: Span) -> CompileError {
        match self.source.slice(span).trim_start_matches(['b', 'B']).split_at_checked(1) {
            Some(("'", content)) => {
                let unexpected = format!("string content \"{}\"", content.lines().next().unwrap_or_default());
                CompileError::new(ErrorKind::Parse, syntax_message(&unexpected, ""), self.source.line(span.start))
            }
            Some(("`", _)) => self.at_end_of_file(r#""`""#),
            _ => self.at_end_of_file(r#"variable or "${" or "{$""#),
        }
    }
}

fn syntax_message(unexpected: &str, expected: &str) -> String {
    let expecting = if expected.is_empty() { "" } else { ", expecting " };
    format!("syntax error, unexpected {unexpected}{expecting}{expected}")
}

/// In a number with a misplaced `_`, the part that PHP reads as an identifier after the number.
fn stray_letters(literal: &str) -> Option<&str> {
    let bytes = literal.as_bytes();
    let is_hex = literal.starts_with("0x") || literal.starts_with("0X");
    let is_digit =
        |at: usize| bytes.get(at).is_some_and(|it| if is_hex { it.is_ascii_hexdigit() } else { it.is_ascii_digit() });
    let stray = (1..bytes.len()).find(|&at| bytes[at] == b'_' && !(is_digit(at - 1) && is_digit(at + 1)))?;
    let start = if bytes[stray - 1].is_ascii_alphabetic() && !is_digit(stray - 1) { stray - 1 } else { stray };
    literal[start..].split(['.', '+', '-']).next()
}
