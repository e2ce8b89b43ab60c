//! When the throttle engages and releases.

use retry_core::Class;

use crate::support::{Script, Subject, sleep_ms};

#[test]
fn twenty_futile_calls_engage_it() {
    for (futile_count, is_engaged) in [(19, false), (20, true)] {
        Subject::test_each(async |subject| {
            subject.call_concurrently(futile_count, Script::FUTILE).await;
            assert_eq!(subject.is_engaged().await, is_engaged);
        });
    }
}

#[test]
fn two_first_attempt_successes_or_six_recoveries_offset_a_futile_call() {
    let recovery = Script::from_failure_count(1);
    for (script, count, is_engaged) in [
        (Script::SUCCESS, 2, true),
        (Script::SUCCESS, 3, false),
        (recovery, 6, true),
        (recovery, 7, false),
    ] {
        Subject::test_each(async |subject| {
            subject.call_concurrently(19, Script::FUTILE).await;
            subject.call_concurrently(count, script).await;
            subject.call_concurrently(2, Script::FUTILE).await;
            assert_eq!(subject.is_engaged().await, is_engaged, "{count} of {script:?}");
        });
    }
}

#[test]
fn twenty_successes_release_it_however_long_the_outage() {
    for (success_count, is_engaged) in [(19, true), (20, false)] {
        for call_count in [100, 5000] {
            Subject::test_each(async |subject| {
                subject.call_periodically(call_count, 10, Script::FUTILE).await;
                subject.call_concurrently(success_count, Script::SUCCESS).await;
                assert_eq!(subject.is_engaged().await, is_engaged, "after {call_count} calls");
            });
        }
    }
}

#[test]
fn permanent_errors_release_it() {
    Subject::test_each(async |subject| {
        subject.call_concurrently(20, Script::FUTILE).await;
        subject
            .call_concurrently(20, Script { first_class: Class::Permanent, ..Script::FUTILE })
            .await;
        assert!(!subject.is_engaged().await);
    });
}

#[test]
fn thirty_seconds_without_a_failure_reset_it() {
    for (idle_ms, is_engaged) in [(29_990, true), (30_010, false)] {
        Subject::test_each(async |subject| {
            subject.call_concurrently(20, Script::FUTILE).await;
            sleep_ms(idle_ms).await;
            assert_eq!(subject.is_engaged().await, is_engaged);
        });
    }
}

#[test]
fn one_token_accrues_each_second_up_to_twenty() {
    // The 20 futile calls took every token 300 ms before they ended.
    for (idle_ms, token_count) in [(800, 1), (4800, 5), (29_000, 20)] {
        Subject::test_each(async |subject| {
            subject.call_concurrently(20, Script::FUTILE).await;
            sleep_ms(idle_ms).await;
            let attempt_counts = subject.call_concurrently(token_count + 3, Script::FUTILE).await;
            assert_eq!(attempt_counts, [vec![3; token_count], vec![1; 3]].concat());
        });
    }
}

#[test]
fn calls_in_flight_without_a_token_lose_their_remaining_attempts() {
    Subject::test_each(async |subject| {
        let (fast_counts, slow_counts) = tokio::join!(
            subject.call_concurrently(20, Script::FUTILE),
            subject.call_concurrently(5, Script { latency_ms: 150, ..Script::FUTILE }),
        );
        // The last one is the only call still retrying.
        assert_eq!((fast_counts, slow_counts), (vec![3; 20], vec![2, 2, 2, 2, 3]));
    });
}

/// Engages the throttle while other calls succeed.
async fn simulate_overload(subject: &Subject) {
    subject.call_concurrently(15, Script::FUTILE).await;
    subject.call(Script::SUCCESS).await;
    subject.call_concurrently(6, Script::FUTILE).await;
}

/// A failure, and enough successes to release the throttle unless it is cooling down.
async fn simulate_recovery(subject: &Subject, success_count: usize) {
    subject.call(Script::from_failure_count(1)).await;
    subject.call_concurrently(success_count, Script::SUCCESS).await;
}

#[test]
fn after_an_overload_it_stays_engaged_for_a_cooldown_that_grows() {
    for (overload_count, cooldown_ms) in [(1, 2000), (2, 8000), (3, 30_000), (4, 30_000)] {
        for (idle_ms, is_engaged) in [(cooldown_ms - 300, true), (cooldown_ms + 10, false)] {
            Subject::test_each(async |subject| {
                for _ in 1..overload_count {
                    simulate_overload(subject).await;
                    simulate_recovery(subject, 100).await;
                }
                simulate_overload(subject).await;
                for _ in 0..2 {
                    sleep_ms(idle_ms / 2).await;
                    simulate_recovery(subject, 30).await;
                }
                assert_eq!(subject.is_engaged().await, is_engaged, "idle_ms = {idle_ms}");
            });
        }
    }
}

#[test]
fn sixty_four_consecutive_successes_end_the_cooldown() {
    for (success_count, is_engaged) in [(63, true), (64, false)] {
        Subject::test_each(async |subject| {
            simulate_overload(subject).await;
            subject.call_concurrently(success_count, Script::SUCCESS).await;
            assert_eq!(subject.is_engaged().await, is_engaged);
        });
    }
}

#[test]
fn rate_limited_calls_engage_it_sooner_while_others_succeed() {
    for (class, is_engaged) in [(Class::Transient, false), (Class::RateLimited, true)] {
        Subject::test_each(async |subject| {
            tokio::join!(
                subject.call_concurrently(4, Script { class, ..Script::FUTILE }),
                subject.call(Script { latency_ms: 50, ..Script::SUCCESS }),
            );
            assert_eq!(subject.is_engaged().await, is_engaged);
        });
    }
}

#[test]
fn an_overload_lengthens_the_next_cooldown_for_sixty_seconds() {
    for (recovery_count, is_engaged) in [(5, true), (7, false)] {
        Subject::test_each(async |subject| {
            simulate_overload(subject).await;
            for _ in 0..recovery_count {
                sleep_ms(10_000).await;
                simulate_recovery(subject, 100).await;
            }
            simulate_overload(subject).await;
            sleep_ms(3000).await;
            simulate_recovery(subject, 30).await;
            assert_eq!(subject.is_engaged().await, is_engaged, "{recovery_count} recoveries");
        });
    }
}
