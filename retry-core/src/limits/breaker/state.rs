//! A breaker's public state, and the log record and metric for each change.

use std::fmt;

/// What a [`Breaker`](crate::Breaker) does with an attempt.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum BreakerState {
    /// Admits it.
    Closed,
    /// Refuses it.
    Open,
    /// Admits it as a probe, if a slot is free.
    HalfOpen,
}

impl BreakerState {
    fn as_str(self) -> &'static str {
        match self {
            Self::Closed => "closed",
            Self::Open => "open",
            Self::HalfOpen => "half_open",
        }
    }
}

impl fmt::Display for BreakerState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

#[cfg_attr(
    not(any(feature = "tracing", feature = "metrics")),
    expect(unused_variables, reason = "nothing receives the change")
)]
pub(super) fn report_change(breaker: &'static str, state: BreakerState) {
    #[cfg(feature = "tracing")]
    if state == BreakerState::Open {
        tracing::warn!(target: "retry_core", breaker, state = state.as_str(), "breaker changed state");
    } else {
        tracing::info!(target: "retry_core", breaker, state = state.as_str(), "breaker changed state");
    }
    #[cfg(feature = "metrics")]
    metrics::counter!(
        target: "retry_core",
        "retry_breaker_transitions_total",
        "breaker" => breaker,
        "state" => state.as_str(),
    )
    .increment(1);
}
