//! A function with its queues and tables, and the event source mapping.
//!
//! Time in the queue is simulated. When no message is visible, the clock skips to the next
//! visibility timeout, and the stored leases are shortened by as much.

use std::collections::BTreeSet;
use std::sync::Arc;

use aws_lambda_events::sqs::{SqsBatchResponse, SqsEvent};
use aws_sdk_dynamodb::types::AttributeValue;
use aws_sdk_sqs::types::{
    DeleteMessageBatchRequestEntry, QueueAttributeName, SendMessageBatchRequestEntry,
};
use retry_aws::client;
use retry_aws::dynamodb::{DynamoStore, Item};
use retry_aws::sqs::Queue;
use retry_core::idempotency::Idempotency;
use serde_json::{Value, json};

use super::proxy::{Fault, Proxy, Request};
use crate::examples::orders::stack::{Queues, create_table};
use crate::process::{Deadline, Function, build_child_command};
use crate::support::{make_moto_config, make_unique_name, retrying_config};

/// The queue's own visibility timeout, as in the example's template.
pub const VISIBILITY_SECONDS: u64 = 180;

pub struct Deployment {
    pub proxy: Arc<Proxy>,
    pub dynamodb: aws_sdk_dynamodb::Client,
    pub orders_table: String,
    pub state_table: String,
    pub timeout_ms: u64,
    /// How old each message is when it is sent.
    pub backlog_seconds: u64,
    /// The test that runs the function in a child process.
    entry_point: &'static str,
    function: Option<Function>,
    output: String,
}

impl Deployment {
    pub async fn create(entry_point: &'static str) -> Self {
        let (config, orders_table, state_table) =
            (make_moto_config(), make_unique_name("orders"), make_unique_name("state"));
        create_table(&config, &orders_table).await.unwrap();
        create_table(&config, &state_table).await.unwrap();
        let deployment = Self {
            proxy: Proxy::start(Queues::create(&config, &orders_table).await.unwrap()).await,
            dynamodb: aws_sdk_dynamodb::Client::new(&config),
            orders_table,
            state_table,
            timeout_ms: 30_000,
            backlog_seconds: 0,
            entry_point,
            function: None,
            output: String::new(),
        };
        // Only the simulated clock makes a message visible.
        deployment.set_queue_attribute(QueueAttributeName::VisibilityTimeout, 3600).await;
        deployment
    }

    pub async fn set_queue_attribute(&self, name: QueueAttributeName, value: u32) {
        let Queues { sqs, url, .. } = &self.proxy.queues;
        let request = sqs.set_queue_attributes().queue_url(url).attributes(name, value.to_string());
        request.send().await.unwrap();
    }

    pub async fn inject_faults(
        &self,
        rule: impl FnMut(&Request) -> Option<Fault> + Send + 'static,
    ) {
        self.proxy.lock_state().await.rule = Some(Box::new(rule));
    }

    pub async fn send_messages(&self, bodies: &[Value]) {
        let Queues { sqs, url, .. } = &self.proxy.queues;
        for bodies in bodies.chunks(10) {
            let entries = bodies.iter().enumerate().map(|(index, body)| {
                let entry = SendMessageBatchRequestEntry::builder().id(index.to_string());
                entry.message_body(body.to_string()).build().unwrap()
            });
            let request =
                sqs.send_message_batch().queue_url(url).set_entries(Some(entries.collect()));
            assert!(request.send().await.unwrap().failed.is_empty());
        }
    }

    /// Invokes the function until the queue is empty.
    pub async fn drain_queue(&mut self) {
        while self.invoke_function().await || self.skip_to_next_message().await {}
        let queues = &self.proxy.queues;
        assert_eq!(queues.count_messages(&queues.url).await.unwrap(), 0);
    }

    /// Delivers one batch. Returns false if no message is visible.
    pub async fn invoke_function(&mut self) -> bool {
        let proxy = Arc::clone(&self.proxy);
        let mut event = proxy.queues.receive_batch(0).await.unwrap();
        if event.records.is_empty() {
            return false;
        }
        self.record_delivery(&mut event).await;
        let function = match self.function.take() {
            Some(function) => function,
            None => self.start_function().await,
        };
        let response = tokio::select! {
            response = function.invoke(json!(event), Deadline::In(self.timeout_ms)) => Some(response),
            () = proxy.kill_signal.notified() => None,
        };
        self.function = Some(function);
        if let Some(response) = response {
            self.delete_successes(event, serde_json::from_value(response.unwrap()).unwrap()).await;
        } else {
            self.stop_function().await;
            proxy.lock_state().await.is_killed = false;
        }
        true
    }

    /// Ends the function's process, and returns what all its processes have printed.
    pub async fn stop_function(&mut self) -> &str {
        if let Some(function) = self.function.take() {
            self.output += &function.output().await;
        }
        &self.output
    }

    pub async fn list_stored_orders(&self) -> BTreeSet<String> {
        let items = self.scan_table(&self.orders_table).await;
        items.iter().map(|item| item["id"].as_s().unwrap().clone()).collect()
    }

    pub async fn list_dead_letters(&self) -> Vec<Value> {
        let messages = self.proxy.list_dead_letters().await;
        messages.iter().map(|message| message.body().unwrap().parse().unwrap()).collect()
    }

    /// The id and `lease_ends_ms` of each running record.
    pub async fn list_leases(&self) -> Vec<(AttributeValue, u64)> {
        let get_lease = |item: &Item| {
            Some((item["id"].clone(), item.get("lease_ends_ms")?.as_n().unwrap().parse().unwrap()))
        };
        self.scan_table(&self.state_table).await.iter().filter_map(get_lease).collect()
    }

    /// What an operator's tool builds.
    pub async fn connect_operator(&self) -> (Idempotency<DynamoStore>, Queue) {
        let config = retrying_config(&self.proxy.endpoint);
        let store = DynamoStore::new(&client!(aws_sdk_dynamodb, &config), &self.state_table);
        let queue = Queue::connect(&client!(aws_sdk_sqs, &config), &self.proxy.queues.url).await;
        (Idempotency::new(store, "order"), queue.unwrap())
    }

    async fn scan_table(&self, table: &str) -> Vec<Item> {
        let page = self.dynamodb.scan().table_name(table).send().await.unwrap();
        assert!(page.last_evaluated_key.is_none());
        page.items.unwrap_or_default()
    }

    async fn start_function(&self) -> Function {
        Function::start(build_child_command(self.entry_point).envs([
            ("AWS_ENDPOINT_URL", self.proxy.endpoint.as_str()),
            ("AWS_REGION", "us-east-1"),
            ("AWS_ACCESS_KEY_ID", "test"),
            ("AWS_SECRET_ACCESS_KEY", "test"),
            ("AWS_CONFIG_FILE", "/dev/null"),
            ("AWS_SHARED_CREDENTIALS_FILE", "/dev/null"),
            ("QUEUE_URL", &self.proxy.queues.url),
            ("ORDERS_TABLE", &self.orders_table),
            ("STATE_TABLE", &self.state_table),
        ]))
        .await
    }

    /// Hides the messages on the simulated clock, and ages them by it.
    async fn record_delivery(&self, event: &mut SqsEvent) {
        let mut state = self.proxy.lock_state().await;
        state.invocation_number += 1;
        let now = state.elapsed_seconds;
        for message in &mut event.records {
            state
                .visible_times
                .insert(message.receipt_handle.clone().unwrap(), now + VISIBILITY_SECONDS);
            let sent_ms = message.attributes.get_mut("SentTimestamp").unwrap();
            *sent_ms =
                (sent_ms.parse::<u64>().unwrap() - (self.backlog_seconds + now) * 1000).to_string();
        }
    }

    async fn delete_successes(&self, event: SqsEvent, response: SqsBatchResponse) {
        let mut state = self.proxy.lock_state().await;
        let mut entries = Vec::new();
        for message in event.records {
            let (id, handle) = (message.message_id.unwrap(), message.receipt_handle.unwrap());
            if response.batch_item_failures.iter().all(|failure| failure.item_identifier != id) {
                state.visible_times.remove(&handle);
                let entry = DeleteMessageBatchRequestEntry::builder().id(id).receipt_handle(handle);
                entries.push(entry.build().unwrap());
            }
        }
        if !entries.is_empty() {
            let Queues { sqs, url, .. } = &self.proxy.queues;
            let request = sqs.delete_message_batch().queue_url(url).set_entries(Some(entries));
            assert!(request.send().await.unwrap().failed.is_empty());
        }
    }

    /// Returns false if no message is hidden.
    async fn skip_to_next_message(&self) -> bool {
        let mut state = self.proxy.lock_state().await;
        let Some(&time) = state.visible_times.values().min() else { return false };
        let skipped_ms = (time - std::mem::replace(&mut state.elapsed_seconds, time)) * 1000;
        let leases = if skipped_ms > 0 { self.list_leases().await } else { Vec::new() };
        for (id, lease_ends_ms) in leases {
            let request = (self.dynamodb.update_item().table_name(&self.state_table).key("id", id))
                .update_expression("SET lease_ends_ms = :time")
                .expression_attribute_values(
                    ":time",
                    AttributeValue::N((lease_ends_ms - skipped_ms).to_string()),
                );
            request.send().await.unwrap();
        }
        let due: Vec<_> =
            state.visible_times.extract_if(|_, visible_time| *visible_time == time).collect();
        for (handle, _) in due {
            self.proxy.make_visible(&self.proxy.queues.url, &handle).await;
        }
        true
    }
}
