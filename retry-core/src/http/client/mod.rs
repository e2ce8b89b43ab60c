//! Sends a reqwest request, and classifies its failure by what the request is.
//!
//! `reqwest_012` compiles most of these files again, so those import reqwest from `version`.

mod body;
mod classify;
#[cfg(not(all(target_family = "wasm", target_os = "unknown")))]
mod download;
mod error;
mod exchange;
mod key;
#[cfg(feature = "reqwest-middleware")]
mod middleware;
#[cfg_attr(all(target_family = "wasm", target_os = "unknown"), path = "fetch_redirect.rs")]
mod redirect;
mod request;
mod response;
mod send;
mod transient;
mod version;

#[cfg(not(all(target_family = "wasm", target_os = "unknown")))]
pub use self::download::download;
pub use self::error::Error;
pub use self::key::with_idempotency_key;
#[cfg(feature = "reqwest-middleware")]
pub use self::middleware::RetryMiddleware;
pub use self::response::Response;
pub use self::send::{send, send_idempotent};
