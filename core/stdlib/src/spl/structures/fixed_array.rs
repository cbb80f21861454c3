//! `SplFixedArray`: a list that grows only when it is told to. It is a packed array in a hidden slot.

use std::cell::Cell;

use jitlab_vm::builtin::{BuiltinClass, methods};
use jitlab_vm::class::handlers::{Handlers, Iteration, Purpose};
use jitlab_vm::{Array, Key, Kind, Native, Object, ObjectIterator, Result, Thrown, Value, Vm};

use crate::array::elements::as_key;
use crate::running::value_error;
use crate::spl::internal_iterator;
use crate::spl::state::{HiddenSlots, properties, receiver, restore_properties};

const ELEMENTS: usize = 0;

pub(super) const CLASS: BuiltinClass = BuiltinClass {
    methods: FixedArray::METHODS,
    hidden_slots: 1,
    handlers: Some(&Handlers {
        get: Some(get),
        set: Some(set),
        isset: Some(isset),
        probe: Some(|vm, this, offset, _| find(vm, this, offset)),
        unset: Some(|vm, this, offset| set(vm, this, offset, Value::NULL)),
        count: Some(size),
        iteration: Some(&ITERATION),
        to_array: Some(|vm, this, purpose| (purpose != Purpose::Enumeration).then(|| to_array(vm, this, purpose))),
        ..Handlers::NONE
    }),
    ..BuiltinClass::new(
        "SplFixedArray",
        "class SplFixedArray implements IteratorAggregate, ArrayAccess, Countable, JsonSerializable {}",
    )
};

#[derive(Default)]
struct LoopIndex(Cell<usize>);

impl Native for LoopIndex {}

#[inline]
fn loop_index(walk: &ObjectIterator) -> &Cell<usize> {
    &walk.state::<LoopIndex>().0
}

static ITERATION: Iteration = Iteration {
    rewind: |_, walk| {
        loop_index(walk).set(0);
        Ok(())
    },
    valid: |_, walk| Ok(loop_index(walk).get() < size(walk.object())),
    current: |vm, walk| get(vm, walk.object(), &loop_index(walk).get().into()),
    key: |_, walk| Ok(loop_index(walk).get().into()),
    next: |_, walk| {
        loop_index(walk).update(|index| index + 1);
        Ok(())
    },
    reference: None,
};

fn size(this: &Object) -> usize {
    this.list_in(ELEMENTS).len()
}

/// A negative index becomes one that is too large.
#[inline(always)]
fn index_of(vm: &mut Vm, offset: &Value) -> Result<usize> {
    offset.as_int().map_or_else(|| converted_index(vm, offset), Ok).map(|index| index as usize)
}

#[cold]
fn converted_index(vm: &mut Vm, offset: &Value) -> Result<i64> {
    let refused = match offset.kind() {
        _ if offset.is_undef() => return Err(vm.error("[] operator not supported for SplFixedArray")),
        Kind::Null => "null",
        _ => {
            let key = vm.to_key(offset, "on SplFixedArray")?;
            vm.report_deferred()?;
            match as_key(&key) {
                Some(Key::Int(index)) => return Ok(index),
                _ => "string",
            }
        }
    };
    Err(vm.type_error(format!("Cannot access offset of type {refused} on SplFixedArray")))
}

#[cold]
fn out_of_range(vm: &mut Vm) -> Thrown {
    vm.throw_new("OutOfBoundsException", "Index invalid or out of range")
}

fn get(vm: &mut Vm, this: &Object, offset: &Value) -> Result<Value> {
    let index = index_of(vm, offset)?;
    this.list_in(ELEMENTS).get(index).cloned().ok_or_else(|| out_of_range(vm))
}

fn set(vm: &mut Vm, this: &Object, offset: &Value, value: Value) -> Result<()> {
    let index = index_of(vm, offset)?;
    if index >= size(this) {
        return Err(out_of_range(vm));
    }
    this.with_array_in_slot(ELEMENTS, |elements| *elements.value_at_mut(index) = value);
    Ok(())
}

/// Gives null for an index that is out of range.
fn find(vm: &mut Vm, this: &Object, offset: &Value) -> Result<Value> {
    let index = index_of(vm, offset)?;
    Ok(this.list_in(ELEMENTS).get(index).cloned().into())
}

fn isset(vm: &mut Vm, this: &Object, offset: &Value) -> Result<bool> {
    Ok(!find(vm, this, offset)?.is_null())
}

/// The elements and then the properties. Only a cast lets a property whose name is a number replace an element.
fn to_array(vm: &Vm, this: &Object, purpose: Purpose) -> Array {
    let mut all = this.array_in(ELEMENTS);
    for (key, value) in properties(vm, this).iter() {
        let name = key.to_str();
        all.insert(if purpose == Purpose::Cast { key } else { Key::Str(&name) }, value.clone());
    }
    all
}

/// A large change gets a block of just the right size. Small ones are amortized.
fn resize(this: &Object, size: usize) {
    this.with_array_in_slot(ELEMENTS, |elements| {
        if size > 2 * elements.len() || size < elements.len() / 2 {
            let mut resized = Array::with_capacity(size);
            for element in elements.values().take(size) {
                resized.push(element.clone());
            }
            *elements = resized;
        }
        while elements.len() < size {
            elements.push(Value::NULL);
        }
        let surplus: Vec<_> = (size..elements.len()).map(|_| elements.pop()).collect();
        // Destructors run from the lowest index up.
        surplus.into_iter().rev().for_each(drop);
    });
}

fn checked_size(vm: &mut Vm, size: i64) -> Result<usize> {
    usize::try_from(size).map_err(|_| value_error(vm, 1, "must be greater than or equal to 0"))
}

/// The size that holds each element of `array` under its own key.
fn size_for_keys(vm: &mut Vm, array: &Array) -> Result<usize> {
    let mut size = 0;
    for (key, _) in array.iter() {
        let complaint = match key {
            Key::Int(i64::MAX) => "integer overflow detected",
            Key::Int(index @ 0..) => {
                size = size.max(index as usize + 1);
                continue;
            }
            _ => "array must contain only positive integer keys",
        };
        return Err(vm.throw_new("InvalidArgumentException", complaint));
    }
    Ok(size)
}

receiver!(FixedArray);

#[methods(METHODS)]
impl FixedArray {
    #[php("__construct")]
    fn construct(&self, vm: &mut Vm, #[default(0_i64)] size: i64) -> Result<()> {
        let size = checked_size(vm, size)?;
        if self.count() == 0 {
            resize(&self.0, size);
        }
        Ok(())
    }

    /// An older format had the elements as properties.
    #[php("__wakeup")]
    #[deprecation(
        "8.4",
        "this method is obsolete, as serialization hooks are provided by __unserialize() and __serialize()"
    )]
    fn wake_up(&self) {
        if self.count() == 0 {
            let stored = self.0.with_dynamic_properties(std::mem::take);
            self.0.put(ELEMENTS, stored.values().map(Value::copied).collect::<Array>());
        }
    }

    #[php("__serialize")]
    #[firm]
    fn save(&self, vm: &mut Vm) -> Array {
        to_array(vm, &self.0, Purpose::Dump)
    }

    #[php("__unserialize")]
    #[firm]
    fn restore(&self, vm: &mut Vm, data: &Array) -> Result<()> {
        if self.count() != 0 {
            return Ok(());
        }
        let (mut elements, mut properties) = (Array::with_capacity(data.len()), Array::new());
        for (key, value) in data.iter() {
            match key {
                Key::Int(_) => drop(elements.push(value.copied())),
                Key::Str(_) => properties.insert(key, value.clone()),
            }
        }
        self.0.put(ELEMENTS, elements);
        restore_properties(vm, &self.0, &properties)
    }

    fn count(&self) -> usize {
        size(&self.0)
    }

    fn to_array(&self) -> Array {
        self.0.array_in(ELEMENTS)
    }

    #[returns("SplFixedArray")]
    fn from_array(vm: &mut Vm, array: &Array, #[default(true)] preserve_keys: bool) -> Result<Object> {
        let size = if preserve_keys { size_for_keys(vm, array)? } else { array.len() };
        let class = vm.builtin_class("SplFixedArray");
        let fixed = vm.instantiate(class)?;
        resize(&fixed, size);
        for (rank, (key, value)) in array.iter().enumerate() {
            let offset = if preserve_keys { Value::from(key) } else { rank.into() };
            set(vm, &fixed, &offset, value.copied())?;
        }
        Ok(fixed)
    }

    fn get_size(&self) -> usize {
        self.count()
    }

    #[returns("true")]
    fn set_size(&self, vm: &mut Vm, size: i64) -> Result<bool> {
        resize(&self.0, checked_size(vm, size)?);
        Ok(true)
    }

    fn offset_exists(&self, vm: &mut Vm, #[shown("")] index: &Value) -> Result<bool> {
        isset(vm, &self.0, index)
    }

    fn offset_get(&self, vm: &mut Vm, #[shown("")] index: &Value) -> Result<Value> {
        get(vm, &self.0, index)
    }

    fn offset_set(&self, vm: &mut Vm, #[shown("")] index: &Value, value: &Value) -> Result<()> {
        set(vm, &self.0, index, value.clone())
    }

    fn offset_unset(&self, vm: &mut Vm, #[shown("")] index: &Value) -> Result<()> {
        set(vm, &self.0, index, Value::NULL)
    }

    #[firm]
    #[returns("Iterator")]
    fn get_iterator(&self, vm: &mut Vm) -> Result<Object> {
        let walk = ObjectIterator::with_steps(vm, &self.0, &ITERATION);
        internal_iterator::expose(vm, &walk)
    }

    #[firm]
    fn json_serialize(&self) -> Array {
        self.to_array()
    }
}
