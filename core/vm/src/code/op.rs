//! Instructions in the form that runs: operands as byte offsets, with an inline cache and a profile beside them.

use jitlab_bytecode::{Opcode, Operand};
use jitlab_runtime::{Tag, Value};

use crate::call::frame::Frame;
use crate::call::frame::FrameFlags;
use crate::code::cache::Cache;
use crate::code::profile::Profile;
use crate::{Class, RequestSlot};

/// As a result's kind, each number masks the tags that must be released before the slot is written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum OperandKind {
    /// Its offset is from the instruction, since literals follow the code. Every other offset is from the frame.
    Const = 0x10,
    /// A variable, `$this` or a peeked temporary.
    Borrowed = Tag::COUNTED_BIT as u8,
    Temp = 0,
    None = 0x20,
}

impl From<Operand> for OperandKind {
    fn from(operand: Operand) -> Self {
        match operand {
            Operand::None => Self::None,
            Operand::Const(_) => Self::Const,
            Operand::Var(_) | Operand::Peek(_) | Operand::This => Self::Borrowed,
            Operand::Temp(_) => Self::Temp,
        }
    }
}

/// It fills one cache line.
#[repr(C, align(64))]
pub struct Op {
    /// Its index in the interpreter's tables.
    pub(crate) handler: u8,
    pub opcode: Opcode,
    pub dst_kind: OperandKind,
    pub kinds: [OperandKind; 3],
    /// An opcode hook wants it, so it has no fast path.
    pub is_hooked: bool,
    /// For a call, the flags that it adds to its callee's frame.
    pub(crate) callee_flags: u8,
    pub dst: i32,
    pub inputs: [i32; 3],
    pub x: u32,
    /// In bytes from this instruction. One that cannot jump has its [`ClassOperand`] here instead.
    pub target: i32,
    pub(crate) cache: Cache,
    pub profile: Profile,
}

impl Op {
    /// What a call adds to its callee's flags.
    #[inline(always)]
    pub fn callee_flags(&self) -> FrameFlags {
        FrameFlags::from_bits_retain(self.callee_flags.into())
    }

    #[inline(always)]
    pub fn input(&self, index: usize, frame: *mut Frame) -> *mut Value {
        let base =
            if self.kinds[index] == OperandKind::Const { std::ptr::from_ref(self) as usize } else { frame as usize };
        base.wrapping_add_signed(self.inputs[index] as isize) as *mut Value
    }

    /// The value of an operand that is a literal.
    pub fn literal(&self, index: usize) -> Option<&Value> {
        // SAFETY: a literal lives as long as its code, and is never written.
        (self.kinds[index] == OperandKind::Const).then(|| unsafe { &*self.input(index, std::ptr::null_mut()) })
    }

    #[inline(always)]
    pub fn class_operand(&self) -> ClassOperand {
        if self.opcode.jumps() { ClassOperand::Computed } else { self.class_operand_unless_jump() }
    }

    #[inline(always)]
    pub(crate) fn class_operand_unless_jump(&self) -> ClassOperand {
        match self.target {
            // SAFETY: linking has put the offset of a class name's slot here.
            offset @ 1.. => ClassOperand::Named(unsafe { RequestSlot::at(offset) }),
            ClassOperand::SCOPE => ClassOperand::Scope,
            ClassOperand::PARENT => ClassOperand::Parent,
            ClassOperand::CALLED => ClassOperand::Called,
            _ => ClassOperand::Computed,
        }
    }
}

/// How an instruction names a class.
#[derive(Clone, Copy, PartialEq)]
pub enum ClassOperand {
    /// By an operand that is not a literal, or not at all.
    Computed,
    Named(RequestSlot<Class>),
    /// `self`.
    Scope,
    Parent,
    /// `static`.
    Called,
}

impl ClassOperand {
    const SCOPE: i32 = -1;
    const PARENT: i32 = -2;
    const CALLED: i32 = -3;

    pub(crate) fn encode(self) -> i32 {
        match self {
            Self::Computed => 0,
            Self::Named(slot) => slot.offset(),
            Self::Scope => Self::SCOPE,
            Self::Parent => Self::PARENT,
            Self::Called => Self::CALLED,
        }
    }

    pub fn slot(self) -> Option<RequestSlot<Class>> {
        if let Self::Named(slot) = self { Some(slot) } else { None }
    }

    /// Whether a static call through it keeps the caller's `static`.
    #[inline(always)]
    pub fn forwards_called_class(self) -> bool {
        matches!(self, Self::Scope | Self::Parent | Self::Called)
    }
}

const _: () = assert!(size_of::<Op>() == 64);
