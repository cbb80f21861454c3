//! The position of a `foreach` by reference, which must follow its array through copies and renumbering.

use std::cell::{Cell, RefCell};

use super::Array;
use crate::Ref;

/// A position in each array that may turn out to be the one that the loop's reference holds.
type Positions = smallvec::SmallVec<[(usize, usize); 1]>;

thread_local! {
    static CURSORS: RefCell<Vec<Option<Positions>>> = const { RefCell::new(Vec::new()) };
    /// How many of `CURSORS` are empty. Loops nest, so usually none is, and a new cursor needs no search.
    static VACANCIES: Cell<usize> = const { Cell::new(0) };
}

pub struct Cursor(usize);

impl Cursor {
    pub fn new(array: &mut Array) -> Self {
        let cursor = CURSORS.with_borrow_mut(|cursors| {
            if VACANCIES.get() == 0 {
                cursors.push(None);
                return Self(cursors.len() - 1);
            }
            VACANCIES.set(VACANCIES.get() - 1);
            Self(cursors.iter().position(Option::is_none).expect("there is a vacancy"))
        });
        cursor.set(array, 0);
        cursor
    }

    /// In an array that the loop has not seen, it starts over from the internal pointer.
    pub fn position(&self, array: &Array) -> usize {
        self.known_position(array).unwrap_or(array.pointer())
    }

    fn known_position(&self, array: &Array) -> Option<usize> {
        CURSORS.with_borrow(|cursors| {
            let mut positions = cursors[self.0].iter().flatten();
            positions.find(|(address, _)| *address == array.address()).map(|&(_, position)| position)
        })
    }

    /// Moves past the next element, and makes it a reference. Gives its position too.
    ///
    /// As in PHP, an array that the loop has been walking is not separated from copies that the body has made of it, so
    /// they get the reference too.
    pub fn bind_next(&self, array: &mut Array) -> Option<(usize, Ref)> {
        let known = self.known_position(array);
        let (found, _) = array.next_from(known.unwrap_or(array.pointer()))?;
        if known.is_none() {
            array.separate();
        }
        self.mark(array, found + 1);
        Some((found, array.shared_value_at_mut(found).make_reference().clone()))
    }

    pub fn set(&self, array: &mut Array, position: usize) {
        array.separate();
        self.mark(array, position);
    }

    fn mark(&self, array: &mut Array, position: usize) {
        array.header_mut().has_cursors = true;
        CURSORS.with_borrow_mut(|cursors| {
            let positions = cursors[self.0].get_or_insert_default();
            match &mut positions[..] {
                [only] => *only = (array.address(), position),
                _ => *positions = Positions::from_buf([(array.address(), position)]),
            }
        });
    }
}

impl Drop for Cursor {
    fn drop(&mut self) {
        CURSORS.with_borrow_mut(|cursors| {
            cursors[self.0] = None;
            VACANCIES.set(VACANCIES.get() + 1);
            while cursors.pop_if(|last| last.is_none()).is_some() {
                VACANCIES.set(VACANCIES.get() - 1);
            }
        });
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

/// Those that are left belong to loops that the end of a request has cut short.
pub(crate) fn forget_all_cursors() {
    CURSORS.take();
    VACANCIES.set(0);
}
