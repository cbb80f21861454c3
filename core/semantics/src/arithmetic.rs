//! The arithmetic and bitwise operators.

use crate::number::Number;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum BinaryOp {
    Add,
    Sub,
    Mul,
    Div,
    Mod,
    Pow,
    Concat,
    BitAnd,
    BitOr,
    BitXor,
    Shl,
    Shr,
}

impl BinaryOp {
    /// In the order of `as usize`.
    pub const ALL: &[Self] = {
        use BinaryOp::*;
        &[Add, Sub, Mul, Div, Mod, Pow, Concat, BitAnd, BitOr, BitXor, Shl, Shr]
    };
}

/// The operator on two integers. `None` if PHP would warn or throw, or if the result is not a number.
#[inline(always)]
pub fn on_ints(op: BinaryOp, a: i64, b: i64) -> Option<Number> {
    let exact = match op {
        BinaryOp::Add => a.checked_add(b),
        BinaryOp::Sub => a.checked_sub(b),
        BinaryOp::Mul => a.checked_mul(b),
        BinaryOp::Div => a.checked_div(b).filter(|quotient| quotient * b == a),
        BinaryOp::Pow if b >= 0 => return Some(integer_power(a, b)),
        BinaryOp::Pow | BinaryOp::Concat => None,
        BinaryOp::Mod => return (b != 0).then(|| Number::Int(a.wrapping_rem(b))),
        BinaryOp::BitAnd => Some(a & b),
        BinaryOp::BitOr => Some(a | b),
        BinaryOp::BitXor => Some(a ^ b),
        BinaryOp::Shl => return (b >= 0).then(|| Number::Int(if b < 64 { a << b } else { 0 })),
        BinaryOp::Shr => return (b >= 0).then(|| Number::Int(a >> b.min(63))),
    };
    match exact {
        Some(int) => Some(Number::Int(int)),
        None => on_floats(op, a as f64, b as f64).map(Number::Float),
    }
}

/// The operator on two floats. `None` if PHP would warn or throw, or if the operator does not work on floats.
#[inline(always)]
pub fn on_floats(op: BinaryOp, a: f64, b: f64) -> Option<f64> {
    match op {
        BinaryOp::Add => Some(a + b),
        BinaryOp::Sub => Some(a - b),
        BinaryOp::Mul => Some(a * b),
        BinaryOp::Div => (b != 0.0).then(|| a / b),
        BinaryOp::Pow if a == 0.0 && b < 0.0 => None,
        BinaryOp::Pow => Some(a.powf(b)),
        _ => None,
    }
}

/// The result, if a constant may stand for the operator.
///
/// None stands for a NaN: Rust does not promise which NaN comes out, and `pack` can tell them apart.
pub fn fold(op: BinaryOp, a: Number, b: Number) -> Option<Number> {
    let result = match (a, b) {
        (Number::Int(a), Number::Int(b)) => on_ints(op, a, b)?,
        _ => Number::Float(on_floats(op, a.to_float(), b.to_float())?),
    };
    if result.to_float().is_nan() { None } else { Some(result) }
}

/// Squares and multiplies, and goes on in floats from the step that overflows: the rounding depends on that.
fn integer_power(mut base: i64, mut exponent: i64) -> Number {
    let mut result: i64 = 1;
    while exponent > 0 {
        if exponent % 2 == 1 {
            exponent -= 1;
            match result.checked_mul(base) {
                Some(product) => result = product,
                None => return Number::Float(result as f64 * base as f64 * (base as f64).powf(exponent as f64)),
            }
        } else {
            exponent /= 2;
            match base.checked_mul(base) {
                Some(square) => base = square,
                None => return Number::Float(result as f64 * (base as f64 * base as f64).powf(exponent as f64)),
            }
        }
    }
    Number::Int(result)
}

/// `&`, `|` or `^` on two strings.
pub fn bytewise(op: BinaryOp, a: &[u8], b: &[u8]) -> Vec<u8> {
    let combine = |(a, b): (&u8, &u8)| match op {
        BinaryOp::BitAnd => a & b,
        BinaryOp::BitOr => a | b,
        _ => a ^ b,
    };
    let mut bytes: Vec<u8> = a.iter().zip(b).map(combine).collect();
    if op == BinaryOp::BitOr {
        bytes.extend(&(if a.len() > b.len() { a } else { b })[bytes.len()..]);
    }
    bytes
}

/// `++` on a string that is not numeric: `"az"` to `"ba"`, and `"zz"` to `"aaa"`.
pub fn successor(text: &[u8]) -> Vec<u8> {
    let mut bytes = text.to_vec();
    let mut carried = b'1';
    for byte in bytes.iter_mut().rev() {
        (*byte, carried) = match *byte {
            b'z' => (b'a', b'a'),
            b'Z' => (b'A', b'A'),
            b'9' => (b'0', b'1'),
            other => {
                *byte = other + u8::from(other.is_ascii_alphanumeric());
                return bytes;
            }
        };
    }
    bytes.insert(0, carried);
    bytes
}
