//! The encoded words of mail headers, such as `=?UTF-8?B?w6k=?=`, and how mbstring writes and reads them.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use jitlab_vm::builtin::Library;
use jitlab_vm::{Result, Str, Vm, builtin, builtins};

use super::charset::transfer::Transfer;
use super::charset::{ASCII, BAD, Charset, Form};
use super::codec::{Codec, Substitute};
use super::language::QUOTED;
use super::pieces::count_that_fits;
use super::settings::Settings;
use crate::running::value_error;
use crate::string::bytes::{cut, find};

pub(super) static LIBRARY: Library =
    Library { functions: builtins![mb_encode_mimeheader, mb_decode_mimeheader], ..Library::EMPTY };

/// The columns that a line may fill, leaving room for the `?=` that closes a word.
const LINE: usize = 74;
/// A word is not started past this column, less the length of its set's name.
const LAST_WORD_START: usize = 55;
/// A longer one is encoded even if it is plain, so that it can be folded.
const LONGEST_LAST_WORD: usize = 90;
const LONGEST_NEWLINE: usize = 8;

/// How a word spells its bytes.
#[derive(Clone, Copy)]
pub(super) enum Scheme {
    Base64,
    /// Writes as they are the bytes that pass this test.
    Quoted(fn(u8) -> bool),
}

impl Scheme {
    pub fn encode(self, bytes: &[u8]) -> Vec<u8> {
        let Self::Quoted(is_bare) = self else { return STANDARD.encode(bytes).into() };
        let spell = |&byte: &u8| if is_bare(byte) { vec![byte] } else { format!("={byte:02X}").into() };
        bytes.iter().flat_map(spell).collect()
    }

    /// What comes before a word's text.
    pub fn opening(self, charset: &[u8]) -> Vec<u8> {
        [&b"=?"[..], charset, if matches!(self, Self::Base64) { b"?B?" } else { b"?Q?" }].concat()
    }
}

pub(super) struct Word<'a> {
    pub charset: &'a [u8],
    pub transfer: Transfer,
    pub text: &'a [u8],
    /// What follows the word, or nothing if it is not closed.
    pub rest: Option<&'a [u8]>,
}

impl<'a> Word<'a> {
    /// The word that `text` starts with.
    pub fn read(text: &'a [u8]) -> Option<Self> {
        let (charset, after) = cut(text.strip_prefix(b"=?")?, b'?');
        let (transfer, text) = match after? {
            [b'B' | b'b', b'?', text @ ..] => (Transfer::Base64, text),
            [b'Q' | b'q', b'?', text @ ..] => (Transfer::QuotedPrintable, text),
            _ => return None,
        };
        Some(match find(text, b"?=") {
            Some(end) => Self { charset, transfer, text: &text[..end], rest: Some(&text[end + 2..]) },
            None => Self { charset, transfer, text: text.strip_suffix(b"?").unwrap_or(text), rest: None },
        })
    }

    pub fn bytes(&self) -> Vec<u8> {
        let is_space = |byte| byte == b'_' && self.transfer == Transfer::QuotedPrintable;
        let text: Vec<u8> = self.text.iter().map(|&byte| if is_space(byte) { b' ' } else { byte }).collect();
        self.transfer.decode(&text).into_iter().map(|code| if code == BAD { b'?' } else { code as u8 }).collect()
    }
}

struct Header<'a> {
    out: Vec<u8>,
    column: usize,
    newline: &'a [u8],
}

impl Header<'_> {
    fn write(&mut self, bytes: &[u8]) {
        self.out.extend(bytes);
        self.column += bytes.len();
    }

    fn fold(&mut self) {
        self.out.extend(self.newline);
        self.out.push(b' ');
        self.column = 0;
    }

    /// Writes what goes between two words.
    fn separate(&mut self, is_full: bool) {
        if is_full {
            self.fold();
        } else if !self.out.is_empty() {
            self.write(b" ");
        }
    }

    /// Writes the words that can stay as they are, up to the first that cannot. Gives what is left.
    fn write_plain_words<'c>(&mut self, mut codes: &'c [u32]) -> &'c [u32] {
        while !codes.is_empty() {
            let (word, rest) = codes.split_at(word_length(codes));
            let is_last = rest.is_empty();
            if !word.iter().all(|&code| is_plain(code)) || word.len() >= if is_last { LONGEST_LAST_WORD } else { LINE }
            {
                break;
            }
            let is_alone = is_last && self.out.is_empty();
            self.separate(!is_alone && self.column + word.len() > LINE);
            self.write(&Vec::from_iter(word.iter().map(|&code| code as u8)));
            codes = rest.get(1..).unwrap_or_default();
        }
        codes
    }

    fn write_encoded_words(&mut self, mut codes: &[u32], codec: Codec, scheme: Scheme) {
        let spell = |codes: &[u32]| scheme.encode(&codec.encode(codes));
        self.separate(self.column + codec.charset.mime_name.len() > LAST_WORD_START);
        loop {
            self.write(&scheme.opening(codec.charset.mime_name.as_bytes()));
            let room = (LINE - 1).saturating_sub(self.column);
            let (word, rest) = codes.split_at(count_that_fits(codes, room, |codes| spell(codes).len()).max(1));
            self.write(&spell(word));
            self.write(b"?=");
            if rest.is_empty() {
                return;
            }
            self.fold();
            codes = rest;
        }
    }
}

fn is_plain(code: u32) -> bool {
    u8::try_from(code).is_ok_and(|byte| matches!(byte, b' '..=b'~') && !b"=?_".contains(&byte))
}

/// A word includes any spaces that it starts with.
fn word_length(codes: &[u32]) -> usize {
    let is_space = |code: &&u32| **code == ' '.into();
    let spaces = codes.iter().take_while(is_space).count();
    spaces + codes[spaces..].iter().take_while(|code| !is_space(code)).count()
}

#[builtin]
fn mb_encode_mimeheader(
    vm: &mut Vm,
    string: &Str,
    charset: Option<&Str>,
    transfer_encoding: Option<&Str>,
    #[default("\r\n")] newline: &Str,
    #[default(0_i64)] indent: i64,
) -> Result<Str> {
    let &mut Settings { codec: internal, language, .. } = vm.state();
    let name = charset.cloned().unwrap_or_else(|| language.mail_charset.into());
    let target = Codec::new(vm, 2, Some(&name))?.charset;
    if target.mime_name.is_empty() || matches!(target.form, Form::Transfer(Transfer::QuotedPrintable)) {
        return Err(value_error(vm, 2, &format!("\"{name}\" cannot be used for MIME header encoding")));
    }
    let is_quoted = match transfer_encoding.and_then(|name| name.first()) {
        Some(b'B' | b'b') => false,
        Some(b'Q' | b'q') => true,
        _ => charset.is_none() && language.mail_header_encoding == QUOTED,
    };
    let is_bare = |byte: u8| byte.is_ascii_alphabetic() || b"!*+-/".contains(&byte);
    let scheme = if is_quoted { Scheme::Quoted(is_bare) } else { Scheme::Base64 };
    let codes = internal.decode(string);
    if word_length(&codes) == codes.len() && codes.iter().all(|&code| is_plain(code)) {
        return Ok(string.clone());
    }
    let newline = cut(&newline[..newline.len().min(LONGEST_NEWLINE)], 0).0;
    let column = usize::try_from(indent).ok().filter(|&indent| indent < LINE).unwrap_or(0);
    let mut header = Header { out: Vec::new(), column, newline };
    let rest = header.write_plain_words(&codes);
    if !rest.is_empty() {
        header.write_encoded_words(rest, Codec { charset: target, substitute: Substitute::QUESTION_MARK }, scheme);
    }
    Ok(header.out.into())
}

pub(super) fn after_white_space(text: &[u8]) -> &[u8] {
    &text[text.iter().take_while(|byte| b" \t\r\n".contains(byte)).count()..]
}

#[builtin]
fn mb_decode_mimeheader(vm: &mut Vm, string: &Str) -> Str {
    let mut codes = Vec::with_capacity(string.len());
    let mut text = &string[..];
    // White space is dropped between two encoded words, and is one space after the last.
    let mut owes_space = false;
    while let Some(&first) = text.first() {
        if let Some(word) = Word::read(text)
            && let Some(charset) = Charset::named(word.charset)
        {
            codes.extend(charset.decode(&word.bytes()));
            let rest = word.rest.unwrap_or_default();
            text = after_white_space(rest);
            owes_space = text.len() < rest.len();
            continue;
        }
        if std::mem::take(&mut owes_space) {
            codes.push(' '.into());
        }
        if matches!(first, b'\r' | b'\n') {
            text = after_white_space(text);
            codes.extend((!text.is_empty()).then_some(u32::from(' ')));
        } else {
            let (plain, rest) = text.split_at(1 + text[1..].iter().take_while(|byte| !b"=\r\n".contains(byte)).count());
            codes.extend(ASCII.decode(plain));
            text = rest;
        }
    }
    Codec { substitute: Substitute::QUESTION_MARK, ..vm.state::<Settings>().codec }.encode(&codes)
}
