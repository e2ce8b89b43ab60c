//! The outage lab: compares retry strategies against a simulated server. See `docs/lab.md`.

mod chart;
mod client;
mod record;
mod run;
mod scenario;
mod server;
mod sweep;
mod targets;
#[cfg(test)]
mod tests;
mod threads;

use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::{Parser, ValueEnum, value_parser};

use crate::client::Client;
use crate::run::{Conditions, run_scenario};
use crate::scenario::Scenario;
use crate::sweep::Grid;

/// Compares retry strategies in simulated outages. Exits with 1 if a target is missed.
#[derive(Parser)]
struct Arguments {
    #[arg(value_enum, ignore_case = true, default_value = "compare")]
    report: Report,
    /// Calls a second; the servers scale with it
    #[arg(long, default_value_t = Conditions::STANDARD.rate, value_parser = value_parser!(u32).range(10..=10_000))]
    rate: u32,
    /// The seed of arrivals, failures and jitter
    #[arg(long, default_value_t = Conditions::STANDARD.seed)]
    seed: u64,
    /// The attempt limit of `#[retry]` and of plain backoff
    #[arg(long, default_value_t = Conditions::STANDARD.max_attempts, value_parser = value_parser!(u32).range(1..))]
    max: u32,
    /// The number of seeds in a sweep
    #[arg(long, default_value_t = Grid::FULL.seed_count, value_parser = value_parser!(u64).range(1..))]
    seeds: u64,
    /// The output directory for the charts
    #[arg(long, default_value = "target/charts")]
    charts: PathBuf,
}

#[derive(Clone, Copy, ValueEnum)]
enum Report {
    /// Every strategy in the main scenarios, the charts, and then the targets
    Compare,
    /// The throttle's targets
    Targets,
    /// The worst cell of each figure over a grid of faults, rates and seeds
    Sweep,
    /// The worker pools of the sweep alone
    Pools,
    /// An outage on many threads, in real time
    Threads,
}

fn compare_strategies(
    conditions: Conditions,
    output_directory: &Path,
) -> Result<(), Box<dyn Error>> {
    std::fs::create_dir_all(output_directory)
        .map_err(|error| format!("cannot create {}: {error}", output_directory.display()))?;
    for scenario in Scenario::COMPARED {
        let records =
            Client::COMPARED.map(|client| (client, run_scenario(scenario, client, conditions)));
        println!("{scenario}\n");
        println!(
            "| strategy              | success |   load | requests |  p50 ms |  p99 ms | GB-s a million | $ a million |"
        );
        println!(
            "|-----------------------|--------:|-------:|---------:|--------:|--------:|---------------:|------------:|"
        );
        for (client, record) in &records {
            let calls = record.select_calls(&scenario.get_window());
            println!(
                "| {:<21} | {:>6.1}% | {:>5.2}x | {:>8} | {:>7} | {:>7} | {:>14.0} | {:>11.2} |",
                client.get_name(),
                calls.compute_success(),
                calls.compute_load(),
                record.count_requests(&scenario.get_window()),
                calls.compute_latency(50).as_millis(),
                calls.compute_latency(99).as_millis(),
                calls.compute_bill(|bill| bill.gb_seconds) * 1e6,
                calls.compute_bill(|bill| bill.cost) * 1e6,
            );
        }
        println!();
        chart::save_time_chart(scenario, conditions.rate, &records, output_directory)?;
    }
    chart::save_ratio_chart(conditions, output_directory)
}

fn main() -> Result<ExitCode, Box<dyn Error>> {
    let Arguments { report, rate, seed, max, seeds, charts } = Arguments::parse();
    let conditions = Conditions { rate, seed, max_attempts: max, ..Conditions::STANDARD };
    if let Report::Compare = report {
        compare_strategies(conditions, &charts)?;
    }
    let targets = match report {
        Report::Compare | Report::Targets => targets::list_scenarios()
            .into_iter()
            .flat_map(|scenario| targets::measure_targets(scenario, Client::Default, conditions))
            .collect(),
        Report::Sweep => Grid { seed_count: seeds, ..Grid::FULL }.find_worst_cells(conditions),
        Report::Pools => {
            Grid { seed_count: seeds, rates: &[], ..Grid::FULL }.find_worst_cells(conditions)
        }
        Report::Threads => threads::measure_thread_targets(conditions),
    };
    Ok(if targets::print_targets(&targets) { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
