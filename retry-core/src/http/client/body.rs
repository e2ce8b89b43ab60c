//! Reads a response's body, and classifies its failures.

use bytes::Bytes;
use serde::de::DeserializeOwned;

use super::error::Error;
use super::request::RequestSummary;
use super::response::Response;
use super::version::reqwest;
use crate::context::history::RequestOutcome;
use crate::context::request::RequestGuard;
use crate::model::verdict::Verdict;

/// The most that [`Error::read_body`] keeps.
const MAX_ERROR_BODY_BYTES: usize = 64 * 1024;

impl Response {
    /// The whole body.
    ///
    /// # Errors
    ///
    /// If the body is truncated or times out.
    pub async fn bytes(self) -> Result<Bytes, Error> {
        track_read(self.inner.bytes(), &self.request).await
    }

    /// The whole body as text.
    ///
    /// # Errors
    ///
    /// If the body is truncated or times out.
    pub async fn text(self) -> Result<String, Error> {
        track_read(self.inner.text(), &self.request).await
    }

    /// The whole body, decoded from JSON.
    ///
    /// # Errors
    ///
    /// If the body is truncated or times out, or is not a `T`, which is `Permanent`.
    pub async fn json<T: DeserializeOwned>(self) -> Result<T, Error> {
        track_read(self.inner.json(), &self.request).await
    }

    /// The next part of the body, or `None` at its end.
    ///
    /// # Errors
    ///
    /// If the body is truncated or times out.
    #[cfg(not(all(target_family = "wasm", target_os = "unknown")))]
    pub async fn chunk(&mut self) -> Result<Option<Bytes>, Error> {
        track_read(self.inner.chunk(), &self.request).await
    }

    /// The body as a stream of [chunks](Self::chunk), which ends after its first error.
    #[cfg(not(all(target_family = "wasm", target_os = "unknown")))]
    pub fn bytes_stream(self) -> impl futures_core::Stream<Item = Result<Bytes, Error>> + Unpin {
        Box::pin(futures_util::stream::try_unfold(self, |mut response| async {
            Ok(response.chunk().await?.map(|chunk| (chunk, response)))
        }))
    }
}

// reqwest reads no single chunks on `fetch`.
#[cfg(not(all(target_family = "wasm", target_os = "unknown")))]
impl Error {
    /// Reads the first 64 KiB of an error status's body, and keeps them for
    /// [`get_body`](Self::get_body). Any other failure has an empty body. The class does not change,
    /// and neither `Display` nor `Debug` shows the body.
    ///
    /// # Errors
    ///
    /// If the body is truncated or times out. `get_body` then has the part that arrived.
    pub async fn read_body(&mut self) -> Result<&[u8], Error> {
        if let Some((response, body)) = self.get_response_and_body_mut() {
            while body.len() < MAX_ERROR_BODY_BYTES
                && let Some(chunk) = response.chunk().await?
            {
                let length = chunk.len().min(MAX_ERROR_BODY_BYTES - body.len());
                body.extend_from_slice(&chunk[..length]);
            }
        }
        Ok(self.get_body())
    }
}

/// Reading is safe to repeat. If the request was a write, it has been reported already.
async fn track_read<T>(
    read: impl Future<Output = reqwest::Result<T>>,
    request: &RequestSummary,
) -> Result<T, Error> {
    let guard = RequestGuard::start_read();
    let result = read.await;
    guard.finish(if result.is_ok() { RequestOutcome::Applied } else { RequestOutcome::Unknown });
    result.map_err(|error| Error::from_client(Verdict::of(&error), error, Some(request.clone())))
}
