//! `ReflectionClass` and `ReflectionObject`.

use jitlab_bytecode::TraitRule;
use jitlab_runtime::ObjectFlags;
use jitlab_vm::builtin::{Library, OrFalse, Receiver, methods};
use jitlab_vm::class::members::lazy;
use jitlab_vm::{Array, Callable, Class, ClassKind, Modifiers, Native, Object, Result, Str, Value, Visibility, Vm};

use super::attribute::{self, Target};
use super::class_constant::ReflectedConstant;
use super::extension::{extension_name, reflect_extension};
use super::function::ReflectedFunction;
use super::lazy::{Strategy, create, require_instance, reset};
use super::property::ReflectedProperty;
use super::{
    Reflected, class_from, doc_comment, exception, exception_with_code, list_of, modifier, optional_object, receiver,
    reflector, split_name, text,
};
use crate::extensions::{Extension, Member};

#[derive(Clone)]
pub(super) struct ReflectedClass {
    pub class: &'static Class,
    /// Of a `ReflectionObject`; otherwise null.
    subject: Value,
}

receiver!(ReflectedClass);

impl Native for ReflectedClass {
    fn trace(&self, visit: &mut dyn FnMut(&Value)) {
        visit(&self.subject);
    }
}

impl Reflected for ReflectedClass {
    fn class_name(&self) -> &'static str {
        if self.class.kind == ClassKind::Enum { "ReflectionEnum" } else { "ReflectionClass" }
    }

    fn public_properties(&self) -> [Option<Str>; 2] {
        [Some(self.class.name.to_str()), None]
    }
}

impl ReflectedClass {
    pub fn of(class: &'static Class) -> Self {
        Self { class, subject: Value::NULL }
    }

    pub fn extension(&self, vm: &mut Vm) -> Option<&'static Extension> {
        if self.class.is_builtin { Extension::owning(vm, Member::Class, &self.class.name) } else { None }
    }

    pub fn subject(&self) -> Option<&Object> {
        self.subject.as_object()
    }

    pub fn methods(&self, vm: &mut Vm) -> impl Iterator<Item = ReflectedFunction> + use<> {
        let class = self.class;
        let listed =
            class.methods.values().filter(move |m| m.visibility != Visibility::Private || m.scope == Some(class));
        let invoke = ReflectedFunction::invoke_method_of(vm, class, self.subject());
        listed.map(move |method| ReflectedFunction::method(class, method)).chain(invoke)
    }

    pub fn dynamic_properties(&self) -> Vec<ReflectedProperty> {
        let properties = self.subject().and_then(Object::dynamic_properties).into_iter().flat_map(Array::iter);
        // A lazy object keeps its own state among them, under integer keys.
        let named = properties.filter(|(key, _)| matches!(key, jitlab_vm::Key::Str(_)));
        named.map(|(name, _)| ReflectedProperty::dynamic(self.class, name.to_str())).collect()
    }

    fn property(&self, name: &Str) -> Option<ReflectedProperty> {
        ReflectedProperty::find(self.class, name, self.subject())
    }

    fn constants(&self, filter: Option<i64>) -> impl Iterator<Item = ReflectedConstant> {
        let constants = self.class.constants.values().map(|&constant| ReflectedConstant(constant));
        constants.filter(move |constant| passes(constant.get_modifiers(), filter))
    }

    fn is_concrete(&self) -> bool {
        self.class.kind == ClassKind::Class && !self.is_abstract()
    }

    fn create(&self, vm: &mut Vm, arguments: &Array) -> Result<Object> {
        let (object, name) = (vm.instantiate(self.class)?, &self.class.name);
        let outcome = match self.class.magic.construct {
            Some(constructor) if constructor.visibility == Visibility::Public => {
                vm.call_with_array(&Callable::of_method(constructor, &object), arguments).map(drop)
            }
            Some(_) => Err(exception(vm, format!("Access to non-public constructor of class {name}"))),
            None if arguments.is_empty() => Ok(()),
            None => Err(exception(
                vm,
                format!("Class {name} does not have a constructor, so you cannot pass any constructor arguments"),
            )),
        };
        constructed(object, outcome)
    }
}

/// An object whose constructor has failed is never destructed.
pub(super) fn constructed(object: Object, outcome: Result<()>) -> Result<Object> {
    outcome.inspect_err(|_| object.set_flag(ObjectFlags::NEEDS_DESTRUCTOR, false)).map(|()| object)
}

fn passes(modifiers: i64, filter: Option<i64>) -> bool {
    filter.is_none_or(|wanted| modifiers & wanted != 0)
}

fn by_name(vm: &mut Vm, classes: &[&'static Class]) -> Result<Array> {
    let mut reflections = Array::new();
    for class in classes {
        reflections.insert(&class.name, ReflectedClass::of(class).into_object(vm)?);
    }
    Ok(reflections)
}

#[methods(METHODS)]
impl ReflectedClass {
    #[php("__construct")]
    fn construct(vm: &mut Vm, this: &Object, #[php("object|string")] object_or_class: &Value) -> Result<()> {
        class_from(vm, object_or_class, -1).map(|class| Self::of(class).attach_to(this))
    }

    #[php("__toString")]
    fn describe(&self, vm: &mut Vm) -> Result<Str> {
        text::render(vm, |writer| writer.class(self))
    }

    fn get_name(&self) -> Str {
        self.class.name.to_str()
    }

    fn is_internal(&self) -> bool {
        self.class.is_builtin
    }

    fn is_user_defined(&self) -> bool {
        !self.class.is_builtin
    }

    fn is_anonymous(&self) -> bool {
        self.class.modifiers.contains(Modifiers::ANONYMOUS)
    }

    fn is_instantiable(&self) -> bool {
        self.is_concrete() && self.class.magic.construct.is_none_or(|method| method.visibility == Visibility::Public)
    }

    fn is_cloneable(&self) -> bool {
        let has_unique_state = || match self.subject().and_then(Object::native_state) {
            Some(state) => state.duplicate().is_none(),
            None => self.class.is_builtin && matches!(&self.class.name[..], b"Generator" | b"Fiber"),
        };
        let allows_it = || match self.class.magic.clone {
            Some(method) => method.visibility == Visibility::Public,
            None => self.class.handlers().is_cloneable && !has_unique_state(),
        };
        self.is_concrete() && allows_it()
    }

    fn get_file_name(&self) -> OrFalse<Str> {
        OrFalse(self.class.annotated().context.file().cloned())
    }

    fn get_start_line(&self) -> OrFalse<i64> {
        OrFalse(self.is_user_defined().then(|| self.class.declaration().line.into()))
    }

    fn get_end_line(&self) -> OrFalse<i64> {
        OrFalse(self.is_user_defined().then(|| self.class.declaration().end_line.into()))
    }

    fn get_doc_comment(&self) -> OrFalse<Str> {
        doc_comment(Some(self.class.annotated()))
    }

    #[returns("?ReflectionMethod")]
    fn get_constructor(&self, vm: &mut Vm) -> Result<Option<Object>> {
        optional_object(vm, self.class.magic.construct.map(|method| ReflectedFunction::method(self.class, method)))
    }

    fn has_method(&self, vm: &mut Vm, name: &Str) -> bool {
        self.class.method_named(name).is_some()
            || name.eq_ignore_ascii_case(b"__invoke") && self.class == vm.closure_class()
    }

    #[returns("ReflectionMethod")]
    fn get_method(&self, vm: &mut Vm, name: &Str) -> Result<Object> {
        if name.eq_ignore_ascii_case(b"__invoke")
            && let Some(invoke) = ReflectedFunction::invoke_method_of(vm, self.class, self.subject())
        {
            return invoke.into_object(vm);
        }
        ReflectedFunction::find_method(vm, self.class, name, None)?.into_object(vm)
    }

    fn get_methods(&self, vm: &mut Vm, filter: Option<i64>) -> Result<Array> {
        let methods = self.methods(vm).filter(|method| passes(method.get_modifiers(), filter));
        list_of(vm, methods)
    }

    fn has_property(&self, name: &Str) -> bool {
        self.property(name).is_some()
    }

    /// The name may be `Ancestor::name`.
    #[returns("ReflectionProperty")]
    fn get_property(&self, vm: &mut Vm, name: &Str) -> Result<Object> {
        if let Some(property) = self.property(name) {
            return property.into_object(vm);
        }
        let Some(at) = memchr::memmem::find(name, b"::") else {
            return Err(ReflectedProperty::missing(vm, self.class, name));
        };
        let (owner, name) = (class_from(vm, &name[..at].into(), -1)?, Str::from(&name[at + 2..]));
        if !self.class.is_a(owner) {
            let (owner, class) = (&owner.name, &self.class.name);
            let message =
                format!("Fully qualified property name {owner}::${name} does not specify a base class of {class}");
            return Err(exception_with_code(vm, message, -1));
        }
        Self::of(owner).get_property(vm, &name)
    }

    fn get_properties(&self, vm: &mut Vm, filter: Option<i64>) -> Result<Array> {
        let declared = self.class.reflected_properties().map(ReflectedProperty::declared);
        list_of(
            vm,
            declared.chain(self.dynamic_properties()).filter(|property| passes(property.get_modifiers(), filter)),
        )
    }

    fn has_constant(&self, name: &Str) -> bool {
        self.class.constants.contains_key(name)
    }

    fn get_constants(&self, vm: &mut Vm, filter: Option<i64>) -> Result<Array> {
        let mut values = Array::new();
        for ReflectedConstant(constant) in self.constants(filter) {
            values.insert(&constant.name, vm.constant_value(constant)?.clone());
        }
        Ok(values)
    }

    fn get_reflection_constants(&self, vm: &mut Vm, filter: Option<i64>) -> Result<Array> {
        list_of(vm, self.constants(filter))
    }

    fn get_constant(&self, vm: &mut Vm, name: &Str) -> Result<Value> {
        let Some(constant) = self.class.constants.get(name) else {
            let message = "ReflectionClass::getConstant() for a non-existent constant is deprecated, \
                           use ReflectionClass::hasConstant() to check if the constant exists";
            return vm.deprecated(message).map(|()| Value::FALSE);
        };
        vm.constant_value(constant).cloned()
    }

    #[returns("ReflectionClassConstant|false")]
    fn get_reflection_constant(&self, vm: &mut Vm, name: &Str) -> Result<OrFalse<Object>> {
        optional_object(vm, self.class.constants.get(name).map(|&constant| ReflectedConstant(constant))).map(OrFalse)
    }

    fn get_interfaces(&self, vm: &mut Vm) -> Result<Array> {
        by_name(vm, &self.class.interfaces)
    }

    fn get_interface_names(&self) -> Array {
        self.class.interfaces.iter().map(|interface| &interface.name).collect()
    }

    fn is_interface(&self) -> bool {
        self.class.kind == ClassKind::Interface
    }

    fn get_traits(&self, vm: &mut Vm) -> Result<Array> {
        by_name(vm, &self.class.traits)
    }

    fn get_trait_names(&self) -> Array {
        self.class.traits.iter().map(|used| &used.name).collect()
    }

    fn get_trait_aliases(&self) -> Array {
        let mut aliases = Array::new();
        for rule in &self.class.declaration().trait_rules {
            let TraitRule::Alias { from, method, alias: Some(alias), .. } = rule else { continue };
            let owner = || Some(&self.class.traits.iter().find(|used| used.method_named(method).is_some())?.name[..]);
            let owner = from.as_deref().or_else(owner).unwrap_or_default();
            aliases.insert(&Str::from(&alias[..]), Str::concat(&[owner, b"::", method]));
        }
        aliases
    }

    fn is_trait(&self) -> bool {
        self.class.kind == ClassKind::Trait
    }

    #[firm]
    fn is_enum(&self) -> bool {
        self.class.kind == ClassKind::Enum
    }

    pub fn is_abstract(&self) -> bool {
        let has_abstract_method = || self.class.methods.values().any(|m| m.modifiers.contains(Modifiers::ABSTRACT));
        self.class.modifiers.contains(Modifiers::ABSTRACT)
            || (self.is_interface() || self.is_trait()) && has_abstract_method()
    }

    pub fn is_final(&self) -> bool {
        self.class.modifiers.contains(Modifiers::FINAL) || self.is_enum()
    }

    #[firm]
    pub fn is_read_only(&self) -> bool {
        self.class.modifiers.contains(Modifiers::READONLY)
    }

    fn get_modifiers(&self) -> i64 {
        let bit = |applies: bool, bit: i64| if applies { bit } else { 0 };
        bit(self.is_final(), modifier::FINAL)
            | bit(self.class.modifiers.contains(Modifiers::ABSTRACT), modifier::ABSTRACT)
            | bit(self.is_read_only(), modifier::READONLY_CLASS)
    }

    fn is_instance(&self, object: &Object) -> bool {
        Class::of(object).is_a(self.class)
    }

    fn new_instance(&self, vm: &mut Vm, args: &[Value]) -> Result<Object> {
        let arguments = vm.with_named_arguments(args);
        self.create(vm, &arguments)
    }

    fn new_instance_without_constructor(&self, vm: &mut Vm) -> Result<Object> {
        if self.class.is_builtin && self.is_final() && self.class.slots.iter().any(Option::is_none) {
            let complaint =
                "is an internal class marked as final that cannot be instantiated without invoking its constructor";
            return Err(exception(vm, format!("Class {} {complaint}", self.class.name)));
        }
        vm.instantiate(self.class)
    }

    #[returns("?object")]
    fn new_instance_args(&self, vm: &mut Vm, #[default(Array::new())] args: &Array) -> Result<Object> {
        self.create(vm, args)
    }

    #[firm]
    fn new_lazy_ghost(&self, vm: &mut Vm, initializer: Callable, #[default(0_i64)] options: i64) -> Result<Object> {
        create(vm, self.class, Strategy::Ghost, initializer, options)
    }

    #[firm]
    fn new_lazy_proxy(&self, vm: &mut Vm, factory: Callable, #[default(0_i64)] options: i64) -> Result<Object> {
        create(vm, self.class, Strategy::Proxy, factory, options)
    }

    #[firm]
    fn reset_as_lazy_ghost(
        &self,
        vm: &mut Vm,
        object: &Object,
        initializer: Callable,
        #[default(0_i64)] options: i64,
    ) -> Result<()> {
        reset(vm, object, self.class, Strategy::Ghost, initializer, options)
    }

    #[firm]
    fn reset_as_lazy_proxy(
        &self,
        vm: &mut Vm,
        object: &Object,
        factory: Callable,
        #[default(0_i64)] options: i64,
    ) -> Result<()> {
        reset(vm, object, self.class, Strategy::Proxy, factory, options)
    }

    #[firm]
    fn initialize_lazy_object(&self, vm: &mut Vm, object: &Object) -> Result<Object> {
        require_instance(vm, object, self.class)?;
        if object.has_flag(ObjectFlags::LAZY) {
            vm.initialize_lazy(object)?;
        }
        Ok(lazy::real_instance(object).unwrap_or(object).clone())
    }

    #[firm]
    fn is_uninitialized_lazy_object(&self, vm: &mut Vm, object: &Object) -> Result<bool> {
        require_instance(vm, object, self.class).map(|()| object.has_flag(ObjectFlags::LAZY))
    }

    #[firm]
    fn mark_lazy_object_as_initialized(&self, vm: &mut Vm, object: &Object) -> Result<Object> {
        require_instance(vm, object, self.class)?;
        vm.mark_lazy_initialized(object);
        Ok(lazy::real_instance(object).unwrap_or(object).clone())
    }

    #[returns("?callable")]
    #[firm]
    fn get_lazy_initializer(&self, vm: &mut Vm, object: &Object) -> Result<Option<Value>> {
        require_instance(vm, object, self.class).map(|()| lazy::initializer(object))
    }

    #[returns("ReflectionClass|false")]
    fn get_parent_class(&self, vm: &mut Vm) -> Result<OrFalse<Object>> {
        optional_object(vm, self.class.parent.map(Self::of)).map(OrFalse)
    }

    fn is_subclass_of(&self, vm: &mut Vm, #[php("ReflectionClass|string")] class: &Value) -> Result<bool> {
        let other = match class.as_object() {
            Some(reflection) => Self::of_object(vm, reflection)?.class,
            None => class_from(vm, class, 0)?,
        };
        Ok(self.class != other && self.class.is_a(other))
    }

    fn get_static_properties(&self, vm: &mut Vm) -> Result<Array> {
        let mut values = Array::new();
        for property in self.class.reflected_properties().filter(|property| property.is_static()) {
            if let Some(value) = vm.static_value_of(property)? {
                values.insert(&property.name, value);
            }
        }
        Ok(values)
    }

    fn get_static_property_value(
        &self,
        vm: &mut Vm,
        name: &Str,
        #[default(Value::UNDEF)] default: &Value,
    ) -> Result<Value> {
        let property = self.class.property_named(name).filter(|property| property.is_static());
        match (property.map_or(Ok(None), |property| vm.static_value_of(property))?, property) {
            (Some(value), _) => Ok(value),
            _ if !default.is_undef() => Ok(default.clone()),
            (_, Some(_)) => {
                let class = self.class.display_name();
                Err(vm.error(format!("Typed property {class}::${name} must not be accessed before initialization")))
            }
            _ => Err(ReflectedProperty::missing(vm, self.class, name)),
        }
    }

    fn set_static_property_value(&self, vm: &mut Vm, name: &Str, value: &Value) -> Result<()> {
        match self.class.property_named(name).filter(|property| property.is_static()) {
            Some(property) => vm.assign_static(property, value.clone()),
            None => Err(exception(vm, format!("Class {} does not have a property named {name}", self.class.name))),
        }
    }

    fn get_default_properties(&self, vm: &mut Vm) -> Result<Array> {
        let mut properties: Vec<_> = self.class.reflected_properties().collect();
        properties.sort_by_key(|property| !property.is_static());
        let mut defaults = Array::new();
        for property in properties {
            if let Some(value) = vm.declared_default(property)? {
                defaults.insert(&property.name, value);
            }
        }
        Ok(defaults)
    }

    fn is_iterable(&self) -> bool {
        self.class.is_traversable && !self.is_interface() && !self.is_trait() && !self.is_abstract()
    }

    fn is_iterateable(&self) -> bool {
        self.is_iterable()
    }

    fn implements_interface(&self, vm: &mut Vm, #[php("ReflectionClass|string")] interface: &Value) -> Result<bool> {
        let other = match interface.as_object() {
            Some(reflection) => Self::of_object(vm, reflection)?.class,
            None => {
                let name = vm.to_str(interface)?;
                let found = vm.find_class(&name, true)?;
                found.ok_or_else(|| exception(vm, format!("Interface \"{name}\" does not exist")))?
            }
        };
        if other.kind != ClassKind::Interface {
            return Err(exception(vm, format!("{} is not an interface", other.display_name())));
        }
        Ok(self.class.is_a(other))
    }

    #[returns("?ReflectionExtension")]
    fn get_extension(&self, vm: &mut Vm) -> Result<Option<Object>> {
        let extension = self.extension(vm);
        reflect_extension(vm, extension)
    }

    fn get_extension_name(&self, vm: &mut Vm) -> OrFalse<Str> {
        extension_name(self.extension(vm))
    }

    fn in_namespace(&self) -> bool {
        !split_name(&self.class.name).0.is_empty()
    }

    fn get_namespace_name(&self) -> Str {
        split_name(&self.class.name).0.into()
    }

    fn get_short_name(&self) -> Str {
        split_name(&self.class.name).1.into()
    }

    #[firm]
    fn get_attributes(&self, vm: &mut Vm, name: Option<&Str>, #[default(0_i64)] flags: i64) -> Result<Array> {
        attribute::list(vm, Some(self.class.annotated()), Target::Class, name, flags)
    }
}

#[methods(OBJECT_METHODS)]
impl ReflectedClass {
    #[php("__construct")]
    fn construct_for_object(this: &Object, object: &Object) {
        Self { class: Class::of(object), subject: object.into() }.attach_to(this);
    }
}

pub(super) static LIBRARY: Library = Library {
    classes: &[
        reflector(
            "ReflectionClass",
            "class ReflectionClass implements Reflector {
                const int IS_IMPLICIT_ABSTRACT = 16, IS_EXPLICIT_ABSTRACT = 64, IS_FINAL = 32, IS_READONLY = 65536,
                    SKIP_INITIALIZATION_ON_SERIALIZE = 8, SKIP_DESTRUCTOR = 16;
                public string $name;
                private function __clone(): void {}
            }",
            ReflectedClass::METHODS,
        ),
        reflector(
            "ReflectionObject",
            "class ReflectionObject extends ReflectionClass {}",
            ReflectedClass::OBJECT_METHODS,
        ),
    ],
    ..Library::EMPTY
};
