//! Detects callers that start a call when their last one ends. Refusing their retries removes the
//! backoff, and so raises the request rate.

/// The number of calls that may retry concurrently while the throttle is engaged.
const MIN_CONCURRENCY: u32 = 1;
/// A call rate above this multiple of the baseline indicates a closed loop.
const MAX_RATE_FACTOR: f64 = 2.0;
/// The burst that is tolerated above that rate: these calls, plus these seconds of the baseline.
const BURST_CALLS: f64 = 10.0;
const BURST_SECONDS: f64 = 0.5;

/// A limit on concurrent retries, which rises if refusals raise the call rate.
#[derive(Debug)]
pub(super) struct ConcurrencyLimit {
    pub(super) limit: u32,
    pub(super) creation_time: f64,
    /// Calls a second before the limit applied.
    baseline_rate: f64,
    baseline_concurrency: u32,
    /// The level of a leaky bucket that drains at the highest tolerated rate.
    excess_calls: f64,
}

impl ConcurrencyLimit {
    pub(super) fn new(now: f64, baseline_rate: f64, baseline_concurrency: u32) -> Self {
        Self {
            limit: MIN_CONCURRENCY,
            creation_time: now,
            baseline_rate,
            baseline_concurrency,
            excess_calls: 0.0,
        }
    }

    pub(super) fn record_call(&mut self) {
        self.excess_calls += 1.0;
    }

    pub(super) fn advance_time(&mut self, seconds: f64) {
        let tolerated_calls = MAX_RATE_FACTOR * self.baseline_rate * seconds;
        self.excess_calls = (self.excess_calls - tolerated_calls).max(0.0);
    }

    /// Whether a call may retry beside `other_count` others.
    pub(super) fn admit_retry(&mut self, other_count: u32) -> bool {
        let max_excess = BURST_CALLS + BURST_SECONDS * self.baseline_rate;
        if other_count >= self.limit && self.excess_calls > max_excess {
            // Most workers of a pool were retrying at the baseline, so this admits all of them.
            self.limit = self.limit.max(self.baseline_concurrency).saturating_mul(2);
            self.excess_calls = 0.0;
        }
        other_count < self.limit
    }
}
