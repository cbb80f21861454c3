//! Strings of bytes, with a cached hash and room to append in place.

use std::cell::{Cell, UnsafeCell};
use std::hash::{Hash, Hasher};
use std::num::NonZeroU32;
use std::ptr::NonNull;

use jitlab_bytecode::stand_ins;

use crate::memory::arena::IMMORTAL_COUNT;
use crate::memory::heap::{self, heap};

#[repr(C, align(16))]
pub(crate) struct StrHeader {
    count: u32,
    /// Zero until it is asked for.
    hash: Cell<u32>,
    pub len: u32,
    /// A capacity is even. A string that is not on the request's heap has [`IMMORTAL`] here, and its note above that.
    capacity: u32,
}

const IMMORTAL: u32 = 1;

impl StrHeader {
    const fn immortal(len: u32) -> Self {
        Self { count: IMMORTAL_COUNT, hash: Cell::new(0), len, capacity: IMMORTAL }
    }
}

pub(crate) const HEADER: usize = size_of::<StrHeader>();

/// A counted string of at most 4 GiB.
#[repr(transparent)]
pub struct Str(pub(crate) NonNull<StrHeader>);

/// The empty string, or a string of one byte. The table keeps a count of each, so none is ever freed or changed.
#[repr(C)]
pub(crate) struct SmallStr(StrHeader, [u8; 16]);

const EMPTY: usize = 256;

#[repr(transparent)]
pub(crate) struct SmallStrings(UnsafeCell<[SmallStr; EMPTY + 1]>);

impl SmallStrings {
    pub const fn new() -> Self {
        let mut table = [const { SmallStr(StrHeader::immortal(1), [0; 16]) }; EMPTY + 1];
        let mut byte = 0;
        while byte < EMPTY {
            table[byte].1[0] = byte as u8;
            byte += 1;
        }
        table[EMPTY].0.len = 0;
        Self(UnsafeCell::new(table))
    }

    #[inline(always)]
    fn header(&self, index: usize) -> *mut StrHeader {
        self.0.get().cast::<SmallStr>().wrapping_add(index).cast()
    }

    /// Forgets the counts that a request has left behind.
    pub fn restore_counts(&self) {
        // SAFETY: each index is in the table, and counts are never borrowed.
        (0..=EMPTY).for_each(|index| unsafe { (*self.header(index)).count = IMMORTAL_COUNT });
    }
}

impl Str {
    #[inline]
    pub fn empty() -> Self {
        Self::small(EMPTY)
    }

    #[inline]
    pub fn byte(byte: u8) -> Self {
        Self::small(byte.into())
    }

    #[inline]
    fn small(index: usize) -> Self {
        // SAFETY: the index is in the table, which lives as long as the thread.
        let header = unsafe { NonNull::new_unchecked(heap().small_strings.header(index)) };
        (*std::mem::ManuallyDrop::new(Self(header))).clone()
    }

    /// # Safety
    /// The block has room for a header and the bytes.
    pub(crate) unsafe fn write_immortal(block: NonNull<StrHeader>, bytes: &[u8]) -> NonNull<StrHeader> {
        let len = bytes.len().try_into().expect("a name or a literal is shorter than 4 GiB");
        // SAFETY: as the caller promises.
        unsafe {
            block.write(StrHeader::immortal(len));
            block.add(1).cast::<u8>().as_ptr().copy_from_nonoverlapping(bytes.as_ptr(), bytes.len());
        }
        block
    }

    #[inline]
    pub(crate) fn is_immortal(&self) -> bool {
        self.header().capacity & IMMORTAL != 0
    }

    /// What [`crate::Interned::set_note`] has left on this very string.
    #[inline(always)]
    pub fn note(&self) -> Option<NonZeroU32> {
        NonZeroU32::new(if self.is_immortal() { self.header().capacity >> 1 } else { 0 })
    }

    /// # Safety
    /// The string is immortal, and the note takes at most 31 bits.
    pub(crate) unsafe fn write_note(&self, note: u32) {
        // SAFETY: no borrow of the header outlasts the method that made it.
        unsafe { (*self.0.as_ptr()).capacity = note << 1 | IMMORTAL };
    }

    #[inline]
    pub fn with_capacity(capacity: usize) -> Self {
        let size = block_size(capacity);
        let header = heap::allocate(size).cast::<StrHeader>();
        // SAFETY: the block is fresh and large enough for the header.
        unsafe {
            header.write(StrHeader { count: 1, hash: Cell::new(0), len: 0, capacity: (size - HEADER) as u32 });
            Self(NonNull::new_unchecked(header))
        }
    }

    #[inline]
    pub fn concat(parts: &[&[u8]]) -> Self {
        Self::concat_with_room(parts, 0)
    }

    /// As [`Self::concat`], with room to append `spare` more bytes.
    #[inline(always)]
    pub fn concat_with_room(parts: &[&[u8]], spare: usize) -> Self {
        let mut joined = Self::with_capacity(parts.iter().map(|part| part.len()).sum::<usize>() + spare);
        for part in parts {
            // SAFETY: the string is new, and has room for all the parts.
            unsafe { joined.append_unchecked(part) };
        }
        joined
    }

    /// Appends in place if nothing shares the string.
    #[inline]
    pub fn push_bytes(&mut self, bytes: &[u8]) {
        let len = self.len() + bytes.len();
        if self.ref_count() != 1 || len > self.header().capacity as usize {
            self.make_room(len);
        }
        self.header().hash.set(0);
        // SAFETY: the string is unshared and has room.
        unsafe { self.append_unchecked(bytes) };
    }

    /// Gives back the spare room of a string that came out much shorter than its builder expected.
    #[inline]
    #[must_use]
    pub fn shrunk(self) -> Self {
        /// Less than this is not worth a copy.
        const MIN_SPARE: usize = 64;
        let spare = if self.is_immortal() { 0 } else { self.header().capacity as usize - self.len() };
        if spare > MIN_SPARE.max(self.len()) { Self::from(&self[..]) } else { self }
    }

    /// Appends a few bytes if that takes no call, and tells whether it did.
    #[inline(always)]
    pub fn push_few(&mut self, bytes: &[u8]) -> bool {
        let fits = bytes.len() <= 32 && self.len() + bytes.len() <= self.header().capacity as usize;
        if fits && self.ref_count() == 1 {
            self.header().hash.set(0);
            // SAFETY: the string is unshared and has room.
            unsafe { self.append_unchecked(bytes) };
            return true;
        }
        false
    }

    #[inline]
    pub fn push(&mut self, byte: u8) {
        self.push_bytes(&[byte]);
    }

    /// The bytes, copied first if they are shared.
    pub fn bytes_mut(&mut self) -> &mut [u8] {
        if self.ref_count() != 1 {
            *self = Self::concat(&[self]);
        }
        self.header().hash.set(0);
        // SAFETY: the string is unshared, and its first `len` bytes are written.
        unsafe { std::slice::from_raw_parts_mut(self.data(), self.len()) }
    }

    #[inline(always)]
    pub(crate) fn known_hash(&self) -> Option<u32> {
        Some(self.header().hash.get()).filter(|&hash| hash != 0)
    }

    #[inline]
    pub fn hash_code(&self) -> u32 {
        match self.header().hash.get() {
            0 => self.compute_hash(),
            hash => hash,
        }
    }

    #[inline(never)]
    fn compute_hash(&self) -> u32 {
        let hash = Self::hash_of(self);
        self.header().hash.set(hash);
        hash
    }

    pub(crate) fn hash_of(bytes: &[u8]) -> u32 {
        crate::hashing::hash_bytes(bytes) as u32 | 1 << 31
    }

    /// Text that has been through `format!`, with the bytes of the strings in it as they were.
    pub fn from_formatted(text: &str) -> Self {
        Self::from(&*stand_ins::decode(text.as_bytes()))
    }

    /// For parsing text that can be valid only if it is UTF-8.
    pub fn lossy(&self) -> std::borrow::Cow<'_, str> {
        String::from_utf8_lossy(self)
    }

    #[inline(never)]
    fn make_room(&mut self, len: usize) {
        if self.ref_count() != 1 {
            // What is appended to once is usually appended to again.
            let mut copy = Self::with_capacity(len + 24);
            // SAFETY: the copy is new, and `len` covers the old bytes.
            unsafe { copy.append_unchecked(self) };
            *self = copy;
            return;
        }
        let capacity = self.header().capacity as usize;
        let size = block_size(len.max(capacity + capacity / 2 + 32));
        // SAFETY: the block is unshared and is of the size that its header says.
        unsafe {
            self.0 = NonNull::new_unchecked(heap::grow(self.0.as_ptr().cast(), HEADER + capacity, size).cast());
            (*self.0.as_ptr()).capacity = (size - HEADER) as u32;
        }
    }

    /// # Safety
    /// The string is unshared, and has room for the bytes.
    #[inline(always)]
    unsafe fn append_unchecked(&mut self, bytes: &[u8]) {
        // SAFETY: the caller has made sure that the string is unshared and has room.
        unsafe {
            let end = self.data().add(self.len());
            copy_bytes(bytes, end);
            (*self.0.as_ptr()).len += bytes.len() as u32;
        }
    }

    #[inline(always)]
    fn header(&self) -> &StrHeader {
        // SAFETY: the handle keeps the block alive.
        unsafe { self.0.as_ref() }
    }

    #[inline(always)]
    fn data(&self) -> *mut u8 {
        self.0.as_ptr().cast::<u8>().wrapping_add(HEADER)
    }

    /// # Safety
    /// Nothing refers to the string any more.
    #[inline(always)]
    pub(crate) unsafe fn free(header: *mut StrHeader) {
        // SAFETY: the block was allocated with this size.
        unsafe { heap::free(header.cast(), HEADER + (*header).capacity as usize) }
    }
}

/// Most strings are short, and two overlapping moves cost less than a call of `memcpy`.
///
/// # Safety
/// `to` has room for the bytes, and is apart from them.
#[inline(always)]
unsafe fn copy_bytes(bytes: &[u8], to: *mut u8) {
    #[inline(always)]
    unsafe fn copy_both_ends<const WIDTH: usize>(bytes: &[u8], to: *mut u8) {
        let last = bytes.len() - WIDTH;
        // SAFETY: there are at least `WIDTH` bytes.
        unsafe {
            to.copy_from_nonoverlapping(bytes.as_ptr(), WIDTH);
            to.add(last).copy_from_nonoverlapping(bytes.as_ptr().add(last), WIDTH);
        }
    }
    // SAFETY: as the caller promises.
    unsafe {
        match bytes.len() {
            0 => {}
            length @ 1..4 => {
                [0, length / 2, length - 1].into_iter().for_each(|at| *to.add(at) = *bytes.as_ptr().add(at))
            }
            4..8 => copy_both_ends::<4>(bytes, to),
            8..16 => copy_both_ends::<8>(bytes, to),
            16..=32 => copy_both_ends::<16>(bytes, to),
            length => to.copy_from_nonoverlapping(bytes.as_ptr(), length),
        }
    }
}

#[inline]
fn block_size(capacity: usize) -> usize {
    if capacity > u32::MAX as usize - 2 * HEADER {
        heap::exhausted(capacity);
    }
    heap::usable_size(HEADER + capacity)
}

impl std::ops::Deref for Str {
    type Target = [u8];

    #[inline(always)]
    fn deref(&self) -> &[u8] {
        // SAFETY: the first `len` bytes are written, and change only through an unshared `&mut Str`.
        unsafe { std::slice::from_raw_parts(self.data(), self.header().len as usize) }
    }
}

impl std::borrow::Borrow<[u8]> for Str {
    fn borrow(&self) -> &[u8] {
        self
    }
}

impl AsRef<[u8]> for Str {
    fn as_ref(&self) -> &[u8] {
        self
    }
}

impl From<&[u8]> for Str {
    #[inline]
    fn from(bytes: &[u8]) -> Self {
        match bytes {
            [] => Self::empty(),
            [byte] => Self::byte(*byte),
            _ => Self::concat(&[bytes]),
        }
    }
}

impl From<&str> for Str {
    fn from(text: &str) -> Self {
        text.as_bytes().into()
    }
}

impl From<Vec<u8>> for Str {
    fn from(bytes: Vec<u8>) -> Self {
        /// Running out of memory drops nothing, so a vector that is longer than this is dropped first.
        const WORTH_DROPPING: usize = 4096;
        let length = bytes.len();
        if length > WORTH_DROPPING && !heap::has_room_for(block_size(length)) {
            drop(bytes);
            heap::exhausted(length);
        }
        bytes.as_slice().into()
    }
}

impl From<String> for Str {
    fn from(text: String) -> Self {
        text.into_bytes().into()
    }
}

impl Default for Str {
    #[inline]
    fn default() -> Self {
        Self::empty()
    }
}

impl PartialEq for Str {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0 || (self.len() == other.len() && same_bytes(self, other))
    }
}

/// For slices of one length. As in [`copy_bytes`], two overlapping words cost less than a call.
#[inline]
fn same_bytes(a: &[u8], b: &[u8]) -> bool {
    #[inline(always)]
    fn same_ends<const WIDTH: usize>(a: &[u8], b: &[u8]) -> bool {
        a.first_chunk::<WIDTH>() == b.first_chunk() && a.last_chunk::<WIDTH>() == b.last_chunk()
    }
    match a.len() {
        length @ ..4 => same_ends::<1>(a, b) && a.get(length / 2) == b.get(length / 2),
        4..8 => same_ends::<4>(a, b),
        8..=16 => same_ends::<8>(a, b),
        _ => a == b,
    }
}

impl Eq for Str {}

impl Hash for Str {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (**self).hash(state);
    }
}

/// Bytes that are not UTF-8 are written as stand-ins, which [`Str::from_formatted`] turns back.
impl std::fmt::Display for Str {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&stand_ins::encode(self))
    }
}

impl std::fmt::Debug for Str {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "\"{}\"", self.escape_ascii())
    }
}

impl std::fmt::Write for Str {
    fn write_str(&mut self, text: &str) -> std::fmt::Result {
        self.push_bytes(text.as_bytes());
        Ok(())
    }
}
