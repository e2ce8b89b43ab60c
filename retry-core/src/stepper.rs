//! The backoff decision, for loops that users write.

use std::time::Duration;

use crate::call::config::read_start_time;
use crate::limits::deadline::time_left;
use crate::model::backoff::{Progress, TimeLimits, decide_step};
use crate::model::policy::Policy;
use crate::model::step::{Step, StopReason};
use crate::model::time::Instant;
use crate::model::transient::Transient;
use crate::model::verdict::Verdict;
use crate::runtime::random::draw_random;

/// Decides each wait for a loop that you write yourself, such as a stream or a supervisor.
///
/// It follows the policy, the error's class and hint, and any deadline. It never sleeps, reports
/// no events, and takes no part in the throttle or the nesting rule.
///
/// ```
/// use std::time::Duration;
/// use retry_core::{Class, Step, Stepper, StopReason, policy};
///
/// let mut stepper = Stepper::new(policy!(max = 2, base_ms = 50, jitter = none));
/// assert_eq!(stepper.next(&Class::Transient), Step::Wait(Duration::from_millis(50)));
/// assert_eq!(stepper.next(&Class::Transient), Step::Stop(StopReason::Attempts));
/// stepper.reset();
/// assert_eq!(stepper.next(&Class::Transient), Step::Wait(Duration::from_millis(50)));
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Stepper {
    policy: Policy,
    idempotent: bool,
    follows_deadline: bool,
    progress: Progress,
    start_time: Option<Instant>,
    stop_reason: Option<StopReason>,
}

impl Stepper {
    /// A stepper on its first attempt. The budget counts from now.
    #[inline]
    pub fn new(policy: Policy) -> Self {
        Self {
            start_time: read_start_time(&policy),
            policy,
            idempotent: false,
            follows_deadline: true,
            progress: Progress::default(),
            stop_reason: None,
        }
    }

    /// Sets whether uncertain failures may be repeated. By default they may not.
    pub fn idempotent(mut self, idempotent: bool) -> Self {
        self.idempotent = idempotent;
        self
    }

    /// Stops the enclosing deadline from limiting the waits, for delays that a queue applies.
    pub fn ignore_deadline(mut self) -> Self {
        self.follows_deadline = false;
        self
    }

    /// Resumes work whose attempts are counted elsewhere, as by a queue: `attempt` is the one now
    /// running, from 1.
    pub fn resume_at(mut self, attempt: u32) -> Self {
        self.progress = Progress::at_attempt(attempt, &self.policy);
        self.stop_reason = None;
        self
    }

    /// The number of the attempt now running, from 1.
    #[must_use]
    pub fn attempt(&self) -> u32 {
        self.progress.failure_count.saturating_add(1)
    }

    /// Counts a failed attempt, and returns the next step. After a stop it returns the same stop
    /// until [`reset`](Self::reset).
    #[inline]
    pub fn next<E: Transient + ?Sized>(&mut self, error: &E) -> Step {
        self.decide_step(&Verdict::of(error))
    }

    /// Starts again from the first attempt and the base wait. The budget starts again at the next
    /// failure, so a period without failures does not use it up.
    #[inline]
    pub fn reset(&mut self) {
        self.progress = Progress::default();
        self.start_time = None;
        self.stop_reason = None;
    }

    #[inline]
    fn decide_step(&mut self, verdict: &Verdict) -> Step {
        if let Some(reason) = self.stop_reason {
            return Step::Stop(reason);
        }
        let elapsed = read_start_time(&self.policy).map_or(Duration::ZERO, |now| {
            now.saturating_duration_since(*self.start_time.get_or_insert(now))
        });
        let until_deadline = if self.follows_deadline { time_left() } else { None };
        let time = TimeLimits { elapsed, until_deadline };
        let step = decide_step(
            &self.policy,
            &mut self.progress,
            verdict,
            self.idempotent,
            time,
            draw_random,
        );
        if let Step::Stop(reason) = step {
            self.stop_reason = Some(reason);
        }
        step
    }
}
