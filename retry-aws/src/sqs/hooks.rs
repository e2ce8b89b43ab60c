//! Classifies a handler's errors, and reports the outcome of each message.

use std::fmt;

use retry_core::idempotency::StoreError;
use retry_core::{Transient, Verdict};

/// The outcome of one delivery of a message.
///
/// ```
/// use retry_aws::sqs::MessageOutcome;
///
/// fn is_acknowledged(outcome: MessageOutcome) -> bool {
///     matches!(outcome, MessageOutcome::Succeeded | MessageOutcome::Duplicate)
/// }
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum MessageOutcome {
    /// The handler succeeded, and the message is acknowledged.
    Succeeded,
    /// Its key had already succeeded, so it is acknowledged without running.
    Duplicate,
    /// It returns to the queue without running, for lack of time or behind a FIFO failure.
    NotStarted,
    /// It returns to the queue, or after its last receive moves to the dead-letter queue.
    ///
    /// Unless the handler returned an error, the category is `Unparsable`, `TimedOut`, `Panicked`,
    /// or that of an [idempotency error](retry_core::idempotency::Error), such as `InDoubt`.
    Failed(Verdict),
}

/// The argument of [`Consumer::on_outcome`](super::Consumer::on_outcome).
///
/// ```
/// use retry_aws::sqs::MessageReport;
///
/// fn log_error(report: &MessageReport<'_, std::io::Error>) {
///     if let Some(error) = report.error {
///         eprintln!("{}, receive {}: {error}", report.message_id, report.receive_count);
///     }
/// }
/// ```
#[derive(Debug)]
#[non_exhaustive]
pub struct MessageReport<'a, E> {
    /// The id that SQS gave the message.
    pub message_id: &'a str,
    /// The message's key, unless its body could not be parsed.
    pub key: Option<&'a str>,
    /// From 1.
    pub receive_count: u32,
    /// The outcome of this delivery.
    pub outcome: MessageOutcome,
    /// The handler's error, if it returned one.
    pub error: Option<&'a E>,
    /// The idempotency store's error, if that kept the handler from running.
    pub store_error: Option<&'a StoreError>,
}

/// How a consumer treats a handler's error `E`: `()` uses [`Transient`], and [`Hooks`] closures.
///
/// ```
/// use std::io;
/// use aws_lambda_events::sqs::SqsEvent;
/// use lambda_runtime::LambdaEvent;
/// use retry_aws::sqs::{Consumer, ErrorHandler, NoStore};
///
/// // Accepts a consumer with or without hooks.
/// async fn handle_batch<H: ErrorHandler<io::Error>>(
///     consumer: &Consumer<NoStore, H>,
///     event: LambdaEvent<SqsEvent>,
/// ) -> bool {
///     consumer.handle(event, |_: String| async { io::Result::Ok(()) }).await.is_ok()
/// }
/// ```
#[diagnostic::on_unimplemented(
    message = "the consumer cannot classify `{E}`",
    note = "implement `Transient` for it, or pass a classifier to `Consumer::when`"
)]
pub trait ErrorHandler<E> {
    /// What is kept of an error until it is reported. Without a hook, `E` need not be `Send`.
    #[doc(hidden)]
    type Retained;

    #[doc(hidden)]
    fn classify(&self, error: &E) -> Verdict;

    #[doc(hidden)]
    fn retain(error: E) -> Self::Retained;

    #[doc(hidden)]
    fn report(&self, report: &MessageReport<'_, Self::Retained>);
}

impl<E: Transient> ErrorHandler<E> for () {
    type Retained = ();

    fn classify(&self, error: &E) -> Verdict {
        Verdict::of(error)
    }

    fn retain(_: E) {}

    fn report(&self, _: &MessageReport<'_, ()>) {}
}

type OutcomeHook<E> = dyn Fn(&MessageReport<'_, E>) + Send + Sync;

/// The closures of [`when`](super::Consumer::when) and [`on_outcome`](super::Consumer::on_outcome),
/// for handlers whose error is `E`.
///
/// ```
/// use retry_aws::sqs::{Consumer, Hooks, NoStore, Queue};
///
/// fn create_consumer(queue: Queue) -> Consumer<NoStore, Hooks<anyhow::Error>> {
///     Consumer::idempotent(queue).when(|error: &anyhow::Error| error.is::<std::io::Error>())
/// }
/// ```
pub struct Hooks<E> {
    pub(super) classifier: Box<dyn Fn(&E) -> Verdict + Send + Sync>,
    pub(super) on_outcome: Box<OutcomeHook<E>>,
}

impl<E> ErrorHandler<E> for Hooks<E> {
    type Retained = E;

    fn classify(&self, error: &E) -> Verdict {
        (self.classifier)(error)
    }

    fn retain(error: E) -> E {
        error
    }

    fn report(&self, report: &MessageReport<'_, E>) {
        (self.on_outcome)(report);
    }
}

impl<E> fmt::Debug for Hooks<E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Hooks").finish_non_exhaustive()
    }
}
