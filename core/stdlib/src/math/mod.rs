//! Arithmetic, the functions of real analysis, and the numeric constants.

mod bases;
pub(crate) mod rounding;

use std::f64::consts;

use jitlab_vm::builtin::Library;
use jitlab_vm::{BinaryOp, Engine, Number, Result, Value, Vm, builtin, builtins};

pub(crate) static LIBRARIES: &[&Library] = &[&LIBRARY, &bases::LIBRARY, &rounding::LIBRARY];

static LIBRARY: Library = Library {
    functions: builtins![
        abs,
        intdiv,
        fdiv,
        fmod,
        pow,
        fpow,
        log,
        hypot,
        atan2,
        pi,
        deg2rad,
        rad2deg,
        is_nan,
        is_finite,
        is_infinite,
        sqrt,
        exp,
        expm1,
        log10,
        log1p,
        sin,
        cos,
        tan,
        asin,
        acos,
        atan,
        sinh,
        cosh,
        tanh,
        asinh,
        acosh,
        atanh
    ],
    start: define_constants,
    ..Library::EMPTY
};

fn define_constants(engine: &mut Engine) {
    let integers = [
        ("PHP_INT_MAX", i64::MAX),
        ("PHP_INT_MIN", i64::MIN),
        ("PHP_INT_SIZE", 8),
        ("PHP_FLOAT_DIG", f64::DIGITS.into()),
    ];
    for (name, value) in integers {
        engine.define(name, value);
    }
    for (name, value) in [
        ("PHP_FLOAT_EPSILON", f64::EPSILON),
        ("PHP_FLOAT_MAX", f64::MAX),
        ("PHP_FLOAT_MIN", f64::MIN_POSITIVE),
        ("INF", f64::INFINITY),
        ("NAN", f64::NAN),
        ("M_E", consts::E),
        ("M_LOG2E", consts::LOG2_E),
        ("M_LOG10E", consts::LOG10_E),
        ("M_LN2", consts::LN_2),
        ("M_LN10", consts::LN_10),
        ("M_PI", consts::PI),
        ("M_PI_2", consts::FRAC_PI_2),
        ("M_PI_4", consts::FRAC_PI_4),
        ("M_1_PI", consts::FRAC_1_PI),
        ("M_2_PI", consts::FRAC_2_PI),
        ("M_SQRTPI", 1.772_453_850_905_516),
        ("M_2_SQRTPI", consts::FRAC_2_SQRT_PI),
        ("M_SQRT2", consts::SQRT_2),
        ("M_SQRT1_2", consts::FRAC_1_SQRT_2),
        ("M_SQRT3", 1.732_050_807_568_877_2),
        ("M_EULER", consts::EULER_GAMMA),
        ("M_LNPI", 1.144_729_885_849_400_2),
    ] {
        engine.define(name, value);
    }
}

#[builtin(pure, intrinsic = Abs)]
fn abs(num: Number) -> Number {
    match num {
        Number::Int(int) => int.checked_abs().map_or(Number::Float(-(int as f64)), Number::Int),
        Number::Float(float) => Number::Float(float.abs()),
    }
}

#[builtin(pure, intrinsic = IntDiv)]
fn intdiv(vm: &mut Vm, num1: i64, num2: i64) -> Result<i64> {
    num1.checked_div(num2).ok_or_else(|| match num2 {
        0 => vm.throw_new("DivisionByZeroError", "Division by zero"),
        _ => vm.throw_new("ArithmeticError", "Division of PHP_INT_MIN by -1 is not an integer"),
    })
}

#[builtin(pure)]
fn fdiv(num1: f64, num2: f64) -> f64 {
    num1 / num2
}

#[builtin(pure)]
fn fmod(num1: f64, num2: f64) -> f64 {
    num1 % num2
}

#[builtin(pure)]
fn pow(vm: &mut Vm, num: &Value, exponent: &Value) -> Result<Number> {
    let power = vm.binary(BinaryOp::Pow, num, exponent)?;
    vm.to_number(&power, "number")
}

#[builtin]
fn fpow(num: f64, exponent: f64) -> f64 {
    num.powf(exponent)
}

#[builtin(pure)]
fn log(
    vm: &mut Vm,
    num: f64,
    #[default(consts::E)]
    #[spelled("M_E")]
    base: f64,
) -> Result<f64> {
    Ok(match base {
        consts::E => num.ln(),
        2.0 => num.log2(),
        10.0 => num.log10(),
        1.0 => f64::NAN,
        ..=0.0 => return Err(vm.argument_error("ValueError", 2, "must be greater than 0")),
        _ => num.ln() / base.ln(),
    })
}

#[builtin(pure)]
fn hypot(x: f64, y: f64) -> f64 {
    x.hypot(y)
}

#[builtin(pure)]
fn atan2(y: f64, x: f64) -> f64 {
    y.atan2(x)
}

#[builtin(pure)]
fn pi() -> f64 {
    consts::PI
}

/// Rust derives these from logarithms, and its last digit differs from PHP's.
mod c {
    // SAFETY: these are the C library's signatures, and the functions are defined for every float.
    unsafe extern "C" {
        pub safe fn asinh(num: f64) -> f64;
        pub safe fn acosh(num: f64) -> f64;
        pub safe fn atanh(num: f64) -> f64;
    }
}

#[builtin(pure, intrinsic = Sqrt)]
fn sqrt(num: f64) -> f64 {
    num.sqrt()
}

macro_rules! of_one_float {
    ($($name:ident -> $result:ty = $compute:expr;)*) => {$(
        #[builtin(pure)]
        fn $name(num: f64) -> $result {
            let compute: fn(f64) -> $result = $compute;
            compute(num)
        }
    )*};
}

of_one_float! {
    is_nan -> bool = f64::is_nan;
    is_finite -> bool = f64::is_finite;
    is_infinite -> bool = f64::is_infinite;
    // `to_radians` and `to_degrees` round in another order.
    deg2rad -> f64 = |degrees| degrees / 180.0 * consts::PI;
    rad2deg -> f64 = |radians| radians / consts::PI * 180.0;
    exp -> f64 = f64::exp;
    expm1 -> f64 = f64::exp_m1;
    log10 -> f64 = f64::log10;
    log1p -> f64 = f64::ln_1p;
    sin -> f64 = f64::sin;
    cos -> f64 = f64::cos;
    tan -> f64 = f64::tan;
    asin -> f64 = f64::asin;
    acos -> f64 = f64::acos;
    atan -> f64 = f64::atan;
    sinh -> f64 = f64::sinh;
    cosh -> f64 = f64::cosh;
    tanh -> f64 = f64::tanh;
    asinh -> f64 = |num| c::asinh(num);
    acosh -> f64 = |num| c::acosh(num);
    atanh -> f64 = |num| c::atanh(num);
}

#[cfg(test)]
mod tests {
    use crate::testing::php;

    #[test]
    fn integer_results_that_overflow_become_floats() {
        let code =
            "echo json_encode([abs(PHP_INT_MIN), pow(2, 64), pow(2, 3), intdiv(-7, 2), fmod(-7, 2), log(8, 2)]);";
        assert_eq!(php(code), "[9.223372036854776e+18,1.8446744073709552e+19,8,-3,-1,3]");
    }

    #[test]
    fn integer_division_refuses_to_overflow() {
        let code = "try { intdiv(PHP_INT_MIN, -1); } catch (Throwable $e) { echo $e->getMessage(); }";
        assert_eq!(php(code), "Division of PHP_INT_MIN by -1 is not an integer");
    }
}
