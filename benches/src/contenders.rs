//! One function written with each library: three attempts, 200 ms doubling, jitter, and a test of
//! the error.

use std::time::Duration;

use crate::operation::{Answer, Error, Operation, compute};

const BASE: Duration = Duration::from_millis(200);
const BUDGET: Duration = Duration::from_secs(4);
const TIMEOUT: Duration = Duration::from_secs(1);

pub mod plain {
    use super::{Answer, BASE, Operation, TIMEOUT};

    pub async fn bare<O: Operation>(input: u64) -> Answer {
        O::run(input).await
    }

    pub async fn with_clock_read<O: Operation>(input: u64) -> Answer {
        std::hint::black_box(tokio::time::Instant::now());
        O::run(input).await
    }

    pub async fn with_timeout<O: Operation>(input: u64) -> Answer {
        tokio::time::timeout(TIMEOUT, O::run(input)).await.unwrap_or(Err(super::Error::Busy))
    }

    pub async fn hand_written<O: Operation>(input: u64) -> Answer {
        let mut retries = 0;
        loop {
            match O::run(input).await {
                Err(error) if error.is_busy() && retries < 2 => {}
                result => return result,
            }
            tokio::time::sleep(BASE * (1 << retries)).await;
            retries += 1;
        }
    }
}

pub mod ours {
    use retry_core::{Breaker, Policy, Throttle, retry, retry_block};

    use super::{Answer, BASE, Operation, compute};

    static THROTTLE: Throttle = Throttle::new();
    static BREAKER: Breaker = Breaker::new();

    #[retry(max = 3, base_ms = 200)]
    pub async fn attribute<O: Operation>(input: u64) -> Answer {
        O::run(input).await
    }

    #[retry(max = 3, base_ms = 200, budget_ms = 4000)]
    pub async fn with_budget<O: Operation>(input: u64) -> Answer {
        O::run(input).await
    }

    pub async fn block<O: Operation>(input: u64) -> Answer {
        retry_block!(max = 3, base_ms = 200, async { O::run(input).await }).await
    }

    #[retry(max = 3, base_ms = 200, idempotent)]
    pub async fn nested<O: Operation>(input: u64) -> Answer {
        inner::<O>(input).await
    }

    /// A function of its own, since a second caller would change how `attribute` is inlined.
    #[retry(max = 3, base_ms = 200)]
    async fn inner<O: Operation>(input: u64) -> Answer {
        O::run(input).await
    }

    #[retry(policy = policy)]
    pub async fn with_policy<O: Operation>(policy: &Policy, input: u64) -> Answer {
        O::run(input).await
    }

    #[retry(delays = [BASE, 2 * BASE])]
    pub async fn with_delays<O: Operation>(input: u64) -> Answer {
        O::run(input).await
    }

    #[retry(base = BASE, map_err = |error| error)]
    pub async fn with_map_err<O: Operation>(input: u64) -> Answer {
        O::run(input).await
    }

    #[retry(throttle = THROTTLE)]
    pub async fn with_throttle<O: Operation>(input: u64) -> Answer {
        O::run(input).await
    }

    #[retry(breaker = BREAKER)]
    pub async fn with_breaker<O: Operation>(input: u64) -> Answer {
        O::run(input).await
    }

    #[retry(timeout_ms = 1000, idempotent)]
    pub async fn with_timeout<O: Operation>(input: u64) -> Answer {
        O::run(input).await
    }

    #[retry(timeout_ms = 1000, idempotent, breaker = BREAKER)]
    pub async fn with_timeout_and_breaker<O: Operation>(input: u64) -> Answer {
        O::run(input).await
    }

    #[retry(max = 3, base_ms = 200)]
    pub fn blocking(input: u64) -> Answer {
        compute(input)
    }
}

pub mod peers {
    use backon::{BlockingRetryable, ExponentialBuilder, Retryable};
    use execution_policy::{CircuitBreaker, ExecutionPolicyBuilder, Jitter, Retry};
    use layered::{Execute, Service, Stack};
    use seatbelt::{RecoveryInfo, ResilienceContext};
    use tokio_retry::RetryIf;
    use tokio_retry::strategy::{ExponentialBackoff, jitter};

    use super::{Answer, BASE, BUDGET, Error, Operation, TIMEOUT, compute};

    pub const BACKON: ExponentialBuilder =
        ExponentialBuilder::new().with_max_times(2).with_min_delay(BASE).with_jitter();

    pub async fn backon<O: Operation>(input: u64) -> Answer {
        (|| O::run(input)).retry(BACKON).when(Error::is_busy).await
    }

    pub async fn backon_with_policy<O: Operation>(
        policy: &ExponentialBuilder,
        input: u64,
    ) -> Answer {
        (|| O::run(input)).retry(*policy).when(Error::is_busy).await
    }

    pub fn backon_blocking(input: u64) -> Answer {
        (|| compute(input)).retry(BACKON).when(Error::is_busy).call()
    }

    pub async fn tokio_retry<O: Operation>(input: u64) -> Answer {
        let strategy = ExponentialBackoff::from_millis(2).factor(100).map(jitter).take(2);
        RetryIf::start(strategy, || O::run(input), Error::is_busy).await
    }

    pub async fn tokio_retry_nested<O: Operation>(input: u64) -> Answer {
        let make_strategy = || ExponentialBackoff::from_millis(2).factor(100).map(jitter).take(2);
        let inner = || RetryIf::start(make_strategy(), move || O::run(input), Error::is_busy);
        RetryIf::start(make_strategy(), inner, Error::is_busy).await
    }

    /// It has no jitter and no predicate short of a custom backoff, so it does a little less.
    pub async fn tryhard<O: Operation>(input: u64) -> Answer {
        tryhard::retry_fn(|| O::run(input)).retries(2).exponential_backoff(BASE).await
    }

    pub async fn backoff<O: Operation>(input: u64) -> Answer {
        let policy = backoff::ExponentialBackoffBuilder::new()
            .with_initial_interval(BASE)
            .with_max_elapsed_time(Some(BUDGET))
            .build();
        let classify = |error: Error| {
            if error.is_busy() {
                backoff::Error::transient(error)
            } else {
                backoff::Error::permanent(error)
            }
        };
        backoff::future::retry(policy, || async { O::run(input).await.map_err(classify) }).await
    }

    pub type ExecutionPolicy =
        execution_policy::ExecutionPolicy<execution_policy::core::DefaultCore, u64, Error>;

    pub fn execution_policy_builder() -> ExecutionPolicyBuilder<u64, Error> {
        let retry = Retry::exponential().max_attempts(3).base_delay(BASE).jitter(Jitter::Full);
        ExecutionPolicyBuilder::new().retry(retry.when(Error::is_busy))
    }

    pub fn execution_policy_with_breaker() -> ExecutionPolicyBuilder<u64, Error> {
        execution_policy_builder().circuit_breaker(CircuitBreaker::failure_ratio())
    }

    pub fn execution_policy_with_all() -> ExecutionPolicyBuilder<u64, Error> {
        execution_policy_with_breaker().attempt_timeout(TIMEOUT)
    }

    pub async fn execution_policy<O: Operation>(policy: &ExecutionPolicy, input: u64) -> Answer {
        policy.run(async || O::run(input).await).await.map_err(|_| Error::Busy)
    }

    fn recovery(answer: &Answer) -> RecoveryInfo {
        if answer.is_err_and(|error| error.is_busy()) {
            RecoveryInfo::retry()
        } else {
            RecoveryInfo::never()
        }
    }

    pub fn seatbelt<O: Operation>() -> impl Service<u64, Out = Answer> {
        let context = ResilienceContext::new(tick::Clock::new_tokio());
        let retry = seatbelt::retry::Retry::layer("retry", &context)
            .clone_input()
            .recovery_with(|answer, _| recovery(answer));
        (retry, Execute::new(O::run)).into_service()
    }

    pub fn seatbelt_with_all<O: Operation>() -> impl Service<u64, Out = Answer> {
        let context = ResilienceContext::new(tick::Clock::new_tokio());
        let retry = seatbelt::retry::Retry::layer("retry", &context)
            .clone_input()
            .recovery_with(|answer, _| recovery(answer));
        let breaker = seatbelt::breaker::Breaker::layer("breaker", &context)
            .recovery_with(|answer, _| recovery(answer))
            .rejected_input_error(|_, _| Error::Invalid);
        let timeout = seatbelt::timeout::Timeout::layer("timeout", &context)
            .timeout_error(|_| Error::Busy)
            .timeout(TIMEOUT);
        (retry, breaker, timeout, Execute::new(O::run)).into_service()
    }
}
