//! `on(..)` and `io::Error` find HTTP errors behind their wrappers.

use std::io;
use std::time::Duration;

use retry_core::testing::Harness;
use retry_core::{Class, StopReason, Verdict, http, retry_block};

use crate::server::*;

#[derive(Debug, thiserror::Error)]
enum ApiError {
    #[error(transparent)]
    Http(#[from] http::Error),
    #[error(transparent)]
    Nested(Box<ApiError>),
}

#[tokio::test]
async fn either_type_finds_an_http_error_behind_any_wrapper() {
    let wrappers: [fn(http::Error) -> anyhow::Error; 5] = [
        anyhow::Error::new,
        |error| ApiError::Http(error).into(),
        |error| ApiError::Nested(Box::new(error.into())).into(),
        |error| anyhow::Error::new(ApiError::Http(error)).context("loading"),
        |error| io::Error::other(ApiError::Http(error)).into(),
    ];
    for (index, wrap) in wrappers.into_iter().enumerate() {
        // A 502 and a lost response are retried only if the verdict knows that this is a `GET`.
        for (reply, request_count) in
            [(create_status_reply(502), 3), (create_lost_reply(), 3), (create_status_reply(404), 1)]
        {
            let server = Server::start([reply]).await;
            let get = async || fetch_text(create_client().get(&server.url)).await.map_err(wrap);
            let harness = Harness::new();
            harness.run(retry_block!(on(http::Error), async { get().await })).await.unwrap_err();
            assert_eq!(server.count_requests("GET"), request_count, "wrapper {index}");
            harness.run(retry_block!(on(reqwest::Error), async { get().await })).await.unwrap_err();
            assert_eq!(server.count_requests("GET"), 2 * request_count, "wrapper {index}");
        }
    }
}

#[tokio::test]
async fn a_hidden_error_keeps_its_hint_and_matches_no_other_type() {
    let server = Server::start([create_reply(429, "retry-after: 7\r\n", "")]).await;
    let get = async || {
        anyhow::Ok(fetch_text(create_client().get(&server.url)).await.map_err(ApiError::Http)?)
    };

    let harness = Harness::new();
    let call = retry_block!(max = 2, jitter = none, on(http::Error), async { get().await });
    harness.run(call).await.unwrap_err();
    assert_eq!(harness.waits(), [Duration::from_secs(7)]);

    let harness = Harness::new();
    harness.run(retry_block!(on(io::Error), async { get().await })).await.unwrap_err();
    assert_eq!(harness.stops(), [StopReason::Permanent]);
}

#[tokio::test]
async fn on_http_error_matches_reqwests_error() {
    let (_port, url) = reserve_closed_port();
    let harness = Harness::new();
    let call = retry_block!(on(http::Error), async {
        anyhow::Ok(create_client().get(&url).send().await?)
    });
    harness.run(call).await.unwrap_err();
    assert_eq!(harness.stops(), [StopReason::Attempts]);
}

#[tokio::test]
async fn an_io_error_has_the_verdict_of_its_http_payload() {
    for reply in [
        create_retry_after_reply(429),
        create_status_reply(404),
        create_status_reply(501),
        create_lost_reply(),
    ] {
        let server = Server::start([reply]).await;
        for request in [create_client().put(&server.url), create_client().post(&server.url)] {
            let error = fetch_text(request).await.unwrap_err();
            assert_eq!(Verdict::of(&error), Verdict::of(&io::Error::other(error)));
        }
    }
    let (_port, url) = reserve_closed_port();
    let error = create_client().get(url).send().await.unwrap_err();
    assert_eq!(get_class_and_category(&io::Error::other(error)), (Class::Transient, "Connect"));
}
