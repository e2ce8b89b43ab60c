//! What a body may know about its own attempt.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, OnceLock, PoisonError};
use std::time::Duration;

use uuid::Uuid;

use super::config::CallConfig;
use crate::context::attempt_id::AttemptId;
use crate::context::effects::report_effect;
use crate::context::request::issue_key;
use crate::context::request_id::RequestId;
use crate::context::write_keys::WriteKeys;
use crate::limits::deadline::time_left;
use crate::model::effect::Effect;
use crate::model::time::Instant;
use crate::runtime::clock;

/// The running attempt, given to the body by `#[retry(attempt = NAME)]`.
#[derive(Clone, Copy, Debug)]
pub struct Attempt<'call> {
    pub(super) id: AttemptId,
    pub(super) budget_end: Option<Instant>,
    pub(super) shared: &'call SharedCallState,
}

impl Attempt<'_> {
    /// Which attempt this is, from 1.
    #[must_use]
    pub fn number(&self) -> u32 {
        self.id.number
    }

    /// The time until the budget or the deadline ends, whichever is sooner, if there is either.
    #[must_use]
    pub fn remaining(&self) -> Option<Duration> {
        get_remaining_time(self.budget_end)
    }

    /// The time since the call began, earlier attempts and waits included.
    #[must_use]
    pub fn elapsed(&self) -> Duration {
        clock::now().saturating_duration_since(self.shared.start_time)
    }

    /// Restarts the attempt limit and the backoff: if this attempt fails, it counts as the first.
    ///
    /// The budget and [`number`](Self::number) do not restart, and the failure's class still
    /// decides whether it is retried.
    pub fn mark_progress(&self) {
        self.shared.has_progress.store(true, Relaxed);
    }

    /// A random UUID that is the same on every attempt of this call, made on first use.
    ///
    /// A second call has another key, so once this one ends, enclosing calls count it as an
    /// [effect](crate::mark_applied), even if every request that carried it was refused. Inside
    /// `Idempotency::run`, send that call's key instead.
    #[must_use]
    pub fn idempotency_key(&self) -> Uuid {
        *self.shared.call_key.get_or_init(Uuid::new_v4)
    }

    /// The key of one write of this call. The first write gets the call's key.
    pub(crate) fn assign_write_key(&self, id: RequestId) -> Uuid {
        let call_key = self.idempotency_key();
        // The call's key is random, so this is unique to the attempt.
        let issuer = call_key.as_u64_pair().1.wrapping_add(self.id.number.into());
        issue_key(id, issuer, || {
            let mut keys = self.shared.write_keys.lock().unwrap_or_else(PoisonError::into_inner);
            keys.assign_key(id, self.id, call_key)
        })
    }
}

pub(super) fn get_remaining_time(budget_end: Option<Instant>) -> Option<Duration> {
    let budget = budget_end.map(|end| end.saturating_duration_since(clock::now()));
    budget.into_iter().chain(time_left()).min()
}

/// The state that every [`Attempt`] of one call refers to.
#[derive(Debug)]
pub struct SharedCallState {
    start_time: Instant,
    has_progress: AtomicBool,
    call_key: OnceLock<Uuid>,
    write_keys: Mutex<WriteKeys>,
    effect: &'static Effect,
}

impl SharedCallState {
    /// `effect` is reported when the call ends, if it has used a key.
    #[must_use]
    #[inline]
    pub fn new(config: CallConfig<'_>, effect: &'static Effect) -> Self {
        Self {
            start_time: config.start_time.unwrap_or_else(clock::now),
            has_progress: AtomicBool::new(false),
            call_key: OnceLock::new(),
            write_keys: Mutex::default(),
            effect,
        }
    }

    /// What the body of attempt `id` sees.
    #[must_use]
    #[inline]
    pub fn get_attempt(&self, id: AttemptId, budget_end: Option<Instant>) -> Attempt<'_> {
        Attempt { id, budget_end, shared: self }
    }

    /// Returns and clears the flag that [`Attempt::mark_progress`] sets.
    #[inline]
    pub(super) fn take_progress(&self) -> bool {
        self.has_progress.load(Relaxed) && self.has_progress.swap(false, Relaxed)
    }
}

impl Drop for SharedCallState {
    #[inline]
    fn drop(&mut self) {
        if self.call_key.get().is_some() {
            report_effect(self.effect);
        }
    }
}
