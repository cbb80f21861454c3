//! Arrays as sets: differences, intersections and `array_unique`.

use std::cmp::Ordering;

use jitlab_vm::builtin::Library;
use jitlab_vm::{Array, Callable, Key, Result, Value, Vm, builtin, builtins};

use super::elements::{gather, not_an_array};
use super::hybrid_sort;
use super::sort::{Order, SORT_STRING, ask, ranked};
use crate::running::running_name;

pub(super) static LIBRARY: Library = Library {
    functions: builtins![
        array_unique,
        array_diff,
        array_intersect,
        array_diff_key,
        array_intersect_key,
        array_diff_assoc,
        array_intersect_assoc,
        array_udiff,
        array_uintersect,
        array_diff_ukey,
        array_intersect_ukey,
        array_udiff_assoc,
        array_uintersect_assoc,
        array_diff_uassoc,
        array_intersect_uassoc,
        array_udiff_uassoc,
        array_uintersect_uassoc
    ],
    ..Library::EMPTY
};

/// The elements whose place in `kept` is true.
fn select(array: &Array, kept: &[bool]) -> Array {
    gather(array.iter().zip(kept).filter_map(|(element, &kept)| kept.then_some(element)), true)
}

/// As [`select`], but from a copy, which keeps the array's internal pointer and its next index.
fn prune(array: &Array, kept: &[bool]) -> Array {
    let mut copy = array.clone();
    copy.separate();
    for ((key, _), _) in array.iter().zip(kept).filter(|(_, kept)| !**kept) {
        copy.remove(key);
    }
    copy
}

/// Runs `use_key` on a key that is the same for two values just if their string forms are.
#[inline]
fn with_text_key<R>(vm: &mut Vm, value: &Value, use_key: impl FnOnce(Key) -> R) -> Result<R> {
    Ok(match value.as_int() {
        Some(int) => use_key(Key::Int(int)),
        None => use_key(Key::from(&vm.to_str(value)?)),
    })
}

#[builtin]
fn array_unique(
    vm: &mut Vm,
    array: &Array,
    #[default(SORT_STRING)]
    #[spelled("SORT_STRING")]
    flags: i64,
) -> Result<Array> {
    if array.len() < 2 {
        return Ok(array.clone());
    }
    let mut kept = vec![true; array.len()];
    if flags == SORT_STRING {
        let mut seen = Array::new();
        for (value, kept) in array.values().zip(&mut kept) {
            *kept = with_text_key(vm, value, |key| std::mem::replace(seen.entry(key), Value::TRUE).is_null())?;
        }
    } else {
        let mut order = Order::of_flags(flags);
        // PHP leaves ties unbroken here, which shows when the order is not transitive.
        let mut ranks: Vec<_> = array.values().enumerate().collect();
        hybrid_sort::sort(&mut ranks, |a, b| Ok(order.compare(vm, a.1, b.1)?.is_gt()))?;
        let mut last_kept = ranks[0];
        for &item in &ranks[1..] {
            if order.compare(vm, last_kept.1, item.1)?.is_ne() {
                last_kept = item;
            } else if item.0 < last_kept.0 {
                kept[std::mem::replace(&mut last_kept, item).0] = false;
            } else {
                kept[item.0] = false;
            }
        }
    }
    Ok(if flags == SORT_STRING { select(array, &kept) } else { prune(array, &kept) })
}

/// How the keys, or the values, of two elements are matched.
#[derive(Clone, Copy)]
enum Rule<C = Callable> {
    Ignored,
    /// The same key, or values with the same string form.
    Equal,
    Callback(C),
}

impl Rule<()> {
    /// Takes the rule's callback, if it has one, off the end of the arguments.
    fn resolve(self, vm: &mut Vm, rest: &mut &[Value], least: usize, given: usize) -> Result<Rule> {
        match self {
            Self::Ignored => Ok(Rule::Ignored),
            Self::Equal => Ok(Rule::Equal),
            Self::Callback(()) => {
                let number = rest.len() + 1;
                let Some(callback) = rest.split_off_last() else {
                    let message = format!("{}() expects at least {least} arguments, {given} given", running_name(vm));
                    return Err(vm.throw_new("ArgumentCountError", message));
                };
                vm.resolve_callable(callback)?.map(Rule::Callback).map_err(|reason| {
                    vm.argument_error("TypeError", number, format!("must be a valid callback, {reason}"))
                })
            }
        }
    }
}

impl Rule {
    fn matches_values(&self, vm: &mut Vm, a: &Value, b: &Value) -> Result<bool> {
        Ok(match self {
            Self::Ignored => true,
            Self::Equal => vm.to_str(a)? == vm.to_str(b)?,
            Self::Callback(callback) => ask(vm, callback, a, b)?.is_eq(),
        })
    }
}

struct Comparison {
    keys: Rule,
    values: Rule,
    /// Whether an element is kept if it is in every other array, rather than in none.
    intersect: bool,
}

impl Comparison {
    /// Clears the place in `kept` of each element of `array` that `other` rules out.
    fn rule_out(&self, vm: &mut Vm, array: &Array, other: &Array, kept: &mut [bool]) -> Result<()> {
        match (&self.keys, &self.values) {
            (Rule::Ignored, _) => {
                let mut texts = Array::new();
                other.values().try_for_each(|value| with_text_key(vm, value, |key| texts.insert(key, true)))?;
                self.retain(array, kept, |_, value| with_text_key(vm, value, |key| texts.get(key).is_some()))
            }
            (Rule::Equal, values) => self.retain(array, kept, |key, value| {
                other.get(key).map_or(Ok(false), |counterpart| values.matches_values(vm, value, counterpart))
            }),
            // Programs pass key callbacks that tell only equal from unequal, so every pair is tried.
            (Rule::Callback(callback), values) => self.retain(array, kept, |key, value| {
                for (other_key, counterpart) in other.iter() {
                    if ask(vm, callback, &key.into(), &other_key.into())?.is_eq() {
                        return values.matches_values(vm, value, counterpart);
                    }
                }
                Ok(false)
            }),
        }
    }

    fn retain(
        &self,
        array: &Array,
        kept: &mut [bool],
        mut is_found: impl FnMut(Key, &Value) -> Result<bool>,
    ) -> Result<()> {
        for ((key, value), kept) in array.iter().zip(kept).filter(|(_, kept)| **kept) {
            *kept = is_found(key, value)? == self.intersect;
        }
        Ok(())
    }

    /// Sorts the arrays and walks them together. Programs can see the comparisons, so they are PHP's, in its order.
    fn rule_out_by_merging(&self, vm: &mut Vm, array: &Array, others: &[&Array], kept: &mut [bool]) -> Result<()> {
        let mut order = match &self.values {
            Rule::Callback(callback) => Order::Callback { callback, has_returned_bool: false },
            _ => Order::Text { ignore_case: false },
        };
        let mut compare = |a: &Value, b: &Value| order.compare(vm, a, b);
        let ours = ranked(array.values(), &mut compare)?;
        let theirs = others.iter().map(|other| Ok(ranked(other.values(), &mut compare)?.into_iter().peekable()));
        let (mut theirs, mut at) = (theirs.collect::<Result<Vec<_>>>()?, 0);
        while let Some((_, value)) = ours.get(at) {
            let (mut is_kept, mut next_shared) = (true, None);
            for other in &mut theirs {
                let mut order = Ordering::Greater;
                while order.is_gt()
                    && let Some((_, candidate)) = other.peek()
                {
                    order = compare(value, candidate)?;
                    other.next_if(|_| order.is_ge());
                }
                if order.is_eq() != self.intersect {
                    (is_kept, next_shared) = (false, self.intersect.then(|| other.peek().map(|&(_, value)| value)));
                    break;
                }
            }
            // The elements that follow share this one's fate while they are equal to it, or below the next shared one.
            loop {
                kept[ours[at].0] = is_kept;
                at += 1;
                let shares_fate = match (ours.get(at), &next_shared) {
                    (None, _) => false,
                    (Some(_), Some(None)) => true,
                    (Some((_, next)), Some(Some(bound))) => compare(next, bound)?.is_lt(),
                    (Some((_, next)), None) => compare(ours[at - 1].1, next)?.is_eq(),
                };
                if !shares_fate {
                    break;
                }
            }
        }
        Ok(())
    }
}

fn compare_sets(
    vm: &mut Vm,
    array: &Array,
    mut rest: &[Value],
    keys: Rule<()>,
    values: Rule<()>,
    intersect: bool,
) -> Result<Array> {
    let least = 1 + [&keys, &values].iter().filter(|rule| matches!(rule, Rule::Callback(()))).count();
    let given = 1 + rest.len();
    let (keys, values) = (keys.resolve(vm, &mut rest, least, given)?, values.resolve(vm, &mut rest, least, given)?);
    let comparison = Comparison { keys, values, intersect };
    let others = (2..).zip(rest).map(|(number, other)| other.as_array().ok_or_else(|| not_an_array(vm, number, other)));
    let others = others.collect::<Result<Vec<_>>>()?;
    let mut kept = vec![true; array.len()];
    // Each conversion of an array to a string warns.
    let nests = |array: &Array| array.values().any(|value| value.dereferenced().as_array().is_some());
    let is_observed = matches!(comparison.values, Rule::Callback(_))
        || intersect && (nests(array) || others.iter().copied().any(nests));
    if matches!(comparison.keys, Rule::Ignored) && is_observed {
        comparison.rule_out_by_merging(vm, array, &others, &mut kept)?;
    } else {
        others.iter().try_for_each(|other| comparison.rule_out(vm, array, other, &mut kept))?;
    }
    Ok(match (&comparison.keys, &comparison.values) {
        (Rule::Ignored, Rule::Equal) if !intersect => {
            let is_unchanged = if array.len() == 1 { kept[0] } else { others.iter().all(|other| other.is_empty()) };
            if is_unchanged && !array.is_empty() { array.clone() } else { select(array, &kept) }
        }
        (Rule::Equal, _) => select(array, &kept),
        _ => prune(array, &kept),
    })
}

macro_rules! set_functions {
    ($($difference:ident, $intersection:ident: $keys:expr, $values:expr;)*) => {$(
        #[builtin]
        fn $difference(vm: &mut Vm, array: &Array, rest: &[Value]) -> Result<Array> {
            compare_sets(vm, array, rest, $keys, $values, false)
        }

        #[builtin]
        fn $intersection(vm: &mut Vm, array: &Array, rest: &[Value]) -> Result<Array> {
            compare_sets(vm, array, rest, $keys, $values, true)
        }
    )*};
}

// Each row gives the rule for keys, then the rule for values.
set_functions! {
    array_diff, array_intersect: Rule::Ignored, Rule::Equal;
    array_udiff, array_uintersect: Rule::Ignored, Rule::Callback(());
    array_diff_key, array_intersect_key: Rule::Equal, Rule::Ignored;
    array_diff_assoc, array_intersect_assoc: Rule::Equal, Rule::Equal;
    array_udiff_assoc, array_uintersect_assoc: Rule::Equal, Rule::Callback(());
    array_diff_ukey, array_intersect_ukey: Rule::Callback(()), Rule::Ignored;
    array_diff_uassoc, array_intersect_uassoc: Rule::Callback(()), Rule::Equal;
    array_udiff_uassoc, array_uintersect_uassoc: Rule::Callback(()), Rule::Callback(());
}

#[cfg(test)]
mod tests {
    use crate::testing::php;

    #[test]
    fn values_match_by_their_string_form() {
        let code = "echo json_encode([array_diff([1, '1', '01', 2.0], ['1', 2]), array_unique([1, '1', true, 'a'])]);";
        assert_eq!(php(code), r#"[{"2":"01"},{"0":1,"3":"a"}]"#);
    }

    #[test]
    fn callbacks_decide_what_is_equal() {
        let code = "$by = fn($a, $b) => abs($a) <=> abs($b);
            echo json_encode([array_udiff([3, -1, 2, 1], [1], $by),
                array_intersect_ukey([-1 => 0, 2 => 0], [1 => 5], $by)]);";
        assert_eq!(php(code), r#"[{"0":3,"2":2},{"-1":0}]"#);
    }
}
