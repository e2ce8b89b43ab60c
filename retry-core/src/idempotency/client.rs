//! Sends requests to the store, with retries, at a bounded cost during an outage.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use super::pending::{PendingWrite, PendingWrites};
use super::store::{Record, State, Store, StoreError};
use super::time::{add_duration, get_now_ms};
use crate::call::config::CallConfig;
use crate::call::driver::drive_attempts;
use crate::context::capture::Capture;
use crate::context::reports::{Report, visit_reports};
use crate::context::scoped::Scope;
use crate::context::serial::{Serial, get_latest_serial};
use crate::limits::throttle::selection::Throttling;
use crate::model::policy::Policy;
use crate::model::site::{Site, Timer};
use crate::model::transient::Transient;
use crate::model::verdict::Verdict;

const STORE_POLICY: Policy = Policy::builder().max(4).base_ms(50).__build_const();
static STORE_SITE: Site = Site::new("idempotency_store", STORE_POLICY, Timer::BuiltIn);

/// How long the store counts as down after a request gives up, unless another succeeds.
const OUTAGE_TTL: Duration = Duration::from_secs(5);

/// The most pending writes of other keys that one call sends before its claim.
const MAX_WRITES_PER_CALL: usize = 4;

/// When a failed request is retried.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum RetryMode {
    /// For an outcome, whose loss would leave its key in doubt.
    Always,
    /// For a request that precedes the operation, which its caller can repeat.
    UnlessOutage,
}

pub(super) struct StoreClient<S> {
    pub(super) store: S,
    pub(super) pending: PendingWrites,
    outage_ends_ms: AtomicU64,
}

impl<S: Store> StoreClient<S> {
    pub(super) fn new(store: S) -> Self {
        Self { store, pending: PendingWrites::default(), outage_ends_ms: AtomicU64::new(0) }
    }

    /// Sends every pending write for `key`, and a few for other keys.
    ///
    /// During an outage this fails before the claim is sent, so the backlog stops growing.
    pub(super) async fn flush_before_claim(&self, key: &str) -> Result<(), StoreError> {
        self.flush_key(key, RetryMode::UnlessOutage).await?;
        for _ in 0..MAX_WRITES_PER_CALL {
            let Some(write) = self.pending.find_idle() else { break };
            match self.send_pending(&write, RetryMode::UnlessOutage).await {
                Ok(()) => {}
                Err(error) if error.is_transient() => return Err(error),
                // A write that may never succeed must not block other keys.
                Err(_) => break,
            }
        }
        Ok(())
    }

    /// Sends every pending write, up to the first transient failure.
    pub(super) async fn flush(&self) -> Result<(), StoreError> {
        let mut result = Ok(());
        for write in self.pending.list(None, get_now_ms()) {
            match self.send_pending(&write, RetryMode::Always).await {
                Err(error) if error.is_transient() => return Err(error),
                written => result = result.and(written),
            }
        }
        result
    }

    pub(super) async fn flush_key(&self, key: &str, mode: RetryMode) -> Result<(), StoreError> {
        for write in self.pending.list(Some(key), get_now_ms()) {
            self.send_pending(&write, mode).await?;
        }
        Ok(())
    }

    async fn send_pending(
        &self,
        write: &Arc<PendingWrite>,
        mode: RetryMode,
    ) -> Result<(), StoreError> {
        let result = self.end_claim(&write.key, &write.record, mode).await;
        self.pending.record_result(write, result.is_ok());
        result.map(drop)
    }

    /// Stores the outcome in `record`, or releases `key` if it has none. Returns false if another
    /// call holds the key.
    pub(super) async fn end_claim(
        &self,
        key: &str,
        record: &Record,
        mode: RetryMode,
    ) -> Result<bool, StoreError> {
        if matches!(record.state, State::Running { .. }) {
            self.send(mode, || self.store.release(key, record.token)).await.map(|()| true)
        } else {
            self.send(mode, || self.store.complete(key, record)).await
        }
    }

    /// Sends a request, which the fencing token makes safe to repeat. It is not an effect of the
    /// enclosing calls, and emits events only if it fails.
    pub(super) async fn send<T, F>(
        &self,
        mode: RetryMode,
        request: impl Fn() -> F,
    ) -> Result<T, StoreError>
    where
        F: Future<Output = Result<T, StoreError>>,
    {
        let attempts = async {
            match request().await {
                Err(error) if mode == RetryMode::Always || !self.is_in_outage() => {
                    retry_after_failure(error, &request).await
                }
                result => result,
            }
        };
        let result = Capture::default().wrap(attempts).await;
        match &result {
            Ok(_) => self.outage_ends_ms.store(0, Relaxed),
            Err(error) if error.is_transient() => {
                self.outage_ends_ms.store(add_duration(get_now_ms(), OUTAGE_TTL), Relaxed);
            }
            Err(_) => {}
        }
        result
    }

    fn is_in_outage(&self) -> bool {
        get_now_ms() < self.outage_ends_ms.load(Relaxed)
    }
}

/// Runs a call whose first attempt has failed with `first_error`.
async fn retry_after_failure<T, F>(
    first_error: StoreError,
    request: impl Fn() -> F,
) -> Result<T, StoreError>
where
    F: Future<Output = Result<T, StoreError>>,
{
    let config = CallConfig::new(&STORE_SITE).with_idempotent(true).with_throttle(Throttling::Off);
    let mut first_error = Some(first_error);
    let start_attempt = || {
        let attempt = first_error.take().map_or_else(|| Ok(request()), Err);
        async { attempt?.await }
    };
    let call =
        drive_attempts(config, start_attempt, |result| result.as_ref().err().map(Verdict::of));
    NestingExemption.wrap(call).await
}

/// Hides from enclosing calls that a store request ran out of attempts. They do not see its
/// first-try successes, so they would never lift the limit, and an outcome would get no retry.
struct NestingExemption;

impl Scope for NestingExemption {
    type Saved = Serial;

    fn enter(&mut self) -> Serial {
        get_latest_serial()
    }

    fn exit(&mut self, &start: &Serial) {
        let store_site = STORE_SITE.get_id();
        _ = visit_reports(
            start,
            |report| !matches!(report, Report::Exhausted(site) if *site == store_site),
        );
    }
}
