//! The limit on one attempt.

use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use pin_project_lite::pin_project;

use super::attempt::get_remaining_time;
use crate::model::aborted::Aborted;
use crate::model::time::Instant;
use crate::runtime::timer::poll_unconstrained;

pin_project! {
    /// An attempt under a time limit. The timer starts when the attempt first has to wait, so one
    /// that is ready at once pays for none.
    pub struct Timeout<L, F, S, T> {
        #[pin]
        attempt: Option<F>,
        #[pin]
        timer: Option<T>,
        sleep: Option<S>,
        get_limit: L,
        budget_end: Option<Instant>,
    }
}

/// Ends `attempt` after `get_limit()`, or with the budget or deadline if sooner. If `sleep` gives
/// no timer, the attempt runs to its end. A closure for a constant limit has no size.
#[inline]
pub fn with_timeout<L, F, S, T>(
    get_limit: L,
    budget_end: Option<Instant>,
    sleep: S,
    attempt: F,
) -> Timeout<L, F, S, T>
where
    L: Fn() -> Duration,
    S: FnOnce(Duration) -> Option<T>,
{
    Timeout { attempt: Some(attempt), timer: None, sleep: Some(sleep), get_limit, budget_end }
}

impl<L, F, S, T> Future for Timeout<L, F, S, T>
where
    L: Fn() -> Duration,
    F: Future,
    S: FnOnce(Duration) -> Option<T>,
    T: Future,
{
    type Output = Result<F::Output, Aborted>;

    #[inline]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let mut this = self.project();
        if let Some(Poll::Ready(output)) =
            this.attempt.as_mut().as_pin_mut().map(|attempt| attempt.poll(cx))
        {
            return Poll::Ready(Ok(output));
        }
        if let Some(sleep) = this.sleep.take() {
            this.timer.set(sleep(compute_timeout((this.get_limit)(), *this.budget_end)));
        }
        let Some(timer) = this.timer.as_pin_mut() else { return Poll::Pending };
        ready!(poll_unconstrained(timer, cx));
        // In this poll, so that the call sees what the attempt's destructors report.
        this.attempt.set(None);
        Poll::Ready(Err(Aborted::TimedOut))
    }
}

fn compute_timeout(timeout: Duration, budget_end: Option<Instant>) -> Duration {
    get_remaining_time(budget_end).map_or(timeout, |remaining| remaining.min(timeout))
}
