//! A class's members: properties, constants and hooks. This file has what belongs to the class rather than to its
//! objects: static properties, defaults, `new` and `clone`.

mod constants;
mod constraints;
mod deprecation;
mod hooks;
pub mod lazy;
pub(crate) mod lookup;
pub(crate) mod properties;

use jitlab_bytecode::{ClassKind, Modifiers};
use jitlab_runtime::{Array, Key, Object, Str, Value};

use super::{Class, Property};
use crate::builtin::closure;
use crate::call::callable::{Uncallable, keyword};
use crate::{Function, Result, Vm};

/// A typed property that has never had a value. Unlike one that was unset, it does not call `__get`.
pub(super) fn uninitialized() -> Value {
    Value::undefined_because(Value::NEVER_SET)
}

impl Vm {
    /// Computes the constants, the defaults and the static properties, which may run PHP.
    #[inline]
    pub fn initialize_class(&mut self, class: &'static Class) -> Result<()> {
        if class.initialized.get() { Ok(()) } else { self.compute_members(class) }
    }

    fn compute_members(&mut self, class: &'static Class) -> Result<()> {
        if let Some(parent) = class.parent {
            self.initialize_class(parent)?;
        }
        for constant in class.constants.values().filter(|constant| constant.may_run_code()) {
            self.constant_value(constant)?;
        }
        if class.declaration().backing_type.is_some() {
            let cases = self.index_cases(class)?;
            class.cases.get_or_init(|| cases);
        }
        let mut defaults = class.parent.map_or_else(Vec::new, |parent| parent.defaults().to_vec());
        defaults.resize(class.slots.len(), Value::UNDEF);
        for &property in class.properties.values().filter(|property| property.class == class) {
            let mut value = self.default_of(property)?;
            // An autoloader may have used the class meanwhile.
            if class.initialized.get() {
                return Ok(());
            }
            if !property.is_static() {
                defaults[property.slot] = value;
                continue;
            }
            if property.ty.is_some() {
                let cell = jitlab_runtime::Ref::new(value);
                cell.add_constraint(std::ptr::from_ref(property).cast());
                value = cell.into();
            }
            // SAFETY: nothing points at a static property before its class is initialized.
            unsafe { *property.static_value.get() = value };
        }
        class.shape.defaults.replace(defaults);
        class.initialized.set(true);
        Ok(())
    }

    fn default_of(&mut self, property: &'static Property) -> Result<Value> {
        match property.default_initializer() {
            Some((unit, default)) => {
                let value = self.evaluate(unit, default, Some(property.class))?;
                self.conform_to_property(property, value, true, "property")
            }
            None if property.ty.is_some() || property.is_virtual() => Ok(uninitialized()),
            None => Ok(Value::NULL),
        }
    }

    /// Where `Class::$name` lives, or why the innermost PHP code cannot reach it.
    pub(crate) fn static_property(
        &mut self,
        class: &'static Class,
        name: &Str,
    ) -> Result<std::result::Result<*mut Value, String>> {
        let full_name = || format!("{}::${name}", class.display_name());
        Ok(match class.properties.get(name).filter(|property| property.is_static()) {
            Some(property) if property.is_visible_from(self.scope()) => {
                self.initialize_class(class)?;
                if class.kind == ClassKind::Trait {
                    self.deprecated(format!(
                        "Accessing static trait property {} is deprecated, it should only be accessed on a class \
                         using the trait",
                        full_name()
                    ))?;
                }
                Ok(property.static_value.get())
            }
            Some(property) => Err(format!("Cannot access {} property {}", keyword(property.visibility), full_name())),
            None => Err(format!("Access to undeclared static property {}", full_name())),
        })
    }

    /// A new object whose constructor has not run.
    pub fn instantiate(&mut self, class: &'static Class) -> Result<Object> {
        let kind = match class.kind {
            ClassKind::Class => class.modifiers.contains(Modifiers::ABSTRACT).then_some("abstract class"),
            _ => Some(class.keyword()),
        };
        if let Some(kind) = kind {
            return Err(self.error(format!("Cannot instantiate {kind} {}", class.display_name())));
        }
        match &*class.name {
            b"Closure" => return Err(self.error("Instantiation of class Closure is not allowed")),
            b"Generator" => {
                let message =
                    "The \"Generator\" class is reserved for internal use and cannot be manually instantiated";
                return Err(self.error(message));
            }
            _ => {}
        }
        self.initialize_class(class)?;
        let object = class.new_object();
        if class.is_throwable {
            self.record_origin(&object);
        }
        Ok(object)
    }

    /// `new Class(…)`.
    pub fn construct(&mut self, class: &'static Class, arguments: impl IntoIterator<Item = Value>) -> Result<Object> {
        let object = self.instantiate(class)?;
        if let Some(constructor) = class.magic.construct {
            self.call_on(&object, constructor, arguments)?;
        }
        Ok(object)
    }

    pub(crate) fn require_visible(&mut self, method: &'static Function) -> Result<()> {
        if method.is_visible_from(self.scope()) {
            Ok(())
        } else {
            Err(self.cannot_call(Uncallable::Hidden(method), &Value::NULL))
        }
    }

    /// `clone($object, $changes)`.
    pub fn clone_object(&mut self, object: &Object, changes: Option<&Array>) -> Result<Object> {
        let class = Class::of(object);
        let state = object.native_state().map(|state| state.duplicate());
        if class.kind == ClassKind::Enum || class.is_throwable || matches!(state, Some(None)) {
            return Err(self.error(format!("Trying to clone an uncloneable object of class {}", class.display_name())));
        }
        class.magic.clone.map_or(Ok(()), |method| self.require_visible(method))?;
        if let Some(proxy) = self.clone_lazy(object, changes)? {
            return Ok(proxy);
        }
        let copy = class.new_object();
        for (slot, value) in object.slots().iter().enumerate() {
            let value = value.element_copy();
            if let Some((reference, property)) =
                value.as_reference().zip(class.slots[slot].filter(|property| property.ty.is_some()))
            {
                reference.add_constraint(std::ptr::from_ref(property).cast());
            }
            copy.replace_slot(slot, value);
        }
        if let Some(properties) = object.dynamic_properties() {
            copy.with_dynamic_properties(|own| *own = properties.clone());
        }
        if let Some(state) = state.flatten() {
            copy.set_native(state);
        }
        if self.is_closure(object) {
            closure::copy_variables(object, &copy);
        }
        if let Some(method) = class.magic.clone {
            self.reinitializing(&copy, |vm| vm.call_on(&copy, method, []).map(drop))?;
        }
        if let Some(changes) = changes {
            self.reinitializing(&copy, |vm| changes.iter().try_for_each(|change| vm.change_clone(&copy, change)))?;
        }
        Ok(copy)
    }

    /// Lets `write` set each readonly property once more.
    fn reinitializing(&mut self, copy: &Object, write: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        self.allow_reinitialization(copy, true);
        let outcome = write(self);
        self.allow_reinitialization(copy, false);
        outcome
    }

    fn change_clone(&mut self, copy: &Object, (name, value): (Key, &Value)) -> Result<()> {
        if value.as_reference().is_some_and(|reference| reference.ref_count() > 1) {
            return Err(self.error("Cannot assign by reference when cloning with updated properties"));
        }
        self.set_property(copy, &name.to_str(), value.copied()).map(drop)
    }
}
