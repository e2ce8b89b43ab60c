//! reqwest 0.12, compared with 0.13.

use std::io;
use std::sync::Arc;

use reqwest_012::dns::{Name, Resolve, Resolving};
use reqwest_012::{Client, Method};
use retry_core::http::reqwest_012::{Error, send, send_idempotent, with_idempotency_key};
use retry_core::testing::Harness;
use retry_core::{Class, StopReason, Transient, Verdict, retry_block};

use crate::server::*;

impl Resolve for NoDns {
    fn resolve(&self, _: Name) -> Resolving {
        Box::pin(async { Err(io::Error::other("no such host").into()) })
    }
}

fn create_client_012() -> Client {
    Client::builder().no_proxy().dns_resolver(Arc::new(NoDns)).build().unwrap()
}

#[tokio::test]
async fn every_failure_has_the_same_verdict_and_message_in_both_versions() {
    let (_port, closed_url) = reserve_closed_port();
    let rate_limited = Server::start([create_status_reply(429)]).await;
    let mut urls = vec![closed_url.clone(), "http://nowhere.invalid".into(), "no url".into()];
    for reply in [
        create_status_reply(404),
        create_status_reply(429),
        create_status_reply(503),
        create_retry_after_reply(503),
        create_lost_reply(),
        Reply::Raw(TRUNCATED_RESPONSE.into()),
        create_reply(200, "", "\"not a number\""),
        create_redirect_reply(307, "/"),
        create_redirect_reply(307, &closed_url),
        create_redirect_reply(303, &closed_url),
        create_redirect_reply(302, "http://nowhere.invalid"),
        create_redirect_reply(301, &rate_limited.url),
    ] {
        urls.push(Server::start([reply]).await.url);
    }
    for url in &urls {
        for method in [Method::GET, Method::PUT, Method::POST] {
            let request = create_client().request(method.clone(), url).body("pay");
            let expected = async { retry_core::http::send(request).await?.json::<u32>().await };
            let expected = expected.await.unwrap_err();
            let request = create_client_012().request(method, url).body("pay");
            let error = async { send(request).await?.json::<u32>().await }.await.unwrap_err();
            assert_eq!(Verdict::of(&error), Verdict::of(&expected), "{expected}");
            assert_eq!(error.to_string(), expected.to_string());
            assert_eq!(error.get_url(), expected.get_url());
        }
    }
}

#[tokio::test]
async fn a_post_that_redirects_to_its_own_url_is_not_resent() {
    for body in ["pay", ""] {
        let server =
            Server::start([create_redirect_reply(303, "/"), create_status_reply(429)]).await;
        let harness = Harness::new();
        let call =
            retry_block!(async { send(create_client_012().post(&server.url).body(body)).await });
        harness.run(call).await.unwrap_err();
        assert_eq!(
            (server.count_requests("POST"), harness.stops()),
            (1, vec![StopReason::Uncertain])
        );
    }
}

#[tokio::test]
async fn a_redirect_is_assumed_for_a_post_without_a_body() {
    let (_port, url) = reserve_closed_port();
    let error = send(create_client_012().post(&url)).await.unwrap_err();
    assert_eq!(get_class_and_category(&error), (Class::Uncertain, "Connect"));
    let error = send_idempotent(create_client_012().post(&url)).await.unwrap_err();
    assert_eq!(error.classify(), Class::Transient);
}

#[tokio::test]
async fn a_keyed_post_is_resent_with_its_key() {
    let server = Server::start([create_lost_reply(), create_ok_reply()]).await;
    let call = retry_block!(attempt = attempt, on(reqwest_012::Error), async {
        let request = create_client_012().post(&server.url).body("pay");
        anyhow::Ok(send(with_idempotency_key(request, attempt)).await?.text().await?)
    });
    assert_eq!(Harness::new().run(call).await.unwrap(), "done");
    let requests = server.get_requests();
    assert_eq!(requests[0].get_header("idempotency-key").unwrap().len(), 38);
    assert_eq!(
        requests[0].get_header("idempotency-key"),
        requests[1].get_header("idempotency-key")
    );
}

#[tokio::test]
async fn reqwests_own_error_is_classified() {
    let (_port, url) = reserve_closed_port();
    let get_error = async || create_client_012().get(&url).send().await.unwrap_err();
    let expected = (Class::Transient, "Connect");
    assert_eq!(get_class_and_category(&get_error().await), expected);
    assert_eq!(get_class_and_category(&Error::from(get_error().await)), expected);
    assert_eq!(get_class_and_category(&io::Error::other(get_error().await)), expected);
}
