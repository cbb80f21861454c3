//! The settings of property tests.

use proptest::test_runner::{Config, RngSeed};

/// Seeded, so that each run tries the same cases.
pub fn config() -> Config {
    Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
