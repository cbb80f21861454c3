//! Copies the members of traits into the class that uses them.

use jitlab_bytecode::{ClassDecl, ClassKind, Initializer, Modifiers, TraitRule, TypeDecl, Visibility};
use jitlab_runtime::{Interned, Str, Value};
use rustc_hash::FxHashMap;

use super::compatibility::{Check, Verdict};
use super::signature::Method;
use super::variance::{Answer, Scoped, Subtyping};
use super::{Linker, PropertyDraft, Refusal};
use crate::class::{Class, Constant, Property, shown_name};
use crate::engine::units::Unit;
use crate::errors::throwable::location_of;
use crate::load::lowercase;
use crate::{Diagnostic, Function, Level, Result, Thrown, Vm};

/// The methods that a class takes from its traits, once `as` and `insteadof` have had their say.
pub(super) struct Composition(Vec<Import>);

struct Import {
    method: &'static Function,
    name: Interned,
    visibility: Visibility,
}

/// An `as` rule.
struct Alias<'a> {
    method: &'static Function,
    name: Option<&'a [u8]>,
    visibility: Option<Visibility>,
}

/// Finds what the rules of one class name.
struct Rules<'a> {
    vm: &'a mut Vm,
    decl: &'a ClassDecl,
    traits: &'a [&'static Class],
}

fn method_of(used: &Class, name: &[u8]) -> Option<&'static Function> {
    used.methods.get(&lowercase(name)[..]).copied()
}

impl Composition {
    pub fn new(vm: &mut Vm, decl: &ClassDecl, traits: &[&'static Class]) -> std::result::Result<Self, Refusal> {
        let mut rules = Rules { vm, decl, traits };
        let (excluded, aliases) = (rules.excluded_methods()?, rules.aliases()?);
        let mut imports = Vec::new();
        for &method in traits.iter().flat_map(|used| used.methods.values()) {
            let mut own_visibility = method.visibility;
            for alias in aliases.iter().filter(|alias| alias.method.address() == method.address()) {
                let visibility = alias.visibility.unwrap_or(method.visibility);
                match alias.name {
                    Some(name) => imports.push(Import { method, name: rules.vm.engine.intern(name), visibility }),
                    None => own_visibility = visibility,
                }
            }
            if !excluded.contains(&method.address()) {
                imports.push(Import { method, name: method.name, visibility: own_visibility });
            }
        }
        Ok(Self(imports))
    }
}

impl<'a> Rules<'a> {
    fn used_trait(&mut self, name: &[u8]) -> std::result::Result<&'static Class, Refusal> {
        let Some(class) = self.vm.existing_class(name) else {
            return Err(format!("Could not find trait {}", shown_name(name)));
        };
        if class.kind != ClassKind::Trait {
            let name = &class.name;
            return Err(format!(
                "Class {name} is not a trait, Only traits may be used in 'as' and 'insteadof' statements"
            ));
        }
        if !self.traits.contains(&class) {
            return Err(format!("Required Trait {} wasn't added to {}", class.name, shown_name(&self.decl.name)));
        }
        Ok(class)
    }

    /// The addresses of the methods that `insteadof` leaves out.
    fn excluded_methods(&mut self) -> std::result::Result<Vec<usize>, Refusal> {
        let mut addresses = Vec::new();
        for rule in &self.decl.trait_rules {
            let TraitRule::InsteadOf { from, method, excluded } = rule else { continue };
            let winner = self.used_trait(from)?;
            if method_of(winner, method).is_none() {
                let name = format!("{}::{}", winner.name, shown_name(method));
                return Err(format!("A precedence rule was defined for {name} but this method does not exist"));
            }
            for name in excluded {
                let loser = self.used_trait(name)?;
                if loser == winner {
                    return Err(format!(
                        "Inconsistent insteadof definition. The method {} is to be used from {name}, but {name} is \
                         also on the exclude list",
                        shown_name(method),
                        name = winner.name
                    ));
                }
                let Some(lost) = method_of(loser, method) else { continue };
                if addresses.contains(&lost.address()) {
                    return Err(format!(
                        "Failed to evaluate a trait precedence ({}). Method of trait {} was defined to be excluded \
                         multiple times",
                        shown_name(method),
                        loser.name
                    ));
                }
                addresses.push(lost.address());
            }
        }
        Ok(addresses)
    }

    fn aliases(&mut self) -> std::result::Result<Vec<Alias<'a>>, Refusal> {
        let mut aliases = Vec::new();
        for rule in &self.decl.trait_rules {
            let TraitRule::Alias { from, method: name, alias, visibility, .. } = rule else { continue };
            let method = match from {
                Some(from) => {
                    let used = self.used_trait(from)?;
                    method_of(used, name).ok_or_else(|| {
                        format!(
                            "An alias was defined for {}::{} but this method does not exist",
                            used.name,
                            shown_name(name)
                        )
                    })?
                }
                None => self.only_method(name, alias.as_deref())?,
            };
            aliases.push(Alias { method, name: alias.as_deref(), visibility: *visibility });
        }
        Ok(aliases)
    }

    /// The method that an `as` means when it names no trait.
    fn only_method(&self, name: &[u8], alias: Option<&[u8]>) -> std::result::Result<&'static Function, Refusal> {
        let mut owners = self.traits.iter().filter_map(|used| Some((&used.name, method_of(used, name)?)));
        let name = shown_name(name);
        match (owners.next(), owners.next(), alias.map(shown_name)) {
            (Some((_, method)), None, _) => Ok(method),
            (Some((first, _)), Some((second, _)), _) => Err(format!(
                "An alias was defined for method {name}(), which exists in both {first} and {second}. Use \
                 {first}::{name} or {second}::{name} to resolve the ambiguity"
            )),
            (None, _, Some(alias)) => {
                Err(format!("An alias ({alias}) was defined for method {name}(), but this method does not exist"))
            }
            (None, _, None) => Err(format!(
                "The modifiers of the trait method {name}() are changed, but this method does not exist. Error"
            )),
        }
    }
}

impl Import {
    /// Whether both are one method, which may have come by way of two traits.
    fn is_same(&self, other: &Self) -> bool {
        let code = |import: &Self| import.method.bytecode().map(std::ptr::from_ref);
        code(self) == code(other) && self.visibility == other.visibility
    }
}

impl Linker<'_> {
    /// Everything but abstract methods, which an inherited method may yet satisfy.
    pub(super) fn add_trait_members(&mut self, composition: &Composition) -> std::result::Result<(), Refusal> {
        let mut imported = FxHashMap::<Interned, &Import>::default();
        for import in composition.0.iter().filter(|import| !import.method.is_abstract()) {
            let key = self.method_key(import.name);
            match imported.get(&key) {
                Some(earlier) if !earlier.is_same(import) => {
                    let (late, class) = (import.method.full_name(), self.class.display_name());
                    let (name, rival) = (&import.name, earlier.method.scope.map(Class::display_name));
                    return Err(format!(
                        "Trait method {late} has not been applied as {class}::{name}, because of collision with {}::{}",
                        rival.unwrap_or_default(),
                        earlier.name
                    ));
                }
                None if !self.class.methods.contains_key(&key) => {
                    self.import(key, import);
                    imported.insert(key, import);
                }
                _ => {}
            }
        }
        let traits = self.class.traits.clone();
        for constant in traits.iter().flat_map(|used| used.constants.values()) {
            self.import_constant(constant);
        }
        traits.iter().flat_map(|used| used.properties.values()).try_for_each(|property| self.import_property(property))
    }

    pub(super) fn require_trait_methods(&mut self, composition: &Composition) {
        // Messages name these by their traits.
        let mut imported = FxHashMap::<Interned, &'static Function>::default();
        for import in composition.0.iter().filter(|import| import.method.is_abstract()) {
            let key = self.method_key(import.name);
            let in_class = |function| Method { function, scope: self.this };
            let own = imported.get(&key).map(|&earlier| in_class(earlier));
            match own.or_else(|| self.class.methods.get(&key).map(|&own| Method::of(own))) {
                Some(own) => self.checks.push(Check::TraitMethod { own, required: in_class(import.method) }),
                None => {
                    self.import(key, import);
                    imported.insert(key, import.method);
                }
            }
        }
    }

    fn import(&mut self, key: Interned, import: &Import) {
        let method = self.new_method(import.name, import.method.body, import.visibility, import.method.modifiers);
        self.class.methods.insert(key, method);
    }

    fn import_constant(&mut self, constant: &'static Constant) {
        match self.class.constants.get(&constant.name) {
            Some(&own) => self.checks.push(Check::TraitConstant { own, other: constant }),
            None => self.add_constant(constant.origin.0, constant.origin.1),
        }
    }

    fn import_property(&mut self, property: &'static Property) -> std::result::Result<(), Refusal> {
        if let Some(&own) = self.class.properties.get(&property.name) {
            self.checks.push(Check::TraitProperty { own, other: property });
        } else if self.class.modifiers.contains(Modifiers::READONLY) && !property.is_readonly() {
            let (class, property) = (self.class.display_name(), property.full_name());
            return Err(format!("Readonly class {class} cannot use trait with a non-readonly property {property}"));
        } else if let Some((unit, decl)) = property.origin {
            self.add_property(PropertyDraft::of(property.name, unit, decl));
        }
        Ok(())
    }
}

/// What two definitions of a constant or a property must agree on.
struct Definition {
    visibility: Visibility,
    modifiers: Modifiers,
    ty: Option<&'static TypeDecl>,
    value: Option<(&'static Unit, &'static Initializer)>,
}

impl Definition {
    fn of_constant(constant: &Constant) -> Self {
        let (visibility, (unit, decl)) = (constant.visibility, constant.origin);
        let modifiers = constant.modifiers & Modifiers::FINAL;
        Self { visibility, modifiers, ty: decl.ty.as_ref(), value: Some((unit, &decl.value)) }
    }

    fn of_property(property: &Property) -> Self {
        Self {
            visibility: property.visibility,
            modifiers: property.modifiers & (Modifiers::STATIC | Modifiers::READONLY),
            ty: property.ty.as_ref().map(|ty| ty.decl),
            value: property.default_initializer(),
        }
    }
}

const DIFFERS: &str = "However, the definition differs and is considered incompatible";

impl Vm {
    pub(super) fn check_trait_constant(&mut self, own: &Constant, other: &Constant) -> Result<Verdict> {
        if own.is_case() {
            let (used, constant, case) = (&other.class.name, other.full_name(), own.full_name());
            let message = format!("Cannot use trait {used}, because {constant} conflicts with enum case {case}");
            return Ok(Verdict::broken(message));
        }
        if self.agree(own.class, [own, other].map(Definition::of_constant))? {
            return Ok(Verdict::Holds);
        }
        let has_it = |used: &Class| used.constants.contains_key(&own.name);
        Ok(clash(own.class, other.class, has_it, &format!("constant ({})", own.name), DIFFERS))
    }

    pub(super) fn check_trait_property(&mut self, own: &Property, other: &Property) -> Result<Verdict> {
        let is_hooked =
            |property: &Property| property.origin.is_some_and(|(_, it)| it.hooks.iter().any(Option::is_some));
        let (kind, reason) = if is_hooked(own) || is_hooked(other) {
            ("hooked property", "Conflict resolution between hooked properties is currently not supported")
        } else if self.agree(own.class, [own, other].map(Definition::of_property))? {
            return Ok(Verdict::Holds);
        } else {
            ("property", DIFFERS)
        };
        let has_it = |used: &Class| used.properties.contains_key(&own.name);
        Ok(clash(own.class, other.class, has_it, &format!("{kind} (${})", own.name), reason))
    }

    fn agree(&mut self, class: &'static Class, [first, second]: [Definition; 2]) -> Result<bool> {
        let types_agree = match [first.ty, second.ty].map(|ty| ty.map(|decl| Scoped { decl, scope: class })) {
            [Some(first), Some(second)] => Subtyping::new(self).is_same(first, second) == Answer::Yes,
            [first, second] => first.is_none() && second.is_none(),
        };
        if !types_agree || (first.visibility, first.modifiers) != (second.visibility, second.modifiers) {
            return Ok(false);
        }
        let mut value_of = |definition: Definition| match definition.value {
            Some((unit, value)) => self.evaluate(unit, value, Some(class)).map(Some),
            None => Ok(definition.ty.is_none().then_some(Value::NULL)),
        };
        match value_of(first).and_then(|first| Ok((first, value_of(second)?))) {
            Ok((Some(first), Some(second))) => Ok(first.is_identical(&second)),
            Ok((first, second)) => Ok(first.is_none() && second.is_none()),
            Err(thrown) => self.warn_of_uncaught(thrown).map(|()| false),
        }
    }

    /// A value that cannot be computed agrees with none. The exception is shown before the fatal error that follows.
    fn warn_of_uncaught(&mut self, thrown: Thrown) -> Result<()> {
        let exception = self.catch(thrown)?;
        let (file, line) = location_of(&exception);
        let message = Str::concat(&[b"Uncaught ", &self.to_str(&exception.into())?, b"\n  thrown"]);
        self.display(Diagnostic { level: Level::Warning, message, file, line });
        Ok(())
    }
}

/// Blames the first trait before `latecomer` that has the member, or else the class.
fn clash(class: &Class, latecomer: &Class, has_it: impl Fn(&Class) -> bool, member: &str, reason: &str) -> Verdict {
    let mut earlier = class.traits.iter().copied().take_while(|&used| used != latecomer);
    let first = earlier.find(|used| has_it(used)).unwrap_or(class).display_name();
    let (second, class) = (&latecomer.name, class.display_name());
    Verdict::broken(format!(
        "{first} and {second} define the same {member} in the composition of {class}. {reason}. Class was composed"
    ))
}
