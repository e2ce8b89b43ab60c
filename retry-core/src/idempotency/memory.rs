//! A store for one process.

use std::collections::{BTreeSet, HashMap};
use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use uuid::Uuid;

use super::store::{Record, State, Store, StoreError};
use super::time::get_now_ms;
use crate::model::class::Class;

/// Keeps records in this process, so it knows nothing of other instances or of earlier runs.
///
/// When full it refuses new keys with a transient error, and never forgets a record early. Clones
/// share their records.
#[derive(Clone)]
pub struct MemoryStore(Arc<Mutex<Records>>);

impl MemoryStore {
    /// A store for at most `capacity` records: allow for every key and step of one retention period.
    #[must_use]
    pub fn new(capacity: usize) -> Self {
        let records = Records { capacity, by_key: HashMap::new(), by_expiry: BTreeSet::new() };
        Self(Arc::new(Mutex::new(records)))
    }

    fn lock_records(&self) -> MutexGuard<'_, Records> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl fmt::Debug for MemoryStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let records = self.lock_records();
        f.debug_struct("MemoryStore")
            .field("records", &records.by_key.len())
            .field("capacity", &records.capacity)
            .finish()
    }
}

impl Store for MemoryStore {
    async fn claim(
        &self,
        key: &str,
        claim: &Record,
        now_ms: u64,
    ) -> Result<Option<Record>, StoreError> {
        let mut records = self.lock_records();
        records.remove_expired(now_ms);
        match records.by_key.get(key) {
            Some(found) if !found.yields_to(claim, now_ms) => Ok(Some(found.clone())),
            _ => records.put(key, claim).map(|()| None),
        }
    }

    async fn complete(&self, key: &str, record: &Record) -> Result<bool, StoreError> {
        let mut records = self.lock_records();
        match records.by_key.get(key) {
            Some(found) if found.token != record.token => Ok(false),
            _ => records.put(key, record).map(|()| true),
        }
    }

    async fn release(&self, key: &str, token: Uuid) -> Result<(), StoreError> {
        self.lock_records().remove_if(key, |found| found.token == token);
        Ok(())
    }

    async fn release_in_doubt(&self, key: &str) -> Result<bool, StoreError> {
        Ok(self.lock_records().remove_if(key, |found| found.state == State::InDoubt))
    }

    async fn renew(&self, key: &str, claim: &Record) -> Result<bool, StoreError> {
        let mut records = self.lock_records();
        match records.by_key.get(key) {
            Some(Record { token, state: State::Running { .. }, .. }) if *token == claim.token => {
                records.put(key, claim).map(|()| true)
            }
            _ => Ok(false),
        }
    }

    async fn list_unfinished(&self, prefix: &str) -> Result<Vec<(String, Record)>, StoreError> {
        let records = self.lock_records();
        let unfinished = records.by_key.iter().filter(|(key, record)| {
            key.starts_with(prefix)
                && matches!(record.state, State::Running { .. } | State::InDoubt)
        });
        Ok(unfinished.map(|(key, record)| (key.to_string(), record.clone())).collect())
    }
}

struct Records {
    capacity: usize,
    by_key: HashMap<Arc<str>, Record>,
    by_expiry: BTreeSet<(u64, Arc<str>)>,
}

impl Records {
    fn put(&mut self, key: &str, record: &Record) -> Result<(), StoreError> {
        self.remove_if(key, |_| true);
        if self.by_key.len() >= self.capacity {
            let message = format!("the memory store is full, at {} records", self.capacity);
            let mut error = StoreError::new(Class::Transient, message).with_code("StoreFull");
            // No retry is useful before a record expires.
            let expires_ms = self.by_expiry.first().map_or(u64::MAX, |entry| entry.0);
            error.retry_after =
                Some(Duration::from_millis(expires_ms.saturating_sub(get_now_ms())));
            return Err(error);
        }
        let key = Arc::<str>::from(key);
        self.by_expiry.insert((record.expires_ms, Arc::clone(&key)));
        self.by_key.insert(key, record.clone());
        Ok(())
    }

    fn remove_if(&mut self, key: &str, condition: impl FnOnce(&Record) -> bool) -> bool {
        let found = self.by_key.get_key_value(key).filter(|(_, record)| condition(record));
        let Some((key, record)) = found else {
            return false;
        };
        let entry = (record.expires_ms, Arc::clone(key));
        self.by_key.remove(&entry.1);
        self.by_expiry.remove(&entry)
    }

    fn remove_expired(&mut self, now_ms: u64) {
        while self.by_expiry.first().is_some_and(|&(expires_ms, _)| expires_ms <= now_ms) {
            if let Some((_, key)) = self.by_expiry.pop_first() {
                self.by_key.remove(&key);
            }
        }
    }
}
