//! Resources: numbered handles on things outside PHP, such as streams.

use std::any::Any;
use std::ptr::NonNull;

#[repr(C)]
pub(crate) struct ResourceData {
    count: u32,
    id: u32,
    kind: std::cell::Cell<&'static str>,
    state: Box<dyn Any>,
}

#[repr(transparent)]
pub struct Resource(pub(crate) NonNull<ResourceData>);

impl Resource {
    pub fn new(id: u32, kind: &'static str, state: impl Any) -> Self {
        Self(Box::leak(Box::new(ResourceData { count: 1, id, kind: kind.into(), state: Box::new(state) })).into())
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

    pub fn state<T: Any>(&self) -> Option<&T> {
        self.data().state.downcast_ref()
    }

    fn data(&self) -> &ResourceData {
        // SAFETY: the handle keeps the block alive.
        unsafe { self.0.as_ref() }
    }
}

impl std::fmt::Debug for Resource {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "resource #{}", self.id())
    }
}
