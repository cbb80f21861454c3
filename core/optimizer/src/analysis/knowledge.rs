//! The lattice of inference: what is known about one value.

use std::rc::Rc;

use jitlab_bytecode::{Bytes, Literal, LiteralKey, TypeDecl, TypeSet};

use super::callees::Callee;
use super::range::Range;
use crate::claims::{Claim, Class};

pub const ANY_KEY: TypeSet = TypeSet::INT.union(TypeSet::STRING);

/// Each detail describes the values of one type, and is empty if the value cannot have that type.
#[derive(Clone, Debug)]
pub struct Knowledge {
    pub types: TypeSet,
    pub keys: TypeSet,
    /// Anything at all if an element may be a reference, and from then on, since the set only grows.
    pub elements: TypeSet,
    pub range: Range,
    identity: Option<Identity>,
}

#[derive(Clone, Debug)]
enum Identity {
    /// A float, a string or an array. Other constants show in the types and the range.
    Literal(Literal),
    /// Of the value, if it is an object.
    Class(Class),
    /// A call window.
    Callee(Callee),
}

impl PartialEq for Identity {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            // By bits, since 0.0 is not -0.0, and NaN must equal itself for inference to end.
            (Self::Literal(Literal::Float(a)), Self::Literal(Literal::Float(b))) => a.to_bits() == b.to_bits(),
            (Self::Literal(Literal::Array(a)), Self::Literal(Literal::Array(b))) => Rc::ptr_eq(a, b),
            (Self::Literal(a), Self::Literal(b)) => a == b,
            (Self::Class(a), Self::Class(b)) => a == b,
            (Self::Callee(a), Self::Callee(b)) => a == b,
            _ => false,
        }
    }
}

/// Any value of these types.
impl From<TypeSet> for Knowledge {
    fn from(types: TypeSet) -> Self {
        let is_array = types.contains(TypeSet::ARRAY);
        let (keys, elements) = if is_array { (ANY_KEY, TypeSet::MIXED) } else { Default::default() };
        let range = if types.contains(TypeSet::INT) { Range::FULL } else { Range::EMPTY };
        Self { types, keys, elements, range, identity: None }
    }
}

impl From<Range> for Knowledge {
    fn from(range: Range) -> Self {
        Self { types: if range.is_empty() { TypeSet::empty() } else { TypeSet::INT }, range, ..Self::NEVER }
    }
}

impl From<Literal> for Knowledge {
    fn from(literal: Literal) -> Self {
        let mut known = Self { types: TypeSet::of(&literal), ..Self::NEVER };
        match &literal {
            Literal::Null | Literal::Bool(_) => return known,
            Literal::Int(value) => return Range::only(*value).into(),
            Literal::Float(_) | Literal::Str(_) => {}
            Literal::Array(entries) => {
                for (key, element) in entries.iter() {
                    known.keys |= if matches!(key, LiteralKey::Int(_)) { TypeSet::INT } else { TypeSet::STRING };
                    known.elements |= TypeSet::of(element);
                }
            }
        }
        Self { identity: Some(Identity::Literal(literal)), ..known }
    }
}

impl From<Callee> for Knowledge {
    fn from(callee: Callee) -> Self {
        Self { identity: Some(Identity::Callee(callee)), ..TypeSet::all().into() }
    }
}

/// Whatever passes the declaration.
impl From<&TypeDecl> for Knowledge {
    fn from(declared: &TypeDecl) -> Self {
        let admits_other_objects = declared.callable || declared.types.contains(TypeSet::OBJECT);
        let class = match &declared.classes[..] {
            [intersection] if !admits_other_objects => intersection.first(),
            _ => None,
        };
        let identity = class.map(|name| Identity::Class(Class { name: name.clone(), is_exact: false }));
        Self { identity, ..declared.possible().into() }
    }
}

impl From<Claim> for Knowledge {
    fn from(Claim { types, keys, elements, class, range }: Claim) -> Self {
        Self { types: TypeSet::all(), keys, elements, range, identity: class.map(Identity::Class) }.restricted_to(types)
    }
}

impl Knowledge {
    /// No run of the program has been found that defines the value.
    pub(crate) const NEVER: Self = Self {
        types: TypeSet::empty(),
        keys: TypeSet::empty(),
        elements: TypeSet::empty(),
        range: Range::EMPTY,
        identity: None,
    };

    pub(crate) fn array(keys: TypeSet, elements: TypeSet) -> Self {
        Self { types: TypeSet::ARRAY, keys, elements, ..Self::NEVER }
    }

    /// An object of exactly this class.
    pub(crate) fn object(name: Bytes) -> Self {
        Self { identity: Some(Identity::Class(Class { name, is_exact: true })), ..TypeSet::OBJECT.into() }
    }

    /// The one value that it can be.
    pub fn literal(&self) -> Option<Literal> {
        match (&self.identity, self.types) {
            (Some(Identity::Literal(literal)), _) => Some(literal.clone()),
            (_, TypeSet::INT) if self.range.min == self.range.max => Some(Literal::Int(self.range.min)),
            (_, TypeSet::NULL) => Some(Literal::Null),
            (_, TypeSet::FALSE) => Some(Literal::Bool(false)),
            (_, TypeSet::TRUE) => Some(Literal::Bool(true)),
            _ => None,
        }
    }

    /// What is known of its class, if it is an object.
    pub fn class(&self) -> Option<&Class> {
        match &self.identity {
            Some(Identity::Class(class)) => Some(class),
            _ => None,
        }
    }

    pub(crate) fn callee(&self) -> Option<Callee> {
        match self.identity {
            Some(Identity::Callee(callee)) => Some(callee),
            _ => None,
        }
    }

    /// Whether the slot holds a value of one of `types`, and so is neither undefined nor a reference.
    pub fn is(&self, types: TypeSet) -> bool {
        !self.types.is_empty() && types.contains(self.types)
    }

    /// The types of the PHP value that reading this slot gives.
    pub fn read_types(&self) -> TypeSet {
        if self.is_indirect() {
            TypeSet::MIXED
        } else if self.types.contains(TypeSet::UNDEF) {
            (self.types - TypeSet::UNDEF) | TypeSet::NULL
        } else {
            self.types
        }
    }

    /// The PHP value that reading this slot gives.
    pub fn read(&self) -> Self {
        if self.is_indirect() { TypeSet::MIXED.into() } else { Self { types: self.read_types(), ..self.clone() } }
    }

    fn is_indirect(&self) -> bool {
        self.types.intersects(TypeSet::REF | TypeSet::PLACE | TypeSet::OPAQUE)
    }

    pub(crate) fn restricted_to(&self, allowed: TypeSet) -> Self {
        let types = self.types & allowed;
        if types == self.types {
            return self.clone();
        }
        let widest = Self::from(types);
        Self {
            types,
            keys: self.keys & widest.keys,
            elements: self.elements & widest.elements,
            range: self.range.intersection(widest.range),
            identity: self.class().filter(|_| types.contains(TypeSet::OBJECT)).cloned().map(Identity::Class),
        }
    }

    /// Leaves out the ints that are not in `limit`.
    pub(crate) fn within(mut self, limit: Range) -> Self {
        self.range = self.range.intersection(limit);
        self.types.set(TypeSet::INT, !self.range.is_empty());
        self
    }

    /// For a string or an array that is changed in place.
    pub(crate) fn without_literal(mut self) -> Self {
        self.identity.take_if(|identity| matches!(identity, Identity::Literal(_)));
        self
    }

    /// What another function may know of it: `self` and its kin would mean something else there.
    pub(crate) fn outside_its_scope(mut self) -> Self {
        self.identity.take_if(|identity| matches!(identity, Identity::Class(class) if is_relative_class(&class.name)));
        self
    }

    pub(crate) fn or(mut self, other: impl Into<Self>) -> Self {
        self.join(&other.into());
        self
    }

    /// Makes room for `other` as well, and tells whether that changed anything.
    pub(crate) fn join(&mut self, other: &Self) -> bool {
        if other.types.is_empty() {
            return false;
        }
        let before = (self.types, self.keys, self.elements, self.range);
        let loses_identity = self.join_identity(other);
        self.types |= other.types;
        self.keys |= other.keys;
        self.elements |= other.elements;
        self.range = self.range.union(other.range);
        loses_identity || before != (self.types, self.keys, self.elements, self.range)
    }

    fn join_identity(&mut self, other: &Self) -> bool {
        let is_first_object = other.class().is_some() && !self.types.contains(TypeSet::OBJECT);
        if self.types.is_empty() || is_first_object {
            self.identity.clone_from(&other.identity);
            return false;
        }
        match (&mut self.identity, &other.identity) {
            (Some(Identity::Class(_)), _) if !other.types.contains(TypeSet::OBJECT) => false,
            (Some(Identity::Class(own)), Some(Identity::Class(other))) if own.name == other.name => {
                !other.is_exact && std::mem::replace(&mut own.is_exact, false)
            }
            (own, other) => own.take_if(|own| other.as_ref() != Some(own)).is_some(),
        }
    }

    pub fn claim(&self) -> Claim {
        let mut claim = Claim { types: self.types, class: self.class().cloned(), ..Claim::ANYTHING };
        if self.types.contains(TypeSet::ARRAY) {
            claim.keys = self.keys;
            claim.elements = self.elements;
        }
        if self.types.contains(TypeSet::INT) {
            claim.range = self.range;
        }
        claim
    }
}

pub fn is_relative_class(name: &[u8]) -> bool {
    matches!(name, b"self" | b"parent" | b"static")
}
