//! Sets of run-time types, and the types that programs declare.

use crate::{Bytes, Literal};

bitflags::bitflags! {
    /// Bit `n` stands for the runtime's tag `n`, so a type check is one bit test.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct TypeSet: u16 {
        const UNDEF = 1 << 0;
        const NULL = 1 << 1;
        const FALSE = 1 << 2;
        const TRUE = 1 << 3;
        const INT = 1 << 4;
        const FLOAT = 1 << 5;
        /// A temporary that points at a place.
        const PLACE = 1 << 6;
        /// Engine data, such as the class of a static call.
        const OPAQUE = 1 << 7;
        const STRING = 1 << 8;
        const ARRAY = 1 << 9;
        const OBJECT = 1 << 10;
        const RESOURCE = 1 << 11;
        /// A reference, which may hold any value.
        const REF = 1 << 12;
    }
}

impl TypeSet {
    pub const BOOL: Self = Self::FALSE.union(Self::TRUE);
    pub const NUMBER: Self = Self::INT.union(Self::FLOAT);
    pub const SCALAR: Self = Self::BOOL.union(Self::NUMBER).union(Self::STRING);
    /// Every PHP value.
    pub const MIXED: Self = Self::SCALAR.union(Self::NULL).union(Self::ARRAY).union(Self::OBJECT).union(Self::RESOURCE);
    /// Whatever a variable may hold.
    pub const VARIABLE: Self = Self::MIXED.union(Self::UNDEF).union(Self::REF);
    pub const COUNTED: Self =
        Self::STRING.union(Self::ARRAY).union(Self::OBJECT).union(Self::RESOURCE).union(Self::REF);

    pub fn of(literal: &Literal) -> Self {
        match literal {
            Literal::Null => Self::NULL,
            Literal::Bool(false) => Self::FALSE,
            Literal::Bool(true) => Self::TRUE,
            Literal::Int(_) => Self::INT,
            Literal::Float(_) => Self::FLOAT,
            Literal::Str(_) => Self::STRING,
            Literal::Array(_) => Self::ARRAY,
        }
    }
}

/// The declared type of a parameter, property or result.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct TypeDecl {
    /// Accepted as they are. `void` is `NULL`, `never` is empty, and `iterable` is `ARRAY` and the class `Traversable`.
    pub types: TypeSet,
    /// A union of intersections of fully qualified class names, or of `self`, `parent` and `static` in lower case.
    pub classes: Vec<Vec<Bytes>>,
    pub callable: bool,
    /// As PHP prints it in a message, such as `?int` or `Foo|string|null`.
    pub text: String,
}

impl TypeDecl {
    /// The types that a value may have once it has passed the check.
    pub fn possible(&self) -> TypeSet {
        let mut types = self.types;
        if !self.classes.is_empty() {
            types |= TypeSet::OBJECT;
        }
        if self.callable {
            types |= TypeSet::STRING | TypeSet::ARRAY | TypeSet::OBJECT;
        }
        types
    }
}
