//! JSON: the functions, their flags and their errors.

mod decode;
mod encode;

use jitlab_vm::builtin::{BuiltinClass, Library, OrFalse};
use jitlab_vm::{Result, Str, Value, Vm, builtin, builtins};

use crate::define_all;
use crate::running::value_error;

macro_rules! flags {
    ($($name:ident = $bit:literal,)*) => {
        $(const $name: i64 = 1 << $bit;)*
        const FLAGS: &[(&str, i64)] = &[$((concat!("JSON_", stringify!($name)), $name)),*];
    };
}

flags! {
    OBJECT_AS_ARRAY = 0,
    BIGINT_AS_STRING = 1,
    HEX_TAG = 0,
    HEX_AMP = 1,
    HEX_APOS = 2,
    HEX_QUOT = 3,
    FORCE_OBJECT = 4,
    NUMERIC_CHECK = 5,
    UNESCAPED_SLASHES = 6,
    PRETTY_PRINT = 7,
    UNESCAPED_UNICODE = 8,
    PARTIAL_OUTPUT_ON_ERROR = 9,
    PRESERVE_ZERO_FRACTION = 10,
    UNESCAPED_LINE_TERMINATORS = 11,
    INVALID_UTF8_IGNORE = 20,
    INVALID_UTF8_SUBSTITUTE = 21,
    THROW_ON_ERROR = 22,
}

/// Numbered as PHP's `JSON_ERROR_*` constants, which [`FAULTS`] lists in the same order.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Fault {
    #[default]
    None,
    Depth,
    StateMismatch,
    ControlCharacter,
    Syntax,
    Utf8,
    Recursion,
    InfOrNan,
    UnsupportedType,
    InvalidPropertyName,
    Utf16,
    NonBackedEnum,
}

const FAULTS: [(&str, &str); 12] = [
    ("JSON_ERROR_NONE", "No error"),
    ("JSON_ERROR_DEPTH", "Maximum stack depth exceeded"),
    ("JSON_ERROR_STATE_MISMATCH", "State mismatch (invalid or malformed JSON)"),
    ("JSON_ERROR_CTRL_CHAR", "Control character error, possibly incorrectly encoded"),
    ("JSON_ERROR_SYNTAX", "Syntax error"),
    ("JSON_ERROR_UTF8", "Malformed UTF-8 characters, possibly incorrectly encoded"),
    ("JSON_ERROR_RECURSION", "Recursion detected"),
    ("JSON_ERROR_INF_OR_NAN", "Inf and NaN cannot be JSON encoded"),
    ("JSON_ERROR_UNSUPPORTED_TYPE", "Type is not supported"),
    ("JSON_ERROR_INVALID_PROPERTY_NAME", "The decoded property name is invalid"),
    ("JSON_ERROR_UTF16", "Single unpaired UTF-16 surrogate in unicode escape"),
    ("JSON_ERROR_NON_BACKED_ENUM", "Non-backed enums have no default serialization"),
];

/// Throws, or keeps the fault for `json_last_error`, as the flags ask.
fn conclude(vm: &mut Vm, fault: Fault, flags: i64) -> Result<()> {
    if flags & THROW_ON_ERROR == 0 {
        *vm.state() = fault;
    } else if fault != Fault::None {
        let class = vm.builtin_class("JsonException");
        let exception = vm.construct(class, [FAULTS[fault as usize].1.into(), (fault as i64).into()])?;
        return Err(vm.throw(exception));
    }
    Ok(())
}

#[builtin]
fn json_encode(
    vm: &mut Vm,
    value: &Value,
    #[default(0_i64)] flags: i64,
    #[default(512_i64)] depth: i64,
) -> Result<OrFalse<Str>> {
    let (text, fault) = encode::encode(vm, value, flags, depth)?;
    let is_partial = flags & PARTIAL_OUTPUT_ON_ERROR != 0;
    conclude(vm, fault, if is_partial { 0 } else { flags })?;
    Ok(OrFalse((fault == Fault::None || is_partial).then_some(text)))
}

/// `depth_argument` is the position of `depth`, for messages.
fn read(vm: &mut Vm, json: &Str, depth: i64, depth_argument: usize, flags: i64) -> Result<Option<Value>> {
    if !json.is_empty() && !(1..=i32::MAX.into()).contains(&depth) {
        let complaint = if depth < 1 { "must be greater than 0" } else { "must be less than 2147483647" };
        return Err(value_error(vm, depth_argument, complaint));
    }
    let object_class = (flags & OBJECT_AS_ARRAY == 0).then(|| vm.builtin_class("stdClass"));
    let outcome = decode::decode(json, object_class, flags, depth);
    conclude(vm, outcome.as_ref().err().copied().unwrap_or_default(), flags)?;
    Ok(outcome.ok())
}

#[builtin]
fn json_decode(
    vm: &mut Vm,
    json: &Str,
    associative: Option<bool>,
    #[default(512_i64)] depth: i64,
    #[default(0_i64)] flags: i64,
) -> Result<Option<Value>> {
    read(vm, json, depth, 3, associative.map_or(flags, |wanted| flags & !OBJECT_AS_ARRAY | i64::from(wanted)))
}

#[builtin]
fn json_validate(
    vm: &mut Vm,
    json: &Str,
    #[default(512_i64)] depth: i64,
    #[default(0_i64)] flags: i64,
) -> Result<bool> {
    if flags & !INVALID_UTF8_IGNORE != 0 {
        return Err(value_error(vm, 3, "must be a valid flag (allowed flags: JSON_INVALID_UTF8_IGNORE)"));
    }
    Ok(read(vm, json, depth, 2, flags | OBJECT_AS_ARRAY)?.is_some())
}

#[builtin]
fn json_last_error(vm: &mut Vm) -> i64 {
    *vm.state::<Fault>() as i64
}

#[builtin]
fn json_last_error_msg(vm: &mut Vm) -> Str {
    FAULTS[*vm.state::<Fault>() as usize].1.into()
}

pub(crate) static LIBRARIES: &[&Library] = &[&LIBRARY];

static LIBRARY: Library = Library {
    functions: builtins![json_encode, json_decode, json_validate, json_last_error, json_last_error_msg],
    classes: &[BuiltinClass::new("JsonSerializable", "interface JsonSerializable { function jsonSerialize(); }")],
    start: |engine| {
        define_all(engine, FLAGS);
        for (number, (name, _)) in FAULTS.iter().enumerate() {
            engine.define(name, number);
        }
    },
    ..Library::EMPTY
};
