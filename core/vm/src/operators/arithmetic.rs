//! Arithmetic, bitwise operators, concatenation, `++` and `--`.

use jitlab_bytecode::{BinaryOp, UpdateOp};
use jitlab_runtime::number::{self, Number};
use jitlab_runtime::{Kind, Str, Tag, Value};
use jitlab_semantics::arithmetic::{bytewise, on_floats, on_ints, successor};

use super::convert::type_keyword;
use crate::class::handlers::scalar_of;
use crate::{Result, Thrown, Vm};

const SYMBOLS: [&str; 12] = ["+", "-", "*", "/", "%", "**", ".", "&", "|", "^", "<<", ">>"];

/// The operator, where both operands are numbers and nothing needs reporting.
#[inline(always)]
pub(crate) fn on_numbers(op: BinaryOp, a: &Value, b: &Value) -> Option<Value> {
    let (int, float) = (|value: &Value| value.payload() as i64, |value: &Value| f64::from_bits(value.payload()));
    let (a, b) = match (a.tag(), b.tag()) {
        (Tag::Int, Tag::Int) => return on_ints(op, int(a), int(b)).map(Value::from),
        (Tag::Float, Tag::Float) => (float(a), float(b)),
        (Tag::Float, Tag::Int) => (float(a), int(b) as f64),
        (Tag::Int, Tag::Float) => (int(a) as f64, float(b)),
        _ => return None,
    };
    on_floats(op, a, b).map(Value::from)
}

/// Appends a string or an integer, and tells whether `tail` was one.
#[inline(always)]
pub(crate) fn append(text: &mut Str, tail: &Value) -> bool {
    match (tail.as_str(), tail.as_int()) {
        (Some(tail), _) if text.is_empty() && text.ref_count() > 1 => *text = tail.clone(),
        // The count keeps the bytes alive, and makes `text` copy itself, when both are one string.
        (Some(tail), _) => text.push_bytes(&tail.clone()),
        (_, Some(int)) => append_int(text, int),
        _ => return false,
    }
    true
}

/// Apart, because a handler that has a buffer on its stack cannot jump to the next.
#[inline(never)]
fn append_int(text: &mut Str, int: i64) {
    number::with_int_digits(int, |digits| text.push_bytes(digits));
}

/// `+=`, if both are arrays.
#[inline(never)]
pub(crate) fn unite(target: &mut Value, operand: &Value) -> bool {
    target.as_array_mut().zip(operand.as_array()).map(|(array, other)| array.unite(other)).is_some()
}

/// Changes `target` in place, if that keeps its type or `may_retype`, and needs no diagnostic.
#[inline(always)]
pub(crate) fn update_quietly(op: UpdateOp, target: &mut Value, operand: &Value, may_retype: bool) -> bool {
    let result = match op.binary() {
        Some(BinaryOp::Concat) => return target.as_str_mut().is_some_and(|text| append(text, operand)),
        Some(BinaryOp::Add) => match on_numbers(BinaryOp::Add, target, operand) {
            None => return unite(target, operand),
            sum => sum,
        },
        Some(op) => on_numbers(op, target, operand),
        None => on_numbers(BinaryOp::Add, target, &if op.is_increment() { 1_i64 } else { -1 }.into()),
    };
    result
        .filter(|result| may_retype || result.tag() == target.tag())
        .map(|result| std::mem::forget(std::mem::replace(target, result)))
        .is_some()
}

impl Vm {
    pub fn binary(&mut self, op: BinaryOp, a: &Value, b: &Value) -> Result<Value> {
        match (op, a.kind(), b.kind()) {
            (BinaryOp::Concat, ..) => Ok(Str::concat(&[&self.to_str(a)?, &self.to_str(b)?]).into()),
            (BinaryOp::Add, Kind::Array(a), Kind::Array(b)) => {
                let mut union = a.clone();
                // Even `$a + $a` is a copy.
                union.separate();
                union.unite(b);
                Ok(union.into())
            }
            (BinaryOp::BitAnd | BinaryOp::BitOr | BinaryOp::BitXor, Kind::Str(a), Kind::Str(b)) => {
                Ok(Str::from(bytewise(op, a, b)).into())
            }
            _ => self.arithmetic(op, a, b),
        }
    }

    fn arithmetic(&mut self, op: BinaryOp, a: &Value, b: &Value) -> Result<Value> {
        let mut operand = |value: &Value| {
            let number = self.operand_number(value)?.ok_or_else(|| self.unsupported(op, a, b))?;
            match (op, number) {
                (BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul | BinaryOp::Div | BinaryOp::Pow, _)
                | (_, Number::Int(_)) => Ok(number.into()),
                (_, Number::Float(float)) => {
                    self.warn_if_precision_is_lost(float, value).map(|()| Value::from(number::float_to_int(float)))
                }
            }
        };
        let (a, b) = (operand(a)?, operand(b)?);
        match (on_numbers(op, &a, &b), op) {
            (Some(result), _) => Ok(result),
            (_, BinaryOp::Div) => Err(self.throw_new("DivisionByZeroError", "Division by zero")),
            (_, BinaryOp::Mod) => Err(self.throw_new("DivisionByZeroError", "Modulo by zero")),
            (_, BinaryOp::Pow) => {
                self.deprecated("Power of base 0 and negative exponent is deprecated")?;
                Ok(self.to_float(&a)?.powf(self.to_float(&b)?).into())
            }
            _ => Err(self.throw_new("ArithmeticError", "Bit shift by negative number")),
        }
    }

    fn operand_number(&mut self, value: &Value) -> Result<Option<Number>> {
        match value.kind() {
            Kind::Str(text) => match number::parse_prefix(text) {
                Some((number, false)) => self.warn("A non-numeric value encountered").map(|()| Some(number)),
                parsed => Ok(parsed.map(|(number, _)| number)),
            },
            Kind::Object(object) => scalar_of(object).map(|text| self.to_number(&text, "number")).transpose(),
            Kind::Array(_) | Kind::Resource(_) => Ok(None),
            _ => self.to_number(value, "number").map(Some),
        }
    }

    #[cold]
    fn unsupported(&mut self, op: BinaryOp, a: &Value, b: &Value) -> Thrown {
        self.type_error(format!(
            "Unsupported operand types: {} {} {}",
            type_keyword(a),
            SYMBOLS[op as usize],
            type_keyword(b)
        ))
    }

    pub(crate) fn bit_not(&mut self, value: &Value) -> Result<Value> {
        match value.kind() {
            Kind::Int(int) => Ok((!int).into()),
            Kind::Float(float) => {
                self.warn_if_precision_is_lost(float, value).map(|()| (!number::float_to_int(float)).into())
            }
            Kind::Str(text) => Ok(Str::from(text.iter().map(|byte| !byte).collect::<Vec<_>>()).into()),
            _ => Err(self.type_error(format!("Cannot perform bitwise not on {}", crate::type_name(value)))),
        }
    }

    /// The new value of a place that held `old`.
    pub(crate) fn updated(&mut self, op: UpdateOp, old: &Value, operand: &Value) -> Result<Value> {
        if let Some(op) = op.binary() {
            return self.binary(op, old, operand);
        }
        let (step, verb) = if op.is_increment() { (1_i64, "Increment") } else { (-1, "Decrement") };
        let no_effect = |kind: &str| {
            format!("{verb} on type {kind} has no effect, this will change in the next major version of PHP")
        };
        match old.kind() {
            Kind::Null if op.is_increment() => Ok(step.into()),
            Kind::Null | Kind::Bool(_) => self.warn(no_effect(&type_keyword(old))).map(|()| old.clone()),
            Kind::Str(text) if number::parse(text).is_none() => match (op.is_increment(), text.is_empty()) {
                (true, _) => self
                    .deprecated("Increment on non-numeric string is deprecated, use str_increment() instead")
                    .map(|()| Str::from(successor(text)).into()),
                (false, true) => {
                    self.deprecated("Decrement on empty string is deprecated as non-numeric").map(|()| step.into())
                }
                (false, false) => self
                    .deprecated("Decrement on non-numeric string has no effect and is deprecated")
                    .map(|()| old.clone()),
            },
            Kind::Int(_) | Kind::Float(_) | Kind::Str(_) => self.binary(BinaryOp::Add, old, &step.into()),
            Kind::Object(object) if scalar_of(object).is_some() => self.binary(BinaryOp::Add, old, &step.into()),
            _ => Err(self.type_error(format!("Cannot {} {}", verb.to_lowercase(), type_keyword(old)))),
        }
    }
}
