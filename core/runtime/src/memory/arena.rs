//! The strings and arrays that outlive requests: names and literals.
//!
//! They are counted like any other value, so that a value's tag alone says whether to count it. The arena holds a count
//! of each, so none is ever freed by its count or changed in place. A request that ends does not give its counts back,
//! and [`Arena::end_request`] keeps those from piling up.

use std::borrow::Borrow;
use std::hash::{Hash, Hasher};
use std::mem::{ManuallyDrop, MaybeUninit};
use std::ptr::NonNull;

use rustc_hash::FxHashSet;

use crate::memory::heap;
use crate::value::string::StrHeader;
use crate::{Array, Str, Tag, Value};

/// Far from both zero and overflow.
pub(crate) const IMMORTAL_COUNT: u32 = 1 << 30;
const SLAB_BYTES: usize = 32 << 10;

/// The one copy of a string, which lasts as long as its [`Arena`]. Only such strings may be kept between requests.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Interned(NonNull<StrHeader>);

impl Interned {
    /// The same string, to own.
    #[inline(always)]
    pub fn to_str(self) -> Str {
        (*self).clone()
    }

    /// Keeps a number in the string's header, which is quicker to find than any entry of a table. The strings of one
    /// byte keep none, since they belong to no one arena.
    pub fn set_note(self, note: u32) {
        assert!(note < 1 << 31, "a note has 31 bits");
        if self.len() > 1 {
            // SAFETY: an interned string is immortal.
            unsafe { self.write_note(note) };
        }
    }
}

impl Str {
    #[inline]
    pub fn as_interned(&self) -> Option<Interned> {
        self.is_immortal().then_some(Interned(self.0))
    }
}

impl Value {
    /// Whether it is a scalar or belongs to an arena, and so means the same in every request.
    pub fn outlives_requests(&self) -> bool {
        match self.tag {
            Tag::String => self.as_str().is_some_and(Str::is_immortal),
            Tag::Array => self.as_array().is_some_and(Array::is_in_arena),
            tag => !tag.is_counted(),
        }
    }
}

/// Dropping it frees nothing, since its values may be anywhere. [`Self::free`] does.
#[derive(Default)]
pub struct Arena {
    strings: FxHashSet<Interned>,
    slabs: Vec<NonNull<[MaybeUninit<StrHeader>]>>,
    /// What is left of the last slab of the usual size.
    room: &'static mut [MaybeUninit<StrHeader>],
    /// An array comes after those that it holds.
    arrays: Vec<ManuallyDrop<Array>>,
    bytes: usize,
    /// The most that the requests since the last correction can have added to any count.
    drift: usize,
}

impl Arena {
    pub fn intern(&mut self, bytes: &[u8]) -> Interned {
        if bytes.len() < 2 {
            return Interned(Str::from(bytes).0);
        }
        if let Some(&known) = self.strings.get(bytes) {
            return known;
        }
        let block = self.allocate(1 + bytes.len().div_ceil(size_of::<StrHeader>()));
        // SAFETY: the block is fresh, with room for the header and the bytes.
        let interned = Interned(unsafe { Str::write_immortal(block, bytes) });
        self.strings.insert(interned);
        interned
    }

    /// The length is in headers.
    fn allocate(&mut self, length: usize) -> NonNull<StrHeader> {
        const SLAB_LENGTH: usize = SLAB_BYTES / size_of::<StrHeader>();
        self.bytes += length * size_of::<StrHeader>();
        if length > SLAB_LENGTH / 4 {
            return self.add_slab(length).cast();
        }
        if length > self.room.len() {
            // SAFETY: the slab is new, and lasts until `free` takes the arena.
            self.room = unsafe { self.add_slab(SLAB_LENGTH).as_mut() };
        }
        NonNull::from(self.room.split_off_mut(..length).expect("there is room")).cast()
    }

    fn add_slab(&mut self, length: usize) -> NonNull<[MaybeUninit<StrHeader>]> {
        let slab = NonNull::from(Box::leak(Box::new_uninit_slice(length)));
        self.slabs.push(slab);
        slab
    }

    /// A copy of an array whose keys and values [outlive requests](Value::outlives_requests).
    pub fn keep_array(&mut self, array: &Array) -> Array {
        let is_lasting =
            |(key, value): (crate::Key, &Value)| value.outlives_requests() && Value::from(key).outlives_requests();
        assert!(array.iter().all(is_lasting), "an array in the arena would point into the request's heap");
        let copy = array.copy_for_arena();
        self.bytes += copy.block_bytes();
        self.arrays.push(ManuallyDrop::new(copy.clone()));
        copy
    }

    /// Frees the arrays that nothing but the arena holds.
    pub fn free_unused_arrays(&mut self) {
        self.arrays.reverse();
        self.arrays.retain(|array| {
            if array.ref_count() > 1 {
                return true;
            }
            self.bytes -= array.block_bytes();
            // SAFETY: only the arena holds the array, and forgets it.
            unsafe {
                array.release_contents();
                array.free_from_arena();
            }
            false
        });
        self.arrays.reverse();
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// To be called before the heap is reset, which leaves the request's counts behind.
    pub fn end_request(&mut self) {
        // Each of those counts was held by a word of the request's memory.
        self.drift += heap::peak_bytes() / size_of::<usize>();
        if self.drift < IMMORTAL_COUNT as usize {
            return;
        }
        self.drift = 0;
        let strings = self.strings.iter().map(|text| text.0.cast::<u32>());
        for count in strings.chain(self.arrays.iter().map(|array| array.0.cast())) {
            // SAFETY: a block starts with its count. No block has so many true holders.
            unsafe { count.write(count.read().min(IMMORTAL_COUNT)) };
        }
    }

    /// # Safety
    /// No string or array of this arena is used or dropped afterwards.
    pub unsafe fn free(self) {
        // SAFETY: as the caller promises, and each slab is a leaked box.
        unsafe {
            self.arrays.iter().for_each(|array| array.free_from_arena());
            self.slabs.iter().for_each(|slab| drop(Box::from_raw(slab.as_ptr())));
        }
    }
}

impl Default for Interned {
    fn default() -> Self {
        Self(Str::empty().0)
    }
}

impl std::ops::Deref for Interned {
    type Target = Str;

    #[inline(always)]
    fn deref(&self) -> &Str {
        // SAFETY: both are transparent pointers to the header, and the arena keeps the string alive.
        unsafe { &*std::ptr::from_ref(self).cast() }
    }
}

impl Borrow<Str> for Interned {
    fn borrow(&self) -> &Str {
        self
    }
}

impl Borrow<[u8]> for Interned {
    fn borrow(&self) -> &[u8] {
        self
    }
}

impl PartialEq for Interned {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        **self == **other
    }
}

impl Eq for Interned {}

impl Hash for Interned {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (**self).hash(state);
    }
}

impl From<Interned> for Value {
    #[inline(always)]
    fn from(text: Interned) -> Self {
        text.to_str().into()
    }
}

impl From<&Interned> for Value {
    #[inline(always)]
    fn from(text: &Interned) -> Self {
        text.to_str().into()
    }
}

impl<'a> From<&'a Interned> for crate::Key<'a> {
    #[inline(always)]
    fn from(text: &'a Interned) -> Self {
        Self::from(&**text)
    }
}

impl std::fmt::Display for Interned {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        std::fmt::Display::fmt(&**self, f)
    }
}

impl std::fmt::Debug for Interned {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        std::fmt::Debug::fmt(&**self, f)
    }
}
