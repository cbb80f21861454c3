//! `===` for arrays. It does not recurse, so no depth of nesting and no cycle can overflow the stack.

use std::collections::HashSet;

use super::Array;
use crate::{Kind, Tag};

impl Array {
    pub fn is_identical(&self, other: &Array) -> bool {
        let mut waiting = Vec::new();
        // A cycle must pass through a reference, so only such pairs are remembered.
        let mut seen: Option<HashSet<(usize, usize)>> = None;
        let mut next = Some((self, other));
        while let Some((a, b)) = next {
            if a.len() != b.len() {
                return false;
            }
            if a.address() != b.address() {
                for ((key, value), (other_key, other_value)) in a.iter().zip(b.iter()) {
                    match (value.kind(), other_value.kind()) {
                        _ if key != other_key => return false,
                        (Kind::Array(a), Kind::Array(b)) => {
                            let pair = (a.address(), b.address());
                            if value.tag() != Tag::Ref || seen.get_or_insert_default().insert(pair) {
                                waiting.push((a, b));
                            }
                        }
                        _ if !value.is_identical(other_value) => return false,
                        _ => {}
                    }
                }
            }
            next = waiting.pop();
        }
        true
    }
}
