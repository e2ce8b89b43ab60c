//! Sends one request, and reports it to the enclosing calls.

use super::error::Error;
use super::exchange::Exchange;
use super::redirect::RedirectDetector;
use super::request::{RequestKind, RequestSummary};
use super::response::Response;
use super::version::reqwest::RequestBuilder;

/// Sends `request` once, for a retrying function to call in place of `send` and `error_for_status`.
///
/// A request is *repeatable* if its method is idempotent or it has an `Idempotency-Key` header. A
/// failure that would be [`Uncertain`](crate::Class::Uncertain) is then `Transient`. Any other request
/// is an [effect](crate::mark_applied) unless it is known not to have applied, so that neither a
/// later failure nor a converted error can have it sent again.
///
/// ```
/// use retry_core::{http, retry};
///
/// #[retry(max = 3, base_ms = 200, budget_ms = 4000)]
/// async fn page(client: &reqwest::Client, url: &str) -> Result<String, http::Error> {
///     http::send(client.get(url)).await?.text().await
/// }
/// ```
///
/// # Errors
///
/// If there is no response, or its status is 4xx or 5xx. Also, without sending, if an earlier
/// attempt may have had the request applied under another `Idempotency-Key`.
pub async fn send(request: RequestBuilder) -> Result<Response, Error> {
    send_as(request, RequestKind::Write).await
}

/// [`send`] for a request that is safe to repeat whatever its method, such as a `POST` that
/// fetches a token or runs a query.
///
/// ```
/// use retry_core::{http, retry};
///
/// #[retry]
/// async fn search(client: &reqwest::Client, url: &str) -> Result<String, http::Error> {
///     http::send_idempotent(client.post(url).body("{ orders { id } }")).await?.text().await
/// }
/// ```
///
/// # Errors
///
/// If there is no response, or its status is 4xx or 5xx.
pub async fn send_idempotent(request: RequestBuilder) -> Result<Response, Error> {
    send_as(request, RequestKind::DeclaredIdempotent).await
}

async fn send_as(
    request: RequestBuilder,
    unkeyed_write_kind: RequestKind,
) -> Result<Response, Error> {
    let (client, request) = request.build_split();
    let mut request = request?;
    let summary = RequestSummary::new(&request, unkeyed_write_kind);
    let detector = RedirectDetector::install(&mut request);
    let mut exchange = Exchange::start(&request, &summary, detector)?;
    match exchange.run(client.execute(request)).await {
        Ok(response) => match exchange.finish_with_response(&response) {
            None => Ok(Response::new(response, summary)),
            Some(verdict) => Err(Error::from_response(verdict, Response::new(response, summary))),
        },
        Err(error) => {
            let verdict = exchange.finish_with_error(&error);
            Err(Error::from_client(verdict, error, Some(summary)))
        }
    }
}
