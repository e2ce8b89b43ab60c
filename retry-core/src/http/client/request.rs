//! What is kept of a request once it is sent.

use http::{HeaderName, Method};

use super::version::reqwest::{Body, Request, Url};
use crate::context::history::KeyConflict;
use crate::context::request::RequestGuard;
use crate::context::request_id::RequestId;
use crate::model::class::Class;
use crate::model::transient::Transient;
use crate::model::verdict::Verdict;

pub(super) const IDEMPOTENCY_KEY: HeaderName = HeaderName::from_static("idempotency-key");

/// What sending a request twice would do.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum RequestKind {
    /// Its method is safe.
    Read,
    /// Its method is idempotent.
    RepeatableWrite,
    /// The caller has declared it idempotent, so a success is not counted as a write.
    DeclaredIdempotent,
    /// It is applied once as long as its key stays the same.
    KeyedWrite,
    Write,
}

#[derive(Clone)]
pub(super) struct RequestSummary {
    pub(super) kind: RequestKind,
    /// Its method is not safe, and it has an `Idempotency-Key`.
    pub(super) is_keyed: bool,
    method: Method,
    /// Only its origin is displayed, since credentials, queries and even paths hold secrets.
    pub(super) url: Url,
}

impl RequestSummary {
    /// `unkeyed_write_kind` is the kind of a request that has no key and no idempotent method.
    pub(super) fn new(request: &Request, unkeyed_write_kind: RequestKind) -> Self {
        let method = request.method();
        let is_keyed = !method.is_safe() && get_key(request).is_some();
        let kind = match unkeyed_write_kind {
            _ if method.is_safe() => RequestKind::Read,
            _ if method.is_idempotent() => RequestKind::RepeatableWrite,
            RequestKind::Write if is_keyed => RequestKind::KeyedWrite,
            _ => unkeyed_write_kind,
        };
        Self { kind, is_keyed, method: method.clone(), url: request.url().clone() }
    }

    /// The method and the origin, such as `POST https://example.com`.
    pub(super) fn format_name(&self) -> String {
        let Self { method, url, .. } = self;
        let host = url.host_str().unwrap_or_default();
        let port = url.port().map(|port| format!(":{port}")).unwrap_or_default();
        [method.as_str(), " ", url.scheme(), "://", host, &port].concat()
    }

    /// Identifies `request`. A streamed body is not part of its payload.
    pub(super) fn compute_id(&self, request: &Request) -> RequestId {
        let query = request.url().query().unwrap_or_default().as_bytes();
        let body = request.body().and_then(Body::as_bytes).unwrap_or_default();
        RequestId::new(&self.format_name(), request.url().path(), &[query, body])
    }

    /// Starts reporting `request` to the enclosing calls.
    pub(super) fn start_guard(&self, request: &Request) -> Result<RequestGuard, KeyConflict> {
        Ok(match self.kind {
            RequestKind::Read => RequestGuard::start_read(),
            RequestKind::RepeatableWrite | RequestKind::DeclaredIdempotent => {
                RequestGuard::start_repeatable_write()
            }
            RequestKind::KeyedWrite => {
                let key = get_key(request).unwrap_or_default();
                RequestGuard::start_keyed_write(self.compute_id(request), key)?
            }
            RequestKind::Write => RequestGuard::start_write(&self.format_name()),
        })
    }

    /// `verdict`, given this request's kind.
    pub(super) fn adjust_verdict(&self, mut verdict: Verdict) -> Verdict {
        if self.kind == RequestKind::Write {
            return verdict;
        }
        let may_have_applied = verdict.may_have_applied() && self.kind != RequestKind::Read;
        if verdict.class == Class::Uncertain {
            verdict.class = Class::Transient;
        }
        verdict.with_possible_effect(may_have_applied).with_safe_repeat(true)
    }
}

/// The `Idempotency-Key` header, unless it is absent or blank.
fn get_key(request: &Request) -> Option<&[u8]> {
    let key = request.headers().get(IDEMPOTENCY_KEY)?.as_bytes();
    key.iter().any(|byte| !b"\" \t".contains(byte)).then_some(key)
}
