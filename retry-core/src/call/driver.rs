//! The retry loop of every adapter, as a future that needs no box.

use std::pin::Pin;
use std::task::{Context, Poll, ready};

use pin_project_lite::pin_project;

use super::config::{CallConfig, read_start_time};
use super::handle::Call;
use super::hedge::Hedge;
use super::operation::{ClosureOperation, Operation};
use crate::model::time::Instant;
use crate::model::verdict::Verdict;
use crate::runtime::timer::{Sleep, start_timer};

pin_project! {
    /// Runs an [`Operation`] until it succeeds or gives up, and returns its last output.
    pub(crate) struct Driver<O: Operation> {
        // Before `call`, as `Call::begin_drop` requires.
        #[pin]
        attempt: Option<O::Future>,
        hedge: Option<Pin<Box<Hedge<O::Future, Sleep>>>>,
        call: Call,
        operation: O,
        start_time: Option<Instant>,
    }

    impl<O: Operation> PinnedDrop for Driver<O> {
        fn drop(this: Pin<&mut Self>) {
            let this = this.project();
            if this.attempt.is_some() || this.hedge.is_some() {
                let config = this.operation.get_config().with_start_time(*this.start_time);
                if let Some(hedge) = this.hedge {
                    hedge.record_drop(Option::as_ref(&this.attempt), this.call, &config);
                }
                this.call.begin_drop(&config);
            }
        }
    }
}

impl<O: Operation> Driver<O> {
    /// A call whose budget counts from now, and whose first attempt starts at the first poll.
    #[inline]
    pub(crate) fn new(operation: O) -> Self {
        let start_time = read_start_time(operation.get_config().policy);
        Self { attempt: None, hedge: None, call: Call::new(), operation, start_time }
    }

    /// A call whose first attempt is `start_first_attempt`, which runs now if `admit` allows it.
    /// The operation is made last, so that it is built in place.
    #[inline]
    pub(crate) fn start(
        config: CallConfig<'_>,
        admit: impl FnOnce(&mut Call) -> bool,
        start_first_attempt: impl FnOnce() -> O::Future,
        make_operation: impl FnOnce() -> O,
    ) -> Self {
        let (start_time, mut call) = (read_start_time(config.policy), Call::new());
        // The call remembers a refusal, so the first poll finds it again.
        let attempt = admit(&mut call)
            .then(|| call.run_in_attempt(config.is_idempotent, start_first_attempt));
        Self { attempt, hedge: None, operation: make_operation(), call, start_time }
    }

    #[inline]
    pub(crate) fn is_attempt_running(&self) -> bool {
        self.attempt.is_some()
    }

    /// Polls the running attempt for a partial result, which counts as progress. Returns `None` if
    /// `poll` does, or if no attempt is running. The operation must not hedge.
    #[inline]
    pub(crate) fn poll_progress<T>(
        self: Pin<&mut Self>,
        poll: impl FnOnce(Pin<&mut O::Future>) -> Poll<Option<T>>,
    ) -> Poll<Option<(T, &mut O)>> {
        let this = self.project();
        let Some(attempt) = this.attempt.as_pin_mut() else { return Poll::Ready(None) };
        let is_idempotent = this.operation.get_config().is_idempotent;
        let partial_result = ready!(this.call.run_in_attempt(is_idempotent, || poll(attempt)));
        Poll::Ready(partial_result.map(|partial_result| {
            this.call.mark_progress();
            if let Some(state) = this.call.find_state() {
                // As a success does, it resolves the earlier attempts' failures.
                state.pending_effect = None;
            }
            (partial_result, this.operation)
        }))
    }

    /// Advances through the wait to a running attempt. `Err` holds the call's output.
    fn poll_start(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Result<(), O::Output>> {
        let mut this = self.project();
        if this.call.get_attempt_count() > 0 {
            ready!(this.call.poll_wait(cx));
            ready!(this.operation.poll_ready(cx))?;
        }
        this.operation.admit(this.call)?;
        // An operation may do its work here, and not in the future that it returns.
        let is_idempotent = this.operation.get_config().is_idempotent;
        let id = this.call.get_attempt_id();
        let attempt = this.call.run_in_attempt(is_idempotent, || this.operation.start_attempt(id));
        this.attempt.set(Some(attempt));
        Poll::Ready(Ok(()))
    }

    /// Starts the next attempt, or polls the running one's hedge. Returns any output, with its failure.
    #[inline(never)]
    fn poll_start_or_hedge(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<(O::Output, Option<Verdict>)>> {
        if self.attempt.is_none() && self.hedge.is_none() {
            // After a refusal the call knows its reason, and ignores this verdict.
            let refusal = ready!(self.as_mut().poll_start(cx)).err();
            return Poll::Ready(refusal.map(|output| (output, Some(Verdict::NOT_STARTED))));
        }
        let this = self.project();
        let delay = this.operation.get_hedge_delay();
        let hedge = this.hedge.get_or_insert_with(|| Box::pin(Hedge::new(*this.start_time)));
        let start_timer = || start_timer(delay?);
        let result =
            ready!(hedge.as_mut().poll(this.attempt, this.call, this.operation, start_timer, cx));
        *this.hedge = None;
        Poll::Ready(Some(result))
    }

    /// Drops the hedge of an attempt that has ended before the hedge could start.
    #[inline(never)]
    fn cancel_hedge(self: Pin<&mut Self>) {
        let this = self.project();
        if this.hedge.take().is_some_and(|hedge| hedge.is_readying()) {
            this.operation.cancel_ready();
        }
    }

    /// Returns whether the call has ended.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn record_result(self: Pin<&mut Self>, failure: Option<Verdict>) -> bool {
        let this = self.project();
        let config = this.operation.get_config().with_start_time(*this.start_time);
        let is_final = this.call.record_result(config, failure).is_final();
        if is_final && this.call.has_state() {
            // Dropping the call reports its effect, which must happen in this poll.
            *this.call = Call::new();
        }
        is_final
    }
}

impl<O: Operation> Future for Driver<O> {
    type Output = O::Output;

    #[inline]
    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<O::Output> {
        loop {
            let can_hedge = self.operation.get_hedge_delay().is_some();
            let is_hedged =
                can_hedge && self.hedge.as_ref().is_some_and(|hedge| hedge.has_started());
            if self.attempt.is_some() && !is_hedged {
                let this = self.as_mut().project();
                let is_idempotent = this.operation.get_config().is_idempotent;
                match this.call.poll_attempt(is_idempotent, this.attempt, cx) {
                    Poll::Ready(output) => {
                        let failure = this.operation.classify(&output);
                        if can_hedge {
                            self.as_mut().cancel_hedge();
                        }
                        if self.as_mut().record_result(failure) {
                            return Poll::Ready(output);
                        }
                        continue;
                    }
                    Poll::Pending if can_hedge => {}
                    Poll::Pending => return Poll::Pending,
                }
            }
            if let Some((output, failure)) = ready!(self.as_mut().poll_start_or_hedge(cx))
                && self.as_mut().record_result(failure)
            {
                return Poll::Ready(output);
            }
        }
    }
}

/// Retries the futures that `start_attempt` makes. `classify` returns `None` for a success.
pub(crate) fn drive_attempts<F: Future>(
    config: CallConfig<'_>,
    mut start_attempt: impl FnMut() -> F,
    classify: impl FnMut(&F::Output) -> Option<Verdict>,
) -> impl Future<Output = F::Output> {
    Driver::new(ClosureOperation { config, start_attempt: move |_| start_attempt(), classify })
}
