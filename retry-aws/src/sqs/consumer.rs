//! The batch handler, and its response to Lambda.

use std::num::NonZeroUsize;
use std::time::Duration;

use aws_lambda_events::sqs::{SqsBatchResponse, SqsEvent, SqsMessage};
use futures_util::future::join3;
use lambda_runtime::LambdaEvent;
use retry_core::idempotency::{Idempotency, Store};
use retry_core::{IntoVerdict, Policy, time_left, with_deadline};
use serde::de::DeserializeOwned;
use tokio::time::Instant;

use super::batch::{Batch, Disposition, ReducePayload};
use super::error::Error;
use super::hooks::{ErrorHandler, Hooks, MessageReport};
use super::no_store::NoStore;
use super::partitions::partition_messages;
use super::payload::remove_ignored_fields;
use super::queue::Queue;
use super::settings::{Settings, remove_limits};
use crate::lambda::metrics::record_store_error;
use crate::lambda::{Guard, run_with_timeout};

/// Handles the batches that Lambda takes from one queue.
///
/// A message is acknowledged only once its work is done. Any other returns to the queue, which
/// applies its wait and, after `maxReceiveCount` receives, moves it to the dead-letter queue.
///
/// SQS delivers at least once, so there are two ways to make one: [`once`](Self::once) and
/// [`idempotent`](Self::idempotent).
///
/// ```
/// use aws_lambda_events::sqs::{SqsBatchResponse, SqsEvent};
/// use lambda_runtime::LambdaEvent;
/// use retry_aws::sqs::{Consumer, Error};
/// use retry_core::idempotency::Store;
/// # #[derive(serde::Deserialize)] struct Order { id: String }
/// # async fn ship_order(_: Order) -> std::io::Result<()> { Ok(()) }
///
/// async fn handle_batch(
///     consumer: &Consumer<impl Store>,
///     event: LambdaEvent<SqsEvent>,
/// ) -> Result<SqsBatchResponse, Error> {
///     consumer.handle_by_key(event, |order: &Order| order.id.clone(), ship_order).await
/// }
/// ```
#[derive(Debug)]
#[must_use]
pub struct Consumer<S = NoStore, H = ()> {
    settings: Settings,
    idempotency: Option<Idempotency<S>>,
    hooks: H,
}

impl Consumer {
    /// For work that is safe to repeat, even after it has succeeded.
    pub fn idempotent(queue: Queue) -> Self {
        Self { settings: Settings::new(queue), idempotency: None, hooks: () }
    }
}

impl<H> Consumer<NoStore, H> {
    /// Gives each JSON body to `handler`.
    ///
    /// [`once`](Self::once) needs [`handle_by_key`](Self::handle_by_key) instead. A redrive gives a
    /// message a new id, so work that is in doubt under its old id would run again.
    ///
    /// ```compile_fail,E0599
    /// # use retry_core::{Class, idempotency::MemoryStore};
    /// fn handle_batch(
    ///     consumer: &retry_aws::sqs::Consumer<MemoryStore>,
    ///     event: lambda_runtime::LambdaEvent<aws_lambda_events::sqs::SqsEvent>,
    /// ) {
    ///     let _ = consumer.handle(event, |_: u8| async { Ok::<_, Class>(()) });
    /// }
    /// ```
    ///
    /// # Errors
    ///
    /// As for [`handle_by_key`](Self::handle_by_key).
    pub async fn handle<T, E, F>(
        &self,
        event: LambdaEvent<SqsEvent>,
        handler: impl Fn(T) -> F,
    ) -> Result<SqsBatchResponse, Error>
    where
        T: DeserializeOwned,
        H: ErrorHandler<E>,
        F: Future<Output = Result<(), E>>,
    {
        let parse =
            |message: &SqsMessage| Some((message.message_id.clone()?, parse_json(message)?));
        self.handle_with(event, parse, handler).await
    }
}

impl<S: Store> Consumer<S> {
    /// Runs the work once for each key, and acknowledges duplicates without running it.
    ///
    /// Work that ends [in doubt](Idempotency) is not run again: its message goes to the
    /// dead-letter queue. Lambda instances share no memory, so they must share the store.
    pub fn once(queue: Queue, idempotency: Idempotency<S>) -> Self {
        Self { settings: Settings::new(queue), idempotency: Some(idempotency), hooks: () }
    }

    /// Classifies the handler's errors, which then need not implement `Transient`. Call it
    /// before [`on_outcome`](Self::on_outcome).
    ///
    /// Under [`once`](Self::once), every class but `Uncertain` states that the failed step applied
    /// nothing, apart from the effects that the library saw.
    pub fn when<E: 'static, V: IntoVerdict>(
        self,
        classify: impl Fn(&E) -> V + Send + Sync + 'static,
    ) -> Consumer<S, Hooks<E>> {
        let classifier = Box::new(move |error: &E| classify(error).into_verdict());
        let hooks = Hooks { classifier, on_outcome: Box::new(|_| {}) };
        Consumer { settings: self.settings, idempotency: self.idempotency, hooks }
    }
}

impl<S: Store, H> Consumer<S, H> {
    /// Calls `hook` with the outcome of each message, and its error. It replaces an earlier hook.
    pub fn on_outcome<E: 'static>(
        self,
        hook: impl Fn(&MessageReport<'_, E>) + Send + Sync + 'static,
    ) -> Consumer<S, Hooks<E>>
    where
        H: ErrorHandler<E> + Send + Sync + 'static,
    {
        let Self { settings, idempotency, hooks } = self;
        let classifier = Box::new(move |error: &E| hooks.classify(error));
        Consumer { settings, idempotency, hooks: Hooks { classifier, on_outcome: Box::new(hook) } }
    }

    /// States that the event source mapping has `ReportBatchItemFailures`, so that a list of the
    /// failed messages can replace [`Error::BatchFailed`].
    ///
    /// If the mapping does not have it, Lambda ignores the list and **deletes** those messages.
    pub fn report_batch_item_failures(mut self) -> Self {
        self.settings.reports_failures = true;
        self
    }

    /// Sets the waits between receives: by default 5 s, tripling up to 15 minutes.
    ///
    /// The queue's `maxReceiveCount` replaces `max` and `budget_ms`.
    pub fn policy(mut self, policy: Policy) -> Self {
        self.settings.policy = remove_limits(policy);
        self
    }

    /// Sets how many messages are handled at once: 10 by default. Those of one FIFO group never are.
    pub fn concurrency(mut self, messages: NonZeroUsize) -> Self {
        self.settings.concurrency = messages.get();
        self
    }

    /// Returns a message to the queue unless this much time is left to run it.
    ///
    /// The time that the batch's slowest message took applies in any case.
    pub fn min_time(mut self, time: Duration) -> Self {
        self.settings.min_time = time;
        self
    }

    /// Gives each JSON body to `handler`, under a key from the body. A message with the same key is
    /// a duplicate if it has the same values in the fields that `T` reads.
    ///
    /// # Errors
    ///
    /// [`Error::BatchFailed`] or [`Error::ForeignMessage`]. Return it to Lambda.
    pub async fn handle_by_key<T, E, F>(
        &self,
        event: LambdaEvent<SqsEvent>,
        key: impl Fn(&T) -> String,
        handler: impl Fn(T) -> F,
    ) -> Result<SqsBatchResponse, Error>
    where
        T: DeserializeOwned,
        H: ErrorHandler<E>,
        F: Future<Output = Result<(), E>>,
    {
        let parse = |message: &SqsMessage| parse_json(message).map(|body| (key(&body), body));
        self.handle_event(event, parse, remove_ignored_fields::<T>, handler).await
    }

    /// [`handle_by_key`](Self::handle_by_key) for any format. `parse` gives the key and the
    /// handler's argument, or `None` for a message that belongs in the dead-letter queue. A
    /// duplicate must have the same body.
    ///
    /// # Errors
    ///
    /// As for [`handle_by_key`](Self::handle_by_key).
    pub async fn handle_with<T, E, F>(
        &self,
        event: LambdaEvent<SqsEvent>,
        parse: impl Fn(&SqsMessage) -> Option<(String, T)>,
        handler: impl Fn(T) -> F,
    ) -> Result<SqsBatchResponse, Error>
    where
        H: ErrorHandler<E>,
        F: Future<Output = Result<(), E>>,
    {
        self.handle_event(event, parse, |_| None, handler).await
    }

    async fn handle_event<T, E, F>(
        &self,
        event: LambdaEvent<SqsEvent>,
        parse: impl Fn(&SqsMessage) -> Option<(String, T)>,
        reduce_payload: ReducePayload,
        handler: impl Fn(T) -> F,
    ) -> Result<SqsBatchResponse, Error>
    where
        H: ErrorHandler<E>,
        F: Future<Output = Result<(), E>>,
    {
        let partitions = partition_messages(&self.settings.queue, event.payload.records, parse)?;
        // Under a guard with a wider margin, that guard's deadline wins.
        with_deadline(Guard::new().time_left(&event.context), async {
            let start_time = Instant::now();
            let batch =
                Batch::new(&self.settings, self.idempotency.as_ref(), &self.hooks, reduce_payload);
            let dispositions = batch.run(partitions, &handler).await;
            Box::pin(self.settle_messages(dispositions, start_time.elapsed())).await
        })
        .await
    }

    async fn settle_messages(
        &self,
        dispositions: Vec<Disposition>,
        run_time: Duration,
    ) -> Result<SqsBatchResponse, Error> {
        let (queue, total) = (&self.settings.queue, dispositions.len());
        let mut response = SqsBatchResponse::default();
        let (mut done, mut timeouts) = (Vec::new(), Vec::new());
        for (receipt, wait) in dispositions {
            if let Some(wait) = wait {
                let seconds = queue.compute_visibility_timeout(&receipt, wait, run_time);
                response.add_failure(receipt.message_id);
                timeouts.extend(receipt.handle.map(|handle| (handle, seconds)));
            } else {
                done.extend(receipt.handle);
            }
        }
        let failed = response.batch_item_failures.len();
        let fails_batch = failed > 0 && !self.settings.reports_failures;
        // Lambda deletes nothing from a failed batch, so what is done would follow the rest to
        // the dead-letter queue.
        let to_delete = if fails_batch { done } else { Vec::new() };

        // The response is correct without these requests, so they must not make it late.
        let requests = join3(
            self.flush_store(),
            queue.change_visibility(timeouts),
            queue.delete_messages(to_delete),
        );
        if run_with_timeout(time_left(), requests).await.is_none() {
            tracing::warn!(target: "retry_aws", "ran out of time while handing messages back");
        }
        if fails_batch { Err(Error::BatchFailed { failed, total }) } else { Ok(response) }
    }

    /// Stores the outcome of work that was dropped, before Lambda freezes the process.
    async fn flush_store(&self) {
        if let Some(idempotency) = &self.idempotency
            && let Err(error) = idempotency.flush().await
        {
            let store_error = error.get_code();
            record_store_error(store_error);
            tracing::warn!(target: "retry_aws", store_error, "could not store an outcome; it is kept");
        }
    }
}

fn parse_json<T: DeserializeOwned>(message: &SqsMessage) -> Option<T> {
    serde_json::from_str(message.body.as_deref()?).ok()
}
