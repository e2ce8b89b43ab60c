//! The procedural macros, documented here so that their examples can use this crate.

/// Implements [`Transient`](trait@crate::Transient) from annotations that mark the retryable errors.
///
/// Mark each retryable variant `#[transient]`; an unmarked one is permanent. Structs take the same
/// annotations. [Classifying errors](crate::guide::derive#annotations) lists them all.
///
/// ```
/// use retry_core::{Class, Transient};
///
/// #[derive(Transient)]
/// enum StoreError {
///     #[transient] // nothing was applied
///     Busy,
///     #[transient(uncertain)] // retried only by an `idempotent` call
///     TimedOut,
///     NotFound,
/// }
///
/// assert_eq!(StoreError::Busy.classify(), Class::Transient);
/// assert_eq!(StoreError::NotFound.classify(), Class::Permanent);
/// ```
///
/// `after` gives the server's hint, `when` is a condition, and `transparent` delegates to the field.
/// Expressions see the fields by reference, by name or as `_0` and `_1`.
///
/// ```
/// use std::time::Duration;
/// use retry_core::{Class, Transient};
///
/// #[derive(Transient)]
/// enum ApiError {
///     #[transient(rate_limited, after = *wait)]
///     RateLimited { wait: Option<Duration> },
///     #[transient(when = *_0 == 503)]
///     Status(u16),
///     #[transient(transparent)]
///     Io(std::io::Error),
/// }
///
/// assert_eq!(ApiError::Status(503).classify(), Class::Transient);
/// assert_eq!(ApiError::Status(400).classify(), Class::Permanent);
/// ```
pub use retry_macros::Transient;

/// Makes a constant [`Policy`](crate::Policy) from the options `max`, `forever`, `base`, `factor`,
/// `max_delay`, `jitter` and `budget`, or their `_ms` forms. A bad one does not compile.
///
/// ```
/// use retry_core::{Policy, policy};
///
/// const LONG_BACKOFF: Policy = policy!(max = 8, base_ms = 500, jitter = full);
/// assert_eq!(LONG_BACKOFF.max(), Some(8));
/// ```
pub use retry_macros::policy;

/// Runs a function's whole body again after a retryable error.
///
/// It applies to async and blocking functions that return a `Result`, and leaves the signature
/// unchanged: the caller gets the last error. Each attempt sees owned
/// [arguments](crate::guide::functions#arguments) as the caller passed them.
///
/// **[Options](crate::guide::options) lists every option, with its default and an example.** The
/// commonest are below.
///
/// # Attempts and waits
///
/// `max` counts the first attempt, and `forever` removes the limit. The waits start at `base_ms`,
/// grow by `factor` up to `max_delay_ms`, and are randomized by `jitter`. No wait outlasts
/// `budget_ms`. Without `_ms`, each time takes a `Duration`. Values can use the arguments.
///
/// ```
/// use std::{io, net::TcpStream, time::Duration};
/// use retry_core::retry;
///
/// #[retry(max = 8, base_ms = 100, factor = 2, max_delay_ms = 2000, budget = time_limit)]
/// fn connect_to_server(address: &str, time_limit: Duration) -> io::Result<TcpStream> {
///     TcpStream::connect(address)
/// }
/// ```
///
/// # Which results are retried
///
/// The error's [`Transient`](trait@crate::Transient) implementation decides, unless `when` or
/// `on(..)` does. `idempotent` also retries failures that may have had an effect, and `when_ok`
/// retries `Ok` values.
///
/// ```
/// # use std::io::{self, ErrorKind};
/// # use retry_core::retry;
/// #[retry(when = |error| error.kind() == ErrorKind::NotFound)]
/// fn read_pid_file(path: &str) -> io::Result<String> {
///     std::fs::read_to_string(path)
/// }
///
/// #[retry(idempotent, on(io::Error))]
/// fn save_file(path: &str, contents: &[u8]) -> Result<(), Box<dyn std::error::Error>> {
///     Ok(std::fs::write(path, contents)?)
/// }
///
/// #[retry(forever, budget_ms = 5000, when_ok = |exists| !exists)]
/// fn wait_for_file(path: &str) -> io::Result<bool> {
///     std::fs::exists(path)
/// }
/// ```
///
/// # Methods and hooks
///
/// A hook is expanded in place, so it can use `self` and the arguments, and can `.await`.
///
/// ```
/// # use std::{io, net::TcpStream};
/// # use retry_core::retry;
/// struct Client {
///     addresses: [String; 2],
///     index: usize,
/// }
///
/// impl Client {
///     #[retry(on_retry = |error, attempt, wait| {
///         eprintln!("attempt {attempt}: {error}; failing over in {wait:?}");
///         self.index = 1 - self.index;
///     })]
///     fn connect_to_server(&mut self) -> io::Result<TcpStream> {
///         TcpStream::connect(&self.addresses[self.index])
///     }
/// }
/// ```
///
/// # Timeouts
///
/// `timeout_ms` cancels an async attempt. The error type needs
/// `From<`[`Aborted`](crate::Aborted)`>`, unless `on_abort` makes the error.
///
/// ```
/// # #[cfg(feature = "tokio")] mod example {
/// # use retry_core::retry;
/// # async fn query_status() -> Result<u16, String> { Ok(200) }
/// #[retry(timeout_ms = 500, idempotent, when = |_| true, on_abort = |aborted| aborted.to_string())]
/// async fn fetch_status() -> Result<u16, String> {
///     query_status().await
/// }
/// # }
/// ```
pub use retry_macros::retry;

/// Retries part of a function, with the options of [`#[retry]`](macro@retry).
///
/// With `async { .. }` it gives a future. With `{ .. }` it blocks, and gives the result. To state
/// the result type, write a closure: `async || -> Result<T, E> { .. }` or `|| -> Result<T, E> { .. }`.
///
/// ```
/// use std::io::{Error, ErrorKind};
/// use retry_core::retry_block;
///
/// let mut attempt_count = 0;
/// let result = retry_block!(base_ms = 1, {
///     attempt_count += 1;
///     if attempt_count < 3 { Err(Error::from(ErrorKind::ResourceBusy)) } else { Ok(attempt_count) }
/// });
/// assert_eq!(result.unwrap(), 3);
/// ```
pub use retry_macros::retry_block;
