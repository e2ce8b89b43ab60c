//! One attribute retries a function with backoff. By default it retries only errors that are safe
//! to retry, throttles retries during an outage, and does not repeat a write that it can see.
//!
//! This page is an introduction. The [`guide`] is the manual: start with its [common
//! tasks](guide::tasks), or [Why was my call not retried?](guide::troubleshooting)
//!
//! # Retry a function
//!
//! ```
//! use retry_core::retry;
//!
//! #[retry]
//! fn connect_to_server(address: &str) -> std::io::Result<std::net::TcpStream> {
//!     std::net::TcpStream::connect(address)
//! }
//! ```
//!
//! [`#[retry]`](macro@retry) works on async and blocking functions, and leaves the signature
//! unchanged. **The whole body runs again on each attempt.** By default there are 3 attempts, with
//! waits of about 200 and 400 ms, and the caller gets the last error.
//!
//! # Choose which errors are retried
//!
//! The [`Transient`](trait@Transient) trait gives each error a [`Class`]. `io::Error` implements
//! it, as do the errors of the clients under [Features](#features). For your own type, derive it:
//!
//! ```
//! use retry_core::{Transient, retry};
//!
//! #[derive(Debug, PartialEq, Transient)]
//! enum ApiError {
//!     #[transient] // retried
//!     Unavailable,
//!     #[permanent] // returned at once, like any unmarked variant
//!     NotFound,
//! }
//!
//! #[retry(max = 5, base_ms = 10)]
//! fn fetch_order(request_count: &mut u32) -> Result<String, ApiError> {
//!     *request_count += 1;
//!     Err(if *request_count < 3 { ApiError::Unavailable } else { ApiError::NotFound })
//! }
//!
//! let mut request_count = 0;
//! assert_eq!(fetch_order(&mut request_count), Err(ApiError::NotFound));
//! assert_eq!(request_count, 3);
//! ```
//!
//! With anyhow, eyre or `Box<dyn Error>`, list the types to look for in `on(..)`. For any other
//! type, classify it with `when`; `when = |_| true` retries every error.
//!
//! ```
//! # use retry_core::retry;
//! #[retry(on(std::io::Error))]
//! fn read_port(path: &str) -> Result<u16, Box<dyn std::error::Error>> {
//!     Ok(std::fs::read_to_string(path)?.trim().parse()?)
//! }
//!
//! #[retry(when = |message| message.contains("busy"))]
//! fn acquire_lock() -> Result<(), String> {
//!     Err("the lock is busy".to_owned())
//! }
//! ```
//!
//! # Call an HTTP API
//!
//! With the `reqwest` feature, `http::send` turns an error status into an error, classifies it by
//! the request's method, and passes on the server's `Retry-After`.
//!
//! ```
//! # #[cfg(feature = "reqwest")] mod example {
//! use retry_core::{http, retry};
//!
//! #[retry(max = 5, budget_ms = 10_000)]
//! async fn fetch_text(client: &reqwest::Client, url: &str) -> Result<String, http::Error> {
//!     http::send(client.get(url)).await?.text().await
//! }
//! # }
//! ```
//!
//! # Declare what is safe to repeat
//!
//! After a timeout or a reset, the operation may have been applied. Such an error is
//! [`Uncertain`](Class::Uncertain), and is retried only if the function is `idempotent`:
//!
//! ```
//! # #[cfg(feature = "tokio")] mod example {
//! # use retry_core::retry;
//! # async fn query_balance() -> std::io::Result<u64> { Ok(0) }
//! #[retry(idempotent, timeout_ms = 2000)]
//! async fn read_balance() -> std::io::Result<u64> {
//!     query_balance().await
//! }
//! # }
//! ```
//!
//! A retry also stops after a write that the library saw: a `POST` through `http::send`, a request
//! through its middleware, layer or AWS interceptor, or a nested `#[retry]` call. **It cannot see
//! any other successful write**, such as a database commit. If a later step can fail, call
//! [`mark_applied`] after it. [Effects](guide::effects) has the rules.
//!
//! # Retry part of a function
//!
//! ```
//! use retry_core::retry_block;
//! # fn send_batch(_: &[u8]) -> std::io::Result<()> { Ok(()) }
//!
//! fn flush_buffer(buffer: &mut Vec<u8>) -> std::io::Result<()> {
//!     let batch = std::mem::take(buffer); // runs once
//!     retry_block!(max = 5, { send_batch(&batch) })
//! }
//! ```
//!
//! # Features
//!
//! | Feature | Adds |
//! |---|---|
//! | `tokio` (default) | tokio's timer and clock. Without it, async code needs the `sleep` option |
//! | `tracing` (default) | a [log record](guide::observability) for each retry, recovery and give-up |
//! | `metrics` | counters for `metrics` 0.25. A recorder of another version receives nothing |
//! | `serde` | a [`Policy`] from configuration |
//! | `testing` | a [harness](guide::testing) that skips waits and records attempts |
//! | `reqwest`, `reqwest-012` | [`http::send`](guide::http) and error classes, for reqwest 0.13 and 0.12 |
//! | `reqwest-middleware` | [`http::RetryMiddleware`](guide::middleware) |
//! | `http` | the classes and hints of HTTP statuses, for any client |
//! | `sqlx`, `tonic` | error classes for [sqlx 0.9](guide::databases) and [tonic 0.14](guide::grpc) |
//! | `ureq`, `redis`, `tokio-postgres` | error classes for [ureq 3, redis 1 and tokio-postgres 0.7](guide::clients) |
//! | `stream` | [reopening a stream](guide::streams) from a cursor |
//! | `tower` | a [`Layer`](guide::tower) |
//! | `idempotency` | [running an operation once](guide::idempotency) for a key |
//! | `cost` | [what a policy can cost](guide::cost) in time and money |

#![cfg_attr(docsrs, feature(doc_cfg))]
#![warn(missing_docs, missing_debug_implementations)]
#![cfg_attr(
    not(all(
        feature = "idempotency",
        feature = "reqwest-middleware",
        feature = "sqlx",
        feature = "testing",
        feature = "tower",
        feature = "tracing"
    )),
    allow(dead_code, reason = "the core layers serve optional features, and do not name them")
)]

// The layers, each of which imports only from those above it.
mod model;

mod context;

mod runtime;

mod limits;

mod telemetry;

#[allow(missing_debug_implementations, reason = "only `Attempt` is public API")]
mod call;

mod classify;

#[cfg(feature = "serde")]
mod config;
mod macros;
mod stepper;

#[cfg(feature = "cost")]
pub mod cost;
#[cfg(feature = "http")]
pub mod http;
#[cfg(feature = "idempotency")]
pub mod idempotency;
pub mod request;
#[cfg(feature = "stream")]
pub mod stream;
#[cfg(feature = "testing")]
pub mod testing;
#[cfg(feature = "tower")]
pub mod tower;

/// The manual.
///
/// Start with [common tasks](guide::tasks). If a call gave up too soon, see
/// [Why was my call not retried?](guide::troubleshooting) The reference for `#[retry]` is
/// [options](guide::options). The pages on AWS are in `retry_aws::guide`.
#[cfg_attr(all(doc, not(doctest)), retry_macros::include_guide)]
#[allow(missing_docs, reason = "`include_guide` adds the pages when rustdoc runs")]
pub mod guide {
    pub mod clients {}
    pub mod cost {}
    pub mod databases {}
    pub mod derive {}
    pub mod effects {}
    pub mod functions {}
    pub mod grpc {}
    pub mod hedging {}
    pub mod http {}
    pub mod idempotency {}
    pub mod middleware {}
    pub mod migrating {}
    pub mod observability {}
    pub mod options {}
    pub mod recipes {}
    pub mod storms {}
    pub mod streams {}
    pub mod tasks {}
    pub mod testing {}
    pub mod tower {}
    pub mod troubleshooting {}
    pub mod wasm {}
}

#[doc(hidden)]
#[path = "macro_support/mod.rs"]
#[allow(missing_debug_implementations, reason = "it is not public API")]
pub mod __private;

pub use crate::call::attempt::Attempt;
pub use crate::classify::probe::expose_error;
pub use crate::classify::sources::walk_sources;
pub use crate::context::effects::mark_applied;
pub use crate::context::propagate::{propagate_context, propagate_context_blocking};
pub use crate::limits::breaker::builder::BreakerBuilder;
pub use crate::limits::breaker::circuit::{Breaker, Permit};
pub use crate::limits::breaker::state::BreakerState;
pub use crate::limits::deadline::{time_left, with_deadline, with_deadline_blocking};
pub use crate::limits::throttle::selection::Throttle;
pub use crate::macros::*;
pub use crate::model::aborted::Aborted;
pub use crate::model::class::Class;
pub use crate::model::config_error::ConfigError;
pub use crate::model::event::{Event, Outcome};
pub use crate::model::jitter::Jitter;
pub use crate::model::policy::{Policy, PolicyBuilder};
pub use crate::model::step::{Step, StopReason};
pub use crate::model::transient::Transient;
pub use crate::model::verdict::{IntoVerdict, Verdict};
pub use crate::stepper::Stepper;
pub use crate::telemetry::observers::{observe, observe_all, observe_blocking};
