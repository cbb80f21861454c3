//! The rules that a member must keep towards the one that it replaces.

use jitlab_bytecode::{Hook, Modifiers, Visibility, stand_ins};
use jitlab_runtime::Str;

use super::signature::Method;
use super::variance::{Answer, Scoped, Subtyping};
use crate::call::callable::keyword;
use crate::class::{Class, Constant, Property};
use crate::{Function, Result, Vm};

/// Something that must hold of a class before it may be used.
#[derive(Clone, Copy)]
pub(super) enum Check {
    /// The signature to fit is that of `contract`. Most constructors have none.
    Method {
        own: &'static Function,
        inherited: &'static Function,
        contract: Option<Method>,
    },
    Property {
        own: &'static Property,
        inherited: &'static Property,
    },
    Constant {
        own: &'static Constant,
        inherited: &'static Constant,
    },
    /// A trait's abstract method, which a method of any visibility satisfies.
    TraitMethod {
        own: Method,
        required: Method,
    },
    TraitProperty {
        own: &'static Property,
        other: &'static Property,
    },
    TraitConstant {
        own: &'static Constant,
        other: &'static Constant,
    },
    /// A property's own hooks.
    Hooks(&'static Property),
    /// What a built-in interface asks of its classes, beyond methods.
    Interface(&'static Class),
    /// Nothing is left abstract.
    Completeness,
    Enum,
}

pub(super) struct Violation {
    pub message: String,
    /// The file and line, unless they are the class's own.
    pub place: Option<(Str, u32)>,
}

impl Violation {
    pub fn new(message: String) -> Self {
        Self { message, place: None }
    }

    pub fn about(method: &Function, message: String) -> Self {
        Self { message, place: method.file().cloned().zip(method.bytecode().map(|code| code.line)) }
    }
}

pub(super) enum Verdict {
    Holds,
    Deprecated(Violation),
    Broken(Violation),
    /// It depends on classes that are not loaded. If they cannot be, the rule counts as broken.
    Undecided {
        missing: Vec<&'static [u8]>,
        otherwise: Violation,
    },
}

impl Verdict {
    pub fn broken(message: String) -> Self {
        Self::Broken(Violation::new(message))
    }

    /// Goes on to another rule, unless this one is broken. The first that is undecided waits for the classes of both.
    fn and(self, next: impl FnOnce() -> Self) -> Self {
        match self {
            Self::Holds => next(),
            Self::Undecided { mut missing, otherwise } => match next() {
                Self::Undecided { missing: more, .. } => {
                    missing.extend(more);
                    Self::Undecided { missing, otherwise }
                }
                broken @ Self::Broken(_) => broken,
                _ => Self::Undecided { missing, otherwise },
            },
            settled => settled,
        }
    }
}

impl From<Option<String>> for Verdict {
    fn from(complaint: Option<String>) -> Self {
        complaint.map_or(Self::Holds, Self::broken)
    }
}

impl Property {
    fn scoped_type(&self) -> Option<Scoped> {
        self.ty.as_ref().map(|ty| Scoped { decl: ty.decl, scope: self.class })
    }

    fn is_asymmetric(&self) -> bool {
        self.set_visibility != self.visibility
    }

    /// Whether it is virtual, and lacks this hook.
    fn lacks(&self, hook: Hook) -> bool {
        self.is_virtual() && self.hooks[hook as usize].is_none()
    }
}

impl Constant {
    fn scoped_type(&self) -> Option<Scoped> {
        self.origin.1.ty.as_ref().map(|decl| Scoped { decl, scope: self.class })
    }
}

impl Vm {
    /// Only the comparison of two traits' values runs PHP, which may end the request.
    pub(super) fn judge(&mut self, class: &'static Class, check: Check) -> Result<Verdict> {
        // These compare values, which each request may compute differently.
        if matches!(check, Check::TraitProperty { .. } | Check::TraitConstant { .. }) {
            self.note_lookup();
        }
        Ok(match check {
            Check::Method { own, inherited, contract } => self.check_method(own, inherited, contract),
            Check::Property { own, inherited } => self.check_property(own, inherited),
            Check::Constant { own, inherited } => self.check_constant(class, own, inherited),
            Check::TraitMethod { own, required } => match changed_staticness(own.function, required.function) {
                Some(message) => Verdict::Broken(Violation::about(own.function, message)),
                None => self.check_signature(own, required),
            },
            Check::TraitProperty { own, other } => self.check_trait_property(own, other)?,
            Check::TraitConstant { own, other } => self.check_trait_constant(own, other)?,
            Check::Hooks(property) => self.check_hooks(property),
            Check::Interface(interface) => class.check_interface(interface),
            Check::Completeness => class.unimplemented_methods().into(),
            Check::Enum => class.forbidden_in_enum().into(),
        })
    }

    /// The verdict of a rule about types, whose message is the same whether they differ or cannot be loaded.
    fn check_types(
        &mut self,
        question: impl FnOnce(&mut Subtyping) -> Answer,
        complaint: impl FnOnce() -> String,
    ) -> Verdict {
        let mut types = Subtyping::new(self);
        match question(&mut types) {
            Answer::Yes => Verdict::Holds,
            Answer::No => Verdict::broken(complaint()),
            Answer::Unknown => Verdict::Undecided { missing: types.missing, otherwise: Violation::new(complaint()) },
        }
    }

    fn check_method(&mut self, own: &'static Function, inherited: &Function, contract: Option<Method>) -> Verdict {
        let broken = |message| Verdict::Broken(Violation::about(own, message));
        if inherited.modifiers.contains(Modifiers::FINAL) {
            return broken(format!("Cannot override final method {}::{}()", owner_name(inherited), own.name));
        }
        if let Some(message) = changed_staticness(own, inherited) {
            return broken(message);
        }
        if own.is_abstract() && !inherited.is_abstract() {
            return broken(cannot_make(inherited, "non abstract", "abstract", own));
        }
        let Some(contract) = contract else { return Verdict::Holds };
        if own.visibility > contract.function.visibility {
            let name = format!("{}()", own.full_name());
            return broken(access_level(&name, "class", contract.function.visibility, contract.scope));
        }
        self.check_signature(Method::of(own), contract)
    }

    fn check_property(&mut self, own: &'static Property, inherited: &'static Property) -> Verdict {
        let mut verdict = Verdict::from(changed_modifiers(own, inherited));
        for (mine, theirs) in own.hooks.into_iter().zip(inherited.hooks) {
            if let Some((mine, theirs)) = mine.zip(theirs).filter(|(mine, theirs)| mine.address() != theirs.address()) {
                verdict = verdict.and(|| self.check_hook(mine, theirs));
            }
        }
        verdict.and(|| self.check_property_type(own, inherited)).and(|| self.check_plain_setter(own, inherited))
    }

    fn check_hook(&mut self, own: &'static Function, inherited: &'static Function) -> Verdict {
        if inherited.modifiers.contains(Modifiers::FINAL) {
            return Verdict::broken(format!("Cannot override final property hook {}()", inherited.full_name()));
        }
        self.check_method(own, inherited, Some(Method::of(inherited)))
    }

    /// A type may narrow if the parent's can only be read, and widen if it can only be written.
    fn check_property_type(&mut self, own: &Property, inherited: &Property) -> Verdict {
        let owner = || inherited.class.display_name();
        let Some(theirs) = inherited.scoped_type() else {
            return Verdict::from(own.ty.as_ref().map(|_| {
                format!(
                    "Type of {} must be omitted to match the parent definition in class {}",
                    own.full_name(),
                    owner()
                )
            }));
        };
        let relation = match (inherited.lacks(Hook::Set), inherited.lacks(Hook::Get)) {
            (true, _) => "subtype of ",
            (_, true) => "supertype of ",
            _ => "",
        };
        self.check_types(
            |types| match own.scoped_type() {
                None => Answer::No,
                Some(mine) if inherited.lacks(Hook::Set) => types.is_subtype(mine, theirs),
                Some(mine) if inherited.lacks(Hook::Get) => types.is_subtype(theirs, mine),
                Some(mine) => types.is_same(mine, theirs),
            },
            || format!("Type of {} must be {relation}{theirs} (as in class {})", own.full_name(), owner()),
        )
    }

    /// A property without a `set` hook must itself take all that an abstract one promises to.
    fn check_plain_setter(&mut self, own: &Property, inherited: &Property) -> Verdict {
        let setter = inherited.hooks[Hook::Set as usize].filter(|_| own.hooks[Hook::Set as usize].is_none());
        let Some((promised, mine)) = setter.and_then(|setter| Method::of(setter).param_type(0)).zip(own.scoped_type())
        else {
            return Verdict::Holds;
        };
        self.check_types(
            |types| types.is_subtype(promised, mine),
            || {
                let (kind, owner) = (promised.scope.keyword(), promised.scope.display_name());
                format!("Set type of {} must be supertype of {promised} (as in {kind} {owner})", own.full_name())
            },
        )
    }

    /// The rules for hooks that depend on whether an ancestor stores the property, or on other classes.
    fn check_hooks(&mut self, property: &'static Property) -> Verdict {
        let (name, [get, set]) = (property.full_name(), property.hooks);
        if property.is_virtual() && property.origin.is_some_and(|(_, decl)| decl.default.is_some()) {
            return Verdict::broken(format!("Cannot specify default value for virtual hooked property {name}"));
        }
        if !property.is_virtual() && set.is_some() && get.is_some_and(|get| Method::of(get).returns_ref()) {
            let (class, name) = (property.class.display_name(), &property.name);
            return Verdict::broken(format!(
                "Get hook of backed property {class}::{name} with set hook may not return by reference"
            ));
        }
        if property.is_asymmetric() && (property.lacks(Hook::Get) || property.lacks(Hook::Set)) {
            let only = if get.is_some() { "Read" } else { "Write" };
            return Verdict::broken(format!(
                "{only}-only virtual property {name} must not specify asymmetric visibility"
            ));
        }
        let Some(set) = set.filter(|set| set.scope == Some(property.class)) else { return Verdict::Holds };
        self.check_types(
            |types| match (property.scoped_type(), Method::of(set).param_type(0)) {
                (Some(stored), Some(taken)) => types.is_subtype(stored, taken),
                (stored, taken) => (stored.is_none() && taken.is_none()).into(),
            },
            || {
                let param = stand_ins::encode(&set.signature.params[0].name);
                format!("Type of parameter ${param} of hook {name}::set must be compatible with property type")
            },
        )
    }

    fn check_constant(&mut self, class: &'static Class, own: &Constant, inherited: &Constant) -> Verdict {
        let (mine, theirs) = (own.full_name(), inherited.full_name());
        if own.class == class && own.visibility > inherited.visibility {
            let kind = inherited.class.keyword();
            return Verdict::broken(access_level(&mine, kind, inherited.visibility, inherited.class));
        }
        if inherited.modifiers.contains(Modifiers::FINAL) {
            return Verdict::broken(format!("{mine} cannot override final constant {theirs}"));
        }
        if own.class != class {
            let (kind, class) = (class.kind_title(), class.display_name());
            return Verdict::broken(format!("{kind} {class} inherits both {mine} and {theirs}, which is ambiguous"));
        }
        let Some(wide) = inherited.scoped_type() else { return Verdict::Holds };
        self.check_types(
            |types| own.scoped_type().map_or(Answer::No, |narrow| types.is_subtype(narrow, wide)),
            || format!("Type of {mine} must be compatible with {theirs} of type {wide}"),
        )
    }
}

fn access_level(member: &str, kind: &str, required: Visibility, owner: &Class) -> String {
    let or_weaker = if required == Visibility::Public { "" } else { " or weaker" };
    format!("Access level to {member} must be {} (as in {kind} {}){or_weaker}", keyword(required), owner.display_name())
}

fn owner_name(method: &Function) -> std::borrow::Cow<'static, str> {
    method.scope.map(Class::display_name).unwrap_or_default()
}

fn cannot_make(inherited: &Function, from: &str, to: &str, own: &Function) -> String {
    format!("Cannot make {from} method {}::{}() {to} in class {}", owner_name(inherited), own.name, owner_name(own))
}

fn staticness(is_static: bool) -> &'static str {
    if is_static { "static" } else { "non static" }
}

fn changed_staticness(own: &Function, inherited: &Function) -> Option<String> {
    (own.is_static() != inherited.is_static())
        .then(|| cannot_make(inherited, staticness(inherited.is_static()), staticness(own.is_static()), own))
}

fn changed_modifiers(own: &Property, inherited: &Property) -> Option<String> {
    let redeclared = |from: &str, to: &str| {
        Some(format!("Cannot redeclare {from} {} as {to} {}", inherited.full_name(), own.full_name()))
    };
    if inherited.modifiers.contains(Modifiers::FINAL) {
        return Some(format!("Cannot override final property {}", inherited.full_name()));
    }
    if own.is_static() != inherited.is_static() {
        return redeclared(staticness(inherited.is_static()), staticness(own.is_static()));
    }
    match (inherited.is_readonly(), own.is_readonly()) {
        _ if inherited.modifiers.contains(Modifiers::ABSTRACT) => {}
        (true, false) => return redeclared("readonly property", "non-readonly"),
        (false, true) => return redeclared("non-readonly property", "readonly"),
        _ => {}
    }
    if own.is_asymmetric() && own.set_visibility > inherited.set_visibility && !inherited.lacks(Hook::Set) {
        let (required, or_weaker) = match inherited.is_asymmetric() {
            true => (format!("{}(set)", keyword(inherited.set_visibility)), " or weaker"),
            false => ("omitted".to_owned(), ""),
        };
        let (name, owner) = (own.full_name(), inherited.class.display_name());
        return Some(format!("Set access level of {name} must be {required} (as in class {owner}){or_weaker}"));
    }
    (own.visibility > inherited.visibility)
        .then(|| access_level(&own.full_name(), "class", inherited.visibility, inherited.class))
}
