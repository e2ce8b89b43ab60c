//! Outcomes and releases that have not reached the store.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::store::Record;

/// The write that ends a claim. A `record` that is still running means a release.
pub(super) struct PendingWrite {
    pub(super) key: String,
    pub(super) record: Record,
}

/// Each write stays listed until it succeeds or expires. Whoever is sending one holds a clone of
/// its `Arc`, so a count of one means that it is idle.
#[derive(Default)]
pub(super) struct PendingWrites(Mutex<VecDeque<Arc<PendingWrite>>>);

impl PendingWrites {
    pub(super) fn push(&self, write: PendingWrite) {
        self.lock().push_back(Arc::new(write));
    }

    /// The unexpired writes for `key`, or for every key.
    pub(super) fn list(&self, key: Option<&str>, now_ms: u64) -> Vec<Arc<PendingWrite>> {
        let mut writes = self.lock();
        writes.retain(|write| write.record.expires_ms > now_ms);
        writes.iter().filter(|write| key.is_none_or(|key| write.key == key)).cloned().collect()
    }

    /// The oldest write that no call is sending.
    pub(super) fn find_idle(&self) -> Option<Arc<PendingWrite>> {
        self.lock().iter().find(|write| Arc::strong_count(write) == 1).cloned()
    }

    /// Removes `write` if it succeeded. Otherwise moves it to the back, so it starves no other.
    pub(super) fn record_result(&self, write: &Arc<PendingWrite>, has_succeeded: bool) {
        let mut writes = self.lock();
        let index = writes.iter().position(|other| Arc::ptr_eq(other, write));
        let removed = index.and_then(|index| writes.remove(index));
        writes.extend(removed.filter(|_| !has_succeeded));
    }

    fn lock(&self) -> MutexGuard<'_, VecDeque<Arc<PendingWrite>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
