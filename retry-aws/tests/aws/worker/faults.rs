//! One fault at a time, on ten orders with five receives each.

use aws_sdk_dynamodb::types::AttributeValue;
use aws_sdk_sqs::types::QueueAttributeName;
use serde_json::{Value, json};

use super::deployment::{Deployment, VISIBILITY_SECONDS};
use super::function::{ChargeMode, serve_invocations};
use super::proxy::{Fault, SERVER_ERROR, Step};
use crate::process::{get_unix_ms, is_child, parse_metric_lines};

pub const ENTRY_POINT: &str =
    "worker::faults::a_new_order_takes_two_store_requests_and_a_duplicate_one";

fn build_orders(mode: ChargeMode) -> Vec<Value> {
    (0..10)
        .map(|index| json!({ "id": format!("order-{index}"), "cents": 100, "mode": mode }))
        .collect()
}

async fn deploy_with_orders(mode: ChargeMode) -> Deployment {
    let deployment = Deployment::create(ENTRY_POINT).await;
    deployment.send_messages(&build_orders(mode)).await;
    deployment
}

/// Drains the queue. A fault must have been injected, and every order charged once and stored.
async fn assert_recovers(deployment: &mut Deployment) {
    deployment.drain_queue().await;
    let (stored, dead_letters) =
        (deployment.list_stored_orders().await, deployment.list_dead_letters().await);
    assert_eq!((stored.len(), dead_letters.len()), (10, 0), "{}", deployment.stop_function().await);
    let state = deployment.proxy.lock_state().await;
    assert_eq!(state.charge_counts.values().collect::<Vec<_>>(), [&1; 10]);
    assert!(!state.faults.is_empty());
}

#[tokio::test]
async fn a_new_order_takes_two_store_requests_and_a_duplicate_one() {
    if is_child() {
        return Box::pin(serve_invocations()).await.unwrap();
    }
    let mut deployment = Deployment::create(ENTRY_POINT).await;
    for expected_count in [20, 10] {
        deployment.send_messages(&build_orders(ChargeMode::Unkeyed)).await;
        deployment.drain_queue().await;
        let steps = std::mem::take(&mut deployment.proxy.lock_state().await.steps);
        assert_eq!(steps.iter().filter(|step| step.is_store_request()).count(), expected_count);
    }
    assert_eq!(deployment.list_stored_orders().await.len(), 10);
}

#[tokio::test]
async fn any_step_can_fail_for_a_whole_invocation() {
    use Step::{Charge, Claim, Complete, Read, Release, Save};
    for (steps, fault) in [
        (&[Save][..], SERVER_ERROR),
        (&[Save], Fault::LoseReply),
        (&[Read], SERVER_ERROR),
        (&[Charge], SERVER_ERROR),
        (&[Claim], Fault::LoseReply),
        (&[Save, Release], SERVER_ERROR),
        (&[Claim, Read, Save, Complete, Release], SERVER_ERROR),
    ] {
        let mut deployment = deploy_with_orders(ChargeMode::Keyed).await;
        deployment
            .inject_faults(move |request| {
                (request.invocation_number == 1 && steps.contains(&request.step)).then_some(fault)
            })
            .await;
        assert_recovers(&mut deployment).await;
    }
}

#[tokio::test]
async fn a_keyed_charge_can_outlast_the_invocation_or_a_timeout() {
    for (mode, timeout_ms) in [
        (ChargeMode::Keyed, 5000),
        (ChargeMode::KeyedWithAttemptTimeout, 30_000),
        (ChargeMode::KeyedWithClientTimeout, 30_000),
    ] {
        let mut deployment = deploy_with_orders(mode).await;
        deployment
            .inject_faults(|request| {
                (request.invocation_number == 1 && request.step == Step::Charge)
                    .then_some(Fault::Hang)
            })
            .await;
        deployment.timeout_ms = timeout_ms;
        deployment.invoke_function().await;
        assert!(deployment.list_stored_orders().await.is_empty());
        deployment.timeout_ms = 30_000;
        assert_recovers(&mut deployment).await;
        if mode == ChargeMode::Keyed {
            // Each message makes one read and one charge, which is dropped at the deadline.
            let line = &parse_metric_lines(deployment.stop_function().await)[0];
            assert_eq!(line["Calls"], 20);
            assert_eq!(line["GiveUpReasons"], json!({ "dropped": 10 }));
        }
    }
}

#[tokio::test]
async fn a_store_request_can_outlast_the_invocation() {
    for step in [Step::Claim, Step::Complete] {
        let mut deployment = deploy_with_orders(ChargeMode::Keyed).await;
        deployment
            .inject_faults(move |request| {
                (request.invocation_number == 1 && request.step == step).then_some(Fault::Hang)
            })
            .await;
        deployment.timeout_ms = 5000;
        deployment.invoke_function().await;
        deployment.timeout_ms = 30_000;
        assert_recovers(&mut deployment).await;
    }
}

#[tokio::test]
async fn a_denied_store_backs_off_and_its_code_is_logged_and_counted() {
    let mut deployment = deploy_with_orders(ChargeMode::Unkeyed).await;
    let denial = Fault::Reject(400, "AccessDeniedException");
    deployment
        .inject_faults(move |request| {
            (request.step.is_store_request() && request.elapsed_seconds < 60).then_some(denial)
        })
        .await;
    assert_recovers(&mut deployment).await;
    let output = deployment.stop_function().await;
    assert!(output.contains(r#"store_error="AccessDeniedException""#), "{output}");
    let line = &parse_metric_lines(output)[0];
    assert_eq!(line["StoreErrorCodes"], json!({ "AccessDeniedException": 10 }));
    assert_eq!((&line["Deliveries"], &line["FirstDeliveries"]), (&json!(10), &json!(10)));
}

#[tokio::test]
async fn a_throttled_claim_does_not_use_up_a_receive() {
    let mut deployment = deploy_with_orders(ChargeMode::Unkeyed).await;
    let mut throttled_ids = std::collections::HashSet::new();
    deployment
        .inject_faults(move |request| {
            (request.step == Step::Claim && throttled_ids.insert(request.id.clone()))
                .then_some(Fault::Reject(400, "ProvisionedThroughputExceededException"))
        })
        .await;
    assert_recovers(&mut deployment).await;
    assert_eq!(deployment.proxy.lock_state().await.invocation_number, 1);
}

#[tokio::test]
async fn a_killed_order_is_in_doubt_through_a_redrive_until_an_operator_releases_it() {
    for (step, fault, charge_count, is_saved) in [
        (Step::Charge, Fault::KillBefore, 0, false),
        (Step::Charge, Fault::KillAfter, 1, false),
        (Step::Complete, Fault::KillBefore, 1, true),
    ] {
        let mut deployment = Deployment::create(ENTRY_POINT).await;
        deployment.send_messages(&build_orders(ChargeMode::Unkeyed)[..1]).await;
        deployment
            .inject_faults(move |request| {
                (request.invocation_number == 1 && request.step == step).then_some(fault)
            })
            .await;
        let start_ms = get_unix_ms();
        deployment.invoke_function().await;
        let lease_ends_ms = deployment.list_leases().await[0].1;
        assert!((start_ms + 30_000..get_unix_ms() + 35_000).contains(&lease_ends_ms));

        deployment.drain_queue().await;
        assert_eq!(deployment.proxy.lock_state().await.elapsed_seconds, VISIBILITY_SECONDS);
        let (idempotency, queue) = deployment.connect_operator().await;
        assert_eq!(queue.redrive(None, |_| {}).await.unwrap().moved, 1);
        deployment.drain_queue().await;
        assert_eq!(deployment.list_dead_letters().await.len(), 1);
        assert_eq!(deployment.list_stored_orders().await.len(), usize::from(is_saved));
        assert_eq!(
            deployment.proxy.lock_state().await.charge_counts.values().sum::<u32>(),
            charge_count
        );
        assert_eq!(
            deployment.stop_function().await.matches("failure of order-0: InDoubt").count(),
            9
        );

        assert_eq!(idempotency.list_in_doubt().await.unwrap(), ["order-0"]);
        if charge_count == 0 {
            assert!(idempotency.release_in_doubt("order-0").await.unwrap());
            queue.redrive(None, |_| {}).await.unwrap();
            deployment.drain_queue().await;
            assert_eq!(deployment.list_stored_orders().await.len(), 1);
            assert_eq!(deployment.proxy.lock_state().await.charge_counts["order-0"], 1);
            assert!(deployment.list_dead_letters().await.is_empty());
        }
    }
}

#[tokio::test]
async fn a_duplicate_may_differ_only_in_fields_that_the_handler_ignores() {
    let mut deployment = Deployment::create(ENTRY_POINT).await;
    let changed = json!({ "id": "7", "cents": 200, "mode": "Unkeyed", "trace": "a" });
    deployment
        .send_messages(&[
            json!({ "id": "7", "cents": 100, "mode": "Unkeyed", "trace": "a" }),
            json!({ "id": "7", "cents": 100, "mode": "Unkeyed", "trace": "b" }),
            json!({ "id": "7", "cents": 100, "mode": "Unkeyed" }),
            changed.clone(),
        ])
        .await;
    deployment.drain_queue().await;
    assert_eq!(deployment.list_dead_letters().await, [changed]);
    assert_eq!(deployment.proxy.lock_state().await.charge_counts["7"], 1);
}

#[tokio::test]
async fn a_record_that_the_first_release_wrote_acknowledges_its_duplicate() {
    let mut deployment = Deployment::create(ENTRY_POINT).await;
    let fixture: Value = include_str!("consumer_record.json").parse().unwrap();
    let mut request = deployment.dynamodb.put_item().table_name(&deployment.state_table);
    for (name, value) in fixture.as_object().unwrap() {
        let value = match (name.as_str(), value["N"].as_str()) {
            // The fixture's own expiry will pass.
            ("expires_ms", _) => AttributeValue::N((get_unix_ms() + 3_600_000).to_string()),
            (_, Some(number)) => AttributeValue::N(number.into()),
            (_, None) => AttributeValue::S(value["S"].as_str().unwrap().into()),
        };
        request = request.item(name, value);
    }
    request.send().await.unwrap();
    let [original, changed] =
        [1999, 5].map(|cents| json!({ "id": "order-7", "cents": cents, "trace": "a1" }));
    deployment.send_messages(&[original, changed.clone()]).await;
    deployment.drain_queue().await;
    assert_eq!(deployment.list_dead_letters().await, [changed]);
    assert!(deployment.proxy.lock_state().await.charge_counts.is_empty());
}

#[tokio::test]
async fn a_failing_message_in_a_backlog_reaches_the_dead_letter_queue_before_it_expires() {
    for backlog_minutes in [55, 59] {
        let mut deployment = Deployment::create(ENTRY_POINT).await;
        deployment.set_queue_attribute(QueueAttributeName::MessageRetentionPeriod, 3600).await;
        deployment.backlog_seconds = backlog_minutes * 60;
        deployment.send_messages(&build_orders(ChargeMode::Keyed)[..1]).await;
        let denial = Fault::Reject(400, "AccessDeniedException");
        deployment
            .inject_faults(move |request| (request.step == Step::Claim).then_some(denial))
            .await;
        deployment.drain_queue().await;
        assert_eq!(deployment.list_dead_letters().await.len(), 1);
        let elapsed_seconds = deployment.proxy.lock_state().await.elapsed_seconds;
        assert!(
            (1..3600 - deployment.backlog_seconds).contains(&elapsed_seconds),
            "{elapsed_seconds}"
        );
    }
}
