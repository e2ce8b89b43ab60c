//! Delivers events to observers, logs and metrics.

#[cfg(feature = "metrics")]
mod counter_cache;
#[cfg(feature = "tracing")]
mod log;
#[cfg(feature = "metrics")]
mod metrics;
pub(crate) mod observers;
