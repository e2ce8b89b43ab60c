//! The source of jitter.

use std::cell::RefCell;

use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};

use super::overrides::with_override;
use super::platform::generate_seed;

thread_local! {
    static RNG: RefCell<SmallRng> = RefCell::new(SmallRng::seed_from_u64(generate_seed()));
}

/// A uniform number from `low..=high`.
pub(crate) fn draw_random(low: u64, high: u64) -> u64 {
    with_override(|runtime| runtime.draw_random(low, high))
        .unwrap_or_else(|| RNG.with_borrow_mut(|rng| rng.random_range(low..=high)))
}
