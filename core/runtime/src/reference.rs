//! PHP references: shared, counted cells.
//!
//! They come from a pool of their own, so that the collector can list them.

use std::ptr::{NonNull, null_mut};

use crate::Value;
use crate::heap::{self, heap};

#[repr(C)]
pub(crate) struct RefCell {
    count: u32,
    pub marks: u16,
    /// How many typed properties hold this reference.
    holders: u16,
    /// The first such property. In a free cell, the next free cell.
    pub constraint: *const (),
    pub value: Value,
}

#[repr(transparent)]
pub struct Ref(pub(crate) NonNull<RefCell>);

const CELLS_PER_PAGE: usize = 64;

pub(crate) struct RefPool {
    pages: Vec<*mut RefCell>,
    free: *mut RefCell,
}

impl RefPool {
    pub const fn new() -> Self {
        Self { pages: Vec::new(), free: null_mut() }
    }

    pub fn live(&self) -> impl Iterator<Item = *mut RefCell> {
        let cells = self.pages.iter().flat_map(|page| (0..CELLS_PER_PAGE).map(|index| page.wrapping_add(index)));
        // SAFETY: pages are never freed, and a free cell's count is zero.
        cells.filter(|&cell| unsafe { (*cell).count } != 0)
    }
}

#[cold]
fn add_page() {
    let page = heap::allocate(CELLS_PER_PAGE * size_of::<RefCell>()).cast::<RefCell>();
    heap().refs.pages.push(page);
    for index in (0..CELLS_PER_PAGE).rev() {
        let constraint = std::mem::replace(&mut heap().refs.free, page.wrapping_add(index)).cast();
        // SAFETY: the cell is in the fresh page.
        unsafe { page.add(index).write(RefCell { count: 0, marks: 0, holders: 0, constraint, value: Value::UNDEF }) };
    }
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
            cell.write(RefCell { count: 1, marks: 0, holders: 0, constraint: null_mut(), value });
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

    pub fn add_constraint(&self, property: *const ()) {
        // SAFETY: the cell is alive, and these fields are never borrowed.
        let cell = unsafe { &mut *self.0.as_ptr() };
        if cell.holders == 0 {
            cell.constraint = property;
        }
        cell.holders = cell.holders.saturating_add(1);
    }

    pub fn remove_constraint(&self) {
        // SAFETY: as in `add_constraint`.
        let cell = unsafe { &mut *self.0.as_ptr() };
        cell.holders = cell.holders.saturating_sub(1);
        if cell.holders == 0 {
            cell.constraint = null_mut();
        }
    }

    /// Returns the cell to the pool, and gives what it held.
    ///
    /// # Safety
    /// Its count is zero.
    #[inline]
    pub(crate) unsafe fn free(cell: *mut RefCell) -> Value {
        heap().collector_budget += 1;
        // SAFETY: nothing else refers to the cell.
        unsafe {
            (*cell).constraint = std::mem::replace(&mut heap().refs.free, cell).cast();
            (*cell).value.take()
        }
    }
}

impl std::fmt::Debug for Ref {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "&{:?}", self.get())
    }
}
