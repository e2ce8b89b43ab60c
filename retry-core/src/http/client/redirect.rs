//! Decides whether a write may have been answered with a redirect to its result.
//!
//! After `POST` and `303 See Other`, a refused `GET` looks like a refused `POST`. reqwest documents
//! one indication, the response's URL, which covers neither an error nor a redirect to the same URL.
//! For those, the detector marks the body and its framing header: reqwest keeps a copy of both until
//! it changes the request to a `GET`. A redirect is assumed unless the markers are released exactly
//! when the request's future is dropped, so a missing or surviving copy prevents a retry.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock, Weak};

use bytes::Bytes;
use http::HeaderValue;
use http::header::{CONTENT_LENGTH, TRANSFER_ENCODING};
use hyper::body::Body as _;

use super::version::RETAINS_REQUEST_HEADERS;
use super::version::reqwest::{self, Body, Request, Url};

/// The default value is for a request with an idempotent method, and detects nothing.
#[derive(Default)]
pub(super) struct RedirectDetector {
    header_marker: Option<Marker>,
    body_marker: Option<Marker>,
    is_cloned: Option<Arc<AtomicBool>>,
    is_enabled: bool,
    is_redirect_possible: bool,
}

impl RedirectDetector {
    /// For a request that goes directly to `Client::execute`.
    pub(super) fn install(request: &mut Request) -> Self {
        if request.method().is_idempotent() {
            return Self::default();
        }
        let body_marker = mark_body(request);
        let header_marker = mark_framing_header(request);
        Self { header_marker, body_marker, is_enabled: true, ..Self::default() }
    }

    /// For a request that passes through other middleware, which may clone it or replace its body.
    pub(super) fn install_for_middleware(request: Request) -> reqwest::Result<(Request, Self)> {
        if request.method().is_idempotent() {
            return Ok((request, Self::default()));
        }
        let is_cloned = Arc::new(AtomicBool::new(false));
        let mut request = CloneFlag(Arc::clone(&is_cloned)).attach(request)?;
        let body_marker = mark_body(&mut request);
        // A `Content-Length` set here would be wrong for a replaced body.
        let header_marker =
            if body_marker.is_none() { mark_framing_header(&mut request) } else { None };
        let is_cloned = Some(is_cloned);
        let detector =
            Self { header_marker, body_marker, is_cloned, is_enabled: true, ..Self::default() };
        Ok((request, detector))
    }

    /// Runs the request's future, and checks the markers before each poll and after the last.
    pub(super) async fn observe<T>(&mut self, future: impl Future<Output = T>) -> T {
        let output = {
            let mut future = pin!(future);
            poll_fn(|context| {
                let mut markers = self.header_marker.iter().chain(&self.body_marker);
                self.is_redirect_possible |= markers.any(Marker::is_released);
                future.as_mut().poll(context)
            })
            .await
        };
        // The header is preferred, since a connection holds a body that the server did not read.
        let marker = self.header_marker.as_ref().or(self.body_marker.as_ref());
        self.is_redirect_possible |= !marker.is_some_and(Marker::is_released)
            || self.is_cloned.as_ref().is_some_and(|flag| flag.load(Ordering::Relaxed));
        output
    }

    /// Call it after [`observe`](Self::observe).
    pub(super) fn is_redirect_possible(&self) -> bool {
        self.is_enabled && self.is_redirect_possible
    }
}

/// Tells whether any clone of a `Bytes` is alive.
struct Marker(Weak<()>);

struct MarkedBody {
    body: Body,
    _token: Arc<()>,
}

impl AsRef<[u8]> for MarkedBody {
    fn as_ref(&self) -> &[u8] {
        self.body.as_bytes().unwrap_or_default()
    }
}

impl Marker {
    /// Wraps the buffered `body` without copying it.
    fn attach(body: Body) -> (Self, Bytes) {
        let token = Arc::new(());
        (Self(Arc::downgrade(&token)), Bytes::from_owner(MarkedBody { body, _token: token }))
    }

    fn is_released(&self) -> bool {
        self.0.strong_count() == 0
    }
}

/// reqwest keeps no copy of an empty or streamed body.
fn mark_body(request: &mut Request) -> Option<Marker> {
    let is_buffered = |body: &mut Body| body.as_bytes().is_some_and(|bytes| !bytes.is_empty());
    let (marker, bytes) = Marker::attach(request.body_mut().take_if(is_buffered)?);
    *request.body_mut() = Some(bytes.into());
    Some(marker)
}

/// Sets the header that frames the body to the value that hyper would give it. `Content-Type` is
/// unsuitable, because HTTP/2 keeps it in a compression table.
fn mark_framing_header(request: &mut Request) -> Option<Marker> {
    if RETAINS_REQUEST_HEADERS {
        return None;
    }
    let existing_header = [TRANSFER_ENCODING, CONTENT_LENGTH].into_iter().find_map(|name| {
        let value = request.headers().get(&name)?.as_bytes().to_vec();
        Some((name, value))
    });
    let (name, value) = existing_header.unwrap_or_else(|| {
        match request.body().map_or(Some(0), |body| body.size_hint().exact()) {
            Some(length) => (CONTENT_LENGTH, length.to_string().into()),
            None => (TRANSFER_ENCODING, b"chunked".into()),
        }
    });
    let (marker, bytes) = Marker::attach(value.into());
    let value = HeaderValue::from_maybe_shared(bytes).ok()?;
    match request.headers_mut().get_mut(&name) {
        Some(first_value) => *first_value = value,
        None => drop(request.headers_mut().insert(name, value)),
    }
    Some(marker)
}

/// A request extension that records a clone of its request, which would keep the markers alive.
struct CloneFlag(Arc<AtomicBool>);

impl CloneFlag {
    /// reqwest exposes extensions only through conversions that parse the URL, so the request
    /// holds the shortest possible URL during them.
    fn attach(self, mut request: Request) -> reqwest::Result<Request> {
        static SHORT_URL: LazyLock<Url> =
            LazyLock::new(|| Url::parse("a://b").expect("the URL is valid"));
        let url = std::mem::replace(request.url_mut(), SHORT_URL.clone());
        let mut request = http::Request::<Body>::try_from(request)?;
        request.extensions_mut().insert(self);
        let mut request = Request::try_from(request)?;
        *request.url_mut() = url;
        Ok(request)
    }
}

impl Clone for CloneFlag {
    fn clone(&self) -> Self {
        self.0.store(true, Ordering::Relaxed);
        Self(Arc::clone(&self.0))
    }
}
