//! What a test should print: a text, a text with wildcards, or a regular expression in PCRE's syntax, as in PHP's tests.

use anyhow::{Context, Result};
use pcre2::bytes::{Regex, RegexBuilder};

use crate::commands::trial::{first_different_line, shown_line};

const WILDCARDS: [(u8, &str); 12] = [
    (b'e', "/"),
    (b's', r"[^\r\n]+"),
    (b'S', r"[^\r\n]*"),
    (b'a', ".+?"),
    (b'A', ".*?"),
    (b'w', r"\s*"),
    (b'i', r"[+-]?\d+"),
    (b'd', r"\d+"),
    (b'x', "[0-9a-fA-F]+"),
    (b'f', r"[+-]?(?:\d+\.?\d*|\.\d+)(?:[Ee][+-]?\d+)?"),
    (b'c', "."),
    (b'0', r"\x00"),
];

/// What PHP's `trim` removes.
const TRIMMED: &[u8] = b" \t\n\r\0\x0b";

/// Line endings, a byte-order mark, and white space at either end do not count.
pub(super) enum Expectation {
    Text(Vec<u8>),
    /// `format` is the text with wildcards that it was made from, if any.
    Pattern {
        whole: Regex,
        format: Vec<u8>,
    },
}

impl Expectation {
    pub(super) fn exactly(text: &[u8]) -> Self {
        Self::Text(normalized(text))
    }

    pub(super) fn with_wildcards(format: &[u8]) -> Result<Self> {
        let format = normalized(format);
        Ok(Self::Pattern { whole: anchored(&pattern_of(&format))?, format })
    }

    pub(super) fn matching(regex: &[u8]) -> Result<Self> {
        Ok(Self::Pattern { whole: anchored(&as_ascii(&normalized(regex)))?, format: Vec::new() })
    }

    pub(super) fn fault_of(&self, stdout: &[u8]) -> Option<String> {
        let printed = normalized(stdout);
        match self {
            Self::Text(right) => first_different_line(&printed, right),
            Self::Pattern { whole, format } => match whole.is_match(&printed) {
                Ok(true) => None,
                // A long output that does not fit may exhaust PCRE's limit on backtracking.
                Ok(false) | Err(_) => Some(
                    first_misfit(&printed, format)
                        .unwrap_or("the output does not match the expected pattern".to_owned()),
                ),
            },
        }
    }
}

fn normalized(bytes: &[u8]) -> Vec<u8> {
    let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
    let is_kept = |byte: &u8| !TRIMMED.contains(byte);
    let (Some(first), Some(last)) = (bytes.iter().position(is_kept), bytes.iter().rposition(is_kept)) else {
        return Vec::new();
    };
    (first..=last).filter(|&at| !bytes[at..].starts_with(b"\r\n")).map(|at| bytes[at]).collect()
}

fn first_misfit(printed: &[u8], format: &[u8]) -> Option<String> {
    if format.is_empty() {
        return None;
    }
    let fits = |line, format| anchored(&pattern_of(format)).is_ok_and(|regex| regex.is_match(line).unwrap_or(false));
    let [printed, format] = [printed, format].map(|text| text.split(|&byte| byte == b'\n'));
    let (number, (line, format)) = (1..).zip(printed.zip(format)).find(|&(_, (line, format))| !fits(line, format))?;
    Some(format!("line {number} is {}, instead of {}", shown_line(Some(line)), shown_line(Some(format))))
}

fn anchored(pattern: &str) -> Result<Regex> {
    let regex = RegexBuilder::new().dotall(true).build(&format!("^(?:{pattern})$"));
    regex.context("its expected output is not a regular expression that can be used")
}

/// A regular expression whose bytes need not be UTF-8, as text.
fn as_ascii(regex: &[u8]) -> String {
    regex.iter().map(|&byte| if byte.is_ascii() { char::from(byte).to_string() } else { escaped(byte) }).collect()
}

fn escaped(byte: u8) -> String {
    format!(r"\x{byte:02x}")
}

/// The regular expression for a text with wildcards.
fn pattern_of(format: &[u8]) -> String {
    let mut pattern = String::new();
    let mut rest = format;
    while let Some(&first) = rest.first() {
        if let Some((_, piece)) = WILDCARDS.iter().find(|(letter, _)| rest.starts_with(&[b'%', *letter])) {
            pattern += piece;
            rest = &rest[2..];
        } else if let Some(inner) = rest.strip_prefix(b"%r")
            && let Some(end) = inner.windows(2).position(|pair| pair == b"%r")
        {
            pattern += &format!("({})", as_ascii(&inner[..end]));
            rest = &inner[end + 2..];
        } else {
            pattern += &escaped(first);
            rest = &rest[1..];
        }
    }
    pattern
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wildcards_match_what_they_stand_for_and_the_rest_is_plain_text() {
        let expectation = Expectation::with_wildcards(b"f(%d) in %s: %f 100% %r[ab\xff]+%r.*\xe9").unwrap();
        assert_eq!(expectation.fault_of(b"f(12) in /a.php: -1.5E+3 100% ab\xffa.*\xe9"), None);
        assert!(expectation.fault_of(b"f(x) in /a.php: 1 100% a.*\xe9").is_some());
        assert!(expectation.fault_of(b"f(1) in /a.php: 1 100% abc\xe9").is_some());
    }

    #[test]
    fn a_regular_expression_may_look_around_and_refer_back() {
        let expectation = Expectation::matching(br"(?!no)(\w+) \1").unwrap();
        let fit = ["yes yes", "no no", "yes no"].map(|printed| expectation.fault_of(printed.as_bytes()).is_none());
        assert_eq!(fit, [true, false, false]);
    }

    #[test]
    fn the_ends_are_trimmed_as_by_php() {
        assert_eq!(Expectation::exactly(b"a").fault_of(b"\x0b a\0\n"), None);
        assert!(Expectation::exactly(b"a").fault_of(b"a\x0c").is_some());
    }
}
