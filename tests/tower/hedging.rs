//! A hedge waits for the inner service's readiness.

use std::io;
use std::time::Duration;

use retry_core::testing::Harness;
use retry_core::with_deadline;
use tokio::time::{Instant, sleep, timeout};
use tower::limit::ConcurrencyLimit;
use tower::{Layer, ServiceExt, service_fn};

use crate::make_layer;

async fn sleep_ms(duration_ms: u64) {
    sleep(Duration::from_millis(duration_ms)).await;
}

async fn fail_after(latency_ms: u64) -> io::Result<()> {
    sleep_ms(latency_ms).await;
    Err(io::ErrorKind::ConnectionRefused.into())
}

#[tokio::test(start_paused = true)]
async fn a_hedge_that_never_starts_holds_no_permit_during_the_backoff() {
    let limited = ConcurrencyLimit::new(service_fn(fail_after), 1);
    let service = make_layer().idempotent().hedge_ms(30).layer(limited.clone());
    let start = Instant::now();
    tokio::spawn(service.oneshot(50));
    sleep_ms(60).await;
    limited.ready_oneshot().await.unwrap();
    assert_eq!(start.elapsed().as_millis(), 60);
}

#[tokio::test(start_paused = true)]
async fn a_hedge_starts_once_it_has_a_permit_unless_the_deadline_has_passed() {
    for (deadline_ms, expected_attempt_count) in [(200, 2), (50, 1)] {
        let limited = ConcurrencyLimit::new(service_fn(fail_after), 2);
        let other_call = tokio::spawn(limited.clone().oneshot(100));
        let service = make_layer().idempotent().hedge_ms(30).layer(limited.clone());
        let harness = Harness::new().keep_waits();
        let call = with_deadline(Duration::from_millis(deadline_ms), service.oneshot(1000));
        let call = tokio::spawn(harness.run(call));
        other_call.await.unwrap().unwrap_err();

        let has_permit = timeout(Duration::from_millis(10), limited.ready_oneshot()).await.is_ok();
        assert_eq!(has_permit, expected_attempt_count == 1);
        call.await.unwrap().unwrap_err();
        assert_eq!(harness.attempts(), expected_attempt_count);
    }
}

#[tokio::test(start_paused = true)]
async fn dropping_the_future_ends_both_attempts() {
    let service = make_layer().idempotent().hedge_ms(30).layer(service_fn(fail_after));
    let harness = Harness::new().keep_waits();
    harness.run(timeout(Duration::from_millis(100), service.oneshot(1000))).await.unwrap_err();
    assert_eq!(harness.attempts(), 2);
}
