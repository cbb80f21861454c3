//! `ReflectionProperty` and `PropertyHookType`.

use jitlab_bytecode::Hook;
use jitlab_vm::builtin::{BuiltinClass, Library, OrFalse, methods};
use jitlab_vm::class::Property;
use jitlab_vm::class::members::lazy;
use jitlab_vm::{Array, Class, Function, Key, Modifiers, Native, Object, Result, Str, Thrown, Value, Visibility, Vm};

use super::attribute::{self, Target};
use super::class::ReflectedClass;
use super::function::ReflectedFunction;
use super::lazy::require_instance;
use super::types::ReflectedType;
use super::{
    Reflected, class_from, doc_comment, exception, modifier, modifier_bits, optional_object, receiver, reflector, text,
};

/// Indexed by [`Hook`].
pub(super) const HOOK_NAMES: [&str; 2] = ["get", "set"];

#[derive(Clone)]
pub(super) struct ReflectedProperty {
    /// The class that declares it, or that of the object which has it as a dynamic property.
    pub class: &'static Class,
    pub name: Str,
    pub declared: Option<&'static Property>,
}

receiver!(ReflectedProperty);

impl Native for ReflectedProperty {}

impl Reflected for ReflectedProperty {
    fn class_name(&self) -> &'static str {
        "ReflectionProperty"
    }

    fn public_properties(&self) -> [Option<Str>; 2] {
        [Some(self.name.clone()), Some(self.class.name.to_str())]
    }
}

impl ReflectedProperty {
    pub fn declared(property: &'static Property) -> Self {
        Self { class: property.class, name: property.name.to_str(), declared: Some(property) }
    }

    pub fn dynamic(class: &'static Class, name: Str) -> Self {
        Self { class, name, declared: None }
    }

    pub fn find(class: &'static Class, name: &Str, object: Option<&Object>) -> Option<Self> {
        let is_stored =
            |object: &Object| object.dynamic_properties().is_some_and(|all| all.get(Key::Str(name)).is_some());
        let is_handled = class.handlers().properties.is_some_and(|handlers| handlers.shows(name));
        let dynamic =
            || object.filter(|object| is_handled || is_stored(object)).map(|_| Self::dynamic(class, name.clone()));
        class.property_named(name).map(Self::declared).or_else(dynamic)
    }

    pub fn missing(vm: &mut Vm, class: &Class, name: &Str) -> Thrown {
        exception(vm, format!("Property {}::${name} does not exist", class.display_name()))
    }

    pub fn declared_type(&self) -> Option<ReflectedType> {
        ReflectedType::of(self.declared?.ty.as_ref()?.decl)
    }

    pub fn hooks(&self) -> impl Iterator<Item = (&'static str, &'static Function)> {
        let hooks = self.declared.map_or([None, None], |property| property.hooks);
        HOOK_NAMES.into_iter().zip(hooks).filter_map(|(name, hook)| Some((name, hook?)))
    }

    /// `kind` is a case of `PropertyHookType`, whose second property is its value.
    fn hook(&self, kind: &Object) -> Option<&'static Function> {
        let wanted = kind.slots()[1].as_str()?;
        self.hooks().find(|(name, _)| name.as_bytes() == &**wanted).map(|(_, hook)| hook)
    }

    fn as_static(&self) -> Option<&'static Property> {
        self.declared.filter(|property| property.is_static())
    }

    fn has_modifier(&self, bit: i64) -> bool {
        self.get_modifiers() & bit != 0
    }

    /// The property that stores the value in this object. A subclass may declare it again, or for the first time.
    fn in_class_of(&self, object: &Object) -> Option<&'static Property> {
        let class = Class::of(object);
        match self.declared {
            Some(declared) if class == self.class || declared.visibility == Visibility::Private => Some(declared),
            declared => class.properties.get(&self.name).copied().or(declared),
        }
    }

    /// The value, if it is simply in its slot.
    fn stored_value(&self, object: &Object) -> Option<Value> {
        let property = self.in_class_of(object).filter(|property| self.is_default() && !property.has_hooks())?;
        let value = &object.slots()[property.slot];
        (!value.is_undef() && Class::of(object).handlers().properties.is_none()).then(|| value.copied())
    }

    /// The property, if a raw access has hooks to go round. `verb` is `get` or `set`.
    fn hooked_storage(&self, vm: &mut Vm, object: &Object, verb: &str) -> Result<Option<&'static Property>> {
        let property = self.in_class_of(object);
        if property.is_some_and(Property::is_static) {
            return Err(exception(vm, format!("May not use {verb}RawValue on static properties")));
        }
        self.instance(vm, Some(object))?;
        match property.filter(|property| property.has_hooks()) {
            Some(property) if property.is_virtual() => {
                let (access, class) = (if verb == "get" { "read from" } else { "write to" }, Class::of(object));
                Err(vm.error(format!("Must not {access} virtual property {}::${}", class.display_name(), self.name)))
            }
            stored => Ok(stored),
        }
    }

    fn skip_initialization(&self, vm: &mut Vm, object: &Object, value: Option<&Value>) -> Result<()> {
        require_instance(vm, object, self.class)?;
        let property = self.in_class_of(object);
        let kind = match property {
            None => "dynamic",
            Some(property) if property.is_static() => "static",
            Some(property) if property.is_virtual() => "virtual",
            Some(property) => return vm.skip_lazy_initialization(object, property, value.cloned()),
        };
        let method = vm.frames().next().expect("a built-in is running").function.name;
        let class = property.map_or(self.class, |property| property.class).display_name();
        Err(exception(vm, format!("Can not use {method} on {kind} property {class}::${}", self.name)))
    }

    /// Checks the first argument.
    fn instance<'o>(&self, vm: &mut Vm, object: Option<&'o Object>) -> Result<&'o Object> {
        match object {
            Some(object) if Class::of(object).is_a(self.class) => Ok(object),
            Some(_) => Err(exception(vm, "Given object is not an instance of the class this property was declared in")),
            None => Err(vm.argument_error("TypeError", 1, "must be provided for instance properties")),
        }
    }
}

#[methods(METHODS)]
impl ReflectedProperty {
    #[php("__construct")]
    fn construct(vm: &mut Vm, this: &Object, #[php("object|string")] class: &Value, property: &Str) -> Result<()> {
        let owner = class_from(vm, class, 0)?;
        let found = Self::find(owner, property, class.as_object());
        found.ok_or_else(|| Self::missing(vm, owner, property)).map(|found| found.attach_to(this))
    }

    #[php("__toString")]
    fn describe(&self, vm: &mut Vm) -> Result<Str> {
        text::render(vm, |writer| writer.property(self))
    }

    fn get_name(&self) -> Str {
        self.name.clone()
    }

    #[firm]
    fn get_mangled_name(&self) -> Str {
        self.declared.map_or_else(|| self.name.clone(), |property| property.key_in_array.to_str())
    }

    fn get_value(&self, vm: &mut Vm, object: Option<&Object>) -> Result<Value> {
        if let Some(property) = self.as_static() {
            return vm.static_value_of(property)?.ok_or_else(|| {
                let name = property.full_name();
                vm.error(format!("Typed static property {name} must not be accessed before initialization"))
            });
        }
        let object = self.instance(vm, object)?;
        if let Some(value) = self.stored_value(object) {
            return Ok(value);
        }
        vm.within_class(self.class, |vm| vm.get_property(object, &self.name))
    }

    fn set_value(&self, vm: &mut Vm, object_or_value: &Value, #[default(Value::UNDEF)] value: &Value) -> Result<()> {
        let Some(property) = self.as_static() else {
            if value.is_undef() {
                let message = "ReflectionProperty::setValue() expects exactly 2 arguments, 1 given";
                return Err(vm.throw_new("ArgumentCountError", message));
            }
            let Some(object) = object_or_value.as_object() else {
                let complaint = format!("must be of type object, {} given", jitlab_vm::type_name(object_or_value));
                return Err(vm.argument_error("TypeError", 1, complaint));
            };
            return vm.within_class(self.class, |vm| vm.set_property(object, &self.name, value.clone()).map(drop));
        };
        if value.is_undef() {
            vm.deprecated("Calling ReflectionProperty::setValue() with a single argument is deprecated")?;
            return vm.assign_static(property, object_or_value.clone());
        }
        if !object_or_value.is_null() && object_or_value.as_object().is_none() {
            vm.deprecated(
                "Calling ReflectionProperty::setValue() with a 1st argument which is not null or an object is deprecated",
            )?;
        }
        vm.assign_static(property, value.clone())
    }

    #[firm]
    fn get_raw_value(&self, vm: &mut Vm, object: &Object) -> Result<Value> {
        match self.hooked_storage(vm, object, "get")? {
            Some(property) => vm.get_raw_property(object, property),
            None => self.get_value(vm, Some(object)),
        }
    }

    #[firm]
    fn set_raw_value(&self, vm: &mut Vm, object: &Object, value: &Value) -> Result<()> {
        match self.hooked_storage(vm, object, "set")? {
            Some(property) => vm.set_raw_property(object, property, value.clone()),
            None => self.set_value(vm, &object.into(), value),
        }
    }

    #[firm]
    fn set_raw_value_without_lazy_initialization(&self, vm: &mut Vm, object: &Object, value: &Value) -> Result<()> {
        self.skip_initialization(vm, object, Some(value))
    }

    #[firm]
    fn skip_lazy_initialization(&self, vm: &mut Vm, object: &Object) -> Result<()> {
        self.skip_initialization(vm, object, None)
    }

    #[firm]
    fn is_lazy(&self, vm: &mut Vm, object: &Object) -> Result<bool> {
        require_instance(vm, object, self.class)?;
        Ok(self.in_class_of(object).is_some_and(|property| lazy::is_lazy_property(object, property)))
    }

    fn is_initialized(&self, vm: &mut Vm, object: Option<&Object>) -> Result<bool> {
        if let Some(property) = self.as_static() {
            return Ok(vm.static_value_of(property)?.is_some());
        }
        let object = self.instance(vm, object)?;
        let property = self.in_class_of(object).filter(|property| !property.is_static());
        if property.is_some_and(Property::is_virtual) {
            return Ok(true);
        }
        let is_lazy = property.is_none_or(|property| object.slots()[property.slot].is_undef());
        let object = if is_lazy { vm.initialize_lazy(object)? } else { object.clone() };
        Ok(match property {
            Some(property) => object.slots().get(property.slot).is_some_and(|slot| !slot.is_undef()),
            None => Self::find(self.class, &self.name, Some(&object)).is_some(),
        })
    }

    fn is_public(&self) -> bool {
        self.has_modifier(modifier::PUBLIC)
    }

    fn is_private(&self) -> bool {
        self.has_modifier(modifier::PRIVATE)
    }

    fn is_protected(&self) -> bool {
        self.has_modifier(modifier::PROTECTED)
    }

    #[firm]
    fn is_private_set(&self) -> bool {
        self.has_modifier(modifier::PRIVATE_SET)
    }

    #[firm]
    fn is_protected_set(&self) -> bool {
        self.has_modifier(modifier::PROTECTED_SET)
    }

    pub fn is_static(&self) -> bool {
        self.has_modifier(modifier::STATIC)
    }

    #[firm]
    fn is_read_only(&self) -> bool {
        self.has_modifier(modifier::READONLY)
    }

    fn is_default(&self) -> bool {
        self.declared.is_some()
    }

    #[firm]
    fn is_dynamic(&self) -> bool {
        self.declared.is_none()
    }

    #[firm]
    fn is_abstract(&self) -> bool {
        self.has_modifier(modifier::ABSTRACT)
    }

    #[firm]
    fn is_virtual(&self) -> bool {
        self.has_modifier(modifier::VIRTUAL)
    }

    #[firm]
    fn is_promoted(&self) -> bool {
        self.declared.is_some_and(|property| property.modifiers.contains(Modifiers::PROMOTED))
    }

    pub fn get_modifiers(&self) -> i64 {
        let Some(property) = self.declared else { return modifier::PUBLIC };
        let setter = match property.set_visibility {
            same if same == property.visibility => 0,
            Visibility::Private => modifier::PRIVATE_SET | modifier::FINAL,
            _ => modifier::PROTECTED_SET,
        };
        modifier_bits(property.visibility, property.modifiers) | setter
    }

    #[returns("ReflectionClass")]
    fn get_declaring_class(&self, vm: &mut Vm) -> Result<Object> {
        ReflectedClass::of(self.class).into_object(vm)
    }

    fn get_doc_comment(&self) -> OrFalse<Str> {
        doc_comment(self.declared.and_then(Property::annotated))
    }

    #[deprecation("8.5", "as it has no effect since PHP 8.1")]
    fn set_accessible(&self, _accessible: bool) {}

    #[returns("?ReflectionType")]
    fn get_type(&self, vm: &mut Vm) -> Result<Option<Object>> {
        optional_object(vm, self.declared_type())
    }

    #[returns("?ReflectionType")]
    #[firm]
    fn get_settable_type(&self, vm: &mut Vm) -> Result<Option<Object>> {
        let settable = match self.declared.and_then(|property| property.hooks[Hook::Set as usize]) {
            Some(setter) => setter.signature.params[0].ty.as_ref().and_then(ReflectedType::of),
            None if self.is_virtual() => Some(ReflectedType::NEVER),
            None => self.declared_type(),
        };
        optional_object(vm, settable)
    }

    fn has_type(&self) -> bool {
        self.declared_type().is_some()
    }

    #[firm]
    fn has_default_value(&self) -> bool {
        self.declared.is_some_and(Property::has_default)
    }

    fn get_default_value(&self, vm: &mut Vm) -> Result<Value> {
        match self.declared.map_or(Ok(None), |property| vm.declared_default(property))? {
            Some(value) => Ok(value),
            None => {
                let message = "ReflectionProperty::getDefaultValue() for a property without a default value is \
                    deprecated, use ReflectionProperty::hasDefaultValue() to check if the default value exists";
                vm.deprecated(message).map(|()| Value::NULL)
            }
        }
    }

    #[firm]
    fn get_attributes(&self, vm: &mut Vm, name: Option<&Str>, #[default(0_i64)] flags: i64) -> Result<Array> {
        attribute::list(vm, self.declared.and_then(Property::annotated), Target::Property, name, flags)
    }

    #[firm]
    fn has_hooks(&self) -> bool {
        self.hooks().next().is_some()
    }

    #[firm]
    fn get_hooks(&self, vm: &mut Vm) -> Result<Array> {
        let mut hooks = Array::new();
        for (name, hook) in self.hooks() {
            hooks.insert_named(name, ReflectedFunction::of(hook, None).into_object(vm)?);
        }
        Ok(hooks)
    }

    #[firm]
    fn has_hook(&self, #[php("PropertyHookType")] r#type: &Object) -> bool {
        self.hook(r#type).is_some()
    }

    #[returns("?ReflectionMethod")]
    #[firm]
    fn get_hook(&self, vm: &mut Vm, #[php("PropertyHookType")] r#type: &Object) -> Result<Option<Object>> {
        optional_object(vm, self.hook(r#type).map(|hook| ReflectedFunction::of(hook, None)))
    }

    #[firm]
    fn is_final(&self) -> bool {
        self.has_modifier(modifier::FINAL)
    }
}

pub(super) static LIBRARY: Library = Library {
    classes: &[reflector(
        "ReflectionProperty",
        "class ReflectionProperty implements Reflector {
                const int IS_STATIC = 16, IS_READONLY = 128, IS_PUBLIC = 1, IS_PROTECTED = 2, IS_PRIVATE = 4,
                    IS_ABSTRACT = 64, IS_PROTECTED_SET = 2048, IS_PRIVATE_SET = 4096, IS_VIRTUAL = 512, IS_FINAL = 32;
                public string $name;
                public string $class;
                private function __clone(): void {}
            }",
        ReflectedProperty::METHODS,
    )],
    ..Library::EMPTY
};

pub(super) static HOOK_LIBRARY: Library = Library {
    classes: &[BuiltinClass::new(
        "PropertyHookType",
        "enum PropertyHookType: string { case Get = 'get'; case Set = 'set'; }",
    )],
    ..Library::EMPTY
};
