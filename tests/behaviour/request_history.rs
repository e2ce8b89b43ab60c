//! What a call remembers of its attempts' requests and failures, and the bounds on that.

use std::collections::HashSet;

use retry_core::request::{RequestGuard, RequestId, RequestOutcome};
use retry_core::testing::Harness;
use retry_core::{Class, StopReason, Transient, Verdict, retry, retry_block};
use tokio::task::yield_now;

use crate::support::*;

fn send_with_generated_key(path: &str, payload: &str, outcome: RequestOutcome) -> String {
    let id = RequestId::new("shop", path, &[payload.as_bytes()]);
    let (guard, key) = RequestGuard::start_write_with_generated_key(id).unwrap();
    guard.finish(outcome);
    key.to_string()
}

/// Sends a keyed write to each of `request_count` paths, one in each poll.
async fn send_keyed_writes(prefix: u32, request_count: usize) {
    for index in 0..request_count {
        let id = RequestId::new("shop", &format!("/{prefix}/{index}"), &[]);
        RequestGuard::start_keyed_write(id, b"key").unwrap().finish(RequestOutcome::Applied);
        yield_now().await;
    }
}

#[test]
fn a_generated_key_is_reused_only_if_nothing_but_a_timestamp_differs() {
    for (path, payload, expected_key_count) in [
        ("/orders", "plum, 1700000001", 1),
        ("/orders", "kiwi, 1700000001", 2),
        ("/refunds", "plum, 1700000000", 2),
    ] {
        let requests = [("/orders", "plum, 1700000000"), (path, payload)];
        let mut keys = HashSet::new();
        let call = || {
            retry_block!(max = 2, idempotent, attempt = attempt, keep(keys), {
                let (path, payload) = requests[attempt.number() as usize - 1];
                keys.insert(send_with_generated_key(path, payload, RequestOutcome::Unknown));
                Reply::Err(Busy)
            })
        };
        Harness::new().run_blocking(call).unwrap_err();
        assert_eq!(keys.len(), expected_key_count, "{path} {payload}");
    }
}

#[tokio::test(start_paused = true)]
async fn more_than_1024_keyed_requests_in_an_attempt_are_an_effect() {
    for (request_count, expected) in [(1024, StopReason::Attempts), (1025, StopReason::Uncertain)] {
        let call = retry_block!(max = 1, async {
            send_keyed_writes(0, request_count).await;
            Reply::Err(Busy)
        });
        assert_eq!(collect_stop_reasons(call).await.1, [expected]);
    }
}

#[tokio::test(start_paused = true)]
async fn only_the_requests_before_the_latest_2048_are_evicted() {
    let mut keys = Vec::new();
    let call = retry_block!(max = 4, attempt = attempt, keep(keys), async {
        match attempt.number() {
            2 => send_keyed_writes(2, 1024).await,
            3 => send_keyed_writes(3, 1023).await,
            _ => keys.extend(
                ["/a", "/b"].map(|path| send_with_generated_key(path, "", RequestOutcome::Applied)),
            ),
        }
        Reply::Err(Busy)
    });
    Harness::new().run(call).await.unwrap_err();
    assert_ne!(keys[0], keys[2]);
    assert_eq!(keys[1], keys[3]);
}

#[tokio::test(start_paused = true)]
async fn the_event_names_the_earlier_of_two_writes() {
    let harness = Harness::new();
    let call = retry_block!(async {
        for name in ["POST /charges", "POST /receipts"] {
            RequestGuard::start_write(name).finish(RequestOutcome::Applied);
            yield_now().await;
        }
        Reply::Err(Busy)
    });
    harness.run(call).await.unwrap_err();
    let event = format!("{:?}", harness.events()[0]);
    assert!(event.contains("POST /charges"), "{event}");
}

#[tokio::test(start_paused = true)]
async fn a_nested_call_that_stops_polling_keeps_its_retries() {
    #[retry(idempotent, when_ok = |_| true)]
    fn poll_status(service: &Service) -> Reply {
        service.send_request_blocking()
    }

    let service = Service::with_script([None, None, None, Some(Busy)]);
    let call = || retry_block!(max = 2, { poll_status(&service).and(Reply::Err(Busy)) });
    Harness::new().run_blocking(call).unwrap_err();
    assert_eq!(service.get_request_count(), 6);
}

#[test]
fn a_possible_effect_that_is_set_after_reclassifying_makes_a_repeat_unsafe() {
    let reclassify = |mut verdict: Verdict| {
        verdict.class = Class::Transient;
        verdict
    };
    let uncertain = Verdict::new(Class::Uncertain);
    assert!(reclassify(uncertain.with_possible_effect(true)).is_safe_to_repeat());
    assert!(!reclassify(uncertain).with_possible_effect(true).is_safe_to_repeat());
    let declared_safe = Verdict::new(Class::Transient).with_safe_repeat(true);
    assert!(declared_safe.with_possible_effect(true).is_safe_to_repeat());
}
