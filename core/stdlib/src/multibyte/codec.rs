//! A character set together with what stands for the characters that it cannot read or write.

use std::borrow::Cow;

use jitlab_vm::{Result, Str, Vm};

use super::charset::{BAD, Charset, Form, UTF8, codes_of, utf8};
use super::settings::Settings;
use crate::running::{deprecate, value_error};
use crate::string::bytes::{clamped_range, slice};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Notation {
    /// Leaves the character out.
    None,
    Character,
    /// As in `U+20AC`.
    Long,
    /// As in `&#x20AC;`.
    Entity,
}

#[derive(Clone, Copy)]
pub(super) struct Substitute {
    pub notation: Notation,
    /// Also stands for a bad sequence in the notations that give a number, since that has none.
    pub character: char,
}

impl Substitute {
    pub const QUESTION_MARK: Self = Self { notation: Notation::Character, character: '?' };

    fn standing_for(self, code: u32) -> Vec<u32> {
        match self.notation {
            Notation::None => Vec::new(),
            Notation::Long if code != BAD => codes_of(&format!("U+{code:X}")),
            Notation::Entity if code != BAD => codes_of(&format!("&#x{code:X};")),
            _ => vec![self.character.into()],
        }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Codec {
    pub charset: &'static Charset,
    pub substitute: Substitute,
}

impl Codec {
    /// For the `$encoding` that is this argument of the running built-in.
    pub fn new(vm: &mut Vm, argument: usize, encoding: Option<&Str>) -> Result<Self> {
        let settings = vm.state::<Settings>();
        let own = settings.codec;
        let Some(name) = encoding else { return Ok(own) };
        if let Some((last_name, charset)) = &settings.last_named
            && last_name.eq_ignore_ascii_case(name)
        {
            return Ok(Self { charset, ..own });
        }
        let charset = charset_argument(vm, argument, name)?;
        if let Form::Transfer(transfer) = charset.form {
            let (subject, instead) = transfer.deprecation();
            deprecate(vm, format_args!("Handling {subject} via mbstring is deprecated; use {instead} instead"))?;
        }
        vm.state::<Settings>().last_named = Some((name.clone(), charset));
        Ok(Self { charset, ..own })
    }

    pub fn decode(self, text: &[u8]) -> Vec<u32> {
        self.charset.decode(text)
    }

    pub fn encode(self, codes: &[u32]) -> Str {
        self.charset.encode(codes, |code| self.substitute.standing_for(code)).into()
    }

    /// Changes text from `source` to this set, and adds the number of substitutions to `faults`.
    pub fn convert(self, text: &Str, source: &Charset, faults: &mut usize) -> Str {
        if source.reads_alike(text, self.charset) {
            return text.clone();
        }
        let (source, target) = source.for_conversion_to(self.charset);
        let replace = |code| {
            *faults += 1;
            self.substitute.standing_for(code)
        };
        target.encode(&source.decode(text), replace).into()
    }

    /// In characters, of which a bad sequence is one.
    pub fn length(self, text: &[u8]) -> usize {
        match self.charset.fixed_width() {
            Some(width) => text.len() / width,
            None if self.charset.is_utf8() && utf8::is_valid(text) => utf8::count(text),
            None => self.decode(text).len(),
        }
    }

    /// `start` and `length` are in characters, and mean what they do in `substr`.
    pub fn substring(self, text: &Str, start: i64, length: Option<i64>) -> Str {
        if let Some(width) = self.charset.fixed_width() {
            let range = clamped_range(text.len() / width, start, length);
            // What asks for more than the whole characters also gets the bytes that are left over.
            let wants_more = length.is_none_or(|length| length > range.len() as i64);
            return slice(text, range.start * width..if wants_more { text.len() } else { range.end * width });
        }
        if self.charset.is_utf8()
            && let Some(range) = utf8::substring(text, start, length)
        {
            return slice(text, range);
        }
        let codes = self.decode(text);
        self.encode(&codes[clamped_range(codes.len(), start, length)])
    }

    /// The text as UTF-8 in which to search.
    pub fn searchable(self, text: &[u8]) -> Cow<'_, [u8]> {
        if self.charset.is_utf8() || (self.charset.extends_ascii() && text.is_ascii()) {
            return text.into();
        }
        utf8::marking_faults(&self.decode(text)).into()
    }
}

impl Default for Codec {
    fn default() -> Self {
        Self { charset: UTF8, substitute: Substitute::QUESTION_MARK }
    }
}

pub(super) fn charset_argument(vm: &mut Vm, argument: usize, name: &Str) -> Result<&'static Charset> {
    Charset::named(name)
        .ok_or_else(|| value_error(vm, argument, &format!("must be a valid encoding, \"{name}\" given")))
}
