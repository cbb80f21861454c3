//! Elements of arrays and strings.

use super::*;
use crate::code::profile::Event;

/// `$array[] = $value`, or the same in a literal. Operand `value` is not an array that may be that very one.
#[inline(always)]
pub fn push(site: Site, array: &mut Value, value: usize) -> Option<()> {
    let array = array.as_array_mut().filter(|array| array.has_room_to_push())?;
    (site.is_temp(value) || site.peek(value).tag() != Tag::Array).then_some(())?;
    array.push(take_plain(site, value)?).then_some(())
}

#[inline(always)]
pub fn get_index<const WHERE: u8>(site: Site) -> Option<()> {
    let ((container, key), dst) = (pair::<WHERE>(site), vacant(site)?);
    let array = container.dereferenced().as_array().or_else(declined)?;
    put_member(site, dst, array.packed_row().get(key.as_int()? as usize)?)
}

/// A byte of a string.
#[inline(always)]
pub fn get_byte(site: Site) -> Option<()> {
    let (dst, byte) = (vacant(site)?, *site.slot(A).as_str()?.get(site.peek(B).as_int()? as usize)?);
    let_go(site).and_then(|()| put(dst, Str::byte(byte)))
}

/// A literal string key that is where it was last found.
#[inline(always)]
pub fn get_key(site: Site) -> Option<()> {
    let (dst, array) = (vacant(site)?, site.slot(A).as_array()?);
    put_member(site, dst, array.value_if_key_at(site.key_position().get(), site.literal(B).as_str()?)?)
}

/// The element under a string that is not a temporary and cannot be an integer. It keeps the cache as `fast` does.
#[inline(always)]
fn named_element<'a>(site: Site) -> Option<Option<&'a Value>> {
    let (array, name) = (site.slot(A).dereferenced().as_array()?, site.peek(B).as_str()?);
    (!site.is_temp(B) && *name.first()? > b'9').then_some(())?;
    let Some(position) = array.position_of_very_name(name)? else { return Some(None) };
    if site.op.kinds[B] == OperandKind::Const && site.key_position().get() != position {
        site.key_position().note_move_to(position);
    }
    array.value_if_key_at(position, name).map(Some)
}

#[inline(always)]
pub fn get_named(site: Site) -> Option<()> {
    put_member(site, vacant(site)?, named_element(site)??)
}

#[inline(always)]
pub fn get_named_quietly(site: Site) -> Option<()> {
    let dst = vacant(site)?;
    match named_element(site)? {
        Some(element) => put_member(site, dst, element),
        None => miss(site).and_then(|()| put(dst, Value::NULL)),
    }
}

#[inline(always)]
pub fn isset_named(site: Site) -> Option<()> {
    let dst = vacant(site)?;
    match named_element(site)?.map(|element| !element.dereferenced().is_null()) {
        Some(is_set) => let_go(site).and_then(|()| put(dst, is_set)),
        None => miss(site).and_then(|()| put(dst, false)),
    }
}

#[inline(always)]
fn miss(site: Site) -> Option<()> {
    site.op.profile.mark(Event::MISSING);
    let_go(site)
}

/// Stores over a number, null or boolean in a packed array that is not shared.
#[inline(always)]
pub fn set_index(site: Site) -> Option<()> {
    let array = site.borrowed_place()?.dereferenced_mut().as_array_mut()?;
    let element = array.unshared_packed_row()?.get_mut(site.peek(B).as_int()? as usize)?;
    let is_scalar = |value: &Value| !value.is_undef() && !value.tag().is_counted();
    let value = site.peek(C);
    // SAFETY: a value that is not counted can be copied bit for bit.
    (is_scalar(element) && is_scalar(value)).then(|| put(element, unsafe { value.moved() }))?
}

#[inline(always)]
pub fn iter_init(site: Site) -> Option<()> {
    site.slot(A).as_array()?;
    let array = take_plain(site, A)?;
    put(site.dst().wrapping_add(1), 0_i64)?;
    put(site.dst(), array)
}

#[inline(always)]
pub fn iter_next(site: Site) -> Option<()> {
    let dst = vacant(site)?;
    put(dst, plain_copy(site.slot(A).as_array()?.packed_row().get(*position(site))?)?)?;
    *position(site) += 1;
    Some(())
}

/// The same over the last turn's value, in a hash table too, and at the end.
#[inline(always)]
pub fn iter_next_over_shared(site: Site) -> Option<Status> {
    let Some((found, value)) = site.slot(A).as_array()?.next_from(*position(site)) else { return Some(Status::JUMP) };
    let dst = vacant(site).or_else(|| vacate(site))?;
    *position(site) = found + 1;
    put(dst, value.copied()).and(Some(Status::DONE))
}

#[inline(always)]
pub fn iter_key(site: Site) -> Option<()> {
    let index = position(site).wrapping_sub(1);
    (index < site.slot(A).as_array()?.packed_row().len()).then(|| put(vacant(site)?, index))?
}
