//! For your own tests: skip waits, seed the jitter, and see what the retries did.
//!
//! A [`Harness`] affects only the code that runs inside it, so parallel tests are isolated.
//!
//! ```
//! use std::io::{Error, ErrorKind};
//! use std::time::Duration;
//! use retry_core::{StopReason, retry, testing::Harness};
//!
//! #[retry(base_ms = 30_000, jitter = none)]
//! fn connect() -> Result<(), Error> {
//!     Err(ErrorKind::ConnectionRefused.into())
//! }
//!
//! let harness = Harness::new();
//! assert!(harness.run_blocking(connect).is_err()); // returns at once
//! assert_eq!(harness.attempts(), 3);
//! assert_eq!(harness.waits(), [30, 60].map(Duration::from_secs));
//! assert_eq!(harness.stops(), [StopReason::Attempts]);
//! ```
//!
//! See [the guide](crate::guide::testing).

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};

use crate::context::frame::{Frame, RuntimeOverride};
use crate::context::scoped::Scope;
use crate::context::stack::FrameSlot;
use crate::model::event::{Event, Outcome};
use crate::model::step::StopReason;
use crate::runtime::overrides::with_override;
use crate::telemetry::observers::{observe, observe_blocking};

/// Runs code with its waits skipped and its jitter seeded, and records its events.
///
/// A skipped wait still counts against budgets and deadlines. Clones share one record; a spawned
/// task needs [`propagate_context`](crate::propagate_context), or a [`run`](Self::run) of its own.
#[derive(Clone, Debug)]
pub struct Harness {
    skips_waits: bool,
    rng: Arc<Mutex<SmallRng>>,
    events: Arc<Mutex<Vec<Event>>>,
}

impl Harness {
    /// A harness that skips waits, with seed 0.
    #[must_use]
    pub fn new() -> Self {
        Self { skips_waits: true, rng: make_rng(0), events: Arc::default() }
    }

    /// Sets the seed of the jitter.
    #[must_use]
    pub fn seed(mut self, seed: u64) -> Self {
        self.rng = make_rng(seed);
        self
    }

    /// Lets waits happen, for tests on tokio's paused clock.
    #[must_use]
    pub fn keep_waits(mut self) -> Self {
        self.skips_waits = false;
        self
    }

    /// Runs `future` inside the harness.
    pub fn run<F: IntoFuture>(&self, future: F) -> impl Future<Output = F::Output> + use<F> {
        self.make_runtime_frame().wrap(observe(self.make_observer(), future))
    }

    /// Runs blocking code inside the harness.
    pub fn run_blocking<T>(&self, work: impl FnOnce() -> T) -> T {
        self.make_runtime_frame().run(|| observe_blocking(self.make_observer(), work))
    }

    /// Every event so far, in order.
    #[must_use]
    pub fn events(&self) -> Vec<Event> {
        lock(&self.events).clone()
    }

    /// How many attempts have ended, in all functions together.
    #[must_use]
    pub fn attempts(&self) -> usize {
        lock(&self.events).iter().filter(|event| event.ends_attempt()).count()
    }

    /// Every wait so far, in order.
    #[must_use]
    pub fn waits(&self) -> Vec<Duration> {
        self.select_outcomes(|outcome| match outcome {
            Outcome::Retrying { wait } => Some(wait),
            _ => None,
        })
    }

    /// The reason for every give-up so far, in order.
    #[must_use]
    pub fn stops(&self) -> Vec<StopReason> {
        self.select_outcomes(|outcome| match outcome {
            Outcome::GaveUp { reason } => Some(reason),
            _ => None,
        })
    }

    fn select_outcomes<T>(&self, select: impl Fn(Outcome) -> Option<T>) -> Vec<T> {
        lock(&self.events).iter().filter_map(|event| select(event.outcome)).collect()
    }

    fn make_observer(&self) -> impl Fn(&Event) + use<> {
        let events = Arc::clone(&self.events);
        move |event| lock(&events).push(*event)
    }

    fn make_runtime_frame(&self) -> FrameSlot {
        // A run made inside another starts on its clock, which any deadline so far was set by.
        let clock_offset = with_override(|runtime| runtime.get_clock_offset()).unwrap_or_default();
        let run = HarnessRun { harness: self.clone(), clock_offset: Mutex::new(clock_offset) };
        FrameSlot::new(Some(Frame::Runtime(Arc::new(run))))
    }
}

impl Default for Harness {
    fn default() -> Self {
        Self::new()
    }
}

fn make_rng(seed: u64) -> Arc<Mutex<SmallRng>> {
    Arc::new(Mutex::new(SmallRng::seed_from_u64(seed)))
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// One run of a harness, with its own clock.
struct HarnessRun {
    harness: Harness,
    clock_offset: Mutex<Duration>,
}

impl RuntimeOverride for HarnessRun {
    fn get_clock_offset(&self) -> Duration {
        *lock(&self.clock_offset)
    }

    fn advance_clock(&self, offset: Duration) {
        let mut clock_offset = lock(&self.clock_offset);
        *clock_offset = offset.max(*clock_offset);
    }

    fn skips_waits(&self) -> bool {
        self.harness.skips_waits
    }

    fn draw_random(&self, low: u64, high: u64) -> u64 {
        lock(&self.harness.rng).random_range(low..=high)
    }
}
