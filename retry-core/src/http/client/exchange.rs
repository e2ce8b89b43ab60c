//! One request in flight: its report to the enclosing calls, and the verdict on its failure.

use http::StatusCode;

use super::classify;
use super::error::Error;
use super::redirect::RedirectDetector;
use super::request::{RequestKind, RequestSummary};
use super::version::reqwest::{self, Request};
use crate::context::history::RequestOutcome;
use crate::context::request::RequestGuard;
use crate::http::status;
use crate::model::class::Class;
use crate::model::transient::Transient;
use crate::model::verdict::Verdict;

/// Call `start`, `run` and one `finish_` method. Dropping it reports an unknown outcome.
///
/// Its verdicts are those of a write; [`RequestSummary::adjust_verdict`] completes them.
pub(super) struct Exchange<'a> {
    summary: &'a RequestSummary,
    guard: RequestGuard,
    detector: RedirectDetector,
}

impl<'a> Exchange<'a> {
    /// Fails if the idempotency key of `request` conflicts with an earlier attempt's.
    pub(super) fn start(
        request: &Request,
        summary: &'a RequestSummary,
        detector: RedirectDetector,
    ) -> Result<Self, Error> {
        match summary.start_guard(request) {
            Ok(guard) => Ok(Self { summary, guard, detector }),
            Err(conflict) => Err(Error::from_key_conflict(conflict, summary.clone())),
        }
    }

    /// Runs the future that sends the request.
    pub(super) async fn run<T>(&mut self, future: impl Future<Output = T>) -> T {
        self.detector.observe(future).await
    }

    /// Returns a verdict if the status is 4xx or 5xx.
    pub(super) fn finish_with_response(self, response: &reqwest::Response) -> Option<Verdict> {
        let (status, kind) = (response.status(), self.summary.kind);
        if !status.is_client_error() && !status.is_server_error() {
            self.guard.finish(match kind {
                RequestKind::DeclaredIdempotent => RequestOutcome::NotApplied,
                _ => RequestOutcome::Applied,
            });
            return None;
        }
        let mut verdict = status::verdict(status, response.headers());
        if status == StatusCode::CONFLICT && self.summary.is_keyed {
            // The first request with this key is still running.
            verdict.class = Class::Uncertain;
        }
        let is_url_changed = strip_fragment(response.url()) != strip_fragment(&self.summary.url);
        Some(self.record_failure(verdict, is_url_changed))
    }

    pub(super) fn finish_with_error(self, error: &reqwest::Error) -> Verdict {
        let verdict = Verdict::of(error).with_possible_effect(!classify::is_unprocessed(error));
        self.record_failure(verdict, false)
    }

    fn record_failure(self, mut verdict: Verdict, is_url_changed: bool) -> Verdict {
        let is_redirected = self.detector.is_redirect_possible()
            || (is_url_changed && self.summary.kind != RequestKind::Read);
        let may_have_applied = is_redirected || verdict.may_have_applied();
        self.guard.finish(if may_have_applied {
            RequestOutcome::Unknown
        } else {
            RequestOutcome::NotApplied
        });
        if is_redirected && verdict.class != Class::Permanent {
            verdict.class = Class::Uncertain;
        }
        verdict.with_possible_effect(may_have_applied)
    }
}

fn strip_fragment(url: &reqwest::Url) -> Option<&str> {
    url.as_str().split('#').next()
}
