//! The shipped order worker, with a fault at each of its requests.

use serde_json::json;

use super::deployment::Deployment;
use super::proxy::{Fault, SERVER_ERROR, Step};
use crate::examples::order_worker;
use crate::examples::orders::stack::sum_cents;
use crate::process::{is_child, parse_metric_lines};
use crate::support::make_moto_config;

const ENTRY_POINT: &str =
    "worker::example::a_duplicate_is_acknowledged_and_a_bad_message_is_dead_lettered";

async fn assert_totals(deployment: &Deployment, order_count: u32) {
    let (config, cents) = (make_moto_config(), order_count * 100);
    assert_eq!(
        sum_cents(&config, &deployment.orders_table, "").await.unwrap(),
        (order_count, cents)
    );
    assert_eq!(sum_cents(&config, &deployment.state_table, "customer#").await.unwrap(), (1, cents));
}

#[tokio::test]
async fn a_duplicate_is_acknowledged_and_a_bad_message_is_dead_lettered() {
    if is_child() {
        return Box::pin(order_worker::serve()).await.unwrap();
    }
    let mut deployment = Deployment::create(ENTRY_POINT).await;
    let order = json!({ "id": "7", "customer": "a", "cents": 100 });
    deployment.send_messages(&[order.clone(), json!("poison"), order]).await;
    deployment.drain_queue().await;
    assert_totals(&deployment, 1).await;
    assert_eq!(deployment.list_dead_letters().await, ["poison"]);
    let output = deployment.stop_function().await;
    assert_eq!(parse_metric_lines(output).len(), 5, "one for each receive of the poison");
    assert_eq!(output.matches(" retry_aws: message failed").count(), 5, "{output}");

    // The order itself refuses another amount, once its record has expired.
    let request = deployment.dynamodb.delete_item().table_name(&deployment.state_table);
    let id = aws_sdk_dynamodb::types::AttributeValue::S(r#"["order","7"]"#.into());
    request.key("id", id).send().await.unwrap();
    deployment.send_messages(&[json!({ "id": "7", "customer": "a", "cents": 5 })]).await;
    deployment.drain_queue().await;
    assert_totals(&deployment, 1).await;
    assert_eq!(deployment.list_dead_letters().await.len(), 2);
}

#[tokio::test]
async fn every_order_is_counted_once_whichever_request_fails_or_is_killed() {
    let mut deployment = Deployment::create(ENTRY_POINT).await;
    let mut order_count = 0;
    for fault in [Fault::KillBefore, Fault::KillAfter, Fault::LoseReply, SERVER_ERROR] {
        // A new process reads the shared breaker, and a release follows only a failed save.
        for step in [Step::Claim, Step::Read, Step::Save, Step::Complete, Step::Release] {
            deployment.stop_function().await;
            let faulty_invocation = deployment.proxy.lock_state().await.invocation_number + 1;
            deployment
                .inject_faults(move |request| match request.step {
                    _ if request.invocation_number != faulty_invocation => None,
                    Step::Save if step == Step::Release => Some(Fault::LoseReply),
                    other => (other == step).then_some(fault),
                })
                .await;
            order_count += 1;
            let order = json!({ "id": order_count.to_string(), "customer": "a", "cents": 100 });
            // The second copy arrives after the fault, as a duplicate.
            for _ in 0..2 {
                deployment.send_messages(std::slice::from_ref(&order)).await;
                deployment.drain_queue().await;
                assert_totals(&deployment, order_count).await;
            }
            let faults = std::mem::take(&mut deployment.proxy.lock_state().await.faults);
            assert!(faults.contains(&fault), "{fault:?} was not injected at {step:?}");
            assert!(deployment.list_dead_letters().await.is_empty(), "{fault:?} at {step:?}");
        }
    }
}
