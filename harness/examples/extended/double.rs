//! A peephole pass: `$x * 2` becomes `$x + $x`.

use jitlab::hook::Value;
use jitlab::pass::{Function, Type};

pub fn run(function: &mut Function) {
    for instruction in function.instructions() {
        // A string such as "3 apples" would warn twice, and two arrays would add up to one and not throw.
        if let ("Mul", [number, factor]) = (instruction.opcode(), instruction.operands())
            && factor.literal() == Some(&Value::Int(2))
            && number.is(&[Type::Int, Type::Float])
        {
            // This does nothing if the number is an intermediate result, which can be read only once.
            function.replace(&instruction, "Add", &[number, number]);
        }
    }
}
