//! The engine, driven by hand.

use retry_core::{Policy, Step, Stepper, StopReason, policy, with_deadline_blocking};

use crate::support::*;

const POLICY: Policy = policy!(max = 4, base_ms = 50, jitter = none, budget_ms = 1000);

#[tokio::test(start_paused = true)]
async fn it_follows_the_class_and_the_hint() {
    let new = || Stepper::new(POLICY);
    let all = (vec![50, 100, 200], StopReason::Attempts);
    assert_eq!(collect_waits(new(), &Busy), all);
    assert_eq!(collect_waits(new(), &Invalid), (vec![], StopReason::Permanent));
    assert_eq!(collect_waits(new(), &Lost), (vec![], StopReason::Uncertain));
    assert_eq!(collect_waits(new().idempotent(true), &Lost), all);
    assert_eq!(collect_waits(new(), &SlowDown(ms(120))).0, [120, 120, 200]);
}

#[tokio::test(start_paused = true)]
async fn it_follows_the_budget_and_the_deadline() {
    let stepper = Stepper::new(POLICY);
    let limited = with_deadline_blocking(ms(100), || collect_waits(stepper.clone(), &Busy));
    assert_eq!(limited, (vec![50], StopReason::Deadline));
    let free =
        with_deadline_blocking(ms(100), || collect_waits(stepper.clone().ignore_deadline(), &Busy));
    assert_eq!(free, (vec![50, 100, 200], StopReason::Attempts));
    sleep_ms(900).await;
    assert_eq!(collect_waits(stepper, &Busy), (vec![50], StopReason::Budget));
}

#[tokio::test(start_paused = true)]
async fn after_a_healthy_hour_it_starts_again_from_the_base() {
    let mut stepper = Stepper::new(POLICY);
    let _ = (stepper.next(&Busy), stepper.next(&Busy));
    assert_eq!(stepper.attempt(), 3);
    stepper.reset();
    assert_eq!(stepper.attempt(), 1);
    sleep_ms(3_600_000).await;
    assert_eq!(stepper.next(&Busy), Step::Wait(ms(50)));
    sleep_ms(900).await;
    assert_eq!(stepper.next(&Busy), Step::Stop(StopReason::Budget));
}

#[tokio::test(start_paused = true)]
async fn it_resumes_at_an_attempt_that_was_counted_elsewhere() {
    let cases: [(_, _, &[u128]); 5] = [
        (0, 1, &[50, 100, 200]),
        (1, 1, &[50, 100, 200]),
        (3, 3, &[200]),
        (4, 4, &[]),
        (u32::MAX, u32::MAX, &[]),
    ];
    for (given, attempt, waits) in cases {
        let stepper = Stepper::new(POLICY).resume_at(given);
        assert_eq!(stepper.attempt(), attempt);
        assert_eq!(collect_waits(stepper, &Busy), (waits.into(), StopReason::Attempts));
    }
}

#[test]
fn forever_outlasts_the_attempt_counter() {
    let mut stepper = Stepper::new(policy!(forever, jitter = none)).resume_at(u32::MAX);
    for _ in 0..3 {
        assert_eq!(stepper.next(&Busy), Step::Wait(ms(60_000)));
    }
}

#[test]
fn a_stop_is_final_until_a_reset() {
    let mut stepper = Stepper::new(policy!(max = 9));
    assert_eq!(stepper.next(&Invalid), Step::Stop(StopReason::Permanent));
    assert_eq!(stepper.next(&Busy), Step::Stop(StopReason::Permanent));
    stepper.reset();
    assert!(matches!(stepper.next(&Busy), Step::Wait(_)));
}
