//! The pages that small blocks are cut from. A page has blocks of one size class until all of them are free.
//!
//! ```text
//! chunk:  | page | page | … | page |         from the system
//! page:   | header | block | block | … |     aligned to its size, so that a block's address gives its page
//! ```
//!
//! Allocating and freeing touch only a class's free list. So nothing knows that a page is empty until
//! [`Pages::reclaim`] counts the free blocks of each.

use std::cell::Cell;
use std::ptr::null_mut;

use crate::value::reference::RefData;

pub(super) const GRAIN: usize = 16;
pub(super) const LARGEST_CLASS: usize = 2048;
pub(super) const CLASSES: usize = LARGEST_CLASS / GRAIN + 1;
/// References have pages of their own, so that the collector can list them. No other block has the size zero.
pub(crate) const REFERENCE_CLASS: usize = 0;

const PAGE: usize = 16 << 10;
const PAGES_PER_CHUNK: usize = 16;
pub(super) const CHUNK: usize = PAGES_PER_CHUNK * PAGE;
const NO_CLASS: u32 = u32::MAX;

/// The first word of each free block is the next free block.
pub(super) type FreeLists = [Cell<*mut u8>; CLASSES];

#[repr(C, align(16))]
struct PageHeader {
    class: u32,
    /// Zero except during [`Pages::reclaim`].
    free_blocks: u32,
}

#[derive(Clone, Copy)]
struct Page(*mut PageHeader);

#[inline(always)]
pub(super) const fn block_size(class: usize) -> usize {
    if class == REFERENCE_CLASS { size_of::<RefData>() } else { class * GRAIN }
}

fn blocks_per_page(class: usize) -> usize {
    (PAGE - size_of::<PageHeader>()) / block_size(class)
}

impl Page {
    fn of(block: *mut u8) -> Self {
        Self(block.map_addr(|address| address & !(PAGE - 1)).cast())
    }

    fn all_in(chunk: *mut u8) -> impl DoubleEndedIterator<Item = Self> {
        (0..PAGES_PER_CHUNK).map(move |index| Self(chunk.wrapping_add(index * PAGE).cast()))
    }

    fn blocks(self, class: usize) -> impl DoubleEndedIterator<Item = *mut u8> {
        let first = self.0.wrapping_add(1).cast::<u8>();
        (0..blocks_per_page(class)).map(move |index| first.wrapping_add(index * block_size(class)))
    }

    fn class(self) -> Option<usize> {
        // SAFETY: each page of a chunk in use has its header.
        let class = unsafe { (*self.0).class };
        (class != NO_CLASS).then_some(class as usize)
    }

    fn set_class(self, class: u32) {
        // SAFETY: the page is in a chunk of ours, and no block overlaps its header.
        unsafe { self.0.write(PageHeader { class, free_blocks: 0 }) };
    }
}

pub(super) struct Pages {
    chunks: Vec<*mut u8>,
    /// Pages of those chunks that have no class.
    empty: Vec<Page>,
    /// Chunks that the last request used, and this one has not yet.
    spare_chunks: Vec<*mut u8>,
}

impl Pages {
    pub const fn new() -> Self {
        Self { chunks: Vec::new(), empty: Vec::new(), spare_chunks: Vec::new() }
    }

    pub fn has_empty_page(&self) -> bool {
        !self.empty.is_empty()
    }

    /// Those of the pages that have a class.
    pub fn bytes_in_use(&self) -> usize {
        self.chunks.len() * CHUNK - self.empty.len() * PAGE
    }

    /// Tells whether the system had one.
    pub fn add_chunk(&mut self) -> bool {
        // SAFETY: the size is a multiple of the alignment.
        let chunk = self.spare_chunks.pop().unwrap_or_else(|| unsafe { libc::aligned_alloc(PAGE, CHUNK).cast() });
        if chunk.is_null() {
            return false;
        }
        self.chunks.push(chunk);
        for page in Page::all_in(chunk).rev() {
            page.set_class(NO_CLASS);
            self.empty.push(page);
        }
        true
    }

    /// Gives an empty page to the class, and gives the list of its blocks.
    pub fn cut_page(&mut self, class: usize) -> *mut u8 {
        let page = self.empty.pop().expect("the caller has made sure of an empty page");
        page.set_class(class as u32);
        let mut list = null_mut::<u8>();
        for block in page.blocks(class).rev() {
            // SAFETY: the block is inside a page that nothing uses, and holds at least a pointer.
            unsafe {
                if class == REFERENCE_CLASS {
                    RefData::mark_free(block.cast());
                }
                block.cast::<*mut u8>().write(list);
            }
            list = block;
        }
        list
    }

    /// Both the free cells and the live ones.
    pub fn reference_cells(&self) -> impl Iterator<Item = *mut RefData> {
        let pages = self.chunks.iter().flat_map(|&chunk| Page::all_in(chunk));
        let own = pages.filter(|page| page.class() == Some(REFERENCE_CLASS));
        own.flat_map(|page| page.blocks(REFERENCE_CLASS)).map(<*mut u8>::cast)
    }

    /// Takes the pages whose blocks are all free away from their classes, and gives back to the system the chunks
    /// that then have no page in use. Gives the size of those chunks.
    pub fn reclaim(&mut self, lists: &FreeLists) -> usize {
        for list in lists {
            let mut block = list.get();
            while !block.is_null() {
                // SAFETY: a free block is in a page with a header, and links to the next.
                unsafe {
                    (*Page::of(block).0).free_blocks += 1;
                    block = block.cast::<*mut u8>().read();
                }
            }
        }
        for page in self.chunks.iter().flat_map(|&chunk| Page::all_in(chunk)) {
            let Some(class) = page.class() else { continue };
            // SAFETY: the page has its header.
            let is_empty = unsafe { (*page.0).free_blocks } as usize == blocks_per_page(class);
            page.set_class(if is_empty { NO_CLASS } else { class as u32 });
        }
        lists.iter().for_each(drop_blocks_of_empty_pages);
        self.free_empty_chunks()
    }

    fn free_empty_chunks(&mut self) -> usize {
        let is_empty = |chunk: &mut *mut u8| Page::all_in(*chunk).all(|page| page.class().is_none());
        let mut freed = 0;
        for chunk in self.chunks.extract_if(.., is_empty) {
            // SAFETY: the chunk came from `aligned_alloc`, and has no block in use or on a list.
            unsafe { libc::free(chunk.cast()) };
            freed += CHUNK;
        }
        let pages = self.chunks.iter().flat_map(|&chunk| Page::all_in(chunk));
        self.empty = pages.filter(|page| page.class().is_none()).rev().collect();
        freed
    }

    /// Keeps the chunks of the request that has ended for the next, and frees those that it did not need.
    ///
    /// # Safety
    /// No block is used again, and the free lists are emptied.
    pub unsafe fn reset(&mut self) {
        for chunk in self.spare_chunks.drain(..) {
            // SAFETY: the chunk came from `aligned_alloc`.
            unsafe { libc::free(chunk.cast()) };
        }
        self.spare_chunks.extend(self.chunks.drain(..).rev());
        self.empty.clear();
    }
}

fn drop_blocks_of_empty_pages(list: &Cell<*mut u8>) {
    let mut link = list.as_ptr();
    // SAFETY: `link` is the head of the list or the first word of a free block.
    unsafe {
        while !(*link).is_null() {
            let block = *link;
            if Page::of(block).class().is_none() {
                *link = block.cast::<*mut u8>().read();
            } else {
                link = block.cast();
            }
        }
    }
}
