//! Every live object by its id. As in PHP, the id freed last is reused first.

use std::cell::Cell;
use std::mem::ManuallyDrop;

use super::ObjectHeader;

/// A vector of words, taken apart so that generated code can reach them. The word of an id is its object's address, or
/// else the next free id, doubled, plus one.
pub(crate) struct ObjectTable {
    /// Zero if there is none.
    pub first_free: Cell<u32>,
    pub start: Cell<*mut usize>,
    len: Cell<usize>,
    capacity: Cell<usize>,
}

impl ObjectTable {
    pub const fn new() -> Self {
        let start = Cell::new(std::ptr::dangling_mut());
        Self { first_free: Cell::new(0), start, len: Cell::new(0), capacity: Cell::new(0) }
    }

    /// It must not be kept across [`Self::extend`].
    #[inline(always)]
    fn words(&self) -> &[Cell<usize>] {
        // SAFETY: these are the parts of a vector, and this file keeps no slice while it grows.
        unsafe { std::slice::from_raw_parts(self.start.get().cast(), self.len.get()) }
    }

    #[inline(always)]
    pub fn add(&self, address: usize) -> u32 {
        let id = self.first_free.get();
        if let Some(word) = self.words().get((id as usize).wrapping_sub(1)) {
            self.first_free.set((word.replace(address) >> 1) as u32);
            return id;
        }
        self.extend(address)
    }

    /// Gives an id that has never been used.
    #[inline(never)]
    pub fn extend(&self, word: usize) -> u32 {
        // SAFETY: these are the parts of a vector, and are replaced at once by its new ones.
        let words = unsafe { Vec::from_raw_parts(self.start.get(), self.len.get(), self.capacity.get()) };
        let mut words = ManuallyDrop::new(words);
        words.push(word);
        self.start.set(words.as_mut_ptr());
        self.len.set(words.len());
        self.capacity.set(words.capacity());
        words.len() as u32
    }

    #[inline(always)]
    pub fn remove(&self, id: u32) {
        self.words()[id as usize - 1].set((self.first_free.replace(id) as usize) << 1 | 1);
    }

    pub fn clear(&self) {
        self.len.set(0);
        self.first_free.set(0);
    }

    /// The object with this id, which is alive.
    pub fn get(&self, id: u32) -> *mut ObjectHeader {
        self.words()[id as usize - 1].get() as *mut ObjectHeader
    }

    /// Nothing if the id is free, or is zero.
    pub fn find(&self, id: u32) -> Option<*mut ObjectHeader> {
        let word = self.words().get((id as usize).wrapping_sub(1))?.get();
        (word & 1 == 0).then_some(word as *mut ObjectHeader)
    }

    /// The highest id that has been used.
    pub fn last_id(&self) -> usize {
        self.len.get()
    }

    pub fn live(&self) -> impl Iterator<Item = *mut ObjectHeader> {
        let words = (0..self.len.get()).map(|index| self.words()[index].get());
        words.filter(|&word| word & 1 == 0).map(|word| word as *mut ObjectHeader)
    }
}
