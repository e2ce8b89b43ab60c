//! The hedging lab: tail latency and load, beside seatbelt and tower. See `docs/hedging-lab.md`.

mod chart;
mod client;
mod run;
mod scenario;
mod server;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::{Parser, ValueEnum};

use crate::client::Client;
use crate::run::{Record, run_scenario};
use crate::scenario::{Latency, Scenario};
use crate::server::Server;

/// Compares hedging strategies. Exits with 1 if a target is missed.
#[derive(Parser)]
struct Arguments {
    #[arg(value_enum, default_value = "compare")]
    report: Report,
    /// The output directory for the chart
    #[arg(long, default_value = "target/charts")]
    charts: PathBuf,
}

#[derive(Clone, Copy, ValueEnum)]
enum Report {
    /// Every strategy in the main scenarios, and the chart
    Compare,
    /// The worst of five seeds, over slow shares and hedge delays
    Sweep,
    /// One scenario over HTTP on loopback, in real time
    Loopback,
}

type Records = Vec<(Client, Record)>;

fn main() -> Result<()> {
    let Arguments { report, charts } = Arguments::parse();
    match report {
        Report::Compare => compare_strategies(&charts),
        Report::Sweep => print_sweep(),
        Report::Loopback => {
            let scenario = Scenario { call_count: 10_000, ..Scenario::SLOW_TAIL };
            check_tail_target(&print_table(scenario, Server::start_loopback)?)
        }
    }
}

fn compare_strategies(output_directory: &Path) -> Result<()> {
    std::fs::create_dir_all(output_directory)
        .with_context(|| format!("cannot create {}", output_directory.display()))?;
    let simulate = |scenario| print_table(scenario, || Ok(Server::default()));
    let slow_tail = simulate(Scenario::SLOW_TAIL)?;
    let fan_out = simulate(Scenario { batch_size: 1000, ..Scenario::SLOW_TAIL })?;
    let all_slow = simulate(Scenario::ALL_SLOW)?;
    let warm_up_latency = Scenario::SLOW_TAIL.latency;
    let slowdown = simulate(Scenario { warm_up_latency, call_count: 2000, ..Scenario::ALL_SLOW })?;
    simulate(Scenario::LOG_NORMAL)?;
    let log_normal = simulate(Scenario::LOG_NORMAL.with_hedge_ms(50))?;
    let panels = [
        ("2% of requests take 1 s; hedge at 30 ms", &*slow_tail),
        ("Log-normal; hedge at 50 ms", &*log_normal),
    ];
    chart::save_chart(&panels, &output_directory.join("hedging.svg"))?;

    check_tail_target(&slow_tail)?;
    check_tail_target(&fan_out)?;
    check_load_target(&all_slow, 1.12)?;
    check_load_target(&slowdown, 1.12)
}

fn print_table(scenario: Scenario, start_server: fn() -> Result<Server>) -> Result<Records> {
    println!(
        "\n{scenario}\n\n| strategy     |   load | p50 ms | p99 ms | p99.9 ms |\n|---|--:|--:|--:|--:|"
    );
    let measure_client = |client: Client| {
        let record = run_scenario(scenario, client, start_server()?)?;
        let [p50, p99, p999] = [500, 990, 999].map(|per_mille| record.get_quantile_ms(per_mille));
        println!(
            "| {:<12} | {:.3}x | {p50:>6} | {p99:>6} | {p999:>8} |",
            client.get_name(),
            record.load
        );
        Ok((client, record))
    };
    Client::ALL.into_iter().map(measure_client).collect()
}

fn find_our_record(records: &Records) -> Result<&Record> {
    let entry = records.iter().find(|(client, _)| *client == Client::Retry);
    Ok(&entry.context("`#[retry]` has no record")?.1)
}

fn check_tail_target(records: &Records) -> Result<()> {
    let latency_ms = find_our_record(records)?.get_quantile_ms(999);
    ensure!(latency_ms <= 50, "p99.9 is {latency_ms} ms, and the target is 50 ms");
    check_load_target(records, 1.03)
}

fn check_load_target(records: &Records, max_load: f64) -> Result<()> {
    let load = find_our_record(records)?.load;
    ensure!(load <= max_load, "the load is {load:.3}x, and the target is {max_load}x");
    Ok(())
}

fn print_sweep() -> Result<()> {
    let clients = [Client::Retry, Client::Seatbelt, Client::TowerFixed];
    let bimodal =
        [0.5, 2.0, 5.0, 10.0, 20.0, 100.0].map(|slow_percent| Latency::Bimodal { slow_percent });
    let log_normal = [0.5, 1.0, 1.5].map(|sigma| Latency::LogNormal { sigma });
    println!("Each cell is p99 and p99.9 in ms, and the load.\n");
    println!("| scenario | {} |\n|---|--:|--:|--:|", clients.map(Client::get_name).join(" | "));
    for latency in bimodal.into_iter().chain(log_normal) {
        for delay_ms in [5, 15, 30, 100] {
            let scenario =
                Scenario { call_count: 20_000, ..Scenario::new(latency).with_hedge_ms(delay_ms) };
            print!("| {scenario} |");
            for client in clients {
                let (mut p99, mut p999, mut load) = (0, 0, 0.0_f64);
                for seed in 1..=5 {
                    let record =
                        run_scenario(Scenario { seed, ..scenario }, client, Server::default())?;
                    p99 = p99.max(record.get_quantile_ms(990));
                    p999 = p999.max(record.get_quantile_ms(999));
                    load = load.max(record.load);
                }
                print!(" {p99}, {p999} at {load:.3}x |");
                ensure!(client != Client::Retry || load <= 1.12, "the load exceeds 1.12x");
            }
            println!();
        }
    }
    Ok(())
}
