//! The platform of wasm32-unknown-unknown: a browser, Node or another JavaScript host.

use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use gloo_timers::future::TimeoutFuture;
use send_wrapper::SendWrapper;
use uuid::Uuid;
pub(super) use web_time::UNIX_EPOCH;

use crate::model::time::Instant;

/// A task that wakes itself is polled in a microtask, which runs before any timer or I/O callback.
pub(crate) const YIELD_RUNS_EVENT_LOOP: bool = false;

/// `setTimeout` takes a signed 32-bit delay, and fires at once if it overflows.
const MAX_TIMEOUT_MS: u32 = i32::MAX.unsigned_abs();

pub(crate) fn read_clock() -> Instant {
    Instant::now()
}

/// `RandomState` has the same keys in every instance here. A UUID comes from the host's `crypto`.
pub(super) fn generate_seed() -> u64 {
    let (high, low) = Uuid::new_v4().as_u64_pair();
    high ^ low
}

/// The built-in timer. Dropping it clears the host's timeout.
#[derive(Debug)]
pub struct Sleep {
    /// The wrapper keeps a retrying future `Send`, as it is on other targets.
    timeout: SendWrapper<TimeoutFuture>,
    start_time: Instant,
    duration: Duration,
}

impl Future for Sleep {
    type Output = ();

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        // A timeout ends before `duration` if it was capped, or if the host rounds its start down.
        loop {
            ready!(Pin::new(&mut *self.timeout).poll(cx));
            let remaining_time = self.duration.saturating_sub(self.start_time.elapsed());
            if remaining_time.is_zero() {
                return Poll::Ready(());
            }
            self.timeout = set_timeout(remaining_time);
        }
    }
}

/// A timer on the host's `setTimeout`.
#[must_use]
#[allow(clippy::unnecessary_wraps, reason = "other platforms can lack a timer")]
pub fn start_timer(duration: Duration) -> Option<Sleep> {
    Some(Sleep { start_time: Instant::now(), timeout: set_timeout(duration), duration })
}

fn set_timeout(duration: Duration) -> SendWrapper<TimeoutFuture> {
    let delay_ms = u32::try_from(duration.as_nanos().div_ceil(1_000_000)).unwrap_or(u32::MAX);
    SendWrapper::new(TimeoutFuture::new(delay_ms.min(MAX_TIMEOUT_MS)))
}

/// Has no implementations, so that a use of [`thread_sleep`] is a compile error.
#[diagnostic::on_unimplemented(
    message = "blocking code cannot wait between attempts on wasm32-unknown-unknown",
    label = "`std::thread::sleep` panics on this target",
    note = "make the function or block `async`, or set `sleep = PATH`"
)]
pub trait ThreadSleep {
    /// Blocks the thread.
    fn block_thread(self);
}

/// Takes the place of `std::thread::sleep` in generated code.
pub fn thread_sleep(duration: impl ThreadSleep) {
    duration.block_thread();
}

pub(crate) fn start_timer_at(deadline: Instant) -> Option<Sleep> {
    start_timer(deadline.saturating_duration_since(read_clock()))
}

/// Makes a handle to a host object `Send` and `Sync`. A use from another thread panics.
pub(crate) type ThreadBound<T> = SendWrapper<T>;

pub(crate) fn bind_to_thread<T>(value: T) -> ThreadBound<T> {
    SendWrapper::new(value)
}

pub(crate) fn unbind_from_thread<T>(value: ThreadBound<T>) -> T {
    value.take()
}
