//! The `iconv` functions, which refuse the bad text that the `mb_` functions put up with.

use std::borrow::Cow;

use jitlab_vm::builtin::{Library, OrFalse};
use jitlab_vm::{Level, Result, Str, Value, Vm, builtin, builtins};

use super::charset::{BAD, Charset, Form, UTF8, utf8};
use super::codec::Codec;
use super::search::position;
use super::settings::configured_encoding;
use super::transliteration::transliterate;
use crate::process::settings::change_setting;
use crate::running::running_name;
use crate::string::bytes::cut;

pub(crate) static LIBRARY: Library = Library {
    functions: builtins![
        iconv,
        iconv_strlen,
        iconv_substr,
        iconv_strpos,
        iconv_strrpos,
        iconv_get_encoding,
        iconv_set_encoding
    ],
    start: |engine| {
        // Programs ask this to learn how `//TRANSLIT` and `//IGNORE` behave.
        engine.define("ICONV_IMPL", "libiconv");
        engine.define("ICONV_VERSION", "1.18");
    },
    ..Library::EMPTY
};

const BYTE_ORDER_MARK: u32 = 0xfeff;
const LONGEST_NAME: usize = 64;
/// The set that PHP's messages name for the functions that only count.
const COUNTING_SET: &[u8] = b"UCS-4LE";
const SETTINGS: [&str; 3] = ["input_encoding", "output_encoding", "internal_encoding"];

pub(super) enum Fault {
    NameTooLong,
    /// Has the names from which and to which.
    UnknownSet(Str, Str),
    Illegal,
    Incomplete,
    Malformed,
    NoRoom,
}

pub(super) type Outcome<T> = std::result::Result<T, Fault>;

/// Turns a fault into PHP's complaint and false.
pub(super) fn report<T>(vm: &mut Vm, outcome: Outcome<T>) -> Result<OrFalse<T>> {
    let (level, complaint) = match outcome {
        Ok(result) => return Ok(OrFalse(Some(result))),
        Err(Fault::NameTooLong) => (
            Level::Warning,
            format!("Encoding parameter exceeds the maximum allowed length of {LONGEST_NAME} characters"),
        ),
        Err(Fault::UnknownSet(from, to)) => {
            (Level::Warning, format!("Wrong encoding, conversion from \"{from}\" to \"{to}\" is not allowed"))
        }
        Err(Fault::Illegal) => (Level::Notice, "Detected an illegal character in input string".into()),
        Err(Fault::Incomplete) => (Level::Notice, "Detected an incomplete multibyte character in input string".into()),
        Err(Fault::Malformed) => (Level::Warning, "Malformed string".into()),
        Err(Fault::NoRoom) => (Level::Warning, "Buffer length exceeded".into()),
    };
    let message = format!("{}(): {complaint}", running_name(vm));
    vm.raise(level, message).map(|()| OrFalse(None))
}

pub(super) struct Converter {
    source: &'static Charset,
    target: &'static Charset,
    transliterates: bool,
    ignores: bool,
}

impl Converter {
    /// The target's name may end in `//TRANSLIT` and `//IGNORE`.
    pub fn new(from: &[u8], to: &[u8]) -> Outcome<Self> {
        if from.len().max(to.len()) >= LONGEST_NAME {
            return Err(Fault::NameTooLong);
        }
        let named = |name| match cut(name, b'/').0 {
            b"" => Ok(UTF8),
            name => Charset::named_in_iconv(name).ok_or_else(|| Fault::UnknownSet(from.into(), to.into())),
        };
        let has = |option: &[u8]| to.split(|&byte| byte == b'/').any(|given| given.eq_ignore_ascii_case(option));
        Ok(Self { source: named(from)?, target: named(to)?, transliterates: has(b"TRANSLIT"), ignores: has(b"IGNORE") })
    }

    /// What is wrong with text that is not valid.
    fn fault_in(&self, text: &[u8]) -> Fault {
        let is_cut_short = match self.source.form {
            Form::Utf8 => str::from_utf8(text).is_err_and(|error| error.error_len().is_none()),
            _ if self.source.fixed_width() == Some(1) => false,
            _ => self.source.decode(text).iter().rev().skip(1).all(|&code| code != BAD) && self.is_cut_short(text),
        };
        if is_cut_short { Fault::Incomplete } else { Fault::Illegal }
    }

    /// Whether the last character lacks bytes, so that one more would not be read as a character of its own.
    fn is_cut_short(&self, text: &[u8]) -> bool {
        self.source.decode(&[text, b"A"].concat()).len() == self.source.decode(text).len()
    }

    pub fn decode(&self, text: &[u8]) -> Outcome<Vec<u32>> {
        let codes = self.source.decode(text);
        match codes.contains(&BAD).then(|| self.fault_in(text)) {
            Some(Fault::Illegal) if self.ignores => Ok(codes),
            Some(fault) => Err(fault),
            None => Ok(codes),
        }
    }

    pub fn encode(&self, codes: &[u32]) -> Outcome<Vec<u8>> {
        let is_marked = matches!(self.target.name, "UTF-16" | "UTF-32") && !codes.is_empty();
        let codes = if is_marked { Cow::from([&[BYTE_ORDER_MARK], codes].concat()) } else { codes.into() };
        let mut is_complete = true;
        let bytes = self.target.encode(&codes, |code| {
            let character = char::from_u32(code).filter(|_| self.transliterates);
            let spelling = character.and_then(|character| transliterate(character, self.target));
            is_complete &= spelling.is_some() || self.ignores;
            spelling.unwrap_or_default()
        });
        if is_complete { Ok(bytes) } else { Err(Fault::Illegal) }
    }

    /// Whether a text may be cut between any two characters, because neither set has a mark or a state.
    pub fn works_in_pieces(&self) -> bool {
        [self.source, self.target].iter().all(|set| {
            let has_state = matches!(set.form, Form::Utf7 { .. } | Form::Iso2022Jp { .. } | Form::Transfer(_));
            !has_state && !matches!(set.name, "UTF-16" | "UTF-32")
        })
    }

    pub fn convert(&self, text: &Str) -> Outcome<Str> {
        if self.source.reads_alike(text, self.target) {
            return Ok(text.clone());
        }
        self.encode(&self.decode(text)?).map(Str::from)
    }
}

#[builtin]
fn iconv(vm: &mut Vm, from_encoding: &Str, to_encoding: &Str, string: &Str) -> Result<OrFalse<Str>> {
    report(vm, Converter::new(from_encoding, to_encoding).and_then(|converter| converter.convert(string)))
}

/// `kind` is one of [`SETTINGS`].
fn configured(vm: &Vm, kind: &str) -> Str {
    configured_encoding(vm, &format!("iconv.{kind}"), kind).into()
}

pub(super) fn encoding_or_internal(vm: &Vm, encoding: Option<&Str>) -> Str {
    encoding.cloned().unwrap_or_else(|| configured(vm, "internal_encoding"))
}

/// The codec for texts that are all valid in this encoding.
fn codec_for(vm: &mut Vm, texts: &[&Str], encoding: Option<&Str>) -> Result<Option<Codec>> {
    let checked = Converter::new(&encoding_or_internal(vm, encoding), COUNTING_SET).and_then(|converter| {
        match texts.iter().find(|text| !converter.source.is_valid(text)) {
            Some(text) => Err(converter.fault_in(text)),
            None => Ok(Codec { charset: converter.source, ..Codec::default() }),
        }
    });
    Ok(report(vm, checked)?.0)
}

#[builtin]
fn iconv_strlen(vm: &mut Vm, string: &Str, encoding: Option<&Str>) -> Result<OrFalse<usize>> {
    Ok(OrFalse(codec_for(vm, &[string], encoding)?.map(|codec| codec.length(string))))
}

#[builtin]
fn iconv_substr(
    vm: &mut Vm,
    string: &Str,
    offset: i64,
    length: Option<i64>,
    encoding: Option<&Str>,
) -> Result<OrFalse<Str>> {
    Ok(OrFalse(codec_for(vm, &[string], encoding)?.map(|codec| codec.substring(string, offset, length))))
}

fn search(vm: &mut Vm, texts: [&Str; 2], offset: i64, encoding: Option<&Str>, from_end: bool) -> Result<Option<usize>> {
    let Some(codec) = codec_for(vm, &texts, encoding)? else { return Ok(None) };
    let [haystack, needle] = texts.map(|text| codec.searchable(text));
    if needle.is_empty() && (offset >= 0 || utf8::skip_back(&haystack, offset.unsigned_abs() as usize).is_some()) {
        return Ok(None);
    }
    position(vm, &haystack, &needle, offset, from_end)
}

#[builtin]
fn iconv_strpos(
    vm: &mut Vm,
    haystack: &Str,
    needle: &Str,
    #[default(0_i64)] offset: i64,
    encoding: Option<&Str>,
) -> Result<OrFalse<usize>> {
    search(vm, [haystack, needle], offset, encoding, false).map(OrFalse)
}

#[builtin]
fn iconv_strrpos(vm: &mut Vm, haystack: &Str, needle: &Str, encoding: Option<&Str>) -> Result<OrFalse<usize>> {
    search(vm, [haystack, needle], 0, encoding, true).map(OrFalse)
}

fn setting_named(name: &[u8]) -> Option<&'static str> {
    SETTINGS.into_iter().find(|kind| kind.as_bytes().eq_ignore_ascii_case(name))
}

#[builtin]
#[returns("array|string|false")]
fn iconv_get_encoding(vm: &mut Vm, #[default("all")] r#type: &Str) -> Value {
    if r#type.eq_ignore_ascii_case(b"all") {
        return crate::record(SETTINGS.map(|kind| (kind, configured(vm, kind).into()))).into();
    }
    setting_named(r#type).map_or(Value::FALSE, |kind| configured(vm, kind).into())
}

#[builtin]
fn iconv_set_encoding(vm: &mut Vm, r#type: &Str, encoding: &Str) -> Result<bool> {
    if encoding.len() >= LONGEST_NAME {
        return report::<()>(vm, Err(Fault::NameTooLong)).map(|_| false);
    }
    let Some(kind) = setting_named(r#type) else { return Ok(false) };
    Ok(change_setting(vm, format!("iconv.{kind}").as_bytes(), encoding)?.is_some())
}
