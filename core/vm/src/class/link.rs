//! Builds a class from its declaration, its traits, its parent and its interfaces.

use jitlab_bytecode::{
    ClassDecl, ClassKind, ConstantDecl, Modifiers, PropertyDecl, TraitRule, TypeDecl, TypeSet, Visibility,
};
use jitlab_runtime::{ObjectFlags, Str, Value};
use rustc_hash::FxHashMap;

use super::{Class, Constant, Magic, Property, enumeration};
use crate::builtin::{Builtin, BuiltinClass};
use crate::function::Body;
use crate::loader::{Unit, lowercase};
use crate::{Function, Result, Type, Vm, leak};

/// A class while it is being filled in. Its members refer to `this`, which nothing reads until linking is over.
struct Linker<'a> {
    vm: &'a mut Vm,
    class: Class,
    this: &'static Class,
    /// By lower-case name, the methods that have come from traits, with the trait's own name for each.
    imported: FxHashMap<Str, &'static Function>,
    /// The first clash between two traits.
    conflict: Option<String>,
}

/// A property before it has a place in a class.
struct PropertyDraft {
    name: Str,
    visibility: Visibility,
    set_visibility: Option<Visibility>,
    modifiers: Modifiers,
    ty: Option<&'static TypeDecl>,
    origin: Option<(&'static Unit, &'static PropertyDecl)>,
}

impl Vm {
    pub(crate) fn link_class(
        &mut self,
        unit: &'static Unit,
        decl: &'static ClassDecl,
        builtin: Option<&'static BuiltinClass>,
    ) -> Result<&'static Class> {
        let parent = decl.parent.as_ref().map(|name| self.class(name)).transpose()?;
        let traits = decl.traits.iter().map(|name| self.dependency(name, "Trait")).collect::<Result<Vec<_>>>()?;
        let interfaces =
            decl.interfaces.iter().map(|name| self.dependency(name, "Interface")).collect::<Result<Vec<_>>>()?;

        let home = Box::into_raw(Box::<Class>::default());
        let (name, is_builtin) = (self.intern(&decl.name), builtin.is_some());
        let class = Class {
            name,
            kind: decl.kind,
            modifiers: decl.modifiers,
            is_builtin,
            origin: Some((unit, decl)),
            parent,
            traits,
            ..Class::default()
        };
        // SAFETY: the box is never freed.
        let this = unsafe { &*home };
        let mut linker = Linker { vm: self, class, this, imported: FxHashMap::default(), conflict: None };
        linker.inherit_layout(builtin.map_or(0, |builtin| builtin.hidden_slots));
        linker.add_enum_members(decl);
        linker.add_own_members(unit, decl, builtin.map_or(&[], |builtin| builtin.methods));
        linker.add_trait_members(decl);
        linker.inherit_members();
        linker.implement(&interfaces, decl);
        linker.summarise();
        let Linker { class, conflict, .. } = linker;
        // SAFETY: so far the class's address has only been stored, and not read through.
        let class = unsafe {
            *home = class;
            &*home
        };
        match conflict.map(|message| (message, None)).or_else(|| self.violation(class, &interfaces)) {
            Some((message, line)) => Err(self.fatal_at(message, &unit.file, line.unwrap_or(decl.line))),
            None => Ok(class),
        }
    }

    fn dependency(&mut self, name: &[u8], kind: &str) -> Result<&'static Class> {
        self.find_class(name, true)?
            .ok_or_else(|| self.error(format!("{kind} \"{}\" not found", String::from_utf8_lossy(name))))
    }
}

impl Linker<'_> {
    fn inherit_layout(&mut self, hidden_slots: usize) {
        if let Some(parent) = self.class.parent {
            self.class.lineage.clone_from(&parent.lineage);
            self.class.slots.clone_from(&parent.slots);
            self.class.properties.clone_from(&parent.properties);
            self.class.interfaces.clone_from(&parent.interfaces);
            self.class.modifiers |= parent.modifiers & Modifiers::ALLOW_DYNAMIC_PROPERTIES;
        }
        self.class.lineage.push(self.this);
        self.class.slots.resize(self.class.slots.len().max(hidden_slots), None);
    }

    fn add_enum_members(&mut self, decl: &'static ClassDecl) {
        if decl.kind != ClassKind::Enum {
            return;
        }
        let string = leak(TypeDecl { types: TypeSet::STRING, text: "string".to_owned(), ..TypeDecl::default() });
        for (name, ty) in
            [("name", Some(&*string)), ("value", decl.backing_type.as_ref())].into_iter().filter(|(_, ty)| ty.is_some())
        {
            let (visibility, modifiers) = (Visibility::Public, Modifiers::READONLY);
            self.add_property(PropertyDraft {
                name: name.into(),
                visibility,
                set_visibility: None,
                modifiers,
                ty,
                origin: None,
            });
        }
        self.add_builtin_methods(enumeration::methods(decl.backing_type.is_some()));
    }

    fn add_own_members(&mut self, unit: &'static Unit, decl: &'static ClassDecl, builtins: &'static [Builtin]) {
        for constant in &decl.constants {
            let name = self.vm.intern(&constant.name);
            self.add_constant(name, constant.visibility, constant.modifiers, (unit, constant));
        }
        for property in &decl.properties {
            let draft = PropertyDraft {
                name: self.vm.intern(&property.name),
                visibility: property.visibility,
                set_visibility: property.set_visibility,
                modifiers: property.modifiers,
                ty: property.ty.as_ref(),
                origin: Some((unit, property)),
            };
            self.add_property(draft);
        }
        for method in &decl.methods {
            let name = self.vm.intern(&unit.program.function(method.function).name);
            self.add_method(name, Body::Php(unit, method.function), method.visibility, method.modifiers);
        }
        self.add_builtin_methods(builtins);
    }

    fn add_builtin_methods(&mut self, builtins: &'static [Builtin]) {
        for builtin in builtins {
            let (name, modifiers) = builtin
                .name
                .strip_prefix("static ")
                .map_or((builtin.name, Modifiers::empty()), |name| (name, Modifiers::STATIC));
            self.add_method(name.into(), Body::Builtin(builtin), Visibility::Public, modifiers);
        }
    }

    fn add_constant(
        &mut self,
        name: Str,
        visibility: Visibility,
        modifiers: Modifiers,
        origin: (&'static Unit, &'static ConstantDecl),
    ) {
        let constant = Constant {
            name: name.clone(),
            class: self.this,
            visibility,
            modifiers,
            origin,
            value: Default::default(),
            evaluating: false.into(),
        };
        self.class.constants.entry(name).or_insert(leak(constant));
    }

    fn add_property(&mut self, draft: PropertyDraft) {
        let PropertyDraft { name, visibility, set_visibility, mut modifiers, ty, origin } = draft;
        let inherited =
            self.class.properties.get(&name).copied().filter(|inherited| inherited.visibility != Visibility::Private);
        if inherited.is_some_and(|inherited| !inherited.is_virtual()) {
            modifiers -= Modifiers::VIRTUAL;
        }
        let hooks = [0, 1].map(|hook| {
            let own = origin.and_then(|(unit, decl)| {
                let method = decl.hooks[hook].as_ref()?;
                let name = self.vm.intern(&unit.program.function(method.function).name);
                let function = leak(Function::new(name, Body::Php(unit, method.function), Some(self.this)));
                function.modifiers = method.modifiers;
                Some(&*function)
            });
            // Storage does what an abstract hook asks for.
            let is_stored = !modifiers.contains(Modifiers::VIRTUAL);
            own.or(inherited.and_then(|inherited| inherited.hooks[hook]))
                .filter(|hook| !(is_stored && hook.modifiers.contains(Modifiers::ABSTRACT)))
        });
        let implied =
            if modifiers.contains(Modifiers::READONLY) { visibility.max(Visibility::Protected) } else { visibility };
        let property = leak(Property {
            name: name.clone(),
            class: self.this,
            root: inherited.map_or(self.this, |inherited| inherited.root),
            visibility,
            set_visibility: set_visibility.unwrap_or(implied),
            modifiers,
            ty: ty.map(|ty| Type::new(ty, Some(self.this))),
            slot: inherited
                .filter(|inherited| !inherited.is_static())
                .map_or(self.class.slots.len(), |inherited| inherited.slot),
            hooks,
            origin,
            static_value: Value::UNDEF.into(),
        });
        if !property.is_static() {
            self.class.slots.resize(self.class.slots.len().max(property.slot + 1), None);
            self.class.slots[property.slot] = Some(property);
        }
        self.class.properties.insert(name, property);
    }

    /// The first method of a name wins, unless it is abstract.
    fn add_method(&mut self, name: Str, body: Body, visibility: Visibility, modifiers: Modifiers) {
        let key = Str::from(&lowercase(&name)[..]);
        if self.class.methods.get(&key).is_none_or(|existing| existing.modifiers.contains(Modifiers::ABSTRACT)) {
            let method = leak(Function::new(name, body, Some(self.this)));
            (method.visibility, method.modifiers) = (visibility, modifiers);
            self.class.methods.insert(key, method);
        }
    }

    fn add_trait_members(&mut self, decl: &ClassDecl) {
        for used in self.class.traits.clone() {
            for method in used.methods.values() {
                self.add_trait_method(used, method, &decl.trait_rules);
            }
            for constant in used.constants.values() {
                self.add_constant(constant.name.clone(), constant.visibility, constant.modifiers, constant.origin);
            }
            for property in used.properties.values() {
                if self.class.properties.get(&property.name).is_none_or(|existing| existing.class != self.this) {
                    let Property { visibility, modifiers, origin, .. } = **property;
                    let (name, set_visibility, ty) =
                        (property.name.clone(), Some(property.set_visibility), property.ty.as_ref().map(|ty| ty.decl));
                    self.add_property(PropertyDraft { name, visibility, set_visibility, modifiers, ty, origin });
                }
            }
        }
    }

    fn add_trait_method(&mut self, used: &Class, method: &'static Function, rules: &[TraitRule]) {
        let (mut own_visibility, mut is_excluded) = (method.visibility, false);
        for rule in rules {
            match rule {
                TraitRule::InsteadOf { method: name, excluded } if name.eq_ignore_ascii_case(&method.name) => {
                    is_excluded |= excluded.iter().any(|name| used.is_named(name));
                }
                TraitRule::Alias { from, method: name, alias, visibility }
                    if name.eq_ignore_ascii_case(&method.name)
                        && from.as_ref().is_none_or(|from| used.is_named(from)) =>
                {
                    let visibility = visibility.unwrap_or(method.visibility);
                    match alias {
                        Some(alias) => self.import(alias[..].into(), method, visibility),
                        None => own_visibility = visibility,
                    }
                }
                _ => {}
            }
        }
        let is_inherited =
            self.class.parent.is_some_and(|parent| parent.methods.contains_key(&lowercase(&method.name)[..]));
        if !(is_excluded || is_inherited && method.modifiers.contains(Modifiers::ABSTRACT)) {
            self.import(method.name.clone(), method, own_visibility);
        }
    }

    fn import(&mut self, name: Str, method: &'static Function, visibility: Visibility) {
        let key = Str::from(&lowercase(&name)[..]);
        let is_own = self.class.methods.contains_key(&key) && !self.imported.contains_key(&key);
        let is_concrete = |method: &Function| !method.modifiers.contains(Modifiers::ABSTRACT);
        match self.imported.get(&key).filter(|earlier| is_concrete(earlier)) {
            Some(earlier)
                if is_concrete(method)
                    && earlier.bytecode().map(std::ptr::from_ref) != method.bytecode().map(std::ptr::from_ref) =>
            {
                let (late, early, class) = (method.full_name(), earlier.full_name(), self.class.display_name());
                self.conflict.get_or_insert(format!(
                    "Trait method {late} has not been applied as {class}::{name}, because of collision with {early}"
                ));
            }
            None if !is_own => drop(self.imported.insert(key, method)),
            _ => {}
        }
        self.add_method(name, method.body, visibility, method.modifiers);
    }

    fn inherit_members(&mut self) {
        let Some(parent) = self.class.parent else { return };
        self.adopt(parent);
        for (key, inherited) in parent.methods.iter().filter(|(_, method)| method.visibility != Visibility::Private) {
            self.class.methods[key].root.set(inherited.root.get());
        }
    }

    /// Takes the methods and constants of `other` that this class has not declared.
    fn adopt(&mut self, other: &'static Class) {
        for (key, method) in &other.methods {
            self.class.methods.entry(key.clone()).or_insert(method);
        }
        for (name, constant) in
            other.constants.iter().filter(|(_, constant)| constant.visibility != Visibility::Private)
        {
            self.class.constants.entry(name.clone()).or_insert(constant);
        }
    }

    fn implement(&mut self, declared: &[&'static Class], decl: &ClassDecl) {
        let is_stringable = self.class.methods.contains_key(&b"__tostring"[..])
            && decl.kind != ClassKind::Trait
            && *decl.name != *b"Stringable";
        let implied = [
            (is_stringable, "Stringable"),
            (decl.kind == ClassKind::Enum, "UnitEnum"),
            (decl.backing_type.is_some(), "BackedEnum"),
        ];
        let implied: Vec<_> =
            implied.iter().filter(|(applies, _)| *applies).map(|(_, name)| self.vm.builtin_class(name)).collect();
        for &interface in declared.iter().chain(&implied) {
            for &each in [interface].iter().chain(&interface.interfaces) {
                if !self.class.interfaces.contains(&each) {
                    self.class.interfaces.push(each);
                }
            }
            self.adopt(interface);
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
        let implements = |name: &str| class.interfaces.iter().any(|interface| *interface.name == *name.as_bytes());
        (class.is_throwable, class.is_traversable, class.is_array_access) =
            (implements("Throwable"), implements("Traversable"), implements("ArrayAccess"));
        class.shape.flags = if class.magic.destruct.is_some() { ObjectFlags::NEEDS_DESTRUCTOR } else { 0 };
        class.shape.typed_slots =
            class.slots.iter().map(|slot| slot.is_some_and(|property| property.ty.is_some())).collect();
        *class.shape.defaults.get_mut() = vec![Value::UNDEF; class.slots.len()];
    }
}
