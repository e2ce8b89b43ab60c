//! A time limit that comes from outside, and holds for every retry inside.

use std::time::Duration;

use crate::context::frame::Frame;
use crate::context::scoped::Scope;
use crate::context::stack::{FrameSlot, with_frames};
use crate::model::time::Instant;
use crate::runtime::clock;

/// Limits every retry inside `future`, however deep: no wait starts that would reach the deadline.
///
/// The time counts from this call. The earlier of two deadlines wins, and `None` adds no limit. A
/// running attempt is cancelled only if its function has `timeout_ms`.
///
/// A spawned task inherits nothing, unless it is wrapped in
/// [`propagate_context`](crate::propagate_context):
///
/// ```
/// use std::time::Duration;
/// use retry_core::{propagate_context, time_left, with_deadline};
///
/// # #[tokio::main(flavor = "current_thread", start_paused = true)] async fn main() {
/// let left = with_deadline(Duration::from_secs(2), async {
///     tokio::spawn(propagate_context(async { time_left() })).await
/// });
/// assert_eq!(left.await.unwrap(), Some(Duration::from_secs(2)));
/// # }
/// ```
pub fn with_deadline<F: IntoFuture>(
    time_left: impl Into<Option<Duration>>,
    future: F,
) -> impl Future<Output = F::Output> {
    make_frame(time_left.into()).wrap(future)
}

/// [`with_deadline`] for blocking code.
pub fn with_deadline_blocking<T>(
    time_left: impl Into<Option<Duration>>,
    work: impl FnOnce() -> T,
) -> T {
    make_frame(time_left.into()).run(work)
}

/// The time until the enclosing deadline: zero once it has passed, and `None` if there is none.
#[must_use]
pub fn time_left() -> Option<Duration> {
    get_time_left(clock::now)
}

/// [`time_left`], reading the clock only if there is a deadline.
pub(crate) fn get_time_left(now: impl FnOnce() -> Instant) -> Option<Duration> {
    let earliest = with_frames(|frames| {
        let deadlines = frames.iter().filter_map(|frame| match frame {
            Frame::Deadline(deadline) => Some(*deadline),
            _ => None,
        });
        deadlines.min()
    })?;
    Some(earliest.saturating_duration_since(now()))
}

fn make_frame(time_left: Option<Duration>) -> FrameSlot {
    // A deadline too far away to represent never comes.
    let deadline = time_left.and_then(|time_left| clock::now().checked_add(time_left));
    FrameSlot::new(deadline.map(Frame::Deadline))
}
