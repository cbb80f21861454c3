//! `ReflectionType` and its three kinds.

use jitlab_bytecode::TypeDecl;
use jitlab_vm::builtin::{Library, methods};
use jitlab_vm::{Array, Native, Object, Result, Str, Vm};

use super::{Reflected, list_of, optional_object, receiver, reflector};

const BUILTIN_NAMES: [&str; 14] = [
    "array", "bool", "callable", "false", "float", "int", "iterable", "mixed", "never", "null", "object", "string",
    "true", "void",
];

/// A type's text, which is in a normal form: the text of each member is a part of it.
#[derive(Clone, Copy)]
pub(super) struct ReflectedType(pub &'static str);

receiver!(ReflectedType);

impl Native for ReflectedType {}

impl Reflected for ReflectedType {
    fn class_name(&self) -> &'static str {
        match self.separator() {
            Some('|') => "ReflectionUnionType",
            Some(_) => "ReflectionIntersectionType",
            None => "ReflectionNamedType",
        }
    }

    fn public_properties(&self) -> [Option<Str>; 2] {
        [None, None]
    }
}

pub(super) fn reflect_type(vm: &mut Vm, decl: Option<&'static TypeDecl>) -> Result<Option<Object>> {
    optional_object(vm, decl.and_then(ReflectedType::of))
}

impl ReflectedType {
    pub const MIXED: Self = Self("mixed");
    pub const NEVER: Self = Self("never");

    /// Nothing for a built-in's resource, which PHP cannot declare.
    pub fn of(decl: &'static TypeDecl) -> Option<Self> {
        let is_resource = decl.types.contains(jitlab_vm::TypeSet::RESOURCE) && decl.text != "mixed";
        (!is_resource).then_some(Self(&decl.text))
    }

    /// Reflection still shows `iterable` as one named type, though messages spell it out.
    fn shown(self) -> &'static str {
        match self.0 {
            "Traversable|array" => "iterable",
            "Traversable|array|null" => "?iterable",
            text => text,
        }
    }

    fn separator(self) -> Option<char> {
        ['|', '&'].into_iter().find(|&separator| self.shown().contains(separator))
    }

    pub fn name(self) -> &'static str {
        self.shown().trim_start_matches('?')
    }
}

#[methods(METHODS)]
impl ReflectedType {
    pub fn allows_null(&self) -> bool {
        self.0.starts_with('?') || self.0.split('|').any(|member| matches!(member, "null" | "mixed"))
    }

    #[php("__toString")]
    fn describe(&self) -> Str {
        Str::from_formatted(self.shown())
    }
}

#[methods(NAMED_METHODS)]
impl ReflectedType {
    fn get_name(&self) -> Str {
        Str::from_formatted(self.name())
    }

    fn is_builtin(&self) -> bool {
        BUILTIN_NAMES.contains(&self.name())
    }
}

#[methods(COMPOUND_METHODS)]
impl ReflectedType {
    #[firm]
    fn get_types(&self, vm: &mut Vm) -> Result<Array> {
        let members = self.0.split(self.separator().unwrap_or('|'));
        list_of(vm, members.map(|member| Self(member.trim_matches(['(', ')']))))
    }
}

pub(super) static LIBRARY: Library = Library {
    classes: &[
        reflector(
            "ReflectionType",
            "abstract class ReflectionType implements Stringable { private function __clone(): void {} }",
            ReflectedType::METHODS,
        ),
        reflector(
            "ReflectionNamedType",
            "class ReflectionNamedType extends ReflectionType {}",
            ReflectedType::NAMED_METHODS,
        ),
        reflector(
            "ReflectionUnionType",
            "class ReflectionUnionType extends ReflectionType {}",
            ReflectedType::COMPOUND_METHODS,
        ),
        reflector(
            "ReflectionIntersectionType",
            "class ReflectionIntersectionType extends ReflectionType {}",
            ReflectedType::COMPOUND_METHODS,
        ),
    ],
    ..Library::EMPTY
};
