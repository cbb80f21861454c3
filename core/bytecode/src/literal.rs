//! Constants that are known when a file is compiled.

use std::rc::Rc;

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
            Self::Str(bytes) => Some(!matches!(**bytes, [] | [b'0'])),
            Self::Array(elements) => Some(!elements.is_empty()),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum LiteralKey {
    Int(i64),
    Str(Bytes),
}
