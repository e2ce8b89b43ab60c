//! What calls report: to `tracing`, to `metrics` and to observers.

mod logs;
#[cfg(feature = "metrics")]
mod metrics;
mod observers;

use std::io;
use std::time::Duration;

use retry_core::{Class, Transient, retry};

const SECRET: &str = "hunter2";

#[derive(Clone, Debug, thiserror::Error, Transient)]
enum ApiError {
    #[error("unavailable for {0}")]
    #[transient]
    Unavailable(&'static str),
    #[error("slow down")]
    #[transient(rate_limited, after = Duration::from_millis(500))]
    SlowDown,
    #[error("no reply for {0}")]
    #[transient(uncertain)]
    NoReply(&'static str),
    #[error("bad password {0}")]
    Denied(&'static str),
}

const UNAVAILABLE: ApiError = ApiError::Unavailable(SECRET);
const NO_REPLY: ApiError = ApiError::NoReply(SECRET);
const DENIED: ApiError = ApiError::Denied(SECRET);

/// Fails with each of `errors` in turn, then succeeds. The secret is in its argument, its errors
/// and its value.
#[retry(name = "fetch", base_ms = 10, jitter = none, throttle = off, attempt = attempt)]
async fn fetch(errors: &[ApiError]) -> Result<&'static str, ApiError> {
    errors.get(attempt.number() as usize - 1).cloned().map_or(Ok(SECRET), Err)
}

/// Hedges after 30 ms. Its attempts take `latencies_ms`, and then return `results`.
#[retry(name = "hedged", idempotent, hedge_ms = 30, attempt = attempt)]
async fn fetch_hedged(
    latencies_ms: [u64; 2],
    results: [Result<(), ApiError>; 2],
) -> Result<(), ApiError> {
    let index = attempt.number() as usize - 1;
    tokio::time::sleep(Duration::from_millis(latencies_ms[index])).await;
    results[index].clone()
}

/// The blocking twin of `fetch`, which never waits.
#[retry(name = "blocking", base_ms = 0, attempt = attempt)]
fn blocking(failures: u32) -> io::Result<()> {
    if attempt.number() > failures { Ok(()) } else { Err(io::ErrorKind::ConnectionRefused.into()) }
}

#[derive(Debug)]
struct Status(u16);

impl Transient for Status {
    fn classify(&self) -> Class {
        Class::Transient
    }

    fn http_status(&self) -> Option<u16> {
        Some(self.0)
    }
}

/// Takes a breaker through each of its states.
async fn cycle_breaker() {
    let breaker = retry_core::breaker!(name = "search", min_calls = 1);
    breaker.admit().unwrap().record(&Err::<(), _>(UNAVAILABLE));
    tokio::time::sleep(Duration::from_secs(5)).await;
    breaker.admit().unwrap().record(&Ok::<_, ApiError>(()));
}
