//! The one decision that every front end asks for: wait this long, or stop for this reason.
//!
//! It does no I/O, reads no clock and knows no runtime. Bare `u64` times are ticks of the policy's unit.

use std::time::Duration;

use super::class::Class;
use super::jitter::Jitter;
use super::policy::Policy;
use super::step::{Step, StopReason};
use super::time_unit::TimeUnit;
use super::verdict::Verdict;

/// A call's position in its backoff schedule.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Progress {
    /// Attempts that have failed.
    pub(crate) failure_count: u32,
    last_wait: u64,
    /// The unit of `last_wait`. With `delays`, the policy's unit varies between failures.
    unit: TimeUnit,
}

impl Progress {
    /// The progress of a call that has reached `attempt`, with its last wait taken as the backoff.
    pub(crate) fn at_attempt(attempt: u32, policy: &Policy) -> Self {
        let mut progress = Self::new(attempt.saturating_sub(1), 0, policy.unit);
        progress.last_wait = compute_backoff(policy, &progress);
        progress
    }

    pub(crate) fn new(failure_count: u32, last_wait: u64, unit: TimeUnit) -> Self {
        Self { failure_count, last_wait, unit }
    }

    pub(crate) fn get_last_wait(&self) -> Duration {
        self.unit.to_duration(self.last_wait)
    }
}

/// A call's elapsed time and deadline.
#[derive(Clone, Copy, Debug)]
pub(crate) struct TimeLimits {
    pub(crate) elapsed: Duration,
    pub(crate) until_deadline: Option<Duration>,
}

impl TimeLimits {
    /// The time left under the tighter of the budget and the deadline, and which that is.
    pub(crate) fn get_remaining(self, policy: &Policy) -> Option<(Duration, StopReason)> {
        let budget =
            policy.get_remaining_budget(self.elapsed).map(|left| (left, StopReason::Budget));
        let deadline = self.until_deadline.map(|left| (left, StopReason::Deadline));
        budget.into_iter().chain(deadline).min()
    }

    /// The limit that `wait` would reach, if any.
    pub(crate) fn find_exceeded_limit(self, policy: &Policy, wait: Duration) -> Option<StopReason> {
        let (left, reason) = self.get_remaining(policy)?;
        (wait >= left).then_some(reason)
    }
}

/// Picks a number from `low..=high`.
pub(crate) type RandomRangeFn = fn(low: u64, high: u64) -> u64;

/// Counts one failed attempt and decides what follows it.
#[inline]
pub(crate) fn decide_step(
    policy: &Policy,
    progress: &mut Progress,
    verdict: &Verdict,
    is_idempotent: bool,
    time: TimeLimits,
    draw: RandomRangeFn,
) -> Step {
    progress.failure_count = progress.failure_count.saturating_add(1);
    if verdict.class == Class::Permanent {
        return Step::Stop(StopReason::Permanent);
    }
    if !is_idempotent && verdict.is_in_doubt() {
        return Step::Stop(StopReason::Uncertain);
    }
    if policy.max().is_some_and(|max| progress.failure_count >= max) {
        return Step::Stop(StopReason::Attempts);
    }

    let (cap, unit) = (policy.get_max_delay_ticks(), policy.unit);
    let (low, high) = match verdict.retry_after {
        None => compute_backoff_range(policy, progress),
        Some(hint) if hint > unit.to_duration(cap) && policy.max().is_some() => {
            return Step::Stop(StopReason::HintTooLong);
        }
        Some(hint) => {
            let (low, high) = compute_hinted_range(policy, progress, unit.to_ticks(hint).min(cap));
            // Jitter must not push a hint that fits out of the time left.
            let max_wait = time
                .get_remaining(policy)
                .map_or(u64::MAX, |(left, _)| unit.to_ticks(left).saturating_sub(1));
            (low, high.min(max_wait))
        }
    };
    let wait_ticks = if low < high { draw(low, high) } else { low };
    let wait = unit.to_duration(wait_ticks);
    if let Some(reason) = time.find_exceeded_limit(policy, wait) {
        return Step::Stop(reason);
    }
    (progress.last_wait, progress.unit) = (wait_ticks, unit);
    Step::Wait(wait)
}

/// `base * factor^(failures - 1)`, capped.
#[expect(
    clippy::cast_possible_truncation,
    clippy::cast_precision_loss,
    clippy::cast_sign_loss,
    reason = "the casts saturate, and are exact below 2^52 ticks"
)]
fn compute_backoff(policy: &Policy, progress: &Progress) -> u64 {
    let exponent = i32::try_from(progress.failure_count.saturating_sub(1)).unwrap_or(i32::MAX);
    let grown = policy.get_base_ticks() as f64 * policy.factor().powi(exponent);
    // `round` is a call into libm on baseline x86-64.
    ((grown + 0.5) as u64).min(policy.get_max_delay_ticks())
}

fn compute_backoff_range(policy: &Policy, progress: &Progress) -> (u64, u64) {
    let cap = policy.get_max_delay_ticks();
    let backoff = compute_backoff(policy, progress);
    match policy.jitter() {
        Jitter::None => (backoff, backoff),
        Jitter::Full => (backoff.min(1), backoff),
        Jitter::Spread => (backoff.div_ceil(2), backoff.saturating_add(backoff / 2).min(cap)),
        Jitter::Decorrelated => {
            let last = policy.unit.to_ticks(progress.get_last_wait()).max(policy.get_base_ticks());
            (lower_below_cap(policy.get_base_ticks(), cap), last.saturating_mul(3).min(cap))
        }
    }
}

/// Jitter only lengthens a hinted wait, by up to a quarter.
fn compute_hinted_range(policy: &Policy, progress: &Progress, hint: u64) -> (u64, u64) {
    let cap = policy.get_max_delay_ticks();
    let backoff = compute_backoff(policy, progress);
    if policy.jitter() == Jitter::None {
        return (hint.max(backoff), hint.max(backoff));
    }
    let low = hint.max(lower_below_cap(backoff, cap));
    (low, low.saturating_add(low / 4).max(backoff).min(cap))
}

/// A lower bound that leaves room for jitter: at the cap, every caller would wait alike.
fn lower_below_cap(low: u64, cap: u64) -> u64 {
    if low < cap { low } else { cap.div_ceil(2) }
}
