//! The filters for transfer encodings: base 64, quoted-printable and HTTP's chunks.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use jitlab_vm::{Array, Result, Str, Value, Vm};

use super::{Complaint, Conversion, Filter, Flush, boxed};
use crate::running::warn;
use crate::string::escapes::{base64_decode, leading_digits};

pub(super) fn create(vm: &mut Vm, name: &Str, parameters: &Value) -> Result<Option<Box<dyn Filter>>> {
    let no_options = Array::new();
    let Some(options) = parameters.as_array().or(parameters.is_undef().then_some(&no_options)) else {
        return warn(vm, format_args!("Stream filter ({name}): invalid filter parameter")).map(|()| None);
    };
    let width = options.get_named(b"line-length").map_or(Ok(0), |width| vm.to_int(width))?;
    let ending = options.get_named(b"line-break-chars").map(|ending| vm.to_str(ending)).transpose()?;
    let lines =
        (width >= 4).then(|| Lines { width: width as usize, ending: ending.unwrap_or("\r\n".into()), column: 0 });
    let is_binary = options.get_named(b"binary").is_some_and(Value::is_truthy);
    Ok(match &name.to_ascii_lowercase()[..] {
        b"convert.base64-encode" => boxed(Base64Encoder { held: Vec::new(), lines }),
        b"convert.base64-decode" => boxed(Base64Decoder::default()),
        b"convert.quoted-printable-encode" => boxed(QuotedEncoder { held: Vec::new(), lines, is_binary }),
        b"convert.quoted-printable-decode" => boxed(QuotedDecoder::default()),
        _ => None,
    })
}

struct Lines {
    width: usize,
    ending: Str,
    column: usize,
}

/// Appends a piece that must not be split. A line that is broken ends with `mark`, which needs room too.
fn push_wrapped(output: &mut Str, lines: &mut Option<Lines>, piece: &[u8], mark: &[u8]) {
    if let Some(lines) = lines {
        if lines.column + piece.len() + mark.len() > lines.width {
            output.push_bytes(mark);
            output.push_bytes(&lines.ending);
            lines.column = 0;
        }
        lines.column += piece.len();
    }
    output.push_bytes(piece);
}

struct Base64Encoder {
    held: Vec<u8>,
    lines: Option<Lines>,
}

impl Conversion for Base64Encoder {
    fn convert(&mut self, input: Str, flush: Flush) -> Option<Str> {
        self.held.extend_from_slice(&input);
        let ready = self.held.len() - if flush == Flush::None { self.held.len() % 3 } else { 0 };
        let mut output = Str::empty();
        for group in STANDARD.encode(self.held.drain(..ready)).as_bytes().chunks(4) {
            push_wrapped(&mut output, &mut self.lines, group, b"");
        }
        Some(output)
    }
}

#[derive(Default)]
struct Base64Decoder {
    held: Vec<u8>,
    is_padded: bool,
}

impl Conversion for Base64Decoder {
    fn convert(&mut self, input: Str, flush: Flush) -> Option<Str> {
        for &byte in input.iter() {
            match byte {
                b'=' if !self.is_padded && self.held.len() % 4 < 2 => return None,
                b'=' => self.is_padded = true,
                _ if !byte.is_ascii_alphanumeric() && byte != b'+' && byte != b'/' => {}
                _ if self.is_padded => return None,
                _ => self.held.push(byte),
            }
        }
        let ready = self.held.len() - if self.is_padded || flush == Flush::Closing { 0 } else { self.held.len() % 4 };
        base64_decode(&self.held.drain(..ready).as_slice().into(), false).0
    }

    fn complaint(&self) -> Complaint {
        Box::new(|vm| warn(vm, "Stream filter (convert.base64-decode): invalid byte sequence"))
    }
}

struct QuotedEncoder {
    /// What may turn out to be, or to come just before, the end of a line.
    held: Vec<u8>,
    lines: Option<Lines>,
    is_binary: bool,
}

impl Conversion for QuotedEncoder {
    fn convert(&mut self, input: Str, flush: Flush) -> Option<Str> {
        let text = [&std::mem::take(&mut self.held)[..], &input].concat();
        let ending = self
            .lines
            .as_ref()
            .map(|lines| lines.ending.clone())
            .filter(|ending| !self.is_binary && !ending.is_empty());
        let mut output = Str::empty();
        let mut rest = &text[..];
        while let [byte, after @ ..] = rest {
            let blanks = rest.iter().take_while(|byte| b" \t".contains(byte)).count();
            let mut is_trailing = false;
            if let Some((ending, lines)) = ending.as_ref().zip(self.lines.as_mut()) {
                if let Some(after) = rest.strip_prefix(&ending[..]) {
                    output.push_bytes(ending);
                    lines.column = 0;
                    rest = after;
                    continue;
                }
                is_trailing = rest[blanks..].starts_with(ending);
                if !is_trailing && flush == Flush::None && ending.starts_with(&rest[blanks..]) {
                    self.held = rest.to_vec();
                    break;
                }
            }
            let is_plain =
                if blanks > 0 { !self.is_binary && !is_trailing } else { byte.is_ascii_graphic() && *byte != b'=' };
            if is_plain {
                push_wrapped(&mut output, &mut self.lines, &[*byte], b"=");
            } else {
                push_wrapped(&mut output, &mut self.lines, format!("={byte:02X}").as_bytes(), b"=");
            }
            rest = after;
        }
        Some(output)
    }
}

/// It holds an escape that is not complete yet.
#[derive(Default)]
struct QuotedDecoder(Vec<u8>);

impl Conversion for QuotedDecoder {
    fn convert(&mut self, input: Str, _: Flush) -> Option<Str> {
        let mut output = Str::empty();
        for &byte in input.iter() {
            if self.0.is_empty() && byte != b'=' {
                output.push(byte);
                continue;
            }
            self.0.push(byte);
            match self.0[1..] {
                [] | [.., b' ' | b'\t' | b'\r'] => continue,
                [.., b'\n'] => {}
                [digit] if digit.is_ascii_hexdigit() => continue,
                [_, _] if let (code, 2) = leading_digits(&self.0[1..], 16, 2) => output.push(code as u8),
                _ => return None,
            }
            self.0.clear();
        }
        Some(output)
    }

    fn complaint(&self) -> Complaint {
        Box::new(|vm| warn(vm, "Stream filter (convert.quoted-printable-decode): invalid byte sequence"))
    }
}

#[derive(Default, Clone, Copy)]
pub(super) enum Dechunk {
    #[default]
    BeforeSize,
    Size(usize),
    Extension(usize),
    Body(usize),
    AfterBody,
    Trailer,
    /// The rest passes as it is.
    Malformed,
}

impl Conversion for Dechunk {
    fn convert(&mut self, input: Str, _: Flush) -> Option<Str> {
        let mut output = Str::empty();
        for &byte in input.iter() {
            let digit = char::from(byte).to_digit(16).map(|digit| digit as usize);
            if matches!(self, Self::Body(_)) {
                output.push(byte);
            }
            *self = match (*self, digit, byte) {
                (Self::BeforeSize, Some(digit), _) => Self::Size(digit),
                (Self::Size(size), Some(digit), _) => Self::Size(size.saturating_mul(16).saturating_add(digit)),
                (Self::Size(0) | Self::Extension(0), _, b'\n') | (Self::Trailer, ..) => Self::Trailer,
                (Self::Size(size) | Self::Extension(size), _, b'\n') => Self::Body(size),
                (Self::Size(size) | Self::Extension(size), ..) => Self::Extension(size),
                (Self::Body(1), ..) | (Self::AfterBody, _, b'\r') => Self::AfterBody,
                (Self::Body(left), ..) => Self::Body(left - 1),
                (Self::AfterBody, _, b'\n') => Self::BeforeSize,
                _ => {
                    output.push(byte);
                    Self::Malformed
                }
            };
        }
        Some(output)
    }
}
