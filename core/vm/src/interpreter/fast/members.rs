//! Properties and classes.

use super::*;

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
    let is_open = slot.tag() == Tag::Object || (slot.tag() == Tag::Array && cache.overwritable & Tag::Array.bit() != 0);
    (is_open && site.op.x != Access::Reference as u32).then(|| site.define(Value::place(slot)))
}

#[inline(always)]
pub fn set_prop(site: Site) -> Option<Status> {
    let object = object_to_change(site).filter(|_| site.op.dst_kind == OperandKind::None)?;
    let ((slot, cache), value) = (property(site, object)?, site.peek(C).dereferenced());
    let has_class = || {
        Class::of(object).slots[cache.slot_index()]
            .and_then(|property| property.ty.as_ref())
            .is_some_and(|ty| ty.accepts_at_once(value))
    };
    if !cache.can_overwrite(slot) || (cache.accepts & value.tag().bit() == 0 && !has_class()) {
        return None;
    }
    drop(std::mem::replace(slot, take(site, C)));
    DONE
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
