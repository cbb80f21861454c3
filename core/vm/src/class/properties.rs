//! Reads and writes an object's properties: visibility, types, `readonly` and the magic methods.

use jitlab_bytecode::{Access, ClassKind, Modifiers, TypeSet, Visibility};
use jitlab_runtime::{Array, Key, Object, ObjectFlags, Str, Tag, Value, layout};

use super::{Class, Property};
use crate::callable::keyword;
use crate::op::PropertyCache;
use crate::{Function, Level, Result, Thrown, Vm, type_name};

#[derive(Clone, Copy)]
pub(crate) enum Lookup {
    Declared(&'static Property),
    Dynamic,
    Hidden(&'static Property),
}

/// A magic method that is running for this object and name, and so is not called for them again.
pub(crate) type MagicGuard = (usize, usize, Str);

/// One property of an object.
pub struct PropertyValue {
    pub name: Str,
    pub declared: Option<&'static Property>,
    /// Undefined if the property has no value. A reference only if something else shares it.
    pub value: Value,
}

impl Class {
    pub(crate) fn lookup(&self, name: &Str, scope: Option<&'static Class>) -> Lookup {
        // A class's own private property is never replaced, as far as that class can see.
        if let Some(scope) = scope.filter(|&scope| scope != self && self.is_a(scope))
            && let Some(own) = scope.properties.get(name)
            && own.visibility == Visibility::Private
            && own.class == scope
            && !own.is_static()
        {
            return Lookup::Declared(own);
        }
        match self.properties.get(name).filter(|property| !property.is_static()) {
            Some(property) if property.is_visible_from(scope) => Lookup::Declared(property),
            Some(property) if property.visibility != Visibility::Private || property.class == self => {
                Lookup::Hidden(property)
            }
            _ => Lookup::Dynamic,
        }
    }

    /// All properties of an object, declared ones first, whatever their visibility.
    pub fn properties_of(object: &Object) -> Vec<PropertyValue> {
        let declared = Class::of(object).slots.iter().zip(object.slots()).filter_map(|(&declared, value)| {
            Some(PropertyValue { name: declared?.name.clone(), declared, value: value.element_copy() })
        });
        let dynamic = object.dynamic_properties().into_iter().flat_map(Array::iter);
        declared
            .chain(dynamic.map(|(name, value)| PropertyValue {
                name: name.to_str(),
                declared: None,
                value: value.element_copy(),
            }))
            .collect()
    }

    /// The properties with a value that code in `scope` can see, as `get_object_vars` gives them.
    pub fn visible_properties(object: &Object, scope: Option<&'static Class>) -> Array {
        let mut visible = Array::new();
        for PropertyValue { name, declared, value } in Self::properties_of(object) {
            let is_meant = |property: &Property| matches!(Class::of(object).lookup(&name, scope), Lookup::Declared(found) if std::ptr::eq(found, property));
            if !value.is_undef() && declared.is_none_or(is_meant) {
                visible.insert(&name, value);
            }
        }
        visible
    }
}

impl Property {
    pub(crate) fn cache(&self, class: &Class, scope: Option<&Class>) -> PropertyCache {
        let mut overwritable = if self.is_readonly() { TypeSet::empty() } else { TypeSet::MIXED };
        // A slot that was unset belongs to `__set`.
        overwritable.set(TypeSet::UNDEF, class.magic.set.is_none());
        PropertyCache {
            offset: layout::OBJECT_SLOTS as u32 + (self.slot * size_of::<Value>()) as u32,
            accepts: self.ty.as_ref().map_or(TypeSet::MIXED, |ty| ty.tags).bits(),
            overwritable: if self.allows(self.set_visibility, scope) { overwritable.bits() } else { 0 },
        }
    }
}

/// A declared slot that magic methods must leave alone: it has a value, or has never had one.
fn is_claimed(slot: &Value) -> bool {
    !slot.is_undef() || slot.payload() == super::members::uninitialized().payload()
}

impl Vm {
    /// The property's stored form, if the innermost PHP code can reach one without magic.
    fn stored<'o>(&self, object: &'o Object, name: &Str) -> (Lookup, Option<&'o Value>) {
        let lookup = Class::of(object).lookup(name, self.scope());
        let stored = match lookup {
            Lookup::Declared(property) => Some(&object.slots()[property.slot]).filter(|slot| is_claimed(slot)),
            Lookup::Dynamic => object.dynamic_properties().and_then(|properties| properties.get(Key::Str(name))),
            Lookup::Hidden(_) => None,
        };
        (lookup, stored)
    }

    fn available_magic(
        &self,
        method: Option<&'static Function>,
        object: &Object,
        name: &Str,
    ) -> Option<&'static Function> {
        method.filter(|method| !self.magic_guards.contains(&(method.address(), object.address(), name.clone())))
    }

    /// Calls the magic method, if there is one and it is not already running for this property.
    fn try_magic(
        &mut self,
        method: Option<&'static Function>,
        object: &Object,
        name: &Str,
        value: Option<Value>,
    ) -> Option<Result<Value>> {
        let method = self.available_magic(method, object, name)?;
        Some(
            self.guarded(method, object, name, |vm| vm.call_on(object, method, [name.into()].into_iter().chain(value))),
        )
    }

    fn guarded<R>(&mut self, method: &Function, object: &Object, name: &Str, call: impl FnOnce(&mut Self) -> R) -> R {
        self.magic_guards.push((method.address(), object.address(), name.clone()));
        let result = call(self);
        self.magic_guards.pop();
        result
    }

    #[cold]
    fn hidden_property(&mut self, property: &Property, object: &Object) -> Thrown {
        self.error(format!(
            "Cannot access {} property {}::${}",
            keyword(property.visibility),
            Class::of(object).display_name(),
            property.name
        ))
    }

    #[cold]
    fn uninitialized_property(&mut self, property: &Property) -> Thrown {
        self.error(format!("Typed property {} must not be accessed before initialization", property.full_name()))
    }

    /// `$object->name`, as the innermost PHP code reads it.
    pub fn get_property(&mut self, object: &Object, name: &Str) -> Result<Value> {
        let (class, (lookup, stored)) = (Class::of(object), self.stored(object, name));
        if let Some(value) = stored.filter(|value| !value.is_undef()) {
            return Ok(value.copied());
        }
        let magic = if stored.is_none() { self.try_magic(class.magic.get, object, name, None) } else { None };
        match (magic, lookup) {
            (Some(value), Lookup::Declared(property)) => self.conform_to_property(property, value?, false, "property"),
            (Some(value), _) => value,
            (None, Lookup::Hidden(property)) => Err(self.hidden_property(property, object)),
            (None, Lookup::Declared(property)) if property.ty.is_some() => Err(self.uninitialized_property(property)),
            (None, _) => {
                self.warn(format!("Undefined property: {}::${name}", class.display_name())).map(|()| Value::NULL)
            }
        }
    }

    /// `$object->name ?? null`.
    pub fn get_property_quietly(&mut self, object: &Object, name: &Str) -> Result<Value> {
        let class = Class::of(object);
        if let Some(value) = self.stored(object, name).1 {
            return Ok(if value.is_undef() { Value::NULL } else { value.copied() });
        }
        if self.try_magic(class.magic.isset, object, name, None).transpose()?.is_some_and(|is_set| !is_set.is_truthy())
        {
            return Ok(Value::NULL);
        }
        self.try_magic(class.magic.get, object, name, None).unwrap_or(Ok(Value::NULL))
    }

    pub fn isset_property(&mut self, object: &Object, name: &Str) -> Result<bool> {
        match self.stored(object, name).1 {
            Some(value) => Ok(!value.dereferenced().is_null()),
            None => Ok(self
                .try_magic(Class::of(object).magic.isset, object, name, None)
                .transpose()?
                .is_some_and(|is_set| is_set.is_truthy())),
        }
    }

    /// Gives the value as it was stored, after any coercion.
    pub fn set_property(&mut self, object: &Object, name: &Str, value: Value) -> Result<Value> {
        let (lookup, stored) = self.stored(object, name);
        if stored.is_none()
            && let Some(outcome) = self.try_magic(Class::of(object).magic.set, object, name, Some(value.clone()))
        {
            return outcome.map(|_| value);
        }
        let (place, value) = match lookup {
            Lookup::Hidden(property) => return Err(self.hidden_property(property, object)),
            Lookup::Declared(property) => {
                self.require_writable(property, object, "modify")?;
                (
                    object.slot_ptr(property.slot),
                    self.conform_to_property(property, value, self.is_strict(), "property")?,
                )
            }
            Lookup::Dynamic => (self.dynamic_place(object, name)?, value),
        };
        // SAFETY: the place is in the object, which is held, and nothing has run since it was found.
        unsafe { self.assign(place, value) }
    }

    fn require_writable(&mut self, property: &Property, object: &Object, verb: &str) -> Result<()> {
        let has_value = !object.slots()[property.slot].is_undef() || verb.starts_with("indirectly");
        if property.is_readonly() && has_value && !object.has_flag(ObjectFlags::BEING_CLONED) {
            return Err(self.error(format!("Cannot {verb} readonly property {}", property.full_name())));
        }
        if property.allows(property.set_visibility, self.scope()) {
            return Ok(());
        }
        let readonly =
            if property.is_readonly() && property.set_visibility == Visibility::Protected { " readonly" } else { "" };
        let (visibility, scope) = (keyword(property.set_visibility), self.describe_scope());
        Err(self
            .error(format!("Cannot {verb} {visibility}(set){readonly} property {} from {scope}", property.full_name())))
    }

    fn dynamic_place(&mut self, object: &Object, name: &Str) -> Result<*mut Value> {
        let class = Class::of(object);
        let is_new = object.dynamic_properties().is_none_or(|properties| properties.get(Key::Str(name)).is_none());
        if is_new && !class.modifiers.contains(Modifiers::ALLOW_DYNAMIC_PROPERTIES) {
            let full_name = format!("{}::${name}", class.display_name());
            if class.kind == ClassKind::Enum || class.modifiers.contains(Modifiers::READONLY) || self.is_closure(object)
            {
                return Err(self.error(format!("Cannot create dynamic property {full_name}")));
            }
            self.raise_later(Level::Deprecated, format!("Creation of dynamic property {full_name} is deprecated"));
        }
        Ok(object.with_dynamic_properties(|properties| std::ptr::from_mut(properties.entry(Key::Str(name)))))
    }

    pub fn unset_property(&mut self, object: &Object, name: &Str) -> Result<()> {
        let (lookup, stored) = self.stored(object, name);
        if stored.is_none()
            && let Some(outcome) = self.try_magic(Class::of(object).magic.unset, object, name, None)
        {
            return outcome.map(drop);
        }
        match lookup {
            Lookup::Hidden(property) => return Err(self.hidden_property(property, object)),
            Lookup::Dynamic => drop(object.with_dynamic_properties(|properties| properties.remove(Key::Str(name)))),
            Lookup::Declared(property) => {
                self.require_writable(property, object, "unset")?;
                let old = object.replace_slot(property.slot, Value::UNDEF);
                if let Some(reference) = old.as_reference().filter(|_| property.ty.is_some()) {
                    reference.remove_constraint();
                }
            }
        }
        Ok(())
    }

    /// The property as a link in a chain of places.
    pub(crate) fn property_place(&mut self, object: &Object, name: &Str, access: Access) -> Result<*mut Value> {
        let (class, (lookup, stored)) = (Class::of(object), self.stored(object, name));
        if let Some(getter) = self.available_magic(class.magic.get.filter(|_| stored.is_none()), object, name) {
            let value = self.guarded(getter, object, name, |vm| vm.call_for_reference(object, getter, name.into()))?;
            if !matches!(value.tag(), Tag::Object | Tag::Ref) {
                self.raise_later(
                    Level::Notice,
                    format!(
                        "Indirect modification of overloaded property {}::${name} has no effect",
                        class.display_name()
                    ),
                );
            }
            return Ok(self.park(value));
        }
        let is_missing = stored.is_none_or(Value::is_undef);
        match lookup {
            Lookup::Hidden(property) => Err(self.hidden_property(property, object)),
            _ if is_missing && access == Access::Unset => Ok(self.park(Value::NULL)),
            Lookup::Declared(property) => self.declared_place(property, object, access),
            Lookup::Dynamic => {
                if is_missing && access == Access::Update {
                    self.raise_later(Level::Warning, format!("Undefined property: {}::${name}", class.display_name()));
                }
                self.dynamic_place(object, name)
            }
        }
    }

    fn declared_place(&mut self, property: &'static Property, object: &Object, access: Access) -> Result<*mut Value> {
        let place = object.slot_ptr(property.slot);
        // SAFETY: the slot is in the object, which is held.
        let slot = unsafe { &mut *place };
        // What an object holds may change even if the property that holds the object may not.
        if slot.tag() == Tag::Object && access != Access::Reference {
            return Ok(place);
        }
        self.require_writable(property, object, "indirectly modify")?;
        let Some(ty) = &property.ty else { return Ok(place) };
        if access != Access::Reference && !slot.is_null() {
            return Ok(place);
        }
        if slot.is_undef() && access == Access::Update {
            return Err(self.uninitialized_property(property));
        }
        if slot.is_undef()
            && access == Access::Reference
            && !ty.tags.contains(TypeSet::NULL)
            && !self.is_about_to_rebind()
        {
            return Err(self.error(format!(
                "Cannot access uninitialized non-nullable property {} by reference",
                property.full_name()
            )));
        }
        if slot.is_undef() && access == Access::Write {
            if !ty.tags.contains(TypeSet::ARRAY) {
                return Err(self.uninitialized_property(property));
            }
            *slot = Array::new().into();
        } else if slot.tag() != Tag::Ref && (access == Access::Reference || !ty.tags.contains(TypeSet::ARRAY)) {
            // Whatever is then stored through the place meets the type.
            slot.make_reference().add_constraint(std::ptr::from_ref(property).cast());
        }
        Ok(place)
    }

    /// Whether the place being made is the target of `=&`, so that its old value does not matter.
    pub(crate) fn is_about_to_rebind(&self) -> bool {
        let next =
            self.frames().next().and_then(|frame| frame.function.bytecode()?.code.get(frame.pc_index() as usize + 1));
        next.is_some_and(|instr| instr.op == jitlab_bytecode::Opcode::BindRef)
    }

    /// `holder` is how the message names the property.
    pub(crate) fn conform_to_property(
        &mut self,
        property: &Property,
        mut value: Value,
        strict: bool,
        holder: &str,
    ) -> Result<Value> {
        let Some(ty) = &property.ty else { return Ok(value) };
        if self.conform(ty, &mut value, strict)? {
            return Ok(value);
        }
        Err(self.type_error(format!(
            "Cannot assign {} to {holder} {} of type {}",
            type_name(&value),
            property.full_name(),
            ty.describe(None)
        )))
    }

    /// PHP's assignment: through a reference, and subject to its type. Gives the value as it was stored.
    ///
    /// # Safety
    /// `place` points at a value.
    pub(crate) unsafe fn assign(&mut self, place: *mut Value, value: Value) -> Result<Value> {
        // SAFETY: as the caller promises.
        let place = unsafe { &mut *place };
        match place.as_reference() {
            Some(reference) => self.assign_reference(&reference.clone(), value),
            None => {
                *place = value.clone();
                Ok(value)
            }
        }
    }

    /// Assigns to a by-reference argument.
    pub fn assign_reference(&mut self, reference: &jitlab_runtime::Ref, mut value: Value) -> Result<Value> {
        if let Some(property) = Property::constraining(reference) {
            let holder = if property.is_static() && reference.ref_count() <= 2 {
                "property"
            } else {
                "reference held by property"
            };
            value = self.conform_to_property(property, value, self.is_strict(), holder)?;
        }
        reference.replace(value.clone());
        Ok(value)
    }
}

impl Property {
    pub(crate) fn constraining(reference: &jitlab_runtime::Ref) -> Option<&'static Self> {
        // SAFETY: the only constraints are properties, which are never freed.
        unsafe { reference.constraint().cast::<Self>().as_ref() }
    }
}
