//! What the throttle has to achieve, beside the same policy with `throttle = off`.

use std::fmt;
use std::ops::Range;
use std::time::Duration;

use retry_core::Class;

use crate::client::Client;
use crate::record::Record;
use crate::run::{Conditions, run_scenario};
use crate::scenario::{Callers, Fault, HEALTHY_LATENCY, SLOW_LATENCY, Scenario};

#[derive(Clone, Copy, Debug)]
pub enum Bound {
    AtLeast(f64),
    AtMost(f64),
}

impl fmt::Display for Bound {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::AtLeast(bound) => write!(f, "at least {bound:.2}"),
            Self::AtMost(bound) => write!(f, "at most {bound:.2}"),
        }
    }
}

/// One figure of one scenario.
#[derive(Debug)]
pub struct Target {
    pub label: String,
    pub figure: &'static str,
    pub bound: Bound,
    pub throttled: f64,
    pub plain: f64,
}

impl Target {
    /// The distance from the bound, which is negative if the target is missed.
    pub fn compute_margin(&self) -> f64 {
        match self.bound {
            Bound::AtLeast(bound) => self.throttled - bound,
            Bound::AtMost(bound) => bound - self.throttled,
        }
    }

    pub fn is_met(&self) -> bool {
        self.compute_margin() >= 0.0
    }
}

/// The runs of one scenario with and without the throttle.
pub struct Comparison {
    label: String,
    window: Range<f64>,
    records: [Record; 2],
}

impl Comparison {
    pub fn run(scenario: Scenario, client: Client, conditions: Conditions) -> Self {
        let records =
            [client, Client::Jittered].map(|client| run_scenario(scenario, client, conditions));
        Self { label: scenario.to_string(), window: scenario.get_window(), records }
    }

    /// `get_bound` receives plain backoff's value.
    fn check_figure(
        &self,
        figure: &'static str,
        compute_figure: impl Fn(&Record) -> f64,
        get_bound: impl Fn(f64) -> Bound,
    ) -> Target {
        let [throttled, plain] = self.records.each_ref().map(compute_figure);
        Target { label: self.label.clone(), figure, bound: get_bound(plain), throttled, plain }
    }

    pub fn check_success(&self, get_minimum: impl Fn(f64) -> f64) -> Target {
        self.check_figure(
            "success, %",
            |record| record.select_calls(&self.window).compute_success(),
            |plain| Bound::AtLeast(get_minimum(plain)),
        )
    }

    pub fn check_load(&self, get_maximum: impl Fn(f64) -> f64) -> Target {
        self.check_figure(
            "load",
            |record| record.select_calls(&self.window).compute_load(),
            |plain| Bound::AtMost(get_maximum(plain)),
        )
    }

    pub fn check_request_count(&self) -> Target {
        self.check_figure(
            "requests",
            |record| record.count_requests(&self.window),
            |plain| Bound::AtMost(plain * 1.15),
        )
    }

    fn check_recovery(&self, figure: &'static str, times: Range<f64>) -> Target {
        let compute_success = |record: &Record| record.select_calls(&times).compute_success();
        self.check_figure(figure, compute_success, |_| Bound::AtLeast(99.5))
    }
}

/// Every scenario that has a target.
pub fn list_scenarios() -> Vec<Scenario> {
    let slow_failures =
        |ratio| Scenario { failure_latency: SLOW_LATENCY, ..Scenario::from_failure_ratio(ratio) };
    let mut scenarios = Scenario::COMPARED.to_vec();
    scenarios.extend([
        Scenario::from_failure_ratio(0.5),
        slow_failures(0.5),
        Scenario::from_overload(1.5, Class::RateLimited),
        Scenario::from_worker_pool(4, HEALTHY_LATENCY * 5),
        Scenario::from_dead_ratio(0.2),
        Scenario::new(Fault::DeadDependency, 30.0),
        Scenario {
            failure_latency: Duration::from_millis(250),
            call_timeout: Duration::from_secs(1),
            ..Scenario::OUTAGE
        },
    ]);
    scenarios
}

/// Runs `client` and plain backoff through `scenario`.
pub fn measure_targets(scenario: Scenario, client: Client, conditions: Conditions) -> Vec<Target> {
    let comparison = Comparison::run(scenario, client, conditions);
    let window = scenario.get_window();
    // At a lower rate, the calls that engage the throttle and its tokens are a larger share.
    let select_by_rate = |high, low| if conditions.rate >= 1000 { high } else { low };
    match scenario.fault {
        Fault::Random { .. } => vec![comparison.check_success(|plain| plain - 0.5)],
        Fault::DeadItems { .. } | Fault::DeadDependency => {
            vec![comparison.check_success(|plain| plain - 1.0)]
        }
        Fault::FirstAttempt => vec![
            comparison.check_success(|_| 100.0),
            comparison.check_figure(
                "retries in the busiest 10 ms, %",
                |record| record.select_calls(&window).compute_retry_peak(),
                |_| Bound::AtMost(15.0),
            ),
        ],
        Fault::Outage { .. } if scenario == Scenario::SHORT_OUTAGE => {
            vec![comparison.check_success(|_| 99.0)]
        }
        Fault::Outage { .. } if scenario == Scenario::OUTAGE => vec![
            comparison.check_load(|_| select_by_rate(1.03, 1.07)),
            comparison.check_figure(
                "billed ms a call",
                |record| {
                    record.select_calls(&window).compute_bill(|bill| bill.total.as_secs_f64() * 1e3)
                },
                |plain| Bound::AtMost(plain / 10.0),
            ),
            comparison.check_recovery("success in the next 5 s, %", window.end..window.end + 5.0),
        ],
        Fault::Outage { .. } if scenario.callers == Callers::Independent => {
            vec![comparison.check_load(|_| 1.1)]
        }
        Fault::Outage { .. } => vec![comparison.check_request_count()],
        Fault::Overload { factor, class } => {
            let max_load = if class == Class::RateLimited { 1.1 } else { 1.25 };
            // Long retries exceed the server's capacity only by finishing after arrivals stop.
            let max_success = 100.0 / factor + 1.0;
            vec![
                comparison.check_load(|_| select_by_rate(max_load, 1.5)),
                comparison.check_success(|plain| plain.min(max_success) - 2.0),
            ]
        }
        Fault::Stall => vec![
            comparison.check_success(|_| select_by_rate(77.0, 55.0)),
            comparison.check_recovery("success in the last 10 s, %", window.end - 10.0..window.end),
        ],
    }
}

/// Prints `targets` as a table, and returns whether all are met.
pub fn print_targets(targets: &[Target]) -> bool {
    println!("| scenario | figure | target | #[retry] | plain | met |");
    println!("|---|---|---|--:|--:|---|");
    for target @ Target { label, figure, bound, throttled, plain } in targets {
        let verdict = if target.is_met() { "yes" } else { "NO" };
        println!("| {label} | {figure} | {bound} | {throttled:.3} | {plain:.3} | {verdict} |");
    }
    println!();
    targets.iter().all(Target::is_met)
}
