//! The strategies that are compared. Ours are the real attribute, and the peers the real crates.

use std::sync::Arc;
use std::time::Duration;

use backon::Retryable;
use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};
use retry_core::testing::Harness;
use retry_core::{Aborted, Breaker, Class, Transient, retry};
use tower::ServiceExt;
use tower::retry::backoff::{Backoff, ExponentialBackoff, ExponentialBackoffMaker, MakeBackoff};
use tower::retry::budget::{Budget, TpsBudget};

use crate::run::{Call, Conditions};

/// Both peers add jitter of up to the backoff, so this gives them our mean first wait of 200 ms.
const PEER_BASE: Duration = Duration::from_micros(133_333);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Client {
    NoRetry,
    Fixed,
    Exponential,
    Jittered,
    Unlimited,
    Budgeted,
    Deferred,
    Backon,
    Tower,
    Default,
    WithBreaker,
}

#[derive(Debug)]
pub struct CallError(pub Class);

type CallResult = Result<(), CallError>;

impl Transient for CallError {
    fn classify(&self) -> Class {
        self.0
    }
}

impl From<Aborted> for CallError {
    fn from(aborted: Aborted) -> Self {
        Self(aborted.classify())
    }
}

/// The limits that the calls of one run share.
#[derive(Default)]
pub struct SharedLimits {
    breaker: Breaker,
    tower_budget: Arc<TpsBudget>,
}

impl Client {
    pub const COMPARED: [Self; 11] = [
        Self::NoRetry,
        Self::Fixed,
        Self::Exponential,
        Self::Jittered,
        Self::Unlimited,
        Self::Budgeted,
        Self::Deferred,
        Self::Backon,
        Self::Tower,
        Self::Default,
        Self::WithBreaker,
    ];

    pub fn get_name(self) -> &'static str {
        match self {
            Self::NoRetry => "no retry",
            Self::Fixed => "fixed delay",
            Self::Exponential => "exponential",
            Self::Jittered => "exponential, jitter",
            Self::Unlimited => "unlimited",
            Self::Budgeted => "unlimited, 4 s budget",
            Self::Deferred => "deferred to a queue",
            Self::Backon => "backon",
            Self::Tower => "tower, retry budget",
            Self::Default => "#[retry]",
            Self::WithBreaker => "#[retry], breaker",
        }
    }

    /// Makes one call, with its jitter drawn from `seed`.
    pub async fn call(self, call: &Call<'_>, seed: u64) -> CallResult {
        let (limits, conditions) = (&call.run.limits, &call.run.conditions);
        let future = async {
            match self {
                Self::NoRetry => call.send_request().await,
                Self::Fixed => call_fixed(call).await,
                Self::Exponential => call_exponential(call).await,
                Self::Jittered => call_jittered(call, conditions).await,
                Self::Unlimited => call_unlimited(call).await,
                Self::Budgeted => call_budgeted(call).await,
                Self::Deferred => call_deferred(call).await,
                Self::Backon => call_with_backon(call, seed).await,
                Self::Tower => call_with_tower(call, Arc::clone(&limits.tower_budget), seed).await,
                Self::Default if call.uses_dead_dependency() => {
                    call_default::<1>(call, conditions).await
                }
                Self::Default => call_default::<0>(call, conditions).await,
                Self::WithBreaker => call_with_breaker(call, &limits.breaker).await,
            }
        };
        Harness::new().seed(seed).keep_waits().run(future).await
    }
}

#[retry(max = 3, base_ms = 300, factor = 1, jitter = none, throttle = off)]
async fn call_fixed(call: &Call<'_>) -> CallResult {
    call.send_request().await
}

#[retry(max = 3, base_ms = 200, jitter = none, throttle = off)]
async fn call_exponential(call: &Call<'_>) -> CallResult {
    call.send_request().await
}

#[retry(max = conditions.max_attempts, base_ms = 200, budget_ms = conditions.budget_ms, throttle = off)]
async fn call_jittered(call: &Call<'_>, conditions: &Conditions) -> CallResult {
    call.send_request().await
}

#[retry(forever, base_ms = 200)]
async fn call_unlimited(call: &Call<'_>) -> CallResult {
    call.send_request().await
}

#[retry(forever, base_ms = 200, budget_ms = 4000)]
async fn call_budgeted(call: &Call<'_>) -> CallResult {
    call.send_request().await
}

/// Each attempt represents a delivery, and each wait represents time in the queue.
#[retry(max = 3, base_ms = 30_000, throttle = off)]
async fn call_deferred(call: &Call<'_>) -> CallResult {
    call.send_request().await
}

#[retry(max = conditions.max_attempts, base_ms = 200, budget_ms = conditions.budget_ms)]
async fn call_default<const DEPENDENCY: u8>(
    call: &Call<'_>,
    conditions: &Conditions,
) -> CallResult {
    call.send_request().await
}

#[retry(max = 3, base_ms = 200, budget_ms = 4000, breaker = breaker)]
async fn call_with_breaker(call: &Call<'_>, breaker: &Breaker) -> CallResult {
    call.send_request().await
}

async fn call_with_backon(call: &Call<'_>, seed: u64) -> CallResult {
    let backoff = backon::ExponentialBuilder::new()
        .with_max_times(2)
        .with_min_delay(PEER_BASE)
        .with_jitter()
        .with_jitter_seed(seed);
    (|| call.send_request()).retry(backoff).await
}

async fn call_with_tower(call: &Call<'_>, budget: Arc<TpsBudget>, seed: u64) -> CallResult {
    let rng = TowerRng(SmallRng::seed_from_u64(seed));
    let backoff = ExponentialBackoffMaker::new(PEER_BASE, Duration::from_mins(1), 1.0, rng)
        .expect("the minimum backoff is below the maximum")
        .make_backoff();
    let policy = TowerPolicy { retries_left: 2, budget, backoff };
    tower::retry::Retry::new(policy, tower::service_fn(|()| call.send_request())).oneshot(()).await
}

/// Uses the budget as tower's documentation does: a success deposits, and a retry withdraws.
#[derive(Clone)]
struct TowerPolicy {
    retries_left: u32,
    budget: Arc<TpsBudget>,
    backoff: ExponentialBackoff<TowerRng>,
}

impl tower::retry::Policy<(), (), CallError> for TowerPolicy {
    type Future = tokio::time::Sleep;

    fn retry(&mut self, (): &mut (), result: &mut CallResult) -> Option<Self::Future> {
        if result.is_ok() {
            self.budget.deposit();
            return None;
        }
        self.retries_left = self.retries_left.checked_sub(1)?;
        self.budget.withdraw().then(|| self.backoff.next_backoff())
    }

    fn clone_request(&mut self, (): &()) -> Option<()> {
        Some(())
    }
}

#[derive(Clone)]
struct TowerRng(SmallRng);

impl tower::util::rng::Rng for TowerRng {
    fn next_u64(&mut self) -> u64 {
        self.0.random()
    }
}
