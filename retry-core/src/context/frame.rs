//! What a call inherits from the code around it.

use std::sync::Arc;
use std::time::Duration;

use super::history::RequestHistory;
use crate::model::event::Event;
use crate::model::site::{SiteId, SiteSet};
use crate::model::time::Instant;

pub(crate) type Observer = Arc<dyn Fn(&Event) + Send + Sync>;

/// Replaces the clock, the timer and the source of jitter. Its methods run while the stack is
/// borrowed, so they must not read it.
pub(crate) trait RuntimeOverride: Send + Sync {
    /// How far the clock is ahead of the runtime's.
    fn get_clock_offset(&self) -> Duration;

    /// Raises the clock's offset to `offset`.
    fn advance_clock(&self, offset: Duration);

    /// Whether a wait advances the clock instead of starting a timer.
    fn skips_waits(&self) -> bool;

    /// A uniform number from `low..=high`.
    fn draw_random(&self, low: u64, high: u64) -> u64;
}

/// A function that ran out of attempts in an earlier attempt of an enclosing call.
pub(crate) struct ExhaustedSite {
    pub(super) site: SiteId,
    /// Its successes in the running attempt.
    pub(super) success_count: u32,
    /// Its successes in the last attempt in which it gave up.
    pub(super) previous_success_count: u32,
}

pub(crate) enum Frame {
    Deadline(Instant),
    Observer(Observer),
    Runtime(Arc<dyn RuntimeOverride>),
    /// Functions that make single attempts for the rest of an enclosing call.
    ExhaustedSites(Vec<ExhaustedSite>),
    /// The write requests of an enclosing call.
    Requests(RequestHistory),
}

impl Frame {
    /// The sites whose first-try successes must take the slow path under this frame.
    pub(super) fn get_subscribed_sites(&self) -> SiteSet {
        match self {
            Self::Deadline(_) | Self::Requests(_) => SiteSet::EMPTY,
            Self::Observer(_) | Self::Runtime(_) => SiteSet::ALL,
            Self::ExhaustedSites(entries) => entries.iter().map(|entry| entry.site).collect(),
        }
    }

    /// The copy that a spawned task gets, if any. A call's own state cannot be shared.
    pub(super) fn clone_for_task(&self) -> Option<Self> {
        match self {
            Self::Deadline(deadline) => Some(Self::Deadline(*deadline)),
            Self::Observer(observer) => Some(Self::Observer(Arc::clone(observer))),
            Self::Runtime(runtime) => Some(Self::Runtime(Arc::clone(runtime))),
            Self::ExhaustedSites(_) | Self::Requests(_) => None,
        }
    }
}
