//! Changes that treat an array as a sequence, and so renumber its integer keys.

use std::ops::Range;

use super::{Array, ArrayFlags, Key, cursor};
use crate::Value;

impl Array {
    /// Removes the last element, resets the internal pointer and gives its index back for the next append.
    pub fn pop(&mut self) -> Option<Value> {
        let (position, _) = self.previous_from(self.end())?;
        self.separate();
        if self.is_packed() {
            let value = self.remove_at(position);
            let header = self.header_mut();
            if position as u32 + 1 == header.packed_len {
                header.packed_len -= 1;
            }
            header.pointer = 0;
            return Some(value);
        }
        if self.key_at(position) == Key::Int(self.next_index().wrapping_sub(1)) {
            self.header_mut().next_index -= 1;
        }
        self.header_mut().pointer = 0;
        Some(self.remove_at(position))
    }

    /// Takes the place of an array whose elements it has reordered, so that a `foreach` by reference goes on from the
    /// same position.
    pub fn succeed(&mut self, original: &Array) {
        if original.has_flag(ArrayFlags::HAS_CURSORS) {
            self.separate();
            cursor::follow_copy(original, self);
        }
    }

    /// Removes the first element.
    pub fn shift(&mut self) -> Option<Value> {
        self.separate();
        if self.has_had_only_names() && !self.has_flag(ArrayFlags::HAS_CURSORS) {
            return self.shift_named();
        }
        if self.as_slice().is_none() {
            return self.splice(0..1, []).pop();
        }
        let value = self.row_mut().first_mut()?.take();
        self.row_mut().rotate_left(1);
        cursor::reposition(self, |position| position.saturating_sub(1));
        let header = self.header_mut();
        (header.packed_len, header.len, header.pointer) = (header.len - 1, header.len - 1, 0);
        Some(value)
    }

    /// As [`Self::shift`], where there is no key to renumber.
    fn shift_named(&mut self) -> Option<Value> {
        let (position, _) = self.next_from(0)?;
        self.header_mut().pointer = 0;
        Some(self.remove_at(position))
    }

    /// As [`Self::splice`], in the row of an unshared list.
    fn splice_in_place(&mut self, range: Range<usize>, replacement: impl IntoIterator<Item = Value>) -> Array {
        let replacement = Array::from_iter(replacement);
        let (start, end) = (range.start.min(self.len()), range.end.min(self.len()));
        let removed = Array::from_iter(self.row()[start..end].iter().cloned());
        let (added, following) = (replacement.len(), self.len() - end);
        self.make_room_in_row(added.saturating_sub(end - start));
        let row = self.header().data.cast::<Value>();
        // SAFETY: the row has room for its new length. Nothing is freed, since `removed` holds what is dropped.
        unsafe {
            (start..end).for_each(|index| row.add(index).drop_in_place());
            row.add(start + added).copy_from(row.add(end), following);
            super::copy_values(replacement.row(), row.add(start), Value::clone);
        }
        let header = self.header_mut();
        header.len = (start + added + following) as u32;
        header.packed_len = header.len;
        header.pointer = 0;
        removed
    }

    /// Replaces the elements in `range`, counted in order, and gives them. String keys are kept.
    pub fn splice(&mut self, range: Range<usize>, replacement: impl IntoIterator<Item = Value>) -> Array {
        self.separate();
        if self.is_packed() && self.as_slice().is_some() && !self.has_flag(ArrayFlags::HAS_CURSORS) {
            return self.splice_in_place(range, replacement);
        }
        let (mut kept, mut removed) = (Array::with_capacity(self.len()), Array::new());
        let mut elements = self.iter();
        let add = |to: &mut Array, (key, value): (Key, &Value)| match key {
            Key::Int(_) => drop(to.push(value.clone())),
            Key::Str(_) => to.insert(key, value.clone()),
        };
        elements.by_ref().take(range.start).for_each(|element| add(&mut kept, element));
        elements.by_ref().take(range.len()).for_each(|element| add(&mut removed, element));
        for value in replacement {
            kept.push(value);
        }
        let resumed = kept.len();
        elements.for_each(|element| add(&mut kept, element));
        cursor::reposition(self, |position| {
            let rank = (0..position.min(self.end())).filter(|&p| !self.value_at(p).is_undef()).count();
            if rank < range.start { rank } else { resumed + rank.saturating_sub(range.start + removed.len()) }
        });
        if self.has_flag(ArrayFlags::HAS_CURSORS) {
            cursor::follow_copy(self, &mut kept);
        }
        *self = kept;
        removed
    }
}
