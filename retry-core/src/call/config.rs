//! The settings of one call.

use crate::limits::breaker::circuit::Breaker;
use crate::limits::breaker::drops::DropLog;
use crate::limits::deadline::get_time_left;
use crate::limits::throttle::selection::Throttling;
use crate::model::backoff::TimeLimits;
use crate::model::policy::Policy;
use crate::model::site::Site;
use crate::model::time::Instant;
use crate::runtime::clock;

/// Everything that a decision about one call needs.
///
/// It is rebuilt wherever it is used, so that a future stores only the options that are set.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct CallConfig<'a> {
    pub(super) site: &'static Site,
    pub(super) policy: &'a Policy,
    pub(super) start_time: Option<Instant>,
    pub(super) is_idempotent: bool,
    pub(super) throttle: Throttling<'a>,
    pub(super) breaker: Option<&'a Breaker>,
    /// Replaces `breaker` while an attempt runs.
    pub(super) drop_log: Option<&'static DropLog>,
}

impl<'a> CallConfig<'a> {
    /// A call with nothing chosen at run time.
    #[inline]
    pub const fn new(site: &'static Site) -> Self {
        Self {
            site,
            policy: &site.policy,
            start_time: None,
            is_idempotent: false,
            throttle: Throttling::DEFAULT,
            breaker: None,
            drop_log: None,
        }
    }

    /// Replaces the site's policy.
    #[inline]
    pub fn with_policy(self, policy: &'a Policy) -> Self {
        Self { policy, ..self }
    }

    /// Sets when the call began, from [`read_start_time`].
    #[inline]
    pub fn with_start_time(self, start_time: Option<Instant>) -> Self {
        Self { start_time, ..self }
    }

    /// Sets whether an uncertain failure may be repeated.
    #[inline]
    pub fn with_idempotent(self, is_idempotent: bool) -> Self {
        Self { is_idempotent, ..self }
    }

    /// Replaces the default throttle.
    #[inline]
    pub fn with_throttle(self, throttle: Throttling<'a>) -> Self {
        Self { throttle, ..self }
    }

    /// Sets the breaker that records each attempt.
    #[inline]
    pub fn with_breaker(self, breaker: &'a Breaker) -> Self {
        Self { breaker: Some(breaker), ..self }
    }

    /// Sets where a dropped attempt is recorded, if the breaker cannot be borrowed.
    #[inline]
    pub fn with_drop_log(self, drop_log: &'static DropLog) -> Self {
        Self { drop_log: Some(drop_log), ..self }
    }

    /// When the budget ends.
    #[must_use]
    #[inline]
    pub fn get_budget_end(self) -> Option<Instant> {
        self.start_time?.checked_add(self.policy.get_budget()?)
    }

    /// The limits at `now`. Without a budget the start was not read, and time counts from
    /// `first_failure_time`.
    pub(super) fn get_time_limits(&self, first_failure_time: Instant, now: Instant) -> TimeLimits {
        TimeLimits {
            elapsed: now.saturating_duration_since(self.start_time.unwrap_or(first_failure_time)),
            until_deadline: get_time_left(|| now),
        }
    }

    pub(super) fn get_throttle(&self) -> Throttling<'a> {
        // `forever` is never throttled.
        if self.policy.max().is_some() { self.throttle } else { Throttling::Off }
    }
}

/// The start of a call, read only if `policy` has a budget.
#[must_use]
#[inline]
pub fn read_start_time(policy: &Policy) -> Option<Instant> {
    policy.get_budget().map(|_| clock::now())
}
