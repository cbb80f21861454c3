//! `ArrayObject`, `ArrayIterator` and `RecursiveArrayIterator`: objects that wrap an array, the properties of an object,
//! or whatever another of their kind wraps.

pub(in crate::spl) mod elements;
mod iteration;
mod serialization;
mod sorting;
mod table;

use jitlab_vm::builtin::{Builtin, BuiltinClass};
use jitlab_vm::class::handlers::{Handlers, Probe, Purpose};
use jitlab_vm::{Array, Class, ClassKind, Object, Result, Str, Value, Vm, builtin, builtins};

use self::table::{Table, inner_wrapper};
use crate::running::{argument_count, running_name, value_error};
use crate::spl::arguments::{ArrayOrObject, class_argument};
use crate::spl::state::HiddenSlots;

// Slot 0 is for the iterators that watch this object's array.
/// An array or an object. Undefined stands for an empty array.
const STORAGE: usize = 1;
const FLAGS: usize = 2;
/// Undefined until an iterator has moved.
const POSITION: usize = 3;
const ITERATOR_CLASS: usize = 4;
const SLOT_COUNT: usize = 5;

const STD_PROP_LIST: i64 = 1;
const ARRAY_AS_PROPS: i64 = 2;
const CHILD_ARRAYS_ONLY: i64 = 4;
const PUBLIC_FLAGS: i64 = 0xffff;
/// Serialized data has this flag too.
const WRAPS_ITSELF: i64 = 1 << 24;
const WRAPS_WRAPPER: i64 = 1 << 25;
const IS_SORTING: i64 = 1 << 26;

macro_rules! with_shared_methods {
    ($constructor:path, $($own:path),*) => {
        builtins![
            $constructor, offset_exists, offset_get, offset_set, offset_unset, append, get_array_copy, count, get_flags,
            set_flags, sorting::asort, sorting::ksort, sorting::uasort, sorting::uksort, sorting::natsort,
            sorting::natcasesort, serialization::unserialize, serialization::serialize, serialization::save,
            serialization::restore, $($own,)* serialization::debug_info
        ]
    };
}

const OBJECT_METHODS: &[Builtin] =
    with_shared_methods![construct_object, get_iterator, exchange_array, set_iterator_class, get_iterator_class];
const ITERATOR_METHODS: &[Builtin] = with_shared_methods![
    construct_iterator,
    iteration::rewind,
    iteration::current,
    iteration::key,
    iteration::next,
    iteration::valid,
    iteration::seek
];

pub(super) const ARRAY_OBJECT: BuiltinClass = BuiltinClass {
    methods: OBJECT_METHODS,
    hidden_slots: SLOT_COUNT,
    handlers: Some(&HANDLERS),
    ..BuiltinClass::new(
        "ArrayObject",
        "class ArrayObject implements IteratorAggregate, ArrayAccess, Serializable, Countable {
            const int STD_PROP_LIST = 1, ARRAY_AS_PROPS = 2;
        }",
    )
};

pub(super) const ARRAY_ITERATOR: BuiltinClass = BuiltinClass {
    methods: ITERATOR_METHODS,
    hidden_slots: SLOT_COUNT,
    handlers: Some(&ITERATOR_HANDLERS),
    ..BuiltinClass::new(
        "ArrayIterator",
        "class ArrayIterator implements SeekableIterator, ArrayAccess, Serializable, Countable {
            const int STD_PROP_LIST = 1, ARRAY_AS_PROPS = 2;
        }",
    )
};

pub(super) const RECURSIVE_ARRAY_ITERATOR: BuiltinClass = BuiltinClass {
    methods: builtins![iteration::has_children, iteration::get_children],
    ..BuiltinClass::new(
        "RecursiveArrayIterator",
        "class RecursiveArrayIterator extends ArrayIterator implements RecursiveIterator {
            const int CHILD_ARRAYS_ONLY = 4;
        }",
    )
};

const HANDLERS: Handlers = Handlers {
    get: Some(elements::get),
    place: Some(elements::place),
    set: Some(elements::set),
    isset: Some(|vm, this, offset| Ok(elements::find(vm, this, offset, Probe::Isset)?.is_some_and(|it| !it.is_null()))),
    probe: Some(|vm, this, offset, probe| elements::find(vm, this, offset, probe).map(Value::from)),
    unset: Some(elements::unset),
    count: Some(count),
    properties: Some(&elements::ElementsAsProperties),
    to_array: Some(|_, this, purpose| {
        (purpose == Purpose::Cast && get_flags(this) & STD_PROP_LIST == 0).then(|| get_array_copy(this))
    }),
    contents: Some(get_array_copy),
    finish_clone: Some(finish_clone),
    ..Handlers::NONE
};

static ITERATOR_HANDLERS: Handlers = Handlers { iteration: Some(&iteration::ITERATION), ..HANDLERS };

fn is_iterator(wrapper: &Object) -> bool {
    Class::of(wrapper).root().name[..] == *b"ArrayIterator"
}

fn is_wrapper(object: &Object) -> bool {
    is_iterator(object) || Class::of(object).root().name[..] == *b"ArrayObject"
}

/// The clone of an `ArrayObject` has its own array. That of an iterator shares the original's.
fn finish_clone(vm: &mut Vm, original: &Object, copy: &Object) -> Result<()> {
    copy.put(FLAGS, original.int_in(FLAGS) & !IS_SORTING);
    let storage: Value = match original.int_in(FLAGS) & WRAPS_ITSELF {
        0 if is_iterator(original) => original.into(),
        0 => get_array_copy(original).into(),
        _ => copy.into(),
    };
    wrap(vm, copy, &storage)
}

/// `storage` is an array or an object.
fn wrap(vm: &mut Vm, this: &Object, storage: &Value) -> Result<()> {
    let (storage, kind) = match storage.as_object() {
        None => (storage.clone(), 0),
        Some(object) if object.address() == this.address() => (Value::UNDEF, WRAPS_ITSELF),
        Some(object) if is_wrapper(object) => (storage.clone(), WRAPS_WRAPPER),
        Some(object) => (compatible_object(vm, this, object)?.into(), 0),
    };
    this.put(STORAGE, storage);
    this.put(FLAGS, this.int_in(FLAGS) & !(WRAPS_ITSELF | WRAPS_WRAPPER) | kind);
    this.put(POSITION, Value::UNDEF);
    if kind == WRAPS_WRAPPER && is_iterator(this) {
        table::watch_owner(this);
    }
    Ok(())
}

/// The object that stores the properties of this one, if they are ordinary ones.
fn compatible_object(vm: &mut Vm, this: &Object, object: &Object) -> Result<Object> {
    let (class, wrapper) = (Class::of(object), Class::of(this).display_name());
    let complaint = if class.handlers().to_array.is_some() {
        format!("Overloaded object of type {} is not compatible with {wrapper}", class.display_name())
    } else if class.kind == ClassKind::Enum {
        format!("Enums are not compatible with {wrapper}")
    } else {
        return vm.initialize_lazy(object);
    };
    Err(vm.throw_new("InvalidArgumentException", complaint))
}

/// As [`wrap`], for what the program has given.
fn wrap_argument(vm: &mut Vm, this: &Object, storage: &Value) -> Result<()> {
    let Some(object) = storage.as_object() else { return wrap(vm, this, storage) };
    let (method, class) = (running_name(vm), Class::of(this).root().display_name());
    vm.deprecated(format!(
        "{method}(): Using an object as a backing array for {class} is deprecated, as it allows violating class \
         constraints and invariants"
    ))?;
    let mut chain = std::iter::successors(Some(object).filter(|it| is_wrapper(it)), |link| inner_wrapper(link));
    if object.address() != this.address() && chain.any(|link| link.address() == this.address()) {
        return Err(value_error(vm, 1, "must not wrap this object"));
    }
    wrap(vm, this, storage)
}

/// A wrapper that is given alone passes on its flags.
fn add_flags_of(this: &Object, storage: &Value) {
    if let Some(inner) = storage.as_object().filter(|inner| is_wrapper(inner)) {
        set_flags(this, get_flags(this) | get_flags(inner));
    }
}

#[builtin("__construct")]
fn construct_object(
    vm: &mut Vm,
    this: &Object,
    #[default(Array::new())] array: ArrayOrObject,
    #[default(0_i64)] flags: i64,
    #[default("ArrayIterator")]
    #[named("iteratorClass")]
    iterator_class: &Str,
) -> Result<()> {
    if argument_count(vm) > 2 {
        this.put(ITERATOR_CLASS, class_argument(vm, 3, iterator_class, "ArrayIterator")?.name);
    }
    construct_iterator(vm, this, array, flags)
}

#[builtin("__construct")]
fn construct_iterator(
    vm: &mut Vm,
    this: &Object,
    #[default(Array::new())] array: ArrayOrObject,
    #[default(0_i64)] flags: i64,
) -> Result<()> {
    match argument_count(vm) {
        0 => return Ok(()),
        1 => add_flags_of(this, array.0),
        _ => set_flags(this, get_flags(this) | flags),
    }
    wrap_argument(vm, this, array.0)
}

#[builtin("offsetExists")]
fn offset_exists(vm: &mut Vm, this: &Object, key: &Value) -> Result<bool> {
    Ok(elements::find(vm, this, key, Probe::Isset)?.is_some())
}

#[builtin("offsetGet")]
fn offset_get(vm: &mut Vm, this: &Object, key: &Value) -> Result<Value> {
    elements::get(vm, this, key)
}

#[builtin("offsetSet")]
fn offset_set(vm: &mut Vm, this: &Object, key: &Value, value: &Value) -> Result<()> {
    elements::set(vm, this, key, value.clone())
}

#[builtin("offsetUnset")]
fn offset_unset(vm: &mut Vm, this: &Object, key: &Value) -> Result<()> {
    elements::unset(vm, this, key)
}

/// Goes through `offsetSet`, where a subclass may check the value.
#[builtin]
fn append(vm: &mut Vm, this: &Object, value: &Value) -> Result<()> {
    elements::require_array(vm, this)?;
    vm.set_offset(this, &Value::UNDEF, value.clone())
}

#[builtin("getArrayCopy")]
fn get_array_copy(this: &Object) -> Array {
    Table::of(this).to_array()
}

#[builtin]
fn count(this: &Object) -> usize {
    Table::of(this).len()
}

#[builtin("getFlags")]
fn get_flags(this: &Object) -> i64 {
    this.int_in(FLAGS) & PUBLIC_FLAGS
}

#[builtin("setFlags")]
fn set_flags(this: &Object, flags: i64) {
    this.put(FLAGS, this.int_in(FLAGS) & !PUBLIC_FLAGS | flags & PUBLIC_FLAGS);
}

/// The iterator's constructor does not run.
#[builtin("getIterator")]
#[returns("Iterator")]
fn get_iterator(vm: &mut Vm, this: &Object) -> Result<Object> {
    let class = match this.slots()[ITERATOR_CLASS].as_str().cloned() {
        Some(name) => vm.class(&name)?,
        None => vm.builtin_class("ArrayIterator"),
    };
    let iterator = vm.instantiate(class)?;
    set_flags(&iterator, get_flags(this));
    wrap(vm, &iterator, &this.into()).map(|()| iterator)
}

#[builtin("exchangeArray")]
fn exchange_array(vm: &mut Vm, this: &Object, array: ArrayOrObject) -> Result<Array> {
    elements::require_not_sorting(vm, this)?;
    let old = get_array_copy(this);
    wrap_argument(vm, this, array.0)?;
    add_flags_of(this, array.0);
    Ok(old)
}

#[builtin("setIteratorClass")]
fn set_iterator_class(vm: &mut Vm, this: &Object, #[named("iteratorClass")] class: &Str) -> Result<()> {
    this.put(ITERATOR_CLASS, class_argument(vm, 1, class, "ArrayIterator")?.name);
    Ok(())
}

#[builtin("getIteratorClass")]
fn get_iterator_class(this: &Object) -> Str {
    this.slots()[ITERATOR_CLASS].as_str().map_or_else(|| "ArrayIterator".into(), Str::clone)
}
