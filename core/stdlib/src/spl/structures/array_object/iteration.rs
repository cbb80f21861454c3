//! The methods by which an `ArrayIterator` moves. `foreach` uses the same position as they do.

use jitlab_vm::class::handlers::Iteration;
use jitlab_vm::{Class, Object, Result, Value, Vm, builtin};

use super::table::{self, Table, owner};
use super::{CHILD_ARRAYS_ONLY, POSITION, get_flags};
use crate::spl::state::{HiddenSlots, seek_out_of_range};

pub(super) static ITERATION: Iteration = Iteration {
    rewind: |_, walk| {
        rewind(walk.object());
        Ok(())
    },
    valid: |_, walk| Ok(valid(walk.object())),
    current: |_, walk| Ok(current(walk.object())),
    key: |_, walk| Ok(key(walk.object())),
    next: |_, walk| {
        next(walk.object());
        Ok(())
    },
    reference: Some(|vm, walk| reference(vm, walk.object())),
};

/// The iterator's element, with its position.
#[inline(always)]
fn element(this: &Object) -> Option<(usize, &Value)> {
    Table::of(this).next_from(this.int_in(POSITION) as usize)
}

/// Moves to the first element at or after `position`. If that is then removed, the iterator is at the one after it.
#[inline(always)]
fn move_to(this: &Object, position: usize) {
    this.put(POSITION, Table::of(this).next_from(position).map_or(position, |(found, _)| found));
}

fn reference(vm: &mut Vm, this: &Object) -> Result<Value> {
    let Some((position, _)) = element(this) else { return Ok(Value::NULL) };
    let Some(object) = Table::of(this).object() else {
        return Ok(table::change_array(owner(this), |array| array.value_at_mut(position).make_reference().into()));
    };
    let name = vm.to_str(&key(this))?;
    Ok(table::reference_to_property(vm, &object, &name)?.into())
}

#[builtin]
pub(super) fn rewind(this: &Object) {
    move_to(this, 0);
}

#[builtin]
pub(super) fn valid(this: &Object) -> bool {
    element(this).is_some()
}

#[builtin]
pub(super) fn current(this: &Object) -> Value {
    element(this).map_or(Value::NULL, |(_, value)| value.copied())
}

#[builtin]
#[returns("string|int|null")]
pub(super) fn key(this: &Object) -> Value {
    element(this).map_or(Value::NULL, |(position, _)| Table::of(this).key_at(position))
}

#[builtin]
pub(super) fn next(this: &Object) {
    if let Some((position, _)) = element(this) {
        move_to(this, position + 1);
    }
}

#[builtin]
pub(super) fn seek(vm: &mut Vm, this: &Object, offset: i64) -> Result<()> {
    let Ok(rank) = usize::try_from(offset) else { return Err(seek_out_of_range(vm, offset)) };
    let position = match Table::of(this) {
        Table::Array(array) if array.len() == array.end() => Some(rank).filter(|&rank| rank < array.len()),
        table => table.positions().nth(rank),
    };
    // A seek that goes too far leaves the iterator at the end.
    let end = || Table::of(this).positions().last().map_or(0, |last| last + 1);
    this.put(POSITION, position.unwrap_or_else(end));
    position.map(drop).ok_or_else(|| seek_out_of_range(vm, offset))
}

#[builtin("hasChildren")]
pub(super) fn has_children(this: &Object) -> bool {
    let Some((_, value)) = element(this) else { return false };
    let value = value.dereferenced();
    value.as_array().is_some() || (value.as_object().is_some() && get_flags(this) & CHILD_ARRAYS_ONLY == 0)
}

#[builtin("getChildren")]
#[returns("?RecursiveArrayIterator")]
pub(super) fn get_children(vm: &mut Vm, this: &Object) -> Result<Option<Object>> {
    let (class, value) = (Class::of(this), current(this));
    match value.as_object() {
        _ if !valid(this) => Ok(None),
        Some(_) if get_flags(this) & CHILD_ARRAYS_ONLY != 0 => Ok(None),
        Some(object) if Class::of(object).is_a(class) => Ok(Some(object.clone())),
        _ => vm.construct(class, [value, get_flags(this).into()]).map(Some),
    }
}
