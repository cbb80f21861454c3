//! `ReflectionParameter`.

use jitlab_bytecode::{Expression, Param};
use jitlab_vm::builtin::{Library, methods};
use jitlab_vm::class::introspection::Annotated;
use jitlab_vm::{Array, Class, Kind, Native, Object, Result, Str, Value, Vm, type_name};

use super::attribute::{self, Target};
use super::class::ReflectedClass;
use super::function::ReflectedFunction;
use super::types::ReflectedType;
use super::{Reflected, class_from, exception, optional_object, receiver, reflector, text};

const USE_GET_TYPE: &str = "use ReflectionParameter::getType() instead";

#[derive(Clone)]
pub(super) struct ReflectedParameter {
    pub owner: ReflectedFunction,
    pub position: usize,
    pub param: &'static Param,
}

receiver!(ReflectedParameter);

impl Native for ReflectedParameter {
    fn trace(&self, visit: &mut dyn FnMut(&Value)) {
        self.owner.trace(visit);
    }
}

impl Reflected for ReflectedParameter {
    fn class_name(&self) -> &'static str {
        "ReflectionParameter"
    }

    fn public_properties(&self) -> [Option<Str>; 2] {
        [Some(self.get_name()), None]
    }
}

impl ReflectedParameter {
    pub fn new(owner: ReflectedFunction, position: usize) -> Self {
        Self { param: &owner.params()[position], owner, position }
    }

    /// A built-in checks nothing of a `mixed` parameter, and PHP has no way to declare a resource.
    pub fn declared_type(&self) -> Option<ReflectedType> {
        let builtin = self.owner.function.builtin().map(|builtin| &builtin.params[self.position]);
        match (&self.param.ty, builtin.map(|param| param.shown_type)) {
            (_, Some(Some(shown))) => (!shown.is_empty()).then_some(ReflectedType(shown)),
            (None, Some(None)) if !self.param.by_ref => Some(ReflectedType::MIXED),
            (declared, _) => declared.as_ref().and_then(ReflectedType::of),
        }
    }

    /// `__invoke` does not show those of its closure.
    pub fn known_default(&self) -> Option<&'static Expression> {
        self.param.default.as_ref().filter(|_| !self.owner.is_invoke())
    }

    fn default(&self, vm: &mut Vm) -> Result<&'static Expression> {
        self.known_default().ok_or_else(|| exception(vm, "Internal error: Failed to retrieve the default value"))
    }
}

fn function_from(vm: &mut Vm, function: &Value) -> Result<ReflectedFunction> {
    match function.kind() {
        Kind::Str(name) => ReflectedFunction::named(vm, name),
        Kind::Object(object) => match ReflectedFunction::of_closure(vm, object) {
            Some(closure) => Ok(closure),
            None => ReflectedFunction::find_method(vm, Class::of(object), &"__invoke".into(), None),
        },
        Kind::Array(pair) => {
            let Some((owner, name)) = pair.get(0).map(Value::copied).zip(pair.get(1).map(Value::copied)) else {
                return Err(exception(vm, "Expected array($object, $method) or array($classname, $method)"));
            };
            let (class, name) = (class_from(vm, &owner, 0)?, vm.to_str(&name)?);
            ReflectedFunction::find_method(vm, class, &name, owner.as_object())
        }
        _ => {
            let given = type_name(function);
            let complaint = format!("must be a string, an array(class, method), or a callable object, {given} given");
            Err(vm.argument_error("ReflectionException", 1, complaint))
        }
    }
}

#[methods(METHODS)]
impl ReflectedParameter {
    #[php("__construct")]
    fn construct(
        vm: &mut Vm,
        this: &Object,
        #[shown("")] function: &Value,
        #[php("string|int")] param: &Value,
    ) -> Result<()> {
        let owner = function_from(vm, function)?;
        let (found, means) = match param.as_int() {
            Some(..0) => return Err(vm.argument_error("ValueError", 2, "must be greater than or equal to 0")),
            Some(position) => (owner.parameters().nth(position as usize), "offset"),
            None => {
                (owner.parameters().find(|each| param.as_str().is_some_and(|name| **name == *each.param.name)), "name")
            }
        };
        let missing = || exception(vm, format!("The parameter specified by its {means} could not be found"));
        found.ok_or_else(missing).map(|parameter| parameter.attach_to(this))
    }

    #[php("__toString")]
    fn describe(&self, vm: &mut Vm) -> Result<Str> {
        text::render(vm, |writer| writer.parameter(self))
    }

    fn get_name(&self) -> Str {
        self.param.name[..].into()
    }

    fn is_passed_by_reference(&self) -> bool {
        self.param.by_ref
    }

    fn can_be_passed_by_value(&self) -> bool {
        let builtin = self.owner.function.builtin();
        !self.param.by_ref || builtin.is_some_and(|builtin| builtin.merely_prefers_reference(self.position as u32))
    }

    #[returns("ReflectionFunctionAbstract")]
    fn get_declaring_function(&self, vm: &mut Vm) -> Result<Object> {
        self.owner.as_declared().into_object(vm)
    }

    #[returns("?ReflectionClass")]
    fn get_declaring_class(&self, vm: &mut Vm) -> Result<Option<Object>> {
        optional_object(vm, self.owner.declaring_class().map(ReflectedClass::of))
    }

    #[returns("?ReflectionClass")]
    #[deprecation("8.0", USE_GET_TYPE)]
    fn get_class(&self, vm: &mut Vm) -> Result<Option<Object>> {
        let Some(name) = self.param.ty.iter().flat_map(|decl| &decl.classes).flatten().next() else { return Ok(None) };
        let class = match (&name[..], self.owner.function.scope) {
            (b"self", Some(scope)) => scope,
            (b"parent", Some(scope)) => scope.parent.ok_or_else(|| {
                exception(vm, "Parameter uses \"parent\" as type although class does not have a parent")
            })?,
            (b"self" | b"parent", None) => {
                let name = Str::from(&name[..]);
                return Err(exception(
                    vm,
                    format!("Parameter uses \"{name}\" as type but function is not a class member"),
                ));
            }
            (name, _) => class_from(vm, &name.into(), 0)?,
        };
        ReflectedClass::of(class).into_object(vm).map(Some)
    }

    fn has_type(&self) -> bool {
        self.declared_type().is_some()
    }

    #[returns("?ReflectionType")]
    fn get_type(&self, vm: &mut Vm) -> Result<Option<Object>> {
        optional_object(vm, self.declared_type())
    }

    #[deprecation("8.0", USE_GET_TYPE)]
    fn is_array(&self) -> bool {
        self.declared_type().is_some_and(|declared| declared.name() == "array")
    }

    #[deprecation("8.0", USE_GET_TYPE)]
    fn is_callable(&self) -> bool {
        self.declared_type().is_some_and(|declared| declared.name() == "callable")
    }

    fn allows_null(&self) -> bool {
        self.declared_type().is_none_or(|declared| declared.allows_null())
    }

    fn get_position(&self) -> usize {
        self.position
    }

    pub fn is_optional(&self) -> bool {
        self.position >= self.owner.function.required_count as usize
    }

    fn is_default_value_available(&self) -> bool {
        self.known_default().is_some()
    }

    fn get_default_value(&self, vm: &mut Vm) -> Result<Value> {
        let default = self.default(vm)?;
        vm.evaluate_in(self.owner.function.annotated().map(|annotated| annotated.context), &default.value)
    }

    fn is_default_value_constant(&self, vm: &mut Vm) -> Result<bool> {
        Ok(self.default(vm)?.is_constant_name)
    }

    fn get_default_value_constant_name(&self, vm: &mut Vm) -> Result<Option<Str>> {
        self.default(vm).map(|default| default.constant_name().map(Str::from))
    }

    fn is_variadic(&self) -> bool {
        self.param.variadic
    }

    #[firm]
    fn is_promoted(&self) -> bool {
        self.param.is_promoted
    }

    #[firm]
    fn get_attributes(&self, vm: &mut Vm, name: Option<&Str>, #[default(0_i64)] flags: i64) -> Result<Array> {
        let annotations = &self.param.annotations;
        let annotated = self.owner.function.annotated().map(|owner| Annotated { annotations, ..owner });
        attribute::list(vm, annotated, Target::Parameter, name, flags)
    }
}

pub(super) static LIBRARY: Library = Library {
    classes: &[reflector(
        "ReflectionParameter",
        "class ReflectionParameter implements Reflector { public string $name; private function __clone(): void {} }",
        ReflectedParameter::METHODS,
    )],
    ..Library::EMPTY
};
