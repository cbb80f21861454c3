//! Cuts PHP source into PHP's own tokens, which cover every byte of it.
//!
//! The compiler's lexer will not do: it keeps a string with variables in one piece, and takes only UTF-8.

use super::kinds::{self, *};

#[derive(Clone, Copy)]
pub(super) struct Token<'a> {
    pub kind: u16,
    pub text: &'a [u8],
    pub line: usize,
    pub offset: usize,
}

#[derive(Clone, Copy)]
enum State<'a> {
    Html,
    Code,
    /// After `->`, where keywords are names.
    Property,
    /// Inside double quotes or backticks.
    Quoted(u8),
    Heredoc {
        label: &'a [u8],
        interpolates: bool,
    },
    HeredocEnd(&'a [u8]),
    /// After `${` in a string.
    VariableName,
    /// Inside the brackets of `"$a[0]"`.
    Offset,
}

/// A kind and a length.
type Cut = (u16, usize);

struct Scanner<'a> {
    state: State<'a>,
    outer: Vec<State<'a>>,
    short_tags: bool,
}

pub(super) fn scan(source: &[u8], short_tags: bool) -> Vec<Token<'_>> {
    let mut scanner = Scanner { state: State::Html, outer: Vec::new(), short_tags };
    let mut tokens = Vec::with_capacity(source.len() / 4);
    let (mut offset, mut line, mut until_halt) = (0, 1, None);
    while offset < source.len() {
        let rest = &source[offset..];
        let (kind, len) = if until_halt == Some(0) { (T_INLINE_HTML, rest.len()) } else { scanner.next(rest) };
        let text = &rest[..len];
        tokens.push(Token { kind, text, line, offset });
        offset += len;
        line += line_breaks(text);
        match &mut until_halt {
            Some(left) if !is_ignorable(kind) => *left -= 1,
            None if kind == T_HALT_COMPILER => until_halt = Some("();".len() as i32),
            _ => {}
        }
    }
    tokens
}

fn line_breaks(text: &[u8]) -> usize {
    let ends_line = |&(at, &byte): &(usize, &u8)| byte == b'\n' || (byte == b'\r' && text.get(at + 1) != Some(&b'\n'));
    text.iter().enumerate().filter(ends_line).count()
}

fn run(text: &[u8], belongs: impl Fn(u8) -> bool) -> usize {
    text.iter().position(|&byte| !belongs(byte)).unwrap_or(text.len())
}

fn is_space(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t' | b'\n' | b'\r')
}

fn blanks(text: &[u8]) -> usize {
    run(text, |byte| byte == b' ' || byte == b'\t')
}

fn starts_label(text: &[u8]) -> bool {
    matches!(text, [b'a'..=b'z' | b'A'..=b'Z' | b'_' | 0x80.., ..])
}

fn continues_label(byte: u8) -> bool {
    matches!(byte, b'a'..=b'z' | b'A'..=b'Z' | b'0'..=b'9' | b'_' | 0x80..)
}

fn label(text: &[u8]) -> usize {
    if starts_label(text) { run(text, continues_label) } else { 0 }
}

fn newline(text: &[u8]) -> usize {
    match text {
        [b'\r', b'\n', ..] => 2,
        [b'\r' | b'\n', ..] => 1,
        _ => 0,
    }
}

fn starts_with_word(text: &[u8], word: &[u8]) -> bool {
    text.get(..word.len()).is_some_and(|start| start.eq_ignore_ascii_case(word))
}

/// White space or a comment.
fn trivia(text: &[u8]) -> Option<Cut> {
    match text {
        [b' ' | b'\t' | b'\n' | b'\r', ..] => Some((T_WHITESPACE, run(text, is_space))),
        [b'#', b'[', ..] => None,
        [b'#', ..] | [b'/', b'/', ..] => {
            let mut stops = memchr::memchr3_iter(b'\n', b'\r', b'?', text);
            let end = stops.find(|&at| text[at] != b'?' || text[at..].starts_with(b"?>"));
            Some((T_COMMENT, end.unwrap_or(text.len())))
        }
        [b'/', b'*', body @ ..] => {
            let kind = if matches!(body, [b'*', next, ..] if is_space(*next)) { T_DOC_COMMENT } else { T_COMMENT };
            let end = memchr::memchr_iter(b'/', body).find(|&at| body[..at].ends_with(b"*"));
            Some((kind, end.map_or(text.len(), |at| at + 3)))
        }
        _ => None,
    }
}

fn after_trivia(mut text: &[u8]) -> &[u8] {
    while let Some((_, len)) = trivia(text) {
        text = &text[len..];
    }
    text
}

/// Digits with single underscores between them.
fn digits(text: &[u8], radix: u32) -> usize {
    let is_digit = |at: usize| text.get(at).is_some_and(|&byte| char::from(byte).is_digit(radix));
    let mut len = 0;
    while is_digit(len) || (len > 0 && text.get(len) == Some(&b'_') && is_digit(len + 1)) {
        len += 1;
    }
    len
}

/// The radix of an integer, and the lengths of its prefix and of the whole.
fn integer(text: &[u8]) -> (u32, usize, usize) {
    let radix = match text {
        [b'0', b'x' | b'X', ..] => 16,
        [b'0', b'o' | b'O', ..] => 8,
        [b'0', b'b' | b'B', ..] => 2,
        _ => 10,
    };
    match digits(text.get(2..).unwrap_or_default(), radix) {
        len @ 1.. if radix != 10 => (radix, 2, len + 2),
        _ => (if text[0] == b'0' { 8 } else { 10 }, 0, digits(text, 10)),
    }
}

fn number(text: &[u8]) -> Cut {
    let (radix, prefix, whole) = integer(text);
    let mut len = whole;
    if prefix == 0 {
        if text.get(len) == Some(&b'.') {
            len += 1 + digits(&text[len + 1..], 10);
        }
        if let [b'e' | b'E', exponent @ ..] = &text[len..] {
            let sign = usize::from(matches!(exponent, [b'+' | b'-', ..]));
            if let count @ 1.. = digits(&exponent[sign..], 10) {
                len += 1 + sign + count;
            }
        }
    }
    let mut values = text[prefix..whole].iter().filter_map(|&byte| char::from(byte).to_digit(radix));
    let value = values.try_fold(0_i64, |value, digit| value.checked_mul(radix.into())?.checked_add(digit.into()));
    (if len == whole && value.is_some() { T_LNUMBER } else { T_DNUMBER }, len)
}

fn name(text: &[u8]) -> Cut {
    let first = label(text);
    let mut len = first;
    while text.get(len) == Some(&b'\\') && starts_label(&text[len + 1..]) {
        len += 1 + label(&text[len + 1..]);
    }
    let (kind, after) = (kinds::of_word(&text[..first]), &text[len..]);
    match kind {
        _ if len == 0 => (T_NS_SEPARATOR, 1),
        _ if first == 0 => (T_NAME_FULLY_QUALIFIED, len),
        T_NAMESPACE if len > first => (T_NAME_RELATIVE, len),
        _ if len > first => (T_NAME_QUALIFIED, len),
        T_YIELD => match after_trivia(after) {
            next if next[..label(next)].eq_ignore_ascii_case(b"from") => (T_YIELD_FROM, text.len() - next.len() + 4),
            _ => (kind, len),
        },
        T_ENUM => {
            let next = after_trivia(after);
            let is_name = starts_with_word(next, b"extends") || starts_with_word(next, b"implements");
            (if starts_label(next) && !is_name { T_ENUM } else { T_STRING }, len)
        }
        T_PRIVATE if starts_with_word(after, b"(set)") => (T_PRIVATE_SET, len + 5),
        T_PROTECTED if starts_with_word(after, b"(set)") => (T_PROTECTED_SET, len + 5),
        T_PUBLIC if starts_with_word(after, b"(set)") => (T_PUBLIC_SET, len + 5),

        _ => (kind, len),
    }
}

fn cast(text: &[u8]) -> Option<Cut> {
    let start = 1 + blanks(&text[1..]);
    let end = start + label(&text[start..]);
    let close = end + blanks(&text[end..]);
    (text.get(close) == Some(&b')')).then(|| Some((kinds::of_cast(&text[start..end])?, close + 1)))?
}

fn single_quoted(text: &[u8], mut at: usize) -> Cut {
    while let Some(&byte) = text.get(at) {
        at += 1 + usize::from(byte == b'\\');
        if byte == b'\'' {
            return (T_CONSTANT_ENCAPSED_STRING, at);
        }
    }
    (T_ENCAPSED_AND_WHITESPACE, text.len())
}

fn starts_interpolation(text: &[u8]) -> bool {
    matches!(text, [b'$', b'{', ..] | [b'{', b'$', ..]) || matches!(text, [b'$', rest @ ..] if starts_label(rest))
}

/// The length of the text before the closing quote or the first variable.
fn literal_part(text: &[u8], quote: u8) -> usize {
    let mut at = 0;
    while at < text.len() && text[at] != quote && !starts_interpolation(&text[at..]) {
        at += 1 + usize::from(text[at] == b'\\');
    }
    at.min(text.len())
}

fn closes_heredoc(line: &[u8], name: &[u8]) -> bool {
    matches!(line[blanks(line)..].strip_prefix(name), Some([next, ..]) if !continues_label(*next))
}

fn punctuation(byte: u8) -> Cut {
    (if byte.is_ascii_punctuation() { byte.into() } else { T_BAD_CHARACTER }, 1)
}

impl<'a> Scanner<'a> {
    fn enter(&mut self, state: State<'a>) {
        self.outer.push(std::mem::replace(&mut self.state, state));
    }

    fn leave(&mut self) {
        self.state = self.outer.pop().unwrap_or(State::Code);
    }

    fn next(&mut self, text: &'a [u8]) -> Cut {
        match self.state {
            State::Html => self.html(text),
            State::Code => self.code(text),
            State::Property => self.property(text),
            State::Offset => self.offset(text),
            State::Quoted(quote) if text[0] == quote => {
                self.state = State::Code;
                (quote.into(), 1)
            }
            State::Quoted(_) | State::Heredoc { interpolates: true, .. } if starts_interpolation(text) => {
                self.interpolation(text)
            }
            State::Quoted(quote) => (T_ENCAPSED_AND_WHITESPACE, literal_part(text, quote)),
            State::Heredoc { label, interpolates } => {
                (T_ENCAPSED_AND_WHITESPACE, self.heredoc_part(text, label, interpolates))
            }
            State::HeredocEnd(label) => {
                self.state = State::Code;
                (T_END_HEREDOC, blanks(text) + label.len())
            }
            State::VariableName => {
                self.state = State::Code;
                match label(text) {
                    len @ 1.. if matches!(text.get(len), Some(b'[' | b'}')) => (T_STRING_VARNAME, len),
                    _ => self.code(text),
                }
            }
        }
    }

    fn open_tag(&self, text: &[u8]) -> Option<Cut> {
        let after = text.strip_prefix(b"<?")?;
        if after.starts_with(b"=") {
            Some((T_OPEN_TAG_WITH_ECHO, 3))
        } else if starts_with_word(after, b"php") && after.get(3).is_none_or(|&byte| is_space(byte)) {
            Some((T_OPEN_TAG, text.len().min(5 + newline(&after[3..]).max(1))))
        } else {
            self.short_tags.then_some((T_OPEN_TAG, 2))
        }
    }

    fn html(&mut self, text: &[u8]) -> Cut {
        if let Some(tag) = self.open_tag(text) {
            self.state = State::Code;
            return tag;
        }
        let end = memchr::memchr_iter(b'<', text).find(|&at| self.open_tag(&text[at..]).is_some());
        (T_INLINE_HTML, end.unwrap_or(text.len()))
    }

    fn code(&mut self, text: &'a [u8]) -> Cut {
        let binary = usize::from(matches!(text[0], b'b' | b'B'));
        match &text[binary..] {
            [b'\'', ..] => return single_quoted(text, binary + 1),
            [b'"', body @ ..] => {
                let len = literal_part(body, b'"');
                if body.get(len) == Some(&b'"') {
                    return (T_CONSTANT_ENCAPSED_STRING, binary + len + 2);
                }
                self.state = State::Quoted(b'"');
                return (b'"'.into(), binary + 1);
            }
            [b'<', b'<', b'<', rest @ ..] if let Some(len) = self.heredoc_start(rest) => {
                return (T_START_HEREDOC, binary + 3 + len);
            }
            _ => {}
        }
        match text {
            [b'$', rest @ ..] if starts_label(rest) => (T_VARIABLE, 1 + label(rest)),
            _ if starts_label(text) || text[0] == b'\\' => name(text),
            [b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..] => number(text),
            [b'(', ..] => cast(text).unwrap_or((b'('.into(), 1)),
            [b'?', b'>', rest @ ..] => {
                self.state = State::Html;
                (T_CLOSE_TAG, 2 + newline(rest))
            }
            _ => trivia(text).unwrap_or_else(|| self.operator(text)),
        }
    }

    fn operator(&mut self, text: &[u8]) -> Cut {
        if let Some(cut) = kinds::of_operator(text) {
            if matches!(cut.0, T_OBJECT_OPERATOR | T_NULLSAFE_OBJECT_OPERATOR) {
                self.enter(State::Property);
            }
            return cut;
        }
        match text[0] {
            b'{' => self.enter(State::Code),
            b'}' => self.leave(),
            b'`' => self.state = State::Quoted(b'`'),
            b'&' if matches!(after_trivia(&text[1..]), [b'$', ..] | [b'.', b'.', b'.', ..]) => {
                return (T_AMPERSAND_FOLLOWED_BY_VAR_OR_VARARG, 1);
            }
            b'&' => return (T_AMPERSAND_NOT_FOLLOWED_BY_VAR_OR_VARARG, 1),
            _ => {}
        }
        punctuation(text[0])
    }

    fn property(&mut self, text: &'a [u8]) -> Cut {
        match text {
            [b'-', b'>', ..] => (T_OBJECT_OPERATOR, 2),
            [b'?', b'-', b'>', ..] => (T_NULLSAFE_OBJECT_OPERATOR, 3),
            _ => trivia(text).unwrap_or_else(|| {
                self.leave();
                if starts_label(text) { (T_STRING, label(text)) } else { self.next(text) }
            }),
        }
    }

    fn offset(&mut self, text: &'a [u8]) -> Cut {
        match text {
            [b'0'..=b'9', ..] => (T_NUM_STRING, integer(text).2),
            [b'$', rest @ ..] if starts_label(rest) => (T_VARIABLE, 1 + label(rest)),
            _ if starts_label(text) => (T_STRING, label(text)),
            [b']', ..] => {
                self.leave();
                punctuation(b']')
            }
            [b' ' | b'\n' | b'\r' | b'\t' | b'\\' | b'\'' | b'#', ..] => {
                self.leave();
                (T_ENCAPSED_AND_WHITESPACE, 0)
            }
            _ => punctuation(text[0]),
        }
    }

    fn interpolation(&mut self, text: &[u8]) -> Cut {
        if text[0] == b'{' {
            self.enter(State::Code);
            return (T_CURLY_OPEN, 1);
        }
        if text[1] == b'{' {
            self.enter(State::VariableName);
            return (T_DOLLAR_OPEN_CURLY_BRACES, 2);
        }
        let len = 1 + label(&text[1..]);
        match &text[len..] {
            [b'[', ..] => self.enter(State::Offset),
            [b'-', b'>', rest @ ..] | [b'?', b'-', b'>', rest @ ..] if starts_label(rest) => {
                self.enter(State::Property)
            }
            _ => {}
        }
        (T_VARIABLE, len)
    }

    /// Reads the rest of the line after `<<<`.
    fn heredoc_start(&mut self, text: &'a [u8]) -> Option<usize> {
        let rest = &text[blanks(text)..];
        let (quote, rest) = rest.split_at(usize::from(matches!(rest, [b'"' | b'\'', ..])));
        let (name, rest) = rest.split_at(label(rest));
        let rest = rest.strip_prefix(quote).filter(|rest| !name.is_empty() && newline(rest) > 0)?;
        let body = &rest[newline(rest)..];
        self.state = if closes_heredoc(body, name) {
            State::HeredocEnd(name)
        } else {
            State::Heredoc { label: name, interpolates: quote != b"'" }
        };
        Some(text.len() - body.len())
    }

    fn heredoc_part(&mut self, text: &[u8], name: &'a [u8], interpolates: bool) -> usize {
        let mut at = 0;
        while at < text.len() && !(interpolates && starts_interpolation(&text[at..])) {
            let line_end = newline(&text[at..]);
            let escapes = interpolates && text[at] == b'\\' && newline(&text[at + 1..]) == 0;
            at += line_end.max(1) + usize::from(escapes);
            if line_end > 0 && closes_heredoc(&text[at..], name) {
                self.state = State::HeredocEnd(name);
                break;
            }
        }
        at.min(text.len())
    }
}
