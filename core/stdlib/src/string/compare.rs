//! Putting strings in order, and measuring how alike they are.

use jitlab_vm::builtin::{BadArgument, Builtin, Library, OrBadArgument};
use jitlab_vm::{Ref, Result, Str, Vm, builtin, builtins};

use super::bytes::clamped_range;
use crate::array::natural::natural_order;

pub(super) static LIBRARY: Library = Library {
    functions: builtins![
        strcmp,
        strcasecmp,
        strncmp,
        strncasecmp,
        substr_compare,
        strnatcmp,
        strnatcasecmp,
        levenshtein,
        similar_text,
    ],
    ..Library::EMPTY
};

/// The only locale is C.
pub(super) const STRCOLL: Builtin = Builtin { name: "strcoll", ..strcmp::BUILTIN };

/// The difference of the first bytes that differ, or else the order of the lengths.
#[inline]
fn difference(a: &[u8], b: &[u8], ignore_case: bool) -> i64 {
    let fold = |byte: &u8| i64::from(if ignore_case { byte.to_ascii_lowercase() } else { *byte });
    let mut differences = a.iter().zip(b).map(|(a, b)| fold(a) - fold(b));
    differences.find(|&difference| difference != 0).unwrap_or(a.len().cmp(&b.len()) as i64)
}

fn prefix_difference(argument: usize, texts: [&[u8]; 2], length: i64, ignore_case: bool) -> OrBadArgument<i64> {
    let length =
        usize::try_from(length).map_err(|_| BadArgument::new(argument, "must be greater than or equal to 0"))?;
    let [a, b] = texts.map(|text| &text[..length.min(text.len())]);
    Ok(difference(a, b, ignore_case))
}

#[builtin(pure)]
fn strcmp(string1: &Str, string2: &Str) -> i64 {
    difference(string1, string2, false)
}

#[builtin(pure)]
fn strcasecmp(string1: &Str, string2: &Str) -> i64 {
    difference(string1, string2, true)
}

#[builtin(pure)]
fn strncmp(string1: &Str, string2: &Str, length: i64) -> OrBadArgument<i64> {
    prefix_difference(3, [string1, string2], length, false)
}

#[builtin(pure)]
fn strncasecmp(string1: &Str, string2: &Str, length: i64) -> OrBadArgument<i64> {
    prefix_difference(3, [string1, string2], length, true)
}

#[builtin]
fn substr_compare(
    haystack: &Str,
    needle: &Str,
    offset: i64,
    length: Option<i64>,
    #[default(false)] case_insensitive: bool,
) -> OrBadArgument<i64> {
    if offset > haystack.len() as i64 && length.is_none_or(|length| length > 0) {
        return Err(BadArgument::new(3, "must be contained in argument #1 ($haystack)"));
    }
    let part = &haystack[clamped_range(haystack.len(), offset, None)];
    prefix_difference(4, [part, needle], length.unwrap_or(i64::MAX), case_insensitive)
}

#[builtin]
fn strnatcmp(string1: &Str, string2: &Str) -> i64 {
    natural_order(string1, string2, false) as i64
}

#[builtin]
fn strnatcasecmp(string1: &Str, string2: &Str) -> i64 {
    natural_order(string1, string2, true) as i64
}

#[builtin]
fn levenshtein(
    string1: &Str,
    string2: &Str,
    #[default(1_i64)] insertion_cost: i64,
    #[default(1_i64)] replacement_cost: i64,
    #[default(1_i64)] deletion_cost: i64,
) -> i64 {
    let mut row: Vec<i64> = (0..=string2.len() as i64).map(|len| len.wrapping_mul(insertion_cost)).collect();
    for a in string1.iter() {
        let mut diagonal = row[0];
        row[0] = diagonal.wrapping_add(deletion_cost);
        for (column, b) in string2.iter().enumerate() {
            let replaced = diagonal.wrapping_add(if a == b { 0 } else { replacement_cost });
            diagonal = row[column + 1];
            row[column + 1] =
                replaced.min(diagonal.wrapping_add(deletion_cost)).min(row[column].wrapping_add(insertion_cost));
        }
    }
    row[string2.len()]
}

/// Counts the longest common run, and then the same on each side of it.
#[builtin]
fn similar_text(vm: &mut Vm, string1: &Str, string2: &Str, percent: Option<&Ref>) -> Result<usize> {
    let (mut common, mut pending) = (0, vec![(&string1[..], &string2[..])]);
    while let Some((a, b)) = pending.pop() {
        let (mut longest, mut start_a, mut start_b) = (0, 0, 0);
        for i in 0..a.len() {
            for j in 0..b.len() {
                // A longer run also matches one byte past the longest so far.
                match (a.get(i + longest), b.get(j + longest)) {
                    (Some(x), Some(y)) if x == y => {}
                    (Some(_), Some(_)) => continue,
                    _ => break,
                }
                let len = a[i..].iter().zip(&b[j..]).take_while(|(a, b)| a == b).count();
                if len > longest {
                    (longest, start_a, start_b) = (len, i, j);
                }
            }
        }
        if longest > 0 {
            common += longest;
            pending.extend([(&a[..start_a], &b[..start_b]), (&a[start_a + longest..], &b[start_b + longest..])]);
        }
    }
    if let Some(percent) = percent {
        vm.assign_reference(percent, (common as f64 * 200.0 / (string1.len() + string2.len()).max(1) as f64).into())?;
    }
    Ok(common)
}

#[cfg(test)]
mod tests {
    use crate::testing::json_of;

    #[test]
    fn orders() {
        assert_eq!(
            json_of(
                r#"strcmp("a", "d"), strncasecmp("Ab", "aC", 1), version_compare("1.0rc1", "1.0"), levenshtein("kit", "sits")"#
            ),
            r#"[-3,0,-1,2]"#
        );
    }

    #[test]
    fn versions_compare_with_every_spelling_of_an_operator() {
        let holding = r#"implode(' ', array_filter(explode(' ', '< lt <= le > gt >= ge == = eq != <> ne'),
            fn($operator) => version_compare('1.0', '1.00', $operator)))"#;
        assert_eq!(json_of(holding), r#"["<= le >= ge == = eq"]"#);
    }
}
