//! The test harness.

use retry_core::testing::Harness;
use retry_core::{Outcome, Policy, StopReason, policy, retry_block, time_left, with_deadline};

use crate::support::*;

#[tokio::test(start_paused = true)]
async fn it_skips_waits_and_records_them() {
    let (harness, service) = (Harness::default(), Service::recovering_after([Busy; 4]));
    assert_eq!(harness.run(call_with_three_attempts(&service)).await, Err(Busy));
    assert_eq!(harness.run_blocking(|| call_blocking_with_three_attempts(&service)), Ok(5));
    assert_eq!(service.get_elapsed_ms(), 0);
    assert_eq!(harness.attempts(), 5);
    assert_eq!(harness.waits(), [100, 200, 100].map(ms));
    assert_eq!(harness.stops(), [StopReason::Attempts]);

    let events = harness.events();
    let seen: Vec<_> = events.iter().map(|event| (event.attempt, event.elapsed)).collect();
    assert_eq!(seen, [(1, 0), (2, 100), (3, 300), (1, 0), (2, 100)].map(|(n, at)| (n, ms(at))));
    assert_eq!(events[4].outcome, Outcome::Succeeded);
}

#[test]
fn it_needs_no_runtime_and_never_calls_sleep() {
    let (harness, service) = (Harness::new(), Service::failing_with(Busy));
    smol::block_on(harness.run(call_with_three_attempts(&service))).unwrap_err();
    let never = |_| async { panic!("slept") };
    let call = retry_block!(sleep = never, async { service.send_request_blocking() });
    smol::block_on(harness.run(call)).unwrap_err();
    let never = |_| panic!("slept");
    harness
        .run_blocking(|| retry_block!(sleep = never, { service.send_request_blocking() }))
        .unwrap_err();
    assert_eq!(service.get_request_count(), 9);
}

#[tokio::test(start_paused = true)]
async fn skipped_waits_count_against_the_budget() {
    let harness = Harness::new();
    let policy = policy!(forever, base_ms = 100, jitter = none, budget_ms = 700);
    harness.run(call_with_policy(policy, &Service::failing_with(Busy))).await.unwrap_err();
    assert_eq!((harness.attempts(), harness.stops()), (3, vec![StopReason::Budget]));
}

#[tokio::test(start_paused = true)]
async fn skipped_waits_that_overlap_count_once() {
    let service = Service::failing_with(Busy);
    let left = Harness::new().run(with_deadline(ms(1000), async {
        let _ =
            tokio::join!(call_with_three_attempts(&service), call_with_three_attempts(&service));
        time_left()
    }));
    assert_eq!(left.await, Some(ms(700)));
}

#[tokio::test(start_paused = true)]
async fn a_deadline_carried_into_a_spawned_run_keeps_its_length() {
    let harness = Harness::new();
    let left = harness.run(with_deadline(ms(1000), async {
        call_with_three_attempts(&Service::failing_with(Busy)).await.unwrap_err();
        tokio::spawn(harness.run(with_deadline(time_left(), async { time_left() }))).await
    }));
    assert_eq!(left.await.unwrap(), Some(ms(700)));
}

#[tokio::test(start_paused = true)]
async fn a_seed_repeats_the_jitter() {
    let waits = async |seed| {
        let harness = Harness::new().seed(seed);
        harness
            .run(call_with_policy(policy!(max = 9), &Service::failing_with(Busy)))
            .await
            .unwrap_err();
        harness.waits()
    };
    assert_eq!(waits(1).await, waits(1).await);
    assert_ne!(waits(1).await, waits(2).await);
}

#[tokio::test(start_paused = true)]
async fn it_reaches_nothing_outside_its_run() {
    let (harness, inside, outside) =
        (Harness::new(), Service::failing_with(Busy), Service::failing_with(Busy));
    let _ = tokio::join!(
        harness.run(call_with_policy(Policy::DEFAULT, &inside)),
        call_with_three_attempts(&outside)
    );
    assert_eq!(
        (inside.get_arrival_times_ms(), outside.get_arrival_times_ms()),
        (vec![0; 3], vec![0, 100, 300])
    );
    assert_eq!(harness.attempts(), 3);
}

#[tokio::test(start_paused = true)]
async fn the_innermost_harness_decides_and_both_record() {
    let (outer, inner, service) =
        (Harness::new(), Harness::new().keep_waits(), Service::failing_with(Busy));
    outer.run(inner.run(call_with_three_attempts(&service))).await.unwrap_err();
    assert_eq!((service.get_elapsed_ms(), outer.attempts(), inner.attempts()), (300, 3, 3));
}
