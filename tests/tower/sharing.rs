//! What a layer shares with other calls: the throttle, the breaker, nesting, effects and deadlines.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use retry_core::testing::Harness;
use retry_core::tower::RetryLayer;
use retry_core::{
    Aborted, Breaker, BreakerState, StopReason, Throttle, breaker, mark_applied, policy,
    retry_block, with_deadline,
};
use tokio::time::sleep;
use tower::{Layer, ServiceExt};

use crate::{LOST, OK, REFUSED, Server, make_layer, to_reply};

/// Its waits are too short for the throttle to earn a token.
fn make_fast_layer() -> RetryLayer {
    RetryLayer::new("fast", policy!(base_ms = 1))
}

/// How many requests one call makes in an outage.
async fn count_outage_requests(layer: &RetryLayer) -> usize {
    let server = Server::new(&[REFUSED]);
    layer.layer(server.clone()).oneshot(()).await.unwrap_err();
    server.get_request_count()
}

#[tokio::test(start_paused = true)]
async fn futile_calls_throttle_only_the_layers_that_share_a_throttle() {
    static SHARED: Throttle = Throttle::new();
    let (own, off, counted) =
        (make_fast_layer(), make_fast_layer().throttle_off(), Arc::new(Throttle::new()));
    let cases = [
        (own.clone(), own, 1),
        (make_fast_layer(), make_fast_layer(), 3),
        (off.clone(), off, 3),
        (make_fast_layer().throttle(&SHARED), make_fast_layer().throttle(&SHARED), 1),
        (make_fast_layer().throttle(Arc::clone(&counted)), make_fast_layer().throttle(counted), 1),
    ];
    for (case, (failing, other, requests)) in cases.into_iter().enumerate() {
        for _ in 0..20 {
            assert_eq!(count_outage_requests(&failing).await, 3, "case {case}");
        }
        let counts = tokio::join!(count_outage_requests(&other), count_outage_requests(&other));
        assert_eq!(counts, (3, requests), "case {case}");
    }
}

#[tokio::test(start_paused = true)]
async fn an_open_breaker_refuses_requests_until_a_probe_succeeds() {
    static BREAKER: Breaker = breaker!(min_calls = 2, open_ms = 1000, probes = 1);
    let (server, harness) = (Server::new(&[REFUSED, REFUSED, OK]), Harness::new().keep_waits());
    let service = make_layer().breaker(&BREAKER).layer(server.clone());

    assert_eq!(to_reply(harness.run(service.clone().oneshot(())).await), REFUSED);
    let refusal = harness.run(service.clone().oneshot(())).await.unwrap_err();
    assert_eq!(refusal.downcast::<Aborted>().unwrap(), Aborted::BreakerOpen);
    assert_eq!((server.get_request_count(), harness.attempts()), (2, 2));
    assert_eq!(harness.stops(), [StopReason::BreakerOpen; 2]);

    sleep(Duration::from_secs(1)).await;
    assert_eq!(to_reply(service.oneshot(()).await), OK);
    assert_eq!(BREAKER.state(), BreakerState::Closed);
}

#[tokio::test(start_paused = true)]
async fn a_breaker_that_opens_during_a_wait_stops_the_next_attempt() {
    let (breaker, server) = (Arc::new(Breaker::new()), Server::new(&[REFUSED, OK]));
    let service = make_layer().breaker(Arc::clone(&breaker)).layer(server.clone());
    let call = tokio::spawn(service.oneshot(()));
    sleep(Duration::from_millis(10)).await;
    breaker.open_for(Duration::from_secs(30));
    let refusal = call.await.unwrap().unwrap_err();
    assert_eq!(refusal.downcast::<Aborted>().unwrap(), Aborted::BreakerOpen);
    assert_eq!(server.get_request_count(), 1);
}

#[tokio::test(start_paused = true)]
async fn three_attempts_around_three_make_five_requests() {
    let server = Server::new(&[REFUSED]);
    make_layer().layer(make_layer().layer(server.clone())).oneshot(()).await.unwrap_err();
    assert_eq!(server.get_request_count(), 5);

    let (server, layer) = (Server::new(&[REFUSED]), make_layer());
    retry_block!(max = 3, async { layer.layer(server.clone()).oneshot(()).await })
        .await
        .unwrap_err();
    assert_eq!(server.get_request_count(), 5);
}

#[tokio::test(start_paused = true)]
async fn a_call_left_in_doubt_is_not_repeated_by_an_outer_layer() {
    let server = Server::new(&[LOST, REFUSED]);
    let inner = make_layer().idempotent().layer(server.clone());
    assert_eq!(to_reply(make_layer().layer(inner).oneshot(()).await), REFUSED);
    assert_eq!(server.get_request_count(), 3);
}

#[tokio::test(start_paused = true)]
async fn a_write_that_succeeded_is_not_repeated_when_a_later_step_fails() {
    let layer = make_layer().idempotent_if(|method: &&str| *method == "GET");
    for (method, requests) in [("POST", 1), ("GET", 3)] {
        let server = Server::new(&[OK]);
        let call = retry_block!(max = 3, async {
            layer.layer(server.clone()).oneshot(method).await?;
            REFUSED.map_err(io::Error::from)
        });
        assert_eq!((to_reply(call.await), server.get_request_count()), (REFUSED, requests));
    }
}

#[tokio::test(start_paused = true)]
async fn an_effect_made_before_the_future_is_polled_counts() {
    let server = Server::new(&[REFUSED]);
    let marking = ServiceExt::<()>::map_request(server.clone(), |()| mark_applied());
    make_layer().layer(marking).oneshot(()).await.unwrap_err();
    assert_eq!(server.get_request_count(), 1);
}

#[tokio::test(start_paused = true)]
async fn no_wait_passes_the_deadline() {
    let (server, harness) = (Server::new(&[REFUSED]), Harness::new());
    let call = make_layer().layer(server.clone()).oneshot(());
    let last = to_reply(harness.run(with_deadline(Duration::from_millis(250), call)).await);
    assert_eq!((last, server.get_request_count()), (REFUSED, 2));
    assert_eq!(harness.stops(), [StopReason::Deadline]);
}

#[tokio::test(start_paused = true)]
async fn a_request_that_is_dropped_in_flight_is_an_effect_unless_it_is_idempotent() {
    for (is_idempotent, stop) in [(false, StopReason::Uncertain), (true, StopReason::Attempts)] {
        let layer = make_layer().idempotent_if(move |(): &()| is_idempotent);
        let service = layer.layer(tower::service_fn(|()| std::future::pending::<io::Result<()>>()));
        let call = retry_block!(async {
            tokio::time::timeout(Duration::from_secs(1), service.clone().oneshot(()))
                .await
                .unwrap_err();
            REFUSED.map_err(io::Error::from)
        });
        let harness = Harness::new();
        harness.run(call).await.unwrap_err();
        assert_eq!(harness.stops(), [stop]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_classifier_for_a_foreign_error_decides_alone() {
    let layer = make_layer().classify_with(|error: &&str| *error == "busy");
    for (error, attempt_count) in [("busy", 3), ("invalid", 1)] {
        let service = layer.layer(tower::service_fn(|()| async move { Err::<(), _>(error) }));
        let harness = Harness::new();
        harness.run(service.oneshot(())).await.unwrap_err();
        assert_eq!(harness.attempts(), attempt_count);
    }
}
