//! What every retry policy must get right, for the attribute as most people write it.

use std::collections::HashSet;
use std::pin::pin;
use std::sync::Arc;
use std::task::Poll;

use retry_core::testing::Harness;
use retry_core::{StopReason, retry, with_deadline};

use crate::support::*;

#[retry(max = 3, base_ms = 200, budget_ms = 4000)]
async fn fetch(service: &Service) -> Reply {
    service.send_request().await
}

#[test]
fn a_success_returns_from_the_first_poll_with_no_runtime() {
    assert_eq!(poll_once(pin!(fetch(&Service::healthy()))), Poll::Ready(Ok(1)));
}

#[tokio::test(start_paused = true)]
async fn one_transient_failure_is_retried() {
    let service = Service::recovering_after([Busy]);
    assert_eq!(fetch(&service).await, Ok(2));
    assert!((100..=300).contains(&service.get_elapsed_ms()));
}

#[tokio::test(start_paused = true)]
async fn two_transient_failures_are_retried_within_the_budget() {
    let service = Service::recovering_after([Busy, Busy]);
    assert_eq!(fetch(&service).await, Ok(3));
    assert!((300..=900).contains(&service.get_elapsed_ms()));
}

#[tokio::test(start_paused = true)]
async fn a_permanent_error_gets_one_attempt() {
    let service = Service::recovering_after([Invalid]);
    assert_eq!(
        collect_stop_reasons(fetch(&service)).await,
        (Err(Invalid), vec![StopReason::Permanent])
    );
    assert_eq!((service.get_request_count(), service.get_elapsed_ms()), (1, 0));
}

#[tokio::test(start_paused = true)]
async fn a_rate_limit_is_waited_out() {
    let service = Service::recovering_after([SlowDown(ms(2000))]);
    assert_eq!(fetch(&service).await, Ok(2));
    assert!((2000..=2500).contains(&service.get_elapsed_ms()));
}

#[tokio::test(start_paused = true)]
async fn a_lost_reply_is_retried_only_if_idempotent() {
    #[retry(idempotent)]
    async fn read(service: &Service) -> Reply {
        service.send_request().await
    }

    let service = Service::recovering_after([Lost]);
    assert_eq!(
        collect_stop_reasons(fetch(&service)).await,
        (Err(Lost), vec![StopReason::Uncertain])
    );
    assert_eq!(service.get_request_count(), 1);
    assert_eq!(read(&Service::recovering_after([Lost])).await, Ok(2));
}

#[tokio::test(start_paused = true)]
async fn an_outage_ends_at_the_budget_with_the_last_error() {
    let last = SlowDown(ms(1));
    let service = Service::with_script([Some(Busy), Some(last)]).with_latency_ms(1900);
    assert_eq!(collect_stop_reasons(fetch(&service)).await, (Err(last), vec![StopReason::Budget]));
    assert_eq!(service.get_request_count(), 2);
}

#[tokio::test(start_paused = true)]
async fn no_attempt_follows_a_drop_or_a_deadline() {
    let dropped = Service::failing_with(Busy);
    assert!(tokio::time::timeout(ms(50), fetch(&dropped)).await.is_err());
    let late = Service::failing_with(Busy);
    assert_eq!(with_deadline(ms(50), fetch(&late)).await, Err(Busy));
    sleep_ms(60_000).await;
    assert_eq!((dropped.get_request_count(), late.get_request_count()), (1, 1));
}

#[tokio::test(start_paused = true)]
async fn callers_that_fail_together_return_apart() {
    let harness = Harness::new().keep_waits();
    let service = Arc::new(Service::recovering_after([Busy; 1000]));
    let calls = (0..1000).map(|_| {
        let service = Arc::clone(&service);
        harness.run(async move { fetch(&service).await })
    });
    let replies = calls.collect::<tokio::task::JoinSet<_>>().join_all().await;
    assert!(replies.iter().all(Result::is_ok));
    let moments: HashSet<_> = service.get_arrival_times_ms().split_off(1000).into_iter().collect();
    assert!(moments.len() > 190, "only {} of 201 possible moments", moments.len());
}

#[tokio::test(start_paused = true)]
async fn a_lasting_outage_brings_no_storm() {
    let service = Arc::new(Service::failing_with(Busy));
    let mut calls = tokio::task::JoinSet::new();
    for _ in 0..1000 {
        let service = Arc::clone(&service);
        calls.spawn(async move { fetch(&service).await });
        sleep_ms(10).await;
    }
    calls.join_all().await;
    assert!(
        service.get_request_count() < 1300,
        "{} requests for 1,000 calls",
        service.get_request_count()
    );
}
