//! The contract between a target and the register allocator: what instructions read, write and clobber.
//!
//! What they mean is the target's business. The program is in SSA form, with the blocks of the [`crate::cfg::Cfg`].

use crate::id::{BlockId, OperandId, ValueId};
use jitlab_graph::Lists;
use std::ops::{BitAnd, BitOr, Range, Sub};

pub use jitlab_machine::Register;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RegisterSet(pub u32);

impl RegisterSet {
    pub const EMPTY: Self = Self(0);

    pub fn contains(self, register: Register) -> bool {
        self.0 >> register.0 & 1 != 0
    }

    pub fn insert(&mut self, register: Register) {
        self.0 |= 1 << register.0;
    }

    pub fn remove(&mut self, register: Register) {
        self.0 &= !(1 << register.0);
    }

    pub fn len(self) -> usize {
        self.0.count_ones() as usize
    }

    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    pub fn iter(mut self) -> impl Iterator<Item = Register> {
        std::iter::from_fn(move || {
            if self.is_empty() {
                return None;
            }
            let register = Register(self.0.trailing_zeros() as u8);
            self.remove(register);
            Some(register)
        })
    }

    pub fn descending(mut self) -> impl Iterator<Item = Register> {
        std::iter::from_fn(move || {
            let register = Register(self.0.checked_ilog2()? as u8);
            self.remove(register);
            Some(register)
        })
    }

    /// The members that are `preferred`, or all of them if none is.
    pub fn prefer(self, preferred: Self) -> Self {
        if (self & preferred).is_empty() { self } else { self & preferred }
    }
}

macro_rules! set_operator {
    ($trait:ident, $method:ident, $bits:expr) => {
        impl $trait for RegisterSet {
            type Output = Self;

            fn $method(self, other: Self) -> Self {
                Self($bits(self.0, other.0))
            }
        }
    };
}

set_operator!(BitAnd, bitand, |a, b| a & b);
set_operator!(BitOr, bitor, |a, b| a | b);
set_operator!(Sub, sub, |a, b: u32| a & !b);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Int,
    Float,
}

pub struct Target {
    /// By class.
    pub allocatable: [RegisterSet; 2],
    /// Each of these that is used costs a push and a pop.
    pub callee_saved: RegisterSet,
    /// Not allocatable, and able to hold a value of either class.
    pub scratch: Register,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Location {
    Register(Register),
    Slot(u32),
    /// A constant is never stored: it is made again wherever it is needed.
    Constant(i64),
}

/// A copy between any two locations, which may overwrite the processor's flags.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Move {
    pub to: Location,
    pub from: Location,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// Written to a register.
    Result,
    Register,
    /// Best read from a register, but any location will do.
    Any,
    /// Copied from wherever it is: to a call, a phi or the caller.
    Argument,
    /// Copied from wherever it is, and so rarely that it has no claim to a register.
    Exit,
}

#[derive(Clone, Copy, Debug)]
pub struct Operand {
    pub value: ValueId,
    pub role: Role,
    /// Still read after the result is written, so the two cannot share a register.
    pub late: bool,
    /// A move is saved if the result gets this operand's register.
    pub tied: bool,
    /// A move is saved if the value is in this register.
    pub hint: Option<Register>,
}

#[derive(Clone, Debug)]
pub struct Inst {
    pub operands: Range<u32>,
    /// Overwritten after the operands are read, and before the result is written.
    pub clobbers: RegisterSet,
    /// The instruction saves and restores whichever of its clobbers hold live values, so that they need not move.
    pub preserves: bool,
}

impl Inst {
    /// The registers that no value can stay in across this instruction.
    pub fn evicts(&self) -> RegisterSet {
        if self.preserves { RegisterSet::EMPTY } else { self.clobbers }
    }
}

pub struct Block {
    /// The last is the terminator. If it is a jump, its operands are the inputs of its successor's phis.
    pub insts: Range<usize>,
    pub phis: Vec<ValueId>,
    /// The successor, if the block ends in a jump.
    pub jump: Option<BlockId>,
    pub successors: smallvec::SmallVec<[BlockId; 2]>,
    pub cold: bool,
}

pub struct Program {
    pub blocks: Vec<Block>,
    /// The first is no terminator, so that moves can be put before it.
    pub insts: Vec<Inst>,
    pub operands: Vec<Operand>,
    pub parameters: Vec<(ValueId, Register)>,
    /// By value.
    pub classes: Vec<Class>,
    /// By value. No instruction defines a constant.
    pub constants: Vec<Option<i64>>,
}

impl Program {
    pub fn value_count(&self) -> usize {
        self.classes.len()
    }

    pub fn operands_of(&self, inst: usize) -> impl Iterator<Item = (OperandId, &Operand)> + Clone {
        let ids = self.insts[inst].operands.clone();
        (ids.start..).map(OperandId).zip(&self.operands[ids.start as usize..ids.end as usize])
    }

    pub fn inputs_of(&self, inst: usize) -> impl Iterator<Item = (OperandId, &Operand)> + Clone {
        self.operands_of(inst).filter(|(_, operand)| operand.role != Role::Result)
    }

    /// The result is an instruction's last operand.
    pub fn result_of(&self, inst: usize) -> Option<(OperandId, &Operand)> {
        let id = OperandId(self.insts[inst].operands.clone().next_back()?);
        Some((id, &self.operands[id])).filter(|(_, operand)| operand.role == Role::Result)
    }

    pub fn terminator(&self, block: BlockId) -> usize {
        self.blocks[block].insts.end - 1
    }

    /// Each phi that `block` jumps to, with the value that it passes.
    pub fn phi_inputs(&self, block: BlockId) -> impl Iterator<Item = (ValueId, ValueId)> {
        let phis = self.blocks[block].jump.map_or(&[][..], |target| &self.blocks[target].phis);
        phis.iter().copied().zip(self.operands_of(self.terminator(block)).map(|(_, operand)| operand.value))
    }
}

pub struct Allocation {
    /// By operand. A jump's are meaningless: its moves have already passed them on.
    pub locations: Vec<Location>,
    /// What to run, in order, before each instruction.
    pub moves: Lists<usize, Move>,
    /// By instruction: the registers whose contents are read after it.
    pub live_after: Vec<RegisterSet>,
    /// By value: where its definition leaves it.
    pub homes: Vec<Option<Location>>,
    pub slot_count: u32,
    pub used_registers: RegisterSet,
}
