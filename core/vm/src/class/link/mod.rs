//! Builds a class from its declaration, its traits, its parent and its interfaces, in that order.
//!
//! No PHP runs here. Wherever one member meets another, a [`Check`] is noted, to be made once the class is whole.

mod compatibility;
mod declare;
pub(crate) mod interfaces;
mod precedent;
mod rules;
mod signature;
mod traits;
mod variance;

use std::cell::{Cell, OnceCell, RefCell};

use jitlab_bytecode::{
    ClassDecl, ClassKind, ConstantDecl, Hook, Initializer, MethodDecl, Modifiers, PropertyDecl, TypeDecl, TypeSet,
    Visibility,
};
use jitlab_runtime::{Interned, ObjectFlags};

use self::compatibility::Check;
use self::signature::Method;
use self::traits::Composition;
use super::{Class, Constant, ConstantValue, Magic, Property, enumeration};
use crate::builtin::{Builtin, BuiltinClass};
use crate::code::function::Body;
use crate::engine::units::Unit;
use crate::load::lowercase;
use crate::{Function, Type, Vm};

pub(crate) use precedent::Precedent;

/// The classes that a declaration names.
#[derive(Clone, Default, PartialEq)]
struct Relatives {
    pub parent: Option<&'static Class>,
    pub traits: Vec<&'static Class>,
    pub interfaces: Vec<&'static Class>,
}

/// The class that a declaration gives with these relatives. A later request that has the same ones takes it as it is.
pub(crate) struct LinkedClass {
    relatives: Relatives,
    class: &'static Class,
    /// Once they have all been made, only those that may go differently in another request, or have something to say.
    checks: RefCell<Vec<Check>>,
    /// It has been declared before, so the checks that depend on its relatives alone have passed.
    has_finished: Cell<bool>,
}

/// Why a class cannot be put together.
type Refusal = String;

/// A class while it is being filled in. Its members refer to `this`, which nothing reads until linking is over.
struct Linker<'a> {
    pub vm: &'a mut Vm,
    pub class: Class,
    pub this: &'static Class,
    pub checks: Vec<Check>,
}

/// A property before it has a place in a class.
struct PropertyDraft {
    pub name: Interned,
    pub visibility: Visibility,
    pub set_visibility: Option<Visibility>,
    pub modifiers: Modifiers,
    pub ty: Option<&'static TypeDecl>,
    pub origin: Option<(&'static Unit, &'static PropertyDecl)>,
}

impl PropertyDraft {
    pub fn of(name: Interned, unit: &'static Unit, decl: &'static PropertyDecl) -> Self {
        let PropertyDecl { visibility, set_visibility, modifiers, .. } = *decl;
        Self { name, visibility, set_visibility, modifiers, ty: decl.ty.as_ref(), origin: Some((unit, decl)) }
    }
}

impl Vm {
    fn link_class(
        &mut self,
        (unit, decl): (&'static Unit, &'static ClassDecl),
        relatives: Relatives,
        builtin: Option<&'static BuiltinClass>,
    ) -> Result<(&'static Class, Vec<Check>), Refusal> {
        let Relatives { parent, traits, interfaces } = relatives;
        let composition = Composition::new(self, decl, &traits)?;
        let name = self.engine.intern(&decl.name);
        let class = Class {
            name_hash: name.hash_code(),
            name,
            name_slot: self.class_slot(&name),
            members: self.engine.cache.slots.allocate(),
            kind: decl.kind,
            modifiers: decl.modifiers,
            is_builtin: builtin.is_some(),
            origin: Some((unit, decl)),
            parent,
            traits,
            handlers: builtin.and_then(|builtin| builtin.handlers).or(parent.and_then(|parent| parent.handlers)),
            ..Class::default()
        };
        unit.pin();
        let home = std::ptr::from_mut(self.engine.cache.keep(Class::default()));
        // SAFETY: the cache keeps it.
        let mut linker = Linker { vm: self, class, this: unsafe { &*home }, checks: Vec::new() };
        linker.inherit_layout(builtin.map_or(0, |builtin| builtin.hidden_slots));
        linker.add_own_members(unit, decl, builtin.map_or(&[], |builtin| builtin.methods));
        linker.add_enum_members(decl)?;
        linker.add_trait_members(&composition)?;
        linker.inherit_members();
        linker.require_trait_methods(&composition);
        linker.implement(interfaces, decl)?;
        if builtin.is_some() {
            linker.order_builtin_interfaces(decl);
        }
        linker.drop_overridden_handlers();
        linker.summarise();
        let Linker { class, checks, .. } = linker;
        // SAFETY: so far the class's address has only been stored, and not read through.
        let class = unsafe {
            *home = class;
            &*home
        };
        Ok((class, checks))
    }
}

impl Linker<'_> {
    /// The key of a method in [`Class::methods`].
    fn method_key(&mut self, name: Interned) -> Interned {
        if name.iter().any(u8::is_ascii_uppercase) { self.vm.engine.intern(&lowercase(&name)) } else { name }
    }

    /// Gives the method that it has replaced.
    fn add_method(&mut self, method: &'static Function) -> Option<&'static Function> {
        let key = self.method_key(method.name);
        self.class.methods.insert(key, method)
    }

    fn inherit_layout(&mut self, hidden_slots: usize) {
        if let Some(parent) = self.class.parent {
            self.class.lineage.clone_from(&parent.lineage);
            self.class.slots.clone_from(&parent.slots);
            self.class.constructor_contract = parent.constructor_contract;
            self.class.modifiers |= parent.modifiers & Modifiers::ALLOW_DYNAMIC_PROPERTIES;
        }
        self.class.lineage.push(self.this);
        self.class.slots.resize(self.class.slots.len().max(hidden_slots), None);
    }

    fn add_own_members(&mut self, unit: &'static Unit, decl: &'static ClassDecl, builtins: &'static [Builtin]) {
        for constant in &decl.constants {
            self.add_constant(unit, constant);
        }
        for property in &decl.properties {
            let name = self.vm.engine.intern(&property.name);
            self.add_property(PropertyDraft::of(name, unit, property));
        }
        let inherited = self.class.parent.map_or(0, |parent| parent.methods.len());
        self.class.methods.reserve(decl.methods.len() + builtins.len() + inherited);
        for method in &decl.methods {
            let method = self.own_function(unit, method);
            self.add_method(method);
        }
        for builtin in builtins {
            self.add_builtin_method(builtin);
        }
    }

    fn add_enum_members(&mut self, decl: &'static ClassDecl) -> Result<(), Refusal> {
        if decl.kind != ClassKind::Enum {
            return Ok(());
        }
        let string = TypeDecl { types: TypeSet::STRING, text: "string".to_owned(), ..TypeDecl::default() };
        let string = self.vm.engine.cache.keep(string);
        for (name, ty) in [("name", Some(&*string)), ("value", decl.backing_type.as_ref())] {
            if ty.is_some() {
                let name = self.vm.engine.intern(name.as_bytes());
                self.add_property(PropertyDraft {
                    name,
                    visibility: Visibility::Public,
                    set_visibility: None,
                    modifiers: Modifiers::READONLY,
                    ty,
                    origin: None,
                });
            }
        }
        for builtin in enumeration::methods(decl.backing_type.is_some()) {
            if let Some(own) = self.add_builtin_method(builtin) {
                let key = self.method_key(own.name);
                return Err(format!("Cannot redeclare {}::{key}()", self.class.name));
            }
        }
        Ok(())
    }

    /// Gives the method that it has replaced.
    fn add_builtin_method(&mut self, builtin: &'static Builtin) -> Option<&'static Function> {
        let (keyword, name) = builtin.name.split_once(' ').unwrap_or(("", builtin.name));
        let (visibility, modifiers) = match keyword {
            "static" => (Visibility::Public, Modifiers::STATIC),
            "final" => (Visibility::Public, Modifiers::FINAL),
            "protected" => (Visibility::Protected, Modifiers::empty()),
            "private" => (Visibility::Private, Modifiers::empty()),
            _ => (Visibility::Public, Modifiers::empty()),
        };
        let name = self.vm.engine.intern(name.as_bytes());
        let method = self.new_method(name, Body::Builtin(builtin), visibility, modifiers);
        self.add_method(method)
    }

    fn own_function(&mut self, unit: &'static Unit, decl: &MethodDecl) -> &'static Function {
        let name = self.vm.engine.intern(&unit.program.function(decl.function).name);
        self.new_method(name, Body::Php(unit, decl.function), decl.visibility, decl.modifiers)
    }

    fn new_method(
        &mut self,
        name: Interned,
        body: Body,
        visibility: Visibility,
        modifiers: Modifiers,
    ) -> &'static Function {
        let method = self.vm.engine.cache.keep(Function::new(name, body, Some(self.this)));
        (method.visibility, method.modifiers) = (visibility, modifiers);
        method
    }

    fn new_constant(&mut self, unit: &'static Unit, decl: &'static ConstantDecl) -> &'static Constant {
        let cache = &mut self.vm.engine.cache;
        let is_computed = decl.modifiers.contains(Modifiers::CASE) || matches!(decl.value, Initializer::Code(_));
        let value = match is_computed {
            true => ConstantValue::Computed(cache.slots.allocate()),
            false => ConstantValue::Literal(OnceCell::new()),
        };
        let name = cache.arena.intern(&decl.name);
        let (visibility, modifiers) = (decl.visibility, decl.modifiers);
        cache.keep(Constant { name, class: self.this, visibility, modifiers, origin: (unit, decl), value })
    }

    fn add_constant(&mut self, unit: &'static Unit, decl: &'static ConstantDecl) {
        let constant = self.new_constant(unit, decl);
        self.class.constants.insert(constant.name, constant);
    }

    /// A property that the parent lets this class see keeps the parent's slot.
    fn add_property(&mut self, draft: PropertyDraft) {
        let PropertyDraft { name, visibility, set_visibility, mut modifiers, ty, origin } = draft;
        let inherited = (self.class.parent)
            .and_then(|parent| parent.properties.get(&name).copied())
            .filter(|inherited| inherited.visibility != Visibility::Private);
        if inherited.is_some_and(|inherited| !inherited.is_virtual()) {
            modifiers -= Modifiers::VIRTUAL;
        }
        let accessors = if self.class.is_builtin { self.class.handlers().accessors } else { &[] };
        let accessor = accessors.iter().find(|accessor| accessor.name.as_bytes() == &name[..]);
        if accessor.is_some() {
            modifiers |= Modifiers::VIRTUAL;
        }
        let is_readonly = modifiers.contains(Modifiers::READONLY);
        let implied = if is_readonly { visibility.max(Visibility::Protected) } else { visibility };
        let set_visibility = set_visibility.unwrap_or(implied);
        if set_visibility == Visibility::Private && visibility != Visibility::Private {
            modifiers |= Modifiers::FINAL;
        }
        let hooks = origin.map_or([None, None], |(unit, decl)| {
            decl.hooks.each_ref().map(|hook| Some(self.own_function(unit, hook.as_ref()?)))
        });
        let key_in_array = match visibility {
            Visibility::Private => self.vm.engine.intern(&[b"\0", &self.class.name[..], b"\0", &name].concat()),
            Visibility::Protected => self.vm.engine.intern(&[b"\0*\0", &name[..]].concat()),
            Visibility::Public => name,
        };
        let static_slot = modifiers.contains(Modifiers::STATIC).then(|| self.vm.engine.cache.slots.allocate());
        let mut property = Property {
            name,
            class: self.this,
            root: inherited.map_or(self.this, |inherited| inherited.root),
            visibility,
            set_visibility,
            modifiers,
            ty: ty.map(|ty| Type::new(ty, Some(self.this))),
            slot: inherited.filter(|it| !it.is_static()).map_or(self.class.slots.len(), |inherited| inherited.slot),
            hooks,
            accessor: accessor.or(inherited.and_then(|inherited| inherited.accessor)),
            origin,
            key_in_array,
            literal_default: OnceCell::new(),
            static_slot,
        };
        if let Some(inherited) = inherited {
            property.hooks = property.hooks_with(inherited);
            for (own, theirs) in hooks.iter().zip(inherited.hooks) {
                own.zip(theirs).inspect(|(own, theirs)| own.root.set(theirs.root.get()));
            }
        }
        self.place_property(property);
    }

    fn place_property(&mut self, property: Property) {
        let property = &*self.vm.engine.cache.keep(property);
        if !property.is_static() {
            self.class.slots.resize(self.class.slots.len().max(property.slot + 1), None);
            self.class.slots[property.slot] = Some(property);
        }
        self.class.properties.insert(property.name, property);
    }

    fn inherit_members(&mut self) {
        let Some(parent) = self.class.parent else { return };
        for (name, &inherited) in &parent.properties {
            let own = *self.class.properties.entry(*name).or_insert(inherited);
            if !std::ptr::eq(own, inherited) && inherited.visibility != Visibility::Private {
                self.checks.push(Check::Property { own, inherited });
            }
        }
        self.inherit_constants(parent);
        self.inherit_methods(parent);
    }

    fn inherit_constants(&mut self, ancestor: &'static Class) {
        for (name, &inherited) in ancestor.constants.iter().filter(|(_, it)| it.visibility != Visibility::Private) {
            let own = *self.class.constants.entry(*name).or_insert(inherited);
            if own.class != inherited.class {
                self.checks.push(Check::Constant { own, inherited });
            }
        }
    }

    fn inherit_methods(&mut self, ancestor: &'static Class) {
        for (key, &inherited) in &ancestor.methods {
            let own = *self.class.methods.entry(*key).or_insert(inherited);
            if own.address() == inherited.address() {
                continue;
            }
            // A constructor owes nothing to the one that it replaces, unless an abstract one stands behind that.
            let contract = if key[..] == *b"__construct" {
                let contract = ancestor.constructor_contract.or(inherited.is_abstract().then_some(inherited));
                if self.class.kind != ClassKind::Interface {
                    self.class.constructor_contract = contract.or(self.class.constructor_contract);
                }
                contract
            } else if inherited.visibility == Visibility::Private && !inherited.is_abstract() {
                continue;
            } else {
                Some(inherited)
            };
            if let Some(contract) = contract.filter(|_| own.scope == Some(self.this)) {
                own.root.set(contract.root.get());
            }
            self.checks.push(Check::Method { own, inherited, contract: contract.map(Method::of) });
        }
    }

    fn implement(&mut self, mut declared: Vec<&'static Class>, decl: &ClassDecl) -> Result<(), Refusal> {
        self.add_implied_interfaces(&mut declared, decl);
        let inherited = self.class.parent.map_or(&[][..], |parent| &parent.interfaces);
        self.class.interfaces = inherited.to_vec();
        // The order is PHP's, which `class_implements` shows.
        if declared.is_empty() {
            self.class.interfaces.reverse();
        }
        for (index, &interface) in declared.iter().enumerate() {
            let (name, other) = (self.class.display_name(), &interface.name);
            if interface.kind != ClassKind::Interface {
                return Err(format!("{name} cannot implement {other} - it is not an interface"));
            }
            if inherited.contains(&interface) {
                continue;
            }
            if declared[..index].contains(&interface) {
                let kind = self.class.kind_title();
                return Err(format!("{kind} {name} cannot implement previously implemented interface {other}"));
            }
            self.class.interfaces.push(interface);
        }
        for interface in declared {
            self.inherit_constants(interface);
            if inherited.contains(&interface) {
                continue;
            }
            self.inherit_methods(interface);
            for property in interface.properties.values() {
                self.require_property(property);
            }
            for &extended in interface.interfaces.iter().rev() {
                if !self.class.interfaces.contains(&extended) {
                    self.class.interfaces.push(extended);
                }
            }
        }
        Ok(())
    }

    /// PHP lists a built-in class's interfaces in another order than a user's: each is followed by those it extends.
    fn order_builtin_interfaces(&mut self, decl: &ClassDecl) {
        let all = &self.class.interfaces;
        let named = |name: &[u8]| all.iter().copied().find(|interface| interface.name[..] == *name);
        let has_own_text = self.class.methods.get(&b"__tostring"[..]).is_some_and(|it| it.scope == Some(self.this));
        let stringable = named(b"Stringable").filter(|_| has_own_text);
        let inherited = self.class.parent.iter().flat_map(|parent| parent.interfaces.iter().rev().copied());
        let declared = decl.interfaces.iter().filter_map(|name| named(name));
        let declared = declared.flat_map(|it| [it].into_iter().chain(it.interfaces.iter().rev().copied()));
        let order: Vec<_> = stringable.into_iter().chain(inherited).chain(declared).collect();
        self.class.interfaces.sort_by_key(|interface| order.iter().position(|other| other == interface));
    }

    fn drop_overridden_handlers(&mut self) {
        if let Some(handlers) = self.class.handlers {
            let handlers = handlers.inherited_by(&self.class);
            self.class.handlers = Some(self.vm.engine.cache.keep(handlers));
        }
    }

    fn add_implied_interfaces(&mut self, declared: &mut Vec<&'static Class>, decl: &ClassDecl) {
        let to_string = self.class.methods.get(&b"__tostring"[..]);
        if to_string.is_some_and(|method| method.scope == Some(self.this))
            && decl.kind != ClassKind::Trait
            && *decl.name != *b"Stringable"
        {
            let stringable = self.vm.builtin_class("Stringable");
            if !declared.contains(&stringable) {
                declared.push(stringable);
            }
        }
        if decl.kind == ClassKind::Enum {
            declared.push(self.vm.builtin_class("UnitEnum"));
        }
        if decl.backing_type.is_some() {
            declared.push(self.vm.builtin_class("BackedEnum"));
        }
    }

    /// What an interface's property asks for, and the class lacks, becomes an abstract hook of the class.
    fn require_property(&mut self, required: &'static Property) {
        let visible = |own: &&Property| own.visibility != Visibility::Private || own.class == self.this;
        let Some(own) = self.class.properties.get(&required.name).copied().filter(visible) else {
            return self.place_property(Property { slot: self.class.slots.len(), ..required.duplicate() });
        };
        if own.class == required.class {
            return;
        }
        self.checks.push(Check::Property { own, inherited: required });
        let hooks = own.hooks_with(required);
        if hooks.iter().flatten().count() > own.hooks.iter().flatten().count() {
            self.place_property(Property { hooks, ..own.duplicate() });
        }
    }

    /// Works out what running code would otherwise look up by name.
    fn summarise(&mut self) {
        let class = &mut self.class;
        let method = |name: &str| class.methods.get(name.as_bytes()).copied();
        class.magic = Magic {
            construct: method("__construct"),
            destruct: method("__destruct"),
            get: method("__get"),
            set: method("__set"),
            isset: method("__isset"),
            unset: method("__unset"),
            call: method("__call"),
            call_static: method("__callstatic"),
            to_string: method("__tostring"),
            invoke: method("__invoke"),
            clone: method("__clone"),
            debug_info: method("__debuginfo"),
        };
        class.has_hooks = class.slots.iter().flatten().any(|property| property.has_hooks());
        let implements = |name: &str| class.interfaces.iter().any(|interface| interface.name[..] == *name.as_bytes());
        (class.is_throwable, class.is_traversable, class.is_array_access) =
            (implements("Throwable"), implements("Traversable"), implements("ArrayAccess"));
        class.shape.flags =
            if class.magic.destruct.is_some() { ObjectFlags::NEEDS_DESTRUCTOR } else { ObjectFlags::empty() };
        class.shape.flags.set(ObjectFlags::OWN_TRUTH, class.handlers().scalar.is_some());
        let typed = class.slots.iter().map(|slot| slot.filter(|property| property.ty.is_some()));
        class.shape.constraints = typed.map(|slot| slot.map(|property| std::ptr::from_ref(property).cast())).collect();
        class.has_computed_defaults = class.slots.iter().flatten().any(|property| property.has_computed_default());
        class.has_statics = class.properties.values().any(|property| property.static_slot.is_some());
        class.has_computed_members = class.parent.is_some_and(|parent| parent.has_computed_members)
            || class.properties.values().any(|property| property.has_computed_default())
            || class.constants.values().any(|constant| constant.computed_slot().is_some());
    }
}

impl Property {
    /// Whether it can be read or written, by a hook or because it is stored.
    fn supports(&self, hook: Hook) -> bool {
        self.hooks[hook as usize].is_some() || !self.is_virtual() && (hook == Hook::Get || !self.is_readonly())
    }

    /// Its own hooks, and those of `inherited` that it does not replace. Storage does what an abstract hook asks for.
    fn hooks_with(&self, inherited: &Property) -> [Option<&'static Function>; 2] {
        [Hook::Get, Hook::Set].map(|hook| {
            let theirs = inherited.hooks[hook as usize].filter(|it| !(it.is_abstract() && self.supports(hook)));
            self.hooks[hook as usize].or(theirs)
        })
    }

    fn duplicate(&self) -> Self {
        Self {
            ty: self.ty.as_ref().map(|ty| Type::new(ty.decl, Some(self.class))),
            literal_default: OnceCell::new(),
            ..*self
        }
    }
}
