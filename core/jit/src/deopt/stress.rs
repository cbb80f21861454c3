//! Makes guards fail at random, so that tests take exits that no program would.

use std::cell::Cell;

/// One check in this many fails.
const RARITY: u64 = 64;

thread_local! {
    static STATE: Cell<u64> = const { Cell::new(1) };
    static HAS_FORCED: Cell<bool> = const { Cell::new(false) };
}

pub(crate) fn seed(seed: u32) {
    STATE.set(seed.into());
}

/// What compiled code calls beside a guard. Zero means that it must exit.
pub extern "C" fn may_go_on() -> u64 {
    // Knuth's MMIX generator, whose high bits are the good ones.
    STATE.set(STATE.get().wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407));
    HAS_FORCED.set((STATE.get() >> 33).is_multiple_of(RARITY));
    u64::from(!HAS_FORCED.get())
}

/// Whether the exit that has just been taken was forced, and so says nothing about the code.
pub(crate) fn take_forced() -> bool {
    HAS_FORCED.take()
}
