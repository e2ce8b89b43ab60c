//! Runs an attempt, and collects what was reported inside it.

use std::pin::Pin;
use std::task::{Context, Poll};

use super::attempt_state::PollStart;
use super::config::CallConfig;
use super::handle::Call;
use crate::context::effects::{
    EffectSlot, find_effect_since, report_effect, restore_slot, save_slot,
};
use crate::context::reports::{Report, find_error_since, visit_reports};
use crate::context::scoped::poll_and_drop;
use crate::context::serial::{Serial, Signal, get_latest_serial};
use crate::model::aborted::Aborted;
use crate::model::effect::{Effect, EffectKind};

impl Call {
    /// Polls `attempt`, and drops it once it is ready.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn poll_attempt<F: Future>(
        &mut self,
        is_idempotent: bool,
        attempt: Pin<&mut Option<F>>,
        cx: &mut Context<'_>,
    ) -> Poll<F::Output> {
        let mut guard = PollGuard::new(self, is_idempotent);
        let poll = poll_and_drop(attempt, cx);
        guard.is_last_poll = poll.is_ready();
        poll
    }

    /// Runs `work` as a part of the attempt.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn run_in_attempt<T>(&mut self, is_idempotent: bool, work: impl FnOnce() -> T) -> T {
        let _guard = PollGuard::new(self, is_idempotent);
        work()
    }

    /// Records `aborted`, and converts it into the call's error.
    #[cold]
    pub(crate) fn abort_with_error<E>(
        &mut self,
        aborted: Aborted,
        convert: impl FnOnce(Aborted) -> E,
    ) -> E {
        // A timeout ends the attempt as a failure of whatever step it dropped.
        let has_repeatable_failure = self.get_state().attempt.has_repeatable_drop;
        // Under the call's frames, so that the error can tell whether a write may have applied.
        let error = self.run_in_attempt(false, || convert(aborted));
        self.get_state().attempt.has_repeatable_failure = has_repeatable_failure;
        self.abort(aborted);
        error
    }

    /// Starts one poll of an attempt. An [`exit_poll`](Self::exit_poll) or a
    /// [`begin_drop`](Self::begin_drop) must follow, even after a panic.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn enter_poll(&mut self, is_idempotent: bool) -> PollStart {
        if self.has_state() {
            self.push_frames();
        }
        let outer_write = if is_idempotent { Some(save_slot(EffectKind::Write)) } else { None };
        PollStart { serial: get_latest_serial(), outer_write }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn exit_poll(&mut self, start: PollStart, is_last_poll: bool) {
        if self.has_state() | (get_latest_serial() != start.serial) {
            self.exit_poll_cold(start.serial, start.outer_write, is_last_poll);
        }
    }

    /// Ends a call that is dropped during an attempt. The attempt must be dropped next, and then
    /// the call, so that what the attempt's destructors report counts as its last poll.
    #[cold]
    pub(super) fn begin_drop(&mut self, config: &CallConfig<'_>) {
        if self.get_state().delay.is_pending() {
            // The attempt has not started.
            return;
        }
        let start = self.enter_poll(config.is_idempotent);
        let state = self.get_state();
        state.nested.get_or_insert_default().dropped_attempt = Some((start, config.site));
        state.record_drop(config);
    }

    /// Completes a [`begin_drop`](Self::begin_drop), if there was one, and frees the state.
    #[cold]
    #[inline(never)]
    fn finish_drop(&mut self) {
        let nested = self.get_state().nested.as_mut();
        if let Some((start, site)) = nested.and_then(|nested| nested.dropped_attempt.take()) {
            self.exit_poll(start, true);
            let config = CallConfig::new(site).with_idempotent(start.outer_write.is_some());
            let effect = self.attempt_effect;
            self.get_state().record_dropped_effects(&config, effect);
        }
        self.free_state();
    }

    #[cold]
    fn push_frames(&mut self) {
        let state = self.get_state();
        let attempt = state.get_attempt_id();
        if let Some(nested) = &mut state.nested {
            nested.push_frames(attempt);
        }
    }

    #[cold]
    fn exit_poll_cold(
        &mut self,
        start: Serial,
        outer_write: Option<EffectSlot>,
        is_last_poll: bool,
    ) {
        if let Some(state) = self.find_state() {
            (state.attempt.has_repeatable_failure, state.attempt.has_repeatable_drop) =
                (false, false);
            if !is_last_poll {
                state.throttle_registration.record_yield();
            }
            if let Some(nested) = &mut state.nested {
                nested.pop_frames();
            }
        }
        if Signal::Any.is_raised_since(start) {
            self.collect_reports(start, outer_write.is_some());
        }
        if is_last_poll
            && let Some(nested) = self.find_state().and_then(|state| state.nested.as_mut())
        {
            let effects = std::mem::take(&mut nested.tasks).into_effects();
            effects.report_effects();
            nested.task_error = effects.latest_error;
            if effects.has_possible_write {
                self.get_state().get_or_create_history(outer_write.is_some()).has_possible_write =
                    true;
            }
        }
        if let Some(effect) = find_effect_since(start) {
            self.attempt_effect.merge(effect);
        }
        if let Some(slot) = outer_write {
            restore_slot(EffectKind::Write, slot);
        }
    }

    fn collect_reports(&mut self, start: Serial, is_idempotent: bool) {
        if Signal::RepeatableStepFailed.is_raised_since(start) {
            self.get_state().attempt.has_repeatable_failure = true;
        }
        if Signal::RepeatableStepDropped.is_raised_since(start) {
            self.get_state().attempt.has_repeatable_drop = true;
        }
        if Signal::WriteSent.is_raised_since(start) {
            self.get_state().get_or_create_history(is_idempotent).has_possible_write = true;
        }
        if let Some(flag) = find_error_since(start) {
            self.get_state().nested.get_or_insert_default().latest_error = Some(flag);
        }
        let mut is_within_limit = true;
        let is_complete = visit_reports(start, |report| {
            let state = self.get_state();
            match report {
                Report::Exhausted(site) => {
                    state.nested.get_or_insert_default().nesting.insert(*site);
                }
                Report::Request(request) => {
                    is_within_limit &= state.get_or_create_history(is_idempotent).insert(request);
                }
                Report::Task(link) => state.nested.get_or_insert_default().tasks.insert(link),
            }
            !matches!(report, Report::Task(_))
        });
        if !(is_complete && is_within_limit) {
            report_effect(&Effect::TRACKING_LIMIT);
        }
    }
}

// The compiler's own drop glue is a function call, even when there is nothing to free.
impl Drop for Call {
    #[inline]
    fn drop(&mut self) {
        if self.has_state() {
            self.finish_drop();
        }
    }
}

/// One poll of an attempt. It is a guard so that a panic leaves no frame on the stack.
struct PollGuard<'call> {
    start: PollStart,
    call: &'call mut Call,
    is_last_poll: bool,
}

impl<'call> PollGuard<'call> {
    #[inline]
    fn new(call: &'call mut Call, is_idempotent: bool) -> Self {
        Self { start: call.enter_poll(is_idempotent), call, is_last_poll: false }
    }
}

impl Drop for PollGuard<'_> {
    #[inline]
    fn drop(&mut self) {
        self.call.exit_poll(self.start, self.is_last_poll);
    }
}
