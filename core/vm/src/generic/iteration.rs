//! `foreach`, and iteration over objects from Rust.
//!
//! An iterator is a subject and an integer position. The subject is an array, an [`ObjectIterator`]'s holder, or, by reference,
//! a resource that holds the reference and a [`Cursor`]. Over an object's properties it is a resource too.

use std::cell::RefCell;
use std::rc::Rc;

use jitlab_runtime::array::Cursor;
use jitlab_runtime::{Array, Kind, Native, Object, Ref, Resource, Value};

use super::Site;
use super::property_walk::PropertyWalk;
use super::site::A;
use crate::class::handlers::{Iteration, Purpose};
use crate::coroutine::generator::Generator;
use crate::tier::Status;
use crate::{Class, Result, Vm, type_name};

/// An `Iterator`, reached through any `IteratorAggregate`s.
///
/// It is held by an object that PHP code never sees. PHP has such an object too, and the ids of those that a loop makes
/// show it.
#[derive(Clone)]
pub struct ObjectIterator {
    holder: Object,
}

/// The slots of a holder, after that of its native state.
const ITERATOR: usize = 1;
/// As in PHP, the current value stays alive until the iterator moves.
const CURRENT: usize = 2;
/// The address of an [`Iteration`], which takes the place of the methods, or null.
const STEPS: usize = 3;
const HOLDER_SLOTS: usize = 4;

impl ObjectIterator {
    /// `object` is `Traversable`.
    pub fn new(vm: &mut Vm, object: &Object) -> Result<Self> {
        let class = Class::of(object);
        if let Some(steps) = class.handlers().iteration {
            return Ok(Self::with_steps(vm, object, steps));
        }
        if Generator::of(object).is_some_and(Generator::is_finished) {
            return Err(vm.throw_new("Exception", "Cannot traverse an already closed generator"));
        }
        if Generator::of(object).is_some() {
            return Ok(Self::hold(vm, object));
        }
        if class.interfaces.iter().any(|it| it.name[..] == *b"Iterator") {
            return Ok(Self::hold(vm, object));
        }
        match vm.call_method(object, "getiterator", [])?.as_object().filter(|inner| Class::of(inner).is_traversable) {
            Some(inner) if inner.address() != object.address() => {
                vm.check_recursion(0)?;
                Self::new(vm, inner)
            }
            _ => {
                let message = format!(
                    "Objects returned by {}::getIterator() must be traversable or implement interface Iterator",
                    class.display_name()
                );
                Err(vm.throw_new("Exception", message))
            }
        }
    }

    /// Iterates by these steps, whatever the methods of the object are.
    pub fn with_steps(vm: &mut Vm, object: &Object, steps: &'static Iteration) -> Self {
        let iterator = Self::hold(vm, object);
        iterator.holder.replace_slot(STEPS, Value::opaque(steps));
        iterator
    }

    fn hold(vm: &mut Vm, iterator: &Object) -> Self {
        let class = vm.standard_class();
        // SAFETY: the slots are written at once.
        unsafe {
            let holder = class.allocate_object(HOLDER_SLOTS);
            for slot in 0..HOLDER_SLOTS {
                holder.slot_ptr(slot).write(if slot == ITERATOR { iterator.into() } else { Value::UNDEF });
            }
            Self { holder }
        }
    }

    /// The form in which a hidden slot can keep it. PHP code must never get this.
    pub fn to_value(&self) -> Value {
        (&self.holder).into()
    }

    /// Undoes [`Self::to_value`].
    #[inline]
    pub fn from_value(value: &Value) -> Option<Self> {
        let holder = value.as_object()?;
        let is_holder = holder.slots().len() == HOLDER_SLOTS && Class::of(holder).slots.is_empty();
        is_holder.then(|| Self { holder: holder.clone() })
    }

    pub(crate) fn holder(&self) -> &Object {
        &self.holder
    }

    #[inline]
    pub fn object(&self) -> &Object {
        held_by(&self.holder)
    }

    /// What an [`Iteration`] keeps for this one loop. It always asks for the same type.
    #[inline]
    pub fn state<T: Native + Default>(&self) -> &T {
        self.holder.native_or_default()
    }

    #[inline]
    fn steps(&self) -> Option<&'static Iteration> {
        let steps = self.holder.slots()[STEPS].payload() as *const Iteration;
        // SAFETY: the slot is undefined, with a payload of zero, or has what `with_steps` put there.
        unsafe { steps.as_ref() }
    }

    #[inline]
    pub fn rewind(&self, vm: &mut Vm) -> Result<()> {
        match (self.steps(), Generator::of(self.object())) {
            (Some(steps), _) => (steps.rewind)(vm, self),
            (_, Some(generator)) => vm.rewind_generator(generator),
            _ => self.call_to_move(vm, "rewind"),
        }
    }

    #[inline]
    pub fn valid(&self, vm: &mut Vm) -> Result<bool> {
        match (self.steps(), Generator::of(self.object())) {
            (Some(steps), _) => (steps.valid)(vm, self),
            (_, Some(generator)) => vm.prime(generator).map(|()| !generator.is_finished()),
            _ => vm.call_method(self.object(), "valid", []).map(|valid| valid.is_truthy()),
        }
    }

    #[inline]
    pub fn current(&self, vm: &mut Vm) -> Result<Value> {
        if let Some(steps) = self.steps() {
            return (steps.current)(vm, self);
        }
        if let Some(generator) = Generator::of(self.object()) {
            return vm.prime(generator).map(|()| generator.current().into_dereferenced());
        }
        let value = vm.call_method(self.object(), "current", [])?;
        // Only an object can show how long it lives. To keep an array would make the next write to it copy it.
        if value.as_object().is_some() {
            self.holder.replace_slot(CURRENT, value.clone());
        }
        Ok(value)
    }

    /// As [`Self::current`], but the method is called only once at each position, as PHP's outer iterators call it.
    pub fn current_once(&self, vm: &mut Vm) -> Result<Value> {
        if self.steps().is_some() || Generator::of(self.object()).is_some() {
            return self.current(vm);
        }
        if self.holder.slots()[CURRENT].is_undef() {
            let value = self.current(vm)?;
            self.holder.replace_slot(CURRENT, value);
        }
        Ok(self.holder.slots()[CURRENT].clone())
    }

    #[inline]
    pub fn key(&self, vm: &mut Vm) -> Result<Value> {
        match (self.steps(), Generator::of(self.object())) {
            (Some(steps), _) => (steps.key)(vm, self),
            (_, Some(generator)) => vm.prime(generator).map(|()| generator.key()),
            _ => vm.call_method(self.object(), "key", []),
        }
    }

    #[inline]
    pub fn next(&self, vm: &mut Vm) -> Result<()> {
        match (self.steps(), Generator::of(self.object())) {
            (Some(steps), _) => (steps.next)(vm, self),
            (_, Some(generator)) => vm.prime(generator).and_then(|()| vm.advance(generator)),
            _ => self.call_to_move(vm, "next"),
        }
    }

    fn call_to_move(&self, vm: &mut Vm, method: &'static str) -> Result<()> {
        self.holder.replace_slot(CURRENT, Value::UNDEF);
        vm.call_method(self.object(), method, []).map(drop)
    }
}

#[inline]
fn held_by(holder: &Object) -> &Object {
    // SAFETY: a holder is what `ObjectIterator::hold` made, and nothing writes this slot again.
    unsafe { (*holder.slot_ptr(ITERATOR)).as_object().unwrap_unchecked() }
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

/// `foreach` by reference follows its variable, which the loop may give another array or object.
struct ByReference {
    subject: Ref,
    progress: RefCell<Progress>,
    key: RefCell<Value>,
}

enum Progress {
    Array(Cursor),
    Properties(Object, Rc<PropertyWalk>),
}

impl ByReference {
    fn next(&self, vm: &mut Vm) -> Result<Option<Value>> {
        // SAFETY: the iterator holds the reference, and the borrow ends before any PHP runs.
        let subject = unsafe { &mut *self.subject.value_ptr() };
        if let Some(array) = subject.as_array_mut() {
            return Ok(self.next_element(array));
        }
        match self.subject.get().into_object() {
            Ok(object) => self.next_property(vm, &object),
            Err(other) => not_iterable(vm, &other).map(|()| None),
        }
    }

    fn next_element(&self, array: &mut Array) -> Option<Value> {
        if matches!(*self.progress.borrow(), Progress::Properties(..)) {
            self.progress.replace(Progress::Array(Cursor::new(array)));
        }
        let Progress::Array(cursor) = &*self.progress.borrow() else { unreachable!("it has just been set") };
        let (found, element) = cursor.bind_next(array)?;
        self.key.replace(array.key_at(found).into());
        Some(element.into())
    }

    fn next_property(&self, vm: &mut Vm, object: &Object) -> Result<Option<Value>> {
        let unfinished = match &*self.progress.borrow() {
            Progress::Properties(walked, walk) if walked.address() == object.address() => Some(walk.clone()),
            _ => None,
        };
        let walk = match unfinished {
            Some(walk) => walk,
            None => Rc::new(PropertyWalk::new(vm, object)?),
        };
        self.progress.replace(Progress::Properties(object.clone(), walk.clone()));
        let value = walk.next(vm, true)?;
        self.key.replace(walk.key());
        Ok(value)
    }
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
        if let Some(properties) = vm.own_array(&object, Purpose::Enumeration) {
            return Ok(properties.into());
        }
        return PropertyWalk::new(vm, &object).map(|walk| Resource::new(0, "iterator", walk).into());
    }
    let iterator = ObjectIterator::new(vm, &object)?;
    match Generator::of(iterator.object()) {
        Some(generator) if by_reference && !generator.yields_references() => {
            let message = "You can only iterate a generator by-reference if it declared that it yields by-reference";
            return Err(vm.throw_new("Exception", message));
        }
        None if by_reference && iterator.steps().is_none_or(|steps| steps.reference.is_none()) => {
            return Err(vm.error("An iterator cannot be used with foreach by reference"));
        }
        _ => {}
    }
    iterator.rewind(vm).map(|()| iterator.holder.into())
}

pub fn iter_init(vm: &mut Vm, site: Site) -> Result<Status> {
    let subject = site.read(vm)?;
    start(site, iterator_over(vm, subject, false)?)
}

pub fn iter_init_ref(vm: &mut Vm, site: Site) -> Result<Status> {
    let mut subject = site.read(vm)?;
    let reference = subject.make_reference().clone();
    let progress = if let Some(array) = subject.dereferenced_mut().as_array_mut() {
        Progress::Array(Cursor::new(array))
    } else if let Some(object) = reference.get().as_object().filter(|object| !Class::of(object).is_traversable) {
        Progress::Properties(object.clone(), PropertyWalk::new(vm, object)?.into())
    } else {
        return start(site, iterator_over(vm, subject, true)?);
    };
    let state = ByReference { subject: reference, progress: progress.into(), key: RefCell::default() };
    start(site, Resource::new(0, "iterator", state).into())
}

fn state<'a, T: 'static>(site: Site) -> Option<&'a T> {
    site.peek(A).as_resource()?.state()
}

fn next_value(vm: &mut Vm, site: Site, by_reference: bool) -> Result<Option<Value>> {
    if let Some(walk) = state::<PropertyWalk>(site) {
        return walk.next(vm, by_reference);
    }
    let Some(holder) = site.peek(A).as_object() else {
        let next = site.peek(A).as_array().and_then(|array| array.next_from(*position(site)));
        return Ok(next.map(|(found, value)| {
            *position(site) = found + 1;
            value.copied()
        }));
    };
    if let Some(generator) = Generator::of(held_by(holder)) {
        return next_of_generator(vm, site, generator);
    }
    let is_first = std::mem::replace(position(site), 1) == 0;
    let iterator = ObjectIterator { holder: holder.clone() };
    if !is_first {
        iterator.next(vm)?;
    }
    if !iterator.valid(vm)? {
        return Ok(None);
    }
    match iterator.steps().and_then(|steps| steps.reference).filter(|_| by_reference) {
        Some(reference) => reference(vm, &iterator).map(Some),
        None => iterator.current(vm).map(Some),
    }
}

#[inline(always)]
fn next_of_generator(vm: &mut Vm, site: Site, generator: &Generator) -> Result<Option<Value>> {
    let is_first = std::mem::replace(position(site), 1) == 0;
    if !is_first {
        vm.advance(generator)?;
    }
    Ok((!generator.is_finished()).then(|| generator.current()))
}

#[inline(always)]
pub fn iter_next(vm: &mut Vm, site: Site) -> Result<Status> {
    let next = match site.peek(A).as_object().and_then(|holder| Generator::of(held_by(holder))) {
        Some(generator) => next_of_generator(vm, site, generator)?,
        None => next_value(vm, site, false)?,
    };
    match next {
        Some(value) => site.store(vm, value.into_dereferenced()),
        None => Ok(Status::JUMP),
    }
}

pub fn iter_next_ref(vm: &mut Vm, site: Site) -> Result<Status> {
    let value = match state::<ByReference>(site) {
        Some(state) => state.next(vm)?,
        None => next_value(vm, site, true)?,
    };
    Ok(value.map_or(Status::JUMP, |mut value| site.define(value.make_reference())))
}

pub fn iter_key(vm: &mut Vm, site: Site) -> Result<Status> {
    let key = match site.peek(A).kind() {
        Kind::Array(array) => array.key_at(*position(site) - 1).into(),
        Kind::Object(holder) if let Some(generator) = Generator::of(held_by(holder)) => generator.key(),
        Kind::Object(holder) => ObjectIterator { holder: holder.clone() }.key(vm)?,
        _ if let Some(walk) = state::<PropertyWalk>(site) => walk.key(),
        _ => state::<ByReference>(site).map(|state| state.key.take()).unwrap_or_default(),
    };
    site.store(vm, key)
}
