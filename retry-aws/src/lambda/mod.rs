//! Keeps the retries of a Lambda handler inside its invocation, and reports what they cost.
//!
//! See [the guide](crate::guide::lambda).

mod guard;
pub(crate) mod metrics;

#[cfg(feature = "sqs")]
pub(crate) use self::guard::run_with_timeout;
pub use self::guard::{Guard, TimedOut};
