//! `foreach`, and iteration over objects from Rust.
//!
//! An iterator is a subject and an integer position. The subject is an array, a `Traversable` object, or, by reference,
//! a resource that holds the reference and a [`Cursor`]. Over an object's properties it is a resource too.

use jitlab_runtime::array::Cursor;
use jitlab_runtime::{Array, Kind, Object, Ref, Resource, Value};

use super::Site;
use super::property_walk::PropertyWalk;
use super::site::A;
use crate::generator::Generator;
use crate::tier::Status;
use crate::{Class, Function, Result, Vm, type_name};

/// An `Iterator`, reached through any `IteratorAggregate`s.
#[derive(Clone)]
pub struct ObjectIterator(Object);

impl ObjectIterator {
    /// `object` is `Traversable`.
    pub fn new(vm: &mut Vm, object: &Object) -> Result<Self> {
        let class = Class::of(object);
        if Generator::of(object).is_some_and(Generator::is_finished) {
            return Err(vm.throw_new("Exception", "Cannot traverse an already closed generator"));
        }
        if Generator::of(object).is_some() || class.interfaces.iter().any(|it| *it.name == *b"Iterator") {
            return Ok(Self(object.clone()));
        }
        match vm.call_method(object, "getiterator", [])?.as_object().filter(|inner| Class::of(inner).is_traversable) {
            Some(inner) => Self::new(vm, inner),
            None => {
                let message = format!(
                    "Objects returned by {}::getIterator() must be traversable or implement interface Iterator",
                    class.display_name()
                );
                Err(vm.throw_new("Exception", message))
            }
        }
    }

    pub(crate) fn over_generator(generator: &Object) -> Self {
        Self(generator.clone())
    }

    pub fn object(&self) -> &Object {
        &self.0
    }

    pub fn rewind(&self, vm: &mut Vm) -> Result<()> {
        match Generator::of(&self.0) {
            Some(generator) => vm.rewind_generator(generator),
            None => vm.call_method(&self.0, "rewind", []).map(drop),
        }
    }

    pub fn valid(&self, vm: &mut Vm) -> Result<bool> {
        match Generator::of(&self.0) {
            Some(generator) => vm.prime(generator).map(|()| !generator.is_finished()),
            None => vm.call_method(&self.0, "valid", []).map(|valid| valid.is_truthy()),
        }
    }

    pub fn current(&self, vm: &mut Vm) -> Result<Value> {
        Generator::of(&self.0).map_or_else(
            || vm.call_method(&self.0, "current", []),
            |generator| Ok(generator.current().into_dereferenced()),
        )
    }

    pub fn key(&self, vm: &mut Vm) -> Result<Value> {
        Generator::of(&self.0).map_or_else(|| vm.call_method(&self.0, "key", []), |generator| Ok(generator.key()))
    }

    pub fn next(&self, vm: &mut Vm) -> Result<()> {
        match Generator::of(&self.0) {
            Some(generator) => vm.advance(generator),
            None => vm.call_method(&self.0, "next", []).map(drop),
        }
    }
}

impl Vm {
    /// Visits each key and value of a `Traversable` object.
    pub fn for_each(
        &mut self,
        object: &Object,
        mut visit: impl FnMut(&mut Vm, Value, Value) -> Result<()>,
    ) -> Result<()> {
        let iterator = ObjectIterator::new(self, object)?;
        iterator.rewind(self)?;
        while iterator.valid(self)? {
            let (value, key) = (iterator.current(self)?, iterator.key(self)?);
            visit(self, key, value)?;
            iterator.next(self)?;
        }
        Ok(())
    }
}

struct ByReference {
    array: Ref,
    cursor: Cursor,
    key: std::cell::RefCell<Value>,
}

fn start(site: Site, subject: Value) -> Result<Status> {
    // SAFETY: an iterator is two temporaries, both dead until now.
    unsafe { site.dst().add(1).write(0_i64.into()) };
    Ok(site.define(subject))
}

/// One past the position of the last element given, or for an object how many it has given.
#[inline(always)]
pub(crate) fn position<'a>(site: Site) -> &'a mut usize {
    // SAFETY: the temporary after an iterator's subject is an integer, and this is its payload.
    unsafe { &mut *std::ptr::from_mut(site.slot(A)).add(1).cast() }
}

fn not_iterable(vm: &mut Vm, subject: &Value) -> Result<()> {
    vm.warn(format!("foreach() argument must be of type array|object, {} given", type_name(subject)))
}

fn iterator_over(vm: &mut Vm, subject: Value, by_reference: bool) -> Result<Value> {
    let object = match subject.kind() {
        Kind::Array(_) => return Ok(subject.into_dereferenced()),
        Kind::Object(object) => object.clone(),
        _ => return not_iterable(vm, &subject).map(|()| Array::new().into()),
    };
    if !Class::of(&object).is_traversable {
        return PropertyWalk::new(vm, &object).map(|walk| Resource::new(0, "iterator", walk).into());
    }
    let iterator = ObjectIterator::new(vm, &object)?;
    match Generator::of(&iterator.0) {
        Some(generator) if by_reference && !generator.yields_references() => {
            let message = "You can only iterate a generator by-reference if it declared that it yields by-reference";
            return Err(vm.throw_new("Exception", message));
        }
        None if by_reference && !method(&iterator.0, "current").scope.is_some_and(|class| class.is_builtin) => {
            return Err(vm.error("An iterator cannot be used with foreach by reference"));
        }
        _ => {}
    }
    iterator.rewind(vm).map(|()| iterator.0.into())
}

fn method(iterator: &Object, name: &str) -> &'static Function {
    Class::of(iterator).methods[name.as_bytes()]
}

pub fn iter_init(vm: &mut Vm, site: Site) -> Result<Status> {
    let subject = site.read(vm)?;
    start(site, iterator_over(vm, subject, false)?)
}

pub fn iter_init_ref(vm: &mut Vm, site: Site) -> Result<Status> {
    let mut subject = site.read(vm)?;
    let array = subject.make_reference().clone();
    match subject.dereferenced_mut().as_array_mut().map(Cursor::new) {
        Some(cursor) => {
            start(site, Resource::new(0, "iterator", ByReference { array, cursor, key: Default::default() }).into())
        }
        None => start(site, iterator_over(vm, subject, true)?),
    }
}

fn state<'a, T: 'static>(site: Site) -> Option<&'a T> {
    site.peek(A).as_resource()?.state()
}

fn next_value(vm: &mut Vm, site: Site, by_reference: bool) -> Result<Option<Value>> {
    if let Some(walk) = state::<PropertyWalk>(site) {
        return walk.next(vm, by_reference);
    }
    let Some(object) = site.peek(A).as_object() else {
        let next = site.peek(A).as_array().and_then(|array| array.next_from(*position(site)));
        return Ok(next.map(|(found, value)| {
            *position(site) = found + 1;
            value.copied()
        }));
    };
    let is_first = std::mem::replace(position(site), 1) == 0;
    if let Some(generator) = Generator::of(object) {
        if !is_first {
            vm.advance(generator)?;
        }
        return Ok((!generator.is_finished()).then(|| generator.current()));
    }
    let iterator = ObjectIterator(object.clone());
    if !is_first {
        iterator.next(vm)?;
    }
    match iterator.valid(vm)? {
        true if by_reference => vm.call_for_reference(&iterator.0, method(&iterator.0, "current"), []).map(Some),
        true => iterator.current(vm).map(Some),
        false => Ok(None),
    }
}

pub fn iter_next(vm: &mut Vm, site: Site) -> Result<Status> {
    next_value(vm, site, false)?.map_or(Ok(Status::JUMP), |value| site.store(vm, value.into_dereferenced()))
}

pub fn iter_next_ref(vm: &mut Vm, site: Site) -> Result<Status> {
    let Some(state) = state::<ByReference>(site) else {
        return Ok(next_value(vm, site, true)?.map_or(Status::JUMP, |mut value| site.define(value.make_reference())));
    };
    // SAFETY: the iterator holds the reference, and no PHP runs here.
    let Some(array) = unsafe { &mut *state.array.value_ptr() }.as_array_mut() else {
        return not_iterable(vm, &state.array.get()).map(|()| Status::JUMP);
    };
    let Some((found, _)) = array.next_from(state.cursor.position(array)) else { return Ok(Status::JUMP) };
    state.cursor.set(array, found + 1);
    state.key.replace(array.key_at(found).into());
    Ok(site.define(array.value_at_mut(found).make_reference()))
}

pub fn iter_key(vm: &mut Vm, site: Site) -> Result<Status> {
    let key = match site.peek(A).kind() {
        Kind::Array(array) => array.key_at(*position(site) - 1).into(),
        Kind::Object(object) => ObjectIterator(object.clone()).key(vm)?,
        _ if let Some(walk) = state::<PropertyWalk>(site) => walk.key(),
        _ => state::<ByReference>(site).map(|state| state.key.take()).unwrap_or_default(),
    };
    site.store(vm, key)
}
