//! `ArrayObject` and `ArrayIterator`: objects that wrap an array, or share the array of another of their kind.

use jitlab_vm::builtin::{Builtin, BuiltinClass, Returned};
use jitlab_vm::call::frame::FrameFlags;
use jitlab_vm::class::PropertyValue;
use jitlab_vm::{Array, Class, ClassKind, Key, Object, Ref, Result, Str, TypeSet, Value, Vm, builtin, builtins};

use super::added_properties::{added_properties, restore_properties};
use crate::array::callbacks::property_reference;
use crate::array::elements::{as_key, no_next_index};
use crate::running::running_name;

/// Objects that wrap each other for longer than this are taken to do so in a circle.
const LONGEST_CHAIN: usize = 10_000;

const STD_PROP_LIST: i64 = 1;
const ARRAY_AS_PROPS: i64 = 2;

const POSITION: usize = 0;
/// The key at that position, by which an iterator finds its element again after the table has been compacted.
const KEY: usize = 1;
const FLAGS: usize = 2;
const ITERATOR_CLASS: usize = 3;
/// The first property, `$storage`.
const STORAGE: usize = 4;

pub(super) const fn class(class: BuiltinClass, methods: &'static [Builtin]) -> BuiltinClass {
    BuiltinClass { methods, hidden_slots: STORAGE, ..class }
}

macro_rules! methods {
    ($($own:ident),*) => {
        builtins![
            offset_exists, offset_get, offset_set, offset_unset, append, count, get_array_copy, get_flags, set_flags,
            asort, ksort, uasort, uksort, natsort, natcasesort, serialize, unserialize, debug_info, $($own),*
        ]
    };
}

pub(super) const OBJECT_METHODS: &[Builtin] =
    methods![construct_object, exchange_array, get_iterator, get_iterator_class, set_iterator_class];
pub(super) const ITERATOR_METHODS: &[Builtin] = methods![construct_iterator, rewind, valid, current, key, next, seek];

fn wrapped(object: &Object) -> Option<&Object> {
    object.slots()[STORAGE].as_object()
}

fn is_wrapper(object: &Object) -> bool {
    let class = Class::of(object);
    class.is_array_access && (class.is_named(b"ArrayObject") || class.is_named(b"ArrayIterator"))
}

/// The wrapper and those inside it. Crafted serialized data could make them a loop, hence the limit.
fn chain(this: &Object) -> impl Iterator<Item = &Object> {
    std::iter::successors(Some(this), |link| wrapped(link).filter(|inner| is_wrapper(inner))).take(LONGEST_CHAIN)
}

/// The wrapper at the end of a chain of them, which holds an array or an ordinary object.
#[inline]
fn owner(this: &Object) -> &Object {
    if wrapped(this).is_none() { this } else { chain(this).last().unwrap_or(this) }
}

#[inline]
fn storage(this: &Object) -> Array {
    match wrapped(owner(this)) {
        Some(object) => Class::visible_properties(object, None),
        None => owner(this).slots()[STORAGE].copied().into_array().unwrap_or_default(),
    }
}

/// For a wrapper of an array. `change` must not run PHP.
fn change_storage<R>(this: &Object, change: impl FnOnce(&mut Array) -> R) -> R {
    let mut array = owner(this).replace_slot(STORAGE, Value::NULL).into_dereferenced().into_array().unwrap_or_default();
    let result = change(&mut array);
    owner(this).replace_slot(STORAGE, array.into());
    result
}

fn wrap(vm: &mut Vm, this: &Object, array: &Value) -> Result<()> {
    if let Some(object) = array.as_object() {
        if is_wrapper(object) && chain(object).any(|link| link.id() == this.id()) {
            return Err(vm.argument_error("ValueError", 1, "must not wrap this object"));
        }
        let method = running_name(vm);
        let wrapper = method.split(':').next().unwrap_or_default();
        vm.deprecated(format!(
            "{method}(): Using an object as a backing array for {wrapper} is deprecated, as it allows violating class \
             constraints and invariants"
        ))?;
        if Class::of(object).kind == ClassKind::Enum {
            return Err(vm.throw_new("InvalidArgumentException", format!("Enums are not compatible with {wrapper}")));
        }
    }
    this.replace_slot(STORAGE, array.clone());
    Ok(())
}

#[builtin("__construct")]
fn construct_object(
    vm: &mut Vm,
    this: &Object,
    #[php("array|object")]
    #[default(Array::new())]
    array: &Value,
    #[default(0_i64)] flags: i64,
    #[default("ArrayIterator")]
    #[named("iteratorClass")]
    iterator_class: &Str,
) -> Result<()> {
    set_iterator_class(vm, this, iterator_class)?;
    construct_iterator(vm, this, array, flags)
}

#[builtin("getIterator")]
#[returns("Iterator")]
fn get_iterator(vm: &mut Vm, this: &Object) -> Result<Object> {
    let class = vm.class(&get_iterator_class(this))?;
    let iterator = vm.instantiate(class)?;
    iterator.replace_slot(STORAGE, this.into());
    iterator.replace_slot(FLAGS, get_flags(this).into());
    Ok(iterator)
}

#[builtin("__serialize")]
fn serialize(vm: &mut Vm, this: &Object) -> Array {
    let mut state =
        Array::from_iter([get_flags(this).into(), this.slots()[STORAGE].copied(), added_properties(vm, this).into()]);
    state.push(this.slots()[ITERATOR_CLASS].as_str().filter(|name| name[..] != *b"ArrayIterator"));
    state
}

#[builtin("__unserialize")]
fn unserialize(vm: &mut Vm, this: &Object, data: &Array) -> Result<()> {
    let [flags, contents, properties, class] =
        [0_i64, 1, 2, 3].map(|index| data.get(index).map_or(Value::NULL, Value::copied));
    let (Some(flags), Some(properties)) = (flags.as_int(), properties.as_array()) else {
        return Err(vm.throw_new("UnexpectedValueException", "Incomplete or ill-typed serialization data"));
    };
    // An object's contents are taken as they are now, so that no chain of wrappers can loop.
    let contents =
        contents.as_object().filter(|object| is_wrapper(object)).map_or_else(|| vm.to_array(&contents), storage);
    this.replace_slot(STORAGE, contents.into());
    set_flags(this, flags);
    class.as_str().map(|class| set_iterator_class(vm, this, class)).transpose()?;
    restore_properties(vm, this, properties)
}

pub(super) fn contents(object: &Object) -> Option<Array> {
    is_wrapper(object).then(|| storage(object))
}

/// What `json_encode` and `(array)` see of a wrapper, unless it asks to show its properties.
pub(super) fn as_array(object: &Object) -> Option<Array> {
    contents(object).filter(|_| get_flags(object) & STD_PROP_LIST == 0)
}

/// Whether this is a wrapper whose elements pass for properties, and has that one.
pub(crate) fn has_element_as_property(object: &Object, name: &Str) -> bool {
    is_wrapper(object) && get_flags(object) & ARRAY_AS_PROPS != 0 && storage(object).get(name).is_some()
}

/// The storage comes after the properties of a subclass.
#[builtin("__debugInfo")]
fn debug_info(vm: &mut Vm, this: &Object) -> Array {
    let mut shown = added_properties(vm, this);
    shown.insert(&Str::concat(&[b"\0", &Class::of(this).root().name, b"\0storage"]), this.slots()[STORAGE].copied());
    shown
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
    set_flags(this, flags);
    wrap(vm, this, array)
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
fn set_iterator_class(vm: &mut Vm, this: &Object, #[named("iteratorClass")] class: &Str) -> Result<()> {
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
fn set_flags(this: &Object, flags: i64) {
    this.replace_slot(FLAGS, flags.into());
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

/// A value, or a reference for a nested write.
struct Element(Value);

impl Returned for Element {
    const TYPES: TypeSet = TypeSet::MIXED;

    fn into_result(self) -> Result<Value> {
        Ok(self.0)
    }
}

/// Whether the caller will write through the result.
fn wants_reference(vm: &Vm) -> bool {
    vm.frames().next().is_some_and(|frame| frame.has_flag(FrameFlags::WANTS_REF))
}

/// Adds the element if an array lacks it.
fn reference_to(vm: &mut Vm, this: &Object, key: &Value) -> Result<Option<Ref>> {
    if let Some(object) = wrapped(owner(this)).cloned() {
        let name = vm.to_str(key)?;
        let is_public =
            |property: &PropertyValue| property.declared.is_none_or(|declared| declared.is_visible_from(None));
        let found =
            Class::properties_of(&object).into_iter().find(|property| property.name == name && is_public(property));
        return found.map_or(Ok(None), |property| property_reference(vm, &object, &property));
    }
    let bind = |slot: &mut Value| {
        if slot.is_undef() {
            *slot = Value::NULL;
        }
        Some(slot.make_reference().clone())
    };

    with_key(vm, this, key, |key| change_storage(this, |array| bind(array.entry(key))))
}

#[builtin("offsetGet")]
fn offset_get(vm: &mut Vm, this: &Object, key: &Value) -> Result<Element> {
    // As in PHP, `$object[][0] = 1` has no effect.
    if wants_reference(vm) && key.is_null() {
        return Ok(Element(Value::NULL));
    }
    if wants_reference(vm)
        && let Some(reference) = reference_to(vm, this, key)?
    {
        return Ok(Element(reference.into()));
    }
    let found = with_key(vm, this, key, |key| {
        storage(this).get(key).map(Value::copied).ok_or_else(|| match key {
            Key::Int(index) => format!("Undefined array key {index}"),
            Key::Str(name) => format!("Undefined array key \"{name}\""),
        })
    })?;
    found.or_else(|warning| vm.warn(warning).map(|()| Value::NULL)).map(Element)
}

#[builtin("offsetSet")]
fn offset_set(vm: &mut Vm, this: &Object, key: &Value, value: &Value) -> Result<()> {
    if key.is_null() {
        return push(vm, this, value);
    }
    if let Some(object) = wrapped(owner(this)).cloned() {
        let name = with_key(vm, this, key, |key| key.to_str())?;
        return vm.set_property(&object, &name, value.clone()).map(drop);
    }
    with_key(vm, this, key, |key| change_storage(this, |array| array.insert(key, value.clone())))
}

#[builtin("offsetUnset")]
fn offset_unset(vm: &mut Vm, this: &Object, key: &Value) -> Result<()> {
    if let Some(object) = wrapped(owner(this)).cloned() {
        let name = with_key(vm, this, key, |key| key.to_str())?;
        return vm.unset_property(&object, &name);
    }
    with_key(vm, this, key, |key| drop(change_storage(this, |array| array.remove(key))))
}

/// Goes through `offsetSet`, where a subclass may check the value.
#[builtin]
fn append(vm: &mut Vm, this: &Object, value: &Value) -> Result<()> {
    if Class::of(this).is_builtin {
        return push(vm, this, value);
    }
    vm.call_method(this, "offsetset", [Value::NULL, value.clone()]).map(drop)
}

fn push(vm: &mut Vm, this: &Object, value: &Value) -> Result<()> {
    if wrapped(owner(this)).is_some() {
        return Err(vm.error("Cannot append properties to objects, use ArrayObject::offsetSet() instead"));
    }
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
        #[returns("true")]
        fn $name(vm: &mut Vm, this: &Object, $($(#[$default])? $argument: $type)?) -> Result<bool> {
            let array = Ref::new(storage(this).into());
            crate::array::sort::$name(vm, &array, $($argument)?)?;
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
fn current(vm: &mut Vm, this: &Object) -> Result<Element> {
    if wants_reference(vm)
        && let Some(key) = key(this)
    {
        return offset_get(vm, this, &key);
    }
    Ok(Element(element(this, &storage(this)).map(|(_, value)| value.copied()).into()))
}

#[builtin]
#[returns("string|int|null")]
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

    #[test]
    fn nested_writes_and_properties_reach_the_array() {
        let code = "$o = new ArrayObject([], ArrayObject::ARRAY_AS_PROPS); $o['a'][] = 1; $o->a[] = 2; $o->b = 2;
            foreach ($o as $key => &$value) if ($key == 'b') $value++;
            echo json_encode($o), isset($o->b, $o['b']);";
        assert_eq!(php(code), r#"{"a":[1,2],"b":3}1"#);
    }
}
