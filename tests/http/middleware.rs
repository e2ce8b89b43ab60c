//! `RetryMiddleware`.

use std::time::Duration;

use futures_util::StreamExt;
use http::Extensions;
use reqwest::{Body, Method, Request, Response};
use reqwest_middleware::{
    ClientBuilder, ClientWithMiddleware, Error, Middleware, Next, RequestBuilder, Result,
};
use retry_core::http::RetryMiddleware;
use retry_core::testing::Harness;
use retry_core::{Class, Policy, StopReason, Transient, policy, retry_block};

use crate::server::*;

const POLICY: Policy = policy!(max = 3, base_ms = 100, jitter = none);

fn make_middleware() -> RetryMiddleware {
    RetryMiddleware::new("api", POLICY)
}

fn build_client(middleware: RetryMiddleware) -> ClientWithMiddleware {
    ClientBuilder::new(create_client()).with(middleware).build()
}

fn build_client_with_inner(inner: impl Middleware) -> ClientWithMiddleware {
    ClientBuilder::new(create_client()).with(make_middleware()).with(inner).build()
}

async fn send_request(request: RequestBuilder) -> (Result<Response>, Harness) {
    let harness = Harness::new();
    (harness.run(request.send()).await, harness)
}

fn get_waits_ms(harness: &Harness) -> Vec<u128> {
    harness.waits().iter().map(Duration::as_millis).collect()
}

#[tokio::test]
async fn each_failure_is_retried_as_send_retries_it() {
    let (_port, closed_url) = reserve_closed_port();
    let codes = [200, 304, 400, 401, 404, 408, 409, 425, 429, 500, 501, 502, 503, 504];
    let mut scripts: Vec<_> = codes.map(|code| vec![create_status_reply(code)]).into();
    scripts.extend([
        vec![create_lost_reply()],
        vec![create_reply(503, "retry-after: 7\r\n", "")],
        vec![create_reply(429, "retry-after: 61\r\n", "")],
        vec![create_redirect_reply(303, &closed_url)],
        vec![create_redirect_reply(307, &closed_url)],
        vec![create_redirect_reply(303, "http://nowhere.invalid")],
        [create_redirect_reply(303, "/"), create_status_reply(429)]
            .iter()
            .cycle()
            .take(12)
            .cloned()
            .collect(),
    ]);
    let (plain_client, middleware_client) = (create_client(), build_client(make_middleware()));
    for script in scripts {
        for (method, body, key) in [
            (Method::GET, "", ""),
            (Method::PUT, "order", ""),
            (Method::POST, "", ""),
            (Method::POST, "order", ""),
            (Method::POST, "order", "key"),
        ] {
            let build_request = |url: &str| {
                plain_client.request(method.clone(), url).header("idempotency-key", key).body(body)
            };
            let list_outcomes = |harness: &Harness| -> Vec<_> {
                let events = harness.events().into_iter();
                events
                    .map(|event| (event.verdict.map(|it| (it.class, it.category)), event.outcome))
                    .collect()
            };
            let (server, expected) = (Server::start(script.clone()).await, Harness::new());
            let send = || retry_core::http::send(build_request(&server.url));
            _ = expected.run(retry_block!(policy = POLICY, async { send().await })).await;

            let (server, actual) = (Server::start(script.clone()).await, Harness::new());
            _ = actual
                .run(middleware_client.execute(build_request(&server.url).build().unwrap()))
                .await;
            assert_eq!(
                list_outcomes(&actual),
                list_outcomes(&expected),
                "{method} {body} {key} {script:?}"
            );
        }
    }
}

#[tokio::test]
async fn a_retry_repeats_the_headers_and_the_body() {
    let server =
        Server::start([create_status_reply(429), create_lost_reply(), create_ok_reply()]).await;
    let request = build_client(make_middleware()).post(&server.url).header("idempotency-key", "k1");
    let (result, harness) = send_request(request.body("order")).await;
    assert_eq!(result.unwrap().text().await.unwrap(), "done");
    assert_eq!(get_waits_ms(&harness), [100, 200]);
    for request in server.get_requests() {
        assert_eq!((request.get_header("idempotency-key"), &*request.body), (Some("k1"), "order"));
    }
    assert!(harness.events().iter().all(|event| event.operation == "api"));
}

#[tokio::test]
async fn the_last_response_or_error_is_returned_unchanged() {
    let client = build_client(make_middleware());
    let server = Server::start([
        create_status_reply(500),
        create_status_reply(502),
        create_reply(503, "", "overloaded"),
    ])
    .await;
    let response = send_request(client.get(&server.url)).await.0.unwrap();
    assert_eq!(response.status(), 503);
    assert_eq!(response.text().await.unwrap(), "overloaded");

    let (_port, closed_url) = reserve_closed_port();
    let (result, harness) = send_request(client.post(&closed_url).body("order")).await;
    let error = result.unwrap_err();
    assert!(error.is_connect() && error.classify() == Class::Transient);
    assert_eq!((harness.attempts(), harness.stops()), (3, vec![StopReason::Attempts]));
}

#[tokio::test]
async fn the_policy_sets_the_schedule_and_the_limits() {
    for (policy, expected_waits_ms) in [
        (policy!(max = 1), &[][..]),
        (
            policy!(max = 5, base_ms = 10, factor = 3, max_delay_ms = 100, jitter = none),
            &[10, 30, 90, 100],
        ),
        (policy!(max = 3, base_ms = 50, factor = 1, jitter = none), &[50, 50]),
        (policy!(forever, base_ms = 10_000, budget_ms = 60_000, jitter = none), &[10_000, 20_000]),
    ] {
        let server = Server::start([create_status_reply(500)]).await;
        let client = build_client(RetryMiddleware::new("api", policy));
        assert_eq!(get_waits_ms(&send_request(client.get(&server.url)).await.1), expected_waits_ms);
        assert_eq!(server.count_requests("GET"), expected_waits_ms.len() + 1);
    }
}

#[tokio::test]
async fn the_timeout_of_a_write_applies_and_stops_its_retries() {
    let server = Server::start([Reply::Stall("")]).await;
    let (result, harness) =
        send_request(build_client(make_middleware()).post(&server.url).timeout(HOUR)).await;
    assert!(result.unwrap_err().is_timeout());
    assert_eq!(harness.stops(), [StopReason::Uncertain]);
}

#[tokio::test]
async fn a_streamed_body_is_sent_once() {
    for method in [Method::PUT, Method::POST] {
        let server = Server::start([create_status_reply(429), create_ok_reply()]).await;
        let request = build_client(make_middleware()).request(method, &server.url);
        let (result, _) = send_request(request.body(Body::wrap(String::from("order")))).await;
        assert_eq!(result.unwrap().status(), 429);
        let bodies: Vec<_> =
            server.get_requests().into_iter().map(|request| request.body).collect();
        assert_eq!(bodies, ["order"]);
    }
}

#[tokio::test]
async fn idempotent_if_selects_the_writes_that_are_repeated() {
    let client =
        build_client(make_middleware().idempotent_if(|request| request.url().path() == "/search"));
    for (path, request_count) in [("/search", 2), ("/orders", 1)] {
        let server = Server::start([create_status_reply(500), create_ok_reply()]).await;
        send_request(client.post(format!("{}{path}", server.url))).await.0.unwrap();
        assert_eq!(server.count_requests("POST"), request_count);
    }
}

#[tokio::test]
async fn when_replaces_the_class_and_keeps_the_hint_and_the_effect() {
    let client =
        build_client(make_middleware().when(
            |result| match result.as_ref().ok()?.status().as_u16() {
                202 | 404 | 501 => Some(Class::Transient),
                200 | 502 => Some(Class::Permanent),
                _ => None,
            },
        ));
    for (method, first_reply, expected_waits_ms, expected_stop) in [
        (Method::GET, create_ok_reply(), &[][..], None),
        (Method::GET, create_status_reply(202), &[100], None),
        (Method::GET, create_reply(404, "retry-after: 7\r\n", ""), &[7000], None),
        (Method::GET, create_status_reply(500), &[100], None),
        (Method::GET, create_lost_reply(), &[100], None),
        (Method::GET, create_status_reply(502), &[], Some(StopReason::Permanent)),
        (Method::POST, create_status_reply(404), &[100], None),
        (Method::POST, create_status_reply(202), &[], Some(StopReason::Uncertain)),
        (Method::POST, create_status_reply(501), &[], Some(StopReason::Uncertain)),
    ] {
        let server = Server::start([first_reply.clone(), create_ok_reply()]).await;
        let (_, harness) = send_request(client.request(method, &server.url)).await;
        assert_eq!(get_waits_ms(&harness), expected_waits_ms, "{first_reply:?}");
        assert_eq!(harness.stops().pop(), expected_stop, "{first_reply:?}");
    }
}

#[tokio::test]
async fn an_enclosing_call_repeats_a_read_and_not_a_write() {
    let client = build_client(make_middleware());
    for (method, code, request_count) in
        [("GET", 200, 3), ("POST", 400, 3), ("POST", 200, 1), ("POST", 500, 1)]
    {
        let server = Server::start([create_status_reply(code)]).await;
        let call = retry_block!(async {
            client.request(method.parse().unwrap(), &server.url).send().await.unwrap();
            Err::<(), _>(Class::Transient)
        });
        Harness::new().run(call).await.unwrap_err();
        assert_eq!(server.count_requests(method), request_count, "{method} {code}");
    }
}

#[tokio::test]
async fn a_write_is_not_sent_again_under_another_key() {
    let (server, client) =
        (Server::start([create_lost_reply()]).await, build_client(make_middleware()));
    let call = retry_block!(attempt = attempt, when = |_| true, async {
        client.post(&server.url).header("idempotency-key", attempt.number()).send().await
    });
    let error = Harness::new().run(call).await.unwrap_err();
    assert_eq!(error.category(), Some("KeyChanged"));
    assert!(
        server
            .get_requests()
            .iter()
            .all(|request| request.get_header("idempotency-key") == Some("1"))
    );
}

/// What a middleware after ours does.
enum InnerMiddleware {
    CountAttempts,
    Fail,
    ReplaceBody,
    KeepClone,
}

#[async_trait::async_trait]
impl Middleware for InnerMiddleware {
    async fn handle(
        &self,
        mut request: Request,
        extensions: &mut Extensions,
        next: Next<'_>,
    ) -> Result<Response> {
        let mut clone = None;
        match self {
            Self::CountAttempts => *extensions.get_mut::<u32>().unwrap() += 1,
            Self::Fail => return Err(Error::Middleware(anyhow::anyhow!("no token"))),
            Self::ReplaceBody => *request.body_mut() = Some("a longer body".into()),
            Self::KeepClone => clone = request.try_clone(),
        }
        let result = next.run(request, extensions).await;
        drop(clone);
        result
    }
}

#[tokio::test]
async fn extensions_persist_across_attempts() {
    let server =
        Server::start([create_status_reply(500), create_lost_reply(), create_ok_reply()]).await;
    let client = build_client_with_inner(InnerMiddleware::CountAttempts);
    let mut extensions = Extensions::new();
    extensions.insert(10_u32);
    let request = client.get(&server.url).build().unwrap();
    Harness::new().run(client.execute_with_extensions(request, &mut extensions)).await.unwrap();
    assert_eq!(extensions.get::<u32>(), Some(&13));
}

#[tokio::test]
async fn the_error_of_an_inner_middleware_is_permanent() {
    let server = Server::start([create_ok_reply()]).await;
    let (result, harness) =
        send_request(build_client_with_inner(InnerMiddleware::Fail).get(&server.url)).await;
    let error = result.unwrap_err();
    assert_eq!((error.to_string(), error.classify()), ("no token".into(), Class::Permanent));
    assert_eq!((harness.attempts(), harness.stops()), (1, vec![StopReason::Permanent]));
}

#[tokio::test]
async fn an_inner_middleware_may_replace_the_body() {
    let server = Server::start([create_ok_reply()]).await;
    let client = build_client_with_inner(InnerMiddleware::ReplaceBody);
    send_request(client.post(&server.url).body("order")).await.0.unwrap();
    assert_eq!(server.get_requests()[0].body, "a longer body");
}

#[tokio::test]
async fn no_inner_middleware_hides_the_redirect_of_a_write() {
    let (_port, closed_url) = reserve_closed_port();
    for location in [&closed_url, "/"] {
        for inner in [InnerMiddleware::ReplaceBody, InnerMiddleware::KeepClone] {
            let server =
                Server::start([create_redirect_reply(303, location), create_status_reply(429)])
                    .await;
            let request = build_client_with_inner(inner).post(&server.url).body("order");
            assert_eq!(send_request(request).await.1.stops(), [StopReason::Uncertain]);
            assert_eq!(server.count_requests("POST"), 1);
        }
    }
}

#[tokio::test]
async fn futile_retries_are_throttled_unless_the_throttle_is_off() {
    let (_port, closed_url) = reserve_closed_port();
    let middleware = RetryMiddleware::new("throttled", policy!(base_ms = 1));
    for (middleware, is_throttled) in
        [(middleware.clone(), true), (middleware.throttle_off(), false)]
    {
        let (client, harness) = (build_client(middleware), Harness::new().keep_waits());
        let calls = futures_util::stream::iter(0..200).for_each_concurrent(20, |_| async {
            client.get(&closed_url).send().await.unwrap_err();
        });
        harness.run(calls).await;
        assert_eq!(harness.stops().contains(&StopReason::Throttled), is_throttled);
    }
}

#[tokio::test]
async fn when_keeps_the_hint_of_a_successful_status() {
    let is_pending = |result: &Result<Response>| Some(result.as_ref().ok()?.status() == 202);
    let server =
        Server::start([create_reply(202, "retry-after: 7\r\n", ""), create_ok_reply()]).await;
    let (result, harness) =
        send_request(build_client(make_middleware().when(is_pending)).get(&server.url)).await;
    assert_eq!(result.unwrap().status(), 200);
    assert_eq!(get_waits_ms(&harness), [7000]);
}
