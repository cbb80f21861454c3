//! Tables whose keys are names in lower case, and which find a name in any case without making a copy of it.

use std::hash::{BuildHasherDefault, Hasher};

use indexmap::{Equivalent, IndexMap};
use jitlab_runtime::Interned;
use rustc_hash::FxHasher;

pub type CaselessMap<V> = IndexMap<Interned, V, BuildHasherDefault<CaselessHasher>>;

/// A name to look up.
#[derive(Hash)]
pub struct Caseless<'a>(pub &'a [u8]);

impl<'a> Caseless<'a> {
    /// That of a function or a class, which may start with a backslash.
    #[inline]
    pub fn global(name: &'a [u8]) -> Self {
        Self(name.strip_prefix(b"\\").unwrap_or(name))
    }
}

impl Equivalent<Interned> for Caseless<'_> {
    #[inline]
    fn equivalent(&self, key: &Interned) -> bool {
        key.eq_ignore_ascii_case(self.0)
    }
}

/// It passes over the bit that tells the cases of a letter apart.
#[derive(Default)]
pub struct CaselessHasher(FxHasher);

impl Hasher for CaselessHasher {
    #[inline]
    fn write(&mut self, bytes: &[u8]) {
        const CASE_BITS: u64 = u64::from_ne_bytes([b'a' - b'A'; 8]);
        for word in bytes.as_chunks().0 {
            self.0.write_u64(u64::from_ne_bytes(*word) | CASE_BITS);
        }
        let last = match bytes.last_chunk() {
            Some(word) => u64::from_ne_bytes(*word),
            None => bytes.iter().fold(0, |word, &byte| word << 8 | u64::from(byte)),
        };
        // A product moves bits only upward, and names often differ only in their last bytes.
        let last = last | CASE_BITS;
        self.0.write_u64(last ^ last >> 32);
    }

    #[inline]
    fn write_usize(&mut self, length: usize) {
        self.0.write_usize(length);
    }

    #[inline]
    fn finish(&self) -> u64 {
        self.0.finish()
    }
}
