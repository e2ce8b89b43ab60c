//! One call in flight. Every loop, generated or not, drives it the same way:
//!
//! ```text
//! loop {
//!     let (result, mut call) = call.track_attempt(get_config, attempt).await;
//!     if call.record_result(config, classify(&result)).is_final() { return result; }
//!     call.wait().await;
//! }
//! ```

pub(crate) mod attempt;
mod attempt_state;
pub(crate) mod config;
mod delay;
pub(crate) mod driver;
pub(crate) mod handle;
pub(crate) mod hedge;
mod nested;
pub(crate) mod operation;
pub(crate) mod schedule;
mod state;
pub(crate) mod timeout;
mod track;
mod tracked;
pub(crate) mod wait;
