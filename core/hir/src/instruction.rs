//! HIR's operations, and what each one means.
//!
//! Operands follow each name in brackets. An operation that *exits* has a frame state, and goes on only if its check
//! holds. An operand is borrowed unless the operation is said to consume it, and a counted result is borrowed from the
//! operand or the cell that it came from unless it is said to be new.

use std::hash::{Hash, Hasher};

use jitlab_bytecode::TypeSet;
use jitlab_lir::{CheckedOp, FloatCondition, FloatOp, IntCondition, IntOp, UnaryOp};
use jitlab_vm::builtin::Builtin;
use jitlab_vm::instrument::verification::Claims;
use jitlab_vm::{Class, Tag};

use crate::{CaseTable, Memory, StateId, TypeTestId};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    /// It is in no block, and may be used anywhere.
    Constant(Constant),
    Param,
    /// `[values…]`: how to rebuild the interpreter's frames at this point.
    FrameState(StateId),

    // Guards.
    /// `[condition]`: exits unless the condition is as expected.
    Guard {
        expected: bool,
        check: Check,
    },
    /// `[value]`: exits unless the value has the result's type, and gives it as that.
    GuardType,
    /// `[value]`: gives the value as the result's type, which it is known to have here.
    Refine,
    /// `[word]`: gives the word that the table pairs with this one, and exits if there is none.
    Choose(CaseTable, Check),
    /// `[class]`: exits unless the class is zero or passes the declared type.
    GuardAdmitted(TypeTestId),
    /// Exits if the VM has work to do, such as a destructor.
    Settle,
    /// Takes one from the counter at this address, and exits if that makes it negative.
    CountDown(usize),
    /// Exits at random.
    Stress,

    // Conditions.
    Not,
    /// `[value]`
    IsType(TypeSet),
    /// `[value]`: PHP's truth, where it is not NaN. Without `asks_objects`, every object is true.
    Truth {
        asks_objects: bool,
    },
    /// `[value]`: whether it is an object whose class decides its truth.
    HasOwnTruth,
    /// `[a, b]`: compares words, or the payloads of values.
    Compare(IntCondition),
    CompareFloats(FloatCondition),
    /// `[a, b]`: as PHP compares integers and floats. The condition is `Equal`, `Less` or `LessOrEqual`.
    CompareNumbers(IntCondition),
    /// `[a, b]`: as PHP compares strings, which may be numeric.
    CompareStrings(IntCondition),
    /// `[a, b]`: as PHP compares any two of null, booleans, numbers and strings.
    CompareScalars(IntCondition),
    /// `[a, b]`: `===`.
    Identical,
    /// `[condition]`: as PHP's true or false.
    FromBool,
    /// `[condition]`: as 1 or 0.
    Bit,
    /// `[condition, if true, if false]`
    Select,

    // Numbers.
    /// `[a, b]`: wrapping arithmetic on integers or on words.
    Int(IntOp),
    /// `[a, b]`: exits on overflow.
    Checked(CheckedOp),
    Float(FloatOp),
    /// `[a, b]`: PHP's arithmetic on any numbers. A divisor is neither zero nor -1.
    Number(FloatOp),
    /// `[number]`
    ToFloat,
    /// `[number]`: gives the least integer for what is out of range.
    Truncate,
    /// `[float]`
    Math(UnaryOp),

    // Cells. The first operand is the cell's base, if it has one.
    /// With a frame state, it exits unless the value has the result's type. The tag is among `possible` in any case.
    Load {
        cell: Cell,
        possible: TypeSet,
    },
    /// `[…, value]`: consumes the value, and releases nothing.
    Store {
        cell: Cell,
        keeps_tag: bool,
    },
    /// The cell as a temporary, for the next link of a chain.
    PlaceOf(Cell),
    /// The address of the cell, or if it holds a reference, of that reference's value.
    Dereference(Cell),
    /// `[value]`: itself, or what it refers to.
    Unreference,
    /// Makes the cell a reference, if it is not one, and gives that reference.
    MakeReference(Cell),
    /// `[reference]`: whether a typed property holds it.
    IsConstrained,

    // Counts. They do nothing to a value that is not counted.
    IncRef,
    /// With `in_order`, an earlier release may have queued a destructor, and this one then waits behind it.
    DecRef {
        in_order: bool,
    },
    /// `[value, condition]`: releases the value and gives null, or else gives the value.
    ReleaseIf,

    // Objects.
    /// `[value]`: an object's class, and zero for anything else.
    ClassOf,
    /// `[class]`
    HasHooks,
    /// `[class, target]`: false if either is zero.
    IsInstance,
    /// A new object, whose properties have their defaults.
    NewObject(Static<Class>),
    /// `[object, offset]`: the address of a property.
    PropertyAt,
    /// `[value]`: whether a property's value is undefined for any reason but that it has never been set.
    WasUnset,
    /// An id for an object that has no memory.
    TakeId,
    /// `[id]`
    ReleaseId {
        class: Static<Class>,
        in_order: bool,
    },

    // Arrays.
    /// A new empty array with room for so many.
    NewList(u32),
    /// `[array or string]`
    Length,
    /// `[array]`: the length of its packed row, which is zero for a hash table.
    RowLength,
    /// `[array]`: the address of its elements.
    Row,
    /// `[row, index]`: the address of an element of a packed row.
    ElementAt,
    /// `[list]`: for a literal that has the room. The new elements are written next.
    SetLength(u32),
    /// `[array]`
    IsShared,
    /// `[array]`: consumes it, and gives a new one that is not shared.
    Separate,
    /// `[container, key]`: the address of the element, or of an undefined value. It is zero where a string cannot tell.
    Find {
        expects_row: bool,
    },
    /// `[array, name]`: as `Find`, for a name that is no integer, and is likely to be at this position.
    FindLiteral {
        position: Option<u32>,
    },
    /// `[unshared array, key]`: the address of the element, which is added as null if it is missing.
    FindOrAdd {
        tries_row: bool,
    },
    /// `[unshared array]`: the address of a new last element, which is written next. Exits if there is no next index.
    Append,
    /// `[array, position]`: the first position from this one that is not a hole, or a negative number.
    NextPosition,
    /// `[array, position]`: the address of the element there.
    EntryAt,
    /// `[array, position]`
    KeyAt,

    // Strings.
    /// `[string, offset]`: the offset is inside.
    ByteAt,
    /// `[string]`: its only byte, or -1.
    SoleByte,
    /// `[byte]`: it lasts for ever.
    StringOfByte,

    /// With a frame state, it exits if the routine gives zero, which it does only if it has changed nothing.
    Runtime(Routine),

    // The request's slots, by offset.
    /// The address of the function or the class that the slot holds, or zero.
    Declared(i32),
    IsFilled(i32),
    /// Whether a name in a namespace has fallen back to the global one.
    HasFallenBack(i32),
    MarkFallenBack(i32),

    // Frames and calls. A frame is named by the slot at which it starts.
    /// `[payload, tag]`: engine data in a slot, such as a window's function and flags.
    Pack,
    /// `[opaque]`
    Payload,
    /// `[opaque]`
    TagWord,
    /// `[function]`: whether it takes the argument at this position by reference.
    TakesReference(u32),
    HasStackRoom {
        frame: u32,
    },
    /// Tells the frame which instruction it is at.
    SetPc {
        frame: u32,
        op: Static<jitlab_vm::code::op::Op>,
    },
    SetCaller {
        frame: u32,
        caller: u32,
    },
    /// Calls the complete implementation of the site's instruction, and gives its status.
    Generic {
        runs_php: bool,
    },
    /// `[function]`: calls compiled or interpreted PHP, and exits if that throws.
    CallPhp {
        frame: u32,
    },
    /// What the cell at this address holds: the code of a side region, or zero.
    LinkedCode(usize),
    /// `[code]`: runs a complete frame in a side region, and in each that it leads to. It gives the last one's status.
    RunLinked {
        frame: u32,
    },
    /// `[status]`: as the end of `CallPhp`, for a callee whose code has given this status.
    FinishCall {
        frame: u32,
    },
    /// Leaves it to the VM to fit the arguments to the frame's function. It gives a status.
    CallAny {
        frame: u32,
    },
    /// It gives a status. With a frame state it has no frame, and exits if it rejects an argument.
    CallBuiltin {
        frame: u32,
        builtin: Static<Builtin>,
        how: BuiltinCall,
    },
    /// The closure that the region's own frame is running.
    OwnClosure,
    /// Those of the region's own frame.
    FrameFlags,
    /// `[flags]`: releases the extra arguments, if there are any.
    ReleaseExtras,
    /// `[flags]`: releases what is attached to the frame, and gives the status to return.
    Leave {
        is_closure: bool,
        may_be_pending: bool,
    },

    // Instruments.
    /// Adds one to the counter at this address.
    Tally(usize),
    /// Checks what the optimizer claims of the operands of the site's instruction, or of its results.
    Verify {
        claims: Static<Claims>,
        of_results: bool,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Constant {
    Bool(bool),
    Word(u64),
    /// A counted one belongs to the engine.
    Php {
        tag: Tag,
        payload: u64,
    },
}

/// Where one PHP value is kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Cell {
    /// In the region's frame, or past it in that of an inlined call. It has no base.
    Slot(u32),
    /// A static property, by its offset among the request's slots. It has no base.
    Static(i32),
    /// A request's slot that is written only once, such as a constant's. It has no base.
    Settled(i32),
    /// The base is an object.
    Property(u32),
    /// So many values on from the base, which is an address in an array.
    Element(u32),
    /// The base is a reference.
    Referent,
    /// The base is the cell's address, which is somewhere in this memory.
    At(Memory),
}

/// What a guard is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Check {
    Class,
    Callee,
    /// That an index is inside a string or a packed array.
    Bounds,
    /// That an element, a property or a global is there.
    Present,
    Unshared,
    /// That a number is one that the short way can take, such as a divisor.
    Operand,
    /// That a name means what it did.
    Name,
    /// That a write needs no check of a type.
    Unconstrained,
    StackRoom,
    /// That a call is as it has been: its arguments go by value, and its result is used.
    Convention,
    /// That a call has not thrown.
    Status,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum BuiltinCall {
    /// The frame owns the arguments, and they may need coercion.
    Owning,
    /// The frame borrows them.
    Lending,
    /// They are in the frame's slots, but it has no header. It cannot run PHP.
    Frameless { count: u32 },
}

/// An operation that the runtime does whole.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Routine {
    /// `[head, tail, spare bytes]`: a new string.
    Concat,
    /// `[head, string or integer]`: consumes the head, and gives a new string.
    Push,
    /// `[integer]`: a new string.
    IntToString,
    /// `[string]`: the integer that it is, or the least integer if it is none.
    ParseInt,
    /// `[string, offset, byte]`: consumes the string, and gives a new one. The offset is inside.
    SetByte,
    /// `[string]`
    Echo,
    /// `[plan]`: a new array with the keys of a literal.
    CopyOfKeys,
    /// `[unshared array, key]`
    RemoveKey,
    /// `[class, name, scope, cache]`
    FindMethod,
    /// `[object, name, scope]`: the address of the property, or of an undefined value.
    FindProperty,
    /// `[object, name, scope, whether it is written]`: as `FindProperty`, for one that the class does not declare.
    FindUndeclared,
    /// `[name]`: the address of the global, or of an undefined value.
    FindGlobal,
    /// `[name]`: the address of the global, which is made null if it is undefined.
    DefineGlobal,
}

impl Cell {
    pub fn has_base(self) -> bool {
        !matches!(self, Self::Slot(_) | Self::Static(_) | Self::Settled(_))
    }
}

impl Constant {
    /// The payload, for a PHP value.
    pub fn bits(self) -> i64 {
        match self {
            Self::Bool(truth) => truth.into(),
            Self::Word(bits) | Self::Php { payload: bits, .. } => bits as i64,
        }
    }
}

/// Something that the engine owns, compared by its address.
pub struct Static<T: 'static>(pub &'static T);

impl<T> Static<T> {
    pub fn address(self) -> usize {
        std::ptr::from_ref(self.0) as usize
    }
}

impl<T> Clone for Static<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Static<T> {}

impl<T> PartialEq for Static<T> {
    fn eq(&self, other: &Self) -> bool {
        self.address() == other.address()
    }
}

impl<T> Eq for Static<T> {}

impl<T> Hash for Static<T> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.address().hash(state);
    }
}

impl<T> std::fmt::Debug for Static<T> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{:#x}", self.address())
    }
}
