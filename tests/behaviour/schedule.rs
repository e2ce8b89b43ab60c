//! The length of each wait: backoff, cap, jitter, hints and budget.

use std::time::Duration;

use retry_core::testing::Harness;
use retry_core::{Class, Jitter, Policy, Step, Stepper, StopReason, Transient, policy, retry};

use crate::support::*;

const JITTERS: [Jitter; 4] = [Jitter::Spread, Jitter::Full, Jitter::Decorrelated, Jitter::None];

/// The shortest and longest of many waits after `attempt`.
fn sample_wait_range(policy: Policy, attempt: u32, error: &impl Transient) -> (u128, u128) {
    let draw = |_| match Stepper::new(policy).resume_at(attempt).next(error) {
        Step::Wait(wait) => wait.as_millis(),
        Step::Stop(reason) => panic!("{policy:?} stopped: {reason}"),
    };
    let waits: Vec<_> = Harness::new().run_blocking(|| (0..5000).map(draw).collect());
    (*waits.iter().min().unwrap(), *waits.iter().max().unwrap())
}

fn make_jittered_policy(jitter: Jitter, base_ms: u64, cap_ms: u64) -> Policy {
    let policy = Policy::builder().max(u32::MAX).base_ms(base_ms).max_delay_ms(cap_ms);
    policy.jitter(jitter).build().unwrap()
}

#[tokio::test(start_paused = true)]
async fn attempts_come_when_the_formula_says() {
    let cases: [(Policy, &[u128]); 6] = [
        (policy!(max = 1), &[0]),
        (policy!(jitter = none), &[0, 200, 600]),
        (policy!(max = 4, base_ms = 50, jitter = none), &[0, 50, 150, 350]),
        (policy!(max = 4, base_ms = 50, factor = 1, jitter = none), &[0, 50, 100, 150]),
        (policy!(max = 4, base_ms = 10, factor = 1.5, jitter = none), &[0, 10, 25, 48]),
        (policy!(max = 4, base_ms = 50, max_delay_ms = 120, jitter = none), &[0, 50, 150, 270]),
    ];
    for (policy, arrivals) in cases {
        let service = Service::failing_with(Busy);
        assert_eq!(
            collect_stop_reasons(call_with_policy(policy, &service)).await,
            (Err(Busy), vec![StopReason::Attempts])
        );
        assert_eq!(service.get_arrival_times_ms(), arrivals, "{policy:?}");
        assert_eq!(
            Some(&service.get_elapsed_ms()),
            arrivals.last(),
            "a wait followed the last attempt"
        );
    }
}

#[test]
fn each_jitter_covers_exactly_its_range() {
    use Jitter::{Decorrelated, Full, None, Spread};
    // (jitter, base, cap, attempt, range)
    let cases = [
        (None, 20, 1000, 3, (80, 80)),
        (Spread, 20, 1000, 1, (10, 30)),
        (Spread, 20, 1000, 3, (40, 120)),
        (Spread, 5, 1000, 1, (3, 7)),
        (Spread, 1, 1000, 1, (1, 1)),
        (Spread, 20, 100, 3, (40, 100)),
        (Spread, 20, 100, 9, (50, 100)),
        (Spread, 1000, 1000, 1, (500, 1000)),
        (Full, 20, 1000, 3, (1, 80)),
        (Full, 20, 100, 9, (1, 100)),
        (Decorrelated, 20, 1000, 1, (20, 60)),
        (Decorrelated, 20, 1000, 3, (20, 120)),
        (Decorrelated, 20, 100, 9, (20, 100)),
        (Decorrelated, 101, 101, 1, (51, 101)),
    ];
    for (jitter, base, cap, attempt, expected) in cases {
        let policy = make_jittered_policy(jitter, base, cap);
        assert_eq!(
            sample_wait_range(policy, attempt, &Busy),
            expected,
            "{policy:?} after {attempt}"
        );
    }
}

#[test]
fn decorrelated_jitter_grows_from_the_last_wait() {
    let stepper = Stepper::new(policy!(max = 500, base_ms = 10, factor = 1, jitter = decorrelated));
    let (waits, _) = Harness::new().run_blocking(|| collect_waits(stepper, &Busy));
    assert!(waits.windows(2).all(|pair| (10..=pair[0] * 3).contains(&pair[1])));
    assert!(waits.iter().any(|&wait| wait > 1000));
}

#[test]
fn jitter_only_lengthens_a_hinted_wait() {
    // (base, cap, hint, range with jitter, wait without)
    let cases = [
        (10, 1000, 100, (100, 125), 100),
        (100, 1000, 10, (100, 125), 100),
        (100, 1000, 0, (100, 125), 100),
        (10, 110, 100, (100, 110), 100),
        (10, 100, 100, (100, 100), 100),
        (100, 100, 10, (50, 100), 100),
        (100, 100, 70, (70, 100), 100),
    ];
    for (base, cap, hint, spread, exact) in cases {
        for jitter in JITTERS {
            let policy = make_jittered_policy(jitter, base, cap);
            let expected = if jitter == Jitter::None { (exact, exact) } else { spread };
            assert_eq!(
                sample_wait_range(policy, 1, &SlowDown(ms(hint))),
                expected,
                "{policy:?}, hint {hint}"
            );
        }
    }
}

#[test]
fn a_hint_is_rounded_up() {
    for (nanos, wait) in [(1_500_000_000, 1500), (1_500_000_001, 1501), (1_999_999_999, 2000)] {
        let hint = SlowDown(Duration::from_nanos(nanos));
        assert_eq!(sample_wait_range(policy!(jitter = none), 1, &hint), (wait, wait));
    }
}

#[tokio::test(start_paused = true)]
async fn a_hint_that_fits_the_budget_is_always_used() {
    let policy = policy!(base_ms = 10, budget_ms = 1000);
    assert_eq!(sample_wait_range(policy, 1, &SlowDown(ms(990))), (990, 999));
    assert_eq!(sample_wait_range(policy, 1, &SlowDown(ms(999))), (999, 999));
}

#[tokio::test(start_paused = true)]
async fn a_hint_that_does_not_fit_ends_the_call_at_once() {
    let cases = [
        (policy!(max_delay_ms = 1000), ms(1000) + Duration::from_nanos(1), StopReason::HintTooLong),
        (Policy::DEFAULT, Duration::MAX, StopReason::HintTooLong),
        (policy!(budget_ms = 1000), ms(1000), StopReason::Budget),
        (policy!(forever, budget_ms = 1000), Duration::MAX, StopReason::Budget),
    ];
    for (policy, hint, reason) in cases {
        let service = Service::recovering_after([SlowDown(hint)]);
        assert_eq!(
            collect_stop_reasons(call_with_policy(policy, &service)).await,
            (Err(SlowDown(hint)), vec![reason])
        );
        assert_eq!(service.get_elapsed_ms(), 0);
    }
}

#[tokio::test(start_paused = true)]
async fn the_clock_and_the_event_show_the_same_hinted_wait() {
    let (harness, service) =
        (Harness::new().keep_waits(), Service::failing_with(SlowDown(ms(500))));
    harness
        .run(call_with_policy(policy!(base_ms = 10, jitter = none), &service))
        .await
        .unwrap_err();
    assert_eq!(service.get_arrival_times_ms(), [0, 500, 1000]);
    assert_eq!(harness.waits(), [ms(500); 2]);
}

#[tokio::test(start_paused = true)]
async fn forever_has_no_limit_and_cuts_a_long_hint_to_the_cap() {
    #[retry(forever, base_ms = 1, max_delay_ms = 10)]
    async fn persist(service: &Service) -> Reply {
        service.send_request().await
    }

    assert_eq!(persist(&Service::recovering_after(vec![Busy; 2000])).await, Ok(2001));
    assert_eq!(persist(&Service::recovering_after([Busy, Invalid])).await, Err(Invalid));
    let service = Service::recovering_after([SlowDown(Duration::MAX)]);
    assert_eq!(persist(&service).await, Ok(2));
    assert_eq!(service.get_elapsed_ms(), 10);
}

#[test]
fn late_attempts_and_huge_bases_saturate() {
    for jitter in JITTERS {
        for attempt in [33, 65, 1025, u32::MAX - 1] {
            for (base, cap) in [(200, 60_000), (u64::MAX, u64::MAX)] {
                let (low, high) = sample_wait_range(
                    make_jittered_policy(jitter, base, cap),
                    attempt,
                    &Class::Transient,
                );
                assert!(low > 0 && high <= cap.into() && high > (cap / 2).into(), "{jitter:?}");
            }
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_zero_base_still_lets_other_tasks_run() {
    for jitter in JITTERS {
        let policy = Policy::builder().base_ms(0).jitter(jitter).build().unwrap();
        let service = Service::failing_with(Busy);
        let (_, seen) = tokio::join!(biased; call_with_policy(policy, &service), async { service.get_request_count() });
        assert_eq!(seen, 1);
        assert_eq!(service.get_arrival_times_ms(), [0, 0, 0]);
    }
}

#[test]
fn calls_and_threads_draw_different_jitter() {
    let draw = || collect_waits(Stepper::new(policy!(max = 20)), &Busy);
    let on_new_thread = || std::thread::spawn(draw).join().unwrap();
    assert_ne!(draw(), draw());
    assert_ne!(on_new_thread(), on_new_thread());
}

#[tokio::test(start_paused = true)]
async fn without_a_budget_there_is_no_hidden_limit() {
    assert_eq!(
        call_with_three_attempts(&Service::recovering_after([Busy]).with_latency_ms(2 * 3_600_000))
            .await,
        Ok(2)
    );
}

#[tokio::test(start_paused = true)]
async fn no_wait_starts_that_would_reach_the_end_of_the_budget() {
    let policy = policy!(max = 2, base_ms = 100, jitter = none, budget_ms = 1000);
    for (latency, expected) in [(899, Ok(2)), (900, Err(Busy)), (5000, Err(Busy))] {
        let service = Service::recovering_after([Busy]).with_latency_ms(latency);
        assert_eq!(call_with_policy(policy, &service).await, expected);
        // Neither cancelled by the budget, nor followed by a wait in vain.
        assert_eq!(service.get_elapsed_ms(), if expected.is_ok() { 1898 } else { latency.into() });
    }
}

#[tokio::test(start_paused = true)]
async fn the_budget_counts_from_the_first_poll() {
    let service = Service::recovering_after([Busy]);
    let call = call_with_policy(policy!(budget_ms = 1000), &service);
    sleep_ms(5000).await;
    assert_eq!(call.await, Ok(2));
}
