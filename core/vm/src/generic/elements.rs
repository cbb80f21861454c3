//! Instructions that build arrays, and that read the elements of arrays, strings and `ArrayAccess` objects.

use jitlab_runtime::number::{self, Number};
use jitlab_runtime::{Array, Key, Kind, Object, Str, Value};

use super::Site;
use super::site::{A, B, C, key_of};
use crate::class::handlers::Probe;
use crate::code::profile::Event;
use crate::operators::convert::{float_to_int_complaint, type_keyword};
use crate::tier::Status;
use crate::{Class, Level, Result, Thrown, Vm, type_name};

const IN_ISSET: &str = "in isset or empty";
pub(super) const ON_ARRAY: &str = "on array";

/// The caller holds the array, so a complaint about the key is reported at once.
fn with_key<R>(vm: &mut Vm, key: &Value, context: &str, work: impl FnOnce(&mut Vm, Key) -> R) -> Result<R> {
    let key = vm.to_key(key, context)?;
    vm.report_deferred()?;
    Ok(work(vm, key_of(&key).expect("a key is an integer or a string")))
}

pub(super) fn undefined_key(key: Key) -> String {
    match key {
        Key::Int(index) => format!("Undefined array key {index}"),
        Key::Str(name) => format!("Undefined array key \"{name}\""),
    }
}

#[cold]
pub(super) fn no_next_index(vm: &mut Vm) -> Thrown {
    vm.error("Cannot add element to the array as the next element is already occupied")
}

/// The operations on `$object[$key]`, each by the class's handler or else by its method.
impl Vm {
    #[inline]
    pub fn get_offset(&mut self, object: &Object, key: &Value) -> Result<Value> {
        match Class::of(object).handlers().get {
            Some(get) => get(self, object, key),
            None => offset_call(self, object, "offsetget", [key.clone()]),
        }
    }

    /// An undefined key appends.
    #[inline]
    pub fn set_offset(&mut self, object: &Object, key: &Value, value: Value) -> Result<()> {
        match Class::of(object).handlers().set {
            Some(set) => set(self, object, key, value),
            None => offset_call(self, object, "offsetset", [key.clone(), value]).map(drop),
        }
    }

    #[inline]
    pub fn isset_offset(&mut self, object: &Object, key: &Value) -> Result<bool> {
        match Class::of(object).handlers().isset {
            Some(isset) => isset(self, object, key),
            None => offset_call(self, object, "offsetexists", [key.clone()]).map(|exists| exists.is_truthy()),
        }
    }

    /// For `isset`, `empty` and `??`. Gives null if the element is missing.
    pub fn probe_offset(&mut self, object: &Object, key: &Value, probe: Probe) -> Result<Value> {
        if let Some(answer) = Class::of(object).handlers().probe {
            return answer(self, object, key, probe);
        }
        if !self.isset_offset(object, key)? {
            return Ok(Value::NULL);
        }
        if probe == Probe::Isset { Ok(Value::TRUE) } else { self.get_offset(object, key) }
    }

    #[inline]
    pub fn unset_offset(&mut self, object: &Object, key: &Value) -> Result<()> {
        match Class::of(object).handlers().unset {
            Some(unset) => unset(self, object, key),
            None => offset_call(self, object, "offsetunset", [key.clone()]).map(drop),
        }
    }
}

pub(super) fn offset_call(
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
    // The fast paths of the additions that follow rely on a plan, if there is one.
    let planned = site.op.planned_keys().map(Array::copy_of_keys);
    Ok(site.define(planned.unwrap_or_else(|| Array::with_capacity(site.op.x as usize))))
}

pub(super) fn array_being_built<'a>(site: Site) -> &'a mut Array {
    site.slot(A).as_array_mut().expect("the operand is an array being built")
}

pub fn add_element(vm: &mut Vm, site: Site) -> Result<Status> {
    let (value, key) = (site.take(B), site.take(C));
    let value = site.checked(vm, B, value)?;
    if site.has(C) {
        // An undefined key has had its warning, and is not deprecated as null is.
        let key = if key.is_undef() { site.checked(vm, C, key).map(|_| Str::empty().into())? } else { key };
        with_key(vm, &key, ON_ARRAY, |_, key| array_being_built(site).insert(key, value))?;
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
        Some(array) if let Some(list) = array.as_slice() => {
            if !array_being_built(site).push_all(list) {
                return Err(no_next_index(vm));
            }
        }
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
        Kind::Array(array) => with_key(vm, key, ON_ARRAY, |vm, key| match array.get(key) {
            Some(value) => Ok(value.copied()),
            None => {
                site.op.profile.mark(Event::MISSING);
                vm.warn(undefined_key(key)).map(|()| Value::NULL)
            }
        })?,
        Kind::Str(text) => {
            let offset = string_offset(vm, key)?;
            vm.report_deferred()?;
            match byte_at(text, offset) {
                Some(byte) => Ok(byte),
                None => vm.warn(format!("Uninitialized string offset {offset}")).map(|()| Str::empty().into()),
            }
        }
        Kind::Object(object) => vm.get_offset(object, key),
        _ => vm.warn(format!("Trying to access array offset on {}", type_name(container))).map(|()| Value::NULL),
    }
}

pub(super) fn string_offset(vm: &mut Vm, key: &Value) -> Result<i64> {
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

fn element_quietly(vm: &mut Vm, container: &Value, key: &Value, probe: Probe) -> Result<Value> {
    Ok(match container.kind() {
        Kind::Array(array) => {
            let context = if probe == Probe::Fetch { ON_ARRAY } else { IN_ISSET };
            with_key(vm, key, context, |_, key| array.get(key).map(Value::copied))?.into()
        }
        Kind::Str(text) => {
            let offset = if probe == Probe::Fetch { fetched_offset(vm, key)? } else { tested_offset(vm, key)? };
            offset.and_then(|offset| byte_at(text, offset)).into()
        }
        Kind::Object(object) => vm.probe_offset(object, key, probe)?,
        _ => Value::NULL,
    })
}

/// The offset that `$string[$key] ?? …` reads.
fn fetched_offset(vm: &mut Vm, key: &Value) -> Result<Option<i64>> {
    match key.kind() {
        Kind::Str(text) if !matches!(number::parse_prefix(text), Some((Number::Int(_), _))) => Ok(None),
        Kind::Null | Kind::Bool(_) | Kind::Float(_) => vm.to_int(key).map(Some),
        _ => {
            let offset = string_offset(vm, key)?;
            vm.report_deferred().map(|()| Some(offset))
        }
    }
}

/// The offset that `isset($string[$key])` tests.
fn tested_offset(vm: &mut Vm, key: &Value) -> Result<Option<i64>> {
    Ok(match (key.kind(), key.as_str().and_then(|text| number::parse(text))) {
        (Kind::Int(offset), _) | (_, Some(Number::Int(offset))) => Some(offset),
        (Kind::Null | Kind::Bool(_), _) => Some(key.is_truthy().into()),
        (Kind::Float(offset), _) => {
            if let Some((level, message)) = float_to_int_complaint(offset) {
                vm.raise(level, message)?;
            }
            Some(number::float_to_int(offset))
        }
        _ => None,
    })
}

#[inline(always)]
pub fn get_dim(vm: &mut Vm, site: Site) -> Result<Status> {
    let (container, key) = site.read_two(vm)?;
    if site.is_constant_expression() && container.as_object().is_some() {
        return Err(vm.error("Cannot use [] on objects in constant expression"));
    }
    let value = match container.as_object() {
        Some(object) => vm.get_offset(object, &key)?,
        None => element(vm, site, &container, &key)?,
    };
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

fn read_quietly(vm: &mut Vm, site: Site, probe: Probe) -> Result<Value> {
    let (container, key) = (site.take(A), site.take(B));
    let key = site.checked(vm, B, key)?;
    element_quietly(vm, &container, &key, probe)
}

pub fn get_dim_quiet(vm: &mut Vm, site: Site) -> Result<Status> {
    let value = read_quietly(vm, site, if site.op.x == 1 { Probe::Empty } else { Probe::Fetch })?;
    site.store(vm, value)
}

pub fn isset_dim(vm: &mut Vm, site: Site) -> Result<Status> {
    let value = read_quietly(vm, site, Probe::Isset)?;
    site.store(vm, !value.is_null())
}
