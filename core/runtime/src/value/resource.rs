//! Resources: numbered handles on things outside PHP, such as streams.

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::mem::ManuallyDrop;
use std::ptr::NonNull;

use crate::memory::heap::heap;

#[repr(C)]
pub(crate) struct ResourceData {
    count: u32,
    id: u32,
    /// Its key among the live resources.
    serial: u64,
    kind: Cell<&'static str>,
    needs_closing: Cell<bool>,
    state: Box<dyn Any>,
}

#[repr(transparent)]
pub struct Resource(pub(crate) NonNull<ResourceData>);

/// Finds a resource again without keeping it open.
#[derive(Clone, Copy)]
pub struct WeakResource(u64);

impl WeakResource {
    pub fn upgrade(self) -> Option<Resource> {
        heap().resources.live.borrow().get(&self.0).map(|&data| Resource::retained(data))
    }
}

/// The live resources, oldest first, so that those that a request leaves open can be closed.
pub(crate) struct Resources {
    live: RefCell<BTreeMap<u64, NonNull<ResourceData>>>,
    made: Cell<u64>,
}

impl Resources {
    pub const fn new() -> Self {
        Self { live: RefCell::new(BTreeMap::new()), made: Cell::new(0) }
    }

    /// Closes each resource, the latest first as PHP does. Releases are being held, so none is freed meanwhile.
    pub fn drop_states(&self) {
        let live: Vec<_> = self.live.borrow().values().rev().copied().collect();
        for data in live {
            // SAFETY: the resource is alive, and the request that could borrow its state is over.
            drop(unsafe { (&raw mut (*data.as_ptr()).state).replace(Box::new(())) });
        }
    }

    /// # Safety
    /// No resource is used or dropped afterwards.
    pub unsafe fn free_all(&self) {
        for data in self.live.take().into_values() {
            // SAFETY: it is a leaked box.
            drop(unsafe { Box::from_raw(data.as_ptr()) });
        }
    }
}

impl Resource {
    pub fn new(id: u32, kind: &'static str, state: impl Any) -> Self {
        let resources = &heap().resources;
        let serial = resources.made.replace(resources.made.get() + 1);
        let data = Box::new(ResourceData {
            count: 1,
            id,
            serial,
            kind: kind.into(),
            needs_closing: false.into(),
            state: Box::new(state),
        });
        let data = NonNull::from(Box::leak(data));
        resources.live.borrow_mut().insert(serial, data);
        Self(data)
    }

    pub fn id(&self) -> u32 {
        self.data().id
    }

    /// As `get_resource_type` gives it.
    pub fn kind(&self) -> &'static str {
        self.data().kind.get()
    }

    pub fn mark_closed(&self) {
        self.data().kind.set("Unknown");
    }

    /// Closing it may run PHP. So its last release waits for the VM, as that of an object with a destructor does.
    pub fn set_needs_closing(&self, needs_closing: bool) {
        self.data().needs_closing.set(needs_closing);
    }

    pub fn needs_closing(&self) -> bool {
        self.data().needs_closing.get()
    }

    /// Every live resource, the oldest first.
    pub fn all() -> Vec<Self> {
        heap().resources.live.borrow().values().map(|&data| Self::retained(data)).collect()
    }

    fn retained(data: NonNull<ResourceData>) -> Self {
        (*ManuallyDrop::new(Self(data))).clone()
    }

    pub fn downgrade(&self) -> WeakResource {
        WeakResource(self.data().serial)
    }

    pub fn state<T: Any>(&self) -> Option<&T> {
        self.data().state.downcast_ref()
    }

    fn data(&self) -> &ResourceData {
        // SAFETY: the handle keeps the block alive.
        unsafe { self.0.as_ref() }
    }

    /// # Safety
    /// Nothing refers to the resource any more.
    #[inline(never)]
    pub(crate) unsafe fn free(data: *mut ResourceData) {
        // SAFETY: it is a leaked box.
        let data = unsafe { Box::from_raw(data) };
        heap().resources.live.borrow_mut().remove(&data.serial);
    }
}

impl std::fmt::Debug for Resource {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "resource #{}", self.id())
    }
}
