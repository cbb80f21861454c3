//! Writes chosen ranges of characters as numeric entities, and reads them back.

use jitlab_runtime::number;
use jitlab_vm::builtin::Library;
use jitlab_vm::{Array, Kind, Result, Str, Vm, builtin, builtins};

use super::charset::codes_of;
use super::codec::Codec;
use crate::running::value_error;

pub(super) static LIBRARY: Library =
    Library { functions: builtins![mb_encode_numericentity, mb_decode_numericentity], ..Library::EMPTY };

/// Rows of a first and a last character, an offset and a mask.
fn entity_ranges(vm: &mut Vm, map: &Array) -> Result<Vec<[u32; 4]>> {
    if !map.len().is_multiple_of(4) {
        return Err(value_error(vm, 2, "must have a multiple of 4 elements"));
    }
    let mut numbers = Vec::with_capacity(map.len());
    for value in map.values() {
        let is_number = match value.kind() {
            Kind::Str(text) => number::parse(text).is_some(),
            Kind::Array(_) | Kind::Object(_) | Kind::Resource(_) => false,
            _ => true,
        };
        if !is_number {
            return Err(value_error(vm, 2, "must only be composed of values of type int"));
        }
        numbers.push(vm.to_int(&value.copied())? as u32);
    }
    Ok(numbers.as_chunks().0.to_vec())
}

#[builtin]
fn mb_encode_numericentity(
    vm: &mut Vm,
    string: &Str,
    map: &Array,
    encoding: Option<&Str>,
    #[default(false)] hex: bool,
) -> Result<Str> {
    let codec = Codec::new(vm, 3, encoding)?;
    let ranges = entity_ranges(vm, map)?;
    let mut out = Vec::with_capacity(string.len());
    for code in codec.decode(string) {
        let range = ranges.iter().find(|&&[first, last, ..]| (first..=last).contains(&code));
        match range.map(|[.., offset, mask]| offset.wrapping_add(code) & mask) {
            Some(number) if hex => out.extend(codes_of(&format!("&#x{number:X};"))),
            Some(number) => out.extend(codes_of(&format!("&#{number};"))),
            None => out.push(code),
        }
    }
    Ok(codec.encode(&out))
}

/// The number of the entity that `codes` start with, and its length. The semicolon may be missing.
fn read_entity(codes: &[u32]) -> Option<(u32, usize)> {
    let is_at = |at: usize, character: char| codes.get(at) == Some(&character.into());
    if !is_at(0, '&') || !is_at(1, '#') {
        return None;
    }
    let (start, radix, most_digits) = if is_at(2, 'x') || is_at(2, 'X') { (3, 16, 8) } else { (2, 10, 10) };
    let digits = codes[start..].iter().map_while(|&code| char::from_u32(code)?.to_digit(radix));
    let count = Some(digits.clone().count()).filter(|count| (1..=most_digits).contains(count))?;
    let number = digits.fold(0, |number, digit| number * u64::from(radix) + u64::from(digit));
    let end = start + count;
    Some((number.try_into().ok()?, end + usize::from(is_at(end, ';'))))
}

#[builtin]
fn mb_decode_numericentity(vm: &mut Vm, string: &Str, map: &Array, encoding: Option<&Str>) -> Result<Str> {
    let codec = Codec::new(vm, 3, encoding)?;
    let ranges = entity_ranges(vm, map)?;
    let mapped = |(number, len): (u32, usize)| {
        let within = |&[first, last, offset, _]: &[u32; 4]| {
            Some(number.wrapping_sub(offset)).filter(|code| (first..=last).contains(code))
        };
        Some((ranges.iter().find_map(within)?, len))
    };
    let codes = codec.decode(string);
    let mut out = Vec::with_capacity(codes.len());
    let mut at = 0;
    while at < codes.len() {
        let (code, len) = read_entity(&codes[at..]).and_then(mapped).unwrap_or((codes[at], 1));
        out.push(code);
        at += len;
    }
    Ok(codec.encode(&out))
}
