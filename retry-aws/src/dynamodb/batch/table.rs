//! Splits a batch into requests, and resends their unprocessed entries.

use std::collections::{BTreeMap, HashMap, HashSet};

use aws_sdk_dynamodb::Client;
use aws_sdk_dynamodb::types::{KeysAndAttributes, WriteRequest};
use retry_core::{Policy, Transient, policy, retry_block};

use super::error::{BatchError, ChunkError};
use super::limits;
use crate::dynamodb::table::{Item, Table};
use crate::sdk::{classify, classify_read};

/// Writes and reads any number of one table's items, in batches that fit DynamoDB's limits.
///
/// It resends only what DynamoDB left unprocessed, and an error holds everything that remains.
/// It needs `dynamodb:BatchWriteItem` or `dynamodb:BatchGetItem`.
///
/// ```
/// use aws_sdk_dynamodb::{Client, types::AttributeValue::S};
/// use retry_aws::dynamodb::{BatchError, BatchTable, Item};
///
/// async fn load_orders(client: &Client, ids: Vec<String>) -> Result<Vec<Item>, BatchError<Item>> {
///     let keys = ids.into_iter().map(|id| Item::from([("id".into(), S(id))]));
///     BatchTable::new(client, "orders").get_items(keys).await
/// }
/// ```
#[derive(Clone, Debug)]
pub struct BatchTable {
    table: Table,
    policy: Policy,
    is_consistent: bool,
}

impl BatchTable {
    /// Writes and reads items in `table`, which may have any key.
    pub fn new(client: &Client, table: impl Into<String>) -> Self {
        let policy = policy!(max = 8, base_ms = 50, max_delay_ms = 2000, jitter = full);
        Self { table: Table::new(client, table.into()), policy, is_consistent: false }
    }

    /// Replaces the default of 8 attempts, with waits from 50 ms to 2 s and `full` jitter.
    ///
    /// It applies to each batch, and starts again if its attempts run out while DynamoDB is
    /// still processing items.
    #[must_use]
    pub fn policy(mut self, policy: Policy) -> Self {
        self.policy = policy;
        self
    }

    /// Makes [`get_items`](Self::get_items) strongly consistent.
    #[must_use]
    pub fn consistent_read(mut self) -> Self {
        self.is_consistent = true;
        self
    }

    /// Applies every put and delete in `requests`, one batch at a time. Give each key once:
    /// DynamoDB rejects a batch that names a key twice.
    ///
    /// # Errors
    ///
    /// Holds the requests that are not known to have been applied. They are safe to send again.
    pub async fn write_items(
        &self,
        requests: impl IntoIterator<Item = WriteRequest>,
    ) -> Result<(), BatchError<WriteRequest>> {
        let mut writer = Writer { table: &self.table, may_have_applied: false };
        let result = self.send_all(&mut writer, requests.into_iter().collect()).await;
        result.map_err(|error| error.with_possible_effect(writer.may_have_applied))
    }

    /// Returns the items at `keys` that exist, in no particular order. A repeated key is read once.
    ///
    /// # Errors
    ///
    /// Holds the keys that were not read, and the items that were.
    pub async fn get_items(
        &self,
        keys: impl IntoIterator<Item = Item>,
    ) -> Result<Vec<Item>, BatchError<Item>> {
        let mut seen_keys = HashSet::new();
        let keys = keys.into_iter().filter(|key| seen_keys.insert(format_key(key))).collect();
        let mut reader = Reader { batch_table: self, items: Vec::new() };
        match self.send_all(&mut reader, keys).await {
            Ok(()) => Ok(reader.items),
            Err(error) => Err(error.with_items(reader.items)),
        }
    }

    /// Completes each chunk before it starts the next, so a failure leaves later ones unsent.
    async fn send_all<O: BatchOperation>(
        &self,
        operation: &mut O,
        entries: Vec<O::Entry>,
    ) -> Result<(), BatchError<O::Entry>> {
        let mut unsent = entries.into_iter();
        while unsent.len() > 0 {
            let entry_count = O::count_next_chunk(unsent.as_slice());
            let pending = unsent.by_ref().take(entry_count).collect();
            let mut chunk = Chunk { operation: &mut *operation, pending };
            if let Err(error) = chunk.complete(self.policy).await {
                return Err(BatchError::new(
                    error,
                    chunk.pending.into_iter().chain(unsent).collect(),
                ));
            }
        }
        Ok(())
    }
}

/// One of the two batch APIs.
trait BatchOperation {
    type Entry: Clone;

    /// How many of `entries`, from the first, fit in one request. At least 1.
    fn count_next_chunk(entries: &[Self::Entry]) -> usize;

    /// Sends one request, and returns the entries that DynamoDB left unprocessed.
    async fn send(&mut self, entries: Vec<Self::Entry>) -> Result<Vec<Self::Entry>, ChunkError>;
}

/// The entries of one request that DynamoDB has yet to process.
struct Chunk<'a, O: BatchOperation> {
    operation: &'a mut O,
    pending: Vec<O::Entry>,
}

impl<O: BatchOperation> Chunk<'_, O> {
    async fn complete(&mut self, policy: Policy) -> Result<(), ChunkError> {
        while !self.pending.is_empty() {
            let initial_count = self.pending.len();
            // A partial response is an `Ok`, so that the throttle does not count it as a failure.
            let is_accepted = retry_block!(
                policy = policy,
                idempotent,
                name = "dynamodb_batch",
                attempt = attempt,
                when = |error| error.verdict,
                when_ok = |is_accepted| !*is_accepted,
                async {
                    let pending_count = self.send_pending().await?;
                    let is_last = Some(attempt.number()) == policy.max();
                    Ok::<_, ChunkError>(
                        pending_count == 0 || is_last && pending_count < initial_count,
                    )
                }
            );
            if !is_accepted.await? {
                return Err(ChunkError::unprocessed());
            }
        }
        Ok(())
    }

    /// Returns how many entries are still pending.
    async fn send_pending(&mut self) -> Result<usize, ChunkError> {
        self.pending = self.operation.send(self.pending.clone()).await?;
        Ok(self.pending.len())
    }
}

struct Writer<'a> {
    table: &'a Table,
    may_have_applied: bool,
}

impl BatchOperation for Writer<'_> {
    type Entry = WriteRequest;

    fn count_next_chunk(requests: &[WriteRequest]) -> usize {
        limits::count_writes_that_fit(requests)
    }

    async fn send(&mut self, requests: Vec<WriteRequest>) -> Result<Vec<WriteRequest>, ChunkError> {
        let request =
            self.table.client.batch_write_item().request_items(&self.table.name, requests);
        let result = Box::pin(request.send()).await;
        let result = result.map_err(|error| ChunkError::new(classify(&error), error));
        self.may_have_applied |=
            result.as_ref().err().is_none_or(|error| error.verdict.may_have_applied());
        Ok(result?.unprocessed_items.into_iter().flat_map(HashMap::into_values).flatten().collect())
    }
}

struct Reader<'a> {
    batch_table: &'a BatchTable,
    items: Vec<Item>,
}

impl BatchOperation for Reader<'_> {
    type Entry = Item;

    fn count_next_chunk(keys: &[Item]) -> usize {
        keys.len().min(limits::MAX_GET_COUNT)
    }

    async fn send(&mut self, keys: Vec<Item>) -> Result<Vec<Item>, ChunkError> {
        let BatchTable { table, is_consistent, .. } = self.batch_table;
        let keys =
            KeysAndAttributes::builder().set_keys(Some(keys)).consistent_read(*is_consistent);
        let keys = keys.build().expect("`keys` is the only required field");
        let request = table.client.batch_get_item().request_items(&table.name, keys);
        let output = Box::pin(request.send()).await;
        let output = output.map_err(|error| ChunkError::new(classify_read(&error), error))?;
        self.items.extend(output.responses.into_iter().flat_map(HashMap::into_values).flatten());
        let unprocessed = output.unprocessed_keys.into_iter().flat_map(HashMap::into_values);
        Ok(unprocessed.flat_map(|unprocessed| unprocessed.keys).collect())
    }
}

/// The same text for equal keys, since `AttributeValue` is not `Hash`.
fn format_key(key: &Item) -> String {
    format!("{:?}", key.iter().collect::<BTreeMap<_, _>>())
}
