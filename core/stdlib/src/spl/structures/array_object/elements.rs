//! The elements of an `ArrayObject` or an `ArrayIterator`, which may also pass for its properties.

use jitlab_vm::class::handlers::{Place, Probe, PropertyHandlers};
use jitlab_vm::{Access, Class, Key, Object, Result, Str, Value, Vm};

use super::table::{self, Table, grow_array, owner};
use super::{ARRAY_AS_PROPS, FLAGS, IS_SORTING};
use crate::array::elements::{as_key, no_next_index};
use crate::spl::state::HiddenSlots;

const ON_OBJECT: &str = "on ArrayObject";

/// Gives `work` the key that an offset stands for. `context` ends the complaint about one that cannot be a key.
#[inline(always)]
fn with_key<T>(vm: &mut Vm, offset: &Value, context: &str, work: impl FnOnce(&mut Vm, Key) -> Result<T>) -> Result<T> {
    let converted;
    let key = match as_key(offset) {
        Some(key) => key,
        None => {
            converted = vm.to_key(offset, context)?;
            vm.report_deferred()?;
            as_key(&converted).expect("an offset converts to an integer or a string")
        }
    };
    work(vm, key)
}

#[cold]
pub(in crate::spl) fn warn_of_undefined(vm: &mut Vm, key: Key) -> Result<()> {
    vm.warn(match key {
        Key::Int(index) => format!("Undefined array key {index}"),
        Key::Str(name) => format!("Undefined array key \"{name}\""),
    })
}

#[inline(always)]
pub(super) fn require_not_sorting(vm: &mut Vm, this: &Object) -> Result<()> {
    if this.int_in(FLAGS) & IS_SORTING != 0 {
        return Err(vm.error("Modification of ArrayObject during sorting is prohibited"));
    }
    Ok(())
}

pub(super) fn get(vm: &mut Vm, this: &Object, offset: &Value) -> Result<Value> {
    with_key(vm, offset, ON_OBJECT, |vm, key| match Table::of(this).get(key) {
        Some(element) => Ok(element.copied()),
        None => warn_of_undefined(vm, key).map(|()| Value::NULL),
    })
}

/// The element, without a warning if it is missing.
#[inline]
pub(super) fn find(vm: &mut Vm, this: &Object, offset: &Value, probe: Probe) -> Result<Option<Value>> {
    let context = if probe == Probe::Fetch { ON_OBJECT } else { "in isset or empty" };
    with_key(vm, offset, context, |_, key| Ok(Table::of(this).get(key).map(Value::copied)))
}

pub(super) fn place(vm: &mut Vm, this: &Object, offset: &Value, access: Access) -> Result<Place> {
    // As in PHP, `$object[][0] = 1` has no effect.
    if offset.is_undef() {
        return Ok(Place::Detached(Value::NULL));
    }
    require_not_sorting(vm, this)?;
    with_key(vm, offset, ON_OBJECT, |vm, key| {
        if Table::of(this).get(key).is_none() {
            match access {
                Access::Unset => return Ok(Place::Detached(Value::NULL)),
                Access::Update => warn_of_undefined(vm, key)?,
                _ => {}
            }
            store(vm, this, key, Value::NULL)?;
        }
        Ok(match Table::of(this).object() {
            Some(object) => Place::Detached(table::reference_to_property(vm, &object, &key.to_str())?.into()),
            None => Place::Stored(table::change_array(owner(this), |array| std::ptr::from_mut(array.entry(key)))),
        })
    })
}

#[inline(always)]
fn store(vm: &mut Vm, this: &Object, key: Key, value: Value) -> Result<()> {
    match Table::of(this).object() {
        Some(object) => table::set_property(vm, &object, &key.to_str(), value)?,
        None => grow_array(owner(this), |array| array.insert(key, value)),
    }
    Ok(())
}

/// A null offset appends.
pub(super) fn set(vm: &mut Vm, this: &Object, offset: &Value, value: Value) -> Result<()> {
    require_not_sorting(vm, this)?;
    if !offset.is_undef() && !offset.is_null() {
        return with_key(vm, offset, ON_OBJECT, |vm, key| store(vm, this, key, value));
    }
    require_array(vm, this)?;
    if grow_array(owner(this), |array| array.push(value)) { Ok(()) } else { Err(no_next_index(vm)) }
}

#[inline]
pub(super) fn require_array(vm: &mut Vm, this: &Object) -> Result<()> {
    match Table::of(this) {
        Table::Properties(_) => {
            Err(vm.error("Cannot append properties to objects, use ArrayObject::offsetSet() instead"))
        }
        _ => Ok(()),
    }
}

pub(super) fn unset(vm: &mut Vm, this: &Object, offset: &Value) -> Result<()> {
    require_not_sorting(vm, this)?;
    with_key(vm, offset, "in unset on ArrayObject", |vm, key| {
        match Table::of(this).object() {
            Some(object) => table::unset_property(vm, &object, &key.to_str())?,
            None => table::remove_from_array(owner(this), key),
        }
        Ok(())
    })
}

/// With `ARRAY_AS_PROPS`, a property that the object lacks is an element. Methods that a subclass overrides do run.
pub(super) struct ElementsAsProperties;

impl PropertyHandlers for ElementsAsProperties {
    fn claims(&self, vm: &Vm, object: &Object, name: &Str) -> bool {
        object.int_in(FLAGS) & ARRAY_AS_PROPS != 0 && !Class::has_visible_property(object, name, vm.scope())
    }

    fn may_hide_declared(&self, _name: &Str) -> bool {
        false
    }

    fn get(&self, vm: &mut Vm, object: &Object, name: &Str) -> Result<Value> {
        vm.get_offset(object, &name.into())
    }

    fn probe(&self, vm: &mut Vm, object: &Object, name: &Str, probe: Probe) -> Result<Value> {
        vm.probe_offset(object, &name.into(), probe)
    }

    fn exists(&self, vm: &mut Vm, object: &Object, name: &Str) -> Result<bool> {
        Ok(vm.call_method(object, "offsetexists", [name.into()])?.is_truthy())
    }

    fn place(&self, vm: &mut Vm, object: &Object, name: &Str, access: Access) -> Result<Place> {
        match Class::of(object).handlers().place {
            Some(place) => place(vm, object, &name.into(), access),
            None => self.get(vm, object, name).map(Place::Detached),
        }
    }

    fn set(&self, vm: &mut Vm, object: &Object, name: &Str, value: Value) -> Result<()> {
        vm.set_offset(object, &name.into(), value)
    }

    fn unset(&self, vm: &mut Vm, object: &Object, name: &Str) -> Result<()> {
        vm.unset_offset(object, &name.into())
    }
}
