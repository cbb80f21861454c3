//! An assembler for x86-64, which gives each instruction and each jump its shortest form.

mod assembler;
mod encode;

use jitlab_lir::IntOp;

pub use self::assembler::{Assembler, Label};
pub use self::encode::{Field, Input, Place, UNUSED, Vex};
use crate::Register;

// Registers 0 to 15 have their hardware numbers, and 16 to 31 are xmm0 to xmm15.
pub const RAX: Register = Register(0);
pub const RCX: Register = Register(1);
pub const RDX: Register = Register(2);
pub const RBX: Register = Register(3);
pub const RSP: Register = Register(4);
pub const RBP: Register = Register(5);
pub const RSI: Register = Register(6);
pub const RDI: Register = Register(7);
pub const R8: Register = Register(8);
pub const R9: Register = Register(9);
pub const R10: Register = Register(10);
pub const R11: Register = Register(11);
pub const XMM0: Register = Register(16);
pub const XMM1: Register = Register(17);
pub const XMM15: Register = Register(31);

#[inline]
pub fn is_float(register: Register) -> bool {
    register.0 >= XMM0.0
}

/// The operations that share one encoding, by their number in it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Alu {
    Add = 0,
    Or = 1,
    And = 4,
    Sub = 5,
    Xor = 6,
    Compare = 7,
}

impl Alu {
    pub fn of(op: IntOp) -> Option<Self> {
        Some(match op {
            IntOp::Add => Self::Add,
            IntOp::Or => Self::Or,
            IntOp::And => Self::And,
            IntOp::Sub => Self::Sub,
            IntOp::Xor => Self::Xor,
            _ => return None,
        })
    }
}

/// A condition code. The lowest bit negates it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Flag(pub u8);

impl Flag {
    pub const OVERFLOW: Self = Self(0);
    pub const BELOW: Self = Self(2);
    pub const ABOVE_OR_EQUAL: Self = Self(3);
    pub const EQUAL: Self = Self(4);
    pub const NOT_EQUAL: Self = Self(5);
    pub const BELOW_OR_EQUAL: Self = Self(6);
    pub const ABOVE: Self = Self(7);
    pub const NEGATIVE: Self = Self(8);
    pub const UNORDERED: Self = Self(10);
    pub const LESS: Self = Self(12);
    pub const LESS_OR_EQUAL: Self = Self(14);
    pub const GREATER: Self = Self(15);

    pub const fn negated(self) -> Self {
        Self(self.0 ^ 1)
    }
}
