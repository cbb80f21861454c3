//! Converts what comes in a query and what a script prints.

use jitlab_vm::builtin::Library;
use jitlab_vm::{Ref, Result, Str, Value, Vm, builtin, builtins};

use super::charset::Charset;
use super::codec::{Codec, charset_argument};
use super::conversion::convert;
use super::detection::{charsets_named, source_of};
use super::settings::{PASS, Settings, configured_encoding};
use crate::running::{value_error, warn};
use crate::web::variables::{Variables, decoded_pairs, key_path, most_variables, too_many_variables};

pub(super) static LIBRARY: Library =
    Library { functions: builtins![mb_http_input, mb_http_output, mb_parse_str, mb_output_handler], ..Library::EMPTY };

/// The bits of an output handler's status.
const FIRST_CHUNK: i64 = 1;
const LAST_CHUNK: i64 = 8;

/// The names of the sets that input may have.
fn input_names(vm: &mut Vm) -> Vec<&'static str> {
    let language = vm.state::<Settings>().language;
    let list = configured_encoding(vm, "mbstring.http_input", "input_encoding");
    if list == PASS.as_bytes() {
        return vec![PASS];
    }
    charsets_named(list, language).unwrap_or_default().iter().map(|charset| charset.name).collect()
}

pub(super) fn output_name(vm: &mut Vm) -> &'static str {
    let chosen = vm.state::<Settings>().http_output;
    let configured = || Charset::named(configured_encoding(vm, "mbstring.http_output", "output_encoding"));
    chosen.or_else(|| Some(configured()?.name)).unwrap_or(PASS)
}

#[builtin]
#[returns("array|string|false")]
fn mb_http_input(vm: &mut Vm, r#type: Option<&Str>) -> Result<Value> {
    let names = input_names(vm);
    match r#type.map(|letter| letter.to_ascii_uppercase()).as_deref() {
        None => Ok(vm.state::<Settings>().http_input.map_or(Value::FALSE, Value::from)),
        // Without `mbstring.encoding_translation`, no set is ever guessed for these.
        Some(b"G" | b"P" | b"C" | b"S") => Ok(Value::FALSE),
        Some(b"I") => Ok(jitlab_vm::Array::from_iter(names).into()),
        Some(b"L") if names.is_empty() => Ok(Value::FALSE),
        Some(b"L") => Ok(names.join(",").as_str().into()),
        Some(_) => Err(value_error(vm, 1, r#"must be one of "G", "P", "C", "S", "I", or "L""#)),
    }
}

#[builtin]
#[returns("string|bool")]
fn mb_http_output(vm: &mut Vm, encoding: Option<&Str>) -> Result<Value> {
    let chosen = match encoding {
        None => return Ok(output_name(vm).into()),
        Some(name) if **name == *PASS.as_bytes() => PASS,
        Some(name) if name.contains(&0) => return Err(value_error(vm, 1, "must not contain any null bytes")),
        Some(name) => charset_argument(vm, 1, name)?.name,
    };
    vm.state::<Settings>().http_output = Some(chosen);
    Ok(Value::TRUE)
}

#[builtin]
fn mb_parse_str(vm: &mut Vm, string: &Str, result: &Ref) -> Result<bool> {
    let mut variables = Variables::new(vm);
    let pairs: Vec<_> = decoded_pairs(string, vm.ini("arg_separator.input")).collect();
    let is_too_long = pairs.len() > most_variables(vm);
    let is_read = !string.is_empty() && !is_too_long;
    vm.state::<Settings>().http_input = None;
    if is_too_long {
        let complaint = too_many_variables(vm);
        warn(vm, complaint)?;
    }
    if is_read {
        let candidates: Vec<_> = input_names(vm).iter().filter_map(|name| Charset::named(name.as_bytes())).collect();
        let source = source_of(vm, &candidates, pairs.as_flattened());
        if source.is_none() && !candidates.is_empty() {
            warn(vm, "Unable to detect encoding")?;
        }
        let target = vm.state::<Settings>().codec;
        for pair in pairs {
            let [name, value] = source.map_or(pair.clone(), |source| pair.map(|it| convert(vm, &it, source, target)));
            variables.add(&key_path(&name), value.into());
        }
        vm.state::<Settings>().http_input = Some(source.map_or(PASS, |source| source.name));
    }
    vm.assign_reference(result, variables.array.into())?;
    Ok(is_read)
}

/// Whether the response is of a type that `mb_output_handler` converts.
#[derive(Default)]
struct ConvertsOutput(bool);

/// Names the set in the response's type, if that is one to convert, and tells whether it is.
fn announce(vm: &mut Vm, charset: &Charset) -> Result<bool> {
    let media_type = match crate::web::chosen_media_type(vm) {
        None => Str::from(vm.ini("default_mimetype")),
        Some(chosen) => {
            let pattern = Str::concat(&[b"\x01", vm.ini("mbstring.http_output_conv_mimetypes"), b"\x01i"]);
            if !crate::pcre::is_match(vm, &pattern, &chosen)? {
                return Ok(false);
            }
            chosen
        }
    };
    if !charset.mime_name.is_empty() && vm.request.output.began_at.is_none() {
        let line = [b"Content-Type: ", &media_type[..], b"; charset=", charset.mime_name.as_bytes()].concat();
        crate::web::add_header(vm, &line, true, 0)?;
    }
    Ok(true)
}

#[builtin]
fn mb_output_handler(vm: &mut Vm, string: &Str, status: i64) -> Result<Str> {
    let Some(charset) = Charset::named(output_name(vm).as_bytes()) else { return Ok(string.clone()) };
    if status & FIRST_CHUNK != 0 {
        vm.state::<ConvertsOutput>().0 = announce(vm, charset)?;
    }
    if !vm.state::<ConvertsOutput>().0 {
        return Ok(string.clone());
    }
    vm.state::<ConvertsOutput>().0 = status & LAST_CHUNK == 0;
    let internal = vm.state::<Settings>().codec;
    Ok(convert(vm, string, internal.charset, Codec { charset, ..internal }))
}
