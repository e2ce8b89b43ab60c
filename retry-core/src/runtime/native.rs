//! The platform of targets that have an operating system.

use std::hash::{BuildHasher, RandomState};
pub use std::thread::sleep as thread_sleep;
use std::time::Duration;
pub(super) use std::time::UNIX_EPOCH;

use crate::model::time::Instant;

/// Whether a task that wakes itself lets the executor run timers and I/O before its next poll.
pub(crate) const YIELD_RUNS_EVENT_LOOP: bool = true;

#[inline]
pub(crate) fn read_clock() -> Instant {
    #[cfg(feature = "tokio")]
    return tokio::time::Instant::now().into_std();
    #[cfg(not(feature = "tokio"))]
    Instant::now()
}

pub(super) fn generate_seed() -> u64 {
    // The standard library keys `RandomState` from the operating system, for each thread.
    RandomState::new().hash_one(())
}

/// The built-in timer.
#[cfg(feature = "tokio")]
pub type Sleep = tokio::time::Sleep;
/// Without tokio there is no built-in timer.
#[cfg(not(feature = "tokio"))]
pub type Sleep = std::future::Pending<()>;

/// A tokio timer, if this thread is in a runtime that has them.
#[must_use]
#[inline]
#[cfg(feature = "tokio")]
pub fn start_timer(duration: Duration) -> Option<Sleep> {
    create_timer(|| tokio::time::sleep(duration))
}

/// A timer that ends at `deadline`, which saves reading the clock.
#[cfg(feature = "tokio")]
pub(crate) fn start_timer_at(deadline: Instant) -> Option<Sleep> {
    create_timer(|| tokio::time::sleep_until(deadline.into()))
}

#[cfg(feature = "tokio")]
#[inline]
fn create_timer(create: impl FnOnce() -> Sleep + std::panic::UnwindSafe) -> Option<Sleep> {
    // A task always has a runtime, and its id is cheaper to read than a handle.
    if tokio::task::try_id().is_none() {
        tokio::runtime::Handle::try_current().ok()?;
    }
    // A panic is the only way that tokio says a runtime was built without timers.
    std::panic::catch_unwind(create).ok()
}

/// Without tokio there is no built-in timer.
#[must_use]
#[cfg(not(feature = "tokio"))]
pub fn start_timer(_: Duration) -> Option<Sleep> {
    None
}

#[cfg(not(feature = "tokio"))]
pub(crate) fn start_timer_at(_: Instant) -> Option<Sleep> {
    None
}

/// Makes a client's response `Send` and `Sync`, which it already is on this platform.
pub(crate) type ThreadBound<T> = T;

pub(crate) fn bind_to_thread<T>(value: T) -> ThreadBound<T> {
    value
}

pub(crate) fn unbind_from_thread<T>(value: ThreadBound<T>) -> T {
    value
}
