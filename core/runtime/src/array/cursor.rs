//! The position of a `foreach` by reference, which must follow its array through copies and renumbering.

use std::cell::RefMut;

use super::{Array, ArrayFlags};
use crate::Ref;
use crate::memory::heap::heap;

/// A position in each array that may turn out to be the one that the loop's reference holds.
type Positions = smallvec::SmallVec<[(usize, usize); 1]>;

/// The positions of every cursor.
pub(crate) struct Cursors {
    all: Vec<Option<Positions>>,
    /// How many of them are empty. Loops nest, so usually none is, and a new cursor needs no search.
    vacancies: usize,
}

impl Cursors {
    pub const fn new() -> Self {
        Self { all: Vec::new(), vacancies: 0 }
    }

    fn add(&mut self) -> Cursor {
        if self.vacancies == 0 {
            self.all.push(None);
            return Cursor(self.all.len() - 1);
        }
        self.vacancies -= 1;
        Cursor(self.all.iter().position(Option::is_none).expect("there is a vacancy"))
    }
}

#[inline(always)]
fn cursors() -> RefMut<'static, Cursors> {
    heap().cursors.borrow_mut()
}

pub struct Cursor(usize);

impl Cursor {
    pub fn new(array: &mut Array) -> Self {
        let cursor = cursors().add();
        cursor.set(array, 0);
        cursor
    }

    /// In an array that the loop has not seen, it starts over from the internal pointer.
    #[inline]
    pub fn position(&self, array: &Array) -> usize {
        self.known_position(array).unwrap_or(array.pointer())
    }

    #[inline]
    fn known_position(&self, array: &Array) -> Option<usize> {
        let cursors = cursors();
        let found = cursors.all[self.0].as_ref()?.iter().find(|(address, _)| *address == array.address());
        found.map(|&(_, position)| position)
    }

    /// Moves past the next element, and makes it a reference. Gives its position too.
    ///
    /// As in PHP, an array that the loop has been walking is not separated from copies that the body has made of it, so
    /// they get the reference too.
    #[inline]
    pub fn bind_next(&self, array: &mut Array) -> Option<(usize, Ref)> {
        let known = self.known_position(array);
        let (found, _) = array.next_from(known.unwrap_or(array.pointer()))?;
        if known.is_none() {
            array.separate();
        }
        self.mark(array, found + 1);
        Some((found, array.shared_value_at_mut(found).make_reference().clone()))
    }

    #[inline]
    pub fn set(&self, array: &mut Array, position: usize) {
        array.separate();
        self.mark(array, position);
    }

    #[inline]
    fn mark(&self, array: &mut Array, position: usize) {
        array.header_mut().flags |= ArrayFlags::HAS_CURSORS;
        let mut cursors = cursors();
        match cursors.all[self.0].as_deref_mut() {
            Some([only]) => *only = (array.address(), position),
            _ => cursors.all[self.0] = Some(Positions::from_buf([(array.address(), position)])),
        }
    }
}

impl Drop for Cursor {
    fn drop(&mut self) {
        let mut cursors = cursors();
        cursors.all[self.0] = None;
        cursors.vacancies += 1;
        while cursors.all.pop_if(|last| last.is_none()).is_some() {
            cursors.vacancies -= 1;
        }
    }
}

fn for_each_cursor(visit: impl FnMut(&mut Positions)) {
    cursors().all.iter_mut().flatten().for_each(visit);
}

pub(super) fn follow_copy(original: &Array, copy: &mut Array) {
    for_each_cursor(|positions| {
        if let Some(&(_, position)) = positions.iter().find(|(address, _)| *address == original.address()) {
            positions.push((copy.address(), position));
            copy.header_mut().flags |= ArrayFlags::HAS_CURSORS;
        }
    });
}

pub(super) fn reposition(array: &Array, moved: impl Fn(usize) -> usize) {
    if array.has_flag(ArrayFlags::HAS_CURSORS) {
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
