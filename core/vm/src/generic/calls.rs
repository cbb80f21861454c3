//! Instructions that build, make and end calls, and that make closures.

use jitlab_bytecode::{ClassKind, FunctionFlags, FunctionId, HEADER_SLOTS, Hook, Opcode};
use jitlab_runtime::{Array, Key, ObjectFlags, Tag, Value};

use super::Site;
use super::elements::{array_being_built, spread_traversable};
use super::members::class_of_operand;
use super::site::{A, B, C, jump_if, key_of};
use crate::builtin::Builtin;
use crate::builtin::closure::{self, slots};
use crate::call::ONLY_VARIABLES;
use crate::call::callable::Uncallable;
use crate::call::frame::{Frame, FrameFlags};
use crate::code::function::Body;
use crate::code::op::OperandKind;
use crate::interpreter::fast;
use crate::tier::Status;
use crate::{Callable, Class, Function, Level, Result, Vm, type_name};

#[inline(always)]
fn open(site: Site, callable: Callable) -> Result<Status> {
    // SAFETY: the result of these instructions is a window, which is dead until now.
    unsafe { callable.open(site.dst().cast()) };
    Ok(Status::DONE)
}

#[inline(always)]
fn window<'a>(site: Site, index: usize) -> &'a mut Frame {
    // SAFETY: the operand is an open window.
    unsafe { &mut *std::ptr::from_mut(site.slot(index)).cast() }
}

pub fn init_function(vm: &mut Vm, site: Site) -> Result<Status> {
    let named = site.named_function();
    let declared = vm.declared(named.name.resolve(vm));
    named.latest.set(declared.or(named.latest()));
    let function = declared.map_or_else(|| undeclared_function(vm, site), Ok)?;
    // SAFETY: the result is a window, which is dead until now.
    unsafe { Frame::open(site.dst().cast(), function, Value::UNDEF, FrameFlags::NAMED) };
    Ok(Status::DONE)
}

/// A built-in that is disabled has no slot.
fn undeclared_function(vm: &mut Vm, site: Site) -> Result<&'static Function> {
    let (name, fallback) = (site.take(A).into_str().unwrap_or_default(), site.take(B));
    let found = vm.find_function(&name).or_else(|| vm.find_function(fallback.as_str()?));
    found.ok_or_else(|| vm.cannot_call(Uncallable::NoFunction(name), &fallback))
}

pub fn init_method(vm: &mut Vm, site: Site) -> Result<Status> {
    let (receiver, name) = site.read_two(vm)?;
    let Some(name) = name.as_str() else { return Err(vm.error("Method name must be a string")) };
    let Some(object) = receiver.as_object() else {
        return Err(vm.error(format!("Call to a member function {name}() on {}", type_name(&receiver))));
    };
    if let Some(check) = Class::of(object).handlers().before_call {
        check(vm, object)?;
    }
    let callable = vm.resolve_method(object, name).map_err(|reason| vm.cannot_call(reason, &receiver))?;
    let is_on_receiver = callable.object().is_some_and(|it| it.address() == object.address());
    if site.op.kinds[B] == OperandKind::Const && callable.closure.is_none() && is_on_receiver {
        site.methods().insert(Class::of(object), callable.function);
    }
    open(site, callable)
}

pub fn init_static_method(vm: &mut Vm, site: Site) -> Result<Status> {
    let forwards = site.op.class_operand().forwards_called_class();
    let (class, name) = (site.take(A), site.take(B));
    let class = site.checked(vm, A, class)?;
    let (class, name) = (class_of_operand(vm, site, &class)?, site.checked(vm, B, name)?);
    let Some(name) = name.as_str() else { return Err(vm.error("Method name must be a string")) };
    if class.magic.construct.is_none() && name.eq_ignore_ascii_case(b"__construct") {
        return Err(vm.error("Cannot call constructor"));
    }
    let callable =
        vm.resolve_static_method(class, name, forwards).map_err(|reason| vm.cannot_call(reason, &Value::NULL))?;
    let is_magic = matches!(callable.function.body, Body::Magic(_));
    if is_magic && site.is_constant_expression() {
        return Err(vm.error(
            "Creating a callable for the magic __callStatic() method is not supported in constant expressions",
        ));
    }
    if callable.function.scope.is_some_and(|scope| scope.kind == ClassKind::Trait) {
        vm.deprecated(format!(
            "Calling static trait method {} is deprecated, it should only be called on a class using the trait",
            callable.function.full_name()
        ))?;
    } else if site.op.kinds[..2] == [OperandKind::Const; 2] && !is_magic {
        site.methods().insert(class, callable.function);
    }
    open(site, callable)
}

pub fn init_parent_hook(vm: &mut Vm, site: Site) -> Result<Status> {
    let name = site.take(A).into_str().unwrap_or_default();
    let hook = vm.parent_hook(&name, if site.op.x == 0 { Hook::Get } else { Hook::Set })?;
    open(site, Callable::new(hook, (*site.header().this).clone()))
}

pub fn init_callable(vm: &mut Vm, site: Site) -> Result<Status> {
    let callee = site.read(vm)?;
    if let Some(callable) = callee.as_object().filter(|object| vm.is_closure(object)).map(closure::callable) {
        if site.closures().would_take(callable.function) {
            note_closure(site, callable.function);
        }
        return open(site, callable);
    }
    site.op.profile.mark(crate::code::profile::Event::MISSING);
    let callable = vm.resolve_dynamic_call(&callee)?.map_err(|reason| vm.cannot_call(reason, &callee))?;
    open(site, callable)
}

/// A cache that lasts keeps the callee's code. One that may be swept must not, or it would keep that for good.
#[cold]
fn note_closure(site: Site, callee: &'static Function) {
    let unit = super::control::unit_of(site);
    if !callee.unit().is_some_and(|other| std::ptr::eq(other, unit)) {
        if unit.may_be_swept() && callee.unit().is_some_and(|other| other.may_be_swept()) {
            return;
        }
        callee.pin();
    }
    site.closures().push(callee);
}

pub fn new(vm: &mut Vm, site: Site) -> Result<Status> {
    let class = site.read(vm)?;
    let class = class_of_operand(vm, site, &class)?;
    let object = vm.instantiate(class)?;
    if site.op.kinds[A] == OperandKind::Const && !class.is_throwable {
        site.new_classes().insert(class, ());
    }
    Ok(site.define(object))
}

/// What `new` calls when the class has no constructor, so that the arguments are still evaluated.
#[crate::builtin("__construct", intrinsic = DoNothing)]
fn no_constructor(vm: &mut Vm, _args: &[Value]) -> Result<()> {
    match vm.extra_named_arguments().and_then(|named| Some(named.iter().next()?.0.to_str())) {
        Some(name) => Err(vm.error(format!("Unknown named parameter ${name}"))),
        None => Ok(()),
    }
}

pub fn init_constructor(vm: &mut Vm, site: Site) -> Result<Status> {
    static NO_CONSTRUCTOR: Builtin = no_constructor::BUILTIN;
    let object = site.take(A);
    let class = Class::of_this(&object).expect("the operand is a new object");
    let constructor = class.magic.construct.unwrap_or_else(|| vm.engine.cache.function_of(&NO_CONSTRUCTOR));
    if !constructor.is_visible_from(vm.scope()) {
        object.as_object().inspect(|object| object.set_flag(ObjectFlags::NEEDS_DESTRUCTOR, false));
        return Err(vm.cannot_call(Uncallable::Hidden(constructor), &object));
    }
    site.methods().insert(class, constructor);
    // SAFETY: the result is a window, which is dead until now.
    unsafe { Frame::open(site.dst().cast(), constructor, object, FrameFlags::CONSTRUCTING) };
    Ok(Status::DONE)
}

pub fn send_var(vm: &mut Vm, site: Site) -> Result<Status> {
    if window(site, B).function.takes_by_ref(site.op.x) {
        return Ok(site.define(site.slot(A).make_reference()));
    }
    Ok(site.define(site.read(vm)?))
}

/// The position of the argument that is named by this operand, or else numbered by `x`.
fn argument_position(site: Site, callee: &Function, name: usize) -> u32 {
    site.op.literal(name).and_then(Value::as_str).map_or(site.op.x, |name| callee.position_of(name))
}

pub fn send_result(vm: &mut Vm, site: Site) -> Result<Status> {
    let callee = window(site, B).function;
    let position = argument_position(site, callee, C);
    let mut result = site.take(A);
    if !callee.takes_by_ref(position) {
        return Ok(site.define(result.into_dereferenced()));
    }
    if result.tag() != Tag::Ref && !callee.takes_value_too(position) {
        vm.raise(Level::Notice, ONLY_VARIABLES)?;
    }
    Ok(site.define(result.make_reference()))
}

pub fn jump_if_by_ref(_: &mut Vm, site: Site) -> Result<Status> {
    let callee = window(site, A).function;
    Ok(jump_if(callee.takes_by_ref(argument_position(site, callee, B))))
}

pub fn call(vm: &mut Vm, site: Site) -> Result<Status> {
    window(site, A).flags |= site.op.callee_flags();
    // SAFETY: the window is open, and holds this many arguments.
    unsafe { vm.call_window(window(site, A), site.op.x) }.map(|()| Status::DONE)
}

pub fn call_with_array(vm: &mut Vm, site: Site) -> Result<Status> {
    let arguments = site.take(B).into_array().unwrap_or_default();
    window(site, A).flags |= site.op.callee_flags();
    // SAFETY: the window is open, and the array that lay above it has been taken.
    unsafe { vm.call_window_with_array(window(site, A), arguments) }.map(|()| Status::DONE)
}

pub fn add_arguments(vm: &mut Vm, site: Site) -> Result<Status> {
    // SAFETY: the array lies just above the header of the window that it is for.
    let callee = unsafe { (*std::ptr::from_mut(site.slot(A)).cast::<Frame>().sub(1)).function };
    let wants_reference = |key: Key| {
        let index = match key {
            Key::Int(_) => array_being_built(site).len() as u32,
            Key::Str(name) => callee.position_of(name),
        };
        callee.takes_by_ref(index).then_some(index)
    };
    let add = |vm: &mut Vm, key: Key, value: Value| {
        let arguments = array_being_built(site);
        match key {
            Key::Int(_) if !arguments.is_list() => {
                return Err(vm.error("Cannot use positional argument after named argument during unpacking"));
            }
            Key::Int(_) => drop(arguments.push(value)),
            Key::Str(name) if arguments.get(key).is_some() => {
                return Err(vm.error(format!("Named parameter ${name} overwrites previous argument")));
            }
            Key::Str(_) => arguments.insert(key, value),
        }
        Ok(())
    };
    let is_variable = site.op.kinds[B] == OperandKind::Borrowed && !site.has(C);
    if callee.by_ref_mask != 0
        && is_variable
        && let Some(array) = site.slot(B).dereferenced_mut().as_array_mut()
    {
        site.header().keep_extra_arguments();
        for position in
            (0..array.end()).filter(|&at| array.next_from(at).is_some_and(|it| it.0 == at)).collect::<Vec<_>>()
        {
            let key = Value::from(array.key_at(position));
            let key = key_of(&key).expect("it came from an array");
            let element = array.value_at_mut(position);
            add(
                vm,
                key,
                if wants_reference(key).is_some() { element.make_reference().into() } else { element.copied() },
            )?;
        }
        return Ok(Status::DONE);
    }
    let (source, name) = (site.take(B), site.take(C));
    let source = site.checked(vm, B, source)?;
    match (name.as_str(), source.dereferenced().as_array().cloned()) {
        (Some(name), _) => match wants_reference(Key::Str(name)) {
            Some(index) if source.tag() != Tag::Ref && !callee.takes_value_too(index) => {
                return Err(vm.not_passed_by_reference(callee, index));
            }
            _ => add(vm, Key::Str(name), source)?,
        },
        (_, Some(array)) if array_being_built(site).is_empty() && is_plain_list(&array) => {
            *array_being_built(site) = array;
        }
        (_, Some(ref array)) if let Some(list) = array.as_slice().filter(|_| array_being_built(site).is_packed()) => {
            array_being_built(site).push_all(list);
        }
        (_, Some(array)) => array.iter().try_for_each(|(key, value)| add(vm, key, value.element_copy()))?,
        _ => spread_traversable(vm, &source, ("TypeError", "argument"), |vm, key, value| {
            if let Some(index) = wants_reference(key) {
                vm.warn(format!(
                    "Cannot pass by-reference argument {} of {}() by unpacking a Traversable, passing by-value instead",
                    index + 1,
                    callee.full_name()
                ))?;
            }
            add(vm, key, value)
        })?,
    }
    Ok(Status::DONE)
}

/// One that can be shared in place of a copy of its elements.
fn is_plain_list(array: &Array) -> bool {
    array.is_packed() && array.as_slice().is_some_and(|list| list.iter().all(|value| value.tag() != Tag::Ref))
}

pub fn callable_to_closure(vm: &mut Vm, site: Site) -> Result<Status> {
    let window = window(site, A);
    let callable = Callable {
        function: window.function,
        this: (*window.this).clone(),
        closure: window.closure().cloned(),
        magic_name: window.existing_extras().and_then(|extras| extras.magic_name.clone()),
    };
    // SAFETY: the window is open, and this instruction consumes it.
    unsafe { Frame::release(window, 0) };
    if callable.magic_name.is_some() && site.is_constant_expression() {
        let message =
            "Creating a callable for the magic __callStatic() method is not supported in constant expressions";
        return Err(vm.error(message));
    }
    Ok(site.define(vm.make_closure(callable)))
}

pub fn make_closure(vm: &mut Vm, site: Site) -> Result<Status> {
    let function = *site.closure_function().get_or_init(|| {
        vm.function_in_scope(super::control::unit_of(site), FunctionId(site.op.x), site.function().scope)
    });
    let this = if function.is_static() {
        site.header().called_class().map_or(Value::UNDEF, Class::as_this)
    } else {
        (*site.header().this).clone()
    };
    let closure = vm.make_closure(Callable::new(function, this));
    if let Some(captures) = function.bytecode().map(|code| code.captures.len()).filter(|&count| count > 0) {
        closure.replace_slot(slots::CAPTURES, Array::with_capacity(captures).into());
    }
    Ok(site.define(closure))
}

pub fn capture(vm: &mut Vm, site: Site) -> Result<Status> {
    let value = if site.op.opcode == Opcode::Capture { site.checked(vm, B, site.take(B))? } else { site.take(B) };
    let closure = site.peek(A).as_object().expect("the operand is a new closure");
    // SAFETY: nothing else refers to the new closure's slot.
    let captures = unsafe { &mut *closure.slot_ptr(slots::CAPTURES) };
    if let Some(captures) = captures.as_array_mut().filter(|_| !value.is_undef()) {
        captures.insert(i64::from(site.op.x), value);
    }
    Ok(Status::DONE)
}

pub fn load_capture(_: &mut Vm, site: Site) -> Result<Status> {
    let captures = site.header().closure().and_then(|closure| closure.slots()[slots::CAPTURES].as_array());
    *site.slot(A) = captures.and_then(|captures| captures.get(i64::from(site.op.x))).map_or(Value::UNDEF, Value::clone);
    site.op.profile.see_result(site.slot(A));
    Ok(Status::DONE)
}

pub fn jump_if_passed(_: &mut Vm, site: Site) -> Result<Status> {
    Ok(jump_if(!site.slot(A).is_undef()))
}

pub fn check_param(vm: &mut Vm, site: Site) -> Result<Status> {
    if vm.engine.has_fast_paths
        && let Some(status) = fast::check_in_place(vm, site)
    {
        return Ok(status);
    }
    let (function, index) = (site.function(), site.op.inputs[A] as usize / size_of::<Value>() - HEADER_SLOTS as usize);
    let mut check = |place: &mut Value, index: usize| {
        let mut value = place.copied();
        // A function with no file is a built-in that is written in PHP.
        match function.file() {
            Some(_) => vm.check_argument(&mut value, index)?,
            None => vm.check_builtin_argument(&mut value, index)?,
        }
        *place.dereferenced_mut() = value;
        Ok(())
    };
    if index < function.param_count as usize {
        check(site.slot(A), index)?;
    } else if let Some(mut rest) = site.peek(A).as_array().filter(|rest| !has_declared_types(function, rest)).cloned() {
        (0..rest.end()).try_for_each(|position| check(rest.value_at_mut(position), index + position))?;
        *site.slot(A) = rest.into();
    }
    Ok(Status::DONE)
}

/// Whether each value of a variadic parameter passes its type as it is.
fn has_declared_types(function: &Function, rest: &Array) -> bool {
    let ty = function.param_types[function.param_count as usize].as_ref();
    ty.is_some_and(|ty| rest.values().all(|value| ty.tags.bits() & value.tag().bit() != 0 || ty.accepts_at_once(value)))
}

pub fn check_return(vm: &mut Vm, site: Site) -> Result<Status> {
    if vm.engine.has_fast_paths
        && let Some(status) = fast::check_return(vm, site)
    {
        return Ok(status);
    }
    let function = site.function();
    let ty = function.return_type.as_ref().expect("only a declared type is checked");
    let mut result = site.read(vm)?;
    let mut value = result.copied();
    if site.has(A) && vm.conform(ty, &mut value, vm.is_strict())? {
        // A function that returns by reference coerces the variable itself.
        if function.flags.contains(FunctionFlags::RETURNS_REF)
            && value.tag() != result.dereferenced().tag()
            && let Some(reference) = site.peek(A).as_reference().cloned()
        {
            vm.assign_reference(&reference, value.clone())?;
        }
        *result.dereferenced_mut() = value;
        return site.store(vm, result);
    }
    let name = function.full_name();
    Err(vm.type_error(if ty.decl.text == "never" {
        format!(
            "{name}(): never-returning {} must not implicitly return",
            if function.scope.is_some() { "method" } else { "function" }
        )
    } else {
        let given = if site.has(A) { type_name(&value) } else { "none".to_owned() };
        format!(
            "{name}(): Return value must be of type {}, {given} returned",
            ty.describe(site.header().called_class())
        )
    }))
}

pub fn r#return(vm: &mut Vm, site: Site) -> Result<Status> {
    let (function, mut result) = (site.function(), site.read(vm)?);
    if function.flags.contains(FunctionFlags::RETURNS_REF)
        && !function.flags.contains(FunctionFlags::GENERATOR)
        && result.tag() != Tag::Ref
    {
        vm.raise(Level::Notice, "Only variable references should be returned by reference")?;
        result.make_reference();
    }
    if !site.header().flags.contains(FrameFlags::WANTS_REF) {
        result = site.unless_discarded(result).into_dereferenced();
    }
    // SAFETY: no temporary is alive, and the caller takes the result from the first slot.
    unsafe {
        Frame::release(site.frame, function.variable_count);
        Frame::slot(site.frame, 0).write(result);
    }
    Ok(Status::LEFT)
}
