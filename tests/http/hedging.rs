//! `RetryMiddleware::hedge_ms`.

use std::sync::Arc;
use std::time::Duration;

use reqwest::Method;
use reqwest_middleware::{ClientBuilder, ClientWithMiddleware};
use retry_core::http::RetryMiddleware;
use retry_core::testing::Harness;
use retry_core::{Event, Outcome, Policy, observe, retry_block};
use tokio::io::{AsyncReadExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Notify;

use crate::server::*;

fn build_client() -> ClientWithMiddleware {
    let middleware = RetryMiddleware::new("hedged", Policy::DEFAULT)
        .idempotent_if(|request| request.url().path() == "/search")
        .hedge_ms(30);
    ClientBuilder::new(create_client()).with(middleware).build()
}

async fn accept_request(listener: &TcpListener) -> (ReceivedRequest, TcpStream) {
    let mut stream = BufReader::new(listener.accept().await.unwrap().0);
    (read_request(&mut stream).await, stream.into_inner())
}

/// Moves the clock far past the hedge delay.
async fn skip_hedge_delay() {
    tokio::time::pause();
    tokio::time::sleep(Duration::from_secs(1)).await;
    tokio::time::resume();
}

/// Accepts a request and its hedge, and answers neither.
async fn accept_both_attempts(listener: &TcpListener) -> [(ReceivedRequest, TcpStream); 2] {
    let first_attempt = accept_request(listener).await;
    skip_hedge_delay().await;
    let hedge = tokio::time::timeout(Duration::from_secs(30), accept_request(listener));
    [first_attempt, hedge.await.expect("no hedge was sent")]
}

#[tokio::test]
async fn a_repeatable_request_is_hedged_with_the_same_key_and_body() {
    for (method, path, key) in [
        (Method::GET, "/", None),
        (Method::PUT, "/", None),
        (Method::POST, "/", Some("k1")),
        (Method::POST, "/search", None),
    ] {
        let (listener, url) = bind_listener().await;
        let mut request = build_client().request(method, url + path).body("order");
        if let Some(key) = key {
            request = request.header("idempotency-key", key);
        }
        let call = tokio::spawn(request.send());
        let [(first_request, mut first_stream), (hedge_request, hedge_stream)] =
            accept_both_attempts(&listener).await;
        for request in [first_request, hedge_request] {
            assert_eq!((request.get_header("idempotency-key"), &*request.body), (key, "order"));
        }
        write_reply(hedge_stream, &create_ok_reply()).await;
        assert_eq!(call.await.unwrap().unwrap().text().await.unwrap(), "done");
        assert_eq!(first_stream.read(&mut [0]).await.unwrap(), 0, "the loser is disconnected");
    }
}

#[tokio::test]
async fn an_unkeyed_post_or_a_streamed_body_is_never_hedged() {
    let streamed_body = reqwest::Body::wrap(String::from("order"));
    for (method, body) in [(Method::POST, "order".into()), (Method::PUT, streamed_body)] {
        let (listener, url) = bind_listener().await;
        let harness = Harness::new().keep_waits();
        let call = tokio::spawn(harness.run(build_client().request(method, url).body(body).send()));
        let (_, stream) = accept_request(&listener).await;
        skip_hedge_delay().await;
        write_reply(stream, &create_ok_reply()).await;
        assert_eq!(call.await.unwrap().unwrap().status(), 200);
        let outcomes: Vec<_> = harness.events().iter().map(|event| event.outcome).collect();
        assert_eq!(outcomes, [Outcome::Succeeded]);
    }
}

#[tokio::test]
async fn a_conflict_with_the_attempt_in_flight_does_not_end_a_keyed_call() {
    for (statuses, expected) in [([409, 201], 201), ([400, 201], 400)] {
        let (listener, url) = bind_listener().await;
        let request = build_client().post(url).header("idempotency-key", "k1");
        let superseded = Arc::new(Notify::new());
        let notifier = superseded.clone();
        let notify = move |event: &Event| {
            if event.outcome == Outcome::Superseded {
                notifier.notify_one();
            }
        };
        let call = tokio::spawn(observe(notify, request.send()));
        let [(_, first_stream), (_, second_stream)] = accept_both_attempts(&listener).await;
        write_reply(second_stream, &create_status_reply(statuses[0])).await;
        superseded.notified().await;
        write_reply(first_stream, &create_status_reply(statuses[1])).await;
        assert_eq!(call.await.unwrap().unwrap().status(), expected);
    }
}

#[tokio::test]
async fn a_hedged_function_sends_one_generated_key() {
    let (listener, url) = bind_listener().await;
    let client = create_client();
    let call = retry_block!(idempotent, hedge_ms = 30, attempt = attempt, async {
        let request = client.post(&url).body("order");
        fetch_text(retry_core::http::with_idempotency_key(request, attempt)).await
    });
    let serve = async {
        let [(first_request, _first_stream), (hedge_request, hedge_stream)] =
            accept_both_attempts(&listener).await;
        let key = first_request.get_header("idempotency-key").unwrap();
        assert_eq!(hedge_request.get_header("idempotency-key"), Some(key));
        write_reply(hedge_stream, &create_ok_reply()).await;
        std::future::pending::<()>().await;
    };
    tokio::select! {
        result = call => assert_eq!(result.unwrap(), "done"),
        () = serve => {}
    }
}

#[tokio::test]
async fn a_nested_hedge_sends_the_key_of_the_attempt_that_it_hedges() {
    let (listener, url) = bind_listener().await;
    let client = create_client();
    let call = retry_block!(attempt = attempt, async {
        retry_block!(idempotent, hedge_ms = 30, async {
            let request = client.post(&url).body("order");
            fetch_text(retry_core::http::with_idempotency_key(request, attempt)).await
        })
        .await
    });
    let attempts = tokio::select! {
        result = call => panic!("the call ended without a reply: {result:?}"),
        attempts = accept_both_attempts(&listener) => attempts,
    };
    let [first_key, hedge_key] =
        attempts.each_ref().map(|(request, _)| request.get_header("idempotency-key").unwrap());
    assert_eq!(first_key, hedge_key);
}

#[tokio::test]
async fn a_hedge_that_is_refused_for_its_key_does_not_end_the_call() {
    let server = Server::start([create_ok_reply()]).await;
    let (client, write_confirmed, superseded) =
        (create_client(), Notify::new(), Arc::new(Notify::new()));
    let notifier = superseded.clone();
    let notify = move |event: &Event| {
        if event.outcome == Outcome::Superseded {
            notifier.notify_one();
        }
    };
    let call = retry_block!(idempotent, hedge_ms = 30, attempt = attempt, async {
        if attempt.number() == 2 {
            write_confirmed.notified().await;
        }
        let request = client.post(&server.url).body(format!("time={}", attempt.number()));
        let text = fetch_text(retry_core::http::with_idempotency_key(request, attempt)).await?;
        write_confirmed.notify_one();
        skip_hedge_delay().await;
        superseded.notified().await;
        Ok::<_, retry_core::http::Error>(text)
    });
    assert_eq!(observe(notify, call).await.unwrap(), "done");
}
