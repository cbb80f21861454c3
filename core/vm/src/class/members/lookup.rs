//! Which property a name means to the code in a scope, and all that an object has.

use jitlab_bytecode::{Hook, Visibility};
use jitlab_runtime::{Array, Key, Object, Str, Value};

use super::lazy;
use crate::class::{Class, Property};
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
    /// The ancestor that has no parent, which may be this class.
    pub fn root(&'static self) -> &'static Class {
        self.lineage.first().unwrap_or(&self)
    }

    /// # Safety
    /// As for [`Object::allocate`].
    #[inline(always)]
    pub unsafe fn allocate_object(&'static self, slot_count: usize) -> Object {
        // SAFETY: as the caller promises.
        unsafe { Object::allocate(&self.shape, slot_count) }
    }

    /// The property that `$this->name` is in this class's methods, whatever the subclass, if no hook can intervene.
    pub fn fixed_property(&'static self, name: &Str) -> Option<(&'static Property, crate::code::cache::PropertyCache)> {
        let Lookup::Declared(property) = self.lookup_unless_hidden(name, Some(self)) else { return None };
        (!property.has_hooks()).then(|| (property, property.cache(Some(self))))
    }

    /// For sites and their caches, which must leave to a class's handlers whatever those may claim.
    pub(crate) fn lookup_unless_hidden(&self, name: &Str, scope: Option<&'static Class>) -> Lookup {
        if self.may_hide_property(name) { Lookup::Dynamic } else { self.lookup(name, scope) }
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
            Some(PropertyValue { name: declared?.name.to_str(), declared, value: value.element_copy() })
        });
        // A lazy object keeps its own state among them, under integer keys.
        let dynamic = object.dynamic_properties().into_iter().flat_map(Array::iter).filter_map(|(key, value)| {
            let Key::Str(name) = key else { return None };
            Some(PropertyValue { name: name.clone(), declared: None, value: value.element_copy() })
        });
        declared.chain(dynamic).collect()
    }

    /// Whether code in `scope` could read the property, even if it is null. No hook or magic method runs.
    pub fn has_visible_property(object: &Object, name: &Str, scope: Option<&'static Class>) -> bool {
        match Class::of(object).lookup(name, scope) {
            Lookup::Declared(property) => {
                let is_computed = property.hooks[Hook::Get as usize].is_some() || property.accessor.is_some();
                is_computed || !object.slots()[property.slot].is_undef()
            }
            Lookup::Dynamic => object.dynamic_properties().is_some_and(|all| all.get(Key::Str(name)).is_some()),
            Lookup::Hidden(_) => false,
        }
    }

    /// The stored values that code in `scope` can see. See [`PropertyReader`] for what PHP code would read.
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

/// Reads an object's properties one at a time, through their hooks.
///
/// As in PHP, which properties there are is settled at the start, and a declared one is read when its turn comes.
pub struct PropertyReader {
    object: Object,
    waiting: std::vec::IntoIter<PropertyValue>,
}

impl PropertyReader {
    /// It initializes a lazy object.
    pub fn all(vm: &mut Vm, object: &Object) -> Result<Self> {
        Self::new(vm, object, |_| true)
    }

    /// Only those that code in `scope` can see.
    pub fn visible(vm: &mut Vm, object: &Object, scope: Option<&'static Class>) -> Result<Self> {
        Self::new(vm, object, |property| Class::of(object).exposes(&property.name, property.declared, scope))
    }

    fn new(vm: &mut Vm, object: &Object, is_wanted: impl Fn(&PropertyValue) -> bool) -> Result<Self> {
        let object = vm.initialize_lazy(object)?;
        let mut properties = Class::all_properties(&object);
        properties.retain(is_wanted);
        Ok(Self { object, waiting: properties.into_iter() })
    }

    pub fn next(&mut self, vm: &mut Vm) -> Result<Option<PropertyValue>> {
        for mut property in &mut self.waiting {
            if let Some(declared) = property.declared {
                // The earlier copy must not make a reference look shared.
                drop(property.value.take());
                property.value = match declared.hooks[Hook::Get as usize] {
                    Some(get) => vm.call_on(&self.object, get, [])?,
                    None => self.object.slots()[declared.slot].element_copy(),
                };
            }
            if !property.value.is_undef() {
                return Ok(Some(property));
            }
        }
        Ok(None)
    }
}
