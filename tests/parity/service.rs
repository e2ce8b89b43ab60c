//! A scripted dependency.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use retry_core::request::{RequestGuard, RequestOutcome};
use retry_core::{Aborted, Class, Transient, Verdict, mark_applied};

#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error, Transient)]
#[error("{self:?}")]
pub enum Failure {
    #[transient]
    Busy,
    /// The attempt calls `mark_applied` first.
    #[transient]
    BusyAfterWrite,
    /// The attempt first sends a write that the library can see.
    #[transient]
    BusyAfterRequest,
    /// With a hint in seconds.
    #[transient(rate_limited, after = Duration::from_secs(*_0))]
    SlowDown(u64),
    #[transient(uncertain)]
    Lost,
    /// As `Lost`, for a request such as a `PUT`.
    #[transient(with = classify_repeatable)]
    LostRepeatable(()),
    Invalid,
    /// The request never completes, so the caller drops the call.
    NoReply,
    #[transient(transparent)]
    Aborted(#[from] Aborted),
}

#[expect(clippy::trivially_copy_pass_by_ref, reason = "the derive passes a reference")]
fn classify_repeatable((): &()) -> Verdict {
    Verdict::new(Class::Transient).with_possible_effect(true).with_safe_repeat(true)
}

/// On success, whether the value is ready.
pub type Reply = Result<bool, Failure>;

/// Gives its replies in order, repeating the last.
pub struct Service {
    replies: &'static [Reply],
    request_count: AtomicUsize,
}

impl Service {
    pub fn new(replies: &'static [Reply]) -> Self {
        Self { replies, request_count: AtomicUsize::new(0) }
    }

    pub async fn send_request(&self) -> Reply {
        match self.send_request_blocking() {
            Err(Failure::NoReply) => std::future::pending().await,
            reply => reply,
        }
    }

    pub fn send_request_blocking(&self) -> Reply {
        let index = self.request_count.fetch_add(1, Ordering::Relaxed);
        let reply = self.replies[index.min(self.replies.len() - 1)];
        match reply {
            Err(Failure::BusyAfterWrite) => mark_applied(),
            Err(Failure::BusyAfterRequest) => {
                RequestGuard::start_write("write").finish(RequestOutcome::Applied);
            }
            _ => {}
        }
        reply
    }

    pub fn get_request_count(&self) -> usize {
        self.request_count.load(Ordering::Relaxed)
    }
}
