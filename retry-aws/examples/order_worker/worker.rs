//! Saves each order, and adds it to its customer's total, which must not happen twice.

use aws_config::SdkConfig;
use aws_lambda_events::sqs::{SqsBatchResponse, SqsEvent};
use aws_sdk_dynamodb::error::{BuildError, SdkError};
use aws_sdk_dynamodb::operation::transact_write_items::TransactWriteItemsError;
use aws_sdk_dynamodb::types::AttributeValue::{N, S};
use aws_sdk_dynamodb::types::{
    Put, ReturnValuesOnConditionCheckFailure, TransactWriteItem, Update,
};
use lambda_runtime::LambdaEvent;
use retry_aws::dynamodb::{DynamoStore, Item, SharedBreaker};
use retry_aws::sqs::{Consumer, Queue};
use retry_aws::{client, sdk};
use retry_core::idempotency::Idempotency;
use retry_core::{Aborted, Breaker, Transient, policy, retry};

#[derive(serde::Deserialize)]
struct Order {
    id: String,
    customer: String,
    cents: u32,
}

#[derive(Debug, thiserror::Error, Transient)]
enum OrderError {
    #[error("could not save the order")]
    Save(#[transient(with = sdk::classify)] Box<SdkError<TransactWriteItemsError>>),
    #[error("a different order has this id")]
    IdConflict,
    #[error(transparent)]
    InvalidRequest(#[from] BuildError),
    #[error(transparent)]
    #[transient(transparent)]
    Aborted(#[from] Aborted),
}

pub struct Worker {
    consumer: Consumer<DynamoStore>,
    dynamodb: aws_sdk_dynamodb::Client,
    orders_table: String,
    state_table: String,
    breaker: SharedBreaker,
}

impl Worker {
    /// The state table holds the idempotency records, the breaker and the totals.
    pub async fn connect(
        config: &SdkConfig,
        queue_url: &str,
        orders_table: &str,
        state_table: &str,
    ) -> Result<Self, lambda_runtime::Error> {
        let queue = Queue::connect(&client!(aws_sdk_sqs, config), queue_url).await?;
        let dynamodb = client!(aws_sdk_dynamodb, config);
        // `save_order` is safe to repeat, so an order whose worker crashed can run again.
        let store = DynamoStore::new(&dynamodb, state_table);
        let consumer = Consumer::once(queue, Idempotency::new(store, "order").idempotent())
            .policy(policy!(base_ms = 2000, factor = 5, max_delay_ms = 900_000))
            .report_batch_item_failures();
        Ok(Self {
            consumer,
            orders_table: orders_table.to_owned(),
            state_table: state_table.to_owned(),
            breaker: SharedBreaker::new(&dynamodb, state_table, "orders", Breaker::new()),
            dynamodb,
        })
    }

    pub async fn handle_batch(
        &self,
        event: LambdaEvent<SqsEvent>,
    ) -> Result<SqsBatchResponse, lambda_runtime::Error> {
        let get_key = |order: &Order| order.id.clone();
        let handler = |order| async move { self.breaker.run(self.save_order(&order)).await };
        Ok(self.consumer.handle_by_key(event, get_key, handler).await?)
    }

    /// One transaction, so no crash can separate the two writes, and the condition on the order
    /// protects the total. Short waits only: a longer one is left to the queue, which is not billed.
    #[retry(idempotent, base_ms = 50, max_delay_ms = 500, timeout_ms = 4000, breaker = self.breaker.breaker())]
    async fn save_order(&self, order: &Order) -> Result<(), OrderError> {
        let cents = N(order.cents.to_string());
        let item = Item::from([
            ("id".to_owned(), S(order.id.clone())),
            ("customer".to_owned(), S(order.customer.clone())),
            ("cents".to_owned(), cents.clone()),
        ]);
        let put = (Put::builder().table_name(&self.orders_table))
            .set_item(Some(item.clone()))
            .condition_expression("attribute_not_exists(id)")
            .return_values_on_condition_check_failure(ReturnValuesOnConditionCheckFailure::AllOld);
        let update = (Update::builder().table_name(&self.state_table))
            .key("id", S(format!("customer#{}", order.customer)))
            .update_expression("ADD cents :cents")
            .expression_attribute_values(":cents", cents);
        let request = (self.dynamodb.transact_write_items())
            .transact_items(TransactWriteItem::builder().put(put.build()?).build())
            .transact_items(TransactWriteItem::builder().update(update.build()?).build());

        let Err(error) = Box::pin(request.send()).await else { return Ok(()) };
        match find_existing_order(&error) {
            Some(existing) if *existing == item => Ok(()),
            Some(_) => Err(OrderError::IdConflict),
            None => Err(OrderError::Save(error.into())),
        }
    }
}

/// The item that failed the condition of the transaction's first write.
fn find_existing_order(error: &SdkError<TransactWriteItemsError>) -> Option<&Item> {
    match error.as_service_error()? {
        TransactWriteItemsError::TransactionCanceledException(cancellation) => {
            cancellation.cancellation_reasons().first()?.item()
        }
        _ => None,
    }
}
