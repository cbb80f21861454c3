//! The position of a `foreach` by reference, which must follow its array through copies and renumbering.

use std::cell::RefCell;

use super::Array;

/// A position in each array that may turn out to be the one that the loop's reference holds.
type Positions = Vec<(usize, usize)>;

thread_local! {
    static CURSORS: RefCell<Vec<Option<Positions>>> = const { RefCell::new(Vec::new()) };
}

pub struct Cursor(usize);

impl Cursor {
    pub fn new(array: &mut Array) -> Self {
        let cursor = CURSORS.with_borrow_mut(|cursors| {
            let index = cursors.iter().position(Option::is_none).unwrap_or(cursors.len());
            cursors.resize(cursors.len().max(index + 1), None);
            Self(index)
        });
        cursor.set(array, 0);
        cursor
    }

    /// In an array that the loop has not seen, it starts over from the internal pointer.
    pub fn position(&self, array: &Array) -> usize {
        CURSORS.with_borrow(|cursors| {
            let mut positions = cursors[self.0].iter().flatten();
            positions
                .find(|(address, _)| *address == array.address())
                .map_or(array.pointer(), |&(_, position)| position)
        })
    }

    pub fn set(&self, array: &mut Array, position: usize) {
        array.separate();
        array.header_mut().has_cursors = true;
        CURSORS.with_borrow_mut(|cursors| {
            let positions = cursors[self.0].get_or_insert_default();
            positions.clear();
            positions.push((array.address(), position));
        });
    }
}

impl Drop for Cursor {
    fn drop(&mut self) {
        CURSORS.with_borrow_mut(|cursors| cursors[self.0] = None);
    }
}

fn for_each_cursor(visit: impl FnMut(&mut Positions)) {
    CURSORS.with_borrow_mut(|cursors| cursors.iter_mut().flatten().for_each(visit));
}

pub(super) fn follow_copy(original: &Array, copy: &mut Array) {
    for_each_cursor(|positions| {
        if let Some(&(_, position)) = positions.iter().find(|(address, _)| *address == original.address()) {
            positions.push((copy.address(), position));
            copy.header_mut().has_cursors = true;
        }
    });
}

pub(super) fn reposition(array: &Array, moved: impl Fn(usize) -> usize) {
    if array.header().has_cursors {
        for_each_cursor(|positions| {
            for (_, position) in positions.iter_mut().filter(|(address, _)| *address == array.address()) {
                *position = moved(*position);
            }
        });
    }
}

pub(super) fn forget_array(array: &Array) {
    for_each_cursor(|positions| positions.retain(|(address, _)| *address != array.address()));
}
