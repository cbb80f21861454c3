//! Instructions on properties, static properties and constants.

use jitlab_bytecode::{Access, ClassKind, FunctionFlags, Opcode, TypeSet, UpdateOp};
use jitlab_runtime::{Kind, Object, Str, Value};

use super::Site;
use super::site::{A, B, C};
use super::variables::{reject_overflow, reject_overflow_in_reference};
use crate::call::frame::Frame;
use crate::class::handlers::Probe;
use crate::class::{Lookup, Property, Write};
use crate::code::op::{ClassOperand, OperandKind};
use crate::code::profile::Event;
use crate::tier::Status;
use crate::{Class, Result, Vm, type_name};

/// Converts the property's name, and lets the next run at this site skip the lookup.
fn property_name(vm: &mut Vm, site: Site, object: &Value, name: &Value) -> Result<Str> {
    let name = vm.to_str(name)?;
    if let Some(class) = object.as_object().map(Class::of).filter(|_| site.op.kinds[B] == OperandKind::Const) {
        match vm.lookup_property(class, &name, site.function().scope) {
            Lookup::Declared(property) if is_plain_access(site, property) => {
                site.properties().insert(class, property.cache(site.function().scope))
            }
            Lookup::Declared(_) | Lookup::Hidden(_) => site.op.profile.mark(Event::MISSING),
            Lookup::Dynamic => {
                let found =
                    object.as_object().and_then(|it| vm.undeclared_place(it, &name, site.function().scope, false));
                site.op.profile.mark(if found.is_some() { Event::UNDECLARED } else { Event::MISSING });
            }
        }
    }
    Ok(name)
}

/// Whether this instruction always reaches the stored value, as a hook does on its own `$this`.
fn is_plain_access(site: Site, property: &Property) -> bool {
    let is_on_this = site.op.kinds[A] == OperandKind::Borrowed && site.op.inputs[A] == Frame::THIS;
    !property.has_hooks() || (is_on_this && property.is_hooked_by(site.function()) && !property.is_virtual())
}

pub fn get_prop(vm: &mut Vm, site: Site) -> Result<Status> {
    let (object, given_name) = site.read_two(vm)?;
    if site.is_constant_expression() && object.as_object().is_some_and(|it| Class::of(it).kind != ClassKind::Enum) {
        return Err(vm.error("Fetching properties on non-enums in constant expressions is not allowed"));
    }
    let name = property_name(vm, site, &object, &given_name)?;
    let value = match object.as_object() {
        Some(object) => vm.get_property(object, &name)?,
        None => {
            vm.warn(format!("Attempt to read property \"{name}\" on {}", type_name(&object))).map(|()| Value::NULL)?
        }
    };
    drop((given_name, object));
    site.store(vm, value)
}

fn read_quietly<R: Default>(
    vm: &mut Vm,
    site: Site,
    read: impl FnOnce(&mut Vm, &Object, &Str) -> Result<R>,
) -> Result<R> {
    let (object, name) = (site.take(A), site.take(B));
    let name = site.checked(vm, B, name)?;
    if object.as_object().is_none() {
        return Ok(R::default());
    }
    let name = property_name(vm, site, &object, &name)?;
    object.as_object().map_or_else(|| Ok(R::default()), |object| read(vm, object, &name))
}

pub fn get_prop_quiet(vm: &mut Vm, site: Site) -> Result<Status> {
    let probe = if site.op.x == 1 { Probe::Empty } else { Probe::Fetch };
    let value = read_quietly(vm, site, |vm, object, name| vm.probe_property(object, name, probe))?;
    site.store(vm, value)
}

pub fn isset_prop(vm: &mut Vm, site: Site) -> Result<Status> {
    let is_set = read_quietly(vm, site, Vm::isset_property)?;
    site.store(vm, is_set)
}

/// Consumes the object and the name of a write. Holding the object ends the need for the place that held it.
fn target(vm: &mut Vm, site: Site) -> Result<(Value, Str)> {
    let name = site.read_in_chain(vm, B);
    let object = site.borrowed_place().map_or_else(|| site.take(A).into_dereferenced(), |place| place.copied());
    let name = property_name(vm, site, &object, &name)?;
    Ok((object, name))
}

fn object_to<'a>(vm: &mut Vm, verb: &str, object: &'a Value, name: &Str) -> Result<&'a Object> {
    object
        .as_object()
        .ok_or_else(|| vm.error(format!("Attempt to {verb} property \"{name}\" on {}", type_name(object))))
}

/// A declared property that has a value, and no type or other restriction, so that any use of its place is allowed.
#[inline]
fn unrestricted_place(vm: &mut Vm, site: Site) -> Option<*mut Value> {
    let (object, name) = (site.borrowed_place()?.dereferenced().as_object()?, site.peek(B).dereferenced().as_str()?);
    let scope = site.function().scope;
    let Lookup::Declared(property) = vm.lookup_property(Class::of(object), name, scope) else { return None };
    let is_free = property.ty.is_none() && !property.has_hooks() && property.allows(property.set_visibility, scope);
    (is_free && !object.slots()[property.slot].is_undef()).then(|| object.slot_ptr(property.slot))
}

pub fn prop_place(vm: &mut Vm, site: Site) -> Result<Status> {
    // A literal name goes the long way, which fills the cache.
    if site.op.kinds[B] == OperandKind::Borrowed
        && let Some(place) = unrestricted_place(vm, site)
    {
        return Ok(site.define(Value::place(place)));
    }
    let access = Access::decode(site.op.x);
    if matches!(access, Access::Update | Access::Unset) {
        site.check_place_later(vm);
    }
    let (object, name) = target(vm, site)?;
    vm.report_deferred()?;
    if access == Access::Unset && object.as_object().is_none() {
        return Ok(site.define(Value::place(vm.park(Value::NULL))));
    }
    let owner = object_to(vm, "modify", &object, &name)?;
    let place = vm.property_place(owner, &name, access)?;
    if owner.ref_count() == 1 {
        vm.park(object);
    }
    Ok(site.define(Value::place(place)))
}

pub fn set_prop(vm: &mut Vm, site: Site) -> Result<Status> {
    let value = site.read_in_chain(vm, C);
    let (object, name) = target(vm, site)?;
    let owner = object_to(vm, "assign", &object, &name)?;
    let stored = vm.set_property(owner, &name, value)?;
    drop(object);
    site.store(vm, stored)
}

pub fn update_prop(vm: &mut Vm, site: Site) -> Result<Status> {
    let (operand, op) = (site.read_in_chain(vm, C), UpdateOp::decode(site.op.x));
    site.check_place_later(vm);
    let (held, name) = target(vm, site)?;
    let object = object_to(vm, if op.binary().is_some() { "assign" } else { "increment/decrement" }, &held, &name)?;
    let old = if vm.create_for_update(object, &name)? { Value::NULL } else { vm.get_property(object, &name)? };
    site.op.profile.see_result(&old);
    let declared = match vm.lookup_property(Class::of(object), &name, site.function().scope) {
        Lookup::Declared(property) if !object.slots()[property.slot].is_undef() => Some(property),
        _ => None,
    };
    if let Some(property) = declared.filter(|_| op.binary().is_none()) {
        vm.require_writable(property, object, Write::Direct, site.function().scope)?;
    }
    let new = vm.updated(op, &old, &operand)?;
    match declared.map(|property| (property, object.slots()[property.slot].as_reference().cloned())) {
        Some((_, Some(reference))) => reject_overflow_in_reference(vm, op, &reference, &old, &new)?,
        Some((property, None)) => reject_overflow(vm, op, property, &old, &new, "property")?,
        None => {}
    }
    let new = vm.set_property(object, &name, new)?;
    let (result, unwanted) = if op.is_postfix() { (old, new) } else { (new, old) };
    drop((unwanted, operand, held));
    site.store(vm, result)
}

pub fn unset_prop(vm: &mut Vm, site: Site) -> Result<Status> {
    let (object, name) = target(vm, site)?;
    object.as_object().map_or(Ok(()), |object| vm.unset_property(object, &name)).map(|()| Status::DONE)
}

/// The class that the instruction names by a literal, if this request has declared it.
#[inline(always)]
pub(crate) fn named_class(vm: &Vm, site: Site) -> Option<&'static Class> {
    vm.class_of_operand(site.op.class_operand_unless_jump(), site.header())
}

/// As [`named_class`], if the request has also initialized as much of it as the opcode needs.
#[inline(always)]
pub(crate) fn ready_class(vm: &Vm, site: Site, opcode: Opcode) -> Option<&'static Class> {
    named_class(vm, site).filter(|class| class.members_needed_by(opcode).is_none_or(|members| vm.is_filled(members)))
}

/// As [`ready_class`], where operand `a` may also be an object or a computed name.
#[inline]
fn any_ready_class(vm: &mut Vm, site: Site, opcode: Opcode) -> Option<&'static Class> {
    if site.op.kinds[A] == OperandKind::Const {
        return ready_class(vm, site, opcode);
    }
    let class = match site.peek(A).kind() {
        Kind::Object(object) => Class::of(object),
        Kind::Str(name) => vm.loaded_class(name)?,
        _ => return None,
    };
    class.members_needed_by(opcode).is_none_or(|members| vm.is_filled(members)).then_some(class)
}

/// The class that the instruction's operand, which has this value, stands for.
#[inline]
pub(super) fn class_of_operand(vm: &mut Vm, site: Site, operand: &Value) -> Result<&'static Class> {
    named_class(vm, site).map_or_else(|| class_named(vm, operand), Ok)
}

fn class_named(vm: &mut Vm, operand: &Value) -> Result<&'static Class> {
    match operand.kind() {
        Kind::Object(object) => Ok(Class::of(object)),
        Kind::Str(name) => match (vm.relative_class(name), &name[..], vm.scope()) {
            (Some(class), ..) => Ok(class),
            (_, b"parent", Some(_)) => Err(vm.error("Cannot access \"parent\" when current class scope has no parent")),
            (_, b"self" | b"parent" | b"static", _) => {
                Err(vm.error(format!("Cannot access \"{name}\" when no class scope is active")))
            }
            _ => vm.class(name),
        },
        _ => Err(vm.error("Class name must be a valid object or a string")),
    }
}

/// The two halves of `Class::member`, and whether what they mean may be cached.
fn class_and_member(vm: &mut Vm, site: Site) -> Result<(&'static Class, Str, bool)> {
    let operands = site.read_two(vm)?;
    let class = class_of_operand(vm, site, &operands.0)?;
    let name = vm.to_str(&operands.1)?;
    let may_cache = site.op.kinds[B] == OperandKind::Const && !class.warns_of(&name);
    Ok((class, name, may_cache))
}

/// Only a quiet read finds nothing.
#[inline(always)]
fn static_property(vm: &mut Vm, site: Site) -> Result<Option<&'static Property>> {
    let cache = site.static_properties();
    if let Some(property) = any_ready_class(vm, site, Opcode::GetStaticProp).and_then(|class| cache.get(class)) {
        site.release(A);
        return Ok(Some(property));
    }
    let (class, name, may_cache) = class_and_member(vm, site)?;
    let property = match vm.static_property(class, &name)? {
        Ok(property) => property,
        Err(_) if site.op.opcode == Opcode::GetStaticPropQuiet => return Ok(None),
        Err(message) => return Err(vm.error(message)),
    };
    if may_cache {
        cache.insert(class, property);
    }
    Ok(Some(property))
}

fn require_initialized(vm: &mut Vm, place: &Value) -> Result<()> {
    match place
        .as_reference()
        .filter(|_| place.dereferenced().is_undef())
        .and_then(crate::class::Property::constraining)
    {
        Some(property) => Err(vm.error(format!(
            "Typed static property {} must not be accessed before initialization",
            property.full_name()
        ))),
        None => Ok(()),
    }
}

pub fn get_static_prop(vm: &mut Vm, site: Site) -> Result<Status> {
    // SAFETY: a slot always holds a value, which is copied before any PHP runs.
    let place = static_property(vm, site)?.map(|property| unsafe { &*vm.static_place(property) });
    if let Some(place) = place.as_ref().filter(|_| site.op.opcode == Opcode::GetStaticProp) {
        require_initialized(vm, place)?;
    }
    site.store(vm, place.map(|place| place.copied()).filter(|value| !value.is_undef()))
}

pub fn static_prop_place(vm: &mut Vm, site: Site) -> Result<Status> {
    let property = static_property(vm, site)?.expect("only a quiet read finds nothing");
    // SAFETY: a slot always holds a value, and stays where it is.
    let place = unsafe { &mut *vm.static_place(property) };
    let typed = property.ty.is_some().then_some(property);
    match (typed, Access::decode(site.op.x)) {
        (Some(property), _) if vm.is_about_to_rebind() => vm.request.rebinding = Some(property),
        (Some(property), Access::Reference) if place.dereferenced().is_undef() => {
            if !property.ty.as_ref().is_some_and(|ty| ty.tags.contains(TypeSet::NULL)) {
                let name = property.full_name();
                return Err(vm.error(format!("Cannot access uninitialized non-nullable property {name} by reference")));
            }
            *place.dereferenced_mut() = Value::NULL;
        }
        (_, Access::Update) => require_initialized(vm, place)?,
        _ => {}
    }
    Ok(site.define(Value::place(place)))
}

pub fn get_class_constant(vm: &mut Vm, site: Site) -> Result<Status> {
    if site.op.kinds[B] != OperandKind::Const
        || site.peek(B).as_str().is_none_or(|name| name.eq_ignore_ascii_case(b"class"))
    {
        return get_dynamic_class_constant(vm, site);
    }
    let cache = site.class_constants();
    let cached = any_ready_class(vm, site, Opcode::GetClassConstant).and_then(|class| cache.get(class));
    if let Some(value) = cached.and_then(|constant| vm.known_value(constant)) {
        site.release(A);
        return site.store(vm, value.clone());
    }
    let (class, name, may_cache) = class_and_member(vm, site)?;
    let value = vm.class_constant(class, &name)?;
    if may_cache {
        cache.insert(class, class.constants[&name]);
    }
    site.store(vm, value.clone())
}

/// `A::{$name}`.
fn get_dynamic_class_constant(vm: &mut Vm, site: Site) -> Result<Status> {
    let (operand, name) = site.read_two(vm)?;
    let class = class_named(vm, &operand)?;
    drop(operand);
    let value = match name.dereferenced().as_str() {
        Some(name) if name.eq_ignore_ascii_case(b"class") => class.name.into(),
        Some(name) => vm.class_constant(class, name)?.clone(),
        None => {
            return Err(vm.type_error(format!("Cannot use value of type {} as class constant name", type_name(&name))));
        }
    };
    site.store(vm, value)
}

pub fn get_class_name(vm: &mut Vm, site: Site) -> Result<Status> {
    let operand = site.read(vm)?;
    if site.op.kinds[A] != OperandKind::Const && operand.as_object().is_none() {
        return Err(vm.type_error(format!("Cannot use \"::class\" on {}", type_name(&operand))));
    }
    if let Some(name) = operand.as_str().filter(|name| vm.relative_class(name).is_none()) {
        let place = match vm.scope() {
            Some(_) => "when current class scope has no parent",
            None if site.function().flags.contains(FunctionFlags::TOP_LEVEL) && !site.is_constant_expression() => {
                "in the global scope"
            }
            None => "when no class scope is active",
        };
        if matches!(&name[..], b"self" | b"parent" | b"static") {
            return Err(vm.error(format!("Cannot use \"{name}\" {place}")));
        }
    }
    let class = class_named(vm, &operand)?;
    drop(operand);
    site.store(vm, class.name)
}

pub fn get_constant(vm: &mut Vm, site: Site) -> Result<Status> {
    let Some(constant) = vm.constant_in(site.named_constant().resolve(vm)) else {
        let name = site.take(A).into_str().unwrap_or_default();
        return Err(vm.error(format!("Undefined constant \"{name}\"")));
    };
    if constant.is_deprecated() {
        site.op.profile.mark(Event::MISSING);
    }
    let value = vm.read_constant(constant)?.clone();
    site.store(vm, value)
}

pub fn instance_of(vm: &mut Vm, site: Site) -> Result<Status> {
    let (value, given_class) = site.read_two(vm)?;
    let operand = site.op.class_operand();
    let target = match (operand, given_class.kind()) {
        (ClassOperand::Named(name), _) => vm.declared(name),
        (_, Kind::Str(name)) if vm.relative_class(name).is_none() => vm.loaded_class(name),
        _ => Some(class_named(vm, &given_class)?),
    };
    let class = value.as_object().map(Class::of);
    let is_instance = class.zip(target).is_some_and(|(class, target)| class.is_a(target));
    if let Some(class) = class.filter(|_| stands_in_every_request(vm, operand, is_instance)) {
        site.instance_tests().insert(class, is_instance);
    }
    drop((given_class, value));
    site.store(vm, is_instance)
}

/// An object's ancestors are declared under their own names wherever it exists. So unless the name is an alias, the
/// answer of `instanceof` stands, even if a class of that name is declared later.
fn stands_in_every_request(vm: &mut Vm, operand: ClassOperand, is_instance: bool) -> bool {
    let cache = &mut vm.engine.cache;
    match operand {
        ClassOperand::Named(name) if cache.aliases.contains(&name.offset()) => false,
        ClassOperand::Named(name) => {
            if !is_instance {
                cache.denied_names.insert(name.offset());
            }
            true
        }
        ClassOperand::Scope | ClassOperand::Parent => true,
        ClassOperand::Called | ClassOperand::Computed => false,
    }
}

pub fn clone(vm: &mut Vm, site: Site) -> Result<Status> {
    let (original, changes) = site.read_two(vm)?;
    let Some(object) = original.as_object() else {
        return Err(vm.type_error(format!(
            "clone(): Argument #1 ($object) must be of type object, {} given",
            type_name(&original)
        )));
    };
    if site.has(B) && changes.as_array().is_none() {
        return Err(vm.type_error(format!(
            "clone(): Argument #2 ($withProperties) must be of type array, {} given",
            type_name(&changes)
        )));
    }
    let copy = vm.clone_object(object, changes.as_array())?;
    drop((original, changes));
    site.store(vm, copy)
}
