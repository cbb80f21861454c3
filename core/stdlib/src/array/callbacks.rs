//! Calling a function on each element of an array.

use jitlab_runtime::array::Cursor;
use jitlab_vm::builtin::Library;
use jitlab_vm::class::PropertyValue;
use jitlab_vm::{Array, Callable, Class, Key, Object, Ref, Result, Value, Vm, builtin, builtins};

use super::elements::{each_array, not_an_array, try_change_array};
use crate::ancestors::Ancestors;

const ARRAY_FILTER_USE_BOTH: i64 = 1;
const ARRAY_FILTER_USE_KEY: i64 = 2;

pub(super) static LIBRARY: Library = Library {
    functions: builtins![
        array_map,
        array_filter,
        array_reduce,
        array_find,
        array_find_key,
        array_any,
        array_all,
        array_walk,
        array_walk_recursive
    ],
    start: |engine| {
        engine.define("ARRAY_FILTER_USE_BOTH", ARRAY_FILTER_USE_BOTH);
        engine.define("ARRAY_FILTER_USE_KEY", ARRAY_FILTER_USE_KEY);
    },
    ..Library::EMPTY
};

#[builtin]
fn array_map(
    vm: &mut Vm,
    callback: Option<Callable>,
    array: &Array,
    #[php("array")] arrays: &[Value],
) -> Result<Array> {
    if !arrays.is_empty() {
        return map_rows(vm, callback, std::iter::once(array).chain(each_array(arrays)));
    }
    let Some(callback) = callback else { return Ok(array.clone()) };
    if let Some(values) = array.as_slice() {
        let mut mapped = Array::with_capacity(values.len());
        for value in values {
            mapped.push(vm.call(&callback, [value.clone()])?.into_dereferenced());
        }
        return Ok(mapped);
    }
    let mut mapped = Array::new();
    for (key, value) in array.iter() {
        mapped.insert(key, vm.call(&callback, [value.clone()])?.into_dereferenced());
    }
    Ok(mapped)
}

/// Maps several arrays in step. The shorter ones are padded with null.
fn map_rows<'a>(
    vm: &mut Vm,
    callback: Option<Callable>,
    arrays: impl Iterator<Item = &'a Array> + Clone,
) -> Result<Array> {
    let len = arrays.clone().map(Array::len).max().unwrap_or(0);
    let mut columns: Vec<_> = arrays.map(Array::values).collect();
    let mut mapped = Array::with_capacity(len);
    for _ in 0..len {
        let row = columns.iter_mut().map(|column| column.next().map_or(Value::NULL, Value::element_copy));
        mapped.push(match &callback {
            Some(callback) => vm.call(callback, row)?.into_dereferenced(),
            None => row.collect::<Array>().into(),
        });
    }
    Ok(mapped)
}

#[builtin]
fn array_filter(vm: &mut Vm, array: &Array, callback: Option<Callable>, #[default(0_i64)] mode: i64) -> Result<Array> {
    let mut kept = Array::new();
    for (key, value) in array.iter() {
        let is_kept = match (&callback, mode) {
            (None, _) => value.is_truthy(),
            (Some(callback), ARRAY_FILTER_USE_KEY) => vm.call(callback, [key.into()])?.is_truthy(),
            (Some(callback), ARRAY_FILTER_USE_BOTH) => vm.call(callback, [value.clone(), key.into()])?.is_truthy(),
            (Some(callback), _) => vm.call(callback, [value.clone()])?.is_truthy(),
        };
        if is_kept {
            kept.insert(key, value.element_copy());
        }
    }
    Ok(kept)
}

#[builtin]
fn array_reduce(vm: &mut Vm, array: &Array, callback: Callable, initial: Option<&Value>) -> Result<Value> {
    array.values().try_fold(initial.cloned().unwrap_or_default(), |carry, value| {
        vm.call(&callback, [carry, value.clone()]).map(Value::into_dereferenced)
    })
}

/// The first element for which the callback's answer is `wanted`.
fn first_with<'a>(
    vm: &mut Vm,
    array: &'a Array,
    callback: &Callable,
    wanted: bool,
) -> Result<Option<(Key<'a>, &'a Value)>> {
    for (key, value) in array.iter() {
        if vm.call(callback, [value.clone(), key.into()])?.is_truthy() == wanted {
            return Ok(Some((key, value)));
        }
    }
    Ok(None)
}

#[builtin]
fn array_find(vm: &mut Vm, array: &Array, callback: Callable) -> Result<Option<Value>> {
    Ok(first_with(vm, array, &callback, true)?.map(|(_, value)| value.copied()))
}

#[builtin]
fn array_find_key(vm: &mut Vm, array: &Array, callback: Callable) -> Result<Option<Value>> {
    Ok(first_with(vm, array, &callback, true)?.map(|(key, _)| key.into()))
}

#[builtin]
fn array_any(vm: &mut Vm, array: &Array, callback: Callable) -> Result<bool> {
    Ok(first_with(vm, array, &callback, true)?.is_some())
}

#[builtin]
fn array_all(vm: &mut Vm, array: &Array, callback: Callable) -> Result<bool> {
    Ok(first_with(vm, array, &callback, false)?.is_none())
}

/// Visits elements by reference. Like `foreach`, it follows what the callback does to the array.
struct Walk<'a> {
    callback: Callable,
    /// Undefined if it was not passed.
    extra: &'a Value,
    recursive: bool,
    /// The addresses of the references to the nested arrays that the walk is inside.
    open: Ancestors,
}

impl Walk<'_> {
    fn run(&mut self, vm: &mut Vm, subject: &Ref) -> Result<bool> {
        if let Ok(object) = subject.get().into_object() {
            return self.over_object(vm, &object).map(|()| true);
        }
        let cursor = try_change_array(subject, Cursor::new).ok_or_else(|| not_an_array(vm, 1, &subject.get()))?;
        self.over_array(vm, subject, &cursor).map(|()| true)
    }

    fn over_array(&mut self, vm: &mut Vm, subject: &Ref, cursor: &Cursor) -> Result<()> {
        let advance = |array: &mut Array| {
            let (position, _) = array.next_from(cursor.position(array))?;
            cursor.set(array, position + 1);
            Some((Value::from(array.key_at(position)), array.value_at_mut(position).make_reference().clone()))
        };
        while let Some((key, element)) = try_change_array(subject, advance)
            .ok_or_else(|| vm.type_error("Iterated value is no longer an array or object"))?
        {
            self.visit(vm, key, element)?;
        }
        Ok(())
    }

    fn over_object(&mut self, vm: &mut Vm, object: &Object) -> Result<()> {
        let object = &vm.initialize_lazy(object)?;
        let keys: Vec<Value> = vm.to_array(&object.into()).iter().map(|(key, _)| key.into()).collect();
        let mut properties = Class::properties_of(object);
        properties.retain(|property| !property.value.is_undef());
        for (property, key) in properties.into_iter().zip(keys) {
            if let Some(element) = property_reference(vm, object, &property)? {
                self.visit(vm, key, element)?;
            }
        }
        Ok(())
    }

    fn visit(&mut self, vm: &mut Vm, key: Value, element: Ref) -> Result<()> {
        if self.recursive
            && let Some(cursor) = try_change_array(&element, Cursor::new)
        {
            vm.check_recursion(self.open.depth())?;
            if !self.open.enter(element.address()) {
                return Err(vm.error("Recursion detected"));
            }
            self.over_array(vm, &element, &cursor)?;
            self.open.leave(element.address());
            return Ok(());
        }
        let extra = (!self.extra.is_undef()).then(|| self.extra.clone());
        vm.call(&self.callback, [element.into(), key].into_iter().chain(extra)).map(drop)
    }
}

/// Makes a stored property a reference that keeps to its type. Gives nothing if it has been unset meanwhile.
pub(crate) fn property_reference(vm: &mut Vm, object: &Object, property: &PropertyValue) -> Result<Option<Ref>> {
    let Some(declared) = property.declared else {
        let name = jitlab_vm::Key::Str(&property.name);
        return Ok(object.with_dynamic_properties(|all| all.get_mut(name).map(|value| value.make_reference().clone())));
    };
    let value = object.slots()[declared.slot].clone();
    if value.is_undef() || value.as_reference().is_some() {
        return Ok(value.as_reference().cloned());
    }
    if declared.is_readonly() {
        return Err(vm.error(format!("Cannot acquire reference to readonly property {}", declared.full_name())));
    }
    let reference = Ref::new(value);
    if declared.ty.is_some() {
        reference.add_constraint(std::ptr::from_ref(declared).cast());
    }
    object.replace_slot(declared.slot, (&reference).into());
    Ok(Some(reference))
}

#[builtin]
#[returns("true")]
fn array_walk(
    vm: &mut Vm,
    #[shown("object|array")] array: &Ref,
    callback: Callable,
    #[default(Value::UNDEF)] arg: &Value,
) -> Result<bool> {
    Walk { callback, extra: arg, recursive: false, open: Ancestors::default() }.run(vm, array)
}

#[builtin]
#[returns("true")]
fn array_walk_recursive(
    vm: &mut Vm,
    #[shown("object|array")] array: &Ref,
    callback: Callable,
    #[default(Value::UNDEF)] arg: &Value,
) -> Result<bool> {
    Walk { callback, extra: arg, recursive: true, open: Ancestors::default() }.run(vm, array)
}

#[cfg(test)]
mod tests {
    use crate::testing::php;

    #[test]
    fn mapping_keeps_the_keys_of_a_single_array_only() {
        let code = "echo json_encode([array_map(fn($x) => $x * 2, ['a' => 1]), array_map(null, ['a' => 1], [2, 3])]);";
        assert_eq!(php(code), r#"[{"a":2},[[1,2],[null,3]]]"#);
    }

    #[test]
    fn walking_follows_changes_to_the_array() {
        let code = "$a = [1, [2], 3]; $copy = $a;
            array_walk_recursive($a, function (&$x) use (&$a) { $x *= 2; unset($a[2]); });
            echo json_encode([$a, $copy]);";
        assert_eq!(php(code), "[[2,[4]],[1,[2],3]]");
    }

    #[test]
    fn walking_an_object_keeps_to_the_types_of_its_properties() {
        let code =
            "$o = new class { public int $a = 1; }; array_walk($o, fn (&$value) => $value = '7'); var_dump($o->a);";
        assert_eq!(php(code), "int(7)\n");
    }
}
