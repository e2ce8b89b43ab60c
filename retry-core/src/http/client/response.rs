//! A response that keeps a summary of its request.

use std::fmt;
use std::ops::Deref;

use super::request::RequestSummary;
use super::version::reqwest;

/// A [`reqwest::Response`] whose body's failures are classified as [`send`](super::send)'s are.
///
/// It dereferences to reqwest's for the status, the headers and the rest.
pub struct Response {
    pub(super) inner: reqwest::Response,
    pub(super) request: RequestSummary,
}

impl Response {
    pub(super) fn new(inner: reqwest::Response, request: RequestSummary) -> Self {
        Self { inner, request }
    }

    /// reqwest's own response.
    #[must_use]
    pub fn into_inner(self) -> reqwest::Response {
        self.inner
    }
}

impl Deref for Response {
    type Target = reqwest::Response;

    fn deref(&self) -> &reqwest::Response {
        &self.inner
    }
}

/// Unlike reqwest's, it shows neither the whole URL nor the headers.
impl fmt::Debug for Response {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Response({}: {})", self.request.format_name(), self.status())
    }
}
