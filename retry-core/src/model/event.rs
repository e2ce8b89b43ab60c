//! What a call reports.

use std::time::Duration;

use super::effect::Effect;
use super::step::{Step, StopReason};
use super::verdict::Verdict;

/// The end of an attempt, or of a call. It holds no error message and no argument.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Event {
    /// The function's name, or its `name` option.
    pub operation: &'static str,
    /// How many attempts the call has made.
    pub attempt: u32,
    /// The time since the call began. A call with no budget does not read the clock until it
    /// fails, and counts from then.
    pub elapsed: Duration,
    /// The failure, if an attempt has just failed.
    pub verdict: Option<Verdict>,
    /// What the call does now.
    pub outcome: Outcome,
    /// Whether the attempt that has just started or ended is a hedge.
    pub is_hedge: bool,
    /// The step inside the attempt that made its failure uncertain.
    pub(crate) effect: Option<&'static Effect>,
}

impl Event {
    /// True for a call's first event. Count calls by this, since one that is dropped during a
    /// wait has no last.
    #[must_use]
    pub fn is_first(&self) -> bool {
        match self.outcome {
            Outcome::Hedging => self.attempt == 2,
            // A call that a breaker refuses has made no attempt.
            _ => self.attempt == u32::from(self.ends_attempt()),
        }
    }

    /// False if the call starts a hedge, or gave up between attempts, as on a cancel or an open
    /// breaker.
    #[must_use]
    pub fn ends_attempt(&self) -> bool {
        self.verdict.is_some()
            || matches!(self.outcome, Outcome::Succeeded | Outcome::Dropped | Outcome::Superseded)
    }
}

/// What a call does after an [`Event`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Outcome {
    /// It returns a value.
    Succeeded,
    /// It waits, and tries again.
    Retrying {
        /// The delay before the next attempt.
        wait: Duration,
    },
    /// It returns its last result.
    GaveUp {
        /// The reason that no retry follows.
        reason: StopReason,
    },
    /// Its caller dropped it while an attempt was running.
    Dropped,
    /// It starts a second attempt beside one that is still running.
    Hedging,
    /// One of those two attempts has failed or been dropped, and the other decides.
    Superseded,
}

impl Outcome {
    /// Whether the call has ended.
    #[must_use]
    #[inline]
    pub fn is_final(self) -> bool {
        matches!(self, Self::Succeeded | Self::GaveUp { .. } | Self::Dropped)
    }
}

impl From<Step> for Outcome {
    #[inline]
    fn from(step: Step) -> Self {
        match step {
            Step::Wait(wait) => Self::Retrying { wait },
            Step::Stop(reason) => Self::GaveUp { reason },
        }
    }
}
