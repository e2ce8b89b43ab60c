//! One line of Embedded Metric Format for an invocation.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, SystemTime};

use lambda_runtime::Context;
use retry_core::{Event, Outcome, observe};
use serde_json::{Value, json};
use tokio::time::Instant;

tokio::task_local! {
    static INVOCATION_TOTALS: SharedTotals;
}

/// Runs `work`, then prints what the retrying calls inside it did.
pub(super) async fn report_metrics<F: Future>(context: &Context, work: F) -> F::Output {
    let report = Report { context, totals: SharedTotals::default() };
    let totals = report.totals.clone();
    let work = observe(move |event| totals.lock().record_event(event), work);
    INVOCATION_TOTALS.scope(report.totals.clone(), work).await
}

/// Counts one message of a batch, given its `ApproximateReceiveCount`.
#[cfg(feature = "sqs")]
pub(crate) fn record_delivery(receive_count: u32) {
    update_totals(|totals| {
        totals.delivery_count += 1;
        totals.first_delivery_count += u32::from(receive_count <= 1);
    });
}

/// Counts one failure of the idempotency store, under its error `code`.
#[cfg(feature = "sqs")]
pub(crate) fn record_store_error(code: &str) {
    update_totals(|totals| *totals.store_errors.entry(code.to_owned()).or_default() += 1);
}

/// Does nothing outside [`report_metrics`].
#[cfg(feature = "sqs")]
fn update_totals(update: impl FnOnce(&mut Totals)) {
    let _ = INVOCATION_TOTALS.try_with(|totals| update(&mut totals.lock()));
}

/// Prints when it is dropped, so that a handler that panics is reported too.
struct Report<'a> {
    context: &'a Context,
    totals: SharedTotals,
}

impl Drop for Report<'_> {
    fn drop(&mut self) {
        let line = self.totals.lock().build_line(self.context);
        // Metrics must not fail an invocation.
        let _ = io::stdout().write_all(format!("{line}\n").as_bytes());
    }
}

#[derive(Clone, Default)]
struct SharedTotals(Arc<Mutex<Totals>>);

impl SharedTotals {
    fn lock(&self) -> MutexGuard<'_, Totals> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[derive(Default)]
struct Totals {
    call_count: u32,
    attempt_count: u32,
    give_ups: BTreeMap<&'static str, u32>,
    /// Lambda bills wall-clock time, so waits that overlap count once.
    wait_time: Duration,
    last_wait_end: Option<Instant>,
    delivery_count: u32,
    first_delivery_count: u32,
    store_errors: BTreeMap<String, u32>,
}

impl Totals {
    fn record_event(&mut self, event: &Event) {
        self.call_count = self.call_count.saturating_add(event.is_first().into());
        self.attempt_count = self.attempt_count.saturating_add(event.ends_attempt().into());
        match event.outcome {
            Outcome::GaveUp { reason } => *self.give_ups.entry(reason.as_str()).or_default() += 1,
            Outcome::Dropped => *self.give_ups.entry("dropped").or_default() += 1,
            Outcome::Retrying { wait } => {
                let added_time = wait.saturating_sub(self.get_remaining_wait());
                self.wait_time = self.wait_time.saturating_add(added_time);
                self.last_wait_end = self.last_wait_end.max(Instant::now().checked_add(wait));
            }
            _ => {}
        }
    }

    fn get_remaining_wait(&self) -> Duration {
        self.last_wait_end.map_or(Duration::ZERO, |end| end.duration_since(Instant::now()))
    }

    /// The name, unit and value of each metric.
    fn list_metrics(&self, memory_mb: i32) -> Vec<(&'static str, &'static str, Value)> {
        let wait_seconds = self.wait_time.saturating_sub(self.get_remaining_wait()).as_secs_f64();
        let mut metrics = vec![
            ("Calls", "Count", json!(self.call_count)),
            ("Attempts", "Count", json!(self.attempt_count)),
            ("GiveUps", "Count", json!(self.give_ups.values().sum::<u32>())),
            ("WaitTime", "Milliseconds", json!(wait_seconds * 1000.0)),
            ("WaitGBSeconds", "None", json!(wait_seconds * f64::from(memory_mb) / 1024.0)),
        ];
        if self.call_count > 0 {
            let amplification = f64::from(self.attempt_count) / f64::from(self.call_count);
            metrics.push(("Amplification", "None", json!(amplification)));
        }
        // Each metric is billed, so a function without a consumer declares none of these.
        if self.delivery_count > 0 {
            metrics.extend([
                ("Deliveries", "Count", json!(self.delivery_count)),
                ("FirstDeliveries", "Count", json!(self.first_delivery_count)),
                ("StoreErrors", "Count", json!(self.store_errors.values().sum::<u32>())),
            ]);
        }
        metrics
    }

    fn build_line(&self, context: &Context) -> Value {
        let metrics = self.list_metrics(context.env_config.memory);
        let declared: Vec<_> =
            metrics.iter().map(|(name, unit, _)| json!({ "Name": name, "Unit": unit })).collect();
        let mut line = json!({
            "_aws": {
                "Timestamp": SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis(),
                "CloudWatchMetrics": [
                    { "Namespace": "Retry", "Dimensions": [["FunctionName"]], "Metrics": declared },
                ],
            },
            "FunctionName": context.env_config.function_name,
            "RequestId": context.request_id,
            "GiveUpReasons": self.give_ups,
            "StoreErrorCodes": self.store_errors,
        });
        for (name, _, value) in metrics {
            line[name] = value;
        }
        line
    }
}
