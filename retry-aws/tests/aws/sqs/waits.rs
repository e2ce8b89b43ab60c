//! The visibility timeout.

use super::*;
use crate::fake::make_error;

fn build_redelivery(times: &str, order: &str) -> Value {
    set_attribute(build_message("a", order), "ApproximateReceiveCount", times)
}

/// A healthy queue with one attribute changed.
fn build_queue_with_attribute(name: &'static str, value: Value) -> Fake {
    Fake::new(move |action, request| match action {
        "GetQueueAttributes" => {
            let mut reply = build_attributes(request);
            reply["Attributes"][name] = value.clone();
            reply["Attributes"].as_object_mut().unwrap().retain(|_, value| !value.is_null());
            make_success(&reply)
        }
        _ => reply_normally(action, request),
    })
}

#[tokio::test(start_paused = true)]
async fn the_wait_follows_the_receive_count_the_policy_and_the_hint() {
    let fixture = ConsumerFixture::new("q").await;
    for (receives, order, seconds) in [
        ("1", "transient", 10),
        ("2", "transient", 20),
        // Past the policy's `max` and the invocation's deadline, neither of which applies.
        ("4", "transient", 80),
        ("1000", "transient", 100),
        ("many", "transient", 10),
        ("1", "hint 3", 10),
        ("1", "hint 45", 45),
        ("1", "hint 3600", 3600),
        ("1", "hint 18446744073709551615", 36_000),
    ] {
        fixture.handle(&[build_redelivery(receives, order)]).await;
        assert_eq!(fixture.get_visibility_timeouts()["a"], seconds, "{receives}, {order}");
    }
}

#[tokio::test(start_paused = true)]
async fn the_default_wait_triples_up_to_fifteen_minutes() {
    let mut fixture = ConsumerFixture::new("q").await;
    let queue = connect(&fixture.fake, "q").await.unwrap();
    fixture.consumer = Consumer::idempotent(queue).report_batch_item_failures();
    for (receives, backoff) in (1..).zip([5, 15, 45, 135, 405, 900, 900]) {
        fixture.handle(&[build_redelivery(&format!("{receives}"), "transient")]).await;
        let seconds = fixture.get_visibility_timeouts()["a"].as_u64().unwrap();
        let jittered = backoff / 2..=(backoff * 3 / 2 + 1).min(900);
        assert!(jittered.contains(&seconds), "{seconds} s after receive {receives}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_wait_is_rounded_up_and_ignores_the_budget() {
    let mut fixture = ConsumerFixture::new("q").await;
    fixture.consumer =
        fixture.consumer.policy(policy!(base_ms = 300, budget_ms = 400, jitter = none));
    fixture.handle(&[build_redelivery("3", "transient")]).await;
    assert_eq!(fixture.get_visibility_timeouts()["a"], 2);
}

#[tokio::test(start_paused = true)]
async fn waits_end_before_the_message_expires() {
    let fake = build_queue_with_attribute("MessageRetentionPeriod", json!("600"));
    let fixture = ConsumerFixture::with(fake, "q", Consumer::idempotent).await;
    fixture.handle(&[build_redelivery("1", "hint 3600")]).await;
    assert_eq!(fixture.get_visibility_timeouts()["a"], 100);

    // The remaining retention is shared among the remaining waits, with one share spare.
    for (age_seconds, receives, expected) in [(290, "1", 51), (289, "4", 103), (9999, "1", 0)] {
        let sent_ms = crate::process::get_unix_ms() - age_seconds * 1000;
        fixture
            .handle(&[set_attribute(
                build_redelivery(receives, "hint 3600"),
                "SentTimestamp",
                &sent_ms.to_string(),
            )])
            .await;
        assert_eq!(fixture.get_visibility_timeouts()["a"], expected, "{age_seconds}");
    }
}

#[tokio::test(start_paused = true)]
async fn the_last_receive_outwaits_a_claim_that_may_have_crashed() {
    let store = build_idempotency().lease(Duration::from_mins(10));
    let fixture =
        ConsumerFixture::with(Fake::new(reply_normally), "q", |q| Consumer::once(q, store.clone()))
            .await;
    tokio::spawn(async move { store.run("a", "ok", pending::<Result<(), Class>>).await });
    tokio::task::yield_now().await;

    assert_eq!(fixture.handle(&[build_redelivery("1", "ok")]).await, ["a"]);
    assert_eq!(fixture.get_visibility_timeouts()["a"], 10);
    assert_eq!(fixture.handle(&[build_redelivery("4", "ok")]).await, ["a"]);
    assert!((599..=601).contains(&fixture.get_visibility_timeouts()["a"].as_u64().unwrap()));
    assert!(fixture.worker.list_started().is_empty());
}

#[tokio::test(start_paused = true)]
async fn one_request_hides_ten_messages() {
    let fixture = ConsumerFixture::new("q").await;
    let messages: Vec<_> = (0..25).map(|id| build_message(&id.to_string(), "transient")).collect();
    fixture.handle(&messages).await;
    assert_eq!(fixture.get_visibility_timeouts().as_object().unwrap().len(), 25);
    assert_eq!(fixture.fake.list_bodies("ChangeMessageVisibilityBatch").len(), 3);
}

#[tokio::test(start_paused = true)]
async fn a_message_still_fails_if_sqs_refuses_fails_or_hangs() {
    let entry = json!({ "Id": "0", "SenderFault": true, "Code": "ReceiptHandleIsInvalid" });
    let refusal = make_success(&json!({ "Successful": [], "Failed": [entry] }));
    for reply in [refusal, make_error(500, "InternalError"), None] {
        let fake = Fake::new(move |action, request| match action {
            "ChangeMessageVisibilityBatch" => reply.clone(),
            _ => reply_normally(action, request),
        });
        let fixture = ConsumerFixture::with(fake, "q", Consumer::idempotent).await;
        assert_eq!(
            fixture.handle(&[build_message("a", "transient"), build_message("b", "ok")]).await,
            ["a"]
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_queue_without_a_dead_letter_queue_is_refused() {
    for (policy, message) in [
        (Value::Null, "no dead-letter queue"),
        (json!(""), "no dead-letter queue"),
        (json!("{"), "no valid RedrivePolicy"),
    ] {
        let error =
            connect(&build_queue_with_attribute("RedrivePolicy", policy), "q").await.unwrap_err();
        assert!(error.to_string().contains(message), "{error}");
    }
}
