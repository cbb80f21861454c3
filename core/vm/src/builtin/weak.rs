//! The `WeakReference` and `WeakMap` classes.

use std::cell::RefCell;

use jitlab_bytecode::TypeSet;
use jitlab_runtime::array::Cursor;
use jitlab_runtime::{Array, Native, Object, Value, WeakMap};

use crate::builtin::{BuiltinClass, Library, Returned};
use crate::call::frame::FrameFlags;
use crate::class::handlers::{Handlers, Iteration, Place};
use crate::{Class, Result, Vm, builtin, builtins};

#[builtin("__construct")]
fn refuse_reference(vm: &mut Vm) -> Result<()> {
    Err(vm.error("Direct instantiation of WeakReference is not allowed, use WeakReference::create instead"))
}

#[builtin("static create")]
#[returns("WeakReference")]
fn create(vm: &mut Vm, object: &Object) -> Result<Object> {
    if let Some(reference) = object.weak_reference() {
        return Ok(reference);
    }
    let class = vm.builtin_class("WeakReference");
    let reference = vm.instantiate(class)?;
    reference.refer_weakly_to(object);
    Ok(reference)
}

#[builtin]
fn get(this: &Object) -> Option<Object> {
    this.weak_target()
}

#[builtin("__debugInfo")]
fn describe_reference(this: &Object) -> Array {
    let mut fields = Array::new();
    fields.insert_named("object", get(this));
    fields
}

/// A result that stays a reference if it is one.
struct Entry(Value);

impl Returned for Entry {
    const TYPES: TypeSet = TypeSet::MIXED;

    fn into_result(self) -> Result<Value> {
        Ok(self.0)
    }
}

fn entry(vm: &Vm, map: WeakMap, key: &Object) -> Option<Entry> {
    let wants_reference = vm.frames().next().is_some_and(|frame| frame.flags.contains(FrameFlags::WANTS_REF));
    if wants_reference { map.reference(key) } else { map.get(key).map(Value::into_dereferenced) }.map(Entry)
}

/// That of `$map[]` is undefined.
fn key_of<'a>(vm: &mut Vm, offset: &'a Value) -> Result<&'a Object> {
    if offset.is_undef() {
        return Err(vm.error("Cannot append to WeakMap"));
    }
    offset.as_object().ok_or_else(|| vm.type_error("WeakMap key must be an object"))
}

/// What `read` gives for the key, which must be in the map.
fn present<T>(vm: &mut Vm, offset: &Value, read: impl FnOnce(&Vm, &Object) -> Option<T>) -> Result<T> {
    let key = key_of(vm, offset)?;
    let missing = || format!("Object {}#{} not contained in WeakMap", Class::of(key).display_name(), key.id());
    read(vm, key).ok_or_else(|| vm.error(missing()))
}

#[builtin("offsetGet")]
fn offset_get(vm: &mut Vm, this: &Object, object: &Value) -> Result<Entry> {
    present(vm, object, |vm, key| entry(vm, WeakMap::of(this), key))
}

#[builtin("offsetSet")]
fn offset_set(vm: &mut Vm, this: &Object, object: &Value, value: &Value) -> Result<()> {
    key_of(vm, object).map(|key| WeakMap::of(this).insert(key, value.clone()))
}

#[builtin("offsetExists")]
fn offset_exists(vm: &mut Vm, this: &Object, object: &Value) -> Result<bool> {
    key_of(vm, object).map(|key| WeakMap::of(this).get(key).is_some_and(|value| !value.dereferenced().is_null()))
}

#[builtin("offsetUnset")]
fn offset_unset(vm: &mut Vm, this: &Object, object: &Value) -> Result<()> {
    key_of(vm, object).map(|key| WeakMap::of(this).remove(key))
}

#[builtin]
fn count(this: &Object) -> usize {
    WeakMap::of(this).count()
}

/// The clone has a copy of the entries, and must start watching their keys before any goes.
#[builtin("__clone")]
fn adopt_entries(this: &Object) {
    WeakMap::of(this);
}

#[builtin("__debugInfo")]
fn describe_map(this: &Object) -> Array {
    let (map, mut entries) = (WeakMap::of(this), Array::new());
    let cursor = map.cursor();
    while let Some(key) = map.key_at(&cursor) {
        let mut entry = Array::new();
        entry.insert_named("key", &key);
        entry.insert_named("value", map.get(&key));
        entries.push(entry);
        map.advance(&cursor);
    }
    entries
}

struct Walk {
    map: Value,
    cursor: RefCell<Cursor>,
}

impl Native for Walk {
    fn trace(&self, visit: &mut dyn FnMut(&Value)) {
        visit(&self.map);
    }
}

fn walk<R>(iterator: &Object, work: impl FnOnce(WeakMap, &mut Cursor) -> Option<R>) -> Option<R> {
    let walk = iterator.native::<Walk>()?;
    work(WeakMap::of(walk.map.as_object()?), &mut walk.cursor.borrow_mut())
}

#[builtin("getIterator")]
#[returns("Iterator")]
fn get_iterator(vm: &mut Vm, this: &Object) -> Result<Object> {
    let class = vm.builtin_class("WeakMapIterator");
    let iterator = vm.instantiate(class)?;
    iterator.set_native(Box::new(Walk { map: this.into(), cursor: WeakMap::of(this).cursor().into() }));
    Ok(iterator)
}

#[builtin]
fn rewind(this: &Object) {
    walk(this, |map, cursor| Some(std::mem::replace(cursor, map.cursor())));
}

#[builtin]
fn valid(this: &Object) -> bool {
    key(this).is_some()
}

#[builtin]
fn key(this: &Object) -> Option<Object> {
    walk(this, |map, cursor| map.key_at(cursor))
}

#[builtin]
fn current(vm: &mut Vm, this: &Object) -> Option<Entry> {
    walk(this, |map, cursor| entry(vm, map, &map.key_at(cursor)?))
}

#[builtin]
fn next(this: &Object) {
    walk(this, |map, cursor| {
        map.advance(cursor);
        None::<()>
    });
}

static ELEMENTS: Handlers = Handlers {
    get: Some(|vm, map, key| present(vm, key, |_, key| WeakMap::of(map).get(key)).map(Value::into_dereferenced)),
    place: Some(|vm, map, key, _| present(vm, key, |_, key| WeakMap::of(map).reference(key)).map(Place::Detached)),
    set: Some(|vm, map, key, value| offset_set(vm, map, key, &value)),
    isset: Some(offset_exists),
    unset: Some(offset_unset),
    count: Some(count),
    ..Handlers::NONE
};

static WALK: Iteration = Iteration {
    rewind: |_, walk| {
        rewind(walk.object());
        Ok(())
    },
    valid: |_, walk| Ok(valid(walk.object())),
    current: |_, it| Ok(walk(it.object(), |map, cursor| map.get(&map.key_at(cursor)?)).unwrap_or_default().copied()),
    key: |_, walk| Ok(key(walk.object()).into()),
    next: |_, walk| {
        next(walk.object());
        Ok(())
    },
    reference: Some(|_, it| Ok(walk(it.object(), |map, cursor| map.reference(&map.key_at(cursor)?)).into())),
};

pub(crate) static LIBRARY: Library = Library {
    classes: &[
        BuiltinClass {
            methods: builtins![refuse_reference, create, get, describe_reference],
            handlers: Some(&Handlers { is_cloneable: false, is_serializable: false, ..Handlers::NONE }),
            hidden_slots: 1,
            ..BuiltinClass::new("WeakReference", "final class WeakReference {}")
        },
        BuiltinClass {
            methods: builtins![
                offset_get,
                offset_set,
                offset_exists,
                offset_unset,
                count,
                get_iterator,
                adopt_entries,
                describe_map
            ],
            handlers: Some(&ELEMENTS),
            hidden_slots: 1,
            ..BuiltinClass::new(
                "WeakMap",
                "final class WeakMap implements ArrayAccess, IteratorAggregate, Countable {}",
            )
        },
        BuiltinClass {
            methods: builtins![rewind, valid, key, current, next],
            handlers: Some(&Handlers { iteration: Some(&WALK), ..Handlers::NONE }),
            hidden_slots: 1,
            ..BuiltinClass::new("WeakMapIterator", "final class WeakMapIterator implements Iterator {}")
        },
    ],
    ..Library::EMPTY
};
