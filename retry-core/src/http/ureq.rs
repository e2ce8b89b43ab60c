//! Sends a blocking request with ureq, and classifies its failure by what the request is.

use std::fmt;
use std::io::{self, Read};

use http::header::{CONTENT_LENGTH, EXPECT, TRANSFER_ENCODING};
use http::{Method, Request, Response, Uri};
use ureq::{Agent, Body, ResponseExt, SendBody};

use super::status;
use crate::classify::delegate::impl_transient;
use crate::classify::probe::expose_error;
use crate::context::history::RequestOutcome;
use crate::context::request::RequestGuard;
use crate::model::class::Class;
use crate::model::transient::Transient;
use crate::model::verdict::Verdict;

/// Sends `request` once, for a retrying function to call in place of `Agent::run`.
///
/// If its method is idempotent, a failure that would be [`Class::Uncertain`] is `Transient`. Any
/// other request is an [effect](crate::mark_applied) unless it is known not to have applied. The
/// class and hint of an error status are those of [`verdict`](super::verdict).
///
/// # Errors
///
/// If there is no response, or its status is 4xx or 5xx, whatever `http_status_as_error` is.
pub fn send(agent: &Agent, request: Request<impl AsRef<[u8]>>) -> Result<Response<Body>, Error> {
    let method = request.method();
    let (is_read, is_repeatable) = (method.is_safe(), method.is_idempotent());
    let guard = if is_read {
        RequestGuard::start_read()
    } else if is_repeatable {
        RequestGuard::start_repeatable_write()
    } else {
        RequestGuard::start_write(&format!("{method} {}", format_origin(request.uri())))
    };

    let (result, may_be_redirected) = run_request(agent, request);
    let (inner, mut verdict) = match result {
        Ok(response) if !matches!(response.status().as_u16(), 400..=599) => {
            guard.finish(RequestOutcome::Applied);
            return Ok(response);
        }
        Ok(response) => (
            ureq::Error::StatusCode(response.status().as_u16()),
            status::verdict(response.status(), response.headers()),
        ),
        Err(error) => {
            let verdict = Verdict::of(&error);
            (error, verdict)
        }
    };

    // After `303 See Other`, the failure is that of a `GET`, and the write has been applied.
    let may_have_applied = !is_read && (may_be_redirected || verdict.may_have_applied());
    let is_in_doubt = may_have_applied || verdict.class == Class::Uncertain;
    guard.finish(if is_in_doubt { RequestOutcome::Unknown } else { RequestOutcome::NotApplied });
    if is_in_doubt && verdict.class != Class::Permanent {
        verdict.class = if is_repeatable { Class::Transient } else { Class::Uncertain };
    }
    let verdict = verdict.with_possible_effect(may_have_applied).with_safe_repeat(is_repeatable);
    Err(Error { inner: Box::new(inner), verdict })
}

/// Returns the result, and whether it may follow a redirect.
fn run_request(
    agent: &Agent,
    request: Request<impl AsRef<[u8]>>,
) -> (Result<Response<Body>, ureq::Error>, bool) {
    let (mut parts, content) = request.into_parts();
    let mut reader = TrackedReader { content: content.as_ref(), is_read: false };
    // An error has no redirect history, but a body that was not read was not sent.
    let is_trackable = !reader.content.is_empty() && !parts.headers.contains_key(EXPECT);
    let has_body = !reader.content.is_empty()
        || matches!(parts.method, Method::POST | Method::PUT | Method::PATCH);
    let result = if has_body {
        if !parts.headers.contains_key(TRANSFER_ENCODING) {
            parts.headers.entry(CONTENT_LENGTH).or_insert(reader.content.len().into());
        }
        run_configured(agent, Request::from_parts(parts, SendBody::from_reader(&mut reader)))
    } else {
        run_configured(agent, Request::from_parts(parts, SendBody::none()))
    };
    let may_be_redirected = match &result {
        Ok(response) => response.get_redirect_history().is_none_or(|uris| uris.len() > 1),
        Err(_) => reader.is_read || !is_trackable,
    };
    (result, may_be_redirected)
}

fn run_configured(
    agent: &Agent,
    request: Request<SendBody>,
) -> Result<Response<Body>, ureq::Error> {
    let config = agent.configure_request(request);
    agent.run(config.http_status_as_error(false).save_redirect_history(true).build())
}

struct TrackedReader<'a> {
    content: &'a [u8],
    is_read: bool,
}

impl Read for TrackedReader<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.is_read = true;
        self.content.read(buffer)
    }
}

/// It is logged, so it omits the credentials, path and query.
fn format_origin(uri: &Uri) -> String {
    let port = uri.port().map(|port| format!(":{port}")).unwrap_or_default();
    format!("{}://{}{port}", uri.scheme_str().unwrap_or_default(), uri.host().unwrap_or_default())
}

/// A [`ureq::Error`] with the class that [`send`] gave it. Its message does not quote the response.
pub struct Error {
    inner: Box<ureq::Error>,
    verdict: Verdict,
}

impl Error {
    /// ureq's own error.
    #[must_use]
    pub fn into_inner(self) -> ureq::Error {
        *self.inner
    }
}

impl_transient! {
    Error => |error: &Error| error.verdict
}

/// For `?` on a read of the response's body.
impl From<ureq::Error> for Error {
    fn from(error: ureq::Error) -> Self {
        Self { verdict: Verdict::of(&error), inner: Box::new(error) }
    }
}

/// For `?` on `Request::builder`.
impl From<http::Error> for Error {
    fn from(error: http::Error) -> Self {
        ureq::Error::from(error).into()
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // `Error::Json` exists only with ureq's `json` feature, so it cannot be matched.
        let message = self.inner.to_string();
        match message.strip_prefix("json: ").map(|text| text.rsplit_once(" at line ")) {
            None => f.write_str(&message),
            Some(None) => f.write_str("invalid JSON"),
            Some(Some((_, position))) => write!(f, "invalid JSON at line {position}"),
        }
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Error").field(&self.to_string()).field(&self.verdict).finish()
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        expose_error(self);
        None
    }
}
