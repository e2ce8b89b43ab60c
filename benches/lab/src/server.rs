//! The simulated server.

use std::time::Duration;

use rand::RngExt;
use rand::rngs::SmallRng;
use retry_core::Class;

use crate::scenario::{Fault, HEALTHY_LATENCY, Scenario};

const STALL_TIMEOUT: Duration = Duration::from_millis(500);
/// The failure ratio of the items that do not always fail.
const LIVE_ITEM_FAILURE_RATIO: f64 = 0.2;

pub struct Request<'a> {
    /// Seconds since the run began.
    pub time: f64,
    pub is_first_attempt: bool,
    pub is_dead_item: bool,
    /// The call's own generator, so that every strategy meets the same random failures.
    pub rng: &'a mut SmallRng,
}

pub struct Response {
    pub result: Result<(), Class>,
    pub latency: Duration,
}

pub struct Server {
    scenario: Scenario,
    call_rate: f64,
    /// The time at which the work accepted so far will be done.
    busy_until: f64,
}

impl Server {
    pub fn new(scenario: Scenario, call_rate: u32) -> Self {
        Self { scenario, call_rate: call_rate.into(), busy_until: 0.0 }
    }

    pub fn handle_request(&mut self, request: Request<'_>) -> Response {
        let Request { time, is_first_attempt, is_dead_item, rng } = request;
        let has_failed = match self.scenario.fault {
            Fault::Stall => return self.enqueue_request(time),
            _ if time < self.scenario.onset => false,
            Fault::Random { failure_ratio } => rng.random_bool(failure_ratio),
            Fault::DeadItems { .. } | Fault::DeadDependency => {
                is_dead_item || rng.random_bool(LIVE_ITEM_FAILURE_RATIO)
            }
            Fault::FirstAttempt => is_first_attempt,
            Fault::Outage { later_failure_ratio } => {
                time < self.scenario.get_window().end || rng.random_bool(later_failure_ratio)
            }
            Fault::Overload { factor, .. } => !self.try_acquire_token(time, factor),
        };
        if !has_failed {
            return Response { result: Ok(()), latency: HEALTHY_LATENCY };
        }
        let class = match self.scenario.fault {
            Fault::Overload { class, .. } => class,
            _ => Class::Transient,
        };
        Response { result: Err(class), latency: self.scenario.failure_latency }
    }

    /// Allows a burst of 100 ms.
    fn try_acquire_token(&mut self, time: f64, overload_factor: f64) -> bool {
        let is_admitted = self.busy_until <= time + 0.1;
        if is_admitted {
            self.busy_until = self.busy_until.max(time) + overload_factor / self.call_rate;
        }
        is_admitted
    }

    fn enqueue_request(&mut self, time: f64) -> Response {
        let (idle_at, stall) = (self.busy_until.max(time), self.scenario.get_fault_range());
        let start = if stall.contains(&idle_at) { stall.end } else { idle_at };
        self.busy_until = start + 0.8 / self.call_rate;
        let latency = Duration::from_secs_f64(start - time) + HEALTHY_LATENCY;
        let result = if latency <= STALL_TIMEOUT { Ok(()) } else { Err(Class::Transient) };
        Response { result, latency: latency.min(STALL_TIMEOUT) }
    }
}
