//! The results of a run, and the figures that are computed from them.

use std::ops::Range;
use std::time::Duration;

use retry_core::cost::{Estimate, Model, Prices};

/// One call. Times are seconds since the run began.
#[derive(Clone, Debug, PartialEq)]
pub struct Outcome {
    pub start_time: f64,
    pub is_ok: bool,
    pub is_dead_item: bool,
    pub latency: Duration,
    pub request_times: Vec<f64>,
    /// The duration of each billed invocation.
    pub invocations: Vec<Duration>,
}

#[derive(Debug, PartialEq)]
pub struct Record(pub Vec<Outcome>);

impl Record {
    /// The calls that began in `times`.
    pub fn select_calls(&self, times: &Range<f64>) -> Calls<'_> {
        Calls(self.0.iter().filter(|call| times.contains(&call.start_time)).collect())
    }

    /// How many requests were sent in `times`.
    pub fn count_requests(&self, times: &Range<f64>) -> f64 {
        let request_times = self.0.iter().flat_map(|call| &call.request_times);
        count_items(request_times.filter(|time| times.contains(time)))
    }
}

pub struct Calls<'a>(Vec<&'a Outcome>);

impl Calls<'_> {
    /// The percentage of calls that succeeded, without those that no attempt could have served.
    pub fn compute_success(&self) -> f64 {
        let live_calls = self.0.iter().filter(|call| !call.is_dead_item);
        100.0 * count_items(live_calls.clone().filter(|call| call.is_ok)) / count_items(live_calls)
    }

    /// Requests for each call.
    pub fn compute_load(&self) -> f64 {
        self.compute_mean(|call| count_items(call.request_times.iter()))
    }

    pub fn compute_latency(&self, percentile: usize) -> Duration {
        let mut latencies: Vec<_> = self.0.iter().map(|call| call.latency).collect();
        latencies.sort_unstable();
        latencies.get(latencies.len() * percentile / 100).copied().unwrap_or_default()
    }

    /// One field of the mean bill for a call, on Lambda's x86 at 1 GB.
    pub fn compute_bill(&self, get_field: fn(Estimate) -> f64) -> f64 {
        let estimate_bill =
            |attempt| Model { attempt, memory_mb: 1024, prices: Prices::LAMBDA_X86 }.best();
        self.compute_mean(|call| {
            call.invocations.iter().copied().map(estimate_bill).map(get_field).sum()
        })
    }

    /// The percentage of first retries that fall in the busiest 10 ms.
    pub fn compute_retry_peak(&self) -> f64 {
        let mut times: Vec<_> =
            self.0.iter().filter_map(|call| call.request_times.get(1).copied()).collect();
        times.sort_by(f64::total_cmp);
        let count_from = |index: usize| {
            count_items(times[index..].iter().take_while(|&&time| time < times[index] + 0.0095))
        };
        100.0 * (0..times.len()).map(count_from).fold(0.0, f64::max) / count_items(times.iter())
    }

    fn compute_mean(&self, get_value: impl Fn(&Outcome) -> f64) -> f64 {
        self.0.iter().copied().map(get_value).sum::<f64>() / count_items(self.0.iter())
    }
}

fn count_items(items: impl Iterator) -> f64 {
    items.fold(0.0, |count, _| count + 1.0)
}
