//! A 60 s outage in real time, with the calls spread over many threads.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

use retry_core::{Class, retry};
use tokio::runtime::Builder;

use crate::client::Client;
use crate::run::{Conditions, run_scenario};
use crate::scenario::{HEALTHY_LATENCY, Scenario};
use crate::targets::{Bound, Target};

#[retry(max = conditions.max_attempts, base_ms = 200, budget_ms = conditions.budget_ms)]
fn call_blocking(request_count: &AtomicU32, conditions: &Conditions) -> Result<(), Class> {
    request_count.fetch_add(1, Relaxed);
    thread::sleep(HEALTHY_LATENCY);
    Err(Class::Transient)
}

/// Passes calls to `spawn_call` at an even rate, and returns the load once all have ended.
fn measure_blocking_load(
    conditions: Conditions,
    spawn_call: impl Fn(Box<dyn FnOnce() + Send>),
) -> f64 {
    let (request_count, call_count) = (Arc::new(AtomicU32::new(0)), 60 * conditions.rate);
    let started_at = Instant::now();
    for index in 0..call_count {
        let start_time = Duration::from_secs(index.into()) / conditions.rate;
        thread::sleep(start_time.saturating_sub(started_at.elapsed()));
        let request_count = Arc::clone(&request_count);
        spawn_call(Box::new(move || _ = call_blocking(&request_count, &conditions)));
    }
    while Arc::strong_count(&request_count) > 1 {
        thread::sleep(HEALTHY_LATENCY);
    }
    f64::from(request_count.load(Relaxed)) / f64::from(call_count)
}

/// Measures the three cases concurrently. Each has a runtime of its own, or none.
pub fn measure_thread_targets(conditions: Conditions) -> Vec<Target> {
    let measure_pool = move || {
        let runtime =
            Builder::new_current_thread().build().expect("the system can start a runtime");
        measure_blocking_load(conditions, |call| drop(runtime.spawn_blocking(call)))
    };
    let measure_threads =
        move || measure_blocking_load(conditions, |call| drop(thread::spawn(call)));
    let measure_async = |client, thread_count| {
        let record =
            run_scenario(Scenario::OUTAGE, client, Conditions { thread_count, ..conditions });
        record.select_calls(&Scenario::OUTAGE.get_window()).compute_load()
    };
    let plain = measure_async(Client::Jittered, None);
    let (pool, threads) = (thread::spawn(measure_pool), thread::spawn(measure_threads));
    let loads = [
        ("64 worker threads", measure_async(Client::Default, Some(64))),
        ("spawn_blocking", pool.join().expect("no call panics")),
        ("a thread for each call", threads.join().expect("no call panics")),
    ];
    let create_target = |(executor, throttled)| Target {
        label: format!("{}, {executor}", Scenario::OUTAGE),
        figure: "load",
        bound: Bound::AtMost(1.1),
        throttled,
        plain,
    };
    loads.map(create_target).into()
}
