//! Refuses attempts while a dependency is down.

use std::fmt;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::Duration;

use super::builder::BreakerBuilder;
use super::drops::{DropLog, Drops, OwnedDropLog};
use super::state::{BreakerState, report_change};
use super::window::{BUCKETS, StripedWindow, Window};
use crate::model::aborted::Aborted;
use crate::model::class::Class;
use crate::model::config_error::ConfigError;
use crate::model::listeners::Listeners;
use crate::model::time::Instant;
use crate::model::time_unit::TimeUnit;
use crate::model::transient::Transient;
use crate::runtime::clock;

/// A dropped attempt is a failure if no attempt succeeded in this many ticks of the window.
const HANG_TICKS: u32 = 2;

/// A circuit breaker, for `#[retry(breaker = ..)]` or for use alone.
///
/// It opens when enough of the recent attempts have failed, and closes when its probes succeed.
/// A permanent error is a response, and counts as a success. A dropped attempt counts as a failure
/// if no other has succeeded recently. Share it as a `static`, by reference or in an `Arc`.
///
/// ```
/// use std::io::{Error, ErrorKind};
/// use retry_core::{Breaker, BreakerState, breaker};
///
/// static SEARCH: Breaker = breaker!(min_calls = 1);
///
/// let permit = SEARCH.admit()?;
/// let result: Result<(), Error> = Err(ErrorKind::ConnectionRefused.into());
/// permit.record(&result);
/// assert_eq!(SEARCH.state(), BreakerState::Open);
/// # Ok::<(), retry_core::Aborted>(())
/// ```
pub struct Breaker {
    settings: BreakerBuilder,
    /// Mirrors `phase`, so that a closed breaker admits and counts a success without the lock.
    closed: AtomicBool,
    phase: Mutex<Phase>,
    origin: OnceLock<Instant>,
    successes: StripedWindow,
    failures: Window,
    drop_log: OwnedDropLog,
    listeners: Listeners<dyn Fn(BreakerState) + Send + Sync>,
}

enum Phase {
    Closed,
    Open { since: Instant, length: Duration },
    HalfOpen { probes: Probe, success_count: u32, last_admission_time: Instant },
}

impl Phase {
    fn get_state(&self) -> BreakerState {
        match self {
            Self::Closed => BreakerState::Closed,
            Self::Open { .. } => BreakerState::Open,
            Self::HalfOpen { .. } => BreakerState::HalfOpen,
        }
    }

    fn get_open_time_left(&self, now: Instant) -> Option<Duration> {
        let Self::Open { since, length } = self else {
            return None;
        };
        Some(length.saturating_sub(now.saturating_duration_since(*since)))
    }
}

/// A probe permit for one half-open period. The `Arc` count tracks the probes in flight.
#[derive(Clone, Debug, Default)]
pub(crate) struct Probe(Arc<()>);

impl Probe {
    fn count_in_flight(&self) -> usize {
        Arc::strong_count(&self.0) - 1
    }
}

impl Breaker {
    /// A breaker with the defaults of [`BreakerBuilder`].
    #[must_use]
    pub const fn new() -> Self {
        Self::from_settings(BreakerBuilder::DEFAULT)
    }

    /// Starts from the defaults. For a `static`, use [`breaker!`](crate::breaker).
    pub const fn builder() -> BreakerBuilder {
        BreakerBuilder::DEFAULT
    }

    const fn from_settings(settings: BreakerBuilder) -> Self {
        Self {
            settings,
            closed: AtomicBool::new(true),
            phase: Mutex::new(Phase::Closed),
            origin: OnceLock::new(),
            successes: StripedWindow::new(),
            failures: Window::new(),
            drop_log: OwnedDropLog::new(),
            listeners: Listeners::new(),
        }
    }

    /// The state now.
    pub fn state(&self) -> BreakerState {
        if self.is_closed() {
            BreakerState::Closed
        } else {
            self.update(|phase, _| phase.get_state())
        }
    }

    /// How long it stays open after it trips.
    pub fn get_open_duration(&self) -> Duration {
        self.settings.open
    }

    /// Calls `listener` with each new state, on the thread that caused or noticed the change.
    pub fn on_change(&self, listener: impl Fn(BreakerState) + Send + Sync + 'static) {
        self.listeners.add(Box::new(listener));
    }

    /// Acquires a permit for one attempt.
    ///
    /// # Errors
    ///
    /// [`Aborted::BreakerOpen`] if it is open, or half-open with no slot free.
    #[inline]
    pub fn admit(&self) -> Result<Permit<'_>, Aborted> {
        Ok(Permit { breaker: self, probe: self.acquire()?, is_recorded: false })
    }

    /// Opens it for at least `length`, as when another process has found the dependency down.
    pub fn open_for(&self, length: Duration) {
        self.update(|phase, now| {
            if phase.get_open_time_left(now).unwrap_or_default() < length {
                *phase = Phase::Open { since: now, length };
            }
        });
    }

    /// How long it will stay open, or `None` if it is not open.
    pub fn open_left(&self) -> Option<Duration> {
        if self.is_closed() {
            None
        } else {
            self.update(|phase, now| phase.get_open_time_left(now))
        }
    }

    #[inline]
    fn is_closed(&self) -> bool {
        self.closed.load(Ordering::Relaxed) && !self.drop_log.has_drops()
    }

    /// Where an attempt that cannot borrow the breaker records that it was dropped.
    #[doc(hidden)]
    #[inline]
    pub fn __get_drop_log(&self) -> &'static DropLog {
        self.drop_log.get_or_acquire()
    }

    #[inline]
    pub(crate) fn acquire(&self) -> Result<Option<Probe>, Aborted> {
        if self.is_closed() { Ok(None) } else { self.acquire_probe() }
    }

    #[cold]
    fn acquire_probe(&self) -> Result<Option<Probe>, Aborted> {
        self.update(|phase, now| match phase {
            Phase::Closed => Ok(None),
            Phase::Open { .. } => Err(Aborted::BreakerOpen),
            Phase::HalfOpen { probes, success_count, last_admission_time } => {
                let is_free =
                    probes.count_in_flight() < (self.settings.probes - *success_count) as usize;
                // A probe that never returns must not block all other attempts.
                let is_overdue =
                    now.saturating_duration_since(*last_admission_time) >= self.settings.open;
                if !is_free && !is_overdue {
                    return Err(Aborted::BreakerOpen);
                }
                *last_admission_time = now;
                Ok(Some(probes.clone()))
            }
        })
    }

    /// Counts an attempt that succeeded (`None`) or failed.
    pub(crate) fn record(&self, probe: Option<Probe>, failure: Option<Class>) {
        let failure = failure.filter(|&class| class != Class::Permanent);
        match (failure, probe) {
            (None, None) => self.successes.increment(self.compute_tick(clock::now())),
            (Some(_), None) => self.update(|phase, now| {
                // Otherwise the attempt began before the breaker opened.
                if matches!(phase, Phase::Closed) && self.add_failures(self.compute_tick(now), 1) {
                    *phase = self.make_open_phase(now);
                }
            }),
            (_, Some(probe)) => self.update(move |phase, now| match phase {
                Phase::HalfOpen { probes, success_count, .. }
                    if Arc::ptr_eq(&probes.0, &probe.0) =>
                {
                    *success_count += 1;
                    if failure.is_some() {
                        *phase = self.make_open_phase(now);
                    } else if *success_count == self.settings.probes {
                        self.successes.clear();
                        self.failures.clear();
                        *phase = Phase::Closed;
                    }
                }
                _ => {}
            }),
        }
    }

    /// Counts `drops` as failures unless other attempts succeeded, and returns whether to open.
    fn add_drops(&self, drops: Drops, now: Instant) -> bool {
        let (drop_tick, tick) = (self.compute_tick(drops.latest_time), self.compute_tick(now));
        let age = tick.wrapping_sub(drop_tick);
        age < BUCKETS
            && self.successes.sum_counts(tick, age + HANG_TICKS) == 0
            && self.add_failures(drop_tick, drops.count)
    }

    /// Returns whether the window now reaches `failure_ratio`.
    fn add_failures(&self, tick: u32, count: u32) -> bool {
        self.failures.add(tick, count);
        let failures = self.failures.sum_counts(tick, BUCKETS);
        let calls = failures.saturating_add(self.successes.sum_counts(tick, BUCKETS));
        calls >= self.settings.min_calls
            && f64::from(failures) / f64::from(calls) >= self.settings.failure_ratio
    }

    fn make_open_phase(&self, since: Instant) -> Phase {
        Phase::Open { since, length: self.settings.open }
    }

    #[expect(clippy::cast_possible_truncation, reason = "ticks are compared with wrapping")]
    fn compute_tick(&self, now: Instant) -> u32 {
        let age = now.saturating_duration_since(*self.origin.get_or_init(|| now));
        let window_nanos = TimeUnit::Nanosecond.to_ticks(self.settings.window);
        ((age.as_nanos() as u64).wrapping_mul(BUCKETS.into()) / window_nanos) as u32
    }

    /// Runs `change` under the lock, then tells the listeners outside it.
    fn update<T>(&self, change: impl FnOnce(&mut Phase, Instant) -> T) -> T {
        let mut phase = self.phase.lock().unwrap_or_else(PoisonError::into_inner);
        let now = clock::now();
        let stored = phase.get_state();
        if phase.get_open_time_left(now) == Some(Duration::ZERO) {
            *phase = Phase::HalfOpen {
                probes: Probe::default(),
                success_count: 0,
                last_admission_time: now,
            };
        }
        if let Some(drops) = self.drop_log.take_drops()
            && stored == BreakerState::Closed
            && self.add_drops(drops, now)
        {
            *phase = self.make_open_phase(now);
        }
        let current = phase.get_state();
        let output = change(&mut phase, now);
        let changed = phase.get_state();
        self.closed.store(changed == BreakerState::Closed, Ordering::Relaxed);
        drop(phase);

        for (from, to) in [(stored, current), (current, changed)] {
            if from != to {
                report_change(self.settings.name, to);
                self.listeners.iter().for_each(|listener| listener(to));
            }
        }
        output
    }
}

impl BreakerBuilder {
    /// Checks the settings.
    ///
    /// # Errors
    ///
    /// Names the first setting that cannot work.
    pub const fn build(self) -> Result<Breaker, ConfigError> {
        match self.check() {
            Ok(()) => Ok(Breaker::from_settings(self)),
            Err(error) => Err(error),
        }
    }

    /// For statics, where the panic is a compile error.
    #[doc(hidden)]
    #[must_use]
    #[track_caller]
    pub const fn __build_const(self) -> Breaker {
        match self.check() {
            Ok(()) => Breaker::from_settings(self),
            Err(error) => panic!("{}", error.message),
        }
    }
}

impl Default for Breaker {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for Breaker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Breaker")
            .field("settings", &self.settings)
            .field("closed", &self.closed.load(Ordering::Relaxed))
            .finish_non_exhaustive()
    }
}

/// A permit for one attempt. Dropping it counts as a dropped attempt, and frees its probe slot.
#[derive(Debug)]
#[must_use = "the breaker learns nothing unless the result is recorded"]
pub struct Permit<'a> {
    breaker: &'a Breaker,
    probe: Option<Probe>,
    is_recorded: bool,
}

impl Permit<'_> {
    /// Records the attempt's `result` in the breaker.
    pub fn record<T, E: Transient>(mut self, result: &Result<T, E>) {
        self.is_recorded = true;
        self.breaker.record(self.probe.take(), result.as_ref().err().map(E::classify));
    }
}

impl Drop for Permit<'_> {
    fn drop(&mut self) {
        if !self.is_recorded {
            self.breaker.__get_drop_log().record_drop();
        }
    }
}
