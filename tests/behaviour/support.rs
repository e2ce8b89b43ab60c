//! A scripted dependency, and ways to see what a call did to it.

use std::pin::Pin;
use std::sync::Mutex;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use retry_core::testing::Harness;
use retry_core::{Aborted, Policy, Step, Stepper, StopReason, Transient, retry};
use tokio::time::Instant;

pub use self::Fault::{Busy, Invalid, Lost, SlowDown};

#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error, Transient)]
pub enum Fault {
    #[error("busy")]
    #[transient]
    Busy,
    #[error("slow down")]
    #[transient(rate_limited, after = *_0)]
    SlowDown(Duration),
    #[error("reply lost")]
    #[transient(uncertain)]
    Lost,
    #[error("invalid")]
    #[permanent]
    Invalid,
    #[error("aborted")]
    #[transient(transparent)]
    Aborted(#[from] Aborted),
}

/// On success, the number of the request, from 1.
pub type Reply = Result<usize, Fault>;

pub struct Service {
    script: Vec<Option<Fault>>,
    latency: Duration,
    started: Instant,
    arrivals: Mutex<Vec<u128>>,
}

impl Service {
    /// Answers with each entry in turn, `None` being a success, and then repeats the last.
    pub fn with_script(script: impl IntoIterator<Item = Option<Fault>>) -> Self {
        Self {
            script: script.into_iter().collect(),
            latency: Duration::ZERO,
            started: Instant::now(),
            arrivals: Mutex::default(),
        }
    }

    pub fn healthy() -> Self {
        Self::with_script([None])
    }

    pub fn failing_with(fault: Fault) -> Self {
        Self::with_script([Some(fault)])
    }

    pub fn recovering_after(faults: impl IntoIterator<Item = Fault>) -> Self {
        Self::with_script(faults.into_iter().map(Some).chain([None]))
    }

    pub fn with_latency_ms(self, latency_ms: u64) -> Self {
        Self { latency: ms(latency_ms), ..self }
    }

    pub fn send_request_blocking(&self) -> Reply {
        let mut arrivals = self.arrivals.lock().unwrap();
        arrivals.push(self.get_elapsed_ms());
        self.script[arrivals.len().min(self.script.len()) - 1].map_or(Ok(arrivals.len()), Err)
    }

    pub async fn send_request(&self) -> Reply {
        let reply = self.send_request_blocking();
        if !self.latency.is_zero() {
            tokio::time::sleep(self.latency).await;
        }
        reply
    }

    pub fn get_request_count(&self) -> usize {
        self.get_arrival_times_ms().len()
    }

    /// When each request came, in milliseconds.
    pub fn get_arrival_times_ms(&self) -> Vec<u128> {
        self.arrivals.lock().unwrap().clone()
    }

    /// Milliseconds since the service was made.
    pub fn get_elapsed_ms(&self) -> u128 {
        self.started.elapsed().as_millis()
    }
}

pub const fn ms(ms: u64) -> Duration {
    Duration::from_millis(ms)
}

pub async fn sleep_ms(millis: u64) {
    tokio::time::sleep(ms(millis)).await;
}

/// Waits at 100 and 200 ms.
#[retry(base_ms = 100, jitter = none, throttle = off)]
pub async fn call_with_three_attempts(service: &Service) -> Reply {
    service.send_request().await
}

#[retry(base_ms = 100, jitter = none, throttle = off)]
pub fn call_blocking_with_three_attempts(service: &Service) -> Reply {
    service.send_request_blocking()
}

#[retry(policy = policy, throttle = off)]
pub async fn call_with_policy(policy: Policy, service: &Service) -> Reply {
    service.send_request().await
}

/// The output of `call`, and the reason for each give-up inside it.
pub async fn collect_stop_reasons<T>(call: impl Future<Output = T>) -> (T, Vec<StopReason>) {
    let harness = Harness::new().keep_waits();
    (harness.run(call).await, harness.stops())
}

/// The waits in milliseconds until the stepper stops, and why it did.
pub fn collect_waits(mut stepper: Stepper, error: &impl Transient) -> (Vec<u128>, StopReason) {
    let mut waits = Vec::new();
    loop {
        match stepper.next(error) {
            Step::Wait(wait) => waits.push(wait.as_millis()),
            Step::Stop(reason) => return (waits, reason),
        }
        assert!(waits.len() < 10_000, "the stepper never stops");
    }
}

pub fn poll_once<F: Future>(future: Pin<&mut F>) -> Poll<F::Output> {
    future.poll(&mut Context::from_waker(Waker::noop()))
}
