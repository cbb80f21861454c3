//! The hashes of array keys. Their seed is fixed, so that a run repeats exactly, until keys may come from outside.

use std::hash::{BuildHasher, Hasher, RandomState};
use std::sync::OnceLock;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use foldhash::SharedSeed;
use foldhash::fast::FoldHasher;

/// The digits of pi, and of the golden ratio.
static SEED: AtomicU64 = AtomicU64::new(0x243f_6a88_85a3_08d3);
const MULTIPLIER: u64 = 0x9e37_79b9_7f4a_7c15;
static SHARED_SEED: OnceLock<SharedSeed> = OnceLock::new();

/// From now on nobody can tell which keys collide.
///
/// # Panics
/// If a string has been hashed already, since it has kept its hash.
pub fn seed_at_random() {
    let random = |purpose: u8| RandomState::new().hash_one(purpose);
    SHARED_SEED.set(SharedSeed::from_u64(random(0))).expect("no string has been hashed yet");
    SEED.store(random(1), Relaxed);
}

#[inline]
pub(crate) fn hash_bytes(bytes: &[u8]) -> u64 {
    let shared = SHARED_SEED.get_or_init(|| SharedSeed::global_fixed().clone());
    let mut hasher = FoldHasher::with_seed(SEED.load(Relaxed), shared);
    hasher.write(bytes);
    hasher.finish()
}

/// Folding the halves of the product makes every bit of the key count in the low bits, which choose the cell.
#[inline(always)]
pub(crate) fn hash_int(int: i64) -> u32 {
    let product = u128::from(int as u64 ^ SEED.load(Relaxed)) * u128::from(MULTIPLIER);
    ((product as u64 >> 32) ^ (product >> 64) as u64) as u32
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn integers_that_differ_in_any_bits_spread_over_the_cells() {
        for shift in 0..54 {
            let cells: HashSet<u32> = (0..1000).map(|int| hash_int(int << shift) % 2048).collect();
            assert!(cells.len() > 400, "multiples of 2^{shift} take {} cells", cells.len());
        }
    }
}
