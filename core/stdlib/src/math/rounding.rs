//! `floor`, `ceil`, and `round` to a number of decimal places.

use jitlab_vm::builtin::{BuiltinClass, Library};
use jitlab_vm::{Kind, Number, Result, Value, Vm, builtin, builtins};

pub(super) static LIBRARY: Library = Library {
    functions: builtins![floor, ceil, round],
    classes: &[BuiltinClass::new(
        "RoundingMode",
        "enum RoundingMode {
            case HalfAwayFromZero; case HalfTowardsZero; case HalfEven; case HalfOdd;
            case TowardsZero; case AwayFromZero; case NegativeInfinity; case PositiveInfinity;
        }",
    )],
    start: |engine| {
        for (number, name) in
            (1_i64..).zip(["PHP_ROUND_HALF_UP", "PHP_ROUND_HALF_DOWN", "PHP_ROUND_HALF_EVEN", "PHP_ROUND_HALF_ODD"])
        {
            engine.define(name, number);
        }
    },
    ..Library::EMPTY
};

#[derive(Clone, Copy)]
enum Mode {
    HalfAwayFromZero,
    HalfTowardsZero,
    HalfEven,
    HalfOdd,
    PositiveInfinity,
    NegativeInfinity,
    TowardsZero,
    AwayFromZero,
}

/// Each mode with its case of `RoundingMode`. As integers, they count from 1 in this order.
const MODES: [(Mode, &str); 8] = [
    (Mode::HalfAwayFromZero, "HalfAwayFromZero"),
    (Mode::HalfTowardsZero, "HalfTowardsZero"),
    (Mode::HalfEven, "HalfEven"),
    (Mode::HalfOdd, "HalfOdd"),
    (Mode::PositiveInfinity, "PositiveInfinity"),
    (Mode::NegativeInfinity, "NegativeInfinity"),
    (Mode::TowardsZero, "TowardsZero"),
    (Mode::AwayFromZero, "AwayFromZero"),
];

/// The greatest power of ten that a float holds exactly.
const LAST_EXACT_POWER: u32 = 22;

#[builtin(pure, intrinsic = Floor)]
fn floor(num: Number) -> f64 {
    num.to_float().floor()
}

#[builtin(pure, intrinsic = Ceil)]
fn ceil(num: Number) -> f64 {
    num.to_float().ceil()
}

#[builtin(pure)]
fn round(
    vm: &mut Vm,
    num: Number,
    #[default(0_i64)] precision: i64,
    #[default(1_i64)]
    #[php("RoundingMode|int")]
    mode: &Value,
) -> Result<f64> {
    let mode = match mode.kind() {
        Kind::Object(case) => {
            let name = vm.get_property(case, &"name".into())?;
            MODES.iter().find(|(_, case)| name.as_str().is_some_and(|name| **name == *case.as_bytes()))
        }
        _ => mode.as_int().and_then(|number| MODES.get((number as usize).wrapping_sub(1))),
    };
    let Some(&(mode, _)) = mode else {
        return Err(vm.argument_error("ValueError", 3, "must be a valid rounding mode (RoundingMode::*)"));
    };
    Ok(match num {
        Number::Int(int) if precision >= 0 => int as f64,
        _ => round_to(num.to_float(), precision, mode),
    })
}

pub(crate) fn round_half_up(value: f64, places: i64) -> f64 {
    round_to(value, places, Mode::HalfAwayFromZero)
}

/// Rounds the decimal that was written, not the float that is nearest to it: 0.285 becomes 0.29.
///
/// Scaling the value up would add an error, so it is the boundaries that are scaled down to be compared with it.
fn round_to(value: f64, places: i64, mode: Mode) -> f64 {
    let places = places.clamp((-i32::MAX).into(), i32::MAX.into()) as i32;
    if !value.is_finite() || value == 0.0 {
        return value;
    }
    let (magnitude, power) = (value.abs(), 10_f64.powf(places.unsigned_abs().into()));
    let unscaled = |units: f64| if places > 0 { units / power } else { units * power };
    let mut units = (if places > 0 { magnitude * power } else { magnitude / power }).floor();
    if unscaled(units + 1.0) == magnitude {
        units += 1.0;
    }
    if units >= 1e16 {
        return value;
    }
    let (halfway, is_inexact) = (unscaled(units + 0.5), magnitude > unscaled(units));
    let goes_up = match mode {
        Mode::HalfAwayFromZero => magnitude >= halfway,
        Mode::HalfTowardsZero => magnitude > halfway,
        Mode::HalfEven => magnitude > halfway || (magnitude == halfway && units % 2.0 == 1.0),
        Mode::HalfOdd => magnitude > halfway || (magnitude == halfway && units % 2.0 == 0.0),
        Mode::PositiveInfinity => is_inexact && value > 0.0,
        Mode::NegativeInfinity => is_inexact && value < 0.0,
        Mode::TowardsZero => false,
        Mode::AwayFromZero => is_inexact,
    };
    units += f64::from(goes_up);
    if places.unsigned_abs() <= LAST_EXACT_POWER {
        return unscaled(units).copysign(value);
    }
    let rounded: f64 = format!("{units}e{}", -places).parse().expect("it is a float literal");
    match rounded {
        0.0 => 0.0,
        f64::INFINITY => value,
        _ => rounded.copysign(value),
    }
}

#[cfg(test)]
mod tests {
    use crate::testing::php;

    #[test]
    fn the_written_decimal_is_what_is_rounded() {
        let code = "echo json_encode([round(0.285, 2), round(1.955, 2), round(0.49999999999999994), round(1250, -2)]);";
        assert_eq!(php(code), "[0.29,1.96,0,1300]");
    }

    #[test]
    fn each_mode_settles_a_tie_its_own_way() {
        let code = "echo json_encode(array_map(fn($mode) => round(-2.5, 0, $mode), RoundingMode::cases()));";
        assert_eq!(php(code), "[-3,-2,-2,-3,-2,-3,-3,-2]");
    }
}
