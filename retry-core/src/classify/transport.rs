//! Classifies the errors of hyper, h2 and TLS that reqwest and tonic wrap.

use std::error::Error;
use std::io;

use super::sources::{find_sources, walk_sources};
use crate::model::class::Class;
use crate::model::verdict::Verdict;

pub(crate) const TIMED_OUT: Verdict = Verdict::new(Class::Uncertain).with_category("TimedOut");
pub(crate) const CONNECT: Verdict = Verdict::new(Class::Transient).with_category("Connect");
pub(crate) const HANDSHAKE: Verdict = Verdict::new(Class::Permanent).with_category("Handshake");
pub(crate) const REFUSED: Verdict = Verdict::new(Class::Transient).with_category("StreamRefused");
pub(crate) const LOST: Verdict = Verdict::new(Class::Uncertain).with_category("ConnectionLost");

/// Parts of the messages of permanent connect errors, in lower case and without spaces. The types
/// of those errors are private, or depend on the TLS backend. A miss costs only futile retries.
const PERMANENT_MESSAGES: &[&str] = &[
    // A bad certificate on either side.
    "certificate",
    "unknownca",
    // No common protocol.
    "handshakefailure",
    "http/2wasnotnegotiated",
    "insufficientsecurity",
    "invalidcontenttype",
    "noapplicationprotocol",
    "peerisincompatible",
    "protocolversion",
    "schemeisnothttp",
    "unsupportedprotocol",
    "withouttlsenabled",
    "wrongversionnumber",
    // Proxy authentication.
    "authentication",
    "authorization",
    "credentials",
];

/// The verdict on a failure before the request was written.
pub(crate) fn classify_connect_error(error: &(dyn Error + 'static)) -> Verdict {
    // Only the root cause, since the other messages may quote a URL.
    let root_cause = walk_sources(error).last().unwrap_or(error);
    let message = root_cause.to_string().to_lowercase().replace(' ', "");
    let is_permanent = PERMANENT_MESSAGES.iter().any(|part| message.contains(part))
        || find_sources(error).any(|io: &io::Error| io.kind() == io::ErrorKind::InvalidInput);
    if is_permanent && !is_dns_error(error) { HANDSHAKE } else { CONNECT }
}

/// Whether the resolver of hyper-util's connector failed. Its error type is private.
pub(crate) fn is_dns_error(error: &(dyn Error + 'static)) -> bool {
    walk_sources(error).any(|source| source.to_string().starts_with("dns error"))
}

/// The verdict on a failure of an open connection, if `error` is one.
#[cfg(not(all(target_family = "wasm", target_os = "unknown")))]
pub(crate) fn classify_connection_error(error: &(dyn Error + 'static)) -> Option<Verdict> {
    match find_sources::<h2::Error>(error).next() {
        Some(h2) if is_unprocessed(h2) => Some(REFUSED),
        Some(_) => Some(LOST),
        None => find_sources::<hyper::Error>(error).next().map(|_| LOST),
    }
}

/// Whether an HTTP/2 server guarantees that it did not process the stream (RFC 9113, section 8.7).
/// h2 reports a graceful `GOAWAY` only to the streams past the last one that it accepts.
#[cfg(not(all(target_family = "wasm", target_os = "unknown")))]
fn is_unprocessed(error: &h2::Error) -> bool {
    let expected_reason =
        if error.is_go_away() { h2::Reason::NO_ERROR } else { h2::Reason::REFUSED_STREAM };
    error.is_remote() && error.reason() == Some(expected_reason)
}
