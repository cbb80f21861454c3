//! Instruction selection and emission for x86-64-v3, with the System V calling convention.

mod emit;
mod instruction;
mod select;

pub use emit::emit;
pub use select::select;

use jitlab_machine::x64::{R8, R9, R11, RAX, RCX, RDI, RDX, RSI, RSP, XMM0, XMM15, is_float};

use crate::regalloc::program::{Class, Program, Register, RegisterSet, Target};

/// Selected code, before registers are allocated.
pub struct Code {
    pub program: Program,
    /// What each of the program's instructions does.
    instructions: Vec<instruction::Instruction>,
}

/// r11 and xmm15 are never allocated: any one instruction or move may use them.
const SCRATCH: Register = R11;
const FLOAT_SCRATCH: Register = XMM15;

const INT_ARGUMENTS: [Register; 6] = [RDI, RSI, RDX, RCX, R8, R9];

const INTS: RegisterSet = RegisterSet(0xffff & !(1 << RSP.0 | 1 << SCRATCH.0));
const FLOATS: RegisterSet = RegisterSet(0x7fff << XMM0.0);
/// rbx, rbp and r12 to r15.
const CALLEE_SAVED: RegisterSet = RegisterSet(0b1111_0000_0010_1000);
const CALLER_SAVED: RegisterSet = RegisterSet((INTS.0 | FLOATS.0) & !CALLEE_SAVED.0);

pub const TARGET: Target = Target { allocatable: [INTS, FLOATS], callee_saved: CALLEE_SAVED, scratch: SCRATCH };

fn return_register(class: Class) -> Register {
    match class {
        Class::Int => RAX,
        Class::Float => XMM0,
    }
}
