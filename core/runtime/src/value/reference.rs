//! PHP references: shared, counted cells.
//!
//! They come from a pool of their own, so that the collector can list them.

use std::collections::BTreeSet;
use std::ptr::{NonNull, null_mut};

use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::Value;
use crate::memory::heap::{self, heap};

#[repr(C)]
pub(crate) struct RefData {
    count: u32,
    pub marks: u16,
    has_further_holders: bool,
    /// The first typed property that holds this reference. In a free cell, the next free cell.
    pub constraint: *const (),
    pub value: Value,
}

#[repr(transparent)]
pub struct Ref(pub(crate) NonNull<RefData>);

const CELLS_PER_PAGE: usize = 64;

pub(crate) struct RefPool {
    pages: Vec<*mut RefData>,
    /// In place of pages, while the heap uses the system's blocks.
    singles: BTreeSet<*mut RefData>,
    free: *mut RefData,
    /// For the rare cell that several typed properties hold, all but the first.
    further_holders: FxHashMap<*mut RefData, Holders>,
}

/// Properties, each with the number of objects in which it holds the reference.
type Holders = Vec<(*const (), usize)>;

impl RefPool {
    pub const fn new() -> Self {
        Self {
            pages: Vec::new(),
            singles: BTreeSet::new(),
            free: null_mut(),
            further_holders: FxHashMap::with_hasher(FxBuildHasher),
        }
    }

    pub fn live(&self) -> impl Iterator<Item = *mut RefData> {
        let cells = self.pages.iter().flat_map(|page| (0..CELLS_PER_PAGE).map(|index| page.wrapping_add(index)));
        // SAFETY: pages are never freed, and a free cell's count is zero.
        cells.chain(self.singles.iter().copied()).filter(|&cell| unsafe { (*cell).count } != 0)
    }
}

#[cold]
fn add_page() {
    let cells = if heap::uses_system_blocks() { 1 } else { CELLS_PER_PAGE };
    let page = heap::allocate(cells * size_of::<RefData>()).cast::<RefData>();
    if cells == 1 {
        heap().refs.singles.insert(page);
    } else {
        heap().refs.pages.push(page);
    }
    for index in (0..cells).rev() {
        let constraint = std::mem::replace(&mut heap().refs.free, page.wrapping_add(index)).cast();
        // SAFETY: the cell is in the fresh page.
        unsafe {
            page.add(index).write(RefData {
                count: 0,
                marks: 0,
                has_further_holders: false,
                constraint,
                value: Value::UNDEF,
            })
        };
    }
}

/// # Safety
/// Nothing refers to the cell, which is among the pool's singles.
#[cold]
unsafe fn free_single(cell: *mut RefData) {
    heap().refs.singles.remove(&cell);
    // SAFETY: the cell was allocated alone.
    unsafe { heap::free(cell.cast(), size_of::<RefData>()) };
}

impl Ref {
    #[inline]
    pub fn new(value: Value) -> Self {
        if heap().refs.free.is_null() {
            add_page();
        }
        heap::spend_collector_budget();
        let cell = heap().refs.free;
        // SAFETY: the cell is free, so it links to the next and holds no value.
        unsafe {
            heap().refs.free = (*cell).constraint.cast_mut().cast();
            cell.write(RefData { count: 1, marks: 0, has_further_holders: false, constraint: null_mut(), value });
            Self(NonNull::new_unchecked(cell))
        }
    }

    #[inline(always)]
    pub fn value_ptr(&self) -> *mut Value {
        // SAFETY: the handle keeps the cell alive.
        unsafe { &raw mut (*self.0.as_ptr()).value }
    }

    #[inline]
    pub fn get(&self) -> Value {
        // SAFETY: the cell is alive, and nothing runs while it is read.
        unsafe { (*self.value_ptr()).clone() }
    }

    /// Stores a value without regard to any type constraint, and gives the old one.
    #[inline]
    pub fn replace(&self, value: Value) -> Value {
        // SAFETY: the cell is alive, and nothing runs while it is written.
        unsafe { self.value_ptr().replace(value) }
    }

    /// The VM's description of a typed property that holds this reference, or null.
    #[inline(always)]
    pub fn constraint(&self) -> *const () {
        // SAFETY: the handle keeps the cell alive.
        unsafe { self.0.as_ref().constraint }
    }

    /// Each typed property that holds this reference, [`Self::constraint`] first.
    pub fn constraints(&self) -> impl Iterator<Item = *const ()> + use<> {
        // SAFETY: the handle keeps the cell alive.
        let further =
            if unsafe { self.0.as_ref().has_further_holders } { self.further_holders().clone() } else { Vec::new() };
        Some(self.constraint())
            .filter(|it| !it.is_null())
            .into_iter()
            .chain(further.into_iter().map(|(property, _)| property))
    }

    fn further_holders(&self) -> &'static mut Holders {
        heap().refs.further_holders.entry(self.0.as_ptr()).or_default()
    }

    pub fn add_constraint(&self, property: *const ()) {
        // SAFETY: the cell is alive, and these fields are never borrowed.
        let cell = unsafe { &mut *self.0.as_ptr() };
        if cell.constraint.is_null() {
            cell.constraint = property;
            return;
        }
        cell.has_further_holders = true;
        let further = self.further_holders();
        match further.iter_mut().find(|(known, _)| *known == property) {
            Some((_, times)) => *times += 1,
            None => further.push((property, 1)),
        }
    }

    pub fn remove_constraint(&self, property: *const ()) {
        // SAFETY: as in `add_constraint`.
        let cell = unsafe { &mut *self.0.as_ptr() };
        if !cell.has_further_holders {
            cell.constraint = null_mut();
            return;
        }
        let further = self.further_holders();
        let at = further.iter().position(|&(known, _)| known == property).unwrap_or_else(|| {
            cell.constraint = further[0].0;
            0
        });
        further[at].1 -= 1;
        further.retain(|&(_, times)| times > 0);
        if further.is_empty() {
            cell.has_further_holders = false;
            heap().refs.further_holders.remove(&self.0.as_ptr());
        }
    }

    /// Returns the cell to the pool, and gives what it held.
    ///
    /// # Safety
    /// Its count is zero.
    #[inline]
    pub(crate) unsafe fn free(cell: *mut RefData) -> Value {
        heap().collector_budget += 1;
        // SAFETY: nothing else refers to the cell.
        unsafe {
            let value = (*cell).value.take();
            if heap::uses_system_blocks() {
                free_single(cell);
            } else {
                (*cell).constraint = std::mem::replace(&mut heap().refs.free, cell).cast();
            }
            value
        }
    }
}

impl std::fmt::Debug for Ref {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "&{:?}", self.get())
    }
}
