//! The settings of one kind of operation, and the calls that use them.

use std::fmt;
use std::panic::resume_unwind;
use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;
use uuid::Uuid;

use super::claim::{Claim, Lifetimes};
use super::client::{RetryMode, StoreClient};
use super::error::Error;
use super::execution::Execution;
use super::fingerprint::{compute_fingerprint, has_same_payload, is_exclusive};
use super::result::decode_result;
use super::store::{MAX_KEY_BYTES, Record, State, Store, StoreError};
use super::time::get_now_ms;
use crate::context::capture::Capture;
use crate::context::effects::mark_applied;
use crate::context::history::RequestOutcome;
use crate::context::request::RequestGuard;
use crate::context::serial::Signal;
use crate::model::transient::Transient;

const DEFAULT_RETENTION: Duration = Duration::from_secs(30 * 24 * 60 * 60);

/// Runs one kind of operation once for each key. Make it once and share it; clones are cheap.
///
/// | The operation | By default: at most once | With [`idempotent`](Self::idempotent): at least once |
/// |---|---|---|
/// | succeeds | a duplicate gets its result | the same |
/// | is running | a duplicate gets [`Error::InProgress`] | the same |
/// | fails with no effect | the key is released | released |
/// | fails or is dropped in a step that is safe to repeat, with no other effect | released | released |
/// | [may have applied](Transient::may_have_applied), fails after an [effect](mark_applied), panics or is dropped elsewhere | a duplicate gets [`Error::InDoubt`] | released |
/// | dies with its process | in doubt once the [lease](Self::lease) ends | released once the lease ends |
pub struct Idempotency<S> {
    client: Arc<StoreClient<S>>,
    /// The scope, then the steps.
    path: Vec<String>,
    lifetimes: Lifetimes,
    is_idempotent: bool,
}

impl<S: Store> Idempotency<S> {
    /// Keeps records in `store`. `scope` names the operation, so that others can share the store.
    pub fn new(store: S, scope: impl Into<String>) -> Self {
        Self {
            client: Arc::new(StoreClient::new(store)),
            path: vec![scope.into()],
            lifetimes: Lifetimes { min_lease: None, retention: DEFAULT_RETENTION },
            is_idempotent: false,
        }
    }

    /// States that the operation is safe to run again after any failure or crash. It then runs at
    /// least once, and a success is still replayed. [Steps](Self::step) inherit this.
    #[must_use]
    pub fn idempotent(mut self) -> Self {
        self.is_idempotent = true;
        self
    }

    /// Sets the shortest lease, which is how long a call that stops being polled holds its key.
    ///
    /// By default the lease is the time to the enclosing [deadline](crate::with_deadline) plus 5 s,
    /// or 15 minutes without one. It is renewed while the operation runs, on the built-in timer.
    #[must_use]
    pub fn lease(mut self, lease: Duration) -> Self {
        self.lifetimes.min_lease = Some(lease);
        self
    }

    /// Sets how long an outcome is remembered. The default, 30 days, outlasts a message that spends
    /// the longest time that SQS allows in a queue and then in its dead-letter queue.
    #[must_use]
    pub fn retention(mut self, retention: Duration) -> Self {
        self.lifetimes.retention = retention;
        self
    }

    /// One step of the work, with records of its own. Work that is run again replays the steps
    /// that are done, and resumes at the first that is not.
    #[must_use]
    pub fn step(&self, name: impl Into<String>) -> Self {
        let mut step = self.clone();
        step.path.push(name.into());
        step
    }

    /// Runs `operation`, or returns the result that it had for `key` before.
    ///
    /// `payload` is what the operation acts on; only a digest of it is stored. A stored success is
    /// safe to repeat, so its [effects](mark_applied) are hidden from enclosing calls. Make the key
    /// outside of those, so that every attempt has the same one.
    ///
    /// A failure releases the key, unless it [may have applied](Transient::may_have_applied) or
    /// follows an effect. So a `Permanent` error of your own says that **nothing was applied**. An
    /// HTTP request that may have been applied under an `Idempotency-Key` other than `key` is an
    /// effect.
    ///
    /// # Errors
    ///
    /// See [`Error`]. If the store fails after the operation has run, the caller still gets the
    /// operation's own result, and a later call or [`flush`](Self::flush) stores it.
    pub async fn run<T, E, F>(
        &self,
        key: &str,
        payload: &(impl Serialize + ?Sized),
        operation: impl FnOnce() -> F,
    ) -> Result<T, Error<E>>
    where
        T: Serialize + DeserializeOwned,
        E: Transient,
        F: IntoFuture<Output = Result<T, E>>,
    {
        let stored_key = self.build_stored_key(key).ok_or(Error::InvalidKey)?;
        let fingerprint = compute_fingerprint(payload).map_err(Error::InvalidPayload)?;
        let claim = Claim::acquire(
            &self.client,
            stored_key,
            &fingerprint,
            self.lifetimes,
            self.is_idempotent,
        );
        let value = match claim.await.map_err(Error::Store)? {
            Ok(claim) => {
                let operation = Box::pin(Some(async { operation().await }));
                self.execute(claim, key, operation).await?
            }
            Err(found) if has_same_payload(&found, &fingerprint) => self.replay_record(&found)?,
            Err(_) => return Err(Error::PayloadMismatch),
        };
        // Otherwise an enclosing call that is not `idempotent` would count as an opaque write.
        RequestGuard::start_repeatable_write().finish(RequestOutcome::Applied);
        Ok(value)
    }

    /// The keys of this scope and step that are in doubt, in order. Crashed calls are included.
    ///
    /// # Errors
    ///
    /// If the store fails, or does not implement [`Store::list_unfinished`].
    pub async fn list_in_doubt(&self) -> Result<Vec<String>, StoreError> {
        self.client.flush().await?;
        let path = serde_json::Value::from(self.path.as_slice()).to_string();
        let prefix = format!("{},", path.strip_suffix(']').unwrap_or(&path));
        // Read first, so that a lease that is renewed during the request does not appear lapsed.
        let now_ms = get_now_ms();
        let records = self.client.store.list_unfinished(&prefix).await?;
        let mut keys: Vec<String> = (records.iter())
            .filter(|(_, record)| self.is_in_doubt(record, now_ms))
            // The key of a step has more elements, so its remainder is not one JSON string.
            .filter_map(|(key, _)| key.strip_prefix(&prefix)?.strip_suffix(']'))
            .filter_map(|json| serde_json::from_str(json).ok())
            .collect();
        keys.sort_unstable();
        Ok(keys)
    }

    /// Releases a key that is in doubt, once you know that its operation may run again. Returns
    /// whether it was in doubt; any other key is left unchanged.
    ///
    /// # Errors
    ///
    /// If the store fails.
    pub async fn release_in_doubt(&self, key: &str) -> Result<bool, StoreError> {
        let Some(key) = self.build_stored_key(key) else { return Ok(false) };
        let (client, store) = (&self.client, &self.client.store);
        client.flush_key(&key, RetryMode::Always).await?;
        // Read first, because a removal that is resent after a lost reply finds no record. A store
        // reads only through a claim, so this sends one that replaces no live record and expires
        // at once.
        let (token, now_ms) = (Uuid::new_v4(), get_now_ms());
        let probe = Record {
            fingerprint: token.simple().to_string().repeat(2),
            token,
            expires_ms: now_ms.saturating_add(1),
            state: State::Running { lease_ends_ms: now_ms },
        };
        let found = client.send(RetryMode::Always, || store.claim(&key, &probe, now_ms)).await?;
        let record = found.as_ref().unwrap_or(&probe);
        let is_probe = record.token == token;
        let is_in_doubt = !is_probe && self.is_in_doubt(record, now_ms);
        if record.state == State::InDoubt {
            client.send(RetryMode::Always, || store.release_in_doubt(&key)).await?;
        } else if is_probe || is_in_doubt {
            client.send(RetryMode::Always, || store.release(&key, record.token)).await?;
        }
        Ok(is_in_doubt)
    }

    /// Stores the outcomes of calls that were dropped, or whose last write failed.
    ///
    /// Later calls do this too, so it is needed only before the process ends or is frozen. It
    /// covers all clones and steps, and sends nothing if there is nothing to store.
    ///
    /// # Errors
    ///
    /// If the store fails. The outcome is then kept, until it is written or expires.
    pub async fn flush(&self) -> Result<(), StoreError> {
        self.client.flush().await
    }

    async fn execute<T: Serialize + DeserializeOwned, E: Transient>(
        &self,
        mut claim: Claim<'_, S>,
        key: &str,
        operation: Pin<Box<Option<impl Future<Output = Result<T, E>>>>>,
    ) -> Result<T, Error<E>> {
        let renewer = claim.make_renewer();
        let (capture, is_idempotent) = (Capture::default(), self.is_idempotent);
        let execution = Execution { operation, claim: &mut claim, capture, key, is_idempotent };
        let completion = renewer.run(execution.run()).await;
        let is_held = claim.write_outcome().await;
        // Repeated here, because the enclosing calls must see it in their last poll.
        if completion.has_repeatable_failure {
            Signal::RepeatableStepFailed.raise();
        }
        match completion.result.unwrap_or_else(|panic| resume_unwind(panic)) {
            Ok(_) if !is_held => Err(Error::Superseded),
            result => result,
        }
        .inspect_err(|error| {
            if !matches!(error, Error::Failed(_)) {
                mark_applied();
            }
        })
    }

    fn replay_record<T: DeserializeOwned, E>(&self, record: &Record) -> Result<T, Error<E>> {
        let now_ms = get_now_ms();
        match &record.state {
            State::Done { result } => decode_result(result).map_err(Error::InvalidResult),
            State::DoneWithoutResult => Err(Error::ResultNotStored),
            State::Running { lease_ends_ms } if !self.is_in_doubt(record, now_ms) => {
                let lease_left = Duration::from_millis(lease_ends_ms.saturating_sub(now_ms));
                Err(Error::InProgress { lease_left })
            }
            State::Running { .. } | State::InDoubt => Err(Error::InDoubt),
        }
    }

    /// A lapsed claim is in doubt unless both it and this instance are at-least-once.
    fn is_in_doubt(&self, record: &Record, now_ms: u64) -> bool {
        match record.state {
            _ if record.expires_ms <= now_ms => false,
            State::Running { lease_ends_ms } => {
                lease_ends_ms <= now_ms && (!self.is_idempotent || is_exclusive(record))
            }
            State::InDoubt => true,
            State::Done { .. } | State::DoneWithoutResult => false,
        }
    }

    /// A JSON array, so that no choice of names and keys can collide with another.
    fn build_stored_key(&self, key: &str) -> Option<String> {
        let parts: serde_json::Value = self.path.iter().map(String::as_str).chain([key]).collect();
        Some(parts.to_string())
            .filter(|stored_key| stored_key.len() <= MAX_KEY_BYTES && !key.trim().is_empty())
    }
}

impl<S> Clone for Idempotency<S> {
    fn clone(&self) -> Self {
        Self { client: Arc::clone(&self.client), path: self.path.clone(), ..*self }
    }
}

impl<S> fmt::Debug for Idempotency<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Idempotency")
            .field("path", &self.path)
            .field("is_idempotent", &self.is_idempotent)
            .field("lease", &self.lifetimes.min_lease)
            .field("retention", &self.lifetimes.retention)
            .finish_non_exhaustive()
    }
}
