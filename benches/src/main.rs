//! What a retry costs, beside the peers: `cargo run --release -p retry-benches`.

mod compile;
mod contenders;
mod crowd;
mod hedging;
mod layers;
mod middleware;
mod operation;
mod overhead;
mod streams;
mod telemetry;
mod threads;
mod timing;

use anyhow::{Result, ensure};
use clap::{Parser, Subcommand};

/// Runs every section, or the one that is named.
#[derive(Parser)]
struct Arguments {
    #[command(subcommand)]
    section: Option<Section>,
}

#[derive(Clone, Copy, Subcommand)]
enum Section {
    /// Time and bytes added to a call that succeeds at once.
    Overhead,
    /// Many concurrent calls that each fail twice.
    Crowd,
    /// Two threads on one function, throttle or breaker.
    Threads,
    /// What `tracing` and `metrics` add.
    Telemetry,
    /// Time that hedging adds when the first attempt wins.
    Hedging,
    /// Time that the reqwest middleware adds.
    Middleware,
    /// Throughput of resumable streams and downloads.
    Streams,
    /// Build time and code size.
    Compile,
    #[command(hide = true)]
    OneCrowd { library: crowd::Library, calls: u32 },
    #[command(hide = true)]
    OneTelemetry,
}

fn main() -> Result<()> {
    use Section::{
        Compile, Crowd, Hedging, Middleware, OneCrowd, OneTelemetry, Overhead, Streams, Telemetry,
        Threads,
    };

    let section = Arguments::parse().section;
    ensure!(!cfg!(debug_assertions), "a debug build measures nothing useful; add --release");
    let all = vec![Overhead, Crowd, Threads, Telemetry, Hedging, Middleware, Streams, Compile];
    section.map_or(all, |section| vec![section]).into_iter().try_for_each(|section| match section {
        Overhead => overhead::run(),
        Crowd => crowd::run(),
        Threads => threads::run(),
        Telemetry => telemetry::run(),
        Hedging => hedging::run(),
        Middleware => middleware::run(),
        Streams => streams::run(),
        Compile => compile::run(),
        OneCrowd { library, calls } => crowd::run_one(library, calls),
        OneTelemetry => telemetry::run_one(),
    })
}

fn build_runtime() -> Result<tokio::runtime::Runtime> {
    Ok(tokio::runtime::Builder::new_current_thread().enable_time().build()?)
}

/// Runs a command to its end, and returns what it printed.
fn run_command(command: &mut std::process::Command) -> Result<String> {
    let output = command.output()?;
    ensure!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    Ok(String::from_utf8(output.stdout)?)
}
