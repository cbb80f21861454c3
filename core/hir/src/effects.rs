//! What each instruction reads and writes, declared once for every pass.

use jitlab_bytecode::TypeSet;

use crate::{BuiltinCall, Cell, Function, Op, Routine, Value};

/// The types whose release may lead to a destructor.
pub const MAY_HOLD_OBJECTS: TypeSet = TypeSet::COUNTED.difference(TypeSet::STRING);

const PROPERTY_BITS: u32 = 12;
const STATIC_BITS: u32 = 4;

bitflags::bitflags! {
    /// Kinds of memory that cannot overlap. A string is not among them, since it never changes while it can be used.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct Memory: u32 {
        /// A bit for each remainder of a property's index, so that a write to one leaves most others known.
        const PROPERTIES = (1 << PROPERTY_BITS) - 1;
        /// Likewise.
        const STATICS = ((1 << STATIC_BITS) - 1) << PROPERTY_BITS;
        /// The values of references, and of globals.
        const VARIABLES = 1 << 16;
        const ELEMENTS = 1 << 17;
        /// The lengths, keys and storage of arrays.
        const ARRAYS = 1 << 18;
        /// To write this is to give an array another holder.
        const SHARING = 1 << 19;
        /// All counts and ids. Nothing reads this: it keeps an allocation or a release in its place.
        const COUNTS = 1 << 20;
        /// To write this is to leave work pending, perhaps.
        const PENDING = 1 << 21;
        /// What only the VM changes, such as the meanings of names.
        const ENGINE = 1 << 22;
        const FALLBACKS = 1 << 23;
        const FRAME = 1 << 24;
        /// Output, and the counters of instruments.
        const OUTSIDE = 1 << 25;
    }
}

impl Memory {
    /// Wherever a PHP value is kept outside a frame.
    pub const CELLS: Self = Self::PROPERTIES.union(Self::STATICS).union(Self::VARIABLES).union(Self::ELEMENTS);
    const WHOLE_ARRAYS: Self = Self::ARRAYS.union(Self::ELEMENTS);
    const RELEASE: Self = Self::COUNTS.union(Self::PENDING);
    const COPY: Self = Self::COUNTS.union(Self::SHARING);
    /// PHP that runs finishes the work that it leaves pending.
    const PHP: Self = Self::all().difference(Self::PENDING);
}

impl Cell {
    pub fn memory(self) -> Memory {
        match self {
            Self::Slot(_) => Memory::FRAME,
            Self::Static(offset) => {
                let index = offset as u32 / size_of::<jitlab_vm::Value>() as u32;
                Memory::from_bits_retain(1 << (PROPERTY_BITS + index % STATIC_BITS))
            }
            Self::Settled(_) => Memory::ENGINE,
            Self::Property(index) => Memory::from_bits_retain(1 << (index % PROPERTY_BITS)),
            Self::Element(_) => Memory::ELEMENTS,
            Self::Referent => Memory::VARIABLES,
            Self::At(memory) => memory,
        }
    }
}

#[derive(Clone, Copy, Default)]
pub struct Effects {
    /// What its result depends on. That is only given for an instruction that writes nothing.
    pub reads: Memory,
    pub writes: Memory,
}

fn reads(reads: Memory) -> Effects {
    Effects { reads, writes: Memory::empty() }
}

fn writes(writes: Memory) -> Effects {
    Effects { reads: Memory::empty(), writes }
}

impl Function {
    pub fn effects(&self, value: Value) -> Effects {
        use Op::*;
        let inst = &self[value];
        let may_be = |types: TypeSet| inst.args.iter().any(|&arg| self.types(arg).intersects(types));
        match inst.op {
            Load { cell, .. } | Dereference(cell) => reads(cell.memory()),
            Unreference => reads(Memory::VARIABLES),
            Truth { asks_objects: true } => reads(Memory::ARRAYS | Memory::ENGINE),
            Truth { .. } | Length if may_be(TypeSet::ARRAY) => reads(Memory::ARRAYS),
            Identical if may_be(TypeSet::ARRAY) => reads(Memory::WHOLE_ARRAYS | Memory::VARIABLES),
            RowLength | Row | Find { .. } | FindLiteral { .. } | NextPosition | EntryAt | KeyAt => {
                reads(Memory::ARRAYS)
            }
            // A float beside text is compared as `precision` writes it.
            CompareScalars(_) => reads(Memory::ENGINE),
            IsShared => reads(Memory::SHARING),
            IsConstrained | Declared(_) | IsFilled(_) | LinkedCode(_) | HasStackRoom { .. } => reads(Memory::ENGINE),
            HasFallenBack(_) => reads(Memory::FALLBACKS | Memory::ENGINE),
            OwnClosure | FrameFlags => reads(Memory::FRAME),

            Store { cell, .. } => writes(cell.memory()),
            MakeReference(cell) => writes(cell.memory() | Memory::RELEASE),
            IncRef if may_be(TypeSet::ARRAY) => writes(Memory::COPY),
            DecRef { .. } if may_be(MAY_HOLD_OBJECTS) => writes(Memory::RELEASE),
            IncRef | DecRef { .. } | NewList(_) | TakeId | ReleaseId { .. } => writes(Memory::COUNTS),
            // The collector may become due, and a default may be an array.
            NewObject(_) => writes(Memory::RELEASE | Memory::SHARING),
            ReleaseIf => writes(Memory::RELEASE),
            Separate => writes(Memory::COPY),
            SetLength(_) | FindOrAdd { .. } | Append => writes(Memory::WHOLE_ARRAYS),
            MarkFallenBack(_) => writes(Memory::FALLBACKS),
            SetPc { .. } | SetCaller { .. } => writes(Memory::FRAME),
            ReleaseExtras | Leave { .. } => writes(Memory::RELEASE | Memory::FRAME),
            Settle | CountDown(_) | Stress | Tally(_) | Verify { .. } => writes(Memory::OUTSIDE),

            Runtime(routine) => effects_of_routine(routine),
            CallBuiltin { builtin, how: BuiltinCall::Frameless { .. }, .. } => effects_of_frameless(builtin.0),
            CallBuiltin { how: BuiltinCall::Lending, .. } => writes(Memory::all()),
            Generic { runs_php: false } => effects_without_php(self.site_of(value).op.opcode.info().effects),
            RunLinked { .. } | FinishCall { .. } => writes(Memory::PHP),
            Generic { runs_php: true } | CallPhp { .. } | CallAny { .. } | CallBuiltin { .. } => writes(Memory::PHP),
            _ => Effects::default(),
        }
    }

    /// Whether it must stay even if nothing uses its result.
    pub fn is_pinned(&self, value: Value) -> bool {
        self[value].state.is_some() || !self.effects(value).writes.is_empty()
    }
}

fn effects_of_routine(routine: Routine) -> Effects {
    match routine {
        Routine::Concat | Routine::Push | Routine::IntToString | Routine::SetByte | Routine::CopyOfKeys => {
            writes(Memory::COUNTS)
        }
        // A write that fails ends the script.
        Routine::Echo => writes(Memory::OUTSIDE | Memory::PENDING),
        Routine::RemoveKey => writes(Memory::WHOLE_ARRAYS | Memory::RELEASE),
        Routine::FindGlobal => reads(Memory::ENGINE | Memory::VARIABLES),
        Routine::DefineGlobal => writes(Memory::VARIABLES | Memory::COUNTS),
        Routine::FindUndeclared => reads(Memory::ENGINE | Memory::ARRAYS | Memory::SHARING),
        Routine::FindMethod | Routine::FindProperty | Routine::ParseInt => Effects::default(),
    }
}

fn effects_of_frameless(builtin: &'static jitlab_vm::builtin::Builtin) -> Effects {
    let always = Memory::FRAME | Memory::COPY;
    if builtin.effects().contains(jitlab_vm::builtin::Effects::WRITES_THROUGH_ARGUMENTS) {
        writes(always | Memory::CELLS | Memory::ARRAYS | Memory::PENDING)
    } else {
        writes(always)
    }
}

fn effects_without_php(of_opcode: jitlab_bytecode::Effects) -> Effects {
    let always = Memory::FRAME | Memory::COPY | Memory::PENDING | Memory::WHOLE_ARRAYS;
    if of_opcode.intersects(jitlab_bytecode::Effects::BINDS | jitlab_bytecode::Effects::ENGINE) {
        writes(always | Memory::CELLS | Memory::ENGINE)
    } else {
        writes(always)
    }
}
