//! Constants that are known when a file is compiled.

use std::rc::Rc;

use jitlab_semantics::number::{self, Number};

/// PHP's strings and names are bytes, in no particular encoding.
pub type Bytes = Rc<[u8]>;

#[derive(Clone, Debug, PartialEq)]
pub enum Literal {
    Null,
    Bool(bool),
    Int(i64),
    Float(f64),
    Str(Bytes),
    /// Keys are distinct and already normalised: `"7"` is `Int(7)`.
    Array(Rc<[(LiteralKey, Literal)]>),
}

impl Literal {
    /// NaN is left out: converting it warns.
    pub fn truth(&self) -> Option<bool> {
        match self {
            Self::Null => Some(false),
            Self::Bool(value) => Some(*value),
            Self::Int(value) => Some(*value != 0),
            Self::Float(value) => (!value.is_nan()).then_some(*value != 0.0),
            Self::Str(bytes) => Some(number::is_truthy_text(bytes)),
            Self::Array(elements) => Some(!elements.is_empty()),
        }
    }

    pub fn as_number(&self) -> Option<Number> {
        match *self {
            Self::Int(value) => Some(Number::Int(value)),
            Self::Float(value) => Some(Number::Float(value)),
            _ => None,
        }
    }
}

impl From<Number> for Literal {
    fn from(number: Number) -> Self {
        match number {
            Number::Int(value) => Self::Int(value),
            Number::Float(value) => Self::Float(value),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum LiteralKey {
    Int(i64),
    Str(Bytes),
}
