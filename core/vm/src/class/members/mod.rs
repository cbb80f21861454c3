//! A class's members: properties, constants and hooks. This file has what belongs to the class rather than to its
//! objects: static properties, defaults, `new` and `clone`.

mod constants;
mod constraints;
mod deprecation;
mod hooks;
pub mod lazy;
pub(crate) mod lookup;
pub(crate) mod properties;

use jitlab_bytecode::{ClassKind, Initializer, Modifiers, Opcode, TypeSet};
use jitlab_runtime::{Array, Key, Object, Str, Value};

pub(crate) use self::constants::ConstantWork;
use super::{Class, Property};
use crate::builtin::closure;
use crate::call::callable::{Uncallable, keyword};
use crate::{Function, RequestSlot, Result, Vm};

/// A typed property that has never had a value. Unlike one that was unset, it does not call `__get`.
pub(super) fn uninitialized() -> Value {
    Value::undefined_because(Value::NEVER_SET)
}

/// What a request has computed for a class, beside its constants and static properties.
pub struct Members {
    /// Empty unless the class has computed defaults.
    defaults: Box<[Value]>,
    /// Those of a backed enum, by their values.
    pub(super) cases: Array,
}

impl Class {
    /// The slot that must be filled before an instruction that names this class can take its fast path, if any.
    #[inline(always)]
    pub fn members_needed_by(&self, opcode: Opcode) -> Option<RequestSlot<Members>> {
        let is_needed = match opcode {
            Opcode::New => self.has_computed_members,
            Opcode::GetClassConstant => self.kind == ClassKind::Enum && self.declaration().backing_type.is_some(),
            Opcode::GetStaticProp | Opcode::GetStaticPropQuiet | Opcode::StaticPropPlace => true,
            _ => false,
        };
        is_needed.then_some(self.members)
    }

    /// What the slots of a new object hold, if that is the same in every request and one has been made.
    #[inline(always)]
    pub fn fixed_defaults(&self) -> Option<&[Value]> {
        self.literal_defaults.get().filter(|_| !self.has_computed_defaults).map(Box::as_ref)
    }
}

impl Property {
    pub(super) fn has_computed_default(&self) -> bool {
        matches!(self.default_initializer(), Some((_, Initializer::Code(_))))
    }
}

impl Vm {
    /// Computes the constants, the defaults and the static properties, which may run PHP.
    #[inline]
    pub fn initialize_class(&mut self, class: &'static Class) -> Result<()> {
        if self.is_filled(class.members) { Ok(()) } else { self.compute_members(class) }
    }

    fn compute_members(&mut self, class: &'static Class) -> Result<()> {
        if let Some(parent) = class.parent {
            self.initialize_class(parent)?;
        }
        if class.has_computed_members {
            for constant in class.constants.values().filter(|constant| constant.computed_slot().is_some()) {
                self.constant_value(constant)?;
            }
        }
        let cases = if class.declaration().backing_type.is_some() { self.index_cases(class)? } else { Array::new() };
        let mut defaults = self.inherited_defaults(class);
        // To look at each property would cost a request more than all the rest.
        let properties = class.properties.values().take_while(|_| class.has_computed_defaults || class.has_statics);
        for &property in properties.filter(|property| property.class == class) {
            if property.static_slot.is_none() && !class.has_computed_defaults {
                continue;
            }
            let value = self.default_of(property)?;
            // An autoloader may have used the class meanwhile.
            if self.is_filled(class.members) {
                return Ok(());
            }
            match property.static_slot {
                Some(slot) => self.set_slot_value(slot, with_type_of(property, value)),
                None => defaults[property.slot] = value,
            }
        }
        if !self.is_filled(class.members) {
            let members = Box::new(Members { defaults: defaults.into(), cases });
            // SAFETY: the request keeps the box until it ends, and its slots are cleared then.
            self.fill(class.members, Some(unsafe { &*std::ptr::from_ref(&*members) }));
            self.request.class_members.push(members);
        }
        Ok(())
    }

    /// A row for the class's defaults that starts with its parent's, or nothing if they are all literals.
    fn inherited_defaults(&mut self, class: &'static Class) -> Vec<Value> {
        if !class.has_computed_defaults {
            return Vec::new();
        }
        let mut defaults = class.parent.map_or_else(Vec::new, |parent| self.defaults_of(parent).to_vec());
        defaults.resize(class.slots.len(), Value::UNDEF);
        defaults
    }

    fn default_of(&mut self, property: &'static Property) -> Result<Value> {
        match property.default_initializer() {
            Some((unit, default @ Initializer::Code(_))) => {
                let value = self.evaluate(unit, default, Some(property.class))?;
                self.conform_to_property(property, value, true, "property")
            }
            _ => Ok(self.literal_default_of(property)),
        }
    }

    /// Undefined if the default is computed. The compiler has checked a literal against the type.
    fn literal_default_of(&mut self, property: &Property) -> Value {
        let make = || match property.default_initializer() {
            Some((_, Initializer::Literal(literal))) => {
                let value = self.engine.cache.lasting_value(literal);
                let wants_float = property.ty.as_ref().is_some_and(|ty| ty.tags & TypeSet::NUMBER == TypeSet::FLOAT);
                value.as_int().filter(|_| wants_float).map_or(value, |int| (int as f64).into())
            }
            Some(_) => Value::UNDEF,
            None if property.ty.is_some() || property.is_virtual() => uninitialized(),
            None => Value::NULL,
        };
        property.literal_default.get_or_init(make).clone()
    }

    /// What the slots of a new object hold. Until the class is initialized, the computed ones are undefined.
    #[inline(never)]
    pub(super) fn defaults_of(&mut self, class: &'static Class) -> &'static [Value] {
        if let Some(members) = self.declared(class.members).filter(|_| class.has_computed_defaults) {
            return &members.defaults;
        }
        let default_of = |slot: &Option<&Property>| slot.map_or(Value::UNDEF, |it| self.literal_default_of(it));
        class.literal_defaults.get_or_init(|| class.slots.iter().map(default_of).collect())
    }

    /// An object with default properties, of a class that [`Self::instantiate`] would accept and initialize.
    #[inline(always)]
    pub fn new_object(&mut self, class: &'static Class) -> Object {
        Object::new(&class.shape, class.fixed_defaults().unwrap_or_else(|| self.defaults_of(class)))
    }

    /// The property `Class::$name`, initialized, or why the innermost PHP code cannot reach it.
    pub(crate) fn static_property(
        &mut self,
        class: &'static Class,
        name: &Str,
    ) -> Result<std::result::Result<&'static Property, String>> {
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
                Ok(property)
            }
            Some(property) => Err(format!("Cannot access {} property {}", keyword(property.visibility), full_name())),
            None => Err(format!("Access to undeclared static property {}", full_name())),
        })
    }

    /// Where a static property lives until the request ends.
    #[inline(always)]
    pub(crate) fn static_place(&self, property: &Property) -> *mut Value {
        self.slot_place(property.static_slot.expect("the property is static"))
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
        match &class.name[..] {
            b"Closure" => return Err(self.error("Instantiation of class Closure is not allowed")),
            b"Generator" => {
                let message =
                    "The \"Generator\" class is reserved for internal use and cannot be manually instantiated";
                return Err(self.error(message));
            }
            _ => {}
        }
        self.initialize_class(class)?;
        let object = self.new_object(class);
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
        let is_unique = !class.handlers().is_cloneable || matches!(state, Some(None));
        if class.kind == ClassKind::Enum || class.is_throwable || is_unique {
            return Err(self.error(format!("Trying to clone an uncloneable object of class {}", class.display_name())));
        }
        class.magic.clone.map_or(Ok(()), |method| self.require_visible(method))?;
        if let Some(proxy) = self.clone_lazy(object, changes)? {
            return Ok(proxy);
        }
        let copy = self.copy_properties(object);
        if let Some(state) = state.flatten() {
            copy.set_native(state);
        }
        if self.is_closure(object) {
            closure::copy_variables(object, &copy);
        }
        if let Some(finish) = class.handlers().finish_clone {
            finish(self, object, &copy)?;
        }
        if let Some(method) = class.magic.clone {
            self.reinitializing(&copy, |vm| vm.call_on(&copy, method, []).map(drop))?;
        }
        if let Some(changes) = changes {
            self.reinitializing(&copy, |vm| changes.iter().try_for_each(|change| vm.change_clone(&copy, change)))?;
        }
        Ok(copy)
    }

    /// A new object with the same properties and hidden slots, but no native state. No `__clone` runs.
    pub fn copy_properties(&mut self, object: &Object) -> Object {
        let class = Class::of(object);
        let copy = self.new_object(class);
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
            copy.set_dynamic_properties(properties.clone());
        }
        copy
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

/// The value as a static property holds it.
fn with_type_of(property: &'static Property, value: Value) -> Value {
    if property.ty.is_none() {
        return value;
    }
    let cell = jitlab_runtime::Ref::new(value);
    cell.add_constraint(std::ptr::from_ref(property).cast());
    cell.into()
}
