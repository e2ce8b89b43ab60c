//! Reuses an operation's counters while that cannot lose a count.
//!
//! A look-up in a recorder costs several times as much as an increment. But a local recorder can
//! be replaced by another at the same address, and an exporter can drop a counter that is idle.

use std::ops::Range;
use std::sync::OnceLock;

use coarsetime::{Duration, Instant};
use metrics::{Counter, Recorder};

/// The look-ups in one recorder before it is checked, which is slow, for being the global one.
const MIN_LOOK_UP_COUNT: u32 = 1024;
/// Below any idle timeout that an exporter would use.
const MAX_AGE: Duration = Duration::from_millis(100);

#[derive(Default)]
pub(super) struct CounterCache {
    recorder_address: Option<usize>,
    look_up_count: u32,
    is_global: bool,
    /// With their period of validity, since the coarse clock is not monotonic on every platform.
    counters: Option<([Counter; 2], Range<Instant>)>,
}

impl CounterCache {
    /// Increments the counters that `look_up` finds, or recently found, in `recorder`.
    #[inline]
    pub(super) fn increment_counters(
        &mut self,
        recorder: &dyn Recorder,
        look_up: impl FnOnce() -> [Counter; 2],
    ) {
        let recorder_address = get_address(recorder);
        if recorder_address != self.recorder_address {
            *self = Self { recorder_address, ..Self::default() };
        }
        if !self.is_global {
            self.look_up_count = self.look_up_count.saturating_add(1);
            self.is_global = self.look_up_count == MIN_LOOK_UP_COUNT
                && recorder_address.is_some()
                && find_global_address() == recorder_address;
            return increment_all(&look_up());
        }
        increment_all(self.get_counters(Instant::now_without_cache_update(), look_up));
    }

    #[inline]
    fn get_counters(&mut self, now: Instant, look_up: impl FnOnce() -> [Counter; 2]) -> &[Counter] {
        self.counters.take_if(|(_, period)| !period.contains(&now));
        &self.counters.get_or_insert_with(|| (look_up(), now..now + MAX_AGE)).0
    }
}

#[inline]
pub(super) fn increment_all(counters: &[Counter]) {
    for counter in counters {
        counter.increment(1);
    }
}

/// `None` for a recorder with no size, such as the default one, which has no address of its own.
fn get_address(recorder: &dyn Recorder) -> Option<usize> {
    (size_of_val(recorder) > 0).then(|| std::ptr::from_ref(recorder).addr())
}

/// `metrics` exposes the global recorder only to a thread that has no local one.
fn find_global_address() -> Option<usize> {
    static ADDRESS: OnceLock<usize> = OnceLock::new();
    let read_address = || metrics::with_recorder(get_address);
    ADDRESS.get().copied().or_else(|| {
        let address = std::thread::Builder::new().spawn(read_address).ok()?.join().ok()??;
        Some(*ADDRESS.get_or_init(|| address))
    })
}

// The clock cannot be paused, so the public API would need a real wait.
#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counters_are_looked_up_again_after_the_maximum_age_or_a_clock_step_back() {
        let (mut cache, start) = (CounterCache::default(), Instant::now());
        let is_looked_up = [0, 99, 101, 200, 50].map(|elapsed_ms| {
            let mut is_looked_up = false;
            cache.get_counters(start + Duration::from_millis(elapsed_ms), || {
                is_looked_up = true;
                [Counter::noop(), Counter::noop()]
            });
            is_looked_up
        });
        assert_eq!(is_looked_up, [true, false, true, false, true]);
    }
}
