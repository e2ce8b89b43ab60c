//! The result of the backoff decision.

use std::fmt;
use std::time::Duration;

/// What to do after a failed attempt.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub enum Step {
    /// Wait this long, then try again.
    Wait(Duration),
    /// Give up.
    Stop(StopReason),
}

/// Why a call gave up. [The guide](crate::guide::troubleshooting) has the remedy for each.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[non_exhaustive]
pub enum StopReason {
    /// The error is permanent.
    Permanent,
    /// The attempt may have had an effect, and the function is not `idempotent`.
    Uncertain,
    /// All `max` attempts were used, or `delays` has ended.
    Attempts,
    /// The server asked for a wait above `max_delay_ms`.
    HintTooLong,
    /// The next wait does not fit in `budget_ms`.
    Budget,
    /// The next wait does not fit before the [deadline](crate::with_deadline).
    Deadline,
    /// Recent retries have been futile.
    Throttled,
    /// This function has already run out of attempts within the enclosing call.
    Nested,
    /// The circuit breaker is open.
    BreakerOpen,
    /// The `cancel` future finished.
    Cancelled,
    /// There is no tokio runtime with a timer, and no `sleep` option.
    NoTimer,
}

impl StopReason {
    /// The name in logs and metrics, such as `hint_too_long`.
    #[must_use]
    pub const fn as_str(self) -> &'static str {
        match self {
            Self::Permanent => "permanent",
            Self::Uncertain => "uncertain",
            Self::Attempts => "attempts",
            Self::HintTooLong => "hint_too_long",
            Self::Budget => "budget",
            Self::Deadline => "deadline",
            Self::Throttled => "throttled",
            Self::Nested => "nested",
            Self::BreakerOpen => "breaker_open",
            Self::Cancelled => "cancelled",
            Self::NoTimer => "no_timer",
        }
    }
}

impl fmt::Display for StopReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}
