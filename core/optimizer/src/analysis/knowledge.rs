//! The lattice of inference: what is known about one value.

use jitlab_bytecode::{Literal, TypeSet};

use super::callees::Callee;

/// The default has no types: no run of the program has been found that defines the value.
#[derive(Clone, Debug, Default)]
pub struct Knowledge {
    pub types: TypeSet,
    exact: Option<Exact>,
}

#[derive(Clone, Debug)]
enum Exact {
    Literal(Literal),
    /// A call window.
    Callee(Callee),
}

impl PartialEq for Exact {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            // By bits, since 0.0 is not -0.0, and NaN must equal itself for inference to end.
            (Self::Literal(Literal::Float(a)), Self::Literal(Literal::Float(b))) => a.to_bits() == b.to_bits(),
            (Self::Literal(a), Self::Literal(b)) => a == b,
            (Self::Callee(a), Self::Callee(b)) => a == b,
            _ => false,
        }
    }
}

impl From<TypeSet> for Knowledge {
    fn from(types: TypeSet) -> Self {
        Self { types, exact: None }
    }
}

impl From<Literal> for Knowledge {
    fn from(literal: Literal) -> Self {
        // An array in a temporary can grow with no new definition, so only its type is lasting knowledge.
        let types = TypeSet::of(&literal);
        Self { types, exact: (types != TypeSet::ARRAY).then_some(Exact::Literal(literal)) }
    }
}

impl From<Callee> for Knowledge {
    fn from(callee: Callee) -> Self {
        Self { types: TypeSet::all(), exact: Some(Exact::Callee(callee)) }
    }
}

impl Knowledge {
    pub fn literal(&self) -> Option<Literal> {
        match (&self.exact, self.types) {
            (Some(Exact::Literal(literal)), _) => Some(literal.clone()),
            (_, TypeSet::NULL) => Some(Literal::Null),
            (_, TypeSet::FALSE) => Some(Literal::Bool(false)),
            (_, TypeSet::TRUE) => Some(Literal::Bool(true)),
            _ => None,
        }
    }

    pub fn callee(&self) -> Option<Callee> {
        match self.exact {
            Some(Exact::Callee(callee)) => Some(callee),
            _ => None,
        }
    }

    /// The types of the PHP value that reading this slot gives.
    pub fn read_types(&self) -> TypeSet {
        if self.types.intersects(TypeSet::REF | TypeSet::PLACE | TypeSet::OPAQUE) {
            TypeSet::MIXED
        } else if self.types.contains(TypeSet::UNDEF) {
            (self.types - TypeSet::UNDEF) | TypeSet::NULL
        } else {
            self.types
        }
    }

    /// The PHP value that reading this slot gives.
    pub fn read(&self) -> Self {
        if TypeSet::MIXED.contains(self.types) { self.clone() } else { self.read_types().into() }
    }

    pub fn restricted_to(&self, allowed: TypeSet) -> Self {
        if allowed.contains(self.types) { self.clone() } else { (self.types & allowed).into() }
    }

    /// Makes room for `other` as well, and tells whether that changed anything.
    pub fn join(&mut self, other: Self) -> bool {
        if other.types.is_empty() {
            return false;
        }
        if self.types.is_empty() {
            *self = other;
            return true;
        }
        let loses_exactness = self.exact.take_if(|exact| other.exact.as_ref() != Some(exact)).is_some();
        let gains_types = !self.types.contains(other.types);
        self.types |= other.types;
        loses_exactness || gains_types
    }
}
