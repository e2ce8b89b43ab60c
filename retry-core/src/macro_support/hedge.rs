//! Adapts a body to run twice at once.

use std::time::Duration;

use crate::model::aborted::Aborted;
use crate::model::verdict::Verdict;

/// A value that an async block captures by move, whatever else it borrows.
pub struct Moved<T>(pub T);

impl<T> Moved<T> {
    /// Consumes the wrapper, which is not `Copy`.
    #[inline]
    pub fn into_inner(self) -> T {
        self.0
    }
}

/// Starts the timer that precedes a hedge.
#[inline]
pub fn start_hedge_timer<T>(
    get_delay: impl FnOnce() -> Duration,
    start_timer: impl FnOnce(Duration) -> Option<T>,
) -> Option<T> {
    start_timer(get_delay())
}

/// The failure of an attempt that may have timed out.
#[inline]
pub fn classify_timed<R>(
    result: &Result<R, Aborted>,
    classify: impl FnOnce(&R) -> Option<Verdict>,
) -> Option<Verdict> {
    result.as_ref().map_or_else(|aborted| Some(Verdict::of(aborted)), classify)
}
