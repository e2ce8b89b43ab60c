//! Which calls count as futile, which are never throttled, and what a throttled call returns.

use std::time::Duration;

use futures_util::future::join_all;
use retry_core::{Class, StopReason, Throttle, retry, with_deadline};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep_until, timeout};

use crate::support::{Script, Subject, sleep_ms};

#[test]
fn a_first_attempt_is_never_refused() {
    Subject::test_each(async |subject| {
        let attempt_counts = subject.call_periodically(1000, 5, Script::FUTILE).await;
        assert_eq!(attempt_counts[..20], [3; 20]);
        assert_eq!(attempt_counts.iter().min(), Some(&1));
        assert_eq!(subject.call(Script::SUCCESS).await, 1);
    });
}

#[test]
fn calls_that_a_retry_recovers_are_never_throttled() {
    Subject::test_each(async |subject| {
        let script = Script::from_failure_count(2);
        assert_eq!(subject.call_concurrently(1000, script).await, [3; 1000]);
        assert_eq!(subject.call_periodically(1000, 1, script).await, [3; 1000]);
    });
}

#[test]
fn a_sequential_caller_is_never_throttled() {
    Subject::test_each(async |subject| {
        for index in 0..500 {
            assert_eq!(subject.call(Script::FUTILE).await, 3, "call {index}");
        }
        assert!(subject.is_engaged().await);
    });
}

#[tokio::test(start_paused = true)]
async fn a_slow_caller_is_never_throttled_with_long_calls_in_flight() {
    #[retry(max = 8, base_ms = 2000)]
    async fn fail_at(failure_time: Instant, attempt_count: &mut u32) -> Result<(), Class> {
        sleep_until(failure_time).await;
        *attempt_count += 1;
        Err(Class::Transient)
    }

    // Each call lasts minutes, and the first attempts fail together, 20 at a time.
    let mut calls = JoinSet::new();
    for _ in 0..30 {
        let failure_time = Instant::now() + Duration::from_millis(20 * 1001);
        for _ in 0..20 {
            calls.spawn(async move {
                let mut attempt_count = 0;
                fail_at(failure_time, &mut attempt_count).await.unwrap_err();
                attempt_count
            });
            sleep_ms(1001).await;
        }
    }
    assert_eq!(calls.join_all().await, [8; 600]);
}

#[tokio::test(start_paused = true)]
async fn a_throttled_call_returns_its_error_immediately_with_the_reason() {
    #[retry(base_ms = 1, when = |_| true, on_give_up = |_, _, reason| *stop_reason = Some(reason))]
    async fn fail(stop_reason: &mut Option<StopReason>) -> Result<(), &'static str> {
        Err("down")
    }

    let measure_call = async |_| {
        let (start_time, mut stop_reason) = (Instant::now(), None);
        (fail(&mut stop_reason).await, stop_reason, start_time.elapsed())
    };
    let outcomes = join_all((0..20).map(measure_call)).await;
    assert!(outcomes.iter().all(|outcome| outcome.1 == Some(StopReason::Attempts)));
    let outcomes = join_all((0..2).map(measure_call)).await;
    assert_eq!(outcomes[1], (Err("down"), Some(StopReason::Throttled), Duration::ZERO));
}

#[test]
fn a_call_is_futile_if_its_retries_run_out_or_fail_three_times_or_fail_slowly() {
    let (futile, recovering) = (Script::FUTILE, Script::from_failure_count(2));
    for (script, is_futile) in [
        (Script { max_attempts: 1, ..futile }, false),
        (Script { max_attempts: 2, ..futile }, true),
        (Script { budget_ms: 50, ..futile }, false),
        (Script { budget_ms: 150, ..futile }, true),
        (Script { class: Class::Permanent, ..futile }, false),
        (Script { class: Class::Uncertain, ..futile }, false),
        (Script { class: Class::RateLimited, ..futile }, true),
        (Script { max_attempts: 100, ..recovering }, false),
        (Script { max_attempts: 100, failure_count: 3, ..futile }, true),
        (Script { latency_ms: 190, ..recovering }, false),
        (Script { latency_ms: 210, ..recovering }, true),
    ] {
        Subject::test_each(async |subject| {
            subject.call_concurrently(25, script).await;
            assert_eq!(subject.is_engaged().await, is_futile, "{script:?}");
        });
    }
}

#[test]
fn a_slow_failure_is_not_futile_while_other_calls_succeed() {
    Subject::test_each(async |subject| {
        let script = Script { latency_ms: 400, ..Script::from_failure_count(2) };
        let success = Script { latency_ms: 600, ..Script::SUCCESS };
        let (attempt_counts, _) =
            tokio::join!(subject.call_concurrently(100, script), subject.call(success));
        assert_eq!(attempt_counts, [3; 100]);
    });
}

#[test]
fn a_call_that_reaches_its_deadline_is_futile() {
    Subject::test_each(async |subject| {
        let calls = subject.call_concurrently(20, Script::FUTILE);
        assert_eq!(with_deadline(Duration::from_millis(150), calls).await, [2; 20]);
        assert!(subject.is_engaged().await);
    });
}

#[test]
fn a_call_that_is_dropped_after_a_failure_is_futile() {
    // During the first attempt, the first wait and the second attempt.
    for (timeout_ms, is_futile) in [(10, false), (100, true), (160, true)] {
        Subject::test_each(async |subject| {
            let calls = subject.call_concurrently(20, Script { latency_ms: 50, ..Script::FUTILE });
            timeout(Duration::from_millis(timeout_ms), calls).await.unwrap_err();
            assert_eq!(subject.is_engaged().await, is_futile, "timeout_ms = {timeout_ms}");
        });
    }
}

#[tokio::test(start_paused = true)]
async fn off_gives_every_call_every_attempt() {
    assert_eq!(Subject::Off.call_periodically(500, 5, Script::FUTILE).await, [3; 500]);
}

#[tokio::test(start_paused = true)]
async fn polling_and_forever_are_neither_futile_nor_throttled() {
    #[retry(base_ms = 1, when_ok = |_| true, throttle = throttle, attempt = attempt)]
    async fn poll(throttle: &Throttle) -> Result<u32, Class> {
        Ok(attempt.number())
    }

    #[retry(forever, base_ms = 1, throttle = throttle, attempt = attempt)]
    async fn fail_four_times(throttle: &Throttle) -> Result<(), Class> {
        if attempt.number() > 4 { Ok(()) } else { Err(Class::Transient) }
    }

    for is_engaged in [false, true] {
        let subject = Subject::Shared(Throttle::new());
        let Subject::Shared(throttle) = &subject else { unreachable!() };
        if is_engaged {
            subject.call_concurrently(20, Script::FUTILE).await;
        }
        assert_eq!(join_all((0..30).map(|_| fail_four_times(throttle))).await, [Ok(()); 30]);
        assert_eq!(join_all((0..30).map(|_| poll(throttle))).await, [Ok(3); 30]);
        // Each poll is an answer from the dependency.
        assert!(!subject.is_engaged().await);
    }
}
