//! What backon, tokio-retry and backoff let users express. Each test runs the other library and
//! this one against the same operation, and compares what they did.

mod conditions;
mod schedules;
mod support;
