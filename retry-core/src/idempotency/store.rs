//! What a store keeps, and the conditional writes that it must offer.

use std::error::Error;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use uuid::Uuid;

use crate::classify::probe::expose_error;
use crate::model::class::Class;
use crate::model::transient::Transient;

/// The longest stored key, which is the scope, the steps and the key as a JSON array.
pub const MAX_KEY_BYTES: usize = 1024;

/// The largest result that is stored, as JSON. With its record it fits a DynamoDB item.
pub const MAX_RESULT_BYTES: usize = 384 * 1024;

/// What is known about one key. Times are milliseconds since the Unix epoch.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Record {
    /// 64 hexadecimal digits that identify the payload. A store only compares them for equality.
    pub fingerprint: String,
    /// The fencing token: random, and new for each claim.
    pub token: Uuid,
    /// From this time the record counts as absent.
    pub expires_ms: u64,
    /// How far the operation has come.
    pub state: State,
}

/// How far the operation behind a [`Record`] has come.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum State {
    /// A worker has claimed the key.
    Running {
        /// From this time the worker counts as crashed.
        lease_ends_ms: u64,
    },
    /// It succeeded.
    Done {
        /// Its result, as JSON.
        result: String,
    },
    /// It succeeded, with a result that could not be stored.
    DoneWithoutResult,
    /// It did not succeed, and may have had an effect.
    InDoubt,
}

impl Record {
    /// Whether `claim` may replace this record: it has expired, or it is a lapsed claim with the
    /// same fingerprint. An at-most-once claim has a unique fingerprint, so it must expire.
    #[must_use]
    pub fn yields_to(&self, claim: &Self, now_ms: u64) -> bool {
        let lapsed =
            matches!(self.state, State::Running { lease_ends_ms } if lease_ends_ms <= now_ms);
        self.expires_ms <= now_ms || (lapsed && self.fingerprint == claim.fingerprint)
    }
}

/// Where records live. Each method must be atomic, and may be repeated after an error.
///
/// A key is at most [`MAX_KEY_BYTES`] long, and a result at most
/// [`MAX_RESULT_BYTES`]. A store must keep a record until it expires.
pub trait Store: Send + Sync {
    /// Writes `claim` if the key has no record, or one that [yields](Record::yields_to) to it.
    /// Otherwise returns the record that prevents it.
    fn claim(
        &self,
        key: &str,
        claim: &Record,
        now_ms: u64,
    ) -> impl Future<Output = Result<Option<Record>, StoreError>> + Send;

    /// Writes `record` unless the key has a record with another token. Returns whether it did.
    fn complete(
        &self,
        key: &str,
        record: &Record,
    ) -> impl Future<Output = Result<bool, StoreError>> + Send;

    /// Removes the key's record if it has this token.
    fn release(
        &self,
        key: &str,
        token: Uuid,
    ) -> impl Future<Output = Result<(), StoreError>> + Send;

    /// Removes the key's record if it is [`State::InDoubt`]. Returns whether it did.
    fn release_in_doubt(&self, key: &str) -> impl Future<Output = Result<bool, StoreError>> + Send;

    /// Writes `claim`, which has a later lease, if the key's record is running and has the same
    /// token. Returns whether it did.
    ///
    /// The default is [`complete`](Self::complete). Override it if a request that has timed out
    /// can still arrive, since it would then replace the outcome.
    fn renew(
        &self,
        key: &str,
        claim: &Record,
    ) -> impl Future<Output = Result<bool, StoreError>> + Send {
        self.complete(key, claim)
    }

    /// The keys that start with a prefix and are running or in doubt, with their records. Only
    /// [`list_in_doubt`](super::Idempotency::list_in_doubt) needs it, and the default fails.
    fn list_unfinished(
        &self,
        _prefix: &str,
    ) -> impl Future<Output = Result<Vec<(String, Record)>, StoreError>> + Send {
        let message = "this store does not implement `Store::list_unfinished`";
        std::future::ready(Err(StoreError::new(Class::Permanent, message)))
    }
}

impl<S: Store> Store for Arc<S> {
    async fn claim(
        &self,
        key: &str,
        claim: &Record,
        now_ms: u64,
    ) -> Result<Option<Record>, StoreError> {
        S::claim(self, key, claim, now_ms).await
    }

    async fn complete(&self, key: &str, record: &Record) -> Result<bool, StoreError> {
        S::complete(self, key, record).await
    }

    async fn release(&self, key: &str, token: Uuid) -> Result<(), StoreError> {
        S::release(self, key, token).await
    }

    async fn release_in_doubt(&self, key: &str) -> Result<bool, StoreError> {
        S::release_in_doubt(self, key).await
    }

    async fn renew(&self, key: &str, claim: &Record) -> Result<bool, StoreError> {
        S::renew(self, key, claim).await
    }

    async fn list_unfinished(&self, prefix: &str) -> Result<Vec<(String, Record)>, StoreError> {
        S::list_unfinished(self, prefix).await
    }
}

/// A failure of a [`Store`]. It shows the message and the source of its cause.
#[derive(Debug)]
pub struct StoreError {
    class: Class,
    code: Option<Box<str>>,
    pub(super) retry_after: Option<Duration>,
    cause: Box<dyn Error + Send + Sync>,
}

impl StoreError {
    /// A failure of this class.
    pub fn new(class: Class, cause: impl Into<Box<dyn Error + Send + Sync>>) -> Self {
        Self { class, code: None, retry_after: None, cause: cause.into() }
    }

    /// Sets the store's error code, such as `AccessDeniedException`. It is logged, so it must hold
    /// no payload or secret.
    #[must_use]
    pub fn with_code(mut self, code: &str) -> Self {
        self.code = Some(code.into());
        self
    }

    /// The [error code](Self::with_code), or else the name of the class.
    #[must_use]
    pub fn get_code(&self) -> &str {
        self.code.as_deref().unwrap_or(self.class.as_str())
    }
}

impl fmt::Display for StoreError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.cause.fmt(f)
    }
}

impl Error for StoreError {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        expose_error(self);
        self.cause.source()
    }
}

#[diagnostic::do_not_recommend]
impl Transient for StoreError {
    fn classify(&self) -> Class {
        self.class
    }

    fn retry_after(&self) -> Option<Duration> {
        self.retry_after
    }
}
