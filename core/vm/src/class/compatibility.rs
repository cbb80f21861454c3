//! The rules that a class must keep towards its parent, its interfaces and its traits.
//!
//! Types are compared only as far as their classes are loaded: what cannot be decided without autoloading passes.

use jitlab_bytecode::{ClassKind, Modifiers, Param, TypeSet, Visibility};

use super::{Class, Property};
use crate::callable::keyword;
use crate::{Function, Type, Vm};

/// A message, and the line that it is about if that is not the class's own.
pub(super) type Violation = (String, Option<u32>);

const LISTED_METHODS: usize = 3;

impl Vm {
    /// The first rule that the class breaks. `interfaces` are those that it names itself.
    pub(super) fn violation(&mut self, class: &'static Class, interfaces: &[&'static Class]) -> Option<Violation> {
        if let Some(message) = wrong_relative(class, interfaces) {
            return Some((message, None));
        }
        for &ancestor in class.parent.iter().chain(interfaces) {
            let members = self.property_violation(class, ancestor).or_else(|| constant_violation(class, ancestor));
            if let Some(violation) =
                members.map(|message| (message, None)).or_else(|| self.method_violation(class, ancestor))
            {
                return Some(violation);
            }
        }
        unimplemented_methods(class).map(|message| (message, None))
    }

    fn method_violation(&mut self, class: &'static Class, ancestor: &'static Class) -> Option<Violation> {
        ancestor.methods.iter().find_map(|(key, &inherited)| {
            let method = class.methods[key];
            let is_overridden = method.address() != inherited.address() && inherited.visibility != Visibility::Private;
            let message = is_overridden.then(|| self.override_violation(class, method, inherited))??;
            Some((message, method.bytecode().filter(|_| method.scope == Some(class)).map(|code| code.line)))
        })
    }

    fn override_violation(&mut self, class: &'static Class, method: &Function, inherited: &Function) -> Option<String> {
        let (name, owner, is_abstract) = (inherited.full_name(), inherited.scope?, |method: &Function| {
            method.modifiers.contains(Modifiers::ABSTRACT)
        });
        if inherited.modifiers.contains(Modifiers::FINAL) {
            return Some(format!("Cannot override final method {name}()"));
        }
        if method.is_static() != inherited.is_static() {
            let (from, to) = if inherited.is_static() { ("static", "non static") } else { ("non static", "static") };
            return Some(format!("Cannot make {from} method {name}() {to} in class {}", method.scope?.display_name()));
        }
        if is_abstract(method) && !is_abstract(inherited) {
            return Some(format!(
                "Cannot make non abstract method {name}() abstract in class {}",
                method.scope?.display_name()
            ));
        }
        if inherited.name.eq_ignore_ascii_case(b"__construct") && !is_abstract(inherited) {
            return None;
        }
        if method.visibility > inherited.visibility {
            return Some(format!(
                "Access level to {}() must be {}",
                method.full_name(),
                required_access(inherited.visibility, owner)
            ));
        }
        // Built-in classes do not declare PHP's exact signatures.
        let is_checked = !owner.is_builtin && !method.is_builtin();
        (is_checked && !self.can_stand_for(class, method, inherited)).then(|| {
            format!("Declaration of {} must be compatible with {}", declaration(method), declaration(inherited))
        })
    }

    fn can_stand_for(&mut self, class: &'static Class, method: &Function, inherited: &Function) -> bool {
        let returns_ref = |function: &Function| function.flags.contains(jitlab_bytecode::FunctionFlags::RETURNS_REF);
        if method.required_count > inherited.required_count
            || (returns_ref(inherited) && !returns_ref(method))
            || (inherited.is_variadic() && !method.is_variadic())
        {
            return false;
        }
        let params_fit = (0..method.signature.params.len().max(inherited.signature.params.len())).all(|index| {
            match (parameter(method, index), parameter(inherited, index)) {
                (_, None) => true,
                (None, Some(_)) => false,
                (Some((own, own_type)), Some((theirs, their_type))) => {
                    own.by_ref == theirs.by_ref && self.may_be_subtype(class, their_type, own_type)
                }
            }
        });
        params_fit
            && match (&method.return_type, &inherited.return_type) {
                (_, None) => true,
                (None, Some(_)) => false,
                (Some(own), Some(theirs)) => {
                    let is_void = |ty: &Type| ty.decl.text == "void";
                    (is_void(own) == is_void(theirs) || own.decl.text == "never")
                        && self.may_be_subtype(class, Some(own), Some(theirs))
                }
            }
    }

    /// No type is `mixed`.
    fn may_be_subtype(&mut self, class: &'static Class, narrow: Option<&Type>, wide: Option<&Type>) -> bool {
        let Some(wide) = wide.filter(|wide| !wide.tags.contains(TypeSet::MIXED)) else { return true };
        let Some(narrow) = narrow else { return false };
        let fits = |intersection: &Vec<jitlab_bytecode::Bytes>| {
            let members: Option<Vec<&Class>> =
                intersection.iter().map(|name| self.loaded_class(class, narrow, name)).collect();
            let is_static = intersection.iter().any(|name| &**name == b"static");
            let is_closure = intersection.iter().any(|name| name.eq_ignore_ascii_case(b"Closure"));
            let mut implies = |name: &jitlab_bytecode::Bytes| match (&members, self.loaded_class(class, wide, name)) {
                _ if &**name == b"static" => is_static || class.modifiers.contains(Modifiers::FINAL),
                (Some(members), Some(other)) => members.iter().any(|member| member.is_a(other)),
                _ => true,
            };
            wide.tags.contains(TypeSet::OBJECT)
                || (wide.decl.callable && is_closure)
                || wide.decl.classes.iter().any(|names| names.iter().all(&mut implies))
        };
        wide.tags.contains(narrow.tags)
            && (wide.decl.callable || !narrow.decl.callable)
            && narrow.decl.classes.iter().all(fits)
    }

    fn loaded_class(&mut self, declaring: &'static Class, ty: &Type, name: &[u8]) -> Option<&'static Class> {
        let own = declaring.name.eq_ignore_ascii_case(name).then_some(declaring);
        ty.relative_class(name, Some(declaring)).or(own).or_else(|| self.find_class(name, false).ok()?)
    }

    fn property_violation(&mut self, class: &'static Class, ancestor: &'static Class) -> Option<String> {
        ancestor.properties.iter().find_map(|(name, &inherited)| {
            let own = *class
                .properties
                .get(name)
                .filter(|own| own.class == class && inherited.visibility != Visibility::Private)?;
            let (own_name, owner) = (own.full_name(), inherited.class.display_name());
            let change = |has: fn(&Property) -> bool, [without, with]: [&str; 2], noun: &str| {
                let word = |property| if has(property) { with } else { without };
                (has(own) != has(inherited)).then(|| {
                    format!(
                        "Cannot redeclare {}{noun} {} as {} {own_name}",
                        word(inherited),
                        inherited.full_name(),
                        word(own)
                    )
                })
            };
            let (own_type, their_type) = (own.ty.as_ref(), inherited.ty.as_ref());
            let is_same_type = own_type.is_some() == their_type.is_some()
                && self.may_be_subtype(class, own_type, their_type)
                && self.may_be_subtype(class, their_type, own_type);
            inherited
                .modifiers
                .contains(Modifiers::FINAL)
                .then(|| format!("Cannot override final property {}", inherited.full_name()))
                .or_else(|| change(Property::is_static, ["non static", "static"], ""))
                .or_else(|| change(Property::is_readonly, ["non-readonly", "readonly"], " property"))
                .or_else(|| {
                    (own.visibility > inherited.visibility).then(|| {
                        format!(
                            "Access level to {own_name} must be {}",
                            required_access(inherited.visibility, inherited.class)
                        )
                    })
                })
                .or_else(|| {
                    (!is_same_type).then(|| match their_type {
                        Some(ty) => format!("Type of {own_name} must be {} (as in class {owner})", ty.describe(None)),
                        None => format!(
                            "Type of {own_name} must be omitted to match the parent definition in class {owner}"
                        ),
                    })
                })
        })
    }
}

fn parameter(function: &Function, index: usize) -> Option<(&Param, Option<&Type>)> {
    let index = if function.is_variadic() { index.min(function.param_count as usize) } else { index };
    Some((function.signature.params.get(index)?, function.param_types[index].as_ref()))
}

fn required_access(visibility: Visibility, owner: &Class) -> String {
    let or_weaker = if visibility == Visibility::Public { "" } else { " or weaker" };
    format!("{} (as in class {}){or_weaker}", keyword(visibility), owner.display_name())
}

fn declaration(method: &Function) -> String {
    let params = method.signature.params.iter().zip(&method.param_types).map(|(param, ty)| {
        let ty = ty.as_ref().map_or_else(String::new, |ty| ty.describe(None) + " ");
        let (by_ref, dots) = (if param.by_ref { "&" } else { "" }, if param.variadic { "..." } else { "" });
        let default = if param.optional && !param.variadic { " = <default>" } else { "" };
        format!("{ty}{by_ref}{dots}${}{default}", String::from_utf8_lossy(&param.name))
    });
    let by_ref = if method.flags.contains(jitlab_bytecode::FunctionFlags::RETURNS_REF) { "& " } else { "" };
    let returns = method.return_type.as_ref().map_or_else(String::new, |ty| format!(": {}", ty.describe(None)));
    format!("{by_ref}{}({}){returns}", method.full_name(), params.collect::<Vec<_>>().join(", "))
}

fn constant_violation(class: &'static Class, ancestor: &Class) -> Option<String> {
    ancestor.constants.iter().find_map(|(name, inherited)| {
        let own = class
            .constants
            .get(name)
            .filter(|own| own.class == class && inherited.visibility != Visibility::Private)?;
        let own_name = format!("{}::{name}", class.display_name());
        if own.visibility > inherited.visibility {
            return Some(format!(
                "Access level to {own_name} must be {}",
                required_access(inherited.visibility, inherited.class)
            ));
        }
        inherited
            .modifiers
            .contains(Modifiers::FINAL)
            .then(|| format!("{own_name} cannot override final constant {}::{name}", inherited.class.name))
    })
}

/// A parent, an interface or a trait of the wrong kind.
fn wrong_relative(class: &Class, interfaces: &[&Class]) -> Option<String> {
    let name = class.display_name();
    if let Some(parent) = class.parent {
        let kind = match parent.kind {
            ClassKind::Class => parent.modifiers.contains(Modifiers::FINAL).then_some("final class"),
            _ => Some(parent.kind_keyword()),
        };
        if let Some(kind) = kind {
            return Some(format!("Class {name} cannot extend {kind} {}", parent.name));
        }
        match [class, parent].map(|each| each.modifiers.contains(Modifiers::READONLY)) {
            [true, false] => {
                return Some(format!("Readonly class {name} cannot extend non-readonly class {}", parent.name));
            }
            [false, true] => {
                return Some(format!("Non-readonly class {name} cannot extend readonly class {}", parent.name));
            }
            _ => {}
        }
    }
    if let Some(other) = interfaces.iter().find(|interface| interface.kind != ClassKind::Interface) {
        return Some(format!("{name} cannot implement {} - it is not an interface", other.name));
    }
    if let Some(other) = class.traits.iter().find(|used| used.kind != ClassKind::Trait) {
        return Some(format!("{name} cannot use {} - it is not a trait", other.name));
    }
    let is = |other: &str| class.is_named(other.as_bytes());
    match class.kind {
        ClassKind::Interface => None,
        _ if class.is_throwable && !is("Exception") && !is("Error") => {
            Some(format!("Class {name} cannot implement interface Throwable, extend Exception or Error instead"))
        }
        _ if is("Iterator") && is("IteratorAggregate") => {
            Some(format!("Class {name} cannot implement both Iterator and IteratorAggregate at the same time"))
        }
        ClassKind::Class if is("UnitEnum") => Some(format!(
            "Non-enum class {name} cannot implement interface {}",
            if is("BackedEnum") { "BackedEnum" } else { "UnitEnum" }
        )),
        _ => None,
    }
}

fn unimplemented_methods(class: &Class) -> Option<String> {
    if matches!(class.kind, ClassKind::Interface | ClassKind::Trait) || class.modifiers.contains(Modifiers::ABSTRACT) {
        return None;
    }
    let missing: Vec<_> = class
        .methods
        .values()
        .filter(|method| method.modifiers.contains(Modifiers::ABSTRACT))
        .map(|method| method.full_name())
        .collect();
    let (name, count) = (class.display_name(), missing.len());
    let (plural, more) = (if count == 1 { "" } else { "s" }, if count > LISTED_METHODS { ", ..." } else { "" });
    let list = missing[..count.min(LISTED_METHODS)].join(", ");
    (count > 0).then(|| {
        format!("Class {name} contains {count} abstract method{plural} and must therefore be declared abstract or implement the remaining method{plural} ({list}{more})")
    })
}
