//! Which results are retried, and which requests.

use std::io;
use std::time::Duration;

use retry_core::testing::Harness;
use retry_core::tower::RetryLayer;
use retry_core::{Aborted, Class, StopReason, policy};
use tokio::time::{Instant, sleep};
use tower::timeout::error::Elapsed;
use tower::{BoxError, Layer, ServiceBuilder, ServiceExt, service_fn};

use crate::{DENIED, LOST, OK, REFUSED, Server, make_layer, to_reply};

#[tokio::test(start_paused = true)]
async fn each_class_gets_its_attempts_and_waits() {
    let cases = [
        (&[OK][..], OK, 1, 0, None),
        (&[REFUSED, REFUSED, OK], OK, 3, 300, None),
        (&[REFUSED], REFUSED, 3, 300, Some(StopReason::Attempts)),
        (&[REFUSED, DENIED, OK], DENIED, 2, 100, Some(StopReason::Permanent)),
        (&[LOST, OK], LOST, 1, 0, Some(StopReason::Uncertain)),
    ];
    for (replies, last, requests, waited_ms, stop) in cases {
        let (server, harness) = (Server::new(replies), Harness::new().keep_waits());
        let start = Instant::now();
        let result = harness.run(make_layer().layer(server.clone()).oneshot(())).await;
        assert_eq!(
            (to_reply(result), server.get_request_count(), start.elapsed().as_millis()),
            (last, requests, waited_ms),
            "{replies:?}"
        );
        assert_eq!(harness.stops().pop(), stop, "{replies:?}");
        assert!(harness.events().iter().all(|event| event.operation == "test"));
    }
}

#[tokio::test(start_paused = true)]
async fn an_idempotent_layer_repeats_a_lost_reply() {
    let service = make_layer().idempotent().layer(Server::new(&[LOST, OK]));
    assert_eq!(to_reply(service.oneshot(()).await), OK);
}

#[tokio::test(start_paused = true)]
async fn idempotence_is_decided_for_each_request() {
    let layer = make_layer().idempotent_if(|method: &&str| *method == "GET");
    for (method, first, last) in [("GET", LOST, OK), ("POST", LOST, LOST), ("POST", REFUSED, OK)] {
        let result = layer.layer(Server::new(&[first, OK])).oneshot(method).await;
        assert_eq!(to_reply(result), last, "{method} {first:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_request_is_sent_only_as_often_as_it_can_be_copied() {
    struct Upload {
        copies: usize,
    }

    let layer = make_layer()
        .replay(|upload: &Upload| Some(Upload { copies: upload.copies.checked_sub(1)? }));
    for (copies, requests) in [(0, 1), (1, 2), (9, 3)] {
        let (server, harness) = (Server::new(&[REFUSED]), Harness::new());
        let result = harness.run(layer.layer(server.clone()).oneshot(Upload { copies })).await;
        assert_eq!((to_reply(result), server.get_request_count()), (REFUSED, requests));
        assert_eq!(harness.waits().len(), requests - 1);
        assert_eq!(harness.stops(), [StopReason::Attempts]);
    }
}

#[tokio::test]
async fn a_response_is_retried_with_its_hint_and_the_last_is_returned() {
    let hint = Duration::from_secs(2);
    let layer = make_layer().when_ok(move |status: &u16| match status {
        429 => (Class::RateLimited, Some(hint)),
        502 => (Class::Uncertain, None),
        _ => (Class::Permanent, None),
    });
    for (replies, last, waits) in [
        (&[Ok(429), OK][..], OK, 1),
        (&[Ok(429)], Ok(429), 2),
        (&[Ok(502), OK], Ok(502), 0),
        (&[Ok(404), OK], Ok(404), 0),
    ] {
        let harness = Harness::new();
        let result = harness.run(layer.layer(Server::new(replies)).oneshot(())).await;
        assert_eq!((to_reply(result), harness.waits()), (last, vec![hint; waits]));
    }
}

#[tokio::test(start_paused = true)]
async fn erased_errors_are_searched_for_each_named_type() {
    let cases: [(fn() -> BoxError, usize); 4] = [
        (|| io::Error::from(REFUSED.unwrap_err()).into(), 3),
        (|| anyhow::Error::new(Aborted::BreakerOpen).context("outer").into(), 3),
        (|| io::Error::from(LOST.unwrap_err()).into(), 1),
        (|| "unknown".into(), 1),
    ];
    let layer = make_layer().on::<io::Error>().on::<Aborted>();
    for (error, attempts) in cases {
        let service = layer.layer(service_fn(|()| async move { Err::<(), _>(error()) }));
        let harness = Harness::new();
        harness.run(service.oneshot(())).await.unwrap_err();
        assert_eq!(harness.attempts(), attempts, "{}", error());
    }
}

#[tokio::test(start_paused = true)]
async fn a_timeout_below_the_layer_limits_each_attempt() {
    let classify = |error: &BoxError| {
        if error.is::<Elapsed>() { Class::Uncertain } else { Class::Permanent }
    };
    let service = ServiceBuilder::new()
        .layer(make_layer().idempotent().when(classify))
        .timeout(Duration::from_secs(1))
        .service_fn(|()| std::future::pending::<io::Result<()>>());
    let start = Instant::now();
    // Spawned, since the future has to be `Send`.
    let error = tokio::spawn(service.oneshot(())).await.unwrap().unwrap_err();
    assert!(error.is::<Elapsed>());
    assert_eq!(start.elapsed(), Duration::from_millis(3300));
}

#[tokio::test(start_paused = true)]
async fn the_budget_includes_the_first_attempt() {
    let slow = service_fn(|()| async {
        sleep(Duration::from_millis(950)).await;
        Err::<(), io::Error>(REFUSED.unwrap_err().into())
    });
    let layer = RetryLayer::new("slow", policy!(base_ms = 100, jitter = none, budget_ms = 1000));
    let harness = Harness::new();
    harness.run(layer.layer(slow).oneshot(())).await.unwrap_err();
    assert_eq!((harness.attempts(), harness.stops()), (1, vec![StopReason::Budget]));
}

#[tokio::test(start_paused = true)]
async fn only_a_slow_idempotent_request_is_hedged() {
    let layer = make_layer().idempotent_if(|method: &&str| *method == "GET").hedge_ms(30);
    for (method, expected_ms, expected_count) in [("GET", 40, 2), ("POST", 1000, 1)] {
        let (start, request_count) = (Instant::now(), &std::cell::Cell::new(0));
        let service = layer.layer(service_fn(|_| async {
            request_count.set(request_count.get() + 1);
            sleep(Duration::from_millis(if request_count.get() == 1 { 1000 } else { 10 })).await;
            io::Result::Ok(())
        }));
        service.oneshot(method).await.unwrap();
        assert_eq!(
            (start.elapsed().as_millis(), request_count.get()),
            (expected_ms, expected_count)
        );
    }
}
