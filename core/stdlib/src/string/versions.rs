//! `version_compare`.

use std::borrow::Cow;
use std::cmp::Ordering;

use jitlab_vm::builtin::Library;
use jitlab_vm::{Result, Str, Value, Vm, builtin, builtins};

use crate::language::types::parse_in_base;
use crate::running::value_error;

pub(super) static LIBRARY: Library = Library { functions: builtins![version_compare], ..Library::EMPTY };

/// Stands for a number of any size, when the other version has a word there.
const ANY_NUMBER: &[u8] = b"#";

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Rank {
    Unknown,
    Dev,
    Alpha,
    Beta,
    Candidate,
    Number,
    Patch,
}

fn rank(part: &[u8]) -> Rank {
    match part {
        [b'd', b'e', b'v', ..] => Rank::Dev,
        [b'a', ..] => Rank::Alpha,
        [b'b', ..] => Rank::Beta,
        [b'R', b'C', ..] | [b'r', b'c', ..] => Rank::Candidate,
        [b'#' | b'0'..=b'9', ..] => Rank::Number,
        [b'p', ..] => Rank::Patch,
        _ => Rank::Unknown,
    }
}

fn is_number(part: &[u8]) -> bool {
    part.first().is_some_and(u8::is_ascii_digit)
}

/// Puts one dot between parts, which end at punctuation and where digits start or stop.
fn with_dots(version: &[u8]) -> Cow<'_, [u8]> {
    if version.starts_with(ANY_NUMBER) {
        return version.into();
    }
    let mut dotted = version[..1].to_vec();
    for (&previous, &byte) in version.iter().zip(&version[1..]) {
        let is_boundary = previous != b'.' && previous.is_ascii_digit() != byte.is_ascii_digit();
        // Unusual punctuation after a digit starts a word.
        let is_kept = byte.is_ascii_alphanumeric() || (is_boundary && !b".-_+".contains(&byte));
        if (is_boundary || !is_kept) && !dotted.ends_with(b".") {
            dotted.push(b'.');
        }
        if is_kept {
            dotted.push(byte);
        }
    }
    dotted.pop_if(|last| *last == b'.');
    dotted.into()
}

/// The first part, and what follows its dot.
fn split_part(version: &[u8]) -> (&[u8], Option<&[u8]>) {
    memchr::memchr(b'.', version).map_or((version, None), |dot| (&version[..dot], Some(&version[dot + 1..])))
}

fn compare(a: &[u8], b: &[u8]) -> Ordering {
    if a.is_empty() || b.is_empty() {
        return a.len().cmp(&b.len());
    }
    let a = with_dots(a);
    let b = with_dots(b);
    let mut rests = (Some(&a[..]), Some(&b[..]));
    while let (Some(a @ [_, ..]), Some(b @ [_, ..])) = rests {
        let (part_a, rest_a) = split_part(a);
        let (part_b, rest_b) = split_part(b);
        let order = if is_number(part_a) && is_number(part_b) {
            parse_in_base(part_a, 10).cmp(&parse_in_base(part_b, 10))
        } else {
            rank(part_a).cmp(&rank(part_b))
        };
        if order.is_ne() {
            return order;
        }
        rests = (rest_a, rest_b);
    }
    match rests {
        (Some(rest), _) => order_of_surplus(rest),
        (None, Some(rest)) => order_of_surplus(rest).reverse(),
        (None, None) => Ordering::Equal,
    }
}

/// How a version compares with one that lacks its last parts: 1.0.1 is after 1.0, and 1.0-beta before.
fn order_of_surplus(rest: &[u8]) -> Ordering {
    if is_number(rest) { Ordering::Greater } else { compare(rest, ANY_NUMBER) }
}

fn before_nul(text: &[u8]) -> &[u8] {
    &text[..memchr::memchr(0, text).unwrap_or(text.len())]
}

#[builtin(pure)]
#[returns("int|bool")]
fn version_compare(vm: &mut Vm, version1: &Str, version2: &Str, operator: Option<&Str>) -> Result<Value> {
    let order = compare(before_nul(version1), before_nul(version2));
    Ok(match operator.map(|operator| &operator[..]) {
        None => (order as i64).into(),
        Some(b"<" | b"lt") => order.is_lt().into(),
        Some(b"<=" | b"le") => order.is_le().into(),
        Some(b">" | b"gt") => order.is_gt().into(),
        Some(b">=" | b"ge") => order.is_ge().into(),
        Some(b"==" | b"=" | b"eq") => order.is_eq().into(),
        Some(b"!=" | b"<>" | b"ne") => order.is_ne().into(),
        Some(_) => return Err(value_error(vm, 3, "must be a valid comparison operator")),
    })
}
