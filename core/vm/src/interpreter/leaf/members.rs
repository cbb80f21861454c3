//! Properties, methods and classes.

use super::*;
use crate::code::op::Cache;

/// Once the cache has an entry, the name is known to raise no error.
#[inline(always)]
pub fn instance_of(site: Site) -> Option<bool> {
    let value = site.slot(A);
    let is_instance = match value.as_object() {
        Some(object) => site.op.cache.get_for(Class::of(object))? == 1,
        None => (is_plain(value) && site.op.cache.key.get() != 0).then_some(false)?,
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
fn property_by<'a>(site: Site, find: impl FnOnce(&Cache, &Class) -> Option<usize>) -> Option<&'a Value> {
    let object = site.slot(A).as_object().or_else(declined)?;
    let offset = PropertyCache::decode(find(&site.op.cache, Class::of(object))?).offset;
    // SAFETY: the offset is that of a slot in objects of this class.
    Some(unsafe { &*((object.address() + offset as usize) as *const Value) })
}

#[inline(always)]
fn cached_property<'a>(site: Site) -> Option<&'a Value> {
    property_by(site, Cache::get_for)
}

/// As [`get_prop`], for the first class that the site saw.
#[inline(always)]
pub fn get_prop_of_first(site: Site) -> Option<()> {
    let property = property_by(site, Cache::get_first_for)?;
    put(vacant(site)?, plain_copy(property)?)
}

/// Opens a call on an object of the first class that the site saw.
#[inline(always)]
pub fn init_method_of_first(site: Site) -> Option<Status> {
    let method = site.op.cache.get_first_for(Class::of(site.slot(A).as_object()?))?;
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

/// Of a class whose name is not `static`.
#[inline(always)]
pub fn fixed_static_prop(site: Site) -> Option<()> {
    // SAFETY: the data is null or a static property, which is never freed.
    let property = unsafe { (site.op.cache.data.get() as *const Value).as_ref() }?;
    put(vacant(site)?, plain_copy(property.dereferenced())?)
}

/// Stores over something that holds no count, in an object that is not a temporary.
#[inline(always)]
pub fn set_prop(site: Site) -> Option<()> {
    let object = site.slot(A).as_object().or_else(declined)?;
    let cache = PropertyCache::decode(site.op.cache.get_for(Class::of(object))?);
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
    let passed_last = || value.as_object().is_some_and(|object| Class::of(object).address() == site.op.cache.key.get());
    (site.op.x & u32::from(value.tag().bit()) != 0 || passed_last()).then_some(())
}
