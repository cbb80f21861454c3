//! Reads and writes an object's properties: visibility, types, `readonly`, and when hooks and magic methods step in.

use jitlab_bytecode::{Access, ClassKind, Hook, Instr, Modifiers, Opcode, Output, TypeSet, Visibility};
use jitlab_runtime::{Array, Key, Object, ObjectFlags, Str, Tag, Value, layout};

use super::lazy;
use crate::call::callable::keyword;
use crate::class::handlers::{Accessor, Place, Probe, PropertyHandlers};
use crate::class::{Class, Lookup, Property};
use crate::code::cache::PropertyCache;
use crate::{Function, Level, Result, Thrown, Vm, type_name};

/// A magic method that is running for this object and name, and so is not called for them again.
pub(crate) type MagicGuard = (usize, usize, Str);

/// What an access to a property has found.
enum Found {
    /// A slot that magic methods must leave alone: it has a value, or has never had one.
    Slot(&'static Property),
    Dynamic,
    Hook(&'static Property, &'static Function),
    Magic(&'static Function, Lookup),
    /// The object is lazy, and the access is to be made again on this one.
    Elsewhere(Object),
    Accessor(&'static Property, &'static Accessor),
    Handled(&'static dyn PropertyHandlers),
    Nothing(Lookup),
}

impl Property {
    pub(crate) fn cache(&self, scope: Option<&Class>) -> PropertyCache {
        let overwritable = TypeSet::UNDEF | if self.is_readonly() { TypeSet::empty() } else { TypeSet::MIXED };
        let is_open = self.allows(self.set_visibility, scope) && self.before_assign().is_none();
        PropertyCache {
            offset: layout::OBJECT_SLOTS as u32 + (self.slot * size_of::<Value>()) as u32,
            accepts: self.ty.as_ref().map_or(TypeSet::MIXED, |ty| ty.tags).bits(),
            overwritable: if is_open { overwritable.bits() } else { 0 },
        }
    }

    /// Replaces the slot, even if it is a reference, and moves the property's type from the old value to the new.
    pub(crate) fn store(&'static self, object: &Object, value: Value) {
        if let Some(reference) = value.as_reference().filter(|_| self.ty.is_some()) {
            reference.add_constraint(std::ptr::from_ref(self).cast());
        }
        if let Some(reference) = object.replace_slot(self.slot, value).as_reference().filter(|_| self.ty.is_some()) {
            reference.remove_constraint(std::ptr::from_ref(self).cast());
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Write {
    Direct,
    /// Through a reference, or to an element of its array.
    Indirect,
    Unset,
}

impl Write {
    fn verb(self) -> &'static str {
        match self {
            Self::Direct => "modify",
            Self::Indirect => "indirectly modify",
            Self::Unset => "unset",
        }
    }
}

impl Vm {
    /// Decides who handles an access by the innermost PHP code. `magic` is the class's method for this kind of access.
    fn find(
        &mut self,
        object: &Object,
        name: &Str,
        hook: Option<Hook>,
        magic: Option<&'static Function>,
    ) -> Result<Found> {
        if let Some(handlers) = self.property_handlers(object, name)
            && (hook != Some(Hook::Set) || handlers.claims_write(name))
        {
            return Ok(Found::Handled(handlers));
        }
        let lookup = match Class::of(object) {
            class if class.may_hide_property(name) => class.lookup(name, self.scope()),
            class => self.lookup_property(class, name, self.scope()),
        };
        let is_lazy = object.has_flag(ObjectFlags::LAZY | ObjectFlags::PROXY);
        match lookup {
            Lookup::Declared(property) => {
                if let Some(accessor) = property.accessor {
                    return Ok(Found::Accessor(property, accessor));
                }
                if let Some(function) = hook.map_or(Ok(None), |hook| self.hook_for(object, property, hook))? {
                    return Ok(Found::Hook(property, function));
                }
                let slot = &object.slots()[property.slot];
                if is_lazy && lazy::is_not_loaded(slot) {
                    return self.initialize_lazy(object).map(Found::Elsewhere);
                }
                if !slot.is_undef() || slot.payload() != Value::UNDEF.payload() || property.has_hooks() {
                    return Ok(Found::Slot(property));
                }
            }
            Lookup::Dynamic if dynamic_value(object, name).is_some() => return Ok(Found::Dynamic),
            _ => {}
        }
        match (magic.filter(|method| !self.is_guarded(method, object, name)), lookup) {
            (Some(method), _) => Ok(Found::Magic(method, lookup)),
            (None, Lookup::Dynamic) if is_lazy => self.initialize_lazy(object).map(Found::Elsewhere),
            (None, _) => Ok(Found::Nothing(lookup)),
        }
    }

    /// Whether code in `scope` finds the name among the object's undeclared properties, and has nothing else to check.
    #[inline]
    pub(crate) fn is_plainly_undeclared(&mut self, object: &Object, name: &Str, scope: Option<&'static Class>) -> bool {
        let class = Class::of(object);
        let is_undeclared = |vm: &mut Self| {
            !class.properties.contains_key(name) && matches!(vm.lookup_property(class, name, scope), Lookup::Dynamic)
        };
        class.handlers().properties.is_none()
            && !object.has_flag(ObjectFlags::LAZY | ObjectFlags::PROXY)
            && ((class.properties.is_empty() && class.slots.is_empty()) || is_undeclared(self))
    }

    /// The place of such a property, if the object has it. One that is to be written must be in no other array.
    #[inline]
    pub fn undeclared_place(
        &mut self,
        object: &Object,
        name: &Str,
        scope: Option<&'static Class>,
        is_written: bool,
    ) -> Option<*mut Value> {
        let properties = object.dynamic_properties().filter(|properties| !is_written || properties.ref_count() == 1)?;
        let position = properties.position_of_name(name)?;
        self.is_plainly_undeclared(object, name, scope).then(|| properties.place_at(position))
    }

    /// A proxy's guards cover its instance too.
    fn is_guarded(&self, method: &Function, object: &Object, name: &Str) -> bool {
        self.request.magic_guards.iter().any(|(running, holder, held)| {
            // SAFETY: the guard's object is the `$this` of a running method.
            let holder = unsafe { Object::at(*holder) };
            let is_same = |other: &Object| other.address() == object.address();
            // SAFETY: the guard's method is a function.
            let is_same_kind = unsafe { Function::at(*running) }.name.eq_ignore_ascii_case(&method.name);
            held == name && is_same_kind && (is_same(&holder) || lazy::real_instance(&holder).is_some_and(is_same))
        })
    }

    fn call_magic(
        &mut self,
        method: &'static Function,
        object: &Object,
        name: &Str,
        value: Option<Value>,
    ) -> Result<Value> {
        self.guarded(method, object, name, |vm| vm.call_on(object, method, [name.into()].into_iter().chain(value)))
    }

    fn guarded<R>(&mut self, method: &Function, object: &Object, name: &Str, call: impl FnOnce(&mut Self) -> R) -> R {
        let held = object.clone();
        self.request.magic_guards.push((method.address(), held.address(), name.clone()));
        let result = call(self);
        self.request.magic_guards.pop();
        result
    }

    /// Refuses a property that the code may not see, or that no code may name.
    fn require_reachable(&mut self, lookup: Lookup, object: &Object, name: &Str) -> Result<()> {
        let class = Class::of(object);
        match lookup {
            Lookup::Hidden(property) => Err(self.error(format!(
                "Cannot access {} property {}::${name}",
                keyword(property.visibility),
                class.display_name()
            ))),
            Lookup::Dynamic if name.first() == Some(&0) => {
                Err(self.error("Cannot access property starting with \"\\0\""))
            }
            _ => Ok(()),
        }
    }

    fn notice_static_namesake(&mut self, object: &Object, name: &Str) {
        let class = Class::of(object);
        if class.properties.get(name).is_some_and(|it| it.is_static() && it.is_visible_from(self.scope())) {
            let message = format!("Accessing static property {}::${name} as non static", class.display_name());
            self.raise_later(Level::Notice, message);
        }
    }

    #[cold]
    fn uninitialized_property(&mut self, property: &Property) -> Thrown {
        self.error(format!("Typed property {} must not be accessed before initialization", property.full_name()))
    }

    /// `$object->name`, as the innermost PHP code reads it.
    pub fn get_property(&mut self, object: &Object, name: &Str) -> Result<Value> {
        let lookup = match self.find(object, name, Some(Hook::Get), Class::of(object).magic.get)? {
            Found::Slot(property) => return self.read_declared(object, property),
            Found::Dynamic => {
                self.notice_static_namesake(object, name);
                return Ok(dynamic_value(object, name).map(Value::copied).into());
            }
            Found::Hook(_, get) => return self.call_on(object, get, []),
            Found::Magic(get, lookup) => {
                let value = self.call_magic(get, object, name, None)?;
                return self.conform_magic_result(get, lookup, value);
            }
            Found::Elsewhere(instance) => return self.get_property(&instance, name),
            Found::Accessor(_, accessor) => return (accessor.get)(self, object),
            Found::Handled(handlers) => return handlers.get(self, object, name),
            Found::Nothing(Lookup::Declared(property)) => return self.read_declared(object, property),
            Found::Nothing(lookup) => lookup,
        };
        self.require_reachable(lookup, object, name)?;
        self.notice_static_namesake(object, name);
        self.warn(undefined_property(object, name)).map(|()| Value::NULL)
    }

    fn read_declared(&mut self, object: &Object, property: &Property) -> Result<Value> {
        match &object.slots()[property.slot] {
            value if !value.is_undef() => Ok(value.copied()),
            _ if property.ty.is_some() => Err(self.uninitialized_property(property)),
            _ => self.warn(undefined_property(object, &property.name)).map(|()| Value::NULL),
        }
    }

    /// The stored value of a declared property, whatever its visibility and its hooks.
    pub fn get_raw_property(&mut self, object: &Object, property: &'static Property) -> Result<Value> {
        let holder = self.holder_of(object, property)?;
        self.read_declared(&holder, property)
    }

    /// Stores in a declared property as its own class would, without its hooks.
    pub fn set_raw_property(&mut self, object: &Object, property: &'static Property, value: Value) -> Result<()> {
        let holder = self.holder_of(object, property)?;
        self.write_declared(&holder, property, value, Some(property.class)).map(drop)
    }

    fn holder_of(&mut self, object: &Object, property: &Property) -> Result<Object> {
        if lazy::is_not_loaded(&object.slots()[property.slot]) {
            self.initialize_lazy(object)
        } else {
            Ok(object.clone())
        }
    }

    /// What `__get` gives for a typed property that was unset must have its type.
    fn conform_magic_result(&mut self, get: &Function, lookup: Lookup, mut result: Value) -> Result<Value> {
        let Lookup::Declared(property @ Property { ty: Some(ty), .. }) = lookup else { return Ok(result) };
        let mut value = result.copied();
        if self.conform(ty, &mut value, get.flags.contains(jitlab_bytecode::FunctionFlags::STRICT_TYPES))? {
            *result.dereferenced_mut() = value;
            return Ok(result);
        }
        Err(self.type_error(format!(
            "Value of type {} returned from {}() must be compatible with unset property {} of type {}",
            type_name(&value),
            get.full_name(),
            property.full_name(),
            ty.describe(None)
        )))
    }

    /// `$object->name ?? null`.
    pub fn get_property_quietly(&mut self, object: &Object, name: &Str) -> Result<Value> {
        self.probe_property(object, name, Probe::Fetch)
    }

    pub(crate) fn probe_property(&mut self, object: &Object, name: &Str, probe: Probe) -> Result<Value> {
        let magic = Class::of(object).magic;
        match self.find(object, name, Some(Hook::Get), magic.isset)? {
            Found::Slot(property) => {
                Ok(Some(object.slots()[property.slot].copied()).filter(|it| !it.is_undef()).into())
            }
            Found::Dynamic => Ok(dynamic_value(object, name).map(Value::copied).into()),
            Found::Hook(_, get) => self.call_on(object, get, []),
            Found::Elsewhere(instance) => self.get_property_quietly(&instance, name),
            Found::Accessor(_, accessor) => (accessor.get)(self, object),
            Found::Handled(handlers) => handlers.probe(self, object, name, probe),
            Found::Magic(isset, _) if !self.call_magic(isset, object, name, None)?.is_truthy() => Ok(Value::NULL),
            Found::Magic(..) | Found::Nothing(_) => match self.find(object, name, None, magic.get)? {
                Found::Magic(get, _) => self.call_magic(get, object, name, None),
                Found::Nothing(_) => Ok(Value::NULL),
                _ => self.get_property_quietly(object, name),
            },
        }
    }

    pub fn isset_property(&mut self, object: &Object, name: &Str) -> Result<bool> {
        Ok(match self.find(object, name, Some(Hook::Get), Class::of(object).magic.isset)? {
            Found::Slot(property) => !object.slots()[property.slot].dereferenced().is_null(),
            Found::Dynamic => dynamic_value(object, name).is_some_and(|value| !value.dereferenced().is_null()),
            Found::Hook(_, get) => !self.call_on(object, get, [])?.is_null(),
            Found::Magic(isset, _) => self.call_magic(isset, object, name, None)?.is_truthy(),
            Found::Elsewhere(instance) => self.isset_property(&instance, name)?,
            Found::Accessor(_, accessor) => !(accessor.get)(self, object)?.is_null(),
            Found::Handled(handlers) => !handlers.probe(self, object, name, Probe::Isset)?.is_null(),
            Found::Nothing(_) => false,
        })
    }

    /// Gives the value as it was stored, after any coercion.
    pub fn set_property(&mut self, object: &Object, name: &Str, value: Value) -> Result<Value> {
        match self.find(object, name, Some(Hook::Set), Class::of(object).magic.set)? {
            Found::Slot(property) | Found::Nothing(Lookup::Declared(property)) => {
                return self.write_declared(object, property, value, self.scope());
            }
            Found::Hook(property, set) => {
                self.require_writable(property, object, Write::Direct, self.scope())?;
                return self.call_on(object, set, [value.clone()]).map(|_| value);
            }
            Found::Magic(set, _) => return self.call_magic(set, object, name, Some(value.clone())).map(|_| value),
            Found::Elsewhere(instance) => return self.set_property(&instance, name, value),
            Found::Accessor(property, accessor) => return self.set_by_accessor(object, property, accessor, value),
            Found::Handled(handlers) => return handlers.set(self, object, name, value.clone()).map(|()| value),
            Found::Nothing(lookup) => self.require_reachable(lookup, object, name)?,
            Found::Dynamic => {}
        }
        let place = self.dynamic_place(object, name)?;
        // SAFETY: the place is in the object, which is held, and nothing has run since it was found.
        unsafe { self.assign(place, value) }
    }

    fn set_by_accessor(
        &mut self,
        object: &Object,
        property: &Property,
        accessor: &Accessor,
        value: Value,
    ) -> Result<Value> {
        let set = accessor.set.ok_or_else(|| self.readonly_accessor(object, property))?;
        let value = self.conform_to_property(property, value, self.is_strict(), "property")?;
        set(self, object, &value).map(|()| value)
    }

    /// As in PHP, a class whose accessors are sealed gives its own name, and not that of a subclass.
    #[cold]
    fn readonly_accessor(&mut self, object: &Object, property: &Property) -> Thrown {
        let class = Class::of(object);
        let class = if class.handlers().are_accessors_sealed { class.root() } else { class };
        self.error(format!("Cannot modify readonly property {}::${}", class.display_name(), property.name))
    }

    pub(super) fn write_declared(
        &mut self,
        object: &Object,
        property: &'static Property,
        value: Value,
        scope: Option<&'static Class>,
    ) -> Result<Value> {
        if let Some(check) = property.before_assign() {
            check(self, object, property)?;
        }
        self.require_writable(property, object, Write::Direct, scope)?;
        let value = self.conform_to_property(property, value, self.is_strict(), "property")?;
        if property.is_readonly() && object.has_flag(ObjectFlags::BEING_CLONED) {
            self.state::<Reinitialized>().0.push((object.address(), property.slot));
        }
        // SAFETY: the slot is in the object, which is held.
        unsafe { self.assign(object.slot_ptr(property.slot), value) }
    }

    /// Lets each readonly property of a clone be written once more, or ends that.
    pub(crate) fn allow_reinitialization(&mut self, clone: &Object, is_allowed: bool) {
        clone.set_flag(ObjectFlags::BEING_CLONED, is_allowed);
        self.state::<Reinitialized>().0.retain(|&(object, _)| object != clone.address());
    }

    pub(crate) fn require_writable(
        &mut self,
        property: &Property,
        object: &Object,
        write: Write,
        scope: Option<&'static Class>,
    ) -> Result<()> {
        if property.is_readonly() {
            let is_open = object.slots()[property.slot].is_undef()
                || (object.has_flag(ObjectFlags::BEING_CLONED)
                    && !self.state::<Reinitialized>().0.contains(&(object.address(), property.slot)));
            if !is_open || write == Write::Indirect {
                return Err(self.error(format!("Cannot {} readonly property {}", write.verb(), property.full_name())));
            }
        }
        self.require_set_access(property, write, scope)
    }

    pub(crate) fn require_set_access(
        &mut self,
        property: &Property,
        write: Write,
        scope: Option<&Class>,
    ) -> Result<()> {
        if property.allows(property.set_visibility, scope) {
            return Ok(());
        }
        let readonly =
            if property.is_readonly() && property.set_visibility == Visibility::Protected { " readonly" } else { "" };
        let (verb, visibility, scope) = (write.verb(), keyword(property.set_visibility), self.describe_scope());
        Err(self
            .error(format!("Cannot {verb} {visibility}(set){readonly} property {} from {scope}", property.full_name())))
    }

    fn dynamic_place(&mut self, object: &Object, name: &Str) -> Result<*mut Value> {
        let class = Class::of(object);
        self.notice_static_namesake(object, name);
        if dynamic_value(object, name).is_none() && !class.modifiers.contains(Modifiers::ALLOW_DYNAMIC_PROPERTIES) {
            let full_name = format!("{}::${name}", class.display_name());
            let is_sealed = class.is_builtin && class.modifiers.contains(Modifiers::FINAL);
            if is_sealed || class.kind == ClassKind::Enum || class.modifiers.contains(Modifiers::READONLY) {
                return Err(self.error(format!("Cannot create dynamic property {full_name}")));
            }
            self.raise_later(Level::Deprecated, format!("Creation of dynamic property {full_name} is deprecated"));
        }
        Ok(object.with_dynamic_properties(|properties| std::ptr::from_mut(properties.entry(Key::Str(name)))))
    }

    pub fn unset_property(&mut self, object: &Object, name: &Str) -> Result<()> {
        match self.find(object, name, None, Class::of(object).magic.unset)? {
            Found::Slot(property) | Found::Hook(property, _) if property.has_hooks() => {
                let class = Class::of(object).display_name();
                return Err(self.error(format!("Cannot unset hooked property {class}::${name}")));
            }
            Found::Slot(property) | Found::Hook(property, _) | Found::Nothing(Lookup::Declared(property)) => {
                self.require_writable(property, object, Write::Unset, self.scope())?;
                property.store(object, Value::UNDEF);
            }
            Found::Dynamic => {
                self.notice_static_namesake(object, name);
                drop(object.with_dynamic_properties(|properties| properties.remove(Key::Str(name))));
            }
            Found::Magic(unset, _) => drop(self.call_magic(unset, object, name, None)?),
            Found::Elsewhere(instance) => self.unset_property(&instance, name)?,
            Found::Accessor(..) => {
                return Err(self.error(format!("Cannot unset {}::${name}", Class::of(object).display_name())));
            }
            Found::Handled(handlers) => handlers.unset(self, object, name)?,
            Found::Nothing(lookup) => {
                self.require_reachable(lookup, object, name)?;
                self.notice_static_namesake(object, name);
            }
        }
        Ok(())
    }

    /// The property as a link in a chain of places.
    pub(crate) fn property_place(&mut self, object: &Object, name: &Str, access: Access) -> Result<*mut Value> {
        let full_name = || format!("{}::${name}", Class::of(object).display_name());
        let (value, is_hooked) = match self.find(object, name, Some(Hook::Get), Class::of(object).magic.get)? {
            Found::Slot(property) if self.hook_for(object, property, Hook::Set)?.is_some() => {
                (self.read_declared(object, property)?, true)
            }
            Found::Slot(property) | Found::Nothing(Lookup::Declared(property)) => {
                return self.declared_place(property, object, access);
            }
            Found::Dynamic => {
                self.notice_static_namesake(object, name);
                return self.reported_dynamic_place(object, name);
            }
            Found::Accessor(property, Accessor { set: None, .. })
                if Class::of(object).handlers().are_accessors_sealed =>
            {
                return Err(self.readonly_accessor(object, property));
            }
            Found::Accessor(_, accessor) => {
                let value = (accessor.get)(self, object)?;
                return self.detached_place(value);
            }
            Found::Handled(handlers) => {
                return match handlers.place(self, object, name, access)? {
                    Place::Stored(place) => Ok(self.stored_place(object, place)),
                    Place::Detached(value) => self.detached_place(value),
                };
            }
            Found::Hook(_, get) => (self.call_for_reference(object, get, [])?, true),
            Found::Magic(get, lookup) => {
                let value = self.guarded(get, object, name, |vm| vm.call_for_reference(object, get, [name.into()]))?;
                (self.conform_magic_result(get, lookup, value)?, false)
            }
            Found::Elsewhere(instance) => {
                let place = self.property_place(&instance, name, access);
                self.park(instance.into());
                return place;
            }
            Found::Nothing(lookup) => {
                self.require_reachable(lookup, object, name)?;
                self.dynamic_place(object, name)?;
                if access == Access::Update {
                    self.raise_later(Level::Warning, undefined_property(object, name));
                }
                return self.reported_dynamic_place(object, name);
            }
        };
        if !matches!(value.tag(), Tag::Object | Tag::Ref) {
            if is_hooked && !self.is_about_to_rebind() {
                return Err(self.error(format!("Indirect modification of {} is not allowed", full_name())));
            } else if !is_hooked {
                let message = format!("Indirect modification of overloaded property {} has no effect", full_name());
                self.raise(Level::Notice, message)?;
            }
        }
        self.detached_place(value)
    }

    /// The place of an undeclared property, found after any error handler has run, since that may move it.
    fn reported_dynamic_place(&mut self, object: &Object, name: &Str) -> Result<*mut Value> {
        self.report_deferred()?;
        Ok(object.with_dynamic_properties(|properties| std::ptr::from_mut(properties.entry(Key::Str(name)))))
    }

    /// For `+=` and its kin: makes a missing property null, unless a magic method or a type has a say, and tells
    /// whether it did. PHP finishes the update even if a handler throws, so the complaints are put off.
    pub(crate) fn create_for_update(&mut self, object: &Object, name: &Str) -> Result<bool> {
        match self.find(object, name, None, Class::of(object).magic.get)? {
            Found::Nothing(lookup @ Lookup::Dynamic) => {
                self.require_reachable(lookup, object, name)?;
                self.dynamic_place(object, name)?;
            }
            Found::Nothing(Lookup::Declared(property)) if property.ty.is_none() => {
                property.store(object, Value::NULL);
            }
            _ => return Ok(false),
        }
        self.raise_later(Level::Warning, undefined_property(object, name));
        Ok(true)
    }

    /// A place for a value that is not the property's own slot, and so cannot be bound to a reference.
    fn detached_place(&mut self, value: Value) -> Result<*mut Value> {
        if self.is_about_to_rebind() {
            return Err(self.error("Cannot assign by reference to overloaded object"));
        }
        Ok(self.park(value))
    }

    fn declared_place(&mut self, property: &'static Property, object: &Object, access: Access) -> Result<*mut Value> {
        let place = object.slot_ptr(property.slot);
        // SAFETY: the slot is in the object, which is held.
        let slot = unsafe { &mut *place };
        let is_restricted = property.is_readonly() || !property.allows(property.set_visibility, self.scope());
        // What an object holds may change even if the property that holds the object may not.
        if slot.tag() == Tag::Object && (access != Access::Reference || is_restricted) {
            return if access == Access::Reference { self.detached_place(slot.clone()) } else { Ok(place) };
        }
        match access {
            Access::Unset if slot.is_undef() => return Ok(self.park(Value::NULL)),
            Access::Update if slot.is_undef() && property.ty.is_some() => {
                return Err(self.uninitialized_property(property));
            }
            Access::Update if slot.is_undef() => {
                *slot = Value::NULL;
                self.warn(undefined_property(object, &property.name))?;
            }
            _ => {}
        }
        self.require_writable(property, object, Write::Indirect, self.scope())?;
        let Some(ty) = &property.ty else { return Ok(place) };
        if access == Access::Reference {
            if self.is_about_to_rebind() {
                self.request.rebinding = Some(property);
            } else if slot.is_undef() && !ty.tags.contains(TypeSet::NULL) {
                let name = property.full_name();
                return Err(
                    self.error(format!("Cannot access uninitialized non-nullable property {name} by reference"))
                );
            } else if slot.tag() != Tag::Ref {
                slot.make_reference().add_constraint(std::ptr::from_ref(property).cast());
            }
        } else if slot.tag() <= Tag::False && access != Access::Unset && self.next_link_is_an_element() {
            self.require_array_type(property, "property")?;
            if slot.is_undef() {
                *slot = Array::new().into();
            }
        }
        Ok(place)
    }

    /// Null and false may become an array only if the type allows one.
    pub(crate) fn require_array_type(&mut self, property: &Property, holder: &str) -> Result<()> {
        let Some(ty) = property.ty.as_ref().filter(|ty| !ty.tags.contains(TypeSet::ARRAY)) else { return Ok(()) };
        let (name, ty) = (property.full_name(), ty.describe(None));
        Err(self.type_error(format!("Cannot auto-initialize an array inside {holder} {name} of type {ty}")))
    }

    /// The instruction that will use the place being made.
    fn next_link_instr(&self) -> Option<&'static Instr> {
        let (code, pc) = self.frames().next()?.place_in_code()?;
        let [making, next, ..] = &code.code[pc..] else { return None };
        (making.op.info().output == Output::Place).then_some(next)
    }

    pub(crate) fn next_link(&self) -> Option<Opcode> {
        self.next_link_instr().map(|instr| instr.op)
    }

    /// Whether the place being made will be read before it is written, as by `+=`.
    pub(crate) fn is_about_to_update(&self) -> bool {
        self.next_link_instr().is_some_and(|next| match next.op {
            Opcode::Update | Opcode::UpdateDim | Opcode::UpdateProp => true,
            Opcode::DimPlace | Opcode::PropPlace => Access::decode(next.x) == Access::Update,
            _ => false,
        })
    }

    fn next_link_is_an_element(&self) -> bool {
        matches!(self.next_link(), Some(Opcode::DimPlace | Opcode::SetDim | Opcode::UpdateDim))
    }

    /// Whether the place being made is the target of `=&`, so that its old value does not matter.
    pub(crate) fn is_about_to_rebind(&self) -> bool {
        self.next_link() == Some(Opcode::BindRef)
    }
}

/// The readonly properties that a running `clone` has written, by object and slot.
#[derive(Default)]
struct Reinitialized(Vec<(usize, usize)>);

fn dynamic_value<'a>(object: &'a Object, name: &Str) -> Option<&'a Value> {
    object.dynamic_properties()?.get(Key::Str(name))
}

fn undefined_property(object: &Object, name: &Str) -> String {
    format!("Undefined property: {}::${name}", Class::of(object).display_name())
}
