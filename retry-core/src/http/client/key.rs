//! Gives a write an idempotency key.

use http::HeaderValue;
use serde::{Serialize, Serializer};

use super::request::{IDEMPOTENCY_KEY, RequestKind, RequestSummary};
use super::version::reqwest::{self, RequestBuilder};
use crate::call::attempt::Attempt;
use crate::classify::sources::walk_sources;

/// Sets the `Idempotency-Key` header, in quotes as the header's draft standard asks. Use it only
/// if the server honours the header, and after the body is set.
///
/// Each write of a call gets its own key, and the same key on every attempt. Two identical requests
/// in one attempt are two writes. The first write gets [the call's key](Attempt::idempotency_key).
///
/// ```
/// use retry_core::{http, retry};
///
/// #[retry(attempt = attempt)]
/// async fn charge(client: &reqwest::Client, url: &str) -> Result<String, http::Error> {
///     let request = http::with_idempotency_key(client.post(url).body("500"), attempt);
///     http::send(request).await?.text().await
/// }
/// ```
#[expect(clippy::missing_panics_doc, reason = "a UUID is always a valid header value")]
pub fn with_idempotency_key(request: RequestBuilder, attempt: Attempt<'_>) -> RequestBuilder {
    let (client, mut request) = match request.build_split() {
        (client, Ok(request)) => (client, request),
        (client, Err(error)) => return client.post("http://invalid").json(&BuilderError(error)),
    };
    let id = RequestSummary::new(&request, RequestKind::Write).compute_id(&request);
    let key = HeaderValue::try_from(format!("\"{}\"", attempt.assign_write_key(id)));
    request.headers_mut().insert(IDEMPOTENCY_KEY, key.expect("a UUID is ASCII"));
    RequestBuilder::from_parts(client, request)
}

/// Fails to serialize, which is the only way to put an error back into a `RequestBuilder`.
struct BuilderError(reqwest::Error);

impl Serialize for BuilderError {
    fn serialize<S: Serializer>(&self, _: S) -> Result<S::Ok, S::Error> {
        Err(serde::ser::Error::custom(walk_sources(&self.0).last().unwrap_or(&self.0)))
    }
}
