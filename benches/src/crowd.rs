//! The retry path: many concurrent calls that each fail twice. The feature `paused-clock` pauses
//! tokio's clock, in a build of its own because tokio's `test-util` slows every clock read.

use std::process::Command;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use backon::Retryable;
use retry_core::retry;

use crate::contenders::peers::BACKON;
use crate::operation::{Answer, Error};
use crate::timing::{compute_median, measure_seconds};

const RUNS: usize = 5;

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Library {
    Ours,
    Backon,
}

pub fn run() -> Result<()> {
    let clock = if cfg!(feature = "paused-clock") { "paused" } else { "real" };
    println!("\nconcurrent calls that each fail twice, on the {clock} clock");
    for calls in ["200000", "2000000"] {
        let mut samples: [[Vec<f64>; 2]; 2] = Default::default();
        for _ in 0..RUNS {
            for (library, samples) in ["ours", "backon"].into_iter().zip(&mut samples) {
                // A process of its own, so that the peak is its own.
                let line = crate::run_command(Command::new(std::env::current_exe()?).args([
                    "one-crowd",
                    library,
                    calls,
                ]))?;
                for (figure, samples) in line.split_whitespace().zip(samples) {
                    samples.push(figure.parse()?);
                }
            }
        }
        let [[time, memory], [their_time, their_memory]] =
            samples.map(|library| library.map(compute_median));
        println!(
            "  {calls:>7}: {time:.0} ms and {memory:.0} MiB; backon {their_time:.0} ms and {their_memory:.0} MiB; {:.2}x and {:.2}x",
            time / their_time,
            memory / their_memory,
        );
    }
    Ok(())
}

/// Prints the milliseconds and the peak MiB.
pub fn run_one(library: Library, calls: u32) -> Result<()> {
    let attempts: &[AtomicU32] = (0..calls).map(|_| AtomicU32::new(0)).collect::<Vec<_>>().leak();
    let runtime = crate::build_runtime()?;
    let time = measure_seconds(|| {
        runtime.block_on(async {
            #[cfg(feature = "paused-clock")]
            tokio::time::pause();
            let spawn = |attempts| match library {
                Library::Ours => tokio::spawn(ours(attempts)),
                Library::Backon => tokio::spawn(backon(attempts)),
            };
            for task in attempts.iter().map(spawn).collect::<Vec<_>>() {
                assert!(matches!(task.await, Ok(Ok(_))));
            }
        });
    });
    ensure!(
        attempts.iter().all(|attempts| attempts.load(Relaxed) == 3),
        "a call did not make three attempts"
    );

    let status = std::fs::read_to_string("/proc/self/status")?;
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).context("no VmHWM")?;
    let peak_kib: f64 = peak.trim_end_matches("kB").trim().parse()?;
    println!("{} {}", time * 1e3, peak_kib / 1024.0);
    Ok(())
}

fn fails_twice(attempts: &AtomicU32) -> Answer {
    if attempts.fetch_add(1, Relaxed) < 2 { Err(Error::Busy) } else { Ok(0) }
}

// The waits are short, so that the time is the libraries' work.
#[retry(max = 3, base_ms = 2)]
async fn ours(attempts: &AtomicU32) -> Answer {
    async { fails_twice(attempts) }.await
}

async fn backon(attempts: &AtomicU32) -> Answer {
    let policy = BACKON.with_min_delay(Duration::from_millis(2));
    (|| async { fails_twice(attempts) }).retry(policy).when(Error::is_busy).await
}
