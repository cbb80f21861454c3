//! Functions that run an iterator to its end.

use jitlab_vm::builtin::Library;
use jitlab_vm::{Array, Callable, Object, ObjectIterator, Result, Value, Vm, builtin, builtins};

use crate::array::elements::insert_at_offset;

pub(in crate::spl) static LIBRARY: Library =
    Library { functions: builtins![iterator_to_array, iterator_count, iterator_apply], ..Library::EMPTY };

/// Calls `visit` at each position until it says to stop, and counts the calls. Only `visit` reads keys and values.
fn traverse(
    vm: &mut Vm,
    object: &Object,
    mut visit: impl FnMut(&mut Vm, &ObjectIterator) -> Result<bool>,
) -> Result<i64> {
    let (iterator, mut count) = (ObjectIterator::new(vm, object)?, 0);
    iterator.rewind(vm)?;
    while iterator.valid(vm)? {
        count += 1;
        if !visit(vm, &iterator)? {
            break;
        }
        iterator.next(vm)?;
    }
    Ok(count)
}

#[builtin]
fn iterator_to_array(
    vm: &mut Vm,
    #[php("Traversable|array")] iterator: &Value,
    #[default(true)] preserve_keys: bool,
) -> Result<Array> {
    let Some(object) = iterator.as_object() else {
        let array = vm.to_array(iterator);
        return Ok(if preserve_keys { array } else { array.values().map(Value::element_copy).collect() });
    };
    let mut array = Array::new();
    traverse(vm, object, |vm, iterator| {
        let value = iterator.current(vm)?.into_dereferenced();
        if !preserve_keys {
            return Ok(array.push(value));
        }
        let key = iterator.key(vm)?;
        insert_at_offset(vm, &mut array, &key, value).map(|()| true)
    })?;
    Ok(array)
}

#[builtin]
fn iterator_count(vm: &mut Vm, #[php("Traversable|array")] iterator: &Value) -> Result<i64> {
    match iterator.as_object() {
        Some(object) => traverse(vm, object, |_, _| Ok(true)),
        None => vm.count(iterator),
    }
}

#[builtin]
fn iterator_apply(
    vm: &mut Vm,
    #[php("Traversable")] iterator: &Object,
    callback: Callable,
    args: Option<&Array>,
) -> Result<i64> {
    traverse(vm, iterator, |vm, _| {
        Ok(vm.call(&callback, args.into_iter().flat_map(Array::values).cloned())?.is_truthy())
    })
}

#[cfg(test)]
mod tests {
    use crate::testing::php;

    #[test]
    fn later_keys_overwrite_earlier_ones_only_if_preserved() {
        let code = "function g() { yield 'a' => 1; yield 'a' => 2; }
            echo json_encode([iterator_to_array(g()), iterator_to_array(g(), false), iterator_count(g())]);";
        assert_eq!(php(code), r#"[{"a":2},[1,2],2]"#);
    }
}
