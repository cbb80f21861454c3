//! An array in an [`Arena`](crate::Arena): one block of the system's, with the header first.

use std::alloc::{Layout, alloc, dealloc, handle_alloc_error};
use std::ptr::NonNull;

use super::{Array, ArrayFlags, ArrayHeader};
use crate::memory::collector::ALWAYS_ALIVE;

impl Array {
    pub(crate) fn is_in_arena(&self) -> bool {
        self.header().marks == ALWAYS_ALIVE
    }

    pub(crate) fn block_bytes(&self) -> usize {
        size_of::<ArrayHeader>() + self.data_bytes()
    }

    fn layout(&self) -> Layout {
        Layout::from_size_align(self.block_bytes(), align_of::<ArrayHeader>()).expect("the array exists")
    }

    pub(crate) fn copy_for_arena(&self) -> Self {
        // SAFETY: the block has room for the header and the data, and the copy takes a count of all that it holds.
        unsafe {
            let block = NonNull::new(alloc(self.layout())).unwrap_or_else(|| handle_alloc_error(self.layout()));
            let header = block.cast::<ArrayHeader>();
            let data = header.add(1).cast::<u8>().as_ptr();
            data.copy_from_nonoverlapping(self.header().data, self.data_bytes());
            header.write(ArrayHeader {
                count: 1,
                marks: ALWAYS_ALIVE,
                flags: self.header().flags - ArrayFlags::HAS_CURSORS,
                data,
                ..*self.header()
            });
            self.stored_values().for_each(|value| std::mem::forget(value.clone()));
            Self(header)
        }
    }

    /// Its values, and any keys that it counts.
    fn stored_values(&self) -> impl Iterator<Item = &crate::Value> {
        let keys = self.entries().iter().filter(|_| self.has_flag(ArrayFlags::COUNTS_KEYS)).map(|entry| &entry.key);
        self.values().chain(keys)
    }

    /// # Safety
    /// The array's keys and values are not used again.
    pub(crate) unsafe fn release_contents(&self) {
        // SAFETY: each is read once.
        self.stored_values().for_each(|value| drop(unsafe { value.moved() }));
    }

    /// # Safety
    /// The array came from [`Self::copy_for_arena`], and is not used or dropped afterwards.
    pub(crate) unsafe fn free_from_arena(&self) {
        // SAFETY: it was allocated with this layout, and has not changed.
        unsafe { dealloc(self.0.as_ptr().cast(), self.layout()) };
    }
}
