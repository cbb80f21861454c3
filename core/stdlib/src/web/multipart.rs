//! Takes a `multipart/form-data` body apart. Like PHP, it accepts bare line feeds, and a body that has been cut short.

use memchr::memmem::{self, Finder};

use super::head::split;
use crate::string::bytes::cut;

pub(super) struct Part<'a> {
    /// Each is a whole header, with its continuation lines.
    headers: Vec<Vec<u8>>,
    pub content: &'a [u8],
    /// A boundary follows it.
    pub is_whole: bool,
}

impl Part<'_> {
    pub fn header(&self, wanted: &str) -> Option<&[u8]> {
        let mut fields = self.headers.iter().filter_map(|line| split(line));
        fields.find(|(name, _)| name.eq_ignore_ascii_case(wanted.as_bytes())).map(|(_, value)| value)
    }
}

/// The error is PHP's complaint.
pub(super) fn boundary_of(content_type: &[u8]) -> Result<&[u8], &'static str> {
    let start = memmem::find(&content_type.to_ascii_lowercase(), b"boundary");
    let value = start.and_then(|start| cut(&content_type[start..], b'=').1);
    match value.ok_or("Missing boundary in multipart/form-data POST data")? {
        [b'"', quoted @ ..] => match cut(quoted, b'"') {
            (boundary, Some(_)) => Ok(boundary),
            _ => Err("Invalid boundary in multipart/form-data POST data"),
        },
        bare => Ok(bare.split(|byte| b",;".contains(byte)).next().unwrap_or_default()),
    }
}

pub(super) struct Parts<'a> {
    rest: &'a [u8],
    /// A line feed, two hyphens and the boundary.
    delimiter: Finder<'static>,
}

impl<'a> Parts<'a> {
    pub fn new(body: &'a [u8], boundary: &[u8]) -> Self {
        Self { rest: body, delimiter: Finder::new(&[b"\n--", boundary].concat()).into_owned() }
    }

    fn take_line(&mut self) -> Option<&'a [u8]> {
        let (line, rest) = cut(self.rest, b'\n');
        self.rest = rest?;
        Some(line.strip_suffix(b"\r").unwrap_or(line))
    }

    fn take_headers(&mut self) -> Vec<Vec<u8>> {
        let mut headers: Vec<Vec<u8>> = Vec::new();
        while let Some(line) = self.take_line().filter(|line| !line.is_empty()) {
            match headers.last_mut() {
                Some(header) if line[0].is_ascii_whitespace() || !line.contains(&b':') => header.extend(line),
                _ => headers.push(line.to_vec()),
            }
        }
        headers
    }
}

impl<'a> Iterator for Parts<'a> {
    type Item = Part<'a>;

    fn next(&mut self) -> Option<Part<'a>> {
        while self.take_line()? != &self.delimiter.needle()[1..] {}
        let headers = self.take_headers();
        let end = self.delimiter.find(self.rest);
        let content;
        (content, self.rest) = self.rest.split_at(end.unwrap_or(self.rest.len()));
        let content = content.strip_suffix(b"\r").filter(|_| end.is_some()).unwrap_or(content);
        Some(Part { headers, content, is_whole: end.is_some() })
    }
}

/// The value of `wanted` in `form-data; name="a;b"; filename=c`.
pub(super) fn parameter(disposition: &[u8], wanted: &str) -> Option<Vec<u8>> {
    let mut found = None;
    let mut rest = disposition;
    while let Some(end) = rest.iter().position(|byte| b"=;".contains(byte)) {
        let (name, has_value) = (rest[..end].trim_ascii_start(), rest[end] == b'=');
        rest = &rest[end + 1..];
        if has_value {
            let value;
            (value, rest) = take_value(rest.trim_ascii_start());
            if name.eq_ignore_ascii_case(wanted.as_bytes()) {
                found = Some(value);
            }
        }
    }
    found
}

/// A backslash escapes only the quote and itself, since some browsers send Windows paths as they are.
fn take_value(text: &[u8]) -> (Vec<u8>, &[u8]) {
    let [quote @ (b'"' | b'\''), quoted @ ..] = text else {
        let end = text.iter().position(|&byte| byte == b';' || byte.is_ascii_whitespace()).unwrap_or(text.len());
        return (text[..end].to_vec(), &text[end..]);
    };
    let (mut value, mut rest) = (Vec::new(), quoted);
    loop {
        match rest {
            [] => return (value, rest),
            [byte, after @ ..] if byte == quote => return (value, after),
            [b'\\', byte, after @ ..] if byte == quote || *byte == b'\\' => {
                value.push(*byte);
                rest = after;
            }
            [byte, after @ ..] => {
                value.push(*byte);
                rest = after;
            }
        }
    }
}
