//! What an `ArrayObject` or an `ArrayIterator` wraps: an array, or the properties of an object.

use std::cell::RefCell;

use jitlab_runtime::WeakObject;
use jitlab_vm::class::{Property, PropertyValue};
use jitlab_vm::{Array, Class, Key, Native, Object, Ref, Result, Str, Value, Visibility, Vm};

use super::{FLAGS, POSITION, STORAGE, WRAPS_ITSELF, WRAPS_WRAPPER};
use crate::array::callbacks::property_reference;
use crate::array::elements::as_key;
use crate::spl::state::HiddenSlots;

/// The last of a chain of wrappers, which holds the array or the object that they all share.
#[inline(always)]
pub(super) fn owner(mut wrapper: &Object) -> &Object {
    while let Some(inner) = inner_wrapper(wrapper) {
        wrapper = inner;
    }
    wrapper
}

#[inline(always)]
pub(super) fn inner_wrapper(wrapper: &Object) -> Option<&Object> {
    wrapper.slots()[STORAGE].as_object().filter(|_| wrapper.int_in(FLAGS) & WRAPS_WRAPPER != 0)
}

/// A view of the elements, which must not be held while PHP runs.
///
/// A position among properties is the number of a slot. The dynamic properties follow the last slot.
#[derive(Clone, Copy)]
pub(super) enum Table<'a> {
    Empty,
    Array(&'a Array),
    Properties(&'a Object),
}

impl<'a> Table<'a> {
    #[inline(always)]
    pub fn of(wrapper: &'a Object) -> Self {
        if let Some(array) = wrapper.slots()[STORAGE].as_array() {
            return Self::Array(array);
        }
        let owner = owner(wrapper);
        let storage = &owner.slots()[STORAGE];
        match (storage.as_array(), storage.as_object()) {
            (Some(array), _) => Self::Array(array),
            (_, Some(object)) => Self::Properties(object),
            _ if owner.int_in(FLAGS) & WRAPS_ITSELF != 0 => Self::Properties(owner),
            _ => Self::Empty,
        }
    }

    #[inline(always)]
    pub fn object(self) -> Option<Object> {
        if let Self::Properties(object) = self { Some(object.clone()) } else { None }
    }

    #[inline(always)]
    pub fn get(self, key: Key) -> Option<&'a Value> {
        match self {
            Self::Empty => None,
            Self::Array(array) => array.get(key),
            Self::Properties(object) => stored_property(object, &key.to_str()),
        }
    }

    /// The first element at or after `position`, with its own position.
    #[inline(always)]
    pub fn next_from(self, position: usize) -> Option<(usize, &'a Value)> {
        match self {
            Self::Empty => None,
            Self::Array(array) => array.next_from(position),
            Self::Properties(object) => next_public_property(object, position),
        }
    }

    /// `position` is that of an element.
    #[inline(always)]
    pub fn key_at(self, position: usize) -> Value {
        match self {
            Self::Empty => Value::NULL,
            Self::Array(array) => array.key_at(position).into(),
            Self::Properties(object) => match position.checked_sub(object.slots().len()) {
                Some(position) => object.dynamic_properties().map(|dynamic| dynamic.key_at(position)).into(),
                None => Class::of(object).slots[position].map(|property| property.name.to_str()).into(),
            },
        }
    }

    pub fn positions(self) -> impl Iterator<Item = usize> {
        std::iter::successors(self.next_from(0), move |(position, _)| self.next_from(position + 1)).map(|found| found.0)
    }

    #[inline]
    pub fn len(self) -> usize {
        if let Self::Array(array) = self { array.len() } else { self.positions().count() }
    }

    /// As `(array)` gives it, so properties that are not public are there too.
    pub fn to_array(self) -> Array {
        let object = match self {
            Self::Empty => return Array::new(),
            Self::Array(array) => return array.clone(),
            Self::Properties(object) => object,
        };
        let mut array = Array::new();
        for PropertyValue { name, declared, value } in Class::properties_of(object) {
            if !value.is_undef() {
                array.insert(&declared.map_or(name, |property| property.key_in_array.to_str()), value);
            }
        }
        array
    }
}

/// The declared property that has this key in `(array)`.
fn declared_property(object: &Object, key: &Str) -> Option<&'static Property> {
    let mut declared = Class::of(object).slots.iter().flatten().copied();
    declared.find(|property| property.key_in_array[..] == key[..] && !property.is_virtual())
}

fn stored_property<'a>(object: &'a Object, key: &Str) -> Option<&'a Value> {
    match declared_property(object, key) {
        Some(property) => Some(&object.slots()[property.slot]).filter(|value| !value.is_undef()),
        None => object.dynamic_properties()?.get(Key::Str(key)),
    }
}

fn next_public_property(object: &Object, start: usize) -> Option<(usize, &Value)> {
    let (declared, slots) = (&Class::of(object).slots, object.slots());
    let is_public = |slot: usize| declared[slot].is_some_and(|property| property.visibility == Visibility::Public);
    if let Some(slot) = (start..slots.len()).find(|&slot| is_public(slot) && !slots[slot].is_undef()) {
        return Some((slot, &slots[slot]));
    }
    let (position, value) = object.dynamic_properties()?.next_from(start.saturating_sub(slots.len()))?;
    Some((slots.len() + position, value))
}

/// No hook runs. Unlike in PHP, the property's type still holds, because compiled code relies on it.
pub(super) fn set_property(vm: &mut Vm, object: &Object, key: &Str, value: Value) -> Result<()> {
    match declared_property(object, key) {
        Some(property) => vm.set_raw_property(object, property, value)?,
        None => object.with_dynamic_properties(|dynamic| dynamic.insert(Key::Str(key), value)),
    }
    Ok(())
}

pub(super) fn unset_property(vm: &mut Vm, object: &Object, key: &Str) -> Result<()> {
    match declared_property(object, key) {
        Some(property) if object.slots()[property.slot].is_undef() => {}
        Some(property) => vm.within_class(property.class, |vm| vm.unset_property(object, &property.name))?,
        None => drop(object.with_dynamic_properties(|dynamic| dynamic.remove(Key::Str(key)))),
    }
    Ok(())
}

/// Gives nothing if there is no such property.
pub(super) fn reference_to_property(vm: &mut Vm, object: &Object, key: &Str) -> Result<Option<Ref>> {
    let property = PropertyValue { name: key.clone(), declared: declared_property(object, key), value: Value::UNDEF };
    property_reference(vm, object, &property)
}

/// The iterators that share an owner's array. Their positions must follow when the array closes up its holes.
#[derive(Default)]
struct Watchers(RefCell<Vec<WeakObject>>);

impl Native for Watchers {
    fn duplicate(&self) -> Option<Box<dyn Native>> {
        Some(Box::new(Self::default()))
    }
}

pub(super) fn watch_owner(iterator: &Object) {
    let mut watchers = owner(iterator).native_or_default::<Watchers>().0.borrow_mut();
    if watchers.len() == watchers.capacity() {
        watchers.retain(|watcher| watcher.upgrade().is_some());
    }
    watchers.push(iterator.downgrade());
}

/// Visits the owner, which may be an iterator itself, and then those that watch it.
#[inline]
fn for_each_iterator(owner: &Object, mut visit: impl FnMut(&Object)) {
    visit(owner);
    if let Some(Watchers(watchers)) = owner.native() {
        watchers.borrow_mut().retain(|watcher| watcher.upgrade().inspect(&mut visit).is_some());
    }
}

/// Changes the array that `owner` holds. `change` must not run PHP.
#[inline(always)]
pub(super) fn change_array<T>(owner: &Object, change: impl FnOnce(&mut Array) -> T) -> T {
    owner.with_array_in_slot(STORAGE, change)
}

/// As [`change_array`], for a change that may add one element.
#[inline(always)]
pub(super) fn grow_array<T>(owner: &Object, change: impl FnOnce(&mut Array) -> T) -> T {
    change_array(owner, |array| {
        if array.len() == array.end() { change(array) } else { keeping_positions(owner, array, change) }
    })
}

fn keeping_positions<T>(owner: &Object, array: &mut Array, change: impl FnOnce(&mut Array) -> T) -> T {
    let mut next_keys = Vec::new();
    for_each_iterator(owner, |iterator| {
        let position = iterator.int_in(POSITION) as usize;
        // Whatever happens, the first element is the first at or after zero.
        if position > 0 {
            let key = array.next_from(position).map(|(position, _)| array.key_at(position));
            next_keys.push((iterator.clone(), Value::from(key)));
        }
    });
    let old_length = array.len();
    let result = change(array);
    for (iterator, key) in next_keys {
        let position = as_key(&key).and_then(|key| array.position_of(key));
        iterator.put(POSITION, position.unwrap_or(array.end() - (array.len() - old_length)));
    }
    result
}

/// An iterator that was at the element moves to the next, so that it never crosses the same holes twice.
pub(super) fn remove_from_array(owner: &Object, key: Key) {
    change_array(owner, |array| {
        // Even a write that changes nothing parts the array from its copies, which shows in shared references.
        array.separate();
        let Some(removed) = array.position_of(key) else { return };
        array.remove(key);
        for_each_iterator(owner, |iterator| {
            let Some(position) = iterator.slots()[POSITION].as_int().map(|position| position as usize) else { return };
            let next =
                if position == removed { array.next_from(removed).map(|(next, _)| next) } else { Some(position) };
            iterator.put(POSITION, next.map_or(array.end(), |next| next.min(array.end())));
        });
    });
}
