//! Runs the messages of one batch within its deadline, and decides the outcome of each.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use futures_util::{FutureExt, StreamExt, stream};
use retry_core::idempotency::{Error, Idempotency, Store, StoreError};
use retry_core::{Class, Step, Stepper, Transient, Verdict, time_left, with_deadline};
use serde_json::Value;
use tokio::time::Instant;

use super::hooks::{ErrorHandler, MessageOutcome, MessageReport};
use super::partitions::Delivery;
use super::queue::Receipt;
use super::settings::Settings;
use crate::lambda::metrics::{record_delivery, record_store_error};
use crate::lambda::run_with_timeout;

/// The most time that is withheld from the handlers. In its first half they can return their own
/// errors, and in its second the messages are returned to the queue.
const MAX_RESERVE: Duration = Duration::from_secs(2);

/// Reduces a body to the part that identifies a duplicate, if that is less than all of it.
pub(super) type ReducePayload = fn(&Value) -> Option<Value>;

/// A message, and how long until it is delivered again. `None` acknowledges it.
pub(super) type Disposition = (Receipt, Option<Duration>);

/// A delivery that failed. `R` is what is retained of the handler's error.
#[derive(Transient)]
struct Failure<R> {
    #[transient(transparent)]
    verdict: Verdict,
    error: Option<R>,
    store_error: Option<StoreError>,
}

impl<R> Failure<R> {
    fn new(verdict: Verdict) -> Self {
        Self { verdict, error: None, store_error: None }
    }

    fn with_category(class: Class, category: &'static str) -> Self {
        Self::new(Verdict::new(class).with_category(category))
    }
}

pub(super) struct Batch<'a, S, H> {
    settings: &'a Settings,
    idempotency: Option<&'a Idempotency<S>>,
    hooks: &'a H,
    reduce_payload: ReducePayload,
    reserve: Duration,
    /// The time that a message is expected to need: `min_time`, or the longest so far.
    expected_time: Mutex<Duration>,
}

impl<'a, S: Store, H> Batch<'a, S, H> {
    pub(super) fn new(
        settings: &'a Settings,
        idempotency: Option<&'a Idempotency<S>>,
        hooks: &'a H,
        reduce_payload: ReducePayload,
    ) -> Self {
        let reserve = time_left().map_or(MAX_RESERVE, |time_left| MAX_RESERVE.min(time_left / 4));
        let expected_time = Mutex::new(settings.min_time);
        Self { settings, idempotency, hooks, reduce_payload, reserve, expected_time }
    }

    pub(super) async fn run<T, E, F: Future<Output = Result<(), E>>>(
        &self,
        partitions: Vec<Vec<Delivery<T>>>,
        handler: &impl Fn(T) -> F,
    ) -> Vec<Disposition>
    where
        H: ErrorHandler<E>,
    {
        let runs = stream::iter(partitions).map(|partition| self.run_partition(partition, handler));
        runs.buffer_unordered(self.settings.concurrency).concat().await
    }

    async fn run_partition<T, E, F: Future<Output = Result<(), E>>>(
        &self,
        partition: Vec<Delivery<T>>,
        handler: &impl Fn(T) -> F,
    ) -> Vec<Disposition>
    where
        H: ErrorHandler<E>,
    {
        let mut dispositions = Vec::with_capacity(partition.len());
        // SQS delivers nothing from a FIFO group while an earlier message is in flight.
        let mut is_group_blocked = false;
        for Delivery { receipt, body, parsed } in partition {
            record_delivery(receipt.receive_count);
            let (key, argument) = parsed.unzip();
            let result = if is_group_blocked || !self.has_time_to_start(&receipt) {
                Ok(MessageOutcome::NotStarted)
            } else if let Some((key, argument)) = key.as_deref().zip(argument) {
                let run_handler = || {
                    handler(argument).map(|result| {
                        result.map_err(|error| {
                            let verdict = self.hooks.classify(&error);
                            Failure { error: Some(H::retain(error)), ..Failure::new(verdict) }
                        })
                    })
                };
                self.run_isolated(self.run_once(key, &body, &receipt, run_handler)).await
            } else {
                Err(Failure::with_category(Class::Permanent, "Unparsable"))
            };
            let wait = match &result {
                Ok(MessageOutcome::NotStarted) => Some(Duration::ZERO),
                Ok(_) => None,
                Err(failure) => Some(self.record_failure(&receipt, failure)),
            };
            self.report_outcome(&receipt, key.as_deref(), &result);
            is_group_blocked = wait.is_some() && self.settings.queue.is_fifo();
            dispositions.push((receipt, wait));
        }
        dispositions
    }

    fn has_time_to_start(&self, receipt: &Receipt) -> bool {
        let has_time =
            get_time_left_minus(self.reserve).is_none_or(|time| time > *self.lock_expected_time());
        if !has_time {
            let (message_id, receives) = (&receipt.message_id, receipt.receive_count);
            tracing::warn!(target: "retry_aws", message_id, receives, "no time to start");
        }
        has_time
    }

    /// Turns a panic or a timeout into a failure of this message alone.
    async fn run_isolated<R>(
        &self,
        work: impl Future<Output = Result<MessageOutcome, Failure<R>>>,
    ) -> Result<MessageOutcome, Failure<R>> {
        let start_time = Instant::now();
        let work =
            AssertUnwindSafe(with_deadline(get_time_left_minus(self.reserve), Box::pin(work)));
        let result =
            run_with_timeout(get_time_left_minus(self.reserve / 2), work.catch_unwind()).await;
        let mut expected_time = self.lock_expected_time();
        *expected_time = start_time.elapsed().max(*expected_time);
        match result {
            Some(Ok(result)) => result,
            Some(Err(_)) => Err(Failure::with_category(Class::Uncertain, "Panicked")),
            None => Err(Failure::with_category(Class::Uncertain, "TimedOut")),
        }
    }

    /// Runs the handler, unless the store has a record for `key`.
    async fn run_once<R, F: Future<Output = Result<(), Failure<R>>>>(
        &self,
        key: &str,
        body: &str,
        receipt: &Receipt,
        run_handler: impl FnOnce() -> F,
    ) -> Result<MessageOutcome, Failure<R>> {
        let Some(idempotency) = self.idempotency else {
            return run_handler().await.map(|()| MessageOutcome::Succeeded);
        };
        // Parsed, so that spacing and the order of fields do not make it another payload.
        let body = serde_json::from_str(body).unwrap_or_else(|_| Value::from(body));
        let reduced_body = (self.reduce_payload)(&body);
        let mut run_handler = Some(run_handler);
        let mut result = Err(Error::PayloadMismatch);
        // A record that 0.1.0 or `handle_with` wrote has the fingerprint of the whole body.
        for payload in reduced_body.iter().chain([&body]) {
            if matches!(result, Err(Error::PayloadMismatch)) {
                let operation = || run_handler.take().expect("a mismatch does not run it")();
                result = idempotency.run(key, payload, operation).await;
            }
        }
        match result {
            Ok(()) if run_handler.is_some() => Ok(MessageOutcome::Duplicate),
            Ok(()) => Ok(MessageOutcome::Succeeded),
            Err(error) => Err(self.convert_error(error, receipt)),
        }
    }

    fn convert_error<R>(&self, error: Error<Failure<R>>, receipt: &Receipt) -> Failure<R> {
        let mut verdict = Verdict::of(&error);
        match error {
            Error::Failed(failure) | Error::FailedInDoubt(failure) => {
                verdict.category = failure.verdict.category;
                Failure { verdict, ..failure }
            }
            // The holder may have crashed, so the last receive waits for its lease to end.
            Error::InProgress { lease_left }
                if receipt.receive_count.saturating_add(1)
                    == self.settings.queue.max_receive_count =>
            {
                Failure::new(verdict.with_retry_after(lease_left))
            }
            // Even a permanent error of the store is not the message's fault.
            Error::Store(error) => {
                if verdict.class == Class::Permanent {
                    verdict.class = Class::Transient;
                }
                Failure { store_error: Some(error), ..Failure::new(verdict) }
            }
            _ => Failure::new(verdict),
        }
    }

    /// Logs and counts `failure`, and returns the wait before the next delivery.
    fn record_failure<R>(&self, receipt: &Receipt, failure: &Failure<R>) -> Duration {
        // Safe to repeat: the work is idempotent, or the store refuses to run it again.
        let stepper = Stepper::new(self.settings.policy).idempotent(true).ignore_deadline();
        let wait = match stepper.resume_at(receipt.receive_count).next(&failure.verdict) {
            Step::Wait(wait) => wait,
            // A hint above the policy's cap costs nothing here, and a permanent failure has only
            // its receives to use up.
            Step::Stop(_) => failure.verdict.retry_after.unwrap_or_default(),
        };
        let store_error = failure.store_error.as_ref().map(StoreError::get_code);
        store_error.inspect(|code| record_store_error(code));
        tracing::warn!(
            target: "retry_aws",
            message_id = receipt.message_id,
            receives = receipt.receive_count,
            class = failure.verdict.class.as_str(),
            category = failure.verdict.category,
            store_error,
            wait_ms = wait.as_millis(),
            "message failed"
        );
        wait
    }

    fn report_outcome<E>(
        &self,
        receipt: &Receipt,
        key: Option<&str>,
        result: &Result<MessageOutcome, Failure<H::Retained>>,
    ) where
        H: ErrorHandler<E>,
    {
        let failure = result.as_ref().err();
        let report = MessageReport {
            message_id: &receipt.message_id,
            key,
            receive_count: receipt.receive_count,
            outcome: result
                .as_ref()
                .map_or_else(|failure| MessageOutcome::Failed(failure.verdict), |&outcome| outcome),
            error: failure.and_then(|failure| failure.error.as_ref()),
            store_error: failure.and_then(|failure| failure.store_error.as_ref()),
        };
        // A hook that panics must not fail the messages that are done.
        _ = catch_unwind(AssertUnwindSafe(|| self.hooks.report(&report)));
    }

    fn lock_expected_time(&self) -> MutexGuard<'_, Duration> {
        self.expected_time.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn get_time_left_minus(reserve: Duration) -> Option<Duration> {
    time_left().map(|time_left| time_left.saturating_sub(reserve))
}
