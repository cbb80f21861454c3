//! LIR's instructions, and what each one means.

use crate::{Block, Exit, Function, Type, Value};

#[derive(Clone, Debug, PartialEq)]
pub struct Inst {
    pub result: Option<Value>,
    pub op: Op,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Op {
    Int(i64),
    /// The bits of an `f64`, so that NaNs and both zeros compare exactly.
    Float(u64),
    Bool(bool),
    IntBinary(IntOp, Value, Value),
    FloatBinary(FloatOp, Value, Value),
    Unary(UnaryOp, Value),
    IntCompare(IntCondition, Value, Value),
    FloatCompare(FloatCondition, Value, Value),
    /// Signed arithmetic that takes the exit on overflow. The exit may name the operands, but not the result.
    Checked(CheckedOp, Value, Value, Exit),
    /// Whether the signed operation would overflow.
    Overflows(CheckedOp, Value, Value),
    Select {
        condition: Value,
        if_true: Value,
        if_false: Value,
    },
    /// May fault where the guards and branches before it would have left, so it must not move above them.
    /// An unused load may be dropped.
    Load(Memory),
    Store(Memory, Value),
    Call(Box<Call>),
    /// Goes on if `condition == expected`, and otherwise takes the exit. Stores before it must have happened.
    Guard {
        condition: Value,
        expected: bool,
        exit: Exit,
    },
}

/// Arithmetic wraps. Shifts use the low six bits of their count.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum IntOp {
    Add,
    Sub,
    Mul,
    /// Signed. Undefined for a zero divisor and for `MIN / -1`, so it stays below the guards before it.
    Div,
    /// Signed, with the sign of the dividend. Undefined where `Div` is.
    Rem,
    And,
    Or,
    Xor,
    Shl,
    ShrSigned,
    ShrUnsigned,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum CheckedOp {
    Add,
    Sub,
    Mul,
}

/// IEEE 754, never fused or reassociated. The bits of a NaN result are unspecified.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum FloatOp {
    Add,
    Sub,
    Mul,
    Div,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum UnaryOp {
    /// `Bool` to `Bool`.
    Not,
    BoolToInt,
    IntToFloat,
    /// Truncates. NaN and values out of range give `i64::MIN`.
    FloatToInt,
    FloatFromBits,
    FloatToBits,
    Abs,
    Sqrt,
    Floor,
    Ceil,
}

/// `Below` and `BelowOrEqual` are unsigned. Swap the operands for the other direction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum IntCondition {
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Below,
    BelowOrEqual,
}

/// With a NaN operand only `NotEqual` holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum FloatCondition {
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
}

/// A narrow load zero-extends to `I64`, and a narrow store truncates.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Width {
    U8,
    U16,
    U32,
    I64,
    F64,
}

/// One of 32 kinds of memory. Between two calls that write them, accesses of different classes never overlap.
///
/// Accesses of one class may overlap at any width and type, unless they have the same base and disjoint offsets.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct AliasClass(pub u8);

impl AliasClass {
    pub const COUNT: u8 = 32;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct AliasSet(pub u32);

impl AliasSet {
    pub const NONE: Self = Self(0);
    pub const ALL: Self = Self(u32::MAX);

    pub const fn with(self, class: AliasClass) -> Self {
        Self(self.0 | 1 << class.0)
    }

    pub const fn contains(self, class: AliasClass) -> bool {
        self.0 & 1 << class.0 != 0
    }

    pub fn classes(self) -> impl Iterator<Item = AliasClass> {
        (0..AliasClass::COUNT).map(AliasClass).filter(move |&class| self.contains(class))
    }
}

/// The naturally aligned location at `base + offset`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Memory {
    pub width: Width,
    pub base: Value,
    pub offset: i32,
    pub class: AliasClass,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Callee {
    /// Anywhere in the address space.
    Address(u64),
    Indirect(Value),
}

/// A System V call with at most six `I64` and eight `F64` arguments. It never unwinds.
///
/// It may read any memory, unless it is pure.
#[derive(Clone, Debug, PartialEq)]
pub struct Call {
    pub callee: Callee,
    pub args: Vec<Value>,
    /// `I64` or `F64`.
    pub returns: Option<Type>,
    pub writes: AliasSet,
    /// Depends on its arguments alone and has no effect, so it may be merged or dropped.
    pub pure: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Edge {
    pub block: Block,
    pub args: Vec<Value>,
}

impl From<Block> for Edge {
    fn from(block: Block) -> Self {
        Self { block, args: Vec::new() }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Terminator {
    Jump(Edge),
    /// Takes the first edge if the condition holds. Both may lead to one block.
    Branch(Value, [Edge; 2]),
    /// Takes the edge that the unsigned index selects, or the last edge if it is out of range.
    Switch(Value, Vec<Edge>),
    Return(Value),
    Exit(Exit),
    Unreachable,
}

impl Terminator {
    /// The value that this terminator reads, apart from those of its edges and its exit.
    pub fn operand(&self) -> Option<Value> {
        match *self {
            Self::Branch(value, _) | Self::Switch(value, _) | Self::Return(value) => Some(value),
            Self::Jump(_) | Self::Exit(_) | Self::Unreachable => None,
        }
    }

    pub fn edges(&self) -> std::slice::Iter<'_, Edge> {
        match self {
            Self::Jump(edge) => std::slice::from_ref(edge).iter(),
            Self::Branch(_, edges) => edges.iter(),
            Self::Switch(_, edges) => edges.iter(),
            Self::Return(_) | Self::Exit(_) | Self::Unreachable => [].iter(),
        }
    }
}

impl Width {
    /// The type of the value that is loaded or stored.
    pub fn value_type(self) -> Type {
        if self == Self::F64 { Type::F64 } else { Type::I64 }
    }

    pub fn bytes(self) -> usize {
        match self {
            Self::U8 => 1,
            Self::U16 => 2,
            Self::U32 => 4,
            Self::I64 | Self::F64 => 8,
        }
    }
}

impl UnaryOp {
    pub fn operand_type(self) -> Type {
        match self {
            Self::Not | Self::BoolToInt => Type::Bool,
            Self::IntToFloat | Self::FloatFromBits => Type::I64,
            Self::FloatToInt | Self::FloatToBits | Self::Abs | Self::Sqrt | Self::Floor | Self::Ceil => Type::F64,
        }
    }
}

impl Op {
    /// The exit that this instruction may take.
    pub fn exit(&self) -> Option<Exit> {
        match *self {
            Self::Checked(.., exit) | Self::Guard { exit, .. } => Some(exit),
            _ => None,
        }
    }

    /// The values that this instruction reads, apart from those of its exit.
    pub fn operands(&self) -> impl Iterator<Item = Value> + '_ {
        let (fixed, args): ([Option<Value>; 3], &[Value]) = match *self {
            Self::Int(_) | Self::Float(_) | Self::Bool(_) => ([None; 3], &[]),
            Self::Unary(_, a) | Self::Guard { condition: a, .. } | Self::Load(Memory { base: a, .. }) => {
                ([Some(a), None, None], &[])
            }
            Self::IntBinary(_, a, b)
            | Self::FloatBinary(_, a, b)
            | Self::IntCompare(_, a, b)
            | Self::FloatCompare(_, a, b)
            | Self::Checked(_, a, b, _)
            | Self::Overflows(_, a, b)
            | Self::Store(Memory { base: a, .. }, b) => ([Some(a), Some(b), None], &[]),
            Self::Select { condition, if_true, if_false } => ([condition, if_true, if_false].map(Some), &[]),
            Self::Call(ref call) => match call.callee {
                Callee::Address(_) => ([None; 3], &call.args),
                Callee::Indirect(target) => ([Some(target), None, None], &call.args),
            },
        };
        fixed.into_iter().flatten().chain(args.iter().copied())
    }

    pub fn result_type(&self, function: &Function) -> Option<Type> {
        use UnaryOp::{BoolToInt, FloatToBits, FloatToInt, Not};
        Some(match self {
            Self::Int(_) | Self::IntBinary(..) | Self::Checked(..) => Type::I64,
            Self::Unary(BoolToInt | FloatToInt | FloatToBits, _) => Type::I64,
            Self::Bool(_) | Self::IntCompare(..) | Self::FloatCompare(..) | Self::Overflows(..) => Type::Bool,
            Self::Unary(Not, _) => Type::Bool,
            Self::Float(_) | Self::FloatBinary(..) | Self::Unary(..) => Type::F64,
            Self::Select { if_true, .. } => function.type_of(*if_true),
            Self::Load(memory) => memory.width.value_type(),
            Self::Call(call) => return call.returns,
            Self::Store(..) | Self::Guard { .. } => return None,
        })
    }
}
