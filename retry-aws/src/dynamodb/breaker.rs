//! Tells other instances that a dependency is down.

use std::borrow::Borrow;
use std::mem;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, SystemTime};

use aws_sdk_dynamodb::Client;
use retry_core::idempotency::StoreError;
use retry_core::{Breaker, Class, time_left};
use tokio::time::Instant;

use super::item::{self, FORMAT, Reader, convert_sdk_error, encode_number};
use super::table::{Put, Table};

/// How long no request is sent after one fails.
const FAILURE_COOLDOWN: Duration = Duration::from_secs(30);
/// End times this close together are one opening, measured with two readings of the clock.
const SAME_OPENING_MS: u64 = 100;
/// An item that is further ahead of the local clock than this is rewritten.
const MAX_CLOCK_SKEW_MS: u64 = 1000;

/// A [`Breaker`] that opens on every instance when it opens on one.
///
/// Only the time until which it is open is shared: each instance counts its own failures and sends
/// its own probes. Whatever the clocks say, an opening lasts no longer on another instance than on
/// the one that wrote it.
///
/// Nothing runs in the background, so wrap calls in [`run`](Self::run). It can use the table of a
/// [`DynamoStore`](super::DynamoStore), and needs `dynamodb:GetItem` and `dynamodb:PutItem`.
///
/// ```
/// use std::io;
/// use retry_aws::dynamodb::SharedBreaker;
/// use retry_core::retry_block;
///
/// async fn get_balance(shared: &SharedBreaker) -> io::Result<u64> {
///     shared.run(retry_block!(breaker = shared.breaker(), async { Ok(0) })).await
/// }
/// ```
#[derive(Debug)]
pub struct SharedBreaker<B = Breaker> {
    breaker: B,
    table: Table,
    id: String,
    refresh: Duration,
    timeout: Duration,
    cache: Mutex<Cache>,
}

#[derive(Debug, Default)]
struct Cache {
    last_request: Option<Instant>,
    last_failure: Option<Instant>,
    /// The end of the opening that the table holds or is being sent, on the local clock.
    open_until_ms: u64,
    /// The stored `open_until_ms` that was last applied to the breaker. Each applies only once.
    applied_until_ms: u64,
    /// Whether `applied_until_ms` came from a clock that is ahead, and has yet to be replaced.
    is_skewed: bool,
}

/// One period for which the breaker is open.
#[derive(Clone, Copy, Default)]
struct Opening {
    until_ms: u64,
    /// The time that remained when it was written, which no clock affects.
    duration_ms: u64,
}

enum Request {
    Read,
    /// Overwrites an opening that ends sooner, or at `replaced_until_ms`.
    Publish {
        opening: Opening,
        replaced_until_ms: u64,
    },
}

impl<B: Borrow<Breaker>> SharedBreaker<B> {
    /// Shares `breaker` (owned, a reference to a `static`, or an `Arc`) with the instances that use
    /// the same table and name.
    pub fn new(client: &Client, table: impl Into<String>, name: &str, breaker: B) -> Self {
        Self {
            breaker,
            table: Table::new(client, table.into()),
            // An idempotency key starts with `[`.
            id: format!("breaker#{name}"),
            refresh: Duration::from_secs(2),
            timeout: Duration::from_millis(300),
            cache: Mutex::default(),
        }
    }

    /// Sets how long a reading of the table is trusted: 2 s by default. Keep it below `open_ms`.
    #[must_use]
    pub fn refresh(mut self, refresh: Duration) -> Self {
        self.refresh = refresh;
        self
    }

    /// Sets how long a call may wait for the table: 300 ms by default, and never more than a
    /// quarter of the time to a deadline.
    #[must_use]
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.timeout = timeout;
        self
    }

    /// The local breaker, for `#[retry(breaker = ..)]`.
    pub fn breaker(&self) -> &Breaker {
        self.breaker.borrow()
    }

    /// Reads the table if that is due, runs `work`, and tells the table if the breaker has opened.
    ///
    /// A failure of the table is logged, and the local breaker keeps working.
    pub async fn run<F: IntoFuture>(&self, work: F) -> F::Output {
        self.log_failure(self.sync().await);
        let output = work.await;
        self.log_failure(self.sync_table(false).await);
        output
    }

    /// Tells the table if the breaker has opened, or else reads it if that is due. It sends at most
    /// one request, and only one of several concurrent callers does.
    ///
    /// # Errors
    ///
    /// If that request fails or times out, or the item is unreadable. No request is sent for
    /// the next 30 s.
    pub async fn sync(&self) -> Result<(), StoreError> {
        self.sync_table(true).await
    }

    async fn sync_table(&self, may_read: bool) -> Result<(), StoreError> {
        let Some((request, timeout)) = self.take_next_request(may_read) else {
            return Ok(());
        };
        let result =
            tokio::time::timeout(timeout, self.send_request(request)).await.unwrap_or_else(|_| {
                Err(StoreError::new(
                    Class::Transient,
                    "the request to the breaker's table timed out",
                ))
            });
        let stored = result.inspect_err(|_| {
            let mut cache = self.lock_cache();
            cache.last_failure = Some(Instant::now());
            (cache.last_request, cache.open_until_ms) = (None, 0);
        })?;
        self.apply_opening(stored);
        Ok(())
    }

    /// Opens the breaker until `stored` ends, and for no longer than its duration.
    fn apply_opening(&self, stored: Opening) {
        let now_ms = get_unix_time_ms();
        let claimed_ms = stored.until_ms.saturating_sub(now_ms);
        let remaining_ms = claimed_ms.min(stored.duration_ms);
        let mut cache = self.lock_cache();
        cache.is_skewed = claimed_ms - remaining_ms > MAX_CLOCK_SKEW_MS;
        if mem::replace(&mut cache.applied_until_ms, stored.until_ms) != stored.until_ms {
            cache.open_until_ms = cache.open_until_ms.max(now_ms + remaining_ms);
            // The breaker calls its listeners, which must not run under this lock.
            drop(cache);
            self.breaker().open_for(Duration::from_millis(remaining_ms));
        }
    }

    /// The request that this caller is to send, if any, and its timeout.
    fn take_next_request(&self, may_read: bool) -> Option<(Request, Duration)> {
        let duration_ms = self.breaker().open_left().map_or(0, convert_to_ms);
        let until_ms = get_unix_time_ms().saturating_add(duration_ms);
        let timeout = time_left().map_or(self.timeout, |left| self.timeout.min(left / 4));
        let is_within =
            |time: Option<Instant>, span| time.is_some_and(|time| time.elapsed() < span);
        let mut cache = self.lock_cache();
        if timeout.is_zero() || is_within(cache.last_failure, FAILURE_COOLDOWN) {
            return None;
        }
        let is_new =
            duration_ms > 0 && until_ms > cache.open_until_ms.saturating_add(SAME_OPENING_MS);
        let is_skewed = mem::take(&mut cache.is_skewed);
        let request = if is_new || is_skewed {
            cache.open_until_ms = until_ms;
            let replaced_until_ms = if is_skewed { cache.applied_until_ms } else { 0 };
            Request::Publish { opening: Opening { until_ms, duration_ms }, replaced_until_ms }
        } else if may_read && !is_within(cache.last_request, self.refresh) {
            Request::Read
        } else {
            return None;
        };
        cache.last_request = Some(Instant::now());
        Some((request, timeout))
    }

    /// Returns the opening that the table holds after `request`.
    async fn send_request(&self, request: Request) -> Result<Opening, StoreError> {
        let found = match request {
            Request::Read => {
                match self.table.get(item::build_key(&self.id)).await.map_err(convert_sdk_error)? {
                    None => return Ok(Opening::default()),
                    found => found,
                }
            }
            Request::Publish { opening, replaced_until_ms } => {
                let attributes = [
                    ("open_until_ms", encode_number(opening.until_ms)),
                    ("duration_ms", encode_number(opening.duration_ms)),
                ];
                let put = self.table.put_if(
                    item::build_item(&self.id, opening.until_ms, attributes),
                    |put| {
                        put.condition_expression(
                            "attribute_not_exists(id) OR (format_version = :format AND \
                         (open_until_ms < :until OR open_until_ms = :replaced))",
                        )
                        .expression_attribute_values(":format", encode_number(FORMAT))
                        .expression_attribute_values(":until", encode_number(opening.until_ms))
                        .expression_attribute_values(":replaced", encode_number(replaced_until_ms))
                    },
                );
                match put.await.map_err(convert_sdk_error)? {
                    Put::Written => return Ok(opening),
                    Put::Refused(found) => found,
                }
            }
        };
        let reader = Reader::open(found)?;
        // Release 0.1 wrote no duration.
        let local_duration_ms = convert_to_ms(self.breaker().get_open_duration());
        let duration_ms = reader.get("duration_ms").unwrap_or(local_duration_ms);
        Ok(Opening { until_ms: reader.get("open_until_ms")?, duration_ms })
    }

    fn log_failure(&self, result: Result<(), StoreError>) {
        if let Err(error) = result {
            // The table's own error, which holds nothing of the user's work.
            let error = error.to_string();
            tracing::warn!(target: "retry_aws", breaker = ?self.id, ?error, "the breaker is not shared for now");
        }
    }

    fn lock_cache(&self) -> MutexGuard<'_, Cache> {
        self.cache.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn get_unix_time_ms() -> u64 {
    convert_to_ms(SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default())
}

fn convert_to_ms(duration: Duration) -> u64 {
    duration.as_millis().try_into().unwrap_or(u64::MAX)
}
