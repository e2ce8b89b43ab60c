//! Time options as a `Duration`.

use std::time::Duration;

use retry_core::cost::{Model, Prices};
use retry_core::testing::Harness;
use retry_core::{
    Aborted, Breaker, BreakerState, Jitter, Policy, Step, Stepper, StopReason, Transient, breaker,
    policy, retry, retry_block,
};

use crate::support::*;

const fn micros(count: u64) -> Duration {
    Duration::from_micros(count)
}

fn get_first_wait(policy: Policy, error: &impl Transient) -> Step {
    Stepper::new(policy).next(error)
}

#[test]
fn a_base_is_exact_below_a_millisecond() {
    #[retry(base = Duration::from_micros(500), jitter = none)]
    fn call_with_literal(service: &Service) -> Reply {
        service.send_request_blocking()
    }

    #[retry(max = 4, base = base, factor = 3, max_delay = *base * 5, jitter = none)]
    fn call_with_argument(service: &Service, base: &Duration) -> Reply {
        service.send_request_blocking()
    }

    let (harness, service) = (Harness::new(), Service::failing_with(Busy));
    harness.run_blocking(|| call_with_literal(&service)).unwrap_err();
    assert_eq!(harness.waits(), [micros(500), micros(1000)]);
    for base in [1, 999, 1_000_000, 1_000_001, 86_400_000_000_001].map(Duration::from_nanos) {
        let harness = Harness::new();
        harness.run_blocking(|| call_with_argument(&service, &base)).unwrap_err();
        assert_eq!(harness.waits(), [base, base * 3, base * 5]);
    }
}

#[test]
fn both_forms_give_the_same_policy() {
    const EXPECTED: Policy = policy!(base_ms = 10, max_delay_ms = 90, budget_ms = 700);
    assert_eq!(policy!(base = ms(10), max_delay = ms(90), budget = ms(700)), EXPECTED);
    let builder = Policy::builder().base(ms(10)).max_delay(ms(90)).budget(ms(700));
    assert_eq!(builder.build(), Ok(EXPECTED));

    let fractional = EXPECTED.to_builder().base(micros(1500)).build().unwrap();
    assert_eq!((fractional.get_base(), fractional.base_ms()), (micros(1500), 2));
    assert_eq!((fractional.get_max_delay(), fractional.get_budget()), (ms(90), Some(ms(700))));
    assert!(format!("{fractional:?}").contains("base: 1.5ms"));
    assert_eq!(fractional.to_builder().base_ms(10).build(), Ok(EXPECTED));
}

#[test]
fn the_largest_duration_means_no_limit() {
    for base in [ms(1), micros(1)] {
        let builder = Policy::builder().base(base).max_delay(Duration::MAX).budget(Duration::MAX);
        let policy = builder.build().unwrap();
        assert_eq!((policy.get_base(), policy.get_budget()), (base, None));
        assert_eq!(policy.max_delay_ms(), u64::MAX);
    }
}

#[test]
fn jitter_has_sub_millisecond_resolution() {
    let ranges =
        [(Jitter::Spread, 200, 600), (Jitter::Full, 0, 400), (Jitter::Decorrelated, 400, 1200)];
    for (jitter, low, high) in ranges {
        let policy = Policy::builder().base(micros(400)).jitter(jitter).build().unwrap();
        let draw_wait = |_| match get_first_wait(policy, &Busy) {
            Step::Wait(wait) => wait,
            Step::Stop(reason) => panic!("stopped: {reason}"),
        };
        let mut waits: Vec<_> = Harness::new().run_blocking(|| (0..1000).map(draw_wait).collect());
        waits.sort();
        assert!((micros(low)..micros(low + 10)).contains(&waits[0]), "{jitter}");
        assert!((micros(high - 10)..=micros(high)).contains(&waits[999]), "{jitter}");
    }
}

#[tokio::test(start_paused = true)]
async fn the_cap_and_the_budget_are_exact() {
    let capped = policy!(base = micros(100), max_delay = micros(750), jitter = none);
    assert_eq!(get_first_wait(capped, &SlowDown(micros(750))), Step::Wait(micros(750)));
    assert_eq!(get_first_wait(capped, &SlowDown(micros(751))), Step::Stop(StopReason::HintTooLong));

    let budgeted = policy!(base = micros(100), budget = micros(750), jitter = none);
    assert_eq!(get_first_wait(budgeted, &SlowDown(micros(749))), Step::Wait(micros(749)));
    assert_eq!(get_first_wait(budgeted, &SlowDown(micros(750))), Step::Stop(StopReason::Budget));
}

#[tokio::test(start_paused = true)]
async fn a_budget_counts_the_first_attempt() {
    let service = Service::failing_with(Busy).with_latency_ms(900);
    let call =
        retry_block!(budget = ms(1000), jitter = none, async { service.send_request().await });
    assert_eq!(collect_stop_reasons(call).await, (Err(Busy), vec![StopReason::Budget]));
    assert_eq!(service.get_request_count(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_timeout_reaches_the_timer_unrounded() {
    let timeouts = std::cell::RefCell::new(Vec::new());
    let sleep = |timeout| {
        timeouts.borrow_mut().push(timeout);
        tokio::time::sleep(timeout)
    };
    let (service, timeout) = (Service::healthy().with_latency_ms(5000), micros(250));
    let replies = [
        retry_block!(timeout = timeout, idempotent = false, sleep = sleep, async {
            service.send_request().await
        })
        .await,
        retry_block!(timeout = Duration::from_secs(2), idempotent = false, sleep = sleep, async {
            service.send_request().await
        })
        .await,
    ];
    assert_eq!(replies, [Err(Aborted::TimedOut.into()); 2]);
    assert_eq!(timeouts.into_inner(), [timeout, ms(2000)]);
}

#[test]
fn a_builder_error_names_the_duration_setting() {
    let (policy, breaker) = (Policy::builder(), Breaker::builder());
    let cases = [
        (policy.budget(Duration::ZERO).build().err(), "budget", "must not be zero"),
        (policy.forever().base(Duration::ZERO).build().err(), "base", "must not be zero"),
        (policy.max_delay(micros(199_999)).build().err(), "max_delay", "must be at least `base`"),
        (policy.budget(ms(200)).build().err(), "base", "must be less than `budget`"),
        (policy.base(ms(1)).base_ms(1).build().err(), "base", "and `base_ms` are the same"),
        (
            policy.max_delay_ms(500).max_delay(ms(500)).build().err(),
            "max_delay",
            "and `max_delay_ms`",
        ),
        (policy.budget(ms(500)).budget_ms(500).build().err(), "budget", "and `budget_ms`"),
        (breaker.window(Duration::ZERO).build().err(), "window", "must not be zero"),
        (breaker.open(Duration::ZERO).build().err(), "open", "must not be zero"),
        (breaker.window(ms(1)).window_ms(1).build().err(), "window", "and `window_ms`"),
        (breaker.open_ms(1).open(ms(1)).build().err(), "open", "and `open_ms`"),
    ];
    for (error, field, rule) in cases {
        let error = error.unwrap();
        assert_eq!(error.field(), field);
        assert!(error.to_string().starts_with(&format!("`{field}` {rule}")), "{error}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_breaker_takes_durations() {
    static BREAKER: Breaker = breaker!(min_calls = 2, window = micros(800), open = micros(1500));
    let record_failure = || BREAKER.admit().unwrap().record(&Reply::Err(Busy));
    for (interval, expected) in [(800, BreakerState::Closed), (700, BreakerState::Open)] {
        tokio::time::advance(ms(8)).await;
        record_failure();
        tokio::time::advance(micros(interval)).await;
        record_failure();
        assert_eq!(BREAKER.state(), expected);
    }
    assert_eq!(BREAKER.open_left(), Some(micros(1500)));
}

#[test]
fn the_cost_model_rounds_only_the_total() {
    let model = Model { attempt: ms(1), memory_mb: 128, prices: Prices::LAMBDA_X86 };
    let cases = [
        (policy!(max = 12, base = micros(100), factor = 1, jitter = none), 12, ms(14)),
        (
            policy!(forever, base = micros(250), factor = 1, jitter = none, budget_ms = 10),
            8,
            ms(10),
        ),
    ];
    for (policy, attempt_count, total) in cases {
        let worst = model.worst(&policy).unwrap();
        assert_eq!((worst.attempts, worst.total), (attempt_count, total));
    }
}
