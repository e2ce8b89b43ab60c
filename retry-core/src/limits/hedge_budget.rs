//! Limits hedges to a fraction of the calls that could be hedged.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// One hedge is allowed for this many calls.
const CALLS_PER_HEDGE: u64 = 10;
const MAX_BURST: u64 = 10;

/// Numbers the calls, and charges each hedge to a range of [`CALLS_PER_HEDGE`] of them.
///
/// A range starts no earlier than the hedged call, so a healthy period accumulates no credit. Unlike
/// a token bucket, it credits all of the calls that start together in a fan-out.
#[derive(Debug, Default)]
pub(crate) struct HedgeBudget {
    call_count: AtomicU64,
    /// The end of the latest range. It exceeds `call_count` by at most the burst.
    charged_count: AtomicU64,
}

impl HedgeBudget {
    /// Returns the call's index.
    pub(crate) fn record_call(&self) -> u64 {
        self.call_count.fetch_add(1, Relaxed)
    }

    /// `call_index` is `None` for a retry, which is charged as the latest call.
    pub(crate) fn try_acquire_hedge(&self, call_index: Option<u64>) -> bool {
        let call_count = self.call_count.load(Relaxed);
        let charge = |charged_count: u64| {
            let range_end = charged_count.max(call_index.unwrap_or(call_count)) + CALLS_PER_HEDGE;
            (range_end <= call_count + MAX_BURST * CALLS_PER_HEDGE).then_some(range_end)
        };
        self.charged_count.fetch_update(Relaxed, Relaxed, charge).is_ok()
    }
}
