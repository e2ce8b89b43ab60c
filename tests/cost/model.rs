use std::time::Duration;

use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};
use retry_core::cost::{Model, Prices};
use retry_core::testing::Harness;
use retry_core::{Class, Jitter, Policy, policy, retry};
use tokio::time::{Instant, sleep};

const JITTERS: [Jitter; 4] = [Jitter::Spread, Jitter::Full, Jitter::Decorrelated, Jitter::None];

fn ms(ms: u64) -> Duration {
    Duration::from_millis(ms)
}

fn build_model(attempt_ms: u64) -> Model {
    Model { attempt: ms(attempt_ms), memory_mb: 1024, prices: Prices::LAMBDA_X86 }
}

#[track_caller]
fn assert_close(actual: f64, expected: f64) {
    assert!((actual - expected).abs() <= expected * 1e-9, "{actual} is not {expected}");
}

/// The attempts and the time of a real call that always fails.
async fn run_real_call(policy: Policy, attempt: Duration, seed: u64) -> (u64, Duration) {
    #[retry(policy = policy, throttle = off)]
    async fn fail_attempt(
        policy: Policy,
        attempt: Duration,
        attempts: &mut u64,
    ) -> Result<(), Class> {
        *attempts += 1;
        sleep(attempt).await;
        Err(Class::Transient)
    }

    let (start, mut attempts) = (Instant::now(), 0);
    let harness = Harness::new().seed(seed).keep_waits();
    harness.run(fail_attempt(policy, attempt, &mut attempts)).await.unwrap_err();
    (attempts, start.elapsed())
}

#[test]
fn half_a_second_at_one_gb_is_half_a_gb_second() {
    let best = build_model(500).best();
    assert_eq!((best.attempts, best.waiting, best.total), (1, ms(0), ms(500)));
    assert_close(best.gb_seconds, 0.5);
}

#[test]
fn four_such_attempts_are_two_gb_seconds_before_waits() {
    assert_close(build_model(500).worst(&policy!(max = 4, base_ms = 0)).unwrap().gb_seconds, 2.0);
    let waiting = build_model(500).worst(&policy!(max = 4, jitter = none)).unwrap();
    assert_close(waiting.gb_seconds, 2.0 + 1.4);
}

#[test]
fn cost_follows_memory_and_prices() {
    for (prices, memory_mb, cost) in [
        (Prices::LAMBDA_X86, 1024, 0.000_033_533_4),
        (Prices::LAMBDA_ARM, 1024, 0.000_026_866_8),
        (Prices::new(3.0, 7.0).unwrap(), 256, 8.5),
    ] {
        assert_close(Model { attempt: ms(2000), memory_mb, prices }.best().cost, cost);
    }
}

#[test]
fn part_of_a_millisecond_is_billed_whole() {
    assert_eq!(
        Model { attempt: Duration::from_micros(1001), ..build_model(0) }.best().total,
        ms(2)
    );
}

#[test]
fn prices_read_back() {
    let prices = Prices::new(3.0, 7.0).unwrap();
    assert_close(prices.gb_second(), 3.0);
    assert_close(prices.invocation(), 7.0);
}

#[test]
fn a_bad_price_is_named() {
    for bad in [-0.1, f64::NAN, f64::INFINITY] {
        assert_eq!(Prices::new(bad, 0.0).unwrap_err().field(), "gb_second");
        assert_eq!(Prices::new(0.0, bad).unwrap_err().field(), "invocation");
        assert_eq!(Prices::LAMBDA_X86.with_request_price(bad).unwrap_err().field(), "request");
    }
}

#[test]
fn outer_layers_multiply_requests() {
    let worst = build_model(500).worst(&policy!(max = 3)).unwrap();
    assert_eq!(worst.requests(&[]), 3);
    assert_eq!(worst.requests(&[3]), 9);
    assert_eq!(worst.requests(&[3, 2]), 18);
    assert_eq!(worst.requests(&[u32::MAX; 3]), u64::MAX);
}

#[test]
fn outer_layers_multiply_the_cost_of_time_invocations_and_requests() {
    let prices = Prices::new(1.0, 10.0).unwrap().with_request_price(100.0).unwrap();
    let worst = Model { prices, ..build_model(1000) }.worst(&policy!(base_ms = 0)).unwrap();
    assert_close(prices.request_price(), 100.0);
    assert_close(worst.cost, 313.0);
    assert_close(worst.cost_with_outer(&[]), 313.0);
    assert_close(worst.cost_with_outer(&[5, 2]), 3130.0);
}

#[test]
fn a_budget_keeps_the_cost_within_its_limit_when_requests_have_a_price() {
    let mut rng = SmallRng::seed_from_u64(2);
    let mut budget_count = 0;
    for jitter in JITTERS.into_iter().cycle().take(100) {
        let prices = Prices::LAMBDA_X86.with_request_price(rng.random_range(0.0..2e-5)).unwrap();
        let model = Model { prices, ..build_model(rng.random_range(0..400)) };
        let policy = Policy::builder().forever().base_ms(rng.random_range(1..50)).jitter(jitter);
        let limit = rng.random_range(0.0..2e-4);
        let get_worst_cost = |budget: Duration| {
            let policy = policy.budget_ms(budget.as_millis().try_into().unwrap()).build().ok()?;
            Some(model.worst(&policy).unwrap().cost)
        };
        let budget = model.budget_for_policy(&policy.build().unwrap(), limit);
        assert!(model.budget_for(limit) <= budget, "a budget for any policy is the smaller");
        if let Some(cost) = budget.and_then(get_worst_cost) {
            assert!(cost <= limit, "{cost} exceeds {limit}");
            budget_count += 1;
        }
    }
    assert!(budget_count > 50, "{budget_count}");
}

#[test]
fn the_worst_case_has_the_most_attempts_and_the_longest_time() {
    for (policy, attempts, waiting) in [
        (policy!(max = 1), 1, 0),
        (policy!(jitter = none), 3, 200 + 400),
        (policy!(jitter = spread), 3, 300 + 600),
        (policy!(jitter = full), 3, 200 + 400),
        (policy!(jitter = decorrelated), 3, 600 + 1800),
        (policy!(max_delay_ms = 350), 3, 300 + 350),
        (policy!(budget_ms = 4000), 3, 300 + 600),
        (policy!(max = 9, budget_ms = 800, jitter = none), 2, 200),
        (policy!(max = 9, budget_ms = 801, jitter = none), 3, 200 + 400),
        // The longest second wait is refused, but a shorter one starts an attempt as the budget ends.
        (policy!(max = 9, budget_ms = 800), 3, 600),
        (policy!(base_ms = 10, budget_ms = 50), 1, 0),
    ] {
        let worst = build_model(100).worst(&policy).unwrap();
        let expected = (attempts, ms(waiting), ms(waiting + 100 * attempts));
        assert_eq!((worst.attempts, worst.waiting, worst.total), expected, "{policy:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn no_real_call_exceeds_the_worst_case_and_one_without_jitter_meets_it() {
    let mut rng = SmallRng::seed_from_u64(1);
    for (seed, jitter) in (0..800).zip(JITTERS.into_iter().cycle()) {
        let mut policy = Policy::builder()
            .max(rng.random_range(1..12))
            .base_ms(rng.random_range(0..300))
            .factor(rng.random_range(1.0..3.0))
            .max_delay_ms(rng.random_range(300..3000))
            .jitter(jitter);
        if rng.random() {
            policy = policy.budget_ms(rng.random_range(300..5000));
        }
        let (policy, model) = (policy.build().unwrap(), build_model(rng.random_range(0..400)));
        let worst = model.worst(&policy).unwrap();
        let (attempts, total) = run_real_call(policy, model.attempt, seed).await;
        assert!(attempts <= worst.attempts && total <= worst.total, "{policy:?} {model:?}");
        if jitter == Jitter::None {
            assert_eq!((attempts, total), (worst.attempts, worst.total), "{policy:?} {model:?}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn thousands_of_growing_waits_are_estimated_a_little_high() {
    let growing = policy!(base_ms = 10, factor = 1.001, jitter = none).to_builder();
    for policy in [growing.max(5000), growing.forever().budget_ms(1_000_000)] {
        let policy = policy.build().unwrap();
        let worst = build_model(1).worst(&policy).unwrap();
        let (attempts, total) = run_real_call(policy, ms(1), 0).await;
        assert!((attempts..attempts * 101 / 100).contains(&worst.attempts), "{worst:?}");
        assert!((total..total * 101 / 100).contains(&worst.total), "{worst:?}");
    }
}

#[test]
fn forever_has_a_worst_case_only_with_a_budget() {
    assert_eq!(build_model(1).worst(&policy!(forever)), None);
    let policy =
        policy!(forever, base_ms = 1, factor = 1, jitter = none, budget_ms = 1_000_000_000_000);
    let worst = build_model(1).worst(&policy).unwrap();
    assert_eq!((worst.attempts, worst.total), (500_000_000_000, ms(999_999_999_999)));
}

#[test]
fn a_huge_max_is_answered_exactly() {
    let worst =
        build_model(5).worst(&policy!(max = u32::MAX, base_ms = 7, factor = 1, jitter = none));
    let (worst, attempts) = (worst.unwrap(), u64::from(u32::MAX));
    assert_eq!((worst.attempts, worst.waiting), (attempts, ms(7 * (attempts - 1))));
}

#[test]
fn extreme_values_saturate() {
    let huge = Policy::builder().max(u32::MAX).max_delay_ms(u64::MAX);
    let longest = huge.forever().base_ms(1).budget_ms(u64::MAX - 1);
    let builders =
        [huge, huge.base_ms(0), huge.base_ms(u64::MAX), huge.factor(1.000_000_01), longest];
    for builder in builders.into_iter().chain([longest.factor(1.0)]) {
        for jitter in JITTERS {
            let policy = builder.jitter(jitter).build().unwrap();
            for attempt in [Duration::ZERO, Duration::MAX] {
                let model = Model { attempt, memory_mb: u32::MAX, ..build_model(0) };
                let worst = model.worst(&policy).unwrap();
                assert!(worst.total >= model.best().total && worst.cost.is_finite(), "{policy:?}");
                assert!(
                    policy.max().is_none_or(|max| worst.attempts == u64::from(max)),
                    "{policy:?}"
                );
            }
        }
    }
}

#[test]
fn the_largest_budget_is_the_timeout_less_work_margin_and_one_attempt() {
    let budget = |timeout| build_model(500).largest_budget(ms(timeout), ms(2000), ms(1000));
    assert_eq!(budget(10_000), Some(ms(6500)));
    assert_eq!(budget(3501), Some(ms(1)));
    assert_eq!([budget(3500), budget(10)], [None, None]);
    let worst = build_model(500).worst(&policy!(forever, budget_ms = 6500)).unwrap();
    assert_eq!(worst.total, ms(10_000 - 2000 - 1000));
}

#[test]
fn a_spending_limit_buys_a_budget_that_just_keeps_to_it() {
    let model = Model { memory_mb: 2048, ..build_model(500) };
    assert_eq!(model.budget_for(0.0001), Some(ms(2493)));
    assert!(model.worst(&policy!(forever, budget_ms = 2493)).unwrap().cost <= 0.0001);
    assert!(model.worst(&policy!(forever, budget_ms = 2494)).unwrap().cost > 0.0001);
    for too_little in [model.best().cost, 0.0, -1.0, f64::NAN] {
        assert_eq!(model.budget_for(too_little), None, "{too_little}");
    }
    let free = Model { prices: Prices::new(0.0, 0.0).unwrap(), ..model };
    assert_eq!(free.budget_for(0.0), Some(ms(u64::MAX - 500)));
}

#[test]
fn a_request_price_limits_the_budget_of_an_unlimited_policy_when_time_is_free() {
    let prices = Prices::new(0.0, 0.0).unwrap().with_request_price(1.0).unwrap();
    let model = Model { prices, ..build_model(0) };
    let builder = Policy::builder().forever().factor(1.0).jitter(Jitter::None);
    for (base, limit, budget) in
        [(Duration::from_micros(500), 10.0, ms(5)), (ms(1), f64::INFINITY, ms(u64::MAX))]
    {
        let policy = builder.base(base).build().unwrap();
        assert_eq!(model.budget_for_policy(&policy, limit), Some(budget), "{policy:?}");
    }
}
