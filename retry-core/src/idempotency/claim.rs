//! A key that one call holds, and the lease on it.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::task::Poll;
use std::time::Duration;

use uuid::Uuid;

use super::client::{RetryMode, StoreClient};
use super::fingerprint::make_exclusive;
use super::pending::PendingWrite;
use super::store::{Record, State, Store, StoreError};
use super::time::{add_duration, get_now_ms};
use crate::context::effects::mark_applied;
use crate::context::serial::Signal;
use crate::limits::deadline::time_left;
use crate::model::transient::Transient;
use crate::runtime::timer::{poll_unconstrained, start_timer};

const LEASE_WITHOUT_DEADLINE: Duration = Duration::from_secs(15 * 60);

/// Added to the deadline, to cover the write of the outcome and clock skew between machines.
const LEASE_MARGIN: Duration = Duration::from_secs(5);

const MIN_RENEWAL_INTERVAL: Duration = Duration::from_millis(10);

/// A finished operation waits for a renewal in flight, so this bounds that wait too.
const RENEWAL_TIMEOUT: Duration = Duration::from_secs(2);

/// How long a claim and its outcome last.
#[derive(Clone, Copy)]
pub(super) struct Lifetimes {
    pub(super) min_lease: Option<Duration>,
    pub(super) retention: Duration,
}

impl Lifetimes {
    /// The state and `expires_ms` of a claim whose lease starts now.
    fn start_lease(self) -> (State, u64) {
        let lease_ends_ms = add_duration(get_now_ms(), self.compute_lease());
        (State::Running { lease_ends_ms }, add_duration(lease_ends_ms, self.retention))
    }

    fn compute_lease(self) -> Duration {
        let until_deadline = time_left().map(|time_left| time_left.saturating_add(LEASE_MARGIN));
        until_deadline.max(self.min_lease).unwrap_or(LEASE_WITHOUT_DEADLINE)
    }
}

/// Dropping it before its last write has succeeded leaves that write pending.
pub(super) struct Claim<'a, S> {
    client: &'a StoreClient<S>,
    key: String,
    /// What ends the claim. While its state is `Running`, that is a release.
    record: Record,
    /// The payload's own fingerprint, which an outcome has even if the claim's is exclusive.
    fingerprint: &'a str,
    lifetimes: Lifetimes,
    has_ended: bool,
}

impl<'a, S: Store> Claim<'a, S> {
    /// Claims `key`, or returns the record that prevents it.
    pub(super) async fn acquire(
        client: &'a StoreClient<S>,
        key: String,
        fingerprint: &'a str,
        lifetimes: Lifetimes,
        is_idempotent: bool,
    ) -> Result<Result<Self, Record>, StoreError> {
        client.flush_before_claim(&key).await?;
        let (token, (state, expires_ms)) = (Uuid::new_v4(), lifetimes.start_lease());
        let claim_fingerprint =
            if is_idempotent { fingerprint.to_owned() } else { make_exclusive(fingerprint, token) };
        let record = Record { fingerprint: claim_fingerprint, token, expires_ms, state };
        // Created first, because a request that fails or is dropped may still claim the key.
        let mut claim = Self { client, key, record, fingerprint, lifetimes, has_ended: false };
        let may_have_applied = AtomicBool::new(false);
        let request = || async {
            let result = client.store.claim(&claim.key, &claim.record, get_now_ms()).await;
            result.inspect_err(|error| {
                _ = may_have_applied.fetch_or(error.may_have_applied(), Relaxed);
            })
        };
        match client.send(RetryMode::UnlessOutage, request).await {
            // A record with our own token is this claim, whose first reply was lost.
            Ok(Some(found)) if found.token != claim.record.token => {
                claim.has_ended = true;
                Ok(Err(found))
            }
            Ok(_) => Ok(Ok(claim)),
            Err(error) => {
                claim.has_ended = !may_have_applied.into_inner();
                Err(error)
            }
        }
    }

    pub(super) fn make_renewer(&self) -> Renewer<'a, S> {
        Renewer {
            client: self.client,
            key: self.key.clone(),
            record: self.record.clone(),
            lifetimes: self.lifetimes,
        }
    }

    /// Writes the outcome, or releases the key if none is set. Returns false if another call has
    /// taken the key.
    pub(super) async fn write_outcome(mut self) -> bool {
        let result = self.client.end_claim(&self.key, &self.record, RetryMode::Always).await;
        self.has_ended = result.is_ok();
        result.unwrap_or(true)
    }
}

impl<S> Claim<'_, S> {
    pub(super) fn set_outcome(&mut self, state: State) {
        self.record.state = state;
        self.fingerprint.clone_into(&mut self.record.fingerprint);
        self.record.expires_ms = add_duration(get_now_ms(), self.lifetimes.retention);
    }
}

impl<S> Drop for Claim<'_, S> {
    fn drop(&mut self) {
        if self.has_ended {
            return;
        }
        if matches!(self.record.state, State::Running { .. }) {
            Signal::RepeatableStepDropped.raise();
        } else {
            #[cfg(feature = "tracing")]
            tracing::warn!(
                target: "retry_core",
                "the outcome of an idempotent call is not stored yet; the next call will write it"
            );
            mark_applied();
        }
        let key = std::mem::take(&mut self.key);
        self.client.pending.push(PendingWrite { key, record: self.record.clone() });
    }
}

/// Extends the lease of a claim.
pub(super) struct Renewer<'a, S> {
    client: &'a StoreClient<S>,
    key: String,
    record: Record,
    lifetimes: Lifetimes,
}

impl<S: Store> Renewer<'_, S> {
    /// Runs `work`, and renews the lease whenever half of it has passed.
    pub(super) async fn run<F: Future>(self, work: F) -> F::Output {
        let is_request_in_flight = AtomicBool::new(false);
        let mut renewals = pin!(async {
            self.renew_repeatedly(&is_request_in_flight).await;
            std::future::pending::<()>().await;
        });
        let mut work = pin!(work);
        let output = poll_fn(|cx| {
            let poll = work.as_mut().poll(cx);
            if poll.is_pending() {
                _ = poll_unconstrained(renewals.as_mut(), cx);
            }
            poll
        })
        .await;
        // A renewal that arrived after the outcome could overwrite it.
        poll_fn(|cx| {
            if is_request_in_flight.load(Relaxed) {
                _ = renewals.as_mut().poll(cx);
            }
            if is_request_in_flight.load(Relaxed) { Poll::Pending } else { Poll::Ready(()) }
        })
        .await;
        output
    }

    /// Returns if there is no timer, or the claim is lost.
    async fn renew_repeatedly(mut self, is_request_in_flight: &AtomicBool) {
        while let State::Running { lease_ends_ms } = self.record.state {
            let lease_left = Duration::from_millis(lease_ends_ms.saturating_sub(get_now_ms()));
            // After a failure less is left, so the next renewal comes sooner, down to this.
            let min_interval = MIN_RENEWAL_INTERVAL.max(self.lifetimes.compute_lease() / 8);
            let Some(timer) = start_timer(min_interval.max(lease_left / 2)) else { return };
            timer.await;

            let (state, expires_ms) = self.lifetimes.start_lease();
            let renewed = Record { expires_ms, state, ..self.record.clone() };
            let request = || self.client.store.renew(&self.key, &renewed);
            let request = self.client.send(RetryMode::UnlessOutage, request);
            is_request_in_flight.store(true, Relaxed);
            let result = limit_renewal(request).await;
            is_request_in_flight.store(false, Relaxed);
            match result {
                Some(Ok(true)) => self.record = renewed,
                Some(Ok(false)) => return,
                Some(Err(_)) | None => {}
            }
        }
    }
}

/// The output of `request`, or `None` after [`RENEWAL_TIMEOUT`]. The enclosing deadline does not
/// shorten this, because an operation can outlast its deadline.
async fn limit_renewal<F: Future>(request: F) -> Option<F::Output> {
    let (mut request, mut timer) = (pin!(request), pin!(start_timer(RENEWAL_TIMEOUT)?));
    poll_fn(|cx| match request.as_mut().poll(cx) {
        Poll::Ready(output) => Poll::Ready(Some(output)),
        Poll::Pending => timer.as_mut().poll(cx).map(|()| None),
    })
    .await
}
