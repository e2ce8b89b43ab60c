//! Applies an invocation's deadline to its handler.

use std::time::{Duration, SystemTime};

use lambda_runtime::{Context, Diagnostic, LambdaEvent, Service, service_fn};
use retry_core::{Transient, with_deadline};

use super::metrics::report_metrics;

/// The start of 1971. Emulators send 0, or a duration, in place of a deadline.
const EARLIEST_DEADLINE_MS: u64 = 365 * 24 * 60 * 60 * 1000;

/// Puts each invocation's deadline around its handler.
///
/// No retry inside starts a wait that would reach into the [margin](Self::margin). A handler that
/// is still running half-way through the margin is dropped, and fails with [`TimedOut`].
///
/// ```no_run
/// use lambda_runtime::{Error, LambdaEvent};
/// use retry_aws::lambda::Guard;
///
/// async fn greet(event: LambdaEvent<String>) -> Result<String, Error> {
///     Ok(format!("hello, {}", event.payload))
/// }
///
/// #[tokio::main]
/// async fn main() -> Result<(), Error> {
///     lambda_runtime::run(Guard::new().wrap(greet)).await
/// }
/// ```
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Guard {
    margin: Duration,
    has_metrics: bool,
}

impl Guard {
    /// A margin of 500 ms, and no metrics.
    pub const fn new() -> Self {
        Self { margin: Duration::from_millis(500), has_metrics: false }
    }

    /// The time to keep for answering Lambda. It never takes more than half of an invocation.
    pub const fn margin(mut self, margin: Duration) -> Self {
        self.margin = margin;
        self
    }

    /// Prints one line of Embedded Metric Format for each invocation, in the namespace `Retry`.
    pub const fn with_metrics(mut self) -> Self {
        self.has_metrics = true;
        self
    }

    /// Makes a service for `lambda_runtime::run` or `run_concurrent`, as `service_fn` does.
    pub fn wrap<A, T, E, F>(
        self,
        handler: impl Fn(LambdaEvent<A>) -> F + Clone,
    ) -> impl Service<
        LambdaEvent<A>,
        Response = T,
        Error = E,
        Future = impl Future<Output = Result<T, E>>,
    > + Clone
    where
        F: Future<Output = Result<T, E>>,
        E: From<TimedOut>,
    {
        service_fn(move |event: LambdaEvent<A>| {
            let handler = handler.clone();
            let context = event.context.clone();
            // Called inside the guard, so that code before the handler's first await is covered.
            async move { self.run(&context, async move { handler(event).await }).await }
        })
    }

    /// Guards one invocation, for a handler that [`wrap`](Self::wrap) does not fit.
    ///
    /// # Errors
    ///
    /// The error of `work`, or [`TimedOut`].
    pub async fn run<T, E: From<TimedOut>>(
        self,
        context: &Context,
        work: impl Future<Output = Result<T, E>>,
    ) -> Result<T, E> {
        // Each wrapper below would otherwise hold a copy of a large future.
        let work = Box::pin(work);
        let remaining_time = get_remaining_time(context);
        let margin = self.compute_margin(remaining_time.unwrap_or_default());
        let subtract_margin =
            |margin| remaining_time.map(|remaining_time| remaining_time.saturating_sub(margin));
        let work = run_with_timeout(
            subtract_margin(margin / 2),
            with_deadline(subtract_margin(margin), work),
        );
        let result =
            if self.has_metrics { report_metrics(context, work).await } else { work.await };
        result.unwrap_or_else(|| Err(TimedOut.into()))
    }

    /// The time until the margin begins.
    #[cfg(feature = "sqs")]
    pub(crate) fn time_left(self, context: &Context) -> Option<Duration> {
        get_remaining_time(context).map(|remaining_time| {
            remaining_time.saturating_sub(self.compute_margin(remaining_time))
        })
    }

    fn compute_margin(self, remaining_time: Duration) -> Duration {
        self.margin.min(remaining_time / 2)
    }
}

impl Default for Guard {
    fn default() -> Self {
        Self::new()
    }
}

/// The handler was dropped because Lambda was about to kill it. Its work may be partly done.
///
/// ```
/// use lambda_runtime::{Context, Error};
/// use retry_aws::lambda::{Guard, TimedOut};
///
/// # #[tokio::main(flavor = "current_thread")] async fn main() {
/// let mut context = Context::default();
/// context.deadline = 1_000_000_000_000; // in the past
/// let handler = std::future::pending::<Result<(), Error>>();
/// assert!(Guard::new().run(&context, handler).await.unwrap_err().is::<TimedOut>());
/// # }
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Transient)]
#[transient(uncertain)]
#[non_exhaustive]
pub struct TimedOut;

impl std::fmt::Display for TimedOut {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("the handler was still running at the invocation's deadline, and was stopped")
    }
}

impl std::error::Error for TimedOut {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        retry_core::expose_error(self);
        None
    }
}

impl From<TimedOut> for Diagnostic {
    fn from(error: TimedOut) -> Self {
        Self { error_type: "TimedOut".to_owned(), error_message: error.to_string() }
    }
}

fn get_remaining_time(context: &Context) -> Option<Duration> {
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    (context.deadline >= EARLIEST_DEADLINE_MS)
        .then(|| Duration::from_millis(context.deadline).saturating_sub(now))
}

/// The output of `work`, or `None` if it takes longer than `limit`.
pub(crate) async fn run_with_timeout<F: Future>(
    limit: Option<Duration>,
    work: F,
) -> Option<F::Output> {
    match limit {
        Some(limit) => tokio::time::timeout(limit, work).await.ok(),
        None => Some(work.await),
    }
}
