//! HTTP writes inside an idempotent call.

use std::pin::pin;
use std::task::{Context, Waker};

use reqwest::RequestBuilder;
use retry_core::http::{self, with_idempotency_key};
use retry_core::idempotency::Uuid;
use retry_core::{Class, Transient, Verdict, retry_block};

use crate::server::*;
use crate::{build_idempotency, is_key_released};

fn build_keyed_post(server: &Server, key: &str) -> RequestBuilder {
    create_client().post(&server.url).header("Idempotency-Key", key)
}

fn generate_key() -> String {
    Uuid::new_v4().to_string()
}

#[tokio::test]
async fn a_write_that_may_have_been_applied_holds_the_key_unless_it_carried_it() {
    for (reply, had_no_effect) in [
        (create_lost_reply(), false),
        (create_status_reply(500), false),
        (create_status_reply(429), true),
    ] {
        let server = Server::start([reply]).await;
        for (key, is_stable) in
            [(&*generate_key(), false), ("order-7", true), ("\"order-7\"", true)]
        {
            let write = retry_block!(async { fetch_text(build_keyed_post(&server, key)).await });
            assert_eq!(is_key_released(write).await, had_no_effect || is_stable, "{key}");
        }
    }
}

#[tokio::test]
async fn so_does_one_that_succeeded_before_a_later_failure() {
    let server = Server::start([create_ok_reply()]).await;
    for (key, is_stable) in [("order-7-a81f", false), ("order-7", true)] {
        let work = async {
            fetch_text(build_keyed_post(&server, key)).await.unwrap();
            Err(Class::Transient)
        };
        assert_eq!(is_key_released(work).await, is_stable);
    }
}

#[tokio::test]
async fn so_do_more_keyed_writes_than_can_be_remembered() {
    let (client, (_port, url)) = (create_client(), reserve_closed_port());
    for (count, is_freed) in [(1024, true), (1025, false)] {
        let work = async {
            for _ in 0..count {
                let write = http::send(client.post(&url).header("idempotency-key", "order-7"));
                // Dropped in flight, so that all are reported in one poll.
                assert!(pin!(write).poll(&mut Context::from_waker(Waker::noop())).is_pending());
            }
            Err(Class::Transient)
        };
        assert_eq!(is_key_released(work).await, is_freed);
    }
}

#[tokio::test]
async fn a_stored_step_hides_its_write() {
    let (server, step) = (Server::start([create_ok_reply()]).await, build_idempotency());
    let work = async {
        step.run("order-7", &(), || fetch_text(build_keyed_post(&server, &generate_key())))
            .await
            .unwrap();
        Err(Class::Transient)
    };
    assert!(is_key_released(work).await);
}

#[tokio::test]
async fn a_step_that_frees_its_key_shows_its_write() {
    let (server, step) = (Server::start([create_lost_reply()]).await, build_idempotency());
    for (key, is_stable) in [(&*generate_key(), false), ("order-7", true)] {
        let work = step.run(key, &(), || fetch_text(build_keyed_post(&server, key)));
        assert_eq!(is_key_released(work).await, is_stable);
    }
}

#[tokio::test]
async fn the_attempts_key_holds_the_key_even_if_every_write_was_refused() {
    let server = Server::start([create_status_reply(429)]).await;
    let write = retry_block!(attempt = attempt, async {
        fetch_text(with_idempotency_key(create_client().post(&server.url), attempt)).await
    });
    assert!(!is_key_released(write).await);
}

#[tokio::test]
async fn a_plain_write_whose_answer_is_of_no_use_holds_the_key_and_is_not_retried() {
    for answer in [create_ok_reply(), create_status_reply(507), create_redirect_reply(303, "/")] {
        let server = Server::start([answer]).await;
        let write = async || -> reqwest::Result<String> {
            create_client().post(&server.url).send().await?.error_for_status()?.json().await
        };
        assert!(!is_key_released(write()).await);
        let retried = retry_block!(idempotent, async { write().await.map_err(http::Error::from) });
        assert!(is_key_released(retried).await, "the call is declared idempotent");
        assert_eq!(server.count_requests("POST"), 2);
    }
}

#[tokio::test]
async fn an_error_from_send_says_whether_a_write_may_have_applied_and_is_safe_to_repeat() {
    for (answer, acted) in [
        (create_ok_reply(), true),
        (create_status_reply(524), true),
        (create_status_reply(404), false),
    ] {
        let server = Server::start([answer]).await;
        for (request, is_write, is_repeatable) in [
            (create_client().post(&server.url), true, false),
            (create_client().get(&server.url), false, true),
            (build_keyed_post(&server, "order-7"), true, true),
        ] {
            let read = async { http::send(request).await?.json::<u8>().await };
            let error = read.await.unwrap_err();
            assert_eq!(error.may_have_applied(), acted && is_write);
            assert!(!error.may_have_applied() || error.is_safe_to_repeat() == is_repeatable);
        }
    }
}

#[tokio::test]
async fn a_steps_error_says_whether_its_own_run_may_have_applied() {
    let calls = build_idempotency();
    let unreadable = Verdict::new(Class::Permanent).with_possible_effect(true);
    for (failure, may_have_applied) in
        [(Verdict::new(Class::Permanent), false), (unreadable, true), (unreadable, false)]
    {
        let error = calls.run("k", &(), || async { Err::<(), _>(failure) }).await.unwrap_err();
        assert_eq!(error.may_have_applied(), may_have_applied, "{error:?}");
    }
}
