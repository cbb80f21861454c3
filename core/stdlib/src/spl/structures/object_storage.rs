//! `SplObjectStorage`: an ordered set of objects, each of which may have a value attached.

use std::cmp::Ordering;

use jitlab_vm::builtin::{BuiltinClass, methods};
use jitlab_vm::class::handlers::{Handlers, Iteration};
use jitlab_vm::{Array, Class, Key, Object, Result, Str, Value, Vm, type_name};

use crate::array::elements::as_key;
use crate::record;
use crate::serialize::{Stop, read_pieces, write_pieces};
use crate::spl::arguments::wrong_type;
use crate::spl::state::{
    HiddenSlots, as_method, ill_typed_data, overrides, properties, receiver, restore_properties, seek_out_of_range,
    serialized_fields, with_private_fields,
};

/// The objects, by their ids or by what `getHash` says. The array's internal pointer is the position of iteration.
const OBJECTS: usize = 0;
/// The attached values that are not null, under the same keys.
const INFOS: usize = 1;
/// What `key` gives.
const INDEX: usize = 2;
pub(in crate::spl) const SLOT_COUNT: usize = 3;

pub(super) const CLASS: BuiltinClass = BuiltinClass {
    methods: Storage::METHODS,
    hidden_slots: SLOT_COUNT,
    handlers: Some(&HANDLERS),
    ..BuiltinClass::new(
        "SplObjectStorage",
        "class SplObjectStorage implements Countable, SeekableIterator, Serializable, ArrayAccess {}",
    )
};

static HANDLERS: Handlers = Handlers {
    get: Some(|vm, this, offset| match offset.as_object() {
        Some(_) => Storage::of(this).offset_get(vm, offset),
        None => vm.call_method(this, "offsetget", [defined(offset)]),
    }),
    set: Some(|vm, this, offset, info| match offset.as_object() {
        Some(object) => Storage::of(this).insert(vm, object, info),
        None => vm.call_method(this, "offsetset", [defined(offset), info]).map(drop),
    }),
    isset: Some(|vm, this, offset| match offset.as_object() {
        Some(object) => Storage::of(this).has(vm, object),
        None => vm.call_method(this, "offsetexists", [defined(offset)]).map(|answer| answer.is_truthy()),
    }),
    unset: Some(|vm, this, offset| match offset.as_object() {
        Some(object) => Storage::of(this).remove(vm, object),
        None => vm.call_method(this, "offsetunset", [defined(offset)]).map(drop),
    }),
    count: Some(|this| Storage::of(this).len()),
    iteration: Some(&Iteration {
        rewind: |_, walk| {
            Storage::of(walk.object()).rewind();
            Ok(())
        },
        valid: |_, walk| Ok(Storage::of(walk.object()).valid()),
        current: |vm, walk| as_method(vm, walk.object(), Storage::current).map(Value::from),
        key: |_, walk| Ok(walk.object().int_in(INDEX).into()),
        next: |_, walk| {
            Storage::of(walk.object()).next();
            Ok(())
        },
        reference: None,
    }),
    // As in PHP, an object of a subclass is equal only to itself.
    compare: Some(|_, a, b| Ok((!Class::of(a).is_builtin || !Class::of(b).is_builtin).then_some(Ordering::Greater))),
    contents: Some(|this| Storage::of(this).infos_by_key()),
    finish_clone: Some(|_, _, copy| {
        Storage::of(copy).rewind();
        Ok(())
    }),
    ..Handlers::NONE
};

fn defined(offset: &Value) -> Value {
    if offset.is_undef() { Value::NULL } else { offset.clone() }
}

fn object_argument<'a>(vm: &mut Vm, argument: &'a Value) -> Result<&'a Object> {
    argument.as_object().ok_or_else(|| wrong_type(vm, 1, "object", argument))
}

receiver! {
    /// `MultipleIterator` keeps its iterators in the same slots.
    Storage
}

impl Storage {
    #[inline]
    pub fn of(object: &Object) -> Self {
        Self(object.clone())
    }

    #[inline]
    fn objects(&self) -> Option<&Array> {
        self.0.slots()[OBJECTS].as_array()
    }

    pub fn len(&self) -> usize {
        self.objects().map_or(0, Array::len)
    }

    /// Gives `work` the key under which this object is stored.
    #[inline]
    fn with_key<T>(&self, vm: &mut Vm, object: &Object, work: impl FnOnce(Key) -> T) -> Result<T> {
        if !overrides(vm, &self.0, "gethash") || !Class::of(&self.0).is_named(b"SplObjectStorage") {
            return Ok(work(Key::Int(object.id().into())));
        }
        let hash = vm.call_method(&self.0, "gethash", [object.into()])?;
        match as_key(&hash).filter(|_| hash.as_str().is_some()) {
            Some(key) => Ok(work(key)),
            None => {
                let (class, given) = (Class::of(&self.0).display_name(), type_name(&hash));
                Err(vm.type_error(format!("{class}::getHash(): Return value must be of type string, {given} returned")))
            }
        }
    }

    #[inline]
    fn has_key(&self, key: Key) -> bool {
        self.objects().is_some_and(|objects| objects.get(key).is_some())
    }

    #[inline]
    fn info_of(&self, key: Key) -> Option<Value> {
        self.0.slots()[INFOS].as_array()?.get(key).cloned()
    }

    #[inline]
    fn set_info_of(&self, key: Key, info: Value) {
        if !info.is_null() {
            self.0.with_array_in_slot(INFOS, |infos| infos.insert(key, info));
        } else if self.0.slots()[INFOS].as_array().is_some() {
            self.0.with_array_in_slot(INFOS, |infos| infos.remove(key));
        }
    }

    pub fn has(&self, vm: &mut Vm, object: &Object) -> Result<bool> {
        self.with_key(vm, object, |key| self.has_key(key))
    }

    /// Where an object with the same hash is there already, that one stays.
    pub fn insert(&self, vm: &mut Vm, object: &Object, info: Value) -> Result<()> {
        self.with_key(vm, object, |key| {
            self.0.with_array_in_slot(OBJECTS, |objects| {
                let entry = objects.entry(key);
                if entry.is_null() {
                    *entry = object.into();
                }
            });
            self.set_info_of(key, info);
        })
    }

    pub fn remove(&self, vm: &mut Vm, object: &Object) -> Result<()> {
        self.with_key(vm, object, |key| {
            self.0.with_array_in_slot(OBJECTS, |objects| objects.remove(key));
            self.set_info_of(key, Value::NULL);
        })
    }

    /// Each object with its value, as they are now.
    pub fn entries(&self) -> Vec<(Object, Value)> {
        let stored = self.objects().into_iter().flat_map(Array::iter);
        stored.filter_map(|(key, object)| Some((object.as_object()?.clone(), self.info_of(key).into()))).collect()
    }

    fn infos_by_key(&self) -> Array {
        let mut infos = Array::new();
        for (key, _) in self.objects().into_iter().flat_map(Array::iter) {
            infos.insert(key, self.info_of(key));
        }
        infos
    }

    /// The position, key and object that iteration is at.
    #[inline]
    fn current_entry(&self) -> Option<(usize, Key<'_>, &Value)> {
        let objects = self.objects()?;
        let (position, object) = objects.next_from(objects.pointer())?;
        Some((position, objects.key_at(position), object))
    }

    /// Moves to the first entry at or after `position`.
    #[inline]
    fn move_to(&self, position: usize) {
        self.0.with_array_in_slot(OBJECTS, |objects| {
            objects.set_pointer(objects.next_from(position).map_or(objects.end(), |(found, _)| found));
        });
    }

    /// Goes back to the start. The first entry is looked for only when it is needed.
    fn forget_position(&self) {
        self.0.with_array_in_slot(OBJECTS, |objects| objects.set_pointer(0));
        self.0.put(INDEX, 0_i64);
    }

    pub fn dump(&self, vm: &Vm) -> Array {
        let entries = self.entries().into_iter().map(|(object, info)| record([("obj", object.into()), ("inf", info)]));
        let fields = [("storage", entries.collect::<Array>().into())];
        with_private_fields(properties(vm, &self.0), "SplObjectStorage", fields)
    }
}

#[methods(METHODS)]
impl Storage {
    #[deprecation("8.5", "use method SplObjectStorage::offsetSet() instead")]
    fn attach(&self, vm: &mut Vm, object: &Object, #[default(Value::NULL)] info: &Value) -> Result<()> {
        self.insert(vm, object, info.clone())
    }

    #[deprecation("8.5", "use method SplObjectStorage::offsetUnset() instead")]
    fn detach(&self, vm: &mut Vm, object: &Object) -> Result<()> {
        self.remove(vm, object).map(|()| self.forget_position())
    }

    #[deprecation("8.5", "use method SplObjectStorage::offsetExists() instead")]
    fn contains(&self, vm: &mut Vm, object: &Object) -> Result<bool> {
        self.has(vm, object)
    }

    fn add_all(&self, vm: &mut Vm, #[php("SplObjectStorage")] storage: &Object) -> Result<usize> {
        for (object, info) in Self::of(storage).entries() {
            self.insert(vm, &object, info)?;
        }
        self.0.put(INDEX, 0_i64);
        Ok(self.len())
    }

    fn remove_all(&self, vm: &mut Vm, #[php("SplObjectStorage")] storage: &Object) -> Result<usize> {
        for (object, _) in Self::of(storage).entries() {
            self.remove(vm, &object)?;
        }
        self.forget_position();
        Ok(self.len())
    }

    fn remove_all_except(&self, vm: &mut Vm, #[php("SplObjectStorage")] storage: &Object) -> Result<usize> {
        for (object, _) in self.entries() {
            if !Self::of(storage).has(vm, &object)? {
                self.remove(vm, &object)?;
            }
        }
        self.forget_position();
        Ok(self.len())
    }

    fn get_info(&self) -> Value {
        self.current_entry().and_then(|(_, key, _)| self.info_of(key)).into()
    }

    fn set_info(&self, info: &Value) {
        if let Some((_, key, _)) = self.current_entry() {
            self.set_info_of(key, info.clone());
        }
    }

    /// As in PHP, `COUNT_RECURSIVE` does not look into the attached values.
    fn count(&self, #[default(0_i64)] _mode: i64) -> usize {
        self.len()
    }

    fn rewind(&self) {
        self.move_to(0);
        self.0.put(INDEX, 0_i64);
    }

    fn valid(&self) -> bool {
        self.current_entry().is_some()
    }

    fn key(&self) -> i64 {
        self.0.int_in(INDEX)
    }

    fn current(&self, vm: &mut Vm) -> Result<Object> {
        let object = self.current_entry().and_then(|(_, _, object)| object.as_object().cloned());
        object.ok_or_else(|| vm.throw_new("RuntimeException", "Called current() on invalid iterator"))
    }

    fn next(&self) {
        if let Some((position, ..)) = self.current_entry() {
            self.move_to(position + 1);
        }
        self.0.put(INDEX, self.key() + 1);
    }

    #[firm]
    fn seek(&self, vm: &mut Vm, offset: i64) -> Result<()> {
        if !(0..self.len() as i64).contains(&offset) {
            return Err(seek_out_of_range(vm, offset));
        }
        let is_nearer_to_start = offset < self.key() - offset;
        if is_nearer_to_start || !self.valid() {
            self.rewind();
        }
        while self.key() < offset {
            self.next();
        }
        while self.key() > offset {
            let previous = self.objects().and_then(|objects| objects.previous_from(objects.pointer()));
            self.move_to(previous.map_or(0, |(position, _)| position));
            self.0.put(INDEX, self.key() - 1);
        }
        Ok(())
    }

    fn unserialize(&self, vm: &mut Vm, data: &Str) -> Result<()> {
        if data.is_empty() {
            return Ok(());
        }
        read_pieces(vm, data, |pieces| {
            pieces.expect(b"x:")?;
            let count = usize::try_from(pieces.int()?).map_err(|_| Stop::Malformed)?;
            for _ in 0..count {
                let object = pieces.value_starting_with(b"OCr")?.into_object().map_err(|_| Stop::Malformed)?;
                // The oldest form has no attached values.
                let info = if pieces.expect(b",").is_ok() { pieces.value()? } else { Value::NULL };
                self.insert(pieces.vm(), &object, info)?;
                pieces.expect(b";")?;
            }
            pieces.expect(b"m:")?;
            let properties = pieces.array()?;
            Ok(restore_properties(pieces.vm(), &self.0, &properties)?)
        })
    }

    fn serialize(&self, vm: &mut Vm) -> Result<Str> {
        let (mut pieces, mut separator) = (vec![("x:", self.len().into())], "");
        for (object, info) in self.entries() {
            pieces.extend([(separator, object.into()), (",", info)]);
            separator = ";";
        }
        pieces.push((if separator.is_empty() { "m:" } else { ";m:" }, properties(vm, &self.0).into()));
        write_pieces(vm, pieces)
    }

    fn offset_exists(&self, vm: &mut Vm, #[shown("")] object: &Value) -> Result<bool> {
        let object = object_argument(vm, object)?;
        self.has(vm, object)
    }

    fn offset_get(&self, vm: &mut Vm, #[shown("")] object: &Value) -> Result<Value> {
        let object = object_argument(vm, object)?;
        let info =
            self.with_key(vm, object, |key| self.info_of(key).or_else(|| self.has_key(key).then_some(Value::NULL)))?;
        info.ok_or_else(|| vm.throw_new("UnexpectedValueException", "Object not found"))
    }

    fn offset_set(&self, vm: &mut Vm, #[shown("")] object: &Value, #[default(Value::NULL)] info: &Value) -> Result<()> {
        let object = object_argument(vm, object)?;
        self.insert(vm, object, info.clone())
    }

    fn offset_unset(&self, vm: &mut Vm, #[shown("")] object: &Value) -> Result<()> {
        let object = object_argument(vm, object)?;
        self.detach(vm, object)
    }

    fn get_hash(&self, object: &Object) -> Str {
        crate::language::classes::spl_object_hash(object)
    }

    #[php("__serialize")]
    fn save(&self, vm: &mut Vm) -> Array {
        let entries = self.entries().into_iter().flat_map(|(object, info)| [object.into(), info]);
        Array::from_iter([entries.collect(), properties(vm, &self.0)])
    }

    #[php("__unserialize")]
    fn restore(&self, vm: &mut Vm, data: &Array) -> Result<()> {
        let [entries, properties] = serialized_fields(data);
        let (entries, properties) = entries.as_array().zip(properties.as_array()).ok_or_else(|| ill_typed_data(vm))?;
        if entries.len() % 2 != 0 {
            return Err(vm.throw_new("UnexpectedValueException", "Odd number of elements"));
        }
        let mut values = entries.values().map(Value::copied);
        while let Some((object, info)) = values.next().zip(values.next()) {
            let object =
                object.into_object().map_err(|_| vm.throw_new("UnexpectedValueException", "Non-object key"))?;
            self.insert(vm, &object, info)?;
        }
        restore_properties(vm, &self.0, properties)
    }

    #[php("__debugInfo")]
    fn debug_info(&self, vm: &mut Vm) -> Array {
        self.dump(vm)
    }
}
