//! A queue's settings, and the requests that settle its messages.

use std::time::{Duration, SystemTime};

use aws_sdk_sqs::Client;
use aws_sdk_sqs::types::{
    BatchResultErrorEntry, ChangeMessageVisibilityBatchRequestEntry as Change,
    DeleteMessageBatchRequestEntry as Delete, QueueAttributeName,
};
use futures_util::{StreamExt, stream};
use retry_core::{Transient, retry};
use serde_json::Value;

use super::error::Error;
use crate::sdk::InternalRequests;

/// SQS hides a message for at most 12 hours from its receipt, and some of that has passed.
const MAX_WAIT: Duration = Duration::from_hours(10);

/// The most entries that SQS takes in one batch request.
const MAX_BATCH_ENTRIES: usize = 10;

/// Identifies one delivery of a message.
pub(super) struct Receipt {
    pub(super) message_id: String,
    pub(super) handle: Option<String>,
    /// From 1.
    pub(super) receive_count: u32,
    /// Since the Unix epoch. The queue's retention counts from it.
    pub(super) sent_time: Option<Duration>,
}

/// A queue that has a dead-letter queue.
///
/// ```
/// use retry_aws::sqs::{Error, Queue};
///
/// async fn connect_to_queue(config: &aws_config::SdkConfig, url: &str) -> Result<Queue, Error> {
///     Queue::connect(&retry_aws::client!(aws_sdk_sqs, config), url).await
/// }
/// ```
#[derive(Clone, Debug)]
pub struct Queue {
    pub(super) client: Client,
    url: String,
    pub(super) arn: String,
    pub(super) dead_letter_arn: String,
    pub(super) max_receive_count: u32,
    retention: Duration,
}

impl Queue {
    /// Reads the queue's settings, with one request. Call it once, when the function starts.
    ///
    /// # Errors
    ///
    /// If the queue cannot be read, or has no dead-letter queue.
    #[retry(idempotent, name = "GetQueueAttributes")]
    pub async fn connect(client: &Client, url: &str) -> Result<Self, Error> {
        let url = url.trim();
        let client =
            Client::from_conf(client.config().to_builder().interceptor(InternalRequests).build());
        let request = client.get_queue_attributes().queue_url(url);
        let reply = request.attribute_names(QueueAttributeName::All).send().await;
        let attributes = reply.map_err(Error::request("GetQueueAttributes"))?.attributes;
        let get_attribute =
            |name| attributes.as_ref()?.get(&name).filter(|value| !value.is_empty());

        let redrive =
            get_attribute(QueueAttributeName::RedrivePolicy).ok_or(Error::NoDeadLetterQueue)?;
        let (dead_letter_arn, max_receive_count) =
            parse_redrive(redrive).ok_or(Error::BadReply("RedrivePolicy"))?;
        let retention = get_attribute(QueueAttributeName::MessageRetentionPeriod)
            .and_then(|seconds| seconds.parse().ok())
            .ok_or(Error::BadReply("MessageRetentionPeriod"))?;
        Ok(Self {
            client,
            url: url.to_owned(),
            arn: get_attribute(QueueAttributeName::QueueArn)
                .ok_or(Error::BadReply("QueueArn"))?
                .clone(),
            dead_letter_arn,
            max_receive_count,
            retention: Duration::from_secs(retention),
        })
    }

    /// By name, since the messages of a standard queue can have groups too.
    pub(super) fn is_fifo(&self) -> bool {
        self.arn.strip_suffix(".fifo").is_some()
    }

    /// Sets each receipt handle's timeout, in seconds. One that SQS refuses comes back after the
    /// queue's own visibility timeout.
    pub(super) async fn change_visibility(&self, timeouts: Vec<(String, i32)>) {
        let entries = timeouts.into_iter().enumerate().filter_map(|(id, (receipt, seconds))| {
            let entry = Change::builder().id(id.to_string()).receipt_handle(receipt);
            entry.visibility_timeout(seconds).build().ok()
        });
        send_in_batches(entries.collect(), |entries| async {
            let request = self.client.change_message_visibility_batch().queue_url(&self.url);
            let reply = request.set_entries(Some(entries)).send().await;
            Ok(reply.map_err(Error::request("ChangeMessageVisibilityBatch"))?.failed)
        })
        .await;
    }

    /// Deletes each receipt's message. One that SQS refuses is delivered again, as a duplicate.
    pub(super) async fn delete_messages(&self, receipts: Vec<String>) {
        let entries = receipts.into_iter().enumerate().filter_map(|(id, receipt)| {
            Delete::builder().id(id.to_string()).receipt_handle(receipt).build().ok()
        });
        send_in_batches(entries.collect(), |entries| async {
            let request = self.client.delete_message_batch().queue_url(&self.url);
            let reply = request.set_entries(Some(entries)).send().await;
            Ok(reply.map_err(Error::request("DeleteMessageBatch"))?.failed)
        })
        .await;
    }

    /// `wait` in seconds, rounded up, and limited so that the message reaches the dead-letter queue
    /// before it expires, if each of its remaining deliveries takes `run_time`.
    pub(super) fn compute_visibility_timeout(
        &self,
        receipt: &Receipt,
        wait: Duration,
        run_time: Duration,
    ) -> i32 {
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        let age =
            receipt.sent_time.map_or(Duration::ZERO, |sent_time| now.saturating_sub(sent_time));
        let delivery_count = self.max_receive_count.saturating_sub(receipt.receive_count);
        let idle_time = self
            .retention
            .saturating_sub(age)
            .saturating_sub(run_time.saturating_mul(delivery_count));
        // One wait precedes each delivery, one precedes the move, and one share is spare.
        let max_wait = (idle_time / delivery_count.saturating_add(2)).min(MAX_WAIT);
        let seconds = wait.as_secs().saturating_add((wait.subsec_nanos() > 0).into());
        i32::try_from(seconds.min(max_wait.as_secs())).unwrap_or(i32::MAX)
    }
}

/// The dead-letter queue and `maxReceiveCount`, which may be a number or a string.
fn parse_redrive(policy: &str) -> Option<(String, u32)> {
    let policy: Value = serde_json::from_str(policy).ok()?;
    let max_receive_count = match &policy["maxReceiveCount"] {
        Value::Null => 10,
        Value::String(count) => count.parse().ok()?,
        count => count.as_u64()?.try_into().ok()?,
    };
    Some((policy["deadLetterTargetArn"].as_str()?.to_owned(), max_receive_count))
}

/// Sends `entries`, and logs those that fail.
async fn send_in_batches<T, F>(entries: Vec<T>, send: impl Fn(Vec<T>) -> F)
where
    F: Future<Output = Result<Vec<BatchResultErrorEntry>, Error>>,
{
    let mut replies =
        stream::iter(entries).chunks(MAX_BATCH_ENTRIES).map(send).buffer_unordered(10);
    while let Some(reply) = replies.next().await {
        let (refused, category) = match &reply {
            Ok(refused) if refused.is_empty() => continue,
            Ok(refused) => (Some(refused.len()), Some(refused[0].code())),
            Err(error) => (None, error.category()),
        };
        tracing::warn!(
            target: "retry_aws",
            refused,
            category,
            "could not hide or delete messages; they return after the queue's visibility timeout"
        );
    }
}
