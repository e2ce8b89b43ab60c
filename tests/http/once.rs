//! A write without a key is applied once.

use std::io::{self, ErrorKind};

use reqwest::{Body, RequestBuilder};
use retry_core::http::{self, send};
use retry_core::testing::Harness;
use retry_core::{Class, StopReason, Transient, retry, retry_block};

use crate::server::*;

/// Runs `step`, ignores its result, and fails in a way that would be safe to repeat.
pub async fn run_then_fail<T>(step: impl AsyncFn() -> T) -> Vec<StopReason> {
    let harness = Harness::new();
    let call = retry_block!(throttle = off, async {
        step().await;
        Err::<(), _>(io::Error::from(ErrorKind::ConnectionRefused))
    });
    harness.run(call).await.unwrap_err();
    harness.stops()
}

#[tokio::test]
async fn a_post_whose_reply_is_lost_is_not_resent() {
    for first in [
        create_lost_reply(),
        create_status_reply(500),
        create_status_reply(502),
        create_status_reply(503),
        create_status_reply(504),
        Reply::ResetMidBody,
    ] {
        let server = Server::start([first, create_ok_reply()]).await;
        let harness = Harness::new();
        fetch_with_retries(&harness, || create_client().post(&server.url).body("pay"))
            .await
            .unwrap_err();
        assert_eq!(
            (server.count_requests("POST"), harness.stops()),
            (1, vec![StopReason::Uncertain])
        );
    }
}

#[tokio::test]
async fn a_post_that_was_rejected_is_resent() {
    let server =
        Server::start([create_retry_after_reply(503), create_status_reply(429), create_ok_reply()])
            .await;
    let result =
        fetch_with_retries(&Harness::new(), || create_client().post(&server.url).body("pay")).await;
    assert_eq!((result.unwrap().as_str(), server.count_requests("POST")), ("done", 3));

    let (_port, url) = reserve_closed_port();
    let harness = Harness::new();
    fetch_with_retries(&harness, || create_client().post(&url).body("pay")).await.unwrap_err();
    assert_eq!(harness.stops(), [StopReason::Attempts]);
}

#[tokio::test]
async fn an_idempotent_function_resends_a_post() {
    let server = Server::start([create_lost_reply(), create_ok_reply()]).await;
    let call =
        retry_block!(idempotent, async { fetch_text(create_client().post(&server.url)).await });
    assert_eq!(Harness::new().run(call).await.unwrap(), "done");
}

#[tokio::test]
async fn a_later_failure_resends_only_a_post_that_did_nothing() {
    for (reply, sent) in [
        (create_ok_reply(), 1),
        (create_status_reply(303), 1),
        (create_lost_reply(), 1),
        (create_status_reply(500), 1),
        (create_status_reply(520), 1),
        (create_redirect_reply(303, "ftp://127.0.0.1/"), 1),
        (create_status_reply(400), 3),
        (create_status_reply(503), 1),
        (create_status_reply(408), 1),
        (create_retry_after_reply(503), 3),
    ] {
        let server = Server::start([reply.clone()]).await;
        run_then_fail(async || send(create_client().post(&server.url)).await).await;
        assert_eq!(server.count_requests("POST"), sent, "{reply:?}");
    }
}

#[tokio::test]
async fn a_later_failure_repeats_a_get() {
    let server = Server::start([create_ok_reply()]).await;
    let stops = run_then_fail(async || send(create_client().get(&server.url)).await).await;
    assert_eq!((server.count_requests("GET"), stops), (3, vec![StopReason::Attempts]));
}

#[tokio::test]
async fn a_post_that_is_dropped_in_flight_is_not_resent() {
    let server = Server::start([Reply::Stall("")]).await;
    let post = async || tokio::time::timeout(HOUR, send(create_client().post(&server.url))).await;
    assert_eq!(run_then_fail(post).await, [StopReason::Uncertain]);
    assert_eq!(server.count_requests("POST"), 1);
}

#[tokio::test]
async fn a_post_that_times_out_under_timeout_ms_is_not_resent() {
    #[retry(timeout_ms = 3_600_000, idempotent = false)]
    async fn pay(url: &str) -> Result<String, http::Error> {
        fetch_text(create_client().post(url)).await
    }

    let server = Server::start([Reply::Stall("")]).await;
    assert_eq!(
        get_class_and_category(&pay(&server.url).await.unwrap_err()),
        (Class::Uncertain, "TimedOut")
    );
    assert_eq!(server.count_requests("POST"), 1);
}

/// A body whose length is not known beforehand.
async fn create_streamed_body() -> Body {
    let source = Server::start([Reply::Raw("HTTP/1.1 200 OK\r\n\r\npay".into())]).await;
    create_client().get(&source.url).send().await.unwrap().into()
}

async fn create_posts(url: &str) -> [RequestBuilder; 5] {
    let post = || create_client().post(url);
    let no_own_retries = create_client_builder().retry(reqwest::retry::never()).build().unwrap();
    [
        post(),
        post().body("pay"),
        post().body(create_streamed_body().await),
        post().body(create_streamed_body().await).header("content-length", 3),
        no_own_retries.post(url).body("pay"),
    ]
}

#[tokio::test]
async fn a_failure_after_a_redirect_to_the_result_is_uncertain() {
    let (_port, closed) = reserve_closed_port();
    let busy = Server::start([create_status_reply(429)]).await;
    for code in [301, 302, 303] {
        for to in [&closed, "http://nowhere.invalid", &busy.url] {
            let server = Server::start([create_redirect_reply(code, to)]).await;
            for post in create_posts(&server.url).await {
                assert_eq!(send(post).await.unwrap_err().classify(), Class::Uncertain, "{to}");
            }
        }
    }
}

#[tokio::test]
async fn a_post_that_redirects_to_its_own_url_is_not_resent() {
    for second in [create_retry_after_reply(503), create_status_reply(404)] {
        let server = Server::start([create_redirect_reply(303, "/"), second]).await;
        run_then_fail(async || send(create_client().post(&server.url).body("pay")).await).await;
        assert_eq!((server.count_requests("POST"), server.count_requests("GET")), (1, 1));
    }
}

#[tokio::test]
async fn a_post_that_was_not_redirected_to_a_result_stays_transient() {
    let (_port, closed) = reserve_closed_port();
    let busy = Server::start([create_retry_after_reply(503)]).await;
    for post in create_posts(&closed).await.into_iter().chain(create_posts(&busy.url).await) {
        assert_eq!(send(post).await.unwrap_err().classify(), Class::Transient);
    }
    // 307 asks for the same request elsewhere, so nothing has been done yet.
    let moved = Server::start([create_redirect_reply(307, &closed)]).await;
    let error = send(create_client().post(&moved.url).body("pay")).await.unwrap_err();
    assert_eq!(error.classify(), Class::Transient);
}

#[tokio::test]
async fn a_redirect_is_assumed_if_the_response_has_another_url() {
    let rate_limited = Server::start([create_status_reply(429)]).await;
    let moved = Server::start([create_redirect_reply(307, &rate_limited.url)]).await;
    for (url, class) in [
        (moved.url, Class::Uncertain),
        (format!("{}/a b?c=é#fragment", rate_limited.url), Class::RateLimited),
        (rate_limited.url.replace("://", "://user:password@"), Class::RateLimited),
    ] {
        assert_eq!(
            send(create_client().post(&url).body("pay")).await.unwrap_err().classify(),
            class
        );
    }
}

/// With the tests above, this fails if reqwest changes which copies of a request it keeps.
#[tokio::test]
async fn a_redirect_to_the_same_url_is_detected_for_every_kind_of_body() {
    for index in 0..5 {
        let server =
            Server::start([create_redirect_reply(303, "/"), create_status_reply(429)]).await;
        let post = create_posts(&server.url).await.into_iter().nth(index).unwrap();
        assert_eq!(send(post).await.unwrap_err().classify(), Class::Uncertain, "body {index}");
    }
}

#[tokio::test]
async fn every_body_arrives_as_reqwest_would_send_it() {
    let (ours, plain) =
        (Server::start([create_ok_reply()]).await, Server::start([create_ok_reply()]).await);
    for (first, second) in
        create_posts(&ours.url).await.into_iter().zip(create_posts(&plain.url).await)
    {
        send(first).await.unwrap();
        second.send().await.unwrap();
    }
    let bodies = |server: Server| -> Vec<_> {
        server.get_requests().into_iter().map(|request| request.body).collect()
    };
    assert_eq!(bodies(ours), bodies(plain));
}
