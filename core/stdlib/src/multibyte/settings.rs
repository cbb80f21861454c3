//! What a request has chosen for mbstring, by settings or by mbstring's own functions.

use jitlab_vm::builtin::{Library, OrFalse};
use jitlab_vm::request::settings::Quantity;
use jitlab_vm::{Array, Kind, Result, Str, Value, Vm, builtin, builtins};

use super::charset::{Charset, IN_MBSTRING, UTF8};
use super::codec::{Codec, Notation, Substitute, charset_argument};
use super::detection::{charsets_named, names_of};
use super::language::{Language, NEUTRAL};
use crate::running::{value_error, warn};

pub(super) static LIBRARY: Library = Library {
    functions: builtins![
        mb_language,
        mb_internal_encoding,
        mb_substitute_character,
        mb_list_encodings,
        mb_encoding_aliases,
        mb_preferred_mime_name,
        mb_get_info
    ],
    ..Library::EMPTY
};

/// In place of the name of a set for input or output, this asks for no conversion.
pub(super) const PASS: &str = "pass";
const NOTATIONS: [(&str, Notation); 3] =
    [("none", Notation::None), ("long", Notation::Long), ("entity", Notation::Entity)];

pub(super) struct Settings {
    /// Has the internal encoding.
    pub codec: Codec,
    /// Whether mbstring has been given an internal encoding, which PHP's general settings then leave alone.
    has_own_encoding: bool,
    /// The last `$encoding` argument. Repeating it takes no search, and no second deprecation.
    pub last_named: Option<(Str, &'static Charset)>,
    pub language: &'static Language,
    pub detection_order: Vec<&'static Charset>,
    /// The name that `mb_http_output` has chosen.
    pub http_output: Option<&'static str>,
    /// The name of the set that `mb_parse_str` last read.
    pub http_input: Option<&'static str>,
    /// How many characters conversions have had to replace.
    pub substitutions: usize,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            codec: Codec::default(),
            has_own_encoding: false,
            last_named: None,
            language: NEUTRAL,
            detection_order: NEUTRAL.detection_order(),
            http_output: None,
            http_input: None,
            substitutions: 0,
        }
    }
}

/// The encoding that one of PHP's three general settings gives, such as `internal_encoding`.
pub(crate) fn general_encoding<'a>(vm: &'a Vm, setting: &str) -> &'a [u8] {
    let mut names = [setting, "default_charset"].into_iter().map(|name| vm.ini(name));
    names.find(|name| !name.is_empty()).unwrap_or(b"UTF-8")
}

/// The encoding that an extension's own setting gives, or else the general one.
pub(super) fn configured_encoding<'a>(vm: &'a Vm, own: &str, general: &str) -> &'a [u8] {
    Some(vm.ini(own)).filter(|name| !name.is_empty()).unwrap_or_else(|| general_encoding(vm, general))
}

fn notation_named(name: &[u8]) -> Option<Notation> {
    NOTATIONS.iter().find(|(known, _)| known.as_bytes().eq_ignore_ascii_case(name)).map(|&(_, notation)| notation)
}

/// Reads a value of `mbstring.substitute_character`.
fn substitute_named(value: &[u8], old: Substitute) -> Substitute {
    if value.is_empty() {
        return Substitute::QUESTION_MARK;
    }
    let code = Some(Quantity::parse(value)).filter(|code| code.complaint.is_none());
    let character = code.and_then(|code| char::from_u32(code.value.try_into().ok()?));
    Substitute {
        notation: notation_named(value).unwrap_or(Notation::Character),
        character: character.unwrap_or(old.character),
    }
}

/// Whether a setting that concerns mbstring takes this value, and what PHP warns of.
pub(crate) fn judge_setting(vm: &mut Vm, name: &str, value: &[u8]) -> (bool, Option<String>) {
    let language = vm.state::<Settings>().language;
    let unknown_in_list = || {
        let unknown = charsets_named(value, language).err()?;
        Some(format!("INI setting contains invalid encoding \"{unknown}\""))
    };
    match name {
        // PHP falls back to the neutral language even though it keeps the setting.
        "mbstring.language" if Language::named(value).is_none() => {
            vm.state::<Settings>().language = NEUTRAL;
            (false, None)
        }
        _ if value.is_empty() => (true, None),
        "internal_encoding" | "mbstring.internal_encoding" if Charset::named(value).is_none() => {
            (true, Some(format!("Unknown encoding \"{}\" in ini setting", Str::from(value))))
        }
        "input_encoding" | "mbstring.http_input" if value == PASS.as_bytes() => (true, None),
        "mbstring.detect_order" | "mbstring.http_input" if let Some(complaint) = unknown_in_list() => {
            (false, Some(complaint))
        }
        "input_encoding" => (true, unknown_in_list()),
        "mbstring.http_output" => (value == PASS.as_bytes() || Charset::named(value).is_some(), None),
        _ => (true, None),
    }
}

/// Is told of every setting that has changed.
pub(crate) fn follow_setting(vm: &mut Vm, name: &str) {
    let value = Str::from(vm.ini(name));
    let is_starting = vm.frames().next().is_none();
    match name {
        "mbstring.language" => vm.state::<Settings>().language = Language::named(&value).unwrap_or(NEUTRAL),
        "mbstring.substitute_character" => {
            let codec = &mut vm.state::<Settings>().codec;
            codec.substitute = substitute_named(&value, codec.substitute);
        }
        "mbstring.http_output" => vm.state::<Settings>().http_output = None,
        "mbstring.internal_encoding" => {
            follow_internal_encoding(vm);
            vm.state::<Settings>().has_own_encoding = !value.is_empty();
        }
        "default_charset" | "internal_encoding" if !vm.state::<Settings>().has_own_encoding => {
            follow_internal_encoding(vm);
        }
        _ => {}
    }
    // PHP reads these two for the order only when a request starts.
    if is_starting && matches!(name, "mbstring.language" | "mbstring.detect_order") {
        let language = vm.state::<Settings>().language;
        let listed = charsets_named(vm.ini("mbstring.detect_order"), language).ok().filter(|list| !list.is_empty());
        vm.state::<Settings>().detection_order = listed.unwrap_or_else(|| language.detection_order());
    }
}

fn follow_internal_encoding(vm: &mut Vm) {
    let charset = Charset::named(configured_encoding(vm, "mbstring.internal_encoding", "internal_encoding"));
    vm.state::<Settings>().codec.charset = charset.unwrap_or(UTF8);
}

#[builtin]
#[returns("string|bool")]
fn mb_language(vm: &mut Vm, language: Option<&Str>) -> Result<Value> {
    let Some(name) = language else { return Ok(vm.state::<Settings>().language.name.into()) };
    let language = Language::named(name);
    vm.state::<Settings>().language = language.unwrap_or(NEUTRAL);
    if language.is_none() {
        return Err(value_error(vm, 1, &format!("must be a valid language, \"{name}\" given")));
    }
    vm.set_ini("mbstring.language", Some(name));
    Ok(Value::TRUE)
}

#[builtin]
#[returns("string|bool")]
fn mb_internal_encoding(vm: &mut Vm, encoding: Option<&Str>) -> Result<Value> {
    let Some(name) = encoding else { return Ok(vm.state::<Settings>().codec.charset.name.into()) };
    let charset = charset_argument(vm, 1, name)?;
    let settings = vm.state::<Settings>();
    settings.codec.charset = charset;
    settings.has_own_encoding = true;
    Ok(Value::TRUE)
}

fn shown_substitute(substitute: Substitute) -> Value {
    let named = NOTATIONS.iter().find(|(_, notation)| *notation == substitute.notation);
    named.map_or((substitute.character as i64).into(), |&(name, _)| name.into())
}

#[builtin]
#[returns("string|int|bool")]
fn mb_substitute_character(vm: &mut Vm, #[php("string|int")] substitute_character: Option<&Value>) -> Result<Value> {
    let old = vm.state::<Settings>().codec.substitute;
    let new = match substitute_character.map(Value::kind) {
        None => return Ok(shown_substitute(old)),
        Some(Kind::Int(code)) => {
            let character = u32::try_from(code).ok().and_then(char::from_u32);
            let character = character.ok_or_else(|| value_error(vm, 1, "is not a valid codepoint"))?;
            Substitute { notation: Notation::Character, character }
        }
        Some(Kind::Str(name)) if let Some(notation) = notation_named(name) => Substitute { notation, ..old },
        Some(_) => return Err(value_error(vm, 1, r#"must be "none", "long", "entity" or a valid codepoint"#)),
    };
    vm.state::<Settings>().codec.substitute = new;
    Ok(Value::TRUE)
}

#[builtin]
fn mb_list_encodings() -> Array {
    IN_MBSTRING.iter().map(|charset| charset.name).collect()
}

#[builtin]
fn mb_encoding_aliases(vm: &mut Vm, encoding: &Str) -> Result<Array> {
    Ok(Codec::new(vm, 1, Some(encoding))?.charset.aliases.split_terminator(' ').collect())
}

#[builtin]
fn mb_preferred_mime_name(vm: &mut Vm, encoding: &Str) -> Result<OrFalse<Str>> {
    let name = charset_argument(vm, 1, encoding)?.mime_name;
    if name.is_empty() {
        warn(vm, format_args!("No MIME preferred name corresponding to \"{encoding}\""))?;
        return Ok(OrFalse(None));
    }
    Ok(OrFalse(Some(name.into())))
}

#[builtin]
#[returns("array|string|int|false|null")]
fn mb_get_info(vm: &mut Vm, #[default("all")] r#type: &Str) -> Result<Value> {
    let switch = |setting| Value::from(if vm.ini_is_on(setting) { "On" } else { "Off" });
    let translates = switch("mbstring.encoding_translation");
    let is_strict = switch("mbstring.strict_detection");
    let converted_types = Value::from(vm.ini("mbstring.http_output_conv_mimetypes"));
    let http_output = super::http::output_name(vm);
    let settings = vm.state::<Settings>();
    let fields = [
        ("internal_encoding", settings.codec.charset.name.into()),
        ("http_input", settings.http_input.into()),
        ("http_output", http_output.into()),
        ("http_output_conv_mimetypes", converted_types),
        ("mail_charset", settings.language.mail_charset.into()),
        ("mail_header_encoding", settings.language.mail_header_encoding.into()),
        ("mail_body_encoding", settings.language.mail_body_encoding.into()),
        ("illegal_chars", settings.substitutions.into()),
        ("encoding_translation", translates),
        ("language", settings.language.name.into()),
        ("detect_order", names_of(&settings.detection_order).into()),
        ("substitute_character", shown_substitute(settings.codec.substitute)),
        ("strict_detection", is_strict),
    ];
    if r#type.eq_ignore_ascii_case(b"all") {
        return Ok(crate::record(fields.into_iter().filter(|(_, value)| !value.is_null())).into());
    }
    match fields.into_iter().find(|(name, _)| r#type.eq_ignore_ascii_case(name.as_bytes())) {
        Some((_, value)) => Ok(value),
        None => warn(vm, "argument #1 ($type) must be a valid type").map(|()| Value::FALSE),
    }
}
