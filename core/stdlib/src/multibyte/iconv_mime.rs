//! Writes and reads whole mail headers, as iconv does.

use jitlab_vm::builtin::{Library, OrFalse};
use jitlab_vm::{Array, Result, Str, Value, Vm, builtin, builtins};

use super::iconv::{Converter, Fault, Outcome, encoding_or_internal, report};
use super::mime::{Scheme, Word, after_white_space};
use super::pieces::count_that_fits;
use crate::string::bytes::cut;

pub(crate) static LIBRARY: Library = Library {
    functions: builtins![iconv_mime_encode, iconv_mime_decode, iconv_mime_decode_headers],
    start: |engine| {
        engine.define("ICONV_MIME_DECODE_STRICT", STRICT);
        engine.define("ICONV_MIME_DECODE_CONTINUE_ON_ERROR", CONTINUE_ON_ERROR);
    },
    ..Library::EMPTY
};

/// An encoded word must be followed by white space.
const STRICT: i64 = 1;
/// What cannot be decoded is kept as it is.
const CONTINUE_ON_ERROR: i64 = 2;
const USUAL_LINE: usize = 76;
const CLOSING: &[u8] = b"?=";

struct Layout {
    scheme: Scheme,
    source: Str,
    target: Str,
    line_length: usize,
    newline: Str,
}

impl Layout {
    fn new(vm: &mut Vm, options: &Array) -> Result<Self> {
        let option = |name: &str| options.get_named(name.as_bytes()).map(Value::copied);
        let text = |name| option(name)?.into_str().ok().filter(|text| !text.is_empty());
        let is_quoted = text("scheme").is_some_and(|name| matches!(name[0], b'Q' | b'q'));
        let is_bare = |byte: u8| byte.is_ascii_graphic() && !b"=?_".contains(&byte);
        Ok(Self {
            scheme: if is_quoted { Scheme::Quoted(is_bare) } else { Scheme::Base64 },
            source: encoding_or_internal(vm, text("input-charset").as_ref()),
            target: encoding_or_internal(vm, text("output-charset").as_ref()),
            line_length: option("line-length").map_or(Ok(USUAL_LINE), |it| vm.to_int(&it).map(|it| it as u32 as _))?,
            newline: option("line-break-chars").map_or_else(|| Ok("\r\n".into()), |it| vm.to_str(&it))?,
        })
    }

    /// How many of `codes` go in a word that has `room` for its text.
    fn count_in_word(&self, converter: &Converter, codes: &[u32], room: usize) -> usize {
        /// The bytes that PHP keeps free in base 64, for a return to the first shift state.
        const RESERVED: usize = 4;
        let bytes = |codes: &[u32]| converter.encode(codes).unwrap_or_default();
        if matches!(self.scheme, Scheme::Base64) {
            return count_that_fits(codes, (room / 4 * 3).saturating_sub(RESERVED), |codes| bytes(codes).len());
        }
        // As PHP does, this backs off by a third of the excess, and so may stop short of a full line.
        let mut most_bytes = room + CLOSING.len();
        loop {
            let count = count_that_fits(codes, most_bytes, |codes| bytes(codes).len());
            match self.scheme.encode(&bytes(&codes[..count])).len().saturating_sub(room) {
                0 => return count,
                excess => most_bytes = most_bytes.saturating_sub(excess.div_ceil(3)),
            }
        }
    }

    fn header(&self, name: &[u8], value: &[u8]) -> Outcome<Str> {
        let opening = self.scheme.opening(&self.target);
        let overhead = opening.len() + CLOSING.len();
        if name.len() + 2 >= self.line_length || overhead + 5 >= self.line_length {
            return Err(Fault::NoRoom);
        }
        let converter = Converter::new(&self.source, &self.target)?;
        let codes = converter.decode(value)?;
        let least_room = overhead + self.newline.len() + if matches!(self.scheme, Scheme::Base64) { 7 } else { 6 };
        let mut out = [if name.is_ascii() { name } else { b"" }, b": "].concat();
        let mut room = self.line_length - name.len() - 2;
        let mut rest = &codes[..];
        loop {
            if room < least_room {
                out.extend([&self.newline[..], b" "].concat());
                room = self.line_length - 1;
            }
            let count = self.count_in_word(&converter, rest, room - overhead);
            if count == 0 && !rest.is_empty() && room == self.line_length - 1 {
                return Err(Fault::NoRoom);
            }
            let text = self.scheme.encode(&converter.encode(&rest[..count])?);
            out.extend([&opening, &text, CLOSING].concat());
            room -= overhead + text.len();
            rest = &rest[count..];
            if rest.is_empty() {
                return Ok(out.into());
            }
        }
    }
}

#[builtin]
fn iconv_mime_encode(
    vm: &mut Vm,
    field_name: &Str,
    field_value: &Str,
    #[default(Array::new())] options: &Array,
) -> Result<OrFalse<Str>> {
    let layout = Layout::new(vm, options)?;
    report(vm, layout.header(field_name, field_value))
}

/// The lines of the first header, and what follows them.
fn split_header(text: &[u8]) -> (&[u8], &[u8]) {
    let ends_header = |&at: &usize| !matches!(text.get(at + 1), Some(b' ' | b'\t'));
    let Some(end) = memchr::memchr_iter(b'\n', text).find(ends_header) else { return (text, b"") };
    (text[..end].strip_suffix(b"\r").unwrap_or(&text[..end]), &text[end + 1..])
}

struct Decoder {
    target: Str,
    mode: i64,
}

impl Decoder {
    /// The text of the encoded word that `text` starts with, and what follows it.
    fn word<'a>(&self, text: &'a [u8]) -> Outcome<(Str, &'a [u8])> {
        let word = Word::read(text).filter(|word| !word.text.contains(&b'?')).ok_or(Fault::Malformed)?;
        let rest = word.rest.ok_or(Fault::Malformed)?;
        if self.mode & STRICT != 0 && rest.first().is_some_and(|next| !next.is_ascii_whitespace()) {
            let word_end = text.iter().position(u8::is_ascii_whitespace).unwrap_or(text.len());
            return Ok((Converter::new(b"ASCII", &self.target)?.convert(&text[..word_end].into())?, &text[word_end..]));
        }
        // A language may follow the name of the set.
        let converter = Converter::new(cut(word.charset, b'*').0, &self.target);
        let converter = converter.map_err(|_| Fault::UnknownSet("???".into(), self.target.clone()))?;
        Ok((converter.convert(&word.bytes().into())?, rest))
    }

    fn header(&self, mut text: &[u8]) -> Outcome<Str> {
        let continues = self.mode & CONTINUE_ON_ERROR != 0;
        let plain = Converter::new(b"ASCII", &self.target).map_err(|fault| match fault {
            Fault::UnknownSet(_, to) => Fault::UnknownSet("???".into(), to),
            other => other,
        })?;
        let mut out = Str::empty();
        // White space waits for what follows it, since it is dropped between two encoded words.
        let mut space: &[u8] = b"";
        let mut follows_word = false;
        while let Some(&first) = text.first() {
            let (blank, after_blank) = text.split_at(text.len() - after_white_space(text).len());
            if !blank.is_empty() {
                let is_folded = blank.contains(&b'\n');
                space = if !is_folded {
                    blank
                } else if follows_word {
                    b""
                } else {
                    b" "
                };
                text = after_blank;
                continue;
            }
            let word = match text.starts_with(b"=?").then(|| self.word(text)) {
                Some(Err(fault)) if !continues => return Err(fault),
                outcome => outcome.and_then(Outcome::ok),
            };
            if !(follows_word && word.is_some()) {
                out.push_bytes(&plain.convert(&space.into())?);
            }
            space = b"";
            follows_word = word.is_some();
            let (decoded, rest) = match word {
                Some(word) => word,
                None if continues && !first.is_ascii() => (Str::empty(), &text[1..]),
                None => (plain.convert(&Str::byte(first))?, &text[1..]),
            };
            out.push_bytes(&decoded);
            text = rest;
        }
        Ok(out)
    }

    fn headers(&self, mut text: &[u8]) -> Outcome<Array> {
        let mut headers = Array::new();
        loop {
            let (lines, rest) = split_header(text);
            let header = self.header(lines)?;
            if header.is_empty() {
                return Ok(headers);
            }
            if let (name, Some(value)) = cut(&header, b':') {
                add_header(headers.entry(&Str::from(name)), after_white_space(value).into());
            }
            text = rest;
        }
    }
}

/// A header that repeats becomes a list.
fn add_header(slot: &mut Value, value: Str) {
    if let Some(list) = slot.as_array_mut() {
        list.push(value);
    } else if let Some(first) = slot.as_str() {
        *slot = Array::from_iter([first.clone(), value]).into();
    } else {
        *slot = value.into();
    }
}

#[builtin]
fn iconv_mime_decode(
    vm: &mut Vm,
    string: &Str,
    #[default(0_i64)] mode: i64,
    encoding: Option<&Str>,
) -> Result<OrFalse<Str>> {
    let decoder = Decoder { target: encoding_or_internal(vm, encoding), mode };
    report(vm, decoder.header(split_header(string).0))
}

#[builtin]
fn iconv_mime_decode_headers(
    vm: &mut Vm,
    headers: &Str,
    #[default(0_i64)] mode: i64,
    encoding: Option<&Str>,
) -> Result<OrFalse<Array>> {
    let decoder = Decoder { target: encoding_or_internal(vm, encoding), mode };
    report(vm, decoder.headers(headers))
}
