//! PHP references: shared, counted cells.
//!
//! They have pages of their own, so that the collector can list them.

use std::cell::RefMut;
use std::collections::BTreeSet;
use std::ptr::{NonNull, null_mut};

use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::Value;
use crate::memory::heap::{self, heap};
use crate::memory::pages::REFERENCE_CLASS;

#[repr(C)]
pub(crate) struct RefData {
    count: u32,
    pub marks: u16,
    has_further_holders: bool,
    /// The first typed property that holds this reference, or [`FREE`].
    pub constraint: *const (),
    pub value: Value,
}

#[repr(transparent)]
pub struct Ref(pub(crate) NonNull<RefData>);

/// The constraint of a cell that is not in use.
const FREE: *const () = std::ptr::without_provenance(usize::MAX);

impl RefData {
    /// # Safety
    /// `cell` is a block for a reference, and is not in use.
    #[inline(always)]
    pub unsafe fn mark_free(cell: *mut Self) {
        // SAFETY: as the caller promises.
        unsafe { (&raw mut (*cell).constraint).write(FREE) };
    }
}

/// What few references need.
pub(crate) struct RefTables {
    /// Every live cell, while the heap uses the system's blocks and so has no pages.
    singles: BTreeSet<*mut RefData>,
    /// For the rare cell that several typed properties hold, all but the first.
    further_holders: FxHashMap<*mut RefData, Holders>,
}

/// Properties, each with the number of objects in which it holds the reference.
type Holders = Vec<(*const (), usize)>;

impl RefTables {
    pub const fn new() -> Self {
        Self { singles: BTreeSet::new(), further_holders: FxHashMap::with_hasher(FxBuildHasher) }
    }
}

pub(crate) fn for_each_live(mut visit: impl FnMut(*mut RefData)) {
    heap().refs.borrow().singles.iter().copied().for_each(&mut visit);
    heap::for_each_reference_cell(|cell| {
        // SAFETY: each cell of those pages is a reference or is marked as free.
        if unsafe { (*cell).constraint } != FREE {
            visit(cell);
        }
    });
}

#[cold]
fn list_single(cell: *mut RefData, is_live: bool) {
    let singles = &mut heap().refs.borrow_mut().singles;
    if is_live {
        singles.insert(cell);
    } else {
        singles.remove(&cell);
    }
}

impl Ref {
    #[inline]
    pub fn new(value: Value) -> Self {
        let cell = heap::allocate_in_class(REFERENCE_CLASS, size_of::<RefData>()).cast::<RefData>();
        if heap::uses_system_blocks() {
            list_single(cell, true);
        }
        heap::spend_collector_budget();
        // SAFETY: the block is fresh, and of a cell's size.
        unsafe {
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

    fn further_holders(&self) -> RefMut<'static, Holders> {
        RefMut::map(heap().refs.borrow_mut(), |tables| tables.further_holders.entry(self.0.as_ptr()).or_default())
    }

    pub fn add_constraint(&self, property: *const ()) {
        // SAFETY: the cell is alive, and these fields are never borrowed.
        let cell = unsafe { &mut *self.0.as_ptr() };
        if cell.constraint.is_null() {
            cell.constraint = property;
            return;
        }
        cell.has_further_holders = true;
        let mut further = self.further_holders();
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
        let mut further = self.further_holders();
        let at = further.iter().position(|&(known, _)| known == property).unwrap_or_else(|| {
            cell.constraint = further[0].0;
            0
        });
        further[at].1 -= 1;
        further.retain(|&(_, times)| times > 0);
        if further.is_empty() {
            cell.has_further_holders = false;
            drop(further);
            heap().refs.borrow_mut().further_holders.remove(&self.0.as_ptr());
        }
    }

    /// Frees the cell, and gives what it held.
    ///
    /// # Safety
    /// Its count is zero.
    #[inline]
    pub(crate) unsafe fn free(cell: *mut RefData) -> Value {
        heap::refund_collector_budget();
        if heap::uses_system_blocks() {
            list_single(cell, false);
        }
        // SAFETY: nothing else refers to the cell.
        unsafe {
            let value = (*cell).value.take();
            RefData::mark_free(cell);
            heap::free_in_class(cell.cast(), REFERENCE_CLASS, size_of::<RefData>());
            value
        }
    }
}

impl std::fmt::Debug for Ref {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "&{:?}", self.get())
    }
}
