//! `ArrayObject` and `ArrayIterator`: objects that wrap an array, or share the array of another of their kind.

use jitlab_vm::builtin::{Builtin, BuiltinClass};
use jitlab_vm::{Array, Class, Key, Object, Ref, Result, Str, Value, Vm, builtin, builtins, type_name};

use crate::collections::elements::{as_key, no_next_index};

const POSITION: usize = 0;
/// The key at that position, by which an iterator finds its element again after the table has been compacted.
const KEY: usize = 1;
const FLAGS: usize = 2;
const ITERATOR_CLASS: usize = 3;
/// The first property, `$storage`.
const STORAGE: usize = 4;

const ARRAY_AS_PROPS: i64 = 2;

pub(super) const fn class(name: &'static str, source: &'static str, methods: &'static [Builtin]) -> BuiltinClass {
    BuiltinClass { name, source, methods, hidden_slots: STORAGE }
}

macro_rules! methods {
    ($($own:ident),*) => {
        builtins![
            offset_exists, offset_get, offset_set, offset_unset, append, count, get_array_copy, get_flags, set_flags,
            asort, ksort, uasort, uksort, natsort, natcasesort, $($own),*
        ]
    };
}

pub(super) const OBJECT_METHODS: &[Builtin] = methods![exchange_array, get_iterator_class, set_iterator_class];
pub(super) const ITERATOR_METHODS: &[Builtin] = methods![construct_iterator, rewind, valid, current, key, next, seek];

fn wrapped(object: &Object) -> Option<&Object> {
    object.slots()[STORAGE].as_object()
}

/// The object that holds the array.
fn owner(this: &Object) -> &Object {
    wrapped(this).map_or(this, owner)
}

fn storage(this: &Object) -> Array {
    owner(this).slots()[STORAGE].copied().into_array().unwrap_or_default()
}

/// `change` must not run PHP.
fn change_storage<R>(this: &Object, change: impl FnOnce(&mut Array) -> R) -> R {
    let mut array = owner(this).replace_slot(STORAGE, Value::NULL).into_dereferenced().into_array().unwrap_or_default();
    let result = change(&mut array);
    owner(this).replace_slot(STORAGE, array.into());
    result
}

fn wrap(vm: &mut Vm, this: &Object, array: &Value) -> Result<()> {
    if let Some(object) = array.as_object() {
        let class = Class::of(object);
        if !class.is_named(b"ArrayObject") && !class.is_named(b"ArrayIterator") {
            let complaint = format!("must be an array, ArrayObject or ArrayIterator, {} given", type_name(array));
            return Err(vm.argument_error("TypeError", 1, complaint));
        }
        if std::iter::successors(Some(object), |link| wrapped(link)).any(|link| link.id() == this.id()) {
            return Err(vm.argument_error("ValueError", 1, "must not wrap this object"));
        }
    }
    this.replace_slot(STORAGE, array.clone());
    Ok(())
}

#[builtin("__construct")]
fn construct_iterator(
    vm: &mut Vm,
    this: &Object,
    #[php("array|object")]
    #[default(Array::new())]
    array: &Value,
    #[default(0_i64)] flags: i64,
) -> Result<()> {
    wrap(vm, this, array)?;
    set_flags(vm, this, flags)
}

#[builtin("exchangeArray")]
fn exchange_array(vm: &mut Vm, this: &Object, #[php("array|object")] array: &Value) -> Result<Array> {
    let old = storage(this);
    wrap(vm, this, array).map(|()| old)
}

#[builtin("getIteratorClass")]
fn get_iterator_class(this: &Object) -> Str {
    this.slots()[ITERATOR_CLASS].as_str().map_or_else(|| "ArrayIterator".into(), Str::clone)
}

#[builtin("setIteratorClass")]
fn set_iterator_class(vm: &mut Vm, this: &Object, class: &Str) -> Result<()> {
    let Some(found) = vm.find_class(class, true)?.filter(|found| found.is_named(b"ArrayIterator")) else {
        let complaint = format!("must be a class name derived from ArrayIterator, {class} given");
        return Err(vm.argument_error("TypeError", 1, complaint));
    };
    this.replace_slot(ITERATOR_CLASS, (&found.name).into());
    Ok(())
}

#[builtin("getFlags")]
fn get_flags(this: &Object) -> i64 {
    this.slots()[FLAGS].as_int().unwrap_or(0)
}

#[builtin("setFlags")]
fn set_flags(vm: &mut Vm, this: &Object, flags: i64) -> Result<()> {
    if flags & ARRAY_AS_PROPS != 0 {
        return Err(vm.throw_new("ValueError", "The flag ARRAY_AS_PROPS is not supported"));
    }
    this.replace_slot(FLAGS, flags.into());
    Ok(())
}

fn with_key<R>(vm: &mut Vm, this: &Object, offset: &Value, use_key: impl FnOnce(Key) -> R) -> Result<R> {
    if let Some(key) = as_key(offset) {
        return Ok(use_key(key));
    }
    let key = vm.to_key(offset, &format!("on {}", Class::of(this).display_name()))?;
    with_key(vm, this, &key, use_key)
}

#[builtin("offsetExists")]
fn offset_exists(vm: &mut Vm, this: &Object, key: &Value) -> Result<bool> {
    with_key(vm, this, key, |key| storage(this).get(key).is_some())
}

#[builtin("offsetGet")]
fn offset_get(vm: &mut Vm, this: &Object, key: &Value) -> Result<Value> {
    let found = with_key(vm, this, key, |key| {
        storage(this).get(key).map(Value::copied).ok_or_else(|| match key {
            Key::Int(index) => format!("Undefined array key {index}"),
            Key::Str(name) => format!("Undefined array key \"{name}\""),
        })
    })?;
    found.or_else(|warning| vm.warn(warning).map(|()| Value::NULL))
}

#[builtin("offsetSet")]
fn offset_set(vm: &mut Vm, this: &Object, key: &Value, value: &Value) -> Result<()> {
    if key.is_null() {
        return append(vm, this, value);
    }
    with_key(vm, this, key, |key| change_storage(this, |array| array.insert(key, value.clone())))
}

#[builtin("offsetUnset")]
fn offset_unset(vm: &mut Vm, this: &Object, key: &Value) -> Result<()> {
    with_key(vm, this, key, |key| drop(change_storage(this, |array| array.remove(key))))
}

#[builtin]
fn append(vm: &mut Vm, this: &Object, value: &Value) -> Result<()> {
    change_storage(this, |array| array.push(value.clone())).then_some(()).ok_or_else(|| no_next_index(vm))
}

#[builtin]
fn count(this: &Object) -> usize {
    storage(this).len()
}

#[builtin("getArrayCopy")]
fn get_array_copy(this: &Object) -> Array {
    storage(this)
}

macro_rules! sorts {
    ($($name:ident($($(#[$default:meta])? $argument:ident: $type:ty)?);)*) => {$(
        #[builtin]
        fn $name(vm: &mut Vm, this: &Object, $($(#[$default])? $argument: $type)?) -> Result<bool> {
            let array = Ref::new(storage(this).into());
            crate::collections::sort::$name(vm, &array, $($argument)?)?;
            owner(this).replace_slot(STORAGE, array.get());
            Ok(true)
        }
    )*};
}

sorts! {
    asort(#[default(0_i64)] flags: i64);
    ksort(#[default(0_i64)] flags: i64);
    uasort(callback: jitlab_vm::Callable);
    uksort(callback: jitlab_vm::Callable);
    natsort();
    natcasesort();
}

/// The iterator's element, with its position.
fn element<'a>(this: &Object, array: &'a Array) -> Option<(usize, &'a Value)> {
    let position = this.slots()[POSITION].as_int().unwrap_or(0) as usize;
    let found = array.next_from(position);
    match as_key(&this.slots()[KEY]) {
        Some(key) if found.is_none_or(|(position, _)| array.key_at(position) != key) && array.get(key).is_some() => {
            elements_from(array, 0).find(|&(position, _)| array.key_at(position) == key)
        }
        _ => found,
    }
}

fn elements_from(array: &Array, position: usize) -> impl Iterator<Item = (usize, &Value)> {
    std::iter::successors(array.next_from(position), |(position, _)| array.next_from(position + 1))
}

fn move_to(this: &Object, array: &Array, position: usize) {
    this.replace_slot(POSITION, position.into());
    this.replace_slot(KEY, array.next_from(position).map(|(position, _)| array.key_at(position)).into());
}

#[builtin]
fn rewind(this: &Object) {
    move_to(this, &storage(this), 0);
}

#[builtin]
fn valid(this: &Object) -> bool {
    element(this, &storage(this)).is_some()
}

#[builtin]
fn current(this: &Object) -> Option<Value> {
    element(this, &storage(this)).map(|(_, value)| value.copied())
}

#[builtin]
fn key(this: &Object) -> Option<Value> {
    let array = storage(this);
    element(this, &array).map(|(position, _)| array.key_at(position).into())
}

#[builtin]
fn next(this: &Object) {
    let array = storage(this);
    if let Some((position, _)) = element(this, &array) {
        move_to(this, &array, position + 1);
    }
}

#[builtin]
fn seek(vm: &mut Vm, this: &Object, offset: i64) -> Result<()> {
    let array = storage(this);
    let Some((position, _)) = elements_from(&array, 0).nth(offset as usize) else {
        return Err(vm.throw_new("OutOfBoundsException", format!("Seek position {offset} is out of range")));
    };
    move_to(this, &array, position);
    Ok(())
}

#[cfg(test)]
mod tests {
    use crate::testing::php;

    #[test]
    fn an_iterator_sees_changes_to_its_object() {
        let code = "$o = new ArrayObject(['a' => 1, 'b' => 2]);
            foreach ($o as $key => $value) { echo $key; if ($key == 'a') $o['c'] = 3; }";
        assert_eq!(php(code), "abc");
    }
}
