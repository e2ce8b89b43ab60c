//! What a call remembers between attempts, and how each result changes it.

use std::time::Duration;

use super::attempt_state::{AttemptEffect, AttemptRole, AttemptState};
use super::config::CallConfig;
use super::delay::DelayState;
use super::nested::NestedState;
use crate::context::attempt_id::AttemptId;
use crate::context::effects::report_effect;
use crate::context::history::RequestHistory;
use crate::context::nesting::{is_exhausted, record_nested_success};
use crate::context::reports::{Report, push_report};
use crate::context::serial::Signal;
use crate::limits::breaker::circuit::Breaker;
use crate::limits::breaker::state::BreakerState;
use crate::limits::throttle::shared::Registration;
use crate::model::aborted::Aborted;
use crate::model::backoff::{Progress, decide_step};
use crate::model::class::Class;
use crate::model::effect::{Effect, EffectKind};
use crate::model::event::{Event, Outcome};
use crate::model::step::{Step, StopReason};
use crate::model::time::Instant;
use crate::model::transient::Transient;
use crate::model::verdict::{Origin, Verdict};
use crate::runtime::clock;
use crate::runtime::random::draw_random;
use crate::telemetry::observers::emit_event;

#[derive(Default)]
pub(super) struct CallState {
    pub(super) attempt: AttemptState,
    /// Attempts before the latest that is running.
    pub(super) attempt_count: u32,
    pub(super) progress: Progress,
    first_failure_time: Option<Instant>,
    pub(super) delay: DelayState,
    pub(super) aborted: Option<Aborted>,
    pub(super) nested: Option<Box<NestedState>>,
    /// What the enclosing calls see unless an attempt succeeds.
    pub(super) pending_effect: Option<&'static Effect>,
    /// A failure, as opposed to polling, has been retried.
    has_retried: bool,
    pub(super) throttle_registration: Registration,
    has_ended: bool,
}

impl CallState {
    pub(super) fn get_attempt_id(&self) -> AttemptId {
        let role = self.attempt.role;
        let number = self.attempt_count.saturating_add((role != AttemptRole::Hedged).into());
        AttemptId { number, slot: (role == AttemptRole::Hedge).into() }
    }

    pub(super) fn get_or_create_history(&mut self, is_idempotent: bool) -> &mut RequestHistory {
        let attempt = self.get_attempt_id();
        self.nested.get_or_insert_default().get_or_create_history(attempt, is_idempotent)
    }

    pub(super) fn get_last_wait(&self) -> Duration {
        self.progress.get_last_wait()
    }

    /// The throttle counts progress as a successful retry, so that a long transfer is not futile.
    pub(super) fn record_progress(&mut self) {
        self.progress = Progress::default();
        self.attempt.has_progress = true;
        self.throttle_registration.end_with_success();
    }

    pub(super) fn record_success(&mut self, config: &CallConfig<'_>) {
        self.pending_effect = None;
        if let Some(breaker) = config.breaker {
            breaker.record(self.attempt.probe.take(), None);
        }
        config.get_throttle().record_success(config.site, &mut self.throttle_registration);
        record_nested_success(config.site.get_id());
        self.end_attempt_without_failure(config, Outcome::Succeeded);
    }

    pub(super) fn record_dropped_effects(
        &mut self,
        config: &CallConfig<'_>,
        effect: AttemptEffect,
    ) {
        let is_effect = if config.is_idempotent {
            Signal::RepeatableStepDropped.raise();
            effect.get_unrepeatable().is_some()
        } else {
            !effect.is_repeatable()
        };
        if is_effect {
            self.set_pending_effect(config, self.attempt.has_repeatable_drop);
        }
    }

    pub(super) fn record_drop(&mut self, config: &CallConfig<'_>) {
        if let Some(drop_log) = config.breaker.map(Breaker::__get_drop_log).or(config.drop_log) {
            drop_log.record_drop();
        }
        // An observer that panics during unwinding would abort the process.
        if !std::thread::panicking() {
            self.end_attempt_without_failure(config, Outcome::Dropped);
        }
        self.has_ended = true;
    }

    pub(super) fn record_failure(
        &mut self,
        config: &CallConfig<'_>,
        mut verdict: Verdict,
        effect: AttemptEffect,
    ) -> Outcome {
        let now = clock::now();
        let time = config.get_time_limits(*self.first_failure_time.get_or_insert(now), now);
        let give_up = |state: &mut Self, reason| {
            state.publish_event(state.make_event(config, time.elapsed, Step::Stop(reason).into()))
        };
        match self.aborted.take() {
            Some(Aborted::Cancelled) => return give_up(self, StopReason::Cancelled),
            Some(Aborted::BreakerOpen) => return give_up(self, StopReason::BreakerOpen),
            // A hedged attempt's verdict is already the timeout's, with the other attempt's hint.
            Some(timed_out @ Aborted::TimedOut) if self.attempt.role == AttemptRole::Single => {
                verdict = Verdict::of(&timed_out);
            }
            Some(Aborted::TimedOut) | None => {}
        }

        let is_polling = verdict.origin == Origin::Polling;
        self.record_in_breaker(config, &verdict);
        let effect = effect.get_unrepeatable();
        let verdict = self.record_effects(config, verdict, effect);
        self.attempt_count = self.attempt_count.saturating_add(1);

        let (policy, is_idempotent) = (config.policy, config.is_idempotent);
        let step = match decide_step(
            policy,
            &mut self.progress,
            &verdict,
            is_idempotent,
            time,
            draw_random,
        ) {
            Step::Wait(wait) => match self.check_shared_limits(config, &verdict, now, wait) {
                Some(reason) => Step::Stop(reason),
                None => self.delay.start(config.site.timer, now, wait),
            },
            stop @ Step::Stop(_) => stop,
        };
        self.attempt.has_progress = false;
        if is_polling || (verdict.class == Class::Permanent && verdict.origin != Origin::NotStarted)
        {
            config.get_throttle().record_success(config.site, &mut self.throttle_registration);
        } else if matches!(step, Step::Stop(reason) if is_exhaustion(reason)) {
            self.throttle_registration.record_failure(verdict.class, now, true);
        }
        match step {
            _ if is_polling => {}
            Step::Wait(_) => self.has_retried = true,
            Step::Stop(reason) => self.record_stop(config, reason),
        }
        let event = self.make_event(config, time.elapsed, step.into());
        self.publish_event(Event { verdict: Some(verdict), effect, ..event })
    }

    pub(super) fn recheck_wait(&mut self, config: &CallConfig<'_>) -> Outcome {
        let now = clock::now();
        let time = config.get_time_limits(self.first_failure_time.unwrap_or(now), now);
        let wait = self.get_last_wait();
        let step = match time.find_exceeded_limit(config.policy, wait) {
            Some(reason) => Step::Stop(reason),
            None => self.delay.start(config.site.timer, now, wait),
        };
        let Step::Stop(reason) = step else { return step.into() };
        self.has_retried &= self.progress.failure_count > 1;
        self.record_stop(config, reason);
        self.publish_event(self.make_event(config, time.elapsed, step.into()))
    }

    /// Records what a failed attempt may have applied, and returns its verdict given `effect`.
    fn record_effects(
        &mut self,
        config: &CallConfig<'_>,
        mut verdict: Verdict,
        effect: Option<&'static Effect>,
    ) -> Verdict {
        // The enclosing calls have seen `effect` already, unless an idempotent call hid it.
        if verdict.is_in_doubt() || (config.is_idempotent && effect.is_some()) {
            self.set_pending_effect(config, self.attempt.has_repeatable_failure);
        }
        if effect.is_some() {
            verdict = verdict.with_possible_effect(true).with_safe_repeat(false);
        }
        if verdict.is_in_doubt() && verdict.class != Class::Permanent {
            verdict.class = Class::Uncertain;
        }
        if verdict.may_have_applied() {
            self.get_or_create_history(config.is_idempotent).has_possible_write = true;
        }
        if let Some(nested) = &mut self.nested {
            nested.record_failed_attempt();
        }
        verdict
    }

    /// `is_in_repeatable_step` is whether the attempt ended inside a step that is safe to repeat.
    fn set_pending_effect(&mut self, config: &CallConfig<'_>, is_in_repeatable_step: bool) {
        self.pending_effect = Some(if config.is_idempotent || is_in_repeatable_step {
            &config.site.unresolved_effect
        } else {
            &config.site.write_effect
        });
    }

    /// Returns the `StopReason` if the breaker, nesting limit or throttle rejects the retry.
    fn check_shared_limits(
        &mut self,
        config: &CallConfig<'_>,
        verdict: &Verdict,
        now: Instant,
        wait: Duration,
    ) -> Option<StopReason> {
        if config.breaker.is_some_and(|breaker| breaker.state() == BreakerState::Open) {
            Some(StopReason::BreakerOpen)
        } else if verdict.origin == Origin::Polling {
            None
        } else if !self.attempt.has_progress && is_exhausted(config.site.get_id()) {
            Some(StopReason::Nested)
        } else {
            let registration = &mut self.throttle_registration;
            let is_admitted = if registration.is_registered() {
                registration.record_failure(verdict.class, now, false)
            } else {
                config.get_throttle().admit_first_retry(config.site, registration, now, wait)
            };
            (!is_admitted).then_some(StopReason::Throttled)
        }
    }

    /// Tells the enclosing calls if the call ran out of attempts or time.
    fn record_stop(&self, config: &CallConfig<'_>, reason: StopReason) {
        if reason == StopReason::Nested || (self.has_retried && is_exhaustion(reason)) {
            push_report(Report::Exhausted(config.site.get_id()));
        }
    }

    /// Counts the running attempt, and makes a hedge the current one.
    pub(super) fn record_hedge_start(&mut self, config: &CallConfig<'_>) {
        self.attempt_count = self.attempt_count.saturating_add(1);
        self.progress.failure_count = self.progress.failure_count.saturating_add(1);
        self.attempt.role = AttemptRole::Hedge;
        self.emit_hedge_event(config, Outcome::Hedging, None);
    }

    /// Records that the attempt in `role` has failed or been dropped, and makes the other current.
    pub(super) fn record_superseded(
        &mut self,
        config: &CallConfig<'_>,
        role: AttemptRole,
        failure: Option<Verdict>,
    ) {
        self.attempt.role = role;
        if let Some(verdict) = failure {
            self.record_in_breaker(config, &verdict);
            self.record_effects(config, verdict, None);
        }
        self.emit_hedge_event(config, Outcome::Superseded, failure);
        self.attempt.role =
            if role == AttemptRole::Hedge { AttemptRole::Hedged } else { AttemptRole::Hedge };
    }

    fn emit_hedge_event(
        &self,
        config: &CallConfig<'_>,
        outcome: Outcome,
        verdict: Option<Verdict>,
    ) {
        let event = self.make_event(config, self.read_elapsed(config), outcome);
        emit_event(&Event { attempt: event.attempt.saturating_add(1), verdict, ..event });
    }

    fn record_in_breaker(&mut self, config: &CallConfig<'_>, verdict: &Verdict) {
        if let Some(breaker) = config.breaker.filter(|_| verdict.origin != Origin::NotStarted) {
            let failure = (verdict.origin != Origin::Polling).then_some(verdict.class);
            breaker.record(self.attempt.probe.take(), failure);
        }
    }

    fn read_elapsed(&self, config: &CallConfig<'_>) -> Duration {
        let start_time = config.start_time.or(self.first_failure_time);
        start_time
            .map_or(Duration::ZERO, |start_time| clock::now().saturating_duration_since(start_time))
    }

    fn end_attempt_without_failure(&mut self, config: &CallConfig<'_>, outcome: Outcome) {
        self.attempt_count = self.attempt_count.saturating_add(1);
        self.publish_event(self.make_event(config, self.read_elapsed(config), outcome));
    }

    fn make_event(&self, config: &CallConfig<'_>, elapsed: Duration, outcome: Outcome) -> Event {
        let (operation, attempt) = (config.site.get_name(), self.attempt_count);
        let is_hedge = self.attempt.role == AttemptRole::Hedge;
        Event { operation, attempt, elapsed, verdict: None, outcome, is_hedge, effect: None }
    }

    /// Emits `event`, and returns its outcome.
    fn publish_event(&mut self, event: Event) -> Outcome {
        self.has_ended = event.outcome.is_final();
        if matches!(event.outcome, Outcome::GaveUp { .. }) {
            self.throttle_registration.end();
        }
        if let (Outcome::GaveUp { .. }, Some(effect)) = (event.outcome, self.pending_effect)
            && effect.get_kind() == EffectKind::Unresolved
        {
            Signal::RepeatableStepFailed.raise();
        }
        self.attempt.role = AttemptRole::Single;
        emit_event(&event);
        event.outcome
    }
}

fn is_exhaustion(reason: StopReason) -> bool {
    matches!(reason, StopReason::Attempts | StopReason::Budget | StopReason::Deadline)
}

impl Drop for CallState {
    // Here rather than at the give-up, so that a call that is dropped during a wait counts too.
    fn drop(&mut self) {
        if let Some(effect) = self.pending_effect {
            report_effect(effect);
        }
        if !self.has_ended {
            Signal::RepeatableStepDropped.raise();
        }
    }
}

#[cfg(all(test, target_pointer_width = "64"))]
mod tests {
    /// glibc frees a larger block by merging it with its neighbours, which with many concurrent calls
    /// costs two more cache misses each.
    #[test]
    fn the_state_fits_in_a_fast_bin() {
        assert!(size_of::<super::CallState>() <= 120, "{}", size_of::<super::CallState>());
    }
}
