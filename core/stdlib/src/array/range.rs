//! `range`, over integers, floats and single bytes.

use jitlab_runtime::number;
use jitlab_vm::builtin::Library;
use jitlab_vm::{Array, Kind, Number, Result, Str, Thrown, Value, Vm, builtin, builtins};

use super::elements::MAX_LEN;

pub(super) static LIBRARY: Library = Library { functions: builtins![range], ..Library::EMPTY };

/// One end of a range. A one-digit string is both a byte and a number, and the other end decides.
struct Bound {
    byte: Option<u8>,
    number: Option<Number>,
}

impl Bound {
    fn of(vm: &mut Vm, value: &Value, position: usize) -> Result<Self> {
        let Kind::Str(text) = value.kind() else {
            let number = vm.to_number(value, "number")?;
            return Ok(Self { byte: None, number: Some(finite(vm, number, position)?) });
        };
        let number = number::parse(text).map(|number| finite(vm, number, position)).transpose()?;
        match (&text[..], number) {
            ([], _) => {
                warn_about(vm, position, "must not be empty, casted to 0")?;
                Ok(Self { byte: None, number: Some(Number::Int(0)) })
            }
            ([byte], _) => Ok(Self { byte: Some(*byte), number }),
            (_, Some(_)) => Ok(Self { byte: None, number }),
            ([byte, ..], None) => {
                warn_about(vm, position, "must be a single byte, subsequent bytes are ignored")?;
                Ok(Self { byte: Some(*byte), number })
            }
        }
    }
}

fn describe_argument(position: usize) -> String {
    format!("#{position} (${})", ["start", "end", "step"][position - 1])
}

fn warn_about(vm: &mut Vm, position: usize, complaint: &str) -> Result<()> {
    vm.warn(format!("range(): Argument {} {complaint}", describe_argument(position)))
}

fn finite(vm: &mut Vm, number: Number, position: usize) -> Result<Number> {
    match number {
        Number::Float(float) if !float.is_finite() => {
            let shown = if float.is_nan() { "NAN" } else { "INF" };
            Err(vm.argument_error("ValueError", position, format!("must be a finite number, {shown} provided")))
        }
        _ => Ok(number),
    }
}

#[builtin]
fn range(
    vm: &mut Vm,
    #[php("string|int|float")] start: &Value,
    #[php("string|int|float")] end: &Value,
    #[default(1_i64)] step: Number,
) -> Result<Array> {
    let step = match finite(vm, step, 3)? {
        Number::Float(float) if float.fract() == 0.0 && number::fits_int(float.abs()) => Number::Int(float as i64),
        step => step,
    };
    match step {
        Number::Int(0) => return Err(vm.argument_error("ValueError", 3, "cannot be 0")),
        Number::Int(i64::MIN) => {
            return Err(vm.argument_error("ValueError", 3, format!("must be greater than {}", i64::MIN)));
        }
        _ => {}
    }
    let (start, end) = (Bound::of(vm, start, 1)?, Bound::of(vm, end, 2)?);
    match (start.byte, end.byte, step) {
        (Some(first), Some(last), Number::Int(step)) => {
            return Ok(integers(vm, first.into(), last.into(), step)?.map(|byte| Str::byte(byte as u8)).collect());
        }
        _ if start.number.is_some() && end.number.is_some() => {}
        (Some(_), Some(_), _) => {
            warn_about(vm, 3, "must be of type int when generating an array of characters, inputs converted to 0")?;
        }
        _ => {
            let (byte, other) = if start.number.is_none() { (1, 2) } else { (2, 1) };
            let byte = describe_argument(byte);
            let complaint = format!(
                "must be a single byte string if argument {byte} is a single byte string, \
                 argument {byte} converted to 0"
            );
            warn_about(vm, other, &complaint)?;
        }
    }
    match (start.number.unwrap_or(Number::Int(0)), end.number.unwrap_or(Number::Int(0)), step) {
        (Number::Int(start), Number::Int(end), Number::Int(step)) => Ok(integers(vm, start, end, step)?.collect()),
        (start, end, step) => floats(vm, start.to_float(), end.to_float(), step.to_float()),
    }
}

fn check_step(vm: &mut Vm, rises_by_negative_step: bool, passes_the_end: bool) -> Result<()> {
    let complaint = if rises_by_negative_step {
        "must be greater than 0 for increasing ranges"
    } else if passes_the_end {
        "must be less than the range spanned by argument #1 ($start) and argument #2 ($end)"
    } else {
        return Ok(());
    };
    Err(vm.argument_error("ValueError", 3, complaint))
}

fn too_long(vm: &mut Vm, details: std::fmt::Arguments) -> Thrown {
    vm.throw_new("ValueError", format!("The supplied range exceeds the maximum array size by {details}"))
}

fn integers(vm: &mut Vm, start: i64, end: i64, step: i64) -> Result<impl Iterator<Item = i64> + use<>> {
    let (distance, stride) = (start.abs_diff(end), step.unsigned_abs());
    check_step(vm, start < end && step < 0, distance != 0 && distance < stride)?;
    let steps = distance / stride;
    if let Some(excess) = steps.checked_sub(MAX_LEN as u64 - 1) {
        let (low, high) = (start.min(end), start.max(end));
        return Err(too_long(
            vm,
            format_args!(
                "{excess} elements: start={low}, end={high}, step={stride}. \
                 Calculated size: {steps}. Maximum size: {MAX_LEN}."
            ),
        ));
    }
    let step = if start <= end { step.abs() } else { -step.abs() };
    Ok((0..steps as i64 + 1).map(move |index| start.wrapping_add(index.wrapping_mul(step))))
}

fn floats(vm: &mut Vm, start: f64, end: f64, step: f64) -> Result<Array> {
    let (distance, stride) = ((end - start).abs(), step.abs());
    check_step(vm, start < end && step < 0.0, distance != 0.0 && distance < stride)?;
    let (low, high, len) = (start.min(end), start.max(end), distance / stride + 1.0);
    if len >= MAX_LEN as f64 {
        let excess = len - MAX_LEN as f64;
        return Err(too_long(
            vm,
            format_args!("{excess:.1} elements: start={low:.1}, end={high:.1}, step={stride:.1}. Max size: {MAX_LEN}"),
        ));
    }
    let values = (0..len.round() as u32).map(|index| start + f64::from(index) * stride.copysign(end - start));
    Ok(values.take_while(|value| (low..=high).contains(value)).collect())
}

#[cfg(test)]
mod tests {
    use crate::testing::php;

    #[test]
    fn the_ends_and_the_step_choose_the_type() {
        let code = "echo json_encode([range(5, 1, 2), range('a', 'e', 2), range('1', '2'),
            range('9', '10'), range(0, 1, 0.5)]);";
        assert_eq!(php(code), r#"[[5,3,1],["a","c","e"],["1","2"],[9,10],[0,0.5,1]]"#);
    }

    #[test]
    fn a_rising_range_refuses_a_negative_step() {
        let code = "try { range(1, 5, -1); } catch (Throwable $e) { echo $e->getMessage(); }";
        assert_eq!(php(code), "range(): Argument #3 ($step) must be greater than 0 for increasing ranges");
    }
}
