//! Events as counters of the `metrics` crate. Every label is a `&'static str`, so none is unbounded.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;

use metrics::{Key, Label, Level, Metadata};

use super::counter_cache::{CounterCache, increment_all};
use crate::model::event::{Event, Outcome};

const TARGET: &str = "retry_core";
static METADATA: Metadata<'static> = Metadata::new(TARGET, Level::INFO, Some(module_path!()));

/// One operation's keys. Making one allocates and hashes, so they are kept.
struct Keys {
    calls: Key,
    attempts: Key,
    /// The counters of those two.
    counters: RefCell<CounterCache>,
    /// Those with a second label, by its name and value.
    detailed: RefCell<BTreeMap<Detail, Key>>,
}

type Detail = (&'static str, &'static str);

thread_local! {
    /// By the address and length of the operation's name.
    static KEYS: RefCell<BTreeMap<(usize, usize), Rc<Keys>>> =
        const { RefCell::new(BTreeMap::new()) };
}

impl Keys {
    fn new(operation: &'static str) -> Rc<Self> {
        let labels: Arc<[Label]> = Arc::new([Label::from_static_parts("operation", operation)]);
        Rc::new(Self {
            calls: Key::from_shared_labels("retry_calls_total", Arc::clone(&labels)),
            attempts: Key::from_shared_labels("retry_attempts_total", labels),
            counters: RefCell::default(),
            detailed: RefCell::default(),
        })
    }

    fn get_detailed_key(&self, metric: &'static str, (name, value): Detail) -> Key {
        let new = || {
            let labels =
                self.calls.labels().cloned().chain([Label::from_static_parts(name, value)]);
            Key::from_shared_labels(metric, labels.collect::<Arc<[Label]>>())
        };
        self.detailed.borrow_mut().entry((name, value)).or_insert_with(new).clone()
    }

    fn get_or_create(operation: &'static str) -> Rc<Self> {
        let (id, new) = ((operation.as_ptr().addr(), operation.len()), || Self::new(operation));
        // A call made by another thread-local's destructor may find the map gone.
        KEYS.try_with(|keys| Rc::clone(keys.borrow_mut().entry(id).or_insert_with(new)))
            .unwrap_or_else(|_| new())
    }
}

/// Counts a call and its first attempt.
pub(super) fn count_first_attempt(operation: &'static str) {
    increment_call_and_attempt(&Keys::get_or_create(operation));
}

#[inline]
fn increment_call_and_attempt(keys: &Keys) {
    metrics::with_recorder(|recorder| {
        let look_up =
            || [&keys.calls, &keys.attempts].map(|key| recorder.register_counter(key, &METADATA));
        match keys.counters.try_borrow_mut() {
            Ok(mut cache) => cache.increment_counters(recorder, look_up),
            // The recorder itself has called this operation.
            Err(_) => increment_all(&look_up()),
        }
    });
}

pub(super) fn record_event(event: &Event) {
    let keys = Keys::get_or_create(event.operation);
    let increment_key = |key: &Key| {
        metrics::with_recorder(|recorder| recorder.register_counter(key, &METADATA)).increment(1);
    };
    match (event.is_first(), event.ends_attempt()) {
        (true, true) => increment_call_and_attempt(&keys),
        (true, false) => increment_key(&keys.calls),
        (false, true) => increment_key(&keys.attempts),
        (false, false) => {}
    }
    let increment = |metric, detail| increment_key(&keys.get_detailed_key(metric, detail));
    match event.outcome {
        Outcome::Hedging => increment("retry_hedges_total", ("outcome", "started")),
        Outcome::Succeeded if event.is_hedge => increment("retry_hedges_total", ("outcome", "won")),
        Outcome::Succeeded | Outcome::Dropped | Outcome::Superseded => {}
        Outcome::Retrying { wait } => {
            let class = event.verdict.map_or("", |verdict| verdict.class.as_str());
            let key = keys.get_detailed_key("retry_wait_seconds", ("class", class));
            metrics::with_recorder(|recorder| recorder.register_histogram(&key, &METADATA))
                .record(wait);
        }
        Outcome::GaveUp { reason } => {
            increment("retry_give_ups_total", ("reason", reason.as_str()));
        }
    }
}
