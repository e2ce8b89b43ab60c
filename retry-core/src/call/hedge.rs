//! Starts a second attempt beside a slow one, and picks the result that decides.

use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use pin_project_lite::pin_project;

use super::attempt::get_remaining_time;
use super::attempt_state::AttemptRole;
use super::config::CallConfig;
use super::handle::Call;
use super::operation::{ClosureOperation, Operation};
use crate::context::attempt_id::AttemptId;
use crate::context::nesting::is_exhausted;
use crate::context::serial::{Signal, get_latest_serial};
use crate::limits::breaker::state::BreakerState;
use crate::limits::hedge_budget::HedgeBudget;
use crate::model::class::Class;
use crate::model::time::Instant;
use crate::model::verdict::Verdict;
use crate::runtime::timer::poll_unconstrained;

pin_project! {
    /// The hedge of one attempt. The two count as one step of the call: they share their effects,
    /// and only the last to end reaches the backoff decision.
    pub(super) struct Hedge<F, T> {
        #[pin]
        timer: Option<T>,
        attempt: Option<Pin<Box<Option<F>>>>,
        stage: Stage,
        start_time: Option<Instant>,
        // From the hedge budget, for a call's first attempt.
        call_index: Option<u64>,
        // The hint of an attempt that failed while the other was running.
        retry_after: Option<Duration>,
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    Unarmed,
    Waiting,
    Readying,
    /// The hedge has started or been refused.
    Decided,
}

impl<F: Future, T: Future> Hedge<F, T> {
    #[inline]
    pub(super) fn new(start_time: Option<Instant>) -> Self {
        Self {
            timer: None,
            attempt: None,
            stage: Stage::Unarmed,
            start_time,
            call_index: None,
            retry_after: None,
        }
    }

    /// Until it has, the caller polls the first attempt.
    #[inline]
    pub(super) fn has_started(&self) -> bool {
        self.attempt.is_some()
    }

    /// Whether it is waiting for [`Operation::poll_ready`].
    pub(super) fn is_readying(&self) -> bool {
        self.stage == Stage::Readying
    }

    /// Starts the hedge of the pending `first_attempt` when it is due, and from then on polls both.
    /// Returns the deciding output with its failure.
    #[inline]
    pub(super) fn poll<O: Operation<Future = F, Output = F::Output>>(
        mut self: Pin<&mut Self>,
        first_attempt: Pin<&mut Option<F>>,
        call: &mut Call,
        operation: &mut O,
        start_timer: impl FnOnce() -> Option<T>,
        cx: &mut Context<'_>,
    ) -> Poll<(F::Output, Option<Verdict>)> {
        if !self.has_started() {
            ready!(self.as_mut().poll_start(call, operation, start_timer, cx));
        }
        self.poll_both(first_attempt, call, operation, cx)
    }

    /// Ready once the hedge has started, and pending for ever if it is refused.
    fn poll_start<O: Operation<Future = F>>(
        self: Pin<&mut Self>,
        call: &mut Call,
        operation: &mut O,
        start_timer: impl FnOnce() -> Option<T>,
        cx: &mut Context<'_>,
    ) -> Poll<()> {
        let mut this = self.project();
        if *this.stage == Stage::Unarmed {
            *this.stage = Stage::Waiting;
            if call.get_attempt_count() == 0 {
                let CallConfig { throttle, site, .. } = operation.get_config();
                *this.call_index = throttle.with_hedge_budget(site, HedgeBudget::record_call);
            }
            this.timer.set(start_timer());
        }
        if let (Stage::Waiting, Some(timer)) = (*this.stage, this.timer.as_pin_mut()) {
            ready!(poll_unconstrained(timer, cx));
            *this.stage = Stage::Readying;
        }
        if *this.stage != Stage::Readying {
            return Poll::Pending;
        }
        // Readiness can take long, so the limits are checked on each poll and the budget last.
        let is_admitted =
            is_hedge_allowed(call, &operation.get_config().with_start_time(*this.start_time))
                && ready!(operation.poll_ready(cx)).is_ok()
                && try_acquire_hedge(&operation.get_config(), *this.call_index);
        *this.stage = Stage::Decided;
        if !is_admitted {
            operation.cancel_ready();
            return Poll::Pending;
        }
        let config = operation.get_config().with_start_time(*this.start_time);
        call.get_state().record_hedge_start(&config);
        let (id, is_idempotent) = (call.get_attempt_id(), config.is_idempotent);
        *this.attempt = Some(Box::pin(Some(
            call.run_in_attempt(is_idempotent, || operation.start_attempt(id)),
        )));
        Poll::Ready(())
    }

    /// Records the end of the hedge if the call is dropped while both attempts run.
    /// [`Call::begin_drop`] then records the first attempt's.
    #[cold]
    pub(super) fn record_drop(
        &self,
        first_attempt: Option<&F>,
        call: &mut Call,
        config: &CallConfig<'_>,
    ) {
        let is_running = self.attempt.as_ref().is_some_and(|attempt| attempt.is_some());
        // An observer that panics during unwinding would abort the process.
        if is_running && first_attempt.is_some() && !std::thread::panicking() {
            call.get_state().record_superseded(config, AttemptRole::Hedge, None);
        }
    }

    #[cold]
    fn poll_both<O: Operation<Future = F, Output = F::Output>>(
        self: Pin<&mut Self>,
        first_attempt: Pin<&mut Option<F>>,
        call: &mut Call,
        operation: &mut O,
        cx: &mut Context<'_>,
    ) -> Poll<(F::Output, Option<Verdict>)> {
        let this = self.project();
        let Some(hedge) = this.attempt else { return Poll::Pending };
        let is_idempotent = operation.get_config().is_idempotent;
        let mut attempts =
            [(AttemptRole::Hedged, first_attempt), (AttemptRole::Hedge, hedge.as_mut())];
        for _ in 0..attempts.len() {
            attempts.reverse();
            let [(other_role, other_attempt), (role, attempt)] = &mut attempts;
            if attempt.is_none() {
                continue;
            }
            call.get_state().attempt.role = *role;
            let poll_start = get_latest_serial();
            let Poll::Ready(output) = call.poll_attempt(is_idempotent, attempt.as_mut(), cx) else {
                continue;
            };
            let mut failure = operation.classify(&output);
            let config = operation.get_config().with_start_time(*this.start_time);
            if other_attempt.is_some() {
                // A key conflict does not predict the result of the attempt that sent the write.
                let is_key_refused = Signal::KeyRefused.is_raised_since(poll_start);
                if let Some(verdict) = failure
                    && (verdict.class != Class::Permanent || is_key_refused)
                {
                    *this.retry_after = verdict.retry_after;
                    call.get_state().record_superseded(&config, *role, failure);
                    continue;
                }
                call.get_state().attempt.role = *other_role;
                call.run_in_attempt(is_idempotent, || other_attempt.set(None));
                call.get_state().record_superseded(&config, *other_role, None);
            }
            if let Some(verdict) = &mut failure {
                verdict.retry_after = verdict.retry_after.max(*this.retry_after);
            }
            return Poll::Ready((output, failure));
        }
        Poll::Pending
    }
}

/// Whether the call's limits, other than the hedge budget, allow a hedge.
#[cold]
fn is_hedge_allowed(call: &mut Call, config: &CallConfig<'_>) -> bool {
    let failure_count = call.find_state().map_or(0, |state| state.progress.failure_count);
    config.policy.max().is_none_or(|max| max.saturating_sub(failure_count) >= 2)
        && get_remaining_time(config.get_budget_end()) != Some(Duration::ZERO)
        && config.breaker.is_none_or(|breaker| breaker.state() == BreakerState::Closed)
        && !config.get_throttle().is_engaged(config.site)
        && !is_exhausted(config.site.get_id())
}

#[cold]
fn try_acquire_hedge(config: &CallConfig<'_>, call_index: Option<u64>) -> bool {
    let acquire = |budget: &HedgeBudget| budget.try_acquire_hedge(call_index);
    config.throttle.with_hedge_budget(config.site, acquire) == Some(true)
}

pin_project! {
    /// A hedged attempt of a function or block.
    pub struct HedgedAttempt<O: Operation, S, T: Future> {
        // Both before `call`, as `Call::begin_drop` requires.
        #[pin]
        attempt: Option<O::Future>,
        #[pin]
        hedge: Hedge<O::Future, T>,
        call: Option<Call>,
        operation: O,
        start_timer: S,
    }

    impl<O: Operation, S, T: Future> PinnedDrop for HedgedAttempt<O, S, T> {
        fn drop(this: Pin<&mut Self>) {
            let this = this.project();
            if let Some(call) = this.call {
                let config = this.operation.get_config();
                this.hedge.record_drop(Option::as_ref(&this.attempt), call, &config);
                call.begin_drop(&config);
            }
        }
    }
}

impl<O: Operation, S: FnMut() -> Option<T>, T: Future> Future for HedgedAttempt<O, S, T> {
    type Output = (O::Output, Option<Verdict>, Call);

    #[inline]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let mut this = self.project();
        let Some(call) = this.call else { return Poll::Pending };
        let is_idempotent = this.operation.get_config().is_idempotent;
        let (output, failure) = if !this.hedge.has_started()
            && let Poll::Ready(output) = call.poll_attempt(is_idempotent, this.attempt.as_mut(), cx)
        {
            let failure = this.operation.classify(&output);
            (output, failure)
        } else {
            let start_timer = || is_idempotent.then(this.start_timer)?;
            ready!(this.hedge.poll(this.attempt, call, this.operation, start_timer, cx))
        };
        Poll::Ready((output, failure, this.call.take().unwrap_or(Call::new())))
    }
}

impl Call {
    /// Runs an attempt, and a second one once the timer from `start_timer` ends. Gives the call
    /// back with the deciding output and its failure.
    #[inline]
    pub fn hedge_attempt<A, F, S, T, K>(
        self,
        config: CallConfig<'_>,
        start_attempt: A,
        start_timer: S,
        classify: K,
    ) -> HedgedAttempt<ClosureOperation<'_, A, K>, S, T>
    where
        A: Fn(AttemptId) -> F, // Two attempts run at once, so neither can borrow mutably.
        F: Future,
        S: FnMut() -> Option<T>,
        T: Future,
        K: FnMut(&F::Output) -> Option<Verdict>,
    {
        HedgedAttempt {
            attempt: Some(start_attempt(self.get_attempt_id())),
            hedge: Hedge::new(config.start_time),
            call: Some(self),
            operation: ClosureOperation { config, start_attempt, classify },
            start_timer,
        }
    }
}
