//! Sends one client's calls to one scenario's server, and records the results.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};
use tokio::runtime::Builder;
use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep, sleep_until, timeout};

use crate::client::{CallError, Client, SharedLimits};
use crate::record::{Outcome, Record};
use crate::scenario::{Callers, Fault, Scenario};
use crate::server::{Request, Server};

#[derive(Clone, Copy, Debug)]
pub struct Conditions {
    /// Calls a second.
    pub rate: u32,
    pub seed: u64,
    /// The `max` and `budget_ms` of `Client::Default` and `Client::Jittered`.
    pub max_attempts: u32,
    pub budget_ms: u64,
    /// Worker threads, in real time. `None` is one thread on the paused clock.
    pub thread_count: Option<usize>,
}

impl Conditions {
    pub const STANDARD: Self =
        Self { rate: 1000, seed: 1, max_attempts: 3, budget_ms: 4000, thread_count: None };
}

/// What the calls of one run have in common.
pub struct Run {
    pub conditions: Conditions,
    pub limits: SharedLimits,
    scenario: Scenario,
    client: Client,
    server: Mutex<Server>,
    origin: Instant,
}

/// One call's connection to the server.
pub struct Call<'a> {
    pub run: &'a Run,
    is_dead_item: bool,
    rng: Mutex<SmallRng>,
    /// The time and the latency of each request.
    requests: Mutex<Vec<(f64, Duration)>>,
}

impl Call<'_> {
    /// Makes one attempt. Every failure is safe to repeat, timeouts too.
    pub async fn send_request(&self) -> Result<(), CallError> {
        // Within a millisecond tokio runs retries before new calls, which would decide every race
        // for an overloaded server's tokens.
        let mut network_delay = Duration::ZERO;
        if let Fault::Overload { .. } = self.run.scenario.fault {
            network_delay = Duration::from_millis(self.rng.lock().unwrap().random_range(1..10));
            sleep(network_delay).await;
        }
        let response = {
            let (time, mut requests) = (self.run.get_time(), self.requests.lock().unwrap());
            let response = self.run.server.lock().unwrap().handle_request(Request {
                time,
                is_first_attempt: requests.is_empty(),
                is_dead_item: self.is_dead_item,
                rng: &mut self.rng.lock().unwrap(),
            });
            requests.push((time, response.latency));
            response
        };
        sleep(response.latency.saturating_sub(network_delay)).await;
        response.result.map_err(CallError)
    }

    pub fn uses_dead_dependency(&self) -> bool {
        self.is_dead_item && self.run.scenario.fault == Fault::DeadDependency
    }
}

impl Run {
    fn get_time(&self) -> f64 {
        self.origin.elapsed().as_secs_f64()
    }

    async fn make_call(&self, seed: u64) -> Outcome {
        let mut rng = SmallRng::seed_from_u64(seed);
        let is_dead_item = rng.random_bool(match self.scenario.fault {
            Fault::DeadItems { dead_ratio } => dead_ratio,
            Fault::DeadDependency => 0.5,
            _ => 0.0,
        });
        let jitter_seed = rng.random();
        let call = Call { run: self, is_dead_item, rng: rng.into(), requests: Mutex::default() };
        let started_at = Instant::now();
        let result =
            timeout(self.scenario.call_timeout, self.client.call(&call, jitter_seed)).await;
        let latency = started_at.elapsed();
        let (request_times, latencies): (Vec<_>, Vec<_>) =
            call.requests.into_inner().unwrap().into_iter().unzip();
        Outcome {
            start_time: (started_at - self.origin).as_secs_f64(),
            is_ok: matches!(result, Ok(Ok(()))),
            is_dead_item,
            latency,
            request_times,
            invocations: if self.client == Client::Deferred { latencies } else { vec![latency] },
        }
    }

    async fn run_worker(self: Arc<Self>, mut rng: SmallRng) -> Vec<Outcome> {
        let mut outcomes = Vec::new();
        while self.get_time() < self.scenario.get_end() {
            let outcome = self.make_call(rng.random()).await;
            // A call that the breaker refuses takes no time, so the paused clock would stand still.
            if outcome.latency.is_zero() {
                sleep(self.scenario.failure_latency).await;
            }
            outcomes.push(outcome);
        }
        outcomes
    }

    async fn spawn_callers(self: Arc<Self>) -> Vec<JoinHandle<Vec<Outcome>>> {
        let (rate, mut rng) = (self.conditions.rate, SmallRng::seed_from_u64(self.conditions.seed));
        let (poisson_end, burst_size) = match self.scenario.callers {
            Callers::Independent => (self.scenario.get_end(), 0),
            Callers::Burst => (self.scenario.onset, rate),
            Callers::Workers(worker_count) => {
                let spawn_worker =
                    |_| tokio::spawn(Arc::clone(&self).run_worker(SmallRng::from_rng(&mut rng)));
                return (0..worker_count).map(spawn_worker).collect();
            }
        };
        let add_gap = |time: &f64| Some(time - (1.0 - rng.random::<f64>()).ln() / f64::from(rate));
        let start_times: Vec<_> = std::iter::successors(Some(0.0), add_gap)
            .take_while(|&time| time < poisson_end)
            .chain((0..burst_size).map(|_| self.scenario.onset))
            .collect();
        let mut tasks = Vec::new();
        for start_time in start_times {
            let due_at = self.origin + Duration::from_secs_f64(start_time);
            if due_at > Instant::now() {
                sleep_until(due_at).await;
            }
            let (run, seed) = (Arc::clone(&self), rng.random());
            tasks.push(tokio::spawn(async move { vec![run.make_call(seed).await] }));
        }
        tasks
    }
}

pub fn run_scenario(scenario: Scenario, client: Client, conditions: Conditions) -> Record {
    let runtime = match conditions.thread_count {
        None => Builder::new_current_thread().enable_time().start_paused(true).build(),
        Some(count) => Builder::new_multi_thread().enable_time().worker_threads(count).build(),
    };
    runtime.expect("the system can start a runtime").block_on(async {
        let run = Arc::new(Run {
            conditions,
            limits: SharedLimits::default(),
            scenario,
            client,
            server: Server::new(scenario, conditions.rate).into(),
            origin: Instant::now(),
        });
        let mut outcomes = Vec::new();
        for task in run.spawn_callers().await {
            outcomes.extend(task.await.expect("no call panics"));
        }
        Record(outcomes)
    })
}
