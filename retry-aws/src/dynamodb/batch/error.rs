//! Why a batch was not completed, and what remains of it.

use std::error::Error;
use std::fmt;

use aws_sdk_dynamodb::error::ProvideErrorMetadata;
use retry_core::{Class, Transient, Verdict};

use crate::dynamodb::table::Item;

/// Why a [`BatchTable`](super::BatchTable) stopped. `T` is a write request or a key.
///
/// It has the class of the last request's error, or is `RateLimited` if that request left entries
/// unprocessed. It [may have applied](Transient::may_have_applied) if any write may have, and
/// writes are [safe to repeat](Transient::is_safe_to_repeat). `Debug` and `Display` print no item
/// or key. Its [`source`](Error::source) has DynamoDB's message, which can quote them.
///
/// ```
/// use aws_sdk_dynamodb::types::WriteRequest;
/// use retry_aws::dynamodb::BatchTable;
///
/// /// Returns the requests to keep for the next flush.
/// async fn flush_writes(table: &BatchTable, requests: Vec<WriteRequest>) -> Vec<WriteRequest> {
///     table.write_items(requests).await.err().map_or_else(Vec::new, |error| error.remaining)
/// }
/// ```
#[derive(Transient)]
#[non_exhaustive]
pub struct BatchError<T> {
    /// The entries that are not known to have been processed.
    pub remaining: Vec<T>,
    /// The items that were read before the failure. Empty for a write.
    pub items: Vec<Item>,
    source: Option<Box<aws_sdk_dynamodb::Error>>,
    #[transient(transparent)]
    verdict: Verdict,
}

impl<T> BatchError<T> {
    pub(super) fn new(cause: ChunkError, remaining: Vec<T>) -> Self {
        Self { remaining, items: Vec::new(), source: cause.source, verdict: cause.verdict }
    }

    pub(super) fn with_items(self, items: Vec<Item>) -> Self {
        Self { items, ..self }
    }

    pub(super) fn with_possible_effect(mut self, is_possible: bool) -> Self {
        // Each entry is a whole-item put or a delete, so a repeat gives the same result.
        self.verdict = self.verdict.with_possible_effect(is_possible).with_safe_repeat(true);
        self
    }
}

impl<T> fmt::Debug for BatchError<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let code = self.source.as_deref().and_then(ProvideErrorMetadata::code);
        f.debug_struct("BatchError")
            .field("remaining_count", &self.remaining.len())
            .field("item_count", &self.items.len())
            .field("class", &self.verdict.class)
            .field("code", &code.or(self.verdict.category))
            .finish_non_exhaustive()
    }
}

impl<T> fmt::Display for BatchError<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "DynamoDB did not process {} entries of the batch", self.remaining.len())
    }
}

impl<T: 'static> Error for BatchError<T> {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        retry_core::expose_error(self);
        self.source.as_deref().map(|source| source as _)
    }
}

/// Why one request of a batch did not process all its entries.
pub(super) struct ChunkError {
    source: Option<Box<aws_sdk_dynamodb::Error>>,
    pub(super) verdict: Verdict,
}

impl ChunkError {
    pub(super) fn unprocessed() -> Self {
        Self { source: None, verdict: Verdict::new(Class::RateLimited) }
    }

    pub(super) fn new(verdict: Verdict, source: impl Into<aws_sdk_dynamodb::Error>) -> Self {
        Self { verdict, source: Some(Box::new(source.into())) }
    }
}
