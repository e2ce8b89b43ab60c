//! The state of the wait between two attempts.

use std::task::{Context, Poll, ready};
use std::time::Duration;

use crate::model::site::Timer;
use crate::model::step::{Step, StopReason};
use crate::model::time::Instant;
use crate::runtime::clock::read_clock;
use crate::runtime::overrides::with_override;
use crate::runtime::shared_timer::SharedWait;
use crate::runtime::timer::{BoxedTimer, YIELD_RUNS_EVENT_LOOP};

/// Longer waits are shortened to this, so that their deadlines do not overflow.
const MAX_WAIT: Duration = Duration::from_secs(30 * 365 * 24 * 60 * 60);

#[derive(Default)]
pub(super) enum DelayState {
    #[default]
    Elapsed,
    /// The loop waits on the user's timer, or blocks.
    Supplied,
    Timed(BoxedTimer),
    Shared(SharedWait),
    /// It takes no real time, but yields once so that other tasks run. It ends with an overridden
    /// clock at `clock_offset`, so waits that overlap in real time overlap on that clock too.
    Skipped {
        has_yielded: bool,
        clock_offset: Duration,
    },
}

impl DelayState {
    /// Prepares the wait, or stops the call if there is no timer for it.
    pub(super) fn start(&mut self, timer: Timer, now: Instant, wait: Duration) -> Step {
        let clock_offset = with_override(|runtime| {
            runtime.skips_waits().then(|| runtime.get_clock_offset().saturating_add(wait))
        });
        let is_yield = wait.is_zero() && YIELD_RUNS_EVENT_LOOP;
        *self = match clock_offset.flatten().or(is_yield.then_some(Duration::ZERO)) {
            Some(clock_offset) => Self::Skipped { has_yielded: false, clock_offset },
            None if timer == Timer::Supplied => Self::Supplied,
            None => {
                // The timer does not follow an overridden clock.
                let now = if clock_offset.is_some() { read_clock() } else { now };
                let deadline = now + wait.min(MAX_WAIT);
                let shared = SharedWait::join(now, deadline).map(Self::Shared);
                match shared.or_else(|| BoxedTimer::start(deadline).map(Self::Timed)) {
                    Some(state) => state,
                    None => return Step::Stop(StopReason::NoTimer),
                }
            }
        };
        Step::Wait(wait)
    }

    pub(super) fn poll(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        match self {
            Self::Skipped { has_yielded: has_yielded @ false, .. } => {
                *has_yielded = true;
                cx.waker().wake_by_ref();
                return Poll::Pending;
            }
            Self::Shared(wait) => ready!(wait.poll(cx)),
            Self::Timed(timer) => {
                ready!(timer.get_sleep().map_or(Poll::Ready(()), |sleep| sleep.poll(cx)));
            }
            _ => {}
        }
        self.finish();
        Poll::Ready(())
    }

    pub(super) fn is_pending(&self) -> bool {
        !matches!(self, Self::Elapsed)
    }

    pub(super) fn finish(&mut self) {
        if let Self::Skipped { clock_offset, .. } = std::mem::take(self) {
            with_override(|runtime| runtime.advance_clock(clock_offset));
        }
    }
}
