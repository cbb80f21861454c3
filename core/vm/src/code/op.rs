//! Instructions in the form that runs: operands as byte offsets, with an inline cache and a profile beside them.

use std::mem::offset_of;

use jitlab_bytecode::{Opcode, Operand};
use jitlab_runtime::{Tag, Value};

use crate::call::frame::Frame;
pub use crate::code::inline_cache::Cache;
use crate::code::profile::Profile;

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
    pub callee_flags: u8,
    pub dst: i32,
    pub inputs: [i32; 3],
    pub x: u32,
    /// In bytes from this instruction.
    pub target: i32,
    pub cache: Cache,
    pub profile: Profile,
}

impl Op {
    pub const CACHE_KEY: i32 = (offset_of!(Self, cache) + offset_of!(Cache, key)) as i32;
    pub const CACHE_DATA: i32 = (offset_of!(Self, cache) + offset_of!(Cache, data)) as i32;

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
}

/// A declared property that an instruction may reach. The masks are sets of tags.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct PropertyCache {
    /// In bytes from the start of the object.
    pub offset: u32,
    /// What may be stored without a further check.
    pub accepts: u16,
    /// What the slot may hold for a plain store to do. A readonly property has only the undefined bit, which counts
    /// only if the slot [was never set](Value::was_never_set): one that was unset or is lazy may have to run PHP.
    pub overwritable: u16,
}

impl PropertyCache {
    #[inline(always)]
    pub fn decode(data: usize) -> Self {
        Self { offset: data as u32, accepts: (data >> 32) as u16, overwritable: (data >> 48) as u16 }
    }

    pub(crate) fn encode(self) -> usize {
        self.offset as usize | usize::from(self.accepts) << 32 | usize::from(self.overwritable) << 48
    }

    #[inline(always)]
    pub(crate) fn can_overwrite(self, slot: &Value) -> bool {
        self.overwritable & slot.tag().bit() != 0 && (!slot.is_undef() || slot.was_never_set())
    }

    #[inline(always)]
    pub fn slot_index(self) -> usize {
        (self.offset as usize - jitlab_runtime::layout::OBJECT_SLOTS as usize) / size_of::<Value>()
    }
}
