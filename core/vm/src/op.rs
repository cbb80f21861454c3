//! Instructions in the form that runs: operands as byte offsets, with an inline cache and a profile beside them.

use std::cell::Cell;
use std::mem::offset_of;

use jitlab_bytecode::{Opcode, Operand};
use jitlab_runtime::{Tag, Value};

use crate::Class;
use crate::frame::Frame;
use crate::profile::Profile;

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

#[repr(C)]
pub struct Op {
    /// Its index in the interpreter's tables.
    pub(crate) handler: u8,
    pub opcode: Opcode,
    pub dst_kind: OperandKind,
    pub kinds: [OperandKind; 3],
    /// An opcode hook wants it, so it has no fast path.
    pub is_hooked: bool,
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

/// What an instruction found the last times that it looked something up. An entry never changes once it is filled.
///
/// | Instructions | Key | Data |
/// |---|---|---|
/// | `GetProp`, `SetProp` and the other property instructions with a literal name | the object's class | a [`PropertyCache`] |
/// | `InitMethod` with a literal name, `InitConstructor` | the object's class | the `Function` |
/// | `InitCallable` | a closure's `Function` | 1 |
/// | `CheckParam`, `CheckReturn` | the last class that passed, which does change | a [`crate::ClassCheck`] |
/// | `InstanceOf` with a fixed class | the object's class | 1 if it is an instance, else 2 |
/// | `GetDim` and its kin, with a literal string | where the key was last, which does change | how often it has moved |
/// | `NewArray` | [`Cache::FIXED`] | its [planned keys](Op::planned_keys) |
/// | `BindStatic` outside a closure | [`Cache::FIXED`] | the address of the reference |
/// | `InitFunction` | [`Cache::FIXED`] | the `Function` |
/// | `InitStaticMethod` with literal names | the named class | the `Function` |
/// | `New` with a literal name | the named class | 1 |
/// | `GetConstant` | [`Cache::FIXED`] | the address of the value |
/// | `GetClassConstant`, static properties, with literal names | the named class | the address of the value |
/// | Backward jumps, `Yield`, `StartGenerator` | how often it has run | compiled code to go on in |
///
/// A static property with a type always holds a reference, which carries the type.
#[derive(Default)]
#[repr(C)]
pub struct Cache {
    pub key: Cell<usize>,
    pub data: Cell<usize>,
    next: Cell<Option<&'static Cache>>,
}

impl Cache {
    pub const FIXED: usize = 1;
    pub const MAX_ENTRIES: usize = 12;

    #[inline(always)]
    pub fn get(&self, key: usize) -> Option<usize> {
        let mut entry = self;
        while entry.key.get() != key {
            entry = entry.next.get()?;
        }
        Some(entry.data.get())
    }

    #[inline(always)]
    pub fn get_for(&self, class: &Class) -> Option<usize> {
        self.get(class.address())
    }

    /// Keys and data, oldest first.
    pub fn entries(&self) -> impl Iterator<Item = (usize, usize)> {
        self.chain().map(|entry| (entry.key.get(), entry.data.get())).filter(|&(key, _)| key != 0)
    }

    pub fn is_full(&self) -> bool {
        self.chain().nth(Self::MAX_ENTRIES - 1).is_some()
    }

    pub(crate) fn fill(&self, key: usize, data: usize) {
        if self.key.get() == 0 {
            self.key.set(key);
            self.data.set(data);
        } else if let Some((index, last)) = self.chain().enumerate().last()
            && index + 1 < Self::MAX_ENTRIES
            && self.get(key).is_none()
        {
            last.next.set(Some(crate::leak(Self { key: key.into(), data: data.into(), next: None.into() })));
        }
    }

    fn chain(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(self), |entry| entry.next.get())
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
    /// What the slot may hold for a plain store to do. A readonly property has only the undefined bit, which counts only
    /// if the slot [was never set](Value::was_never_set): one that was unset or is lazy may have to run PHP.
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
