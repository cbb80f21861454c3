//! `ReflectionFunctionAbstract` and `ReflectionFunction`.

use jitlab_bytecode::{FunctionFlags, Param, TypeDecl, TypeSet};
use jitlab_vm::builtin::{Deprecation, Library, OrFalse, methods};
use jitlab_vm::{Array, Callable, Class, Function, Native, Object, Result, Str, Value, Vm};

use super::attribute::{self, Target};
use super::class::ReflectedClass;
use super::extension::{extension_name, reflect_extension};
use super::parameter::ReflectedParameter;
use super::types::reflect_type;
use super::{
    Reflected, doc_comment, exception, is_marked_deprecated, list_of, optional_object, receiver, reflector, split_name,
    text,
};
use crate::extensions::{Extension, Member};

#[derive(Clone)]
pub(super) struct ReflectedFunction {
    pub function: &'static Function,
    pub role: Role,
    /// The closure that it was found in, or null.
    closure: Value,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Role {
    Function,
    /// With the class that it was looked up in.
    Method(&'static Class),
    /// A closure's `__invoke`, which has the closure's signature. With the class `Closure`.
    Invoke(&'static Class),
}

receiver!(ReflectedFunction);

impl Native for ReflectedFunction {
    fn trace(&self, visit: &mut dyn FnMut(&Value)) {
        visit(&self.closure);
    }
}

impl Reflected for ReflectedFunction {
    fn class_name(&self) -> &'static str {
        if self.role == Role::Function { "ReflectionFunction" } else { "ReflectionMethod" }
    }

    fn public_properties(&self) -> [Option<Str>; 2] {
        let class = self.declaring_class().filter(|_| self.role != Role::Function);
        [Some(self.get_name()), class.map(|class| class.name.to_str())]
    }
}

impl ReflectedFunction {
    pub fn method(class: &'static Class, function: &'static Function) -> Self {
        Self { function, role: Role::Method(class), closure: Value::NULL }
    }

    /// A method if it is one, and otherwise a function.
    pub fn of(function: &'static Function, closure: Option<&Object>) -> Self {
        function.pin();
        let class = function.scope.filter(|_| !function.flags.contains(FunctionFlags::CLOSURE));
        Self { function, role: class.map_or(Role::Function, Role::Method), closure: closure.into() }
    }

    pub fn of_closure(vm: &Vm, object: &Object) -> Option<Self> {
        Some(Self { role: Role::Function, ..Self::of(vm.closure_target(object)?.function, Some(object)) })
    }

    /// `Closure::__invoke`, if that is the class. Without a closure to take a signature from, it has no parameters.
    pub fn invoke_method_of(vm: &mut Vm, class: &'static Class, object: Option<&Object>) -> Option<Self> {
        if class.name[..] != *b"Closure" {
            return None;
        }
        let closure = object.and_then(|object| Self::of_closure(vm, object));
        let closure = closure.unwrap_or_else(|| Self::of(vm.empty_method(class), None));
        Some(Self { role: Role::Invoke(class), ..closure })
    }

    pub fn named(vm: &mut Vm, name: &Str) -> Result<Self> {
        let function = vm.find_function(name);
        Ok(Self::of(function.ok_or_else(|| exception(vm, format!("Function {name}() does not exist")))?, None))
    }

    /// As the function of a parameter, which is a method whenever it has a class.
    pub fn as_declared(&self) -> Self {
        let role = self.function.scope.filter(|_| self.role == Role::Function).map_or(self.role, Role::Method);
        Self { role, ..self.clone() }
    }

    pub fn declaring_class(&self) -> Option<&'static Class> {
        if let Role::Invoke(closure_class) = self.role { Some(closure_class) } else { self.function.scope }
    }

    /// The methods that PHP gives to a user's enum, and a closure's `__invoke`, belong to none.
    pub fn extension(&self, vm: &mut Vm) -> Option<&'static Extension> {
        match self.function.scope {
            _ if self.source().is_some() || self.is_invoke() => None,
            Some(class) => ReflectedClass::of(class).extension(vm),
            None => Extension::owning(vm, Member::Function, &self.function.name),
        }
    }

    fn builtin_deprecation(&self) -> Option<Deprecation> {
        self.function.builtin()?.deprecation
    }

    pub fn is_invoke(&self) -> bool {
        matches!(self.role, Role::Invoke(_))
    }

    pub fn callable(&self, vm: &Vm) -> Callable {
        self.bound_closure(vm).unwrap_or_else(|| Callable::of_function(self.function))
    }

    fn bound_closure(&self, vm: &Vm) -> Option<Callable> {
        vm.closure_target(self.closure.as_object()?)
    }

    /// The code, if the user wrote it.
    pub fn source(&self) -> Option<(&'static Str, &'static jitlab_bytecode::Function)> {
        self.function.file().zip(self.function.bytecode()).filter(|_| !self.is_invoke())
    }

    pub fn params(&self) -> &'static [Param] {
        let stands_for_missing_method =
            self.is_closure() && !self.function.is_builtin() && self.function.bytecode().is_none();
        if stands_for_missing_method { forwarded_params() } else { &self.function.signature.params }
    }

    pub fn parameters(&self) -> impl Iterator<Item = ReflectedParameter> {
        (0..self.params().len()).map(|position| ReflectedParameter::new(self.clone(), position))
    }

    /// The declared type, and whether it is tentative: that of a built-in method which a subclass need not repeat.
    pub fn result_type(&self) -> Option<(&'static TypeDecl, bool)> {
        let function = self.function;
        let decl = function.signature.returns.as_ref().filter(|_| function.name[..] != *b"__construct")?;
        Some((decl, function.has_tentative_return_type()))
    }

    fn result_type_if(&self, tentative: bool) -> Option<&'static TypeDecl> {
        self.result_type().filter(|&(_, is_tentative)| is_tentative == tentative).map(|(decl, _)| decl)
    }

    /// A closure's name holds the name of what encloses it, and is not qualified itself.
    fn split_name(&self) -> (Str, Str) {
        let name = self.get_name();
        let (namespace, short) = if self.is_anonymous() { (&[][..], &name[..]) } else { split_name(&name) };
        (namespace.into(), short.into())
    }
}

/// `mixed ...$arguments`, as PHP shows a closure that goes to `__call`.
fn forwarded_params() -> &'static [Param] {
    thread_local! {
        static PARAMS: &'static [Param] = {
            let mixed = TypeDecl { types: TypeSet::MIXED, text: "mixed".to_owned(), ..TypeDecl::default() };
            let name = b"arguments"[..].into();
            vec![Param { name, ty: Some(mixed), variadic: true, optional: true, ..Param::default() }].leak()
        };
    }
    PARAMS.with(|params| *params)
}

#[methods(SHARED_METHODS)]
impl ReflectedFunction {
    fn in_namespace(&self) -> bool {
        !self.split_name().0.is_empty()
    }

    pub fn is_closure(&self) -> bool {
        !self.closure.is_null() && !self.is_invoke()
    }

    pub fn is_deprecated(&self) -> bool {
        self.builtin_deprecation().is_some() || is_marked_deprecated(self.function.annotated())
    }

    fn is_internal(&self) -> bool {
        self.source().is_none()
    }

    fn is_user_defined(&self) -> bool {
        self.source().is_some()
    }

    fn is_generator(&self) -> bool {
        self.source().is_some_and(|(_, code)| code.flags.contains(FunctionFlags::GENERATOR))
    }

    fn is_variadic(&self) -> bool {
        self.params().last().is_some_and(|last| last.variadic)
    }

    pub fn is_static(&self) -> bool {
        self.function.is_static() && !self.is_invoke()
    }

    fn get_closure_this(&self, vm: &mut Vm) -> Option<Object> {
        self.bound_closure(vm)?.object().cloned()
    }

    #[returns("?ReflectionClass")]
    fn get_closure_scope_class(&self, vm: &mut Vm) -> Result<Option<Object>> {
        let scope = self.bound_closure(vm).and_then(|closure| closure.function.scope);
        optional_object(vm, scope.map(ReflectedClass::of))
    }

    #[returns("?ReflectionClass")]
    fn get_closure_called_class(&self, vm: &mut Vm) -> Result<Option<Object>> {
        let called = self.bound_closure(vm).and_then(|closure| closure.called_class().or(closure.function.scope));
        optional_object(vm, called.map(ReflectedClass::of))
    }

    #[firm]
    fn get_closure_used_variables(&self, vm: &mut Vm) -> Array {
        self.callable(vm).captured_variables()
    }

    fn get_doc_comment(&self) -> OrFalse<Str> {
        doc_comment(self.source().and(self.function.annotated()))
    }

    fn get_end_line(&self) -> OrFalse<i64> {
        OrFalse(self.source().map(|(_, code)| code.end_line.into()))
    }

    #[returns("?ReflectionExtension")]
    fn get_extension(&self, vm: &mut Vm) -> Result<Option<Object>> {
        let extension = self.extension(vm);
        reflect_extension(vm, extension)
    }

    fn get_extension_name(&self, vm: &mut Vm) -> OrFalse<Str> {
        extension_name(self.extension(vm))
    }

    fn get_file_name(&self) -> OrFalse<Str> {
        OrFalse(self.source().map(|(file, _)| file.clone()))
    }

    pub fn get_name(&self) -> Str {
        if self.is_invoke() { "__invoke".into() } else { self.function.name.to_str() }
    }

    fn get_namespace_name(&self) -> Str {
        self.split_name().0
    }

    fn get_number_of_parameters(&self) -> usize {
        self.params().len()
    }

    fn get_number_of_required_parameters(&self) -> i64 {
        self.function.required_count.into()
    }

    fn get_parameters(&self, vm: &mut Vm) -> Result<Array> {
        list_of(vm, self.parameters())
    }

    fn get_short_name(&self) -> Str {
        self.split_name().1
    }

    fn get_start_line(&self) -> OrFalse<i64> {
        OrFalse(self.source().map(|(_, code)| code.line.into()))
    }

    fn get_static_variables(&self, vm: &mut Vm) -> Array {
        vm.static_variables(&self.callable(vm))
    }

    pub fn returns_reference(&self) -> bool {
        self.function.flags.contains(FunctionFlags::RETURNS_REF)
    }

    fn has_return_type(&self) -> bool {
        self.result_type_if(false).is_some()
    }

    #[returns("?ReflectionType")]
    fn get_return_type(&self, vm: &mut Vm) -> Result<Option<Object>> {
        reflect_type(vm, self.result_type_if(false))
    }

    #[firm]
    fn has_tentative_return_type(&self) -> bool {
        self.result_type_if(true).is_some()
    }

    #[returns("?ReflectionType")]
    #[firm]
    fn get_tentative_return_type(&self, vm: &mut Vm) -> Result<Option<Object>> {
        reflect_type(vm, self.result_type_if(true))
    }

    #[firm]
    fn get_attributes(&self, vm: &mut Vm, name: Option<&Str>, #[default(0_i64)] flags: i64) -> Result<Array> {
        let target =
            if self.function.scope.is_none() || self.is_anonymous() { Target::Function } else { Target::Method };
        let deprecated = self.builtin_deprecation().map(|deprecation| vm.annotate_deprecated(deprecation));
        attribute::list(vm, deprecated.or(self.function.annotated()), target, name, flags)
    }
}

#[methods(FUNCTION_METHODS)]
impl ReflectedFunction {
    #[php("__construct")]
    fn construct(vm: &mut Vm, this: &Object, #[php("Closure|string")] function: &Value) -> Result<()> {
        let reflected = match function.as_object().and_then(|object| Self::of_closure(vm, object)) {
            Some(closure) => closure,
            None => vm.to_str(function).and_then(|name| Self::named(vm, &name))?,
        };
        reflected.attach_to(this);
        Ok(())
    }

    #[php("__toString")]
    pub fn describe(&self, vm: &mut Vm) -> Result<Str> {
        text::render(vm, |writer| writer.function(self))
    }

    #[firm]
    fn is_anonymous(&self) -> bool {
        self.function.flags.contains(FunctionFlags::CLOSURE)
    }

    #[deprecation("8.0", "as ReflectionFunction can no longer be constructed for disabled functions")]
    fn is_disabled(&self) -> bool {
        false
    }

    fn invoke(&self, vm: &mut Vm, args: &[Value]) -> Result<Value> {
        let arguments = vm.with_named_arguments(args);
        self.invoke_args(vm, &arguments)
    }

    fn invoke_args(&self, vm: &mut Vm, args: &Array) -> Result<Value> {
        vm.call_with_array(&self.callable(vm), args)
    }

    #[returns("Closure")]
    fn get_closure(&self, vm: &mut Vm) -> Object {
        vm.make_closure(self.callable(vm))
    }
}

pub(super) static LIBRARY: Library = Library {
    classes: &[
        reflector(
            "ReflectionFunctionAbstract",
            "abstract class ReflectionFunctionAbstract implements Reflector {
                public string $name;
                private function __clone(): void {}
            }",
            ReflectedFunction::SHARED_METHODS,
        ),
        reflector(
            "ReflectionFunction",
            "class ReflectionFunction extends ReflectionFunctionAbstract { const int IS_DEPRECATED = 2048; }",
            ReflectedFunction::FUNCTION_METHODS,
        ),
    ],
    ..Library::EMPTY
};
