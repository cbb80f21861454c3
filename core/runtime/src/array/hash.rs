//! The hash-table form of an array: entries in insertion order, then an open-addressed index twice as long.
//!
//! A cell of the index holds an entry's position in its low bits and the rest of the key's hash above them, so a probe
//! passes over other keys without touching their entries.

use super::{Array, ArrayFlags, Key, MAX_CAPACITY, MAX_INLINE_CAPACITY, cursor};
use crate::hashing::hash_int;
use crate::memory::heap;
use crate::{Str, Tag, Value};

/// A removed entry's value and key are undefined.
#[repr(C)]
pub(crate) struct Entry {
    pub value: Value,
    pub key: Value,
}

const VACANT: u32 = u32::MAX;
const MIN_CAPACITY: usize = 4;

impl Entry {
    #[inline(always)]
    pub(super) fn key(&self) -> Key<'_> {
        self.key.as_str().map_or(Key::Int(self.key.payload() as i64), Key::Str)
    }
}

#[inline]
pub(super) fn table_size(capacity: usize) -> usize {
    capacity * (size_of::<Entry>() + 2 * size_of::<u32>())
}

#[inline(always)]
fn require_possible(capacity: usize) {
    if capacity > MAX_CAPACITY {
        heap::exhausted(table_size(capacity));
    }
}

#[inline(always)]
fn hash_of(key: Key) -> usize {
    match key {
        Key::Int(index) => hash_int(index) as usize,
        Key::Str(name) => name.hash_code() as usize,
    }
}

#[inline(never)]
fn same_bytes(a: &Str, b: &Str) -> bool {
    a == b
}

impl Array {
    /// An empty hash table, for a builder that knows about how many keys there will be.
    #[inline]
    pub fn with_room_for_keys(count: usize) -> Self {
        let mut array = Self::with_bare_table(count.next_power_of_two().max(MIN_CAPACITY));
        array.clear_index();
        array
    }

    /// The caller writes the index.
    #[inline(always)]
    fn with_bare_table(capacity: usize) -> Self {
        require_possible(capacity);
        let mut array = Self::with_data(table_size(capacity), capacity <= MAX_INLINE_CAPACITY);
        array.header_mut().entries_capacity = capacity as u32;
        array
    }

    /// The index, in blocks of the least one's size. One or two of those are quicker to write without a call.
    #[inline(always)]
    fn index_blocks(&self) -> *mut [[u32; 2 * MIN_CAPACITY]] {
        std::ptr::slice_from_raw_parts_mut(
            self.index().0.cast(),
            self.header().entries_capacity as usize / MIN_CAPACITY,
        )
    }

    #[inline(always)]
    fn clear_index(&mut self) {
        // SAFETY: the index is the end of the table's block.
        match unsafe { &mut *self.index_blocks() } {
            [only] => *only = [VACANT; _],
            [first, second] => (*first, *second) = ([VACANT; _], [VACANT; _]),
            blocks => blocks.fill([VACANT; _]),
        }
    }

    /// A table with the same keys in the same positions, and what `copy` makes of each value.
    #[inline(always)]
    fn table_like(&self, copy: impl Fn(&Value) -> Value) -> Self {
        let original = self.header();
        let mut table = Self::with_bare_table(original.entries_capacity as usize);
        let entries = table.header().data.cast::<Entry>();
        // SAFETY: the two tables have the same capacity, and are apart.
        unsafe {
            match (&mut *table.index_blocks(), &*self.index_blocks()) {
                ([only], [model]) => *only = *model,
                ([first, second], [one, two]) => (*first, *second) = (*one, *two),
                (blocks, models) => blocks.copy_from_slice(models),
            }
            for (position, entry) in self.entries().iter().enumerate() {
                entries.add(position).write(Entry { value: copy(&entry.value), key: entry.key.moved() });
            }
        }
        table.header_mut().entries_used = original.entries_used;
        if self.has_flag(ArrayFlags::COUNTS_KEYS) {
            table.start_counting_keys();
        }
        let header = table.header_mut();
        (header.len, header.next_index) = (original.len, original.next_index);
        table
    }

    #[inline]
    fn start_counting_keys(&mut self) {
        self.header_mut().flags |= ArrayFlags::COUNTS_KEYS;
        self.entries().iter().for_each(|entry| std::mem::forget(entry.key.clone()));
    }

    /// The key for a new entry, with a count if the table counts its keys.
    #[inline(always)]
    fn key_to_store(&mut self, key: Key) -> Value {
        let Key::Str(name) = key else { return key.into() };
        if !self.has_flag(ArrayFlags::COUNTS_KEYS) {
            if name.is_immortal() {
                // SAFETY: the string outlives the table, which never releases it while it does not count its keys.
                return unsafe { Value::from_raw(name.address() as u64, Tag::String) };
            }
            self.start_counting_keys();
        }
        name.into()
    }

    /// Adds a name that the array lacks, and that stands for no integer.
    #[inline]
    pub fn insert_new(&mut self, name: &Str, value: impl Into<Value>) {
        debug_assert!(self.find_str(name).is_none());
        let header = self.header();
        if self.ref_count() != 1 || header.entries_used == header.entries_capacity {
            return self.insert(Key::Str(name), value);
        }
        self.header_mut().len += 1;
        let key = self.key_to_store(Key::Str(name));
        self.push_entry(name.hash_code() as usize, key, value.into());
    }

    #[inline(always)]
    pub(crate) fn entries(&self) -> &[Entry] {
        // SAFETY: the first `entries_used` entries are written, and there are none in a packed array.
        unsafe { std::slice::from_raw_parts(self.header().data.cast(), self.header().entries_used as usize) }
    }

    #[inline(always)]
    pub(crate) fn entries_mut(&mut self) -> &mut [Entry] {
        // SAFETY: as in `entries`; callers have made the array unshared.
        unsafe { std::slice::from_raw_parts_mut(self.header().data.cast(), self.header().entries_used as usize) }
    }

    /// The index, and the mask of its length.
    #[inline(always)]
    fn index(&self) -> (*mut u32, usize) {
        let capacity = self.header().entries_capacity as usize;
        (self.header().data.wrapping_add(capacity * size_of::<Entry>()).cast(), 2 * capacity - 1)
    }

    #[inline(always)]
    fn probe(&self, hash: impl FnOnce() -> usize, matches: impl Fn(&Value) -> bool) -> Option<usize> {
        if self.is_packed() {
            return None;
        }
        let (index, mask) = self.index();
        let hash = hash();
        let mut cell = hash;
        loop {
            // SAFETY: the mask keeps the cell in the index.
            let found = unsafe { *index.add(cell & mask) };
            if found == VACANT {
                return None;
            }
            let position = found as usize ^ (hash & !mask);
            // SAFETY: a cell that is not vacant names an entry in use.
            if position <= mask && matches(unsafe { &self.entries().get_unchecked(position).key }) {
                return Some(position);
            }
            cell += 1;
        }
    }

    #[inline(always)]
    pub(super) fn find_int(&self, index: i64) -> Option<usize> {
        self.probe(|| hash_of(Key::Int(index)), |key| key.as_int() == Some(index))
    }

    #[inline(always)]
    pub(super) fn find_str(&self, name: &Str) -> Option<usize> {
        // The index has told the hashes equal by now, and most keys are interned, so the bytes are seldom compared.
        let same = |key: &Str| key.0 == name.0 || same_bytes(key, name);
        self.probe(|| name.hash_code() as usize, |key| key.as_str().is_some_and(same))
    }

    /// Whether the key at this position is that very string. A lookup that has found it there before can skip hashing.
    #[inline(always)]
    pub fn value_if_key_at(&self, position: usize, name: &Str) -> Option<&Value> {
        self.entries()
            .get(position)
            .filter(|entry| entry.key.as_str().is_some_and(|key| key.0 == name.0))
            .map(|it| &it.value)
    }

    /// As [`Self::position_of_name`], unless that would take hashing or comparing bytes.
    #[inline(always)]
    pub fn position_of_very_name(&self, name: &Str) -> Option<Option<usize>> {
        let hash = name.known_hash()?;
        match self.probe(|| hash as usize, |_| true) {
            Some(position) => self.value_if_key_at(position, name).and(Some(Some(position))),
            None => Some(None),
        }
    }

    /// The address of an entry's value. It may be written only while the array is not shared.
    #[inline(always)]
    pub fn place_at(&self, position: usize) -> *mut Value {
        assert!(position < self.entries().len());
        self.header().data.cast::<Entry>().wrapping_add(position).cast()
    }

    #[inline]
    pub fn position_of_name(&self, name: &Str) -> Option<usize> {
        self.find_str(name)
    }

    /// A hash table with the same keys, and null for each value.
    ///
    /// # Panics
    /// Unless it is a hash table without holes.
    #[inline]
    pub fn copy_of_keys(&self) -> Self {
        assert!(!self.is_packed() && self.len() == self.entries().len());
        self.table_like(|_| Value::NULL)
    }

    pub(super) fn find_bytes(&self, name: &[u8]) -> Option<usize> {
        self.probe(|| Str::hash_of(name) as usize, |key| key.as_str().is_some_and(|key| **key == *name))
    }

    /// In an unshared hash table.
    #[inline(always)]
    pub(super) fn find_or_add_entry(&mut self, key: Key) -> *mut Value {
        match key {
            Key::Int(index) => self.find_or_add_index(index),
            Key::Str(name) => self.find_or_add_name(name),
        }
    }

    #[inline(never)]
    fn find_or_add_index(&mut self, index: i64) -> *mut Value {
        match self.find_int(index) {
            Some(position) => self.place_at(position),
            None => self.add_entry(Key::Int(index)),
        }
    }

    #[inline(never)]
    fn find_or_add_name(&mut self, name: &Str) -> *mut Value {
        match self.find_str(name) {
            Some(position) => self.place_at(position),
            None => self.add_entry(Key::Str(name)),
        }
    }

    #[inline(always)]
    pub(super) fn add_entry(&mut self, key: Key) -> *mut Value {
        let header = self.header();
        if header.entries_used == header.entries_capacity {
            let mostly_full = header.len > header.entries_capacity / 2;
            self.rebuild((header.entries_capacity as usize) << usize::from(mostly_full));
        }
        let header = self.header_mut();
        if let Key::Int(index) = key {
            header.next_index = header.next_index.max(index.saturating_add(1));
        }
        header.len += 1;
        let stored = self.key_to_store(key);
        self.push_entry(hash_of(key), stored, Value::NULL)
    }

    #[inline(always)]
    fn push_entry(&mut self, hash: usize, key: Value, value: Value) -> *mut Value {
        let (index, mask) = self.index();
        let mut cell = hash;
        let header = self.header_mut();
        // SAFETY: callers leave room for one more entry, so the index, twice as long, has a vacant cell.
        unsafe {
            while *index.add(cell & mask) != VACANT {
                cell += 1;
            }
            *index.add(cell & mask) = (hash & !mask) as u32 | header.entries_used;
            let place = header.data.cast::<Entry>().add(header.entries_used as usize);
            place.write(Entry { value, key });
            header.entries_used += 1;
            &raw mut (*place).value
        }
    }

    pub(super) fn remove_entry(&mut self, position: usize) -> Value {
        let (index, mask) = self.index();
        // SAFETY: the mask keeps each cell in the index, and the entry is in it.
        unsafe {
            let mut hole = hash_of(self.entries()[position].key()) & mask;
            while *index.add(hole) as usize & mask != position {
                hole = (hole + 1) & mask;
            }
            // Later cells of the run move back, so that no probe stops short of its entry. None passes the newest.
            let is_newest = position + 1 == self.entries().len();
            let mut cell = (hole + 1) & mask;
            while !is_newest && *index.add(cell) != VACANT {
                let home = hash_of(self.entries()[*index.add(cell) as usize & mask].key());
                if cell.wrapping_sub(home) & mask >= cell.wrapping_sub(hole) & mask {
                    *index.add(hole) = *index.add(cell);
                    hole = cell;
                }
                cell = (cell + 1) & mask;
            }
            *index.add(hole) = VACANT;
        }
        let entry = &mut self.entries_mut()[position];
        let (key, value) = (entry.key.take(), entry.value.take());
        if !self.has_flag(ArrayFlags::COUNTS_KEYS) {
            std::mem::forget(key);
        }
        while !self.has_flag(ArrayFlags::HAS_CURSORS)
            && self.entries().last().is_some_and(|entry| entry.key.tag() == Tag::Undef)
        {
            self.header_mut().entries_used -= 1;
        }
        self.header_mut().pointer = self.pointer().min(self.end()) as u32;
        value
    }

    pub(super) fn convert_to_hash(&mut self) {
        let header = self.header_mut();
        header.next_index = if header.packed_len == 0 { i64::MIN } else { header.packed_len.into() };
        // A small capacity is usually a count of what is to come. Without one, more keys tend to follow the first.
        let wanted = match header.packed_capacity {
            0 => 8,
            capacity if header.len == 0 || capacity <= 64 => capacity.max(header.len + 1),
            _ => header.len + 1,
        };
        self.rebuild((wanted as usize).next_power_of_two().max(MIN_CAPACITY));
    }

    /// Moves the elements, in either form, into a new table without holes.
    #[inline(never)]
    pub(super) fn rebuild(&mut self, capacity: usize) {
        if self.len() != self.end() {
            let closed_up =
                |position: usize| (0..position.min(self.end())).filter(|&p| !self.value_at(p).is_undef()).count();
            let pointer = closed_up(self.pointer());
            cursor::reposition(self, closed_up);
            self.header_mut().pointer = pointer as u32;
        }
        let header = self.header();
        let (data, row_len, entries_used) = (header.data, header.packed_len as usize, header.entries_used as usize);
        let size = if self.has_data_apart() { self.data_bytes() } else { 0 };
        self.install_table(capacity);
        // SAFETY: each old element is read once, and then the old block, of this size, is freed.
        unsafe {
            for (index, value) in std::slice::from_raw_parts(data.cast::<Value>(), row_len).iter().enumerate() {
                if !value.is_undef() {
                    self.push_entry(hash_of(Key::Int(index as i64)), index.into(), value.moved());
                }
            }
            for entry in std::slice::from_raw_parts(data.cast::<Entry>(), entries_used) {
                if !entry.value.is_undef() {
                    self.push_entry(hash_of(entry.key()), entry.key.moved(), entry.value.moved());
                }
            }
            if size != 0 {
                heap::free(data, size);
            }
        }
    }

    /// Points the header at an empty table, without freeing what it pointed at.
    #[inline]
    fn install_table(&mut self, capacity: usize) {
        require_possible(capacity);
        let data = heap::allocate(table_size(capacity));
        let header = self.header_mut();
        (header.data, header.entries_capacity) = (data, capacity as u32);
        (header.packed_len, header.packed_capacity, header.entries_used) = (0, 0, 0);
        self.clear_index();
    }

    /// The same entries in the same positions.
    #[inline(always)]
    pub(super) fn copy_of_table(&self) -> Self {
        self.table_like(|value| self.copy_for_duplicate(value))
    }
}
