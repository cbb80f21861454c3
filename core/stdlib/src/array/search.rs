//! Questions about an array's contents: counts, membership, extremes and totals.

use std::cmp::Ordering;

use jitlab_vm::builtin::Library;
use jitlab_vm::call::frame::Frame;
use jitlab_vm::{Array, BinaryOp, Key, Kind, Number, Result, Value, Vm, builtin, builtins, type_name};

use super::elements::{as_key, list_of, not_an_array};
use crate::ancestors::Ancestors;

const COUNT_NORMAL: i64 = 0;
const COUNT_RECURSIVE: i64 = 1;

pub(super) static LIBRARY: Library = Library {
    functions: builtins![
        count,
        sizeof,
        in_array,
        array_search,
        array_keys,
        array_key_exists,
        key_exists,
        array_count_values,
        min,
        max,
        array_sum,
        array_product
    ],
    start: |engine| {
        engine.define("COUNT_NORMAL", COUNT_NORMAL);
        engine.define("COUNT_RECURSIVE", COUNT_RECURSIVE);
    },
    ..Library::EMPTY
};

#[builtin(pure, intrinsic = Count)]
fn count(
    vm: &mut Vm,
    #[php("Countable|array")] value: &Value,
    #[default(COUNT_NORMAL)]
    #[spelled("COUNT_NORMAL")]
    mode: i64,
) -> Result<i64> {
    match (mode, value.as_array()) {
        (COUNT_RECURSIVE, Some(array)) => count_nested(vm, array, &mut Ancestors::default()),
        (COUNT_NORMAL | COUNT_RECURSIVE, _) => vm.count(value),
        _ => Err(vm.argument_error("ValueError", 2, "must be either COUNT_NORMAL or COUNT_RECURSIVE")),
    }
}

#[builtin(pure, intrinsic = Count)]
fn sizeof(
    vm: &mut Vm,
    #[php("Countable|array")] value: &Value,
    #[default(COUNT_NORMAL)]
    #[spelled("COUNT_NORMAL")]
    mode: i64,
) -> Result<i64> {
    count(vm, value, mode)
}

fn count_nested(vm: &mut Vm, array: &Array, ancestors: &mut Ancestors) -> Result<i64> {
    vm.check_recursion(ancestors.depth())?;
    if !ancestors.enter(array.address()) {
        return vm.warn("count(): Recursion detected").map(|()| 0);
    }
    let mut total = array.len() as i64;
    for inner in array.values().filter_map(|value| value.copied().into_array().ok()) {
        total += count_nested(vm, &inner, ancestors)?;
    }
    ancestors.leave(array.address());
    Ok(total)
}

#[inline]
fn is_match(vm: &mut Vm, needle: &Value, value: &Value, strict: bool) -> Result<bool> {
    if strict { Ok(needle.is_identical(value)) } else { vm.loosely_equal(needle, value) }
}

fn find<'a>(vm: &mut Vm, needle: &Value, haystack: &'a Array, strict: bool) -> Result<Option<Key<'a>>> {
    // Beside a string that is not numeric, another string is equal only if it is the same.
    let text = needle.as_str().filter(|text| strict || text.first().is_some_and(|&first| first > b'9'));
    match (text, needle.as_int()) {
        (Some(text), _) => find_with(vm, needle, haystack, strict, |value| Some(value.as_str()? == text)),
        (_, Some(int)) => find_with(vm, needle, haystack, strict, |value| Some(value.as_int()? == int)),
        _ => find_with(vm, needle, haystack, strict, |_| None),
    }
}

/// `tell` answers at once for a value of the needle's own type.
#[inline(always)]
fn find_with<'a>(
    vm: &mut Vm,
    needle: &Value,
    haystack: &'a Array,
    strict: bool,
    tell: impl Fn(&Value) -> Option<bool>,
) -> Result<Option<Key<'a>>> {
    let mut next = haystack.packed_row().iter().take_while(|value| tell(value) == Some(false)).count();
    while let Some((position, value)) = haystack.next_from(next) {
        if tell(value).map_or_else(|| is_match(vm, needle, value, strict), Ok)? {
            return Ok(Some(haystack.key_at(position)));
        }
        next = position + 1;
    }
    Ok(None)
}

#[builtin(pure)]
fn in_array(vm: &mut Vm, needle: &Value, haystack: &Array, #[default(false)] strict: bool) -> Result<bool> {
    Ok(find(vm, needle, haystack, strict)?.is_some())
}

#[builtin(pure)]
#[returns("string|int|false")]
fn array_search(vm: &mut Vm, needle: &Value, haystack: &Array, #[default(false)] strict: bool) -> Result<Value> {
    Ok(find(vm, needle, haystack, strict)?.map_or(Value::FALSE, Value::from))
}

#[builtin(pure)]
fn array_keys(
    vm: &mut Vm,
    array: &Array,
    #[default(Value::UNDEF)] filter_value: &Value,
    #[default(false)] strict: bool,
) -> Result<Array> {
    if filter_value.is_undef() {
        return Ok(list_of(array.len(), array.iter().map(|(key, _)| key)));
    }
    let mut keys = Array::new();
    for (key, value) in array.iter() {
        if is_match(vm, filter_value, value, strict)? {
            keys.push(key);
        }
    }
    Ok(keys)
}

#[builtin(pure, intrinsic = ArrayKeyExists)]
fn array_key_exists(vm: &mut Vm, #[shown("")] key: &Value, array: &Array) -> Result<bool> {
    if let Some(key) = as_key(key) {
        return Ok(array.get(key).is_some());
    }
    let key = match key.kind() {
        Kind::Null => {
            let message =
                "Using null as the key parameter for array_key_exists() is deprecated, use an empty string instead";
            vm.deprecated(message)?;
            "".into()
        }
        Kind::Array(_) | Kind::Object(_) if !vm.frames().next().is_some_and(Frame::stands_for_opcode) => {
            return Err(vm.argument_error("TypeError", 1, "must be a valid array offset type"));
        }
        _ => vm.to_key(key, "on array")?,
    };
    array_key_exists(vm, &key, array)
}

#[builtin(pure, intrinsic = ArrayKeyExists)]
fn key_exists(vm: &mut Vm, #[shown("")] key: &Value, array: &Array) -> Result<bool> {
    array_key_exists(vm, key, array)
}

#[builtin]
fn array_count_values(vm: &mut Vm, array: &Array) -> Result<Array> {
    let mut counts = Array::new();
    for value in array.values() {
        match as_key(value) {
            Some(key) => {
                let count = counts.entry(key);
                *count = (count.as_int().unwrap_or(0) + 1).into();
            }
            None => vm.warn("array_count_values(): Can only count string and integer values, entry skipped")?,
        }
    }
    Ok(counts)
}

/// The first value that no later one beats by being `better`.
fn extreme(vm: &mut Vm, value: &Value, values: &[Value], better: Ordering) -> Result<Value> {
    if values.is_empty() {
        let array = value.as_array().ok_or_else(|| not_an_array(vm, 1, value))?;
        if let Some(best) = array.as_slice().and_then(|list| extreme_int(list, better)) {
            return Ok(best.into());
        }
        let mut elements = array.values();
        let Some(mut best) = elements.next() else {
            return Err(vm.argument_error("ValueError", 1, "must contain at least one element"));
        };
        for candidate in elements {
            if vm.compare(best, candidate)? == better.reverse() {
                best = candidate;
            }
        }
        return Ok(best.copied());
    }
    // PHP has a rule of its own for two arguments: `a < b ? a : b` and `a >= b ? a : b`.
    if let [other] = values {
        let first_wins = order_of(vm, value, other)?.is_some_and(|order| order.is_lt() == better.is_lt());
        return Ok(if first_wins { value } else { other }.clone());
    }
    let mut best = value;
    for candidate in values {
        if order_of(vm, candidate, best)? == Some(better) {
            best = candidate;
        }
    }
    Ok(best.clone())
}

/// Nothing unless the list is of integers.
fn extreme_int(list: &[Value], better: Ordering) -> Option<i64> {
    let pick = |best: i64, int: i64| if better.is_lt() { best.min(int) } else { best.max(int) };
    list.iter().try_fold(list.first()?.as_int()?, |best, value| Some(pick(best, value.as_int()?)))
}

/// Loose comparison, except that NAN has no order among numbers.
#[inline]
fn order_of(vm: &mut Vm, a: &Value, b: &Value) -> Result<Option<Ordering>> {
    Ok(match (a.kind(), b.kind()) {
        (Kind::Float(a), Kind::Float(b)) => a.partial_cmp(&b),
        (Kind::Int(a), Kind::Float(b)) => (a as f64).partial_cmp(&b),
        (Kind::Float(a), Kind::Int(b)) => a.partial_cmp(&(b as f64)),
        _ => Some(vm.compare(a, b)?),
    })
}

#[builtin(pure, intrinsic = Min)]
fn min(vm: &mut Vm, value: &Value, values: &[Value]) -> Result<Value> {
    extreme(vm, value, values, Ordering::Less)
}

#[builtin(pure, intrinsic = Max)]
fn max(vm: &mut Vm, value: &Value, values: &[Value]) -> Result<Value> {
    extreme(vm, value, values, Ordering::Greater)
}

/// Folds with `op`, which `on_integers` computes until it overflows.
fn total(
    vm: &mut Vm,
    array: &Array,
    (op, identity): (BinaryOp, i64),
    on_integers: impl Fn(i64, i64) -> Option<i64>,
    complaint: &str,
) -> Result<Number> {
    let mut total = Value::from(identity);
    for value in array.values() {
        if let Some(result) = total.as_int().zip(value.as_int()).and_then(|(a, b)| on_integers(a, b)) {
            total = result.into();
            continue;
        }
        let mut operand = value.copied();
        let is_supported = match operand.kind() {
            Kind::Str(text) => jitlab_runtime::number::parse_prefix(text).is_some(),
            kind => !matches!(kind, Kind::Array(_) | Kind::Object(_) | Kind::Resource(_)),
        };
        if !is_supported {
            vm.warn(format!("{complaint} is not supported on type {}", type_name(&operand)))?;
            if matches!(operand.kind(), Kind::Array(_) | Kind::Object(_)) {
                continue;
            }
            operand = vm.to_int(&operand)?.into();
        }
        total = vm.binary(op, &total, &operand)?;
    }
    vm.to_number(&total, "number")
}

#[builtin]
fn array_sum(vm: &mut Vm, array: &Array) -> Result<Number> {
    total(vm, array, (BinaryOp::Add, 0), i64::checked_add, "array_sum(): Addition")
}

#[builtin]
fn array_product(vm: &mut Vm, array: &Array) -> Result<Number> {
    total(vm, array, (BinaryOp::Mul, 1), i64::checked_mul, "array_product(): Multiplication")
}

#[cfg(test)]
mod tests {
    use crate::testing::php;

    #[test]
    fn two_arguments_have_their_own_rule_for_ties_and_nan() {
        let code = "foreach ([[1, NAN], [NAN, 1], [1.5, NAN], [NAN, 1.5], [1, 1.0], ['1', 1]] as [$a, $b]) {
                echo var_export(min($a, $b), true), ' ', var_export(max($a, $b), true), ', ';
            }";
        assert_eq!(php(code), "NAN NAN, 1 1, NAN NAN, 1.5 1.5, 1.0 1, 1 '1', ");
    }

    #[test]
    fn searching_is_loose_unless_told_otherwise() {
        let code = "$a = [null, '1', 1];
            echo json_encode([array_search(1, $a), array_search(1, $a, true), array_keys($a, null)]);";
        assert_eq!(php(code), "[1,2,[0]]");
    }

    #[test]
    fn a_sum_overflows_to_a_float() {
        let code = "echo json_encode([array_sum([PHP_INT_MAX, 1]), array_product(['2', 1.5]),
            count([1, [2]], COUNT_RECURSIVE)]);";
        assert_eq!(php(code), "[9.223372036854776e+18,3,3]");
    }
}
