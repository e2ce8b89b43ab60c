//! What can go wrong with a queue, a batch or a redrive.

use std::fmt;

use aws_sdk_sqs::error::{ProvideErrorMetadata, SdkError};
use aws_smithy_types::retry::ProvideErrorKind;
use retry_core::{Transient, Verdict};

use crate::sdk;

/// A failure of a whole queue, batch or redrive. It never holds a message's body or error.
///
/// ```
/// use retry_aws::sqs::{Error, Queue};
///
/// async fn has_dead_letter_queue(client: &aws_sdk_sqs::Client, url: &str) -> Result<bool, Error> {
///     match Queue::connect(client, url).await {
///         Err(Error::NoDeadLetterQueue) => Ok(false),
///         result => result.map(|_| true),
///     }
/// }
/// ```
#[derive(Debug, Transient)]
#[non_exhaustive]
pub enum Error {
    /// A request to SQS failed.
    Request {
        /// The action, such as `GetQueueAttributes`.
        action: &'static str,
        /// The class of the failure.
        #[transient(transparent)]
        verdict: Verdict,
        /// The SDK's error.
        source: Box<dyn std::error::Error + Send + Sync>,
    },
    /// A reply lacks something that SQS documents.
    BadReply(&'static str),
    /// The queue has no redrive policy.
    NoDeadLetterQueue,
    /// The event is not a batch from this queue. Nothing was handled.
    ForeignMessage {
        /// The consumer's queue.
        queue_arn: String,
    },
    /// Some messages failed, and Lambda is not known to accept a list of them.
    BatchFailed {
        /// Messages that failed or were not started.
        failed: usize,
        /// Messages in the batch.
        total: usize,
    },
    /// The rate of a redrive is out of range.
    InvalidRate(u32),
    /// A redrive was started, but SQS does not list it.
    #[transient]
    RedriveNotListed,
    /// A redrive was cancelled, or failed.
    RedriveStopped {
        /// About how many messages it had moved.
        moved: u64,
        /// The reason that SQS gives, or else the task's status.
        reason: String,
    },
}

impl Error {
    /// For `map_err` on a request.
    pub(super) fn request<E>(action: &'static str) -> impl FnOnce(SdkError<E>) -> Self
    where
        E: std::error::Error + ProvideErrorKind + ProvideErrorMetadata + Send + Sync + 'static,
    {
        move |error| Self::Request { action, verdict: sdk::classify(&error), source: error.into() }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Request { action, .. } => write!(f, "{action} failed"),
            Self::BadReply(field) => write!(f, "the reply from SQS has no valid {field}"),
            Self::NoDeadLetterQueue => f.write_str(
                "the queue has no dead-letter queue, so a message that keeps failing would expire; \
                 give it a RedrivePolicy",
            ),
            Self::ForeignMessage { queue_arn } => write!(
                f,
                "the event holds a message without an id, or from a queue other than {queue_arn}"
            ),
            Self::BatchFailed { failed, total } => write!(
                f,
                "{failed} of {total} messages were not done; if the event source mapping has \
                 ReportBatchItemFailures, call `report_batch_item_failures` to fail only those"
            ),
            Self::InvalidRate(rate) => {
                write!(f, "a redrive moves from 1 to 500 messages a second, not {rate}")
            }
            Self::RedriveNotListed => {
                f.write_str("the redrive was started, but SQS does not list it yet")
            }
            Self::RedriveStopped { moved, reason } => {
                write!(f, "the redrive stopped after {moved} messages: {reason}")
            }
        }
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        retry_core::expose_error(self);
        match self {
            Self::Request { source, .. } => Some(&**source),
            _ => None,
        }
    }
}
