//! Decides whether one declared type is a subtype of another, as far as the classes known so far can tell.
//!
//! Nothing is autoloaded. A class that is still being declared counts, by the names in its declaration.

use jitlab_bytecode::{Bytes, ClassDecl, Modifiers, TypeDecl, TypeSet};

use crate::Vm;
use crate::class::Class;

/// Ordered so that "and" is the least, and "or" the greatest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Answer {
    No,
    Unknown,
    Yes,
}

impl From<bool> for Answer {
    fn from(truth: bool) -> Self {
        if truth { Self::Yes } else { Self::No }
    }
}

impl Answer {
    pub fn all(answers: impl Iterator<Item = Self>) -> Self {
        Self::fold(answers, Self::Yes, Self::No)
    }

    fn any(answers: impl Iterator<Item = Self>) -> Self {
        Self::fold(answers, Self::No, Self::Yes)
    }

    fn fold(answers: impl Iterator<Item = Self>, mut so_far: Self, decisive: Self) -> Self {
        for answer in answers {
            if answer == decisive {
                return decisive;
            }
            if answer == Self::Unknown {
                so_far = answer;
            }
        }
        so_far
    }
}

/// A type, and the class that `self` means in it.
#[derive(Clone, Copy)]
pub(super) struct Scoped {
    pub decl: &'static TypeDecl,
    pub scope: &'static Class,
}

impl Scoped {
    fn resolve(self, name: &'static [u8]) -> &'static [u8] {
        match (name, self.scope.parent) {
            (b"self", _) => &self.scope.name,
            (b"parent", Some(parent)) => &parent.name,
            _ => name,
        }
    }

    fn is_void(self) -> bool {
        self.decl.text == "void"
    }

    pub fn is_mixed(self) -> bool {
        self.decl.types.contains(TypeSet::MIXED)
    }

    fn has_static(self) -> bool {
        self.decl.classes.iter().any(|names| is_static(names))
    }

    /// The intersections of classes that it names.
    fn alternatives(self) -> impl Iterator<Item = &'static [Bytes]> {
        self.decl.classes.iter().map(Vec::as_slice).filter(|names| !is_static(names))
    }
}

impl std::fmt::Display for Scoped {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(&crate::Type::new(self.decl, Some(self.scope)).describe(None))
    }
}

fn is_static(names: &[Bytes]) -> bool {
    matches!(names, [name] if **name == *b"static")
}

#[derive(Clone, Copy)]
enum Known {
    Linked(&'static Class),
    Declared(&'static ClassDecl),
}

impl Known {
    fn is(self, other: Self) -> bool {
        let declaration = |known| match known {
            Self::Linked(class) => class.declaration(),
            Self::Declared(decl) => decl,
        };
        match (self, other) {
            (Self::Linked(class), Self::Linked(other)) => class == other,
            _ => std::ptr::eq(declaration(self), declaration(other)),
        }
    }
}

pub(super) struct Subtyping<'a> {
    vm: &'a mut Vm,
    /// The classes that might settle the questions left unanswered.
    pub missing: Vec<&'static [u8]>,
}

impl<'a> Subtyping<'a> {
    pub fn new(vm: &'a mut Vm) -> Self {
        Self { vm, missing: Vec::new() }
    }

    pub fn is_same(&mut self, first: Scoped, second: Scoped) -> Answer {
        self.is_subtype(first, second).min(self.is_subtype(second, first))
    }

    pub fn is_subtype(&mut self, narrow: Scoped, wide: Scoped) -> Answer {
        if narrow.decl.possible().is_empty() {
            return Answer::Yes;
        }
        if narrow.is_void() || wide.is_void() {
            return (narrow.is_void() && wide.is_void()).into();
        }
        if wide.is_mixed() {
            return Answer::Yes;
        }
        if !wide.decl.types.contains(narrow.decl.types)
            || narrow.decl.callable && !wide.decl.callable
            || narrow.has_static() && !self.admits_static(wide, narrow.scope)
        {
            return Answer::No;
        }
        let answer = Answer::all(narrow.alternatives().map(|members| self.fits(narrow, members, wide)));
        if answer == Answer::Unknown {
            self.note_missing(narrow);
            self.note_missing(wide);
        }
        answer
    }

    fn admits_static(&mut self, wide: Scoped, scope: &'static Class) -> bool {
        let mut is_ancestor =
            |name| self.find(wide.resolve(name)).is_some_and(|other| self.descends(Known::Linked(scope), other, 0));
        wide.decl.types.contains(TypeSet::OBJECT)
            || wide.has_static()
            || wide.alternatives().any(|names| matches!(names, [name] if is_ancestor(name)))
    }

    /// Whether an object of all the classes in `members` is sure to pass `wide`.
    fn fits(&mut self, narrow: Scoped, members: &'static [Bytes], wide: Scoped) -> Answer {
        let members = || members.iter().map(|name| narrow.resolve(name));
        let by_name = Answer::any(wide.alternatives().map(|required| {
            Answer::all(
                required.iter().map(|name| Answer::any(members().map(|member| self.is_a(member, wide.resolve(name))))),
            )
        }));
        let is_object = wide.decl.types.contains(TypeSet::OBJECT);
        // In a final class, `static` can only be the class itself.
        let is_self = wide.has_static() && narrow.scope.modifiers.contains(Modifiers::FINAL);
        if by_name == Answer::Yes || !(is_object || is_self || wide.decl.callable) {
            return by_name;
        }
        by_name.max(Answer::any(members().map(|member| {
            self.find(member).map_or(Answer::Unknown, |class| {
                let is_closure = matches!(class, Known::Linked(class) if class.name[..] == *b"Closure");
                (is_object || wide.decl.callable && is_closure || is_self && class.is(Known::Linked(narrow.scope)))
                    .into()
            })
        })))
    }

    fn is_a(&mut self, name: &[u8], other: &[u8]) -> Answer {
        if name.eq_ignore_ascii_case(other) {
            return Answer::Yes;
        }
        match (self.find(name), self.find(other)) {
            (Some(class), Some(other)) => self.descends(class, other, 0).into(),
            _ => Answer::Unknown,
        }
    }

    fn descends(&mut self, class: Known, ancestor: Known, depth: usize) -> bool {
        match (class, ancestor) {
            (Known::Linked(class), Known::Linked(ancestor)) => class.is_a(ancestor),
            (Known::Linked(_), Known::Declared(_)) => false,
            _ if class.is(ancestor) => true,
            // Declarations that are not linked yet may name each other in a circle.
            _ if depth > self.vm.declarations_under_way() => false,
            (Known::Declared(decl), _) => (decl.parent.iter().chain(&decl.interfaces))
                .any(|name| self.find(name).is_some_and(|above| self.descends(above, ancestor, depth + 1))),
        }
    }

    fn find(&mut self, name: &[u8]) -> Option<Known> {
        self.vm.note_lookup();
        if let Some(class) = self.vm.existing_class(name) {
            return Some(Known::Linked(class));
        }
        let (decl, class) = self.vm.rely_on_unfinished_class(name)?;
        Some(class.map_or(Known::Declared(decl), Known::Linked))
    }

    fn note_missing(&mut self, ty: Scoped) {
        for name in ty.alternatives().flatten().map(|name| ty.resolve(name)) {
            if self.find(name).is_none() {
                self.missing.push(name);
            }
        }
    }
}
