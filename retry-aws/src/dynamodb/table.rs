//! A table's name and client, and the requests that the store, the breaker and the lock share.

use std::collections::HashMap;

use aws_sdk_dynamodb::Client;
use aws_sdk_dynamodb::error::SdkError;
use aws_sdk_dynamodb::operation::get_item::GetItemError;
use aws_sdk_dynamodb::operation::put_item::PutItemError;
use aws_sdk_dynamodb::operation::put_item::builders::PutItemFluentBuilder;
use aws_sdk_dynamodb::types::{AttributeValue, ReturnValuesOnConditionCheckFailure};

use crate::sdk::InternalRequests;

/// A DynamoDB item, or its key.
///
/// ```
/// use aws_sdk_dynamodb::types::AttributeValue::S;
/// use retry_aws::dynamodb::Item;
///
/// let key = Item::from([("id".into(), S("order-7".into()))]);
/// ```
pub type Item = HashMap<String, AttributeValue>;

#[derive(Clone, Debug)]
pub(super) struct Table {
    pub(super) client: Client,
    pub(super) name: String,
}

/// The result of a conditional put.
pub(super) enum Put {
    Written,
    /// With the item that failed the condition, if there is one.
    Refused(Option<Item>),
}

impl Table {
    pub(super) fn new(client: &Client, name: String) -> Self {
        // A hidden retry would multiply ours, and make a lost reply look like a conflict.
        let config = client.config().to_builder().interceptor(InternalRequests);
        Self { client: Client::from_conf(config.build()), name }
    }

    pub(super) async fn put_if(
        &self,
        item: Item,
        condition: impl FnOnce(PutItemFluentBuilder) -> PutItemFluentBuilder,
    ) -> Result<Put, SdkError<PutItemError>> {
        let request = condition(self.client.put_item())
            .table_name(&self.name)
            .set_item(Some(item))
            .return_values_on_condition_check_failure(ReturnValuesOnConditionCheckFailure::AllOld);
        // The SDK's futures are large, and would enlarge every caller's.
        let Err(error) = Box::pin(request.send()).await else {
            return Ok(Put::Written);
        };
        match error.as_service_error() {
            Some(PutItemError::ConditionalCheckFailedException(refusal)) => {
                Ok(Put::Refused(refusal.item.clone()))
            }
            _ => Err(error),
        }
    }

    pub(super) async fn get(&self, key: Item) -> Result<Option<Item>, SdkError<GetItemError>> {
        let request = self.client.get_item().table_name(&self.name).set_key(Some(key));
        Ok(Box::pin(request.consistent_read(true).send()).await?.item)
    }
}
