//! How often to try, and how long to wait.

use std::fmt;
use std::time::Duration;

use super::config_error::{ConfigError, require};
use super::jitter::Jitter;
use super::time_unit::{TimeForms, TimeUnit, needs_nanoseconds, require_one_form};

const DEFAULT_MAX_DELAY_MS: u64 = 60_000;
const UNLIMITED: u64 = u64::MAX;

// Indices of the time settings.
const BASE: usize = 0;
const MAX_DELAY: usize = 1;
const BUDGET: usize = 2;

/// The defaults of a call with `delays`: no attempt limit, cap or jitter.
pub const DELAYS_POLICY: Policy = Policy {
    max: u32::MAX,
    times: [0, UNLIMITED, UNLIMITED],
    max_delay_is_set: true,
    jitter: Jitter::None,
    ..Policy::DEFAULT
};

/// A checked set of limits: attempts, backoff, cap, jitter and budget.
///
/// The wait after attempt `n` is `base * factor^(n-1)`, capped and then jittered. Make a
/// constant one with [`policy!`](crate::policy), and any other with [`Policy::builder`] or, with
/// the `serde` feature, from configuration.
#[derive(Clone, Copy, PartialEq)]
pub struct Policy {
    // A run-time policy lives in every call's future, so absent values are not `Option`s.
    max: u32,
    forever: bool,
    factor: f64,
    /// The base, cap and budget, in ticks of `unit`.
    times: [u64; 3],
    /// Milliseconds, unless one of `times` needs nanoseconds.
    pub(crate) unit: TimeUnit,
    pub(crate) max_delay_is_set: bool,
    jitter: Jitter,
}

impl Policy {
    /// Three attempts, 200 ms doubling, a cap of 60 s, `spread` jitter and no budget.
    pub const DEFAULT: Self = Self {
        max: 3,
        forever: false,
        factor: 2.0,
        times: [200, DEFAULT_MAX_DELAY_MS, UNLIMITED],
        unit: TimeUnit::Millisecond,
        max_delay_is_set: false,
        jitter: Jitter::Spread,
    };

    /// For a request that cannot be replayed.
    pub(crate) const SINGLE_ATTEMPT: Self = Self::builder().max(1).__build_const();

    /// Starts from [`Policy::DEFAULT`].
    #[inline]
    pub const fn builder() -> PolicyBuilder {
        Self::DEFAULT.to_builder()
    }

    /// Starts from this policy.
    #[inline]
    pub const fn to_builder(&self) -> PolicyBuilder {
        PolicyBuilder { policy: *self, forms: [TimeForms::NONE; 3] }
    }

    /// Attempts in total, the first included, or `None` for `forever`.
    #[must_use]
    pub const fn max(&self) -> Option<u32> {
        if self.forever { None } else { Some(self.max) }
    }

    /// The backoff after the first attempt.
    #[must_use]
    pub const fn get_base(&self) -> Duration {
        self.get_time(BASE)
    }

    /// [`get_base`](Self::get_base) in milliseconds, rounded up.
    #[must_use]
    pub const fn base_ms(&self) -> u64 {
        TimeUnit::Millisecond.to_ticks(self.get_base())
    }

    /// What each backoff is multiplied by to give the next.
    #[must_use]
    pub const fn factor(&self) -> f64 {
        self.factor
    }

    /// The cap: no wait is longer, jitter and hints included.
    #[must_use]
    pub const fn get_max_delay(&self) -> Duration {
        self.unit.to_duration(self.get_max_delay_ticks())
    }

    /// [`get_max_delay`](Self::get_max_delay) in milliseconds, rounded up.
    #[must_use]
    pub const fn max_delay_ms(&self) -> u64 {
        TimeUnit::Millisecond.to_ticks(self.get_max_delay())
    }

    /// How waits are randomised.
    #[must_use]
    pub const fn jitter(&self) -> Jitter {
        self.jitter
    }

    /// The time that one call may take, attempts included.
    #[must_use]
    #[inline]
    pub const fn get_budget(&self) -> Option<Duration> {
        if self.times[BUDGET] == UNLIMITED { None } else { Some(self.get_time(BUDGET)) }
    }

    /// [`get_budget`](Self::get_budget) in milliseconds, rounded up.
    #[must_use]
    #[inline]
    pub const fn budget_ms(&self) -> Option<u64> {
        match self.get_budget() {
            Some(budget) => Some(TimeUnit::Millisecond.to_ticks(budget)),
            None => None,
        }
    }

    /// What remains of the budget after `elapsed`.
    #[inline]
    pub(crate) fn get_remaining_budget(&self, elapsed: Duration) -> Option<Duration> {
        Some(self.get_budget()?.saturating_sub(elapsed))
    }

    pub(super) const fn get_base_ticks(&self) -> u64 {
        self.times[BASE]
    }

    pub(super) const fn get_max_delay_ticks(&self) -> u64 {
        let [base, max_delay, _] = self.times;
        if self.max_delay_is_set || base < max_delay { max_delay } else { base }
    }

    /// The policy for one failure: its backoff is `delay`, and `None` allows no retry.
    pub(crate) fn with_next_delay(mut self, delay: Option<Duration>) -> Self {
        let Some(delay) = delay else { return Self { max: 1, forever: false, ..self } };
        self.factor = 1.0;
        self.set_time(BASE, delay);
        self
    }

    #[inline]
    const fn get_time(&self, index: usize) -> Duration {
        self.unit.to_duration(self.times[index])
    }

    #[inline]
    const fn set_time_ms(&mut self, index: usize, ms: u64) {
        match self.unit {
            TimeUnit::Millisecond => self.times[index] = ms,
            TimeUnit::Nanosecond => *self = self.rescale_with(index, Duration::from_millis(ms)),
        }
    }

    #[inline]
    const fn set_time(&mut self, index: usize, time: Duration) {
        if needs_nanoseconds(time) {
            *self = self.rescale_with(index, time);
        } else {
            self.set_time_ms(index, TimeUnit::Millisecond.to_ticks(time));
        }
    }

    /// Replaces one time, and selects the unit again so that equal policies compare equal.
    const fn rescale_with(self, index: usize, time: Duration) -> Self {
        let mut times = [self.get_time(BASE), self.get_time(MAX_DELAY), self.get_time(BUDGET)];
        times[index] = time;
        let [base, max_delay, budget] = times;
        let has_fraction =
            needs_nanoseconds(base) || needs_nanoseconds(max_delay) || needs_nanoseconds(budget);
        let unit = if has_fraction { TimeUnit::Nanosecond } else { TimeUnit::Millisecond };
        let times = [unit.to_ticks(base), unit.to_ticks(max_delay), unit.to_ticks(budget)];
        Self { times, unit, ..self }
    }
}

impl Default for Policy {
    fn default() -> Self {
        Self::DEFAULT
    }
}

impl fmt::Debug for Policy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut output = f.debug_struct("Policy");
        output.field("max", &self.max());
        match self.unit {
            TimeUnit::Millisecond => output
                .field("base_ms", &self.base_ms())
                .field("factor", &self.factor)
                .field("max_delay_ms", &self.max_delay_ms())
                .field("jitter", &self.jitter)
                .field("budget_ms", &self.budget_ms()),
            TimeUnit::Nanosecond => output
                .field("base", &self.get_base())
                .field("factor", &self.factor)
                .field("max_delay", &self.get_max_delay())
                .field("jitter", &self.jitter)
                .field("budget", &self.get_budget()),
        }
        .finish_non_exhaustive()
    }
}

/// A [`Policy`] that has not been checked yet.
///
/// Each time has two setters, for a `Duration` and for milliseconds. Calling both is an error.
///
/// ```
/// use retry_core::Policy;
///
/// let error = Policy::builder().base_ms(500).budget_ms(100).build().unwrap_err();
/// assert_eq!(error.field(), "base_ms");
/// ```
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct PolicyBuilder {
    policy: Policy,
    forms: [TimeForms; 3],
}

impl PolicyBuilder {
    /// Attempts in total, the first included. It replaces an earlier [`forever`](Self::forever).
    #[inline]
    pub const fn max(mut self, attempts: u32) -> Self {
        self.policy.max = attempts;
        self.policy.forever = false;
        self
    }

    /// No limit on attempts, and no throttle.
    #[inline]
    pub const fn forever(mut self) -> Self {
        self.policy.max = u32::MAX;
        self.policy.forever = true;
        self
    }

    /// The backoff after the first attempt.
    #[inline]
    pub const fn base(mut self, base: Duration) -> Self {
        self.policy.set_time(BASE, base);
        self.forms[BASE].has_duration = true;
        self
    }

    /// [`base`](Self::base) in milliseconds.
    #[inline]
    pub const fn base_ms(mut self, ms: u64) -> Self {
        self.policy.set_time_ms(BASE, ms);
        self.forms[BASE].has_ms = true;
        self
    }

    /// What each backoff is multiplied by to give the next; 1 is a fixed delay.
    #[inline]
    pub const fn factor(mut self, factor: f64) -> Self {
        self.policy.factor = factor;
        self
    }

    /// The longest wait. Unless set, it is 60 s, or the base if that is larger.
    #[inline]
    pub const fn max_delay(mut self, max_delay: Duration) -> Self {
        self.policy.set_time(MAX_DELAY, max_delay);
        self.policy.max_delay_is_set = true;
        self.forms[MAX_DELAY].has_duration = true;
        self
    }

    /// [`max_delay`](Self::max_delay) in milliseconds.
    #[inline]
    pub const fn max_delay_ms(mut self, ms: u64) -> Self {
        self.policy.set_time_ms(MAX_DELAY, ms);
        self.forms[MAX_DELAY].has_ms = true;
        self.policy.max_delay_is_set = true;
        self
    }

    /// How waits are randomised.
    #[inline]
    pub const fn jitter(mut self, jitter: Jitter) -> Self {
        self.policy.jitter = jitter;
        self
    }

    /// The time that one call may take. No wait starts that would end at or after it.
    #[inline]
    pub const fn budget(mut self, budget: Duration) -> Self {
        self.policy.set_time(BUDGET, budget);
        self.forms[BUDGET].has_duration = true;
        self
    }

    /// [`budget`](Self::budget) in milliseconds.
    #[inline]
    pub const fn budget_ms(mut self, ms: u64) -> Self {
        self.policy.set_time_ms(BUDGET, ms);
        self.forms[BUDGET].has_ms = true;
        self
    }

    /// Checks the settings.
    ///
    /// # Errors
    ///
    /// Names the first setting that cannot work, alone or beside another.
    pub const fn build(self) -> Result<Policy, ConfigError> {
        let policy = self.policy;
        require!(policy.max > 0, max, "counts the first attempt too, so it must be at least 1");
        require!(
            policy.factor >= 1.0 && policy.factor.is_finite(),
            factor,
            "must be a finite number of at least 1; 1 is a fixed delay"
        );
        require_one_form!(self.forms[BASE], base);
        require_one_form!(self.forms[MAX_DELAY], max_delay);
        require_one_form!(self.forms[BUDGET], budget);

        let [base, _, budget] = policy.times;
        let is_budget_positive = budget > 0;
        let is_base_positive = base > 0 || !policy.forever;
        let is_cap_valid = policy.get_max_delay_ticks() >= base;
        let does_retry_fit = policy.max == 1 || budget == UNLIMITED || base < budget;
        // Errors name the settings in the form that the caller uses.
        if self.forms[BASE].has_duration
            || self.forms[MAX_DELAY].has_duration
            || self.forms[BUDGET].has_duration
        {
            require!(is_budget_positive, budget, "must not be zero; omit it for no budget");
            require!(
                is_base_positive,
                base,
                "must not be zero with `forever`, or the loop would spin"
            );
            require!(
                is_cap_valid,
                max_delay,
                "must be at least `base`, which is 200 ms unless set"
            );
            require!(
                does_retry_fit,
                base,
                "must be less than `budget`, or no retry fits; it is 200 ms unless set"
            );
        }
        require!(is_budget_positive, budget_ms, "must be at least 1; leave it out for no budget");
        require!(
            is_base_positive,
            base_ms,
            "must be at least 1 with `forever`, or the loop would spin"
        );
        require!(is_cap_valid, max_delay_ms, "must be at least `base_ms`, which is 200 unless set");
        require!(
            does_retry_fit,
            base_ms,
            "must be less than `budget_ms`, or no retry fits; it is 200 unless set"
        );
        Ok(policy)
    }

    /// For constants, where the panic is a compile error.
    #[doc(hidden)]
    #[must_use]
    #[track_caller]
    pub const fn __build_const(self) -> Policy {
        match self.build() {
            Ok(policy) => policy,
            Err(error) => panic!("{}", error.message),
        }
    }

    /// For a policy whose fields the attribute does not override.
    #[doc(hidden)]
    #[must_use]
    #[inline]
    pub fn __build_unchanged(self) -> Policy {
        self.policy
    }

    /// For run-time values in the attribute, which has no way to return an error: each bad value
    /// becomes the nearest one that works.
    #[doc(hidden)]
    #[must_use]
    #[inline]
    pub fn __build_lenient(self) -> Policy {
        let mut policy = self.policy;
        policy.max = policy.max.max(1);
        policy.factor = policy.factor.max(1.0);
        if policy.forever && policy.times[BASE] == 0 {
            policy.set_time_ms(BASE, 1);
        }
        if policy.forever && policy.times[MAX_DELAY] == 0 {
            policy.set_time_ms(MAX_DELAY, 1);
        }
        policy
    }
}
