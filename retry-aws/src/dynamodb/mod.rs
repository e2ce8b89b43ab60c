//! Idempotency records, optimistic locking, batches and a shared breaker, on DynamoDB.
//!
//! Each type takes your client, and turns the SDK's own retries off for its own requests.
//!
//! See [the guide](crate::guide::dynamodb).

mod batch;
mod breaker;
mod history;
mod item;
mod store;
mod table;
mod update_error;
mod versioned;

pub use self::batch::{BatchError, BatchTable};
pub use self::breaker::SharedBreaker;
pub use self::store::DynamoStore;
pub use self::table::Item;
pub use self::update_error::UpdateError;
pub use self::versioned::VersionedTable;
