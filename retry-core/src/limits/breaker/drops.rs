//! Tells a breaker about dropped attempts.
//!
//! An attempt cannot borrow a breaker that is a field of `&mut self`, and a reference count would
//! be contended on every success. So it holds a `'static` log, which the breaker reads later.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use crate::model::time::Instant;
use crate::runtime::clock;

/// The logs of the first breakers, so that their first successes do not allocate.
static STATIC_LOGS: [DropLog; 64] = [const { DropLog::new() }; _];
static CREATED_LOG_COUNT: AtomicUsize = AtomicUsize::new(0);
/// The logs of dropped breakers. Reusing them bounds the leak by the peak number of breakers.
static FREE_LOGS: Mutex<Vec<&'static DropLog>> = Mutex::new(Vec::new());

/// The dropped attempts that a breaker has not read yet.
#[derive(Debug)]
pub struct DropLog {
    /// Mirrors `drops.is_some()`.
    has_drops: AtomicBool,
    drops: Mutex<Option<Drops>>,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Drops {
    pub(super) count: u32,
    pub(super) latest_time: Instant,
}

impl DropLog {
    const fn new() -> Self {
        Self { has_drops: AtomicBool::new(false), drops: Mutex::new(None) }
    }

    pub(crate) fn record_drop(&self) {
        let mut drops = lock(&self.drops);
        let count = drops.map_or(1, |drops| drops.count.saturating_add(1));
        *drops = Some(Drops { count, latest_time: clock::now() });
        self.has_drops.store(true, Relaxed);
    }

    fn take_drops(&self) -> Option<Drops> {
        let mut drops = lock(&self.drops);
        self.has_drops.store(false, Relaxed);
        drops.take()
    }
}

/// One breaker's log, acquired at its first use.
pub(super) struct OwnedDropLog(OnceLock<&'static DropLog>);

impl OwnedDropLog {
    pub(super) const fn new() -> Self {
        Self(OnceLock::new())
    }

    #[inline]
    pub(super) fn get_or_acquire(&self) -> &'static DropLog {
        self.0.get_or_init(|| {
            let log = lock(&FREE_LOGS).pop().unwrap_or_else(create_log);
            log.take_drops();
            log
        })
    }

    #[inline]
    pub(super) fn has_drops(&self) -> bool {
        self.0.get().is_some_and(|log| log.has_drops.load(Relaxed))
    }

    pub(super) fn take_drops(&self) -> Option<Drops> {
        if self.has_drops() { self.0.get()?.take_drops() } else { None }
    }
}

impl Drop for OwnedDropLog {
    fn drop(&mut self) {
        if let Some(log) = self.0.get() {
            lock(&FREE_LOGS).push(log);
        }
    }
}

fn create_log() -> &'static DropLog {
    let index = CREATED_LOG_COUNT.fetch_add(1, Relaxed);
    STATIC_LOGS.get(index).unwrap_or_else(|| Box::leak(Box::new(DropLog::new())))
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
