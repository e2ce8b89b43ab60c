//! Which HTTP failures are safe to repeat, and how long the server asked to wait.
//!
//! The feature `http` gives [`verdict`] and [`retry_after`], for any client that is built on the
//! `http` crate. The feature `reqwest` adds `send`, which also knows the request, and
//! `reqwest-012` adds the same for reqwest 0.12. [The guide](crate::guide::http) lists the classes.

mod hint;
mod status;

#[cfg(feature = "reqwest")]
mod client;
#[cfg(any(feature = "reqwest", feature = "reqwest-012"))]
mod range;
#[cfg(feature = "reqwest-012")]
pub mod reqwest_012;
#[cfg(feature = "ureq")]
pub mod ureq;

#[cfg(feature = "reqwest-middleware")]
pub use self::client::RetryMiddleware;
#[cfg(all(feature = "reqwest", not(all(target_family = "wasm", target_os = "unknown"))))]
pub use self::client::download;
#[cfg(feature = "reqwest")]
pub use self::client::{Error, Response, send, send_idempotent, with_idempotency_key};
pub use self::hint::retry_after;
pub use self::status::verdict;
