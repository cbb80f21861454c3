//! The sorting functions, and the orders that they sort by.

use std::cmp::Ordering;

use jitlab_vm::builtin::Library;
use jitlab_vm::{Array, Callable, Class, ClassKind, Kind, Ref, Result, Tag, Value, Vm, builtin, builtins};

use super::elements::{add_renumbered, list_of, read_array};
use super::hybrid_sort;
use super::natural::natural_order;
use crate::running::running_name;

pub(super) const SORT_REGULAR: i64 = 0;
const SORT_NUMERIC: i64 = 1;
pub(super) const SORT_STRING: i64 = 2;
const SORT_DESC: i64 = 3;
const SORT_ASC: i64 = 4;
const SORT_LOCALE_STRING: i64 = 5;
const SORT_NATURAL: i64 = 6;
const SORT_FLAG_CASE: i64 = 8;

pub(super) static LIBRARY: Library = Library {
    functions: builtins![
        sort,
        rsort,
        usort,
        asort,
        arsort,
        uasort,
        ksort,
        krsort,
        uksort,
        natsort,
        natcasesort,
        array_multisort
    ],
    start: |engine| {
        for (name, value) in [
            ("SORT_REGULAR", SORT_REGULAR),
            ("SORT_NUMERIC", SORT_NUMERIC),
            ("SORT_STRING", SORT_STRING),
            ("SORT_DESC", SORT_DESC),
            ("SORT_ASC", SORT_ASC),
            ("SORT_LOCALE_STRING", SORT_LOCALE_STRING),
            ("SORT_NATURAL", SORT_NATURAL),
            ("SORT_FLAG_CASE", SORT_FLAG_CASE),
        ] {
            engine.define(name, value);
        }
    },
    ..Library::EMPTY
};

pub(super) enum Order<'a> {
    Regular,
    Numeric,
    Text { ignore_case: bool },
    Natural { ignore_case: bool },
    Callback { callback: &'a Callable, has_returned_bool: bool },
}

impl<'a> Order<'a> {
    pub fn of_flags(flags: i64) -> Self {
        let ignore_case = flags & SORT_FLAG_CASE != 0;
        match flags & !SORT_FLAG_CASE {
            SORT_NUMERIC => Self::Numeric,
            SORT_STRING => Self::Text { ignore_case },
            SORT_LOCALE_STRING => Self::Text { ignore_case: false },
            SORT_NATURAL => Self::Natural { ignore_case },
            _ => Self::Regular,
        }
    }

    pub fn of_callback(callback: &'a Callable) -> Self {
        Self::Callback { callback, has_returned_bool: false }
    }

    #[inline]
    pub fn compare(&mut self, vm: &mut Vm, a: &Value, b: &Value) -> Result<Ordering> {
        Ok(match self {
            Self::Regular => match b.kind() {
                // Enum cases have no order, but `array_unique` needs equal ones side by side.
                Kind::Object(case) if Class::of(case).kind == ClassKind::Enum => {
                    a.dereferenced().as_object().map_or(Ordering::Less, |other| other.id().cmp(&case.id()))
                }
                _ => vm.compare(a, b)?,
            },
            Self::Numeric => vm.to_float(a)?.partial_cmp(&vm.to_float(b)?).unwrap_or(Ordering::Greater),
            Self::Text { ignore_case: false } => vm.to_str(a)?[..].cmp(&vm.to_str(b)?),
            Self::Text { ignore_case: true } => {
                let (a, b) = (vm.to_str(a)?, vm.to_str(b)?);
                a.iter().map(u8::to_ascii_lowercase).cmp(b.iter().map(u8::to_ascii_lowercase))
            }
            Self::Natural { ignore_case } => natural_order(&vm.to_str(a)?, &vm.to_str(b)?, *ignore_case),
            Self::Callback { callback, has_returned_bool } => {
                let answer = vm.call(callback, [a.copied(), b.copied()])?;
                if let Some(answer) = answer.as_int() {
                    return Ok(answer.cmp(&0));
                }
                if matches!(answer.kind(), Kind::Bool(_)) && !std::mem::replace(has_returned_bool, true) {
                    deprecate_bool_answer(vm)?;
                }
                // `false` is "less or equal", so the question is put the other way round.
                if answer.tag() == Tag::False {
                    ask(vm, callback, b, a)?.reverse()
                } else {
                    vm.to_int(&answer)?.cmp(&0)
                }
            }
        })
    }
}

/// What a comparison callback says of two values.
pub(super) fn ask(vm: &mut Vm, callback: &Callable, a: &Value, b: &Value) -> Result<Ordering> {
    let answer = vm.call(callback, [a.copied(), b.copied()])?;
    Ok(vm.to_int(&answer)?.cmp(&0))
}

#[cold]
fn deprecate_bool_answer(vm: &mut Vm) -> Result<()> {
    let function = running_name(vm);
    vm.deprecated(format!(
        "{function}(): Returning bool from comparison function is deprecated, \
         return an integer less than, equal to, or greater than zero"
    ))
}

/// The values in stable order, each with its place in `values`.
pub(super) fn ranked<'v>(
    values: impl Iterator<Item = &'v Value>,
    mut compare: impl FnMut(&Value, &Value) -> Result<Ordering>,
) -> Result<Vec<(usize, &'v Value)>> {
    let mut items: Vec<_> = values.enumerate().collect();
    hybrid_sort::sort(&mut items, |a, b| Ok(compare(a.1, b.1)?.then(a.0.cmp(&b.0)).is_gt()))?;
    Ok(items)
}

#[derive(Clone, Copy, PartialEq)]
enum Subject {
    /// The values, which lose their keys.
    List,
    Values,
    Keys,
}

#[derive(Clone, Copy, PartialEq)]
enum Direction {
    Rising,
    Falling,
}

impl Direction {
    fn apply(self, order: Ordering) -> Ordering {
        if self == Self::Falling { order.reverse() } else { order }
    }
}

pub(crate) fn replace_reordered(reference: &Ref, mut reordered: Array) {
    if let Some(original) = reference.get().as_array() {
        reordered.succeed(original);
    }
    reference.replace(reordered.into());
}

fn sort_in(vm: &mut Vm, reference: &Ref, subject: Subject, direction: Direction, mut order: Order) -> Result<bool> {
    let array = read_array(vm, reference)?;
    if array.is_empty() {
        return Ok(true);
    }
    if let (Subject::List, Order::Regular) = (subject, &order)
        && let Some(mut integers) = array.values().map(Value::as_int).collect::<Option<Vec<i64>>>()
    {
        integers.sort_unstable_by(|a, b| direction.apply(a.cmp(b)));
        replace_reordered(reference, Array::from_iter(integers));
        return Ok(true);
    }
    let compare = |a: &Value, b: &Value| Ok(direction.apply(order.compare(vm, a, b)?));
    let keys: Vec<Value>;
    let ranks = if subject == Subject::Keys {
        keys = array.iter().map(|(key, _)| key.into()).collect();
        ranked(keys.iter(), compare)?
    } else {
        ranked(array.values(), compare)?
    };
    let sorted = if subject == Subject::List {
        list_of(ranks.len(), ranks.iter().map(|(_, value)| value.element_copy()))
    } else {
        let elements: Vec<_> = array.iter().collect();
        super::elements::gather(ranks.iter().map(|&(place, _)| elements[place]), true)
    };
    replace_reordered(reference, sorted);
    Ok(true)
}

macro_rules! sorts {
    ($($subject:ident: $rising:ident, $falling:ident, $by_callback:ident;)*) => {$(
        #[builtin]
        #[returns("true")]
        pub(crate) fn $rising(
            vm: &mut Vm,
            #[shown("array")] array: &Ref,
            #[default(SORT_REGULAR)] #[spelled("SORT_REGULAR")] flags: i64,
        ) -> Result<bool> {
            sort_in(vm, array, Subject::$subject, Direction::Rising, Order::of_flags(flags))
        }

        #[builtin]
        #[returns("true")]
        fn $falling(
            vm: &mut Vm,
            #[shown("array")] array: &Ref,
            #[default(SORT_REGULAR)] #[spelled("SORT_REGULAR")] flags: i64,
        ) -> Result<bool> {
            sort_in(vm, array, Subject::$subject, Direction::Falling, Order::of_flags(flags))
        }

        #[builtin]
        #[returns("true")]
        pub(crate) fn $by_callback(vm: &mut Vm, #[shown("array")] array: &Ref, callback: Callable) -> Result<bool> {
            sort_in(vm, array, Subject::$subject, Direction::Rising, Order::of_callback(&callback))
        }
    )*};
}

sorts! {
    List: sort, rsort, usort;
    Values: asort, arsort, uasort;
    Keys: ksort, krsort, uksort;
}

#[builtin]
#[returns("true")]
pub(crate) fn natsort(vm: &mut Vm, #[shown("array")] array: &Ref) -> Result<bool> {
    sort_in(vm, array, Subject::Values, Direction::Rising, Order::Natural { ignore_case: false })
}

#[builtin]
#[returns("true")]
pub(crate) fn natcasesort(vm: &mut Vm, #[shown("array")] array: &Ref) -> Result<bool> {
    sort_in(vm, array, Subject::Values, Direction::Rising, Order::Natural { ignore_case: true })
}

/// An array given to `array_multisort`, with the flags that follow it.
struct Column<'a> {
    reference: Option<&'a Ref>,
    array: Array,
    direction: Option<Direction>,
    flags: Option<i64>,
}

fn columns_of<'a>(vm: &mut Vm, arguments: impl Iterator<Item = &'a Value>) -> Result<Vec<Column<'a>>> {
    let mut columns: Vec<Column> = Vec::new();
    for (number, argument) in (1..).zip(arguments) {
        let repeated = match (argument.kind(), columns.last_mut()) {
            (Kind::Array(array), _) => {
                let reference = argument.as_reference();
                columns.push(Column { reference, array: array.clone(), direction: None, flags: None });
                false
            }
            (Kind::Int(flags), column) => match flags & !SORT_FLAG_CASE {
                SORT_ASC => column.is_none_or(|column| column.direction.replace(Direction::Rising).is_some()),
                SORT_DESC => column.is_none_or(|column| column.direction.replace(Direction::Falling).is_some()),
                SORT_REGULAR..=SORT_NATURAL => column.is_none_or(|column| column.flags.replace(flags).is_some()),
                _ => return Err(vm.argument_error("ValueError", number, "must be a valid sort flag")),
            },
            _ => return Err(vm.argument_error("TypeError", number, "must be an array or a sort flag")),
        };
        if repeated {
            let complaint = "must be an array or a sort flag that has not already been specified";
            return Err(vm.argument_error("TypeError", number, complaint));
        }
    }
    Ok(columns)
}

#[builtin]
#[returns("true")]
fn array_multisort(vm: &mut Vm, #[php("&?")] array: &Ref, #[php("&?")] rest: &[Value]) -> Result<bool> {
    let first = Value::from(array);
    let columns = columns_of(vm, std::iter::once(&first).chain(rest))?;
    let len = columns[0].array.len();
    if columns.iter().any(|column| column.array.len() != len) {
        return Err(vm.throw_new("ValueError", "Array sizes are inconsistent"));
    }
    let cells: Vec<Vec<_>> = columns.iter().map(|column| column.array.iter().collect()).collect();
    let mut rows: Vec<usize> = (0..len).collect();
    hybrid_sort::sort(&mut rows, |&a, &b| {
        for (column, cells) in columns.iter().zip(&cells) {
            let order = Order::of_flags(column.flags.unwrap_or(SORT_REGULAR)).compare(vm, cells[a].1, cells[b].1)?;
            if order.is_ne() {
                return Ok(column.direction.unwrap_or(Direction::Rising).apply(order).is_gt());
            }
        }
        Ok(a > b)
    })?;
    for (column, cells) in columns.iter().zip(&cells) {
        let mut sorted = Array::new();
        rows.iter().for_each(|&row| add_renumbered(&mut sorted, cells[row].0, cells[row].1.element_copy()));
        if let Some(reference) = column.reference {
            replace_reordered(reference, sorted);
        }
    }
    Ok(true)
}

#[cfg(test)]
mod tests {
    use crate::testing::php;

    #[test]
    fn equal_values_keep_their_order_in_either_direction() {
        let code = "$a = $b = ['x' => 1, 'y' => 0, 'z' => 1]; asort($a); arsort($b); echo json_encode([$a, $b]);";
        assert_eq!(php(code), r#"[{"y":0,"x":1,"z":1},{"x":1,"z":1,"y":0}]"#);
    }

    #[test]
    fn flags_choose_the_order() {
        let code = "$a = $b = [10, 9, '1e1', 2]; sort($a); sort($b, SORT_STRING); echo json_encode([$a, $b]);";
        assert_eq!(php(code), r#"[[2,9,10,"1e1"],[10,"1e1",2,9]]"#);
    }

    #[test]
    fn later_arrays_break_the_ties_of_earlier_ones() {
        let code = "$a = [2, 1, 2]; $b = [1, 5, 3]; $order = SORT_DESC; array_multisort($a, $b, $order);
            echo json_encode([$a, $b]);";
        assert_eq!(php(code), "[[1,2,2],[5,3,1]]");
    }
}
