//! Why an optimistic update failed.

use std::convert::Infallible;
use std::error::Error;
use std::fmt;

use retry_core::{Transient, Verdict};

/// Why [`VersionedTable::update`](super::VersionedTable::update) failed. Only after
/// [`InDoubt`](Self::InDoubt) can the item have changed.
///
/// ```
/// use retry_aws::dynamodb::UpdateError;
///
/// fn get_http_status(error: &UpdateError<&str>) -> u16 {
///     match error {
///         UpdateError::Rejected(_) => 422,
///         UpdateError::Conflict => 409,
///         _ => 500,
///     }
/// }
/// assert_eq!(get_http_status(&UpdateError::Rejected("sold out")), 422);
/// ```
#[derive(Debug, Transient)]
#[non_exhaustive]
pub enum UpdateError<E = Infallible> {
    /// The change returned this error. `Permanent`.
    Rejected(E),
    /// Another writer changed the item first, on the last attempt. `Transient`.
    #[transient]
    Conflict,
    /// The outcome of a write is unknown, and later attempts could not learn whether it was applied.
    /// It holds the last request's error, if that failed. `Uncertain`.
    #[transient(uncertain)]
    InDoubt(Option<Box<aws_sdk_dynamodb::Error>>),
    /// A request failed with no effect.
    Request {
        /// What the SDK reported.
        source: Box<aws_sdk_dynamodb::Error>,
        /// Its class and hint.
        #[transient(transparent)]
        verdict: Verdict,
    },
    /// The item's `_version` or `_writes` attribute holds something else. `Permanent`.
    InvalidItem,
}

impl<E> fmt::Display for UpdateError<E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Rejected(_) => "the change was rejected",
            Self::Conflict => "another writer changed the item first",
            Self::InDoubt(_) => "the update may or may not have been applied",
            Self::Request { .. } => "a request to DynamoDB failed",
            Self::InvalidItem => "the item's `_version` or `_writes` attribute is invalid",
        })
    }
}

impl<E: Error + 'static> Error for UpdateError<E> {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        retry_core::expose_error(self);
        match self {
            Self::Rejected(error) => Some(error),
            Self::InDoubt(Some(source)) | Self::Request { source, .. } => Some(&**source),
            Self::Conflict | Self::InDoubt(None) | Self::InvalidItem => None,
        }
    }
}
