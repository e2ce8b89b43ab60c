//! Runs one client in one scenario.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use rand::SeedableRng;
use rand::rngs::SmallRng;
use tick::{Clock, ClockControl};
use tokio::task::{JoinSet, LocalSet};
use tokio::time::{Instant, interval};

use crate::client::{Client, HISTOGRAM_PERIOD};
use crate::scenario::Scenario;
use crate::server::{Call, Server};

/// The mean time between two calls.
const TICK: Duration = Duration::from_millis(1);
/// Enough calls to fill tower's histogram.
const WARM_UP_CALL_COUNT: u32 = 3000;
const _: () = assert!(WARM_UP_CALL_COUNT as u128 * TICK.as_millis() > HISTOGRAM_PERIOD.as_millis());

pub struct Record {
    /// Of the measured calls, in ascending order.
    pub latencies: Vec<Duration>,
    /// Requests for each call.
    pub load: f64,
}

impl Record {
    /// The nearest-rank quantile, so 999 gives p99.9.
    pub fn get_quantile_ms(&self, per_mille: usize) -> u128 {
        self.latencies[(self.latencies.len() * per_mille).div_ceil(1000) - 1].as_millis()
    }
}

/// Each run has its own runtime, whose clock is paused if `server` is simulated.
pub fn run_scenario(scenario: Scenario, client: Client, server: Server) -> Result<Record> {
    let mut builder = tokio::runtime::Builder::new_current_thread();
    let runtime = builder.enable_all().start_paused(server.is_simulated()).build()?;
    LocalSet::new().block_on(&runtime, make_calls(scenario, client, Arc::new(server)))
}

async fn make_calls(scenario: Scenario, client: Client, server: Arc<Server>) -> Result<Record> {
    // seatbelt's clock does not follow tokio's paused one, so each tick advances it.
    let control = ClockControl::new();
    let clock = if server.is_simulated() { control.to_clock() } else { Clock::new_tokio() };
    let mut start_call = client.build_service(scenario.hedge_delay, clock);
    let mut rng = SmallRng::seed_from_u64(scenario.seed);
    let (mut ticks, mut tasks, mut latencies) = (interval(TICK), JoinSet::new(), Vec::new());
    let total_call_count = WARM_UP_CALL_COUNT + scenario.call_count;
    for tick_index in 0.. {
        ticks.tick().await;
        control.advance(TICK);
        while let Some(result) = tasks.try_join_next() {
            let (is_success, latency): (bool, Option<Duration>) = result?;
            ensure!(is_success, "a call of `{}` failed", client.get_name());
            latencies.extend(latency);
        }
        if tick_index >= total_call_count && tasks.is_empty() {
            break;
        }
        if tick_index % scenario.batch_size != 0 {
            continue;
        }
        for call_index in tick_index..total_call_count.min(tick_index + scenario.batch_size) {
            let is_measured = call_index >= WARM_UP_CALL_COUNT;
            let latency = if is_measured { scenario.latency } else { scenario.warm_up_latency };
            let start_time = Instant::now();
            let call = start_call(Arc::new(Call {
                server: Arc::clone(&server),
                latencies: [(); 2].map(|()| latency.draw_sample(&mut rng)),
                attempt_count: 0.into(),
                is_measured,
            }));
            tasks.spawn_local(
                async move { (call.await, is_measured.then(|| start_time.elapsed())) },
            );
        }
    }
    latencies.sort_unstable();
    Ok(Record {
        latencies,
        load: f64::from(server.get_request_count()) / f64::from(scenario.call_count),
    })
}
