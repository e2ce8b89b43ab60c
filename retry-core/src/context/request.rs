//! How a client reports its requests to the enclosing calls.

use uuid::Uuid;

use super::effects::{PossibleWriteFlag, report_effect};
use super::frame::Frame;
use super::history::{KeyConflict, KeyedRequest, RequestHistory, RequestOutcome};
use super::reports::{Report, push_report, report_error};
use super::request_id::{KeyId, RequestId};
use super::serial::Signal;
use super::stack::with_frames;
use crate::model::effect::Effect;

/// One request in flight. Create it just before the request is sent, and
/// [`finish`](Self::finish) it on the same task. If it is dropped, the outcome is unknown.
///
/// ```
/// use std::io::{Error, ErrorKind};
/// use retry_core::request::{RequestGuard, RequestOutcome};
/// use retry_core::retry_block;
///
/// let mut request_count = 0;
/// let result: Result<(), Error> = retry_block!({
///     let guard = RequestGuard::start_write("PUBLISH orders");
///     request_count += 1;
///     guard.finish(RequestOutcome::Applied);
///     Err(ErrorKind::ConnectionRefused.into()) // a later step fails
/// });
/// assert!(result.is_err());
/// assert_eq!(request_count, 1);
/// ```
#[derive(Debug)]
#[must_use = "dropping it reports an unknown outcome"]
pub struct RequestGuard {
    kind: RequestKind,
    outcome: Option<RequestOutcome>,
}

#[derive(Debug)]
enum RequestKind {
    Read,
    RepeatableWrite,
    Write(&'static Effect),
    Keyed(KeyedRequest),
}

impl RequestGuard {
    /// A request that changes nothing.
    pub fn start_read() -> Self {
        Self::new(RequestKind::Read)
    }

    /// A write that is harmless to apply twice, such as a `PUT`.
    pub fn start_repeatable_write() -> Self {
        Self::new(RequestKind::RepeatableWrite)
    }

    /// A write that must not be applied twice. Unless it is known not to have applied, it stops
    /// the retries of enclosing calls that are not `idempotent`.
    ///
    /// `name` is logged, so it must hold no secret.
    pub fn start_write(name: &str) -> Self {
        Self::new(RequestKind::Write(Effect::for_request(name)))
    }

    /// A write that the server applies once for each `key`.
    ///
    /// # Errors
    ///
    /// If it could duplicate or replace a write of an earlier attempt. Do not send it.
    pub fn start_keyed_write(id: RequestId, key: &[u8]) -> Result<Self, KeyConflict> {
        let (key, outcome) = (KeyId::new(key), RequestOutcome::NotApplied);
        Self::check_key(KeyedRequest { id, key, generated_key: None, issuer: None, outcome })
    }

    /// A write whose client generates the key. Send the returned one, which is the key that an
    /// earlier attempt gave the same request, or else a new one.
    ///
    /// # Errors
    ///
    /// As [`start_keyed_write`](Self::start_keyed_write).
    pub fn start_write_with_generated_key(id: RequestId) -> Result<(Self, Uuid), KeyConflict> {
        let earlier_key = find_in_histories(|history| history.find_generated_key(id));
        let key = earlier_key.unwrap_or_else(Uuid::new_v4);
        let request = KeyedRequest::with_generated_key(id, key);
        let guard = Self::check_key(request)?;
        // Directly, so that an identical request in this poll gets another key. If a history is
        // full, it finds that out from the report, which also reaches calls with no history yet.
        visit_histories(|history| _ = history.insert(&request));
        push_report(Report::Request(request));
        Ok((guard, key))
    }

    /// Reports the outcome.
    pub fn finish(mut self, outcome: RequestOutcome) {
        self.outcome = Some(outcome);
    }

    fn new(kind: RequestKind) -> Self {
        Self { kind, outcome: None }
    }

    fn check_key(request: KeyedRequest) -> Result<Self, KeyConflict> {
        match find_in_histories(|history| history.check(&request).err()) {
            None => Ok(Self::new(RequestKind::Keyed(request))),
            Some(conflict) => {
                report_effect(&Effect::CHANGED_KEY);
                Signal::KeyRefused.raise();
                Err(conflict)
            }
        }
    }
}

impl Drop for RequestGuard {
    fn drop(&mut self) {
        let outcome = self.outcome.unwrap_or(RequestOutcome::Unknown);
        if outcome != RequestOutcome::NotApplied && !matches!(self.kind, RequestKind::Read) {
            Signal::WriteSent.raise();
        }
        match self.kind {
            RequestKind::Write(_) if outcome == RequestOutcome::NotApplied => return,
            RequestKind::Write(effect) => return report_effect(effect),
            RequestKind::Keyed(request) => {
                push_report(Report::Request(KeyedRequest { outcome, ..request }));
            }
            RequestKind::Read | RequestKind::RepeatableWrite => {}
        }
        report_effect(&Effect::REPEATABLE_REQUEST);
        match self.outcome {
            None => Signal::RepeatableStepDropped.raise(),
            Some(RequestOutcome::Unknown) => Signal::RepeatableStepFailed.raise(),
            Some(RequestOutcome::NotApplied | RequestOutcome::Applied) => {}
        }
    }
}

/// Gives the write `id` a key from the attempt `issuer`, and reports it to the enclosing calls.
///
/// The key is from `assign_key`, unless a call that is nested in `issuer` is repeating the write.
pub(crate) fn issue_key(id: RequestId, issuer: u64, assign_key: impl FnOnce() -> Uuid) -> Uuid {
    let earlier_key = find_in_histories(|history| history.find_issued_key(id, issuer));
    let key = earlier_key.unwrap_or_else(assign_key);
    let request =
        KeyedRequest { issuer: Some(issuer), ..KeyedRequest::with_generated_key(id, key) };
    if earlier_key.is_some() {
        // Directly, so that an identical request in this poll gets another key.
        visit_histories(|history| history.mark_key_used(request.key));
    }
    push_report(Report::Request(request));
    key
}

/// The flag for a new error. It is set now if an earlier write of an enclosing call may have been
/// applied, and when the attempt fails if a later one may have.
pub(crate) fn register_error() -> PossibleWriteFlag {
    let earlier_write = find_in_histories(|history| history.has_possible_write.then_some(()));
    let flag = PossibleWriteFlag::new(earlier_write.is_some().into());
    report_error(&flag);
    flag
}

/// Passes the history of each enclosing call to `visit`.
pub(super) fn visit_histories(mut visit: impl FnMut(&mut RequestHistory)) {
    find_in_histories(|history| {
        visit(history);
        None::<()>
    });
}

/// The first result of `find` on the histories of the enclosing calls, innermost first.
fn find_in_histories<T>(mut find: impl FnMut(&mut RequestHistory) -> Option<T>) -> Option<T> {
    with_frames(|frames| {
        frames.iter_mut().rev().find_map(|frame| match frame {
            Frame::Requests(history) => find(history),
            _ => None,
        })
    })
}
