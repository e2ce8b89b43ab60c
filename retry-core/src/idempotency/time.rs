//! Times in a record: milliseconds since the Unix epoch.

use std::time::Duration;

use crate::model::time::Instant;
use crate::runtime::clock;

/// The wall clock, which processes share, plus the offset of a paused or overridden clock.
pub(super) fn get_now_ms() -> u64 {
    let wall_time = clock::get_unix_time();
    let (real_now, now) = (Instant::now(), clock::now());
    let (ahead, behind) = (now.duration_since(real_now), real_now.duration_since(now));
    add_duration(0, wall_time.saturating_add(ahead).saturating_sub(behind))
}

pub(super) fn add_duration(time_ms: u64, duration: Duration) -> u64 {
    time_ms.saturating_add(u64::try_from(duration.as_millis()).unwrap_or(u64::MAX))
}
