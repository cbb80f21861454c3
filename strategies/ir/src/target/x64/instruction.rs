//! The instructions that selection chooses from. Their results are found in [`crate::regalloc::program::Program`].
//!
//! Whatever sets the flags and whatever reads them are one instruction here, so no move can come between the two.

use crate::id::OperandId;
use jitlab_lir::{CheckedOp, FloatOp, IntOp, UnaryOp, Width};
use jitlab_machine::x64::{Alu, Flag};
use std::ops::Range;

/// `base + (index << shift) + displacement`.
#[derive(Clone, Copy, Debug)]
pub struct Address {
    pub base: OperandId,
    pub index: Option<(OperandId, u8)>,
    pub displacement: i32,
}

#[derive(Clone, Copy, Debug)]
pub enum Source {
    Operand(OperandId),
    Immediate(i32),
    /// A load that was fused into its user.
    Memory(Address),
}

/// Something that sets the flags.
#[derive(Clone, Copy, Debug)]
pub enum Test {
    /// `cmp`, or an operation on memory in place.
    Alu(Alu, Width, Source, Source),
    Bits(Width, Source, Source),
    Floats(OperandId, Source),
    /// Sets `EQUAL` for NaN too, so whoever reads that must also read `UNORDERED`.
    FloatsEqual(OperandId, Source),
    Overflow(CheckedOp, Source, Source),
}

#[derive(Clone, Copy, Debug)]
pub struct Condition {
    pub test: Test,
    pub flag: Flag,
}

impl Condition {
    pub fn negated(self) -> Self {
        Self { flag: self.flag.negated(), ..self }
    }
}

#[derive(Clone, Debug)]
pub struct Exit {
    pub status: u32,
    pub values: Range<u32>,
}

/// The operations that work in rdx and rax.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Wide {
    Quotient,
    Remainder,
    MulHigh,
}

#[derive(Clone, Debug)]
pub enum Instruction {
    /// Does nothing. Parameters move to their registers before it.
    Entry,
    /// Also between the two classes of register.
    Copy(OperandId),
    /// A load, or the low part of a value.
    Extend(Width, Source),
    Store(Width, Address, Source),
    /// Read, modify and write.
    Update(Test),
    Lea(Address),
    Int(IntOp, Source, Source),
    Negate(OperandId),
    Checked(CheckedOp, Source, Source, Exit),
    Wide(Wide, OperandId, OperandId),
    Float(FloatOp, OperandId, Source),
    Unary(UnaryOp, Source),
    Set(Condition),
    Select(Condition, OperandId, OperandId),
    /// Takes the exit if the condition holds.
    ExitIf(Condition, Exit),
    /// The hint of each argument is the register that it is passed in.
    Call {
        callee: Source,
        arguments: Range<u32>,
    },
    Jump,
    Branch(Condition),
    Switch(OperandId),
    Return(OperandId),
    Exit(Exit),
    Trap,
}
