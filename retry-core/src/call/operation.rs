//! What an adapter gives to the driver.

use std::task::{Context, Poll};
use std::time::Duration;

use super::config::CallConfig;
use super::handle::Call;
use crate::context::attempt_id::AttemptId;
use crate::model::verdict::Verdict;

/// Something that can be attempted.
pub trait Operation {
    type Output;
    type Future: Future<Output = Self::Output>;

    /// The call's settings, except for its start time.
    fn get_config(&self) -> CallConfig<'_>;

    /// How long an attempt runs before it is hedged. `None` unless it is safe to run twice.
    #[inline]
    fn get_hedge_delay(&self) -> Option<Duration> {
        None
    }

    /// Asks the breaker, if there is one. `Err` holds the call's output.
    #[inline]
    fn admit(&self, _: &mut Call) -> Result<(), Self::Output> {
        Ok(())
    }

    /// Prepares an attempt after the first. `Err` holds the call's output.
    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Self::Output>> {
        Poll::Ready(Ok(()))
    }

    /// Releases what [`poll_ready`](Self::poll_ready) reserved for an attempt that will not start.
    fn cancel_ready(&mut self) {}

    fn start_attempt(&mut self, id: AttemptId) -> Self::Future;

    /// The failure in `output`, or `None` for a success.
    fn classify(&mut self, output: &Self::Output) -> Option<Verdict>;
}

/// An operation whose attempts `start_attempt` makes.
pub struct ClosureOperation<'a, S, C> {
    pub(super) config: CallConfig<'a>,
    pub(super) start_attempt: S,
    pub(super) classify: C,
}

impl<F, S, C> Operation for ClosureOperation<'_, S, C>
where
    F: Future,
    S: FnMut(AttemptId) -> F,
    C: FnMut(&F::Output) -> Option<Verdict>,
{
    type Output = F::Output;
    type Future = F;

    fn get_config(&self) -> CallConfig<'_> {
        self.config
    }

    fn start_attempt(&mut self, id: AttemptId) -> F {
        (self.start_attempt)(id)
    }

    fn classify(&mut self, output: &F::Output) -> Option<Verdict> {
        (self.classify)(output)
    }
}
