//! Classifies a reqwest error without its request.

use std::io;

use super::version::reqwest;
use crate::classify::sources::find_sources;
use crate::classify::transport::{CONNECT, HANDSHAKE, LOST, REFUSED, TIMED_OUT};
use crate::model::class::Class;
use crate::model::verdict::Verdict;

pub(super) const DNS: Verdict = Verdict::new(Class::Transient).with_category("Dns");
pub(super) const REDIRECT: Verdict = Verdict::new(Class::Permanent).with_category("Redirect");
pub(super) const DECODE: Verdict = Verdict::new(Class::Permanent).with_category("Decode");
pub(super) const FETCH: Verdict = Verdict::new(Class::Uncertain).with_category("Fetch");
const INVALID: Verdict = Verdict::new(Class::Permanent).with_category("InvalidRequest");

/// `fetch` rejects with the same error whether or not the request was sent.
#[cfg(all(target_family = "wasm", target_os = "unknown"))]
pub(super) fn classify_error(error: &reqwest::Error) -> Verdict {
    match error.status() {
        Some(status) => Verdict::of(&status),
        None if error.is_builder() => INVALID,
        None if error.is_timeout() => TIMED_OUT,
        // A truncated body is a decoding error too.
        None if find_sources::<serde_json::Error>(error).next().is_some() => DECODE,
        None if error.is_request() => FETCH,
        None => LOST,
    }
}

#[cfg(not(all(target_family = "wasm", target_os = "unknown")))]
pub(super) fn classify_error(error: &reqwest::Error) -> Verdict {
    use crate::classify::transport;

    if let Some(status) = error.status() {
        Verdict::of(&status)
    } else if error.is_redirect() {
        REDIRECT
    } else if error.is_connect() {
        if transport::is_dns_error(error) { DNS } else { transport::classify_connect_error(error) }
    } else if error.is_timeout() {
        TIMED_OUT
    } else if let Some(verdict) = transport::classify_connection_error(error) {
        // Once the response has begun, a refusal no longer proves that nothing was processed.
        if error.is_request() { verdict } else { LOST }
    } else if error.is_body() || find_sources(error).any(is_truncated_compression) {
        LOST
    } else if error.is_decode() {
        // Checked last: reqwest reports a truncated body as a decoding error too.
        DECODE
    } else {
        INVALID
    }
}

/// If the connection's close delimits the body, only the decompressor detects a truncation.
fn is_truncated_compression(error: &io::Error) -> bool {
    error.kind() == io::ErrorKind::UnexpectedEof || error.to_string() == "unexpected BufError"
}

/// Whether the server certainly did not process the last request behind `error`.
pub(super) fn is_unprocessed(error: &reqwest::Error) -> bool {
    matches!(classify_error(error), DNS | CONNECT | HANDSHAKE | REFUSED)
}
