//! Memory straight from the system. It starts as zeros, and only the pages that are used cost anything.

use std::ptr::NonNull;

use rustix::mm::{self, MapFlags, ProtFlags};

pub(crate) struct Mapping {
    start: NonNull<u8>,
    len: usize,
}

impl Mapping {
    pub fn new(len: usize) -> std::io::Result<Self> {
        let access = ProtFlags::READ | ProtFlags::WRITE;
        let flags = MapFlags::PRIVATE | MapFlags::NORESERVE;
        // SAFETY: a fresh anonymous mapping aliases nothing.
        let start = unsafe { mm::mmap_anonymous(std::ptr::null_mut(), len, access, flags)? };
        Ok(Self { start: NonNull::new(start.cast()).expect("no mapping starts at zero"), len })
    }

    pub fn start(&self) -> NonNull<u8> {
        self.start
    }

    pub fn len(&self) -> usize {
        self.len
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: the mapping is ours, and what points into it does not outlive its owner.
        unsafe { mm::munmap(self.start.as_ptr().cast(), self.len) }.expect("a whole mapping can be unmapped");
    }
}
