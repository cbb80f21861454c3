//! Weak references and weak maps: what knows of an object without keeping it alive.

use std::cell::Cell;
use std::mem::ManuallyDrop;
use std::ptr::NonNull;
use std::rc::Rc;

use smallvec::SmallVec;

use crate::array::Cursor;
use crate::memory::heap::heap;
use crate::object::ObjectHeader;
use crate::{Array, Key, Object, ObjectFlags, Value};

/// Who must be told when an object goes.
#[derive(Default)]
pub(crate) struct Watchers {
    /// Shared with each [`WeakObject`].
    target: Option<Rc<Cell<Option<NonNull<ObjectHeader>>>>>,
    /// The id that its `WeakReference` had. Another object may have taken that over.
    reference: u32,
    /// The ids of the maps in which it is a key.
    maps: MapIds,
}

type MapIds = SmallVec<[u32; 2]>;

#[inline]
fn with_watchers<R>(object: &Object, work: impl FnOnce(&mut Watchers) -> R) -> R {
    object.set_flag(ObjectFlags::WEAKLY_HELD, true);
    let (mut all, id) = (heap().watchers.borrow_mut(), object.id() as usize);
    if id >= all.len() {
        all.resize_with(id + 1, Watchers::default);
    }
    work(&mut all[id])
}

/// The live object with this id, without a count.
pub(crate) fn object_by_id(id: u32) -> ManuallyDrop<Object> {
    ManuallyDrop::new(Object(NonNull::new(heap().objects.get(id)).expect("an object has an address")))
}

/// The ids of the maps in which the object is a key.
pub(crate) fn maps_holding(key: &Object) -> MapIds {
    heap().watchers.borrow().get(key.id() as usize).map(|watchers| watchers.maps.clone()).unwrap_or_default()
}

/// Ends all that refers weakly to an object that is going, and if it is a map, all that it refers to.
pub(crate) fn forget(object: &Object) {
    if let Some(map) = WeakMap::existing(object) {
        map.ids().into_iter().for_each(|key| map.unwatch(key));
        object.set_flag(ObjectFlags::WEAK_MAP, false);
    }
    if !object.has_flag(ObjectFlags::WEAKLY_HELD) {
        return;
    }
    object.weak_reference().inspect(|reference| drop(reference.replace_slot(0, Value::NULL)));
    let watchers = with_watchers(object, std::mem::take);
    watchers.target.inspect(|target| target.set(None));
    // Releasing a value may free one of the other maps, so all are taken out first.
    let take = |&map: &u32| WeakMap(&object_by_id(map)).entries().remove(i64::from(object.id()));
    drop(watchers.maps.iter().map(take).collect::<SmallVec<[_; 2]>>());
}

/// Every object is going at once.
pub(crate) fn forget_all() {
    heap().watchers.take().into_iter().filter_map(|watchers| watchers.target).for_each(|target| target.set(None));
}

/// Refers to an object without keeping it alive.
#[derive(Clone)]
pub struct WeakObject(Rc<Cell<Option<NonNull<ObjectHeader>>>>);

impl Object {
    pub fn downgrade(&self) -> WeakObject {
        with_watchers(self, |watchers| {
            WeakObject(watchers.target.get_or_insert_with(|| Rc::new(Some(self.0).into())).clone())
        })
    }

    /// Its `WeakReference`, of which it has one at a time.
    pub fn weak_reference(&self) -> Option<Object> {
        let id = heap().watchers.borrow().get(self.id() as usize)?.reference;
        let candidate = ManuallyDrop::new(Object(NonNull::new(heap().objects.find(id)?)?));
        let refers_here = candidate.has_flag(ObjectFlags::WEAK_REFERENCE) && candidate.target_id() == Some(self.id());
        // One that is being freed has no count left.
        (refers_here && candidate.ref_count() > 0).then(|| (*candidate).clone())
    }

    /// Makes a new `WeakReference` refer to `target`, which has none.
    pub fn refer_weakly_to(&self, target: &Object) {
        self.set_flag(ObjectFlags::WEAK_REFERENCE, true);
        self.replace_slot(0, i64::from(target.id()).into());
        with_watchers(target, |watchers| watchers.reference = self.id());
    }

    /// What a `WeakReference` refers to, if that is still alive.
    pub fn weak_target(&self) -> Option<Object> {
        Some((*object_by_id(self.target_id()?)).clone())
    }

    fn target_id(&self) -> Option<u32> {
        self.slots()[0].as_int().map(|id| id as u32)
    }
}

impl WeakObject {
    pub fn upgrade(&self) -> Option<Object> {
        // SAFETY: the target is cleared before the object is freed.
        self.0.get().map(|header| unsafe { Object::retained(header.as_ptr()) })
    }
}

/// An object seen as a map whose entries last as long as their keys. Its slot 0 holds the values, by their keys' ids.
#[derive(Clone, Copy)]
pub struct WeakMap<'a>(&'a Object);

impl<'a> WeakMap<'a> {
    /// The object's class reserves slot 0. A new clone of a map starts with the original's entries there.
    pub fn of(object: &'a Object) -> Self {
        let map = Self(object);
        if !object.has_flag(ObjectFlags::WEAK_MAP) {
            let mut entries = object.replace_slot(0, Value::UNDEF).into_array().unwrap_or_default();
            entries.separate();
            object.replace_slot(0, entries.into());
            object.set_flag(ObjectFlags::WEAK_MAP, true);
            map.ids().into_iter().for_each(|key| map.watch(&object_by_id(key)));
        }
        map
    }

    pub(crate) fn existing(object: &'a Object) -> Option<Self> {
        object.has_flag(ObjectFlags::WEAK_MAP).then_some(Self(object))
    }

    /// Callers do not keep this across anything that releases a value.
    pub(crate) fn entries(self) -> &'a mut Array {
        // SAFETY: the object is alive, and nothing else points into its hidden slot.
        unsafe { &mut *self.0.slot_ptr(0) }.as_array_mut().expect("a weak map has entries")
    }

    pub(crate) fn ids(self) -> Vec<u32> {
        self.entries().iter().map(|(key, _)| id_of(key)).collect()
    }

    fn watch(self, key: &Object) {
        with_watchers(key, |watchers| watchers.maps.push(self.0.id()));
    }

    fn unwatch(self, key: u32) {
        if let Some(watchers) = heap().watchers.borrow_mut().get_mut(key as usize) {
            watchers.maps.retain(|map| *map != self.0.id());
        }
    }

    pub fn count(self) -> usize {
        self.entries().len()
    }

    pub fn get(self, key: &Object) -> Option<Value> {
        self.entries().get(i64::from(key.id())).map(Value::element_copy)
    }

    /// Makes the entry a reference, and gives it.
    pub fn reference(self, key: &Object) -> Option<Value> {
        self.entries().get_mut(i64::from(key.id())).map(|value| value.make_reference().into())
    }

    pub fn insert(self, key: &Object, value: Value) {
        let count = self.count();
        let old = std::mem::replace(self.entries().entry(i64::from(key.id())), value);
        if self.count() > count {
            self.watch(key);
        }
        drop(old);
    }

    pub fn remove(self, key: &Object) {
        self.unwatch(key.id());
        drop(self.entries().remove(i64::from(key.id())));
    }

    pub fn cursor(self) -> Cursor {
        Cursor::new(self.entries())
    }

    /// The key at or after the cursor.
    pub fn key_at(self, cursor: &Cursor) -> Option<Object> {
        let (position, _) = self.entries().next_from(cursor.position(self.entries()))?;
        Some((*object_by_id(id_of(self.entries().key_at(position)))).clone())
    }

    /// Moves the cursor past that key.
    pub fn advance(self, cursor: &Cursor) {
        if let Some((position, _)) = self.entries().next_from(cursor.position(self.entries())) {
            cursor.set(self.entries(), position + 1);
        }
    }
}

fn id_of(key: Key) -> u32 {
    match key {
        Key::Int(id) => id as u32,
        Key::Str(_) => unreachable!("a weak map's entries are keyed by id"),
    }
}
