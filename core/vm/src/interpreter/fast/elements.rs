//! Elements of arrays and strings.

use super::*;
use crate::code::profile::Event;

#[inline(always)]
pub fn new_planned_array(site: Site) -> Option<Status> {
    Some(site.define(site.op.planned_keys()?.copy_of_keys()))
}

#[inline(always)]
pub fn new_array(site: Site) -> Status {
    new_planned_array(site).unwrap_or_else(|| site.define(Array::with_capacity(site.op.x as usize)))
}

#[inline(always)]
pub fn add_element(site: Site) -> Option<Status> {
    is_defined(site, B)?;
    let array = site.slot(A).as_array_mut()?;
    if let Some(position) = site.op.planned_position().filter(|_| site.has(C)) {
        std::mem::forget(std::mem::replace(array.value_at_mut(position), take(site, B)));
    } else if site.has(C) {
        array.insert(key_of(site.peek(C))?, take(site, B));
        site.release(C);
    } else if array.is_packed() {
        array.push(take(site, B));
    } else {
        return None;
    }
    DONE
}

#[inline(always)]
pub fn get_dim(site: Site) -> Option<Status> {
    let (dst, container, key) = (Destination::of(site)?, site.peek(A).dereferenced(), site.peek(B));
    let value =
        match (container.as_array(), key.dereferenced().as_int().filter(|_| key.tag() == Tag::Int || !site.is_temp(B)))
        {
            (Some(array), Some(index)) => array.get(index)?.copied(),
            (None, Some(index)) => byte_at(container.as_str()?, index)?,
            (array, None) => {
                let value = element(site, array?)??.copied();
                site.release(B);
                value
            }
        };
    site.release(A);
    dst.put(value)
}

/// The element under the key in `b`, unless that is not an integer or a string.
///
/// For a literal string, the cache's key is the position at which it was last found, and its data counts the moves.
#[inline(always)]
fn element(site: Site, array: &Array) -> Option<Option<&Value>> {
    let key = key_of(site.peek(B).dereferenced())?;
    let (Key::Str(name), OperandKind::Const) = (key, site.op.kinds[B]) else { return Some(array.get(key)) };
    Some(array.value_if_key_at(site.key_position().get(), name).or_else(|| {
        let position = array.position_of_name(name)?;
        site.key_position().note_move_to(position);
        array.next_from(position).map(|(_, value)| value)
    }))
}

/// Looks up an element that may be missing, and consumes both operands.
#[inline(always)]
fn find_element<R>(site: Site, give: impl FnOnce(Option<&Value>) -> R) -> Option<R> {
    let element = element(site, site.peek(A).dereferenced().as_array()?)?;
    if element.is_none() {
        site.op.profile.mark(Event::MISSING);
    }
    let result = give(element.map(Value::dereferenced));
    site.release(B);
    site.release(A);
    Some(result)
}

/// The same for a byte of a string.
#[inline(always)]
fn find_byte(site: Site) -> Option<Option<Value>> {
    let byte = byte_at(site.peek(A).dereferenced().as_str()?, site.peek(B).as_int()?);
    site.release(A);
    Some(byte)
}

#[inline(always)]
pub fn get_dim_quiet(site: Site) -> Option<Status> {
    let dst = Destination::of(site)?;
    match find_element(site, |element| element.cloned()) {
        Some(element) => dst.put(element),
        None => dst.put(find_byte(site)?),
    }
}

#[inline(always)]
pub fn isset_dim(site: Site) -> Option<Status> {
    let dst = Destination::of(site)?;
    let is_set = find_element(site, |element| element.is_some_and(|value| !value.is_null()));
    dst.put(is_set.or_else(|| Some(find_byte(site)?.is_some()))?)
}

#[inline(always)]
fn array_to_change<'a>(site: Site) -> Option<&'a mut Array> {
    site.borrowed_place()?.dereferenced_mut().as_array_mut()
}

#[inline(always)]
fn key<'a>(site: Site) -> Option<Key<'a>> {
    if site.has(B) { key_of(site.peek(B).dereferenced()) } else { None }
}

#[inline(always)]
pub fn dim_place(site: Site) -> Option<Status> {
    let place = Value::place(array_to_change(site)?.get_mut(key(site)?)?);
    site.release(B);
    Some(site.define(place))
}

/// Stores over an element of a packed array that is not shared.
#[inline(always)]
pub fn replace_index(site: Site) -> Option<Status> {
    let element = array_to_change(site)?.unshared_packed_row()?.get_mut(site.peek(B).as_int()? as usize)?;
    // An array in a variable may be the very one that is changed.
    let is_simple = |value: &Value| !matches!(value.tag(), Tag::Undef | Tag::Ref);
    (is_simple(element) && is_simple(site.peek(C)) && (site.is_temp(C) || site.peek(C).tag() != Tag::Array))
        .then(|| drop(std::mem::replace(element, take(site, C))))
        .and(DONE)
}

#[inline(always)]
pub fn set_dim(site: Site) -> Option<Status> {
    let array = array_to_change(site).filter(|_| site.op.dst_kind == OperandKind::None)?;
    is_defined(site, C)?;
    // The value is counted before the array is touched, in case it is that array.
    let value = std::mem::ManuallyDrop::new(take(site, C));
    let place = match site.has(B) {
        true => key(site).and_then(|key| {
            let length = array.len();
            let place = std::ptr::from_mut(array.entry(key));
            if array.len() != length {
                site.op.profile.mark(Event::MISSING);
            }
            // SAFETY: the element has just been found.
            unchecked_place(unsafe { &mut *place })
        }),
        false => array.append(),
    };
    let Some(place) = place else {
        if !site.is_temp(C) {
            drop(std::mem::ManuallyDrop::into_inner(value));
        }
        return None;
    };
    drop(std::mem::replace(place, std::mem::ManuallyDrop::into_inner(value)));
    site.release(B);
    DONE
}

#[inline(always)]
pub fn update_dim(site: Site) -> Option<Status> {
    // An array may be the very one that holds the element, and must be counted before that is changed.
    (!site.has(C) || site.peek(C).dereferenced().tag() != Tag::Array).then_some(())?;
    update_in_place(site, array_to_change(site)?.get_mut(key(site)?)?, C)?;
    site.release(B);
    DONE
}

#[inline(always)]
pub fn iter_next(site: Site) -> Option<Status> {
    let (dst, array) = (Destination::of(site)?, site.slot(A).as_array()?);
    let Some((found, value)) = array.next_from(*position(site)) else { return Some(Status::JUMP) };
    *position(site) = found + 1;
    dst.put(value.copied())
}

#[inline(always)]
pub fn iter_key(site: Site) -> Option<Status> {
    Destination::of(site)?.put(site.slot(A).as_array()?.key_at(*position(site) - 1))
}

#[inline(always)]
pub fn set_element_or_byte(site: Site) -> Option<Status> {
    set_dim(site).or_else(|| set_byte(site))
}

/// One byte, inside a string.
#[inline(always)]
fn set_byte(site: Site) -> Option<Status> {
    (site.has(B) && site.op.dst_kind == OperandKind::None).then_some(())?;
    let (offset, &[byte]) = (site.peek(B).as_int()?, &site.peek(C).as_str()?[..]) else { return None };
    let text = site.borrowed_place()?.dereferenced_mut().as_str_mut()?;
    let offset = usize::try_from(offset).ok().filter(|&offset| offset < text.len())?;
    text.bytes_mut()[offset] = byte;
    site.release(C);
    DONE
}
