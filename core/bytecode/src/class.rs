//! Class declarations as they were written, before they are linked to their parents.

use crate::{Annotations, Bytes, FunctionId, Literal, TypeDecl};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ClassKind {
    #[default]
    Class,
    Interface,
    Trait,
    Enum,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Visibility {
    #[default]
    Public,
    Protected,
    Private,
}

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Modifiers: u16 {
        const STATIC = 1 << 0;
        /// Also every method of an interface.
        const ABSTRACT = 1 << 1;
        const FINAL = 1 << 2;
        /// Also every property of a readonly class.
        const READONLY = 1 << 3;
        const ANONYMOUS = 1 << 4;
        const ALLOW_DYNAMIC_PROPERTIES = 1 << 5;
        /// A constant that is a case of an enum.
        const CASE = 1 << 6;
        /// A property that is also a parameter of the constructor.
        const PROMOTED = 1 << 7;
        /// A property with hooks, none of which uses the property itself. A parent may still give it a value to store.
        const VIRTUAL = 1 << 8;
    }
}

#[derive(Clone, Debug)]
pub enum Initializer {
    Literal(Literal),
    /// A function without parameters, run in the class's scope when the value is first needed.
    Code(FunctionId),
}

#[derive(Clone, Debug)]
pub struct ConstantDecl {
    pub name: Bytes,
    pub visibility: Visibility,
    pub modifiers: Modifiers,
    /// For a case, its backing value, or null in a pure enum.
    pub value: Initializer,
    pub ty: Option<TypeDecl>,
    pub annotations: Annotations,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hook {
    Get,
    Set,
}

/// A promoted parameter is one of these, without a default; the constructor's code assigns it.
#[derive(Clone, Debug)]
pub struct PropertyDecl {
    pub name: Bytes,
    pub visibility: Visibility,
    /// As in `private(set)`, if it is written.
    pub set_visibility: Option<Visibility>,
    pub modifiers: Modifiers,
    pub ty: Option<TypeDecl>,
    pub default: Option<Initializer>,
    /// As PHP prints the syntax tree of a default that takes code to work out. Otherwise empty.
    pub default_text: Bytes,
    /// Indexed by [`Hook`]. Their functions are named `$name::get` and `$name::set`, and `set` has one parameter.
    pub hooks: [Option<MethodDecl>; 2],
    pub annotations: Annotations,
}

#[derive(Clone, Debug)]
pub struct MethodDecl {
    /// An abstract method's code just returns null.
    pub function: FunctionId,
    pub visibility: Visibility,
    pub modifiers: Modifiers,
}

#[derive(Clone, Debug)]
pub enum TraitRule {
    InsteadOf { from: Bytes, method: Bytes, excluded: Vec<Bytes> },
    Alias { from: Option<Bytes>, method: Bytes, alias: Option<Bytes>, visibility: Option<Visibility> },
}

#[derive(Clone, Debug, Default)]
pub struct ClassDecl {
    /// Fully qualified. An anonymous class is named as PHP does it: `Parent@anonymous`, a NUL, and its place.
    pub name: Bytes,
    pub kind: ClassKind,
    pub modifiers: Modifiers,
    pub line: u32,
    pub end_line: u32,
    pub annotations: Annotations,
    pub parent: Option<Bytes>,
    /// As written, and for an interface those that it extends. The VM adds `Stringable`, `UnitEnum` and `BackedEnum`.
    pub interfaces: Vec<Bytes>,
    pub traits: Vec<Bytes>,
    pub trait_rules: Vec<TraitRule>,
    pub backing_type: Option<TypeDecl>,
    pub constants: Vec<ConstantDecl>,
    pub properties: Vec<PropertyDecl>,
    pub methods: Vec<MethodDecl>,
}

impl ClassDecl {
    /// The names of its parent, its traits and its interfaces, in the order in which PHP loads them.
    pub fn relatives(&self) -> impl Iterator<Item = &Bytes> {
        self.parent.iter().chain(&self.traits).chain(&self.interfaces)
    }
}
