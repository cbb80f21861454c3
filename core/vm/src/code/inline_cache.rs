//! Inline caches.

use std::cell::{Cell, RefCell};

use crate::{Class, leak};

/// A key and its data. No key is 0.
type Entry = (usize, usize);

/// What an instruction found the last times that it looked something up. Unless noted, an entry never changes.
///
/// | Instructions | Key | Data |
/// |---|---|---|
/// | Property instructions with a literal name | the object's class | a [`super::op::PropertyCache`] |
/// | `InitMethod` with a literal name, `InitConstructor` | the object's class | the `Function` |
/// | `InitCallable` | a closure's `Function` | 1 |
/// | `CheckParam`, `CheckReturn` | the last class that passed, which does change | a [`crate::ClassCheck`] |
/// | `InstanceOf` with a fixed class | the object's class | 1 if it is an instance, else 2 |
/// | `GetDim` and its kin, with a literal string | where the key was last, which does change | how often it has moved |
/// | `NewArray` | [`Cache::FIXED`] | its [planned keys](super::op::Op::planned_keys) |
/// | `BindStatic` outside a closure | [`Cache::FIXED`] | the address of the reference |
/// | `InitFunction`, `MakeClosure` | [`Cache::FIXED`] | the `Function` |
/// | `InitStaticMethod` with literal names | the named class | the `Function` |
/// | `New` with a literal name | the named class | 1 |
/// | `GetConstant` | [`Cache::FIXED`] | the address of the value |
/// | `GetClassConstant`, static properties, with literal names | the named class | the address of the value |
/// | Backward jumps, suspensions, calls whose returns are counted | a running count | the latest code to go on in |
///
/// A static property with a type always holds a reference, which carries the type.
#[derive(Default)]
#[repr(C)]
pub struct Cache {
    pub key: Cell<usize>,
    pub data: Cell<usize>,
    later: Cell<Option<&'static Later>>,
}

/// What a cache holds beyond its first entry.
struct Later {
    /// An open hash table that is at most half full, so that a site with a hundred classes is as quick as one with two.
    by_class: Cell<&'static [Cell<Entry>]>,
    class_count: Cell<usize>,
    /// The first few, in order, which are the site's profile.
    earliest: RefCell<Vec<Entry>>,
}

impl Cache {
    pub const FIXED: usize = 1;
    /// How many [`Self::entries`] there can be.
    pub const MAX_ENTRIES: usize = 12;

    /// The data for a key among the [`Self::entries`].
    pub fn get(&self, key: usize) -> Option<usize> {
        self.entries().find(|entry| entry.0 == key).map(|entry| entry.1)
    }

    /// Looks at the first entry alone, which takes fewer registers.
    #[inline(always)]
    pub fn get_first_for(&self, class: &Class) -> Option<usize> {
        (self.key.get() == class.address()).then(|| self.data.get())
    }

    #[inline(always)]
    pub fn get_for(&self, class: &Class) -> Option<usize> {
        if let Some(data) = self.get_first_for(class) {
            return Some(data);
        }
        let (key, data) = place_of(class, self.later.get()?.by_class.get()).get();
        (key != 0).then_some(data)
    }

    /// The first keys and their data, oldest first.
    pub fn entries(&self) -> impl Iterator<Item = Entry> {
        let first = Some((self.key.get(), self.data.get())).filter(|&(key, _)| key != 0);
        first.into_iter().chain((0..).map_while(|index| self.later.get()?.earliest.borrow().get(index).copied()))
    }

    /// Whether the site may have seen more than its [`Self::entries`].
    pub fn is_full(&self) -> bool {
        self.later.get().is_some_and(|later| later.earliest.borrow().len() + 1 == Self::MAX_ENTRIES)
    }

    /// For a key that is not a class.
    pub(crate) fn fill(&self, key: usize, data: usize) {
        if self.key.get() == 0 {
            self.key.set(key);
            self.data.set(data);
        } else if !self.is_full() && self.get(key).is_none() {
            let later = self.later.get().unwrap_or_else(|| {
                leak(Later { by_class: empty_table(4).into(), class_count: 0.into(), earliest: RefCell::default() })
            });
            later.earliest.borrow_mut().push((key, data));
            self.later.set(Some(later));
        }
    }

    pub(crate) fn fill_for(&self, class: &Class, data: usize) {
        if self.get_for(class).is_some() {
            return;
        }
        self.fill(class.address(), data);
        let Some(later) = self.later.get() else { return };
        later.class_count.update(|count| count + 1);
        let table = later.by_class.get();
        if later.class_count.get() * 2 > table.len() {
            later.by_class.set(empty_table(table.len() * 2));
            for entry in table.iter().map(Cell::get).filter(|&(key, _)| key != 0) {
                // SAFETY: the table's keys are classes.
                place_of(unsafe { Class::at(entry.0) }, later.by_class.get()).set(entry);
            }
        }
        place_of(class, later.by_class.get()).set((class.address(), data));
    }
}

fn empty_table(size: usize) -> &'static [Cell<Entry>] {
    vec![Cell::default(); size].leak()
}

/// The class's entry, or the empty place for it.
#[inline(always)]
fn place_of<'a>(class: &Class, table: &'a [Cell<Entry>]) -> &'a Cell<Entry> {
    let mut index = class.name_hash as usize;
    loop {
        // SAFETY: a table's size is a power of two.
        let place = unsafe { table.get_unchecked(index & (table.len() - 1)) };
        if place.get().0 == class.address() || place.get().0 == 0 {
            return place;
        }
        index += 1;
    }
}
