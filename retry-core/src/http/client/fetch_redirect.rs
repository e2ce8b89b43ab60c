//! Replaces `redirect.rs` on `fetch`, which follows redirects inside the host. reqwest exposes only
//! the final URL, so a redirect to the same URL, or one before an error, cannot be ruled out.

use super::version::reqwest::{self, Request};

pub(super) struct RedirectDetector {
    is_enabled: bool,
}

impl RedirectDetector {
    pub(super) fn install(request: &mut Request) -> Self {
        Self { is_enabled: !request.method().is_idempotent() }
    }

    #[allow(clippy::unnecessary_wraps, reason = "the native detector can fail")]
    pub(super) fn install_for_middleware(mut request: Request) -> reqwest::Result<(Request, Self)> {
        let detector = Self::install(&mut request);
        Ok((request, detector))
    }

    pub(super) async fn observe<T>(&mut self, future: impl Future<Output = T>) -> T {
        future.await
    }

    pub(super) fn is_redirect_possible(&self) -> bool {
        self.is_enabled
    }
}
