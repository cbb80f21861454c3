//! The `preg_` functions that find: `preg_match`, `preg_match_all`, `preg_split` and `preg_grep`.

use std::ops::Range;

use jitlab_vm::builtin::{Library, OrFalse};
use jitlab_vm::{Array, Ref, Result, Str, Value, Vm, builtin, builtins};

use super::binding::Captures;
use super::pattern::{Matches, Pattern};
use crate::running::value_error;
use crate::string::bytes::slice;

pub(super) static LIBRARY: Library = Library {
    functions: builtins![preg_match, preg_match_all, preg_split, preg_grep],
    start: |engine| {
        engine.define("PREG_PATTERN_ORDER", PATTERN_ORDER);
        engine.define("PREG_SET_ORDER", SET_ORDER);
        engine.define("PREG_OFFSET_CAPTURE", OFFSET_CAPTURE);
        engine.define("PREG_UNMATCHED_AS_NULL", UNMATCHED_AS_NULL);
        engine.define("PREG_SPLIT_NO_EMPTY", SPLIT_NO_EMPTY);
        engine.define("PREG_SPLIT_DELIM_CAPTURE", SPLIT_DELIM_CAPTURE);
        engine.define("PREG_SPLIT_OFFSET_CAPTURE", SPLIT_OFFSET_CAPTURE);
        engine.define("PREG_GREP_INVERT", GREP_INVERT);
    },
    ..Library::EMPTY
};

const PATTERN_ORDER: i64 = 1;
const SET_ORDER: i64 = 2;
const ORDER_MASK: i64 = 0xff;
const OFFSET_CAPTURE: i64 = 256;
const UNMATCHED_AS_NULL: i64 = 512;
const SPLIT_NO_EMPTY: i64 = 1;
const SPLIT_DELIM_CAPTURE: i64 = 2;
const SPLIT_OFFSET_CAPTURE: i64 = 4;
const GREP_INVERT: i64 = 1;

#[inline(always)]
fn group_value(subject: &Str, group: Option<Range<usize>>, flags: i64) -> Value {
    let (offset, text) = match group {
        Some(range) => (range.start as i64, slice(subject, range).into()),
        None if flags & UNMATCHED_AS_NULL != 0 => (-1, Value::NULL),
        None => (-1, Str::empty().into()),
    };
    if flags & OFFSET_CAPTURE == 0 { text } else { with_offset(text, offset) }
}

fn with_offset(text: Value, offset: i64) -> Value {
    Array::from_iter([text, offset.into()]).into()
}

/// Lists a value for each group, under its name too if it has one. Of groups that share a name, it goes to
/// one that `took_part`.
#[inline]
fn by_group(
    pattern: &Pattern,
    values: impl ExactSizeIterator<Item = Value>,
    took_part: impl Fn(usize) -> bool,
) -> Array {
    if !pattern.has_names() {
        return values.collect();
    }
    let mut groups = Array::with_capacity(2 * values.len());
    for (number, value) in values.enumerate() {
        if let Some(name) = pattern.name(number)
            && (took_part(number) || groups.get(name).is_none())
        {
            groups.insert(name, value.clone());
        }
        groups.push(value);
    }
    groups
}

pub(super) fn match_array(pattern: &Pattern, captures: &Captures, flags: i64) -> Array {
    let count = if flags & UNMATCHED_AS_NULL != 0 { pattern.group_count() } else { captures.count() };
    let mut groups = by_group(
        pattern,
        (0..count).map(|group| group_value(captures.subject, captures.group(group), flags)),
        |group| captures.group(group).is_some(),
    );
    if let Some(mark) = captures.mark() {
        groups.insert_named("MARK", mark);
    }
    groups
}

fn in_pattern_order(pattern: &Pattern, found: &mut Matches, flags: i64) -> (usize, Array) {
    let (mut columns, mut marks) = (vec![Array::new(); pattern.group_count()], Array::new());
    for (index, captures) in found.enumerate() {
        for (group, column) in columns.iter_mut().enumerate() {
            column.push(group_value(captures.subject, captures.group(group), flags));
        }
        if let Some(mark) = captures.mark() {
            marks.insert(index as i64, mark);
        }
    }
    let count = columns[0].len();
    let mut groups = by_group(pattern, columns.into_iter().map(Value::from), |_| true);
    if !marks.is_empty() {
        groups.insert_named("MARK", marks);
    }
    (count, groups)
}

/// What `preg_match` finds, for other built-ins.
pub(crate) fn is_match(vm: &mut Vm, pattern: &Str, subject: &Str) -> Result<bool> {
    Ok(find::<false>(vm, pattern, subject, None, 0, 0)?.0 == Some(1))
}

/// Where each match is, for other built-ins. Gives nothing if the pattern does not compile.
pub(crate) fn match_ranges(vm: &mut Vm, pattern: &Str, subject: &Str) -> Result<Option<Vec<Range<usize>>>> {
    let Some(pattern) = Pattern::get(vm, pattern)? else { return Ok(None) };
    Ok(Some(pattern.matches(subject, 0).filter_map(|captures| captures.group(0)).collect()))
}

#[inline]
fn find<const ALL: bool>(
    vm: &mut Vm,
    pattern: &Str,
    subject: &Str,
    target: Option<&Ref>,
    flags: i64,
    offset: i64,
) -> Result<OrFalse<usize>> {
    let Some(pattern) = Pattern::get(vm, pattern)? else { return Ok(OrFalse(None)) };
    if offset == i64::MIN {
        return Err(value_error(vm, 5, &format!("must be greater than {offset}")));
    }
    let order = flags & ORDER_MASK;
    if order > if ALL { SET_ORDER } else { 0 } {
        return Err(value_error(vm, 4, "must be a PREG_* constant"));
    }
    let start = if offset < 0 { subject.len().saturating_add_signed(offset as isize) } else { offset as usize };
    let mut found = pattern.matches(subject, start);
    let count = match target {
        None if ALL => found.by_ref().count(),
        None => found.next().is_some().into(),
        Some(target) => {
            let (count, groups) = if !ALL {
                found.next().map_or_else(Default::default, |captures| (1, match_array(&pattern, &captures, flags)))
            } else if order == SET_ORDER || start > subject.len() {
                let sets: Array = found.by_ref().map(|captures| match_array(&pattern, &captures, flags)).collect();
                (sets.len(), sets)
            } else {
                in_pattern_order(&pattern, &mut found, flags)
            };
            vm.assign_reference(target, groups.into())?;
            count
        }
    };
    Ok(OrFalse((!found.has_failed).then_some(count)))
}

macro_rules! finder {
    ($name:ident, $all:literal) => {
        #[builtin]
        fn $name(
            vm: &mut Vm,
            pattern: &Str,
            subject: &Str,
            matches: Option<&Ref>,
            #[default(0_i64)] flags: i64,
            #[default(0_i64)] offset: i64,
        ) -> Result<OrFalse<usize>> {
            find::<$all>(vm, pattern, subject, matches, flags, offset)
        }
    };
}

finder!(preg_match, false);
finder!(preg_match_all, true);

#[builtin]
fn preg_split(
    vm: &mut Vm,
    pattern: &Str,
    subject: &Str,
    #[default(-1_i64)] limit: i64,
    #[default(0_i64)] flags: i64,
) -> Result<OrFalse<Array>> {
    let Some(pattern) = Pattern::get(vm, pattern)? else { return Ok(OrFalse(None)) };
    let piece_flags = if flags & SPLIT_OFFSET_CAPTURE != 0 { OFFSET_CAPTURE } else { 0 };
    let mut pieces = Array::new();
    let mut add = |piece: Option<Range<usize>>| {
        let is_wanted = flags & SPLIT_NO_EMPTY == 0 || piece.as_ref().is_some_and(|range| !range.is_empty());
        is_wanted && pieces.push(group_value(subject, piece, piece_flags))
    };
    let mut room = if matches!(limit, -1 | 0) { i64::MAX } else { limit };
    let (mut found, mut start) = (pattern.matches(subject, 0), 0);
    while room > 1
        && let Some(captures) = found.next()
    {
        room -= i64::from(add(Some(start..captures.whole().start)));
        if flags & SPLIT_DELIM_CAPTURE != 0 {
            (1..captures.count()).for_each(|group| _ = add(captures.group(group)));
        }
        start = captures.whole().end;
    }
    add(Some(start..subject.len()));
    Ok(OrFalse((!found.has_failed).then_some(pieces)))
}

#[builtin]
fn preg_grep(vm: &mut Vm, pattern: &Str, array: &Array, #[default(0_i64)] flags: i64) -> Result<OrFalse<Array>> {
    let Some(pattern) = Pattern::get(vm, pattern)? else { return Ok(OrFalse(None)) };
    let mut kept = Array::new();
    for (key, element) in array.iter() {
        let subject = vm.to_str(&element.copied())?;
        let mut found = pattern.matches(&subject, 0);
        let is_match = found.next().is_some();
        if found.has_failed {
            break;
        }
        if is_match != (flags & GREP_INVERT != 0) {
            kept.insert(key, element.clone());
        }
    }
    Ok(OrFalse(Some(kept)))
}

#[cfg(test)]
mod tests {
    use crate::testing::json_of;

    #[test]
    fn groups_have_names_marks_and_offsets() {
        assert_eq!(
            json_of(
                r#"preg_match("/(?<n>a)(x)?(b)(*:m)(y)?/", "-ab", $m), $m, preg_match_all("/a/", "ba", $m, 256), $m"#
            ),
            r#"[1,{"0":"ab","n":"a","1":"a","2":"","3":"b","MARK":"m"},1,[[["a",1]]]]"#
        );
    }

    #[test]
    fn empty_matches_step_by_characters() {
        assert_eq!(
            json_of(r#"preg_split("//u", "añ"), preg_split("/(,)/", "a,,b", 2, PREG_SPLIT_DELIM_CAPTURE)"#),
            r#"[["","a","\u00f1",""],["a",",",",b"]]"#
        );
    }

    #[test]
    fn failures_are_recorded() {
        assert_eq!(
            json_of(r#"preg_match("/a/u", "\xff"), preg_last_error(), @preg_match("/(/", ""), preg_last_error()"#),
            r#"[false,4,false,1]"#
        );
    }
}
