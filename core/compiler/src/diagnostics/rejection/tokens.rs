//! The tokens of a file that has been rejected, and what can be told from them alone.

use php_ast::Span;
use php_lexer::{Token, TokenKind};

use crate::source::Source;

/// PHP cuts a token short after this many bytes.
const MAX_SHOWN: usize = 30;

pub struct Tokens<'s> {
    pub source: &'s Source<'s>,
    /// Without comments, and with a qualified name as one identifier. The last is the end of the file.
    tokens: Vec<Token>,
}

fn closer(opener: TokenKind) -> Option<TokenKind> {
    match opener {
        TokenKind::LeftParen => Some(TokenKind::RightParen),
        TokenKind::LeftBracket | TokenKind::HashBracket => Some(TokenKind::RightBracket),
        TokenKind::LeftBrace => Some(TokenKind::RightBrace),
        _ => None,
    }
}

fn is_closer(kind: TokenKind) -> bool {
    matches!(kind, TokenKind::RightParen | TokenKind::RightBracket | TokenKind::RightBrace)
}

impl<'s> Tokens<'s> {
    pub fn new(source: &'s Source<'s>) -> Self {
        let is_word =
            |token: &Token| source.slice(token.span).starts_with(|first: char| first.is_alphabetic() || first == '_');
        let mut tokens: Vec<Token> = Vec::new();
        for token in php_lexer::lex_all(source.text()).0 {
            match tokens.last_mut() {
                _ if token.kind.is_comment() || token.kind == TokenKind::Eof => {}
                Some(last)
                    if last.kind == TokenKind::Backslash && last.span.end == token.span.start && is_word(&token) =>
                {
                    let mut start = last.span.start;
                    tokens.pop();
                    let is_prefix =
                        |it: &mut Token| it.span.end == start && (it.kind == TokenKind::Identifier || is_word(it));
                    start = tokens.pop_if(is_prefix).map_or(start, |prefix| prefix.span.start);
                    tokens.push(Token::new(TokenKind::Identifier, Span::new(start, token.span.end)));
                }
                _ => tokens.push(token),
            }
        }
        tokens.push(Token::eof(source.text().len() as u32));
        Self { source, tokens }
    }

    /// The index of the token that holds or follows an offset.
    pub fn index_at(&self, offset: u32) -> usize {
        self.tokens.partition_point(|token| token.span.end <= offset).min(self.tokens.len() - 1)
    }

    pub fn get(&self, index: usize) -> Token {
        self.tokens[index.min(self.tokens.len() - 1)]
    }

    pub fn kind(&self, index: usize) -> TokenKind {
        self.get(index).kind
    }

    pub fn kind_before(&self, index: usize) -> TokenKind {
        index.checked_sub(1).map_or(TokenKind::Eof, |before| self.kind(before))
    }

    pub fn text(&self, index: usize) -> &'s str {
        self.source.slice(self.get(index).span)
    }

    pub fn line(&self, index: usize) -> u32 {
        self.source.line(self.get(index).span.start)
    }

    /// The innermost bracket that is open before a token.
    pub fn enclosing(&self, index: usize) -> Option<usize> {
        let mut depth = 0;
        (0..index).rev().find(|&before| {
            depth += i32::from(is_closer(self.kind(before))) - i32::from(closer(self.kind(before)).is_some());
            depth < 0
        })
    }

    /// The token after the bracket that matches the one at `opener`.
    pub fn after_group(&self, opener: usize) -> usize {
        let mut depth = 0;
        let last = (opener..self.tokens.len()).find(|&index| {
            depth += i32::from(closer(self.kind(index)).is_some()) - i32::from(is_closer(self.kind(index)));
            depth <= 0
        });
        last.map_or(self.tokens.len(), |last| last + 1)
    }

    /// The nearest token of a kind, before `index`.
    pub fn last_of(&self, index: usize, is_wanted: impl Fn(TokenKind) -> bool) -> Option<usize> {
        (0..index).rev().find(|&before| is_wanted(self.kind(before)))
    }

    /// What PHP's lexer has against the token, which it finds before the parser sees that token.
    pub fn bracket_mismatch(&self, index: usize) -> Option<String> {
        let (kind, text) = (self.kind(index), self.text(index));
        if !is_closer(kind) && kind != TokenKind::Eof {
            return None;
        }
        let Some(opener) = self.enclosing(index) else { return is_closer(kind).then(|| format!("Unmatched '{text}'")) };
        let mut message = format!("Unclosed '{}'", self.text(opener).trim_start_matches('#'));
        if self.line(opener) != self.line(index) {
            message += &format!(" on line {}", self.line(opener));
        }
        if is_closer(kind) {
            message += &format!(" does not match '{text}'");
        }
        (closer(self.kind(opener)) != Some(kind)).then_some(message)
    }

    /// As in `unexpected identifier "x"`.
    pub fn describe(&self, index: usize) -> String {
        let text = self.text(index);
        let unquoted = || text.trim_start_matches(['b', 'B']).trim_matches(['"', '\'']);
        let (kind, text) = match self.kind(index) {
            TokenKind::Eof => return "end of file".to_owned(),
            TokenKind::Identifier => (name_kind(text), text),
            TokenKind::True | TokenKind::False | TokenKind::Null | TokenKind::Self_ | TokenKind::Parent_ => {
                ("identifier", text)
            }
            TokenKind::Variable => ("variable", text),
            TokenKind::IntLiteral
            | TokenKind::HexIntLiteral
            | TokenKind::BinIntLiteral
            | TokenKind::OctIntLiteral
            | TokenKind::OctIntLiteralNew => ("integer", text),
            TokenKind::FloatLiteral | TokenKind::FloatLiteralSimple | TokenKind::FloatLiteralLeadingDot => {
                ("floating-point number", text)
            }
            TokenKind::SingleQuotedString => ("single-quoted string", unquoted()),
            TokenKind::DoubleQuotedString if text.contains('$') => return "double-quote mark".to_owned(),
            TokenKind::DoubleQuotedString => ("double-quoted string", unquoted()),
            TokenKind::Heredoc | TokenKind::Nowdoc => {
                ("heredoc start", text.lines().next().unwrap_or(text).trim_end_matches('"'))
            }
            TokenKind::Die => ("token", "exit"),
            TokenKind::CloseTag => ("token", ";"),
            TokenKind::BacktickString => ("token", "`"),
            _ if text.starts_with("__") => return format!("token \"{}\"", text.to_ascii_uppercase()),
            _ => return format!("token \"{}\"", text.to_ascii_lowercase()),
        };
        let line = text.lines().next().unwrap_or(text);
        if line.len() > MAX_SHOWN + "...".len() {
            return format!("{kind} \"{}...\"", &line[..line.floor_char_boundary(MAX_SHOWN)]);
        }
        format!("{kind} \"{line}\"")
    }
}

fn name_kind(name: &str) -> &'static str {
    match name.split_once('\\') {
        None => "identifier",
        Some(("", _)) => "fully qualified name",
        Some((first, _)) if first.eq_ignore_ascii_case("namespace") => "namespace-relative name",
        Some(_) => "namespaced name",
    }
}
