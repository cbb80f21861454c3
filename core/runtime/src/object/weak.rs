//! Weak references and weak maps: what knows of an object without keeping it alive.

use std::cell::{Cell, RefCell};
use std::mem::ManuallyDrop;
use std::ptr::NonNull;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use crate::array::Cursor;
use crate::memory::heap::heap;
use crate::object::ObjectHeader;
use crate::{Array, Key, Object, ObjectFlags, Value};

/// Who must be told when an object goes.
#[derive(Default)]
struct Watchers {
    target: Rc<Cell<Option<NonNull<ObjectHeader>>>>,
    /// The ids of the maps in which it is a key.
    maps: Vec<u32>,
}

thread_local! {
    static WATCHERS: RefCell<FxHashMap<u32, Watchers>> = RefCell::default();
}

fn with_watchers<R>(object: &Object, work: impl FnOnce(&mut Watchers) -> R) -> R {
    object.set_flag(ObjectFlags::WEAKLY_HELD, true);
    WATCHERS.with_borrow_mut(|all| work(all.entry(object.id()).or_default()))
}

/// The live object with this id, without a count.
pub(crate) fn object_by_id(id: u32) -> ManuallyDrop<Object> {
    ManuallyDrop::new(Object(NonNull::new(heap().objects.get(id)).expect("an object has an address")))
}

/// The ids of the maps in which the object is a key.
pub(crate) fn maps_holding(key: &Object) -> Vec<u32> {
    WATCHERS.with_borrow(|all| all.get(&key.id()).map(|watchers| watchers.maps.clone()).unwrap_or_default())
}

/// Ends all that refers weakly to an object that is going, and if it is a map, all that it refers to.
pub(crate) fn forget(object: &Object) {
    if let Some(map) = WeakMap::existing(object) {
        map.ids().into_iter().for_each(|key| map.unwatch(key));
        object.set_flag(ObjectFlags::WEAK_MAP, false);
    }
    let Some(watchers) = WATCHERS.with_borrow_mut(|all| all.remove(&object.id())) else { return };
    watchers.target.set(None);
    // Releasing a value may free one of the other maps, so all are taken out first.
    let take = |&map: &u32| WeakMap(&object_by_id(map)).entries().remove(i64::from(object.id()));
    drop(watchers.maps.iter().map(take).collect::<Vec<_>>());
}

/// Every object is going at once.
pub(crate) fn forget_all() {
    WATCHERS.take().into_values().for_each(|watchers| watchers.target.set(None));
}

/// Refers to an object without keeping it alive.
#[derive(Clone)]
pub struct WeakObject(Rc<Cell<Option<NonNull<ObjectHeader>>>>);

impl Object {
    pub fn downgrade(&self) -> WeakObject {
        with_watchers(self, |watchers| {
            watchers.target.set(Some(self.0));
            WeakObject(watchers.target.clone())
        })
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
        WATCHERS.with_borrow_mut(|all| all.get_mut(&key).map(|key| key.maps.retain(|&map| map != self.0.id())));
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
        if self.get(key).is_none() {
            self.watch(key);
        }
        drop(std::mem::replace(self.entries().entry(i64::from(key.id())), value));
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
