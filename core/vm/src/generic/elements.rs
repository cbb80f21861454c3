//! Instructions on the elements of arrays, strings and `ArrayAccess` objects.

use jitlab_bytecode::{Access, Opcode, UpdateOp};
use jitlab_runtime::number::{self, Number};
use jitlab_runtime::{Array, Key, Kind, Object, Str, Tag, Value, heap};

use super::Site;
use super::site::{A, B, C, key_of};
use super::variables::update_place;
use crate::class::Property;
use crate::interpreter::fast;
use crate::operators::convert::{float_to_int_complaint, type_keyword};
use crate::profile::Profile;
use crate::tier::Status;
use crate::weak::refuse_append;
use crate::{Class, Level, Result, Thrown, Vm, type_name};

const FALSE_TO_ARRAY: &str = "Automatic conversion of false to array is deprecated";
const IN_ISSET: &str = "in isset or empty";
const UNSET_IN_SCALAR: &str = "Cannot unset offset in a non-array variable";

fn with_key<R>(vm: &mut Vm, key: &Value, context: &str, work: impl FnOnce(&mut Vm, Key) -> R) -> Result<R> {
    let key = vm.to_key(key, context)?;
    Ok(work(vm, key_of(&key).expect("a key is an integer or a string")))
}

fn undefined_key(key: Key) -> String {
    match key {
        Key::Int(index) => format!("Undefined array key {index}"),
        Key::Str(name) => format!("Undefined array key \"{name}\""),
    }
}

#[cold]
fn no_next_index(vm: &mut Vm) -> Thrown {
    vm.error("Cannot add element to the array as the next element is already occupied")
}

fn offset_call(
    vm: &mut Vm,
    object: &Object,
    method: &'static str,
    arguments: impl IntoIterator<Item = Value>,
) -> Result<Value> {
    if !Class::of(object).is_array_access {
        return Err(vm.error(format!("Cannot use object of type {} as array", Class::of(object).display_name())));
    }
    vm.call_method(
        object,
        method,
        arguments.into_iter().map(|argument| if argument.is_undef() { Value::NULL } else { argument }),
    )
}

pub fn new_array(_: &mut Vm, site: Site) -> Result<Status> {
    Ok(site.define(fast::new_array(site)))
}

pub(super) fn array_being_built<'a>(site: Site) -> &'a mut Array {
    site.slot(A).as_array_mut().expect("the operand is an array being built")
}

pub fn add_element(vm: &mut Vm, site: Site) -> Result<Status> {
    let (value, key) = (site.take(B), site.take(C));
    let (value, key) = (site.checked(vm, B, value)?, site.checked(vm, C, key)?);
    if site.has(C) {
        with_key(vm, &key, "on array", |_, key| array_being_built(site).insert(key, value))?;
    } else if !array_being_built(site).push(value) {
        return Err(no_next_index(vm));
    }
    Ok(Status::DONE)
}

pub fn add_spread(vm: &mut Vm, site: Site) -> Result<Status> {
    let source = site.checked(vm, B, site.take(B))?;
    let add = |vm: &mut Vm, key: Key, value: Value| {
        match key {
            Key::Int(_) if !array_being_built(site).push(value.clone()) => return Err(no_next_index(vm)),
            Key::Int(_) => {}
            Key::Str(_) => array_being_built(site).insert(key, value),
        }
        Ok(())
    };
    match source.as_array() {
        Some(array) => array.iter().try_for_each(|(key, value)| add(vm, key, value.element_copy()))?,
        None if site.is_constant_expression() => {
            return Err(vm.error("Only arrays can be unpacked in constant expression"));
        }
        None => spread_traversable(vm, &source, ("Error", "array"), add)?,
    }
    Ok(Status::DONE)
}

/// `error` is the class that refuses anything else, and `into` says what is being unpacked.
pub(super) fn spread_traversable(
    vm: &mut Vm,
    source: &Value,
    (error, into): (&str, &str),
    mut add: impl FnMut(&mut Vm, Key, Value) -> Result<()>,
) -> Result<()> {
    let Some(object) = source.dereferenced().as_object().filter(|object| Class::of(object).is_traversable).cloned()
    else {
        let class = if source.as_object().is_some() { "TypeError" } else { error };
        return Err(
            vm.throw_new(class, format!("Only arrays and Traversables can be unpacked, {} given", type_name(source)))
        );
    };
    vm.for_each(&object, |vm, key, value| match key_of(&key) {
        Some(key) => add(vm, key, value),
        None => Err(vm.error(format!("Keys must be of type int|string during {into} unpacking"))),
    })
}

fn element(vm: &mut Vm, site: Site, container: &Value, key: &Value) -> Result<Value> {
    match container.kind() {
        Kind::Array(array) => with_key(vm, key, "on array", |vm, key| match array.get(key) {
            Some(value) => Ok(value.copied()),
            None => {
                site.op.profile.mark(Profile::MISSING);
                vm.settle()?;
                vm.warn(undefined_key(key)).map(|()| Value::NULL)
            }
        })?,
        Kind::Str(text) => {
            let offset = string_offset(vm, key)?;
            vm.settle()?;
            match byte_at(text, offset) {
                Some(byte) => Ok(byte),
                None => vm.warn(format!("Uninitialized string offset {offset}")).map(|()| Str::empty().into()),
            }
        }
        Kind::Object(object) => offset_call(vm, object, "offsetget", [key.clone()]),
        _ => vm.warn(format!("Trying to access array offset on {}", type_name(container))).map(|()| Value::NULL),
    }
}

fn string_offset(vm: &mut Vm, key: &Value) -> Result<i64> {
    match (key.kind(), key.as_str().and_then(|text| number::parse_prefix(text))) {
        (Kind::Int(offset), _) | (_, Some((Number::Int(offset), true))) => Ok(offset),
        (Kind::Str(text), Some((Number::Int(offset), false))) => {
            vm.raise_later(Level::Warning, format!("Illegal string offset \"{text}\""));
            Ok(offset)
        }
        (Kind::Null | Kind::Bool(_) | Kind::Float(_), _) => {
            vm.raise_later(Level::Warning, "String offset cast occurred".to_owned());
            Ok(key.as_float().map_or(key.is_truthy().into(), number::float_to_int))
        }
        _ => Err(vm.type_error(format!("Cannot access offset of type {} on string", type_keyword(key)))),
    }
}

/// A negative offset counts from the end.
#[inline(always)]
pub(crate) fn byte_at(text: &[u8], offset: i64) -> Option<Value> {
    let position = if offset < 0 { offset + text.len() as i64 } else { offset };
    text.get(position as usize).map(|&byte| Str::byte(byte).into())
}

fn element_quietly(vm: &mut Vm, container: &Value, key: &Value, wants_value: bool) -> Result<Value> {
    Ok(match container.kind() {
        Kind::Array(array) => with_key(vm, key, IN_ISSET, |_, key| array.get(key).map(Value::copied))?.into(),
        Kind::Str(text) => match (key.kind(), key.as_str().and_then(|text| number::parse(text))) {
            (Kind::Int(offset), _) | (_, Some(Number::Int(offset))) => byte_at(text, offset).into(),
            (Kind::Null | Kind::Bool(_), _) => byte_at(text, key.is_truthy().into()).into(),
            (Kind::Float(offset), _) => {
                float_to_int_complaint(offset).into_iter().for_each(|(level, message)| vm.raise_later(level, message));
                byte_at(text, number::float_to_int(offset)).into()
            }
            _ => Value::NULL,
        },
        Kind::Object(object) => match offset_call(vm, object, "offsetexists", [key.clone()])?.is_truthy() {
            true if wants_value => offset_call(vm, object, "offsetget", [key.clone()])?,
            exists => exists.then_some(true).into(),
        },
        _ => Value::NULL,
    })
}

pub fn get_dim(vm: &mut Vm, site: Site) -> Result<Status> {
    let (container, key) = site.read_two(vm)?;
    if site.is_constant_expression() && container.as_object().is_some() {
        return Err(vm.error("Cannot use [] on objects in constant expression"));
    }
    let value = element(vm, site, &container, &key)?;
    drop((key, container));
    site.store(vm, value)
}

pub fn get_list_item(vm: &mut Vm, site: Site) -> Result<Status> {
    let (container, key) = site.read_two(vm)?;
    let value = match container.kind() {
        Kind::Array(_) | Kind::Object(_) => element(vm, site, &container, &key)?,
        Kind::Null => Value::NULL,
        _ => vm.warn(format!("Cannot use {} as array", type_keyword(&container))).map(|()| Value::NULL)?,
    };
    drop((key, container));
    site.store(vm, value)
}

fn read_quietly(vm: &mut Vm, site: Site, wants_value: bool) -> Result<Value> {
    let (container, key) = (site.take(A), site.take(B));
    let key = site.checked(vm, B, key)?;
    element_quietly(vm, &container, &key, wants_value)
}

pub fn get_dim_quiet(vm: &mut Vm, site: Site) -> Result<Status> {
    let value = read_quietly(vm, site, true)?;
    site.store(vm, value)
}

pub fn isset_dim(vm: &mut Vm, site: Site) -> Result<Status> {
    let value = read_quietly(vm, site, false)?;
    site.store(vm, !value.is_null())
}

/// What a place holds, once null has become an array.
enum Container<'a> {
    Array(&'a mut Array),
    Object(Object),
    Str(&'a mut Value),
}

fn container<'a>(vm: &mut Vm, site: Site, access: Access) -> Result<Container<'a>> {
    let place = site.place(vm);
    if place.is_undef() && !site.is_temp(A) && access == Access::Update {
        vm.raise_later(Level::Warning, site.undefined_variable(A));
    }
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
        Kind::Object(object) if !site.has(B) => refuse_append(vm, object).map(|()| Container::Object(object.clone())),
        Kind::Object(object) => Ok(Container::Object(object.clone())),
        Kind::Str(_) if !site.has(B) => Err(vm.error("[] operator not supported for strings")),
        Kind::Str(_) => Ok(Container::Str(place)),
        _ => unshared_array(place.dereferenced_mut()).map(Container::Array).ok_or_else(|| {
            vm.error(if access == Access::Unset { UNSET_IN_SCALAR } else { "Cannot use a scalar value as an array" })
        }),
    }
}

/// PHP unshares an array before it looks at the key, which may be missing or illegal.
fn unshared_array(place: &mut Value) -> Option<&mut Array> {
    let array = place.as_array_mut()?;
    array.separate();
    Some(array)
}

/// The element under `key`, or a new last one if the key is absent.
fn element_place<'a>(
    vm: &mut Vm,
    site: Site,
    array: &'a mut Array,
    key: &Value,
    access: Access,
) -> Result<&'a mut Value> {
    if key.is_undef() {
        return array.append().ok_or_else(|| no_next_index(vm));
    }
    with_key(vm, key, "on array", move |vm, key| {
        if array.get(key).is_none() {
            site.op.profile.mark(Profile::MISSING);
            if access == Access::Update {
                vm.raise_later(Level::Warning, undefined_key(key));
            }
        }
        array.entry(key)
    })
}

pub fn dim_place(vm: &mut Vm, site: Site) -> Result<Status> {
    let (key, access) = (site.read_in_chain(vm, B), Access::decode(site.op.x));
    if access == Access::Unset && site.borrowed_place().is_some_and(|place| has_nothing_to_unset(vm, site, place)) {
        return Ok(site.define(Value::place(vm.park(Value::NULL))));
    }
    let place: *mut Value = match container(vm, site, access)? {
        Container::Array(array) if access == Access::Unset => with_key(vm, &key, "in unset", |vm, key| {
            array.get_mut(key).map_or_else(|| vm.park(Value::NULL), std::ptr::from_mut)
        })?,
        Container::Array(array) => element_place(vm, site, array, &key, access)?,
        Container::Object(object) => overloaded_place(vm, &object, key)?,
        Container::Str(_) => {
            string_offset(vm, &key)?;
            vm.settle()?;
            return Err(vm.error(match vm.next_link() {
                _ if access == Access::Reference => "Cannot create references to/from string offsets",
                Some(Opcode::PropPlace | Opcode::SetProp | Opcode::UpdateProp | Opcode::UnsetProp) => {
                    "Cannot use string offset as an object"
                }
                _ => "Cannot use string offset as an array",
            }));
        }
    };
    Ok(site.define(Value::place(place)))
}

/// Whether the place holds null or false, which `unset` passes over with no more than a complaint.
fn has_nothing_to_unset(vm: &mut Vm, site: Site, place: &Value) -> bool {
    match place.dereferenced().tag() {
        Tag::Undef if !site.is_temp(A) => vm.raise_later(Level::Warning, site.undefined_variable(A)),
        Tag::False => vm.raise_later(Level::Deprecated, FALSE_TO_ARRAY.to_owned()),
        _ => {}
    }
    place.dereferenced().tag() <= Tag::False
}

/// What `offsetGet` gives, as a place. Only a reference or an object can be changed through it.
fn overloaded_place(vm: &mut Vm, object: &Object, key: Value) -> Result<*mut Value> {
    let class = Class::of(object);
    let value = match class.methods.get(&b"offsetget"[..]).filter(|_| class.is_array_access) {
        Some(method) => vm.call_for_reference(object, method, [if key.is_undef() { Value::NULL } else { key }])?,
        None => offset_call(vm, object, "offsetget", [key])?,
    };
    if !matches!(value.tag(), Tag::Object | Tag::Ref) {
        let message = format!("Indirect modification of overloaded element of {} has no effect", class.display_name());
        vm.raise_later(Level::Notice, message);
    }
    if vm.is_about_to_rebind() {
        vm.settle()?;
        return Err(vm.error("Cannot assign by reference to an array dimension of an object"));
    }
    Ok(vm.park(value))
}

pub fn set_dim(vm: &mut Vm, site: Site) -> Result<Status> {
    let (key, value) = (site.read_in_chain(vm, B), site.read_in_chain(vm, C));
    let stored = match container(vm, site, Access::Write)? {
        Container::Array(array) => {
            let place = element_place(vm, site, array, &key, Access::Write)?;
            // SAFETY: the element has just been found.
            unsafe { vm.assign(place, value) }?
        }
        Container::Object(object) => offset_call(vm, &object, "offsetset", [key, value.clone()]).map(|_| value)?,
        Container::Str(place) => set_byte(vm, place, &key, value, !site.is_temp(A))?,
    };
    site.store(vm, stored)
}

/// A stable place survives PHP code running.
fn set_byte(vm: &mut Vm, place: &mut Value, key: &Value, value: Value, is_stable: bool) -> Result<Value> {
    let offset = string_offset(vm, key)?;
    // Converting anything else may run PHP, which may move the string.
    let mut pinned =
        (!is_stable && !matches!(value.tag(), Tag::String | Tag::Int)).then(|| Value::from(place.make_reference()));
    let bytes = vm.to_str(&value)?;
    let Some(text) = pinned.as_mut().unwrap_or(place).dereferenced_mut().as_str_mut() else { return Ok(Value::NULL) };
    let Ok(position) = usize::try_from(if offset < 0 { offset + text.len() as i64 } else { offset }) else {
        vm.raise_later(Level::Warning, format!("Illegal string offset {offset}"));
        return Ok(Value::NULL);
    };
    let Some(&byte) = bytes.first() else { return Err(vm.error("Cannot assign an empty string to a string offset")) };
    if bytes.len() > 1 {
        vm.raise_later(Level::Warning, "Only the first byte will be assigned to the string offset".to_owned());
    }
    if position >= text.len() {
        heap::require(position);
        text.push_bytes(&vec![b' '; position + 1 - text.len()]);
    }
    text.bytes_mut()[position] = byte;
    Ok(Str::byte(byte).into())
}

pub fn update_dim(vm: &mut Vm, site: Site) -> Result<Status> {
    let (key, operand, op) = (site.read_in_chain(vm, B), site.read_in_chain(vm, C), UpdateOp::decode(site.op.x));
    let mut container = container(vm, site, Access::Update)?;
    let result = match &mut container {
        Container::Array(array) => {
            let place = element_place(vm, site, array, &key, Access::Update)?;
            update_place(vm, site, place, &operand, false)?
        }
        Container::Object(object) if op.binary().is_none() => {
            // SAFETY: the place is parked until the instruction ends.
            let place = unsafe { &mut *overloaded_place(vm, object, key.clone())? };
            update_place(vm, site, place, &operand, false)?
        }
        Container::Object(object) => {
            let old = offset_call(vm, object, "offsetget", [key.clone()])?;
            let new = vm.updated(op, &old, &operand)?;
            offset_call(vm, object, "offsetset", [key.clone(), new.clone()]).map(|_| new)?
        }
        Container::Str(_) if op.binary().is_some() => {
            return Err(vm.error("Cannot use assign-op operators with string offsets"));
        }
        Container::Str(_) => return Err(vm.error("Cannot increment/decrement string offsets")),
    };
    drop((operand, key, container));
    site.store(vm, result)
}

pub fn unset_dim(vm: &mut Vm, site: Site) -> Result<Status> {
    let key = site.read_in_chain(vm, B);
    let place = site.place(vm).dereferenced_mut();
    match place.kind() {
        _ if has_nothing_to_unset(vm, site, place) => {}
        Kind::Object(object) => drop(offset_call(vm, &object.clone(), "offsetunset", [key])?),
        Kind::Str(_) => return Err(vm.error("Cannot unset string offsets")),
        _ => match unshared_array(place) {
            Some(array) => drop(with_key(vm, &key, "in unset", |_, key| array.remove(key))?),
            None => return Err(vm.error(UNSET_IN_SCALAR)),
        },
    }
    Ok(Status::DONE)
}
