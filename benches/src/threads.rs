//! Whether successes on two threads get in each other's way.

use std::thread;

use anyhow::{Result, ensure};

use crate::contenders::{ours, peers, plain};
use crate::operation::{Answer, Ready};
use crate::timing::{compute_median, measure_seconds, poll_to_end, repeat_call};

const ROUNDS: usize = 31;

pub fn run() -> Result<()> {
    ensure!(thread::available_parallelism()?.get() >= 2, "this needs two cores");
    let runtime = crate::build_runtime()?;
    let execution_policy =
        runtime.block_on(async { peers::execution_policy_with_breaker().build() });

    println!("\ntwo threads' throughput over one thread's");
    print_scaling("bare call", 10_000_000, |input| poll_to_end(|| plain::bare::<Ready>(input)));
    print_scaling("one function", 10_000_000, |input| {
        poll_to_end(|| ours::attribute::<Ready>(input))
    });
    print_scaling("one shared throttle", 10_000_000, |input| {
        poll_to_end(|| ours::with_throttle::<Ready>(input))
    });
    print_scaling("one closed breaker", 1_000_000, |input| {
        poll_to_end(|| ours::with_breaker::<Ready>(input))
    });
    print_scaling("execution-policy's breaker", 200_000, |input| {
        poll_to_end(|| peers::execution_policy::<Ready>(&execution_policy, input))
    });
    Ok(())
}

fn print_scaling(name: &str, calls: u32, call: impl Fn(u64) -> Answer + Sync) {
    let on = |threads| {
        measure_seconds(|| {
            thread::scope(|scope| {
                for _ in 0..threads {
                    scope.spawn(|| repeat_call(calls, &call));
                }
            });
        })
    };
    println!(
        "  {name:32}{:.2}x",
        compute_median((0..ROUNDS).map(|_| 2.0 * on(1) / on(2)).collect())
    );
}
