//! Which messages run, and which are acknowledged.

use std::num::NonZeroUsize;
use std::sync::Arc;

use super::*;
use crate::process::get_unix_ms;

const NONE: [&str; 0] = [];

fn build_group_message(id: &str, order: &str) -> Value {
    set_attribute(build_message(id, order), "MessageGroupId", &id[..1])
}

fn one_at_a_time(queue: Queue) -> Consumer {
    Consumer::idempotent(queue).concurrency(NonZeroUsize::MIN)
}

#[tokio::test(start_paused = true)]
async fn a_batch_that_succeeds_makes_no_request() {
    let fixture = ConsumerFixture::new("q").await;
    assert_eq!(fixture.handle(&[]).await, NONE);
    assert_eq!(
        fixture.handle(&[build_message("a", "take 20"), build_message("b", "take 20")]).await,
        NONE
    );
    assert_eq!(fixture.fake.list_actions(), ["GetQueueAttributes"]);
}

#[tokio::test(start_paused = true)]
async fn every_kind_of_failure_fails_only_its_own_message() {
    let kinds = ["hang", "panic", "permanent", "transient", "uncertain"];
    let mut messages: Vec<_> = kinds.iter().map(|kind| build_message(kind, kind)).collect();
    messages.push(json!({ "messageId": "x-not-json", "receiptHandle": "x", "body": "{" }));
    messages.push(json!({ "messageId": "y-no-body" }));
    messages.push(build_message("fine", "ok"));

    let fixture = ConsumerFixture::new("q").await;
    assert_eq!(
        fixture.handle(&messages).await,
        [&kinds[..], &["x-not-json", "y-no-body"]].concat()
    );
    let hidden = json!({ "hang": 10, "panic": 10, "permanent": 0, "transient": 10, "uncertain": 10, "x": 0 });
    assert_eq!(fixture.get_visibility_timeouts(), hidden);
}

#[tokio::test(start_paused = true)]
async fn by_default_a_failure_fails_the_batch_and_what_is_done_is_deleted() {
    let (fake, worker) = (Fake::new(reply_normally), Worker::default());
    let consumer = Consumer::idempotent(connect(&fake, "q").await.unwrap());
    let handle = |messages: &[Value]| {
        consumer.handle(build_event(messages), |order| worker.run_command(order))
    };

    assert_eq!(list_failed_ids(handle(&[build_message("a", "ok")]).await.unwrap()), NONE);
    let error =
        handle(&[build_message("b", "ok"), build_message("c", "transient")]).await.unwrap_err();
    assert!(matches!(error, Error::BatchFailed { failed: 1, total: 2 }), "{error}");
    let deleted =
        json!({ "QueueUrl": format!("{URL}q"), "Entries": [{ "Id": "0", "ReceiptHandle": "b" }] });
    assert_eq!(fake.list_bodies("DeleteMessageBatch"), [deleted]);
}

#[tokio::test(start_paused = true)]
async fn a_failure_holds_back_the_rest_of_its_fifo_group_and_no_other() {
    let messages = [
        build_group_message("a1", "take 2"),
        build_group_message("b1", "take 1"),
        build_group_message("a2", "transient"),
        build_group_message("b2", "ok b2"),
        build_group_message("a3", "ok a3"),
    ];
    let fifo = ConsumerFixture::new("q.fifo").await;
    assert_eq!(fifo.handle(&messages).await, ["a2", "a3"]);
    assert_eq!(fifo.worker.list_started(), ["take 2", "take 1", "ok b2", "transient"]);
    assert_eq!(fifo.get_visibility_timeouts(), json!({ "a2": 10, "a3": 0 }));

    // On a standard queue, a group is about fairness and not order.
    assert_eq!(ConsumerFixture::new("q").await.handle(&messages).await, ["a2"]);
}

#[tokio::test(start_paused = true)]
async fn what_would_not_finish_is_handed_back_and_goes_first_next_time() {
    let fixture = ConsumerFixture::with(Fake::new(reply_normally), "q", one_at_a_time).await;
    let messages = ["a", "b", "c"].map(|id| build_message(id, "take 12"));
    assert_eq!(fixture.handle(&messages).await, ["c"]);
    assert_eq!(fixture.worker.list_started().len(), 2);
    assert_eq!(fixture.get_visibility_timeouts(), json!({ "c": 0 }));

    let returned = set_attribute(build_message("c", "take 12"), "ApproximateReceiveCount", "2");
    assert_eq!(
        fixture
            .handle(&[build_message("d", "take 12"), build_message("e", "take 12"), returned])
            .await,
        ["e"]
    );
}

#[tokio::test(start_paused = true)]
async fn nothing_starts_with_less_than_the_stated_time() {
    let make = |queue| one_at_a_time(queue).min_time(Duration::from_secs(25));
    let fixture = ConsumerFixture::with(Fake::new(reply_normally), "q", make).await;
    assert_eq!(
        fixture.handle(&[build_message("a", "take 4"), build_message("b", "ok")]).await,
        ["b"]
    );
    assert_eq!(fixture.worker.list_started(), ["take 4"]);
}

#[tokio::test(start_paused = true)]
async fn the_invocations_deadline_holds_without_a_guard_and_on_another_task() {
    let fixture = Arc::new(
        ConsumerFixture::with(Fake::new(reply_normally), "q", |q| {
            Consumer::once(q, build_idempotency())
        })
        .await,
    );
    let mut event = build_event(&[build_message("a", "hang")]);
    event.context.deadline = get_unix_ms() + 600_000;
    let batch = tokio::spawn(async move {
        fixture.consumer.handle_with(event, parse_command, |o| fixture.worker.run_command(o)).await
    });
    let response = tokio::time::timeout(Duration::from_mins(10), batch).await;
    assert_eq!(list_failed_ids(response.unwrap().unwrap().unwrap()), ["a"]);
}

#[tokio::test(start_paused = true)]
async fn with_a_store_only_work_that_had_no_effect_runs_again() {
    for (order, runs, acknowledged) in [
        ("ok", 1, true),
        ("transient", 2, false),
        ("permanent", 2, false),
        ("uncertain", 1, false),
        ("unreadable", 1, false),
        ("half-done", 1, false),
        ("panic", 1, false),
        ("hang", 1, false),
    ] {
        let (shared, mut started) = (MemoryStore::new(10), 0);
        // Two instances, the second after any claim of the first has lapsed.
        for _ in 0..2 {
            let store = Idempotency::new(shared.clone(), "test");
            let fixture =
                ConsumerFixture::with(Fake::new(reply_normally), "q", |q| Consumer::once(q, store))
                    .await;
            assert_eq!(
                fixture.handle(&[build_message("a", order)]).await.is_empty(),
                acknowledged,
                "{order}"
            );
            started += fixture.worker.list_started().len();
            tokio::time::advance(Duration::from_hours(1)).await;
        }
        assert_eq!(started, runs, "{order}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_message_sent_twice_runs_once_but_another_payload_is_not_a_duplicate() {
    let fixture = ConsumerFixture::with(Fake::new(reply_normally), "q", |queue| {
        Consumer::once(queue, build_idempotency())
    })
    .await;
    let messages = [
        json!({ "messageId": "first", "body": r#"{"id":"7","do":"take 1"}"# }),
        json!({ "messageId": "same", "body": r#"{ "do": "take 1", "id": "7" }"# }),
        json!({ "messageId": "changed", "body": r#"{"id":"7","do":"take 2"}"# }),
        json!({ "messageId": "key-panics", "body": "{}" }),
    ];
    let text = |body: &Value, field| body[field].as_str().unwrap().to_owned();
    let response = fixture.consumer.handle_by_key(
        build_event(&messages),
        |body| text(body, "id"),
        |body| fixture.worker.run_command(text(&body, "do")),
    );
    assert_eq!(list_failed_ids(response.await.unwrap()), ["changed", "key-panics"]);
    assert_eq!(fixture.worker.list_started(), ["take 1"]);
}

#[tokio::test(start_paused = true)]
async fn a_batch_that_cannot_be_answered_for_is_refused_whole() {
    let fixture = ConsumerFixture::new("q").await;
    for foreign in [
        json!({ "body": "1" }),
        json!({ "messageId": "" }),
        json!({ "messageId": "b", "eventSourceARN": format!("{ARN}other") }),
    ] {
        let event = build_event(&[build_message("a", "ok"), foreign]);
        let result =
            fixture.consumer.handle(event, |order| fixture.worker.run_command(order)).await;
        assert!(matches!(result, Err(Error::ForeignMessage { .. })));
    }
    assert_eq!(fixture.worker.list_started(), NONE);
}

#[tokio::test]
async fn logs_hold_no_body_and_no_error_message() {
    let log = tempfile::NamedTempFile::new().unwrap();
    let subscriber = tracing_subscriber::fmt().with_writer(log.reopen().unwrap()).finish();
    // With a single dispatcher, tracing asks only the thread that first reaches a log statement
    // whether it is enabled, and another test's thread would disable it for this one.
    let _second = tracing::Dispatch::new(tracing::subscriber::NoSubscriber::new());
    let _default = tracing::subscriber::set_default(subscriber);

    let fixture = ConsumerFixture::new("q").await;
    let event = build_event(&[
        build_message("first", "secret"),
        json!({ "messageId": "second", "body": "secret" }),
    ]);
    let fail = |order: String| async { Err(std::io::Error::other(order)) };
    fixture.consumer.handle(event, fail).await.unwrap();

    let log = std::fs::read_to_string(log.path()).unwrap();
    assert!(
        log.contains("first") && log.contains("Unparsable") && !log.contains("secret"),
        "{log}"
    );
}
