//! A pass over HIR: a float that is divided by a power of two is multiplied by its reciprocal, which is exact.

use jitlab::jit_pass::Function;

pub fn run(function: &mut Function) {
    for instruction in function.instructions() {
        // HIR has guarded the types already, so this needs no proof that the dividend is a float.
        if let ("Float<Div>", &[dividend, divisor]) = (instruction.operation(), instruction.operands())
            && let Some(divisor) = divisor.float().filter(|&divisor| is_power_of_two(divisor))
        {
            let reciprocal = function.float(1.0 / divisor);
            function.rewrite(&instruction, "Float<Mul>", [dividend, reciprocal]);
        }
    }
}

fn is_power_of_two(number: f64) -> bool {
    number.is_normal() && number.to_bits().trailing_zeros() >= f64::MANTISSA_DIGITS - 1
}
