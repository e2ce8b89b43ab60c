//! What a policy costs where time is billed, as on AWS Lambda.
//!
//! The waits come from the engine that runs real calls. Attempts and totals count in whole
//! milliseconds, rounded up, as Lambda bills them. Servers' hints are not modelled.
//!
//! ```
//! use std::time::Duration;
//! use retry_core::cost::{Model, Prices};
//! use retry_core::policy;
//!
//! let attempt = Duration::from_millis(500);
//! let model = Model { attempt, memory_mb: 1024, prices: Prices::LAMBDA_X86 };
//! let worst = model.worst(&policy!(max = 4, base_ms = 1000, factor = 1, jitter = none)).unwrap();
//! assert_eq!((worst.attempts, worst.total), (4, Duration::from_secs(5)));
//! ```
//!
//! See [the guide](crate::guide::cost).

use std::time::Duration;

use crate::model::backoff::{Progress, RandomRangeFn, TimeLimits, decide_step};
use crate::model::class::Class;
use crate::model::config_error::{ConfigError, require};
use crate::model::policy::Policy;
use crate::model::step::Step;
use crate::model::time_unit::TimeUnit;
use crate::model::verdict::Verdict;

/// This many attempts are followed one by one. Later ones go in strides of this fraction of the
/// count so far, so that any policy takes only thousands of steps.
const EXACT_ATTEMPTS: u64 = 1024;

/// What running time, invocations and requests cost, in any one currency.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Prices {
    gb_second: f64,
    invocation: f64,
    request: f64,
}

impl Prices {
    /// AWS Lambda on x86, in US dollars: the first tier as of October 2026. Regions differ.
    pub const LAMBDA_X86: Self =
        Self { gb_second: 0.000_016_666_7, invocation: 0.000_000_2, request: 0.0 };
    /// AWS Lambda on arm, in US dollars: the first tier as of October 2026. Regions differ.
    pub const LAMBDA_ARM: Self = Self { gb_second: 0.000_013_333_4, ..Self::LAMBDA_X86 };

    /// The price of one GB-second, and the fee for one invocation.
    ///
    /// # Errors
    ///
    /// Names a price that is negative or not finite.
    pub const fn new(gb_second: f64, invocation: f64) -> Result<Self, ConfigError> {
        require!(is_price(gb_second), gb_second, "must be a finite price of at least 0");
        require!(is_price(invocation), invocation, "must be a finite price of at least 0");
        Ok(Self { gb_second, invocation, request: 0.0 })
    }

    /// Sets what the dependency charges for each request, which is one for each attempt. It is 0
    /// by default.
    ///
    /// # Errors
    ///
    /// If `request` is negative or not finite.
    pub const fn with_request_price(self, request: f64) -> Result<Self, ConfigError> {
        require!(is_price(request), request, "must be a finite price of at least 0");
        Ok(Self { request, ..self })
    }

    /// The price of one GB-second.
    #[must_use]
    pub const fn gb_second(self) -> f64 {
        self.gb_second
    }

    /// The fee for one invocation.
    #[must_use]
    pub const fn invocation(self) -> f64 {
        self.invocation
    }

    /// The price of one request to the dependency.
    #[must_use]
    pub const fn request_price(self) -> f64 {
        self.request
    }

    #[expect(clippy::cast_precision_loss, reason = "a price needs fewer than 52 bits")]
    fn compute_cost(self, gb_seconds: f64, request_count: u64) -> f64 {
        gb_seconds * self.gb_second + self.invocation + request_count as f64 * self.request
    }
}

const fn is_price(price: f64) -> bool {
    price.is_finite() && price >= 0.0
}

/// A function that makes one retrying call in each invocation.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Model {
    /// How long each attempt takes.
    pub attempt: Duration,
    /// The memory that is billed. A GB is 1,024 MB.
    pub memory_mb: u32,
    /// What it is billed at.
    pub prices: Prices,
}

/// What one call uses. A figure too large to hold is the largest that can be held.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Estimate {
    /// Attempts, the first included.
    pub attempts: u64,
    /// The time spent in waits.
    pub waiting: Duration,
    /// The time spent in attempts and waits.
    pub total: Duration,
    /// `total` times the memory.
    pub gb_seconds: f64,
    /// The price of `gb_seconds`, of one invocation and of a request for each attempt.
    pub cost: f64,
}

impl Model {
    /// A call whose first attempt succeeds.
    #[must_use]
    pub fn best(&self) -> Estimate {
        self.build_estimate(1, self.get_attempt_ms())
    }

    /// A call whose attempts all fail, with the jitter that gives it the most attempts and the
    /// longest time. `None` if it never ends: `forever`, with no budget.
    ///
    /// Past 1,024 attempts with waits that are still growing, the figures may be a little high.
    #[must_use]
    pub fn worst(&self, policy: &Policy) -> Option<Estimate> {
        if policy.max().is_none() && policy.budget_ms().is_none() {
            return None;
        }
        let attempts = self.count_max_attempts(policy);
        let total = policy.unit.to_duration(self.compute_longest_ticks(policy, attempts));
        Some(self.build_estimate(attempts, TimeUnit::Millisecond.to_ticks(total)))
    }

    /// The largest budget that keeps a call within `timeout`, beside the function's other `work`
    /// and a `margin`. It leaves room for one attempt, which a budget does not cancel. `None` if
    /// no time remains.
    #[must_use]
    pub fn largest_budget(
        &self,
        timeout: Duration,
        work: Duration,
        margin: Duration,
    ) -> Option<Duration> {
        self.subtract_attempt(timeout.saturating_sub(work).saturating_sub(margin))
    }

    /// The largest budget that keeps the cost of a call within `limit`, under any policy. `None`
    /// if that pays for no more than one attempt.
    #[must_use]
    pub fn budget_for(&self, limit: f64) -> Option<Duration> {
        // With no waits, attempts start back to back.
        self.find_largest_budget(limit, |budget_ms| {
            budget_ms.checked_div(self.get_attempt_ms()).unwrap_or(u64::MAX).saturating_add(1)
        })
    }

    /// As [`budget_for`](Self::budget_for), for the attempts that `policy` can make. It is larger
    /// only if requests have a price.
    #[must_use]
    pub fn budget_for_policy(&self, policy: &Policy, limit: f64) -> Option<Duration> {
        self.find_largest_budget(limit, |budget_ms| {
            // A budget is invalid if no wait fits in it.
            let policy = policy.to_builder().budget_ms(budget_ms).build();
            policy.map_or(1, |policy| self.count_max_attempts(&policy))
        })
    }

    /// Bisects the budgets that the price of time alone allows. `count_attempts` takes a budget in
    /// milliseconds.
    fn find_largest_budget(
        &self,
        limit: f64,
        count_attempts: impl Fn(u64) -> u64,
    ) -> Option<Duration> {
        let time_budget = self.compute_time_budget(limit)?;
        if self.prices.request == 0.0 {
            return Some(time_budget);
        }
        let (mut low_ms, mut high_ms) = (0, saturate_to_u64(time_budget.as_millis()));
        while low_ms < high_ms {
            let budget_ms = high_ms - (high_ms - low_ms) / 2;
            let total_ms = budget_ms.saturating_add(self.get_attempt_ms());
            if self.build_estimate(count_attempts(budget_ms), total_ms).cost <= limit {
                low_ms = budget_ms;
            } else {
                high_ms = budget_ms - 1;
            }
        }
        (low_ms > 0).then(|| Duration::from_millis(low_ms))
    }

    fn compute_time_budget(&self, limit: f64) -> Option<Duration> {
        let time_allowance = limit - self.prices.invocation;
        let seconds = time_allowance / (self.get_memory_gb() * self.prices.gb_second);
        // Time that is free, or nearly, overflows.
        let time = Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX);
        self.subtract_attempt(time).filter(|_| time_allowance >= 0.0)
    }

    fn subtract_attempt(&self, time: Duration) -> Option<Duration> {
        let budget = saturate_to_u64(time.as_millis()).saturating_sub(self.get_attempt_ms());
        (budget > 0).then(|| Duration::from_millis(budget))
    }

    /// Follows a call that draws the shortest waits. The count saturates.
    fn count_max_attempts(&self, policy: &Policy) -> u64 {
        let shortest: RandomRangeFn = |low, _| low;
        let attempt_ticks = self.get_attempt_ticks(policy);
        let (mut attempts, mut elapsed, mut wait) = (1, attempt_ticks, 0);
        let mut longest_stride = u64::MAX;
        while let Some(next) = compute_next_wait(policy, attempts, wait, elapsed, shortest) {
            wait = next;
            // Waits never shrink, so the first of a stride stands for the rest.
            let round = wait.saturating_add(attempt_ticks);
            let skipped = compute_stride(attempts).min(longest_stride) - 1;
            let last_failure = elapsed.saturating_add(round.saturating_mul(skipped));
            let last = attempts.saturating_add(skipped);
            if compute_next_wait(policy, last, wait, last_failure, shortest).is_some() {
                let Some(next_attempt) = last.checked_add(1) else { return u64::MAX };
                (attempts, elapsed) = (next_attempt, last_failure.saturating_add(round));
            } else {
                longest_stride = skipped.div_ceil(2);
            }
        }
        attempts
    }

    /// Follows a call that draws the longest waits.
    fn compute_longest_ticks(&self, policy: &Policy, max_attempts: u64) -> u64 {
        let longest: RandomRangeFn = |_, high| high;
        let attempt_ticks = self.get_attempt_ticks(policy);
        let budget = policy.unit.to_ticks(policy.get_budget().unwrap_or(Duration::MAX));
        // Where the budget refuses the longest wait, a shorter one can still end just inside it.
        let limit = budget.saturating_add(attempt_ticks);
        let (mut attempts, mut elapsed, mut wait) = (1, attempt_ticks, 0);
        while attempts < max_attempts {
            let rounds = compute_stride(attempts).min(max_attempts - attempts);
            attempts += rounds;
            // The last wait of a stride stands for the rest.
            let Some(next) = compute_next_wait(policy, attempts - 1, wait, elapsed, longest) else {
                return limit;
            };
            wait = next;
            let round = wait.saturating_add(attempt_ticks);
            elapsed = elapsed.saturating_add(round.saturating_mul(rounds));
        }
        elapsed.min(limit)
    }

    fn build_estimate(&self, attempts: u64, total_ms: u64) -> Estimate {
        let total = Duration::from_millis(total_ms);
        let attempt_time = Duration::from_millis(self.get_attempt_ms().saturating_mul(attempts));
        let gb_seconds = total.as_secs_f64() * self.get_memory_gb();
        let cost = self.prices.compute_cost(gb_seconds, attempts);
        Estimate { attempts, waiting: total.saturating_sub(attempt_time), total, gb_seconds, cost }
    }

    fn get_attempt_ms(&self) -> u64 {
        TimeUnit::Millisecond.to_ticks(self.attempt)
    }

    fn get_attempt_ticks(&self, policy: &Policy) -> u64 {
        policy.unit.to_ticks(Duration::from_millis(self.get_attempt_ms()))
    }

    fn get_memory_gb(&self) -> f64 {
        f64::from(self.memory_mb) / 1024.0
    }
}

impl Estimate {
    /// The requests that reach the dependency when outer layers repeat the whole call, given each
    /// layer's attempts: a queue's deliveries, say, or another process's retries.
    #[must_use]
    pub fn requests(&self, outer_attempts: &[u32]) -> u64 {
        outer_attempts.iter().fold(self.attempts, |all, &layer| all.saturating_mul(layer.into()))
    }

    /// The cost when outer layers repeat the whole call, each time in a new invocation.
    #[must_use]
    pub fn cost_with_outer(&self, outer_attempts: &[u32]) -> f64 {
        outer_attempts.iter().fold(self.cost, |cost, &layer| cost * f64::from(layer))
    }
}

/// The engine's wait after attempt number `attempt` has failed, or `None` if it stops. Times are
/// ticks of the policy's unit.
fn compute_next_wait(
    policy: &Policy,
    attempt: u64,
    last_wait: u64,
    elapsed: u64,
    draw: RandomRangeFn,
) -> Option<u64> {
    let failure_count = u32::try_from(attempt - 1).unwrap_or(u32::MAX);
    let mut progress = Progress::new(failure_count, last_wait, policy.unit);
    let time = TimeLimits { elapsed: policy.unit.to_duration(elapsed), until_deadline: None };
    match decide_step(policy, &mut progress, &Verdict::new(Class::Transient), false, time, draw) {
        Step::Wait(wait) => Some(policy.unit.to_ticks(wait)),
        Step::Stop(_) => None,
    }
}

fn compute_stride(attempts: u64) -> u64 {
    attempts.div_ceil(EXACT_ATTEMPTS)
}

fn saturate_to_u64(ms: u128) -> u64 {
    ms.try_into().unwrap_or(u64::MAX)
}
