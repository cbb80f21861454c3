//! Instructions on plain values and variables.

use jitlab_bytecode::{BinaryOp, CastKind, Comparison, Opcode, TypeSet, UpdateOp, VariableScope};
use jitlab_runtime::{Array, Ref, Str, Tag, Value};

use super::Site;
use super::site::{A, B, jump_if};
use crate::builtin::closure::slots;
use crate::class::Property;
use crate::code::op::OperandKind;
use crate::operators::arithmetic::{unite, update_quietly};
use crate::tier::Status;
use crate::{Level, Result, Symbols, Vm, type_name};

const NOT_A_VARIABLE: &str = "Only variables should be assigned by reference";

/// PHP finishes such an instruction even if the handler of its warning throws.
#[inline(always)]
fn is_assignment_of_undefined(site: Site) -> bool {
    let has_undefined = site.peek(A).is_undef() || (site.has(B) && site.peek(B).is_undef());
    has_undefined && site.instr().is_assignment
}

/// The operands of a binary operator.
#[inline(always)]
fn operands(vm: &mut Vm, site: Site) -> Result<(Value, Value)> {
    if !is_assignment_of_undefined(site) {
        return site.read_two(vm);
    }
    let b = site.read_in_chain(vm, B);
    let a = site.read_in_chain(vm, A);
    if overwrites_its_input(site) && site.peek(A).is_undef() {
        *site.slot(A) = Value::NULL;
    }
    Ok((a, b))
}

pub fn r#move(vm: &mut Vm, site: Site) -> Result<Status> {
    let value = if is_assignment_of_undefined(site) { site.read_in_chain(vm, A) } else { site.read(vm)? };
    site.store(vm, value.into_dereferenced())
}

pub fn move_quiet(vm: &mut Vm, site: Site) -> Result<Status> {
    site.store(vm, site.take_quietly(A).into_dereferenced())
}

pub fn free(_: &mut Vm, site: Site) -> Result<Status> {
    site.release(A);
    Ok(Status::DONE)
}

pub fn load_this(vm: &mut Vm, site: Site) -> Result<Status> {
    match site.header().this.as_object() {
        None if site.op.x == 0 => Err(vm.error("Using $this when not in object context")),
        this => site.store(vm, this),
    }
}

/// Whether it is `$a = $a op $b`, which may change `$a` in place instead of copying it.
fn overwrites_its_input(site: Site) -> bool {
    site.op.dst_kind == OperandKind::Borrowed
        && site.op.kinds[A] == OperandKind::Borrowed
        && site.op.dst == site.op.inputs[A]
}

pub fn binary(vm: &mut Vm, site: Site) -> Result<Status> {
    let (a, b) = operands(vm, site)?;
    let op = site.op.opcode.binary().expect("the opcode is a binary operator");
    let result = match crate::operators::arithmetic::on_numbers(op, &a, &b) {
        Some(result) => result,
        None if op == BinaryOp::Add && a.tag() == Tag::Array && b.tag() == Tag::Array && overwrites_its_input(site) => {
            drop(a);
            unite(site.slot(A).dereferenced_mut(), &b);
            return Ok(Status::DONE);
        }
        None => vm.binary(op, &a, &b)?,
    };
    drop((a, b));
    site.store(vm, result)
}

pub fn concat(vm: &mut Vm, site: Site) -> Result<Status> {
    let (a, b) = operands(vm, site)?;
    let (mut head, tail) = (vm.to_str(&a)?, vm.to_str(&b)?);
    drop((a, b));
    if overwrites_its_input(site)
        && let Some(text) = site.slot(A).dereferenced_mut().as_str_mut().filter(|text| text.address() == head.address())
    {
        drop(head);
        text.push_bytes(&tail);
        return Ok(Status::DONE);
    }
    head.push_bytes(&tail);
    site.store(vm, head)
}

macro_rules! computes {
    ($($name:ident: |$vm:ident, $site:ident, $value:ident| $result:expr;)*) => {$(
        pub fn $name($vm: &mut Vm, $site: Site) -> Result<Status> {
            let $value = $site.read($vm)?;
            let result = $result;
            drop($value);
            $site.store($vm, result)
        }
    )*};
}

computes! {
    not: |vm, site, value| !vm.to_bool(&value)?;
    bit_not: |vm, site, value| vm.bit_not(&value)?;
    cast: |vm, site, value| vm.cast(CastKind::decode(site.op.x), &value)?;
    type_is: |vm, site, value| site.op.x & u32::from(value.tag().bit()) != 0;
    count: |vm, site, value| vm.count(&value)?;
    strlen: |vm, site, value| string_length(vm, &value)?;
}

fn string_length(vm: &mut Vm, value: &Value) -> Result<usize> {
    let is_stringable = value.as_object().is_some_and(|object| crate::Class::of(object).magic.to_string.is_some());
    let is_coercible = is_stringable || (TypeSet::SCALAR | TypeSet::NULL).bits() & value.tag().bit() != 0;
    if value.tag() != Tag::String && (vm.is_strict() || !is_coercible) {
        return Err(vm.type_error(format!(
            "strlen(): Argument #1 ($string) must be of type string, {} given",
            type_name(value)
        )));
    }
    if value.is_null() {
        vm.deprecated("strlen(): Passing null to parameter #1 ($string) of type string is deprecated")?;
    }
    Ok(vm.to_str(value)?.len())
}

pub fn compare(vm: &mut Vm, site: Site) -> Result<Status> {
    let (a, b) = site.read_two(vm)?;
    let holds = vm.test(Comparison::decode(site.op.x), &a, &b)?;
    drop((a, b));
    site.store(vm, holds)
}

pub fn spaceship(vm: &mut Vm, site: Site) -> Result<Status> {
    let (a, b) = site.read_two(vm)?;
    let order = vm.compare(&a, &b)?;
    drop((a, b));
    site.store(vm, order as i64)
}

pub fn isset(vm: &mut Vm, site: Site) -> Result<Status> {
    let is_set = !site.take(A).is_null();
    site.store(vm, is_set)
}

fn named_variable(vm: &mut Vm, site: Site) -> Result<(Symbols, Str)> {
    let name = site.read(vm)?;
    let name = vm.to_str(&name)?;
    let symbols = match VariableScope::decode(site.op.x) {
        VariableScope::Global => vm.request.globals.clone(),
        VariableScope::Local => vm.local_symbols().expect("a function that uses `$$` has dynamic variables"),
    };
    Ok((symbols, name))
}

fn names_this(site: Site, name: &Str) -> bool {
    **name == *b"this" && VariableScope::decode(site.op.x) == VariableScope::Local
}

fn undefined_variable(site: Site, name: &Str) -> String {
    let global = if VariableScope::decode(site.op.x) == VariableScope::Global { " global" } else { "" };
    format!("Undefined{global} variable ${name}")
}

#[inline(always)]
pub(crate) fn named_global(vm: &Vm, site: Site, name: &Str) -> Option<*mut Value> {
    if VariableScope::decode(site.op.x) != VariableScope::Global {
        return None;
    }
    vm.request.globals.find_defined_by_position(name, site.key_position())
}

pub fn get_variable(vm: &mut Vm, site: Site) -> Result<Status> {
    let (symbols, name) = named_variable(vm, site)?;
    let this = || site.header().this.as_object().filter(|_| names_this(site, &name)).map(Value::from);
    let value = symbols.get(&name).or_else(this);
    if value.is_none() && site.op.opcode == Opcode::GetVariable {
        vm.warn(undefined_variable(site, &name))?;
    }
    site.store(vm, value)
}

pub fn variable_place(vm: &mut Vm, site: Site) -> Result<Status> {
    if let Some(place) = site.op.literal(A).and_then(Value::as_str).and_then(|name| named_global(vm, site, name)) {
        return Ok(site.define(Value::place(place)));
    }
    let (symbols, name) = named_variable(vm, site)?;
    if names_this(site, &name) {
        return match (vm.next_link(), site.header().this.as_object()) {
            (Some(Opcode::Assign | Opcode::BindRef | Opcode::Update), _) => Err(vm.error("Cannot re-assign $this")),
            (_, this) => Ok(site.define(Value::place(vm.park(this.into())))),
        };
    }
    if vm.is_about_to_update() && symbols.get(&name).is_none() {
        vm.warn(undefined_variable(site, &name))?;
    }
    Ok(site.define(Value::place(symbols.place(&name))))
}

pub fn unset_variable(vm: &mut Vm, site: Site) -> Result<Status> {
    let (symbols, name) = named_variable(vm, site)?;
    symbols.unset(&name);
    Ok(Status::DONE)
}

pub fn get_globals(vm: &mut Vm, site: Site) -> Result<Status> {
    site.store(vm, vm.request.globals.to_array())
}

pub fn assign(vm: &mut Vm, site: Site) -> Result<Status> {
    let value = site.read_in_chain(vm, B);
    let place = site.place(vm);
    // SAFETY: the place has just been consumed.
    let stored = unsafe { vm.assign(place, value) }?;
    site.store(vm, stored)
}

pub fn update(vm: &mut Vm, site: Site) -> Result<Status> {
    let operand = site.read_in_chain(vm, B);
    site.check_place_later(vm);
    let place = site.place(vm);
    if place.is_undef() {
        *place = Value::NULL;
    }
    let result = update_place(vm, site, place, &operand, !site.is_temp(A))?;
    drop(operand);
    site.store(vm, result)
}

/// Applies the instruction's update, and gives the instruction's result. A stable place survives PHP code running.
pub(super) fn update_place(
    vm: &mut Vm,
    site: Site,
    place: &mut Value,
    operand: &Value,
    is_stable: bool,
) -> Result<Value> {
    let op = UpdateOp::decode(site.op.x);
    let typed = place.as_reference().filter(|reference| !reference.constraint().is_null()).cloned();
    site.op.profile.see_result(place);
    if !op.is_postfix() && update_quietly(op, place.dereferenced_mut(), operand, typed.is_none()) {
        return Ok(place.copied());
    }
    let old = place.copied();
    let is_quiet = old.is_null() && !matches!(operand.tag(), Tag::Object | Tag::Array)
        || matches!(old.tag(), Tag::Int | Tag::Float) && op.binary().is_none();
    // A reference keeps an element's value within reach if a handler or `__toString` moves the element.
    let stays_put = is_stable || (is_quiet && vm.request.error_handler.is_none());
    let pinned = (!stays_put).then(|| place.make_reference().clone());
    let new = vm.updated(op, &old, operand)?;
    if let Some(reference) = typed {
        reject_overflow_in_reference(vm, op, &reference, &old, &new)?;
    }
    let new = match pinned {
        Some(reference) => vm.assign_reference(&reference, new)?,
        // SAFETY: the place is stable, or nothing has run.
        None => unsafe { vm.assign(place, new) }?,
    };
    Ok(if op.is_postfix() { old } else { new })
}

pub(super) fn reject_overflow_in_reference(
    vm: &mut Vm,
    op: UpdateOp,
    reference: &Ref,
    old: &Value,
    new: &Value,
) -> Result<()> {
    Property::all_constraining(reference).try_for_each(|property| {
        reject_overflow(vm, op, property, old, new, vm.describe_holder(property, "a reference held by property"))
    })
}

/// `++` may not turn a typed integer into a float.
pub(super) fn reject_overflow(
    vm: &mut Vm,
    op: UpdateOp,
    property: &Property,
    old: &Value,
    new: &Value,
    holder: &str,
) -> Result<()> {
    let overflowed = op.binary().is_none() && old.tag() == Tag::Int && new.tag() == Tag::Float;
    let Some(ty) = property.ty.as_ref().filter(|ty| overflowed && !ty.tags.contains(TypeSet::FLOAT)) else {
        return Ok(());
    };
    let (verb, bound) = if op.is_increment() { ("increment", "maximal") } else { ("decrement", "minimal") };
    Err(vm.type_error(format!(
        "Cannot {verb} {holder} {} of type {} past its {bound} value",
        property.full_name(),
        ty.decl.text
    )))
}

pub fn unset(_: &mut Vm, site: Site) -> Result<Status> {
    *site.slot(A) = Value::UNDEF;
    Ok(Status::DONE)
}

pub fn make_ref(vm: &mut Vm, site: Site) -> Result<Status> {
    let reference = site.place(vm).make_reference().clone();
    Ok(site.define(reference))
}

pub fn bind_ref(vm: &mut Vm, site: Site) -> Result<Status> {
    let (source, property) = (site.take(B), vm.request.rebinding.take());
    let place = site.place(vm);
    match (source.as_reference(), property) {
        (Some(reference), Some(property)) => vm.bind_property(property, place, reference)?,
        (Some(_), None) => *place = source,
        (None, Some(property)) => {
            vm.raise_later(Level::Notice, NOT_A_VARIABLE.to_owned());
            let is_strict = vm.is_strict() || source.as_object().is_some();
            let value = vm.conform_to_property(property, source, is_strict, "property")?;
            // SAFETY: the place has just been consumed.
            unsafe { vm.assign(place, value) }?;
        }
        (None, None) => {
            // A reference keeps an element within reach if the handler moves it.
            let mut pinned = site.is_temp(A).then(|| Value::from(place.make_reference()));
            vm.raise(Level::Notice, NOT_A_VARIABLE)?;
            // SAFETY: the place is a variable, or the reference that is held here.
            unsafe { vm.assign(pinned.as_mut().unwrap_or(place), source) }?;
        }
    }
    Ok(Status::DONE)
}

/// Works on where a static variable is kept: undefined, or a reference. Each closure has such places of its own.
fn with_static<R>(vm: &Vm, site: Site, work: impl FnOnce(&mut Value) -> R) -> R {
    if let Some(slot) = site.function().static_slot(site.op.x) {
        // SAFETY: a slot always holds a value, and `work` runs no PHP.
        return work(unsafe { &mut *vm.slot_place(slot) });
    }
    let closure = site.header().closure().expect("a function whose statics have no slots is a closure");
    let mut statics: Array = closure.replace_slot(slots::STATICS, Value::UNDEF).into_array().unwrap_or_default();
    let number = i64::from(site.op.x);
    let mut first_value = Value::UNDEF;
    let result = work(statics.get_mut(number).unwrap_or(&mut first_value));
    if !first_value.is_undef() {
        statics.insert(number, first_value);
    }
    closure.replace_slot(slots::STATICS, statics.into());
    result
}

pub fn bind_static(vm: &mut Vm, site: Site) -> Result<Status> {
    let cell = with_static(vm, site, |variable| (!variable.is_undef()).then(|| variable.make_reference().clone()));
    Ok(jump_if(cell.map(|cell| *site.slot(A) = cell.into()).is_some()))
}

pub fn init_static(vm: &mut Vm, site: Site) -> Result<Status> {
    let value = site.checked(vm, B, site.take(B))?;
    with_static(vm, site, |variable| {
        if variable.is_undef() {
            *variable = Ref::new(value).into();
        }
    });
    bind_static(vm, site).map(|_| Status::DONE)
}
