//! `TransactWriteItems` through a client that has the interceptor.

use std::time::Duration;

use aws_config::timeout::TimeoutConfig;
use aws_sdk_dynamodb::types::{AttributeValue, TransactWriteItem, Update};
use retry_aws::client;
use retry_aws::sdk::classify;
use retry_core::retry_block;

use crate::proxy::Fault;
use crate::{Fixture, get_number, make_string_attribute, support};

#[tokio::test]
async fn a_transaction_whose_outcome_was_unknown_is_applied_once() {
    for (is_idempotent, fault) in [
        (true, Fault::HangAfterApplying),
        (true, Fault::lost(true)),
        (false, Fault::lost(true)),
        (false, Fault::lost(false)),
        (false, Fault::FailAfterApplying(503)),
    ] {
        let fixture = Fixture::new().await;
        // A busy machine can only add timeouts, which must not change the total.
        let timeouts = TimeoutConfig::builder().operation_timeout(Duration::from_secs(1)).build();
        let config = support::retrying_config(&fixture.proxy.endpoint).into_builder();
        let client = client!(aws_sdk_dynamodb, &config.timeout_config(timeouts).build());
        let update = Update::builder()
            .table_name(&fixture.table)
            .key("id", make_string_attribute("customer"));
        let update = update.update_expression("ADD cents :cents");
        let update = update.expression_attribute_values(":cents", AttributeValue::N("100".into()));
        let item = TransactWriteItem::builder().update(update.build().unwrap()).build();
        let request = client.transact_write_items().transact_items(item);

        fixture.proxy.set_faults([fault]);
        let call = retry_block!(
            max = 30,
            base_ms = 0,
            idempotent = is_idempotent,
            when = classify,
            async { request.clone().send().await }
        );
        call.await.unwrap();
        assert!(fixture.proxy.get_requests().len() >= 2);
        assert_eq!(get_number(&fixture.get("customer").await, "cents"), 100);
    }
}
