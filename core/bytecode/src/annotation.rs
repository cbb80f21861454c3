//! What a declaration says besides its behaviour. Reflection and messages read it.

use crate::{Bytes, Initializer};

#[derive(Clone, Debug, Default)]
pub struct Annotations {
    pub doc_comment: Option<Bytes>,
    pub attributes: Vec<Attribute>,
}

impl Annotations {
    pub fn attribute(&self, class_name: &str) -> Option<&Attribute> {
        self.attributes.iter().find(|attribute| attribute.name.eq_ignore_ascii_case(class_name.as_bytes()))
    }
}

#[derive(Clone, Debug)]
pub struct Attribute {
    /// Fully qualified.
    pub name: Bytes,
    /// Each with its name, if it is passed by name.
    pub arguments: Vec<(Option<Bytes>, Expression)>,
    pub line: u32,
}

/// A constant expression that can be shown as well as evaluated: an attribute's argument, or a parameter's default.
#[derive(Clone, Debug)]
pub struct Expression {
    pub value: Initializer,
    /// As PHP prints its syntax tree. Empty for a literal.
    pub text: Bytes,
    /// Whether the whole of it names one constant, as `FOO` and `self::BAR` do.
    pub is_constant_name: bool,
}

impl Expression {
    pub fn constant_name(&self) -> Option<&[u8]> {
        self.is_constant_name.then(|| self.text.strip_prefix(b"\\").unwrap_or(&self.text))
    }
}
