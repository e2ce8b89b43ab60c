//! An attempt of a function or block. This code is instantiated for each one, so it is kept small.

use std::pin::Pin;
use std::task::{Context, Poll};
use std::thread::panicking;

use pin_project_lite::pin_project;

use super::attempt_state::PollStart;
use super::config::CallConfig;
use super::handle::Call;

pin_project! {
    /// An async attempt, which first waits out any pending delay on the built-in timer. It owns the
    /// call, which is smaller than a reference beside it, and `get_config` captures only what is
    /// chosen at run time.
    ///
    /// It must be awaited in place: after a panic, its destructor removes the call's frames.
    pub struct TrackedAttempt<C: GetConfig, F> {
        // Before `call`, as `Call::begin_drop` requires.
        #[pin]
        attempt: F,
        call: Option<Call>,
        get_config: C,
    }

    impl<C: GetConfig, F> PinnedDrop for TrackedAttempt<C, F> {
        fn drop(this: Pin<&mut Self>) {
            let this = this.project();
            if let Some(call) = this.call {
                call.begin_drop(&(this.get_config)());
            }
        }
    }
}

/// Returns the settings that are available while an attempt borrows the arguments.
pub trait GetConfig: Fn() -> CallConfig<'static> {}

impl<C: Fn() -> CallConfig<'static>> GetConfig for C {}

impl<C: GetConfig, F: Future> Future for TrackedAttempt<C, F> {
    type Output = (F::Output, Call);

    #[inline]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let this = self.project();
        let Some(call) = this.call else { return Poll::Pending };
        if call.has_state() && call.poll_wait(cx).is_pending() {
            return Poll::Pending;
        }
        let start = call.enter_poll((this.get_config)().is_idempotent);
        let poll = this.attempt.poll(cx);
        call.exit_poll(start, poll.is_ready());
        attach_call(poll, this.call)
    }
}

#[inline]
fn attach_call<T>(poll: Poll<T>, call: &mut Option<Call>) -> Poll<(T, Call)> {
    let Poll::Ready(output) = poll else { return Poll::Pending };
    call.take().map_or(Poll::Pending, |call| Poll::Ready((output, call)))
}

impl Call {
    /// Runs an async attempt, and gives the call back with its output.
    #[inline]
    pub fn track_attempt<C: Fn() -> CallConfig<'static>, F>(
        self,
        get_config: C,
        attempt: F,
    ) -> TrackedAttempt<C, F> {
        TrackedAttempt { attempt, call: Some(self), get_config }
    }

    /// Runs a blocking attempt.
    #[inline]
    pub fn track_blocking_attempt<T>(
        &mut self,
        get_config: impl GetConfig,
        attempt: impl FnOnce() -> T,
    ) -> T {
        // A guard, so that the attempt writes its output directly where the caller needs it.
        let start = self.enter_poll(get_config().is_idempotent);
        let _guard = BlockingGuard { call: self, start, get_config, was_panicking: panicking() };
        attempt()
    }
}

/// Ends a blocking attempt, as dropped if it has panicked.
struct BlockingGuard<'call, C: GetConfig> {
    call: &'call mut Call,
    start: PollStart,
    get_config: C,
    was_panicking: bool,
}

impl<C: GetConfig> Drop for BlockingGuard<'_, C> {
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn drop(&mut self) {
        self.call.exit_poll(self.start, true);
        if panicking() && !self.was_panicking {
            self.call.begin_drop(&(self.get_config)());
        }
    }
}
