//! `pack` and `unpack`, between values and binary records.

use jitlab_runtime::number::int_to_str;
use jitlab_vm::builtin::{Library, OrFalse};
use jitlab_vm::{Array, Result, Str, Thrown, Value, Vm, builtin, builtins};

use super::escapes::leading_digits;
use crate::running::{value_error, warn};

pub(super) static LIBRARY: Library = Library { functions: builtins![pack, unpack], ..Library::EMPTY };

/// How a number is laid out. The machine's own order is little-endian.
#[derive(Clone, Copy)]
struct Numeric {
    size: usize,
    is_big_endian: bool,
    is_signed: bool,
    is_float: bool,
}

impl Numeric {
    fn of(code: u8) -> Option<Self> {
        let sizes: [(&[u8], usize); 4] = [(b"cC", 1), (b"sSnv", 2), (b"iIlLNVfgG", 4), (b"qQJPdeE", 8)];
        let [is_big_endian, is_signed, is_float] = [&b"nNJGE"[..], b"csilq", b"fgGdeE"].map(|set| set.contains(&code));
        let &(_, size) = sizes.iter().find(|(codes, _)| codes.contains(&code))?;
        Some(Self { size, is_big_endian, is_signed, is_float })
    }

    fn write(self, vm: &mut Vm, value: &Value, out: &mut Vec<u8>) -> Result<()> {
        let bits = match (self.is_float, self.size) {
            (true, 4) => (vm.to_float(value)? as f32).to_bits().into(),
            (true, _) => vm.to_float(value)?.to_bits(),
            (false, _) => vm.to_int(value)? as u64,
        };
        let (big, little) = (bits.to_be_bytes(), bits.to_le_bytes());
        out.extend(if self.is_big_endian { &big[8 - self.size..] } else { &little[..self.size] });
        Ok(())
    }

    fn read(self, bytes: &[u8]) -> Value {
        let shift_in = |bits: u64, &byte: &u8| bits << 8 | u64::from(byte);
        let bits = if self.is_big_endian { bytes.iter().fold(0, shift_in) } else { bytes.iter().rfold(0, shift_in) };
        let spare_bits = if self.is_signed { 64 - 8 * self.size } else { 0 };
        match (self.is_float, self.size) {
            (true, 4) => f64::from(f32::from_bits(bits as u32)).into(),
            (true, _) => f64::from_bits(bits).into(),
            (false, _) => ((bits << spare_bits) as i64 >> spare_bits).into(),
        }
    }
}

/// Takes a code and its count from the front of a format. The count `*` is `None`.
fn next_code(format: &mut &[u8]) -> Option<(u8, Option<usize>)> {
    let code = *format.split_off_first()?;
    let (count, len) = match leading_digits(format, 10, usize::MAX) {
        _ if format.starts_with(b"*") => (None, 1),
        (_, 0) => (Some(1), 0),
        (count, len) => (Some(count as usize), len),
    };
    *format = &format[len..];
    Some((code, count))
}

fn code_error(vm: &mut Vm, code: u8, complaint: &str) -> Thrown {
    vm.throw_new("ValueError", format!("Type {}: {complaint}", char::from(code)))
}

fn warn_of_code(vm: &mut Vm, code: u8, complaint: &str) -> Result<()> {
    warn(vm, format_args!("Type {}: {complaint}", char::from(code)))
}

fn resize(out: &mut Vec<u8>, len: usize, filler: u8) {
    jitlab_runtime::memory::heap::require(len);
    out.resize(len, filler);
}

/// Where the hexadecimal digit `index` sits in its byte.
fn nibble_shift(code: u8, index: usize) -> u8 {
    if (code == b'H') == index.is_multiple_of(2) { 4 } else { 0 }
}

fn pack_text(vm: &mut Vm, code: u8, count: Option<usize>, text: &[u8], out: &mut Vec<u8>) -> Result<()> {
    let start = out.len();
    if !matches!(code, b'h' | b'H') {
        let terminator = usize::from(code == b'Z');
        let len = count.unwrap_or(text.len() + terminator);
        out.extend(text.iter().take(len.saturating_sub(terminator)));
        resize(out, start + len, if code == b'A' { b' ' } else { 0 });
        return Ok(());
    }
    if count > Some(text.len()) {
        warn_of_code(vm, code, "not enough characters in string")?;
    }
    let digits = &text[..count.unwrap_or(usize::MAX).min(text.len())];
    resize(out, start + digits.len().div_ceil(2), 0);
    for (index, digit) in digits.iter().map(|&digit| char::from(digit)).enumerate() {
        match digit.to_digit(16) {
            Some(value) => out[start + index / 2] |= (value as u8) << nibble_shift(code, index),
            None => warn_of_code(vm, code, &format!("illegal hex digit {digit}"))?,
        }
    }
    Ok(())
}

/// The count of a code that only moves, for which `*` means nothing.
fn distance(vm: &mut Vm, code: u8, count: Option<usize>) -> Result<usize> {
    count.map_or_else(|| warn_of_code(vm, code, "'*' ignored").map(|()| 1), Ok)
}

#[builtin]
fn pack(vm: &mut Vm, format: &Str, values: &[Value]) -> Result<Str> {
    let (mut format, mut values, mut out) = (&format[..], values, Vec::with_capacity(size_of::<i64>() * values.len()));
    while let Some((code, count)) = next_code(&mut format) {
        let len = out.len();
        match code {
            b'a' | b'A' | b'Z' | b'h' | b'H' => {
                let value = values.split_off_first().ok_or_else(|| code_error(vm, code, "not enough arguments"))?;
                let text = vm.to_str(value)?;
                pack_text(vm, code, count, &text, &mut out)?;
            }
            b'x' => resize(&mut out, len + distance(vm, code, count)?, 0),
            b'@' => resize(&mut out, distance(vm, code, count)?, 0),
            b'X' => {
                let back = distance(vm, code, count)?;
                if back > len {
                    warn_of_code(vm, code, "outside of string")?;
                }
                out.truncate(len.saturating_sub(back));
            }
            _ => {
                let numeric = Numeric::of(code).ok_or_else(|| code_error(vm, code, "unknown format code"))?;
                let taken = values.split_off(..count.unwrap_or(values.len()));
                for value in taken.ok_or_else(|| code_error(vm, code, "too few arguments"))? {
                    numeric.write(vm, value, &mut out)?;
                }
            }
        }
    }
    if !values.is_empty() {
        warn(vm, format_args!("{} arguments unused", values.len()))?;
    }
    Ok(out.into())
}

fn unpack_text(code: u8, count: Option<usize>, bytes: &[u8]) -> Str {
    match code {
        b'a' => bytes.into(),
        b'A' => bytes[..bytes.iter().rposition(|byte| !b"\0 \t\r\n".contains(byte)).map_or(0, |last| last + 1)].into(),
        b'Z' => bytes[..memchr::memchr(0, bytes).unwrap_or(bytes.len())].into(),
        _ => {
            let digit = |index| b"0123456789abcdef"[usize::from(bytes[index / 2] >> nibble_shift(code, index) & 15)];
            (0..count.unwrap_or(bytes.len() * 2)).map(digit).collect::<Vec<u8>>().into()
        }
    }
}

#[builtin]
fn unpack(vm: &mut Vm, format: &Str, string: &Str, #[default(0_i64)] offset: i64) -> Result<OrFalse<Array>> {
    let data = usize::try_from(offset).ok().and_then(|offset| string.get(offset..));
    let data = data.ok_or_else(|| value_error(vm, 3, "must be contained in argument #2 ($data)"))?;
    let (mut fields, mut at) = (Array::new(), 0_usize);
    for mut name in format.split(|&byte| byte == b'/') {
        let Some((code, count)) = next_code(&mut name) else { continue };
        let (left, numeric) = (data.len() - at, Numeric::of(code));
        let (size, repeats) = match (code, numeric) {
            (_, Some(Numeric { size, .. })) => (size, count.unwrap_or(left / size)),
            (b'a' | b'A' | b'Z', _) => (count.unwrap_or(left), 1),
            (b'h' | b'H', _) => (count.map_or(left, |digits| digits.div_ceil(2)), 1),
            (b'x', _) => (1, count.unwrap_or(left)),
            (b'X' | b'@', _) => {
                let distance = distance(vm, code, count)?;
                match if code == b'X' { at.checked_sub(distance) } else { Some(distance) } {
                    Some(target) if target <= data.len() => at = target,
                    _ if count.is_none() => {}
                    _ => warn_of_code(vm, code, "outside of string")?,
                }
                continue;
            }
            _ => return Err(vm.throw_new("ValueError", format!("Invalid format type {}", char::from(code)))),
        };
        for number in 1..=repeats as i64 {
            let Some(bytes) = data.get(at..at + size) else {
                let left = data.len() - at;
                let were = if left == 1 { "was" } else { "were" };
                let complaint = format!("not enough input values, need {size} values but only {left} {were} provided");
                return warn_of_code(vm, code, &complaint).map(|()| OrFalse(None));
            };
            at += size;
            if code != b'x' {
                let is_numbered = numeric.is_some() && count != Some(1);
                let value =
                    numeric.map_or_else(|| unpack_text(code, count, bytes).into(), |numeric| numeric.read(bytes));
                match name {
                    [] => fields.insert(number, value),
                    _ if is_numbered => fields.insert(&Str::concat(&[name, &int_to_str(number)]), value),
                    _ => fields.insert(&Str::from(name), value),
                }
            }
        }
    }
    Ok(OrFalse(Some(fields)))
}

#[cfg(test)]
mod tests {
    use crate::testing::json_of;

    #[test]
    fn records_go_both_ways() {
        assert_eq!(
            json_of(
                r#"bin2hex($r = pack("nvcA3H2E", 1, 2, -3, "a", "f0", 1.5)), unpack("nn/vv/cc/A3s/H2h/Ef", $r), unpack("C*", "ab")"#
            ),
            r#"["00010200fd612020f03ff8000000000000",{"n":1,"v":2,"c":-3,"s":"a","h":"f0","f":1.5},{"1":97,"2":98}]"#
        );
    }
}
