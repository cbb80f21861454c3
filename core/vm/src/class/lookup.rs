//! Which property a name means to the code in a scope, and all that an object has.

use jitlab_bytecode::{Hook, Visibility};
use jitlab_runtime::{Array, Key, Object, Str, Value};

use super::{Class, Property, lazy};
use crate::{Result, Vm};

#[derive(Clone, Copy)]
pub(crate) enum Lookup {
    Declared(&'static Property),
    Dynamic,
    Hidden(&'static Property),
}

/// One property of an object.
pub struct PropertyValue {
    pub name: Str,
    pub declared: Option<&'static Property>,
    /// Undefined if the property has no value. A reference only if something else shares it.
    pub value: Value,
}

impl Class {
    /// # Safety
    /// As for [`Object::allocate`].
    #[inline(always)]
    pub unsafe fn allocate_object(&'static self, slot_count: usize) -> Object {
        // SAFETY: as the caller promises.
        unsafe { Object::allocate(&self.shape, slot_count) }
    }

    /// The property that `$this->name` is in this class's methods, whatever the subclass, if no hook can intervene.
    pub fn fixed_property(&'static self, name: &Str) -> Option<(&'static Property, crate::op::PropertyCache)> {
        let Lookup::Declared(property) = self.lookup(name, Some(self)) else { return None };
        (!property.has_hooks()).then(|| (property, property.cache(Some(self))))
    }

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
        match self.properties.get(name) {
            Some(property) if property.is_visible_from(scope) && !property.is_static() => Lookup::Declared(property),
            Some(property) if property.is_visible_from(scope) => Lookup::Dynamic,
            Some(property) if property.visibility != Visibility::Private || property.class == self => {
                Lookup::Hidden(property)
            }
            _ => Lookup::Dynamic,
        }
    }

    /// Whether code in `scope` that names this property gets it, or with no property, gets a dynamic one.
    pub(crate) fn exposes(&self, name: &Str, property: Option<&Property>, scope: Option<&'static Class>) -> bool {
        match (property, scope) {
            (Some(property), None) => property.visibility == Visibility::Public,
            (None, None) => true,
            _ => match self.lookup(name, scope) {
                Lookup::Declared(found) => property.is_some_and(|property| std::ptr::eq(found, property)),
                _ => property.is_none(),
            },
        }
    }

    /// All that an object stores, declared properties first, whatever their visibility. No hook or initializer runs.
    pub fn properties_of(object: &Object) -> Vec<PropertyValue> {
        let mut all = Self::all_properties(lazy::real_instance(object).unwrap_or(object));
        all.retain(|property| !property.declared.is_some_and(|it| it.is_virtual()));
        all
    }

    fn all_properties(object: &Object) -> Vec<PropertyValue> {
        let declared = Class::of(object).slots.iter().zip(object.slots()).filter_map(|(&declared, value)| {
            Some(PropertyValue { name: declared?.name.clone(), declared, value: value.element_copy() })
        });
        // A lazy object keeps its own state among them, under integer keys.
        let dynamic = object.dynamic_properties().into_iter().flat_map(Array::iter).filter_map(|(key, value)| {
            let Key::Str(name) = key else { return None };
            Some(PropertyValue { name: name.clone(), declared: None, value: value.element_copy() })
        });
        declared.chain(dynamic).collect()
    }

    /// The stored values that code in `scope` can see. See [`Vm::readable_properties`] for what PHP code would read.
    pub fn visible_properties(object: &Object, scope: Option<&'static Class>) -> Array {
        let mut visible = Array::new();
        for PropertyValue { name, declared, value } in Self::properties_of(object) {
            if !value.is_undef() && Class::of(object).exposes(&name, declared, scope) {
                visible.insert(&name, value);
            }
        }
        visible
    }
}

impl Vm {
    /// Each property that `wanted` accepts and that has a value, read through its hook. It initializes a lazy object.
    pub fn read_properties(
        &mut self,
        object: &Object,
        wanted: impl Fn(&PropertyValue) -> bool,
    ) -> Result<Vec<PropertyValue>> {
        let object = self.initialize_lazy(object)?;
        let mut properties = Class::all_properties(&object);
        properties.retain(wanted);
        for property in &mut properties {
            if let Some(get) = property.declared.and_then(|declared| declared.hooks[Hook::Get as usize]) {
                property.value = self.call_on(&object, get, [])?;
            }
        }
        properties.retain(|property| !property.value.is_undef());
        Ok(properties)
    }

    /// The properties that code in `scope` can read, as `get_object_vars` gives them.
    pub fn readable_properties(&mut self, object: &Object, scope: Option<&'static Class>) -> Result<Array> {
        let class = Class::of(object);
        let mut readable = Array::new();
        for property in self.read_properties(object, |it| class.exposes(&it.name, it.declared, scope))? {
            readable.insert(&property.name, property.value);
        }
        Ok(readable)
    }
}
