//! Properties and classes.

use jitlab_bytecode::Modifiers;

use super::*;
use crate::class::Lookup;
use crate::code::profile::Event;

#[inline(always)]
pub fn instance_of(site: Site) -> Option<Status> {
    let dst = Destination::of(site)?;
    let answer = site.instance_tests().get(Class::of(site.peek(A).as_object()?))?;
    site.release(A);
    dst.put(answer)
}

#[inline(always)]
pub fn class_constant(vm: &Vm, site: Site) -> Option<Status> {
    let constant = site.class_constants().get(ready_class(vm, site, Opcode::GetClassConstant)?)?;
    Destination::of(site)?.put(vm.known_value(constant)?.clone())
}

#[inline(always)]
fn property<'a>(site: Site, object: &Object) -> Option<(&'a mut Value, PropertyCache)> {
    let cache = site.properties().get(Class::of(object))?;
    // SAFETY: the offset is that of a slot in objects of this class.
    Some((unsafe { &mut *((object.address() + cache.offset as usize) as *mut Value) }, cache))
}

#[inline(always)]
pub fn get_prop(site: Site) -> Option<Status> {
    let (dst, (slot, _)) = (Destination::of(site)?, property(site, site.peek(A).dereferenced().as_object()?)?);
    let value = (!slot.is_undef()).then(|| slot.copied())?;
    site.release(A);
    dst.put(value)
}

/// For a site that computes the name, or has seen more classes than its cache holds.
#[inline(always)]
pub fn get_any_prop(vm: &mut Vm, site: Site) -> Option<Status> {
    (site.op.kinds[B] != OperandKind::Const || site.properties().is_full()).then_some(())?;
    let (object, name) = (site.peek(A).dereferenced().as_object()?, site.peek(B).dereferenced().as_str()?);
    let slot = &object.slots()[vm.plain_property_slot(Class::of(object), name, site.function().scope)?];
    let (dst, value) =
        (Destination::of(site)?, (!slot.is_undef() && !site.is_constant_expression()).then(|| slot.copied())?);
    site.release(B);
    site.release(A);
    dst.put(value)
}

#[inline(always)]
fn object_to_change<'a>(site: Site) -> Option<&'a Object> {
    site.borrowed_place()?.dereferenced().as_object()
}

#[inline(always)]
pub fn prop_place(site: Site) -> Option<Status> {
    let (slot, cache) = property(site, object_to_change(site)?)?;
    let may_change = cache.overwritable & Tag::Array.bit() != 0;
    let is_open = match slot.tag() {
        _ if site.op.x == Access::Reference as u32 => may_change && !slot.is_undef() && is_untyped(site, cache),
        Tag::Object => true,
        Tag::Array | Tag::String | Tag::Ref => may_change,
        _ => false,
    };
    is_open.then(|| site.define(Value::place(slot)))
}

/// A reference to such a property needs no constraint.
#[inline(never)]
fn is_untyped(site: Site, cache: PropertyCache) -> bool {
    let property = object_to_change(site).and_then(|object| Class::of(object).slots[cache.slot_index()]);
    property.is_some_and(|property| property.ty.is_none())
}

#[inline(always)]
pub fn set_prop(site: Site) -> Option<Status> {
    let object = object_to_change(site)?;
    let dst = if site.op.dst_kind == OperandKind::None { None } else { Some(Destination::of(site)?) };
    let ((slot, cache), value) = (property(site, object)?, site.peek(C).dereferenced());
    let has_class = || {
        Class::of(object).slots[cache.slot_index()]
            .and_then(|property| property.ty.as_ref())
            .is_some_and(|ty| ty.accepts_at_once(value))
    };
    // A property that holds a reference without a constraint has no type, and is not readonly.
    let slot = unchecked_place(slot)?;
    if !cache.can_overwrite(slot) || (cache.accepts & value.tag().bit() == 0 && !has_class()) {
        return None;
    }
    let result = dst.map(|dst| (dst, value.clone()));
    drop(std::mem::replace(slot, take(site, C)));
    result.map_or(DONE, |(dst, value)| dst.put(value))
}

#[inline(always)]
pub fn update_prop(site: Site) -> Option<Status> {
    let (slot, cache) = property(site, object_to_change(site)?)?;
    if cache.overwritable & slot.dereferenced().tag().bit() == 0 {
        None
    } else {
        update_in_place(site, slot, C).and(DONE)
    }
}

/// The undeclared property that a literal names, if it is there.
#[inline(always)]
fn undeclared<'a>(vm: &mut Vm, site: Site, object: &Object, is_written: bool) -> Option<&'a mut Value> {
    let place = vm.undeclared_place(object, site.op.literal(B)?.as_str()?, site.function().scope, is_written)?;
    site.op.profile.mark(Event::UNDECLARED);
    // SAFETY: the place is in the object, which its operand holds.
    Some(unsafe { &mut *place })
}

#[inline(always)]
pub fn get_declared_or_not(vm: &mut Vm, site: Site) -> Option<Status> {
    get_prop(site).or_else(|| get_any_prop(vm, site)).or_else(|| {
        let object = site.peek(A).dereferenced().as_object().filter(|_| !site.is_constant_expression())?;
        let (dst, value) = (Destination::of(site)?, undeclared(vm, site, object, false)?.copied());
        site.release(A);
        dst.put(value)
    })
}

#[inline(always)]
pub fn place_declared_or_not(vm: &mut Vm, site: Site) -> Option<Status> {
    prop_place(site).or_else(|| Some(site.define(Value::place(undeclared(vm, site, object_to_change(site)?, true)?))))
}

#[inline(always)]
pub fn update_declared_or_not(vm: &mut Vm, site: Site) -> Option<Status> {
    update_prop(site)
        .or_else(|| update_in_place(site, undeclared(vm, site, object_to_change(site)?, true)?, C).and(DONE))
}

#[inline(always)]
pub fn set_declared_or_not(vm: &mut Vm, site: Site) -> Option<Status> {
    set_prop(site).or_else(|| set_named_prop(vm, site)).or_else(|| set_undeclared(vm, site))
}

/// The declared property that a computed name means, with what a cache would hold for it.
#[inline(always)]
fn named_property<'a>(vm: &mut Vm, site: Site, object: &Object) -> Option<(&'a mut Value, PropertyCache)> {
    let name = (site.op.kinds[B] != OperandKind::Const).then(|| site.peek(B).dereferenced().as_str())??;
    let scope = site.function().scope;
    let Lookup::Declared(property) = vm.lookup_property(Class::of(object), name, scope) else { return None };
    // SAFETY: objects of this class have that slot.
    (!property.has_hooks()).then(|| (unsafe { &mut *object.slot_ptr(property.slot) }, property.cache(scope)))
}

#[inline(always)]
fn set_named_prop(vm: &mut Vm, site: Site) -> Option<Status> {
    let object = object_to_change(site).filter(|_| site.op.dst_kind == OperandKind::None)?;
    let (slot, cache) = named_property(vm, site, object)?;
    if !cache.can_overwrite(slot) || cache.accepts & site.peek(C).dereferenced().tag().bit() == 0 {
        return None;
    }
    drop(std::mem::replace(slot, take(site, C).into_dereferenced()));
    site.release(B);
    DONE
}

#[inline(always)]
fn set_undeclared(vm: &mut Vm, site: Site) -> Option<Status> {
    let object = object_to_change(site).filter(|_| site.op.dst_kind == OperandKind::None)?;
    is_defined(site, C)?;
    if let Some(place) = undeclared(vm, site, object, true) {
        drop(std::mem::replace(unchecked_place(place)?, take(site, C).into_dereferenced()));
        return DONE;
    }
    let (class, name) = (Class::of(object), site.op.literal(B)?.as_str()?);
    let may_add = class.modifiers.contains(Modifiers::ALLOW_DYNAMIC_PROPERTIES)
        && class.magic.set.is_none()
        && name.first() != Some(&0)
        && object.dynamic_properties().is_none_or(|properties| properties.ref_count() == 1)
        && vm.is_plainly_undeclared(object, name, site.function().scope);
    may_add.then_some(())?;
    site.op.profile.mark(Event::MISSING);
    let value = take(site, C).into_dereferenced();
    object.with_dynamic_properties(|properties| properties.insert(Key::Str(name), value));
    DONE
}
