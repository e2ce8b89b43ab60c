//! Counts over a sliding window of time, without a lock.

use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};

/// The window moves in steps of this fraction of its length.
pub(super) const BUCKETS: u32 = 8;
const STRIPES: usize = 16;

/// One counter for each of the latest ticks: the tick in the high half, the count in the low.
#[derive(Debug)]
#[repr(align(128))]
pub(super) struct Window([AtomicU64; BUCKETS as usize]);

impl Window {
    pub(super) const fn new() -> Self {
        Self([const { AtomicU64::new(0) }; BUCKETS as usize])
    }

    pub(super) fn add(&self, tick: u32, increment: u32) {
        let _ = self.0[(tick % BUCKETS) as usize].fetch_update(Relaxed, Relaxed, |bucket| {
            let (counted_at, count) = split_bucket(bucket);
            let count =
                if counted_at == tick { count.saturating_add(increment) } else { increment };
            Some(u64::from(tick) << 32 | u64::from(count))
        });
    }

    /// The total of the `bucket_count` ticks that end with `tick`.
    pub(super) fn sum_counts(&self, tick: u32, bucket_count: u32) -> u32 {
        let buckets = self.0.iter().map(|bucket| split_bucket(bucket.load(Relaxed)));
        buckets
            .filter(|&(counted_at, _)| tick.wrapping_sub(counted_at) < bucket_count)
            .fold(0, |total, (_, count)| count.saturating_add(total))
    }

    pub(super) fn clear(&self) {
        self.0.iter().for_each(|bucket| bucket.store(0, Relaxed));
    }
}

#[expect(clippy::cast_possible_truncation, reason = "takes the low half")]
fn split_bucket(bucket: u64) -> (u32, u32) {
    ((bucket >> 32) as u32, bucket as u32)
}

/// A [`Window`] that threads add to without sharing a cache line.
#[derive(Debug)]
pub(super) struct StripedWindow([Window; STRIPES]);

impl StripedWindow {
    pub(super) const fn new() -> Self {
        Self([const { Window::new() }; STRIPES])
    }

    pub(super) fn increment(&self, tick: u32) {
        static THREAD_COUNT: AtomicUsize = AtomicUsize::new(0);
        thread_local! {
            static STRIPE: usize = THREAD_COUNT.fetch_add(1, Relaxed) % STRIPES;
        }
        self.0[STRIPE.with(|stripe| *stripe)].add(tick, 1);
    }

    pub(super) fn sum_counts(&self, tick: u32, bucket_count: u32) -> u32 {
        self.0
            .iter()
            .fold(0, |total, stripe| stripe.sum_counts(tick, bucket_count).saturating_add(total))
    }

    pub(super) fn clear(&self) {
        self.0.iter().for_each(Window::clear);
    }
}
