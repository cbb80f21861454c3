//! Arrays as sequences: their ends, and runs of their elements.

use std::ops::Range;

use jitlab_vm::builtin::Library;
use jitlab_vm::{Array, Ref, Result, Value, Vm, builtin, builtins};

use super::elements::{change_array, gather, no_next_index};

pub(super) static LIBRARY: Library = Library {
    functions: builtins![
        array_push,
        array_pop,
        array_shift,
        array_unshift,
        array_splice,
        array_slice,
        array_first,
        array_last,
        array_key_first,
        array_key_last,
        array_is_list
    ],
    ..Library::EMPTY
};

#[builtin]
fn array_push(vm: &mut Vm, #[shown("array")] array: &Ref, values: &[Value]) -> Result<usize> {
    let push_all = |array: &mut Array| {
        array.separate();
        values.iter().all(|value| array.push(value.clone())).then(|| array.len())
    };
    change_array(vm, array, push_all)?.ok_or_else(|| no_next_index(vm))
}

#[builtin]
fn array_pop(vm: &mut Vm, #[shown("array")] array: &Ref) -> Result<Option<Value>> {
    change_array(vm, array, Array::pop)
}

#[builtin]
fn array_shift(vm: &mut Vm, #[shown("array")] array: &Ref) -> Result<Option<Value>> {
    change_array(vm, array, Array::shift)
}

#[builtin]
fn array_unshift(vm: &mut Vm, #[shown("array")] array: &Ref, values: &[Value]) -> Result<usize> {
    change_array(vm, array, |array| {
        array.splice(0..0, values.iter().cloned());
        array.len()
    })
}

/// The elements that an offset and a length select among `len`. Negative ones count from the end.
fn span(len: usize, offset: i64, length: Option<i64>) -> Range<usize> {
    let len = len as i64;
    let start = if offset < 0 { (len + offset).max(0) } else { offset.min(len) };
    let end = match length.unwrap_or(len) {
        length @ ..0 => (len + length).max(start),
        length => start.saturating_add(length).min(len),
    };
    start as usize..end as usize
}

#[builtin]
fn array_splice(
    vm: &mut Vm,
    #[shown("array")] array: &Ref,
    offset: i64,
    length: Option<i64>,
    replacement: Option<&Value>,
) -> Result<Array> {
    let replacement = vm.cast_to_array(replacement.unwrap_or(&Value::NULL));
    change_array(vm, array, |array| {
        array.splice(span(array.len(), offset, length), replacement.values().map(Value::element_copy))
    })
}

#[builtin(pure)]
fn array_slice(array: &Array, offset: i64, length: Option<i64>, #[default(false)] preserve_keys: bool) -> Array {
    let span = span(array.len(), offset, length);
    match array.as_slice() {
        Some(values) if !preserve_keys || span.start == 0 => {
            let mut slice = Array::with_capacity(span.len());
            slice.push_all(&values[span]);
            slice
        }
        _ => gather(array.iter().skip(span.start).take(span.len()), preserve_keys),
    }
}

#[builtin(pure)]
fn array_first(array: &Array) -> Option<Value> {
    array.values().next().map(Value::copied)
}

#[builtin(pure)]
fn array_last(array: &Array) -> Option<Value> {
    array.values().next_back().map(Value::copied)
}

#[builtin(pure)]
#[returns("string|int|null")]
fn array_key_first(array: &Array) -> Option<Value> {
    array.iter().next().map(|(key, _)| key.into())
}

#[builtin(pure)]
#[returns("string|int|null")]
fn array_key_last(array: &Array) -> Option<Value> {
    array.iter().next_back().map(|(key, _)| key.into())
}

#[builtin(pure)]
fn array_is_list(array: &Array) -> bool {
    array.is_list()
}

#[cfg(test)]
mod tests {
    use crate::testing::php;

    #[test]
    fn foreach_by_reference_follows_a_shift() {
        let code = "$a = [1, 2, 3, 4]; foreach ($a as &$x) { echo $x; if ($x == 2) array_shift($a); }";
        assert_eq!(php(code), "1234");
    }

    #[test]
    fn negative_offsets_and_lengths_count_from_the_end() {
        let code = "$a = [1, 'k' => 2, 3, 4];
            echo json_encode([array_slice($a, -2, 1, true), array_splice($a, 1, -1, 'x'), $a]);";
        assert_eq!(php(code), r#"[{"1":3},{"k":2,"0":3},[1,"x",4]]"#);
    }
}
