//! Instructions that change the elements of arrays, strings and `ArrayAccess` objects.
//!
//! They hold pointers into the heap, which an error handler could free, so their diagnostics are put off until the
//! container has been pinned. As in PHP, a handler that throws on a complaint about the key stops the write. One that
//! throws on a complaint about the container or the value does not, so that complaint can wait until the end.

use std::mem::ManuallyDrop;

use jitlab_bytecode::{Access, Opcode, UpdateOp};
use jitlab_runtime::memory::heap;
use jitlab_runtime::number::{self, Number};
use jitlab_runtime::{Array, Kind, Object, Str, Tag, Value};

use super::Site;
use super::elements::{ON_ARRAY, no_next_index, offset_call, string_offset, undefined_key};
use super::site::{A, B, C, key_of};
use super::variables::update_place;
use crate::class::Property;
use crate::class::handlers::Place;
use crate::code::profile::Event;
use crate::tier::Status;
use crate::{Class, Level, Result, Vm};

const FALSE_TO_ARRAY: &str = "Automatic conversion of false to array is deprecated";
const IN_UNSET: &str = "in unset";
const UNSET_IN_SCALAR: &str = "Cannot unset offset in a non-array variable";
const UNSET_IN_STRING: &str = "Cannot unset string offsets";

/// What a place holds, once null has become an array.
enum Container<'a> {
    Array(Unshared),
    Object(Object),
    Str(&'a mut Value),
}

/// An array with one holder, reached without going through that holder, which an error handler may move.
struct Unshared(ManuallyDrop<Array>);

impl Unshared {
    /// PHP unshares an array before it looks at the key, which may be missing or illegal.
    fn of(place: &mut Value) -> Option<Self> {
        let array = place.as_array_mut()?;
        array.separate();
        // SAFETY: the copy is never dropped, and an unshared array stays where it is when it changes.
        Some(Self(ManuallyDrop::new(unsafe { std::ptr::read(array) })))
    }

    /// Reports what has been put off. Gives nothing if a handler has replaced, changed or copied the array: PHP then
    /// drops the write. Otherwise pointers to its elements are still good.
    fn report_deferred(self, vm: &mut Vm) -> Result<Option<Self>> {
        if vm.request.deferred.is_empty() {
            return Ok(Some(self));
        }
        // With this second count, a write from the handler goes to a copy.
        let pin = Array::clone(&self.0);
        vm.report_deferred()?;
        Ok((pin.ref_count() == 2).then_some(self))
    }

    /// Turns operand `b` into an integer or a string.
    fn key(self, vm: &mut Vm, site: Site, key: Value, context: &str) -> Result<Option<(Self, Value)>> {
        let earlier_complaints = vm.request.deferred.len();
        let key = site.checked_later(vm, B, key);
        let key = vm.to_key(&key, context)?;
        if vm.request.deferred.len() == earlier_complaints {
            return Ok(Some((self, key)));
        }
        Ok(self.report_deferred(vm)?.map(|array| (array, key)))
    }

    /// The element under operand `b`, or a new last one if that is absent.
    fn element(mut self, vm: &mut Vm, site: Site, key: Value, access: Access) -> Result<Option<(Self, *mut Value)>> {
        if !site.has(B) {
            let element = std::ptr::from_mut(self.0.append().ok_or_else(|| no_next_index(vm))?);
            return Ok(Some((self, element)));
        }
        let context = if access == Access::Unset { IN_UNSET } else { ON_ARRAY };
        let Some((mut array, key)) = self.key(vm, site, key, context)? else { return Ok(None) };
        let key = key_of(&key).expect("a key is an integer or a string");
        if array.0.get(key).is_none() {
            if access == Access::Unset {
                return Ok(Some((array, vm.park(Value::NULL))));
            }
            site.op.profile.mark(Event::MISSING);
            if access == Access::Update {
                vm.raise_later(Level::Warning, undefined_key(key));
                let Some(unchanged) = array.report_deferred(vm)? else { return Ok(None) };
                array = unchanged;
            }
        }
        let element = std::ptr::from_mut(array.0.entry(key));
        Ok(Some((array, element)))
    }

    /// The element as a link of a chain. Nothing goes on to the next link if a handler throws.
    fn link(self, vm: &mut Vm, site: Site, key: Value, access: Access) -> Result<Option<*mut Value>> {
        let Some((array, element)) = self.element(vm, site, key, access)? else { return Ok(None) };
        Ok(array.report_deferred(vm)?.map(|_| element))
    }

    /// In PHP `++` and `--` are instructions of their own, after a link.
    fn element_to_update(self, vm: &mut Vm, site: Site, key: Value) -> Result<Option<*mut Value>> {
        match UpdateOp::decode(site.op.x).binary() {
            Some(_) => Ok(self.element(vm, site, key, Access::Update)?.map(|(_, element)| element)),
            None => self.link(vm, site, key, Access::Update),
        }
    }
}

#[inline(always)]
fn container<'a>(vm: &mut Vm, site: Site, access: Access) -> Result<Container<'a>> {
    match site.borrowed_place().and_then(|place| place.dereferenced().as_object().cloned()) {
        Some(object) => Ok(Container::Object(object)),
        None => any_container(vm, site, access),
    }
}

fn any_container<'a>(vm: &mut Vm, site: Site, access: Access) -> Result<Container<'a>> {
    if access == Access::Update {
        site.check_place_later(vm);
    }
    let place = site.place(vm);
    if place.dereferenced().tag() <= Tag::False {
        for property in place.as_reference().into_iter().flat_map(Property::all_constraining) {
            vm.require_array_type(property, vm.describe_holder(property, "a reference held by property"))?;
        }
        if place.dereferenced().tag() == Tag::False {
            vm.raise_later(Level::Deprecated, FALSE_TO_ARRAY.to_owned());
        }
        *place.dereferenced_mut() = Array::new().into();
    }
    match place.kind() {
        Kind::Object(object) => Ok(Container::Object(object.clone())),
        Kind::Str(_) if !site.has(B) => Err(vm.error("[] operator not supported for strings")),
        Kind::Str(_) => Ok(Container::Str(place)),
        _ => Unshared::of(place.dereferenced_mut()).map(Container::Array).ok_or_else(|| {
            vm.error(if access == Access::Unset { UNSET_IN_SCALAR } else { "Cannot use a scalar value as an array" })
        }),
    }
}

pub fn dim_place(vm: &mut Vm, site: Site) -> Result<Status> {
    let key = site.take(B);
    let access = Access::decode(site.op.x);
    if access == Access::Unset
        && let Some(place) = site.borrowed_place().filter(|place| place.dereferenced().tag() <= Tag::False)
    {
        site.check_place_later(vm);
        complain_if_false(vm, place);
        site.checked(vm, B, key)?;
        vm.report_deferred()?;
        return Ok(site.define(Value::place(vm.park(Value::NULL))));
    }
    let place = match container(vm, site, access)? {
        Container::Array(array) => array.link(vm, site, key, access)?,
        Container::Object(object) => {
            let key = site.checked_later(vm, B, key);
            Some(overloaded_place(vm, &object, key, access)?)
        }
        Container::Str(_) => {
            let message = match vm.next_link() {
                _ if access == Access::Reference => "Cannot create references to/from string offsets",
                Some(Opcode::PropPlace | Opcode::SetProp | Opcode::UpdateProp | Opcode::UnsetProp) => {
                    "Cannot use string offset as an object"
                }
                _ => "Cannot use string offset as an array",
            };
            return refuse_string_offset(vm, site, key, access, message);
        }
    };
    let place = place.unwrap_or_else(|| vm.park(Value::NULL));
    Ok(site.define(Value::place(place)))
}

/// A byte of a string can only be read or replaced. What is wrong with the offset comes first.
fn refuse_string_offset<T>(vm: &mut Vm, site: Site, key: Value, access: Access, message: &str) -> Result<T> {
    let key = site.checked_later(vm, B, key);
    let is_offset = key.as_str().is_none_or(|text| matches!(number::parse_prefix(text), Some((Number::Int(_), _))));
    if access == Access::Unset && !is_offset {
        return Err(vm.error(UNSET_IN_STRING));
    }
    string_offset(vm, &key)?;
    vm.report_deferred()?;
    Err(vm.error(message))
}

fn complain_if_false(vm: &mut Vm, place: &Value) {
    if place.dereferenced().tag() == Tag::False {
        vm.raise_later(Level::Deprecated, FALSE_TO_ARRAY.to_owned());
    }
}

/// What `offsetGet` gives, as a place. Only a reference or an object can be changed through it.
fn overloaded_place(vm: &mut Vm, object: &Object, key: Value, access: Access) -> Result<*mut Value> {
    let class = Class::of(object);
    let value = match (class.handlers().place, class.handlers().get) {
        (Some(find), _) => match find(vm, object, &key, access)? {
            Place::Stored(place) => return Ok(vm.stored_place(object, place)),
            Place::Detached(value) => value,
        },
        (None, Some(get)) => get(vm, object, &key)?,
        (None, None) => match class.methods.get(&b"offsetget"[..]).filter(|_| class.is_array_access) {
            Some(method) => vm.call_for_reference(object, method, [if key.is_undef() { Value::NULL } else { key }])?,
            None => offset_call(vm, object, "offsetget", [key])?,
        },
    };
    if !matches!(value.tag(), Tag::Object | Tag::Ref) {
        let message = format!("Indirect modification of overloaded element of {} has no effect", class.display_name());
        vm.raise(Level::Notice, message)?;
    }
    if vm.is_about_to_rebind() {
        return Err(vm.error("Cannot assign by reference to an array dimension of an object"));
    }
    Ok(vm.park(value))
}

pub fn set_dim(vm: &mut Vm, site: Site) -> Result<Status> {
    let key = site.take(B);
    let value = site.take(C);
    let stored = match container(vm, site, Access::Write)? {
        Container::Array(array) => match array.element(vm, site, key, Access::Write)? {
            Some((_, element)) => {
                let value = site.checked_later(vm, C, value);
                // SAFETY: the element has just been found.
                unsafe { vm.assign(element, value) }?
            }
            None => Value::NULL,
        },
        Container::Object(object) => {
            let key = site.checked_later(vm, B, key);
            let value = site.checked_later(vm, C, value);
            vm.set_offset(&object, &key, value.clone())?;
            value
        }
        Container::Str(place) => set_byte(vm, site, place, key, value)?,
    };
    site.store(vm, stored)
}

fn set_byte(vm: &mut Vm, site: Site, place: &mut Value, key: Value, value: Value) -> Result<Value> {
    let is_quiet = key.tag() == Tag::Int && value.as_str().is_some_and(|text| text.len() == 1);
    // PHP code may move an element or a property, and a reference keeps the string within reach.
    let mut pinned = (site.is_temp(A) && !is_quiet).then(|| Value::from(place.make_reference()));
    let place = pinned.as_mut().unwrap_or(place);
    let key = site.checked_later(vm, B, key);
    let offset = string_offset(vm, &key)?;
    vm.report_deferred()?;
    let Some(length) = place.dereferenced().as_str().map(|text| text.len()) else { return Ok(Value::NULL) };
    let Ok(position) = usize::try_from(if offset < 0 { offset + length as i64 } else { offset }) else {
        return vm.warn(format!("Illegal string offset {offset}")).map(|()| Value::NULL);
    };
    let value = site.checked_later(vm, C, value);
    let bytes = vm.to_str(&value)?;
    let Some(&byte) = bytes.first() else { return Err(vm.error("Cannot assign an empty string to a string offset")) };
    if bytes.len() > 1 {
        vm.warn("Only the first byte will be assigned to the string offset")?;
    }
    let Some(text) = place.dereferenced_mut().as_str_mut() else { return Ok(Value::NULL) };
    if position >= text.len() {
        heap::require(position);
        text.push_bytes(&vec![b' '; position + 1 - text.len()]);
    }
    text.bytes_mut()[position] = byte;
    Ok(Str::byte(byte).into())
}

pub fn update_dim(vm: &mut Vm, site: Site) -> Result<Status> {
    let key = site.take(B);
    let operand = site.take(C);
    let result = match container(vm, site, Access::Update)? {
        Container::Array(array) => match array.element_to_update(vm, site, key)? {
            Some(element) => {
                let operand = site.checked_later(vm, C, operand);
                // SAFETY: the element has just been found.
                update_place(vm, site, unsafe { &mut *element }, &operand, false)?
            }
            None => Value::NULL,
        },
        Container::Object(object) => {
            let key = site.checked_later(vm, B, key);
            let operand = site.checked_later(vm, C, operand);
            let result = update_overloaded(vm, site, &object, &key, &operand)?;
            drop((operand, key, object));
            result
        }
        Container::Str(_) => {
            let message = match UpdateOp::decode(site.op.x).binary() {
                Some(_) => "Cannot use assign-op operators with string offsets",
                None => "Cannot increment/decrement string offsets",
            };
            return refuse_string_offset(vm, site, key, Access::Update, message);
        }
    };
    site.store(vm, result)
}

fn update_overloaded(vm: &mut Vm, site: Site, object: &Object, key: &Value, operand: &Value) -> Result<Value> {
    let op = UpdateOp::decode(site.op.x);
    if op.binary().is_none() {
        // SAFETY: the place has just been found, or is parked until the instruction ends.
        let place = unsafe { &mut *overloaded_place(vm, object, key.clone(), Access::Update)? };
        return update_place(vm, site, place, operand, false);
    }
    let old = vm.get_offset(object, key)?;
    let new = vm.updated(op, &old, operand)?;
    vm.set_offset(object, key, new.clone())?;
    Ok(new)
}

pub fn unset_dim(vm: &mut Vm, site: Site) -> Result<Status> {
    site.check_place_later(vm);
    let key = site.read_in_chain(vm, B);
    let place = site.place(vm).dereferenced_mut();
    if let Some(mut array) = Unshared::of(place) {
        let earlier_complaints = vm.request.deferred.len();
        // Alone among the uses of a key, this one takes null without a complaint.
        let key = if key.is_null() { Str::empty().into() } else { vm.to_key(&key, IN_UNSET)? };
        if vm.request.deferred.len() > earlier_complaints {
            let Some(unchanged) = array.report_deferred(vm)? else { return Ok(Status::DONE) };
            array = unchanged;
        }
        array.0.remove(key_of(&key).expect("a key is an integer or a string"));
        return Ok(Status::DONE);
    }
    match place.kind() {
        Kind::Object(object) => vm.unset_offset(&object.clone(), &key)?,
        Kind::Str(_) => return Err(vm.error(UNSET_IN_STRING)),
        _ if place.tag() <= Tag::False => complain_if_false(vm, place),
        _ => return Err(vm.error(UNSET_IN_SCALAR)),
    }
    Ok(Status::DONE)
}
