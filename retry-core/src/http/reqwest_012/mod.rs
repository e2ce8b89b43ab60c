//! [`send`] and its types for reqwest 0.12, compiled from the same source as those for 0.13.
//!
//! One rule differs. With reqwest 0.12, a redirect cannot be ruled out for a `POST` or `PATCH` whose
//! body is empty or streamed, so its retryable failures are all `Uncertain`.

#![allow(clippy::duplicate_mod, reason = "each version of reqwest has its own types")]
#![allow(dead_code, reason = "the middleware and downloads, which share this code, need 0.13")]

#[path = "../client/body.rs"]
mod body;
#[path = "../client/classify.rs"]
mod classify;
#[path = "../client/error.rs"]
mod error;
#[path = "../client/exchange.rs"]
mod exchange;
#[path = "../client/key.rs"]
mod key;
#[cfg_attr(
    all(target_family = "wasm", target_os = "unknown"),
    path = "../client/fetch_redirect.rs"
)]
#[cfg_attr(not(all(target_family = "wasm", target_os = "unknown")), path = "../client/redirect.rs")]
mod redirect;
#[path = "../client/request.rs"]
mod request;
#[path = "../client/response.rs"]
mod response;
#[path = "../client/send.rs"]
mod send;
#[path = "../client/transient.rs"]
mod transient;
mod version;

pub use self::error::Error;
pub use self::key::with_idempotency_key;
pub use self::response::Response;
pub use self::send::{send, send_idempotent};
