//! The `Closure` class. A closure's state is in hidden slots, where generated code and the collector can reach it.

use jitlab_bytecode::{FunctionFlags, Instr, Opcode, Operand};
use jitlab_runtime::{Array, Object, Value};

use crate::builtin::{BuiltinClass, Library};
use crate::code::function::Body;
use crate::{Callable, Class, Function, Result, Vm, builtin, builtins};

/// In the order in which PHP releases them.
pub mod slots {
    /// The `Function`, as an opaque value.
    pub const FUNCTION: usize = 0;
    /// An array by capture number, if the function captures anything.
    pub const CAPTURES: usize = 1;
    /// An array of references by number, once a static variable has a value.
    pub const STATICS: usize = 2;
    /// What the frame's `this` will be.
    pub const THIS: usize = 3;
}

#[inline(always)]
pub(crate) fn function_of(closure: &Object) -> &'static Function {
    // SAFETY: only `make_closure` makes closures, and it fills this slot.
    unsafe { Function::at((*closure.slot_ptr(slots::FUNCTION)).payload() as usize) }
}

#[inline(always)]
pub(crate) fn callable(closure: &Object) -> Callable {
    // SAFETY: a closure has this slot.
    let this = unsafe { &*closure.slot_ptr(slots::THIS) };
    Callable { function: function_of(closure), this: this.clone(), closure: Some(closure.clone()), magic_name: None }
}

impl Vm {
    #[inline(always)]
    pub fn is_closure(&self, object: &Object) -> bool {
        self.engine.cache.closure_class == Some(Class::of(object))
    }

    /// `Closure`, once there has been one.
    pub fn known_closure_class(&self) -> Option<&'static Class> {
        self.engine.cache.closure_class
    }

    pub fn closure_class(&mut self) -> &'static Class {
        match self.engine.cache.closure_class {
            Some(class) => class,
            None => {
                let class = self.builtin_class("Closure");
                self.engine.cache.closure_class.insert(class)
            }
        }
    }

    pub fn make_closure(&mut self, callable: Callable) -> Object {
        if let Some(closure) = callable.closure {
            return closure;
        }
        // A closure has no room for a name beside its function.
        let function = self.named_function(&callable);
        let class = self.closure_class();
        let closure = self.new_object(class);
        closure.replace_slot(slots::FUNCTION, Value::opaque(function));
        closure.replace_slot(slots::THIS, callable.this);
        closure
    }

    fn rebind(
        &mut self,
        closure: &Object,
        object: Option<&Object>,
        scope: Option<&'static Class>,
    ) -> Result<Option<Object>> {
        let mut function = callable(closure).function;
        let is_real = function.flags.contains(FunctionFlags::CLOSURE);
        let is_method = !is_real && function.scope.is_some();
        let complaint = match object {
            Some(_) if function.flags.contains(FunctionFlags::STATIC) => {
                Some("Cannot bind an instance to a static closure".to_owned())
            }
            Some(object) if is_method && !function.scope.is_some_and(|scope| Class::of(object).is_a(scope)) => Some(
                format!("Cannot bind method {}() to object of class {}", function.full_name(), Class::of(object).name),
            ),
            None if is_method && !function.is_static() => Some("Cannot unbind $this of method".to_owned()),
            None if is_real && callable(closure).object().is_some() && uses_this(function) => {
                Some("Cannot unbind $this of closure using $this".to_owned())
            }
            _ if let Some(class) = scope.filter(|&class| class.is_builtin && Some(class) != function.scope) => {
                Some(format!("Cannot bind closure to scope of internal class {}", class.name))
            }
            _ if !is_real && scope != function.scope => Some(format!(
                "Cannot rebind scope of closure created from {}",
                if is_method { "method" } else { "function" }
            )),
            _ => None,
        };
        if let Some(complaint) = complaint {
            return self.warn(complaint + ", this will be an error in PHP 9").map(|()| None);
        }
        let scope = scope.or_else(|| object.map(|_| self.closure_class()));
        if let Body::Php(unit, id) = function.body
            && is_real
        {
            function = self.function_in_scope(unit, id, scope);
        }
        let this = object.map_or_else(|| scope.map_or(Value::UNDEF, Class::as_this), Value::from);
        let bound = self.make_closure(Callable::new(function, this));
        copy_variables(closure, &bound);
        Ok(Some(bound))
    }
}

fn uses_this(function: &Function) -> bool {
    let mentions_this = |instr: &Instr| instr.op == Opcode::LoadThis || instr.inputs().contains(&Operand::This);
    function.bytecode().is_some_and(|code| code.code.iter().any(mentions_this))
}

impl Vm {
    /// The captured and static variables of a closure, by name, as `var_dump` shows them.
    pub fn closure_variables(&self, closure: &Object) -> Array {
        self.static_variables(&callable(closure))
    }

    /// A static variable that has a value. It is a reference only if a frame shares it.
    pub(crate) fn static_variable(&self, callable: &Callable, number: u32) -> Option<Value> {
        if let Some(slot) = callable.function.static_slot(number) {
            // SAFETY: the value is copied at once.
            return self.is_filled(slot).then(|| unsafe { (*self.slot_place(slot)).element_copy() });
        }
        let statics = callable.closure.as_ref()?.slots()[slots::STATICS].as_array()?;
        statics.get(i64::from(number)).map(Value::element_copy)
    }
}

/// Gives `copy` the same captures, and static variables of its own with the same values.
pub(crate) fn copy_variables(original: &Object, copy: &Object) {
    copy.replace_slot(slots::CAPTURES, original.slots()[slots::CAPTURES].clone());
    if let Some(statics) = original.slots()[slots::STATICS].as_array() {
        let mut own = Array::new();
        statics.iter().for_each(|(number, value)| own.insert(number, value.element_copy()));
        copy.replace_slot(slots::STATICS, own.into());
    }
}

#[builtin("static bind")]
#[returns("?Closure")]
fn bind(
    vm: &mut Vm,
    #[php("Closure")] closure: &Object,
    #[named("newThis")]
    #[required]
    new_this: Option<&Object>,
    #[php("object|string|null")]
    #[default("static")]
    #[named("newScope")]
    new_scope: &Value,
) -> Result<Option<Object>> {
    let scope = match (new_scope.as_object(), new_scope.as_str()) {
        (Some(object), _) => Some(Class::of(object)),
        (_, Some(name)) if **name == *b"static" => callable(closure).function.scope,
        (_, Some(name)) => match vm.find_class(name, true)? {
            None => return vm.warn(format!("Class \"{name}\" not found")).map(|()| None),
            class => class,
        },
        _ => None,
    };
    vm.rebind(closure, new_this, scope)
}

#[builtin("bindTo")]
#[returns("?Closure")]
fn bind_to(
    vm: &mut Vm,
    this: &Object,
    #[named("newThis")]
    #[required]
    new_this: Option<&Object>,
    #[php("object|string|null")]
    #[default("static")]
    #[named("newScope")]
    new_scope: &Value,
) -> Result<Option<Object>> {
    bind(vm, this, new_this, new_scope)
}

#[builtin]
fn call(vm: &mut Vm, this: &Object, #[named("newThis")] new_this: &Object, args: &[Value]) -> Result<Value> {
    match vm.rebind(this, Some(new_this), Some(Class::of(new_this)))? {
        Some(bound) => vm.call_with_array(&callable(&bound), &vm.with_named_arguments(args)),
        None => Ok(Value::NULL),
    }
}

#[builtin("static fromCallable")]
#[returns("Closure")]
fn from_callable(vm: &mut Vm, #[shown("callable")] callback: &Value) -> Result<Object> {
    match vm.resolve_callable(callback)? {
        Ok(callable) => Ok(vm.make_closure(callable)),
        Err(reason) => Err(vm.type_error(format!("Failed to create closure from callable: {reason}"))),
    }
}

#[builtin("static getCurrent")]
#[returns("Closure")]
fn get_current(vm: &mut Vm) -> Result<Object> {
    let caller = vm.frames().nth(1).filter(|frame| frame.function.flags.contains(FunctionFlags::CLOSURE));
    let closure = caller.and_then(|frame| frame.closure().cloned());
    closure.ok_or_else(|| vm.error("Current function is not a closure"))
}

pub(crate) static LIBRARY: Library = Library {
    classes: &[BuiltinClass {
        name: "Closure",
        source: "final class Closure { private function __construct() {} }",
        methods: builtins![bind, bind_to, call, from_callable, get_current],
        hidden_slots: 4,
        handlers: None,
    }],
    ..Library::EMPTY
};
