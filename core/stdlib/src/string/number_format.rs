//! `number_format`: a number rounded, with its thousands in groups.

use std::fmt::Write;

use jitlab_vm::builtin::Library;
use jitlab_vm::{Number, Str, builtin, builtins};

use super::bytes::push_cycled;
use crate::math::rounding::round_half_up;

pub(super) static LIBRARY: Library = Library { functions: builtins![number_format], ..Library::EMPTY };

#[builtin]
fn number_format(
    num: Number,
    #[default(0_i64)] decimals: i64,
    decimal_separator: Option<&Str>,
    thousands_separator: Option<&Str>,
) -> Str {
    /// Digits after these are printed as zeros.
    const EXACT_PLACES: usize = 318;
    let places = decimals.max(0) as usize;
    let mut digits = String::new();
    let written = match num {
        Number::Float(float) if float.abs() >= 2_f64.powi(52) && jitlab_runtime::number::fits_int(float) => {
            return number_format(Number::Int(float as i64), decimals, decimal_separator, thousands_separator);
        }
        Number::Int(int) => {
            let unit = 10_u128.pow(decimals.clamp(-30, 0).unsigned_abs() as u32);
            write!(digits, "{}", (u128::from(int.unsigned_abs()) + unit / 2) / unit * unit)
        }
        Number::Float(float) if float.is_nan() => return "nan".into(),
        Number::Float(float) if float.is_infinite() => return "inf".into(),
        Number::Float(float) => write!(digits, "{:.*}", places.min(EXACT_PLACES), round_half_up(float.abs(), decimals)),
    };
    written.expect("a string takes any text");
    let (whole, fraction) = digits.split_once('.').unwrap_or((&digits, ""));
    let mut out = Str::with_capacity(digits.len() + places + 8);
    if num.to_float() < 0.0 && digits.bytes().any(|digit| digit > b'0') {
        out.push(b'-');
    }
    for (index, group) in whole.as_bytes().rchunks(3).rev().enumerate() {
        if index > 0 {
            out.push_bytes(thousands_separator.map_or(b",", |separator| separator));
        }
        out.push_bytes(group);
    }
    if places > 0 {
        out.push_bytes(decimal_separator.map_or(b".", |separator| separator));
        out.push_bytes(fraction.as_bytes());
        push_cycled(&mut out, b"0", places - fraction.len());
    }
    out
}

#[cfg(test)]
mod tests {
    use crate::testing::json_of;

    #[test]
    fn number_format_rounds_halves_up() {
        assert_eq!(
            json_of(r#"number_format(1234567.005, 2), number_format(-0.2), number_format(1250, -2, ",", " ")"#),
            r#"["1,234,567.01","0","1 300"]"#
        );
    }
}
