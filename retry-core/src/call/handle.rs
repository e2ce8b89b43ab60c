//! A call, whose state is allocated only when it is needed.

use std::mem::ManuallyDrop;

use super::attempt::SharedCallState;
use super::attempt_state::AttemptEffect;
use super::config::CallConfig;
use super::state::CallState;
use crate::context::attempt_id::AttemptId;
use crate::context::nesting::has_exhausted_sites;
use crate::limits::breaker::circuit::Breaker;
use crate::model::aborted::Aborted;
use crate::model::event::Outcome;
use crate::model::verdict::Verdict;
use crate::telemetry::observers::{count_unobserved_success, may_be_observed};

/// Two pointers, with no allocation until something happens, so that a first-try success costs
/// almost nothing.
pub struct Call {
    state: ManuallyDrop<Option<Box<CallState>>>,
    pub(super) attempt_effect: AttemptEffect,
}

impl Call {
    /// A call before its first attempt.
    #[must_use]
    #[inline]
    #[expect(clippy::new_without_default, reason = "only generated code creates one")]
    pub const fn new() -> Self {
        Self { state: ManuallyDrop::new(None), attempt_effect: AttemptEffect::NONE }
    }

    /// How many attempts have ended.
    #[must_use]
    #[inline]
    pub fn get_attempt_count(&self) -> u32 {
        self.state.as_ref().map_or(0, |state| state.attempt_count)
    }

    /// The attempt that is about to run.
    #[must_use]
    #[inline]
    pub fn get_attempt_id(&self) -> AttemptId {
        self.state.as_ref().map_or(AttemptId::FIRST, |state| state.get_attempt_id())
    }

    /// Restarts the attempt limit and the backoff, so that the next failure counts as the first.
    /// The attempt count and the budget continue. It allocates only under a nesting limit.
    #[inline]
    pub(crate) fn mark_progress(&mut self) {
        if self.has_state() || has_exhausted_sites() {
            self.get_state().record_progress();
        }
    }

    /// Applies a call to [`Attempt::mark_progress`] by the attempt that has just ended.
    #[inline]
    pub fn collect_progress(&mut self, shared: &SharedCallState) {
        if shared.take_progress() {
            self.mark_progress();
        }
    }

    /// Checks whether the next attempt may run.
    ///
    /// # Errors
    ///
    /// If the call was cancelled, or the breaker refuses.
    #[inline]
    pub fn admit(&mut self, breaker: Option<&Breaker>) -> Result<(), Aborted> {
        if let Some(aborted) = self.find_state().and_then(|state| state.aborted) {
            return Err(aborted);
        }
        if let Some(probe) = breaker.map_or(Ok(None), Breaker::acquire)? {
            self.get_state().attempt.probe = Some(probe);
        }
        Ok(())
    }

    /// Records why there is no result, so that the stop reason does not depend on how the user's
    /// error type classifies it.
    #[cold]
    pub fn abort(&mut self, aborted: Aborted) {
        self.get_state().aborted = Some(aborted);
    }

    /// Takes the result of an attempt, `None` for a success, and decides what follows.
    // Out of line, its arguments would be built in memory, which costs more than the checks.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn record_result(&mut self, config: CallConfig<'_>, failure: Option<Verdict>) -> Outcome {
        if failure.is_none()
            && !self.has_state()
            && !config.throttle.may_be_active(config.site)
            && !may_be_observed()
        {
            config.breaker.inspect(|breaker| breaker.record(None, None));
            self.attempt_effect.report_success(config);
            count_unobserved_success(config.site.get_name());
            return Outcome::Succeeded;
        }
        // A copy, so that the path above need not build the original in memory.
        let CallConfig { site, policy, start_time, is_idempotent, throttle, breaker, .. } = config;
        let config = CallConfig {
            site,
            policy,
            start_time,
            is_idempotent,
            throttle,
            breaker,
            drop_log: None,
        };
        self.record_result_cold(&config, failure)
    }

    /// Checks again that the wait fits, since `on_retry` has taken some time.
    pub fn recheck_wait(&mut self, config: CallConfig<'_>) -> Outcome {
        self.get_state().recheck_wait(&config)
    }

    #[cold]
    #[inline(never)]
    fn record_result_cold(&mut self, config: &CallConfig<'_>, failure: Option<Verdict>) -> Outcome {
        let effect = self.take_attempt_effect();
        let Some(verdict) = failure else {
            effect.report_success(*config);
            match self.find_state() {
                Some(state) => state.record_success(config),
                None => CallState::default().record_success(config),
            }
            return Outcome::Succeeded;
        };
        self.get_state().record_failure(config, verdict, effect)
    }

    fn take_attempt_effect(&mut self) -> AttemptEffect {
        std::mem::replace(&mut self.attempt_effect, AttemptEffect::NONE)
    }

    #[inline]
    pub(super) fn has_state(&self) -> bool {
        self.state.is_some()
    }

    #[inline]
    pub(super) fn find_state(&mut self) -> Option<&mut CallState> {
        self.state.as_deref_mut()
    }

    /// Allocates the state if there is none yet.
    pub(super) fn get_state(&mut self) -> &mut CallState {
        self.state.get_or_insert_default()
    }

    pub(super) fn free_state(&mut self) {
        *self.state = None;
    }
}
