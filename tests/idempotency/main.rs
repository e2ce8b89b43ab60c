//! Idempotent calls, on the in-memory store.

mod effects;
mod errors;
mod fingerprint;
mod leases;
mod memory;
mod stores;
mod suite;

use retry_core::idempotency::MemoryStore;
use tokio::time::advance as advance_clock;

/// An empty store for the suite, under a paused clock.
fn new_store() -> impl Future<Output = MemoryStore> {
    tokio::time::pause();
    std::future::ready(MemoryStore::new(100))
}
