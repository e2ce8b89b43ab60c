//! Predicates, notifications, adjusted delays, custom timers and context.

use std::time::Duration;

use backon::{
    BackoffBuilder, BlockingRetryable, ExponentialBuilder, Retryable, RetryableWithContext,
};
use retry_core::{Class, retry};
use tokio_retry::RetryIf;
use tokio_retry::strategy::FixedInterval;

use crate::support::*;

const BUILDER: ExponentialBuilder = ExponentialBuilder::new();

fn is_retryable(status: Status) -> bool {
    status.0 != 400
}

#[tokio::test(start_paused = true)]
async fn backon_when_and_notify_become_when_and_on_retry() {
    #[retry(
        delays = BUILDER.build(),
        when = |status| is_retryable(*status),
        on_retry = |status, _, wait| operation.notify(*status, wait),
        throttle = off,
    )]
    async fn run(operation: &Operation) -> Reply {
        operation.run().await
    }

    let peer_call = async |operation: &Operation| {
        let call = (|| operation.run()).retry(BUILDER).when(|status| is_retryable(*status));
        call.notify(|status, wait| operation.notify(*status, wait)).await
    };
    assert_equivalent(peer_call, run).await;
}

#[tokio::test(start_paused = true)]
async fn backon_adjust_becomes_a_hint() {
    fn get_hint(status: Status) -> Option<Duration> {
        (status.0 == 429).then_some(ms(30_000))
    }

    #[retry(delays = BUILDER.build(), when = |status| (Class::Transient, get_hint(*status)), throttle = off)]
    async fn run(operation: &Operation) -> Reply {
        operation.run().await
    }

    let peer_call = async |operation: &Operation| {
        let call = (|| operation.run()).retry(BUILDER);
        call.adjust(|status, delay| delay.map(|delay| get_hint(*status).unwrap_or(delay))).await
    };
    assert_equivalent(peer_call, run).await;
}

#[tokio::test(start_paused = true)]
async fn backon_sleep_becomes_sleep() {
    fn sleep_twice(wait: Duration) -> tokio::time::Sleep {
        tokio::time::sleep(wait * 2)
    }

    #[retry(delays = BUILDER.build(), sleep = sleep_twice, throttle = off)]
    async fn run(operation: &Operation) -> Reply {
        operation.run().await
    }

    assert_equivalent(
        async |operation| (|| operation.run()).retry(BUILDER).sleep(sleep_twice).await,
        run,
    )
    .await;
}

#[tokio::test(start_paused = true)]
async fn backon_call_becomes_a_blocking_function() {
    fn skip_sleep(_: Duration) {}

    #[retry(
        delays = BUILDER.build(),
        sleep = skip_sleep,
        on_retry = |status, _, wait| operation.notify(*status, wait),
        throttle = off,
    )]
    fn run(operation: &Operation) -> Reply {
        operation.run_blocking()
    }

    let peer_call = async |operation: &Operation| {
        let call = (|| operation.run_blocking()).retry(BUILDER).sleep(skip_sleep);
        call.notify(|status, wait| operation.notify(*status, wait)).call()
    };
    assert_equivalent(peer_call, async |operation| run(operation)).await;
}

#[tokio::test(start_paused = true)]
async fn backon_context_becomes_a_mutable_argument() {
    #[retry(delays = BUILDER.build(), throttle = off)]
    async fn run(operation: &Operation, total: &mut usize) -> Reply {
        *total += 10;
        operation.run().await
    }

    let peer_call = async |operation: &Operation| {
        let attempt = |total: usize| async move { (total + 10, operation.run().await) };
        let (total, reply) = attempt.retry(BUILDER).context(0).await;
        reply.map(|_| total)
    };
    assert_equivalent(peer_call, async |operation| {
        let mut total = 0;
        run(operation, &mut total).await.map(|_| total)
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn a_stateful_tokio_retry_condition_becomes_when() {
    fn count_failure(failure_count: &mut u32, status: Status) -> bool {
        *failure_count += 1;
        is_retryable(status) && *failure_count < 5
    }

    #[retry(delays = FixedInterval::from_millis(10), when = |status| count_failure(count, *status), throttle = off)]
    async fn run(operation: &Operation, count: &mut u32) -> Reply {
        operation.run().await
    }

    let peer_call = async |operation: &Operation| {
        let mut count = 0;
        let condition = |status: &Status| count_failure(&mut count, *status);
        RetryIf::start(FixedInterval::from_millis(10), || operation.run(), condition).await
    };
    assert_equivalent(peer_call, async |operation| run(operation, &mut 0).await).await;
}
