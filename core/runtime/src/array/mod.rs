//! PHP's ordered, copy-on-write array.
//!
//! A *packed* array is a row of values indexed by key, with undefined values as holes. Any other array is an
//! insertion-ordered hash table. A *position* indexes the row or the table's entries, and survives a copy.

mod cursor;
mod hash;
mod identity;
mod key;
mod lasting;
mod sequence;

use std::ptr::NonNull;

pub use cursor::Cursor;
pub(crate) use cursor::Cursors;
pub(crate) use hash::Entry;
pub use key::Key;

use crate::memory::heap;
use crate::{Str, Value};

#[repr(C)]
pub(crate) struct ArrayHeader {
    count: u32,
    pub marks: u16,
    flags: ArrayFlags,
    /// A small array starts with its data in the header's own block, which is longer by so many values.
    inline_values: u8,
    /// The packed fields are zero in a hash table, so one comparison checks both the form and the bounds.
    pub packed_len: u32,
    pub packed_capacity: u32,
    pub len: u32,
    pub entries_used: u32,
    pub data: *mut u8,
    /// In a hash table, the key that appending uses; `i64::MIN` before any integer key.
    next_index: i64,
    entries_capacity: u32,
    /// The internal pointer of `current` and `next`.
    pointer: u32,
}

bitflags::bitflags! {
    #[derive(Clone, Copy)]
    pub(crate) struct ArrayFlags: u8 {
        const HAS_CURSORS = 1 << 0;
        /// It has had a key that is on the request's heap. Until then its keys outlive it, and it does not count them,
        /// so that copying and freeing a record touch only its values.
        const COUNTS_KEYS = 1 << 1;
    }
}

#[repr(transparent)]
pub struct Array(pub(crate) NonNull<ArrayHeader>);

const MAX_CAPACITY: usize = 1 << 30;
/// A row or a table for more elements has a block of its own. An array that outgrows the header's block wastes it.
const MAX_INLINE_CAPACITY: usize = 8;

impl Array {
    #[inline]
    pub fn new() -> Self {
        Self::with_capacity(0)
    }

    #[inline(always)]
    pub fn with_capacity(capacity: usize) -> Self {
        let mut array = Self::with_data(row_size(capacity), capacity <= MAX_INLINE_CAPACITY);
        array.header_mut().packed_capacity = capacity as u32;
        array
    }

    /// A list of these values, of which there are probably so many.
    #[inline(always)]
    pub fn with_values<V: Into<Value>>(expected: usize, mut values: impl Iterator<Item = V>) -> Self {
        let mut list = Self::with_capacity(expected);
        let (row, mut len) = (list.header().data.cast::<Value>(), 0);
        for value in values.by_ref().take(expected) {
            // SAFETY: the row has room for so many.
            unsafe { row.add(len as usize).write(value.into()) };
            len += 1;
        }
        (list.header_mut().packed_len, list.header_mut().len) = (len, len);
        if len as usize == expected {
            values.for_each(|value| _ = list.push_with_care(value.into()));
        }
        list
    }

    /// An empty array with so many bytes of data. The caller gives it the capacity that they are for.
    #[inline(always)]
    fn with_data(size: usize, is_inline: bool) -> Self {
        let apart = (!is_inline).then(|| heap::allocate(size));
        let inline_size = if is_inline { size } else { 0 };
        let header = heap::allocate(size_of::<ArrayHeader>() + inline_size).cast::<ArrayHeader>();
        let data = apart.unwrap_or(header.wrapping_add(1).cast());
        // SAFETY: the block is fresh and of the header's size.
        unsafe {
            header.write(ArrayHeader {
                count: 1,
                marks: 0,
                flags: ArrayFlags::empty(),
                inline_values: (inline_size / size_of::<Value>()) as u8,
                packed_len: 0,
                packed_capacity: 0,
                len: 0,
                entries_used: 0,
                data,
                next_index: i64::MIN,
                entries_capacity: 0,
                pointer: 0,
            });
            Self(NonNull::new_unchecked(header))
        }
    }

    #[inline(always)]
    pub fn len(&self) -> usize {
        self.header().len as usize
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    #[inline(always)]
    pub fn is_packed(&self) -> bool {
        self.header().entries_capacity == 0
    }

    /// The values of a packed array without holes. They may be references.
    #[inline]
    pub fn as_slice(&self) -> Option<&[Value]> {
        (self.row().len() == self.len()).then(|| self.row())
    }

    /// The values by index, with holes undefined. Empty in a hash table.
    #[inline(always)]
    pub fn packed_row(&self) -> &[Value] {
        self.row()
    }

    /// As [`Self::packed_row`], if that needs no copy. No value may become a hole, or stop being one.
    #[inline(always)]
    pub fn unshared_packed_row(&mut self) -> Option<&mut [Value]> {
        (self.ref_count() == 1).then(|| self.row_mut())
    }

    /// Whether the keys are 0, 1, 2 and so on, in order.
    #[inline]
    pub fn is_list(&self) -> bool {
        self.as_slice().is_some() || self.iter().enumerate().all(|(index, (key, _))| key == Key::Int(index as i64))
    }

    /// Whether it is a hash table that has never had an integer key.
    pub fn has_had_only_names(&self) -> bool {
        !self.is_packed() && self.header().next_index == i64::MIN
    }

    /// The element as it is stored, which may be a reference.
    #[inline(always)]
    pub fn get<'k>(&self, key: impl Into<Key<'k>>) -> Option<&Value> {
        match key.into() {
            Key::Int(index) => match self.row().get(index as usize) {
                Some(value) => (!value.is_undef()).then_some(value),
                None => self.find_int(index).map(|position| &self.entries()[position].value),
            },
            Key::Str(name) => self.find_str(name).map(|position| &self.entries()[position].value),
        }
    }

    /// Looks up a key that is known not to be an integer, without making a string of it.
    pub fn get_named(&self, name: &[u8]) -> Option<&Value> {
        self.find_bytes(name).map(|position| &self.entries()[position].value)
    }

    #[inline(always)]
    pub fn get_mut<'k>(&mut self, key: impl Into<Key<'k>>) -> Option<&mut Value> {
        let position = self.position_of(key.into())?;
        Some(self.value_at_mut(position))
    }

    /// The element, added as null if it is missing.
    #[inline]
    pub fn entry<'k>(&mut self, key: impl Into<Key<'k>>) -> &mut Value {
        self.separate();
        let key = key.into();
        if !self.is_packed() {
            // SAFETY: the array is unshared and borrowed mutably, and has the element.
            return unsafe { &mut *self.find_or_add_entry(key) };
        }
        match self.position_of(key) {
            Some(position) => self.value_at_mut(position),
            // SAFETY: the array is unshared and borrowed mutably, and the element has just been written.
            None => unsafe { &mut *self.add(key) },
        }
    }

    /// Replaces the element, even if it is a reference.
    #[inline]
    pub fn insert<'k>(&mut self, key: impl Into<Key<'k>>, value: impl Into<Value>) {
        *self.entry(key) = value.into();
    }

    /// [`Self::insert`] under a name from Rust code.
    pub fn insert_named(&mut self, name: &str, value: impl Into<Value>) {
        self.insert(&Str::from(name), value);
    }

    /// A new null element under the next index, unless that would pass `PHP_INT_MAX`.
    #[inline]
    pub fn append(&mut self) -> Option<&mut Value> {
        self.separate();
        let header = self.header_mut();
        let element = if header.packed_len < header.packed_capacity {
            let element = header.data.cast::<Value>().wrapping_add(header.packed_len as usize);
            header.packed_len += 1;
            header.len += 1;
            // SAFETY: the element is within the capacity, and was not yet in use.
            unsafe { element.write(Value::NULL) };
            element
        } else {
            let index = self.next_index();
            if index == i64::MAX && self.get(index).is_some() {
                return None;
            }
            self.add(Key::Int(index))
        };
        // SAFETY: as in `entry`.
        Some(unsafe { &mut *element })
    }

    /// Appends, and tells whether there was an index left to do so.
    #[inline(always)]
    pub fn push(&mut self, value: impl Into<Value>) -> bool {
        let (value, is_shared) = (value.into(), self.ref_count() != 1);
        let header = self.header_mut();
        if is_shared || header.packed_len >= header.packed_capacity {
            return self.push_with_care(value);
        }
        // SAFETY: the element is within the capacity, and was not yet in use.
        unsafe { header.data.cast::<Value>().add(header.packed_len as usize).write(value) };
        header.packed_len += 1;
        header.len += 1;
        true
    }

    /// Appends [copies](Value::element_copy) of values, and tells whether there were indices left for all.
    pub fn push_all(&mut self, values: &[Value]) -> bool {
        self.separate();
        if !self.is_packed() {
            return values.iter().all(|value| self.push_with_care(value.element_copy()));
        }
        self.make_room_in_row(values.len());
        let header = self.header_mut();
        // SAFETY: there is room past the row's end.
        unsafe {
            copy_values(values, header.data.cast::<Value>().add(header.packed_len as usize), Value::element_copy)
        };
        header.packed_len += values.len() as u32;
        header.len += values.len() as u32;
        true
    }

    /// For so many more values in an unshared packed array.
    fn make_room_in_row(&mut self, more: usize) {
        let (needed, capacity) = (self.row().len() + more, self.header().packed_capacity as usize);
        if needed > capacity {
            self.reserve_row(needed.max(2 * capacity));
        }
    }

    /// Whether [`Self::push`] would need no copy and no more memory.
    #[inline(always)]
    pub fn has_room_to_push(&self) -> bool {
        self.ref_count() == 1 && self.header().packed_len < self.header().packed_capacity
    }

    #[inline(never)]
    fn push_with_care(&mut self, value: Value) -> bool {
        self.append().map(|element| std::mem::forget(std::mem::replace(element, value))).is_some()
    }

    pub fn remove<'k>(&mut self, key: impl Into<Key<'k>>) -> Option<Value> {
        self.separate();
        self.position_of(key.into()).map(|position| self.remove_at(position))
    }

    /// PHP's `+=`: adds the elements of `other` whose keys are missing.
    pub fn unite(&mut self, other: &Array) {
        if self.0 == other.0 {
            return;
        }
        self.separate();
        for (key, value) in other.iter() {
            if self.get(key).is_none() {
                self.insert(key, value.element_copy());
            }
        }
    }

    /// Keys and values in order. The values may be references.
    #[inline]
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = (Key<'_>, &Value)> + Clone {
        let is_packed = self.is_packed();
        self.elements().map(move |(position, value)| {
            // SAFETY: in a hash table, a value is the start of its entry.
            let entry = || unsafe { &*self.header().data.cast::<Entry>().add(position) };
            (if is_packed { Key::Int(position as i64) } else { entry().key() }, value)
        })
    }

    #[inline]
    pub fn values(&self) -> impl DoubleEndedIterator<Item = &Value> + Clone {
        self.elements().map(|(_, value)| value)
    }

    /// Positions and values. One loop serves both forms, since an entry is as large as two values.
    #[inline(always)]
    fn elements(&self) -> impl DoubleEndedIterator<Item = (usize, &Value)> + Clone {
        let (data, shift) = (self.header().data.cast::<Value>(), u32::from(!self.is_packed()));
        // SAFETY: each position before the end has a value, which the array holds.
        let element = move |position: usize| (position, unsafe { &*data.add(position << shift) });
        (self.leading_holes()..self.end()).map(element).filter(|(_, value)| !value.is_undef())
    }

    /// One past the last position.
    #[inline(always)]
    pub fn end(&self) -> usize {
        (self.header().packed_len + self.header().entries_used) as usize
    }

    /// The first element at or after `position`, with its own position.
    #[inline(always)]
    pub fn next_from(&self, position: usize) -> Option<(usize, &Value)> {
        let position = if position == 0 { self.leading_holes() } else { position };
        (position..self.end()).map(|position| (position, self.value_at(position))).find(|(_, value)| !value.is_undef())
    }

    /// How many positions at the start are known to be holes. The first hole has that number as its payload, so that
    /// taking elements from the front costs no search.
    #[inline(always)]
    fn leading_holes(&self) -> usize {
        // SAFETY: in either form, the data starts with the value at the first position.
        let first = (self.len() != self.end()).then(|| unsafe { &*self.header().data.cast::<Value>() });
        first.filter(|first| first.is_undef()).map_or(0, |hole| hole.payload() as usize)
    }

    /// The last element before `position`, with its own position.
    pub fn previous_from(&self, position: usize) -> Option<(usize, &Value)> {
        let positions = (0..position.min(self.end())).rev();
        positions.map(|position| (position, self.value_at(position))).find(|(_, value)| !value.is_undef())
    }

    #[inline(always)]
    pub fn key_at(&self, position: usize) -> Key<'_> {
        if self.is_packed() { Key::Int(position as i64) } else { self.entries()[position].key() }
    }

    #[inline(always)]
    fn value_at(&self, position: usize) -> &Value {
        self.row().get(position).unwrap_or_else(|| &self.entries()[position].value)
    }

    #[inline(always)]
    pub fn value_at_mut(&mut self, position: usize) -> &mut Value {
        self.separate();
        self.shared_value_at_mut(position)
    }

    /// A change through this shows in every copy that shares the array.
    #[inline(always)]
    fn shared_value_at_mut(&mut self, position: usize) -> &mut Value {
        if self.is_packed() { &mut self.row_mut()[position] } else { &mut self.entries_mut()[position].value }
    }

    /// The position of the internal pointer. Its element is the first at or after it.
    pub fn pointer(&self) -> usize {
        self.header().pointer as usize
    }

    pub fn set_pointer(&mut self, position: usize) {
        self.separate();
        self.header_mut().pointer = position as u32;
    }

    /// Makes this the only owner of its elements, copying them if need be.
    ///
    /// A write does this even if it then changes nothing, because the moment shows: an element that is a reference
    /// stays one in the copy only if something else holds it too.
    #[inline(always)]
    pub fn separate(&mut self) {
        if self.ref_count() != 1 {
            *self = self.duplicate();
        }
    }

    /// As [`Value::element_copy`], but a reference to this very array stays one.
    #[inline(always)]
    fn copy_for_duplicate(&self, element: &Value) -> Value {
        let is_self = |value: &Value| value.as_array().is_some_and(|array| array.0 == self.0);
        if element.as_reference().is_some() && is_self(element.dereferenced()) {
            element.clone()
        } else {
            element.element_copy()
        }
    }

    #[inline(never)]
    fn duplicate(&self) -> Self {
        // A copy is made to be changed, and often to be appended to.
        let capacity = self.row().len() + usize::from(!self.row().is_empty());
        let mut copy = if self.is_packed() { Self::with_capacity(capacity) } else { self.copy_of_table() };
        // SAFETY: the copy has room for the whole row.
        unsafe { copy_values(self.row(), copy.header().data.cast(), |value| self.copy_for_duplicate(value)) };
        let (header, original) = (copy.header_mut(), self.header());
        header.packed_len = original.packed_len;
        header.len = original.len;
        // As in PHP, a pointer that has run off the end starts again in the copy.
        header.pointer = if self.pointer() < self.end() { original.pointer } else { 0 };
        if self.has_flag(ArrayFlags::HAS_CURSORS) {
            cursor::follow_copy(self, &mut copy);
        }
        copy
    }

    #[inline]
    fn next_index(&self) -> i64 {
        match self.header().next_index {
            _ if self.is_packed() => self.header().packed_len.into(),
            i64::MIN => 0,
            index => index,
        }
    }

    #[inline(always)]
    pub fn position_of(&self, key: Key) -> Option<usize> {
        match key {
            Key::Int(index) if self.row().get(index as usize).is_some_and(|value| !value.is_undef()) => {
                Some(index as usize)
            }
            Key::Int(index) => self.find_int(index),
            Key::Str(name) => self.find_str(name),
        }
    }

    /// Adds a null under a key that is missing from this unshared array.
    #[inline(never)]
    fn add(&mut self, key: Key) -> *mut Value {
        if self.is_packed() {
            if let Key::Int(index) = key {
                self.drop_trailing_holes_from(index as usize);
            }
            match key {
                Key::Int(index) if self.stays_packed_with(index) => return self.extend_row(index as usize),
                _ => self.convert_to_hash(),
            }
        }
        self.add_entry(key)
    }

    /// Shortens the row to `start` if only holes follow. As in PHP, an element that is then put there also brings the
    /// next index back.
    fn drop_trailing_holes_from(&mut self, start: usize) {
        let row = self.row();
        if start >= row.len() || !row[start..].iter().all(Value::is_undef) {
            return;
        }
        cursor::reposition(self, |position| position.min(start));
        let header = self.header_mut();
        header.packed_len = start as u32;
        header.pointer = header.pointer.min(start as u32);
    }

    /// A key inside the row would be out of order, and one far beyond it would make the row mostly holes.
    fn stays_packed_with(&self, index: i64) -> bool {
        let header = self.header();
        let dense_enough = index < header.packed_capacity.into() || index < 2 * i64::from(header.len) + 8;
        index >= header.packed_len.into() && dense_enough
    }

    fn extend_row(&mut self, index: usize) -> *mut Value {
        if index >= self.header().packed_capacity as usize {
            self.reserve_row((index + 1).max(2 * self.header().packed_capacity as usize).max(4));
        }
        let header = self.header_mut();
        let row = header.data.cast::<Value>();
        // SAFETY: the positions up to `index` are within the capacity, and were not yet in use.
        unsafe {
            (header.packed_len as usize..index).for_each(|hole| row.add(hole).write(Value::UNDEF));
            row.add(index).write(Value::NULL);
        }
        header.packed_len = index as u32 + 1;
        header.len += 1;
        row.wrapping_add(index)
    }

    fn reserve_row(&mut self, capacity: usize) {
        // SAFETY: the old row has that size, and the new one is larger.
        let data = unsafe {
            if self.has_data_apart() {
                heap::grow(self.header().data, self.data_bytes(), row_size(capacity))
            } else {
                let data = heap::allocate(row_size(capacity));
                self.row().iter().enumerate().for_each(|(index, it)| data.cast::<Value>().add(index).write(it.moved()));
                data
            }
        };
        let header = self.header_mut();
        (header.data, header.packed_capacity) = (data, capacity as u32);
    }

    #[inline]
    fn remove_at(&mut self, position: usize) -> Value {
        self.header_mut().len -= 1;
        let value = if self.is_packed() { self.row_mut()[position].take() } else { self.remove_entry(position) };
        if self.end() > 0 && self.value_at(0).is_undef() {
            // Without elements, any position may be used again.
            let first = if self.is_empty() { None } else { self.next_from(0) };
            let holes = first.map_or(0, |(position, _)| position);
            *self.shared_value_at_mut(0) = Value::undefined_because(holes as u64);
        }
        value
    }

    #[inline(always)]
    pub(crate) fn has_flag(&self, flag: ArrayFlags) -> bool {
        self.header().flags.contains(flag)
    }

    /// Whether the row or the table is a block of its own.
    #[inline(always)]
    fn has_data_apart(&self) -> bool {
        let header = self.header();
        let follows_header = header.data == self.0.as_ptr().wrapping_add(1).cast();
        // Another block may happen to follow a header that has no room in its own.
        !follows_header || (header.inline_values == 0 && self.data_bytes() != 0)
    }

    #[inline(always)]
    pub(crate) fn row(&self) -> &[Value] {
        // SAFETY: the first `packed_len` values are written, and there are none in a hash table.
        unsafe { std::slice::from_raw_parts(self.header().data.cast(), self.header().packed_len as usize) }
    }

    #[inline(always)]
    pub(crate) fn row_mut(&mut self) -> &mut [Value] {
        // SAFETY: as in `row`; callers have made the array unshared.
        unsafe { std::slice::from_raw_parts_mut(self.header().data.cast(), self.header().packed_len as usize) }
    }

    #[inline(always)]
    pub(crate) fn header(&self) -> &ArrayHeader {
        // SAFETY: the handle keeps the block alive.
        unsafe { self.0.as_ref() }
    }

    #[inline(always)]
    pub(crate) fn header_mut(&mut self) -> &mut ArrayHeader {
        // SAFETY: as in `header`; callers have made the array unshared.
        unsafe { self.0.as_mut() }
    }

    /// The size of the row or the table. Only one of the two capacities is not zero.
    #[inline(always)]
    fn data_bytes(&self) -> usize {
        let header = self.header();
        row_size(header.packed_capacity as usize) + hash::table_size(header.entries_capacity as usize)
    }

    /// Frees the array's own blocks.
    ///
    /// # Safety
    /// Nothing refers to the array any more, and its keys and values have been released.
    #[inline(always)]
    pub(crate) unsafe fn free_blocks(&mut self) {
        let header = self.header();
        if self.has_flag(ArrayFlags::HAS_CURSORS) {
            cursor::forget_array(self);
        }
        let inline_size = usize::from(header.inline_values) * size_of::<Value>();
        // SAFETY: each block was allocated with this size.
        unsafe {
            if self.has_data_apart() {
                heap::free(header.data, self.data_bytes());
            }
            heap::free(self.0.as_ptr().cast(), size_of::<ArrayHeader>() + inline_size);
        }
    }
}

/// Copies values in bulk, and then replaces each counted one with what `copy` makes of it.
///
/// # Safety
/// `target` is room for as many, and holds nothing to release.
#[inline(always)]
unsafe fn copy_values(values: &[Value], target: *mut Value, copy: impl Fn(&Value) -> Value) {
    /// The tags of so many are tested at once, since long lists are mostly of numbers.
    const BLOCK: usize = 8;
    // SAFETY: as the caller promises. The bits of a counted value are overwritten without being released.
    unsafe {
        if values.len() <= BLOCK {
            return values.iter().enumerate().for_each(|(index, value)| target.add(index).write(copy(value)));
        }
        target.copy_from_nonoverlapping(values.as_ptr(), values.len());
        for (number, block) in values.chunks(BLOCK).enumerate() {
            if block.iter().fold(false, |any, value| any | value.tag().is_counted()) {
                let counted = block.iter().enumerate().filter(|(_, value)| value.tag().is_counted());
                counted.for_each(|(index, value)| target.add(number * BLOCK + index).write(copy(value)));
            }
        }
    }
}

#[inline]
fn row_size(capacity: usize) -> usize {
    if capacity > MAX_CAPACITY {
        heap::exhausted(capacity.saturating_mul(size_of::<Value>()));
    }
    capacity * size_of::<Value>()
}

impl Default for Array {
    #[inline]
    fn default() -> Self {
        Self::new()
    }
}

impl<V: Into<Value>> FromIterator<V> for Array {
    #[inline]
    fn from_iter<I: IntoIterator<Item = V>>(values: I) -> Self {
        let values = values.into_iter();
        Self::with_values(values.size_hint().0, values)
    }
}

impl std::fmt::Debug for Array {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_map().entries(self.iter()).finish()
    }
}
