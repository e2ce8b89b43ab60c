//! Stores that wrap another store, and the records that a store lists.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use retry_core::Class;
use retry_core::idempotency::{
    Error, Idempotency, MemoryStore, Record, State, Store, StoreError, Uuid,
};
use tokio::time::sleep;

fn create_record(state: State) -> Record {
    Record { fingerprint: "0".repeat(64), token: Uuid::from_u128(1), expires_ms: u64::MAX, state }
}

#[tokio::test]
async fn an_arc_forwards_renewals_and_releases() {
    let store = Arc::new(MemoryStore::new(1));
    let claim = create_record(State::Running { lease_ends_ms: 1 });
    assert!(!Store::renew(&store, "k", &claim).await.unwrap());
    store.claim("k", &claim, 0).await.unwrap();
    assert!(Store::renew(&store, "k", &claim).await.unwrap());
    store.complete("k", &create_record(State::InDoubt)).await.unwrap();
    assert!(Store::release_in_doubt(&store, "k").await.unwrap());
}

#[tokio::test]
async fn only_unfinished_records_with_the_prefix_are_listed() {
    let store = MemoryStore::new(3);
    for (key, state) in
        [("a1", State::InDoubt), ("a2", State::DoneWithoutResult), ("b1", State::InDoubt)]
    {
        store.complete(key, &create_record(state)).await.unwrap();
    }
    let records = store.list_unfinished("a").await.unwrap();
    assert_eq!(records.iter().map(|(key, _)| key).collect::<Vec<_>>(), ["a1"]);
}

#[tokio::test(start_paused = true)]
async fn a_renewal_postpones_the_expiry_of_the_record() {
    let second = Duration::from_secs(1);
    let calls = Idempotency::new(MemoryStore::new(1), "test").lease(10 * second).retention(second);
    let run_after = |delay, run_time| {
        let calls = &calls;
        async move {
            sleep(delay).await;
            let operation = || async {
                sleep(run_time).await;
                Ok::<_, Class>(())
            };
            calls.run("k", &(), operation).await
        }
    };
    let (first, duplicate) =
        tokio::join!(run_after(Duration::ZERO, 60 * second), run_after(32 * second, second));
    first.unwrap();
    assert!(matches!(duplicate, Err(Error::InProgress { .. })), "{duplicate:?}");
}

/// Fails one claim with each of `classes`, the last one first.
struct FailingStore {
    store: MemoryStore,
    classes: Mutex<Vec<Class>>,
}

impl Store for FailingStore {
    async fn claim(
        &self,
        key: &str,
        claim: &Record,
        now_ms: u64,
    ) -> Result<Option<Record>, StoreError> {
        if let Some(class) = self.classes.lock().unwrap().pop() {
            return Err(StoreError::new(class, "refused"));
        }
        self.store.claim(key, claim, now_ms).await
    }

    async fn complete(&self, key: &str, record: &Record) -> Result<bool, StoreError> {
        self.store.complete(key, record).await
    }

    async fn release(&self, key: &str, token: Uuid) -> Result<(), StoreError> {
        self.store.release(key, token).await
    }

    async fn release_in_doubt(&self, key: &str) -> Result<bool, StoreError> {
        self.store.release_in_doubt(key).await
    }
}

#[tokio::test(start_paused = true)]
async fn a_permanent_store_error_does_not_disable_retries() {
    let classes = Mutex::new(vec![Class::Transient, Class::Permanent]);
    let calls = Idempotency::new(FailingStore { store: MemoryStore::new(1), classes }, "test");
    let run_call = || calls.run("k", &(), || async { Ok::<_, Class>(()) });
    assert!(matches!(run_call().await, Err(Error::Store(_))));
    run_call().await.unwrap();
}
