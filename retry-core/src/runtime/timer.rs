//! The built-in timer.

use std::cell::Cell;
use std::pin::Pin;
use std::task::{Context, Poll};

pub(crate) use super::platform::YIELD_RUNS_EVENT_LOOP;
use super::platform::start_timer_at;
pub use super::platform::{Sleep, start_timer, thread_sleep};
use crate::model::time::Instant;

type SleepBox = Pin<Box<Option<Sleep>>>;

thread_local! {
    static SPARE_BOX: Cell<Option<SleepBox>> = const { Cell::new(None) };
}

/// A timer outside the call's state, which keeps that state small. The thread reuses its box.
pub(crate) struct BoxedTimer(Option<SleepBox>);

impl BoxedTimer {
    pub(crate) fn start(deadline: Instant) -> Option<Self> {
        let sleep = start_timer_at(deadline)?;
        let mut sleep_box =
            SPARE_BOX.try_with(Cell::take).ok().flatten().unwrap_or_else(|| Box::pin(None));
        sleep_box.set(Some(sleep));
        Some(Self(Some(sleep_box)))
    }

    pub(crate) fn get_sleep(&mut self) -> Option<Pin<&mut Sleep>> {
        self.0.as_mut()?.as_mut().as_pin_mut()
    }
}

impl Drop for BoxedTimer {
    fn drop(&mut self) {
        if let Some(mut sleep_box) = self.0.take() {
            sleep_box.set(None);
            let _ = SPARE_BOX.try_with(|spare| spare.set(Some(sleep_box)));
        }
    }
}

/// Polls a timer that races an attempt. A busy attempt can use up tokio's cooperative budget on
/// every poll, and would starve it.
pub(crate) fn poll_unconstrained<T: Future>(
    timer: Pin<&mut T>,
    cx: &mut Context<'_>,
) -> Poll<T::Output> {
    #[cfg(feature = "tokio")]
    let timer = std::pin::pin!(tokio::task::coop::unconstrained(timer));
    timer.poll(cx)
}
