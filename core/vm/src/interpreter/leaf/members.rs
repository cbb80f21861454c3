//! Properties, methods and classes.

use jitlab_bytecode::Opcode;

use super::*;
use crate::Vm;
use crate::code::cache::{ClassCache, PropertyCache};
use crate::generic::members::ready_class;

/// Once the cache has an entry, the name is known to raise no error.
#[inline(always)]
pub fn instance_of(site: Site) -> Option<bool> {
    let value = site.slot(A);
    let is_instance = match value.as_object() {
        Some(object) => site.instance_tests().get(Class::of(object))?,
        None => (is_plain(value) && site.instance_tests().first().is_some()).then_some(false)?,
    };
    let_go(site).and(Some(is_instance))
}

#[inline(always)]
pub fn isset_prop(site: Site) -> Option<bool> {
    let value = cached_property(site)?;
    let is_set = is_plain(value).then(|| !value.is_null())?;
    let_go(site).and(Some(is_set))
}

#[inline(always)]
pub fn send_var(site: Site) -> Option<()> {
    (!callee(site, B).takes_by_ref(site.op.x)).then(|| put(site.dst(), plain_copy(site.slot(A).dereferenced())?))?
}

/// The property of the object in `A`, if `find` has an entry for its class.
#[inline(always)]
fn property_by<'a>(
    site: Site,
    find: impl FnOnce(&ClassCache<PropertyCache>, &Class) -> Option<PropertyCache>,
) -> Option<&'a Value> {
    let object = site.slot(A).as_object().or_else(declined)?;
    let offset = find(site.properties(), Class::of(object))?.offset;
    // SAFETY: the offset is that of a slot in objects of this class.
    Some(unsafe { &*((object.address() + offset as usize) as *const Value) })
}

#[inline(always)]
fn cached_property<'a>(site: Site) -> Option<&'a Value> {
    property_by(site, ClassCache::get)
}

/// As [`get_prop`], for the first class that the site saw.
#[inline(always)]
pub fn get_prop_of_first(site: Site) -> Option<()> {
    let property = property_by(site, ClassCache::get_if_first)?;
    put(vacant(site)?, plain_copy(property)?)
}

/// Opens a call on an object of the first class that the site saw.
#[inline(always)]
pub fn init_method_of_first(site: Site) -> Option<Status> {
    let method = site.methods().get_if_first(Class::of(site.slot(A).as_object()?))?;
    // SAFETY: a temporary is consumed once.
    open(site, method, if site.is_temp(A) { unsafe { site.slot(A).moved() } } else { site.slot(A).clone() })
}

/// Reads a property of an object that is not a temporary.
#[inline(always)]
pub fn get_prop(site: Site) -> Option<()> {
    put(vacant(site)?, plain_copy(cached_property(site)?)?)
}

#[inline(always)]
pub fn get_prop_of_temp(site: Site) -> Option<()> {
    put_member(site, vacant(site)?, cached_property(site)?)
}

#[inline(always)]
pub fn static_prop(vm: &Vm, site: Site) -> Option<()> {
    let property = site.static_properties().get_if_first(ready_class(vm, site, Opcode::GetStaticProp)?)?;
    // SAFETY: a slot always holds a value, which is copied at once.
    let value = unsafe { &*vm.slot_place(property.static_slot?) };
    put(vacant(site)?, plain_copy(value.dereferenced())?)
}

/// Stores over something that holds no count, in an object that is not a temporary.
#[inline(always)]
pub fn set_prop(site: Site) -> Option<()> {
    let object = site.slot(A).as_object().or_else(declined)?;
    let cache = site.properties().get(Class::of(object))?;
    let slot = (object.address() + cache.offset as usize) as *mut Value;
    // SAFETY: the offset is that of a slot in objects of this class.
    let old = unsafe { &*slot };
    let is_allowed = cache.can_overwrite(old) && cache.accepts & site.peek(C).tag().bit() != 0;
    if is_allowed && !old.tag().is_counted() { put(slot, take_plain(site, C)?) } else { declined() }
}

/// A value of a type that passes as it is, or an object of the class that passed last.
#[inline(always)]
pub fn check_type(site: Site) -> Option<()> {
    let value = site.slot(A);
    let passed_last =
        || value.as_object().is_some_and(|object| site.type_check().last_class.get() == Some(Class::of(object)));
    (site.op.x & u32::from(value.tag().bit()) != 0 || passed_last()).then_some(())
}
