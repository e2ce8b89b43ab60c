//! The classes of ureq's errors.

use http::StatusCode;
use ureq::{Error, Timeout};

use super::delegate::impl_transient;
use super::io::{CANNOT_CONNECT, CONNECTION_LOST, classify_socket_error};
use crate::model::class::Class::{Permanent, Uncertain};
use crate::model::verdict::Verdict;

impl_transient! {
    /// A failure to connect is `Transient`, a lost or late response is `Uncertain`, and a status has
    /// the class of its `StatusCode`. The rest are `Permanent`.
    ///
    /// The error holds no method, no headers and no trace of a redirect. `http::ureq::send` sees all
    /// three.
    Error => classify_error
}

fn classify_error(error: &Error) -> Verdict {
    let permanent = |category| Verdict::new(Permanent).with_category(category);
    match error {
        Error::StatusCode(code) => {
            StatusCode::from_u16(*code).map_or(permanent("Status"), |status| Verdict::of(&status))
        }
        Error::ConnectProxyFailed(reason) if reason.contains("407") => permanent("Handshake"),
        Error::HostNotFound
        | Error::ConnectionFailed
        | Error::ConnectProxyFailed(_)
        | Error::Timeout(Timeout::Resolve | Timeout::Connect) => CANNOT_CONNECT,
        Error::Timeout(_) => Verdict::new(Uncertain).with_category("TimedOut"),
        Error::Io(error) => classify_socket_error(error),
        Error::Http(_)
        | Error::BadUri(_)
        | Error::InvalidProxyUrl
        | Error::RequireHttpsOnly(_)
        | Error::TlsRequired => permanent("InvalidRequest"),
        Error::RedirectFailed | Error::TooManyRedirects => {
            permanent("Redirect").with_possible_effect(true)
        }
        _ if is_truncated_compression(error) => CONNECTION_LOST,
        // Most others, such as invalid JSON, follow the response.
        _ => permanent("Ureq").with_possible_effect(true),
    }
}

/// `Error::Decompress` exists only with ureq's compression features, so it cannot be matched.
fn is_truncated_compression(error: &Error) -> bool {
    let text = format!("{error:?}");
    text.starts_with("Decompress(") && text.contains("UnexpectedEof")
}
