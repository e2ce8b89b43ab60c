//! What `tracing` and `metrics` cost. They are features, so each is a build of its own.

use std::process::Command;

use anyhow::Result;
use retry_core::retry;

use crate::contenders::{ours, plain};
use crate::operation::{Answer, Error, Ready, compute};
use crate::timing::{Contender, time_contenders};

pub fn run() -> Result<()> {
    println!("\ntelemetry, added to the bare call      first try   one retry, no wait");
    for features in ["", "metrics", "tracing"] {
        let mut cargo = Command::new(env!("CARGO"));
        cargo.current_dir(env!("CARGO_MANIFEST_DIR"));
        cargo.args([
            "run",
            "--release",
            "--no-default-features",
            "--features",
            features,
            "one-telemetry",
        ]);
        print!("{}", crate::run_command(&mut cargo)?);
    }
    Ok(())
}

pub fn run_one() -> Result<()> {
    let runtime = crate::build_runtime()?;
    let _context = runtime.enter();
    if cfg!(feature = "tracing") {
        print_row("tracing, no subscriber");
        tracing_subscriber::fmt().with_writer(std::io::sink).init();
        print_row("tracing, formatted to a sink");
    } else if cfg!(feature = "metrics") {
        print_row("metrics, no recorder");
        #[cfg(feature = "metrics")]
        metrics_exporter_prometheus::PrometheusBuilder::new().install_recorder()?;
        print_row("metrics, Prometheus recorder");
    } else {
        print_row("neither feature");
    }
    Ok(())
}

fn print_row(name: &str) {
    let times = time_contenders(&mut [
        Contender::future("bare", plain::bare::<Ready>),
        Contender::future("first try", ours::attribute::<Ready>),
        Contender::future("one retry", fails_once),
    ]);
    println!("  {name:32}{:>+10.1} ns{:>+10.1} ns", times[1] - times[0], times[2] - times[0]);
}

#[retry(base_ms = 0, attempt = attempt)]
async fn fails_once(input: u64) -> Answer {
    if attempt.number() == 1 { Err(Error::Busy) } else { compute(input) }
}
