//! The failure of a request, classified.

use std::fmt;
use std::sync::atomic::Ordering::Relaxed;

use http::StatusCode;

use super::classify::{self, DECODE, DNS, FETCH, REDIRECT};
use super::request::RequestSummary;
use super::response::Response;
use super::version::reqwest::{self, Url};
use crate::classify::json::describe_json_error;
use crate::classify::probe::expose_error;
use crate::classify::sources::{find_sources, walk_sources};
use crate::classify::transport::{CONNECT, HANDSHAKE, LOST, REFUSED, TIMED_OUT};
use crate::context::effects::PossibleWriteFlag;
use crate::context::history::KeyConflict;
use crate::context::request::register_error;
use crate::http::range::DownloadError;
use crate::model::aborted::Aborted;
use crate::model::class::Class;
use crate::model::transient::Transient;
use crate::model::verdict::Verdict;
use crate::runtime::platform::{ThreadBound, bind_to_thread, unbind_from_thread};

/// Why [`send`](super::send), or reading its response, failed.
///
/// `Display` and `Debug` show the method, scheme, host and port, and never the URL's credentials,
/// path or query, a header or a body. The [source](std::error::Error::source) is reqwest's error
/// without its URL, unless that could quote the response. [`get_url`](Self::get_url) and
/// [`read_body`](Self::read_body) give the rest on request.
pub struct Error(Box<Inner>);

struct Inner {
    verdict: Verdict,
    has_possible_write: PossibleWriteFlag,
    request: Option<RequestSummary>,
    /// The URL removed from a reqwest error.
    error_url: Option<Url>,
    cause: Cause,
}

#[allow(clippy::large_enum_variant, reason = "`Inner` is boxed")]
enum Cause {
    Status { response: ThreadBound<Response>, body: Vec<u8> },
    Client(reqwest::Error),
    KeyConflict(KeyConflict),
    Download(DownloadError),
    Aborted(Aborted),
}

impl Error {
    fn new(verdict: Verdict, request: Option<RequestSummary>, cause: Cause) -> Self {
        let verdict = request.as_ref().map_or(verdict, |request| request.adjust_verdict(verdict));
        let has_possible_write = register_error();
        Self(Box::new(Inner { verdict, has_possible_write, request, error_url: None, cause }))
    }

    pub(super) fn from_response(verdict: Verdict, response: Response) -> Self {
        let request = response.request.clone();
        Self::new(
            verdict,
            Some(request),
            Cause::Status { response: bind_to_thread(response), body: Vec::new() },
        )
    }

    pub(super) fn from_client(
        verdict: Verdict,
        error: reqwest::Error,
        request: Option<RequestSummary>,
    ) -> Self {
        let error_url = error.url().cloned();
        let mut error = Self::new(verdict, request, Cause::Client(error.without_url()));
        error.0.error_url = error_url;
        error
    }

    pub(super) fn from_key_conflict(conflict: KeyConflict, request: RequestSummary) -> Self {
        let verdict = Verdict::new(Class::Permanent).with_category("KeyChanged");
        Self::new(verdict, Some(request), Cause::KeyConflict(conflict))
    }

    pub(super) fn from_download(error: DownloadError, response: Option<&Response>) -> Self {
        let request = response.map(|response| response.request.clone());
        Self::new(error.get_verdict(), request, Cause::Download(error))
    }

    pub(super) fn get_verdict(&self) -> Verdict {
        let verdict = self.0.verdict;
        if !verdict.may_have_applied() && self.0.has_possible_write.load(Relaxed) {
            // The other write's own effect decides whether the attempt may be repeated.
            return verdict.with_possible_effect(true).with_safe_repeat(true);
        }
        verdict
    }

    pub(super) fn get_response_and_body_mut(&mut self) -> Option<(&mut Response, &mut Vec<u8>)> {
        match &mut self.0.cause {
            Cause::Status { response, body } => Some((response, body)),
            _ => None,
        }
    }

    /// The request's whole URL, which may hold secrets. `None` if it is invalid or unknown.
    #[must_use]
    pub fn get_url(&self) -> Option<&Url> {
        self.0.request.as_ref().map(|request| &request.url).or(self.0.error_url.as_ref())
    }

    /// What [`read_body`](Self::read_body) has read, which is nothing until it is called.
    #[must_use]
    pub fn get_body(&self) -> &[u8] {
        match &self.0.cause {
            Cause::Status { body, .. } => body,
            _ => &[],
        }
    }

    /// The status, if that was the failure.
    #[must_use]
    pub fn status(&self) -> Option<StatusCode> {
        self.0.verdict.http_status.and_then(|status| status.try_into().ok())
    }

    /// The response, if its status was the failure.
    #[must_use]
    pub fn response(&self) -> Option<&Response> {
        match &self.0.cause {
            Cause::Status { response, .. } => Some(response),
            _ => None,
        }
    }

    /// Takes the response, whose body is unread unless [`read_body`](Self::read_body) was called.
    ///
    /// # Errors
    ///
    /// Gives this error back if its cause was not a status.
    pub fn into_response(self) -> Result<Response, Self> {
        match self.0.cause {
            Cause::Status { response, .. } => Ok(unbind_from_thread(response)),
            _ => Err(self),
        }
    }
}

/// Classified without its request, as [`reqwest::Error`] is.
impl From<reqwest::Error> for Error {
    fn from(error: reqwest::Error) -> Self {
        Self::from_client(Verdict::of(&error), error, None)
    }
}

/// For functions with `timeout_ms`, `cancel` or `breaker`.
impl From<Aborted> for Error {
    fn from(aborted: Aborted) -> Self {
        Self::new(Verdict::of(&aborted), None, Cause::Aborted(aborted))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(request) = &self.0.request {
            write!(f, "{}: ", request.format_name())?;
        }
        match &self.0.cause {
            Cause::Status { response, .. } => response.status().fmt(f),
            Cause::Client(error) => format_client_error(error, f),
            Cause::KeyConflict(conflict) => conflict.fmt(f),
            Cause::Download(error) => error.fmt(f),
            Cause::Aborted(aborted) => aborted.fmt(f),
        }
    }
}

fn format_client_error(error: &reqwest::Error, f: &mut fmt::Formatter<'_>) -> fmt::Result {
    if let Some(status) = error.status() {
        return write!(f, "{status}");
    }
    f.write_str(describe_error(error))?;
    find_json_error(error).map_or(Ok(()), |json| write!(f, ": {}", describe_json_error(json)))
}

/// The error from decoding a response as JSON.
fn find_json_error(error: &reqwest::Error) -> Option<&serde_json::Error> {
    find_sources(error).next().filter(|_| error.is_decode())
}

fn describe_error(error: &reqwest::Error) -> &'static str {
    match classify::classify_error(error) {
        DNS => "could not resolve the host",
        CONNECT => "could not connect",
        HANDSHAKE => "the TLS handshake or proxy authentication failed",
        REFUSED => "the server refused the HTTP/2 stream",
        TIMED_OUT => "timed out",
        LOST => "the connection broke before the response was complete",
        FETCH => "fetch failed, and the request may have been sent",
        REDIRECT => "too many redirects, or a forbidden one",
        DECODE => "could not decode the response",
        _ => "invalid URL or request",
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut debug = f.debug_struct("Error");
        debug.field("message", &self.to_string()).field("class", &self.classify());
        if let Some(hint) = self.retry_after() {
            debug.field("retry_after", &hint);
        }
        // Nothing of the request has been used yet, so this cause cannot quote it.
        if let Cause::Client(error) = &self.0.cause
            && matches!(classify::classify_error(error), DNS | CONNECT | HANDSHAKE)
            && let Some(root) = walk_sources(error).last()
        {
            debug.field("cause", &root.to_string());
        }
        debug.finish()
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        expose_error(self);
        let Cause::Client(error) = &self.0.cause else { return None };
        // A status error quotes the reason phrase, and a JSON error the value. A forbidden redirect
        // nests a second error, whose URL cannot be removed.
        let has_payload = error.is_status()
            || find_json_error(error).is_some()
            || find_sources(error).any(|error: &reqwest::Error| error.url().is_some());
        (!has_payload).then_some(error)
    }
}
