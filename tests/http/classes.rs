//! Each class, provoked for real.

use std::time::Duration;

use reqwest::Method;
use retry_core::Class::{Permanent, RateLimited, Transient, Uncertain};
use retry_core::http::{self, send};
use retry_core::testing::Harness;
use retry_core::{StopReason, Transient as _, retry, retry_block};
use tokio::net::TcpStream;

use crate::server::*;

#[tokio::test]
async fn each_error_status_has_its_class() {
    let client = create_client();
    for (class, codes) in [
        (Transient, &[425][..]),
        (RateLimited, &[429, 529]),
        (Uncertain, &[408, 500, 502, 503, 504, 509, 520, 521, 522, 523, 524, 530, 599]),
        (Permanent, &[400, 401, 403, 404, 409, 413, 422, 499, 501, 505, 506, 507, 508, 510, 511]),
    ] {
        for &code in codes {
            let server = Server::start([create_status_reply(code)]).await;
            assert_fails(&client, &server.url, class, "Status").await;
            assert_eq!(send(client.get(&server.url)).await.unwrap_err().http_status(), Some(code));
        }
    }
}

#[tokio::test]
async fn other_statuses_are_responses() {
    for code in [200, 201, 204, 304] {
        let server = Server::start([create_status_reply(code)]).await;
        assert_eq!(send(create_client().get(&server.url)).await.unwrap().status(), code);
    }
}

#[tokio::test]
async fn only_idempotent_methods_repeat_a_lost_request() {
    for (methods, sent) in [("GET HEAD OPTIONS TRACE PUT DELETE", 3), ("POST PATCH PURGE", 1)] {
        for method in methods.split(' ') {
            let server = Server::start([create_lost_reply()]).await;
            let request =
                || create_client().request(method.parse::<Method>().unwrap(), &server.url);
            fetch_with_retries(&Harness::new(), request).await.unwrap_err();
            assert_eq!(server.count_requests(method), sent, "{method}");
        }
    }
}

#[tokio::test]
async fn a_request_that_was_never_sent_is_transient() {
    let (_port, url) = reserve_closed_port();
    assert_fails(&create_client(), &url, Transient, "Connect").await;
    assert_fails(&create_client(), "http://nowhere.invalid", Transient, "Dns").await;
}

#[tokio::test(start_paused = true)]
async fn a_connect_timeout_is_transient() {
    // A listener whose queue is full ignores further connections.
    let (socket, url) = reserve_closed_port();
    let listener = socket.listen(1).unwrap();
    let mut queued = Vec::new();
    for _ in 0..8 {
        let connect = TcpStream::connect(listener.local_addr().unwrap());
        queued.push(tokio::time::timeout(HOUR, connect).await);
    }
    let client = create_client_builder().connect_timeout(HOUR).build().unwrap();
    assert!(client.post(&url).send().await.unwrap_err().is_timeout());
    assert_fails(&client, &url, Transient, "Connect").await;
}

#[tokio::test]
async fn a_lost_or_broken_response_is_uncertain() {
    let raw = |text: &str| Reply::Raw(text.to_owned());
    for reply in
        [create_lost_reply(), raw("not HTTP\r\n\r\n"), raw(TRUNCATED_RESPONSE), Reply::ResetMidBody]
    {
        let server = Server::start([reply]).await;
        assert_fails(&create_client(), &server.url, Uncertain, "ConnectionLost").await;
    }
}

#[tokio::test]
async fn a_timeout_after_sending_is_uncertain() {
    for written in ["", TRUNCATED_RESPONSE] {
        for (method, class) in [(Method::POST, Uncertain), (Method::GET, Transient)] {
            let server = Server::start([Reply::Stall(written)]).await;
            let request = create_client().request(method, &server.url).timeout(HOUR);
            assert_eq!(
                get_class_and_category(&fetch_text(request).await.unwrap_err()),
                (class, "TimedOut")
            );
            tokio::time::resume();
        }
    }
}

#[tokio::test]
async fn a_bad_url_or_a_redirect_loop_is_permanent() {
    for url in ["", "no scheme", "http://", "ftp://127.0.0.1/"] {
        assert_fails(&create_client(), url, Permanent, "InvalidRequest").await;
    }
    let server = Server::start([create_redirect_reply(307, "/")]).await;
    assert_fails(&create_client(), &server.url, Permanent, "Redirect").await;
}

#[tokio::test]
async fn json_is_fetched_again_if_it_is_truncated_but_not_if_it_is_wrong() {
    #[retry]
    async fn fetch_numbers(url: &str) -> Result<Vec<u32>, http::Error> {
        send(create_client().get(url)).await?.json().await
    }

    let server = Server::start([
        Reply::Raw(TRUNCATED_RESPONSE.into()),
        create_reply(200, "", "[1]"),
        create_ok_reply(),
    ])
    .await;
    let harness = Harness::new();
    assert_eq!(harness.run(fetch_numbers(&server.url)).await.unwrap(), [1]);
    let error = harness.run(fetch_numbers(&server.url)).await.unwrap_err();
    assert_eq!(
        (get_class_and_category(&error), server.count_requests("GET")),
        ((Permanent, "Decode"), 3)
    );
}

#[tokio::test]
async fn every_way_to_read_a_broken_body_knows_the_request() {
    let server = Server::start([Reply::Raw(TRUNCATED_RESPONSE.into())]).await;
    let get = async || send(create_client().get(&server.url)).await.unwrap();
    assert_eq!(get().await.bytes().await.unwrap_err().classify(), Transient);

    let mut response = get().await;
    assert_eq!(response.chunk().await.unwrap().unwrap(), "half");
    assert_eq!(response.chunk().await.unwrap_err().classify(), Transient);

    let plain = get().await.into_inner().bytes().await.unwrap_err();
    assert_eq!(http::Error::from(plain).classify(), Uncertain);
}

#[tokio::test]
async fn the_error_keeps_the_status_the_hint_and_the_response() {
    let server = Server::start([
        create_reply(429, "retry-after: 7\r\nx-id: 5\r\n", "later"),
        create_lost_reply(),
    ])
    .await;
    let error = send(create_client().get(&server.url)).await.unwrap_err();
    assert_eq!(error.status().unwrap(), 429);
    assert_eq!(error.retry_after(), Some(Duration::from_secs(7)));
    assert_eq!(error.response().unwrap().headers()["x-id"], "5");
    assert_eq!(error.into_response().unwrap().text().await.unwrap(), "later");

    let error =
        send(create_client().get(&server.url)).await.unwrap_err().into_response().unwrap_err();
    assert!(error.status().is_none() && error.response().is_none());
}

#[tokio::test]
async fn a_permanent_status_gets_one_attempt_whatever_its_hint() {
    let server = Server::start([create_reply(404, "retry-after: 1\r\n", "")]).await;
    let harness = Harness::new();
    fetch_with_retries(&harness, || create_client().get(&server.url)).await.unwrap_err();
    assert_eq!((server.count_requests("GET"), harness.stops()), (1, vec![StopReason::Permanent]));
}

#[tokio::test]
async fn the_error_is_found_behind_anyhow_context_on_any_thread() {
    #[retry(on(http::Error))]
    async fn fetch_page(url: String) -> anyhow::Result<String> {
        anyhow::Context::context(fetch_text(create_client().get(&url)).await, "fetching the page")
    }

    let server =
        Server::start([create_status_reply(503), create_lost_reply(), create_ok_reply()]).await;
    let page = tokio::spawn(Harness::new().run(fetch_page(server.url)));
    assert_eq!(page.await.unwrap().unwrap(), "done");
}

#[tokio::test]
async fn when_ok_takes_the_verdict_of_a_response() {
    let server =
        Server::start([create_reply(503, "retry-after: 3\r\n", ""), create_status_reply(404)])
            .await;
    let harness = Harness::new();
    let call = retry_block!(
        jitter = none,
        when_ok = |response| http::verdict(response.status(), response.headers()),
        async { create_client().get(&server.url).send().await }
    );
    assert_eq!(harness.run(call).await.unwrap().status(), 404);
    assert_eq!(harness.waits(), [Duration::from_secs(3)]);
}

#[tokio::test]
async fn reqwests_own_error_knows_its_status_and_whether_the_server_may_have_applied_the_request() {
    for (code, may_have_applied) in [(404, false), (529, false), (503, true), (502, true)] {
        let server = Server::start([create_status_reply(code)]).await;
        let response = create_client().post(&server.url).send().await.unwrap();
        let error = response.error_for_status().unwrap_err();
        assert_eq!((error.http_status(), error.may_have_applied()), (Some(code), may_have_applied));
    }
}

#[tokio::test]
async fn a_message_says_what_went_wrong_and_keeps_its_source() {
    let (_port, closed) = reserve_closed_port();
    let (lost, looping) = (
        Server::start([create_lost_reply()]).await,
        Server::start([create_redirect_reply(307, "/")]).await,
    );
    for (url, expected_text) in
        [(&closed, "could not connect"), (&lost.url, "broke"), (&looping.url, "redirects")]
    {
        let error = fetch_text(create_client().get(url)).await.unwrap_err();
        assert!(error.to_string().contains(expected_text), "{error}");
        assert!(std::error::Error::source(&error).is_some(), "{error}");
    }
}

#[tokio::test]
async fn the_error_gives_its_url_on_request() {
    let (_port, closed_url) = reserve_closed_port();
    let mut origins = vec![closed_url];
    for reply in
        [create_status_reply(404), create_lost_reply(), Reply::Raw(TRUNCATED_RESPONSE.into())]
    {
        origins.push(Server::start([reply]).await.url);
    }
    for url in origins.iter().map(|origin| format!("{origin}/orders?id=7")) {
        assert_eq!(
            fetch_text(create_client().get(&url)).await.unwrap_err().get_url().unwrap().as_str(),
            url
        );
    }
    let converted = http::Error::from(create_client().get(&origins[0]).send().await.unwrap_err());
    assert_eq!(converted.get_url().unwrap().as_str(), format!("{}/", origins[0]));
    assert_eq!(fetch_text(create_client().get("no url")).await.unwrap_err().get_url(), None);
}

#[tokio::test]
async fn the_error_gives_up_to_64_kib_of_its_body_on_request() {
    for (length, expected_length) in [(0, 0), (5, 5), (65_536, 65_536), (70_000, 65_536)] {
        let body = "x".repeat(length);
        let server = Server::start([create_reply(429, "", &body)]).await;
        let mut error = send(create_client().get(&server.url)).await.unwrap_err();
        assert_eq!(error.get_body(), b"");
        for _ in 0..2 {
            assert_eq!(error.read_body().await.unwrap(), &body.as_bytes()[..expected_length]);
        }
        assert_eq!((error.get_body().len(), error.classify()), (expected_length, RateLimited));
    }

    let server =
        Server::start([Reply::Raw(TRUNCATED_RESPONSE.replace("200", "400")), create_lost_reply()])
            .await;
    let mut error = send(create_client().get(&server.url)).await.unwrap_err();
    assert_eq!(error.read_body().await.unwrap_err().category(), Some("ConnectionLost"));
    assert_eq!(error.get_body(), b"half");
    assert_eq!(
        send(create_client().get(&server.url)).await.unwrap_err().read_body().await.unwrap(),
        b""
    );
}
