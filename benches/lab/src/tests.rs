//! The targets, a bounded sweep, and checks on the lab itself.

use std::time::Duration;

use crate::client::Client;
use crate::run::{Conditions, run_scenario};
use crate::scenario::Scenario;
use crate::sweep::Grid;
use crate::targets::{Target, list_scenarios, measure_targets};
use crate::threads::measure_thread_targets;

const LOW_RATE: Conditions = Conditions { rate: 100, ..Conditions::STANDARD };

#[track_caller]
fn assert_all_met(mut targets: Vec<Target>, conditions: Conditions) {
    assert!(!targets.is_empty());
    targets.retain(|target| !target.is_met());
    assert!(targets.is_empty(), "{conditions:?}: {targets:#?}");
}

#[track_caller]
fn assert_targets(scenarios: &[Scenario], conditions: Conditions) {
    let measure = |&scenario| measure_targets(scenario, Client::Default, conditions);
    assert_all_met(scenarios.iter().flat_map(measure).collect(), conditions);
}

#[test]
fn the_defaults_meet_every_target() {
    assert_targets(&list_scenarios(), Conditions::STANDARD);
}

#[test]
fn one_hundred_attempts_meet_every_target() {
    assert_targets(&list_scenarios(), Conditions { max_attempts: 100, ..Conditions::STANDARD });
}

#[test]
fn the_targets_hold_at_other_rates() {
    for rate in [100, 250] {
        assert_targets(&Scenario::COMPARED, Conditions { rate, ..Conditions::STANDARD });
    }
}

#[test]
fn the_targets_hold_for_a_short_budget() {
    let conditions = Conditions { rate: 250, max_attempts: 100, budget_ms: 1000, ..LOW_RATE };
    assert_targets(&Scenario::COMPARED, conditions);
}

#[test]
fn a_bounded_sweep_has_no_cell_worse_than_plain_backoff() {
    let grid = Grid {
        failure_ratios: &[0.3, 0.5, 0.7, 1.0],
        overload_factors: &[1.1, 4.0],
        rates: &[10, 100],
        worker_counts: &[3, 32],
        seed_count: 1,
    };
    for max_attempts in [3, 100] {
        let conditions = Conditions { max_attempts, ..Conditions::STANDARD };
        assert_all_met(grid.find_worst_cells(conditions), conditions);
    }
}

#[test]
#[ignore = "runs in real time, for about 90 s"]
fn the_targets_hold_on_many_threads() {
    assert_all_met(measure_thread_targets(Conditions::STANDARD), Conditions::STANDARD);
}

#[test]
fn plain_backoff_misses_the_targets_of_a_lasting_failure() {
    for scenario in [Scenario::OUTAGE, Scenario::SHEDDING, Scenario::STALL] {
        assert!(!measure_targets(scenario, Client::Jittered, LOW_RATE)[0].is_met(), "{scenario}");
    }
}

#[test]
fn retries_without_jitter_are_simultaneous() {
    let record = run_scenario(Scenario::BURST, Client::Exponential, LOW_RATE);
    assert!(record.select_calls(&Scenario::BURST.get_window()).compute_retry_peak() > 99.9);
}

#[test]
fn the_seed_determines_a_run() {
    for client in Client::COMPARED {
        let run_seed =
            |seed| run_scenario(Scenario::SHORT_OUTAGE, client, Conditions { seed, ..LOW_RATE });
        assert!(run_seed(1) == run_seed(1) && run_seed(1) != run_seed(2), "{client:?}");
    }
}

#[test]
fn the_peers_get_the_same_attempts_and_mean_wait() {
    for client in
        [Client::Fixed, Client::Exponential, Client::Jittered, Client::Backon, Client::Tower]
    {
        // Until tower's budget runs out.
        let record = run_scenario(Scenario::OUTAGE, client, Conditions { rate: 20, ..LOW_RATE });
        let calls = record.select_calls(&(Scenario::OUTAGE.onset..Scenario::OUTAGE.onset + 2.0));
        assert!((calls.compute_load() - 3.0).abs() < 1e-9, "{client:?}");
        let gb_seconds = calls.compute_bill(|bill| bill.gb_seconds);
        assert!((gb_seconds - 0.66).abs() < 0.04, "{client:?}: {gb_seconds}");
    }
}

#[test]
fn a_queue_bills_each_delivery_and_no_wait() {
    let record = run_scenario(Scenario::BURST, Client::Deferred, LOW_RATE);
    let calls = record.select_calls(&Scenario::BURST.get_window());
    assert!(calls.compute_latency(50) > Duration::from_secs(15));
    let two_deliveries = 2.0 * (0.02 * 0.000_016_666_7 + 0.000_000_2);
    assert!((calls.compute_bill(|bill| bill.cost) - two_deliveries).abs() < 1e-12);
}
