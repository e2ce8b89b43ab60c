//! Checks that a repeated request carries the idempotency key that it had before.
//!
//! A key makes a request safe to repeat only if the next attempt sends the same one. A body that
//! generates its key inside the attempt looks no different until then, so each call remembers the
//! keyed requests of its attempts.

use std::collections::BTreeSet;
use std::fmt;

use uuid::Uuid;

use super::attempt_id::{AttemptId, PerAttempt};
use super::request_id::{KeyId, RequestId};

/// The most keyed requests that one attempt can send. Any more count as an effect.
pub(super) const MAX_TRACKED_REQUESTS: usize = 1024;

/// Whether the server applied a request.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum RequestOutcome {
    /// It was not sent, or the server rejected it.
    NotApplied,
    /// It may have been applied, as after a timeout.
    Unknown,
    /// The server confirmed it.
    Applied,
}

/// Why a keyed request must not be sent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum KeyConflict {
    /// An earlier attempt may have applied this request under another key.
    KeyChanged,
    /// An earlier attempt applied another payload under this generated key.
    PayloadChanged,
}

impl fmt::Display for KeyConflict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::KeyChanged => {
                "not sent, because an earlier attempt may have been applied under another \
                 idempotency key; make the key outside the retry, or use `with_idempotency_key`"
            }
            Self::PayloadChanged => {
                "not sent, because an earlier attempt was applied with another payload, and this \
                 could be either the same write or a new one; build the payload outside the \
                 retry, or give each write its own key"
            }
        })
    }
}

impl std::error::Error for KeyConflict {}

#[derive(Clone, Copy, Debug)]
pub(crate) struct KeyedRequest {
    pub(super) id: RequestId,
    pub(super) key: KeyId,
    /// The key itself, if this library generated it.
    pub(super) generated_key: Option<Uuid>,
    /// Identifies the attempt that assigned the key, which may belong to an enclosing call.
    pub(super) issuer: Option<u64>,
    pub(super) outcome: RequestOutcome,
}

impl KeyedRequest {
    /// A request that has been given a generated key, and has not been sent yet.
    pub(crate) fn with_generated_key(id: RequestId, key: Uuid) -> Self {
        let key_id =
            KeyId::new(key.as_hyphenated().encode_lower(&mut Uuid::encode_buffer()).as_bytes());
        let outcome = RequestOutcome::NotApplied;
        Self { id, key: key_id, generated_key: Some(key), issuer: None, outcome }
    }

    pub(super) fn may_have_applied(&self) -> bool {
        self.outcome != RequestOutcome::NotApplied
    }

    fn has_same_key(&self, other: &Self) -> bool {
        self.key == other.key && self.id.endpoint == other.id.endpoint
    }

    /// Whether `other`, which has another key, may be this request again. After a confirmed write,
    /// a request with a different payload is the next item of a resumed batch.
    fn may_be_repeated_by(&self, other: &Self) -> bool {
        match self.outcome {
            RequestOutcome::NotApplied => false,
            RequestOutcome::Unknown => true,
            RequestOutcome::Applied => {
                self.id.masked_payload == other.id.masked_payload
                    && (other.id.masked_payload.is_some() || other.key.is_volatile)
            }
        }
    }
}

struct Entry {
    request: KeyedRequest,
    first_attempt_number: u32,
    is_used: PerAttempt<bool>,
    /// The attempt sent this generated key with another payload.
    has_changed_payload: PerAttempt<bool>,
    /// A later attempt has sent this key, so the body's keys for the endpoint are stable.
    is_repeated: bool,
}

/// The write requests of one call.
pub(crate) struct RequestHistory {
    entries: Vec<Entry>,
    /// The attempt that is being polled.
    pub(crate) attempt: AttemptId,
    is_idempotent: bool,
    /// A write of this call may have been applied.
    pub(crate) has_possible_write: bool,
}

impl RequestHistory {
    pub(crate) fn new(attempt: AttemptId, is_idempotent: bool) -> Self {
        Self { entries: Vec::new(), attempt, is_idempotent, has_possible_write: false }
    }

    /// Adds or updates `request`. Returns false if the attempt has too many.
    #[must_use]
    pub(crate) fn insert(&mut self, request: &KeyedRequest) -> bool {
        let attempt = self.attempt;
        if let Some(entry) =
            self.entries.iter_mut().find(|entry| entry.request.has_same_key(request))
        {
            // An issued key has not been sent yet, and `check` needs the earlier payload.
            if !entry.request.may_have_applied() && request.issuer.is_none() {
                entry.request.id = request.id;
            }
            entry.request.outcome = entry.request.outcome.max(request.outcome);
            entry.is_used.set(attempt, true);
            return true;
        }
        if self.entries.iter().filter(|entry| entry.is_used.get(attempt)).count()
            >= MAX_TRACKED_REQUESTS
        {
            return false;
        }
        let mut entry = Entry {
            request: *request,
            first_attempt_number: attempt.number,
            is_used: PerAttempt::default(),
            has_changed_payload: PerAttempt::default(),
            is_repeated: false,
        };
        entry.is_used.set(attempt, true);
        self.entries.push(entry);
        true
    }

    /// Bounds the entries of a call that retries indefinitely, keeping the failed attempt's.
    pub(crate) fn record_failed_attempt(&mut self) {
        let mut excess_count = self.entries.len().saturating_sub(2 * MAX_TRACKED_REQUESTS);
        self.entries.retain(|entry| {
            let is_removed = excess_count > 0 && !entry.is_used.get(self.attempt);
            excess_count -= usize::from(is_removed);
            !is_removed
        });
    }

    /// Checks `request` against the other attempts' requests to its endpoint.
    pub(super) fn check(&mut self, request: &KeyedRequest) -> Result<(), KeyConflict> {
        let attempt = self.attempt;
        let (mut has_stable_keys, mut may_be_duplicate) = (false, false);
        let (mut has_key_of_other_write, mut matches_other_write) = (false, false);
        let mut matches_repeated_write = false;
        for entry in &mut self.entries {
            let earlier = entry.request;
            if earlier.id.endpoint != request.id.endpoint
                || entry.first_attempt_number == attempt.number
            {
                continue;
            }
            let has_same_content = earlier.id.content == request.id.content;
            if has_same_content && entry.has_changed_payload.get(attempt) {
                // Another write has taken this one's key, so the attempts differ in order.
                return Err(KeyConflict::PayloadChanged);
            }
            let has_similar_payload = earlier.id.masked_payload == request.id.masked_payload;
            if earlier.key == request.key {
                if earlier.generated_key.is_some() && !has_same_content {
                    has_key_of_other_write = !has_similar_payload;
                    match earlier.outcome {
                        RequestOutcome::NotApplied => {}
                        RequestOutcome::Unknown => entry.has_changed_payload.set(attempt, true),
                        RequestOutcome::Applied => return Err(KeyConflict::PayloadChanged),
                    }
                }
                entry.is_repeated = true;
            } else if earlier.may_have_applied() && !entry.is_used.get(attempt) {
                matches_other_write |= has_similar_payload && earlier.generated_key.is_some();
            }
            has_stable_keys |= entry.is_repeated;
            matches_repeated_write |= entry.is_repeated && has_similar_payload;
            may_be_duplicate |= earlier.may_be_repeated_by(request);
        }
        if has_key_of_other_write && matches_other_write {
            // The key was assigned by position, and the attempts differ in order.
            return Err(KeyConflict::PayloadChanged);
        }
        if may_be_duplicate && !has_stable_keys && !self.is_idempotent {
            return Err(KeyConflict::KeyChanged);
        }
        // A generated key is stable only if its payload is, which a repeat of a similar one shows.
        let may_be_reordered = matches_other_write && !matches_repeated_write;
        if !self.is_idempotent && (may_be_reordered || self.may_replace_earlier_write(request)) {
            return Err(KeyConflict::PayloadChanged);
        }
        Ok(())
    }

    /// Whether `request` has a new generated key, at a position where an earlier attempt may have
    /// applied a write. Its payload may have been computed from that write's result.
    fn may_replace_earlier_write(&self, request: &KeyedRequest) -> bool {
        let entries = self.entries.iter().filter(|entry| {
            entry.request.id.endpoint == request.id.endpoint
                && entry.request.generated_key.is_some()
        });
        let mut remaining =
            entries.clone().rev().take_while(|entry| !entry.is_used.get(self.attempt));
        request.generated_key.is_some()
            && entries.clone().all(|entry| entry.request.key != request.key)
            && remaining.any(|entry| entry.request.may_have_applied())
    }

    /// Removes `request`, so that no later write is given its generated key.
    pub(super) fn remove(&mut self, request: &KeyedRequest) {
        self.entries.retain(|entry| !entry.request.has_same_key(request));
    }

    /// The generated key that another attempt gave the request `id`, if this one has not used it.
    pub(super) fn find_generated_key(&self, id: RequestId) -> Option<Uuid> {
        let unused = self.entries.iter().filter(|entry| !entry.is_used.get(self.attempt));
        let requests = unused.map(|entry| &entry.request).filter(|request| {
            request.id.endpoint == id.endpoint && request.generated_key.is_some()
        });
        let has_new_timestamp = |request: &&KeyedRequest| {
            request.outcome == RequestOutcome::Unknown
                && request.id.masked_payload == id.masked_payload
        };
        let exact_match = requests.clone().find(|request| request.id == id);
        exact_match.or_else(|| requests.clone().find(has_new_timestamp))?.generated_key
    }

    /// The key that `issuer` gave the write `id` in another attempt, if this one has not used it.
    /// Only a call that is nested in `issuer` has such an attempt.
    ///
    /// It is the key of an identical write. Otherwise it is that of the next write to the path,
    /// unless that was applied with a payload that differs in more than a timestamp.
    pub(super) fn find_issued_key(&self, id: RequestId, issuer: u64) -> Option<Uuid> {
        let entries = (self.entries.iter()).filter(|entry| {
            entry.request.issuer == Some(issuer) && entry.request.id.path == id.path
        });
        let is_unused = |entry: &&Entry| !entry.is_used.get(self.attempt);
        let mut unused = entries.clone().filter(is_unused).peekable();
        unused.peek()?;
        if let Some(entry) = unused.find(|entry| entry.request.id == id) {
            return entry.request.generated_key;
        }
        // A key has an entry for each host, and the first gives its position among the writes.
        let mut keys = BTreeSet::new();
        let writes: Vec<_> =
            entries.filter(|entry| keys.insert(entry.request.generated_key)).collect();
        let next = writes.into_iter().rev().take_while(is_unused).last()?.request;
        let is_other_write =
            next.outcome == RequestOutcome::Applied && next.id.masked_payload != id.masked_payload;
        next.generated_key.filter(|_| !is_other_write)
    }

    pub(super) fn mark_key_used(&mut self, key: KeyId) {
        for entry in self.entries.iter_mut().filter(|entry| entry.request.key == key) {
            entry.is_used.set(self.attempt, true);
        }
    }
}
