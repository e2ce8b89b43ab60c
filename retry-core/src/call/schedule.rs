//! A schedule that the user supplies with `delays`.

use std::borrow::Borrow;
use std::iter::Fuse;
use std::time::Duration;

use super::config::CallConfig;
use super::handle::Call;
use crate::model::event::Outcome;
use crate::model::verdict::Verdict;

/// Bounds the memory of a call that fails indefinitely.
const MAX_REPLAYED_DELAYS: usize = 1024;

/// The delays of one call.
///
/// Implementors are named types: behind `impl Trait`, rustc cannot prove that a future that holds
/// `slice.iter().map(|delay| ..)` is `Send`.
#[diagnostic::on_unimplemented(
    message = "the items of `delays` must be `Duration`s",
    label = "not a sequence of `Duration`s",
    note = "for milliseconds, write `[10, 50].map(Duration::from_millis)`"
)]
pub trait Schedule {
    /// The delay after the failure at `index`, or `None` at the end. `index` counts up from 0, and
    /// restarts after progress.
    fn get_delay(&mut self, index: u32) -> Option<Duration>;
}

/// The schedule of a call that cannot mark progress.
#[diagnostic::do_not_recommend]
impl<I: Iterator<Item: Borrow<Duration>>> Schedule for I {
    #[inline]
    fn get_delay(&mut self, _: u32) -> Option<Duration> {
        self.next().map(|delay| *delay.borrow())
    }
}

/// A schedule that can restart. It records its first delays, since an iterator need not be `Clone`.
pub struct ReplaySchedule<I> {
    delays: Fuse<I>,
    history: Vec<Duration>,
}

impl<I: Iterator> ReplaySchedule<I> {
    /// Allocates nothing until the first failure.
    #[inline]
    pub fn new(delays: I) -> Self {
        Self { delays: delays.fuse(), history: Vec::new() }
    }
}

#[diagnostic::do_not_recommend]
impl<I: Iterator<Item: Borrow<Duration>>> Schedule for ReplaySchedule<I> {
    fn get_delay(&mut self, index: u32) -> Option<Duration> {
        if let Some(delay) = self.history.get(index as usize) {
            return Some(*delay);
        }
        let delay = self.delays.get_delay(index)?;
        if self.history.len() < MAX_REPLAYED_DELAYS {
            self.history.push(delay);
        }
        Some(delay)
    }
}

impl Call {
    /// [`record_result`](Self::record_result), with the backoff taken from `schedule`.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn record_scheduled_result(
        &mut self,
        config: CallConfig<'_>,
        failure: Option<Verdict>,
        schedule: &mut dyn Schedule,
    ) -> Outcome {
        match failure {
            None => self.record_result(config, None),
            Some(verdict) => self.record_scheduled_failure(config, verdict, schedule),
        }
    }

    #[cold]
    fn record_scheduled_failure(
        &mut self,
        config: CallConfig<'_>,
        verdict: Verdict,
        schedule: &mut dyn Schedule,
    ) -> Outcome {
        let index = self.find_state().map_or(0, |state| state.progress.failure_count);
        let policy = config.policy.with_next_delay(schedule.get_delay(index));
        self.record_result(config.with_policy(&policy), Some(verdict))
    }
}
