//! Each write of a call has its own key, and a resumed batch is neither refused nor shortened.

use std::cell::Cell;
use std::io::{self, ErrorKind};

use retry_core::http::{self, send, send_idempotent, with_idempotency_key};
use retry_core::testing::Harness;
use retry_core::{Transient, retry_block};

use crate::server::*;

/// For each request, its body and the index of the first request with the same key.
fn list_requests(server: &Server) -> Vec<String> {
    let requests = server.get_requests();
    let keys: Vec<_> =
        requests.iter().map(|request| request.get_header("idempotency-key")).collect();
    let find_first = |key| keys.iter().position(|other| other == key).unwrap();
    requests
        .iter()
        .zip(&keys)
        .map(|(request, key)| format!("{}{}", request.body, find_first(key)))
        .collect()
}

/// Sends `attempts[n]` in attempt `n`, with generated keys. Every attempt but the last then fails.
async fn send_attempts(server: &Server, attempts: &[&[&'static str]]) -> anyhow::Result<()> {
    let call = retry_block!(on(http::Error, io::Error), attempt = attempt, async {
        for body in attempts[attempt.number() as usize - 1] {
            send(with_idempotency_key(create_client().post(&server.url).body(*body), attempt))
                .await?;
        }
        anyhow::ensure!(
            attempt.number() as usize == attempts.len(),
            io::Error::from(ErrorKind::ConnectionRefused)
        );
        Ok(())
    });
    Harness::new().run(call).await
}

#[tokio::test]
async fn each_write_keeps_its_own_key() {
    type Case = (&'static [&'static [&'static str]], usize, &'static str);
    // The attempts, the index of the lost reply, and the requests.
    let cases: [Case; 7] = [
        (&[&["a", "b"], &["a", "b", "c"]], 1, "a0 b1 a0 b1 c4"),
        (&[&["a", "a"], &["a", "a", "a"]], 1, "a0 a1 a0 a1 a4"),
        (&[&["a", "b"], &["b", "a"]], 9, "a0 b1 b1 a0"),
        (&[&["a", "b"], &["b", "c"]], 1, "a0 b1 b1 c3"),
        // The payload holds a timestamp.
        (&[&["x"], &["y"]], 0, "x0 y0"),
        (&[&["a", "x"], &["a", "y"]], 1, "a0 x1 a0 y1"),
        (&[&["a"], &["a"], &["a"]], 9, "a0 a0 a0"),
    ];
    for (attempts, lost_index, expected) in cases {
        let script: Vec<_> = (0..9)
            .map(|index| if index == lost_index { create_lost_reply() } else { create_ok_reply() })
            .collect();
        let server = Server::start(script).await;
        send_attempts(&server, attempts).await.unwrap();
        assert_eq!(list_requests(&server).join(" "), expected, "{attempts:?}");
    }
}

#[tokio::test]
async fn a_key_stays_with_the_write_that_took_it_from_a_rejected_one() {
    let (rejected, lost) = (create_status_reply(429), create_lost_reply());
    let server = Server::start([rejected, create_ok_reply(), lost, create_ok_reply()]).await;
    send_attempts(&server, &[&["b"], &["a", "b"], &["b", "a"]]).await.unwrap();
    assert_eq!(list_requests(&server).join(" "), "b0 a0 b2 b2 a0");
}

#[tokio::test]
async fn an_ambiguous_write_is_neither_repeated_nor_deduplicated() {
    let server = Server::start([create_ok_reply()]).await;
    let error = send_attempts(&server, &[&["a"], &["b"]]).await.unwrap_err();
    assert!(error.to_string().contains("give each write its own key"), "{error}");
    assert!(error.downcast::<http::Error>().unwrap().may_have_applied());
    assert_eq!(list_requests(&server), ["a0"]);

    let server = Server::start([create_lost_reply(), create_ok_reply()]).await;
    send_attempts(&server, &[&["a"], &["b", "a"]]).await.unwrap_err();
    assert_eq!(list_requests(&server), ["a0", "b0"]);
}

#[tokio::test]
async fn a_write_with_a_new_timestamp_is_not_sent_under_the_key_of_another() {
    let attempts = [["a at 1700000000", "b at 1700000000"], ["b at 1700000001", "a at 1700000001"]];
    let (rejected, lost) = (create_status_reply(429), create_lost_reply());
    for (script, expected_request_count) in [
        ([rejected.clone(), create_ok_reply()], 2),
        ([rejected.clone(), lost.clone()], 2),
        ([lost.clone(), lost], 2),
        ([rejected.clone(), rejected], 3),
    ] {
        for is_sent_in_next_poll in [false, true] {
            let server = Server::start(script.clone()).await;
            let call = retry_block!(max = 2, attempt = attempt, async {
                for body in attempts[attempt.number() as usize - 1] {
                    let post = create_client().post(&server.url).body(body);
                    let post = with_idempotency_key(post, attempt);
                    if is_sent_in_next_poll {
                        tokio::task::yield_now().await;
                    }
                    if send(post).await.is_err() && attempt.number() == 2 {
                        break;
                    }
                }
                Err::<(), _>(io::Error::from(ErrorKind::ConnectionRefused))
            });
            Harness::new().run(call).await.unwrap_err();
            let requests = list_requests(&server);
            assert_eq!(requests.len(), expected_request_count, "{script:?} {requests:?}");
        }
    }
}

#[tokio::test]
async fn a_write_with_a_new_timestamp_is_not_sent_under_a_new_key() {
    let reordered = [["a at 1700000000", "b"], ["b", "a at 1700000001"]];
    // Its ids look like timestamps, but a repeated item shows that such payloads are stable.
    let resumed = [["id 1700000000", "id 1700000001"], ["id 1700000001", "id 1700000002"]];
    for (attempts, expected_request_count) in [(reordered, 3), (resumed, 4)] {
        for first_reply in [create_ok_reply(), create_lost_reply()] {
            let server = Server::start([first_reply, create_lost_reply(), create_ok_reply()]).await;
            let call = retry_block!(max = 2, attempt = attempt, async {
                for body in attempts[attempt.number() as usize - 1] {
                    let post = create_client().post(&server.url).body(body);
                    _ = send(with_idempotency_key(post, attempt)).await;
                }
                Err::<(), _>(io::Error::from(ErrorKind::ConnectionRefused))
            });
            Harness::new().run(call).await.unwrap_err();
            assert_eq!(list_requests(&server).len(), expected_request_count, "{attempts:?}");
        }
    }
}

#[tokio::test]
async fn the_first_write_has_the_calls_key_on_every_host() {
    let servers =
        [Server::start([create_lost_reply()]).await, Server::start([create_ok_reply()]).await];
    let call = retry_block!(attempt = attempt, async {
        let post = create_client().post(&servers[attempt.number() as usize - 1].url);
        send(with_idempotency_key(post, attempt)).await.map(|_| attempt.idempotency_key())
    });
    let key = format!("\"{}\"", Harness::new().run(call).await.unwrap());
    for server in servers {
        assert_eq!(server.get_requests()[0].get_header("idempotency-key"), Some(&*key));
    }
}

#[tokio::test]
async fn an_invalid_request_keeps_its_cause() {
    let call = retry_block!(attempt = attempt, async {
        send(with_idempotency_key(create_client().post("no url"), attempt)).await
    });
    let error = anyhow::Error::new(call.await.unwrap_err());
    assert!(format!("{error:#}").contains("relative URL"), "{error:#}");
}

#[tokio::test]
async fn a_new_key_after_a_confirmed_write_is_sent_only_with_a_new_payload() {
    const RANDOM_KEY: &str = "5f0c1d2e-9b7a-4c3d-8e1f-0a1b2c3d4e5f";
    for (bodies, key, is_sent) in [
        (["item 1", "item 2"], "order-2", true),
        (["item 1", "item 2"], RANDOM_KEY, true),
        (["", ""], "order-2", true),
        (["", ""], RANDOM_KEY, false),
        (["", ""], "01JGZ8XKQ4M7RWTN3V5YHP2S9K", false),
        (["", ""], "V1StGXR8_Z5jdHi6B-myT", false),
        (["", ""], "tz4a98xxat96iws9zmbrgj3a", false),
        (["", ""], "invoice-2027-item-2", true),
        (["blue-widget-extra-large", "green-widget-extra-large"], "order-2", true),
        (["id=01JGZ8XKQ4M7RWTN3V5YHP2S9K", "id=01JGZ8XM2TQ6W4YRK8NPZ3HV7S"], "order-2", false),
        (["pay", "pay"], "order-2", false),
        (["pay at 1700000000", "pay at 1700000001"], "order-2", false),
        (["at 2027-01-06T10:00:00Z", "at 2027-01-06T10:00:01Z"], "order-2", false),
    ] {
        let (server, index) = (Server::start([create_ok_reply()]).await, Cell::new(0));
        let call = retry_block!(when_ok = |index| *index == 0, async {
            let post = create_client().post(&server.url).body(bodies[index.get()]);
            send(post.header("idempotency-key", ["order-1", key][index.get()])).await?;
            index.set(1);
            Ok::<_, http::Error>(server.count_requests("POST") - 1)
        });
        assert_eq!(Harness::new().run(call).await.is_ok(), is_sent, "{bodies:?} {key}");
    }
}

#[tokio::test]
async fn a_final_error_tells_of_an_earlier_possible_write() {
    for (first_reply, may_have_applied) in [
        (create_lost_reply(), true),
        (create_status_reply(502), true),
        (create_status_reply(429), false),
    ] {
        for method in ["PUT", "DELETE", "POST", "GET"] {
            let server = Server::start([
                first_reply.clone(),
                create_status_reply(429),
                create_status_reply(404),
            ])
            .await;
            let request = || {
                create_client()
                    .request(method.parse().unwrap(), &server.url)
                    .header("idempotency-key", "k")
            };
            let error = fetch_with_retries(&Harness::new(), request).await.unwrap_err();
            assert_eq!(error.http_status(), Some(404));
            assert_eq!(error.may_have_applied(), may_have_applied && method != "GET", "{method}");
        }
    }
}

#[tokio::test]
async fn a_final_error_tells_of_a_write_that_ended_after_it() {
    for method in ["POST", "PUT", "GET"] {
        let missing = Server::start([create_status_reply(404)]).await;
        let server = Server::start([create_ok_reply()]).await;
        let call = retry_block!(async {
            let result = send(create_client().get(&missing.url)).await;
            send(create_client().request(method.parse().unwrap(), &server.url)).await?;
            result
        });
        let error = call.await.unwrap_err();
        assert_eq!(error.may_have_applied(), method != "GET", "{method}");
    }
}

#[tokio::test]
async fn a_final_error_tells_of_a_write_in_the_same_poll() {
    let server = Server::start([create_ok_reply()]).await;
    let call = retry_block!(async {
        send(create_client().post(&server.url)).await?;
        send(create_client().get("no url")).await
    });
    assert!(call.await.unwrap_err().may_have_applied());
}

#[tokio::test]
async fn a_request_that_is_declared_idempotent_is_retried_and_is_no_effect() {
    let (tokens, orders) = (
        Server::start([create_lost_reply(), create_ok_reply()]).await,
        Server::start([create_lost_reply(), create_status_reply(404)]).await,
    );
    let call = retry_block!(async {
        send_idempotent(create_client().post(&tokens.url)).await?;
        send(create_client().get(&orders.url)).await
    });
    assert_eq!(Harness::new().run(call).await.unwrap_err().http_status(), Some(404));
    assert_eq!((tokens.count_requests("POST"), orders.count_requests("GET")), (3, 2));
}

/// [`send_attempts`] in a nested call, which uses the `Attempt` of the enclosing one.
async fn send_nested_attempts(
    server: &Server,
    is_idempotent: bool,
    attempts: &[&[&'static str]],
) -> anyhow::Result<()> {
    let call = retry_block!(max = 1, on(http::Error), attempt = outer_attempt, async {
        let send_bodies = async |index: u32| {
            // All keys are assigned in one poll.
            let create_post = |body: &&'static str| {
                with_idempotency_key(create_client().post(&server.url).body(*body), outer_attempt)
            };
            for post in attempts[index as usize].iter().map(create_post).collect::<Vec<_>>() {
                send(post).await?;
            }
            Ok::<_, http::Error>(index as usize + 1 < attempts.len())
        };
        if is_idempotent {
            retry_block!(idempotent, when_ok = |has_next| *has_next, attempt = attempt, async {
                send_bodies(attempt.number() - 1).await
            })
            .await?;
        } else {
            retry_block!(when_ok = |has_next| *has_next, attempt = attempt, async {
                send_bodies(attempt.number() - 1).await
            })
            .await?;
        }
        anyhow::Ok(())
    });
    Harness::new().run(call).await
}

#[tokio::test]
async fn a_write_that_a_nested_call_repeats_keeps_its_key() {
    type Case = (&'static [&'static [&'static str]], usize, &'static str);
    // The nested call's attempts, the index of the lost reply, and the requests.
    let cases: [Case; 6] = [
        (&[&["a"], &["a"]], 0, "a0 a0"),
        (&[&["a", "a"], &["a", "a", "a"]], 1, "a0 a1 a0 a1 a4"),
        (&[&["a", "b"], &["b", "a"]], 9, "a0 b1 b1 a0"),
        (&[&["a", "b"], &["b", "c"]], 1, "a0 b1 b1 c3"),
        (&[&["a", "x"], &["a", "y"]], 1, "a0 x1 a0 y1"),
        (&[&["a"], &["b"]], 9, "a0 b1"),
    ];
    for is_idempotent in [true, false] {
        for (attempts, lost_index, expected) in cases {
            let mut script = vec![create_ok_reply(); 11];
            script[lost_index] = create_lost_reply();
            let server = Server::start(script).await;
            send_nested_attempts(&server, is_idempotent, attempts).await.unwrap();
            assert_eq!(list_requests(&server).join(" "), expected, "{attempts:?}");
        }
        let server = Server::start([create_ok_reply()]).await;
        let attempts: [&[_]; 2] = [&["at 1700000000"], &["at 1700000001"]];
        send_nested_attempts(&server, is_idempotent, &attempts).await.unwrap_err();
        assert_eq!(server.count_requests("POST"), 1);
    }
}

#[tokio::test]
async fn a_nested_write_keeps_its_key_across_hosts_and_enclosing_attempts() {
    let hosts = [
        Server::start([create_ok_reply(), create_lost_reply()]).await,
        Server::start([create_ok_reply()]).await,
    ];
    let call = retry_block!(max = 2, when_ok = |_| true, attempt = outer_attempt, async {
        retry_block!(idempotent, attempt = attempt, when_ok = |number| *number < 3, async {
            for _ in 0..2 {
                let post = create_client().post(&hosts[usize::from(attempt.number() > 1)].url);
                send(with_idempotency_key(post.body("a"), outer_attempt)).await?;
            }
            Ok::<_, http::Error>(attempt.number())
        })
        .await
    });
    Harness::new().run(call).await.unwrap();
    assert_eq!(list_requests(&hosts[1]).join(" "), "a0 a1 a0 a1 a0 a1 a0 a1");
    for (first, second) in hosts[0].get_requests().iter().zip(hosts[1].get_requests()).take(2) {
        assert_eq!(first.get_header("idempotency-key"), second.get_header("idempotency-key"));
    }
}

#[tokio::test]
async fn a_final_error_tells_of_a_repeatable_write_that_was_redirected() {
    for method in ["PUT", "DELETE", "GET"] {
        let server =
            Server::start([create_redirect_reply(303, "/result"), create_status_reply(404)]).await;
        let request = create_client().request(method.parse().unwrap(), &server.url);
        let error = send(request).await.unwrap_err();
        assert_eq!(error.may_have_applied(), method != "GET", "{method}");
    }
}
