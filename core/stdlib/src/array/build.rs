//! Making arrays by filling, padding, pairing and merging.

use jitlab_vm::builtin::Library;
use jitlab_vm::{Array, Key, Kind, Result, Value, Vm, builtin, builtins};

use super::elements::{MAX_LEN, add_renumbered, as_key, deeper, each_array, no_next_index};

pub(super) static LIBRARY: Library = Library {
    functions: builtins![
        array_fill,
        array_fill_keys,
        array_combine,
        array_pad,
        array_merge,
        array_merge_recursive,
        array_replace,
        array_replace_recursive
    ],
    ..Library::EMPTY
};

#[builtin]
fn array_fill(vm: &mut Vm, start_index: i64, count: i64, value: &Value) -> Result<Array> {
    match count {
        ..0 => Err(vm.argument_error("ValueError", 2, "must be greater than or equal to 0")),
        0x8000_0000.. => Err(vm.argument_error("ValueError", 2, "is too large")),
        MAX_LEN.. => Err(vm.fatal(format!("Possible integer overflow in memory allocation ({count} * 32 + 32)"))),
        _ if start_index == 0 || count == 0 => Ok(std::iter::repeat_n(value.clone(), count as usize).collect()),
        _ => {
            let last = start_index.checked_add(count - 1).ok_or_else(|| no_next_index(vm))?;
            let mut array = Array::new();
            (start_index..=last).for_each(|index| array.insert(index, value.clone()));
            Ok(array)
        }
    }
}

/// Pairs keys with values. A key that is neither an integer nor a string is converted to a string.
fn pair(vm: &mut Vm, keys: &Array, values: impl Iterator<Item = Value>) -> Result<Array> {
    let mut array = Array::with_capacity(keys.len());
    for (key, value) in keys.values().zip(values) {
        match as_key(key) {
            Some(key) => array.insert(key, value),
            None => array.insert(&vm.to_str(key)?, value),
        }
    }
    Ok(array)
}

#[builtin]
fn array_fill_keys(vm: &mut Vm, keys: &Array, value: &Value) -> Result<Array> {
    pair(vm, keys, std::iter::repeat(value).cloned())
}

#[builtin]
fn array_combine(vm: &mut Vm, keys: &Array, values: &Array) -> Result<Array> {
    if keys.len() != values.len() {
        return Err(vm.argument_error(
            "ValueError",
            1,
            "and argument #2 ($values) must have the same number of elements",
        ));
    }
    pair(vm, keys, values.values().map(Value::element_copy))
}

fn append_renumbered(target: &mut Array, source: &Array) {
    match source.as_slice() {
        Some(list) => drop(target.push_all(list)),
        None => source.iter().for_each(|(key, value)| add_renumbered(target, key, value.element_copy())),
    }
}

#[builtin]
fn array_pad(vm: &mut Vm, array: &Array, length: i64, value: &Value) -> Result<Array> {
    if !(-MAX_LEN..=MAX_LEN).contains(&length) {
        return Err(vm.argument_error("ValueError", 2, "must not exceed the maximum allowed array size"));
    }
    let missing = (length.unsigned_abs() as usize).saturating_sub(array.len());
    if missing == 0 {
        return Ok(array.clone());
    }
    let mut padded = Array::with_capacity(array.len() + missing);
    if length > 0 {
        append_renumbered(&mut padded, array);
    }
    (0..missing).for_each(|_| _ = padded.push(value.clone()));
    if length < 0 {
        append_renumbered(&mut padded, array);
    }
    Ok(padded)
}

/// PHP gives back an argument itself when there are exactly two, the other is empty, and no key would change.
fn unchanged_by_merging(arrays: &[Value]) -> Option<&Array> {
    let [first, second] = arrays else { return None };
    let only = match (first.as_array()?, second.as_array()?) {
        (empty, only) | (only, empty) if empty.is_empty() => only,
        _ => return None,
    };
    Some(only).filter(|only| only.as_slice().is_some() || only.iter().all(|(key, _)| matches!(key, Key::Str(_))))
}

#[builtin(pure)]
fn array_merge(vm: &mut Vm, #[php("array")] arrays: &[Value]) -> Result<Array> {
    if let Some(only) = unchanged_by_merging(arrays) {
        return Ok(only.clone());
    }
    let filled = each_array(arrays).filter(|array| !array.is_empty());
    if filled.clone().map(Array::len).sum::<usize>() >= MAX_LEN as usize {
        return Err(vm.error(format!("The total number of elements must be lower than {MAX_LEN}")));
    }
    // Copying a table whole costs less than adding its keys one by one.
    if let Some(first) = filled.clone().next().filter(|first| first.has_had_only_names() && first.pointer() == 0) {
        let mut merged = first.clone();
        merged.separate();
        filled.skip(1).for_each(|array| append_renumbered(&mut merged, array));
        return Ok(merged);
    }
    let mut merged = Array::with_capacity(filled.clone().filter(|array| array.is_packed()).map(Array::len).sum());
    filled.for_each(|array| append_renumbered(&mut merged, array));
    Ok(merged)
}

fn merge_nested(vm: &mut Vm, target: &mut Array, source: &Array, depth: usize) -> Result<()> {
    for (key, value) in source.iter() {
        let has_room = match key {
            Key::Int(_) => target.push(value.element_copy()),
            Key::Str(_) if target.get(key).is_none() => {
                target.insert(key, value.element_copy());
                true
            }
            Key::Str(_) => {
                let present = std::mem::take(target.entry(key)).into_dereferenced();
                let mut inner =
                    if present.is_null() { Array::from_iter([Value::NULL]) } else { vm.cast_to_array(&present) };
                drop(present);
                let has_room = if let Kind::Array(_) | Kind::Object(_) = value.kind() {
                    let (source, depth) = (vm.to_array(value), deeper(vm, depth)?);
                    merge_nested(vm, &mut inner, &source, depth)?;
                    true
                } else {
                    inner.push(value.copied())
                };
                target.insert(key, inner);
                has_room
            }
        };
        if !has_room {
            return Err(no_next_index(vm));
        }
    }
    Ok(())
}

#[builtin]
fn array_merge_recursive(vm: &mut Vm, #[php("array")] arrays: &[Value]) -> Result<Array> {
    if let Some(only) = unchanged_by_merging(arrays) {
        return Ok(only.clone());
    }
    let mut merged = Array::new();
    each_array(arrays).try_for_each(|array| merge_nested(vm, &mut merged, array, 0))?;
    Ok(merged)
}

#[builtin]
fn array_replace(array: &Array, #[php("array")] replacements: &[Value]) -> Array {
    let mut replaced = array.clone();
    replaced.separate();
    each_array(replacements).flat_map(Array::iter).for_each(|(key, value)| replaced.insert(key, value.element_copy()));
    replaced
}

fn replace_nested(vm: &mut Vm, mut target: Array, source: &Array, depth: usize) -> Result<Array> {
    target.separate();
    for (key, value) in source.iter() {
        let element = target.entry(key);
        *element = match (std::mem::take(element).into_dereferenced().into_array(), value.kind()) {
            (Ok(_), Kind::Array(inner)) if value.as_reference().is_some() && inner.address() == source.address() => {
                return Err(vm.error("Recursion detected"));
            }
            (Ok(present), Kind::Array(inner)) => {
                let depth = deeper(vm, depth)?;
                replace_nested(vm, present, inner, depth)?.into()
            }
            _ => value.element_copy(),
        };
    }
    Ok(target)
}

#[builtin]
fn array_replace_recursive(vm: &mut Vm, array: &Array, #[php("array")] replacements: &[Value]) -> Result<Array> {
    let mut replaced = array.clone();
    replaced.separate();
    each_array(replacements).try_fold(replaced, |target, source| replace_nested(vm, target, source, 0))
}

#[cfg(test)]
mod tests {
    use crate::testing::php;

    #[test]
    fn merging_renumbers_and_replacing_does_not() {
        let code = "$a = [5 => 1, 'k' => [1]]; $b = [5 => 2, 'k' => [2]];
            echo json_encode([array_merge($a, $b), array_merge_recursive($a, $b), array_replace_recursive($a, $b)]);";
        assert_eq!(php(code), r#"[{"0":1,"k":[2],"1":2},{"0":1,"k":[1,2],"1":2},{"5":2,"k":[2]}]"#);
    }

    #[test]
    fn filling_and_padding_count_from_the_given_end() {
        let code =
            "echo json_encode([array_fill(-2, 3, 0), array_pad([1], -3, 0), array_combine(['1', 1.5], [2, 3])]);";
        assert_eq!(php(code), r#"[{"-2":0,"-1":0,"0":0},[0,0,1],{"1":2,"1.5":3}]"#);
    }
}
