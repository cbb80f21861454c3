//! Numbers written in bases from 2 to 36.

use jitlab_vm::builtin::Library;
use jitlab_vm::{Number, Result, Str, Vm, builtin, builtins};

pub(super) static LIBRARY: Library =
    Library { functions: builtins![bindec, octdec, hexdec, decbin, decoct, dechex, base_convert], ..Library::EMPTY };

const DIGITS: &[u8; 36] = b"0123456789abcdefghijklmnopqrstuvwxyz";

/// A number too large for an integer becomes a float.
fn parse(vm: &mut Vm, text: &[u8], base: u32) -> Result<Number> {
    let digits = match (text.trim_ascii(), base) {
        ([b'0', b'x' | b'X', digits @ ..], 16) | ([b'0', b'o' | b'O', digits @ ..], 8) => digits,
        ([b'0', b'b' | b'B', digits @ ..], 2) | (digits, _) => digits,
    };
    let (mut number, mut is_clean) = (Number::Int(0), true);
    for &byte in digits {
        let Some(digit) = char::from(byte).to_digit(base) else {
            is_clean = false;
            continue;
        };
        let exact = match number {
            Number::Int(int) => int.checked_mul(base.into()).and_then(|int| int.checked_add(digit.into())),
            Number::Float(_) => None,
        };
        number = exact.map_or(Number::Float(number.to_float() * f64::from(base) + f64::from(digit)), Number::Int);
    }
    if !is_clean {
        vm.deprecated("Invalid characters passed for attempted conversion, these have been ignored")?;
    }
    Ok(number)
}

/// A negative number is written as its two's complement.
fn format(number: i64, base: u32) -> Str {
    let (mut buffer, mut start, mut rest) = ([0; 64], 64, number as u64);
    loop {
        start -= 1;
        buffer[start] = DIGITS[(rest % u64::from(base)) as usize];
        rest /= u64::from(base);
        if rest == 0 {
            return buffer[start..].into();
        }
    }
}

#[builtin(pure)]
fn bindec(vm: &mut Vm, binary_string: &Str) -> Result<Number> {
    parse(vm, binary_string, 2)
}

#[builtin(pure)]
fn octdec(vm: &mut Vm, octal_string: &Str) -> Result<Number> {
    parse(vm, octal_string, 8)
}

#[builtin(pure)]
fn hexdec(vm: &mut Vm, hex_string: &Str) -> Result<Number> {
    parse(vm, hex_string, 16)
}

#[builtin(pure)]
fn decbin(num: i64) -> Str {
    format(num, 2)
}

#[builtin(pure)]
fn decoct(num: i64) -> Str {
    format(num, 8)
}

#[builtin(pure)]
fn dechex(num: i64) -> Str {
    format(num, 16)
}

#[builtin]
fn base_convert(vm: &mut Vm, num: &Str, from_base: i64, to_base: i64) -> Result<Str> {
    for (position, base) in [(2, from_base), (3, to_base)] {
        if !(2..=36).contains(&base) {
            return Err(vm.argument_error("ValueError", position, "must be between 2 and 36 (inclusive)"));
        }
    }
    match parse(vm, num, from_base as u32)? {
        Number::Int(int) => Ok(format(int, to_base as u32)),
        Number::Float(f64::INFINITY) => {
            Err(vm.throw_new("ValueError", format!("An infinite value cannot be converted to base {to_base}")))
        }
        Number::Float(float) => {
            let base = to_base as f64;
            let quotients =
                std::iter::successors(Some(float), |rest| Some((rest / base).floor()).filter(|&rest| rest >= 1.0));
            // PHP keeps the last 64 digits.
            let mut digits: Vec<u8> = quotients.take(64).map(|rest| DIGITS[(rest % base) as usize]).collect();
            digits.reverse();
            Ok(digits.into())
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::testing::php;

    #[test]
    fn a_number_too_large_for_an_integer_becomes_a_float() {
        let code =
            "echo json_encode([hexdec('0xff'), hexdec('ffffffffffffffff'), dechex(-1), base_convert('zz', 36, 2)]);";
        assert_eq!(php(code), r#"[255,1.8446744073709552e+19,"ffffffffffffffff","10100001111"]"#);
    }
}
