//! What belongs to a class rather than to its objects: constants, static properties, defaults, `new` and `clone`.

use jitlab_bytecode::{ClassKind, Initializer, Modifiers};
use jitlab_runtime::{Array, Key, Object, ObjectFlags, Str, Tag, Value};

use super::{Class, Constant, Property};
use crate::callable::{Uncallable, keyword};
use crate::loader::Unit;
use crate::{Callable, Function, Result, Vm, closure};

/// A typed property that has never had a value. Unlike one that was unset, it does not call `__get`.
pub(super) fn uninitialized() -> Value {
    // SAFETY: an undefined value's payload means nothing to the runtime.
    unsafe { Value::from_raw(1, Tag::Undef) }
}

impl Vm {
    /// Computes a constant expression that was written in `unit`, inside the class `scope`.
    pub(crate) fn evaluate(
        &mut self,
        unit: &'static Unit,
        initializer: &Initializer,
        scope: Option<&'static Class>,
    ) -> Result<Value> {
        match initializer {
            Initializer::Literal(literal) => Ok(self.literal_value(literal)),
            Initializer::Code(id) => {
                let code = self.function_in_scope(unit, *id, scope);
                self.call(&Callable::new(code, scope.map_or(Value::UNDEF, Class::as_this)), [])
            }
        }
    }

    pub fn constant_value(&mut self, constant: &'static Constant) -> Result<&'static Value> {
        if let Some(value) = constant.value.get() {
            return Ok(value);
        }
        if constant.evaluating.replace(true) {
            return Err(self.error(format!("Cannot declare self-referencing constant self::{}", constant.name)));
        }
        let value = self.evaluate(constant.origin.0, &constant.origin.1.value, Some(constant.class));
        constant.evaluating.set(false);
        let mut value = value?;
        if constant.modifiers.contains(Modifiers::CASE) {
            let case = Object::new(&constant.class.shape);
            for (slot, value) in [(&constant.name).into(), value].into_iter().enumerate().take(case.slots().len()) {
                case.replace_slot(slot, value);
            }
            value = case.into();
        }
        Ok(constant.value.get_or_init(|| value))
    }

    /// `Class::NAME`, as the innermost PHP code sees it.
    pub fn class_constant(&mut self, class: &'static Class, name: &[u8]) -> Result<&'static Value> {
        let full_name = || format!("{}::{}", class.display_name(), String::from_utf8_lossy(name));
        match class.constants.get(name) {
            Some(constant) if constant.class.shows(constant.visibility, self.scope()) => self.constant_value(constant),
            Some(constant) => {
                Err(self.error(format!("Cannot access {} constant {}", keyword(constant.visibility), full_name())))
            }
            None => Err(self.error(format!("Undefined constant {}", full_name()))),
        }
    }

    /// Computes the defaults and the static properties, which may run PHP.
    pub fn initialize_class(&mut self, class: &'static Class) -> Result<()> {
        if class.initialized.get() {
            return Ok(());
        }
        if let Some(parent) = class.parent {
            self.initialize_class(parent)?;
        }
        let mut defaults = class.parent.map_or_else(Vec::new, |parent| parent.defaults().to_vec());
        defaults.resize(class.slots.len(), Value::UNDEF);
        for &property in class.properties.values().filter(|property| property.class == class) {
            let mut value = self.default_of(property)?;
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
        match property.origin.and_then(|(unit, decl)| Some((unit, decl.default.as_ref()?))) {
            Some((unit, default)) => {
                let value = self.evaluate(unit, default, Some(property.class))?;
                self.conform_to_property(property, value, true, "property")
            }
            None if property.is_virtual() => Ok(uninitialized()),
            None if property.ty.is_some() => Ok(uninitialized()),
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
            _ => Some(class.kind_keyword()),
        };
        if let Some(kind) = kind {
            return Err(self.error(format!("Cannot instantiate {kind} {}", class.display_name())));
        }
        if class.is_builtin && matches!(&*class.name, b"Closure" | b"Generator") {
            return Err(self.error(format!("Instantiation of class {} is not allowed", class.name)));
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
        copy.set_flag(ObjectFlags::BEING_CLONED, true);
        let outcome =
            class.magic.clone.map_or(Ok(Value::NULL), |method| self.call_on(&copy, method, [])).and_then(|_| {
                let mut changes = changes.into_iter().flat_map(Array::iter);
                changes.try_for_each(|(name, value): (Key, _)| {
                    self.set_property(&copy, &name.to_str(), value.copied()).map(drop)
                })
            });
        copy.set_flag(ObjectFlags::BEING_CLONED, false);
        outcome.map(|()| copy)
    }
}
