//! The request's slots: where a request keeps what it has declared, and the values of its constants and statics.
//!
//! Code outlives requests, so it cannot hold these itself. It holds a slot's offset from the context register instead.
//! The engine hands out the offsets, and each request starts with every slot empty, except those of the built-ins.

use std::marker::PhantomData;
use std::num::NonZeroU32;

use jitlab_runtime::Value;
use jitlab_runtime::memory::heap;
use rustc_hash::FxHashMap;

use crate::Vm;

/// The VM, and room for two million slots.
pub(crate) const CONTEXT_BYTES: usize = 32 << 20;
const SLOT_BYTES: u32 = size_of::<Value>() as u32;
/// That of a slot which is never filled. The others follow it.
const FIRST_OFFSET: u32 = size_of::<Vm>().next_multiple_of(64) as u32;

/// A slot is the size of a value. One for a `Value` holds it, and one for anything else holds its address as an opaque
/// value. An empty one is all zeros, which is undefined.
pub struct RequestSlot<T>(NonZeroU32, PhantomData<*const T>);

impl<T> RequestSlot<T> {
    /// From the context register.
    #[inline(always)]
    pub fn offset(self) -> i32 {
        self.0.get() as i32
    }

    /// The same slot, for asking only whether it is filled.
    pub fn untyped(self) -> RequestSlot<()> {
        RequestSlot(self.0, PhantomData)
    }

    /// # Safety
    /// The offset is that of a slot for a `T`.
    #[inline(always)]
    pub(crate) unsafe fn at(offset: i32) -> Self {
        // SAFETY: no slot is at the start of the VM.
        Self(unsafe { NonZeroU32::new_unchecked(offset as u32) }, PhantomData)
    }
}

/// A slot that is always empty.
impl<T> Default for RequestSlot<T> {
    fn default() -> Self {
        Self(NonZeroU32::new(FIRST_OFFSET).expect("the VM comes first"), PhantomData)
    }
}

impl<T> Clone for RequestSlot<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for RequestSlot<T> {}

impl<T> PartialEq for RequestSlot<T> {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0
    }
}

/// Which offsets are in use.
#[derive(Default)]
pub(crate) struct SlotTable {
    made: u32,
    /// Empty slots that freed code has given back.
    free: Vec<NonZeroU32>,
    /// What each request starts with. These values outlive requests.
    lasting: FxHashMap<NonZeroU32, Value>,
}

impl SlotTable {
    pub fn allocate<T>(&mut self) -> RequestSlot<T> {
        if let Some(offset) = self.free.pop() {
            return RequestSlot(offset, PhantomData);
        }
        if self.end() + SLOT_BYTES as usize > CONTEXT_BYTES {
            heap::system_exhausted(SLOT_BYTES as usize);
        }
        let offset = NonZeroU32::new(self.end() as u32).expect("the VM comes first");
        self.made += 1;
        RequestSlot(offset, PhantomData)
    }

    /// The offset after the last slot.
    fn end(&self) -> usize {
        (FIRST_OFFSET + (1 + self.made) * SLOT_BYTES) as usize
    }

    pub fn is_half_full(&self) -> bool {
        self.end() > CONTEXT_BYTES / 2
    }
}

impl Vm {
    #[inline(always)]
    fn place_of<T>(&self, slot: RequestSlot<T>) -> *mut Value {
        self.context.as_ptr().wrapping_add(slot.0.get() as usize).cast()
    }

    /// It stays good until the request ends.
    #[inline(always)]
    pub(crate) fn slot_place(&self, slot: RequestSlot<Value>) -> *mut Value {
        self.place_of(slot)
    }

    #[inline(always)]
    pub fn is_filled<T>(&self, slot: RequestSlot<T>) -> bool {
        // SAFETY: a slot is inside the context, and always holds a value.
        unsafe { !(*self.place_of(slot)).is_undef() }
    }

    /// Whether every request starts with the same in it, as for the name of a built-in.
    pub fn is_filled_for_good<T>(&self, slot: RequestSlot<T>) -> bool {
        self.engine.cache.slots.lasting.contains_key(&slot.0)
    }

    /// A copy of what the slot holds, which may be a reference.
    #[inline(always)]
    pub fn slot_value(&self, slot: RequestSlot<Value>) -> Value {
        // SAFETY: as in `is_filled`.
        unsafe { (*self.place_of(slot)).clone() }
    }

    #[inline(always)]
    pub(crate) fn set_slot_value(&mut self, slot: RequestSlot<Value>, value: Value) {
        // SAFETY: as in `is_filled`.
        drop(unsafe { self.place_of(slot).replace(value) });
    }

    /// What this request has put in a slot that is not for a `Value`.
    #[inline(always)]
    pub(crate) fn declared<T: Declared>(&self, slot: RequestSlot<T>) -> Option<&'static T> {
        // SAFETY: such a slot holds null, or what `fill` or `fill_for_good` was given.
        unsafe { ((*self.place_of(slot)).payload() as *const T).as_ref() }
    }

    pub(crate) fn fill<T: Declared>(&mut self, slot: RequestSlot<T>, declared: Option<&'static T>) {
        // SAFETY: as in `is_filled`.
        unsafe { self.place_of(slot).write(declared.map_or(Value::UNDEF, |declared| Value::opaque(declared))) };
    }

    /// Fills the slot in this request and in all later ones. The value outlives requests.
    pub(crate) fn fill_for_good<T>(&mut self, slot: RequestSlot<T>, value: Value) {
        debug_assert!(value.outlives_requests());
        let slot = RequestSlot(slot.0, PhantomData);
        self.set_slot_value(slot, value.clone());
        self.engine.cache.slots.lasting.insert(slot.0, value);
    }

    pub(crate) fn free_slot(&mut self, RequestSlot(offset, _): RequestSlot<()>) {
        self.set_slot_value(RequestSlot(offset, PhantomData), Value::UNDEF);
        self.engine.cache.slots.free.push(offset);
    }

    /// Empties each slot without releasing its value, which has gone with the heap.
    pub(crate) fn clear_slots(&mut self) {
        let length = self.engine.cache.slots.end() - FIRST_OFFSET as usize;
        // SAFETY: the slots are inside the context, and zeros are an undefined value.
        unsafe { self.context.add(FIRST_OFFSET as usize).write_bytes(0, length) };
    }

    pub(crate) fn fill_lasting_slots(&mut self) {
        for (&offset, value) in &self.engine.cache.slots.lasting {
            // SAFETY: the slot is empty.
            unsafe { self.slot_place(RequestSlot(offset, PhantomData)).write(value.clone()) };
        }
    }
}

/// What a slot holds by its address.
pub(crate) trait Declared {}

impl Declared for crate::Function {}
impl Declared for crate::Class {}
impl Declared for crate::class::members::Members {}
