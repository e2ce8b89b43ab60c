//! The retrying functions that the `*.test.mjs` files call. JavaScript supplies each attempt.

#![cfg(target_family = "wasm")]
#![allow(clippy::missing_errors_doc, reason = "the functions are test fixtures")]

use std::time::Duration;

use js_sys::{Function, Promise};
use retry_core::idempotency::{Idempotency, MemoryStore};
use retry_core::{Aborted, Breaker, Transient, http, retry, retry_block, with_deadline};
use wasm_bindgen::prelude::*;
use wasm_bindgen_futures::JsFuture;

#[derive(Debug, Transient)]
pub enum Failure {
    #[transient]
    Rejected,
    #[transient(transparent)]
    Aborted(Aborted),
}

impl From<Aborted> for Failure {
    fn from(aborted: Aborted) -> Self {
        Self::Aborted(aborted)
    }
}

impl From<Failure> for JsValue {
    fn from(failure: Failure) -> Self {
        JsError::new(&format!("{failure:?}")).into()
    }
}

type Outcome = Result<JsValue, Failure>;

async fn run_attempt(operation: &Function, argument: impl Into<JsValue>) -> Outcome {
    let value = operation.call1(&JsValue::NULL, &argument.into()).map_err(|_| Failure::Rejected)?;
    JsFuture::from(Promise::resolve(&value)).await.map_err(|_| Failure::Rejected)
}

#[retry(attempt = attempt)]
#[wasm_bindgen]
pub async fn retry_with_defaults(operation: Function) -> Result<JsValue, Failure> {
    run_attempt(&operation, attempt.idempotency_key().to_string()).await
}

#[wasm_bindgen]
pub async fn retry_with_fixed_delay(operation: &Function, max: u32, delay_ms: u64) -> Outcome {
    retry_block!(max = max, base_ms = delay_ms, factor = 1, jitter = none, throttle = off, async {
        run_attempt(operation, JsValue::UNDEFINED).await
    })
    .await
}

#[wasm_bindgen]
pub async fn retry_with_budget(operation: &Function, budget_ms: u64) -> Outcome {
    retry_block!(forever, base_ms = 10, factor = 1, jitter = none, budget_ms = budget_ms, async {
        run_attempt(operation, JsValue::UNDEFINED).await
    })
    .await
}

#[wasm_bindgen]
pub async fn retry_with_deadline(operation: &Function, deadline_ms: u64) -> Outcome {
    with_deadline(Duration::from_millis(deadline_ms), retry_with_budget(operation, u64::MAX)).await
}

#[wasm_bindgen]
pub async fn retry_with_timeout(operation: &Function, timeout_ms: u64) -> Outcome {
    retry_block!(idempotent, base_ms = 1, timeout_ms = timeout_ms, async {
        run_attempt(operation, JsValue::UNDEFINED).await
    })
    .await
}

#[wasm_bindgen]
pub async fn retry_with_breaker(operation: &Function) -> Outcome {
    static BREAKER: Breaker = Breaker::new();
    retry_block!(max = 1, breaker = &BREAKER, async {
        run_attempt(operation, JsValue::UNDEFINED).await
    })
    .await
}

#[wasm_bindgen]
pub async fn retry_with_hedge(operation: &Function) -> Outcome {
    retry_block!(idempotent, hedge_ms = 20, async {
        run_attempt(operation, JsValue::UNDEFINED).await
    })
    .await
}

/// Fetches a JSON string. An error is its class, its category and the number of attempts.
#[wasm_bindgen]
pub async fn fetch_json(
    method: &str,
    url: &str,
    key: Option<String>,
    timeout_ms: u32,
) -> Result<String, String> {
    let client = reqwest::Client::new();
    let attempt_count = std::cell::Cell::new(0);
    let result: Result<String, http::Error> = retry_block!(base_ms = 1, throttle = off, async {
        attempt_count.set(attempt_count.get() + 1);
        let method = reqwest::Method::from_bytes(method.as_bytes()).unwrap_throw();
        let mut request =
            client.request(method, url).timeout(Duration::from_millis(timeout_ms.into()));
        if let Some(key) = &key {
            request = request.header("idempotency-key", key);
        }
        http::send(request).await?.json().await
    })
    .await;
    result.map_err(|error| {
        let category = error.category().unwrap_or_default();
        format!("{} {category} {}", error.classify(), attempt_count.get())
    })
}

/// The waits in milliseconds of a blocking call with the default jitter and its own `sleep`.
#[wasm_bindgen]
#[must_use]
pub fn record_blocking_waits() -> Vec<f64> {
    let mut waits = Vec::new();
    let mut record_wait = |wait: Duration| waits.push(wait.as_secs_f64() * 1000.0);
    let _: Outcome =
        retry_block!(max = 9, throttle = off, sleep = &mut record_wait, { Err(Failure::Rejected) });
    waits
}

/// How many times an operation runs when it is submitted twice with one key.
#[wasm_bindgen]
pub async fn count_deduplicated_runs() -> Result<u32, JsError> {
    let idempotency = Idempotency::new(MemoryStore::new(10), "charge");
    let mut run_count = 0;
    for _ in 0..2 {
        let operation = || {
            run_count += 1;
            async { Ok::<_, std::io::Error>(()) }
        };
        idempotency.run("order-7", &1999, operation).await?;
    }
    Ok(run_count)
}

/// Compiles only if a retrying future is `Send`, and `http::Error` is `Send` and `Sync`.
#[must_use]
pub fn require_send(error: http::Error) -> (impl Send, impl Send + Sync) {
    (retry_block!(idempotent, timeout_ms = 1, async { Ok::<_, Failure>(()) }), error)
}
