//! The layer keeps tower's contract. `Server` checks `poll_ready` in every test.

use std::io::ErrorKind;
use std::panic::AssertUnwindSafe;
use std::pin::pin;
use std::time::Duration;

use futures_util::FutureExt;
use retry_core::StopReason;
use retry_core::testing::Harness;
use tokio::time::{Instant, sleep, timeout};
use tower::limit::ConcurrencyLimit;
use tower::{Layer, Service, ServiceExt, service_fn};

use crate::{LOST, OK, REFUSED, Server, make_layer, to_reply};

#[tokio::test(start_paused = true)]
async fn a_wait_frees_its_permit_and_the_next_attempt_queues_for_one() {
    let limited = ConcurrencyLimit::new(Server::new(&[REFUSED, OK]), 1);
    let start = Instant::now();
    let retrying = tokio::spawn(make_layer().layer(limited.clone()).oneshot(()));

    sleep(Duration::from_millis(10)).await;
    let holder = ServiceExt::<()>::ready_oneshot(limited).await.unwrap();
    assert_eq!(start.elapsed(), Duration::from_millis(10));
    sleep(Duration::from_secs(5)).await;
    assert_eq!(holder.get_ref().get_request_count(), 1);

    drop(holder);
    assert_eq!(to_reply(retrying.await.unwrap()), OK);
    assert_eq!(start.elapsed(), Duration::from_millis(5010));
}

#[tokio::test]
async fn a_service_that_fails_to_get_ready_ends_the_call() {
    let (server, harness) = (Server::new(&[REFUSED, OK]), Harness::new());
    server.state.lock().unwrap().readiness_limit = Some(1);
    let result = harness.run(make_layer().layer(server.clone()).oneshot(())).await;
    assert_eq!((to_reply(result), server.get_request_count()), (Err(ErrorKind::NotConnected), 1));
    assert_eq!(harness.stops(), [StopReason::Permanent]);
}

#[tokio::test(start_paused = true)]
async fn dropping_the_future_sends_nothing_more() {
    let server = Server::new(&[REFUSED]);
    let call = make_layer().layer(server.clone()).oneshot(());
    timeout(Duration::from_millis(50), call).await.unwrap_err();
    sleep(Duration::from_secs(30)).await;
    assert_eq!(server.get_request_count(), 1);
}

#[tokio::test(start_paused = true)]
async fn the_service_is_cloned_once_a_call_and_only_for_a_replayable_request() {
    for (replayable, clones) in [(true, 1), (false, 0)] {
        let server = Server::new(&[REFUSED]);
        let state = std::sync::Arc::clone(&server.state);
        let layer = make_layer().replay(move |(): &()| replayable.then_some(()));
        layer.layer(server).oneshot(()).await.unwrap_err();
        assert_eq!(state.lock().unwrap().clone_count, clones);
    }
}

#[tokio::test(start_paused = true)]
async fn a_service_that_fails_to_get_ready_is_not_a_success_for_the_breaker() {
    static BREAKER: retry_core::Breaker = retry_core::breaker!(min_calls = 2, failure_ratio = 1.0);
    for _ in 0..2 {
        let server = Server::new(&[REFUSED]);
        server.state.lock().unwrap().readiness_limit = Some(1);
        make_layer().breaker(&BREAKER).layer(server).oneshot(()).await.unwrap_err();
    }
    assert_eq!(BREAKER.state(), retry_core::BreakerState::Open);
}

#[tokio::test]
async fn polling_a_finished_future_sends_nothing_more() {
    for first_reply in [OK, LOST] {
        let server = Server::new(&[first_reply]);
        let always_ready = service_fn(|()| server.clone().oneshot(()));
        let mut call = pin!(make_layer().layer(always_ready).ready().await.unwrap().call(()));
        assert_eq!(to_reply(call.as_mut().await), first_reply);
        let result = AssertUnwindSafe(call).catch_unwind().await;
        assert_eq!((result.is_err(), server.get_request_count()), (true, 1));
    }
}
