//! Why an idempotent call has no result.

use std::time::Duration;
use std::{error, fmt};

use super::store::{MAX_KEY_BYTES, MAX_RESULT_BYTES, StoreError};
use crate::classify::probe::answer_probe;
use crate::model::class::Class;
use crate::model::transient::Transient;

/// Why [`Idempotency::run`](super::Idempotency::run) has no result. `E` is the operation's error.
#[derive(Debug)]
#[non_exhaustive]
pub enum Error<E> {
    /// The operation failed, and the key is free. It has the class of `E`.
    Failed(E),
    /// The operation failed and may have had an effect, so the key is now in doubt. `Uncertain`,
    /// unless `E` is `Permanent`.
    FailedInDoubt(E),
    /// Another call holds the key. `Transient`.
    InProgress {
        /// How long until that call counts as crashed. It usually ends much sooner.
        lease_left: Duration,
    },
    /// An earlier call may have had an effect, or crashed. `Permanent`, until you
    /// [release](super::Idempotency::release_in_doubt) the key.
    InDoubt,
    /// The key was used with another payload. `Permanent`.
    PayloadMismatch,
    /// The operation succeeded after its lease had ended and another call had taken the key, so it
    /// may have run twice. `Uncertain`.
    Superseded,
    /// The operation succeeded, but its result is above [`MAX_RESULT_BYTES`]. `Permanent`.
    ResultTooLarge {
        /// The size of the result as JSON.
        bytes: usize,
    },
    /// The operation succeeded, now or earlier, but its result would not replay as itself.
    /// `Permanent`. The source gives a position in the JSON, and does not quote it.
    InvalidResult(serde_json::Error),
    /// An earlier call succeeded, with a result that could not be stored. `Permanent`.
    ResultNotStored,
    /// The key is blank, or too long for [`MAX_KEY_BYTES`]. `Permanent`.
    InvalidKey,
    /// The payload does not convert to JSON. `Permanent`.
    InvalidPayload(serde_json::Error),
    /// The store failed, and the operation was not run, so it is never `Uncertain`.
    Store(StoreError),
}

impl<E> Error<E> {
    /// The operation's own error, if it ran and failed.
    pub fn operation_error(&self) -> Option<&E> {
        match self {
            Self::Failed(error) | Self::FailedInDoubt(error) => Some(error),
            _ => None,
        }
    }
}

impl<E> fmt::Display for Error<E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Failed(_) => "the operation failed",
            Self::FailedInDoubt(_) => "the operation failed, and may have had an effect",
            Self::InProgress { .. } => "another call with this idempotency key is in progress",
            Self::InDoubt => "an earlier call with this idempotency key may have had an effect",
            Self::PayloadMismatch => "this idempotency key was used with another payload",
            Self::Superseded => "the operation outlasted its lease, and may have run twice",
            Self::ResultTooLarge { bytes } => {
                return write!(
                    f,
                    "the operation succeeded, but its result of {bytes} bytes is too large to \
                     store (the limit is {MAX_RESULT_BYTES})"
                );
            }
            Self::InvalidResult(_) => {
                "the operation succeeded, but its result does not convert to JSON and back"
            }
            Self::ResultNotStored => "an earlier call succeeded, but its result was not stored",
            Self::InvalidKey => {
                return write!(
                    f,
                    "the idempotency key is blank, or above {MAX_KEY_BYTES} bytes with its scope \
                     and steps"
                );
            }
            Self::InvalidPayload(_) => "the payload does not convert to JSON",
            Self::Store(_) => "the idempotency store failed",
        })
    }
}

impl<E: error::Error + 'static> error::Error for Error<E> {
    fn source(&self) -> Option<&(dyn error::Error + 'static)> {
        answer_probe(self, None);
        match self {
            Self::Failed(error) | Self::FailedInDoubt(error) => Some(error),
            Self::InvalidResult(error) | Self::InvalidPayload(error) => Some(error),
            Self::Store(error) => Some(error),
            _ => None,
        }
    }
}

#[diagnostic::do_not_recommend]
impl<E: Transient> Transient for Error<E> {
    fn classify(&self) -> Class {
        match self {
            Self::Failed(error) => error.classify(),
            Self::FailedInDoubt(error) if error.is_transient() => Class::Uncertain,
            Self::Superseded => Class::Uncertain,
            Self::InProgress { .. } => Class::Transient,
            Self::Store(error) => match error.classify() {
                Class::Uncertain => Class::Transient,
                class => class,
            },
            _ => Class::Permanent,
        }
    }

    fn may_have_applied(&self) -> bool {
        match self {
            Self::Failed(error) => error.may_have_applied(),
            Self::FailedInDoubt(_)
            | Self::Superseded
            | Self::ResultTooLarge { .. }
            | Self::InvalidResult(_) => true,
            _ => false,
        }
    }

    fn is_safe_to_repeat(&self) -> bool {
        matches!(self, Self::Failed(error) if error.is_safe_to_repeat())
    }

    fn retry_after(&self) -> Option<Duration> {
        self.operation_error()?.retry_after()
    }

    fn category(&self) -> Option<&'static str> {
        Some(match self {
            Self::Failed(error) | Self::FailedInDoubt(error) => return error.category(),
            Self::InProgress { .. } => "InProgress",
            Self::InDoubt => "InDoubt",
            Self::PayloadMismatch => "PayloadMismatch",
            Self::Superseded => "Superseded",
            Self::ResultTooLarge { .. } => "ResultTooLarge",
            Self::InvalidResult(_) => "InvalidResult",
            Self::ResultNotStored => "ResultNotStored",
            Self::InvalidKey => "InvalidKey",
            Self::InvalidPayload(_) => "InvalidPayload",
            Self::Store(_) => "Store",
        })
    }

    fn http_status(&self) -> Option<u16> {
        self.operation_error()?.http_status()
    }
}
