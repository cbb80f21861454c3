//! Instruction selection and emission for x86-64-v3, with the System V calling convention.

mod assembler;
mod emit;
mod encode;
mod instruction;
mod select;

pub use emit::emit;
pub use select::select;

use crate::regalloc::program::{Class, Program, Register, RegisterSet, Target};

/// Selected code, before registers are allocated.
pub struct Code {
    pub program: Program,
    /// What each of the program's instructions does.
    instructions: Vec<instruction::Instruction>,
}

// Registers 0 to 15 have their hardware numbers, and 16 to 31 are xmm0 to xmm15.
const RAX: Register = Register(0);
const RCX: Register = Register(1);
const RDX: Register = Register(2);
const RSP: Register = Register(4);
const RSI: Register = Register(6);
const RDI: Register = Register(7);
const XMM0: Register = Register(16);

/// r11 and xmm15 are never allocated: any one instruction or move may use them.
const SCRATCH: Register = Register(11);
const FLOAT_SCRATCH: Register = Register(31);

const INT_ARGUMENTS: [Register; 6] = [RDI, RSI, RDX, RCX, Register(8), Register(9)];

const INTS: RegisterSet = RegisterSet(0xffff & !(1 << RSP.0 | 1 << SCRATCH.0));
const FLOATS: RegisterSet = RegisterSet(0x7fff << XMM0.0);
/// rbx, rbp and r12 to r15.
const CALLEE_SAVED: RegisterSet = RegisterSet(0b1111_0000_0010_1000);
const CALLER_SAVED: RegisterSet = RegisterSet((INTS.0 | FLOATS.0) & !CALLEE_SAVED.0);

pub const TARGET: Target = Target { allocatable: [INTS, FLOATS], callee_saved: CALLEE_SAVED, scratch: SCRATCH };

fn is_float(register: Register) -> bool {
    register.0 >= XMM0.0
}

fn return_register(class: Class) -> Register {
    match class {
        Class::Int => RAX,
        Class::Float => XMM0,
    }
}
