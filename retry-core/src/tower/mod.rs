//! A tower `Layer` that gives any tower client the same policy, throttle and
//! breaker as [`#[retry]`](macro@crate::retry). See [the guide](crate::guide::tower).
//!
//! A first-try success allocates nothing. It clones one `Arc`, and the request and the inner
//! service once each, to have them for a second attempt.

mod boxed;
mod layer;
mod rules;
mod service;
mod settings;
mod shared;

pub use self::boxed::BoxRetryLayer;
pub use self::layer::RetryLayer;
pub use self::service::{Retry, RetryFuture};
