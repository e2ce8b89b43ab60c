//! Schedules and their limits: passed to `delays` as they are, and translated into options.

use std::iter::from_fn;
use std::time::Duration;

use backoff::backoff::Backoff;
use backon::{BackoffBuilder, ConstantBuilder, ExponentialBuilder, FibonacciBuilder, Retryable};
use retry_core::{Policy, policy, retry, retry_block};
use tokio_retry::Retry;
use tokio_retry::strategy::{ExponentialBackoff, FibonacciBackoff, FixedInterval};

use crate::support::*;

#[retry(delays = delays, throttle = off)]
async fn run_with_delays(operation: &Operation, delays: impl Iterator<Item = Duration>) -> Reply {
    operation.run().await
}

#[retry(policy = policy, jitter = none, throttle = off)]
async fn run_with_policy(operation: &Operation, policy: Policy) -> Reply {
    operation.run().await
}

async fn assert_builder_is_accepted(builder: impl BackoffBuilder + Copy) {
    assert_equivalent(
        async |operation| (|| operation.run()).retry(builder).await,
        async |operation| run_with_delays(operation, builder.build()).await,
    )
    .await;
}

async fn assert_builder_translates(builder: impl BackoffBuilder + Copy, policy: Policy) {
    assert_equivalent(
        async |operation| (|| operation.run()).retry(builder).await,
        async |operation| run_with_policy(operation, policy).await,
    )
    .await;
}

async fn assert_strategy_is_accepted(strategy: impl Iterator<Item = Duration> + Clone) {
    assert_equivalent(
        async |operation| Retry::start(strategy.clone(), || operation.run()).await,
        async |operation| run_with_delays(operation, strategy.clone()).await,
    )
    .await;
}

async fn assert_strategy_translates(
    strategy: impl Iterator<Item = Duration> + Clone,
    policy: Policy,
) {
    assert_equivalent(
        async |operation| Retry::start(strategy.clone(), || operation.run()).await,
        async |operation| run_with_policy(operation, policy).await,
    )
    .await;
}

#[tokio::test(start_paused = true)]
async fn backon_constant_builders_are_accepted() {
    let base = ConstantBuilder::new();
    for builder in [
        base,
        base.with_max_times(0),
        base.with_delay(Duration::ZERO),
        base.with_delay(Duration::from_micros(500)).without_max_times(),
        base.with_jitter().with_jitter_seed(7),
    ] {
        assert_builder_is_accepted(builder).await;
    }
}

#[tokio::test(start_paused = true)]
async fn backon_exponential_builders_are_accepted() {
    let base = ExponentialBuilder::new().without_max_times();
    for builder in [
        ExponentialBuilder::new(),
        base,
        base.without_max_delay(),
        base.with_factor(1.5).with_min_delay(ms(7)),
        base.with_factor(0.5),
        base.with_max_delay(ms(300)),
        base.with_total_delay(Some(ms(7000))),
        base.with_jitter().with_jitter_seed(7),
    ] {
        assert_builder_is_accepted(builder).await;
    }
}

#[tokio::test(start_paused = true)]
async fn backon_fibonacci_builders_are_accepted() {
    let base = FibonacciBuilder::new().without_max_times();
    for builder in [
        FibonacciBuilder::new(),
        base.without_max_delay(),
        base.with_min_delay(ms(10)).with_max_delay(ms(100)),
        base.with_total_delay(Some(ms(12_000))),
        base.with_jitter().with_jitter_seed(7),
    ] {
        assert_builder_is_accepted(builder).await;
    }
}

#[tokio::test(start_paused = true)]
async fn backon_settings_translate_to_options() {
    let base = ExponentialBuilder::new();
    for (builder, policy) in [
        (base, policy!(max = 4, base_ms = 1000)),
        (base.with_max_times(0), policy!(max = 1)),
        (base.without_max_times(), policy!(forever, base_ms = 1000)),
        (
            base.with_max_times(6).with_factor(3.0).with_max_delay(ms(20_000)),
            policy!(max = 7, base_ms = 1000, factor = 3, max_delay = ms(20_000)),
        ),
    ] {
        assert_builder_translates(builder, policy).await;
    }
    let constant = ConstantBuilder::new().with_delay(ms(25));
    assert_builder_translates(constant, policy!(max = 4, base = ms(25), factor = 1)).await;
}

#[tokio::test(start_paused = true)]
async fn tokio_retry_strategies_are_accepted() {
    assert_strategy_is_accepted(FixedInterval::from_millis(100)).await;
    assert_strategy_is_accepted(ExponentialBackoff::from_millis(10).take(5)).await;
    assert_strategy_is_accepted(ExponentialBackoff::from_millis(2).factor(50).max_delay(ms(900)))
        .await;
    assert_strategy_is_accepted(FibonacciBackoff::from_millis(10).factor(3).max_delay(ms(500)))
        .await;
    assert_strategy_is_accepted(std::iter::empty()).await;
    let combined =
        FixedInterval::new(Duration::ZERO).take(2).chain(FibonacciBackoff::from_millis(5));
    assert_strategy_is_accepted(combined.map(|delay| delay * 2).take(8)).await;
}

#[tokio::test(start_paused = true)]
async fn tokio_retry_settings_translate_to_options() {
    let fixed = FixedInterval::from_millis(100).take(3);
    assert_strategy_translates(fixed, policy!(max = 4, base_ms = 100, factor = 1)).await;
    let powers = ExponentialBackoff::from_millis(10).factor(3).take(4);
    assert_strategy_translates(powers, policy!(max = 5, base_ms = 30, factor = 10)).await;
    let capped = ExponentialBackoff::from_millis(2).factor(50).max_delay(ms(900));
    assert_strategy_translates(capped, policy!(forever, base_ms = 100, max_delay_ms = 900)).await;
}

#[tokio::test(start_paused = true)]
async fn backoff_settings_translate_to_options() {
    let make_delays = || {
        let mut backoff = backoff::ExponentialBackoffBuilder::new()
            .with_randomization_factor(0.0)
            .with_initial_interval(ms(100))
            .with_multiplier(2.0)
            .with_max_interval(ms(1000))
            .with_max_elapsed_time(None)
            .build();
        from_fn(move || backoff.next_backoff())
    };
    assert_equivalent(
        async |operation| run_with_delays(operation, make_delays()).await,
        async |operation| {
            retry_block!(forever, base_ms = 100, max_delay_ms = 1000, jitter = none, async {
                operation.run().await
            })
            .await
        },
    )
    .await;
}
