//! The real SDK against moto, through a proxy that counts and loses requests.

mod batch;
mod breaker;
mod locking;
mod proxy;
mod records;
#[path = "../../../tests/idempotency/suite/mod.rs"]
mod suite;
#[path = "../support/mod.rs"]
mod support;
mod transactions;

use std::collections::HashMap;
use std::time::Duration;

use aws_sdk_dynamodb::Client;
use aws_sdk_dynamodb::types::{
    AttributeDefinition, AttributeValue, BillingMode, KeySchemaElement, KeyType,
    ScalarAttributeType,
};
use aws_smithy_types::base64;
use retry_aws::dynamodb::{DynamoStore, Item};

use crate::proxy::Proxy;

/// A new table, keyed by the string `id`.
struct Fixture {
    table: String,
    proxy: Proxy,
    /// Goes through `proxy`, with the SDK's own retries on.
    client: Client,
    /// For a test's own reads and writes, which `proxy` does not see.
    other: Client,
}

impl Fixture {
    async fn new() -> Self {
        let connect = |proxy: &Proxy| Client::new(&support::retrying_config(&proxy.endpoint));
        let (proxy, table) = (Proxy::start().await, support::make_unique_name("test"));
        let other = connect(&Proxy::start().await);
        let key = KeySchemaElement::builder().attribute_name("id").key_type(KeyType::Hash);
        let id = AttributeDefinition::builder().attribute_name("id");
        (other.create_table().table_name(&table).billing_mode(BillingMode::PayPerRequest))
            .key_schema(key.build().unwrap())
            .attribute_definitions(id.attribute_type(ScalarAttributeType::S).build().unwrap())
            .send()
            .await
            .expect("moto did not create the table");
        Self { table, client: connect(&proxy), proxy, other }
    }

    async fn put(&self, item: Item) {
        self.other.put_item().table_name(&self.table).set_item(Some(item)).send().await.unwrap();
    }

    async fn get(&self, id: &str) -> Item {
        let request =
            self.other.get_item().table_name(&self.table).key("id", make_string_attribute(id));
        request.send().await.unwrap().item.expect("no such item")
    }
}

fn make_string_attribute(value: &str) -> AttributeValue {
    AttributeValue::S(value.into())
}

/// An item from a JSON object of strings and numbers.
fn make_item(json: &serde_json::Value) -> Item {
    let attribute = |value: &serde_json::Value| {
        value.as_str().map_or_else(|| AttributeValue::N(value.to_string()), make_string_attribute)
    };
    json.as_object().unwrap().iter().map(|(name, value)| (name.clone(), attribute(value))).collect()
}

/// An item in DynamoDB's JSON format, with string, number and binary attributes.
fn parse_stored_item(json: &str) -> Item {
    let attributes: HashMap<String, HashMap<String, String>> = serde_json::from_str(json).unwrap();
    let parse_value = |value: HashMap<String, String>| match value.into_iter().next().unwrap() {
        (tag, number) if tag == "N" => AttributeValue::N(number),
        (tag, bytes) if tag == "B" => AttributeValue::B(base64::decode(bytes).unwrap().into()),
        (_, text) => AttributeValue::S(text),
    };
    attributes.into_iter().map(|(name, value)| (name, parse_value(value))).collect()
}

fn get_number(item: &Item, name: &str) -> u64 {
    item[name].as_n().unwrap().parse().unwrap()
}

async fn new_store() -> DynamoStore {
    let fixture = Fixture::new().await;
    DynamoStore::new(&fixture.client, fixture.table)
}

/// Moves the clock on. It cannot stay paused, or the SDK's timeouts would fire during real I/O.
async fn advance_clock(time: Duration) {
    tokio::time::pause();
    tokio::time::advance(time).await;
    tokio::time::resume();
}
