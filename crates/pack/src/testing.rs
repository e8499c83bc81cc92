//! Helpers of this crate's unit tests.

use proptest::test_runner::{Config, RngSeed};

pub fn seeded() -> Config {
    Config {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    }
}
