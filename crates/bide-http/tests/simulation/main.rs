//! Many clients, handlers and clock moves, interleaved at random on the test host.
//!
//! The seed is fixed. `PROPTEST_CASES` asks for a longer run, and `PROPTEST_RNG_SEED` for another.

mod engine;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 500,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn every_interleaving_keeps_the_invariants(script in vec(any::<u8>(), 0..1000)) {
        engine::play(&script);
    }
}
