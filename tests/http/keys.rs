//! A write with an `Idempotency-Key` is resent, and only ever with that key.

use std::cell::Cell;

use reqwest::RequestBuilder;
use retry_core::http::{self, send, with_idempotency_key};
use retry_core::testing::Harness;
use retry_core::{Class, StopReason, retry, retry_block};

use crate::once::run_then_fail;
use crate::server::*;

fn list_keys(server: &Server) -> Vec<String> {
    let key = |request: &ReceivedRequest| Some(request.get_header("idempotency-key")?.to_owned());
    server.get_requests().iter().filter_map(key).collect()
}

fn create_keyed_post(server: &Server, key: impl std::fmt::Display) -> RequestBuilder {
    create_client().post(&server.url).header("Idempotency-Key", key.to_string()).body("pay")
}

/// The mistake: a new key each time.
fn generate_key(last_key: &Cell<u32>) -> u32 {
    last_key.set(last_key.get() + 1);
    last_key.get()
}

#[retry(attempt = attempt)]
async fn charge(url: &str) -> Result<String, http::Error> {
    fetch_text(with_idempotency_key(create_client().post(url).body("pay"), attempt)).await
}

#[tokio::test]
async fn a_post_whose_reply_is_lost_is_resent_with_its_key() {
    for second in [
        create_lost_reply(),
        create_status_reply(500),
        create_status_reply(409),
        Reply::Raw(TRUNCATED_RESPONSE.into()),
    ] {
        let server = Server::start([create_lost_reply(), second, create_ok_reply()]).await;
        assert_eq!(Harness::new().run(charge(&server.url)).await.unwrap(), "done");
        let keys = list_keys(&server);
        assert_eq!(keys, [keys[0].as_str(); 3]);
    }
}

#[tokio::test]
async fn each_call_has_its_own_quoted_key() {
    let server = Server::start([create_ok_reply()]).await;
    charge(&server.url).await.unwrap();
    charge(&server.url).await.unwrap();
    let keys = list_keys(&server);
    assert_ne!(keys[0], keys[1]);
    assert_eq!(keys[0].strip_prefix('"').unwrap().strip_suffix('"').unwrap().len(), 36);
}

#[tokio::test]
async fn a_post_that_succeeds_before_a_later_failure_is_resent_with_its_key() {
    let (server, mail) = (
        Server::start([create_ok_reply()]).await,
        Server::start([create_status_reply(429), create_ok_reply()]).await,
    );
    let call = retry_block!(attempt = attempt, async {
        send(with_idempotency_key(create_client().post(&server.url), attempt)).await?;
        send(create_client().post(&mail.url)).await
    });
    Harness::new().run(call).await.unwrap();
    let keys = list_keys(&server);
    assert_eq!(keys, [keys[0].as_str(); 2]);
}

#[tokio::test]
async fn an_enclosing_call_does_not_charge_again_under_a_second_key() {
    let server = Server::start([create_ok_reply()]).await;
    assert_eq!(run_then_fail(async || charge(&server.url).await).await, [StopReason::Uncertain]);
    assert_eq!(server.count_requests("POST"), 1);
}

#[tokio::test]
async fn the_callers_own_key_makes_a_post_repeatable() {
    let server =
        Server::start([create_lost_reply(), create_status_reply(502), create_ok_reply()]).await;
    fetch_with_retries(&Harness::new(), || create_keyed_post(&server, "order-7")).await.unwrap();
    assert_eq!(list_keys(&server), ["order-7"; 3]);
}

#[tokio::test]
async fn an_empty_key_is_no_key() {
    for key in ["", " ", "\"\""] {
        let server = Server::start([create_lost_reply(), create_ok_reply()]).await;
        fetch_with_retries(&Harness::new(), || create_keyed_post(&server, key)).await.unwrap_err();
        assert_eq!(server.count_requests("POST"), 1);
    }
}

#[tokio::test]
async fn a_key_that_changes_after_a_possible_write_is_not_sent() {
    let (_port, closed) = reserve_closed_port();
    for first in [
        create_lost_reply(),
        create_status_reply(500),
        Reply::Raw(TRUNCATED_RESPONSE.into()),
        create_redirect_reply(303, &closed),
    ] {
        let (server, last_key) = (Server::start([first, create_ok_reply()]).await, Cell::new(0));
        let error = fetch_with_retries(&Harness::new(), || {
            create_keyed_post(&server, generate_key(&last_key))
        })
        .await
        .unwrap_err();
        assert_eq!(get_class_and_category(&error), (Class::Permanent, "KeyChanged"));
        assert!(error.to_string().contains("make the key outside the retry"));
        assert_eq!(list_keys(&server), ["1"]);
    }
}

#[tokio::test]
async fn a_key_that_changes_after_a_success_is_not_sent() {
    let (server, last_key) = (Server::start([create_ok_reply()]).await, Cell::new(0));
    run_then_fail(async || send(create_keyed_post(&server, generate_key(&last_key))).await).await;
    assert_eq!(list_keys(&server), ["1"]);
}

#[tokio::test]
async fn a_key_that_an_enclosing_call_changes_is_not_sent() {
    let (server, last_key) =
        (Server::start([create_lost_reply(), create_ok_reply()]).await, Cell::new(0));
    run_then_fail(async || {
        let key = generate_key(&last_key);
        retry_block!(idempotent, async { send(create_keyed_post(&server, key)).await }).await
    })
    .await;
    assert_eq!(list_keys(&server), ["1", "1"]);
}

#[tokio::test]
async fn a_key_may_change_until_a_request_may_have_been_applied() {
    let (server, last_key) = (
        Server::start([create_status_reply(429), create_lost_reply(), create_ok_reply()]).await,
        Cell::new(0),
    );
    fetch_with_retries(&Harness::new(), || create_keyed_post(&server, generate_key(&last_key)))
        .await
        .unwrap_err();
    assert_eq!(list_keys(&server), ["1", "2"]);

    // A later call owes nothing to that one.
    fetch_with_retries(&Harness::new(), || create_keyed_post(&server, generate_key(&last_key)))
        .await
        .unwrap();
}

#[tokio::test]
async fn an_idempotent_function_may_change_its_key() {
    let (server, last_key) =
        (Server::start([create_lost_reply(), create_ok_reply()]).await, Cell::new(0));
    let call = retry_block!(idempotent, async {
        send(create_keyed_post(&server, generate_key(&last_key))).await
    });
    Harness::new().run(call).await.unwrap();
    assert_eq!(list_keys(&server), ["1", "2"]);
}

#[tokio::test]
async fn a_batch_with_stable_keys_continues_past_its_failure() {
    let server = Server::start([create_ok_reply(), create_lost_reply(), create_ok_reply()]).await;
    let call = retry_block!(async {
        for key in ["a", "b", "c"] {
            send(create_keyed_post(&server, key)).await?;
        }
        Ok::<_, http::Error>(())
    });
    Harness::new().run(call).await.unwrap();
    assert_eq!(list_keys(&server), ["a", "b", "a", "b", "c"]);
}

#[tokio::test]
async fn more_keys_than_a_call_tracks_count_as_an_effect() {
    let (client, (_port, url)) = (create_client(), reserve_closed_port());
    for (count, stop) in [(1024, StopReason::Attempts), (1025, StopReason::Uncertain)] {
        let batch = async || {
            for key in 0..count {
                send(client.post(&url).header("idempotency-key", key)).await.unwrap_err();
            }
        };
        assert_eq!(run_then_fail(batch).await, [stop]);
    }
}

#[tokio::test]
async fn a_conflict_is_retried_for_every_write_that_has_a_key() {
    let server = Server::start([create_status_reply(409)]).await;
    for method in ["POST", "PUT", "DELETE", "GET"] {
        for key in ["order-7", ""] {
            let create_request = || {
                let request = create_client().request(method.parse().unwrap(), &server.url);
                request.header("idempotency-key", key)
            };
            let is_keyed_write = method != "GET" && !key.is_empty();
            let expected = if is_keyed_write { Class::Transient } else { Class::Permanent };
            for result in
                [http::send_idempotent(create_request()).await, send(create_request()).await]
            {
                let actual = get_class_and_category(&result.unwrap_err());
                assert_eq!(actual, (expected, "Status"), "{method} {key}");
            }
        }
    }
}
