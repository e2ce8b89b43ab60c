//! The store parameter of a consumer that has none.

use retry_core::idempotency::{Record, Store, StoreError, Uuid};

/// The store type of [`Consumer::idempotent`](super::Consumer::idempotent). It has no values.
///
/// ```
/// use retry_aws::sqs::{Consumer, NoStore, Queue};
///
/// fn create_consumer(queue: Queue) -> Consumer<NoStore> {
///     Consumer::idempotent(queue)
/// }
/// ```
#[derive(Debug)]
pub enum NoStore {}

impl Store for NoStore {
    async fn claim(&self, _: &str, _: &Record, _: u64) -> Result<Option<Record>, StoreError> {
        match *self {}
    }

    async fn complete(&self, _: &str, _: &Record) -> Result<bool, StoreError> {
        match *self {}
    }

    async fn release(&self, _: &str, _: Uuid) -> Result<(), StoreError> {
        match *self {}
    }

    async fn release_in_doubt(&self, _: &str) -> Result<bool, StoreError> {
        match *self {}
    }
}
