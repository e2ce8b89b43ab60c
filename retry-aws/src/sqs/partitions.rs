//! Splits a batch into partitions, whose messages must be handled one after another.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Duration;

use aws_lambda_events::sqs::SqsMessage;

use super::error::Error;
use super::queue::{Queue, Receipt};

/// One message of a batch.
pub(super) struct Delivery<T> {
    pub(super) receipt: Receipt,
    pub(super) body: String,
    /// The key and the handler's argument, unless the message cannot be parsed.
    pub(super) parsed: Option<(String, T)>,
}

/// A partition for each group of a FIFO queue, or for each key of a standard one, where a
/// duplicate would otherwise race its original.
///
/// Those with the highest receive count come first, since they have the fewest receives left.
pub(super) fn partition_messages<T>(
    queue: &Queue,
    messages: Vec<SqsMessage>,
    parse: impl Fn(&SqsMessage) -> Option<(String, T)>,
) -> Result<Vec<Vec<Delivery<T>>>, Error> {
    let mut partitions: Vec<Vec<Delivery<T>>> = Vec::new();
    let mut indexes = HashMap::new();
    for mut message in messages {
        let is_from_queue = message.event_source_arn.as_ref().is_none_or(|arn| *arn == queue.arn);
        let Some(message_id) =
            message.message_id.clone().filter(|id| is_from_queue && !id.is_empty())
        else {
            return Err(Error::ForeignMessage { queue_arn: queue.arn.clone() });
        };
        let parsed = catch_unwind(AssertUnwindSafe(|| parse(&message))).unwrap_or(None);
        let name = if queue.is_fifo() {
            message.attributes.remove("MessageGroupId")
        } else {
            parsed.as_ref().map(|(key, _)| key.clone())
        };
        let index = *indexes.entry(name).or_insert_with(|| {
            partitions.push(Vec::new());
            partitions.len() - 1
        });
        let parse_attribute = |name| message.attributes.get(name)?.parse::<u64>().ok();
        let receive_count = parse_attribute("ApproximateReceiveCount");
        let receipt = Receipt {
            message_id,
            receive_count: receive_count.and_then(|count| count.try_into().ok()).unwrap_or(1),
            sent_time: parse_attribute("SentTimestamp").map(Duration::from_millis),
            handle: message.receipt_handle,
        };
        partitions[index].push(Delivery {
            receipt,
            body: message.body.unwrap_or_default(),
            parsed,
        });
    }
    partitions.sort_by_key(|partition| {
        Reverse(partition.iter().map(|delivery| delivery.receipt.receive_count).max())
    });
    Ok(partitions)
}
