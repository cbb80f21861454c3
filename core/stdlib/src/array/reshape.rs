//! The same elements in another shape: renumbered, reversed, flipped, chunked or by column.

use jitlab_vm::builtin::Library;
use jitlab_vm::{Array, Key, Kind, Result, Str, Value, Vm, builtin, builtins};

use super::elements::{as_key, gather, insert_at_offset, list_of};

const CASE_LOWER: i64 = 0;
const CASE_UPPER: i64 = 1;

pub(super) static LIBRARY: Library = Library {
    functions: builtins![array_values, array_reverse, array_flip, array_change_key_case, array_chunk, array_column],
    start: |engine| {
        engine.define("CASE_LOWER", CASE_LOWER);
        engine.define("CASE_UPPER", CASE_UPPER);
    },
    ..Library::EMPTY
};

#[builtin(pure)]
pub(super) fn array_values(array: &Array) -> Array {
    if array.as_slice().is_some() {
        array.clone()
    } else {
        list_of(array.len(), array.values().map(Value::element_copy))
    }
}

#[builtin(pure)]
fn array_reverse(array: &Array, #[default(false)] preserve_keys: bool) -> Array {
    if array.is_packed() && !preserve_keys {
        return list_of(array.len(), array.values().rev().map(Value::element_copy));
    }
    gather(array.iter().rev(), preserve_keys)
}

#[builtin(pure)]
fn array_flip(vm: &mut Vm, array: &Array) -> Result<Array> {
    let mut flipped = Array::new();
    for (key, value) in array.iter() {
        match as_key(value) {
            Some(new_key) => flipped.insert(new_key, key),
            None => vm.warn("array_flip(): Can only flip string and integer values, entry skipped")?,
        }
    }
    Ok(flipped)
}

#[builtin(pure)]
fn array_change_key_case(
    array: &Array,
    #[default(CASE_LOWER)]
    #[spelled("CASE_LOWER")]
    case: i64,
) -> Array {
    let convert = if case == CASE_LOWER { <[u8]>::to_ascii_lowercase } else { <[u8]>::to_ascii_uppercase };
    let mut changed = Array::new();
    for (key, value) in array.iter() {
        match key {
            Key::Int(_) => changed.insert(key, value.element_copy()),
            Key::Str(name) => changed.insert(&Str::from(convert(name)), value.element_copy()),
        }
    }
    changed
}

#[builtin]
fn array_chunk(vm: &mut Vm, array: &Array, length: i64, #[default(false)] preserve_keys: bool) -> Result<Array> {
    if length < 1 {
        return Err(vm.argument_error("ValueError", 2, "must be greater than 0"));
    }
    let (length, mut elements) = ((length as usize).min(array.len().max(1)), array.iter());
    let chunks = (0..array.len().div_ceil(length)).map(|_| {
        let chunk = elements.by_ref().take(length);
        if preserve_keys { gather(chunk, true) } else { list_of(length, chunk.map(|(_, value)| value.element_copy())) }
    });
    Ok(chunks.collect())
}

/// A row's element or property, if it has one of that name.
#[inline(always)]
fn cell(vm: &mut Vm, row: &Value, name: &Value) -> Result<Option<Value>> {
    Ok(match row.kind() {
        Kind::Array(row) => as_key(name).and_then(|key| row.get(key)).map(Value::copied),
        Kind::Object(row) => {
            let name = vm.to_str(name)?;
            let is_set =
                jitlab_vm::Class::has_visible_property(row, &name, vm.scope()) || vm.isset_property(row, &name)?;
            if is_set { Some(vm.get_property(row, &name)?) } else { None }
        }
        _ => None,
    })
}

#[builtin]
fn array_column(
    vm: &mut Vm,
    array: &Array,
    #[php("string|int|null")] column_key: &Value,
    #[php("string|int")] index_key: Option<&Value>,
) -> Result<Array> {
    let mut column = Array::with_capacity(array.len());
    for row in array.values().map(Value::copied) {
        let value = if column_key.is_null() { Some(row.clone()) } else { cell(vm, &row, column_key)? };
        let Some(value) = value else { continue };
        match index_key.map(|name| cell(vm, &row, name)).transpose()?.flatten() {
            Some(key) => insert_at_offset(vm, &mut column, &key, value)?,
            None => drop(column.push(value)),
        }
    }
    Ok(column)
}

#[cfg(test)]
mod tests {
    use crate::testing::php;

    #[test]
    fn rows_without_the_column_are_skipped() {
        let code =
            "echo json_encode(array_column([['v' => 1, 'k' => 'x'], (object) ['v' => null], ['k' => 2]], 'v', 'k'));";
        assert_eq!(php(code), r#"{"x":1,"0":null}"#);
    }

    #[test]
    fn string_keys_survive_reversal_but_not_chunking() {
        let code = "$a = [1, 'k' => 2, 3]; echo json_encode([array_reverse($a), array_chunk($a, 2), array_flip($a)]);";
        assert_eq!(php(code), r#"[{"0":3,"k":2,"1":1},[[1,2],[3]],{"1":0,"2":"k","3":1}]"#);
    }
}
