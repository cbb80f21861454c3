//! An inline cache that is keyed by class.

use std::cell::{Cell, UnsafeCell};
use std::marker::PhantomData;
use std::mem::offset_of;

use crate::Class;

/// How many [entries](ClassCache::entries) a cache shows to the JIT.
pub const MAX_ENTRIES: usize = 12;

/// What a cache can keep for a class. Generated code reads it as a word.
pub trait CacheData: Copy {
    fn to_word(self) -> usize;

    /// # Safety
    /// The word came from [`Self::to_word`].
    unsafe fn from_word(word: usize) -> Self;
}

#[derive(Clone, Copy, Default)]
#[repr(C)]
struct Entry {
    class: Option<&'static Class>,
    word: usize,
}

/// What an instruction has found for each class that it has met. That holds in every request, so an entry never changes.
#[repr(C)]
pub struct ClassCache<T> {
    first: Cell<Entry>,
    /// No borrow of this leaves the file, or lasts while it changes.
    later: UnsafeCell<Option<Box<Later>>>,
    data: PhantomData<T>,
}

/// What a cache holds beyond its first entry.
struct Later {
    /// An open hash table that is at most half full, so that a site with a hundred classes is as quick as one with two.
    by_class: Box<[Entry]>,
    count: usize,
    /// The first few, in order, which are the site's profile.
    earliest: Vec<Entry>,
}

impl<T> Default for ClassCache<T> {
    fn default() -> Self {
        Self { first: Cell::default(), later: UnsafeCell::new(None), data: PhantomData }
    }
}

/// Where generated code finds the first entry of any such cache.
pub(super) const FIRST_CLASS: usize = offset_of!(Entry, class);
pub(super) const FIRST_DATA: usize = offset_of!(Entry, word);

impl<T: CacheData> ClassCache<T> {
    #[inline(always)]
    fn later(&self) -> Option<&Later> {
        // SAFETY: callers copy what they need before anything can change the cache.
        unsafe { (*self.later.get()).as_deref() }
    }

    #[inline(always)]
    fn decode(entry: Entry) -> Option<(&'static Class, T)> {
        // SAFETY: an entry with a class was made by `insert`.
        entry.class.map(|class| (class, unsafe { T::from_word(entry.word) }))
    }

    #[inline(always)]
    pub fn first(&self) -> Option<(&'static Class, T)> {
        Self::decode(self.first.get())
    }

    /// Looks at the first entry alone, which takes fewer registers.
    #[inline(always)]
    pub fn get_if_first(&self, class: &Class) -> Option<T> {
        let first = self.first.get();
        // SAFETY: as in `decode`.
        std::ptr::eq(first.class.map_or(std::ptr::null(), std::ptr::from_ref), class)
            .then(|| unsafe { T::from_word(first.word) })
    }

    #[inline(always)]
    pub fn get(&self, class: &Class) -> Option<T> {
        if let Some(data) = self.get_if_first(class) {
            return Some(data);
        }
        let table = &self.later()?.by_class;
        // SAFETY: the position is inside the table.
        Self::decode(unsafe { *table.get_unchecked(position_of(class, table)) }).map(|(_, data)| data)
    }

    /// The first few classes and their data, oldest first.
    pub fn entries(&self) -> impl Iterator<Item = (&'static Class, T)> {
        let later = (0..).map_while(|index| self.later()?.earliest.get(index).copied());
        std::iter::once(self.first.get()).chain(later).filter_map(Self::decode)
    }

    /// Whether the site may have seen more than its [`Self::entries`].
    pub fn is_full(&self) -> bool {
        self.later().is_some_and(|later| later.earliest.len() + 1 == MAX_ENTRIES)
    }

    pub(crate) fn insert(&self, class: &'static Class, data: T) {
        let entry = Entry { class: Some(class), word: data.to_word() };
        if self.first().is_none() {
            return self.first.set(entry);
        }
        if self.get(class).is_none() {
            // SAFETY: nothing else borrows it.
            unsafe { (*self.later.get()).get_or_insert_with(Later::new) }.add(entry);
        }
    }

    pub(crate) fn clear(&self) {
        self.first.take();
        // SAFETY: nothing else borrows it.
        unsafe { *self.later.get() = None };
    }
}

impl Later {
    fn new() -> Box<Self> {
        Box::new(Self { by_class: [Entry::default(); 4].into(), count: 0, earliest: Vec::new() })
    }

    fn add(&mut self, entry: Entry) {
        if self.earliest.len() + 1 < MAX_ENTRIES {
            self.earliest.push(entry);
        }
        self.count += 1;
        if self.count * 2 > self.by_class.len() {
            let larger = vec![Entry::default(); self.by_class.len() * 2].into();
            std::mem::replace(&mut self.by_class, larger).into_iter().for_each(|old| self.place(old));
        }
        self.place(entry);
    }

    fn place(&mut self, entry: Entry) {
        if let Some(class) = entry.class {
            self.by_class[position_of(class, &self.by_class)] = entry;
        }
    }
}

/// That of the class's entry, or of the empty place for it.
#[inline(always)]
fn position_of(class: &Class, table: &[Entry]) -> usize {
    let mut index = class.name_hash as usize;
    loop {
        let position = index & (table.len() - 1);
        // SAFETY: a table's size is a power of two.
        if unsafe { table.get_unchecked(position) }.class.is_none_or(|known| known == class) {
            return position;
        }
        index += 1;
    }
}

impl<T> CacheData for &'static T {
    #[inline(always)]
    fn to_word(self) -> usize {
        std::ptr::from_ref(self).expose_provenance()
    }

    #[inline(always)]
    unsafe fn from_word(word: usize) -> Self {
        // SAFETY: the word is such a reference.
        unsafe { &*std::ptr::with_exposed_provenance(word) }
    }
}

impl CacheData for usize {
    fn to_word(self) -> usize {
        self
    }

    unsafe fn from_word(word: usize) -> Self {
        word
    }
}

impl CacheData for bool {
    #[inline(always)]
    fn to_word(self) -> usize {
        self.into()
    }

    #[inline(always)]
    unsafe fn from_word(word: usize) -> Self {
        word != 0
    }
}

impl CacheData for () {
    #[inline(always)]
    fn to_word(self) -> usize {
        0
    }

    #[inline(always)]
    unsafe fn from_word(_: usize) -> Self {}
}
