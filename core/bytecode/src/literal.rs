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

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum LiteralKey {
    Int(i64),
    Str(Bytes),
}
