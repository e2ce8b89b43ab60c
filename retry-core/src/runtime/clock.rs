//! The only reader of the time, so that everything follows a paused or overridden clock.

use std::time::Duration;

use super::overrides::with_override;
use super::platform::UNIX_EPOCH;
pub(crate) use super::platform::read_clock;
use crate::model::time::Instant;

#[inline]
pub(crate) fn now() -> Instant {
    let now = read_clock();
    with_override(|runtime| now.checked_add(runtime.get_clock_offset())).flatten().unwrap_or(now)
}

/// The wall clock's time since the Unix epoch. `SystemTime::now` panics on a JavaScript host.
pub(crate) fn get_unix_time() -> Duration {
    UNIX_EPOCH.elapsed().unwrap_or_default()
}

/// Identifies a tokio runtime. Each has its own clock, which may be paused.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct RuntimeId(#[cfg(feature = "tokio")] tokio::runtime::Id);

impl RuntimeId {
    pub(crate) fn get_current() -> Option<Self> {
        #[cfg(feature = "tokio")]
        return tokio::runtime::Handle::try_current().ok().map(|handle| Self(handle.id()));
        #[cfg(not(feature = "tokio"))]
        None
    }
}
