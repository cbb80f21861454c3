//! The types of HIR's values, and the type that each operation gives.

use jitlab_bytecode::TypeSet;

use crate::tags::set_of;
use crate::{Constant, Function, Op, Routine, Value};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    /// Of an instruction that gives no value.
    Nothing,
    /// A condition, which is not a PHP value.
    Bool,
    /// An address, a status or flags.
    Word,
    /// A payload and a tag. Lowering keeps only what the types leave open, so an integer or a float is unboxed.
    Php(TypeSet),
}

impl Type {
    /// Empty unless it is a PHP value.
    pub fn types(self) -> TypeSet {
        if let Self::Php(types) = self { types } else { TypeSet::empty() }
    }

    /// Whether a value of type `other` may stand for one of this type.
    pub fn contains(self, other: Self) -> bool {
        match (self, other) {
            (Self::Php(own), Self::Php(other)) => own.contains(other),
            _ => self == other,
        }
    }
}

impl From<TypeSet> for Type {
    fn from(types: TypeSet) -> Self {
        Self::Php(types)
    }
}

impl Function {
    /// The narrowest type that follows from the operation and its operands. An instruction may declare a narrower one.
    pub fn result_type(&self, op: Op, args: &[Value]) -> Type {
        result_type(op, |index| self[args[index]].ty)
    }
}

pub(crate) fn result_type(op: Op, type_of_arg: impl Fn(usize) -> Type) -> Type {
    use Op::*;
    let types = |index| type_of_arg(index).types();
    match op {
        Constant(constant) => type_of_constant(constant),
        Param => TypeSet::all().into(),
        GuardType | Refine | Int(_) if type_of_arg(0) == Type::Word => Type::Word,
        GuardType | Refine => type_of_arg(0),
        Load { possible, .. } => possible.into(),
        Unreference if types(0).contains(TypeSet::REF) => ((types(0) - TypeSet::REF) | TypeSet::MIXED).into(),
        Unreference => type_of_arg(0),
        Select => (types(1) | types(2)).into(),
        ReleaseIf => (types(0) | TypeSet::NULL).into(),
        Number(_) if types(0) == TypeSet::FLOAT || types(1) == TypeSet::FLOAT => TypeSet::FLOAT.into(),
        Number(_) => TypeSet::NUMBER.into(),
        FromBool => TypeSet::BOOL.into(),
        Bit
        | Int(_)
        | Checked(_)
        | Truncate
        | Length
        | RowLength
        | NextPosition
        | ByteAt
        | SoleByte
        | Runtime(Routine::ParseInt) => TypeSet::INT.into(),
        Float(_) | ToFloat | Math(_) => TypeSet::FLOAT.into(),
        KeyAt => (TypeSet::INT | TypeSet::STRING).into(),
        StringOfByte | Runtime(Routine::Concat | Routine::Push | Routine::IntToString | Routine::SetByte) => {
            TypeSet::STRING.into()
        }
        NewList(_) | Separate | Runtime(Routine::CopyOfKeys) => TypeSet::ARRAY.into(),
        NewObject(_) | OwnClosure => TypeSet::OBJECT.into(),
        MakeReference(_) => TypeSet::REF.into(),
        PlaceOf(_) => TypeSet::PLACE.into(),
        Pack => TypeSet::OPAQUE.into(),

        Not | IsType(_) | Truth { .. } | HasOwnTruth | Identical | IsConstrained | HasHooks | IsInstance | WasUnset => {
            Type::Bool
        }
        Compare(_) | CompareFloats(_) | CompareNumbers(_) | CompareStrings(_) | CompareScalars(_) => Type::Bool,
        IsShared | IsFilled(_) | HasFallenBack(_) | TakesReference(_) | HasStackRoom { .. } => Type::Bool,

        Choose(..) | Dereference(_) | ClassOf | PropertyAt | TakeId | Declared(_) | Payload | TagWord => Type::Word,
        Row | ElementAt | Find { .. } | FindLiteral { .. } | FindOrAdd { .. } | Append | EntryAt => Type::Word,
        Runtime(Routine::FindMethod | Routine::FindProperty | Routine::FindUndeclared) => Type::Word,
        Runtime(Routine::FindGlobal | Routine::DefineGlobal) => Type::Word,
        LinkedCode(_) | RunLinked { .. } => Type::Word,
        Generic { .. } | CallAny { .. } | CallBuiltin { .. } | FrameFlags | Leave { .. } => Type::Word,

        FrameState(_) | Guard { .. } | GuardAdmitted(_) | Settle | CountDown(_) | Stress => Type::Nothing,
        Store { .. } | IncRef | DecRef { .. } | ReleaseId { .. } | SetLength(_) | MarkFallenBack(_) => Type::Nothing,
        Runtime(Routine::Echo | Routine::RemoveKey) | Tally(_) | Verify { .. } => Type::Nothing,
        SetPc { .. } | SetCaller { .. } | CallPhp { .. } | FinishCall { .. } | ReleaseExtras => Type::Nothing,
    }
}

fn type_of_constant(constant: Constant) -> Type {
    match constant {
        Constant::Bool(_) => Type::Bool,
        Constant::Word(_) => Type::Word,
        Constant::Php { tag, .. } => set_of(tag).into(),
    }
}
