//! The wait between two attempts, on each kind of timer.

use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::task::{Context, Poll, ready};
use std::time::Duration;

use super::delay::DelayState;
use super::handle::Call;

/// A wait on the built-in timer. It is a named type so that every function shares its code.
pub struct Wait<'call>(&'call mut Call);

impl Future for Wait<'_> {
    type Output = ();

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        self.0.poll_wait(cx)
    }
}

impl Call {
    /// Waits on the built-in timer.
    #[inline]
    pub fn wait(&mut self) -> Wait<'_> {
        Wait(self)
    }

    /// Ready at once if there is no pending delay.
    #[cold]
    pub(super) fn poll_wait(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        let state = self.get_state();
        if state.delay.is_pending() {
            ready!(state.delay.poll(cx));
            state.throttle_registration.record_wait_end();
        }
        Poll::Ready(())
    }

    /// Waits on the user's timer.
    pub async fn wait_with<S: IntoFuture>(&mut self, sleep: impl FnOnce(Duration) -> S) {
        match self.get_timed_wait() {
            Some(wait) => {
                drop(sleep(wait).await);
                let state = self.get_state();
                state.delay.finish();
                state.throttle_registration.record_wait_end();
            }
            None => self.wait().await,
        }
    }

    /// Blocks the thread in `sleep`.
    pub fn wait_blocking(&mut self, sleep: impl FnOnce(Duration)) {
        if let Some(wait) = self.get_timed_wait() {
            sleep(wait);
        }
        self.get_state().delay.finish();
    }

    fn get_timed_wait(&mut self) -> Option<Duration> {
        let state = self.get_state();
        matches!(state.delay, DelayState::Supplied).then(|| state.get_last_wait())
    }
}

/// Whether `cancel` finishes no later than `wait`.
pub async fn wait_for_cancel(mut cancel: Pin<&mut impl Future>, wait: impl Future) -> bool {
    let mut wait = pin!(wait);
    poll_fn(|cx| match cancel.as_mut().poll(cx) {
        Poll::Ready(_) => Poll::Ready(true),
        Poll::Pending => wait.as_mut().poll(cx).map(|_| false),
    })
    .await
}
