//! Runs an operation once for a key, and replays its result to duplicates.
//!
//! ```
//! use retry_core::idempotency::{Idempotency, MemoryStore};
//!
//! # #[tokio::main(flavor = "current_thread")] async fn main() {
//! let charges = Idempotency::new(MemoryStore::new(10_000), "charge");
//! let mut charged = 0;
//! for _ in 0..2 {
//!     let receipt = charges.run("order-7", &1999, || async {
//!         charged += 1;
//!         Ok::<_, std::io::Error>(format!("receipt-{charged}"))
//!     });
//!     assert_eq!(receipt.await.unwrap(), "receipt-1");
//! }
//! # }
//! ```
//!
//! See [the guide](crate::guide::idempotency).

mod claim;
mod client;
mod error;
mod execution;
mod fingerprint;
mod memory;
mod pending;
mod result;
mod runner;
mod store;
mod structure;
mod time;

#[doc(no_inline)]
pub use uuid::Uuid;

pub use self::error::Error;
pub use self::memory::MemoryStore;
pub use self::runner::Idempotency;
pub use self::store::{MAX_KEY_BYTES, MAX_RESULT_BYTES, Record, State, Store, StoreError};
