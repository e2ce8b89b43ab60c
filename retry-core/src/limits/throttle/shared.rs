//! A controller that threads share, and one call's registration with it.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use super::controller::Controller;
use crate::limits::hedge_budget::HedgeBudget;
use crate::model::class::Class;
use crate::model::site::Site;
use crate::model::time::Instant;
use crate::runtime::clock;

/// A call is futile at this many failed attempts, whatever its limit.
const FUTILE_FAILURE_COUNT: u8 = 3;
/// It is futile sooner if a retry takes this long to fail, and no other call has succeeded.
const SLOW_FAILURE_SECONDS: f64 = 0.2;

#[derive(Debug)]
pub(super) struct SharedController {
    /// These mirror the controller, so that they can be read without the lock.
    is_active: AtomicBool,
    is_engaged: AtomicBool,
    controller: Mutex<Controller>,
    origin: Instant,
    /// The function whose `active_throttle_count` includes this one while it is active.
    site: Option<&'static Site>,
    /// Here because it is also kept for each function and runtime.
    pub(super) hedge_budget: HedgeBudget,
}

impl SharedController {
    pub(super) fn new(origin: Instant, site: Option<&'static Site>) -> Arc<Self> {
        let (is_active, is_engaged, controller, hedge_budget) = Default::default();
        Arc::new(Self { is_active, is_engaged, controller, origin, site, hedge_budget })
    }

    #[inline]
    pub(super) fn is_active(&self) -> bool {
        self.is_active.load(Relaxed)
    }

    pub(super) fn is_engaged(&self) -> bool {
        self.is_engaged.load(Relaxed)
    }

    pub(super) fn record_first_attempt_success(&self) {
        if self.is_active() {
            self.update(|controller| controller.record_success(true));
        }
    }

    /// Seconds since `origin`, which are negative on a clock that is behind it.
    fn convert_time(&self, now: Instant) -> f64 {
        now.checked_duration_since(self.origin)
            .map_or_else(|| -(self.origin - now).as_secs_f64(), |elapsed| elapsed.as_secs_f64())
    }

    fn update<T>(&self, change: impl FnOnce(&mut Controller) -> T) -> T {
        let mut controller = self.controller.lock().unwrap_or_else(PoisonError::into_inner);
        let output = change(&mut controller);
        self.is_engaged.store(controller.is_engaged, Relaxed);
        self.set_active(controller.is_active());
        output
    }

    fn set_active(&self, is_active: bool) {
        if is_active != self.is_active() {
            self.is_active.store(is_active, Relaxed);
            match self.site {
                Some(site) if is_active => _ = site.active_throttle_count.fetch_add(1, Relaxed),
                Some(site) => _ = site.active_throttle_count.fetch_sub(1, Relaxed),
                None => {}
            }
        }
    }
}

impl Drop for SharedController {
    fn drop(&mut self) {
        self.set_active(false);
    }
}

/// One call's part in a throttle, from its first retry decision to its end. Dropping it while it
/// is registered counts the call as futile.
#[derive(Default)]
pub(crate) struct Registration {
    shared: Option<Arc<SharedController>>,
    /// When the first retry started, or is due to. Infinite while an async one has not yielded.
    /// A later retry's failure is futile however long it takes.
    retry_time: f64,
    /// The controller's `success_count` at the first failure.
    initial_success_count: u32,
    failure_count: u8,
    /// A call with a token keeps all of its attempts.
    has_token: bool,
    is_counted_as_futile: bool,
}

impl Registration {
    pub(crate) fn is_registered(&self) -> bool {
        self.shared.is_some()
    }

    /// Registers a call at its first failure, and returns whether it may retry after `wait`.
    pub(super) fn register(
        &mut self,
        shared: Arc<SharedController>,
        now: Instant,
        wait: Duration,
    ) -> bool {
        let now = shared.convert_time(now);
        (self.retry_time, self.failure_count) = (now + wait.as_secs_f64(), 1);
        self.is_counted_as_futile = false;
        self.shared.insert(shared).update(|controller| {
            controller.record_failure(now);
            self.initial_success_count = controller.success_count;
            self.has_token = controller.start_call();
            self.has_token || controller.admit_retry()
        })
    }

    /// Records that an async wait has ended. A busy executor ends it late, which is not the
    /// dependency's slowness, so the retry is timed from when it first yields.
    pub(crate) fn record_wait_end(&mut self) {
        self.retry_time = f64::INFINITY;
    }

    pub(crate) fn record_yield(&mut self) {
        if let Some(shared) = self.shared.as_ref().filter(|_| self.retry_time.is_infinite()) {
            self.retry_time = shared.convert_time(clock::now());
        }
    }

    /// Records a failed retry, and returns whether another may follow. `is_last` is whether the
    /// call has run out of attempts or time.
    pub(crate) fn record_failure(&mut self, class: Class, now: Instant, is_last: bool) -> bool {
        let Some(shared) = &self.shared else { return true };
        let now = shared.convert_time(now);
        let is_slow = now - self.retry_time >= SLOW_FAILURE_SECONDS;
        self.failure_count = self.failure_count.saturating_add(1);
        let is_exhausted = is_last || self.failure_count >= FUTILE_FAILURE_COUNT;
        if !(is_exhausted || is_slow || shared.is_engaged()) {
            return true;
        }
        shared.update(|controller| {
            controller.record_failure(now);
            let has_other_success = controller.success_count != self.initial_success_count;
            if !self.is_counted_as_futile && (is_exhausted || (is_slow && !has_other_success)) {
                self.is_counted_as_futile = true;
                controller.record_futile_call(class == Class::RateLimited && has_other_success);
            }
            self.has_token || controller.admit_retry()
        })
    }

    pub(crate) fn end_with_success(&mut self) {
        self.end_with(|controller| controller.record_success(false));
    }

    /// Ends a call that gave up. Its failures have been recorded.
    pub(crate) fn end(&mut self) {
        self.end_with(|_| {});
    }

    fn end_with(&mut self, record: impl FnOnce(&mut Controller)) {
        if let Some(shared) = self.shared.take() {
            shared.update(|controller| {
                record(controller);
                controller.end_call();
            });
        }
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        let is_counted_as_futile = self.is_counted_as_futile;
        self.end_with(|controller| {
            if !is_counted_as_futile {
                controller.record_futile_call(false);
            }
        });
    }
}
