//! The classes of HTTP statuses.

use http::{HeaderMap, StatusCode};

use super::hint::{
    is_rate_limit_exhausted, parse_rate_limit_reset, parse_retry_after, retry_after,
};
use crate::classify::delegate::impl_transient;
use crate::model::class::Class;
use crate::model::verdict::Verdict;

impl_transient! {
    /// 425 is `Transient`, and 429 and 529 are `RateLimited`. 408 is `Uncertain`, and so is every
    /// other 5xx but 501, 505 to 508, 510 and 511. Any other status, a success included, is
    /// `Permanent`. [`verdict`] also reads the headers.
    StatusCode => |status: &StatusCode| classify_status(*status)
}

fn classify_status(status: StatusCode) -> Verdict {
    let class = match status.as_u16() {
        425 => Class::Transient,
        429 | 529 => Class::RateLimited,
        501 | 505..=508 | 510 | 511 => Class::Permanent,
        // Servers send 408 for a handler's timeout, and proxies 503 for a reset after forwarding.
        408 | 500..=599 => Class::Uncertain,
        _ => Class::Permanent,
    };
    create_verdict(status, class)
}

fn create_verdict(status: StatusCode, class: Class) -> Verdict {
    Verdict::new(class)
        .with_category("Status")
        .with_http_status(status.as_u16())
        .with_possible_effect(class == Class::Permanent && status.is_server_error())
}

/// The class and hint of a response, for any HTTP client.
///
/// The class is that of `status`, except that a 503 with `Retry-After` is `Transient`, and a 403
/// with `Retry-After` or an exhausted rate limit is `RateLimited`. The hint is [`retry_after`], or
/// for a rate-limited response the time until the limit resets.
///
/// It is what `when_ok` needs: `when_ok = |response| verdict(response.status(), response.headers())`.
#[must_use]
pub fn verdict(status: StatusCode, headers: &HeaderMap) -> Verdict {
    let has_retry_after = || parse_retry_after(headers).is_some();
    let verdict = match status.as_u16() {
        503 if has_retry_after() => create_verdict(status, Class::Transient),
        403 if has_retry_after() || is_rate_limit_exhausted(headers) => {
            create_verdict(status, Class::RateLimited)
        }
        _ => classify_status(status),
    };
    verdict.with_retry_after(match retry_after(headers) {
        None if verdict.class == Class::RateLimited => parse_rate_limit_reset(headers),
        hint => hint,
    })
}
