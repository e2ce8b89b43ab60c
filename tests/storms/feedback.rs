//! The engaged throttle: its score, and its limit on concurrent retries.

use retry_core::testing::Harness;
use retry_core::{Class, Throttle, retry_block};

use crate::support::{Script, Subject, sleep_ms};

/// Takes every token, and engages the throttle 500 ms after its first failure.
async fn engage_throttle(subject: &Subject) {
    subject.call_concurrently(20, Script { latency_ms: 100, ..Script::FUTILE }).await;
}

/// Starts `call_count` simultaneous futile calls, and returns the indices of those that retried.
async fn list_admitted_indices(subject: &Subject, call_count: usize) -> Vec<usize> {
    let attempt_counts = subject.call_concurrently(call_count, Script::FUTILE).await;
    (0..call_count).filter(|&index| attempt_counts[index] > 1).collect()
}

#[test]
fn the_limit_doubles_after_each_burst_above_the_baseline() {
    // The tolerated burst is 10 calls plus 500 ms of the baseline, which is 0 or 4 calls a second.
    for (idle_ms, expected) in [(0, [0, 11, 22, 23]), (250, [0, 13, 26, 27])] {
        Subject::test_each(async |subject| {
            engage_throttle(subject).await;
            sleep_ms(idle_ms).await;
            assert_eq!(list_admitted_indices(subject, 30).await, expected);
        });
    }
}

#[test]
fn twice_the_baseline_rate_is_tolerated() {
    Subject::test_each(async |subject| {
        engage_throttle(subject).await;
        sleep_ms(250).await;
        // The first burst is at the threshold, and 150 ms at 8 calls a second drain 1.2 calls.
        let admitted_indices = tokio::join!(list_admitted_indices(subject, 13), async {
            sleep_ms(150).await;
            list_admitted_indices(subject, 5).await
        });
        assert_eq!(admitted_indices, (vec![0], vec![1]));
    });
}

#[test]
fn a_raised_limit_expires_after_sixty_seconds() {
    for (age_ms, is_expired) in [(59_500, false), (60_100, true)] {
        Subject::test_each(async |subject| {
            engage_throttle(subject).await;
            sleep_ms(250).await;
            let raise_limit_and_continue_outage = async {
                subject.call_concurrently(300, Script::FUTILE).await;
                subject.call_periodically(3, 20_000, Script::FUTILE).await;
            };
            tokio::join!(raise_limit_and_continue_outage, sleep_ms(age_ms));
            assert_eq!(list_admitted_indices(subject, 25).await.len() < 25, is_expired);
        });
    }
}

#[test]
fn three_failed_attempts_while_engaged_offset_two_successes() {
    for (success_count, is_engaged) in [(6, true), (7, false)] {
        Subject::test_each(async |subject| {
            subject.call_concurrently(20, Script::FUTILE).await;
            subject.call_concurrently(15, Script::SUCCESS).await;
            assert_eq!(subject.call(Script::FUTILE).await, 3);
            subject.call_concurrently(success_count, Script::SUCCESS).await;
            assert_eq!(subject.is_engaged().await, is_engaged);
        });
    }
}

#[test]
fn calls_in_flight_remain_registered_across_a_reset() {
    let slow = Script { latency_ms: 31_000, budget_ms: 200_000, ..Script::from_failure_count(2) };
    Subject::test_each(async |subject| {
        // The success precedes their first failure, so their second one, at 62.1 s, is futile.
        let (attempt_counts, is_engaged) =
            tokio::join!(subject.call_concurrently(20, slow), async {
                sleep_ms(30_000).await;
                subject.call(Script::FUTILE).await;
                subject.call(Script::SUCCESS).await;
                sleep_ms(32_500).await;
                subject.is_engaged().await
            });
        assert!(is_engaged);
        assert_eq!(attempt_counts[..19], [3; 19]);
    });
}

#[tokio::test(start_paused = true)]
async fn the_wait_of_a_blocking_call_is_not_a_slow_failure() {
    let throttle = Throttle::new();
    Harness::new().run_blocking(|| {
        for _ in 0..30 {
            let call = retry_block!(
                throttle = throttle,
                base_ms = 250,
                factor = 1,
                jitter = none,
                attempt = attempt,
                { if attempt.number() < 3 { Err(Class::Transient) } else { Ok(()) } }
            );
            assert_eq!(call, Ok(()));
        }
    });
    assert!(!Subject::Shared(throttle).is_engaged().await);
}
