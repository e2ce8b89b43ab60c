//! The batch handler against a scripted SQS and against moto, and the redrive.

mod batch;
mod hooks;
mod moto;
mod payloads;
mod redrive;
mod waits;

use std::future::pending;
use std::sync::Mutex;
use std::time::Duration;

use aws_lambda_events::sqs::{SqsBatchResponse, SqsEvent, SqsMessage};
use lambda_runtime::{Context, LambdaEvent};
use retry_aws::sqs::{Consumer, Error, NoStore, Queue};
use retry_core::idempotency::{Idempotency, MemoryStore, Store};
use retry_core::{Class, Policy, Verdict, mark_applied, policy};
use serde_json::{Value, json};

use crate::fake::{Fake, Reply, make_success};

const ARN: &str = "arn:aws:sqs:us-east-1:123456789012:";
const URL: &str = "http://127.0.0.1:1/123456789012/";
const POLICY: Policy = policy!(base_ms = 10_000, max_delay_ms = 100_000, jitter = none);

/// The settings of the queue in `request`: five receives, and four days.
fn build_attributes(request: &Value) -> Value {
    let name = request["QueueUrl"].as_str().unwrap().strip_prefix(URL).unwrap();
    let redrive = json!({ "deadLetterTargetArn": format!("{ARN}dlq"), "maxReceiveCount": 5 });
    json!({ "Attributes": {
        "QueueArn": format!("{ARN}{name}"),
        "MessageRetentionPeriod": "345600",
        "RedrivePolicy": redrive.to_string(),
    } })
}

fn reply_normally(action: &str, request: &Value) -> Reply {
    match action {
        "GetQueueAttributes" => make_success(&build_attributes(request)),
        _ => make_success(&json!({ "Successful": [], "Failed": [] })),
    }
}

async fn connect(fake: &Fake, name: &str) -> Result<Queue, Error> {
    Queue::connect(&aws_sdk_sqs::Client::new(&fake.in_memory()), &format!("{URL}{name}")).await
}

/// A message whose body tells [`Worker::run_command`] what to do. Its receipt is its id.
fn build_message(id: &str, order: &str) -> Value {
    json!({ "messageId": id, "receiptHandle": id, "body": json!(order).to_string() })
}

fn set_attribute(mut message: Value, attribute: &str, value: &str) -> Value {
    message["attributes"][attribute] = value.into();
    message
}

fn build_event(messages: &[Value]) -> LambdaEvent<SqsEvent> {
    let event = serde_json::from_value(json!({ "Records": messages })).unwrap();
    LambdaEvent::new(event, Context::default())
}

/// Keys a command by its message's id.
fn parse_command(message: &SqsMessage) -> Option<(String, String)> {
    Some((message.message_id.clone()?, serde_json::from_str(message.body.as_ref()?).ok()?))
}

fn list_failed_ids(response: SqsBatchResponse) -> Vec<String> {
    let mut ids: Vec<_> =
        response.batch_item_failures.into_iter().map(|f| f.item_identifier).collect();
    ids.sort();
    ids
}

fn build_idempotency() -> Idempotency<MemoryStore> {
    Idempotency::new(MemoryStore::new(100), "test")
}

/// A handler that does as each message says.
#[derive(Default)]
struct Worker(Mutex<Vec<String>>);

impl Worker {
    async fn run_command(&self, order: String) -> Result<(), Verdict> {
        self.0.lock().unwrap().push(order.clone());
        let (verb, argument) = order.split_once(' ').unwrap_or((&order, ""));
        let seconds = || Duration::from_secs(argument.parse().unwrap());
        match verb {
            "ok" => {}
            "take" => tokio::time::sleep(seconds()).await,
            "hang" => pending().await,
            "transient" => Err(Verdict::new(Class::Transient))?,
            "permanent" => Err(Verdict::new(Class::Permanent))?,
            "uncertain" => Err(Verdict::new(Class::Uncertain))?,
            "hint" => Err(Verdict::new(Class::RateLimited).with_retry_after(seconds()))?,
            "unreadable" => Err(Verdict::new(Class::Permanent).with_possible_effect(true))?,
            "half-done" => {
                mark_applied();
                Err(Verdict::new(Class::Transient))?;
            }
            _ => panic!("as asked"),
        }
        Ok(())
    }

    fn list_started(&self) -> Vec<String> {
        self.0.lock().unwrap().clone()
    }
}

/// A consumer on a scripted queue.
struct ConsumerFixture<S = NoStore> {
    fake: Fake,
    consumer: Consumer<S>,
    worker: Worker,
}

impl ConsumerFixture {
    async fn new(queue: &str) -> Self {
        Self::with(Fake::new(reply_normally), queue, Consumer::idempotent).await
    }
}

impl<S: Store> ConsumerFixture<S> {
    async fn with(fake: Fake, queue: &str, make: impl FnOnce(Queue) -> Consumer<S>) -> Self {
        let consumer = make(connect(&fake, queue).await.unwrap());
        let consumer = consumer.policy(POLICY).report_batch_item_failures();
        Self { fake, consumer, worker: Worker::default() }
    }

    /// The ids that are reported as failed, in an invocation of 30 s that it must not outlast.
    async fn handle(&self, messages: &[Value]) -> Vec<String> {
        let time = Duration::from_secs(30);
        let batch = self.consumer.handle_with(build_event(messages), parse_command, |order| {
            self.worker.run_command(order)
        });
        let batch = tokio::time::timeout(time, retry_core::with_deadline(time, batch));
        list_failed_ids(batch.await.unwrap().unwrap())
    }

    /// The latest visibility timeout of each receipt.
    fn get_visibility_timeouts(&self) -> Value {
        let requests = self.fake.list_bodies("ChangeMessageVisibilityBatch");
        let entries = requests.iter().flat_map(|request| request["Entries"].as_array().unwrap());
        let pair = |entry: &Value| {
            let receipt = entry["ReceiptHandle"].as_str().unwrap().to_owned();
            (receipt, entry["VisibilityTimeout"].clone())
        };
        entries.map(pair).collect()
    }
}
