//! The rules that a class must keep as a whole: what it may extend, and what it may not leave out.

use jitlab_bytecode::{ClassDecl, ClassKind, Hook, Modifiers, Visibility};

use super::compatibility::{Check, Verdict, Violation};
use crate::Function;
use crate::class::{Class, Property, shown_name};

const LISTED_METHODS: usize = 3;

const NOT_IN_ENUMS: [&str; 14] = [
    "__construct",
    "__destruct",
    "__clone",
    "__get",
    "__set",
    "__unset",
    "__isset",
    "__toString",
    "__debugInfo",
    "__serialize",
    "__unserialize",
    "__sleep",
    "__wakeup",
    "__set_state",
];

pub(super) fn unsuitable_parent(decl: &ClassDecl, parent: &Class) -> Option<String> {
    let (name, other) = (shown_name(&decl.name), parent.display_name());
    if parent.kind != ClassKind::Class {
        return Some(format!("Class {name} cannot extend {} {other}", parent.keyword()));
    }
    if parent.modifiers.contains(Modifiers::FINAL) {
        return Some(format!("Class {name} cannot extend final class {other}"));
    }
    match [decl.modifiers, parent.modifiers].map(|modifiers| modifiers.contains(Modifiers::READONLY)) {
        [true, false] => Some(format!("Readonly class {name} cannot extend non-readonly class {other}")),
        [false, true] => Some(format!("Non-readonly class {name} cannot extend readonly class {other}")),
        _ => None,
    }
}

impl Class {
    /// The checks that do not come from one member meeting another.
    pub(super) fn own_checks(&'static self) -> impl Iterator<Item = Check> {
        let hooked = self.properties.values().filter(move |property| property.class == self && property.has_hooks());
        let can_have_objects = matches!(self.kind, ClassKind::Class | ClassKind::Enum);
        let interfaces = self.interfaces.iter().filter(move |interface| can_have_objects && interface.is_builtin);
        (hooked.map(|property| Check::Hooks(property)))
            .chain(interfaces.map(|interface| Check::Interface(interface)))
            .chain(can_have_objects.then_some(Check::Completeness))
            .chain((self.kind == ClassKind::Enum).then_some(Check::Enum))
    }

    fn has_method(&self, lowercase_name: &str) -> bool {
        self.methods.contains_key(lowercase_name.as_bytes())
    }

    pub(super) fn check_interface(&self, interface: &Class) -> Verdict {
        let (kind, name, other) = (self.kind_title(), self.display_name(), &interface.name);
        let (is_abstract, is_enum) = (self.modifiers.contains(Modifiers::ABSTRACT), self.kind == ClassKind::Enum);
        let is = |ancestor: &str| self.is_named(ancestor.as_bytes());
        let has_successors = || self.has_method("__serialize") && self.has_method("__unserialize");
        Verdict::broken(match &other[..] {
            b"Traversable" if !is_abstract && !is("Iterator") && !is("IteratorAggregate") => {
                let message = format!(
                    "{kind} {name} must implement interface Traversable as part of either Iterator or IteratorAggregate"
                );
                return Verdict::Broken(Violation { message, place: Some(("Unknown".into(), 0)) });
            }
            b"Serializable" if !is_abstract && !has_successors() => {
                let violation = Violation::new(format!(
                    "{name} implements the Serializable interface, which is deprecated. Implement __serialize() and \
                     __unserialize() instead (or in addition, if support for old PHP versions is necessary)"
                ));
                return Verdict::Deprecated(violation);
            }
            b"Iterator" if is("IteratorAggregate") => {
                format!("Class {name} cannot implement both Iterator and IteratorAggregate at the same time")
            }
            b"Throwable" if !is("Exception") && !is("Error") => {
                let advice = if is_enum { "" } else { ", extend Exception or Error instead" };
                format!("{kind} {name} cannot implement interface Throwable{advice}")
            }
            b"UnitEnum" | b"BackedEnum" if !is_enum => {
                format!("Non-enum class {name} cannot implement interface {other}")
            }
            b"BackedEnum" if self.declaration().backing_type.is_none() => {
                format!("Non-backed enum {name} cannot implement interface BackedEnum")
            }
            b"DateTimeInterface" if !is("DateTime") && !is("DateTimeImmutable") => {
                "DateTimeInterface can't be implemented by user classes".to_owned()
            }
            _ => return Verdict::Holds,
        })
    }

    pub(super) fn unimplemented_methods(&self) -> Option<String> {
        let is_abstract = self.modifiers.contains(Modifiers::ABSTRACT);
        // No subclass can supply a private method.
        let methods = self.methods.values().filter(|method| !is_abstract || method.visibility == Visibility::Private);
        let hooks = self.properties.values().filter(|_| !is_abstract).flat_map(|it| it.hooks.iter().flatten());
        let missing: Vec<_> = methods.chain(hooks).filter(|method| method.is_abstract()).collect();
        if missing.is_empty() {
            return None;
        }
        let (kind, name, count) = (self.kind_title(), self.display_name(), missing.len());
        let (plural, more) = (if count == 1 { "" } else { "s" }, if count > LISTED_METHODS { ", ..." } else { "" });
        let list = missing.iter().take(LISTED_METHODS).map(|method| method.full_name()).collect::<Vec<_>>().join(", ");
        Some(if is_abstract || self.kind == ClassKind::Enum || self.modifiers.contains(Modifiers::ANONYMOUS) {
            format!("{kind} {name} must implement {count} abstract method{plural} ({list}{more})")
        } else {
            format!(
                "Class {name} contains {count} abstract method{plural} and must therefore be declared abstract or \
                 implement the remaining method{plural} ({list}{more})"
            )
        })
    }

    pub(super) fn forbidden_in_enum(&self) -> Option<String> {
        let name = &self.name;
        let has_properties = self.traits.iter().any(|used| !used.properties.is_empty());
        if has_properties || !self.declaration().properties.is_empty() {
            return Some(format!("Enum {name} cannot include properties"));
        }
        if let Some(method) = NOT_IN_ENUMS.iter().find(|method| self.has_method(&method.to_ascii_lowercase())) {
            return Some(format!("Enum {name} cannot include magic method {method}"));
        }
        self.is_named(b"Serializable").then(|| format!("Enum {name} cannot implement the Serializable interface"))
    }

    /// The first member that says `#[Override]` and replaces nothing. A trait's are judged in the classes that use it.
    pub(super) fn false_override(&'static self) -> Option<Violation> {
        if self.kind == ClassKind::Trait {
            return None;
        }
        let claims = |method: &Function| method.scope == Some(self) && method.has_attribute("Override");
        let unmatched = |method: &Function| {
            let name = method.full_name();
            let message = format!("{name}() has #[\\Override] attribute, but no matching parent method exists");
            Some(Violation::about(method, message))
        };
        if let Some((_, method)) = self.methods.iter().find(|(key, it)| claims(it) && !self.overrides_method(key, it)) {
            return unmatched(method);
        }
        for property in self.properties.values().filter(|property| property.class == self) {
            let is_marked = property.origin.is_some_and(|(_, decl)| decl.annotations.attribute("Override").is_some());
            if is_marked && self.overridden(property).next().is_none() {
                let name = property.full_name();
                let message = format!("{name} has #[\\Override] attribute, but no matching parent property exists");
                return Some(Violation::new(message));
            }
            for hook in [Hook::Get, Hook::Set] {
                if let Some(function) = property.hooks[hook as usize].filter(|function| claims(function))
                    && !self.overridden(property).any(|inherited| inherited.supports(hook))
                {
                    return unmatched(function);
                }
            }
        }
        None
    }

    fn ancestors(&self) -> impl Iterator<Item = &'static Class> {
        self.parent.into_iter().chain(self.interfaces.iter().copied())
    }

    fn overrides_method(&self, key: &[u8], own: &Function) -> bool {
        let is_replaced = |ancestor: &Class| match ancestor.methods.get(key) {
            Some(method) if key == b"__construct" => method.is_abstract() || ancestor.constructor_contract.is_some(),
            Some(method) => method.visibility != Visibility::Private,
            None => false,
        };
        let is_required = |used: &&Class| used.methods.get(key).is_some_and(|method| method.is_abstract());
        self.ancestors().any(is_replaced) || !own.is_abstract() && self.traits.iter().any(is_required)
    }

    fn overridden(&self, own: &Property) -> impl Iterator<Item = &'static Property> {
        let namesakes = self.ancestors().filter_map(|ancestor| ancestor.properties.get(&own.name).copied());
        namesakes.filter(|inherited| inherited.visibility != Visibility::Private)
    }
}
