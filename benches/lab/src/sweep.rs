//! Compares the throttle with plain backoff over a grid of parameters.

use std::collections::BTreeMap;
use std::time::Duration;

use retry_core::Class;

use crate::client::Client;
use crate::run::Conditions;
use crate::scenario::{Fault, HEALTHY_LATENCY, SLOW_LATENCY, Scenario};
use crate::targets::{Comparison, Target};

pub struct Grid {
    pub failure_ratios: &'static [f64],
    pub overload_factors: &'static [f64],
    pub rates: &'static [u32],
    pub worker_counts: &'static [u32],
    pub seed_count: u64,
}

impl Grid {
    pub const FULL: Self = Self {
        failure_ratios: &[0.0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1.0],
        overload_factors: &[1.1, 1.5, 2.0, 4.0],
        rates: &[10, 100, 1000, 4000],
        worker_counts: &[1, 2, 4, 8, 32, 256],
        seed_count: 10,
    };

    /// Returns the cell with the least margin for each figure.
    pub fn find_worst_cells(&self, conditions: Conditions) -> Vec<Target> {
        let mut worst_cells = BTreeMap::<_, Target>::new();
        let mut add_cell = |figure, mut cell: Target, conditions: Conditions| {
            let Conditions { rate, seed, .. } = conditions;
            cell.figure = figure;
            cell.label = format!("{} (rate {rate}, seed {seed})", cell.label);
            // Of the cells that equal plain backoff, the first is kept.
            let margin = compute_relative_margin(&cell);
            if worst_cells.get(figure).is_none_or(|worst| margin < compute_relative_margin(worst)) {
                worst_cells.insert(figure, cell);
            }
        };
        for seed in 1..=self.seed_count {
            for &rate in self.rates {
                let conditions = Conditions { rate, seed, ..conditions };
                for scenario in self.list_open_loop_scenarios(rate) {
                    let comparison = Comparison::run(scenario, Client::Default, conditions);
                    let load = comparison.check_load(|plain| plain);
                    let Fault::Random { failure_ratio } = scenario.fault else {
                        add_cell("load in overload", load, conditions);
                        // A low rate is bursty, so retries would have used idle capacity.
                        let success = comparison.check_success(|plain| plain * 0.6);
                        add_cell("success in overload, %", success, conditions);
                        continue;
                    };
                    add_cell("load with random failures", load, conditions);
                    if failure_ratio <= 0.5 {
                        let success = comparison.check_success(|plain| plain - 0.5);
                        add_cell("success with up to 50% failures, %", success, conditions);
                    }
                }
            }
            let conditions = Conditions { seed, ..conditions };
            for &worker_count in self.worker_counts {
                let check_pool = |scenario| {
                    Comparison::run(scenario, Client::Default, conditions).check_request_count()
                };
                for latency in [1, 20, 100].map(Duration::from_millis) {
                    let scenario = Scenario::from_worker_pool(worker_count, latency);
                    add_cell("requests of a pool", check_pool(scenario), conditions);
                }
                let scenario = Scenario::from_worker_pool(worker_count, SLOW_LATENCY);
                add_cell("requests of a pool, slow failures", check_pool(scenario), conditions);
                let scenario = Scenario {
                    fault: Fault::Random { failure_ratio: 0.8 },
                    ..Scenario::from_worker_pool(worker_count, HEALTHY_LATENCY)
                };
                add_cell("requests of a pool, partial failure", check_pool(scenario), conditions);
            }
        }
        worst_cells.into_values().collect()
    }

    fn list_open_loop_scenarios(&self, rate: u32) -> Vec<Scenario> {
        let random = self.failure_ratios.iter().map(|&ratio| Scenario::from_failure_ratio(ratio));
        let overloaded = self.overload_factors.iter().flat_map(|&factor| {
            [Class::Transient, Class::RateLimited]
                .map(|class| Scenario::from_overload(factor, class))
        });
        // About 10,000 calls a cell.
        let length = (10_000.0 / f64::from(rate)).clamp(4.0, 60.0);
        let vary_latency = |scenario| {
            [HEALTHY_LATENCY, SLOW_LATENCY].map(|failure_latency| Scenario {
                failure_latency,
                onset: 0.1,
                length,
                ..scenario
            })
        };
        random.chain(overloaded).flat_map(vary_latency).collect()
    }
}

fn compute_relative_margin(cell: &Target) -> f64 {
    cell.compute_margin() / cell.plain
}
