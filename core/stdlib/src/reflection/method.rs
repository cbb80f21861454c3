//! `ReflectionMethod`.

use jitlab_vm::builtin::{Library, methods};
use jitlab_vm::{Array, Callable, Class, Function, Modifiers, Object, Result, Str, Value, Visibility, Vm, type_name};

use super::class::ReflectedClass;
use super::function::{ReflectedFunction, Role};
use super::{Reflected, class_from, exception, modifier, modifier_bits, reflector};
use crate::running::called_class;

/// The topmost method that `class`'s method of this name has to be compatible with.
fn prototype_of(class: &'static Class, name: &Str) -> Option<&'static Function> {
    let own = class.method_named(name)?;
    let through = |ancestor: &'static Class| {
        let inherited = ancestor.method_named(name)?;
        if std::ptr::eq(inherited, own) {
            return prototype_of(ancestor, name);
        }
        let topmost = prototype_of(ancestor, name).unwrap_or(inherited);
        let is_abstract = topmost.modifiers.contains(Modifiers::ABSTRACT);
        let binds = inherited.visibility != Visibility::Private && !name.eq_ignore_ascii_case(b"__construct");
        (is_abstract || binds).then_some(topmost)
    };
    let is_new = |interface: &&Class| !class.parent.is_some_and(|parent| parent.is_a(interface));
    class.interfaces.iter().copied().filter(is_new).rev().find_map(through).or_else(|| through(class.parent?))
}

impl ReflectedFunction {
    pub fn find_method(vm: &mut Vm, class: &'static Class, name: &Str, object: Option<&Object>) -> Result<Self> {
        if let Some(method) = class.method_named(name) {
            return Ok(Self::method(class, method));
        }
        let invoke = object.filter(|_| name.eq_ignore_ascii_case(b"__invoke"));
        let invoke = invoke.and_then(|object| Self::invoke_method_of(vm, class, Some(object)));
        let missing = || exception(vm, format!("Method {}::{name}() does not exist", class.display_name()));
        invoke.ok_or_else(missing)
    }

    /// From `Class::method`, which is the first argument.
    fn find_by_full_name(vm: &mut Vm, full_name: &Str) -> Result<Self> {
        let Some(at) = memchr::memmem::find(full_name, b"::") else {
            return Err(vm.argument_error("ReflectionException", 1, "must be a valid method name"));
        };
        let class = class_from(vm, &full_name[..at].into(), 0)?;
        Self::find_method(vm, class, &full_name[at + 2..].into(), None)
    }

    pub fn reflected_class(&self) -> Option<&'static Class> {
        match self.role {
            Role::Method(class) | Role::Invoke(class) => Some(class),
            Role::Function => None,
        }
    }

    pub fn prototype(&self) -> Option<&'static Function> {
        prototype_of(self.reflected_class()?, &self.function.name)
    }

    fn bind(&self, vm: &mut Vm, object: Option<&Object>, called: Option<&'static Class>) -> Result<Callable> {
        if let Some(called) = called.filter(|_| self.is_static()) {
            return Ok(Callable::of_static_method(self.function, called));
        }
        match object.filter(|object| self.declaring_class().is_some_and(|class| Class::of(object).is_a(class))) {
            Some(_) if self.is_closure() => Ok(self.callable(vm)),
            Some(object) => Ok(vm
                .closure_target(object)
                .filter(|_| self.is_invoke())
                .unwrap_or_else(|| Callable::of_method(self.function, object))),
            None => Err(exception(vm, "Given object is not an instance of the class this method was declared in")),
        }
    }

    fn has_modifier(&self, bit: i64) -> bool {
        self.get_modifiers() & bit != 0
    }
}

#[methods(METHOD_METHODS)]
impl ReflectedFunction {
    #[php("__construct")]
    fn construct_method(
        vm: &mut Vm,
        this: &Object,
        #[php("object|string")] object_or_method: &Value,
        method: Option<&Str>,
    ) -> Result<()> {
        if vm.frames().next().is_some_and(|frame| frame.argument_count == 1) {
            vm.deprecated(
                "Calling ReflectionMethod::__construct() with 1 argument is deprecated, \
                 use ReflectionMethod::createFromMethodName() instead",
            )?;
        }
        let reflected = match (method, object_or_method.as_str()) {
            (Some(method), _) => {
                let class = class_from(vm, object_or_method, 0)?;
                Self::find_method(vm, class, method, object_or_method.as_object())?
            }
            (None, Some(full_name)) => Self::find_by_full_name(vm, full_name)?,
            (None, None) => {
                let complaint = "cannot be null when argument #1 ($objectOrMethod) is an object";
                return Err(vm.argument_error("ValueError", 2, complaint));
            }
        };
        reflected.attach_to(this);
        Ok(())
    }

    #[returns("static")]
    #[firm]
    fn create_from_method_name(vm: &mut Vm, method: &Str) -> Result<Object> {
        let reflected = Self::find_by_full_name(vm, method)?;
        let class = called_class(vm);
        vm.instantiate(class).inspect(|object| reflected.attach_to(object))
    }

    #[php("__toString")]
    fn describe_method(&self, vm: &mut Vm) -> Result<Str> {
        self.describe(vm)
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

    fn is_abstract(&self) -> bool {
        self.has_modifier(modifier::ABSTRACT)
    }

    fn is_final(&self) -> bool {
        self.has_modifier(modifier::FINAL)
    }

    pub fn is_constructor(&self) -> bool {
        self.get_name().eq_ignore_ascii_case(b"__construct")
    }

    fn is_destructor(&self) -> bool {
        self.get_name().eq_ignore_ascii_case(b"__destruct")
    }

    #[php("getClosure")]
    #[returns("Closure")]
    fn method_closure(&self, vm: &mut Vm, object: Option<&Object>) -> Result<Object> {
        if object.is_none() && !self.is_static() {
            return Err(vm.argument_error("ValueError", 1, "cannot be null for non-static methods"));
        }
        self.bind(vm, object, self.declaring_class()).map(|callable| vm.make_closure(callable))
    }

    pub fn get_modifiers(&self) -> i64 {
        if self.is_invoke() {
            modifier::PUBLIC
        } else {
            modifier_bits(self.function.visibility, self.function.modifiers)
        }
    }

    #[php("invoke")]
    fn invoke_method(&self, vm: &mut Vm, #[shown("?object")] object: &Value, args: &[Value]) -> Result<Value> {
        let arguments = vm.with_named_arguments(args);
        self.invoke_method_args(vm, object, &arguments)
    }

    #[php("invokeArgs")]
    fn invoke_method_args(
        &self,
        vm: &mut Vm,
        #[shown("?object")]
        #[default(Value::NULL)]
        object: &Value,
        #[default(Array::new())] args: &Array,
    ) -> Result<Value> {
        let name = || self.function.full_name();
        if self.is_abstract() {
            return Err(exception(vm, format!("Trying to invoke abstract method {}()", name())));
        }
        if !object.is_null() && object.as_object().is_none() {
            let complaint = format!("must be of type ?object, {} given", type_name(object));
            return Err(vm.argument_error("TypeError", 1, complaint));
        }
        let object = object.as_object();
        if object.is_none() && !self.is_static() {
            return Err(exception(vm, format!("Trying to invoke non static method {}() without an object", name())));
        }
        let callable = self.bind(vm, object, self.reflected_class())?;
        vm.call_with_array(&callable, args)
    }

    #[returns("ReflectionClass")]
    fn get_declaring_class(&self, vm: &mut Vm) -> Result<Object> {
        let class = self.declaring_class().ok_or_else(|| exception(vm, "The function is not a method"))?;
        ReflectedClass::of(class).into_object(vm)
    }

    #[returns("ReflectionMethod")]
    fn get_prototype(&self, vm: &mut Vm) -> Result<Object> {
        let Some(prototype) = self.prototype() else {
            let class = self.reflected_class().map(Class::display_name).unwrap_or_default();
            return Err(exception(vm, format!("Method {class}::{} does not have a prototype", self.get_name())));
        };
        Self::of(prototype, None).into_object(vm)
    }

    #[firm]
    fn has_prototype(&self) -> bool {
        self.prototype().is_some()
    }

    #[deprecation("8.5", "as it has no effect since PHP 8.1")]
    fn set_accessible(&self, _accessible: bool) {}
}

pub(super) static LIBRARY: Library = Library {
    classes: &[reflector(
        "ReflectionMethod",
        "class ReflectionMethod extends ReflectionFunctionAbstract {
            const int IS_STATIC = 16, IS_PUBLIC = 1, IS_PROTECTED = 2, IS_PRIVATE = 4, IS_ABSTRACT = 64, IS_FINAL = 32;
            public string $class;
        }",
        ReflectedFunction::METHOD_METHODS,
    )],
    ..Library::EMPTY
};
