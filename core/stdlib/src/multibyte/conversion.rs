//! Chooses, checks, guesses and changes the encoding of text.

use jitlab_vm::builtin::{Library, OrFalse};
use jitlab_vm::{Array, Key, Kind, Ref, Result, Str, Value, Vm, builtin, builtins};

use super::Codec;
use super::settings::HasOwnEncoding;
use crate::array::elements::deeper;
use crate::multibyte::charset::{self, Charset, Form, LATIN1, UTF8, repair_utf8};
use crate::running::{running_name, value_error};
use crate::string::escapes::{leading_digits, unescape};

pub(super) static LIBRARY: Library = Library {
    functions: builtins![
        mb_internal_encoding,
        mb_substitute_character,
        mb_detect_order,
        mb_list_encodings,
        mb_encoding_aliases,
        mb_check_encoding,
        mb_detect_encoding,
        mb_convert_encoding,
        mb_convert_variables,
        mb_scrub,
        mb_encode_numericentity,
        mb_decode_numericentity,
        utf8_encode,
        utf8_decode,
    ],
    ..Library::EMPTY
};

pub(super) struct DetectionOrder(pub Vec<&'static Charset>);

impl Default for DetectionOrder {
    fn default() -> Self {
        Self(Charset::named(b"ASCII").into_iter().chain([UTF8]).collect())
    }
}

#[builtin]
fn mb_internal_encoding(vm: &mut Vm, encoding: Option<&Str>) -> Result<Value> {
    let codec = Codec::new(vm, 1, encoding)?;
    *vm.state() = codec;
    vm.state::<HasOwnEncoding>().0 |= encoding.is_some();
    Ok(if encoding.is_some() { true.into() } else { codec.charset.name().into() })
}

#[builtin]
fn mb_substitute_character(vm: &mut Vm, #[php("string|int")] substitute_character: Option<&Value>) -> Result<Value> {
    vm.state::<Codec>().substitute = match substitute_character.map(Value::kind) {
        None => return Ok(vm.state::<Codec>().substitute.map_or("none".into(), |character| (character as i64).into())),
        Some(Kind::Int(code)) => Some(
            u32::try_from(code)
                .ok()
                .and_then(char::from_u32)
                .ok_or_else(|| value_error(vm, 1, "is not a valid codepoint"))?,
        ),
        Some(Kind::Str(name)) if name.eq_ignore_ascii_case(b"none") => None,
        Some(_) => return Err(value_error(vm, 1, "must be \"none\" or a valid codepoint")),
    };
    Ok(Value::TRUE)
}

/// Reads names with commas between. The error is one that is unknown.
pub(crate) fn charsets_named(names: &[u8]) -> std::result::Result<Vec<&'static Charset>, Str> {
    let mut charsets = Vec::new();
    for name in names.split(|&byte| byte == b',').map(<[u8]>::trim_ascii) {
        match Charset::named(name) {
            Some(charset) => charsets.push(charset),
            None if name.eq_ignore_ascii_case(b"auto") => charsets.extend(DetectionOrder::default().0),
            None => return Err(name.into()),
        }
    }
    Ok(charsets)
}

/// Reads an array of names, or a string of them with commas between.
fn candidates(vm: &mut Vm, argument: usize, list: &Value) -> Result<Vec<&'static Charset>> {
    let mut charsets = Vec::new();
    for names in vm.to_array(list).values() {
        let named = charsets_named(&vm.to_str(names)?);
        charsets
            .extend(named.map_err(|name| value_error(vm, argument, &format!("contains invalid encoding \"{name}\"")))?);
    }
    if charsets.is_empty() {
        Err(value_error(vm, argument, "must specify at least one encoding"))
    } else {
        Ok(charsets)
    }
}

#[builtin]
fn mb_detect_order(vm: &mut Vm, #[php("array|string")] encoding: Option<&Value>) -> Result<Value> {
    let Some(list) = encoding else {
        return Ok(Array::from_iter(vm.state::<DetectionOrder>().0.iter().map(|charset| charset.name())).into());
    };
    *vm.state() = DetectionOrder(candidates(vm, 1, list)?);
    Ok(Value::TRUE)
}

#[builtin]
fn mb_list_encodings() -> Array {
    charset::ALL.iter().map(Charset::name).collect()
}

#[builtin]
fn mb_encoding_aliases(vm: &mut Vm, encoding: &Str) -> Result<Array> {
    Ok(Codec::new(vm, 1, Some(encoding))?.charset.names.split(' ').skip(1).collect())
}

/// Passes each string in a value, keys too, through `change`.
fn map_strings(vm: &mut Vm, value: &Value, depth: usize, change: &mut impl FnMut(&Str) -> Str) -> Result<Value> {
    match value.kind() {
        Kind::Str(text) => Ok(change(text).into()),
        Kind::Array(array) => {
            let depth = deeper(vm, depth)?;
            let mut changed = Array::new();
            for (key, element) in array.iter() {
                let element = map_strings(vm, element, depth, change)?;
                match key {
                    Key::Str(name) => changed.insert(&change(name), element),
                    Key::Int(_) => changed.insert(key, element),
                }
            }
            Ok(changed.into())
        }
        _ => Ok(value.copied()),
    }
}

#[builtin]
fn mb_check_encoding(vm: &mut Vm, #[php("array|string")] value: &Value, encoding: Option<&Str>) -> Result<bool> {
    let (charset, mut is_valid) = (Codec::new(vm, 2, encoding)?.charset, true);
    map_strings(vm, value, 0, &mut |text| {
        is_valid &= charset.is_valid(text);
        text.clone()
    })?;
    Ok(is_valid)
}

/// What PHP counts against a guess at the encoding, for each character that the guess gives.
fn demerits(character: char, charset: &Charset) -> usize {
    const ASTRAL: usize = 40;
    const RARE: usize = 30;
    const PUNCTUATION: usize = 6;
    match character {
        '\u{10000}'.. => ASTRAL,
        '!'..='/' => PUNCTUATION,
        _ if character.is_control() => RARE,
        // Two bytes of text in another encoding mostly read as a rare ideograph.
        '\u{3400}'.. if matches!(charset.form, Form::Wide { .. }) => RARE,
        _ => 1,
    }
}

/// Of the sets in which the text has the fewest faults, the one in which it reads most plainly.
fn likeliest(charsets: &[&'static Charset], text: &[u8]) -> &'static Charset {
    /// How much more plainly it must read in the last set than in the first.
    const PREFERENCE_PERCENT: usize = 30;
    if let [only] = charsets {
        return only;
    }
    let score = |&(place, charset): &(usize, &'static Charset)| {
        let decoded = charset.decode(text, "");
        let faults = charset.decode(text, "?").len() - decoded.len();
        let total: usize = decoded.chars().map(|character| demerits(character, charset)).sum();
        (faults, total + total * PREFERENCE_PERCENT * place / (100 * charsets.len()))
    };
    charsets.iter().copied().enumerate().min_by_key(score).map_or(UTF8, |(_, charset)| charset)
}

#[builtin]
fn mb_detect_encoding(
    vm: &mut Vm,
    string: &Str,
    #[php("array|string")] encodings: Option<&Value>,
    #[default(false)] strict: bool,
) -> Result<OrFalse<Str>> {
    let charsets = match encodings {
        Some(list) => candidates(vm, 2, list)?,
        None => vm.state::<DetectionOrder>().0.clone(),
    };
    let is_given = vm.frames().next().is_some_and(|frame| frame.argument_count > 2);
    let strict = if is_given { strict } else { vm.ini_is_on("mbstring.strict_detection") };
    let charset = likeliest(&charsets, string);
    Ok(OrFalse((!strict || charset.is_valid(string)).then(|| charset.name().into())))
}

#[builtin]
fn mb_convert_encoding(
    vm: &mut Vm,
    #[php("array|string")] string: &Value,
    to_encoding: &Str,
    #[php("array|string")] from_encoding: Option<&Value>,
) -> Result<Value> {
    let target = Codec::new(vm, 2, Some(to_encoding))?;
    let sources = match from_encoding {
        Some(list) => candidates(vm, 3, list)?,
        None => vec![vm.state::<Codec>().charset],
    };
    let substitute = String::from_iter(target.substitute);
    map_strings(vm, string, 0, &mut |text| target.encode(&likeliest(&sources, text).decode(text, &substitute)))
}

#[builtin]
fn mb_convert_variables(
    vm: &mut Vm,
    to_encoding: &Str,
    #[php("array|string")] from_encoding: &Value,
    var: &Ref,
    #[php("&")] vars: &[Value],
) -> Result<Str> {
    let (target, sources) = (Codec::new(vm, 1, Some(to_encoding))?, candidates(vm, 2, from_encoding)?);
    let (mut variables, mut sample) =
        ([var].into_iter().chain(vars.iter().filter_map(Value::as_reference)), Str::empty());
    for variable in variables.clone() {
        map_strings(vm, &variable.get(), 0, &mut |text| {
            sample.push_bytes(text);
            text.clone()
        })?;
    }
    let source = Codec { charset: likeliest(&sources, &sample), ..target };
    variables.try_for_each(|variable| {
        let converted = map_strings(vm, &variable.get(), 0, &mut |text| target.encode(&source.decode(text)))?;
        vm.assign_reference(variable, converted).map(drop)
    })?;
    Ok(source.charset.name().into())
}

#[builtin]
fn mb_scrub(vm: &mut Vm, string: &Str, encoding: Option<&Str>) -> Result<Str> {
    let codec = Codec::new(vm, 2, encoding)?;
    Ok(codec.encode(&codec.charset.decode(string, &String::from_iter(codec.substitute))))
}

/// Rows of a first and a last character, an offset and a mask.
fn entity_ranges(vm: &mut Vm, map: &Array) -> Result<Vec<[u32; 4]>> {
    let numbers = map.values().map(|number| Ok(vm.to_int(number)? as u32)).collect::<Result<Vec<_>>>()?;
    match numbers.as_chunks() {
        (ranges, []) => Ok(ranges.to_vec()),
        _ => Err(value_error(vm, 2, "must have a multiple of 4 elements")),
    }
}

#[builtin]
fn mb_encode_numericentity(
    vm: &mut Vm,
    string: &Str,
    map: &Array,
    encoding: Option<&Str>,
    #[default(false)] hex: bool,
) -> Result<Str> {
    let (codec, ranges, mut out) = (Codec::new(vm, 3, encoding)?, entity_ranges(vm, map)?, String::new());
    for character in codec.decode(string).chars() {
        let range = ranges.iter().find(|[first, last, ..]| (*first..=*last).contains(&character.into()));
        match range.map(|[.., offset, mask]| offset.wrapping_add(character.into()) & mask) {
            Some(code) => out += &if hex { format!("&#x{code:X};") } else { format!("&#{code};") },
            None => out.push(character),
        }
    }
    Ok(codec.encode(&out))
}

#[builtin]
fn mb_decode_numericentity(vm: &mut Vm, string: &Str, map: &Array, encoding: Option<&Str>) -> Result<Str> {
    let (codec, ranges) = (Codec::new(vm, 3, encoding)?, entity_ranges(vm, map)?);
    let decoded = unescape(&codec.decode(string).as_ref().into(), b'&', |rest, out| {
        let is_hex = matches!(rest.strip_prefix(b"#")?, [b'x' | b'X', ..]);
        let start = 1 + usize::from(is_hex);
        let (number, len @ 1..) = leading_digits(&rest[start..], if is_hex { 16 } else { 10 }, 10) else { return None };
        let within = |&[first, last, offset, _]: &[u32; 4]| {
            Some(number.wrapping_sub(offset)).filter(|code| (first..=last).contains(code))
        };
        UTF8.push(out, char::from_u32(ranges.iter().find_map(within)?)?);
        Some(start + len + usize::from(rest.get(start + len) == Some(&b';')))
    });
    Ok(codec.encode(&decoded.lossy()))
}

fn deprecate(vm: &mut Vm) -> Result<()> {
    let name = running_name(vm);
    vm.deprecated(format!(
        "Function {name}() is deprecated since 8.2, visit the php.net documentation for various alternatives"
    ))
}

#[builtin]
fn utf8_encode(vm: &mut Vm, string: &Str) -> Result<Str> {
    deprecate(vm).map(|()| LATIN1.decode(string, "").as_ref().into())
}

#[builtin]
fn utf8_decode(vm: &mut Vm, string: &Str) -> Result<Str> {
    deprecate(vm).map(|()| LATIN1.encode(&repair_utf8(string, Some('?')), "?"))
}

#[cfg(test)]
mod tests {
    use crate::testing::json_of;

    #[test]
    fn text_converts_between_sets_with_a_substitute_for_what_one_lacks() {
        let calls = r#"bin2hex(mb_convert_encoding("é𝄞", "UTF-16LE")), bin2hex(mb_convert_encoding("é€", "latin1",
            "UTF-8")),
            mb_detect_encoding("é"), mb_detect_encoding("\xe9", "UTF-8", true), iconv("UTF-8", "ASCII//IGNORE",
            "aéb")"#;
        assert_eq!(json_of(calls), r#"["e90034d81edd","e93f","UTF-8",false,"ab"]"#);
    }
}
